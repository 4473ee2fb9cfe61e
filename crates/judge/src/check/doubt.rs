//! Finds the reasons why a case tested less than it was meant to. Any one of them makes the case inconclusive.
//!
//! A fault is *idle* if it did not act: it matched no call, changed nothing, or held a call for others that never came.
//! A *false start* is a program's first run that fails with no fault and no `expect`.

use itertools::Itertools;

use super::reason::Reason;
use super::timeline::{Step, Timeline};
use super::{drift, lag, residue, trial};
use crate::history::{
    CallRecord, CloudResponse, Event, Exit, Expect, FaultInfo, ObjectReading, Phase, Presence,
    StepId,
};
use crate::model::{Action, FaultKind};
use crate::support::shortened;

/// The message of a harness failure is cut to this length. The history has the whole message, which `--verbose` prints.
const LONGEST_REASON: usize = 500;

/// Lists the case's doubts, which are the reasons to call it inconclusive. A reason may be listed more than once.
pub(super) fn all(timeline: &Timeline<'_>) -> Vec<Reason> {
    let mut doubts: Vec<Reason> = Vec::new();
    for step in &timeline.steps {
        doubts.extend(failure(step));
        doubts.extend(idle_faults(timeline, step));
        if let Some(call) = step.calls.iter().find(|call| is_guarded(call)) {
            doubts.extend(call.cloud.failure(&call.call).map(Reason::Guarded));
        } else if step.calls.iter().any(|call| is_lost(call)) {
            doubts.extend(step.unserved_call().map(Reason::SandboxGap));
        }
        if step.is(Action::Plan) && step.succeeded() && step.plan().is_none() {
            doubts.push(Reason::UnreadablePlan);
        }
    }
    doubts.extend(drift::unconfirmed(timeline));
    doubts.extend(lag::idle(timeline));
    doubts.extend(residue::uncompared(timeline));
    if let Some(step) = trial::cut_short(timeline) {
        doubts.push(Reason::CutShort(timeline.steps[step].name()));
    }
    doubts.extend(timeline.events().filter_map(doubt_in_event));
    if !timeline
        .events()
        .any(|event| matches!(event, Event::CaseEnded))
    {
        doubts.push(Reason::Stopped);
    }
    doubts
}

/// The reason that one event gives to call the case inconclusive, if it gives any.
fn doubt_in_event(event: &Event) -> Option<Reason> {
    match event {
        Event::HarnessFailed { reason } => {
            let first_line = reason.lines().next().unwrap_or_default();
            Some(Reason::HarnessFailed(shortened(first_line, LONGEST_REASON)))
        }
        Event::NotAdmitted { reason } => Some(Reason::NotAdmitted(reason.clone())),
        Event::CloudRead(readings) => readings.iter().find_map(unreadable_object),
        _ => None,
    }
}

/// The reason to report if the harness failed to read an object from the cloud.
fn unreadable_object(reading: &ObjectReading) -> Option<Reason> {
    let Presence::Unknown(error) = &reading.presence else {
        return None;
    };
    Some(Reason::UnreadableObject {
        object: reading.object.clone(),
        error: error.clone(),
    })
}

/// Whether the step went otherwise than the suite assumes: a fault did not act, or an out-of-band call or the program's
/// first run failed unexpectedly.
pub(super) fn did_not_run_as_written(timeline: &Timeline<'_>, step: &Step<'_>) -> bool {
    step.is_false_start()
        || is_failed_out_of_band_call(step)
        || !idle_faults(timeline, step).is_empty()
}

/// The first step after which state and cloud may disagree for a reason other than the provider.
pub(super) fn untrusted_from(timeline: &Timeline<'_>) -> Option<StepId> {
    let first = timeline
        .steps
        .iter()
        .find(|step| breaks_trust(step))
        .map(|step| step.id);
    first.into_iter().chain(timeline.broken_at).min()
}

/// Whether something other than the provider or a fault disrupted the step, so that findings from this step on cannot
/// be trusted. Examples are a process that died by itself, and a call that the guard refused.
fn breaks_trust(step: &Step<'_>) -> bool {
    let was_held_up = step.exited(Exit::TimedOut) && step.hold_expired();
    // No cloud gives the guard's refusal, so a provider need not cope with it.
    let was_guarded = step.calls.iter().any(|call| is_guarded(call));
    step.is_false_start()
        || died_without_fault(step)
        || was_held_up
        || was_confined(step)
        || was_guarded
}

/// Whether the cloud could not be reached or broke off, so that the call's outcome is unknown.
fn is_lost(call: &CallRecord) -> bool {
    matches!(call.cloud, CloudResponse::Unknown { .. })
}

