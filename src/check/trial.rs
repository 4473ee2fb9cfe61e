//! How a trial of `explore` is judged otherwise than a case that somebody wrote.

use super::consequence::Group;
use super::finding::Suspect;
use super::timeline::{Step, Timeline};
use crate::history::{Exit, FindingKind, Phase, StepId, Trial};

/// Leaves out what is no harm of the fault's, and adds `gave-up`.
pub(super) fn sift(timeline: &Timeline<'_>, trial: &Trial, mut groups: Vec<Group>) -> Vec<Group> {
    let cut_at = cut_short(timeline);
    let is_told =
        |address: &String| Some(address) == trial.resource.as_ref() || trial.alike.contains(address);
    let drops_it = |step: &&Step<'_>| {
        let mut own =
            step.before.entries().map(|held| &held.entry.address).filter(|address| is_told(address));
        step.was_faulted() && own.any(|address| step.after.entry(&step.info.stack, address).is_none())
    };
    // The object is still there, and may stand in the way of all that follows.
    let dropped_at = timeline.steps.iter().find(drops_it).filter(|_| trial.misled).map(|step| step.id);
    let last = dropped_at.map(|step| step + 1).into_iter().chain(cut_at).min();
    groups.retain(|Group { cause, .. }| {
        let is_belief = matches!(
            cause.kind,
            FindingKind::Orphan | FindingKind::Mismatch | FindingKind::Ghost | FindingKind::Leak
        );
        let was_misled = trial.misled && is_belief && cause.resource.as_ref().is_none_or(is_told);
        let is_usual = trial.usual.contains(&(cause.kind, cause.resource.clone()));
        !was_misled
            && !is_usual
            && (cause.kind == FindingKind::Crash || last.is_none_or(|step| cause.step < step))
    });
    let failed = timeline
        .steps
        .iter()
        .find(|step| step.info.phase == Phase::Suite && step.was_faulted() && step.exited(Exit::Failed));
    if let Some(step) = failed.filter(|_| trial.transient && groups.is_empty()) {
        let message = format!("{} fails after one passing fault: {}", step.name(), step.error());
        groups.push(Group {
            cause: Suspect::new(FindingKind::GaveUp, step, message).on(trial.resource.as_deref()),
            effects: Vec::new(),
        });
    }
    groups
}

/// A trial's timeout is the harness's own guess, and the provider might have gone on to finish.
pub(super) fn cut_short(timeline: &Timeline<'_>) -> Option<StepId> {
    timeline.history.case.trial.as_ref()?;
    timeline.steps.iter().find(|step| step.exited(Exit::TimedOut)).map(|step| step.id)
}
