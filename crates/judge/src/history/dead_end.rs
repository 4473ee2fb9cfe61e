//! Notices a command that failed because a local cloud could never have let it succeed.
//!
//! No single response shows such a dead end, so all of a step's calls are searched once the step has ended.

use super::call::CallRecord;
use super::grade::{Flaw, Grade};
use super::step::{Exit, Outcome, Seconds};

/// The shortest wait that counts as a stall. Providers poll an object for a while on purpose, to see that it is stable.
const SHORTEST_STALL: Seconds = 30.0;
/// A call that is made more often than this, with nothing else between, is being repeated by a loop.
const MOST_PLAIN_REPEATS: usize = 2;

/// The calls that a command could not get past, and what was wrong with their responses.
pub(super) struct DeadEnd {
    pub calls: Vec<u64>,
    pub flaw: Flaw,
}

/// Finds a successful response of the sandbox that the SDK could not read. The sign is that the SDK sent the call
/// again, which it has no other reason to do after a success.
pub(super) fn unreadable_response(calls: &[&CallRecord]) -> Option<DeadEnd> {
    for (index, call) in calls.iter().enumerate() {
        let is_from_sandbox = call.grade >= Some(Grade::Consistent);
        if !is_from_sandbox || call.fault.is_some() || !call.was_given_success() {
            continue;
        }
        let later = &calls[index + 1..];
        let is_marked_as_retried = later.iter().any(|other| other.shares_invocation(call));
        // An older SDK does not mark its attempts, so only the same write again and again shows them.
        let repeats = later
            .iter()
            .take_while(|other| call.write && is_same_request(call, other));
        if is_marked_as_retried || repeats.count() > MOST_PLAIN_REPEATS {
            let reason = format!(
                "the SDK could not read the emulator's answer to {}, and tried again",
                call.call
            );
            return Some(DeadEnd {
                calls: ids_of_same_request(call, calls),
                flaw: Flaw::broken(reason),
            });
        }
    }
    None
}

/// Finds a wait that ended in a timeout because the polled object never changed. `cloud` is "emulator" or "server", for
/// the message.
///
/// `None` if nothing timed out, if any call had a fault, or if the step did not end in a long run of reads that all got
/// the same successful response.
pub(super) fn stalled_waiter(
    outcome: &Outcome,
    calls: &[&CallRecord],
    cloud: &str,
) -> Option<DeadEnd> {
    let gave_up = outcome.exit == Exit::TimedOut
        || outcome
            .errors
            .iter()
            .any(|error| error.facts.is_waiter_timeout);
    let last = calls.last()?;
    if !gave_up || !last.succeeded() || calls.iter().any(|call| call.fault.is_some()) {
        return None;
    }
    let final_reads = calls.iter().rev().take_while(|call| !call.write);
    let polls: Vec<_> = final_reads
        .filter(|call| is_same_request(call, last) && call.cloud == last.cloud)
        .collect();
    // `polls` is in reverse order, so its last item is the earliest poll.
    let waited = last.started - polls.last()?.started;
    if polls.len() <= MOST_PLAIN_REPEATS || waited < SHORTEST_STALL {
        return None;
    }
    let reason = format!(
        "the {cloud} never got to what the provider waited for: {} kept giving one answer",
        last.call
    );
    Some(DeadEnd {
        calls: polls.iter().map(|call| call.id).collect(),
        flaw: Flaw::broken(reason),
    })
}

fn is_same_request(one: &CallRecord, other: &CallRecord) -> bool {
    one.call == other.call && one.params == other.params
}

fn ids_of_same_request(wanted: &CallRecord, calls: &[&CallRecord]) -> Vec<u64> {
    calls
        .iter()
        .filter(|call| is_same_request(call, wanted))
        .map(|call| call.id)
        .collect()
}
