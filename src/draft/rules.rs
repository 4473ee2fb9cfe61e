//! Turns an operation's failures into the faults that reproduce them.
//!
//! `tried` is the `Attempts` that a log shows at one operation. A *streak* is a run of those attempts that failed in
//! the same way. An *action* is what a fault does to reproduce a streak, and a *rule* is the whole fault with its
//! comment. A fault is *lasting* if it hits every attempt. An *unknown* is a note to the user on something that had to
//! be guessed.

use std::time::Duration;

use serde_json::{Value, json};

use super::attempts::{Attempts, Failure};
use super::diagnostic::is_about_late_iam;
use super::lifecycle::Lifecycle;
use crate::api::{ApiError, StandardError, is_not_found, is_throttled};
use crate::vocabulary::is_name_in_use;

/// The most calls that a drafted barrier waits for. By default, an engine changes no more resources than this at once.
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

/// One fault of a drafted step.
pub(super) struct Rule {
    /// The comment that says what in the log the fault stands for.
    pub why: String,
    pub keys: Value,
}

/// How a provider's tries ended, which decides the time and the retries that a case needs.
#[derive(Default)]
pub(super) struct Ending {
    /// The provider was still trying when the log ended.
    pub never_ends: bool,
    /// The SDK tried until it had no attempts left.
    pub exhausts_retries: bool,
    /// How long the provider waited for a status.
    pub waited: Option<Duration>,
}

impl Ending {
    pub fn include(&mut self, other: &Self) {
        self.never_ends |= other.never_ends;
        self.exhausts_retries |= other.exhausts_retries;
        self.waited = self.waited.max(other.waited);
    }
}

/// The faults that reproduce the failures of one operation.
#[derive(Default)]
pub(super) struct Faults {
    pub rules: Vec<Rule>,
    /// What was guessed.
    pub unknowns: Vec<String>,
    pub ending: Ending,
}

/// Some attempts in a row that failed in the same way.
struct Streak<'a> {
    tried: &'a Attempts,
    /// The streak's place among those of `tried`.
    index: usize,
    count: u32,
}

impl Streak<'_> {
    fn call(&self) -> String {
        self.tried.operation.call()
    }

    fn is_last(&self) -> bool {
        self.index + 1 == self.tried.streaks.len()
    }

    /// Whether the log shows no attempt after this streak, neither a failure nor a success.
    fn is_final(&self) -> bool {
        self.is_last() && !self.tried.has_recovered
    }

    fn follows_lost_response(&self) -> bool {
        let earlier = &self.tried.streaks[..self.index];
        earlier
            .iter()
            .any(|(failure, _)| matches!(failure, Failure::NoResponse))
    }

    /// Whether a later error shows that the cloud carried out one of these attempts.
    fn is_proved_done(&self) -> bool {
        let later = &self.tried.streaks[self.index..];
        later.iter().any(|(failure, _)| matches!(failure, Failure::Refused(error) if proves_earlier_success(error)))
    }

    fn attempts_in_words(&self) -> String {
        if self.count == 1 {
            "1 attempt".into()
        } else {
            format!("{} attempts", self.count)
        }
    }
}

/// What a fault does to reproduce a streak.
struct Action {
    /// Completes the sentence "the call ...".
    what_happened: String,
    /// The fault's `do`, and the keys that go with it.
    keys: Value,
    /// The fault hits every attempt, and not only as many as the log shows.
    is_lasting: bool,
}

impl Action {
    fn new(what_happened: impl Into<String>, keys: Value) -> Self {
        Self {
            what_happened: what_happened.into(),
            keys,
            is_lasting: false,
        }
    }

    /// The whole fault, which starts at the `nth` attempt.
    fn into_rule(self, streak: &Streak<'_>, nth: u32) -> Rule {
        let tried = streak.tried;
        let call = streak.call();
        let mut keys = json!({ "call": call });
        merge(&mut keys, self.keys);
        if let Some(write) = &tried.after {
            keys["after"] = write.call().into();
        }
        if nth > 1 {
            keys["nth"] = nth.into();
        }
        if self.is_lasting {
            keys["times"] = "all".into();
        } else if streak.count > 1 {
            keys["times"] = streak.count.into();
        }
        let outcome = if tried.has_recovered && streak.is_last() {
            ", and then succeeded"
        } else {
            ""
        };
        let why = format!(
            "Line {}: {call} {}{outcome}.",
            tried.line, self.what_happened
        );
        Rule { why, keys }
    }
}

