//! Google's errors. A body has a status such as `NOT_FOUND` for newer clients, and a reason such as `notFound` for older.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

use crate::api::error::ApiError;
use crate::api::operation::StandardError;
use crate::support::{plain_text, squashed};

/// Each error's code in a history, its HTTP status, its status in the body, and its reason.
const ERRORS: [(&str, u16, &str, &str); 11] = [
    ("InvalidArgument", 400, "INVALID_ARGUMENT", "invalid"),
    (
        "FailedPrecondition",
        400,
        "FAILED_PRECONDITION",
        "failedPrecondition",
    ),
    ("Unauthorized", 401, "UNAUTHENTICATED", "authError"),
    ("PermissionDenied", 403, "PERMISSION_DENIED", "forbidden"),
    ("NotFound", 404, "NOT_FOUND", "notFound"),
    ("AlreadyExists", 409, "ALREADY_EXISTS", "alreadyExists"),
    ("Aborted", 409, "ABORTED", "aborted"),
    (
        "ConditionNotMet",
        412,
        "FAILED_PRECONDITION",
        "conditionNotMet",
    ),
    (
        "TooManyRequests",
        429,
        "RESOURCE_EXHAUSTED",
        "rateLimitExceeded",
    ),
    ("Internal", 500, "INTERNAL", "internalError"),
    ("Unavailable", 503, "UNAVAILABLE", "backendError"),
];

/// The error that has this code, status or reason. Any other code is an invalid request, with the code as its reason.
pub fn named(code: &str, message: impl Into<String>) -> ApiError {
    let wanted = squashed(code);
    let known = ERRORS.iter().find(|(own, status, word, reason)| {
        status.to_string() == code
            || [own, word, reason]
                .iter()
                .any(|name| squashed(name) == wanted)
    });
    let (code, status) = known.map_or((code, 400), |(own, status, ..)| (*own, *status));
    ApiError {
        status,
        code: code.into(),
        message: message.into(),
    }
}

pub(super) fn standard(kind: StandardError) -> Option<ApiError> {
    Some(match kind {
        StandardError::Throttle => named("TooManyRequests", "Rate limit exceeded."),
        StandardError::Deny => named("PermissionDenied", "The caller does not have permission"),
        StandardError::NotFound => named("NotFound", "Requested entity was not found."),
        StandardError::Conflict => named("Aborted", "The operation was aborted."),
        StandardError::TokenMismatch => return None,
    })
}

pub(super) fn encode(error: &ApiError) -> Response<Bytes> {
    let own = ERRORS.iter().find(|(code, ..)| *code == error.code);
    let alike = ERRORS
        .iter()
        .find(|(_, status, ..)| *status == error.status);
    let status = own.or(alike).map_or("UNKNOWN", |(_, _, word, _)| word);
    let reason = own.map_or(error.code.as_str(), |(.., reason)| reason);
    let details = json!([{ "domain": "global", "reason": reason, "message": error.message }]);
    let body = json!({ "code": error.status, "message": error.message, "status": status, "errors": details });
    let mut response = json_response(&json!({ "error": body }));
    *response.status_mut() = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
    response
}

pub(super) fn decode(status: u16, body: &Value) -> ApiError {
    let error = &body["error"];
    let reason = plain_text(&error["errors"][0]["reason"]);
    ApiError {
        status,
        ..named(&reason, plain_text(&error["message"]))
    }
}

pub(super) fn json_response(body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_error_comes_back_from_the_wire_as_it_was() {
        for code in ERRORS
            .map(|(code, ..)| code)
            .into_iter()
            .chain(["resourceNotReady"])
        {
            let error = named(code, "why");
            let response = encode(&error);
            let body = serde_json::from_slice(response.body()).unwrap();
            assert_eq!(decode(response.status().as_u16(), &body), error);
        }
    }

    #[test]
    fn a_suite_may_name_an_error_in_any_of_googles_ways() {
        for name in ["RESOURCE_EXHAUSTED", "rateLimitExceeded", "429"] {
            assert_eq!(named(name, "").code, "TooManyRequests");
        }
    }
}
