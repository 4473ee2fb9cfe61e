//! Finds the template of a path: from the target's own list, from its description, or from the path alone.
//!
//! A *template*, or *route*, is a path with `{parameters}`, such as `/roles/{name}`. A *segment* is the text between
//! two slashes. A path is *described* if a route from the target's list or from its OpenAPI description matches it. A
//! name is *written* if one of the case's successful writes gave it to an object. A parameter called `key`, or one
//! whose name ends in `path`, may hold slashes.

use std::cmp::Reverse;
use std::sync::LazyLock;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;
use serde_json::{Map, Value};

use crate::support::{pattern, plain_text};

/// A number, a UUID or a long hexadecimal id.
static GENERATED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\d+$|(?i)[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{16}"));
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'/')
    .remove(b':');

#[derive(Clone, Debug, PartialEq)]
enum Segment {
    Word(String),
    /// A `*`: any one segment, which stays in the call's name.
    Any,
    Parameter(String),
}

impl Segment {
    fn new(text: &str) -> Self {
        let in_braces = text
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'));
        match in_braces {
            Some(name) => Self::Parameter(name.into()),
            None if text == "*" => Self::Any,
            None => Self::Word(text.into()),
        }
    }

    /// How specific the segment is, for ranking routes. A fixed word is the most specific.
    fn weight(&self) -> u8 {
        match self {
            Self::Word(_) => 3,
            Self::Any => 2,
            Self::Parameter(name) if holds_slashes(name) => 0,
            Self::Parameter(_) => 1,
        }
    }

    fn fits(&self, text: &str) -> bool {
        match self {
            Self::Word(word) => word == text,
            Self::Any | Self::Parameter(_) => !text.is_empty(),
        }
    }
}

/// A path template, such as `/roles/{name}`.
#[derive(Clone, Debug)]
pub struct Route(Vec<Segment>);

impl Route {
    pub fn new(template: &str) -> Self {
        Self(template.split('/').skip(1).map(Segment::new).collect())
    }

    pub fn parameters(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Parameter(name) => Some(name.as_str()),
            Segment::Word(_) | Segment::Any => None,
        })
    }

    /// The path for these parameters, or the name of one that is missing.
    pub fn path(&self, params: &Value) -> Result<String, String> {
        let mut path = String::new();
        for segment in &self.0 {
            path.push('/');
            match segment {
                Segment::Word(word) => path += word,
                Segment::Any => path.push('*'),
                Segment::Parameter(name) if params[name].is_null() => return Err(name.clone()),
                Segment::Parameter(name) => path += &escaped(&plain_text(&params[name])),
            }
        }
        Ok(path)
    }

    /// The key by which routes are ranked. A route is more precise if it has more fixed words, and if they come
    /// earlier.
    fn precision(&self) -> (usize, Vec<u8>) {
        let words = self
            .0
            .iter()
            .filter(|segment| matches!(segment, Segment::Word(_)));
        let weights = self.0.iter().map(Segment::weight);
        (words.count(), weights.collect())
    }

    /// Matches a path to the route, and returns the text for each of the route's segments, or `None` if they do not
    /// match. The first parameter that may hold slashes takes the path's extra segments.
    fn fit(&self, path: &[String]) -> Option<Vec<String>> {
        let mut spare = path.len().checked_sub(self.0.len())?;
        let mut rest = path;
        let mut texts = Vec::new();
        for segment in &self.0 {
            let mut width = 1;
            if matches!(segment, Segment::Parameter(name) if holds_slashes(name)) {
                width += spare;
                spare = 0;
            }
            let text = rest[..width].join("/");
            if !segment.fits(&text) {
                return None;
            }
            texts.push(text);
            rest = &rest[width..];
        }
        if rest.is_empty() { Some(texts) } else { None }
    }
}

/// Text as it is written in a path.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn holds_slashes(parameter: &str) -> bool {
    parameter.ends_with("path") || parameter == "key"
}