/// The faults for the attempts at one operation: one for each streak that needs one, or else those of a race.
pub(super) fn of(tried: &Attempts) -> Faults {
    let mut faults = Faults::default();
    // `nth` is the attempt at which the next fault starts. A write's fault skips the calls that succeeded first. A
    // read's fault is placed by the write that it comes `after`, if there is one.
    let mut nth = if tried.operation.is_read() {
        1
    } else {
        tried.earlier_successes + 1
    };
    for (index, (failure, count)) in tried.streaks.iter().enumerate() {
        let streak = Streak {
            tried,
            index,
            count: *count,
        };
        if let Failure::Refused(error) = failure {
            // After a dropped response, the sandbox returns these errors with no fault.
            if streak.follows_lost_response() && proves_earlier_success(error) {
                continue;
            }
            if tried.overlap > 1 && is_conflict(error) {
                return race(tried, error);
            }
        }
        if let Some(action) = faults.action_for(&streak, failure) {
            faults.rules.push(action.into_rule(&streak, nth));
            nth = nth.saturating_add(*count);
        }
    }
    if tried.ignored_failures > 0 && !faults.rules.is_empty() {
        let count = tried.ignored_failures;
        let call = tried.operation.call();
        faults.unknowns.push(format!(
            "how {count} more failures of {call} fell among the resources: they are left out"
        ));
    }
    faults
}

impl Faults {
    /// Chooses the action that reproduces a streak, if any does, and notes what that choice guesses.
    fn action_for(&mut self, streak: &Streak<'_>, failure: &Failure) -> Option<Action> {
        match failure {
            Failure::Interrupted => Some(Action::new(
                "was in flight when the engine was interrupted",
                json!({ "do": "kill", "signal": "interrupt" }),
            )),
            Failure::Killed => Some(Action::new(
                "was pending when the engine died",
                json!({ "do": "kill" }),
            )),
            Failure::Failed(error) => Some(self.failed_request(streak, error)),
            Failure::Stuck { status, waited } => self.stuck(streak, status, *waited),
            Failure::NoResponse => Some(self.no_response(streak)),
            Failure::Refused(error) => self.refused(streak, error),
        }
    }

    /// The action for a request that Cloud Control accepted, and later reported as failed. For a code in `UNDONE`, the
    /// fault fails the request before it does its work. A note on the likely cause is added to the unknowns.
    fn failed_request(&mut self, streak: &Streak<'_>, error: &ApiError) -> Action {
        let call = streak.call();
        let is_undone = UNDONE.contains(&error.code.as_str());
        let unknown = if is_about_late_iam(&error.message) {
            late_iam(&call)
        } else if is_name_in_use(&error.code) {
            already_there(&call, "the failure itself is tried; `do: drop-response`,")
        } else if is_undone {
            format!(
                "whether {call} fails so every time: \
                 such a code often means that the request itself is wrong"
            )
        } else {
            format!("whether the failed {call} did its work: if not, add `when: before`")
        };
        self.unknowns.push(unknown);

        let mut keys = json!({ "do": "fail" });
        if !error.code.is_empty() {
            keys["code"] = error.code.as_str().into();
        }
        if !error.message.is_empty() {
            keys["message"] = error.message.as_str().into();
        }
        if is_undone {
            keys["when"] = "before".into();
        }
        Action::new("was accepted, and then failed", keys)
    }

