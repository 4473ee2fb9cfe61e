//! The rules that apply to a trial of `explore`, and not to a case that somebody wrote.

use super::consequence::Group;
use super::crash;
use super::finding::Violation;
use super::misled::{MisledAbout, was_misled};
use super::timeline::{Step, Timeline};
use crate::history::FindingKind::*;
use crate::history::{Exit, FindingKind, Phase, StepId, Trial, TrialKind};
use crate::model::Action;

/// Whether a violation is of a rule that the case's kind of trial tests.
///
/// An edit may rename an object or ask that it outlive its resource, and a learnt type knows of neither. An old
/// provider's conduct is not on trial, but its crash is reported, since the upgrade then goes untried.
pub(super) fn is_about(timeline: &Timeline<'_>, violation: &Violation) -> bool {
    let Some(trial) = &timeline.history.case.trial else {
        return true;
    };
    let (step, so_far) = (
        &timeline.steps[violation.step],
        &timeline.steps[..=violation.step],
    );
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
        (_, Stuck) => follows_fault && !step.is(Action::Destroy),
        (TrialKind::Change | TrialKind::Value, Orphan) => step.was_refused() && step.is_first,
        _ => false,
    }
}

/// Leaves out the findings that are not the provider's mishandling of the fault, and adds `gave-up`.
pub(super) fn apply_rules(
    timeline: &Timeline<'_>,
    trial: &Trial,
    mut groups: Vec<Group>,
) -> Vec<Group> {
    let cut_at = cut_short(timeline);
    let is_told = |address: Option<&String>| was_misled(timeline, MisledAbout::Existence(address));
    let drops_it = |step: &&Step<'_>| {
        let mut own = step
            .before
            .entries()
            .map(|held| &held.entry.address)
            .filter(|address| is_told(Some(address)));
        step.was_faulted()
            && own.any(|address| step.after.entry(&step.info.stack, address).is_none())
    };
    // A resource that was rightly dropped leaves its object behind, which may block every later step.
    let dropped_at = timeline.steps.iter().find(drops_it).map(|step| step.id);
    let last = dropped_at
        .map(|step| step + 1)
        .into_iter()
        .chain(cut_at)
        .min();
    groups.retain(|Group { cause, .. }| {
        let is_belief = matches!(cause.kind, Orphan | Mismatch | Ghost | Leak);
        let is_excused = is_belief && is_told(cause.resource.as_ref());
        let is_usual = trial.usual.contains(&(cause.kind, cause.resource.clone()));
        let is_in_time =
            cause.kind == FindingKind::Crash || last.is_none_or(|step| cause.step < step);
        !is_excused && !is_usual && is_in_time
    });
    let mut own = timeline
        .steps
        .iter()
        .filter(|step| step.info.phase == Phase::Suite);
    let failed = own.find(|step| step.was_faulted() && step.exited(Exit::Failed));
    if let Some(step) = failed.filter(|_| trial.transient && groups.is_empty()) {
        let message = format!(
            "{} fails after one passing fault: {}",
            step.name(),
            step.error()
        );
        let cause =
            Violation::new(FindingKind::GaveUp, step, message).on(trial.resource.as_deref());
        groups.push(Group {
            cause,
            effects: Vec::new(),
        });
    }
    groups
}

/// The step of a trial that ran out of real time. That is no hang, since the limit is the harness's own guess.
pub(super) fn cut_short(timeline: &Timeline<'_>) -> Option<StepId> {
    timeline.history.case.trial.as_ref()?;
    timeline
        .steps
        .iter()
        .find(|step| step.exited(Exit::TimedOut) && !step.overran())
        .map(|step| step.id)
}
