//! The parts of an HTTP message that every protocol shares.

use http::{HeaderMap, HeaderValue, Request};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::api::aws::model::Typed;

/// How deeply a value may nest. Shapes can be recursive, so without a limit a message could overflow the stack.
pub const MAX_DEPTH: usize = 100;

pub const CBOR_PROTOCOL: &str = "rpc-v2-cbor";

/// Everything but RFC 3986's unreserved characters, as signing requires.
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// A decoded value, or the reason why decoding failed.
pub type Decoded = Result<Value, String>;

pub type Pairs = Vec<(String, String)>;

/// A request or a response that is being written.
#[derive(Default)]
pub struct Outgoing {
    pub status: Option<u16>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Outgoing {
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let mut message = Outgoing {
            body: body.into(),
            ..Self::default()
        };
        message.set("content-type", content_type);
        message
    }

    /// A message in the CBOR protocol, which has a content type only if it has a body.
    pub fn cbor(body: Option<Vec<u8>>) -> Self {
        let mut message = body
            .map(|body| Self::new("application/cbor", body))
            .unwrap_or_default();
        message.set("smithy-protocol", CBOR_PROTOCOL);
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

pub fn host<B>(request: &Request<B>) -> &str {
    request
        .uri()
        .host()
        .or_else(|| header(request.headers(), "host"))
        .unwrap_or_default()
}

pub fn pairs(form: &[u8]) -> Pairs {
    form_urlencoded::parse(form).into_owned().collect()
}

pub fn to_form(pairs: &[(String, String)]) -> String {
    pairs
        .iter()
        .map(|(name, value)| format!("{}={}", escape(name), escape(value)))
        .join("&")
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The items of a list, without those that are null. Only JSON and CBOR can write a null item.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .filter(|item| !item.is_null())
}

/// The entries of a map, without those that are null.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, item)| !item.is_null())
}

/// A member of a structure that has a value.
pub(super) struct Present<'a> {
    pub name: &'a str,
    pub field: Typed<'a>,
    pub value: &'a Value,
}

impl<'a> Present<'a> {
    pub fn wire_name(&self) -> &'a str {
        self.field.wire_name(self.name)
    }
}

/// The members of a structure that have a value.
pub(super) fn present<'a>(
    typed: Typed<'a>,
    structure: &'a Value,
) -> impl Iterator<Item = Present<'a>> {
    typed.fields().filter_map(|(name, field)| {
        let value = structure.get(name)?;
        Some(Present { name, field, value })
    })
}