    /// The action for a wait that never ended: a write is stalled, and a read keeps giving `status`. `None` for a read
    /// whose response has no known status member.
    fn stuck(
        &mut self,
        streak: &Streak<'_>,
        status: &str,
        waited: Option<Duration>,
    ) -> Option<Action> {
        let operation = &streak.tried.operation;
        if !operation.is_read() {
            return Some(Action::new(
                "was accepted, and never ended",
                json!({ "do": "stall" }),
            ));
        }
        let Some(path) = operation.status_path() else {
            let call = streak.call();
            self.unknowns.push(format!(
                "which member of the answer to {call} stayed `{status}`: set it with `do: edit`"
            ));
            return None;
        };
        self.unknowns.push(format!(
            "why the status stayed `{status}`, or that it is {path} which the provider watches"
        ));
        self.ending.waited = waited;
        Some(Action {
            what_happened: format!("kept giving the status `{status}`"),
            keys: json!({ "do": "edit", "set": { path: status } }),
            is_lasting: true,
        })
    }

    /// The action for attempts that got no response: a read's request is dropped, and a write's response is.
    fn no_response(&mut self, streak: &Streak<'_>) -> Action {
        let what_happened = format!("got no answer on {}", streak.attempts_in_words());
        if streak.tried.operation.is_read() {
            return Action::new(what_happened, json!({ "do": "drop-request" }));
        }
        if !streak.is_proved_done() {
            let call = streak.call();
            self.unknowns.push(format!(
                "whether AWS did the unanswered {call}: if not, write `drop-request`"
            ));
        }
        Action::new(what_happened, json!({ "do": "drop-response" }))
    }

    /// The action for an error response. "Already exists" is reproduced by a lost response, after which the retry meets
    /// its own object. A read's "not found" is reproduced by a stale response. Any other error is injected as it is.
    /// Returns `None` for a write's single "not found" that was not retried and that the user never saw.
    fn refused(&mut self, streak: &Streak<'_>, error: &ApiError) -> Option<Action> {
        let tried = streak.tried;
        if is_name_in_use(&error.code) && !error.code.contains("Concurrent") {
            self.unknowns
                .push(already_there(&streak.call(), "a lost answer is tried;"));
            let what_happened = format!("got {}", error.code);
            return Some(Action::new(what_happened, json!({ "do": "drop-response" })));
        }
        if is_not_found(error) {
            if tried.operation.is_read() {
                return Some(self.stale_read(streak));
            }
            if streak.is_final() && !tried.was_reported && streak.count == 1 {
                return None;
            }
        }
        Some(self.same_error(streak, error))
    }

    /// The action for a read that did not find its object. If nothing shows that the object was just created, a note
    /// says that it may really have been gone.
    fn stale_read(&mut self, streak: &Streak<'_>) -> Action {
        let tried = streak.tried;
        let is_new = tried.after.is_some() || tried.lifecycle == Lifecycle::Create;
        if !is_new {
            let call = streak.call();
            self.unknowns.push(format!(
                "whether the object of {call} only seemed gone: \
                 if it was really gone, delete it with a `cloud` step"
            ));
        }
        let object = if is_new {
            "what had just been made"
        } else {
            "its object"
        };
        let attempts = streak.attempts_in_words();
        Action::new(
            format!("did not find {object}, on {attempts}"),
            json!({ "do": "stale" }),
        )
    }

    /// The action that injects the log's own error. The fault is lasting if the log shows no later attempt, and the
    /// provider either was still retrying or gave up after several attempts. `self.ending` then records which, since
    /// that decides the case's timeout and retries.
    fn same_error(&mut self, streak: &Streak<'_>, error: &ApiError) -> Action {
        let tried = streak.tried;
        let is_repeated = streak.count > 1;
        // The provider was still retrying if it neither reported the error nor went on to other calls. One failed read
        // is not enough to show that.
        let is_still_trying = !tried.was_reported
            && !tried.has_moved_on
            && (!tried.operation.is_read() || is_repeated);
        let gave_up = is_repeated && tried.was_reported;
        let is_lasting = streak.is_final() && (is_still_trying || gave_up);
        if is_lasting {
            let is_retried_by_sdk = error.status >= 500 || is_throttle(tried, error);
            self.ending.never_ends = is_still_trying;
            self.ending.exhausts_retries = tried.was_reported && is_retried_by_sdk;
            if is_still_trying {
                let call = streak.call();
                self.unknowns.push(format!(
                    "whether {call} would ever have succeeded: \
                     the log ends first, so it never does here"
                ));
            }
        }
        self.unknowns.extend(doubt_about(tried, error));
        Action {
            what_happened: format!("got {} on {}", error.code, streak.attempts_in_words()),
            keys: refusal(tried, error),
            is_lasting,
        }
    }
}

