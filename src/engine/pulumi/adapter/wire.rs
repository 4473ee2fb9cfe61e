//! Converts Pulumi's encoded values to and from JSON.

use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::Value;

use crate::plugin::value::UNKNOWN;

/// The markers of a value that is not known yet. The engine has one for each type, though SDKs send only the first.
const UNKNOWNS: [&str; 5] = [
    UNKNOWN,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
];

/// Reads one of Pulumi's property maps. A missing map is an empty one.
pub fn from_struct(map: Option<Struct>) -> Value {
    from_protobuf(Kind::StructValue(map.unwrap_or_default()))
}

/// Writes an object as one of Pulumi's property maps. Any other value gives `None`.
pub fn to_struct(value: &Value) -> Option<Struct> {
    if let Some(Kind::StructValue(map)) = to_protobuf(value).kind {
        Some(map)
    } else {
        None
    }
}

/// Converts a protobuf value to JSON. Whole numbers become integers, and every marker in `UNKNOWNS` becomes `UNKNOWN`.
fn from_protobuf(kind: Kind) -> Value {
    let inner = |value: prost_types::Value| value.kind.map(from_protobuf).unwrap_or_default();
    match kind {
        Kind::NullValue(_) => Value::Null,
        Kind::BoolValue(flag) => flag.into(),
        Kind::NumberValue(number) if number.fract() == 0.0 => (number as i64).into(),
        Kind::NumberValue(number) => number.into(),
        Kind::StringValue(text) if UNKNOWNS.contains(&text.as_str()) => UNKNOWN.into(),
        Kind::StringValue(text) => text.into(),
        Kind::ListValue(list) => list.values.into_iter().map(inner).collect(),
        Kind::StructValue(map) => map
            .fields
            .into_iter()
            .map(|(key, value)| (key, inner(value)))
            .collect(),
    }
}

fn to_protobuf(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(flag) => Kind::BoolValue(*flag),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text.clone()),
        Value::Array(items) => Kind::ListValue(ListValue {
            values: items.iter().map(to_protobuf).collect(),
        }),
        Value::Object(members) => Kind::StructValue(Struct {
            fields: members
                .iter()
                .map(|(key, member)| (key.clone(), to_protobuf(member)))
                .collect(),
        }),
    };
    prost_types::Value { kind: Some(kind) }
}
