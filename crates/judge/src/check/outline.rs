//! Summarises the results of a case's edits, from which `explore` decides what to try next.
//!
//! A `Difference` is one scalar that a plan would change: `path` leads to it, `before` is its value in state, and
//! `after` is its planned value. A *compared update* is an update that is compared with a fresh apply.

use itertools::Itertools;
use serde_json::Value;

use super::timeline::{Step, Timeline};
use super::update;
use crate::history::wire::{self, Sighting};
use crate::history::{ChangeKind, Difference, History, Outline, Phase};
use crate::model::Action;

impl Outline {
    pub fn of(history: &History) -> Self {
        let timeline = Timeline::new(history);
        let steps = timeline
            .steps
            .iter()
            .filter(|step| step.info.phase == Phase::Suite && !step.info.fresh)
            .collect_vec();
        let refused = steps.iter().find(|step| step.was_refused());
        Self {
            refusal: refused.map(|step| step.error().to_owned()),
            replaced_for: replaced_attributes(&steps),
            writes: writes_of_updates(&steps),
            read_back: attributes_read_back(&timeline, &steps),
            is_fault_absorbed: is_fault_absorbed(&steps),
        }
    }
}

fn is_fault_absorbed(steps: &[&Step<'_>]) -> bool {
    let are_all_retried = |step: &&Step<'_>| {
        step.faulted_calls().all(|faulted| {
            let mut attempts = step.calls.iter();
            attempts.any(|call| call.shares_invocation(faulted) && call.was_given_success())
        })
    };
    steps.iter().any(|step| step.was_faulted()) && steps.iter().all(are_all_retried)
}

/// The attributes behind each replacement that a changed program planned.
fn replaced_attributes(steps: &[&Step<'_>]) -> Vec<String> {
    let mut attributes = Vec::new();
    for step in steps.iter().filter(|step| step.info.reconfigured) {
        for change in step.plan().unwrap_or_default() {
            if change.kind == ChangeKind::Replace {
                attributes.extend(change.attributes.iter().cloned());
            }
        }
    }
    attributes
}

/// The names of the successful writes that updates made, each once, in the order of the calls.
fn writes_of_updates(steps: &[&Step<'_>]) -> Vec<String> {
    let mut writes = Vec::new();
    for step in steps.iter().filter(|step| step.is(Action::Apply)) {
        for work in step
            .work()
            .iter()
            .filter(|work| work.kind == ChangeKind::Update)
        {
            writes.extend(
                step.calls_during(work)
                    .into_iter()
                    .filter(|call| call.changed_cloud()),
            );
        }
    }
    writes.sort_by_key(|write| write.id);
    writes
        .into_iter()
        .map(|write| write.call.clone())
        .unique()
        .collect()
}

/// The attributes that a compared update changed, and whose old or new value any read in `steps` returned.
fn attributes_read_back(timeline: &Timeline<'_>, steps: &[&Step<'_>]) -> Vec<String> {
    let reads = steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| !call.write);
    let bodies = reads.filter_map(|read| read.answer()).collect_vec();
    let mut attributes = Vec::new();
    for difference in update::all(timeline)
        .iter()
        .flat_map(|update| &update.differences)
    {
        if bodies.iter().any(|body| has_either_value(difference, body)) {
            attributes.push(difference.path[0].clone());
        }
    }
    attributes
}

fn has_either_value(difference: &Difference, body: &Value) -> bool {
    let values = [&difference.before, &difference.after];
    values
        .iter()
        .any(|value| wire::sighting(&difference.path, value, body) != Sighting::None)
}
