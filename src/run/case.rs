//! Runs one case's steps.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::Map;
use tempfile::TempDir;

use super::stack::Stack;
use super::tools::{Kit, Wanted};
use super::{Harness, Job};
use crate::cloud::{Account, Inventory, Seat};
use crate::engine::{Command, Executed, Host};
use crate::history::{
    Action, Diagnostic, Event, Exit, Expect, Journal, Outcome, Phase, Place, Secrets, StepId, StepInfo,
};
use crate::proxy::{Port, Rule, Stage, Traffic};
use crate::suite::{CloudStep, EngineStep, MAIN_STACK, SETUP_STACK, Step, StepKind, Verb};
use crate::template::plain_text;

pub(super) async fn run(
    harness: &Harness,
    job: &Job,
    kit: &Kit,
    journal: &Arc<Journal>,
    logs: Option<&Path>,
) {
    let record = |result: Result<()>| {
        if let Err(error) = result {
            journal.record(None, Event::HarnessFailed { reason: format!("{error:#}") });
        }
    };
    match CaseRun::open(harness, job, kit, journal, logs).await {
        Ok(mut case) => {
            record(case.play().await);
            record(case.clean_up().await);
            record(
                case.seat
                    .moto
                    .and_then(|moto| moto.death())
                    .map_or(Ok(()), |death| Err(anyhow::anyhow!(death))),
            );
        }
        Err(error) => record(Err(error)),
    }
    journal.record(None, Event::CaseEnded);
}

pub(super) struct CaseRun<'a> {
    pub harness: &'a Harness,
    pub job: &'a Job,
    kit: &'a Kit,
    logs: Option<&'a Path>,
    pub traffic: Arc<Traffic>,
    pub inventory: Inventory,
    pub stacks: IndexMap<String, Stack>,
    pub last_engine_step: Option<StepId>,
    port: Arc<Port>,
    pub prefix: String,
    steps: usize,
    pub unchecked: HashSet<String>,
    folder: TempDir,
    seat: Seat,
}

impl<'a> CaseRun<'a> {
    async fn open(
        harness: &'a Harness,
        job: &'a Job,
        kit: &'a Kit,
        journal: &Arc<Journal>,
        logs: Option<&'a Path>,
    ) -> Result<Self> {
        let seat = harness.sandbox.seat()?;
        let account = Arc::new(Account::new(seat.endpoint.clone(), harness.models.clone()));
        let traffic = Arc::new(Traffic::new(account, journal.clone(), Arc::new(Secrets::new())));
        Ok(Self {
            inventory: Inventory::new(job.suite.catalog.clone(), traffic.clone(), &job.case.region),
            port: Arc::new(Port::open(harness.authority.clone()).await?),
            prefix: format!("sq-{:08x}", rand::random::<u32>()),
            folder: TempDir::with_prefix_in("", harness.reaper.scratch())
                .context("cannot make the case's folder")?,
            stacks: IndexMap::new(),
            last_engine_step: None,
            steps: 0,
            unchecked: HashSet::new(),
            harness,
            job,
            kit,
            logs,
            traffic,
            seat,
        })
    }

    async fn play(&mut self) -> Result<()> {
        let case = self.job.case.clone();
        if let Some(setup) = &case.setup {
            self.open_stack(SETUP_STACK, Wanted::new(self.job, &self.harness.options, setup))?;
            self.stacks[SETUP_STACK].configure(&self.harness.toolchain).await?;
            if !self.own_command(Phase::Setup, SETUP_STACK, Verb::default()).await?.succeeded() {
                return Ok(());
            }
        }
        for step in &case.steps {
            let at = || {
                step.place
                    .as_ref()
                    .map(|place| format!("the step at {place} could not run"))
                    .unwrap_or_default()
            };
            self.step(step).await.with_context(at)?;
            if self.traffic.journal.read(crate::check::is_abandoned) {
                return Ok(());
            }
        }
        if case.settle { self.settle().await } else { Ok(()) }
    }

    async fn step(&mut self, step: &Step) -> Result<()> {
        let info = |action, stack: &str| StepInfo {
            action,
            stack: stack.into(),
            place: step.place.clone(),
            ..StepInfo::default()
        };
        match &step.kind {
            StepKind::Engine(engine) => self.engine_step(engine, step.place.clone()).await?,
            StepKind::Cloud(cloud) => self.cloud_step(cloud, info(Action::Cloud, MAIN_STACK)).await?,
            StepKind::Assert(assertion) => {
                let id = self.begin(info(Action::Assert, MAIN_STACK));
                self.assert(id, assertion).await?;
            }
            StepKind::Recover { stack } => {
                let id = self.begin(info(Action::Recover, stack));
                let engine =
                    &mut self.stacks.get_mut(stack).context("no earlier step has used that stack")?.engine;
                for what in [engine.unlock()?, engine.restore()?].into_iter().flatten() {
                    self.record(id, Event::Recovered { what });
                }
                self.read_state(id, stack);
            }
            StepKind::Wait(duration) => {
                self.begin(info(Action::Wait, MAIN_STACK));
                tokio::time::sleep(*duration).await;
            }
        }
        Ok(())
    }

