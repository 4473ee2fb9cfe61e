//! Reasons why a case shows less than it set out to: each makes it inconclusive.

use std::collections::BTreeSet;

use super::timeline::{Step, Timeline};
use super::{drift, lag, trial};
use crate::history::{CloudResponse, Event, Exit, Expect, Phase, Presence, StepId};
use crate::model::Action;

pub(super) fn all(timeline: &Timeline<'_>) -> Vec<String> {
    let mut doubts: Vec<String> = Vec::new();
    for step in &timeline.steps {
        doubts.extend(failure(step));
        doubts.extend(idle_faults(step));
        if step
            .calls
            .iter()
            .any(|call| matches!(call.cloud, CloudResponse::Unknown { .. } | CloudResponse::Forbidden { .. }))
        {
            doubts.extend(step.failed_call());
        }
        if step.is(Action::Plan)
            && step.outcome.is_some_and(|ended| ended.succeeded() && ended.plan.is_none())
        {
            doubts.push("a plan succeeded, and its changes could not be read".into());
        }
    }
    doubts.extend(drift::unconfirmed(timeline));
    doubts.extend(lag::idle(timeline));
    doubts.extend(trial::cut_short(timeline).map(|step| {
        format!("the provider was still waiting when {} was cut short", timeline.steps[step].name())
    }));
    for event in timeline.events() {
        match event {
            Event::HarnessFailed { reason } => doubts.push(reason.clone()),
            Event::CloudRead(readings) => {
                doubts.extend(readings.iter().find_map(|seen| match &seen.presence {
                    Presence::Unknown(reason) => Some(format!("{} could not be read: {reason}", seen.object)),
                    _ => None,
                }))
            }
            _ => {}
        }
    }
    if !timeline.events().any(|event| matches!(event, Event::CaseEnded)) {
        doubts.push("the run stopped before the case had ended".into());
    }
    doubts
}

/// Whether a fault, an out-of-band call or a first apply did not happen as the suite has it.
pub(super) fn left_the_script(step: &Step<'_>) -> bool {
    step.is_false_start() || is_failed_call(step) || !idle_faults(step).is_empty()
}

/// The step from which state and cloud may be in disorder through no fault of the provider's.
pub(super) fn spoiled_from(timeline: &Timeline<'_>) -> Option<StepId> {
    let spoils = |step: &&Step<'_>| {
        step.is_false_start()
            || was_killed_by_another(step)
            || step.exited(Exit::TimedOut) && step.hold_expired()
    };
    timeline.steps.iter().find(spoils).map(|step| step.id).into_iter().chain(timeline.broken_at).min()
}

fn is_failed_call(step: &Step<'_>) -> bool {
    step.is(Action::Cloud) && step.info.expect == Expect::Success && step.exited(Exit::Failed)
}

/// A failure that says nothing about the provider.
fn failure(step: &Step<'_>) -> Option<String> {
    step.outcome.filter(|outcome| !outcome.succeeded())?;
    let (action, error) = (step.info.action, step.error());
    if step.info.phase == Phase::Setup {
        (action == Action::Apply).then(|| format!("the setup program failed: {error}"))
    } else if let Some(gap) = step.sandbox_gap() {
        Some(format!("{action} failed, and {gap}"))
    } else if step.is_false_start() {
        Some(format!("the first {action} failed with no fault, and no `expect` says that it should: {error}"))
    } else if is_failed_call(step) {
        Some(format!("the out-of-band call failed: {error}"))
    } else if was_killed_by_another(step) {
        Some(format!("a process died during {action}, and no fault killed it; is the machine out of memory?"))
    } else {
        None
    }
}

fn was_killed_by_another(step: &Step<'_>) -> bool {
    let died = step.exited(Exit::Killed) || step.exited(Exit::Failed) && provider_died(step);
    died && !step.is(Action::Parallel) && step.signalled_calls().next().is_none() && !step.panicked()
}

pub(super) fn provider_died(step: &Step<'_>) -> bool {
    step.outcome.is_some_and(|outcome| outcome.provider_died)
}

fn idle_faults(step: &Step<'_>) -> Vec<String> {
    let shared = step
        .info
        .branch
        .map_or(if step.is(Action::Parallel) { usize::MAX } else { 0 }, |branch| branch.shared_faults);
    let mut doubts = Vec::new();
    for (index, rule) in step.info.faults.iter().enumerate().filter(|(_, rule)| !rule.is_lag()) {
        let events = if index < shared { &step.group_events } else { &step.events };
        let calls = || {
            events
                .iter()
                .filter_map(|event| if let Event::CallEnded(call) = event { Some(call) } else { None })
        };
        let what = format!("`{}` on {} ({})", rule.kind, rule.call, rule.place);
        if events.iter().any(|event| matches!(event, Event::HoldExpired { rule } if *rule == index)) {
            doubts.push(match rule.kind.as_str() {
                "barrier" => format!("the fault {what} never filled"),
                "conflict" => format!("the fault {what} never had two calls in flight"),
                _ => format!("the fault {what} waited for a call that never succeeded"),
            });
        } else if !calls().any(|call| call.fault.as_ref().is_some_and(|fired| fired.rule == index)) {
            let made: BTreeSet<_> = calls().map(|call| call.call.as_str()).collect();
            let made = if made.is_empty() { "no call".to_owned() } else { Vec::from_iter(made).join(", ") };
            let whose = if index < shared { "branches".to_owned() } else { step.info.action.to_string() };
            doubts.push(format!("the fault {what} never fired; the {whose} made {made}"));
        }
    }
    doubts
}
