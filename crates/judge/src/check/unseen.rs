//! Finds the faults and drifts whose outcome only a read of the cloud could show, on resources that no check can read.
//!
//! Many outcomes need no such read. A throttled call that is sent again and succeeds has left nothing behind, and a
//! drift that a plan notices is known to be gone once the next plan is empty.
//!
//! A fault or a drift is *open* if nothing shows its outcome. A *seen* object is one that the checks read from the
//! cloud.

use itertools::Itertools;

use super::drift;
use super::finding::{Finding, Weight};
use super::misled::was_told_gone;
use super::reason::Reason;
use super::timeline::{CallInStep, Step, Timeline};
use crate::history::{CallRecord, ChangeKind, Work};
use crate::model::{Action, FaultKind, PLUGIN_APPLY};
use crate::vocabulary::Role;

/// A reason to call the case inconclusive for each unchecked resource on which a fault or a drift had an unknown
/// outcome. `unchecked` has the addresses of the resources that no check can see.
pub(super) fn doubts(
    timeline: &Timeline<'_>,
    unchecked: &[String],
    findings: &[Finding],
) -> Vec<Reason> {
    let mut doubts = Vec::new();
    for address in unchecked {
        // If the case already fails on this resource, or on no particular one, a missing read cannot cause a false
        // pass.
        let mut failing = findings
            .iter()
            .filter(|finding| finding.weight == Weight::Fails);
        if failing.any(|finding| {
            finding
                .resource
                .as_ref()
                .is_none_or(|resource| resource == address)
        }) {
            continue;
        }
        if let Some(cause) = open_fault(timeline, address).or_else(|| open_drift(timeline, address))
        {
            doubts.push(Reason::Unseen {
                resource: address.clone(),
                cause,
            });
        }
    }
    doubts
}

/// Describes the first fault after which the resource's state and its object may disagree.
fn open_fault(timeline: &Timeline<'_>, address: &str) -> Option<String> {
    for step in timeline.judged().filter(|step| step.runs_engine()) {
        // A kill at the engine's request to a provider lands before or after all the provider's work, and so cuts none short.
        for call in step
            .faulted_calls()
            .filter(|call| !call.backend && call.call != PLUGIN_APPLY)
        {
            // A signal cuts short every resource that is at work, whichever call it was sent in.
            if call.signal().is_none() && is_about_seen_object(timeline, step, call) {
                continue;
            }
            let mut hit_work = step
                .work()
                .iter()
                .filter(|work| work.address == address && work.spans(call.started));
            if hit_work.any(|work| leaves_work_in_doubt(step, work, call))
                || is_forgotten(timeline, step, address, call)
            {
                return Some(format!("the fault on {}", call.call));
            }
        }
    }
    None
}

/// Whether, after the fault on the call `faulted`, only a read of the cloud could show that `work` left state and cloud
/// in agreement.
fn leaves_work_in_doubt(step: &Step<'_>, work: &Work, faulted: &CallRecord) -> bool {
    let mut calls = step.calls_during(work);
    calls.retain(|call| faulted.signal().is_some() || call.may_share_objects(faulted));
    let has_written = calls.iter().any(|call| call.changed_cloud());
    let was_repeated = calls
        .iter()
        .any(|call| call.id > faulted.id && call.call == faulted.call && call.succeeded());

    // An object may have been made that is in no state.
    let is_saved = step.after.entry(&step.info.stack, &work.address).is_some();
    if work.kind == ChangeKind::Create && !is_saved && has_written {
        return true;
    }
    // Of two writes that raced, one may have undone the other.
    if faulted.write
        && step
            .rule_on(faulted)
            .is_some_and(|rule| rule.kind == FaultKind::Barrier)
    {
        return true;
    }
    if faulted.changed_cloud() {
        // A provider that was not told of its create, and sent it again, may have made two objects.
        return !faulted.was_given_success() && faulted.role == Role::Create && was_repeated;
    }
    // The provider may have reported success for a write that the cloud never took, or for a delete that it never sent.
    let is_undone = if faulted.write {
        !was_repeated
    } else {
        work.kind == ChangeKind::Delete && !has_written
    };
    work.completed && is_undone
}

