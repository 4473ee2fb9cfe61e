//! From the trouble that an operation met to the faults that bring it about again.

use serde_json::{Value, json};

use super::story::{Story, Trouble};
use crate::api::aws::StandardError;
use crate::api::{ApiError, is_not_found};
use crate::history::is_name_in_use;

/// An engine runs no more resources at once unless it is told to.
const WIDEST_BARRIER: usize = 10;

pub(super) struct Rule {
    pub why: String,
    pub keys: Value,
}

#[derive(Default)]
pub(super) struct Replay {
    pub rules: Vec<Rule>,
    /// What was guessed.
    pub doubts: Vec<String>,
    /// The provider was still trying when the log ended.
    pub never_ends: bool,
    /// The SDK tried until it had no attempts left.
    pub wears_out: bool,
}

pub(super) fn of(story: &Story) -> Replay {
    let (call, is_read) = (story.operation.call(), story.operation.is_read());
    let (mut replay, mut nth) = (Replay::default(), if is_read { 1 } else { story.before + 1 });
    for (index, (trouble, count)) in story.spells.iter().enumerate() {
        let is_last_word = index + 1 == story.spells.len() && !story.has_healed;
        let follows_loss =
            story.spells[..index].iter().any(|(earlier, _)| matches!(earlier, Trouble::Unanswered));
        let is_lone_and_unreported = is_last_word && !story.was_reported && *count == 1;
        let attempts = if *count == 1 { "1 attempt".into() } else { format!("{count} attempts") };
        let mut times = Value::from(Some(*count).filter(|count| *count > 1));
        let (why, own) = match trouble {
            Trouble::Interrupted => (
                "was in flight when the engine was interrupted".into(),
                json!({ "do": "kill", "signal": "interrupt" }),
            ),
            Trouble::Unanswered if is_read => {
                (format!("got no answer on {attempts}"), json!({ "do": "drop-request" }))
            }
            Trouble::Unanswered => {
                let was_done =
                    |later: &Trouble| matches!(later, Trouble::Refused(it) if shows_it_was_done(it));
                if !story.spells[index..].iter().any(|(later, _)| was_done(later)) {
                    let doubt =
                        format!("whether AWS did the unanswered {call}: if not, write `drop-request`");
                    replay.doubts.push(doubt);
                }
                (format!("got no answer on {attempts}"), json!({ "do": "drop-response" }))
            }
            // The sandbox gives these by itself.
            Trouble::Refused(error) if follows_loss && shows_it_was_done(error) => continue,
            Trouble::Refused(error) if story.overlap > 1 && is_conflict(error) => {
                return race(story, error);
            }
            Trouble::Refused(error) if is_name_in_use(&error.code) && !error.code.contains("Concurrent") => {
                replay.doubts.push(format!("why the object of {call} was already there: a lost answer is tried; `do: kill` and a name that was taken give the same error"));
                (format!("got {}", error.code), json!({ "do": "drop-response" }))
            }
            Trouble::Refused(error) if is_read && is_not_found(error) => {
                (format!("did not find what had just been made, on {attempts}"), json!({ "do": "stale" }))
            }
            Trouble::Refused(error) if is_not_found(error) && is_lone_and_unreported => continue,
            Trouble::Refused(error) => {
                let is_trying = !story.was_reported && !story.has_moved_on && (!is_read || *count > 1);
                if is_last_word && (is_trying || *count > 1 && story.was_reported) {
                    let is_retried = error.status >= 500 || is(story, error, StandardError::Throttle);
                    times = "all".into();
                    (replay.never_ends, replay.wears_out) = (is_trying, story.was_reported && is_retried);
                    replay.doubts.extend(is_trying.then(|| format!("whether {call} would ever have succeeded: the log ends first, so it never does here")));
                }
                (format!("got {} on {attempts}", error.code), refusal(story, error))
            }
        };
        let mut keys = json!({ "call": call });
        let after = story.after.as_ref().map(|write| write.call());
        merge(&mut keys, own);
        merge(&mut keys, json!({ "after": after, "nth": Some(nth).filter(|nth| *nth > 1), "times": times }));
        let outcome =
            if story.has_healed && index + 1 == story.spells.len() { ", and then succeeded" } else { "" };
        replay.rules.push(Rule { why: format!("Line {}: {call} {why}{outcome}.", story.line), keys });
        nth = nth.saturating_add(*count);
    }
    if story.passed_over > 0 && !replay.rules.is_empty() {
        replay.doubts.push(format!(
            "how {} more failures of {call} fell among the resources: they are left out",
            story.passed_over
        ));
    }
    replay
}

/// Cloud Control's conflicts are the sandbox's own, once the calls overlap.
fn race(story: &Story, error: &ApiError) -> Replay {
    let (call, count) = (story.operation.call(), story.overlap.min(WIDEST_BARRIER));
    let (line, code) = (story.line, &error.code);
    let why = format!("Line {line}: {count} calls of {call} were in flight at once, and one got {code}.");
    let mut rules = vec![Rule { why, keys: json!({ "call": call, "do": "barrier", "count": count }) }];
    if story.operation.service() != "cloudcontrol" && !is_name_in_use(&error.code) {
        let mut keys = json!({ "call": call });
        merge(&mut keys, refusal(story, error));
        merge(&mut keys, json!({ "do": "conflict", "times": "all" }));
        rules.push(Rule { why: "It is refused only while it overlaps another.".into(), keys });
    }
    Replay { rules, ..Replay::default() }
}

fn refusal(story: &Story, error: &ApiError) -> Value {
    if is(story, error, StandardError::Throttle) {
        return json!({ "do": "throttle" });
    }
    if is(story, error, StandardError::Deny) {
        return json!({ "do": "deny" });
    }
    let status = Some(error.status).filter(|status| (400..600).contains(status));
    let message = Some(&error.message).filter(|text| !text.is_empty());
    json!({ "do": "error", "code": error.code, "status": status, "message": message })
}

fn is(story: &Story, error: &ApiError, kind: StandardError) -> bool {
    story.operation.standard_error(kind).is_some_and(|own| own.code == error.code)
}

fn shows_it_was_done(error: &ApiError) -> bool {
    is_name_in_use(&error.code) || is_not_found(error)
}

fn is_conflict(error: &ApiError) -> bool {
    error.status == 409 || error.code.contains("Concurrent") || error.code.contains("Conflict")
}

/// A null is left out.
fn merge(into: &mut Value, more: Value) {
    for (key, value) in more.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        into[key] = value.clone();
    }
}
