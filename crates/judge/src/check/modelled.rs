//! A modelled service knows shapes and no rules, so only some of the findings on it count.

use super::finding::Violation;
use super::timeline::{Step, Timeline, Trigger};
use crate::history::{CallRecord, Modelled};

/// Why a finding may be the doing of a modelled service, if it may.
pub(super) fn doubt(
    timeline: &Timeline<'_>,
    violation: &Violation,
    trigger: Option<Trigger<'_, '_>>,
) -> Option<String> {
    let is_own = |step: &Step<'_>, call: &CallRecord| {
        let Some(address) = &violation.resource else {
            return step.id == violation.step;
        };
        step.work()
            .iter()
            .any(|work| work.address == *address && work.spans(call.started))
            || step
                .before
                .entry(&violation.stack, address)
                .is_some_and(|entry| call.names_entry(entry))
            || violation
                .object
                .as_ref()
                .is_some_and(|object| call.names_object(object))
    };
    let steps = timeline.steps[..=violation.step].iter();
    let calls = steps.flat_map(|step| step.calls.iter().map(move |call| (step, *call)));
    let mut served = calls.filter(|(step, call)| call.was_served() && is_own(step, call));
    let (_, first) = served.clone().next()?;
    let lead = format!("{} was served from its API model", first.call);
    let Some((cause, _)) = trigger else {
        return Some(format!("{lead}, and this shows with no fault"));
    };
    if timeline.history.case.failed_rehearsal {
        return Some(format!(
            "{lead}, and the program does not run cleanly there with no fault"
        ));
    }
    served.find_map(|(step, call)| match &call.modelled {
        Some(Modelled::Assumed(rule)) if step.id >= cause.id => Some(format!(
            "it rests on a rule that the sandbox made up: that {rule}"
        )),
        _ => None,
    })
}
