//! Records what state and cloud hold after a step.

use anyhow::Result;

use super::case::CaseRun;
use crate::engine::Config;
use crate::history::{Event, Outcome, Snapshot, StepId};
use crate::model::State;
use crate::suite::SETUP_STACK;
use crate::support::leaves;

/// Providers whose resources have no object in any cloud, so that there is nothing to check.
const CLOUDLESS: [&str; 8] = ["terraform", "random", "null", "time", "tls", "local", "archive", "cloudinit"];

fn is_cloudless(resource_type: &str) -> bool {
    resource_type.split('_').next().is_some_and(|provider| CLOUDLESS.contains(&provider))
}

impl CaseRun<'_> {
    pub async fn read_cloud(&self, step: StepId) {
        let readings = self.inventory.lock().await.read().await;
        self.record(step, Event::CloudRead(readings));
    }

    pub fn mask_variables(&self, config: &Config) {
        let given = config.program.sensitive_variables().filter_map(|name| config.vars.get(name));
        given.flat_map(leaves).for_each(|secret| drop(self.traffic.secrets.mask(secret)));
    }

    /// Unless all is `quiet`, another branch may be writing the state, and the reading is not recorded.
    pub async fn read_state(&self, step: StepId, name: &str, quiet: bool) -> Result<()> {
        let state = self.stack(name, |stack| stack.engine.clone())?.state().await?;
        let event = match &state {
            Ok(state) => Event::StateRead(self.snapshot(name, state).await),
            Err(_) if !quiet => return Ok(()),
            Err(reason) => Event::StateUnreadable { stack: name.into(), reason: reason.clone() },
        };
        if quiet && name != SETUP_STACK {
            if let (Some(trace), Ok(state)) = (&self.job.mode.trace, &state) {
                trace.lock().resources.extend(state.resources.iter().cloned());
            }
            self.record(step, event);
        }
        self.stack(name, |stack| stack.state = state.unwrap_or_default())
    }

    pub async fn snapshot(&self, stack: &str, state: &State) -> Snapshot {
        state.secrets.iter().for_each(|secret| drop(self.traffic.secrets.mask(secret)));
        let mut inventory = self.inventory.lock().await;
        Snapshot {
            stack: stack.into(),
            pending: state.pending.clone(),
            entries: state.managed().map(|resource| inventory.entry(resource)).collect(),
        }
    }

    pub async fn name_unchecked(&self, step: StepId, stack: &str, outcome: &Outcome) -> Result<()> {
        let state = self.stack(stack, |stack| stack.state.clone())?;
        let inventory = self.inventory.lock().await;
        let held = state.managed().map(|resource| (&resource.address, &resource.type_name));
        for (address, type_name) in
            held.chain(outcome.work.iter().map(|work| (&work.address, &work.type_name)))
        {
            if !is_cloudless(type_name)
                && !inventory.covers(type_name)
                && self.unchecked.lock().insert(address.clone())
            {
                self.record(step, Event::ResourceUnchecked { address: address.clone() });
            }
        }
        Ok(())
    }
}
