//! Tells a finding that goes away once eventual consistency has caught up from a permanent one.

use itertools::Itertools;

use super::reason::Reason;
use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::{FindingKind, Presence};
use crate::model::{Action, ObjectId};

/// A reason for each lag that changed no response, and so tested nothing.
pub(super) fn idle(timeline: &Timeline<'_>) -> Vec<Reason> {
    let mut fired = Vec::new();
    for step in &timeline.steps {
        let rules = step.calls.iter().filter_map(|call| step.rule_on(call));
        fired.extend(rules.filter(|rule| rule.is_lag()).map(|rule| &rule.call));
    }
    let mut reasons = Vec::new();
    for rule in timeline.steps.iter().flat_map(|step| &step.info.faults) {
        if rule.is_lag() && !fired.contains(&&rule.call) {
            reasons.push(Reason::IdleLag {
                calls: rule.call.clone(),
                place: rule.place.to_string(),
            });
        }
    }
    reasons.sort_by_key(Reason::to_string);
    reasons
}

/// Whether a violation was gone once the lag had passed, as the stack's later fault-free commands show. `None` if no
/// lag came before the violation, if no later command shows the answer, or if the violation is a failed `assert`.
pub(super) fn has_healed(timeline: &Timeline<'_>, violation: &Violation) -> Option<bool> {
    let step = &timeline.steps[violation.step];
    if !timeline.steps[..=step.id].iter().any(Step::was_lagged) {
        return None;
    }
    let later_steps = &timeline.steps[step.id + 1..];
    let later = later_steps
        .iter()
        .filter(|other| other.runs_on(&violation.stack) && !other.was_faulted())
        .collect_vec();
    let last_where =
        |wanted: fn(&Step<'_>) -> bool| later.iter().copied().rfind(|other| wanted(other));
    match (violation.kind, &violation.object) {
        // Waiting neither deletes a leaked object nor removes a second owner.
        (FindingKind::Leak | FindingKind::Alias, _) => Some(false),
        (FindingKind::Orphan, Some(object)) => {
            let observed = &last_where(applies_or_plans)?.after;
            Some(observed.holder(object).is_some() || observed.is_absent(object))
        }
        (FindingKind::Ghost | FindingKind::Mismatch, Some(object)) => {
            agrees_with_cloud(last_where(|other| other.refreshed.is_some())?, object)
        }
        // The lag did not affect this step, so the violation has already outlasted the lag.
        _ if step.runs_engine() && !step.was_lagged() => Some(false),
        _ if step.is(Action::Destroy) => {
            last_where(|other| other.is(Action::Destroy)).map(Step::succeeded)
        }
        (FindingKind::Expectation, _) if step.is(Action::Assert) => None,
        _ => last_where(shows_whether_apply_works).map(Step::succeeded),
    }
}

fn applies_or_plans(step: &Step<'_>) -> bool {
    step.is(Action::Apply) || step.is(Action::Plan)
}

/// Whether a step's success or failure tells if an apply works. That is so for an apply, a failed plan and an empty
/// plan. A plan that succeeds and has changes leaves the question open.
fn shows_whether_apply_works(step: &Step<'_>) -> bool {
    step.is(Action::Apply) || step.is(Action::Plan) && (!step.succeeded() || step.has_empty_plan())
}

/// Whether all that a plan's refreshed state claims of an object is true of the cloud. `None` if the step has no
/// refreshed state.
fn agrees_with_cloud(plan: &Step<'_>, object: &ObjectId) -> Option<bool> {
    let claims = plan
        .refreshed?
        .entries
        .iter()
        .flat_map(|entry| &entry.claims);
    let agrees = claims.filter(|claim| claim.object == *object).all(|claim| {
        let Some(Presence::Present(cloud)) = plan.after.presence(object) else {
            return false;
        };
        claim
            .values
            .iter()
            .all(|(name, value)| cloud.get(name).is_none_or(|in_cloud| in_cloud == value))
    });
    Some(agrees)
}
