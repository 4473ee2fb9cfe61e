//! The parts of an HTTP message that every protocol shares.

use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::api::aws::model::Typed;

/// Shapes can be recursive, so without a limit a message could overflow the stack.
pub const MAX_DEPTH: usize = 100;

pub const CBOR_PROTOCOL: &str = "rpc-v2-cbor";

/// Everything but RFC 3986's unreserved characters, as signing requires.
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A value, or why there is none.
pub type Decoded = Result<Value, String>;

pub type Pairs = Vec<(String, String)>;

/// A request or an answer that is being written.
pub struct Outgoing {
    pub status: Option<u16>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Outgoing {
    pub fn empty() -> Self {
        Outgoing { status: None, headers: HeaderMap::new(), body: Vec::new() }
    }

    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let mut message = Outgoing { body: body.into(), ..Self::empty() };
        message.set("content-type", content_type);
        message
    }

    /// Sets a header, less any control characters, which HTTP cannot carry.
    pub fn set(&mut self, name: &'static str, value: impl AsRef<str>) {
        if let Ok(value) = HeaderValue::from_str(&value.as_ref().replace(char::is_control, "")) {
            self.headers.insert(name, value);
        }
    }

    pub fn set_default(&mut self, name: &'static str, value: impl AsRef<str>) {
        if !self.headers.contains_key(name) {
            self.set(name, value);
        }
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn pairs(form: &[u8]) -> Pairs {
    form_urlencoded::parse(form).into_owned().collect()
}

pub fn unpair(pairs: &[(String, String)]) -> String {
    pairs
        .iter()
        .map(|(name, value)| format!("{}={}", escape(name), escape(value)))
        .collect::<Vec<_>>()
        .join("&")
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The items of a list. Only JSON and CBOR can say that one is null, so the others leave it out.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().filter(|item| !item.is_null())
}

/// The entries of a map, likewise.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten().filter(|(_, item)| !item.is_null())
}

/// The members of a structure that have a value.
pub(super) fn present<'a>(
    typed: Typed<'a>,
    value: &'a Value,
) -> impl Iterator<Item = (&'a str, Typed<'a>, &'a Value)> {
    typed.fields().filter_map(|(name, field)| Some((name, field, value.get(name)?)))
}
