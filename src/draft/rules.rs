//! Turns an operation's failures into the faults that reproduce them.

use std::time::Duration;

use serde_json::{Value, json};

use super::attempts::{Attempts, Failure};
use super::diagnostic::is_about_late_iam;
use super::lifecycle::Lifecycle;
use crate::api::{ApiError, StandardError, is_not_found, is_throttled};
use crate::vocabulary::is_name_in_use;

/// An engine runs no more resources at once unless it is told to.
const WIDEST_BARRIER: usize = 10;

/// With these codes, one of Cloud Control's requests fails before it has done anything.
const UNDONE: [&str; 6] = [
    "AccessDenied",
    "AlreadyExists",
    "InvalidRequest",
    "NotFound",
    "NotUpdatable",
    "ServiceLimitExceeded",
];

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
    /// How long the provider waited for a status.
    pub waited: Option<Duration>,
}

pub(super) fn of(tried: &Attempts) -> Faults {
    let (call, is_read) = (tried.operation.call(), tried.operation.is_read());
    let (mut replay, mut nth) = (
        Faults::default(),
        if is_read {
            1
        } else {
            tried.earlier_successes + 1
        },
    );
    for (index, (failure, count)) in tried.streaks.iter().enumerate() {
        let is_final = index + 1 == tried.streaks.len() && !tried.has_recovered;
        let follows_loss = tried.streaks[..index]
            .iter()
            .any(|(earlier, _)| matches!(earlier, Failure::NoResponse));
        let is_lone_and_unreported = is_final && !tried.was_reported && *count == 1;
        let attempts = if *count == 1 {
            "1 attempt".into()
        } else {
            format!("{count} attempts")
        };
        let mut times = Value::from(Some(*count).filter(|count| *count > 1));
        let (why, own) = match failure {
            Failure::Interrupted => (
                "was in flight when the engine was interrupted".into(),
                json!({ "do": "kill", "signal": "interrupt" }),
            ),
            Failure::Killed => (
                "was pending when the engine died".into(),
                json!({ "do": "kill" }),
            ),
            Failure::Failed(error) => {
                let is_undone = UNDONE.contains(&error.code.as_str());
                replay.unknowns.push(match is_undone {
                    _ if is_about_late_iam(&error.message) => late_iam(&call),
                    _ if is_name_in_use(&error.code) => already_there(&call, "the failure itself is tried; `do: drop-response`,"),
                    true => format!("whether {call} fails so every time: such a code often means that the request itself is wrong"),
                    false => format!("whether the failed {call} did its work: if not, add `when: before`"),
                });
                let [code, message] = [&error.code, &error.message]
                    .map(|text| Some(text).filter(|it| !it.is_empty()));
                let keys = json!({ "do": "fail", "code": code, "message": message, "when": is_undone.then_some("before") });
                ("was accepted, and then failed".into(), keys)
            }
            Failure::Stuck { .. } if !is_read => (
                "was accepted, and never ended".into(),
                json!({ "do": "stall" }),
            ),
            Failure::Stuck { status, waited } => {
                let Some(path) = tried.operation.status_path() else {
                    replay.unknowns.push(format!(
                        "which member of the answer to {call} stayed `{status}`: set it with `do: edit`"
                    ));
                    continue;
                };
                replay.unknowns.push(format!(
                    "why the status stayed `{status}`, or that it is {path} which the provider watches"
                ));
                (times, replay.waited) = ("all".into(), *waited);
                (
                    format!("kept giving the status `{status}`"),
                    json!({ "do": "edit", "set": { path: status } }),
                )
            }
            Failure::NoResponse if is_read => (
                format!("got no answer on {attempts}"),
                json!({ "do": "drop-request" }),
            ),
            Failure::NoResponse => {
                let was_done = |later: &Failure| matches!(later, Failure::Refused(it) if proves_earlier_success(it));
                if !tried.streaks[index..]
                    .iter()
                    .any(|(later, _)| was_done(later))
                {
                    let unknown = format!(
                        "whether AWS did the unanswered {call}: if not, write `drop-request`"
                    );
                    replay.unknowns.push(unknown);
                }
                (
                    format!("got no answer on {attempts}"),
                    json!({ "do": "drop-response" }),
                )
            }
            // After a dropped response, the sandbox returns these errors with no fault.
            Failure::Refused(error) if follows_loss && proves_earlier_success(error) => continue,
            Failure::Refused(error) if tried.overlap > 1 && is_conflict(error) => {
                return race(tried, error);
            }
            Failure::Refused(error)
                if is_name_in_use(&error.code) && !error.code.contains("Concurrent") =>
            {
                replay
                    .unknowns
                    .push(already_there(&call, "a lost answer is tried;"));
                (
                    format!("got {}", error.code),
                    json!({ "do": "drop-response" }),
                )
            }
            Failure::Refused(error) if is_read && is_not_found(error) => {
                let is_new = tried.after.is_some() || tried.lifecycle == Lifecycle::Create;
                replay.unknowns.extend((!is_new).then(|| {
                    format!("whether the object of {call} only seemed gone: if it was really gone, delete it with a `cloud` step")
                }));
                let object = if is_new {
                    "what had just been made"
                } else {
                    "its object"
                };
                (
                    format!("did not find {object}, on {attempts}"),
                    json!({ "do": "stale" }),
                )
            }
            Failure::Refused(error) if is_not_found(error) && is_lone_and_unreported => continue,
            Failure::Refused(error) => {
                let is_trying =
                    !tried.was_reported && !tried.has_moved_on && (!is_read || *count > 1);
                if is_final && (is_trying || *count > 1 && tried.was_reported) {
                    let is_retried = error.status >= 500 || is_throttle(tried, error);
                    times = "all".into();
                    (replay.never_ends, replay.exhausts_retries) =
                        (is_trying, tried.was_reported && is_retried);
                    replay.unknowns.extend(is_trying.then(|| format!("whether {call} would ever have succeeded: the log ends first, so it never does here")));
                }
                replay.unknowns.extend(doubt_about(tried, error));
                (
                    format!("got {} on {attempts}", error.code),
                    refusal(tried, error),
                )
            }
        };
        let mut keys = json!({ "call": call });
        let after = tried.after.as_ref().map(|write| write.call());
        merge(&mut keys, own);
        merge(
            &mut keys,
            json!({ "after": after, "nth": Some(nth).filter(|nth| *nth > 1), "times": times }),
        );
        let outcome = if tried.has_recovered && index + 1 == tried.streaks.len() {
            ", and then succeeded"
        } else {
            ""
        };
        replay.rules.push(Rule {
            why: format!("Line {}: {call} {why}{outcome}.", tried.line),
            keys,
        });
        nth = nth.saturating_add(*count);
    }
    if tried.ignored_failures > 0 && !replay.rules.is_empty() {
        let count = tried.ignored_failures;
        let unknown = format!(
            "how {count} more failures of {call} fell among the resources: they are left out"
        );
        replay.unknowns.push(unknown);
    }
    replay
}

