//! The REST protocols, which spread a structure over path, query, headers, status and body.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::document::decode_document;
use super::message::{Decoded, Outgoing, Pairs, entries, escape, items, present, to_form};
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

pub fn decode(protocol: Protocol, typed: Typed, message: &Incoming) -> Decoded {
    let mut in_body = match decode_body(protocol, typed, message) {
        Ok(value) => value,
        // A request's path and query still say what it is about.
        Err(_) if message.status.is_none() => Value::Null,
        Err(reason) => return Err(reason),
    };
    let members = typed.fields().filter_map(|(name, field)| {
        let key = field.wire_name(name);
        let value = match field.member.location {
            None => in_body.get_mut(name)?.take(),
            Some(Location::Uri) => scalar::read(field, message.labels.get(key)?),
            Some(Location::StatusCode) => message.status?.into(),
            Some(Location::Querystring) => read_query(typed, field, key, message.query)?,
            Some(Location::Header) => read_header(field, key, message.headers)?,
            Some(Location::Headers) => read_prefixed(field, key, message.headers)?,
        };
        (!value.is_null()).then_some((name, value))
    });
    Ok(members.collect())
}

fn decode_body(protocol: Protocol, typed: Typed, message: &Incoming) -> Decoded {
    let document = |typed| {
        decode_document(
            protocol,
            typed,
            &body::decoded(message.headers, message.body)?,
        )
    };
    let Some((name, payload)) = typed.payload() else {
        return if typed.has_body() {
            document(typed)
        } else {
            Ok(Value::Null)
        };
    };
    let value = if message.body.is_empty() {
        Value::Null
    } else if payload.is_raw() {
        let bytes = body::unframed(message.headers, message.body)?;
        match str::from_utf8(&bytes) {
            Ok(text) if !text.starts_with(BINARY) => text.into(),
            _ => format!("{BINARY}{}", BASE64_STANDARD.encode(&bytes)).into(),
        }
    } else {
        document(payload)?
    };
    Ok(Value::from_iter([(name, value)]))
}

fn read_query(parent: Typed, field: Typed, key: &str, query: &[(String, String)]) -> Option<Value> {
    let read = |typed: Typed, key: &str| {
        let mut texts = query
            .iter()
            .filter(|(name, _)| name == key)
            .map(|(_, text)| text)
            .peekable();
        let first = *texts.peek()?;
        Some(match typed.kind() {
            Kind::List => texts.map(|text| scalar::read(typed.item(), text)).collect(),
            _ => scalar::read(typed, first),
        })
    };
    if field.kind() != Kind::Map {
        return read(field, key);
    }
    // A map takes the parameters that no other member claims.
    let claimed = |key: &str| {
        parent.fields().any(|(name, other)| {
            other.member.location == Some(Location::Querystring)
                && other.kind() != Kind::Map
                && other.wire_name(name) == key
        })
    };
    let keys = query
        .iter()
        .map(|(key, _)| key)
        .filter(|key| *key != "x-id" && !claimed(key));
    let map: Map<_, _> = keys
        .filter_map(|key| Some((key.clone(), read(field.item(), key)?)))
        .collect();
    (!map.is_empty()).then(|| map.into())
}

fn read_header(field: Typed, key: &str, headers: &HeaderMap) -> Option<Value> {
    let mut lines = headers
        .get_all(key)
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let text = headers.contains_key(key).then(|| lines.join(","))?;
    Some(match field.kind() {
        Kind::List => split_list(&text)
            .iter()
            .map(|item| scalar::read(field.item(), item))
            .collect(),
        _ if field.member.jsonvalue => String::from_utf8(BASE64_STANDARD.decode(text).ok()?)
            .ok()?
            .into(),
        _ => scalar::read(field, &text),
    })
}

