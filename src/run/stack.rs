//! One state of a case, the engine that drives it, and what its steps have left it with.

use std::collections::HashMap;
use std::sync::Arc;

use super::tools::StackTools;
use crate::engine::{Command, Config, Engine};
use crate::history::{Outcome, StepId, StepInfo};
use crate::model::{Action, State, Verb};

pub(super) struct Stack {
    pub engine: Arc<dyn Engine>,
    pub tools: StackTools,
    pub config: Config,
    /// The state as it was last read, or an empty one if it could not be read.
    pub state: State,
    /// The steps that saved plans, by the plans' names.
    pub plans: HashMap<String, StepId>,
    /// The last apply was expected to fail with no fault: the program is invalid.
    pub is_invalid: bool,
    pub is_destroyed: bool,
    /// The last configuration that the engine could plan.
    planned: Option<Config>,
}

impl Stack {
    pub fn new(engine: Arc<dyn Engine>, tools: StackTools, config: Config) -> Self {
        Self {
            engine,
            tools,
            config,
            state: State::default(),
            plans: HashMap::new(),
            is_invalid: false,
            is_destroyed: false,
            planned: None,
        }
    }

    /// Goes back to the last configuration that could be planned, since one that cannot be planned cannot destroy.
    pub fn prepare_to_destroy(&mut self) {
        if let Some(config) = self.planned.take() {
            self.config = config;
        }
    }

    /// Updates the stack after a command: its last configuration that could be planned, its saved plans, and whether it
    /// is invalid or destroyed. `lagged` says that lag hit one of the command's calls.
    pub fn note(
        &mut self,
        id: StepId,
        command: &Command,
        info: &StepInfo,
        outcome: &Outcome,
        lagged: bool,
    ) {
        if outcome.plan.is_some() {
            self.planned = Some(command.config.clone());
        }
        if let Verb::Plan { save: Some(name) } = &command.verb {
            self.plans.insert(name.clone(), id);
        }
        if info.action == Action::Apply {
            // An expected failure shows that the program is invalid only if no fault, lag or other branch can have
            // caused it.
            let is_plain =
                !lagged && info.branch.is_none() && info.faults.iter().all(|fault| fault.is_lag());
            self.is_invalid =
                info.expect.is_failure() && is_plain && !outcome.succeeded() && !outcome.locked_out;
        }
        if matches!(
            info.action,
            Action::Apply | Action::Destroy | Action::Import
        ) {
            self.is_destroyed =
                info.action == Action::Destroy && outcome.succeeded() && !info.targeted;
        }
    }
}
