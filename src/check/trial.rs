//! How a trial of `explore` is judged otherwise than a case that somebody wrote.

use super::consequence::Group;
use super::finding::Suspect;
use super::timeline::Timeline;
use crate::history::{Exit, FindingKind, Phase, StepId, Trial};

/// Leaves out what is no harm of the fault's, and adds `gave-up`.
pub(super) fn sift(timeline: &Timeline<'_>, trial: &Trial, mut groups: Vec<Group>) -> Vec<Group> {
    let cut_at = cut_short(timeline);
    groups.retain(|Group { cause, .. }| {
        let is_about_it = cause.resource == trial.resource
            || cause.resource.as_ref().is_none_or(|own| trial.alike.contains(own));
        let was_misled = trial.misled
            && is_about_it
            && matches!(
                cause.kind,
                FindingKind::Orphan | FindingKind::Mismatch | FindingKind::Ghost | FindingKind::Leak
            );
        let is_usual = trial.usual.contains(&(cause.kind, cause.resource.clone()));
        !was_misled
            && !is_usual
            && (cause.kind == FindingKind::Crash || cut_at.is_none_or(|step| cause.step < step))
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
