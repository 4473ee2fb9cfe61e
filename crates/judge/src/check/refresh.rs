//! `ghost` and `mismatch`: a refreshed state must agree with the cloud.
//!
//! A claim here is a resource's record in state of one object, with the values that state has for the object. The
//! object of a learnt type has the same type name as its resource.

use itertools::Itertools;

use super::ties;
use super::timeline::{StackEntry, Step, Timeline};
use super::violation::Violation;
use crate::history::FindingKind::{Ghost, Mismatch};
use crate::history::{Attributes, ChangeKind, Claim, Presence, Snapshot, StateEntry};
use crate::model::{Action, ObjectId};
use crate::vocabulary::Role;

/// Compares each refreshed state with the cloud. Reports an owned object once as a `ghost` if it does not exist, and
/// once as a `mismatch` if its values differ.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for step in timeline.judged() {
        let Some(state) = refreshed_state(step) else {
            continue;
        };
        for entry in &state.entries {
            let resource = StackEntry {
                stack: &state.stack,
                entry,
            };
            for claim in entry
                .claims
                .iter()
                .filter(|claim| claim.owns && !is_reset_setting(step, entry, claim))
            {
                if let Some(violation) = disagreement(timeline, step, claim) {
                    found.push(violation.of_entry(Some(resource)));
                }
            }
        }
    }
    found
        .into_iter()
        .unique_by(|violation| (violation.kind, violation.object.clone()))
        .collect()
}

/// Whether a missing object is of a learnt type, and the plan is to update its resource.
///
/// Such an object may really be a setting. The provider then rightly keeps the resource in state, and plans to set the
/// setting again.
fn is_reset_setting(step: &Step<'_>, entry: &StateEntry, claim: &Claim) -> bool {
    let is_learnt = claim.object.type_name == entry.type_name;
    is_learnt
        && step.after.is_absent(&claim.object)
        && step
            .change_of(&entry.address)
            .is_some_and(|change| change.kind == ChangeKind::Update)
}

/// Finds the objects that an apply deleted and kept in state. These are ghosts even if the apply did not refresh, and
/// whatever it targeted.
pub(super) fn self_inflicted(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for step in timeline.judged() {
        if !step.is(Action::Apply) || !step.succeeded() || step.is_concurrent() {
            continue;
        }
        for resource in step.after.entries() {
            for claim in resource.entry.claims.iter().filter(|claim| claim.owns) {
                if step.after.is_absent(&claim.object)
                    && existed_during(timeline, step, &claim.object)
                {
                    found.extend(deleted_and_kept(step, resource, &claim.object));
                }
            }
        }
    }
    found
}

/// Whether an object existed before the step, or was made in the step.
fn existed_during(timeline: &Timeline<'_>, step: &Step<'_>, object: &ObjectId) -> bool {
    let origin = step
        .after
        .reading(object)
        .and_then(|reading| timeline.origin(reading));
    let is_made_here = origin.is_some_and(|origin| origin.step.id == step.id);
    is_made_here || matches!(step.before.presence(object), Some(Presence::Present(_)))
}

/// Builds the `ghost` violation for an object that `resource` still has in state. `None` if no call of the step deleted
/// the object. The program is blamed if the call was part of the delete of the object's earlier owner.
fn deleted_and_kept(
    step: &Step<'_>,
    resource: StackEntry<'_>,
    object: &ObjectId,
) -> Option<Violation> {
    let delete = *step
        .calls
        .iter()
        .rfind(|call| call.role == Role::Delete && call.succeeded() && call.names_object(object))?;
    let message = format!(
        "apply deleted {object}, which {} still has in state",
        resource.entry.address
    );
    let mut ghost = Violation::new(Ghost, step, message)
        .about(object)
        .of_entry(Some(resource));
    if let Some(old_owner) = step.before.owner(object) {
        let address = &old_owner.entry.address;
        let mut deletions = step
            .work()
            .iter()
            .filter(|work| work.kind == ChangeKind::Delete);
        if deletions.any(|work| work.address == *address && work.spans(delete.started)) {
            ghost.program_blame = Some(format!(
                "the program has the engine delete the old {address} after a new resource has taken the same object"
            ));
        }
    }
    Some(ghost.caused_by(Some(delete)))
}

/// The state after a step's refresh of every resource, whether or not the engine stored that state. `None` if the step
/// made no such refresh, or if the result cannot be compared with a reading of the cloud.
fn refreshed_state<'a>(step: &Step<'a>) -> Option<&'a Snapshot> {
    if !step.succeeded() || step.info.targeted || !step.observed || step.is_concurrent() {
        return None;
    }
    match step.info.action {
        Action::Refresh => step.after.states.get(step.info.stack.as_str()).copied(),
        Action::Plan if !step.was_faulted() => step.refreshed,
        _ => None,
    }
}

/// Compares one claim of a refreshed state with the cloud, and returns a `ghost` or a `mismatch`. `None` if the two
/// agree, or if the object was not read.
fn disagreement(timeline: &Timeline<'_>, step: &Step<'_>, claim: &Claim) -> Option<Violation> {
    let object = &claim.object;
    let violation = match step.after.presence(object)? {
        Presence::Unknown(_) => return None,
        Presence::Absent => Violation::new(
            Ghost,
            step,
            format!("{object} is in the refreshed state, but does not exist"),
        ),
        Presence::Present(cloud) => mismatch(timeline, step, claim, cloud)?,
    };
    Some(violation.about(object))
}

/// Reports the attributes whose values differ between a claim and the cloud. An attribute that a kept change altered is
/// left out, and so is a tied one that the provider may only spell in its own way.
fn mismatch(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    claim: &Claim,
    cloud: &Attributes,
) -> Option<Violation> {
    let kept_changes = timeline.steps[..step.id]
        .iter()
        .filter(|earlier| earlier.info.keep)
        .collect_vec();
    let mut names = Vec::new();
    let mut descriptions = Vec::new();
    for (name, in_state) in &claim.values {
        let Some(in_cloud) = cloud.get(name).filter(|in_cloud| *in_cloud != in_state) else {
            continue;
        };
        if claim.ties.contains_key(name) && !ties::is_broken(timeline, step, claim, name) {
            continue;
        }
        if !kept_changes
            .iter()
            .any(|kept| changes(kept, &claim.object, name))
        {
            names.push(name.clone());
            descriptions.push(format!(
                "{name} is {} in state and {} in the cloud",
                in_state.shown, in_cloud.shown
            ));
        }
    }
    if names.is_empty() {
        return None;
    }
    let message = format!(
        "{} after a refresh: {}",
        claim.object,
        descriptions.join("; ")
    );
    Some(Violation {
        particulars: names,
        ..Violation::new(Mismatch, step, message)
    })
}

/// Whether a step changed this attribute of an object, or made or removed the object.
fn changes(step: &Step<'_>, object: &ObjectId, name: &str) -> bool {
    match (step.before.presence(object), step.after.presence(object)) {
        (Some(Presence::Present(before)), Some(Presence::Present(after))) => {
            before.get(name) != after.get(name)
        }
        (before, after) => before != after,
    }
}