/// An error that is given once may stand for something that lasts, or for the work of another call.
fn doubt_about(tried: &Attempts, error: &ApiError) -> Option<String> {
    let (call, code) = (tried.operation.call(), &error.code);
    let is_passing = error.status >= 500 || code.contains("Internal") || is_throttle(tried, error);
    Some(match () {
        () if tried.has_recovered || is_passing => return None,
        () if is_about_late_iam(&error.message) => late_iam(&call),
        () if is_conflict(error) || code.contains("Aborted") => {
            format!(
                "what {call} was in conflict with: if it was a call of this program, try `do: conflict`"
            )
        }
        () => format!(
            "whether AWS refuses this {call} every time: {code} often means that the program or its rights are wrong"
        ),
    })
}

fn late_iam(call: &str) -> String {
    format!(
        "whether IAM was only late for {call}, or the role is wrong: for the first, try `lag: {{ iam: 30s }}`"
    )
}

fn already_there(call: &str, tried: &str) -> String {
    let others =
        "`do: kill`, a name that was taken, and a replacement that is made before its delete";
    format!("why the object of {call} was already there: {tried} {others} give the same error")
}

fn is_throttle(tried: &Attempts, error: &ApiError) -> bool {
    is_standard(tried, error, StandardError::Throttle) || is_throttled(error)
}

/// Cloud Control's conflicts are the sandbox's own, once the calls overlap.
fn race(tried: &Attempts, error: &ApiError) -> Faults {
    let (call, count) = (tried.operation.call(), tried.overlap.min(WIDEST_BARRIER));
    let (line, code) = (tried.line, &error.code);
    let why =
        format!("Line {line}: {count} calls of {call} were in flight at once, and one got {code}.");
    let mut rules = vec![Rule {
        why,
        keys: json!({ "call": call, "do": "barrier", "count": count }),
    }];
    if tried.operation.service() != "cloudcontrol" && !is_name_in_use(&error.code) {
        let mut keys = json!({ "call": call });
        merge(&mut keys, refusal(tried, error));
        merge(&mut keys, json!({ "do": "conflict", "times": "all" }));
        rules.push(Rule {
            why: "It is refused only while it overlaps another.".into(),
            keys,
        });
    }
    Faults {
        rules,
        ..Faults::default()
    }
}

fn refusal(tried: &Attempts, error: &ApiError) -> Value {
    // The SDK's quota of retries gives no code of the service's own.
    if is_standard(tried, error, StandardError::Throttle) || error.code == "Throttling" {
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
    tried
        .operation
        .standard_error(kind)
        .is_some_and(|own| own.code == error.code)
}

fn proves_earlier_success(error: &ApiError) -> bool {
    is_name_in_use(&error.code) || is_not_found(error)
}

fn is_conflict(error: &ApiError) -> bool {
    error.status == 409 || error.code.contains("Concurrent") || error.code.contains("Conflict")
}

/// Copies the members of `more` that are not null.
fn merge(into: &mut Value, more: Value) {
    for (key, value) in more
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        into[key] = value.clone();
    }
}
