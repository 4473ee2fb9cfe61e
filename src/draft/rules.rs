//! Turns an operation's failures into the faults that reproduce them.

use serde_json::{Value, json};

use super::attempts::{Attempts, Failure};
use crate::api::{ApiError, StandardError, is_not_found};
use crate::history::is_name_in_use;

/// An engine runs no more resources at once unless it is told to.
const WIDEST_BARRIER: usize = 10;

pub(super) struct Rule {
    pub why: String,
    pub keys: Value,
}

#[derive(Default)]
pub(super) struct Faults {
    pub rules: Vec<Rule>,
    /// What was guessed.
    pub unknowns: Vec<String>,
    /// The provider was still trying when the log ended.
    pub never_ends: bool,
    /// The SDK tried until it had no attempts left.
    pub exhausts_retries: bool,
}

pub(super) fn of(tried: &Attempts) -> Faults {
    let (call, is_read) = (tried.operation.call(), tried.operation.is_read());
    let (mut replay, mut nth) = (Faults::default(), if is_read { 1 } else { tried.earlier_successes + 1 });
    for (index, (failure, count)) in tried.streaks.iter().enumerate() {
        let is_final = index + 1 == tried.streaks.len() && !tried.has_recovered;
        let follows_loss =
            tried.streaks[..index].iter().any(|(earlier, _)| matches!(earlier, Failure::NoResponse));
        let is_lone_and_unreported = is_final && !tried.was_reported && *count == 1;
        let attempts = if *count == 1 { "1 attempt".into() } else { format!("{count} attempts") };
        let mut times = Value::from(Some(*count).filter(|count| *count > 1));
        let (why, own) = match failure {
            Failure::Interrupted => (
                "was in flight when the engine was interrupted".into(),
                json!({ "do": "kill", "signal": "interrupt" }),
            ),
            Failure::NoResponse if is_read => {
                (format!("got no answer on {attempts}"), json!({ "do": "drop-request" }))
            }
            Failure::NoResponse => {
                let was_done =
                    |later: &Failure| matches!(later, Failure::Refused(it) if proves_earlier_success(it));
                if !tried.streaks[index..].iter().any(|(later, _)| was_done(later)) {
                    let unknown =
                        format!("whether AWS did the unanswered {call}: if not, write `drop-request`");
                    replay.unknowns.push(unknown);
                }
                (format!("got no answer on {attempts}"), json!({ "do": "drop-response" }))
            }
            // After a dropped response, the sandbox returns these errors with no fault.
            Failure::Refused(error) if follows_loss && proves_earlier_success(error) => continue,
            Failure::Refused(error) if tried.overlap > 1 && is_conflict(error) => {
                return race(tried, error);
            }
            Failure::Refused(error) if is_name_in_use(&error.code) && !error.code.contains("Concurrent") => {
                replay.unknowns.push(format!("why the object of {call} was already there: a lost answer is tried; `do: kill` and a name that was taken give the same error"));
                (format!("got {}", error.code), json!({ "do": "drop-response" }))
            }
            Failure::Refused(error) if is_read && is_not_found(error) => {
                (format!("did not find what had just been made, on {attempts}"), json!({ "do": "stale" }))
            }
            Failure::Refused(error) if is_not_found(error) && is_lone_and_unreported => continue,
            Failure::Refused(error) => {
                let is_trying = !tried.was_reported && !tried.has_moved_on && (!is_read || *count > 1);
                if is_final && (is_trying || *count > 1 && tried.was_reported) {
                    let is_retried =
                        error.status >= 500 || is_standard(tried, error, StandardError::Throttle);
                    times = "all".into();
                    (replay.never_ends, replay.exhausts_retries) =
                        (is_trying, tried.was_reported && is_retried);
                    replay.unknowns.extend(is_trying.then(|| format!("whether {call} would ever have succeeded: the log ends first, so it never does here")));
                }
                (format!("got {} on {attempts}", error.code), refusal(tried, error))
            }
        };
        let mut keys = json!({ "call": call });
        let after = tried.after.as_ref().map(|write| write.call());
        merge(&mut keys, own);
        merge(&mut keys, json!({ "after": after, "nth": Some(nth).filter(|nth| *nth > 1), "times": times }));
        let outcome =
            if tried.has_recovered && index + 1 == tried.streaks.len() { ", and then succeeded" } else { "" };
        replay.rules.push(Rule { why: format!("Line {}: {call} {why}{outcome}.", tried.line), keys });
        nth = nth.saturating_add(*count);
    }
    if tried.ignored_failures > 0 && !replay.rules.is_empty() {
        let count = tried.ignored_failures;
        let unknown =
            format!("how {count} more failures of {call} fell among the resources: they are left out");
        replay.unknowns.push(unknown);
    }
    replay
}

/// Cloud Control's conflicts are the sandbox's own, once the calls overlap.
fn race(tried: &Attempts, error: &ApiError) -> Faults {
    let (call, count) = (tried.operation.call(), tried.overlap.min(WIDEST_BARRIER));
    let (line, code) = (tried.line, &error.code);
    let why = format!("Line {line}: {count} calls of {call} were in flight at once, and one got {code}.");
    let mut rules = vec![Rule { why, keys: json!({ "call": call, "do": "barrier", "count": count }) }];
    if tried.operation.service() != "cloudcontrol" && !is_name_in_use(&error.code) {
        let mut keys = json!({ "call": call });
        merge(&mut keys, refusal(tried, error));
        merge(&mut keys, json!({ "do": "conflict", "times": "all" }));
        rules.push(Rule { why: "It is refused only while it overlaps another.".into(), keys });
    }
    Faults { rules, ..Faults::default() }
}

fn refusal(tried: &Attempts, error: &ApiError) -> Value {
    if is_standard(tried, error, StandardError::Throttle) {
        return json!({ "do": "throttle" });
    }
    if is_standard(tried, error, StandardError::Deny) {
        return json!({ "do": "deny" });
    }
    let status = Some(error.status).filter(|status| (400..600).contains(status));
    let message = Some(&error.message).filter(|text| !text.is_empty());
    json!({ "do": "error", "code": error.code, "status": status, "message": message })
}

fn is_standard(tried: &Attempts, error: &ApiError, kind: StandardError) -> bool {
    tried.operation.standard_error(kind).is_some_and(|own| own.code == error.code)
}

fn proves_earlier_success(error: &ApiError) -> bool {
    is_name_in_use(&error.code) || is_not_found(error)
}

fn is_conflict(error: &ApiError) -> bool {
    error.status == 409 || error.code.contains("Concurrent") || error.code.contains("Conflict")
}

/// Copies the members of `more` that are not null.
fn merge(into: &mut Value, more: Value) {
    for (key, value) in more.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        into[key] = value.clone();
    }
}
