//! One method of a discovery document, and the paths that it is called at.
//!
//! A path may end with a *custom verb* after a colon, as in `topics/a:getIamPolicy`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::shapes::Shape;
use crate::api::rest::routes::escaped;
use crate::support::{pattern, plain_text};

static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(v\d\w*|alpha|beta)$"));

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Word(String),
    Parameter(String),
}

/// How well a method fits a path. The earlier fields count for more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    has_verb: bool,
    has_same_length: bool,
    words: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Method {
    /// The method's name with those of the collections above it, as in `projects.topics.create`.
    #[serde(skip)]
    pub name: String,
    pub http_method: String,
    /// The path as the document gives it, in which one parameter may stand for a whole resource name.
    pub path: String,
    flat_path: Option<String>,
    #[serde(default)]
    pub parameters: IndexMap<String, Shape>,
    pub(super) request: Option<Shape>,
    pub(super) response: Option<Shape>,
    /// The whole path, with one parameter for each segment that varies.
    #[serde(skip)]
    pub segments: Vec<Segment>,
    #[serde(skip)]
    pub custom_verb: Option<String>,
}

/// The decoded segments of a request's path.
pub(super) fn segments_of(path: &str) -> Vec<String> {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned())
        .collect()
}

pub(super) fn is_version(segment: &str) -> bool {
    VERSION.is_match(segment)
}

impl Method {
    /// Works out the segments. `service_path` is what all the document's paths start with.
    pub(super) fn complete(&mut self, name: String, service_path: &str) {
        self.name = name;
        let whole = format!(
            "{service_path}{}",
            self.flat_path.as_ref().unwrap_or(&self.path)
        );
        let (path, verb) = whole.split_once(':').unzip();
        self.custom_verb = verb.map(str::to_owned);
        for text in segments_of(path.unwrap_or(&whole)) {
            self.segments.push(match text.strip_prefix('{') {
                Some(name) => Segment::Parameter(name.trim_matches(['+', '}']).into()),
                None => Segment::Word(text),
            });
        }
    }

    /// The last part of the name, such as `create`.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// The name without its last part, such as `projects.topics`.
    pub fn collection(&self) -> &str {
        self.name
            .rsplit_once('.')
            .map_or("", |(collection, _)| collection)
    }

    pub fn path_parameters(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Parameter(name) => Some(name.as_str()),
            Segment::Word(_) => None,
        })
    }

    pub fn ends_with_parameter(&self) -> bool {
        matches!(self.segments.last(), Some(Segment::Parameter(_)))
    }

    /// Whether the last parameter may hold any number of segments.
    fn is_open_ended(&self) -> bool {
        self.ends_with_parameter()
            && self
                .parameters
                .values()
                .any(|shape| shape.pattern.contains(".*") || shape.pattern.contains(".+"))
            && self.path.contains("{+")
    }

    /// How well the method fits a path, with the values of its parameters. `None` if it does not fit.
    pub(super) fn fit(&self, path: &[String]) -> Option<(Rank, Map<String, Value>)> {
        let is_longer = path.len() > self.segments.len() && self.is_open_ended();
        if path.len() != self.segments.len() && !is_longer {
            return None;
        }
        let mut params = Map::new();
        for (index, segment) in self.segments.iter().enumerate() {
            let mut text = path[index].clone();
            if index + 1 == self.segments.len() {
                text = path[index..].join("/");
                if let Some(verb) = &self.custom_verb {
                    text = text.strip_suffix(&format!(":{verb}"))?.into();
                }
            }
            match segment {
                Segment::Word(word) if *word == text => {}
                Segment::Word(_) => return None,
                Segment::Parameter(name) => drop(params.insert(name.clone(), text.into())),
            }
        }
        // An id may have a colon in it, so a method with no verb fits a path that has one, but less well.
        let rank = Rank {
            has_verb: self.custom_verb.is_some(),
            has_same_length: !is_longer,
            words: self.segments.len() - params.len(),
        };
        Some((rank, params))
    }

    /// The path of a request with these parameters, or the name of one that is missing.
    pub(super) fn path_with(&self, params: &Value) -> Result<String, String> {
        let mut path = String::new();
        for segment in &self.segments {
            path.push('/');
            path += &match segment {
                Segment::Word(word) => word.clone(),
                Segment::Parameter(name) if params[name].is_null() => return Err(name.clone()),
                Segment::Parameter(name) => escaped(&plain_text(&params[name])).replace('/', "%2F"),
            };
        }
        if let Some(verb) = &self.custom_verb {
            path += &format!(":{verb}");
        }
        Ok(path)
    }

    /// The segments after the version, which are the same in every version of a service.
    pub fn resource_segments(&self) -> &[Segment] {
        let is_version =
            |segment: &Segment| matches!(segment, Segment::Word(word) if is_version(word));
        let start = self
            .segments
            .iter()
            .position(is_version)
            .map_or(0, |index| index + 1);
        &self.segments[start..]
    }
}