/// A note on what may really lie behind an error, such as IAM's lag, a conflict or a wrong program. `None` if the error
/// is transient, or if a later attempt succeeded.
fn doubt_about(tried: &Attempts, error: &ApiError) -> Option<String> {
    let call = tried.operation.call();
    let code = &error.code;
    let is_transient =
        error.status >= 500 || code.contains("Internal") || is_throttle(tried, error);
    if tried.has_recovered || is_transient {
        return None;
    }
    if is_about_late_iam(&error.message) {
        return Some(late_iam(&call));
    }
    if is_conflict(error) || code.contains("Aborted") {
        return Some(format!(
            "what {call} was in conflict with: \
             if it was a call of this program, try `do: conflict`"
        ));
    }
    Some(format!(
        "whether AWS refuses this {call} every time: \
         {code} often means that the program or its rights are wrong"
    ))
}

fn late_iam(call: &str) -> String {
    format!(
        "whether IAM was only late for {call}, or the role is wrong: for the first, try `lag: {{ iam: 30s }}`"
    )
}

/// The note for an "already exists" error, which lists its possible causes. `tried` says which cause the draft tries.
fn already_there(call: &str, tried: &str) -> String {
    let others =
        "`do: kill`, a name that was taken, and a replacement that is made before its delete";
    format!("why the object of {call} was already there: {tried} {others} give the same error")
}

fn is_throttle(tried: &Attempts, error: &ApiError) -> bool {
    is_standard(tried, error, StandardError::Throttle) || is_throttled(error)
}

/// The faults that reproduce a conflict between calls: a barrier that makes them overlap, and a `conflict` that refuses
/// a call while they do. Cloud Control and "already exists" errors get only the barrier, since the sandbox itself gives
/// those errors.
fn race(tried: &Attempts, error: &ApiError) -> Faults {
    let call = tried.operation.call();
    let count = tried.overlap.min(WIDEST_BARRIER);
    let line = tried.line;
    let code = &error.code;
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

/// The keys of the fault that gives this error: `throttle` or `deny` for the service's usual error of that kind, and
/// otherwise `error` with the log's code, status and message.
fn refusal(tried: &Attempts, error: &ApiError) -> Value {
    // An exhausted retry quota hides the service's code, so it was read as the generic `Throttling`.
    if is_standard(tried, error, StandardError::Throttle) || error.code == "Throttling" {
        return json!({ "do": "throttle" });
    }
    if is_standard(tried, error, StandardError::Deny) {
        return json!({ "do": "deny" });
    }
    let mut keys = json!({ "do": "error", "code": error.code });
    if (400..600).contains(&error.status) {
        keys["status"] = error.status.into();
    }
    if !error.message.is_empty() {
        keys["message"] = error.message.as_str().into();
    }
    keys
}

/// Whether the error has the code that the operation's service usually gives for this kind of error.
fn is_standard(tried: &Attempts, error: &ApiError, kind: StandardError) -> bool {
    tried
        .operation
        .standard_error(kind)
        .is_some_and(|own| own.code == error.code)
}

/// Whether a retry gets this error because an earlier attempt has made or deleted the object.
fn proves_earlier_success(error: &ApiError) -> bool {
    is_name_in_use(&error.code) || is_not_found(error)
}

fn is_conflict(error: &ApiError) -> bool {
    error.status == 409 || error.code.contains("Concurrent") || error.code.contains("Conflict")
}

/// Copies the members of `more` into another object.
fn merge(into: &mut Value, more: Value) {
    if let Value::Object(members) = more {
        for (key, value) in members {
            into[key] = value;
        }
    }
}
