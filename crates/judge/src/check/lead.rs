//! Chooses the call that leads to a finding's site.
//!
//! A history does not say which line of the provider made a call. A second run finds that out: it holds the *lead*, and
//! has the provider print its stacks.

use super::timeline::{CallInStep, Step, Timeline};
use super::violation::Violation;
use crate::history::{CallRecord, FindingKind, StepId};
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

/// Chooses a violation's lead. `witness` has the ids of the calls that show the mistake. Returns `None` if the provider made no call that bears on it, as when it refuses a value
/// during validation.
pub(super) fn choose(
    timeline: &Timeline<'_>,
    violation: &Violation,
    trigger: Option<CallInStep<'_, '_>>,
    witness: &[u64],
) -> Option<Lead> {
    let faulted = trigger.filter(|trigger| trigger.step.runs_engine());
    let call = match faulted {
        Some(call) => call,
        None if violation.kind == FindingKind::Residue => of_update(timeline, violation)?,
        None => of_witness(timeline, witness).or_else(|| of_own_step(timeline, violation))?,
    };
    Some(Lead::to(call))
}

/// For a residue, a call of the update that left it. The witness cannot lead there, since the mistake is often a call
/// that the update never made.
fn of_update<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &Violation,
) -> Option<CallInStep<'t, 'a>> {
    let address = violation.resource.as_deref()?;
    let mut so_far = timeline.steps[..=violation.step].iter();
    let update = so_far.rfind(|step| step.info.compared && step.is(Action::Apply))?;
    let work = update.work().iter().rfind(|work| work.address == address)?;
    most_telling(update, update.calls_during(work))
}

/// The last write of the witness that the provider made, or else the last read.
fn of_witness<'t, 'a>(timeline: &'t Timeline<'a>, witness: &[u64]) -> Option<CallInStep<'t, 'a>> {
    let calls = witness.iter().filter_map(|id| timeline.call(*id));
    let providers = calls.filter(|made| made.step.runs_engine() && !made.step.info.fresh);
    providers.max_by_key(|made| (made.call.write, made.call.id))
}

/// A call that the violation's resource made in the violation's step.
fn of_own_step<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &Violation,
) -> Option<CallInStep<'t, 'a>> {
    let address = violation.resource.as_deref()?;
    let step = &timeline.steps[violation.step];
    let mut calls = step.calls.clone();
    calls.retain(|call| call.may_be_of(address));
    most_telling(step, calls)
}

/// The last write, or else the first read. The last read is often made by code that wraps every type, as for its tags.
fn most_telling<'t, 'a>(
    step: &'t Step<'a>,
    calls: Vec<&'a CallRecord>,
) -> Option<CallInStep<'t, 'a>> {
    let call = calls.iter().rfind(|call| call.write).or(calls.first())?;
    Some(CallInStep { step, call })
}
