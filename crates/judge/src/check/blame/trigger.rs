//! Finds the faulted or out-of-band call that led to a violation. A finding's signature names that call.
//!
//! A *disturbance* is a call that a fault hit, or an out-of-band call that changed the cloud. The `violating` call is
//! the call that the check itself named, such as the create of an orphan.

use crate::check::timeline::{CallInStep, Step, Timeline};
use crate::check::violation::Violation;
use crate::history::{CallRecord, FindingKind};
use crate::model::Action;

/// Returns the faulted or out-of-band call that most likely led to a violation. `None` if there is no such call.
///
/// The call that the check named is preferred. Next come a signal or a faulted call to the state backend in the same
/// step, then the latest call that names the object or the resource, and then the latest that can affect the stack.
pub fn trigger_of<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &Violation,
) -> Option<CallInStep<'t, 'a>> {
    let violating = violation.call.and_then(|id| timeline.call(id));
    if let Some(own) = violating
        && (own.call.fault.is_some() || own.step.is(Action::Cloud))
    {
        return Some(own);
    }
    let candidates = disturbances_before(timeline, violation, violating);
    let step = &timeline.steps[violation.step];
    let mut in_step = candidates
        .iter()
        .copied()
        .filter(|candidate| candidate.step.id == step.id);

    // A signal is the cause of all the work that it cut short, whichever call it was sent in.
    if shows_at_once(violation.kind)
        && was_cut_short(step, violation, violating)
        && let Some(kill) = in_step
            .clone()
            .find(|candidate| candidate.call.signal().is_some())
    {
        return Some(kill);
    }
    if step
        .outcome
        .is_some_and(|outcome| outcome.unsaved.is_some())
        && let Some(state_write) = in_step.find(|candidate| candidate.call.backend)
    {
        return Some(state_write);
    }
    let naming = candidates
        .iter()
        .find(|candidate| names_subject(**candidate, violation));
    // An out-of-band call can affect any stack. A fault is taken to affect only the stack of its own step.
    let within_reach = candidates.iter().find(|candidate| {
        candidate.step.is(Action::Cloud) || candidate.step.info.stack == violation.stack
    });
    naming.or(within_reach).copied()
}

/// Whether this kind of violation shows in the step that causes it. Other kinds can be the late result of an earlier
/// step.
fn shows_at_once(kind: FindingKind) -> bool {
    matches!(
        kind,
        FindingKind::Orphan | FindingKind::Alias | FindingKind::CorruptState
    )
}

/// The faulted and out-of-band calls that may have led to a violation, the latest first.
///
/// The search goes back through the last successful apply of the whole stack, which should have repaired any earlier
/// damage. It covers only the step of the `violating` call if this kind of violation shows at once.
fn disturbances_before<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &Violation,
    violating: Option<CallInStep<'_, '_>>,
) -> Vec<CallInStep<'t, 'a>> {
    let showed_in = violating.map_or(violation.step, |own| own.step.id);
    let mut found = Vec::new();
    for step in timeline.steps[..=showed_in].iter().rev() {
        for call in step.calls.iter().copied().rev() {
            if is_disturbance(step, call) {
                found.push(CallInStep { step, call });
            }
        }
        let is_whole_apply =
            step.is(Action::Apply) && step.info.stack == violation.stack && !step.info.targeted;
        let put_things_right = step.id < showed_in && is_whole_apply && step.succeeded();
        if put_things_right || shows_at_once(violation.kind) && violating.is_some() {
            break;
        }
    }
    found
}

fn is_disturbance(step: &Step<'_>, call: &CallRecord) -> bool {
    call.fault.is_some() || step.is(Action::Cloud) && call.changed_cloud()
}

/// Whether a call names the violation's object or its resource.
fn names_subject(candidate: CallInStep<'_, '_>, violation: &Violation) -> bool {
    let CallInStep { step, call } = candidate;
    if violation
        .object
        .as_ref()
        .is_some_and(|object| call.names_object(object))
    {
        return true;
    }
    let entry = violation
        .resource
        .as_deref()
        .and_then(|address| step.before.entry(&violation.stack, address));
    entry.is_some_and(|entry| call.names_entry(entry))
}

/// Whether a signal in this step kept the violation's resource from being saved. False if the step had no signal, or if
/// the resource was saved.
///
/// Also false if the `violating` call got no response, and the resource had finished or failed before the signal came.
/// The lost response is then the cause.
pub(super) fn was_cut_short(
    step: &Step<'_>,
    violation: &Violation,
    violating: Option<CallInStep<'_, '_>>,
) -> bool {
    let address = violation.resource.as_deref();
    let Some(signalled) = step.signalled_calls().next() else {
        return false;
    };
    let got_no_response = violating.is_some_and(|own| own.call.given.is_none());
    let was_lost_before = got_no_response && step.was_done_with(address, signalled);
    !step.saved(address) && !was_lost_before
}
