//! Finds the faults and drifts whose outcome only a read of the cloud could show, on resources that no check can read.
//!
//! Many outcomes need no such read. A throttled call that is sent again and succeeds has left nothing behind, and a
//! drift that a plan notices is known to be gone once the next plan is empty.

use super::circumstances::role;
use super::drift;
use super::finding::{Finding, Weight};
use super::misled::{MisledAbout, was_misled};
use super::reason::Reason;
use super::timeline::{Step, Timeline};
use crate::history::{CallRecord, ChangeKind, Work};
use crate::model::{Action, FaultKind};
use crate::vocabulary::Role;

/// `unchecked` has the addresses of the resources that no check can see.
pub(super) fn doubts(
    timeline: &Timeline<'_>,
    unchecked: &[String],
    findings: &[Finding],
) -> Vec<Reason> {
    // A resource that already has a finding does not pass for want of a read.
    let has_finding = |address: &String| {
        let mut counted = findings
            .iter()
            .filter(|finding| finding.weight == Weight::Fails);
        counted.any(|finding| {
            finding
                .resource
                .as_ref()
                .is_none_or(|resource| resource == address)
        })
    };
    let mut doubts = Vec::new();
    for address in unchecked.iter().filter(|address| !has_finding(address)) {
        let cause = open_fault(timeline, address).or_else(|| open_drift(timeline, address));
        doubts.extend(cause.map(|cause| Reason::Unseen {
            resource: address.clone(),
            cause,
        }));
    }
    doubts
}

/// Describes the first fault after which the resource's state and its object may disagree.
fn open_fault(timeline: &Timeline<'_>, address: &String) -> Option<String> {
    for step in timeline.judged().filter(|step| step.runs_engine()) {
        for call in step.faulted_calls().filter(|call| !call.backend) {
            let mut work = step
                .work()
                .iter()
                .filter(|work| work.address == *address && work.spans(call.started));
            // A signal cuts short every resource that is at work, whichever call it was sent in.
            if call.signal().is_none() && is_about_seen_object(timeline, step, call) {
                continue;
            }
            if work.any(|work| leaves_work_in_doubt(step, work, call))
                || is_forgotten(timeline, step, address, call)
            {
                return Some(format!("the fault on {}", call.call));
            }
        }
    }
    None
}

fn leaves_work_in_doubt(step: &Step<'_>, work: &Work, fault: &CallRecord) -> bool {
    let is_affected = |call: &CallRecord| fault.signal().is_some() || call.may_share_objects(fault);
    let mut calls = step
        .calls
        .iter()
        .filter(|call| work.spans(call.started) && is_affected(call));
    let is_creating = work.kind == ChangeKind::Create;
    // An object may have been made that is in no state.
    let is_saved = step.after.entry(&step.info.stack, &work.address).is_some();
    if is_creating && !is_saved && calls.clone().any(|call| call.changed_cloud()) {
        return true;
    }
    // Of two writes that raced, one may have undone the other.
    if fault.write
        && step
            .rule_on(fault)
            .is_some_and(|rule| rule.kind == FaultKind::Barrier)
    {
        return true;
    }
    if fault.changed_cloud() {
        // A provider that was not told of its create, and sent it again, may have made two objects.
        let was_told = fault
            .told
            .as_ref()
            .is_some_and(|told| told.starts_with('2'));
        let is_repeated =
            calls.any(|call| call.id > fault.id && call.call == fault.call && call.succeeded());
        return !was_told && role(fault) == Role::Create && is_repeated;
    }
    // The provider reported success for a write that the cloud never took, or for a delete that it never sent.
    let claims_too_much = if fault.write {
        !calls.any(|call| call.id > fault.id && call.call == fault.call && call.succeeded())
    } else {
        work.kind == ChangeKind::Delete && !calls.any(|call| call.changed_cloud())
    };
    work.completed && claims_too_much
}

/// Whether the refresh that the fault hit dropped the resource, whose object may still exist.
fn is_forgotten(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    address: &String,
    fault: &CallRecord,
) -> bool {
    let stack = &step.info.stack;
    if !step.is_in_refresh(fault) || step.before.entry(stack, address).is_none() {
        return false;
    }
    // A trial that tells a resource that its object is gone does not ask what becomes of the object.
    if was_misled(timeline, MisledAbout::Existence(Some(address))) {
        return false;
    }
    let mut kinds = step
        .work()
        .iter()
        .filter(|work| work.address == *address)
        .map(|work| work.kind);
    if kinds.clone().any(|kind| kind == ChangeKind::Delete) {
        return false;
    }
    kinds.any(|kind| kind == ChangeKind::Create) || step.after.entry(stack, address).is_none()
}

/// Describes the first out-of-band change to the resource that no later plan vouches for.
fn open_drift(timeline: &Timeline<'_>, address: &str) -> Option<String> {
    for (step, call) in drift::all(timeline) {
        let mut entries = step.before.entries();
        let Some(held) =
            entries.find(|held| held.entry.address == address && call.names_entry(held.entry))
        else {
            continue;
        };
        if step
            .before
            .cloud
            .iter()
            .any(|old| step.after.presence(&old.object) != Some(&old.presence))
            || is_about_seen_object(timeline, step, call)
        {
            continue;
        }
        let is_own = |later: &&Step<'_>| later.runs_engine() && later.info.stack == held.stack;
        let is_vouched_for = match drift::deadline(timeline, step, Some(held.stack)) {
            // An empty plan is judged as a missed drift.
            Some(plan) if plan.plain_plan().is_some_and(<[_]>::is_empty) => true,
            Some(apply) => timeline.steps[apply.id + 1..]
                .iter()
                .filter(is_own)
                .any(|later| later.plain_plan().is_some()),
            // An object that was deleted cannot be left behind, and a destroy's own failure shows without a read.
            None => {
                role(call) == Role::Delete
                    && timeline.steps[step.id..]
                        .iter()
                        .find(is_own)
                        .is_some_and(|next| next.is(Action::Destroy))
            }
        };
        if !is_vouched_for {
            return Some(call.call.clone());
        }
    }
    None
}

/// Whether a call makes objects that the checks read, or names one whose resource is at work.
fn is_about_seen_object(timeline: &Timeline<'_>, step: &Step<'_>, call: &CallRecord) -> bool {
    step.after.cloud.iter().any(|reading| {
        let Some((_, create)) = timeline.origin(reading) else {
            return false;
        };
        let holder = step
            .after
            .holder(&reading.object)
            .or_else(|| step.before.holder(&reading.object));
        let is_at_work = holder.is_some_and(|held| {
            step.work()
                .iter()
                .any(|work| work.address == held.entry.address && work.spans(call.started))
        });
        create.call == call.call
            || is_at_work && create.may_share_objects(call) && call.names_object(&reading.object)
    })
}
