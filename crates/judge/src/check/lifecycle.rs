//! The evidence for findings that come with no fault, from an edit, an import or an upgrade.
//!
//! None of it rests on a rule of the sandbox, so it also holds on a modelled service.

use serde_json::Value;

use super::finding::{Blame, Violation};
use super::timeline::{Step, Timeline, Trigger};
use super::update::{self, name_of, shown, sighting};
use crate::history::wire::{self, Sighting};
use crate::history::{Breach, CallRecord, Change, Difference, Expect, FindingKind, Secrets};
use crate::model::Action;
use crate::support::members;

type Ruling = Option<(Blame, String)>;

pub(super) fn weigh(
    timeline: &Timeline<'_>,
    violation: &Violation,
    trigger: Option<Trigger<'_, '_>>,
) -> Ruling {
    let step = &timeline.steps[violation.step];
    let trial = timeline.history.case.trial.as_ref();
    match (violation.kind, trigger) {
        (FindingKind::Expectation, _)
            if let Some(breach) = violation
                .error
                .breach
                .filter(|_| step.is_held_to_protocol()) =>
        {
            breached(step, violation, breach)
        }
        (FindingKind::Expectation | FindingKind::Stuck, _)
            if violation.error.breach == Some(Breach::Identity) =>
        {
            breached(step, violation, Breach::Identity)
        }
        (FindingKind::Crash, Some(_)) => None,
        (FindingKind::MissedDrift, Some(_))
            if trial.is_some_and(|it| it.is_made_up) && step.is_emulated =>
        {
            let write = step.calls.iter().find(|call| call.changed_cloud())?;
            Some((
                Blame::Sandbox,
                format!(
                    "the provider sent {} to undo the change, and the emulator kept it",
                    write.call
                ),
            ))
        }
        (_, Some(_)) if trial.is_some_and(|it| it.speculative) => Some((
            Blame::Unknown,
            "the API's model does not say that such an answer means the same".into(),
        )),
        (FindingKind::UnstablePlan, Some((faulted, call))) if faulted.id == step.id => {
            provider(format!(
                "the changed answer to {} meant the same as the real one",
                call.call
            ))
        }
        (_, Some(_)) => None,
        (FindingKind::Crash, None) => {
            crash(step).filter(|_| edits(timeline, step).next().is_some())
        }
        (FindingKind::UnstablePlan, None) => unstable(timeline, step, violation.change.as_ref()?),
        (FindingKind::Expectation, None)
            if step.info.upgraded && step.info.expect == Expect::Stable =>
        {
            let is_alone = step.calls.iter().all(|call| {
                call.succeeded()
                    || !call.write && call.was_given(crate::vocabulary::ErrorClass::NotFound)
            });
            provider(
                "no call failed, and it cannot plan the state that the old provider wrote".into(),
            )
            .filter(|_| is_alone)
        }
        _ => None,
    }
}

fn provider(reason: String) -> Ruling {
    Some((Blame::Provider, reason))
}

/// The steps so far that edited this step's program.
pub(super) fn edits<'t, 'a>(
    timeline: &'t Timeline<'a>,
    step: &Step<'_>,
) -> impl DoubleEndedIterator<Item = &'t Step<'a>> {
    let earlier = timeline.steps[..=step.id].iter();
    earlier.filter(|it| it.info.stack == step.info.stack && !it.info.edited.is_empty())
}

fn breached(step: &Step<'_>, violation: &Violation, breach: Breach) -> Ruling {
    match breach {
        Breach::InconsistentPlan | Breach::InvalidPlan | Breach::Conversion | Breach::Identity => {
            provider(
                "the error says that it broke the plugin protocol, whatever the cloud answered"
                    .into(),
            )
        }
        Breach::InconsistentResult | Breach::InvalidResult => {
            let name = violation.error.nulled.as_ref()?;
            let Some(write) = step
                .calls
                .iter()
                .rfind(|call| call.write && wire::has_member(name, &call.params))
            else {
                let reason =
                    format!("it never sent the empty {name}, so no cloud could have returned it");
                return provider(reason).filter(|_| violation.error.was_empty);
            };
            let mut answers = step
                .calls
                .iter()
                .filter(|call| call.id >= write.id)
                .filter_map(|call| call.answer());
            (step.is_emulated && !answers.any(|it| wire::has_member(name, it))).then(|| {
                (
                    Blame::Sandbox,
                    format!(
                        "{} sent {name}, and no answer of the emulator returns it",
                        write.call
                    ),
                )
            })
        }
    }
}

fn crash(step: &Step<'_>) -> Ruling {
    let site = step.outcome?.panic_site.as_ref()?;
    let is_its_own = |call: &&CallRecord| {
        step.work()
            .iter()
            .any(|work| !work.completed && work.spans(call.started))
    };
    let has_answer = step.work().is_empty() || step.calls.iter().any(is_its_own);
    provider("it panicked on a value of the program, and not on an answer of the cloud".into())
        .filter(|_| site.is_on_null || site.is_in_planning || !has_answer && !site.is_in_sdk)
}

