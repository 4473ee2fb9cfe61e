//! One state of a case, the engine that drives it, and what its steps have left it with.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Map, Value};

use super::tools::Wanted;
use crate::engine::{Config, Engine, State};
use crate::history::{Action, Outcome, StepId, StepInfo};
use crate::suite::Verb;
use crate::toolchain::Toolchain;

pub(super) struct Stack {
    pub engine: Box<dyn Engine>,
    pub wanted: Wanted,
    pub vars: Map<String, Value>,
    /// As last read; empty if it could not be.
    pub state: State,
    /// The steps that saved plans, by the plans' names.
    pub plans: HashMap<String, StepId>,
    /// The last apply was expected to fail with no fault: the program is invalid.
    pub is_invalid: bool,
    pub is_destroyed: bool,
    config: Option<Config>,
    /// The last configuration that the engine could plan, if the current one has not been.
    fallback: Option<Config>,
    has_planned: bool,
}

impl Stack {
    pub fn new(engine: Box<dyn Engine>, wanted: Wanted, vars: Map<String, Value>) -> Self {
        Self {
            engine,
            wanted,
            vars,
            state: State::default(),
            plans: HashMap::new(),
            is_invalid: false,
            is_destroyed: false,
            config: None,
            fallback: None,
            has_planned: false,
        }
    }

    /// Hands `wanted` and `vars` to the engine.
    pub async fn configure(&mut self, toolchain: &Toolchain) -> Result<()> {
        let providers = self.wanted.binaries(toolchain).await?;
        let config = Config { program: self.wanted.program.clone(), providers, vars: self.vars.clone() };
        let replaced = self.config.replace(config.clone());
        if std::mem::take(&mut self.has_planned) {
            self.fallback = replaced;
        }
        self.engine.configure(config)
    }

    /// A program that cannot be planned cannot be destroyed either, so the last good one does that.
    pub fn prepare_to_destroy(&mut self) -> Result<()> {
        self.fallback.take().map_or(Ok(()), |config| self.engine.configure(config))
    }

    pub fn note(&mut self, id: StepId, verb: &Verb, info: &StepInfo, outcome: &Outcome) {
        if outcome.plan.is_some() {
            (self.has_planned, self.fallback) = (true, None);
        }
        if let Verb::Plan { save: Some(name) } = verb {
            self.plans.insert(name.clone(), id);
        }
        if info.action == Action::Apply {
            self.is_invalid = info.expect.is_failure() && info.faults.is_empty() && !outcome.succeeded();
        }
        if matches!(info.action, Action::Apply | Action::Destroy | Action::Import) {
            self.is_destroyed = info.action == Action::Destroy && outcome.succeeded() && !info.targeted;
        }
    }
}
