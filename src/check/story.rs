//! The few moments of a history that tell how a finding came about.

use super::blame::Trigger;
use super::finding::{Moment, Suspect};
use super::timeline::{Step, Timeline};
use crate::history::{CallRecord, CloudResponse, Event, Exit, Phase};
use crate::model::Action;
use itertools::Itertools;

const MOST_CALLS: usize = 6;

pub(super) fn tell(timeline: &Timeline<'_>, of: &Suspect, trigger: Option<Trigger<'_, '_>>) -> Vec<Moment> {
    let own = of.call.and_then(|id| timeline.call(id));
    let causes = trigger.into_iter().chain(own);
    let steps = causes.clone().map(|(step, _)| step.id).chain(timeline.steps[of.step].group.clone());
    let mut moments = Vec::new();
    for step in steps.chain([of.step]).sorted().dedup().map(|id| &timeline.steps[id]) {
        let is_telling = |call: &&CallRecord| {
            let key = causes.clone().any(|(at, key)| at.id == step.id && key.write && key.call == call.call);
            key || call.fault.is_some() || call.write && !call.succeeded()
        };
        let mut calls: Vec<_> = step.calls.iter().copied().filter(is_telling).collect();
        // A lag's stale reads are many, and say little beside a write that it refused.
        let is_lagged = |call: &CallRecord| step.rule_on(call).is_some_and(|rule| rule.is_lag());
        if calls.iter().any(|call| call.write && is_lagged(call)) {
            calls.retain(|call| call.write || !is_lagged(call));
        }
        moments.extend(calls.iter().take(MOST_CALLS).map(|call| moment(step, call)));
        if let Some(next) = calls.get(MOST_CALLS) {
            let text = format!("and {} more like these", calls.len() - MOST_CALLS);
            moments.push(Moment { at: next.started, text, mark: None, is_settling: false });
        }
        moments.extend(ending(step, of));
    }
    moments.sort_by(|one, other| one.at.total_cmp(&other.at));
    moments
}

fn moment(step: &Step<'_>, call: &CallRecord) -> Moment {
    let real = match &call.cloud {
        CloudResponse::Done { status, .. } => Some(status.to_string()),
        CloudResponse::Refused { status, code, .. } => Some(format!("{status} {code}")),
        _ => None,
    };
    let effect = call.fault.as_ref().map(|fired| fired.effect.clone());
    let response = call.told.clone().or(real).into_iter().chain(effect).join(", ");
    let is_retry = step.calls.iter().any(|c| c.id < call.id && c.shares_invocation(call));
    let rule = step.rule_on(call);
    let out_of_band = step.info.place.as_ref().filter(|_| step.is(Action::Cloud));
    let retry = if is_retry { " (the SDK's retry)" } else { "" };
    let fault = rule.map(|rule| format!("{}, {}", if rule.is_lag() { "lag" } else { "fault" }, rule.place));
    let mark = fault.or(out_of_band.map(|place| format!("out of band, {place}")));
    Moment { at: call.started, text: format!("{}  {response}{retry}", call.call), mark, is_settling: false }
}

fn ending(step: &Step<'_>, suspect: &Suspect) -> Option<Moment> {
    let outcome = step.outcome.filter(|_| step.runs_engine())?;
    let mut text = step.name();
    if let Some(branch) = step.info.branch {
        text += &format!(" of branch {}", branch.index + 1);
    }
    text += &match (outcome.exit, &outcome.plan) {
        (Exit::Succeeded, Some(plan)) if step.is(Action::Plan) => match plan.len() {
            0 => " shows no change".into(),
            1 => " shows 1 change".into(),
            many => format!(" shows {many} changes"),
        },
        (Exit::Succeeded, _) => " succeeded".to_owned(),
        (Exit::Failed, _) => " failed".into(),
        (Exit::Killed, _) => " was killed".into(),
        (Exit::TimedOut, _) => " timed out".into(),
    };
    if let Some(address) = &suspect.resource
        && step.is(Action::Apply)
        && step.info.stack == suspect.stack
        && step.after.entry(&suspect.stack, address).is_none()
    {
        text += &format!("; {address} was not saved");
    }
    if step.events.iter().any(|event| matches!(event, Event::LockLeft)) {
        text += "; the state is still locked";
    }
    Some(Moment { at: step.ended, text, mark: None, is_settling: step.info.phase == Phase::Settle })
}
