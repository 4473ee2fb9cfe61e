//! How the sandbox's own services refuse a call, and what they share.

use serde_json::Value;

use crate::api::{ApiError, Call, Reply};

pub(super) enum Failure {
    Refused(ApiError),
    /// AWS could serve the call, and the sandbox cannot.
    Gap(String),
}

pub(super) type Handled<T = Value> = Result<T, Failure>;

pub(super) fn into_reply(call: &Call, handled: Handled) -> Reply {
    match handled {
        Ok(output) => Reply::success(call, output),
        Err(Failure::Refused(error)) => Reply::refusal(call, error),
        Err(Failure::Gap(reason)) => Reply::Unsupported(reason),
    }
}

/// Turns a reply into its output or its API error. A reply with no response becomes a `Failure::Gap`.
pub(super) fn from_reply(reply: Reply) -> Handled {
    match reply {
        Reply::Responded { output, .. } => output.map_err(Failure::Refused),
        Reply::Unsupported(reason) | Reply::Lost(reason) | Reply::Forbidden(reason) => {
            Err(Failure::Gap(reason))
        }
    }
}

pub(super) fn refuse<T>(call: &Call, code: &str, message: impl AsRef<str>) -> Handled<T> {
    let error = call.operation.error(code, Some(message.as_ref()), None);
    Err(Failure::Refused(error))
}

pub(super) fn not_emulated<T>() -> Handled<T> {
    Err(Failure::Gap("it is not emulated".into()))
}

/// A string parameter; empty if it is absent.
pub(super) fn text<'a>(call: &'a Call, name: &str) -> &'a str {
    call.params[name].as_str().unwrap_or_default()
}
