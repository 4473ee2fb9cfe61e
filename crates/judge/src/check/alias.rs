//! `alias`: no object has two owners.

use std::collections::HashSet;

use itertools::Itertools;

use super::timeline::{StackEntry, Step, Timeline};
use super::violation::Violation;
use crate::history::{FindingKind, ObjectReading};
use crate::model::Action;

/// Finds the objects that more than one resource owns after a step. Each object is reported once.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline
        .judged()
        .filter(|step| step.observed && !step.is_concurrent())
    {
        for reading in step.after.present() {
            let claims = step
                .after
                .claims(&reading.object)
                .filter(|(_, claim)| claim.owns);
            let mut owners = claims.map(|(resource, _)| resource).collect_vec();
            // A replaced object that awaits its delete ("deposed") has its successor's address. Count that owner once.
            owners.dedup_by_key(|owner| (owner.stack, &owner.entry.address));
            if owners.len() > 1 && reported.insert(&reading.object) {
                found.push(alias(step, reading, &owners));
            }
        }
    }
    found
}

/// Builds the violation for an object with several `owners`. The program is blamed, unless the cloud is known to have
/// chosen the object's name and the step is no import.
fn alias(step: &Step<'_>, reading: &ObjectReading, owners: &[StackEntry<'_>]) -> Violation {
    let has_several_stacks = step.after.states.len() > 1;
    let mut names = owners.iter().map(|owner| {
        if has_several_stacks {
            format!("{} of stack {}", owner.entry.address, owner.stack)
        } else {
            owner.entry.address.clone()
        }
    });
    let message = format!("{} is owned by {}", reading.object, names.join(" and "));
    let mut violation =
        Violation::new(FindingKind::Alias, step, message).of_entry(owners.last().copied());
    // An object with no `origin` was made by no call of the case, so the program must have named it.
    let is_chosen_by_program =
        step.is(Action::Import) || reading.origin.as_ref().is_none_or(|origin| origin.named);
    if is_chosen_by_program {
        violation.program_blame = Some("the program gives two resources one name".into());
    }
    violation.about(&reading.object)
}
