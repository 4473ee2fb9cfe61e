//! Decides whether a tied argument that differs between state and cloud is a `mismatch`.
//!
//! A *tie* says that the argument followed a member of a response in an experiment. That shows the provider to copy the
//! values that were tried, and not every value: it may save `1h` where the cloud has `3600`. So a difference counts
//! only if a fault or an out-of-band call broke an agreement that this very case has seen.

use super::timeline::{Step, Timeline};
use crate::history::{AttributeValue, Claim};
use crate::model::{Action, ObjectId};

/// What state and cloud had for one argument after one step.
struct Pair<'a> {
    in_state: &'a AttributeValue,
    in_cloud: &'a AttributeValue,
}

/// Whether the difference that `step` shows in the tied argument `name` is a mismatch. State and cloud must have agreed
/// on the argument earlier, one of them must still have that value, and they must have parted under a disturbance.
pub(super) fn is_broken(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    claim: &Claim,
    name: &str,
) -> bool {
    let so_far = &timeline.steps[..=step.id];
    let Some((agreed_at, agreed)) = last_agreement(so_far, &claim.object, name) else {
        return false;
    };
    let Some(now) = pair_after(step, &claim.object, name) else {
        return false;
    };
    if now.in_state != agreed && now.in_cloud != agreed {
        return false;
    }
    for later in &so_far[agreed_at + 1..] {
        if later.was_faulted() || later.is(Action::Cloud) && later.changed_cloud() {
            return true;
        }
        if pair_after(later, &claim.object, name).is_some() {
            // The two differed before anything had disturbed them, so the tie does not hold for these values.
            return false;
        }
    }
    false
}

/// The id of the last step after which state and cloud had the same value, and that value.
fn last_agreement<'a>(
    steps: &[Step<'a>],
    object: &ObjectId,
    name: &str,
) -> Option<(usize, &'a AttributeValue)> {
    steps.iter().rev().find_map(|step| {
        let pair = pair_after(step, object, name)?;
        (pair.in_state == pair.in_cloud).then_some((step.id, pair.in_state))
    })
}

/// The argument's values after a command. `None` for any other step, and if state or cloud lacks the argument.
fn pair_after<'a>(step: &Step<'a>, object: &ObjectId, name: &str) -> Option<Pair<'a>> {
    if !step.runs_engine() || !step.observed {
        return None;
    }
    let stored = step.after.states.get(step.info.stack.as_str()).copied();
    let state = step.refreshed.or(stored)?;
    let mut claims = state.entries.iter().flat_map(|entry| &entry.claims);
    let claim = claims.find(|claim| claim.object == *object && claim.ties.contains_key(name))?;
    Some(Pair {
        in_state: claim.values.get(name)?,
        in_cloud: step.after.presence(object)?.values()?.get(name)?,
    })
}