/// Whether the refresh that the fault hit dropped the resource, whose object may still exist.
fn is_forgotten(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    address: &str,
    faulted: &CallRecord,
) -> bool {
    let stack = &step.info.stack;
    if !step.is_in_refresh(faulted) || step.before.entry(stack, address).is_none() {
        return false;
    }
    // A trial that tells a resource that its object is gone does not ask what becomes of the object.
    if was_told_gone(timeline, Some(address)) {
        return false;
    }
    let kinds = step
        .work()
        .iter()
        .filter(|work| work.address == address)
        .map(|work| work.kind)
        .collect_vec();
    if kinds.contains(&ChangeKind::Delete) {
        return false;
    }
    kinds.contains(&ChangeKind::Create) || step.after.entry(stack, address).is_none()
}

/// Names the first out-of-band change to the resource whose outcome neither a check nor a later command shows.
fn open_drift(timeline: &Timeline<'_>, address: &str) -> Option<String> {
    for change in drift::all(timeline) {
        let CallInStep { step, call } = change;
        let mut resources = step.before.entries();
        let Some(resource) = resources
            .find(|resource| resource.entry.address == address && call.names_entry(resource.entry))
        else {
            continue;
        };
        let changed_seen_object = step
            .before
            .cloud
            .iter()
            .any(|old| step.after.presence(&old.object) != Some(&old.presence));
        if changed_seen_object || is_about_seen_object(timeline, step, call) {
            continue;
        }
        if !is_vouched_for(timeline, change, resource.stack, address) {
            return Some(call.call.clone());
        }
    }
    None
}

/// Whether the later commands of a stack show what became of a drift of the resource at `address`, with no read of the cloud.
fn is_vouched_for(
    timeline: &Timeline<'_>,
    change: CallInStep<'_, '_>,
    stack: &str,
    address: &str,
) -> bool {
    match drift::deadline(timeline, change.step, Some(stack)) {
        // An empty plan is judged as a missed drift.
        Some(plan) if plan.has_empty_plan() => true,
        // After an apply, the next plain plan shows whether the drift is gone.
        Some(apply) => timeline.steps[apply.id + 1..]
            .iter()
            .any(|later| later.runs_on(stack) && later.plain_plan().is_some()),
        // An object that was deleted cannot be left behind, and a destroy's own failure shows without a read.
        None => {
            let next = timeline.steps[change.step.id..]
                .iter()
                .find(|later| later.runs_on(stack));
            // After a deletion, a plan to create the resource anew shows that the provider has noticed. A `disappear` step
            // is a deletion whatever its calls are named.
            let is_deletion = change.call.role == Role::Delete
                || change.step.info.disappeared.as_deref() == Some(address);
            let planned = next.and_then(Step::plain_plan).unwrap_or_default();
            let is_made_anew = planned
                .iter()
                .any(|own| own.address == address && own.kind == ChangeKind::Create);
            if is_deletion && is_made_anew {
                return true;
            }
            change.call.role == Role::Delete && next.is_some_and(|next| next.is(Action::Destroy))
        }
    }
}

/// Whether a call makes objects that the checks read, or names such an object of a resource that may have made the call.
fn is_about_seen_object(timeline: &Timeline<'_>, step: &Step<'_>, call: &CallRecord) -> bool {
    for reading in step.after.cloud {
        let Some(origin) = timeline.origin(reading) else {
            continue;
        };
        let holder = step
            .after
            .holder(&reading.object)
            .or_else(|| step.before.holder(&reading.object));
        let is_holders_call = holder.is_some_and(|holder| call.may_be_of(&holder.entry.address));
        let names_it = is_holders_call
            && origin.call.may_share_objects(call)
            && call.names_object(&reading.object);
        if names_it || origin.call.call == call.call {
            return true;
        }
    }
    false
}
