//! Lists what follows from a finding under it, so that one bug is one finding.

use super::finding::Violation;
use super::timeline::{Step, Timeline};
use crate::history::FindingKind::{self, *};
use crate::history::is_named_in;
use crate::history::{Exit, Presence};
use crate::model::Action;

/// Causes come before their effects.
const PRECEDENCE: [FindingKind; 15] = [
    Crash,
    CorruptState,
    Hang,
    WriteOnRead,
    Alias,
    Orphan,
    Residue,
    LostUpdate,
    MissedDrift,
    UnstablePlan,
    Ghost,
    Mismatch,
    Stuck,
    Leak,
    Expectation,
];

pub(super) struct Group {
    pub cause: Violation,
    pub effects: Vec<Violation>,
}

pub(super) fn fold(timeline: &Timeline<'_>, mut violations: Vec<Violation>) -> Vec<Group> {
    let rank = |violation: &Violation| PRECEDENCE.iter().position(|kind| *kind == violation.kind);
    // A hang comes before the orphans of its own step, but one in a later step may follow from them.
    violations.sort_by_key(|violation| (violation.step, rank(violation), violation.call));
    let mut groups: Vec<Group> = violations
        .into_iter()
        .map(|cause| Group {
            cause,
            effects: Vec::new(),
        })
        .collect();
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
                let group = &mut groups[if at < index { at } else { at - 1 }];
                group.effects.extend([cause].into_iter().chain(effects));
            }
            None => index += 1,
        }
    }
    groups
        .iter_mut()
        .for_each(|group| group.effects.sort_by_key(|effect| effect.step));
    groups
}

fn explains(
    timeline: &Timeline<'_>,
    cause: &Violation,
    effect: &Violation,
    cause_is_earlier: bool,
) -> bool {
    // A failed `expect` or `assert` is always its own finding, so that a known finding cannot excuse it.
    if effect.place.is_some() || cause.place.is_some() {
        return false;
    }
    let same_object = cause.object.is_some() && cause.object == effect.object;
    let same_resource = cause.shares_resource(effect);
    let same_stack = cause.stack == effect.stack;
    let same_place = same_stack && cause.resource == effect.resource;
    let step = &timeline.steps[effect.step];
    let address = effect.resource.as_deref();
    if !cause_is_earlier {
        // These causes are found while settling, after earlier steps have already shown their effects.
        return match (cause.kind, effect.kind) {
            (Stuck, Expectation) => {
                !cause.never_applied && same_place && !has_recovered(timeline, effect, cause)
            }
            (MissedDrift | LostUpdate, Ghost | Mismatch) => same_object || same_resource,
            _ => false,
        };
    }
    // What is still in state when the case ends is there because destroy did not finish.
    let is_undestroyed = effect.kind == Leak
        && effect
            .object
            .as_ref()
            .is_some_and(|object| step.after.holder(object).is_some());
    let panic_site = |of: &Violation| timeline.steps[of.step].outcome?.panic_site.as_ref();
    let operation = |of: &Violation| Some(&timeline.call(of.call?)?.1.call);
    let same_step = cause.step == effect.step;
    match (cause.kind, effect.kind) {
        (Crash | Hang | Stuck, Leak) if is_undestroyed => {
            same_stack && timeline.steps[cause.step].is(Action::Destroy)
        }
        (Crash, Crash) => panic_site(cause) == panic_site(effect),
        (Crash | Hang, Expectation | CorruptState) => same_step,
        // A command that ran to its own end had every chance to save its objects.
        (Hang, Orphan) if !step.exited(Exit::TimedOut) => false,
        (Crash | Hang, Orphan) => {
            // The provider was still making calls after it had lost this one.
            let was_lost_before = step
                .calls
                .last()
                .is_some_and(|last| step.was_done_with(address, last));
            same_step && !step.saved(address) && !was_lost_before
        }
        (CorruptState, CorruptState | Orphan | Leak | Stuck | Expectation) => {
            let is_unreadable = [&step.before, &step.after]
                .iter()
                .any(|observed| !observed.states.contains_key(&*cause.stack));
            same_stack && is_unreadable
        }
        (Hang, Hang | Stuck) => {
            // A hang that a fault brought about does not account for trouble with faults off.
            let needed_a_fault = timeline.steps[cause.step].was_faulted() && !step.was_faulted();
            same_place && (!needed_a_fault || step.collisions(address).next().is_some())
        }
        (Stuck, Stuck) => same_place,
        (Residue, UnstablePlan | Mismatch | Stuck | Expectation) => same_resource,
        (Orphan, Orphan) | (Leak, Leak) => same_step && is_part(effect, cause),
        (Orphan, Leak) => same_object,
        (Orphan | Leak, Stuck | Expectation | Hang | UnstablePlan) => {
            is_in_the_way(cause, step, effect)
        }
        (Alias, Ghost | Mismatch) => same_object,
        (Alias, UnstablePlan | Stuck | Expectation) => {
            let after = &timeline.steps[cause.step].after;
            let mut owners = cause.object.iter().flat_map(|object| after.claims(object));
            owners.any(|(it, _)| {
                it.stack == effect.stack && Some(it.entry.address.as_str()) == address
            })
        }
        (MissedDrift | LostUpdate, Ghost | Mismatch) | (Ghost, Ghost) => {
            same_object || same_resource
        }
        (MissedDrift | Ghost, Stuck | Expectation | Hang) => same_resource,
        (UnstablePlan, Stuck | Expectation | Hang) => same_resource && step.is(Action::Apply),
        (Ghost, UnstablePlan) => same_resource && timeline.steps[cause.step].is(Action::Apply),
        (UnstablePlan, UnstablePlan) => {
            same_step
                && effect
                    .change
                    .as_ref()
                    .is_some_and(|it| it.follows.is_some() && it.follows == cause.resource)
        }
        (WriteOnRead, Orphan) => cause.call == effect.call,
        (WriteOnRead, WriteOnRead) => {
            operation(cause) == operation(effect) && cause.resource == effect.resource
        }
        (Expectation, Expectation) => same_resource && !has_recovered(timeline, cause, effect),
        _ => false,
    }
}

