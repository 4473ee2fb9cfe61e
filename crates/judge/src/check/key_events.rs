//! Selects the few events of a history that show how a finding came about.

use itertools::Itertools;

use super::finding::{KeyEvent, Violation};
use super::timeline::{Step, Timeline, Trigger};
use crate::history::{CallRecord, CloudResponse, Event, Exit, NOTABLE_SKIP, Phase, skipped};
use crate::model::Action;
use crate::support::spoken;

const MOST_CALLS: usize = 6;

pub(super) fn select(
    timeline: &Timeline<'_>,
    violation: &Violation,
    trigger: Option<Trigger<'_, '_>>,
) -> Vec<KeyEvent> {
    let own = violation.call.and_then(|id| timeline.call(id));
    let causes = trigger.into_iter().chain(own);
    let steps = causes
        .clone()
        .map(|(step, _)| step.id)
        .chain(timeline.steps[violation.step].group.clone());
    let mut key_events = Vec::new();
    for step in steps
        .chain([violation.step])
        .sorted()
        .dedup()
        .map(|id| &timeline.steps[id])
    {
        let is_relevant = |call: &&CallRecord| {
            let key = causes
                .clone()
                .any(|(at, key)| at.id == step.id && key.write && key.call == call.call);
            key || call.fault.is_some() || call.write && !call.succeeded()
        };
        let mut calls: Vec<_> = step.calls.iter().copied().filter(is_relevant).collect();
        // A lag's stale reads are many, and say little beside a write that it refused.
        let is_lagged = |call: &CallRecord| step.rule_on(call).is_some_and(|rule| rule.is_lag());
        if calls.iter().any(|call| call.write && is_lagged(call)) {
            calls.retain(|call| call.write || !is_lagged(call));
        }
        key_events.extend(
            calls
                .iter()
                .take(MOST_CALLS)
                .map(|call| key_event(step, call)),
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
    key_events.sort_by(|one, other| one.at.total_cmp(&other.at));
    key_events
}

fn key_event(step: &Step<'_>, call: &CallRecord) -> KeyEvent {
    let real = match &call.cloud {
        CloudResponse::Done { status, .. } => Some(status.to_string()),
        CloudResponse::Refused { status, code, .. } => Some(format!("{status} {code}")),
        _ => None,
    };
    let effect = call.fault.as_ref().map(|fired| fired.effect.clone());
    let response = call
        .told
        .clone()
        .or(real)
        .into_iter()
        .chain(effect)
        .join(", ");

    let rule = step.rule_on(call);
    let out_of_band = step.info.place.as_ref().filter(|_| step.is(Action::Cloud));
    let retry = if step.is_retry(call) {
        " (the SDK's retry)"
    } else {
        ""
    };
    let fault = rule.map(|rule| {
        format!(
            "{}, {}",
            if rule.is_lag() { "lag" } else { "fault" },
            rule.place
        )
    });
    let mark = fault.or(out_of_band.map(|place| format!("out of band, {place}")));
    KeyEvent {
        at: call.started,
        text: format!("{}  {response}{retry}", call.call),
        mark,
        is_settling: false,
    }
}

fn ending(step: &Step<'_>, violation: &Violation) -> Option<KeyEvent> {
    let outcome = step.outcome.filter(|_| step.runs_engine())?;
    let mut text = step.name();
    if let Some(branch) = step.info.branch {
        text += &format!(" of branch {}", branch.index + 1);
    }
    text += &match (outcome.exit, &outcome.plan) {
        (Exit::Succeeded, Some(plan)) if step.is(Action::Plan) => {
            match plan.len().max(outcome.state_changes.len()) {
                0 => " shows no change".into(),
                1 => " shows 1 change".into(),
                many => format!(" shows {many} changes"),
            }
        }
        (Exit::Succeeded, _) => " succeeded".to_owned(),
        (Exit::Failed, _) => " failed".into(),
        (Exit::Killed, _) => " was killed".into(),
        (Exit::TimedOut, _) => " timed out".into(),
    };
    let skipped = skipped(step.events.iter().copied());
    if skipped >= NOTABLE_SKIP || step.exited(Exit::TimedOut) && skipped > 0.0 {
        let is_retrying = step.exited(Exit::TimedOut)
            && step.calls.last().is_some_and(|last| step.is_retry(last));
        text += if is_retrying { ", still retrying" } else { "" };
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
