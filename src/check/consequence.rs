//! Lists what follows from a finding under it, so that one bug is one finding.

use FindingKind::{
    Alias, CorruptState, Crash, Expectation, Ghost, Hang, Leak, LostUpdate, Mismatch, MissedDrift, Orphan,
    Stuck, UnstablePlan, WriteOnRead,
};

use super::finding::Suspect;
use super::timeline::{Timeline, has_word, names_object};
use crate::history::{Action, FindingKind};

/// Causes come before their effects.
const PRECEDENCE: [FindingKind; 14] = [
    Crash,
    CorruptState,
    Hang,
    Alias,
    Orphan,
    LostUpdate,
    MissedDrift,
    WriteOnRead,
    UnstablePlan,
    Ghost,
    Mismatch,
    Stuck,
    Leak,
    Expectation,
];

pub(super) struct Group {
    pub cause: Suspect,
    pub effects: Vec<Suspect>,
}

pub(super) fn fold(timeline: &Timeline<'_>, mut suspects: Vec<Suspect>) -> Vec<Group> {
    let rank = |suspect: &Suspect| PRECEDENCE.iter().position(|kind| *kind == suspect.kind);
    // A hang comes before the orphans of its own step, but one in a later step may follow from them.
    suspects.sort_by_key(|suspect| (suspect.step, rank(suspect), suspect.call));
    let mut groups: Vec<Group> =
        suspects.into_iter().map(|cause| Group { cause, effects: Vec::new() }).collect();
    let mut index = 0;
    while index < groups.len() {
        let effect = &groups[index].cause;
        let fits = |(at, group): &(usize, &Group)| {
            let mut members = [&group.cause].into_iter().chain(&group.effects);
            *at != index && members.any(|cause| explains(timeline, cause, effect, *at < index))
        };
        match groups.iter().enumerate().find(fits).map(|(at, _)| at) {
            Some(at) => {
                let Group { cause, effects } = groups.remove(index);
                groups[if at < index { at } else { at - 1 }]
                    .effects
                    .extend([cause].into_iter().chain(effects));
            }
            None => index += 1,
        }
    }
    groups.iter_mut().for_each(|group| group.effects.sort_by_key(|effect| effect.step));
    groups
}

fn explains(timeline: &Timeline<'_>, cause: &Suspect, effect: &Suspect, cause_is_earlier: bool) -> bool {
    // What the suite wrote always stands alone: a known finding must not excuse it.
    if effect.place.is_some() || cause.place.is_some() {
        return false;
    }
    let same_object = cause.object.is_some() && cause.object == effect.object;
    let same_resource = cause.shares_resource(effect);
    let same_stack = cause.stack == effect.stack;
    let step = &timeline.steps[effect.step];
    if !cause_is_earlier {
        // These are judged on settling, after steps have already shown their symptoms.
        return match (cause.kind, effect.kind) {
            (Stuck, Expectation) => !cause.unproven && same_stack && cause.resource == effect.resource,
            (MissedDrift | LostUpdate, Ghost | Mismatch) => same_object || same_resource,
            _ => false,
        };
    }
    let is_failure = matches!(effect.kind, Stuck | Expectation | Hang);
    // What is still in state when the case ends is there because destroy did not finish.
    let is_undestroyed = effect.kind == Leak
        && effect.object.as_ref().is_some_and(|object| step.after.holder(object).is_some());
    let same_step = cause.step == effect.step;
    match (cause.kind, effect.kind) {
        (Crash | Hang | Stuck, Leak) if is_undestroyed => {
            same_stack && timeline.steps[cause.step].is(Action::Destroy)
        }
        (Crash, Crash) => panic_line(cause) == panic_line(effect),
        (Crash | Hang, Orphan | Expectation | CorruptState) => same_step,
        (CorruptState, CorruptState | Orphan | Leak | Stuck | Expectation) => same_stack,
        (Hang, Hang | Stuck) | (Stuck, Stuck) => same_stack && cause.resource == effect.resource,
        (Orphan, Orphan) | (Leak, Leak) => same_step && is_part(timeline, effect, cause),
        (Orphan, Leak) => same_object,
        (Orphan | Leak, _) if is_failure || effect.kind == UnstablePlan => {
            // Once the resource has another object, its troubles are no longer the orphan's.
            let is_missing =
                effect.resource.as_ref().is_some_and(|at| step.after.entry(&effect.stack, at).is_none());
            let name = cause.object.as_ref().and_then(|object| object.key.last());
            let is_named = is_failure && name.is_some_and(|name| has_word(&effect.message, name));
            same_resource && (is_missing || is_named) || is_named && cause.resource.is_none()
        }
        (Alias, Ghost | Mismatch) => same_object,
        (Alias, UnstablePlan | Stuck | Expectation) => {
            let owners =
                cause.object.iter().flat_map(|object| timeline.steps[cause.step].after.claims(object));
            owners.into_iter().any(|(held, _)| {
                held.stack == effect.stack && Some(&held.entry.address) == effect.resource.as_ref()
            })
        }
        (MissedDrift | LostUpdate, Ghost | Mismatch) | (Ghost, Ghost) => same_object || same_resource,
        (MissedDrift | UnstablePlan | Ghost, _) if is_failure => same_resource,
        (WriteOnRead, WriteOnRead) => cause.message == effect.message && cause.resource == effect.resource,
        (Expectation, Expectation) => same_resource,
        _ => false,
    }
}

fn panic_line(crash: &Suspect) -> Option<&str> {
    crash.detail.as_deref()?.lines().next()
}

/// One resource's inline policy, say, beside its role: the call that made it names the whole.
fn is_part(timeline: &Timeline<'_>, part: &Suspect, whole: &Suspect) -> bool {
    let sighting = part.object.as_ref().and_then(|object| timeline.steps[part.step].after.sighting(object));
    let made_by = sighting.and_then(|sighting| timeline.origin(sighting));
    (part.resource.is_none() || part.shares_resource(whole))
        && made_by.zip(whole.object.as_ref()).is_some_and(|((_, call), object)| names_object(call, object))
}
