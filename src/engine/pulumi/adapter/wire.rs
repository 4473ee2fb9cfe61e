//! Values on both wires. In between they are JSON, with Pulumi's marker for what is not yet known.

use anyhow::Result;
use bytes::Bytes;
use prost::Message as _;
use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::Value;

use crate::plugin::grpc::{self, Message};

pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// The engine has one for each type, though SDKs send only the first.
const UNKNOWNS: [&str; 5] = [
    UNKNOWN,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
];

/// The property map in a field of one of Pulumi's messages.
pub fn properties(message: &Bytes, number: u32) -> Result<Value> {
    Ok(from_protobuf(Kind::StructValue(Struct::decode(grpc::field(message, number).unwrap_or_default())?)))
}

pub fn property_map(value: &Value) -> Vec<u8> {
    match to_protobuf(value).kind {
        Some(Kind::StructValue(map)) => map.encode_to_vec(),
        _ => Vec::new(),
    }
}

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
        Kind::StructValue(map) => map.fields.into_iter().map(|(key, value)| (key, inner(value))).collect(),
    }
}

fn to_protobuf(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(flag) => Kind::BoolValue(*flag),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text.clone()),
        Value::Array(items) => Kind::ListValue(ListValue { values: items.iter().map(to_protobuf).collect() }),
        Value::Object(members) => Kind::StructValue(Struct {
            fields: members.iter().map(|(key, member)| (key.clone(), to_protobuf(member))).collect(),
        }),
    };
    prost_types::Value { kind: Some(kind) }
}

/// The value in a field of one of the provider's messages.
pub fn dynamic(message: &Bytes, number: u32) -> Result<Value> {
    match grpc::field(message, number).and_then(|value| grpc::field(&value, 1)) {
        Some(packed) => Ok(unpack(rmpv::decode::read_value(&mut &packed[..])?)),
        None => Ok(Value::Null),
    }
}

pub fn dynamic_value(value: &Value) -> Message {
    let mut packed = Vec::new();
    // Writing to memory cannot fail.
    let _ = rmpv::encode::write_value(&mut packed, &pack(value));
    Message::default().bytes(1, packed)
}

fn unpack(value: rmpv::Value) -> Value {
    match value {
        rmpv::Value::Nil | rmpv::Value::Binary(_) => Value::Null,
        rmpv::Value::Boolean(flag) => flag.into(),
        rmpv::Value::Integer(number) => number.as_i64().into(),
        rmpv::Value::F32(_) | rmpv::Value::F64(_) => value.as_f64().into(),
        rmpv::Value::String(text) => text.into_str().into(),
        rmpv::Value::Array(items) => items.into_iter().map(unpack).collect(),
        rmpv::Value::Map(members) => members
            .into_iter()
            .map(|(key, member)| (key.as_str().unwrap_or_default().to_owned(), unpack(member)))
            .collect(),
        rmpv::Value::Ext(..) => UNKNOWN.into(),
    }
}

fn pack(value: &Value) -> rmpv::Value {
    match value {
        Value::Null => rmpv::Value::Nil,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(text) if text == UNKNOWN => rmpv::Value::Ext(0, vec![0]),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => rmpv::Value::Array(items.iter().map(pack).collect()),
        Value::Object(members) => rmpv::Value::Map(
            members.iter().map(|(key, member)| (key.as_str().into(), pack(member))).collect(),
        ),
    }
}
