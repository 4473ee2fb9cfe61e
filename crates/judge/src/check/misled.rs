//! Says whether a fault told the provider something untrue. No provider is blamed for believing the cloud.

use super::timeline::{Step, Timeline};
use crate::model::FaultKind;

/// Whether a step's refresh read values that the cloud did not have.
pub(super) fn refresh_was_misled(step: &Step<'_>) -> bool {
    step.faulted_calls()
        .filter(|call| step.is_in_refresh(call))
        .any(|call| {
            let kind = step.rule_on(call).map(|rule| rule.kind);
            matches!(
                kind,
                Some(FaultKind::Stale | FaultKind::Edit | FaultKind::Lag)
            )
        })
}

/// Whether a trial's fault told this resource that its object is gone. An `address` of `None` stands for an unknown
/// resource, and matches any resource that was told so.
pub(super) fn was_told_gone(timeline: &Timeline<'_>, address: Option<&str>) -> bool {
    let Some(trial) = timeline
        .history
        .case
        .trial
        .as_ref()
        .filter(|trial| trial.misled)
    else {
        return false;
    };
    address.is_none_or(|address| {
        trial
            .resource
            .iter()
            .chain(&trial.alike)
            .any(|told| told == address)
    })
}
