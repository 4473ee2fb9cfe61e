//! Runs one case's steps.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::harness::Harness;
use super::parallel::Fork;
use super::select::Job;
use super::stack::Stack;
use super::tools::{JobTools, StackTools};
use crate::backend::{Account, Bucket, EmulatorLease, Guard, Lag};
use crate::engine::Recovery;
use crate::history::{Diagnostic, Event, Exit, Outcome, Phase, Recorder, Secrets, StepId, StepInfo};
use crate::model::{Action, LONGEST_HOLD, Verb};
use crate::observe::Inventory;
use crate::proxy::Traffic;
use crate::suite::{CloudStep, MAIN_STACK, SETUP_STACK, StateBackend, Step, StepKind, Wait};

pub(super) async fn run(
    harness: &Harness,
    job: &Job,
    tools: &JobTools,
    recorder: &Arc<Recorder>,
    logs: Option<&Path>,
) {
    let record = |result: Result<()>| {
        if let Err(error) = result {
            recorder.record(None, Event::HarnessFailed { reason: format!("{error:#}") });
        }
    };
    match CaseRun::open(harness, job, tools, recorder, logs).await {
        Ok(case) => {
            record(case.play().await);
            record(if case.is_to_be_kept() { case.keep() } else { case.clean_up().await });
            case.finish_trace().await;
            let death = case.seat.and_then(|seat| seat.moto?.death());
            record(death.map_or(Ok(()), |death| Err(anyhow::anyhow!(death))));
        }
        Err(error) => record(Err(error)),
    }
    recorder.record(None, Event::CaseEnded);
}

/// Branches of a `parallel` share this, so what changes is behind locks.
pub(super) struct CaseRun<'a> {
    pub harness: &'a Harness,
    pub job: &'a Job,
    pub tools: &'a JobTools,
    pub logs: Option<&'a Path>,
    pub traffic: Arc<Traffic>,
    pub inventory: tokio::sync::Mutex<Inventory>,
    pub stacks: Mutex<IndexMap<String, Stack>>,
    /// The last step that ran an engine, or all the steps of a `parallel`.
    pub last_commands: Mutex<Range<StepId>>,
    pub bucket: Option<Arc<Bucket>>,
    pub prefix: String,
    pub steps: Mutex<usize>,
    pub unchecked: Mutex<HashSet<String>>,
    pub folder: TempDir,
    seat: Option<EmulatorLease>,
}

impl<'a> CaseRun<'a> {
    async fn open(
        harness: &'a Harness,
        job: &'a Job,
        tools: &'a JobTools,
        recorder: &Arc<Recorder>,
        logs: Option<&'a Path>,
    ) -> Result<Self> {
        let (case, catalog) = (&job.case, job.catalog());
        let (lag, prefix) = (Lag::new(case.lag.clone()), format!("sq-{:08x}", rand::random::<u32>()));
        let (account, seat) = match &harness.visit {
            Some(visit) => (Account::guarded(Guard::new(visit.clone(), catalog.clone(), &prefix), lag), None),
            None => {
                let seat = harness.sandbox.as_ref().expect("a run has an account or a sandbox").seat()?;
                (
                    Account::new(seat.endpoint.clone(), harness.models.clone(), catalog.clone(), lag),
                    Some(seat),
                )
            }
        };
        let account = Arc::new(account);
        let traffic = Arc::new(Traffic::new(account.clone(), recorder.clone(), Arc::new(Secrets::new())));
        let bucket = match case.backend {
            StateBackend::S3 => {
                let name = traffic.state_bucket.get_or_init(|| format!("{prefix}-stackquake-state"));
                Some(Arc::new(Bucket::create(account, name, &case.region).await?))
            }
            StateBackend::Local => None,
        };
        let (stacks, last_commands, steps, unchecked) = Default::default();
        Ok(Self {
            inventory: Inventory::new(catalog.clone(), traffic.clone(), &case.region).into(),
            folder: TempDir::with_prefix_in("", harness.reaper.scratch())
                .context("cannot make the case's folder")?,
            harness,
            job,
            tools,
            logs,
            traffic,
            stacks,
            last_commands,
            bucket,
            prefix,
            steps,
            unchecked,
            seat,
        })
    }

    async fn play(&self) -> Result<()> {
        let case = &self.job.case;
        if let Some((_, setup)) = self.job.setup() {
            self.configure(
                SETUP_STACK,
                StackTools::new(self.job, &self.harness.options, setup),
                &Default::default(),
            )
            .await?;
            if !self.own_command(Phase::Setup, SETUP_STACK, Verb::default()).await?.succeeded() {
                return Ok(());
            }
        }
        self.traffic.account.lag.start();
        for step in &case.steps {
            match &step.kind {
                StepKind::Parallel(parallel) => self.parallel(parallel, step).await?,
                _ => drop(self.step(step, None).await?),
            }
            if self.traffic.recorder.read(crate::check::is_abandoned) {
                return Ok(());
            }
        }
        self.end_lag();
        if case.settle { self.settle().await } else { Ok(()) }
    }

