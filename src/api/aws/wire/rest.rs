//! The REST protocols, which spread a structure over path, query, headers, status and body.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. A member's *location* says where it goes,
//! and a member with no location goes in the body. A *label* is a `{name}` in the path. A *payload* is a member that is
//! the whole body, and is *raw* if it is sent as bytes. A *document* here is a body in JSON or XML. A `Present` is a
//! member that has a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::document::decode_document;
use super::message::{Decoded, Outgoing, Pairs, Present, entries, escape, items, present, to_form};
use super::{body, json, scalar, xml};
use crate::api::aws::endpoint::fill;
use crate::api::aws::model::{Kind, Location, Protocol, TimeFormat, Typed};
use crate::api::aws::operation::AwsOperation;
use crate::api::aws::quirks;
use crate::api::aws::route::Labels;
use crate::api::operation::{ApiOperation, Direction};
use crate::support::plain_text;

/// Marks a raw body that is not given as its text.
const BINARY: &str = "base64:";

/// A request or a response that is being read.
pub struct Incoming<'a> {
    pub labels: &'a Labels,
    pub query: &'a [(String, String)],
    pub headers: &'a HeaderMap,
    pub status: Option<u16>,
    pub body: &'a [u8],
}

/// Gathers a structure's members from the path, query, headers, status and body of a message. A malformed body is an
/// error in a response, and is ignored in a request.
pub fn decode(protocol: Protocol, typed: Typed, message: &Incoming) -> Decoded {
    let mut in_body = match decode_body(protocol, typed, message) {
        Ok(value) => value,
        // A request's path and query still say what it is about.
        Err(_) if message.status.is_none() => Value::Null,
        Err(reason) => return Err(reason),
    };
    let mut members = Map::new();
    for (name, field) in typed.fields() {
        let key = field.wire_name(name);
        let value = match field.member.location {
            None => in_body.get_mut(name).map(Value::take),
            Some(Location::Uri) => message
                .labels
                .get(key)
                .map(|text| scalar::read(field, text)),
            Some(Location::StatusCode) => message.status.map(Value::from),
            Some(Location::Querystring) if field.kind() == Kind::Map => {
                read_query_map(typed, field, message.query)
            }
            Some(Location::Querystring) => read_query(field, key, message.query),
            Some(Location::Header) => read_header(field, key, message.headers),
            Some(Location::Headers) => read_prefixed(field, key, message.headers),
        };
        if let Some(value) = value
            && !value.is_null()
        {
            members.insert(name.into(), value);
        }
    }
    Ok(members.into())
}

/// The members that the body holds, as an object, or null if the structure has no body.
fn decode_body(protocol: Protocol, typed: Typed, message: &Incoming) -> Decoded {
    let Some((name, payload)) = typed.payload() else {
        if !typed.has_body() {
            return Ok(Value::Null);
        }
        return read_document(protocol, typed, message);
    };
    let value = if message.body.is_empty() {
        Value::Null
    } else if payload.is_raw() {
        let bytes = body::unframed(message.headers, message.body)?;
        // A text that itself starts with `base64:` is encoded too, so that the marker is never ambiguous.
        match str::from_utf8(&bytes) {
            Ok(text) if !text.starts_with(BINARY) => text.into(),
            _ => format!("{BINARY}{}", BASE64_STANDARD.encode(&bytes)).into(),
        }
    } else {
        read_document(protocol, payload, message)?
    };
    Ok(Value::from_iter([(name, value)]))
}

fn read_document(protocol: Protocol, typed: Typed, message: &Incoming) -> Decoded {
    let body = body::decoded(message.headers, message.body)?;
    decode_document(protocol, typed, &body)
}

/// The value of a key in the query. A list takes every occurrence of the key, and a scalar the first.
fn read_query(typed: Typed, key: &str, query: &[(String, String)]) -> Option<Value> {
    let occurrences = query.iter().filter(|(name, _)| name == key);
    let texts = occurrences.map(|(_, text)| text).collect_vec();
    let first = texts.first()?;
    if typed.kind() == Kind::List {
        return Some(
            texts
                .iter()
                .map(|text| scalar::read(typed.item(), text))
                .collect(),
        );
    }
    Some(scalar::read(typed, first))
}

/// Reads a map in the query, which takes the parameters that no other member of its `parent` claims. Returns `None` if
/// no parameter is left.
fn read_query_map(parent: Typed, field: Typed, query: &[(String, String)]) -> Option<Value> {
    let mut map = Map::new();
    for (key, _) in query {
        // SDKs add `x-id` to name the operation. It is no parameter.
        if key != "x-id"
            && !has_query_member(parent, key)
            && let Some(value) = read_query(field.item(), key, query)
        {
            map.insert(key.clone(), value);
        }
    }
    if map.is_empty() {
        None
    } else {
        Some(map.into())
    }
}

