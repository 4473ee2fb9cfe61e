//! The ties that experiments have found. A *tie* links an argument in state to the member of a response that it follows.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::object_type::{Fetch, Request, keys};
use crate::history::TieKind;
use crate::support::{Query, template};

/// The reads that hold each resource type's tied arguments. A type with no reads was tried, and has no ties.
pub type Ties = BTreeMap<String, Vec<TiedRead>>;

/// One read of a resource's refresh, with the arguments that follow its response.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TiedRead {
    pub call: String,
    /// The parameters, with a placeholder for each part of `key`.
    pub params: Value,
    /// Each part's name, with the JMESPath expression that picks it from the resource's attributes.
    pub key: IndexMap<String, String>,
    /// The expression that picks the resource's own object from a response that may list others.
    pub at: Option<String>,
    pub ties: Vec<Tie>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tie {
    /// The argument's path without indexes, as in `ingress.from_port`.
    pub argument: String,
    /// The JMESPath expression that picks the member from the response, or from the object at `at`.
    pub member: String,
    pub kind: TieKind,
}

/// A tied read for one resource, with the parts of its key filled in.
#[derive(Clone, PartialEq)]
pub struct BoundRead {
    pub read: TiedRead,
    pub key: Vec<String>,
}

impl TiedRead {
    /// The read for the resource with these attributes. `None` unless they give exactly one key.
    pub fn bound_to(&self, attributes: &Value) -> Option<BoundRead> {
        let mut queries = Vec::new();
        for source in self.key.values() {
            queries.push(Query::compile(source).ok()?);
        }
        let [key] = keys(&queries, attributes).try_into().ok()?;
        Some(BoundRead {
            read: self.clone(),
            key,
        })
    }
}

impl BoundRead {
    /// The read as the catalog describes one, with its parameters filled in.
    pub fn fetch(&self) -> Fetch {
        let part = |name: &str| Some(self.key[self.read.key.get_index_of(name)?].as_str().into());
        let at = self.read.at.as_deref();
        Fetch {
            request: Request {
                call: self.read.call.clone(),
                params: template::fill(&self.read.params, &part).unwrap_or_default(),
            },
            at: at.and_then(|expression| Query::compile(expression).ok()),
            missing: Vec::new(),
        }
    }

    /// The part of a response that the ties' members are picked from.
    pub fn object_in(&self, response: &Value) -> Value {
        let parts: Vec<String> = self.read.key.keys().cloned().collect();
        self.fetch().pick(response, &parts, &self.key)
    }
}

impl Tie {
    /// The values of the member in each of the objects that the pages of a response have.
    pub fn values_in(&self, objects: &[Value]) -> Value {
        match Query::compile(&self.member) {
            Ok(query) => objects.iter().map(|object| query.pick(object)).collect(),
            Err(_) => Value::Null,
        }
    }
}
