//! One violation whose blame is to be decided, with the calls that its resource made.
//!
//! The *own calls* are those that the violation's resource made, or may have made. The *violating call* is the call
//! that the check itself named.

use crate::check::failure::quoted_call;
use crate::check::timeline::{CallInStep, Step, Timeline, are_all_real};
use crate::check::violation::Violation;
use crate::history::{CallRecord, FaultInfo};
use crate::model::Action;
use crate::model::address::type_at;
use crate::model::provider_of;

/// A violation whose blame is to be decided, with the history that it was found in.
pub struct Inquiry<'t, 'a> {
    pub timeline: &'t Timeline<'a>,
    pub violation: &'t Violation,
    /// The step after which the violation showed.
    pub step: &'t Step<'a>,
    /// The faulted or out-of-band call that led to the violation, if it had to do with the violation's resource.
    pub trigger: Option<CallInStep<'t, 'a>>,
}

impl<'t, 'a> Inquiry<'t, 'a> {
    /// Starts an inquiry. `trigger` is dropped if its fault hit only other resources, and those all finished their
    /// work.
    pub fn new(
        timeline: &'t Timeline<'a>,
        violation: &'t Violation,
        trigger: Option<CallInStep<'t, 'a>>,
    ) -> Self {
        let step = &timeline.steps[violation.step];
        let mut inquiry = Self {
            timeline,
            violation,
            step,
            trigger: None,
        };
        inquiry.trigger = trigger.filter(|trigger| !inquiry.hit_only_others(*trigger));
        inquiry
    }

    pub fn address(&self) -> Option<&'t str> {
        self.violation.resource.as_deref()
    }

    /// The call that the check itself found at fault.
    pub fn violating_call(&self) -> Option<CallInStep<'t, 'a>> {
        self.timeline.call(self.violation.call?)
    }

    /// Whether the violation's resource made a call, or may have. If the resource or the call's owner is not known,
    /// every call counts, except those to the state backend.
    pub fn is_own(&self, call: &CallRecord) -> bool {
        !call.backend
            && (call.owners.is_empty()
                || self.address().is_none_or(|address| call.may_be_of(address)))
    }

    /// The resource's calls in one step, in order. Empty if the step runs no command, or runs on another stack.
    pub fn own_calls_in(&self, step: &Step<'a>) -> Vec<&'a CallRecord> {
        if !step.runs_engine() || step.info.stack != self.violation.stack {
            return Vec::new();
        }
        step.calls
            .iter()
            .copied()
            .filter(|call| self.is_own(call))
            .collect()
    }

    /// The resource's calls from the start of the case to the end of the violation's step, in order.
    pub fn own_calls(&self) -> Vec<&'a CallRecord> {
        let so_far = &self.timeline.steps[..=self.step.id];
        so_far
            .iter()
            .flat_map(|step| self.own_calls_in(step))
            .collect()
    }

    /// The last call that the resource is known to have made in the violation's step. If the step has no record of who
    /// made its calls, this is its last call to the cloud.
    pub fn last_call(&self) -> Option<&'a CallRecord> {
        let calls = self.own_calls_in(self.step);
        let has_spans =
            !self.step.work().is_empty() || calls.iter().any(|call| !call.owners.is_empty());
        calls
            .into_iter()
            .rfind(|call| !has_spans || !call.owners.is_empty())
    }

    /// The failed call that the resource's error quotes. The error is the step's first that names this resource or no
    /// resource. `None` if there is no such error, or if it quotes no call.
    pub fn quoted_call(&self) -> Option<&'a CallRecord> {
        let mut errors = self.step.errors().iter();
        let error = errors
            .find(|error| error.address.is_none() || error.address.as_deref() == self.address())?;
        quoted_call(self.step, error)
    }

    /// Whether the resource has had at least one response of a real server or of AWS, and otherwise only faults that
    /// the real API can give.
    pub fn has_only_real_responses(&self) -> bool {
        are_all_real(self.own_calls())
    }

    /// Whether the resource may have made calls that the history lacks, since they passed no proxy. That a call is missing
    /// then proves nothing.
    pub fn has_unseen_calls(&self) -> bool {
        let unproxied = &self.timeline.history.case.unproxied;
        match self.address() {
            Some(address) => unproxied
                .iter()
                .any(|name| name == provider_of(&type_at(address))),
            None => !unproxied.is_empty(),
        }
    }

    /// Whether the resource is taken to behave well with no fault. In a trial, every finding of the fault-free run must
    /// be on another, known resource. In any other case, the rehearsal must not have failed.
    pub fn has_clean_control(&self) -> bool {
        let case = &self.timeline.history.case;
        match &case.trial {
            Some(trial) => trial
                .usual
                .iter()
                .all(|(_, resource)| resource.is_some() && *resource != self.violation.resource),
            None => !case.failed_rehearsal,
        }
    }

    /// Whether a fault hit a call that only other resources made and that does not name this one, and those resources
    /// all finished their work. A lag or an out-of-band call never counts, since it can affect any resource.
    fn hit_only_others(&self, trigger: CallInStep<'_, '_>) -> bool {
        let CallInStep { step, call } = trigger;
        let Some(address) = self.address() else {
            return false;
        };
        let is_lag = step.rule_on(call).is_some_and(FaultInfo::is_lag);
        if step.is(Action::Cloud) || is_lag || call.owners.is_empty() || call.may_be_of(address) {
            return false;
        }
        let names_object = self
            .violation
            .object
            .as_ref()
            .is_some_and(|object| call.names_object(object));
        let entry = step.after.entry(&self.violation.stack, address);
        if names_object || entry.is_some_and(|entry| call.names_entry(entry)) {
            return false;
        }
        let mut work_of_owners = step
            .work()
            .iter()
            .filter(|work| call.may_be_of(&work.address));
        work_of_owners.all(|work| work.completed)
    }
}