/// Whether a structure has a member, other than a map, that goes into the query under this key.
fn has_query_member(structure: Typed, key: &str) -> bool {
    structure.fields().any(|(name, field)| {
        field.member.location == Some(Location::Querystring)
            && field.kind() != Kind::Map
            && field.wire_name(name) == key
    })
}

/// Reads a member from the header `key`. A list is split at its commas, and a `jsonvalue` is decoded from base64.
/// `None` if the header is missing, or if its base64 cannot be decoded.
fn read_header(field: Typed, key: &str, headers: &HeaderMap) -> Option<Value> {
    if !headers.contains_key(key) {
        return None;
    }
    let lines = headers.get_all(key).iter();
    let text = lines
        .map(|line| String::from_utf8_lossy(line.as_bytes()))
        .join(",");
    if field.kind() == Kind::List {
        let items = split_list(&text);
        return Some(
            items
                .iter()
                .map(|item| scalar::read(field.item(), item))
                .collect(),
        );
    }
    if field.member.jsonvalue {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        return Some(String::from_utf8(bytes).ok()?.into());
    }
    Some(scalar::read(field, &text))
}

/// Splits at the commas that are not inside quotes.
fn split_list(text: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut quoted = false;
    // The extra comma ends the last item.
    let mut letters = text.chars().chain([',']);
    while let Some(letter) = letters.next() {
        match letter {
            '"' => quoted = !quoted,
            '\\' if quoted => item.extend(letters.next()),
            ',' if !quoted => items.push(std::mem::take(&mut item).trim().to_owned()),
            _ => item.push(letter),
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

/// Reads a map whose entries are the headers that start with a prefix, such as `x-amz-meta-`. Returns `None` if there
/// is no such header.
fn read_prefixed(field: Typed, prefix: &str, headers: &HeaderMap) -> Option<Value> {
    let prefix = prefix.to_ascii_lowercase();
    let mut map = Map::new();
    for name in headers.keys() {
        if let Some(key) = name.as_str().strip_prefix(&prefix)
            && let Some(value) = read_header(field.item(), name.as_str(), headers)
        {
            map.insert(key.to_owned(), value);
        }
    }
    if map.is_empty() {
        None
    } else {
        Some(map.into())
    }
}

/// The URL path and query of a request, filled in from its parameters. Fails if a path parameter is missing or empty.
pub fn path_and_query(operation: &AwsOperation, params: &Value) -> Result<String, String> {
    let template = &operation.model().http.request_uri;
    let mut uri = fill(template, |label| label_text(operation, params, label))
        .ok_or_else(|| format!("a parameter in `{template}` is empty"))?;
    let mut query = Pairs::new();
    for given in present(operation.shape(Direction::Input), params) {
        if given.field.member.location == Some(Location::Querystring) {
            write_query(given.wire_name(), given.field, given.value, &mut query);
        }
    }
    if !query.is_empty() {
        uri.push(if template.contains('?') { '&' } else { '?' });
        uri.push_str(&to_form(&query));
    }
    Ok(uri)
}

/// The escaped text for a label of a path. A greedy label, which ends in `+`, keeps its slashes. Returns `None` if the
/// label's parameter is missing or empty.
fn label_text(operation: &AwsOperation, params: &Value, label: &str) -> Option<String> {
    let key = label.trim_end_matches('+');
    let given = present(operation.shape(Direction::Input), params).find(|given| {
        given.field.member.location == Some(Location::Uri) && given.wire_name() == key
    })?;
    let text = scalar::write(given.field, given.value, TimeFormat::Iso8601);
    let text = escape(without_id_prefix(operation, &text));
    // An empty label would turn the call into another, such as DeleteObject into DeleteBucket.
    if text.is_empty() {
        return None;
    }
    if label.ends_with('+') {
        return Some(text.replace("%2F", "/"));
    }
    Some(text)
}

/// An id without the prefix that the service's responses put on it, such as Route 53's `/hostedzone/`.
fn without_id_prefix<'a>(operation: &AwsOperation, id: &'a str) -> &'a str {
    for (service, prefix) in quirks::ID_PREFIXES {
        if *service == operation.service()
            && let Some(bare) = id.strip_prefix(prefix)
        {
            return bare;
        }
    }
    id
}

/// Adds a member to a query: one pair for a scalar, and one for each item of a list or entry of a map.
fn write_query(key: &str, typed: Typed, value: &Value, query: &mut Pairs) {
    match typed.kind() {
        Kind::Map => {
            for (key, item) in entries(value) {
                write_query(key, typed.item(), item, query);
            }
        }
        Kind::List => {
            for item in items(value) {
                write_query(key, typed.item(), item, query);
            }
        }
        _ => {
            let text = scalar::write(typed, value, TimeFormat::Iso8601);
            query.push((key.to_owned(), text));
        }
    }
}

/// Encodes the headers, status and body of a REST message.
pub fn encode(
    protocol: Protocol,
    typed: Typed,
    side: Direction,
    value: &Value,
) -> Result<Outgoing, String> {
    let mut message = encode_body(protocol, typed, side, value)?;
    for Present { name, field, value } in present(typed, value) {
        let key = field.wire_name(name);
        match field.member.location {
            Some(Location::StatusCode) => {
                // A required member may hold a filler, such as 0, which is no status.
                let status = value.as_u64().and_then(|status| status.try_into().ok());
                message.status = status.filter(|status| *status >= 100);
            }
            Some(Location::Header) if value.as_array().is_some_and(Vec::is_empty) => {}
            Some(Location::Header) => set_header(&mut message, key, header_text(field, value))?,
            Some(Location::Headers) => {
                for (suffix, item) in entries(value) {
                    let text = header_text(field.item(), item);
                    set_header(&mut message, &format!("{key}{suffix}"), text)?;
                }
            }
            _ => {}
        }
    }
    Ok(message)
}

/// Sets a header exactly as it is given, or fails.
fn set_header(message: &mut Outgoing, name: &str, text: String) -> Result<(), String> {
    let invalid = || format!("HTTP cannot carry the header `{name}` as given");
    let key = HeaderName::try_from(name).map_err(|_| invalid())?;
    let text = HeaderValue::try_from(text).map_err(|_| invalid())?;
    message
        .headers
        .try_insert(key, text)
        .map_err(|_| invalid())?;
    Ok(())
}

/// A member's value as the text of a header. A list is joined with commas, and a `jsonvalue` is base64.
fn header_text(typed: Typed, value: &Value) -> String {
    if typed.kind() == Kind::List {
        let texts = items(value).map(|item| header_text(typed.item(), item));
        return texts.map(quoted_if_needed).join(",");
    }
    if typed.member.jsonvalue {
        return BASE64_STANDARD.encode(plain_text(value));
    }
    scalar::write(typed, value, TimeFormat::Rfc822)
}

/// An item of a list in a header, which is quoted if it holds a comma or a quote.
fn quoted_if_needed(item: String) -> String {
    if !item.contains([',', '"']) {
        return item;
    }
    let escaped = item.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{escaped}\"")
}

