//! Finds the template of a path: from the target's own list, from its description, or from the path alone.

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

#[derive(Clone, Debug)]
pub struct Route(Vec<Segment>);

impl Route {
    pub fn new(template: &str) -> Self {
        let segment = |text: &str| match text
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
        {
            Some(name) => Segment::Parameter(name.into()),
            None if text == "*" => Segment::Any,
            None => Segment::Word(text.into()),
        };
        Self(template.split('/').skip(1).map(segment).collect())
    }

    pub fn parameters(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|it| {
            if let Segment::Parameter(name) = it {
                Some(name.as_str())
            } else {
                None
            }
        })
    }

    /// The path for these parameters, or the name of one that is missing.
    pub fn path(&self, params: &Value) -> Result<String, String> {
        let spelt = |segment: &Segment| match segment {
            Segment::Word(word) => Ok(format!("/{word}")),
            Segment::Any => Ok("/*".to_owned()),
            Segment::Parameter(name) => match &params[name] {
                Value::Null => Err(name.clone()),
                value => Ok(format!("/{}", escaped(&plain_text(value)))),
            },
        };
        self.0.iter().map(spelt).collect()
    }

    /// A route says more about a path if it has more words, and if they come earlier.
    fn precision(&self) -> (usize, Vec<u8>) {
        let weight = |segment: &Segment| match segment {
            Segment::Word(_) => 3,
            Segment::Any => 2,
            Segment::Parameter(name) => u8::from(!holds_slashes(name)),
        };
        (
            self.0
                .iter()
                .filter(|it| matches!(it, Segment::Word(_)))
                .count(),
            self.0.iter().map(weight).collect(),
        )
    }

    /// The text that each segment of the route stands for. The first parameter that may hold slashes takes what is spare.
    fn fit(&self, path: &[String]) -> Option<Vec<String>> {
        let (mut spare, mut rest) = (path.len().checked_sub(self.0.len())?, path);
        let mut texts = Vec::new();
        for segment in &self.0 {
            let is_wide = matches!(segment, Segment::Parameter(name) if holds_slashes(name));
            let (own, later) = rest.split_at(
                1 + if is_wide {
                    std::mem::take(&mut spare)
                } else {
                    0
                },
            );
            let text = own.join("/");
            let fits = if let Segment::Word(word) = segment {
                *word == text
            } else {
                !text.is_empty()
            };
            texts.push(fits.then_some(text)?);
            rest = later;
        }
        rest.is_empty().then_some(texts)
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

impl Routes {
    pub fn new(templates: impl IntoIterator<Item = String>) -> Self {
        let routes = templates.into_iter().map(|template| Route::new(&template));
        Self(
            routes
                .sorted_by_cached_key(|route| Reverse(route.precision()))
                .collect(),
        )
    }

    /// The template of a path, and the parameters that the path holds.
    pub fn find(&self, path: &str, names: &Names<'_>) -> (String, Map<String, Value>) {
        let path = segments(path, names.written);
        let described = self
            .0
            .iter()
            .find_map(|route| route.fit(&path).map(|texts| (route.0.clone(), texts)));
        let is_described = described.is_some();
        let (route, texts) = described.unwrap_or_else(|| (vec![Segment::Any; path.len()], path));
        let is_name = |text: &String| {
            !names.prefix.is_empty() && text.contains(names.prefix)
                || !is_described && (GENERATED.is_match(text) || names.written.contains(text))
        };
        let (mut template, mut params) = (String::new(), Map::new());
        for (segment, text) in route.into_iter().zip(texts) {
            let name = match segment {
                Segment::Parameter(name) => name,
                Segment::Any if is_name(&text) => "id".to_owned(),
                Segment::Any | Segment::Word(_) => {
                    template += &format!("/{}", escaped(&text));
                    continue;
                }
            };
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
    let mut all = path
        .split('/')
        .skip(1)
        .map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned())
        .collect_vec();
    for name in written
        .iter()
        .filter(|name| name.contains('/'))
        .sorted_by_key(|name| name.len())
    {
        let parts = name.split('/').collect_vec();
        if let Some(at) = all.windows(parts.len()).position(|window| window == parts) {
            all.splice(at..at + parts.len(), [name.clone()]);
        }
    }
    all
}

/// The templates of an OpenAPI description, of version 2 or 3.
pub fn described(document: &Value, base: Option<&str>) -> Vec<String> {
    let server = document["servers"][0]["url"].as_str().map(|url| {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        &after_scheme[after_scheme.find('/').unwrap_or(after_scheme.len())..]
    });
    let base = base
        .or(document["basePath"].as_str())
        .or(server)
        .unwrap_or_default()
        .trim_end_matches('/');
    let paths = document["paths"].as_object().into_iter().flatten();
    // A client may leave out the slash that ends the path of a listing.
    paths
        .flat_map(|(path, _)| [path, path.trim_end_matches('/')])
        .dedup()
        .map(|path| format!("{base}{path}"))
        .collect()
}
