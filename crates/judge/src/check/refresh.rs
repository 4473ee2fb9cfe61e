//! `ghost` and `mismatch`: a refreshed state must agree with the cloud.

use itertools::Itertools;

use super::circumstances::role;
use super::finding::Violation;
use super::timeline::{StackEntry, Step, Timeline};
use crate::history::FindingKind::{Ghost, Mismatch};
use crate::history::{CallRecord, ChangeKind, Claim, Presence, Snapshot, Work};
use crate::model::{Action, ObjectId};
use crate::vocabulary::Role;

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for (step, state) in timeline
        .judged()
        .filter_map(|step| Some((step, refreshed(step)?)))
    {
        for entry in &state.entries {
            let held = Some(StackEntry {
                stack: &state.stack,
                entry,
            });
            // What was learnt as an object may be a setting, which a provider rightly plans to set again.
            let is_updated = step
                .plan()
                .unwrap_or_default()
                .iter()
                .any(|it| it.address == entry.address && it.kind == ChangeKind::Update);
            let is_reset = |claim: &Claim| {
                is_updated
                    && claim.object.type_name == entry.type_name
                    && step.after.presence(&claim.object) == Some(&Presence::Absent)
            };
            let owned = entry
                .claims
                .iter()
                .filter(|claim| claim.owns && !is_reset(claim));
            found.extend(
                owned.filter_map(|claim| Some(disagreement(timeline, step, claim)?.of_entry(held))),
            );
        }
    }
    found
        .into_iter()
        .unique_by(|it| (it.kind, it.object.clone()))
        .collect()
}

/// An apply answers for what it deleted itself, whether or not it refreshed and whatever it targeted.
pub(super) fn self_inflicted(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for step in timeline
        .judged()
        .filter(|it| it.is(Action::Apply) && it.succeeded() && !it.is_concurrent())
    {
        let was_there = |claim: &&Claim| {
            let is_made_here = step
                .after
                .reading(&claim.object)
                .and_then(|it| timeline.origin(it))
                .is_some_and(|(made_in, _)| made_in.id == step.id);
            is_made_here
                || step
                    .before
                    .presence(&claim.object)
                    .and_then(Presence::values)
                    .is_some()
        };
        for held in step.after.entries() {
            let is_gone = |claim: &&Claim| {
                claim.owns && step.after.presence(&claim.object) == Some(&Presence::Absent)
            };
            for Claim { object, .. } in held.entry.claims.iter().filter(is_gone).filter(was_there) {
                let deletes = |call: &&&CallRecord| {
                    call.succeeded() && role(call) == Role::Delete && call.names_object(object)
                };
                let Some(delete) = step.calls.iter().rfind(deletes) else {
                    continue;
                };
                let message = format!(
                    "apply deleted {object}, which {} still has in state",
                    held.entry.address
                );
                let mut old = step
                    .work()
                    .iter()
                    .filter(|it| it.kind == ChangeKind::Delete && it.spans(delete.started));
                let had_it = |old: &&Work| {
                    step.before
                        .owner(object)
                        .is_some_and(|held| held.entry.address == old.address)
                };
                let program_blame = old.find(had_it).map(|old| format!("the program has the engine delete the old {} after a new resource has taken the same object", old.address));
                let ghost = Violation::new(Ghost, step, message)
                    .about(object)
                    .of_entry(Some(held));
                found.push(Violation {
                    program_blame,
                    ..ghost.caused_by(Some(delete))
                });
            }
        }
    }
    found
}

/// The state after a refresh of every resource, whether or not the engine stored it.
fn refreshed<'a>(step: &Step<'a>) -> Option<&'a Snapshot> {
    if !step.succeeded() || step.info.targeted || !step.observed || step.is_concurrent() {
        return None;
    }
    match step.info.action {
        Action::Refresh => step.after.states.get(step.info.stack.as_str()).copied(),
        Action::Plan => step.refreshed.filter(|_| !step.was_faulted()),
        _ => None,
    }
}

fn disagreement(timeline: &Timeline<'_>, now: &Step<'_>, claim: &Claim) -> Option<Violation> {
    let object = &claim.object;
    let mut particulars = Vec::new();
    let (kind, message) = match now.after.presence(object)? {
        Presence::Unknown(_) => return None,
        Presence::Absent => (
            Ghost,
            format!("{object} is in the refreshed state, but does not exist"),
        ),
        Presence::Present(cloud) => {
            let kept = timeline.steps[..now.id]
                .iter()
                .filter(|step| step.info.keep);
            let is_kept = |name: &str| kept.clone().any(|step| changes(step, object, name));
            let mut differences = claim.values.iter().filter_map(|(name, state)| {
                let cloud = cloud
                    .get(name)
                    .filter(|cloud| *cloud != state && !is_kept(name))?;
                particulars.push(name.clone());
                Some(format!(
                    "{name} is {} in state and {} in the cloud",
                    state.shown, cloud.shown
                ))
            });
            let all = Some(differences.join("; ")).filter(|all| !all.is_empty())?;
            (Mismatch, format!("{object} after a refresh: {all}"))
        }
    };
    Some(Violation {
        particulars,
        ..Violation::new(kind, now, message).about(object)
    })
}

fn changes(step: &Step<'_>, object: &ObjectId, name: &str) -> bool {
    match (step.before.presence(object), step.after.presence(object)) {
        (Some(Presence::Present(before)), Some(Presence::Present(after))) => {
            before.get(name) != after.get(name)
        }
        (before, after) => before != after,
    }
}
