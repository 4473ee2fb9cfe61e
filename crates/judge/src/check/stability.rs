//! `unstable-plan`: after a good apply, and any kept change, there is nothing to do.
//!
//! A stack is *settled* here if its next plan must be empty, as after a successful apply. That is a different thing
//! from the settling at the end of a case. A step is *targeted* if it has a `target` or skips the refresh, and
//! *reconfigured* if it brings a new program, variables or providers. A `Difference` is one scalar that a plan would
//! change: `path` leads to it, `before` is its value in state, and `after` is its planned value.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::import::readable_changes;
use super::misled::refresh_was_misled;
use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::wire::{self, Sighting};
use crate::history::{
    CallRecord, Change, ChangeKind, Difference, Expect, FindingKind, Phase, Source, Work,
};
use crate::model::{Action, Address};

/// What is known of a settled stack, which is a stack whose next plan must be empty.
#[derive(Default)]
struct Settled<'a> {
    /// The out-of-band calls with `keep` since the stack's apply.
    kept: Vec<&'a CallRecord>,
    /// The work of an apply that had a target or did not refresh. Only those resources must then have no change.
    only: Option<&'a [Work]>,
}

impl Settled<'_> {
    /// Whether the change is to a resource that must have no change.
    fn answers_for(&self, change: &Change) -> bool {
        self.only
            .is_none_or(|all_work| all_work.iter().any(|work| work.address == change.address))
    }
}

/// The settled stacks, by name.
type SettledStacks<'a> = HashMap<&'a str, Settled<'a>>;

/// Finds the changes in plans that should be empty. Each resource of a stack is reported once.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut settled = SettledStacks::new();
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline.judged() {
        if step.is(Action::Cloud) && step.changed_cloud() {
            note_out_of_band_change(&mut settled, step);
        }
        if !step.runs_engine() {
            continue;
        }
        let stack = step.info.stack.as_str();
        // A provider's own test says of each plan whether it may have changes, and its author may have accepted some.
        if step.info.reconfigured || timeline.history.case.is_acceptance_test {
            settled.remove(stack);
        }
        for violation in unexpected_changes(timeline, step, settled.get(stack)) {
            if reported.insert((stack, violation.resource.clone())) {
                found.push(violation);
            }
        }
        note_command(&mut settled, timeline, step);
    }
    found
}

/// Records a kept change in every settled stack. After any other out-of-band change, no stack is settled.
fn note_out_of_band_change<'a>(settled: &mut SettledStacks<'a>, step: &Step<'a>) {
    if !step.info.keep {
        settled.clear();
        return;
    }
    for stack in settled.values_mut() {
        stack.kept.extend(&step.calls);
    }
}

/// Updates `settled` after a command. A complete apply settles its stack, and a targeted one may settle a part. A write
/// unsettles the other stacks. A plan or an undisturbed refresh that writes nothing changes nothing.
fn note_command<'a>(settled: &mut SettledStacks<'a>, timeline: &Timeline<'a>, step: &Step<'a>) {
    let stack = step.info.stack.as_str();
    let was_settled = settled.contains_key(stack);
    if step.changed_cloud() {
        settled.clear();
    }
    match step.info.action {
        Action::Apply if is_whole(timeline, step, was_settled) => {
            settled.insert(stack, Settled::default());
        }
        Action::Apply if is_partial(timeline, step) => {
            settled.insert(
                stack,
                Settled {
                    kept: Vec::new(),
                    only: Some(step.work()),
                },
            );
        }
        Action::Plan => {}
        Action::Refresh if step.succeeded() && !step.was_faulted() => {}
        _ => {
            settled.remove(stack);
        }
    }
}

