//! Encodes and decodes CBOR bodies, which differ from JSON only in their blobs and timestamps.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. A *canonical* value is JSON with the
//! model's member names, in which timestamps are RFC 3339 and blobs are base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use ciborium::Value as Cbor;
use serde_json::Value;

use super::message::{Decoded, MAX_DEPTH};
use super::scalar;
use crate::api::aws::model::{Kind, Typed};

const EPOCH_SECONDS_TAG: u64 = 1;

/// The body as the JSON protocol would have it.
pub fn parse(body: &[u8]) -> Decoded {
    let parsed = ciborium::de::from_reader_with_recursion_limit(body, MAX_DEPTH);
    parsed.map(to_json).map_err(|error| error.to_string())
}

fn to_json(cbor: Cbor) -> Value {
    match cbor {
        Cbor::Bool(flag) => flag.into(),
        Cbor::Integer(number) => i64::try_from(number).map_or(Value::Null, Value::from),
        Cbor::Float(number) => scalar::float(number),
        Cbor::Text(text) => text.into(),
        Cbor::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Cbor::Tag(_, inner) => to_json(*inner),
        Cbor::Array(items) => items.into_iter().map(to_json).collect(),
        Cbor::Map(entries) => {
            let entry = |(key, item): (Cbor, Cbor)| Some((key.into_text().ok()?, to_json(item)));
            entries.into_iter().filter_map(entry).collect()
        }
        _ => Value::Null,
    }
}

pub fn encode(typed: Typed, value: &Value) -> Vec<u8> {
    bytes(&from_json(typed, value))
}

/// Encodes a value that has no shape in the model, such as the body of an error.
pub fn bytes(value: &impl serde::Serialize) -> Vec<u8> {
    let mut body = Vec::new();
    ciborium::into_writer(value, &mut body).expect("a value tree can be written to memory");
    body
}

/// Converts a canonical value to CBOR. The shape says which strings are really blobs, floats or timestamps.
fn from_json(typed: Typed, value: &Value) -> Cbor {
    let untyped = |value: &Value| Cbor::serialized(value).unwrap_or(Cbor::Null);
    let encode_item = |item| from_json(typed.item(), item);
    match (typed.kind(), value) {
        _ if typed.shape.document => untyped(value),
        (_, Value::Array(items)) => Cbor::Array(items.iter().map(encode_item).collect()),
        (_, Value::Object(entries)) => {
            let mut pairs = Vec::new();
            for (key, item) in entries {
                let member = typed.field(key).unwrap_or_else(|| typed.item());
                pairs.push((key.as_str().into(), from_json(member, item)));
            }
            Cbor::Map(pairs)
        }
        (Kind::Blob, Value::String(text)) => {
            Cbor::Bytes(BASE64_STANDARD.decode(text).unwrap_or_default())
        }
        (Kind::Float, Value::String(text)) => Cbor::Float(text.parse().unwrap_or(f64::NAN)),
        (Kind::Timestamp, Value::String(_)) => Cbor::Tag(
            EPOCH_SECONDS_TAG,
            untyped(&scalar::seconds(value).unwrap_or_default()).into(),
        ),
        _ => untyped(value),
    }
}
