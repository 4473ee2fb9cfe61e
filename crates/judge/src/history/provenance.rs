//! Works out from a case's history where the tokens in it came from.
//!
//! A *token* is a run of letters and digits. A *public* token may be stored as it is, and a *private* token may be part
//! of a secret.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::call::{CallRecord, CloudResponse};
use super::event::{Event, History};
use super::known_tokens::KnownTokens;
use super::words::tokens;
use crate::support::{members, pattern, plain_text};

/// The longest token of a response that is taken for an id. A longer token is more likely a hash or an encoding of what
/// was sent.
const LONGEST_ID: usize = 24;

/// The members of a real account's responses that the cloud itself fills in. Others may hold anyone's data.
static FILLED_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(ids?|identifier|arns?|url|status|state|type|date|time|timestamp|version|zones?|region)$",
    )
});

/// Adds the names of the case's operations, errors and resources, which are never values.
pub(super) fn add_names(history: &History, known_tokens: &mut KnownTokens) {
    for entry in &history.entries {
        match &entry.event {
            Event::CallEnded(call) => {
                // The name of a call to a server may have a part of its path in it.
                if !call.call.contains('/') {
                    known_tokens.add_names(&call.call);
                }
                known_tokens.add_names(call.told.as_deref().unwrap_or_default());
                if let CloudResponse::Refused { code, .. } = &call.cloud {
                    known_tokens.add_names(code);
                }
            }
            Event::StepEnded(outcome) => {
                for work in &outcome.work {
                    known_tokens.add_names(&work.type_name);
                }
            }
            _ => {}
        }
    }
}

/// The tokens in the names and ids of the case's objects.
pub(super) fn object_names(history: &History) -> Vec<&str> {
    let mut names = Vec::new();
    for entry in &history.entries {
        let Event::CloudRead(readings) = &entry.event else {
            continue;
        };
        for part in readings.iter().flat_map(|reading| &reading.object.key) {
            names.extend(tokens(part));
        }
    }
    names
}

/// Marks the tokens in a history's calls as private or public, in the order in which the calls began.
///
/// A token in a request is private, unless it is known to be public. A token in a response is public if it resembles no
/// private token so far, since the cloud must then have generated it.
pub(super) fn trace_calls(history: &History, known_tokens: &mut KnownTokens) {
    let mut calls: Vec<&CallRecord> = history.ended_calls().collect();
    calls.sort_by_key(|call| call.id);
    for call in calls {
        add_member_names(&call.params, known_tokens);
        for (_, text) in scalars(&call.params) {
            known_tokens.add_private(&text);
        }
        let Some(response) = call.answer() else {
            continue;
        };
        add_member_names(response, known_tokens);
        for (name, text) in scalars(response) {
            if !history.case.is_local() && !FILLED_IN.is_match(name) {
                continue;
            }
            // An id may be written with hyphens, but a hash in base64 is split by other signs and ends in `=`.
            if text.ends_with('=') {
                continue;
            }
            for token in tokens(&text) {
                if token.len() <= LONGEST_ID && !known_tokens.resembles_private(token) {
                    known_tokens.add_public(token);
                }
            }
        }
    }
}

/// Marks the names of a message's members as public. A key of a map may be a secret, so a token is marked only if it is
/// spelt as a name.
fn add_member_names(message: &Value, known_tokens: &mut KnownTokens) {
    for (path, _) in members(message) {
        let name = path.last().copied().unwrap_or_default();
        for token in tokens(name) {
            if known_tokens.is_member_name(token) {
                known_tokens.add_public(token);
            }
        }
    }
}

/// Each text and number in a message, with the name of its member.
fn scalars(message: &Value) -> Vec<(&str, String)> {
    let mut all = Vec::new();
    for (path, value) in members(message) {
        let name = path.last().copied().unwrap_or_default();
        let items = match value {
            Value::Array(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        for item in items {
            if item.is_string() || item.is_number() {
                all.push((name, plain_text(item)));
            }
        }
    }
    all
}