    /// Any step but a `parallel`. One that runs a command or makes a call has an outcome.
    pub async fn step(&self, step: &Step, fork: Option<&Fork<'_>>) -> Result<Option<Outcome>> {
        let (place, branch) = (step.place.clone(), fork.map(|fork| fork.branch));
        let info = |action, stack: &str| StepInfo {
            action,
            stack: stack.into(),
            place: place.clone(),
            branch,
            ..StepInfo::default()
        };
        let ran = match &step.kind {
            StepKind::Engine(own) => {
                self.engine_step(own, info(own.verb.action(), &own.stack), fork).await.map(Some)
            }
            StepKind::Cloud(cloud) => {
                self.cloud_step(cloud, info(Action::Cloud, MAIN_STACK), fork).await.map(Some)
            }
            StepKind::Assert(assertion) => {
                self.assert(self.begin(info(Action::Assert, MAIN_STACK)), assertion).await.map(|()| None)
            }
            StepKind::Recover { stack, pending } => {
                let how = Recovery::Full(self.fill_pending(pending, stack)?);
                self.recover(&how, info(Action::Recover, stack)).await.map(|()| None)
            }
            StepKind::Wait(wait) => {
                self.wait(wait, self.begin(info(Action::Wait, MAIN_STACK)), fork).await.map(|()| None)
            }
            StepKind::Parallel(_) => Err(anyhow::anyhow!("a `parallel` cannot hold another")),
        };
        ran.with_context(|| {
            place.map(|place| format!("the step at {place} could not run")).unwrap_or_default()
        })
    }

    async fn wait(&self, wait: &Wait, id: StepId, fork: Option<&Fork<'_>>) -> Result<()> {
        match wait {
            Wait::For(duration) => tokio::time::sleep(*duration).await,
            Wait::Lag => {
                self.traffic.account.lag.pass();
                self.record(id, Event::LagPassed);
            }
            Wait::Call(call) => {
                let success = fork.context("there is no other branch")?.faults.success_of(call);
                tokio::time::timeout(LONGEST_HOLD, success)
                    .await
                    .ok()
                    .with_context(|| format!("{call} never succeeded"))?;
            }
        }
        Ok(())
    }

    pub fn end_lag(&self) {
        if self.traffic.account.lag.end() {
            self.traffic.recorder.record(None, Event::LagPassed);
        }
    }

    async fn cloud_step(&self, step: &CloudStep, info: StepInfo, fork: Option<&Fork<'_>>) -> Result<Outcome> {
        let params = self.fill(&step.params, MAIN_STACK)?;
        let (expect, expect_place) = step.expect.of(self.job.engine).unzip();
        let expect = self.fill_expect(expect.unwrap_or_default(), MAIN_STACK)?;
        let id = self.begin(StepInfo { keep: step.keep, expect, expect_place, ..info });
        let region = step.region.as_ref().unwrap_or(&self.job.case.region);
        let reply = self.traffic.out_of_band(id, &step.operation, region, &params).await?;
        let mut outcome = Outcome::default();
        if reply.output().is_none() {
            let message = format!("{} answered {}", step.operation.call(), reply.explanation());
            let message = self.traffic.secrets.scrub(&message);
            (outcome.exit, outcome.errors) = (Exit::Failed, vec![Diagnostic { address: None, message }]);
        }
        self.record(id, Event::StepEnded(outcome.clone()));
        match fork {
            None => self.read_cloud(id).await,
            Some(fork) if outcome.succeeded() => fork.faults.note_success(&step.operation.call()),
            Some(_) => {}
        }
        Ok(outcome)
    }

    pub fn stack<T>(&self, name: &str, with: impl FnOnce(&mut Stack) -> T) -> Result<T> {
        self.stacks
            .lock()
            .get_mut(name)
            .map(with)
            .with_context(|| format!("no earlier step has used the stack `{name}`"))
    }

    pub fn begin(&self, mut info: StepInfo) -> StepId {
        // Only the numbers of these lines are ever shown, and their text may hold a password.
        let places = info.faults.iter_mut().map(|fault| &mut fault.place).chain(&mut info.place);
        places.for_each(|place| place.text.clear());
        let mut steps = self.steps.lock();
        self.record(*steps, Event::StepStarted(Box::new(info)));
        *steps += 1;
        *steps - 1
    }

    pub fn record(&self, step: StepId, event: Event) {
        self.traffic.recorder.record(Some(step), event);
    }
}
