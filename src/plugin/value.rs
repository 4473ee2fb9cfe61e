//! Converts a provider's encoded values to and from JSON.

use anyhow::Result;
use serde_json::Value;

use super::tfplugin::DynamicValue;

/// Stands for a value that is not known yet. It is Pulumi's own marker, so that the adapter can pass it on.
pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// Reads one of the provider's values. A missing value is null.
pub fn from_dynamic(value: Option<DynamicValue>) -> Result<Value> {
    match value.filter(|value| !value.msgpack.is_empty()) {
        Some(value) => Ok(unpack(rmpv::decode::read_value(&mut &value.msgpack[..])?)),
        None => Ok(Value::Null),
    }
}

/// Encodes a JSON value as MessagePack for the provider. `UNKNOWN` becomes Terraform's unknown value.
pub fn to_dynamic(value: &Value) -> Option<DynamicValue> {
    let mut packed = Vec::new();
    rmpv::encode::write_value(&mut packed, &pack(value)).ok()?;
    Some(DynamicValue {
        msgpack: packed.into(),
        ..DynamicValue::default()
    })
}

/// Converts a MessagePack value to JSON. An extension value, which is how Terraform encodes an unknown, becomes
/// `UNKNOWN`.
fn unpack(value: rmpv::Value) -> Value {
    match value {
        rmpv::Value::Nil | rmpv::Value::Binary(_) => Value::Null,
        rmpv::Value::Boolean(flag) => flag.into(),
        rmpv::Value::Integer(number) => number.as_i64().into(),
        rmpv::Value::F32(_) | rmpv::Value::F64(_) => value.as_f64().into(),
        rmpv::Value::String(text) => text.into_str().into(),
        rmpv::Value::Array(items) => items.into_iter().map(unpack).collect(),
        rmpv::Value::Map(members) => members.into_iter().map(unpack_member).collect(),
        rmpv::Value::Ext(..) => UNKNOWN.into(),
    }
}

fn unpack_member((key, value): (rmpv::Value, rmpv::Value)) -> (String, Value) {
    (key.as_str().unwrap_or_default().to_owned(), unpack(value))
}

/// Converts JSON to a MessagePack value. `UNKNOWN` becomes the extension value that Terraform uses for an unknown.
fn pack(value: &Value) -> rmpv::Value {
    match value {
        Value::Null => rmpv::Value::Nil,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => integer.into(),
            None => number.as_f64().unwrap_or_default().into(),
        },
        Value::String(text) if text == UNKNOWN => rmpv::Value::Ext(0, vec![0]),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => rmpv::Value::Array(items.iter().map(pack).collect()),
        Value::Object(members) => rmpv::Value::Map(
            members
                .iter()
                .map(|(key, member)| (key.as_str().into(), pack(member)))
                .collect(),
        ),
    }
}
