//! JSON bodies. The parser bounds their depth.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. A *canonical* value has the model's member
//! names and RFC 3339 timestamps. A *document* is free-form JSON, and is not converted.

use serde_json::{Map, Value};

use super::message::{Present, present};
use super::scalar;
use crate::api::aws::model::{Kind, Metadata, Protocol, TimeFormat, Typed};

pub fn content_type(metadata: &Metadata) -> String {
    format!(
        "application/x-amz-json-{}",
        metadata.json_version.as_deref().unwrap_or("1.0")
    )
}

/// The JSON key of a member. Only the REST protocol uses a name other than the model's.
fn key<'a>(protocol: Protocol, name: &'a str, field: Typed<'a>) -> &'a str {
    if protocol == Protocol::RestJson {
        field.wire_name(name)
    } else {
        name
    }
}

/// Converts a canonical value to the JSON that is sent, with the wire's member names and timestamp formats.
pub fn encode(protocol: Protocol, typed: Typed, value: &Value) -> Value {
    let encode_item = |item| encode(protocol, typed.item(), item);
    match (typed.kind(), value) {
        _ if typed.shape.document => value.clone(),
        (Kind::Structure, Value::Object(_)) => {
            let mut members = Map::new();
            for Present { name, field, value } in present(typed, value) {
                members.insert(
                    key(protocol, name, field).into(),
                    encode(protocol, field, value),
                );
            }
            members.into()
        }
        (_, Value::Object(entries)) => entries
            .iter()
            .map(|(key, item)| (key, encode_item(item)))
            .collect(),
        (_, Value::Array(items)) => items.iter().map(encode_item).collect(),
        _ => scalar::formatted(typed, value, TimeFormat::UnixTimestamp),
    }
}

/// Converts received JSON to its canonical value. Members that the model lacks are dropped, as SDKs do, and values of
/// the wrong type are kept as they are.
pub fn decode(protocol: Protocol, typed: Typed, tree: Value) -> Value {
    let decode_item = |item| decode(protocol, typed.item(), item);
    match (typed.kind(), tree) {
        (_, tree) if typed.shape.document || tree.is_null() => tree,
        (Kind::Structure, Value::Object(mut entries)) => {
            let mut members = Map::new();
            for (name, field) in typed.fields() {
                if let Some(value) = entries.swap_remove(key(protocol, name, field))
                    && !value.is_null()
                {
                    members.insert(name.into(), decode(protocol, field, value));
                }
            }
            members.into()
        }
        (Kind::Map, Value::Object(entries)) => entries
            .into_iter()
            .map(|(key, item)| (key, decode_item(item)))
            .collect(),
        (Kind::List, Value::Array(items)) => items.into_iter().map(decode_item).collect(),
        (Kind::Structure | Kind::Map | Kind::List, tree) => tree,
        (kind, tree) => scalar::coerce(kind, &tree).unwrap_or(tree),
    }
}
