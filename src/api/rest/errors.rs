//! Errors in the form that a target gives them.
//!
//! That *form* is the target's `error_body`: a JSON template with placeholders for `message`, `code` and `status`. It
//! is filled in to write an error, and is matched against a body to read one.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use serde_json::Value;

use super::body;
use crate::api::error::ApiError;
use crate::api::operation::StandardError;
use crate::support::{leaves, one_line, plain_text, shortened, squashed};
use crate::target::ServerSpec;

const LONGEST_MESSAGE: usize = 2000;

/// The code for a status, such as `NotFound` for 404.
fn code_of(status: u16) -> String {
    let reason = StatusCode::from_u16(status)
        .ok()
        .and_then(|status| status.canonical_reason());
    reason.map_or_else(|| status.to_string(), |reason| reason.replace(' ', ""))
}

/// The error with this code. Unless a status is given, the error has the one that its code spells.
pub fn named(code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
    ApiError {
        status: status.unwrap_or_else(|| status_of(code)),
        code: code.into(),
        message: message.unwrap_or("injected by stackquake").into(),
    }
}

/// The status for a code, such as 404 for `NotFound` or for `404`. `AlreadyExists` gives 409, and any other code that
/// names no error status gives 400.
fn status_of(code: &str) -> u16 {
    for status in 400..600 {
        if status.to_string() == code || squashed(&code_of(status)) == squashed(code) {
            return status;
        }
    }
    if code == "AlreadyExists" { 409 } else { 400 }
}

/// The usual HTTP error of a kind. `None` for a token mismatch, since targets have no idempotency tokens.
pub fn standard(kind: StandardError) -> Option<ApiError> {
    let (status, message) = match kind {
        StandardError::Throttle => (429, "too many requests"),
        StandardError::Deny => (403, "permission denied"),
        StandardError::NotFound => (404, "not found"),
        StandardError::Conflict => (409, "the object has been modified"),
        StandardError::TokenMismatch => return None,
    };
    Some(ApiError {
        status,
        code: code_of(status),
        message: message.into(),
    })
}

/// Writes an error in the form of the target's `error_body`. A 429 or a 503 also gets a `Retry-After` of one second.
pub fn encode(server: &ServerSpec, error: &ApiError) -> Response<Bytes> {
    let filled = server.fill(&server.error_body, &|name| match name {
        "status" => Some(error.status.into()),
        "code" => Some(error.code.as_str().into()),
        _ => Some(error.message.as_str().into()),
    });
    let (content_type, bytes) = body::encode(&filled);
    let mut response = Response::new(bytes);
    *response.status_mut() = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if [429, 503].contains(&error.status) {
        response
            .headers_mut()
            .insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// Reads an error response. Its code is the first of the target's `error_codes` whose glob matches the message, or else
/// the code in the body, or else the name of the status.
pub fn decode(server: &ServerSpec, response: &Response<Bytes>) -> ApiError {
    let status = response.status().as_u16();
    let body = body::decode(response.body());
    // A body that does not have the target's form is searched for any texts.
    let message = text_of_part(server, &body, "message").unwrap_or_else(|| leaves(&body).join(" "));
    let message = shortened(&one_line(&message), LONGEST_MESSAGE);
    let code = listed_code(server, &message)
        .or_else(|| text_of_part(server, &body, "code"))
        .unwrap_or_else(|| code_of(status));
    ApiError {
        status,
        code,
        message,
    }
}

/// Reads the error that a GraphQL or JSON-RPC response has in its body. HTTP says nothing of such an error, so it gets the
/// status of its code.
pub fn of_procedure(server: &ServerSpec, error: &Value) -> ApiError {
    let mut message = plain_text(&error["message"]);
    // JSON-RPC's message may be as general as "Invalid params", with the particulars in `data`.
    if let Some(particulars) = error["data"].as_str() {
        message = format!("{message} {particulars}");
    }
    let message = shortened(&one_line(&message), LONGEST_MESSAGE);
    let own_code = [&error["extensions"]["code"], &error["type"]]
        .into_iter()
        .find_map(Value::as_str);
    let code =
        listed_code(server, &message).unwrap_or_else(|| own_code.unwrap_or("BadRequest").into());
    named(&code, Some(&message), None)
}

/// The first of the target's `error_codes` whose glob matches a message.
fn listed_code(server: &ServerSpec, message: &str) -> Option<String> {
    let mut codes = server.error_codes.iter();
    let (code, _) = codes.find(|(_, glob)| glob.matches(message))?;
    Some(code.clone())
}

/// The text that an error's body has for a placeholder of the target's form, unless that text is empty.
fn text_of_part(server: &ServerSpec, body: &Value, name: &str) -> Option<String> {
    let value = part(&server.error_body, body, name)?;
    Some(plain_text(value)).filter(|text| !text.is_empty())
}

/// The value that a body has where `form`, the target's template for errors, has the placeholder `name`. Returns `None`
/// if the form lacks the placeholder, or the body has nothing at that place.
fn part<'a>(form: &Value, body: &'a Value, name: &str) -> Option<&'a Value> {
    match form {
        Value::String(text) if text.starts_with("{{") && squashed(text) == name => Some(body),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| part(item, body.get(index)?, name)),
        Value::Object(members) => members
            .iter()
            .find_map(|(key, item)| part(item, body.get(key)?, name)),
        _ => None,
    }
}
