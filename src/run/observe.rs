//! Records what state and cloud hold after a step.

use super::case::CaseRun;
use crate::engine::State;
use crate::history::{Event, Outcome, Snapshot, StepId, leaves};
use crate::suite::SETUP_STACK;

/// Providers whose resources have no object in any cloud, so that there is nothing to check.
const CLOUDLESS: [&str; 8] = ["terraform", "random", "null", "time", "tls", "local", "archive", "cloudinit"];

impl CaseRun<'_> {
    pub async fn read_cloud(&mut self, step: StepId) {
        let sightings = self.inventory.read().await;
        self.record(step, Event::CloudRead(sightings));
    }

    pub fn mask_variables(&self, stack: &str) {
        let stack = &self.stacks[stack];
        let given = stack.wanted.program.sensitive_variables().filter_map(|name| stack.vars.get(name));
        given.flat_map(leaves).for_each(|secret| drop(self.traffic.secrets.mask(secret)));
    }

    pub fn read_state(&mut self, step: StepId, name: &str) {
        let state = self.stacks[name].engine.state();
        let event = match &state {
            Ok(state) => Event::StateRead(self.snapshot(name, state)),
            Err(reason) => Event::StateUnreadable { stack: name.into(), reason: reason.clone() },
        };
        if name != SETUP_STACK {
            self.record(step, event);
        }
        self.stacks[name].state = state.unwrap_or_default();
    }

    pub fn snapshot(&mut self, stack: &str, state: &State) -> Snapshot {
        state.secrets.iter().for_each(|secret| drop(self.traffic.secrets.mask(secret)));
        Snapshot {
            stack: stack.into(),
            entries: state.managed().map(|resource| self.inventory.entry(resource)).collect(),
        }
    }

    pub fn name_unchecked(&mut self, step: StepId, stack: &str, outcome: &Outcome) {
        let held =
            self.stacks[stack].state.managed().map(|resource| (&resource.address, &resource.type_name));
        for (address, type_name) in
            held.chain(outcome.work.iter().map(|work| (&work.address, &work.type_name)))
        {
            let is_cloudless =
                type_name.split('_').next().is_some_and(|provider| CLOUDLESS.contains(&provider));
            if !is_cloudless
                && !self.job.suite.catalog.covers(type_name)
                && self.unchecked.insert(address.clone())
            {
                self.record(step, Event::ResourceUnchecked { address: address.clone() });
            }
        }
    }
}
