//! The JSON Schema, which is also the one list of the keys that a suite may use.

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::Problem;
use crate::support::yaml::{self, Fields, Node};

pub static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = yaml::parse("schema.yaml", include_str!("schema.yaml"))
        .expect("a valid schema")
        .json();
    if let Some(members) = schema.as_object_mut() {
        members.retain(|key, _| !key.starts_with("x-"));
    }
    schema
});

/// The keys that one of the schema's definitions allows.
pub fn keys(definition: &str) -> Vec<&'static str> {
    match SCHEMA["definitions"][definition]["properties"].as_object() {
        Some(properties) => properties.keys().map(String::as_str).collect(),
        None => Vec::new(),
    }
}

/// Reads a map with the keys of one of the schema's definitions.
pub fn fields<'a>(node: &'a Node, what: &str, definition: &str) -> Result<Fields<'a>, Problem> {
    node.fields(what, &keys(definition))
}