fn is_guarded(call: &CallRecord) -> bool {
    matches!(call.cloud, CloudResponse::Forbidden { .. })
}

fn was_confined(step: &Step<'_>) -> bool {
    step.outcome.is_some_and(|outcome| outcome.was_confined)
}

fn is_failed_out_of_band_call(step: &Step<'_>) -> bool {
    step.is(Action::Cloud) && step.info.expect == Expect::Success && step.exited(Exit::Failed)
}

/// Says why the step failed, if the failure says nothing about the provider. `None` if the step succeeded or has not
/// ended, if its failure is for the checks to judge, or if it is a step of the setup other than the apply.
fn failure(step: &Step<'_>) -> Option<Reason> {
    if step.outcome?.succeeded() {
        return None;
    }
    let action = step.info.action;
    let error = step.error().to_owned();
    if was_confined(step) {
        Some(Reason::Confined { action, error })
    } else if step.info.phase == Phase::Setup {
        (action == Action::Apply).then_some(Reason::SetupFailed(error))
    } else if step.calls.iter().any(|call| is_guarded(call)) {
        // The guard's refusal is a reason of its own.
        None
    } else if let Some(gap) = step.sandbox_gap() {
        Some(Reason::FailedInSandbox { action, gap })
    } else if step.is_false_start() {
        Some(Reason::FirstCommandFailed { action, error })
    } else if is_failed_out_of_band_call(step) {
        Some(Reason::OutOfBandFailed(error))
    } else if died_without_fault(step) {
        Some(Reason::ProcessDied(action))
    } else {
        None
    }
}

/// Whether the engine or a provider died with no signal from a fault, and in a way that does not count as a crash.
fn died_without_fault(step: &Step<'_>) -> bool {
    let died = step.exited(Exit::Killed) || step.exited(Exit::Failed) && step.provider_died();
    died && !step.is(Action::Parallel) && !step.was_signalled() && !step.crashed()
}

/// A reason for each of the step's faults that did not act as the suite meant. Lags are left to `lag::idle`.
fn idle_faults(timeline: &Timeline<'_>, step: &Step<'_>) -> Vec<Reason> {
    // The faults of a `parallel` are shared by all its branches, and each branch lists them before its own. Such a
    // fault may fire in any branch.
    let shared_count = match step.info.branch {
        Some(branch) => branch.shared_faults,
        None if step.is(Action::Parallel) => step.info.faults.len(),
        None => 0,
    };
    let mut doubts = Vec::new();
    for (index, rule) in step
        .info
        .faults
        .iter()
        .enumerate()
        .filter(|(_, rule)| !rule.is_lag())
    {
        let doubt = if index < shared_count {
            why_idle(
                rule,
                index,
                &timeline.steps[step.group.clone()],
                "branches".into(),
            )
        } else {
            why_idle(
                rule,
                index,
                std::slice::from_ref(step),
                step.info.action.to_string(),
            )
        };
        doubts.extend(doubt);
    }
    doubts
}

/// Says why the fault rule at `index` did not act in any of `steps`. `None` if the rule acted. `caller` is the word for
/// those steps in the message.
fn why_idle(rule: &FaultInfo, index: usize, steps: &[Step<'_>], caller: String) -> Option<Reason> {
    let events = steps.iter().flat_map(|step| &step.events).collect_vec();
    let calls = steps.iter().flat_map(|step| &step.calls).collect_vec();
    let fault = format!("`{}` on {} ({})", rule.kind, rule.call, rule.place);
    if events
        .iter()
        .any(|event| matches!(event, Event::HoldExpired { rule } if *rule == index))
    {
        let what = match rule.kind {
            FaultKind::Barrier => "never filled",
            FaultKind::Conflict => "never had two calls in flight",
            _ => "waited for a call that never succeeded",
        };
        return Some(Reason::HoldExpired { fault, what });
    }
    if calls
        .iter()
        .any(|call| call.fault.as_ref().is_some_and(|fired| fired.rule == index))
    {
        return None;
    }
    if events
        .iter()
        .any(|event| matches!(event, Event::FaultChangedNothing { rule } if *rule == index))
    {
        return Some(Reason::ChangedNothing(fault));
    }
    let names = calls
        .iter()
        .map(|call| &call.call)
        .sorted()
        .dedup()
        .join(", ");
    let calls = if names.is_empty() {
        "no call".into()
    } else {
        names
    };
    Some(Reason::NeverFired {
        fault,
        caller,
        calls,
    })
}
