//! What follows a case's steps, with faults off: converge, destroy, sweep.

use anyhow::Result;

use super::case::CaseRun;
use crate::check;
use crate::engine::Recovery;
use crate::history::{Event, Phase, Presence, StepId, StepInfo};
use crate::model::{Action, ObjectId, Verb};
use crate::suite::{MAIN_STACK, SETUP_STACK};

impl CaseRun<'_> {
    pub async fn settle(&self) -> Result<()> {
        let plan = || Verb::Plan { save: None };
        for name in self.own_stacks() {
            self.unlock(&name).await?;
            if self.stack(&name, |stack| stack.is_destroyed)? {
                continue;
            }
            let planned = self.own_command(Phase::Settle, &name, plan()).await?;
            let has_changes = planned.succeeded() && planned.plan.is_some_and(|changes| !changes.is_empty());
            if has_changes
                && !self.stack(&name, |stack| stack.is_invalid)?
                && self.own_command(Phase::Settle, &name, Verb::default()).await?.succeeded()
            {
                self.own_command(Phase::Settle, &name, plan()).await?;
            }
        }
        Ok(())
    }

    /// Sweeps even if a destroy could not be run.
    pub async fn clean_up(&self) -> Result<()> {
        self.end_lag();
        let obstacles = self.traffic.recorder.read(check::obstacles);
        if !obstacles.is_empty() {
            let id = self.begin_sweep(Phase::Settle);
            self.sweep(id, obstacles).await;
        }
        let mut result = Ok(());
        for name in self.own_stacks().iter().rev() {
            result = result.and(self.destroy(Phase::Settle, name).await);
        }
        self.sweep_rest(Phase::Settle).await;
        if self.stacks.lock().contains_key(SETUP_STACK) {
            result = result.and(self.destroy(Phase::Setup, SETUP_STACK).await);
            self.sweep_rest(Phase::Setup).await;
        }
        if let Some(bucket) = &self.bucket {
            result = result.and(bucket.remove().await);
        }
        result
    }

    async fn unlock(&self, name: &str) -> Result<()> {
        if !self.stack(name, |stack| stack.engine.clone())?.is_locked().await? {
            return Ok(());
        }
        let info = StepInfo {
            phase: Phase::Settle,
            action: Action::Recover,
            stack: name.into(),
            ..StepInfo::default()
        };
        self.recover(&Recovery::Unlock, info).await
    }

    pub fn own_stacks(&self) -> Vec<String> {
        self.stacks.lock().keys().filter(|name| *name != SETUP_STACK).cloned().collect()
    }

    async fn destroy(&self, phase: Phase, name: &str) -> Result<()> {
        if self.stack(name, |stack| stack.state.managed().next().is_some())? {
            self.unlock(name).await?;
            self.stack(name, |stack| stack.prepare_to_destroy())?;
            self.own_command(phase, name, Verb::Destroy).await?;
        }
        Ok(())
    }

    /// Takes a last look, then deletes what the case's calls made. The setup's objects wait for its own turn.
    async fn sweep_rest(&self, phase: Phase) {
        let id = self.begin_sweep(phase);
        let readings = self.inventory.lock().await.read().await;
        let setup =
            self.traffic.seen().into_iter().filter(|seen| seen.step == 0 && self.job.case.setup.is_some());
        let spared: Vec<_> = setup.filter(|_| phase != Phase::Setup).map(|seen| seen.id).collect();
        let left = readings.iter().filter(|seen| matches!(seen.presence, Presence::Present(_)));
        let left =
            left.filter(|seen| seen.origin.as_ref().is_some_and(|origin| !spared.contains(&origin.call)));
        let left = left.map(|seen| seen.object.clone()).collect();
        self.record(id, Event::CloudRead(readings));
        self.sweep(id, left).await;
    }

    fn begin_sweep(&self, phase: Phase) -> StepId {
        self.begin(StepInfo { phase, action: Action::Sweep, stack: MAIN_STACK.into(), ..StepInfo::default() })
    }

    async fn sweep(&self, step: StepId, objects: Vec<ObjectId>) {
        for (object, error) in self.inventory.lock().await.sweep(objects).await {
            self.record(step, Event::Swept { object, error });
        }
    }
}