/// Whether an apply of the stack succeeded between two failures, which are then not one.
fn has_recovered(timeline: &Timeline<'_>, first: &Violation, second: &Violation) -> bool {
    let between = timeline
        .steps
        .get(first.step..second.step)
        .unwrap_or_default();
    between
        .iter()
        .any(|step| step.is(Action::Apply) && step.info.stack == first.stack && step.succeeded())
}

/// Whether an unowned object still exists, and explains a resource's failure in this step.
fn is_in_the_way(unowned: &Violation, step: &Step<'_>, trouble: &Violation) -> bool {
    let reading = unowned
        .object
        .as_ref()
        .and_then(|object| step.after.reading(object));
    let Some(reading) = reading.filter(|seen| seen.presence != Presence::Absent) else {
        return false;
    };
    let is_named = trouble.kind != UnstablePlan && is_named_in(&trouble.message, &reading.object);
    let address = trouble.resource.as_deref();
    if unowned.shares_resource(trouble) {
        // Once the resource has another object, the unowned one no longer explains its failures.
        return is_named
            || address.is_some_and(|at| step.after.entry(&trouble.stack, at).is_none());
    }
    // Objects of different types often share a name.
    let types = reading
        .origin
        .as_ref()
        .map_or(&[][..], |origin| &origin.resource_types);
    let could_hold_it = step
        .work_on(address)
        .is_some_and(|work| types.contains(&work.type_name));
    is_named && (could_hold_it || unowned.resource.is_none())
}

/// Whether one object is part of another, as an inline policy is of its role: its key contains the other's.
fn is_part(part: &Violation, whole: &Violation) -> bool {
    let Some((inner, outer)) = part.object.as_ref().zip(whole.object.as_ref()) else {
        return false;
    };
    (part.resource.is_none() || part.shares_resource(whole))
        && inner.key.len() > outer.key.len()
        && outer.key.iter().all(|name| inner.key.contains(name))
}
