//! How to find what one call has made, with no need of its answer.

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
    /// The values of the request that it goes by.
    #[serde(skip)]
    pub marks: Vec<String>,
    /// The keys that it gave before the call was sent.
    pub before: Vec<Vec<String>>,
}

impl Search {
    /// `None` if the request lacks a value that the listing needs.
    pub fn new(found: &Fetch, request: &Value) -> Option<Self> {
        let marks = RefCell::new(Vec::new());
        let value = |name: &str| {
            let value = Query::compile(name.strip_prefix("request.")?)
                .ok()?
                .pick(request);
            (!value.is_null())
                .then(|| marks.borrow_mut().push(plain_text(&value)))
                .map(|()| value)
        };
        let quoted = |name: &str| Some(plain_text(&value(name)?).replace('\'', "\\'").into());
        let params = template::fill(&found.request.params, &value).ok()?;
        let at = plain_text(&template::fill(&found.at.as_ref()?.as_str().into(), &quoted).ok()?);
        let (call, missing) = (found.request.call.clone(), found.missing.clone());
        Some(Self {
            call,
            params,
            at,
            missing,
            marks: marks.into_inner(),
            before: Vec::new(),
        })
    }

    /// The keys in one page of the listing.
    pub fn keys(&self, output: &Value) -> Vec<Vec<String>> {
        let key = |parts: &Value| {
            parts
                .as_array()?
                .iter()
                .map(|it| (!it.is_null()).then(|| plain_text(it)))
                .collect()
        };
        let picked = Query::compile(&self.at)
            .map(|at| at.pick(output))
            .unwrap_or_default();
        picked
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(key)
            .collect()
    }
}
