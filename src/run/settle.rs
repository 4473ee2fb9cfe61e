//! What follows a case's steps, with faults off: converge, destroy, sweep.
//!
//! To *converge* a stack is to apply whatever changes its plan still has. A case's *own* stacks are all but the
//! setup's.

use anyhow::Result;

use super::command::Commands;
use super::context::CaseContext;
use crate::check;
use crate::engine::Recovery;
use crate::history::{Phase, Presence, StepId, StepInfo};
use crate::model::{Action, Verb};
use crate::suite::{MAIN_STACK, SETUP_STACK};

const PLAN: Verb = Verb::Plan { save: None };

pub(super) struct Settler<'a> {
    pub case: &'a CaseContext<'a>,
    pub commands: &'a Commands<'a>,
}

impl Settler<'_> {
    /// Brings each stack that has not been destroyed in line with its program.
    pub async fn settle(&self) -> Result<()> {
        for name in self.case.own_stacks() {
            self.unlock(&name).await?;
            if !self.case.stack(&name, |stack| stack.is_destroyed)? {
                self.converge(&name).await?;
            }
        }
        Ok(())
    }

    /// Plans a stack. If there are changes, applies them and plans again. Nothing is applied if the plan fails, or if
    /// the suite has shown that the program is meant to be refused. The second plan is skipped if the apply fails.
    async fn converge(&self, name: &str) -> Result<()> {
        let planned = self
            .commands
            .run_unfaulted(Phase::Settle, name, PLAN)
            .await?;
        let has_changes =
            planned.succeeded() && planned.plan.is_some_and(|changes| !changes.is_empty());
        if !has_changes || self.case.stack(name, |stack| stack.is_invalid)? {
            return Ok(());
        }
        let applied = self
            .commands
            .run_unfaulted(Phase::Settle, name, Verb::default())
            .await?;
        if applied.succeeded() {
            self.commands
                .run_unfaulted(Phase::Settle, name, PLAN)
                .await?;
        }
        Ok(())
    }

    /// Destroys every stack, and sweeps what is left. If a destroy cannot be run, the rest is still done, and the first
    /// error is returned.
    pub async fn clean_up(&self) -> Result<()> {
        self.case.end_lag();
        // Orphans and out-of-band objects inside a managed object could block its destroy, so they are deleted first.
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

    /// Removes the lock on a stack's state, if a command has left one.
    async fn unlock(&self, name: &str) -> Result<()> {
        let engine = self.case.stack(name, |stack| stack.engine.clone())?;
        if !engine.is_locked().await? {
            return Ok(());
        }
        let info = StepInfo {
            phase: Phase::Settle,
            action: Action::Recover,
            stack: name.into(),
            ..StepInfo::default()
        };
        self.commands.recover(&Recovery::Unlock, info).await
    }

    /// Destroys a stack with faults off, if its state has resources. Removes any leftover lock first, and uses the last
    /// configuration that could be planned.
    async fn destroy(&self, phase: Phase, name: &str) -> Result<()> {
        let has_resources = self
            .case
            .stack(name, |stack| stack.state.managed().next().is_some())?;
        if has_resources {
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
        let mut spared_calls = Vec::new();
        if phase != Phase::Setup {
            for call in self.case.traffic.seen() {
                if self.case.is_setup(call.step) {
                    spared_calls.push(call.id);
                }
            }
        }
        let mut left = Vec::new();
        // An object's origin is the call that made it. An object with no origin is not the case's to delete.
        for reading in readings {
            if let Some(origin) = &reading.origin
                && !spared_calls.contains(&origin.call)
                && matches!(reading.presence, Presence::Present(_))
            {
                left.push(reading.object);
            }
        }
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
