//! `unstable-plan`: after a good apply, and any kept change, there is nothing to do.

use std::collections::{HashMap, HashSet};

use super::finding::Violation;
use super::misled::{MisledAbout, was_misled};
use super::naming::names_entry;
use super::timeline::{Step, Timeline};
use crate::history::{CallRecord, Change, FindingKind};
use crate::model::Action;

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    // The stacks whose plan must be empty, each with the kept changes since its apply.
    let mut settled: HashMap<&str, Vec<&CallRecord>> = HashMap::new();
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline.judged() {
        let stack = step.info.stack.as_str();
        if step.is(Action::Cloud) && step.changed_cloud() {
            match step.info.keep {
                true => settled.values_mut().for_each(|kept| kept.extend(&step.calls)),
                false => settled.clear(),
            }
        }
        if !step.runs_engine() {
            continue;
        }
        if step.info.reconfigured {
            settled.remove(stack);
        }
        if let (Some(kept), Some(plan)) = (settled.get(stack), step.plain_plan()) {
            let new = plan.iter().filter(|change| reported.insert((stack, &change.address)));
            found.extend(new.map(|change| unstable(step, change, kept)));
        }
        let was_settled = settled.contains_key(stack);
        if step.changed_cloud() {
            settled.clear();
        }
        match step.info.action {
            Action::Apply if is_whole(timeline, step, was_settled) => drop(settled.insert(stack, Vec::new())),
            Action::Plan => {}
            Action::Refresh if step.succeeded() && !step.was_faulted() => {}
            _ => drop(settled.remove(stack)),
        }
    }
    found
}

/// Whether an apply did all that there was to do, as far as it could know.
fn is_whole(timeline: &Timeline<'_>, apply: &Step<'_>, was_settled: bool) -> bool {
    let planner = apply.info.saved_plan.and_then(|id| timeline.steps.get(id)).unwrap_or(apply);
    let between = timeline.steps.get(planner.id + 1..apply.id).unwrap_or_default();
    // A response that hid an out-of-band change from the plan leaves that change for the next one.
    let misled = was_misled(timeline, MisledAbout::Refresh(planner)) && !(was_settled || planner.is_first);
    let mut beside = timeline.steps[apply.group.clone()].iter().filter(|step| step.id != apply.id);
    apply.succeeded()
        && !beside
            .any(|step| step.changed_cloud() || step.info.stack == apply.info.stack && step.runs_engine())
        && !(planner.info.targeted || misled)
        && between.iter().all(|step| !step.changed_cloud() && !step.info.reconfigured)
}

fn unstable(step: &Step<'_>, change: &Change, kept: &[&CallRecord]) -> Violation {
    let entry = step.before.entry(&step.info.stack, &change.address);
    let cause =
        kept.iter().rev().find(|call| entry.is_some_and(|entry| names_entry(call, entry))).or(kept.last());
    let since =
        cause.map_or("a successful apply".to_owned(), |call| format!("a kept change ({})", call.call));
    let mut message = format!("after {since}, the plan is to {} {}", change.kind, change.address);
    if !change.attributes.is_empty() {
        message += &format!(", for {}", change.attributes.join(", "));
    }
    let block = change.address.strip_suffix(']').and_then(|address| address.rsplit_once('['));
    let block = block.map_or(change.address.as_str(), |(block, _)| block);
    let is_volatile =
        step.info.volatile.iter().any(|name| block == name || block.ends_with(&format!(".{name}")));
    let program_blame =
        is_volatile.then(|| "the resource uses a function whose value differs on every plan".into());
    let violation = Violation::new(FindingKind::UnstablePlan, step, message).on(Some(&change.address));
    Violation { program_blame, ..violation.caused_by(cause.copied()) }
}
