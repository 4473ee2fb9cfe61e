//! What follows a case's steps, with faults off: converge, destroy, sweep.

use anyhow::Result;

use super::command::Commands;
use super::context::CaseContext;
use crate::check;
use crate::engine::Recovery;
use crate::history::{ObjectReading, Phase, Presence, StepId, StepInfo};
use crate::model::{Action, Verb};
use crate::suite::{MAIN_STACK, SETUP_STACK};

pub(super) struct Settler<'a> {
    pub case: &'a CaseContext<'a>,
    pub commands: &'a Commands<'a>,
}

impl Settler<'_> {
    pub async fn settle(&self) -> Result<()> {
        let plan = || Verb::Plan { save: None };
        for name in self.case.own_stacks() {
            self.unlock(&name).await?;
            if self.case.stack(&name, |stack| stack.is_destroyed)? {
                continue;
            }
            let planned = self
                .commands
                .run_unfaulted(Phase::Settle, &name, plan())
                .await?;
            let has_changes =
                planned.succeeded() && planned.plan.is_some_and(|changes| !changes.is_empty());
            if has_changes
                && !self.case.stack(&name, |stack| stack.is_invalid)?
                && self
                    .commands
                    .run_unfaulted(Phase::Settle, &name, Verb::default())
                    .await?
                    .succeeded()
            {
                self.commands
                    .run_unfaulted(Phase::Settle, &name, plan())
                    .await?;
            }
        }
        Ok(())
    }

    /// Sweeps even if a destroy could not be run.
    pub async fn clean_up(&self) -> Result<()> {
        self.case.end_lag();
        let obstacles = self.case.traffic.recorder.read(check::obstacles);
        if !obstacles.is_empty() {
            let id = self.begin_sweep(Phase::Settle);
            self.commands.observer.sweep(id, obstacles).await;
        }
        let mut result = Ok(());
        for name in self.case.own_stacks().iter().rev() {
            result = result.and(self.destroy(Phase::Settle, name).await);
        }
        self.sweep_rest(Phase::Settle).await;
        if self.case.stacks.lock().contains_key(SETUP_STACK) {
            result = result.and(self.destroy(Phase::Setup, SETUP_STACK).await);
            self.sweep_rest(Phase::Setup).await;
        }
        if let Some(bucket) = &self.case.state_bucket {
            result = result.and(bucket.remove().await);
        }
        result
    }

    async fn unlock(&self, name: &str) -> Result<()> {
        if !self
            .case
            .stack(name, |stack| stack.engine.clone())?
            .is_locked()
            .await?
        {
            return Ok(());
        }
        let (phase, action) = (Phase::Settle, Action::Recover);
        let info = StepInfo {
            phase,
            action,
            stack: name.into(),
            ..StepInfo::default()
        };
        self.commands.recover(&Recovery::Unlock, info).await
    }

    async fn destroy(&self, phase: Phase, name: &str) -> Result<()> {
        if self
            .case
            .stack(name, |stack| stack.state.managed().next().is_some())?
        {
            self.unlock(name).await?;
            self.case.stack(name, |stack| stack.prepare_to_destroy())?;
            self.commands
                .run_unfaulted(phase, name, Verb::Destroy)
                .await?;
        }
        Ok(())
    }

    /// Reads the cloud, then deletes what the case's calls made. The setup's objects go only in the setup phase.
    async fn sweep_rest(&self, phase: Phase) {
        let id = self.begin_sweep(phase);
        let readings = self.commands.observer.read_cloud(id).await;
        let setup = self
            .case
            .traffic
            .seen()
            .into_iter()
            .filter(|call| self.case.is_setup(call.step));
        let spared: Vec<_> = setup
            .filter(|_| phase != Phase::Setup)
            .map(|call| call.id)
            .collect();
        let is_left = |reading: &ObjectReading| {
            matches!(reading.presence, Presence::Present(_))
                && reading
                    .origin
                    .as_ref()
                    .is_some_and(|origin| !spared.contains(&origin.call))
        };
        let left = readings
            .into_iter()
            .filter(is_left)
            .map(|reading| reading.object)
            .collect();
        self.commands.observer.sweep(id, left).await;
    }

    fn begin_sweep(&self, phase: Phase) -> StepId {
        let info = StepInfo {
            phase,
            action: Action::Sweep,
            stack: MAIN_STACK.into(),
            ..StepInfo::default()
        };
        self.case.begin(info)
    }
}