/// Encodes the body of a REST message: the payload member if the shape has one, or else all members of the body.
fn encode_body(
    protocol: Protocol,
    typed: Typed,
    side: Direction,
    value: &Value,
) -> Result<Outgoing, String> {
    let Some((name, payload)) = typed.payload() else {
        return Ok(encode_members(protocol, typed, side, value));
    };
    let is_json_request = protocol == Protocol::RestJson && side == Direction::Input;
    match value.get(name) {
        Some(Value::String(text)) if payload.is_raw() => encode_raw(name, payload, text),
        Some(value) => Ok(write_document(protocol, payload, value)),
        // A JSON request whose payload is unset still sends `{}`.
        None if is_json_request && !payload.is_raw() => {
            Ok(write_document(protocol, payload, &json!({})))
        }
        None => Ok(Outgoing::default()),
    }
}

/// Encodes the members that belong in the body as one document, for a structure that has no payload member. The body is
/// empty where the protocol expects no document.
fn encode_members(protocol: Protocol, typed: Typed, side: Direction, value: &Value) -> Outgoing {
    let mut members = Map::new();
    for Present { name, field, value } in present(typed, value) {
        if field.member.location.is_none() {
            members.insert(name.to_owned(), value.clone());
        }
    }
    let is_json = protocol == Protocol::RestJson;
    let has_document = match side {
        Direction::Input => typed.has_body() && (is_json || !members.is_empty()),
        Direction::Output => typed.has_body() || is_json,
    };
    if !has_document {
        return Outgoing::default();
    }
    write_document(protocol, typed, &members.into())
}

/// The body for a payload that is sent as raw bytes. `name` is the payload's name, for the error message.
fn encode_raw(name: &str, payload: Typed, text: &str) -> Result<Outgoing, String> {
    let bytes = match text.strip_prefix(BINARY) {
        Some(code) => BASE64_STANDARD
            .decode(code)
            .map_err(|_| format!("`{name}` is not valid base64"))?,
        None => text.as_bytes().to_vec(),
    };
    let content_type = match payload.kind() {
        Kind::String => "text/plain",
        _ => "application/octet-stream",
    };
    Ok(Outgoing::new(content_type, bytes))
}

/// Encodes a value as a JSON or XML body, with its content type.
fn write_document(protocol: Protocol, typed: Typed, value: &Value) -> Outgoing {
    if protocol == Protocol::RestJson {
        let text = json::encode(protocol, typed, value).to_string();
        return Outgoing::new("application/json", text);
    }
    let shape_name = typed
        .shape
        .location_name
        .as_deref()
        .unwrap_or(&typed.member.shape);
    let root = typed.wire_name(shape_name);
    Outgoing::new("application/xml", xml::element(root, typed, value))
}
