//! Adds to a step's calls the facts that are known only once the step has ended.

use std::collections::HashMap;

use super::call::CallRecord;
use super::dead_end::{self, DeadEnd};
use super::event::{Event, History};
use super::owners::StepFacts;
use super::step::{StepId, StepInfo};
use crate::model::Action;

impl History {
    /// Records which resource made each call of a step, and whether the command failed because a local cloud could
    /// never have let it succeed. State and cloud must have been read after the step.
    pub fn complete_step(&mut self, step: StepId) {
        let Some(facts) = self.facts_of(step) else {
            return;
        };
        let mut owners: HashMap<u64, Vec<String>> = HashMap::new();
        for call in facts.calls.iter().filter(|call| !call.backend) {
            owners.insert(call.id, facts.owners_of(call));
        }
        let dead_end = self.dead_end_of(step, &facts);

        for entry in self
            .entries
            .iter_mut()
            .filter(|entry| entry.step == Some(step))
        {
            match &mut entry.event {
                Event::CallEnded(call) => {
                    call.owners = owners.remove(&call.id).unwrap_or_default();
                    if let Some(dead_end) = &dead_end
                        && dead_end.calls.contains(&call.id)
                    {
                        call.add_flaw(dead_end.flaw.clone());
                    }
                }
                Event::StepEnded(outcome) => {
                    outcome.dead_end = dead_end
                        .as_ref()
                        .map(|dead_end| dead_end.flaw.reason.clone());
                }
                _ => {}
            }
        }
    }

    /// Marks as reads all calls so far that have the name and the parameters of `observed`, which was seen to change
    /// nothing.
    pub fn mark_as_reads(&mut self, observed: &CallRecord) {
        for entry in &mut self.entries {
            if let Event::CallEnded(call) = &mut entry.event
                && call.call == observed.call
                && call.params == observed.params
            {
                call.mark_as_read();
            }
        }
    }

    pub fn step_info(&self, step: StepId) -> Option<&StepInfo> {
        self.step_infos().nth(step)
    }

    pub fn step_infos(&self) -> impl Iterator<Item = &StepInfo> {
        self.entries.iter().filter_map(|entry| match &entry.event {
            Event::StepStarted(info) => Some(&**info),
            _ => None,
        })
    }

    /// Gathers a step's outcome and calls, its stack's state before and after, and the next reading of the cloud.
    /// `None` for an out-of-band call, and for a step that has not ended.
    fn facts_of(&self, step: StepId) -> Option<StepFacts<'_>> {
        let info = self
            .step_info(step)
            .filter(|info| info.action != Action::Cloud)?;
        let mut outcome = None;
        let mut calls = Vec::new();
        let mut state_before = None;
        let mut state_after = None;
        let mut cloud = None;
        for entry in &self.entries {
            let is_own = entry.step == Some(step);
            let is_earlier = entry.step < Some(step);
            match &entry.event {
                Event::CallEnded(call) if is_own => calls.push(&**call),
                Event::StepEnded(ended) if is_own => outcome = Some(&**ended),
                Event::StateRead(state) if state.stack == info.stack && is_earlier => {
                    state_before = Some(state)
                }
                Event::StateRead(state) if state.stack == info.stack => {
                    state_after = state_after.or(Some(state))
                }
                Event::CloudRead(readings) if !is_earlier => {
                    cloud = cloud.or(Some(readings.as_slice()))
                }
                _ => {}
            }
        }
        calls.sort_by_key(|call| call.id);
        Some(StepFacts {
            outcome: outcome?,
            calls,
            states: state_after.into_iter().chain(state_before).collect(),
            cloud: cloud.unwrap_or_default(),
        })
    }

    /// Finds the calls that a failed step could never have got past: a response that the SDK could not read, or a wait
    /// for an object that never changed. `None` if there are no such calls, or if the case ran on AWS.
    fn dead_end_of(&self, step: StepId, facts: &StepFacts<'_>) -> Option<DeadEnd> {
        if facts.outcome.succeeded() || !self.case.is_local() {
            return None;
        }
        if let Some(dead_end) = dead_end::unreadable_response(&facts.calls) {
            return Some(dead_end);
        }
        // After a change out of band, the provider may be waiting for something that no cloud would do.
        if self.has_drift_before(step) {
            return None;
        }
        let cloud = if self.case.is_emulated() {
            "emulator"
        } else {
            "server"
        };
        dead_end::stalled_waiter(facts.outcome, &facts.calls, cloud)
    }

    /// Whether an out-of-band call changed the cloud before this step.
    fn has_drift_before(&self, step: StepId) -> bool {
        let actions: Vec<Action> = self
            .step_infos()
            .take(step)
            .map(|info| info.action)
            .collect();
        self.entries.iter().any(|entry| {
            let is_out_of_band = entry.step.and_then(|id| actions.get(id)) == Some(&Action::Cloud);
            is_out_of_band && entry.event.as_call().is_some_and(CallRecord::changed_cloud)
        })
    }
}