/// Routes, with the most precise first.
#[derive(Debug, Default)]
pub struct Routes(Vec<Route>);

/// What a case has shown about the names of its objects.
pub struct Names<'a> {
    pub prefix: &'a str,
    pub written: &'a [String],
}

impl Names<'_> {
    /// Whether a segment of a path is the name or id of an object. A segment with the case's prefix always is. If no
    /// route describes the path, so is a segment that looks generated or that the case has written.
    fn include(&self, text: &String, is_described: bool) -> bool {
        if !self.prefix.is_empty() && text.contains(self.prefix) {
            return true;
        }
        !is_described && (GENERATED.is_match(text) || self.written.contains(text))
    }
}

impl Routes {
    pub fn new(templates: impl IntoIterator<Item = String>) -> Self {
        let routes = templates.into_iter().map(|template| Route::new(&template));
        Self(
            routes
                .sorted_by_cached_key(|route| Reverse(route.precision()))
                .collect(),
        )
    }

    /// Returns the template of a path, and the values of the template's parameters. The most precise route that matches
    /// is used. Where the route has a `*`, or no route matches, a segment that `names` takes for an object's name
    /// becomes the parameter `id`.
    pub fn find(&self, path: &str, names: &Names<'_>) -> (String, Map<String, Value>) {
        let path = segments(path, names.written);
        let described = self
            .0
            .iter()
            .find_map(|route| route.fit(&path).map(|texts| (route.0.clone(), texts)));
        let is_described = described.is_some();
        let (route, texts) = described.unwrap_or_else(|| (vec![Segment::Any; path.len()], path));
        let mut template = String::new();
        let mut params = Map::new();
        for (segment, text) in route.into_iter().zip(texts) {
            let name = match segment {
                Segment::Parameter(name) => name,
                Segment::Any if names.include(&text, is_described) => "id".to_owned(),
                Segment::Any | Segment::Word(_) => {
                    template += &format!("/{}", escaped(&text));
                    continue;
                }
            };
            // A repeated name gets its position among the parameters, as in `id2`.
            let name = if params.contains_key(&name) {
                format!("{name}{}", params.len() + 1)
            } else {
                name
            };
            template += &format!("/{{{name}}}");
            params.insert(name, text.into());
        }
        (template, params)
    }
}

/// Splits a path at its slashes, but keeps a name that the case has written with slashes in one piece.
fn segments(path: &str, written: &[String]) -> Vec<String> {
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1) {
        segments.push(percent_decode_str(segment).decode_utf8_lossy().into_owned());
    }
    let names_with_slashes = written.iter().filter(|name| name.contains('/'));
    // Shorter names are joined first, and each name only where it first occurs.
    for name in names_with_slashes.sorted_by_key(|name| name.len()) {
        let parts = name.split('/').collect_vec();
        if let Some(start) = segments
            .windows(parts.len())
            .position(|window| window == parts)
        {
            segments.splice(start..start + parts.len(), [name.clone()]);
        }
    }
    segments
}

/// The templates of an OpenAPI description, of version 2 or 3. Each starts with the base path: `base` if it is given,
/// or else the document's `basePath` or the path of its first server.
pub fn described(document: &Value, base: Option<&str>) -> Vec<String> {
    let server_path = document["servers"][0]["url"].as_str().map(path_of_url);
    let base = base.or(document["basePath"].as_str()).or(server_path);
    let base = base.unwrap_or_default().trim_end_matches('/');
    let mut templates = Vec::new();
    for (path, _) in document["paths"].as_object().into_iter().flatten() {
        templates.push(format!("{base}{path}"));
        // A client may leave out the slash that ends the path of a listing.
        templates.push(format!("{base}{}", path.trim_end_matches('/')));
    }
    templates.dedup();
    templates
}

fn path_of_url(url: &str) -> &str {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    match after_scheme.find('/') {
        Some(start) => &after_scheme[start..],
        None => "",
    }
}
