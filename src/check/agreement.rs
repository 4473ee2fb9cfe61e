//! `ghost` and `mismatch`: a refreshed state is true.

use std::collections::HashSet;

use super::finding::Suspect;
use super::timeline::{Held, Step, Timeline};
use crate::history::{Attributes, Claim, FindingKind, Presence, Snapshot};
use crate::model::{Action, ObjectId};

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Suspect> {
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline.judged() {
        let Some(state) = refreshed(step) else { continue };
        for entry in &state.entries {
            for claim in entry.claims.iter().filter(|claim| claim.owns) {
                let (kind, message) = match step.after.presence(&claim.object) {
                    Some(Presence::Absent) => (
                        FindingKind::Ghost,
                        format!("{} is in the refreshed state, but does not exist", claim.object),
                    ),
                    Some(Presence::Present(values)) => match differences(timeline, step, claim, values) {
                        none if none.is_empty() => continue,
                        all => (
                            FindingKind::Mismatch,
                            format!("{} after a refresh: {}", claim.object, all.join("; ")),
                        ),
                    },
                    _ => continue,
                };
                if reported.insert((kind, &claim.object)) {
                    let held = Held { stack: &state.stack, entry };
                    found.push(Suspect::new(kind, step, message).held_by(Some(held)).about(&claim.object));
                }
            }
        }
    }
    found
}

/// The state after a whole refresh, stored or not.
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

fn differences(timeline: &Timeline<'_>, now: &Step<'_>, claim: &Claim, cloud: &Attributes) -> Vec<String> {
    let kept = timeline.steps[..now.id].iter().filter(|step| step.info.keep);
    let is_kept = |name: &str| kept.clone().any(|step| changes(step, &claim.object, name));
    let both = claim.values.iter().filter_map(|(name, state)| Some((name, state, cloud.get(name)?)));
    both.filter(|(name, state, cloud)| state != cloud && !is_kept(name))
        .map(|(name, state, cloud)| {
            format!("{name} is {} in state and {} in the cloud", state.shown, cloud.shown)
        })
        .collect()
}

fn changes(step: &Step<'_>, object: &ObjectId, name: &str) -> bool {
    match (step.before.presence(object), step.after.presence(object)) {
        (Some(Presence::Present(before)), Some(Presence::Present(after))) => {
            before.get(name) != after.get(name)
        }
        (before, after) => before != after,
    }
}
