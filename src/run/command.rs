//! Runs an engine's commands on a case's stacks.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::case::CaseRun;
use super::parallel::Fork;
use super::stack::Stack;
use super::tools::StackTools;
use crate::engine::{self, Command, Config, Executed, Host, Recovery};
use crate::history::{Event, Expect, Outcome, Phase, StepInfo};
use crate::model::{Rule, Verb};
use crate::proxy::{Faults, StepProxy};
use crate::suite::{EngineStep, SETUP_STACK};
use crate::support::plain_text;

impl CaseRun<'_> {
    pub async fn engine_step(
        &self,
        step: &EngineStep,
        info: StepInfo,
        fork: Option<&Fork<'_>>,
    ) -> Result<Outcome> {
        let name = step.stack.as_str();
        let earlier = self.stack(name, |stack| stack.wanted.clone()).ok();
        let wanted = StackTools::after(earlier.as_ref(), self.job, &self.harness.options, step);
        let config = self.configure(name, wanted, &step.vars).await?;
        let fill = |text: &String| self.fill(&text.as_str().into(), name).map(|value| plain_text(&value));
        let verb = match &step.verb {
            Verb::Import { address, id, afresh } => {
                Verb::Import { address: fill(address)?, id: fill(id)?, afresh: *afresh }
            }
            verb => verb.clone(),
        };
        let targets: Vec<_> = step.targets.iter().map(fill).collect::<Result<_>>()?;
        let faults = fork
            .map(|fork| fork.faults.clone())
            .unwrap_or_default()
            .with(self.fill_rules(&step.faults, name)?);
        let (expect, expect_place) =
            match (step.expect.of(self.job.engine), fork.and_then(|fork| fork.expect_place)) {
                (Some((expect, place)), _) => (self.fill_expect(expect, name)?, Some(place)),
                // The `parallel` speaks for its branches.
                (None, Some(place)) => (Expect::Any, Some(place.clone())),
                (None, None) => (if faults.infos().is_empty() { Expect::Success } else { Expect::Any }, None),
            };
        let reconfigured = step.program.is_some() || !step.vars.is_empty() || !step.providers.is_empty();
        let command = Command {
            config,
            verb,
            targets,
            refresh: !step.skips_refresh,
            timeout: step.timeout.unwrap_or(self.job.case.timeout),
        };
        self.command(StepInfo { expect, expect_place, reconfigured, ..info }, &command, faults).await
    }

    pub fn fill_rules(&self, rules: &[Rule], stack: &str) -> Result<Vec<Rule>> {
        rules.iter().map(|rule| rule.filled(|value| self.fill(value, stack))).collect()
    }

    /// A command of the harness's own, with faults off.
    pub async fn own_command(&self, phase: Phase, stack: &str, verb: Verb) -> Result<Outcome> {
        let config = self.stack(stack, |stack| stack.config.clone())?;
        let info = StepInfo { phase, action: verb.action(), stack: stack.into(), ..StepInfo::default() };
        let command =
            Command { config, verb, targets: Vec::new(), refresh: true, timeout: self.job.case.timeout };
        self.command(info, &command, Faults::default()).await
    }

    async fn command(&self, mut info: StepInfo, command: &Command, faults: Faults) -> Result<Outcome> {
        let name = info.stack.clone();
        info.targeted = !command.targets.is_empty() || !command.refresh;
        info.faults = [faults.infos(), self.traffic.account.lag.infos()].concat();
        info.volatile = command.config.program.volatile().to_vec();
        if let Verb::Apply { plan: Some(plan) } = &command.verb {
            info.saved_plan = self.stack(&name, |stack| stack.plans.get(plan).copied())?;
        }
        let engine = self.stack(&name, |stack| stack.engine.clone())?;
        let id = self.begin(info.clone());
        *self.last_commands.lock() = id..id + 1;
        self.mask_variables(&command.config);
        self.traffic.recorder.hold();
        let step_proxy = StepProxy::new(self.traffic.clone(), id, faults);
        let executed = engine.execute(command, &step_proxy).await;
        step_proxy.close().await;
        let Executed { mut outcome, refreshed, log } = executed?;

        // State comes first, since it says which values are secret.
        self.read_state(id, &name, info.branch.is_none()).await?;
        if let Some(state) = refreshed {
            self.record(id, Event::StateRefreshed(self.snapshot(&name, &state).await));
        }
        self.traffic.release();
        let secrets = &self.traffic.secrets;
        let texts = outcome.errors.iter_mut().map(|error| &mut error.message).chain(&mut outcome.panic);
        texts.for_each(|text| *text = secrets.scrub(text));
        if let Some(logs) = self.logs {
            let file = logs.join(format!("{id:02}-{}.log", info.action));
            std::fs::write(&file, secrets.scrub(&log))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        self.record(id, Event::StepEnded(outcome.clone()));
        if info.phase != Phase::Setup {
            self.name_unchecked(id, &name, &outcome).await?;
        }
        if info.branch.is_none() {
            if !outcome.succeeded() && !outcome.locked_out && engine.is_locked().await? {
                self.record(id, Event::LockLeft);
            }
            self.read_cloud(id).await;
        }
        self.stack(&name, |stack| stack.note(id, command, &info, &outcome, step_proxy.has_lagged()))?;
        Ok(outcome)
    }

    pub async fn recover(&self, how: &Recovery, info: StepInfo) -> Result<()> {
        let (engine, config) =
            self.stack(&info.stack, |stack| (stack.engine.clone(), stack.config.clone()))?;
        let id = self.begin(info.clone());
        let step_proxy = StepProxy::new(self.traffic.clone(), id, Faults::default());
        let done = engine.recover(how, &config, &step_proxy).await;
        step_proxy.close().await;
        done?.into_iter().for_each(|what| self.record(id, Event::Recovered { what }));
        self.read_state(id, &info.stack, info.branch.is_none()).await
    }

    /// Opens the stack if it is new, and gives it `wanted` and `vars` from now on.
    pub async fn configure(
        &self,
        name: &str,
        wanted: StackTools,
        vars: &Map<String, Value>,
    ) -> Result<Config> {
        let providers = wanted.binaries(&self.harness.toolchain).await?;
        // Nothing is awaited from here on, so no other branch can come between.
        let mut all = self
            .stack(name, |stack| stack.config.vars.clone())
            .or_else(|_| self.first_vars(name, &wanted))?;
        all.extend(self.fill_all(vars, name)?);
        let config = Config {
            program: wanted.program.clone(),
            providers,
            parallelism: self.job.case.parallelism,
            retries: self.job.case.retries,
            vars: all,
        };
        let mut stacks = self.stacks.lock();
        if let Some(stack) = stacks.get_mut(name) {
            (stack.wanted, stack.config) = (wanted, config.clone());
            return Ok(config);
        }
        let (kind, binary) = match self.job.setup().filter(|_| name == SETUP_STACK) {
            Some((kind, _)) => (kind, &self.tools.setup_engine),
            None => (self.job.engine, &self.tools.engine),
        };
        let engine = engine::open(
            kind,
            Host {
                binary: binary.path.clone(),
                python: self.tools.python.clone(),
                schemas: self.harness.toolchain.root().join("schemas"),
                folder: self.folder.path().join(stacks.len().to_string()),
                region: self.job.case.region.clone(),
                bucket: self.bucket.clone().filter(|_| name != SETUP_STACK),
                stack: name.to_owned(),
                authority: self.harness.authority.clone(),
                reaper: self.harness.reaper.clone(),
                pool: Some(self.harness.pool.clone())
                    .filter(|_| !self.harness.options.isolated && !self.job.mode.isolated),
            },
        )?;
        stacks.insert(name.to_owned(), Stack::new(engine, wanted, config.clone()));
        Ok(config)
    }

    fn first_vars(&self, name: &str, wanted: &StackTools) -> Result<Map<String, Value>> {
        let mut vars =
            Map::from_iter([("prefix".into(), self.prefix.as_str().into()), ("stack".into(), name.into())]);
        vars.extend(self.stack(SETUP_STACK, |setup| setup.state.outputs.clone()).unwrap_or_default());
        let mut own = self.job.case.vars.clone();
        // The setup program cannot be given what it has yet to output.
        own.retain(|key, _| name != SETUP_STACK || wanted.program.variables().any(|used| used == key));
        vars.extend(self.fill_all(&own, name)?);
        vars.extend(self.harness.options.vars.clone());
        Ok(vars)
    }
}
