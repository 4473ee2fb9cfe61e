//! What the checks know about each type of cloud object. The entries are data, in `catalog.yaml`.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::IamType;
use crate::query::Query;
use crate::template::{self, plain_text};

#[derive(Clone, Default)]
pub struct Catalog(IndexMap<String, Arc<ObjectType>>);

impl Catalog {
    pub const BUILT_IN: &str = include_str!("catalog.yaml");

    /// Replaces an entry of the same name.
    pub fn insert(&mut self, object_type: ObjectType) {
        self.0.insert(object_type.name.clone(), Arc::new(object_type));
    }

    /// Whether the checks can see what a resource of this type holds.
    pub fn covers(&self, resource_type: &str) -> bool {
        self.types().any(|object_type| object_type.holders.contains_key(resource_type))
    }

    pub(super) fn types(&self) -> impl Iterator<Item = &Arc<ObjectType>> {
        self.0.values()
    }
}

pub struct ObjectType {
    pub name: String,
    pub global: bool,
    /// The caller chooses a name that finds the object again.
    pub named: bool,
    /// The names of the key's parts, in order.
    pub parts: Vec<String>,
    pub created: Vec<Creation>,
    pub read: Read,
    pub delete: Option<Request>,
    /// State's attributes, and where each is in the object.
    pub values: Vec<(String, Query)>,
    /// By resource type.
    pub holders: BTreeMap<String, Holder>,
}

/// A call that makes such an object, and where the key is in `{ request, answer }`.
pub struct Creation {
    pub call: String,
    pub key: Vec<Query>,
}

/// Where the key is in a resource's attributes.
pub struct Holder {
    pub key: Vec<Query>,
    pub owns: bool,
}

pub enum Read {
    Iam(IamType),
    Call { request: Box<Request>, at: Option<Query>, missing: Vec<String> },
}

pub struct Request {
    pub call: String,
    pub params: Value,
}

impl ObjectType {
    pub(super) fn params(&self, request: &Request, key: &[String]) -> Value {
        let part =
            |name: &str| Some(key.get(self.parts.iter().position(|part| part == name)?)?.as_str().into());
        template::fill(&request.params, &part).unwrap_or_default()
    }
}

/// Every key that the queries pick: a part that is a list gives one for each item, and an empty part none.
pub(super) fn keys(parts: &[Query], from: &Value) -> Vec<Vec<String>> {
    parts.iter().fold(vec![Vec::new()], |keys, part| {
        let choices = match part.pick(from) {
            Value::Array(items) => items,
            one => vec![one],
        };
        let choices = choices.iter().filter(|choice| !choice.is_null() && **choice != "").map(plain_text);
        choices
            .flat_map(|choice| keys.iter().map(move |key| [&key[..], std::slice::from_ref(&choice)].concat()))
            .collect()
    })
}
