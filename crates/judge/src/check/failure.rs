//! Tells one failed command from another, in words that can go into a signature.
//!
//! An error's own text cannot be used: it holds names and values, and changes with the engine and with the provider's
//! release. So a failure is named by the call that the cloud refused, or else by the class of its error.

use itertools::Itertools;

use super::signature::{Detail, UNCLASSIFIED};
use super::timeline::Step;
use super::violation::Violation;
use crate::history::{CallRecord, CloudResponse, Diagnostic};
use crate::support::{has_word, one_line, squashed};

/// Adds to a violation the facts of the error that it quotes, and that error's word for the signature.
pub(super) fn explained(violation: Violation, step: &Step<'_>, error: &Diagnostic) -> Violation {
    Violation {
        error: error.facts.clone(),
        ..violation
    }
    .with(Detail::Error, &name(step, error))
}

/// The name of an error in a signature, such as `iam:TagPolicy:LimitExceeded(Tags)`, or `timeout`.
fn name(step: &Step<'_>, error: &Diagnostic) -> String {
    if let Some(breach) = error.facts.breach {
        return breach.to_string();
    }
    if let Some(call) = quoted_call(step, error) {
        let parameters = parameters_at_fault(call);
        let about = if parameters.is_empty() {
            String::new()
        } else {
            format!("({})", parameters.join(","))
        };
        return format!("{}:{}{about}", call.stable_name(), code(call));
    }
    let class = if error.facts.is_waiter_timeout {
        "timeout"
    } else {
        UNCLASSIFIED
    };
    class.into()
}

/// The error code that the caller got. It is empty if the caller got no error of the cloud's or of a fault's.
fn code(call: &CallRecord) -> &str {
    if call.was_not_served() {
        return "";
    }
    let code = call.given.as_ref().and_then(|given| given.code.as_deref());
    code.and_then(|code| code.split_whitespace().next())
        .unwrap_or_default()
}

/// The message with which the cloud refused a call. The text is empty for any other response.
fn refusal_text(call: &CallRecord) -> &str {
    match &call.cloud {
        CloudResponse::Refused { message, .. } => message,
        _ => "",
    }
}

/// The failed call whose error code or message `error` quotes. Of several, prefers a call whose operation `error`
/// names, then a call whose message it quotes, and then the latest.
pub(super) fn quoted_call<'a>(step: &Step<'a>, error: &Diagnostic) -> Option<&'a CallRecord> {
    let mut quoted = Vec::new();
    for call in step.calls.iter().copied() {
        if code(call).is_empty() {
            continue;
        }
        let text = one_line(refusal_text(call));
        let has_text = !text.is_empty() && error.message.contains(&text);
        let has_code = has_word(&error.message, code(call));
        let has_operation = error
            .facts
            .operations
            .iter()
            .any(|word| word == call.operation());
        if has_text || has_code {
            quoted.push(((has_operation, has_text, call.id), call));
        }
    }
    quoted
        .into_iter()
        .max_by_key(|(closeness, _)| *closeness)
        .map(|(_, call)| call)
}

/// The call's parameters that the cloud's error message names, sorted. They tell failures apart where a service has one
/// error code for every invalid value.
fn parameters_at_fault(call: &CallRecord) -> Vec<&str> {
    let words = refusal_text(call)
        .split_whitespace()
        .map(squashed)
        .collect_vec();
    let names = call.plain_parameters().map(|(name, _)| name);
    names
        .filter(|name| words.contains(&squashed(name)))
        .sorted()
        .collect()
}
