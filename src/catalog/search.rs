//! How to find what one call has made, with no need of its response.
//!
//! A catalog entry's `found` is a listing with placeholders, such as `{{ request.Name }}`, for values of the create's
//! request. Its `at` is the JMESPath expression that picks keys from the listing's response.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::object_type::Fetch;
use crate::support::{Query, plain_text, template};

/// A `found` listing with the values of one request in it. Journals store this.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub call: String,
    pub params: Value,
    /// Picks a list of keys, each of them a list of its parts.
    pub at: String,
    pub missing: Vec<String>,
    /// The values from the create's request that were filled into the listing.
    #[serde(skip)]
    pub marks: Vec<String>,
    /// The keys that the listing gave before the call was sent.
    pub before: Vec<Vec<String>>,
}

impl Search {
    /// Fills a `found` listing from a create's request. Returns `None` if the request lacks a value that the listing
    /// needs, or if the listing has no `at`.
    pub fn new(found: &Fetch, request: &Value) -> Option<Self> {
        let marks = RefCell::new(Vec::new());
        let look_up = |placeholder: &str| {
            let value = in_request(placeholder, request)?;
            marks.borrow_mut().push(plain_text(&value));
            Some(value)
        };
        // In the expression a value stands inside single quotes, so its own quotes are escaped.
        let look_up_escaped = |placeholder: &str| {
            let text = plain_text(&look_up(placeholder)?);
            Some(text.replace('\'', "\\'").into())
        };
        let params = template::fill(&found.request.params, &look_up).ok()?;
        let expression = Value::from(found.at.as_ref()?.as_str());
        let expression = template::fill(&expression, &look_up_escaped).ok()?;
        Some(Self {
            call: found.request.call.clone(),
            params,
            at: plain_text(&expression),
            missing: found.missing.clone(),
            marks: marks.into_inner(),
            before: Vec::new(),
        })
    }

    /// The keys in one page of the listing.
    pub fn keys(&self, output: &Value) -> Vec<Vec<String>> {
        let Ok(query) = Query::compile(&self.at) else {
            return Vec::new();
        };
        let Value::Array(keys) = query.pick(output) else {
            return Vec::new();
        };
        keys.iter().filter_map(whole_key).collect()
    }
}

/// The value of a placeholder such as `request.Name`, if the request has one.
fn in_request(placeholder: &str, request: &Value) -> Option<Value> {
    let path = placeholder.strip_prefix("request.")?;
    let value = Query::compile(path).ok()?.pick(request);
    if value.is_null() { None } else { Some(value) }
}

/// The parts of a key as texts, unless one is missing.
fn whole_key(parts: &Value) -> Option<Vec<String>> {
    let parts = parts.as_array()?;
    if parts.iter().any(Value::is_null) {
        return None;
    }
    Some(parts.iter().map(plain_text).collect())
}
