//! `unstable-plan`: after a good apply, and any kept change, there is nothing to do.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::finding::Violation;
use super::lifecycle;
use super::misled::{MisledAbout, was_misled};
use super::timeline::{Step, Timeline};
use crate::history::wire::{self, Sighting};
use crate::history::{
    CallRecord, Change, ChangeKind, Difference, Expect, FindingKind, Phase, Source, Work,
};
use crate::model::{Action, Address};

/// A stack whose plan must be empty.
#[derive(Default)]
struct Settled<'a> {
    /// The kept changes since its apply.
    kept: Vec<&'a CallRecord>,
    /// An apply that had a target, or did not refresh, answers only for its own work.
    only: Option<&'a [Work]>,
}

static WHOLE: Settled<'static> = Settled {
    kept: Vec::new(),
    only: None,
};

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut settled: HashMap<&str, Settled<'_>> = HashMap::new();
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline.judged() {
        let stack = step.info.stack.as_str();
        if step.is(Action::Cloud) && step.changed_cloud() {
            match step.info.keep {
                true => settled
                    .values_mut()
                    .for_each(|stack| stack.kept.extend(&step.calls)),
                false => settled.clear(),
            }
        }
        if !step.runs_engine() {
            continue;
        }
        if step.info.reconfigured {
            settled.remove(stack);
        }
        let promised = step
            .plan()
            .filter(|_| step.info.expect == Expect::Stable && step.succeeded())
            .map(|it| (&WHOLE, it));
        if let Some((Settled { kept, only }, plan)) =
            promised.or(settled.get(stack).zip(step.plain_plan()))
        {
            let plan = as_readable(timeline, step, plan);
            let is_due = |change: &&Change| {
                only.is_none_or(|work| work.iter().any(|it| it.address == change.address))
            };
            let new = plan
                .iter()
                .filter(is_due)
                .filter(|change| reported.insert((stack, change.address.clone())));
            // A change that only follows another is listed under it, so that one must come first.
            let new = new.sorted_by_key(|change| change.follows.is_some());
            found.extend(new.map(|change| unstable(timeline, step, change, kept)));
        }
        let was_settled = settled.contains_key(stack);
        if step.changed_cloud() {
            settled.clear();
        }
        match step.info.action {
            Action::Apply if is_whole(timeline, step, was_settled) => {
                drop(settled.insert(stack, Settled::default()))
            }
            Action::Apply if is_partial(timeline, step) => drop(settled.insert(
                stack,
                Settled {
                    kept: Vec::new(),
                    only: Some(step.work()),
                },
            )),
            Action::Plan => {}
            Action::Refresh if step.succeeded() && !step.was_faulted() => {}
            _ => drop(settled.remove(stack)),
        }
    }
    found
}

/// The plan's changes. After an import, those are left out that only set what no read returns.
fn as_readable(timeline: &Timeline<'_>, step: &Step<'_>, plan: &[Change]) -> Vec<Change> {
    let Some(import) = lifecycle::import_before(timeline, step) else {
        return plan.to_vec();
    };
    let readable = |change: &Change| {
        let mut change = change.clone();
        change
            .differences
            .retain(|it| lifecycle::returned(import, step, it).is_some());
        change
            .attributes
            .retain(|name| change.differences.iter().any(|it| it.path[0] == *name));
        let is_about_values = matches!(change.kind, ChangeKind::Update | ChangeKind::Replace);
        (!is_about_values || !change.attributes.is_empty()).then_some(change)
    };
    plan.iter().filter_map(readable).collect()
}

/// Whether an apply did all that there was to do, as far as it could know.
fn is_whole(timeline: &Timeline<'_>, apply: &Step<'_>, was_settled: bool) -> bool {
    let planner = apply
        .info
        .saved_plan
        .and_then(|id| timeline.steps.get(id))
        .unwrap_or(apply);
    let between = timeline
        .steps
        .get(planner.id + 1..apply.id)
        .unwrap_or_default();
    // A response that hid an out-of-band change from the plan leaves that change for the next one.
    let misled =
        was_misled(timeline, MisledAbout::Refresh(planner)) && !(was_settled || planner.is_first);
    let mut beside = timeline.steps[apply.group.clone()]
        .iter()
        .filter(|step| step.id != apply.id);
    apply.succeeded()
        && !beside.any(|step| {
            step.changed_cloud() || step.info.stack == apply.info.stack && step.runs_engine()
        })
        && !(planner.info.targeted || misled)
        && between
            .iter()
            .all(|step| !step.changed_cloud() && !step.info.reconfigured)
}

