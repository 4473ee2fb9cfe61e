//! Groups each violation under the violation that caused it, so that one bug is one finding.
//!
//! A `Group` is a violation, its `cause`, with the violations that it explains, its `effects`. A `Pair` is two
//! violations that are tested for that relation. A violation has a `place` if it breaks an `expect` or an `assert` that
//! the suite wrote.

use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::FindingKind::{self, *};
use crate::history::{Exit, PanicSite, Presence, is_named_in};
use crate::model::Action;

/// The order of the violations within one step. Causes come before their effects.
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

/// A violation that becomes a finding, with the violations that are its consequences.
pub(super) struct Group {
    pub cause: Violation,
    pub effects: Vec<Violation>,
}

/// Groups the violations by cause. A violation that another explains becomes an effect in that other's group, and takes
/// its own effects along.
pub(super) fn fold(timeline: &Timeline<'_>, mut violations: Vec<Violation>) -> Vec<Group> {
    // Sort by step first. A hang can cause the orphans of its own step, but a hang in a later step may be their effect.
    violations.sort_by_key(|violation| {
        let rank = PRECEDENCE.iter().position(|kind| *kind == violation.kind);
        (violation.step, rank, violation.call)
    });
    let mut groups: Vec<Group> = violations
        .into_iter()
        .map(|cause| Group {
            cause,
            effects: Vec::new(),
        })
        .collect();
    let mut index = 0;
    while index < groups.len() {
        let Some(explaining) = explaining_group(timeline, &groups, index) else {
            index += 1;
            continue;
        };
        let explained = groups.remove(index);
        // Removing the group has moved each later group down by one.
        let group = &mut groups[if explaining < index {
            explaining
        } else {
            explaining - 1
        }];
        group.effects.push(explained.cause);
        group.effects.extend(explained.effects);
    }
    for group in &mut groups {
        group.effects.sort_by_key(|effect| effect.step);
    }
    groups
}

/// The index of the first other group with a violation that explains the cause of the group at `index`.
fn explaining_group(timeline: &Timeline<'_>, groups: &[Group], index: usize) -> Option<usize> {
    let effect = &groups[index].cause;
    // A failed `expect` or `assert` is always its own finding, so that a known finding cannot excuse it.
    if effect.place.is_some() {
        return None;
    }
    for (other_index, group) in groups.iter().enumerate() {
        let members = std::iter::once(&group.cause).chain(&group.effects);
        for cause in members.filter(|cause| cause.place.is_none()) {
            let pair = Pair {
                timeline,
                cause,
                effect,
            };
            if other_index < index && pair.earlier_explains_later()
                || other_index > index && pair.later_explains_earlier()
            {
                return Some(other_index);
            }
        }
    }
    None
}

/// Two violations, of which one may explain the other.
struct Pair<'p, 'a> {
    timeline: &'p Timeline<'a>,
    cause: &'p Violation,
    effect: &'p Violation,
}

