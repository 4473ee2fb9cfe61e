//! `crash`, `hang`, `corrupt-state`, `write-on-read` and `stuck`: what a command itself can get wrong.

use itertools::Itertools;

use super::crash::{self, unfinished};
use super::failure;
use super::signature::{Detail, UNCLASSIFIED};
use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::{
    CallRecord, ChangeKind, CloudResponse, Event, Exit, FindingKind, Phase, Presence,
};
use crate::model::{Action, ObjectId, canonical};
use crate::support::spoken;

/// Runs the checks on how each command of the engine ended.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for step in timeline.judged().filter(|step| step.runs_engine()) {
        found.extend(crash::check(timeline, step));
        found.extend(hang(step));
        found.extend(corrupt_state(step));
        found.extend(writes_on_read(step));
        found.extend(stuck(timeline, step));
    }
    found
}

/// Reports a step that exceeded its timeout, with the call that most likely delayed it. `None` if the step ended in
/// time, or if the harness itself delayed the step by holding a call.
fn hang(step: &Step<'_>) -> Option<Violation> {
    let was_stopped = step.exited(Exit::TimedOut);
    if !(was_stopped || step.overran()) || step.hold_expired() {
        return None;
    }
    let mut message = format!("{} did not end within its timeout", step.name());
    let mut culprit = step.calls.last().copied();
    let mut lead = "its last call was";
    if !was_stopped {
        message += &format!(", but only after {}", spoken(step.duration()));
        // A command that ran to its end made other calls after the one that delayed it, so name the faulted call.
        if let Some(faulted) = step.faulted_calls().next_back() {
            culprit = Some(faulted);
            lead = "it was held up by";
        }
    }
    if let Some(call) = culprit {
        message += &format!("; {lead} {}", describe_attempts(step, call));
    }
    // If the engine changed no resource, as in a plan, only the call can show which resource hung.
    let resource = if step.work().is_empty() {
        culprit.and_then(|call| resource_behind(step, call))
    } else {
        unfinished(step)
    };
    Some(
        Violation::new(FindingKind::Hang, step, message)
            .on(resource)
            .caused_by(culprit),
    )
}

/// Describes a call and those just before it, as in `iam:GetRole (503 Unavailable, 9 times in a row)`.
fn describe_attempts(step: &Step<'_>, last: &CallRecord) -> String {
    let up_to_last = step
        .calls
        .iter()
        .rev()
        .skip_while(|call| call.id != last.id);
    let attempts = up_to_last.take_while(|call| call.call == last.call).count();
    let told = last.told.as_deref().unwrap_or("no answer");
    if attempts > 1 {
        format!("{} ({told}, {attempts} times in a row)", last.call)
    } else {
        format!("{} ({told})", last.call)
    }
}

/// The first of a call's possible owners that was in state before the step.
fn resource_behind<'a>(step: &Step<'a>, call: &'a CallRecord) -> Option<&'a str> {
    let mut owners = call.owners.iter().map(String::as_str);
    owners.find(|address| step.before.entry(&step.info.stack, address).is_some())
}

/// Reports a step after which the state could not be read.
fn corrupt_state(step: &Step<'_>) -> Option<Violation> {
    for event in &step.events {
        if let Event::StateUnreadable { reason, .. } = event {
            let message = format!("after {}, {reason}", step.name());
            return Some(Violation::new(FindingKind::CorruptState, step, message));
        }
    }
    None
}

/// Reports each call of a plan or a refresh that changed the cloud.
fn writes_on_read(step: &Step<'_>) -> Vec<Violation> {
    if !step.is(Action::Plan) && !step.is(Action::Refresh) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for call in step
        .calls
        .iter()
        .copied()
        .filter(|call| call.changed_cloud() && !may_be_query(step, call))
    {
        let message = format!(
            "{} changes the cloud, and was called by a command that only reads",
            call.call
        );
        let violation =
            Violation::new(FindingKind::WriteOnRead, step, message).on(resource_behind(step, call));
        found.push(
            violation
                .caused_by(Some(call))
                .with(Detail::Call, call.stable_name()),
        );
    }
    found
}

/// Whether a call may only have asked something, though its HTTP method is that of a write. Many APIs take a look-up as
/// a `POST` or a `PUT`. Such a call gets the status 200 with a body, and leaves the case's objects as they were.
fn may_be_query(step: &Step<'_>, call: &CallRecord) -> bool {
    let has_open_method = matches!(call.operation().split_once(' '), Some(("POST" | "PUT", _)));
    let has_answer = matches!(&call.cloud, CloudResponse::Done { status: 200, answer } if !canonical(answer).is_null());
    let mut objects = step.after.cloud.iter().map(|reading| &reading.object);
    has_open_method && has_answer && objects.all(|object| is_unchanged(step, object))
}

