//! `ghost` and `mismatch`: a refreshed state must agree with the cloud.

use itertools::Itertools;

use super::finding::Violation;
use super::timeline::{StackEntry, Step, Timeline};
use crate::history::FindingKind::{Ghost, Mismatch};
use crate::history::{Claim, Presence, Snapshot};
use crate::model::{Action, ObjectId};

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for (step, state) in timeline.judged().filter_map(|step| Some((step, refreshed(step)?))) {
        for entry in &state.entries {
            let held = Some(StackEntry { stack: &state.stack, entry });
            let owned = entry.claims.iter().filter(|claim| claim.owns);
            found.extend(owned.filter_map(|claim| Some(disagreement(timeline, step, claim)?.of_entry(held))));
        }
    }
    found.into_iter().unique_by(|it| (it.kind, it.object.clone())).collect()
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
    let (kind, message) = match now.after.presence(object)? {
        Presence::Unknown(_) => return None,
        Presence::Absent => (Ghost, format!("{object} is in the refreshed state, but does not exist")),
        Presence::Present(cloud) => {
            let kept = timeline.steps[..now.id].iter().filter(|step| step.info.keep);
            let is_kept = |name: &str| kept.clone().any(|step| changes(step, object, name));
            let mut differences = claim.values.iter().filter_map(|(name, state)| {
                let cloud = cloud.get(name).filter(|cloud| *cloud != state && !is_kept(name))?;
                Some(format!("{name} is {} in state and {} in the cloud", state.shown, cloud.shown))
            });
            let all = Some(differences.join("; ")).filter(|all| !all.is_empty())?;
            (Mismatch, format!("{object} after a refresh: {all}"))
        }
    };
    Some(Violation::new(kind, now, message).about(object))
}

fn changes(step: &Step<'_>, object: &ObjectId, name: &str) -> bool {
    match (step.before.presence(object), step.after.presence(object)) {
        (Some(Presence::Present(before)), Some(Presence::Present(after))) => {
            before.get(name) != after.get(name)
        }
        (before, after) => before != after,
    }
}
