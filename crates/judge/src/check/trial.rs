//! The rules that apply to a trial of `explore`, and not to a case that somebody wrote.
//!
//! A `Group` is a violation with its consequences. A resource is *misled* if the trial's fault tells it that its object
//! is gone. A trial's `usual` findings are those that the program's fault-free run has too.

use super::consequence::Group;
use super::crash;
use super::misled::was_told_gone;
use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::FindingKind::*;
use crate::history::{Exit, Phase, StepId, Trial, TrialKind};
use crate::model::Action;

/// Whether a violation counts in this kind of trial. Every violation counts in a case that is no trial.
///
/// Most trials that edit the program ignore the violations about objects. An edit may rename an object or ask that it
/// outlive its resource, and a learnt type shows neither. Of an upgrade's old build only a crash counts, since the
/// upgrade then goes untested.
pub(super) fn is_about(timeline: &Timeline<'_>, violation: &Violation) -> bool {
    let Some(trial) = &timeline.history.case.trial else {
        return true;
    };
    let step = &timeline.steps[violation.step];
    let so_far = &timeline.steps[..=violation.step];
    let is_edited = so_far.iter().any(|step| !step.info.edited.is_empty());
    let follows_fault = so_far.iter().any(Step::was_faulted);
    match (trial.kind(), violation.kind) {
        (TrialKind::Drift, kind) if trial.is_made_up => {
            matches!(kind, Crash | MissedDrift | WriteOnRead)
        }
        _ if !trial.is_variation() => true,
        (_, kind) if crash::is_of_old_build(timeline, step) => kind == Crash,
        (_, Crash | CorruptState | Residue | Expectation | WriteOnRead) => true,
        (TrialKind::Upgrade, _) if !is_edited => true,
        (kind, UnstablePlan | LostUpdate) => kind != TrialKind::Upgrade && !step.info.fresh,
        (TrialKind::Import, Leak) => step.is(Action::Destroy) && step.info.phase == Phase::Suite,
        (_, Stuck) => follows_fault && !step.is(Action::Destroy),
        (TrialKind::Change | TrialKind::Value, Orphan) => step.was_refused() && step.is_first,
        _ => false,
    }
}

/// Drops the findings that do not show the provider mishandling the trial's fault: those that follow from believing
/// that an object is gone, and those that the fault-free run has too. Except for crashes, also drops those that come
/// after a misled resource left the state, or from a step that was cut short onwards.
///
/// If the fault is transient and no finding is left, adds `gave-up` for a command that failed.
pub(super) fn apply_rules(
    timeline: &Timeline<'_>,
    trial: &Trial,
    mut groups: Vec<Group>,
) -> Vec<Group> {
    // A resource that was rightly dropped leaves its object behind, which may block every later step.
    let drop_step = timeline
        .steps
        .iter()
        .find(|step| drops_misled_resource(timeline, step));
    let first_unjudged = drop_step
        .map(|step| step.id + 1)
        .into_iter()
        .chain(cut_short(timeline))
        .min();
    groups.retain(|Group { cause, .. }| {
        let follows_from_belief = matches!(cause.kind, Orphan | Mismatch | Ghost | Leak)
            && was_told_gone(timeline, cause.resource.as_deref());
        let shows_with_no_fault = trial.usual.contains(&(cause.kind, cause.resource.clone()));
        let is_in_time = cause.kind == Crash || first_unjudged.is_none_or(|step| cause.step < step);
        !follows_from_belief && !shows_with_no_fault && is_in_time
    });
    if trial.transient && groups.is_empty() {
        groups.extend(gave_up(timeline, trial));
    }
    groups
}

/// Whether a resource left the state in this step, after a fault told the provider that the resource's object is gone.
fn drops_misled_resource(timeline: &Timeline<'_>, step: &Step<'_>) -> bool {
    let mut addresses = step
        .before
        .entries()
        .map(|resource| resource.entry.address.as_str());
    step.was_faulted()
        && addresses.any(|address| {
            was_told_gone(timeline, Some(address))
                && step.after.entry(&step.info.stack, address).is_none()
        })
}

/// Builds the `gave-up` finding for the trial's first step that had a fault and failed. `None` if no such step failed.
fn gave_up(timeline: &Timeline<'_>, trial: &Trial) -> Option<Group> {
    let mut own_steps = timeline
        .steps
        .iter()
        .filter(|step| step.info.phase == Phase::Suite);
    let failed = own_steps.find(|step| step.was_faulted() && step.exited(Exit::Failed))?;
    let message = format!(
        "{} fails after one passing fault: {}",
        failed.name(),
        failed.error()
    );
    let cause = Violation::new(GaveUp, failed, message).on(trial.resource.as_deref());
    Some(Group {
        cause,
        effects: Vec::new(),
    })
}

/// The first step of a trial that ran out of real time. `None` if no step did, or if the case is no trial. Such a step
/// is not a hang, since the limit is the harness's own guess.
pub(super) fn cut_short(timeline: &Timeline<'_>) -> Option<StepId> {
    timeline.history.case.trial.as_ref()?;
    timeline
        .steps
        .iter()
        .find(|step| step.exited(Exit::TimedOut) && !step.overran())
        .map(|step| step.id)
}