/// A violation for each change in a step's plan, if the stack is settled or the step has `expect: stable`.
fn unexpected_changes<'a>(
    timeline: &Timeline<'a>,
    step: &Step<'a>,
    settled: Option<&Settled<'_>>,
) -> Vec<Violation> {
    let wholly_settled = Settled::default();
    let is_promised = step.info.expect == Expect::Stable && step.succeeded();
    let (settled, plan) = match (step.plan(), settled, step.plain_plan()) {
        (Some(plan), _, _) if is_promised => (&wholly_settled, plan),
        (_, Some(settled), Some(plan)) => (settled, plan),
        _ => return Vec::new(),
    };
    let mut changes = match timeline.import_before(step) {
        Some(import) => readable_changes(import, step, plan),
        None => plan.to_vec(),
    };
    changes.retain(|change| settled.answers_for(change));
    // A change that only follows from another is listed as its consequence, so the cause must come first.
    changes.sort_by_key(|change| change.follows.is_some());
    changes
        .iter()
        .map(|change| unstable(timeline, step, change, &settled.kept))
        .collect()
}

/// Whether an apply should have left nothing to do: it succeeded on the whole stack, its plan was up to date, and no
/// step beside it interfered. `was_settled` says whether the stack's plan had to be empty before the apply.
fn is_whole(timeline: &Timeline<'_>, apply: &Step<'_>, was_settled: bool) -> bool {
    // An apply of a saved plan was planned by an earlier step. Any other apply makes its own plan.
    let planner = apply
        .info
        .saved_plan
        .and_then(|id| timeline.steps.get(id))
        .unwrap_or(apply);
    // A response that hid an out-of-band change from this plan leaves that change for the next plan.
    let may_have_missed_drift = refresh_was_misled(planner) && !was_settled && !planner.is_first;
    if !apply.succeeded() || planner.info.targeted || may_have_missed_drift {
        return false;
    }
    let mut beside = timeline.steps[apply.group.clone()]
        .iter()
        .filter(|step| step.id != apply.id);
    let was_disturbed = beside.any(|step| step.changed_cloud() || step.runs_on(&apply.info.stack));
    let since_plan = timeline
        .steps
        .get(planner.id + 1..apply.id)
        .unwrap_or_default();
    let is_plan_stale = since_plan
        .iter()
        .any(|step| step.changed_cloud() || step.info.reconfigured);
    !was_disturbed && !is_plan_stale
}

/// Whether a targeted apply succeeded, and so far no fault, concurrent step or other writer can have made the state
/// disagree with the cloud.
fn is_partial(timeline: &Timeline<'_>, apply: &Step<'_>) -> bool {
    let keeps_state_true = |step: &Step<'_>| {
        let is_own_success = step.runs_on(&apply.info.stack) && step.succeeded();
        let is_harmless =
            is_own_success || !step.changed_cloud() || step.info.phase == Phase::Setup;
        is_harmless && !step.was_faulted() && !step.is_concurrent()
    };
    apply.info.targeted
        && apply.succeeded()
        && timeline.steps[..=apply.id].iter().all(keeps_state_true)
}

/// The changes to a resource that list their attributes, from the plain plans of this step and of later steps with the
/// same program.
fn detailed_changes<'a>(
    timeline: &Timeline<'a>,
    step: &Step<'_>,
    address: &str,
) -> Vec<&'a Change> {
    let mut changes = Vec::new();
    for later in timeline.steps[step.id..]
        .iter()
        .filter(|later| later.runs_on(&step.info.stack))
    {
        if later.id != step.id && later.info.reconfigured {
            break;
        }
        let plan = later.plain_plan().unwrap_or_default();
        changes.extend(
            plan.iter()
                .filter(|change| change.address == address && !change.attributes.is_empty()),
        );
    }
    changes
}

/// Says why the program is to blame for an unstable plan: a value that it computes is unknown in a plan, or differs
/// from plan to plan. `None` if no value does. `changes` are one resource's changes in successive plans.
fn impurity(timeline: &Timeline<'_>, step: &Step<'_>, changes: &[&Change]) -> Option<String> {
    let (first, later) = changes.split_first()?;
    for difference in first
        .differences
        .iter()
        .filter(|difference| difference.source.is_computed_by_program())
    {
        let Difference {
            path,
            before,
            after,
            is_unknown,
            source,
        } = difference;
        let name = path.join(".");
        // A provider sees an unknown value in its own `provider` block as absent.
        if *source == Source::ProviderBlock
            && after.is_null()
            && was_applied(timeline, step, difference)
        {
            return Some(format!(
                "the provider's block gives {name} as {before} in an apply, and leaves it unknown in a plan"
            ));
        }
        if *is_unknown {
            return Some(format!(
                "the engine sends {name} as unknown on every plan, as it does for `timestamp()`"
            ));
        }
        let mut later_differences = later.iter().flat_map(|change| &change.differences);
        if let Some(next) =
            later_differences.find(|other| other.path == *path && other.after != *after)
        {
            return Some(format!(
                "the engine sends {name} as {after} on one plan and as {} on the next",
                next.after
            ));
        }
    }
    None
}