/// Splits at the commas that are not inside quotes.
fn split_list(text: &str) -> Vec<String> {
    let (mut items, mut item, mut quoted) = (Vec::new(), String::new(), false);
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

fn read_prefixed(field: Typed, prefix: &str, headers: &HeaderMap) -> Option<Value> {
    let prefix = prefix.to_ascii_lowercase();
    let entry = |name: &HeaderName| {
        let key = name.as_str().strip_prefix(&prefix)?;
        Some((
            key.to_owned(),
            read_header(field.item(), name.as_str(), headers)?,
        ))
    };
    let map: Map<_, _> = headers.keys().filter_map(entry).collect();
    (!map.is_empty()).then(|| map.into())
}

pub fn path_and_query(operation: &AwsOperation, params: &Value) -> Result<String, String> {
    let input = operation.shape(Direction::Input);
    let at = |location| {
        present(input, params).filter(move |(_, field, _)| field.member.location == Some(location))
    };
    let template = &operation.model().http.request_uri;
    let mut uri = fill(template, |label| {
        let key = label.trim_end_matches('+');
        let (_, field, value) =
            at(Location::Uri).find(|(name, field, _)| field.wire_name(name) == key)?;
        let text = scalar::write(field, value, TimeFormat::Iso8601);
        let mut prefixes = quirks::ID_PREFIXES
            .iter()
            .filter(|(service, _)| *service == operation.service());
        let text = escape(
            prefixes
                .find_map(|(_, prefix)| text.strip_prefix(prefix))
                .unwrap_or(&text),
        );
        // An empty label would turn the call into another, such as DeleteObject into DeleteBucket.
        (!text.is_empty()).then(|| {
            if key == label {
                text
            } else {
                text.replace("%2F", "/")
            }
        })
    })
    .ok_or_else(|| format!("a parameter in `{template}` is empty"))?;
    let mut query = Pairs::new();
    for (name, field, value) in at(Location::Querystring) {
        write_query(field.wire_name(name), field, value, &mut query);
    }
    if !query.is_empty() {
        uri.push(if template.contains('?') { '&' } else { '?' });
        uri.push_str(&to_form(&query));
    }
    Ok(uri)
}

fn write_query(key: &str, typed: Typed, value: &Value, query: &mut Pairs) {
    match typed.kind() {
        Kind::Map => {
            entries(value).for_each(|(key, item)| write_query(key, typed.item(), item, query))
        }
        Kind::List => items(value).for_each(|item| write_query(key, typed.item(), item, query)),
        _ => query.push((
            key.to_owned(),
            scalar::write(typed, value, TimeFormat::Iso8601),
        )),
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
    let mut set = |name: &str, text: String| {
        let invalid = || format!("HTTP cannot carry the header `{name}` as given");
        let key = HeaderName::try_from(name).map_err(|_| invalid())?;
        let text = HeaderValue::try_from(text).map_err(|_| invalid())?;
        message
            .headers
            .try_insert(key, text)
            .map(drop)
            .map_err(|_| invalid())
    };
    for (name, field, value) in present(typed, value) {
        let key = field.wire_name(name);
        match field.member.location {
            Some(Location::StatusCode) => {
                message.status = value.as_u64().and_then(|it| it.try_into().ok())
            }
            Some(Location::Header) if value.as_array().is_some_and(Vec::is_empty) => {}
            Some(Location::Header) => set(key, header_text(field, value))?,
            Some(Location::Headers) => entries(value).try_for_each(|(suffix, item)| {
                set(&format!("{key}{suffix}"), header_text(field.item(), item))
            })?,
            _ => {}
        }
    }
    Ok(message)
}

fn header_text(typed: Typed, value: &Value) -> String {
    let listed = |item| {
        let text = header_text(typed.item(), item);
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
        if text.contains([',', '"']) {
            format!("\"{escaped}\"")
        } else {
            text
        }
    };
    match typed.kind() {
        Kind::List => items(value).map(listed).join(","),
        _ if typed.member.jsonvalue => BASE64_STANDARD.encode(plain_text(value)),
        _ => scalar::write(typed, value, TimeFormat::Rfc822),
    }
}

fn encode_body(
    protocol: Protocol,
    typed: Typed,
    side: Direction,
    value: &Value,
) -> Result<Outgoing, String> {
    let is_json = protocol == Protocol::RestJson;
    let document = |typed: Typed, value: &Value| match is_json {
        true => Outgoing::new(
            "application/json",
            json::encode(protocol, typed, value).to_string(),
        ),
        false => {
            let root = typed.wire_name(
                typed
                    .shape
                    .location_name
                    .as_deref()
                    .unwrap_or(&typed.member.shape),
            );
            Outgoing::new("application/xml", xml::element(root, typed, value))
        }
    };
    let Some((name, payload)) = typed.payload() else {
        let members = present(typed, value).filter(|(_, field, _)| field.member.location.is_none());
        let members: Map<_, _> = members
            .map(|(name, _, value)| (name.to_owned(), value.clone()))
            .collect();
        let wanted = match side {
            Direction::Input => typed.has_body() && (is_json || !members.is_empty()),
            Direction::Output => typed.has_body() || is_json,
        };
        return Ok(if wanted {
            document(typed, &members.into())
        } else {
            Outgoing::default()
        });
    };
    Ok(match value.get(name) {
        Some(Value::String(text)) if payload.is_raw() => {
            let not_base64 = |_| format!("`{name}` is not valid base64");
            let bytes = match text.strip_prefix(BINARY) {
                Some(code) => BASE64_STANDARD.decode(code).map_err(not_base64)?,
                None => text.clone().into_bytes(),
            };
            let is_text = payload.kind() == Kind::String;
            Outgoing::new(
                if is_text {
                    "text/plain"
                } else {
                    "application/octet-stream"
                },
                bytes,
            )
        }
        Some(value) => document(payload, value),
        None if is_json && side == Direction::Input && !payload.is_raw() => {
            document(payload, &json!({}))
        }
        None => Outgoing::default(),
    })
}