/// Whether an apply did a part of what there was to do, on a state that nothing can have made untrue.
fn is_partial(timeline: &Timeline<'_>, apply: &Step<'_>) -> bool {
    let is_plain = |step: &Step<'_>| {
        let is_own = step.runs_engine() && step.info.stack == apply.info.stack && step.succeeded();
        !step.was_faulted()
            && !step.is_concurrent()
            && (is_own || !step.changed_cloud() || step.info.phase == Phase::Setup)
    };
    apply.info.targeted && apply.succeeded() && timeline.steps[..=apply.id].iter().all(is_plain)
}

/// The same change in this plan and the later ones of the same program, wherever its values were looked up.
fn sightings<'a>(timeline: &Timeline<'a>, step: &Step<'_>, change: &Change) -> Vec<&'a Change> {
    let later = timeline.steps[step.id..]
        .iter()
        .filter(|it| it.runs_engine() && it.info.stack == step.info.stack);
    let plans = later
        .take_while(|it| it.id == step.id || !it.info.reconfigured)
        .filter_map(Step::plain_plan);
    plans
        .flatten()
        .filter(|it| it.address == change.address && !it.attributes.is_empty())
        .collect()
}

/// Says how the engine's own input to the provider differs from plan to plan, if it does.
fn impurity(timeline: &Timeline<'_>, step: &Step<'_>, sightings: &[&Change]) -> Option<String> {
    let (first, later) = sightings.split_first()?;
    let earlier = &timeline.steps[..step.id];
    let same_program = &earlier[earlier
        .iter()
        .rposition(|it| it.info.reconfigured)
        .unwrap_or(0)..];
    let writes = same_program
        .iter()
        .filter(|it| it.is(Action::Apply))
        .flat_map(|it| &it.calls)
        .filter(|call| call.write);
    for Difference {
        path,
        before,
        after,
        is_unknown,
        source,
    } in first
        .differences
        .iter()
        .filter(|it| it.source != Source::Fixed)
    {
        let name = path.join(".");
        // A provider sees an unknown setting of its own as absent.
        let was_sent = || {
            writes
                .clone()
                .any(|call| wire::look_for(path, before, &call.params) == Sighting::Named)
        };
        if *source == Source::ProviderBlock && after.is_null() && !before.is_null() && was_sent() {
            let given = format!("the provider's block gives {name} as {before} in an apply");
            return Some(format!("{given}, and leaves it unknown in a plan"));
        }
        if *is_unknown {
            return Some(format!(
                "the engine sends {name} as unknown on every plan, as it does for `timestamp()`"
            ));
        }
        let mut others = later.iter().flat_map(|it| &it.differences);
        if let Some(Difference { after: next, .. }) =
            others.find(|it| it.path == *path && it.after != *after)
        {
            return Some(format!(
                "the engine sends {name} as {after} on one plan and as {next} on the next"
            ));
        }
    }
    None
}

fn unstable(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    change: &Change,
    kept: &[&CallRecord],
) -> Violation {
    let entry = step.before.entry(&step.info.stack, &change.address);
    let cause = kept
        .iter()
        .rev()
        .find(|call| entry.is_some_and(|entry| call.names_entry(entry)))
        .or(kept.last());
    let is_imported = lifecycle::import_before(timeline, step).is_some();
    let last = match step.faulted_calls().next() {
        Some(call) => format!("an answer to {} that means the same", call.call),
        None if is_imported => "an import".into(),
        None if step.info.upgraded => "an upgrade of the provider".into(),
        None => "a successful apply".into(),
    };
    let since = cause.map_or(last, |call| format!("a kept change ({})", call.call));
    let mut message = format!(
        "after {since}, the plan is to {} {}",
        change.kind, change.address
    );
    if !change.attributes.is_empty() {
        message += &format!(", for {}", change.attributes.join(", "));
    }
    let block = Address::parse(&change.address)
        .map(|address| address.block().without_modules().to_string());
    let is_volatile = block.is_some_and(|block| step.info.volatile.contains(&block));
    let sightings = sightings(timeline, step, change);
    let program_blame = impurity(timeline, step, &sightings).or_else(|| {
        is_volatile.then(|| "the resource uses a function whose value differs on every plan".into())
    });
    let change = sightings
        .first()
        .copied()
        .filter(|_| step.info.expect != Expect::Stable)
        .unwrap_or(change);
    let action = (change.kind != ChangeKind::Update).then(|| format!("({})", change.kind));
    let after = if is_imported {
        Some("(import)")
    } else {
        step.info.upgraded.then_some("(upgrade)")
    };
    let particulars = change
        .attributes
        .iter()
        .cloned()
        .chain(action)
        .chain(after.map(Into::into))
        .collect();
    let violation =
        Violation::new(FindingKind::UnstablePlan, step, message).on(Some(&change.address));
    Violation {
        program_blame,
        particulars,
        change: Some(change.clone()),
        ..violation.caused_by(cause.copied())
    }
}
