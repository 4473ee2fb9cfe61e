//! A body as a JSON value, and back. A body that is not JSON is one string.

use bytes::Bytes;
use serde_json::Value;

pub fn decode(body: &Bytes) -> Value {
    match serde_json::from_slice(body) {
        Ok(Value::String(_)) | Err(_) => String::from_utf8_lossy(body).into(),
        Ok(value) => value,
    }
}

/// The content type and the bytes.
pub fn encode(value: &Value) -> (&'static str, Bytes) {
    match value {
        Value::String(text) => ("text/plain; charset=utf-8", text.clone().into()),
        _ => ("application/json", value.to_string().into()),
    }
}
