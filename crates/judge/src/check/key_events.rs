//! Selects the few events of a history that show how a finding came about.

use itertools::Itertools;

use super::finding::KeyEvent;
use super::timeline::{CallInStep, Step, Timeline};
use super::violation::Violation;
use crate::history::{
    CallRecord, CloudResponse, Event, Exit, NOTABLE_SKIP, Outcome, Phase, skipped,
};
use crate::model::Action;
use crate::support::{counted, spoken};

/// The most calls that a finding's timeline shows for one step.
const MOST_CALLS: usize = 6;

/// Builds a finding's timeline, in order of time. It has the notable calls and the end of each step that is involved:
/// the violation's step, the steps that ran beside it, and those of the calls that caused the violation.
pub(super) fn select(
    timeline: &Timeline<'_>,
    violation: &Violation,
    trigger: Option<CallInStep<'_, '_>>,
) -> Vec<KeyEvent> {
    let violating = violation.call.and_then(|id| timeline.call(id));
    let causes = trigger.into_iter().chain(violating).collect_vec();
    let mut step_ids = vec![violation.step];
    step_ids.extend(causes.iter().map(|cause| cause.step.id));
    step_ids.extend(timeline.steps[violation.step].group.clone());

    let mut key_events = Vec::new();
    for id in step_ids.into_iter().sorted().dedup() {
        let step = &timeline.steps[id];
        let calls = telling_calls(step, &causes);
        key_events.extend(
            calls
                .iter()
                .take(MOST_CALLS)
                .map(|call| call_event(step, call)),
        );
        if let Some(next) = calls.get(MOST_CALLS) {
            let text = format!("and {} more like these", calls.len() - MOST_CALLS);
            key_events.push(KeyEvent {
                at: next.started,
                text,
                mark: None,
                is_settling: false,
            });
        }
        key_events.extend(ending(step, violation));
    }
    key_events.sort_by(|first, second| first.at.total_cmp(&second.at));
    key_events
}

/// The step's faulted calls, its failed writes, and each attempt at a write that caused the finding.
fn telling_calls<'a>(step: &Step<'a>, causes: &[CallInStep<'_, '_>]) -> Vec<&'a CallRecord> {
    let mut calls = step.calls.clone();
    calls.retain(|call| {
        let is_like_cause = causes.iter().any(|cause| {
            cause.step.id == step.id && cause.call.write && cause.call.call == call.call
        });
        is_like_cause || call.fault.is_some() || call.write && !call.succeeded()
    });
    // A lag causes many stale reads. Leave them out if it also hit a write, which says more.
    if calls.iter().any(|call| call.write && step.is_lagged(call)) {
        calls.retain(|call| call.write || !step.is_lagged(call));
    }
    calls
}

/// Describes one call for the timeline: its response, what a fault did to it, and the suite's line that caused that.
fn call_event(step: &Step<'_>, call: &CallRecord) -> KeyEvent {
    let clouds_own = match &call.cloud {
        CloudResponse::Done { status, .. } => Some(status.to_string()),
        CloudResponse::Refused { status, code, .. } => Some(format!("{status} {code}")),
        _ => None,
    };
    let effect = call.fault.as_ref().map(|fired| fired.effect.clone());
    let response = call
        .told
        .clone()
        .or(clouds_own)
        .into_iter()
        .chain(effect)
        .join(", ");
    let retry = if step.is_retry(call) {
        " (the SDK's retry)"
    } else {
        ""
    };
    let mark = match (step.rule_on(call), &step.info.place) {
        (Some(rule), _) if rule.is_lag() => Some(format!("lag, {}", rule.place)),
        (Some(rule), _) => Some(format!("fault, {}", rule.place)),
        (None, Some(place)) if step.is(Action::Cloud) => Some(format!("out of band, {place}")),
        (None, _) => None,
    };
    KeyEvent {
        at: call.started,
        text: format!("{}  {response}{retry}", call.call),
        mark,
        is_settling: false,
    }
}

/// The event that says how a step's command ended, with any notable wait, whether the violation's resource went
/// unsaved, and whether the state is still locked. `None` if the step runs no command or has not ended.
fn ending(step: &Step<'_>, violation: &Violation) -> Option<KeyEvent> {
    if !step.runs_engine() {
        return None;
    }
    let mut text = step.name();
    if let Some(branch) = step.info.branch {
        text += &format!(" of branch {}", branch.index + 1);
    }
    text += &format!(" {}", exit_in_words(step, step.outcome?));

    let skipped = skipped(step.events.iter().copied());
    let timed_out = step.exited(Exit::TimedOut);
    if skipped >= NOTABLE_SKIP || timed_out && skipped > 0.0 {
        if timed_out && step.calls.last().is_some_and(|last| step.is_retry(last)) {
            text += ", still retrying";
        }
        text += &format!(
            " after {} ({} real)",
            spoken(step.duration()),
            spoken(step.duration() - skipped)
        );
    }
    if let Some(address) = &violation.resource
        && step.is(Action::Apply)
        && step.info.stack == violation.stack
        && step.after.entry(&violation.stack, address).is_none()
    {
        text += &format!("; {address} was not saved");
    }
    if step
        .events
        .iter()
        .any(|event| matches!(event, Event::LockLeft))
    {
        text += "; the state is still locked";
    }
    Some(KeyEvent {
        at: step.ended,
        text,
        mark: None,
        is_settling: step.info.phase == Phase::Settle,
    })
}

/// Says how a command ended, as in "was killed" or "shows 2 changes".
fn exit_in_words(step: &Step<'_>, outcome: &Outcome) -> String {
    match (outcome.exit, &outcome.plan) {
        (Exit::Succeeded, Some(plan)) if step.is(Action::Plan) => {
            match plan.len().max(outcome.state_changes.len()) {
                0 => "shows no change".into(),
                count => format!("shows {}", counted(count, "change")),
            }
        }
        (Exit::Succeeded, _) => "succeeded".into(),
        (Exit::Failed, _) => "failed".into(),
        (Exit::Killed, _) => "was killed".into(),
        (Exit::TimedOut, _) => "timed out".into(),
    }
}
