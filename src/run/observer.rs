//! Records what state and cloud hold after a step.
//!
//! The *inventory* tracks the case's objects and reads them from the cloud.

use std::collections::HashSet;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::context::CaseContext;
use super::tools::JobTools;
use crate::history::{Event, ObjectReading, Outcome, Snapshot, StepId};
use crate::model::{ObjectId, State, provider_of};
use crate::observe::Inventory;
use crate::suite::SETUP_STACK;

/// Providers whose resources have no object in any cloud, so that there is nothing to check.
const CLOUDLESS: [&str; 8] = [
    "terraform",
    "random",
    "null",
    "time",
    "tls",
    "local",
    "archive",
    "cloudinit",
];

fn is_cloudless(resource_type: &str) -> bool {
    CLOUDLESS.contains(&provider_of(resource_type))
}

pub(super) struct Observer<'a> {
    case: &'a CaseContext<'a>,
    inventory: tokio::sync::Mutex<Inventory>,
    /// The resources that have already been recorded as unchecked.
    unchecked: Mutex<HashSet<String>>,
    /// Whether the engine's state says which attributes are sensitive.
    are_secrets_marked: bool,
}

impl<'a> Observer<'a> {
    pub fn new(case: &'a CaseContext<'a>, tools: &JobTools) -> Self {
        let are_secrets_marked = case.job.engine.marks_secrets(tools.engine.version.as_ref());
        let inventory = Inventory::new(
            case.job.catalog(),
            case.traffic.clone(),
            &case.job.case.region,
        );
        Self {
            case,
            inventory: inventory.into(),
            unchecked: Mutex::default(),
            are_secrets_marked,
        }
    }

    /// Deletes the objects directly, and records how each deletion went.
    pub async fn sweep(&self, step: StepId, objects: Vec<ObjectId>) {
        for (object, error) in self.inventory.lock().await.sweep(objects).await {
            self.case.record(step, Event::Swept { object, error });
        }
    }

    pub async fn read_cloud(&self, step: StepId) -> Vec<ObjectReading> {
        let readings = self.inventory.lock().await.read().await;
        self.case.record(step, Event::CloudRead(readings.clone()));
        readings
    }

    /// Reads a stack's state, keeps it, and records it. Inside a `parallel` (`is_alone` is false) another branch may be
    /// writing the state, so the reading is not recorded. The setup's state is not recorded either. An unreadable state
    /// is kept as an empty one, except inside a `parallel`, where the earlier state stays.
    pub async fn read_state(&self, step: StepId, name: &str, is_alone: bool) -> Result<()> {
        let engine = self.case.stack(name, |stack| stack.engine.clone())?;
        let state = engine.state().await?;
        let event = match &state {
            Ok(state) => Event::StateRead(self.snapshot(name, state).await?),
            Err(_) if !is_alone => return Ok(()),
            Err(reason) => Event::StateUnreadable {
                stack: name.into(),
                reason: reason.clone(),
            },
        };
        if is_alone && name != SETUP_STACK {
            if let Some(trace) = &self.case.job.mode.trace
                && let Ok(state) = &state
            {
                trace
                    .lock()
                    .resources
                    .extend(state.resources.iter().cloned());
            }
            self.case.record(step, event);
        }
        self.case
            .stack(name, |stack| stack.state = state.unwrap_or_default())
    }

    /// Puts a state in the form that the history keeps, after noting the secrets in it.
    pub async fn snapshot(&self, stack: &str, state: &State) -> Result<Snapshot> {
        self.note_secrets_in(stack, state).await?;
        let mut inventory = self.inventory.lock().await;
        let entries = state
            .managed()
            .map(|resource| inventory.entry(resource))
            .collect();
        Ok(Snapshot {
            stack: stack.into(),
            pending: state.pending.clone(),
            entries,
        })
    }

    pub async fn note_secrets_in(&self, stack: &str, state: &State) -> Result<()> {
        self.mask_unmarked(stack, state).await?;
        self.case.traffic.secrets.note_state(state);
        Ok(())
    }

    /// Registers as secrets the values in `state` that the providers' schemas call sensitive. Does nothing if the
    /// engine marks sensitive attributes in its state itself.
    async fn mask_unmarked(&self, stack: &str, state: &State) -> Result<()> {
        let CaseContext {
            run, job, traffic, ..
        } = self.case;
        if self.are_secrets_marked || state.resources.is_empty() {
            return Ok(());
        }
        let providers = self
            .case
            .stack(stack, |stack| stack.config.providers.clone())?;
        for binary in providers.into_values() {
            let secrets = run
                .pool
                .secrets_in(state, &job.launch(binary))
                .await
                .context("cannot read which of a provider's attributes are sensitive")?;
            for secret in &secrets {
                traffic.secrets.mask(secret);
            }
        }
        Ok(())
    }

    /// Records, once for each, the resources whose objects the checks cannot see. Those are the resources, in the
    /// stack's state or worked on by the command, whose type the catalog lacks. Types with no object in any cloud, such
    /// as `random_id`, are left out.
    pub async fn name_unchecked(&self, step: StepId, stack: &str, outcome: &Outcome) -> Result<()> {
        let state = self.case.stack(stack, |stack| stack.state.clone())?;
        let inventory = self.inventory.lock().await;
        let in_state = state
            .managed()
            .map(|resource| (&resource.address, &resource.type_name));
        let worked_on = outcome
            .work
            .iter()
            .map(|work| (&work.address, &work.type_name));
        for (address, type_name) in in_state.chain(worked_on) {
            let is_unchecked = !is_cloudless(type_name) && !inventory.covers(type_name);
            if is_unchecked && self.unchecked.lock().insert(address.clone()) {
                let address = address.clone();
                self.case.record(step, Event::ResourceUnchecked { address });
            }
        }
        Ok(())
    }
}