/// Whether a step left an object as it was. Only the values that state has too are compared, since a reading may also
/// hold values that differ on every read, such as a request's id.
fn is_unchanged(step: &Step<'_>, object: &ObjectId) -> bool {
    let (before, after) = (step.before.presence(object), step.after.presence(object));
    let (Some(Presence::Present(before)), Some(Presence::Present(after))) = (before, after) else {
        return before == after;
    };
    let mut names = step
        .after
        .claims(object)
        .flat_map(|(_, claim)| claim.values.keys());
    names.all(|name| before.get(name) == after.get(name))
}

/// Reports a command that fails during settling, when faults are off, with one violation for each resource that fails.
/// Except in a destroy, a failure is marked `never_applied` if nothing shows that the program could ever have worked.
///
/// Nothing is reported for a crash or for the program's failed first run, which other rules cover. Except in a destroy,
/// nothing is reported for a program that the suite expected to be invalid either.
fn stuck(timeline: &Timeline<'_>, step: &Step<'_>) -> Vec<Violation> {
    let fails_to_settle = step.info.phase == Phase::Settle && step.exited(Exit::Failed);
    if !fails_to_settle || step.crashed() || step.is_failed_first_run() {
        return Vec::new();
    }
    let mut found = failures(FindingKind::Stuck, step, &format!("{} fails", step.name()));
    if step.is(Action::Destroy) {
        return found;
    }
    let earlier = timeline.steps[..step.id]
        .iter()
        .filter(|other| other.runs_on(&step.info.stack))
        .collect_vec();
    if is_expected_to_be_invalid(&earlier) {
        return Vec::new();
    }
    for violation in &mut found {
        violation.never_applied = !has_worked(&earlier, step, violation.resource.as_deref());
    }
    found
}

/// Whether the suite expected the current program to fail, and that program has never got as far as a plan.
fn is_expected_to_be_invalid(earlier: &[&Step<'_>]) -> bool {
    let current_since = earlier
        .iter()
        .rposition(|step| step.info.reconfigured)
        .unwrap_or(0);
    let current = &earlier[current_since..];
    current
        .iter()
        .any(|step| step.info.expect.is_failure() && !step.was_faulted())
        && current.iter().all(|step| step.plan().is_none())
}

/// Whether an earlier step shows that the program can work for this resource. If none does, the resource's failure may
/// be a mistake in the program.
///
/// A resource that `step` is creating must have been finished before, or have changed the cloud during work that a
/// fault hit. For any other resource, it is enough that an earlier step succeeded or changed the cloud.
fn has_worked(earlier: &[&Step<'_>], step: &Step<'_>, address: Option<&str>) -> bool {
    let is_being_created = step
        .work_on(address)
        .is_some_and(|work| work.kind == ChangeKind::Create);
    if !is_being_created {
        return earlier
            .iter()
            .any(|other| other.changed_cloud() || other.succeeded());
    }
    earlier.iter().any(|other| {
        let Some(work) = other.work_on(address) else {
            return false;
        };
        let calls = other.calls_during(work);
        // A signal cuts short every resource that is at work, whichever call it was sent in.
        let was_faulted = other.faulted_calls().any(|call| work.spans(call.started));
        work.completed || was_faulted && calls.iter().any(|call| call.changed_cloud())
    })
}

/// One violation for each resource that a failed command's errors name. If they name none, or there are no errors, one
/// violation with no resource. `lead` starts each message.
pub(super) fn failures(kind: FindingKind, step: &Step<'_>, lead: &str) -> Vec<Violation> {
    if step.errors().is_empty() {
        return vec![Violation::new(kind, step, lead.to_owned()).with(Detail::Error, UNCLASSIFIED)];
    }
    let names_resources = step.errors().iter().any(|error| error.address.is_some());
    let mut found = Vec::new();
    for error in step.errors().iter().unique_by(|error| &error.address) {
        if error.address.is_some() || !names_resources {
            let violation = Violation::new(kind, step, format!("{lead}: {}", error.message));
            found.push(failure::explained(
                violation.on(error.address.as_deref()),
                step,
                error,
            ));
        }
    }
    found
}
