//! Tells a finding that goes away once eventual consistency has caught up from a permanent one.

use itertools::Itertools;

use super::finding::Violation;
use super::reason::Reason;
use super::timeline::{Step, Timeline};
use crate::history::{FindingKind, Presence};
use crate::model::Action;

/// The lags that changed no response, and so tested nothing.
pub(super) fn idle(timeline: &Timeline<'_>) -> Vec<Reason> {
    let rules = timeline
        .steps
        .iter()
        .flat_map(|step| &step.info.faults)
        .filter(|rule| rule.is_lag());
    let faulted = timeline
        .steps
        .iter()
        .flat_map(|step| step.calls.iter().filter_map(|it| step.rule_on(it)));
    let idle = rules.filter(|rule| {
        !faulted
            .clone()
            .any(|fired| fired.is_lag() && fired.call == rule.call)
    });
    let doubts = idle.map(|rule| Reason::IdleLag {
        calls: rule.call.clone(),
        place: rule.place.to_string(),
    });
    doubts.sorted_by_key(Reason::to_string).collect()
}

/// Whether it was gone once the lag had passed. `None` if no lag came before it, or nothing was tried after.
pub(super) fn has_healed(timeline: &Timeline<'_>, violation: &Violation) -> Option<bool> {
    let step = &timeline.steps[violation.step];
    if !timeline.steps[..=step.id].iter().any(Step::was_lagged) {
        return None;
    }
    let later = timeline.steps[step.id + 1..]
        .iter()
        .filter(|later| later.info.stack == violation.stack);
    let mut later = later.filter(|later| later.runs_engine() && !later.was_faulted());
    let is_plain = |later: &&Step<'_>| later.is(Action::Apply) || later.is(Action::Plan);
    match (violation.kind, &violation.object) {
        (FindingKind::Leak | FindingKind::Alias, _) => Some(false),
        (FindingKind::Orphan, Some(object)) => {
            let observed = &later.rfind(is_plain)?.after;
            Some(
                observed.holder(object).is_some()
                    || observed.presence(object) == Some(&Presence::Absent),
            )
        }
        (FindingKind::Ghost | FindingKind::Mismatch, Some(object)) => {
            let last = later.rfind(|later| later.refreshed.is_some())?;
            let mut claims = last
                .refreshed?
                .entries
                .iter()
                .flat_map(|entry| &entry.claims);
            Some(claims.all(|claim| {
                claim.object != *object
                    || matches!(last.after.presence(object), Some(Presence::Present(cloud))
                        if claim.values.iter().all(|(name, value)| cloud.get(name).is_none_or(|own| own == value)))
            }))
        }
        // The lag did not affect this step, so the finding has already outlasted it.
        _ if !step.was_lagged() && step.runs_engine() => Some(false),
        _ if step.is(Action::Destroy) => later
            .rfind(|later| later.is(Action::Destroy))
            .map(Step::succeeded),
        (FindingKind::Expectation, _) if step.is(Action::Assert) => None,
        _ => {
            let has_changes = |it: &Step<'_>| it.plain_plan().is_none_or(|plan| !plan.is_empty());
            let is_relevant =
                |it: &&Step<'_>| it.is(Action::Apply) || !it.succeeded() || !has_changes(it);
            later
                .filter(is_plain)
                .rfind(is_relevant)
                .map(Step::succeeded)
        }
    }
}