/// Whether an earlier apply of the same program sent the value that the state now has.
fn was_applied(timeline: &Timeline<'_>, step: &Step<'_>, difference: &Difference) -> bool {
    let earlier = &timeline.steps[..step.id];
    let program_since = earlier
        .iter()
        .rposition(|other| other.info.reconfigured)
        .unwrap_or(0);
    let applies = earlier[program_since..]
        .iter()
        .filter(|other| other.is(Action::Apply));
    let mut writes = applies
        .flat_map(|apply| &apply.calls)
        .filter(|call| call.write);
    !difference.before.is_null()
        && writes.any(|write| {
            wire::look_for(&difference.path, &difference.before, &write.params) == Sighting::Named
        })
}

/// Builds the `unstable-plan` violation for one planned change. `kept` are the calls of the kept changes since the last
/// apply, of which the latest that names the resource, or else the latest, is taken as the cause.
fn unstable(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    change: &Change,
    kept: &[&CallRecord],
) -> Violation {
    let entry = step.before.entry(&step.info.stack, &change.address);
    let naming_it = kept
        .iter()
        .rfind(|call| entry.is_some_and(|entry| call.names_entry(entry)));
    let cause = naming_it.or(kept.last()).copied();
    let is_imported = timeline.import_before(step).is_some();

    let mut message = format!(
        "after {}, the plan is to {} {}",
        last_event(step, cause, is_imported),
        change.kind,
        change.address
    );
    if !change.attributes.is_empty() {
        message += &format!(", for {}", change.attributes.iter().join(", "));
    }
    let mut violation = Violation::new(FindingKind::UnstablePlan, step, message)
        .on(Some(&change.address))
        .caused_by(cause);

    let detailed = detailed_changes(timeline, step, &change.address);
    violation.program_blame =
        impurity(timeline, step, &detailed).or_else(|| volatility(step, change));
    // A plan may not list a change's attributes, so take them from the first plan that does.
    let change = match detailed.first() {
        Some(with_values) if step.info.expect != Expect::Stable => with_values,
        _ => change,
    };
    violation.particulars.clone_from(&change.attributes);
    if change.kind != ChangeKind::Update {
        violation.particulars.push(format!("({})", change.kind));
    }
    if is_imported {
        violation.particulars.push("(import)".into());
    } else if step.info.upgraded {
        violation.particulars.push("(upgrade)".into());
    }
    violation.change = Some(change.clone());
    violation.at_places_of(&change.differences)
}

/// What the unstable plan came after, in words.
fn last_event(step: &Step<'_>, kept_change: Option<&CallRecord>, is_imported: bool) -> String {
    if let Some(call) = kept_change {
        format!("a kept change ({})", call.call)
    } else if let Some(call) = step.faulted_calls().next() {
        format!("an answer to {} that means the same", call.call)
    } else if is_imported {
        "an import".into()
    } else if step.info.upgraded {
        "an upgrade of the provider".into()
    } else {
        "a successful apply".into()
    }
}

/// Says why the program is to blame, if the resource calls a function such as `timestamp()`. Only histories of the
/// first release list such resources, and they lack the values that `impurity` needs.
fn volatility(step: &Step<'_>, change: &Change) -> Option<String> {
    let block = Address::parse(&change.address)?
        .block()
        .without_modules()
        .to_string();
    step.info
        .volatile
        .contains(&block)
        .then(|| "the resource uses a function whose value differs on every plan".into())
}
