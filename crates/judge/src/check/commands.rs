//! `crash`, `hang`, `corrupt-state`, `write-on-read` and `stuck`: what a command itself can get wrong.

use itertools::Itertools;

use super::crash::{self, unfinished};
use super::failure;
use super::finding::Violation;
use super::signature::{Detail, UNCLASSIFIED};
use super::timeline::{Step, Timeline};
use crate::history::{CallRecord, ChangeKind, Diagnostic, Event, Exit, FindingKind, Phase, Work};
use crate::model::Action;
use crate::support::spoken;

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

/// A step that the harness itself was holding up has not hung.
fn hang(step: &Step<'_>) -> Option<Violation> {
    let was_stopped = step.exited(Exit::TimedOut);
    if !(was_stopped || step.overran()) || step.hold_expired() {
        return None;
    }
    let mut message = format!("{} did not end within its timeout", step.name());
    if !was_stopped {
        message += &format!(", but only after {}", spoken(step.duration()));
    }
    // A command that ran to its end went on to other calls, once it had given up on the one that held it up.
    let held_up_by = step.faulted_calls().next_back().filter(|_| !was_stopped);
    let last = held_up_by.or(step.calls.last().copied());
    if let Some(last) = last {
        let attempts = step
            .calls
            .iter()
            .rev()
            .skip_while(|call| call.id != last.id)
            .take_while(|call| call.call == last.call)
            .count();
        let told = last.told.as_deref().unwrap_or("no answer");
        let lead = if held_up_by.is_some() {
            "it was held up by"
        } else {
            "its last call was"
        };
        message += &format!("; {lead} {} ({told}", last.call);
        message += &if attempts > 1 {
            format!(", {attempts} times in a row)")
        } else {
            ")".into()
        };
    }
    let named = || {
        Some(
            &*step
                .before
                .entries()
                .find(|held| last.is_some_and(|call| call.names_entry(held.entry)))?
                .entry
                .address,
        )
    };
    let resource = if step.work().is_empty() {
        named()
    } else {
        unfinished(step)
    };
    Some(
        Violation::new(FindingKind::Hang, step, message)
            .on(resource)
            .caused_by(last),
    )
}

fn corrupt_state(step: &Step<'_>) -> Option<Violation> {
    step.events.iter().find_map(|event| match event {
        Event::StateUnreadable { reason, .. } => Some(Violation::new(
            FindingKind::CorruptState,
            step,
            format!("after {}, {reason}", step.name()),
        )),
        _ => None,
    })
}

fn writes_on_read(step: &Step<'_>) -> Vec<Violation> {
    let reads = step.is(Action::Plan) || step.is(Action::Refresh);
    let writes = step
        .calls
        .iter()
        .filter(|call| reads && call.changed_cloud());
    let violation = |call: &&CallRecord| {
        let message = format!(
            "{} changes the cloud, and was called by a command that only reads",
            call.call
        );
        let named = step
            .after
            .entries()
            .find(|held| call.names_entry(held.entry));
        let violation = Violation::new(FindingKind::WriteOnRead, step, message).of_entry(named);
        violation
            .caused_by(Some(call))
            .with(Detail::Call, call.stable_name())
    };
    writes.map(violation).collect()
}

fn stuck(timeline: &Timeline<'_>, step: &Step<'_>) -> Vec<Violation> {
    let fails_to_settle = step.info.phase == Phase::Settle && step.exited(Exit::Failed);
    if !fails_to_settle || step.crashed() || step.is_failed_first_run() {
        return Vec::new();
    }
    let is_same_stack =
        |other: &&Step<'_>| other.runs_engine() && other.info.stack == step.info.stack;
    let earlier = timeline.steps[..step.id]
        .iter()
        .filter(is_same_stack)
        .collect_vec();
    if !step.is(Action::Destroy) && is_expected_to_be_invalid(&earlier) {
        return Vec::new();
    }
    let mut found = failures(FindingKind::Stuck, step, &format!("{} fails", step.name()));
    for violation in &mut found {
        violation.never_applied =
            !step.is(Action::Destroy) && !has_worked(&earlier, step, violation.resource.as_deref());
    }
    found
}

/// The suite expected the current program to fail, and it has never got as far as a plan.
fn is_expected_to_be_invalid(earlier: &[&Step<'_>]) -> bool {
    let current = &earlier[earlier
        .iter()
        .rposition(|step| step.info.reconfigured)
        .unwrap_or(0)..];
    current
        .iter()
        .any(|step| step.info.expect.is_failure() && !step.was_faulted())
        && current.iter().all(|step| step.plan().is_none())
}

/// Whether the cloud ever accepted something for this resource, so that its failure now cannot be put
/// down to a program that never could have worked.
fn has_worked(earlier: &[&Step<'_>], step: &Step<'_>, address: Option<&str>) -> bool {
    if step
        .work_on(address)
        .is_none_or(|work| work.kind != ChangeKind::Create)
    {
        return earlier
            .iter()
            .any(|step| step.changed_cloud() || step.succeeded());
    }
    let was_accepted = |step: &Step<'_>, work: &Work| {
        let mut calls = step.calls.iter().filter(|call| work.spans(call.started));
        work.completed
            || calls.clone().any(|call| call.fault.is_some())
                && calls.any(|call| call.changed_cloud())
    };
    earlier.iter().any(|step| {
        step.work_on(address)
            .is_some_and(|work| was_accepted(step, work))
    })
}

/// One suspect for each resource that a failed command names.
pub(super) fn failures(kind: FindingKind, step: &Step<'_>, lead: &str) -> Vec<Violation> {
    if step.errors().is_empty() {
        return vec![Violation::new(kind, step, lead.to_owned()).with(Detail::Error, UNCLASSIFIED)];
    }
    let any_named = step.errors().iter().any(|error| error.address.is_some());
    let errors = step
        .errors()
        .iter()
        .filter(|error| error.address.is_some() == any_named);
    let failure = |error: &Diagnostic| {
        let violation = Violation::new(kind, step, format!("{lead}: {}", error.message));
        failure::explained(violation.on(error.address.as_deref()), step, error)
    };
    errors
        .unique_by(|error| &error.address)
        .map(failure)
        .collect()
}