    async fn engine_step(&mut self, step: &EngineStep, place: Option<Place>) -> Result<()> {
        let name = step.stack.as_str();
        let earlier = self.stacks.get(name).map(|stack| &stack.wanted);
        let is_new = earlier.is_none();
        let wanted = Wanted::after(earlier, self.job, &self.harness.options, step);
        if is_new {
            self.open_stack(name, wanted.clone())?;
        }
        let reconfigured = step.program.is_some() || !step.vars.is_empty() || !step.providers.is_empty();
        if is_new || reconfigured {
            let vars = self.fill_all(&step.vars, name)?;
            let stack = &mut self.stacks[name];
            stack.wanted = wanted;
            stack.vars.extend(vars);
            stack.configure(&self.harness.toolchain).await?;
        }
        let fill = |text: &String| self.fill(&text.as_str().into(), name).map(|value| plain_text(&value));
        let verb = match &step.verb {
            Verb::Import { address, id } => Verb::Import { address: fill(address)?, id: fill(id)? },
            verb => verb.clone(),
        };
        let targets: Vec<_> = step.targets.iter().map(fill).collect::<Result<_>>()?;
        let rules: Vec<_> = step
            .faults
            .iter()
            .map(|rule| rule.filled(|value| self.fill(value, name)))
            .collect::<Result<_>>()?;
        let default = if rules.is_empty() { Expect::Success } else { Expect::Any };
        let (expect, expect_place) = step.expect.of(self.job.engine).unzip();
        let info = StepInfo {
            stack: name.into(),
            place,
            expect: self.fill_expect(expect.unwrap_or(default), name)?,
            expect_place,
            reconfigured,
            ..StepInfo::default()
        };
        let command = Command { verb, targets, timeout: step.timeout.unwrap_or(self.job.case.timeout) };
        self.command(info, &command, rules).await.map(drop)
    }

    /// A command of the harness's own, with faults off.
    pub async fn own_command(&mut self, phase: Phase, stack: &str, verb: Verb) -> Result<Outcome> {
        let command = Command { verb, targets: Vec::new(), timeout: self.job.case.timeout };
        self.command(StepInfo { phase, stack: stack.into(), ..StepInfo::default() }, &command, Vec::new())
            .await
    }

    async fn command(&mut self, mut info: StepInfo, command: &Command, rules: Vec<Rule>) -> Result<Outcome> {
        let name = info.stack.clone();
        info.action = command.verb.action();
        info.targeted = !command.targets.is_empty();
        info.faults = rules.iter().map(Rule::info).collect();
        info.volatile = self.stacks[&name].wanted.program.volatile().to_vec();
        if let Verb::Apply { plan: Some(plan) } = &command.verb {
            info.saved_plan = self.stacks[&name].plans.get(plan).copied();
        }
        let id = self.begin(info.clone());
        self.last_engine_step = Some(id);
        self.mask_variables(&name);
        self.traffic.journal.hold();
        let stage = Stage::new(self.traffic.clone(), id, rules);
        let executed = self.stacks[&name].engine.execute(command, &stage).await;
        stage.close().await;
        let Executed { mut outcome, refreshed, log } = executed?;

        // State comes first, since it says which values are secret.
        self.read_state(id, &name);
        if let Some(state) = refreshed {
            let snapshot = self.snapshot(&name, &state);
            self.record(id, Event::StateRefreshed(snapshot));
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
            self.name_unchecked(id, &name, &outcome);
        }
        self.read_cloud(id).await;
        self.stacks[&name].note(id, &command.verb, &info, &outcome);
        Ok(outcome)
    }

    async fn cloud_step(&mut self, step: &CloudStep, info: StepInfo) -> Result<()> {
        let params = self.fill(&step.params, MAIN_STACK)?;
        let (expect, expect_place) = step.expect.of(self.job.engine).unzip();
        let expect = self.fill_expect(expect.unwrap_or_default(), MAIN_STACK)?;
        let id = self.begin(StepInfo { keep: step.keep, expect, expect_place, ..info });
        let region = step.region.as_ref().unwrap_or(&self.job.case.region);
        let reply = self.traffic.out_of_band(id, &step.operation, region, &params).await?;
        let mut outcome = Outcome::default();
        if reply.answer().is_none() {
            let message = self.traffic.secrets.scrub(&format!(
                "{} answered {}",
                step.operation.call(),
                reply.explanation()
            ));
            (outcome.exit, outcome.errors) = (Exit::Failed, vec![Diagnostic { address: None, message }]);
        }
        self.record(id, Event::StepEnded(outcome));
        self.read_cloud(id).await;
        Ok(())
    }

    fn open_stack(&mut self, name: &str, wanted: Wanted) -> Result<()> {
        let engine = self.job.engine.open(Host {
            binary: self.kit.engine.path.clone(),
            folder: self.folder.path().join(self.stacks.len().to_string()),
            region: self.job.case.region.clone(),
            port: self.port.clone(),
            reaper: self.harness.reaper.clone(),
            pool: Some(self.harness.pool.clone()).filter(|_| !self.harness.options.isolated),
        })?;
        let mut vars =
            Map::from_iter([("prefix".into(), self.prefix.as_str().into()), ("stack".into(), name.into())]);
        vars.extend(
            self.stacks.get(SETUP_STACK).map(|setup| setup.state.outputs.clone()).unwrap_or_default(),
        );
        let mut own = self.job.case.vars.clone();
        // The setup program cannot be given what it has yet to output.
        own.retain(|key, _| name != SETUP_STACK || wanted.program.variables().any(|used| used == key));
        vars.extend(self.fill_all(&own, name)?);
        vars.extend(self.harness.options.vars.clone());
        self.stacks.insert(name.to_owned(), Stack::new(engine, wanted, vars));
        Ok(())
    }

    pub fn begin(&mut self, mut info: StepInfo) -> StepId {
        // Only the numbers of these lines are ever shown, and their text may hold a password.
        let places = info.faults.iter_mut().map(|fault| &mut fault.place).chain(&mut info.place);
        places.for_each(|place| place.text.clear());
        self.record(self.steps, Event::StepStarted(Box::new(info)));
        self.steps += 1;
        self.steps - 1
    }

    pub fn record(&self, step: StepId, event: Event) {
        self.traffic.journal.record(Some(step), event);
    }
}
