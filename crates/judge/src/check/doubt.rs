//! Finds the reasons why a case tested less than it was meant to. Any one makes it inconclusive.

use itertools::Itertools;

use super::reason::Reason;
use super::timeline::{Step, Timeline};
use super::{drift, lag, residue, trial};
use crate::history::{
    CallRecord, CloudResponse, Event, Exit, Expect, ObjectReading, Phase, Presence, StepId,
};
use crate::model::{Action, FaultKind};
use crate::support::shortened;

/// The whole of a failure is in the history, and `--verbose` prints it.
const LONGEST_REASON: usize = 500;

pub(super) fn all(timeline: &Timeline<'_>) -> Vec<Reason> {
    let mut doubts: Vec<Reason> = Vec::new();
    for step in &timeline.steps {
        doubts.extend(failure(step));
        doubts.extend(idle_faults(timeline, step));
        let is_lost = |call: &&CallRecord| {
            matches!(
                call.cloud,
                CloudResponse::Unknown { .. } | CloudResponse::Forbidden { .. }
            )
        };
        if step.calls.iter().any(is_lost) {
            doubts.extend(step.failed_call().map(Reason::SandboxGap));
        }
        if step.is(Action::Plan) && step.succeeded() && step.plan().is_none() {
            doubts.push(Reason::UnreadablePlan);
        }
    }
    doubts.extend(drift::unconfirmed(timeline));
    doubts.extend(lag::idle(timeline));
    doubts.extend(residue::uncompared(timeline));
    doubts.extend(
        trial::cut_short(timeline).map(|step| Reason::CutShort(timeline.steps[step].name())),
    );
    let unreadable = |reading: &ObjectReading| {
        let Presence::Unknown(error) = reading.presence.clone() else {
            return None;
        };
        Some(Reason::UnreadableObject {
            object: reading.object.clone(),
            error,
        })
    };
    for event in timeline.events() {
        match event {
            Event::HarnessFailed { reason } => doubts.push(Reason::HarnessFailed(shortened(
                reason.lines().next().unwrap_or_default(),
                LONGEST_REASON,
            ))),
            Event::NotAdmitted { reason } => doubts.push(Reason::NotAdmitted(reason.clone())),
            Event::CloudRead(readings) => doubts.extend(readings.iter().find_map(unreadable)),
            _ => {}
        }
    }
    if !timeline
        .events()
        .any(|event| matches!(event, Event::CaseEnded))
    {
        doubts.push(Reason::Stopped);
    }
    doubts
}

/// Whether a fault, an out-of-band call or a first apply did not happen as the suite has it.
pub(super) fn did_not_run_as_written(timeline: &Timeline<'_>, step: &Step<'_>) -> bool {
    step.is_false_start() || is_failed_call(step) || !idle_faults(timeline, step).is_empty()
}

/// The first step after which state and cloud may disagree for a reason other than the provider.
pub(super) fn untrusted_from(timeline: &Timeline<'_>) -> Option<StepId> {
    let was_held_up = |step: &Step<'_>| step.exited(Exit::TimedOut) && step.hold_expired();
    // No cloud gives the guard's refusal, so a provider need not cope with it.
    let was_refused = |step: &Step<'_>| {
        step.calls
            .iter()
            .any(|call| matches!(call.cloud, CloudResponse::Forbidden { .. }))
    };
    let breaks_trust = |step: &&Step<'_>| {
        step.is_false_start()
            || died_without_fault(step)
            || was_held_up(step)
            || was_confined(step)
            || was_refused(step)
    };
    timeline
        .steps
        .iter()
        .find(breaks_trust)
        .map(|step| step.id)
        .into_iter()
        .chain(timeline.broken_at)
        .min()
}

fn was_confined(step: &Step<'_>) -> bool {
    step.outcome.is_some_and(|outcome| outcome.was_confined)
}

fn is_failed_call(step: &Step<'_>) -> bool {
    step.is(Action::Cloud) && step.info.expect == Expect::Success && step.exited(Exit::Failed)
}

/// Why the step failed, if the failure says nothing about the provider.
fn failure(step: &Step<'_>) -> Option<Reason> {
    step.outcome.filter(|outcome| !outcome.succeeded())?;
    let (action, error) = (step.info.action, step.error().to_owned());
    if was_confined(step) {
        Some(Reason::Confined { action, error })
    } else if step.info.phase == Phase::Setup {
        (action == Action::Apply).then_some(Reason::SetupFailed(error))
    } else if let Some(gap) = step.sandbox_gap() {
        Some(Reason::FailedInSandbox { action, gap })
    } else if step.is_false_start() {
        Some(Reason::FirstCommandFailed { action, error })
    } else if is_failed_call(step) {
        Some(Reason::OutOfBandFailed(error))
    } else {
        died_without_fault(step).then_some(Reason::ProcessDied(action))
    }
}

fn died_without_fault(step: &Step<'_>) -> bool {
    let died = step.exited(Exit::Killed) || step.exited(Exit::Failed) && step.provider_died();
    died && !step.is(Action::Parallel) && step.signalled_calls().next().is_none() && !step.crashed()
}

/// The step's faults that did not do what the suite meant them to.
fn idle_faults(timeline: &Timeline<'_>, step: &Step<'_>) -> Vec<Reason> {
    let all_or_none = if step.is(Action::Parallel) {
        usize::MAX
    } else {
        0
    };
    let shared = step
        .info
        .branch
        .map_or(all_or_none, |branch| branch.shared_faults);
    let mut doubts = Vec::new();
    for (index, rule) in step
        .info
        .faults
        .iter()
        .enumerate()
        .filter(|(_, rule)| !rule.is_lag())
    {
        let steps = if index < shared {
            step.group.clone()
        } else {
            step.id..step.id + 1
        };
        let mut events = timeline.steps[steps.clone()]
            .iter()
            .flat_map(|step| &step.events);
        let calls = events.clone().filter_map(|event| event.as_call());
        let fault = format!("`{}` on {} ({})", rule.kind, rule.call, rule.place);
        if events.any(|event| matches!(event, Event::HoldExpired { rule } if *rule == index)) {
            let what = match rule.kind {
                FaultKind::Barrier => "never filled",
                FaultKind::Conflict => "never had two calls in flight",
                _ => "waited for a call that never succeeded",
            };
            doubts.push(Reason::HoldExpired { fault, what });
        } else if !calls
            .clone()
            .any(|call| call.fault.as_ref().is_some_and(|fired| fired.rule == index))
        {
            if timeline.steps[steps]
                .iter()
                .flat_map(|step| &step.events)
                .any(|it| matches!(it, Event::FaultChangedNothing { rule } if *rule == index))
            {
                doubts.push(Reason::ChangedNothing(fault));
                continue;
            }
            let made = calls.map(|call| &call.call).sorted().dedup().join(", ");
            let calls = if made.is_empty() {
                "no call".into()
            } else {
                made
            };
            let caller = if index < shared {
                "branches".into()
            } else {
                step.info.action.to_string()
            };
            doubts.push(Reason::NeverFired {
                fault,
                caller,
                calls,
            });
        }
    }
    doubts
}
