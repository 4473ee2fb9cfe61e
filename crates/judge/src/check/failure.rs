//! Tells one failed command from another, in words that can go into a signature.
//!
//! An error's own text will not do: it holds names and values, and changes with the engine and with the provider's
//! release. So a failure goes by the call that the cloud refused, or else by the class of its error.

use itertools::Itertools;

use super::finding::Violation;
use super::signature::{Detail, UNCLASSIFIED};
use super::timeline::Step;
use crate::history::{CallRecord, CloudResponse, Diagnostic};
use crate::support::{has_word, one_line, squashed};

/// The violation with what the error that it quotes says.
pub(super) fn explained(violation: Violation, step: &Step<'_>, error: &Diagnostic) -> Violation {
    Violation {
        error: error.facts.clone(),
        ..violation
    }
    .with(Detail::Error, &name(step, error))
}

/// For example `iam:TagPolicy:LimitExceeded(Tags)`, or `timeout`.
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
    if error.facts.is_waiter_timeout {
        "timeout"
    } else {
        UNCLASSIFIED
    }
    .into()
}

/// The error code that the caller got, or the HTTP status if there was no code.
fn code(call: &CallRecord) -> &str {
    call.told
        .as_deref()
        .and_then(|told| told.split_whitespace().take(2).last())
        .unwrap_or_default()
}

fn refusal_text(call: &CallRecord) -> &str {
    match &call.cloud {
        CloudResponse::Refused { message, .. } => message,
        _ => "",
    }
}

/// The failed call that the error quotes most closely.
fn quoted_call<'a>(step: &Step<'a>, error: &Diagnostic) -> Option<&'a CallRecord> {
    let mut quoted = Vec::new();
    for call in step.calls.iter().copied() {
        if !call
            .told
            .as_ref()
            .is_some_and(|told| told.starts_with(['4', '5']))
        {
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

/// The parameters that the cloud's message names. Many services have one code for every invalid value.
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