impl<'a> Pair<'_, 'a> {
    /// Whether `cause` explains `effect`, though `cause` was found later. Such causes are found while settling, after
    /// earlier steps have already shown their effects.
    fn later_explains_earlier(&self) -> bool {
        let Self { cause, effect, .. } = *self;
        match (cause.kind, effect.kind) {
            (Stuck, Expectation) => {
                !cause.never_applied && self.same_place() && !self.has_recovered(effect, cause)
            }
            (MissedDrift | LostUpdate, Ghost | Mismatch) => {
                self.same_object() || cause.shares_resource(effect)
            }
            _ => false,
        }
    }

    /// Whether `cause` explains `effect`, which was found in the same step or a later one.
    fn earlier_explains_later(&self) -> bool {
        let Self { cause, effect, .. } = *self;
        let same_resource = cause.shares_resource(effect);
        let same_stack = cause.stack == effect.stack;
        let same_step = cause.step == effect.step;
        match (cause.kind, effect.kind) {
            (Crash | Hang | Stuck, Leak) if self.is_still_in_state() => {
                same_stack && self.step_of(cause).is(Action::Destroy)
            }
            (Crash, Crash) => self.panic_site(cause) == self.panic_site(effect),
            (Crash | Hang, Expectation | CorruptState) => same_step,
            // A command that ran to its own end had every chance to save its objects.
            (Hang, Orphan) if !self.step_of(effect).exited(Exit::TimedOut) => false,
            (Crash | Hang, Orphan) => same_step && self.was_still_at_work(),
            (CorruptState, CorruptState | Orphan | Leak | Stuck | Expectation) => {
                same_stack && self.is_state_unreadable()
            }
            (Hang, Hang | Stuck) => self.same_place() && self.hang_lasts_without_fault(),
            (Stuck, Stuck) => self.same_place(),
            (Residue, UnstablePlan | Mismatch | Stuck | Expectation) => same_resource,
            (Orphan, Orphan) | (Leak, Leak) => same_step && is_part(effect, cause),
            (Orphan, Leak) | (Alias, Ghost | Mismatch) => self.same_object(),
            (Orphan | Leak, Stuck | Expectation | Hang | UnstablePlan) => self.is_in_the_way(),
            (Alias, UnstablePlan | Stuck | Expectation) => self.is_among_owners(),
            (MissedDrift | LostUpdate, Ghost | Mismatch) | (Ghost, Ghost) => {
                self.same_object() || same_resource
            }
            (MissedDrift | Ghost, Stuck | Expectation | Hang) => same_resource,
            (UnstablePlan, Stuck | Expectation | Hang) => {
                same_resource && self.step_of(effect).is(Action::Apply)
            }
            (Ghost, UnstablePlan) => same_resource && self.step_of(cause).is(Action::Apply),
            (UnstablePlan, UnstablePlan) => {
                let follows = effect
                    .change
                    .as_ref()
                    .and_then(|change| change.follows.as_ref());
                same_step && follows.is_some() && follows == cause.resource.as_ref()
            }
            (WriteOnRead, Orphan) => cause.call == effect.call,
            (WriteOnRead, WriteOnRead) => {
                self.operation(cause) == self.operation(effect) && cause.resource == effect.resource
            }
            (Expectation, Expectation) => same_resource && !self.has_recovered(cause, effect),
            _ => false,
        }
    }

    fn step_of(&self, violation: &Violation) -> &Step<'a> {
        &self.timeline.steps[violation.step]
    }

    fn same_object(&self) -> bool {
        self.cause.object.is_some() && self.cause.object == self.effect.object
    }

    /// Whether the two violations are in the same stack, and name the same resource or both name none.
    fn same_place(&self) -> bool {
        self.cause.stack == self.effect.stack && self.cause.resource == self.effect.resource
    }

    fn panic_site(&self, violation: &Violation) -> Option<&'a PanicSite> {
        self.step_of(violation).outcome?.panic_site.as_ref()
    }

    fn operation(&self, violation: &Violation) -> Option<&'a str> {
        Some(&self.timeline.call(violation.call?)?.call.call)
    }

    /// Whether a state still has the effect's object. At the end of a case, that means that destroy did not finish.
    fn is_still_in_state(&self) -> bool {
        let after = &self.step_of(self.effect).after;
        self.effect
            .object
            .as_ref()
            .is_some_and(|object| after.holder(object).is_some())
    }

    /// Whether the effect's resource was left unsaved, and had neither finished nor failed before the step's last call.
    fn was_still_at_work(&self) -> bool {
        let step = self.step_of(self.effect);
        let address = self.effect.resource.as_deref();
        let was_lost_before = step
            .calls
            .last()
            .is_some_and(|last| step.was_done_with(address, last));
        !step.saved(address) && !was_lost_before
    }

    /// Whether the state of the cause's stack is missing before or after the effect's step.
    fn is_state_unreadable(&self) -> bool {
        let step = self.step_of(self.effect);
        let stack = self.cause.stack.as_str();
        !step.before.states.contains_key(stack) || !step.after.states.contains_key(stack)
    }

    /// Whether the hang in `cause` can explain the later hang or failure in `effect`. If only the earlier step had a
    /// fault, the later step must have failed on a name in use.
    fn hang_lasts_without_fault(&self) -> bool {
        let step = self.step_of(self.effect);
        let needed_fault = self.step_of(self.cause).was_faulted() && !step.was_faulted();
        !needed_fault || !step.collisions(self.effect.resource.as_deref()).is_empty()
    }

    /// Whether the effect's resource is one of those that share the aliased object.
    fn is_among_owners(&self) -> bool {
        let Some(object) = &self.cause.object else {
            return false;
        };
        let mut claims = self.step_of(self.cause).after.claims(object);
        claims.any(|(owner, _)| {
            owner.stack == self.effect.stack
                && Some(&owner.entry.address) == self.effect.resource.as_ref()
        })
    }

    /// Whether an apply of the stack succeeded between two failures. If so, they are separate problems.
    fn has_recovered(&self, first: &Violation, second: &Violation) -> bool {
        let between = self
            .timeline
            .steps
            .get(first.step..second.step)
            .unwrap_or_default();
        between.iter().any(|step| {
            step.is(Action::Apply) && step.info.stack == first.stack && step.succeeded()
        })
    }

    /// Whether the cause's unowned object may still exist, and explains the effect.
    ///
    /// If both violations are of one resource, the effect's message must name the object, or the resource must still be
    /// missing from state. Otherwise the message must name the object, and either the effect's resource has a type that
    /// can hold the object or the cause has no resource.
    fn is_in_the_way(&self) -> bool {
        let Self {
            cause: unowned,
            effect: trouble,
            ..
        } = *self;
        let step = self.step_of(trouble);
        let reading = unowned
            .object
            .as_ref()
            .and_then(|object| step.after.reading(object));
        let Some(reading) = reading.filter(|reading| reading.presence != Presence::Absent) else {
            return false;
        };
        let is_named =
            trouble.kind != UnstablePlan && is_named_in(&trouble.message, &reading.object);
        let address = trouble.resource.as_deref();
        if unowned.shares_resource(trouble) {
            // Once the resource has another object, the unowned one no longer explains its failures.
            let has_no_object =
                address.is_some_and(|address| step.after.entry(&trouble.stack, address).is_none());
            return is_named || has_no_object;
        }
        // Objects of different types often share a name.
        let holders = reading.holder_types();
        let could_hold_it = step
            .work_on(address)
            .is_some_and(|work| holders.contains(&work.type_name));
        is_named && (could_hold_it || unowned.resource.is_none())
    }
}

/// Whether one violation's object is part of the other's, as an inline policy is of its role. The key of a part
/// contains the key of the whole.
fn is_part(part: &Violation, whole: &Violation) -> bool {
    let (Some(inner), Some(outer)) = (&part.object, &whole.object) else {
        return false;
    };
    let contains_key =
        inner.key.len() > outer.key.len() && outer.key.iter().all(|name| inner.key.contains(name));
    contains_key && (part.resource.is_none() || part.shares_resource(whole))
}
