//! Chooses the call that leads to a finding's site.
//!
//! A history does not say which line of the provider made a call. A second run finds that out: it holds the *lead*, and
//! has the provider print its stacks.

use super::finding::Exhibit;
use super::timeline::{CallInStep, Step, Timeline};
use super::violation::Violation;
use crate::history::{FindingKind, StepId};
use crate::model::{Action, Goroutines, Site};

/// A call, named so that another run of the same case can recognise it.
#[derive(Clone, Debug, PartialEq)]
pub struct Lead {
    pub step: StepId,
    pub call: String,
    /// How many calls of the same name come before this one in the step.
    pub earlier: usize,
    /// Whether a fault hit the call. The mistake is then where the call is made. Otherwise the call only shows which of
    /// the type's functions is at work.
    pub is_faulted: bool,
}

impl Lead {
    /// The site that the provider's stacks show while this call is held.
    pub fn site(&self, stacks: &Goroutines, type_name: &str) -> Option<Site> {
        if self.is_faulted {
            stacks.site_of_call(type_name)
        } else {
            stacks.site_of_operation(type_name)
        }
    }

    fn to(CallInStep { step, call }: CallInStep<'_, '_>) -> Self {
        let before = step.calls.iter().take_while(|other| other.id != call.id);
        Self {
            step: step.id,
            call: call.call.clone(),
            earlier: before.filter(|other| other.call == call.call).count(),
            is_faulted: call.fault.is_some(),
        }
    }
}

/// Chooses a violation's lead. Returns `None` if the provider made no call that bears on it, as when it refuses a value
/// during validation.
pub(super) fn choose(
    timeline: &Timeline<'_>,
    violation: &Violation,
    trigger: Option<CallInStep<'_, '_>>,
    witness: &[Exhibit],
) -> Option<Lead> {
    let faulted = trigger.filter(|trigger| trigger.step.runs_engine());
    let call = faulted
        .or_else(|| of_update(timeline, violation))
        .or_else(|| of_witness(timeline, witness))
        .or_else(|| last_of_resource(&timeline.steps[violation.step], violation))?;
    Some(Lead::to(call))
}

/// For a residue, a call of the update that left it. The witness cannot lead there, since the mistake is often a call
/// that the update never made.
fn of_update<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &Violation,
) -> Option<CallInStep<'t, 'a>> {
    if violation.kind != FindingKind::Residue {
        return None;
    }
    let mut so_far = timeline.steps[..=violation.step].iter();
    let update = so_far.rfind(|step| step.info.compared && step.is(Action::Apply))?;
    last_of_resource(update, violation)
}

/// The last write of the witness that the provider made, or else the last read.
fn of_witness<'t, 'a>(
    timeline: &'t Timeline<'a>,
    witness: &[Exhibit],
) -> Option<CallInStep<'t, 'a>> {
    let calls = witness
        .iter()
        .filter_map(|exhibit| timeline.call(exhibit.id));
    let providers = calls.filter(|made| made.step.runs_engine() && !made.step.info.fresh);
    providers.max_by_key(|made| (made.call.write, made.call.id))
}

/// The last call that the violation's resource made in a step.
fn last_of_resource<'t, 'a>(
    step: &'t Step<'a>,
    violation: &Violation,
) -> Option<CallInStep<'t, 'a>> {
    let address = violation.resource.as_deref()?;
    let call = step.calls.iter().rfind(|call| call.may_be_of(address))?;
    Some(CallInStep { step, call })
}