fn unstable(timeline: &Timeline<'_>, step: &Step<'_>, change: &Change) -> Ruling {
    if step.info.expect == Expect::Stable && step.info.upgraded {
        return upgraded(timeline, step, change);
    }
    if let Some(import) = import_before(timeline, step) {
        let (it, read) = change
            .differences
            .iter()
            .find_map(|it| Some((it, returned(import, step, it)?)))?;
        let (name, value) = (name_of(&it.path), shown(&it.after));
        return provider(format!(
            "{} gave it {name} as {value}, and the imported state does not have that",
            read.call
        ));
    }
    let edit = edits(timeline, step).next_back()?;
    let updates = update::all(timeline);
    let mut own = updates
        .iter()
        .filter(|it| (edit.id..step.id).contains(&it.step.id) && it.address == change.address);
    if let Some(update) = own.next_back() {
        let remains = |old: &&Difference| {
            change
                .differences
                .iter()
                .any(|it| it.path == old.path && it.after == old.after)
        };
        let rulings = update
            .differences
            .iter()
            .filter(remains)
            .map(|it| update.blame(it));
        // One value that the emulator did not follow is enough to make the plan.
        return rulings
            .min_by_key(|(blame, _)| (*blame != Blame::Sandbox, *blame != Blame::Unknown));
    }
    let writes = || {
        timeline.steps[edit.id..step.id]
            .iter()
            .flat_map(|it| &it.calls)
            .filter(|call| call.write)
    };
    let has_empty_item = |call: &CallRecord| {
        members(&call.params)
            .iter()
            .any(|(_, it)| it.as_array().is_some_and(|all| all.contains(&"".into())))
    };
    // Some lists are sent with one call for each item.
    let is_empty_turn = |call: &CallRecord| {
        let mut own = call
            .params
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| *value == "");
        own.any(|(name, _)| {
            writes().any(|other| {
                other.call == call.call
                    && other.params[name].as_str().is_some_and(|it| !it.is_empty())
            })
        })
    };
    let is_dropped = |it: &&Difference| {
        it.after == ""
            && match &it.path[..] {
                [.., index] if index.parse::<usize>().is_ok() => !writes().any(|call| {
                    has_empty_item(call)
                        || is_empty_turn(call)
                        || wire::look_for(&it.path, &it.after, &call.params) == Sighting::Named
                }),
                [_, _] => {
                    it.before.is_null()
                        && !writes().any(|call| wire::mentions(&it.path, &call.params))
                }
                _ => false,
            }
    };
    let element = change.differences.iter().find(is_dropped)?;
    provider(format!(
        "it never sent the empty element of {}, so no cloud could have returned it",
        name_of(&element.path)
    ))
}

/// A value that the old provider never sent is the cloud's default, and an emulator may lack that or get it wrong.
fn upgraded(timeline: &Timeline<'_>, plan: &Step<'_>, change: &Change) -> Ruling {
    if plan.info.targeted || !plan.is_emulated {
        return provider(
            "the state that the old provider wrote gives the new one this plan".into(),
        );
    }
    if let Some((it, read)) = change
        .differences
        .iter()
        .find_map(|it| Some((it, returned(plan, plan, it)?)))
    {
        return provider(format!(
            "{} gave it {} as {}, and it plans to set that",
            read.call,
            name_of(&it.path),
            shown(&it.after)
        ));
    }
    let apply = timeline
        .steps
        .get(plan.id + 1)
        .filter(|it| it.is(Action::Apply) && it.succeeded())?;
    let work = apply.work_on(Some(&change.address))?;
    Some(
        match apply
            .calls
            .iter()
            .find(|call| call.write && work.spans(call.started))
        {
            Some(write) => (
                Blame::Sandbox,
                format!(
                    "{} sets what the old provider left to the emulator's default",
                    write.call
                ),
            ),
            None => (
                Blame::Provider,
                "the planned update makes no write, so it is only about the old provider's state"
                    .into(),
            ),
        },
    )
}

/// The import whose result this plan is held to.
pub(super) fn import_before<'t, 'a>(
    timeline: &'t Timeline<'a>,
    plan: &Step<'_>,
) -> Option<&'t Step<'a>> {
    let last = timeline.steps[..plan.id]
        .iter()
        .rfind(|it| it.runs_engine() && it.info.stack == plan.info.stack);
    last.filter(|it| it.is(Action::Import) && plan.info.expect == Expect::Stable)
}

/// The read that gave the provider the value which the plan is to set.
pub(super) fn returned<'a>(
    import: &Step<'a>,
    plan: &Step<'a>,
    difference: &Difference,
) -> Option<&'a CallRecord> {
    // An emulator gives back secrets that the real cloud keeps to itself.
    if plan.is_emulated && difference.after.as_str().is_some_and(Secrets::is_stand_in) {
        return None;
    }
    let has =
        |answer: &Value| sighting(&difference.path, &difference.after, answer) == Sighting::Named;
    let is_own = |call: &&CallRecord| {
        import
            .calls
            .iter()
            .any(|it| it.call == call.call && it.params == call.params)
    };
    plan.calls
        .iter()
        .copied()
        .filter(is_own)
        .find(|call| call.answer().is_some_and(has))
}
