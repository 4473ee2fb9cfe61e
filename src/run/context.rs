//! What every step of one case needs: its job, its account, its stacks and its history.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::job::Job;
use super::precedents::{Precedents, random_prefix};
use super::shared::Shared;
use super::stack::Stack;
use crate::backend::{Bucket, CaseSettings, Lag, ServerLease, ports_of, with_servers};
use crate::history::{Event, StepId, StepInfo, Trial};
use crate::proxy::{Assumptions, Traffic};
use crate::record::Recorder;
use crate::suite::{SETUP_STACK, StateBackend};
use crate::target::ProviderEnvironment;

/// The state of one running case. The branches of a `parallel` share it, so the fields that change are behind locks.
pub(super) struct CaseContext<'a> {
    pub run: &'a Shared,
    pub job: &'a Job,
    pub traffic: Arc<Traffic>,
    pub stacks: Mutex<IndexMap<String, Stack>>,
    /// The last step that ran an engine, or all the steps of the last `parallel`.
    pub last_commands: Mutex<Range<StepId>>,
    pub next_step: Mutex<StepId>,
    pub state_bucket: Option<Arc<Bucket>>,
    /// The start of every name that the case gives to an object.
    pub prefix: String,
    pub folder: TempDir,
    pub environment: ProviderEnvironment,
    /// The commands that other trials have run, if this case may replay them.
    pub precedents: Option<Arc<Precedents>>,
    /// This is cancelled when the case has to be dropped, and run again from its start.
    pub is_spoilt: CancellationToken,
}

impl<'a> CaseContext<'a> {
    /// Gives the case its own prefix, account and folder, and a bucket for its state if it asks for one. `servers` are
    /// the real servers that the case has leased, if it has targets.
    pub async fn open(
        run: &'a Shared,
        job: &'a Job,
        servers: Vec<ServerLease>,
        recorder: &Arc<Recorder>,
    ) -> Result<Self> {
        let precedents = job.precedents(run);
        let prefix = match &precedents {
            Some(shared) => shared.prefix.clone(),
            None => random_prefix(),
        };
        let environment = job.case.environment(&ports_of(&servers));
        let clock = recorder.clock.clone();
        let lag: Arc<Lag> = Lag::new(job.case.lag.clone(), clock.clone()).into();
        let settings = CaseSettings {
            prefix: prefix.clone(),
            undo: job.mode.undo.clone(),
            catalog: job.catalog(),
            lag: lag.clone(),
            clock,
            seed: precedents.as_ref().map(|shared| shared.seed.clone()),
        };
        let backend = job.mode.backend.as_ref().unwrap_or(&run.backend).clone();
        let cloud = if job.case.is_only_on_servers() {
            None
        } else {
            backend.prepare().await?;
            Some(backend.isolate(settings)?)
        };
        // A case with servers gets an account that sends each call to its server, or else to the cloud if there is one.
        let account = match cloud {
            Some(account) if servers.is_empty() => account,
            cloud => with_servers(
                servers,
                cloud,
                run.api.clone(),
                &prefix,
                &job.case.region,
                lag,
                &recorder.clock,
            ),
        };
        let bucket_name = format!("{prefix}-stackquake-state");
        let state_bucket = match job.case.backend {
            StateBackend::S3 => {
                let bucket =
                    Bucket::create(account.clone(), &bucket_name, &job.case.region).await?;
                Some(Arc::new(bucket))
            }
            StateBackend::Local => None,
        };
        let assumptions = match &job.mode.trial {
            Some(trial) => assumptions_of(trial, &prefix, &account.id),
            None => Assumptions::default(),
        };
        let mut traffic = Traffic::new(account, recorder.clone()).assuming(assumptions);
        traffic.stack_probe.clone_from(&job.mode.stack_probe);
        let folder = TempDir::with_prefix_in("", run.reaper.scratch())
            .context("cannot make the case's folder")?;
        Ok(Self {
            run,
            job,
            traffic: Arc::new(traffic),
            stacks: Mutex::default(),
            last_commands: Mutex::default(),
            next_step: Mutex::default(),
            state_bucket,
            prefix,
            folder,
            environment,
            precedents,
            is_spoilt: CancellationToken::new(),
        })
    }

    /// Has the case dropped and run again. This never returns.
    pub async fn start_over<T>(&self) -> T {
        self.is_spoilt.cancel();
        std::future::pending().await
    }

    /// Calls `with` on a stack, under the lock. Fails if no step has opened that stack.
    pub fn stack<T>(&self, name: &str, with: impl FnOnce(&mut Stack) -> T) -> Result<T> {
        let result = self.stacks.lock().get_mut(name).map(with);
        result.with_context(|| format!("no earlier step has used the stack `{name}`"))
    }

    /// The names of all stacks but that of the setup program.
    pub fn own_stacks(&self) -> Vec<String> {
        self.stacks
            .lock()
            .keys()
            .filter(|name| *name != SETUP_STACK)
            .cloned()
            .collect()
    }

    /// Records the start of a step, and gives its id.
    pub fn begin(&self, mut info: StepInfo) -> StepId {
        // Only the line numbers of places in the suite are ever shown, and their text may hold a password.
        for fault in &mut info.faults {
            fault.place.text.clear();
        }
        if let Some(place) = &mut info.place {
            place.text.clear();
        }
        let mut next_step = self.next_step.lock();
        let id = *next_step;
        tracing::info!(step = id, action = %info.action, stack = info.stack, "step started");
        self.record(id, Event::StepStarted(Box::new(info)));
        *next_step += 1;
        id
    }

    /// Records who made each call of a step that has ended.
    pub fn complete_step(&self, step: StepId) {
        self.traffic
            .recorder
            .amend(|history| history.complete_step(step));
    }

    pub fn record(&self, step: StepId, event: Event) {
        self.traffic.recorder.record(Some(step), event);
    }

    /// Whether the step is the apply of the setup program.
    pub fn is_setup(&self, step: StepId) -> bool {
        step == 0 && self.job.case.setup.is_some()
    }

    /// Turns simulated eventual consistency off for the rest of the case.
    pub fn end_lag(&self) {
        if self.traffic.account.lag.end() {
            self.traffic.recorder.record(None, Event::LagPassed);
        }
    }
}

/// What a trial asks of the proxy, with the case's prefix and account filled into its invented values.
fn assumptions_of(trial: &Trial, prefix: &str, account: &str) -> Assumptions {
    let mut invented = trial.invented.clone();
    for invention in &mut invented {
        if let Value::String(text) = &mut invention.value {
            *text = text
                .replace("{{ prefix }}", prefix)
                .replace("{{ account }}", account);
        }
    }
    Assumptions {
        invented,
        skips_dependents: trial.skips_dependents,
        is_speculative: trial.speculative,
        chooses_errors: true,
    }
}
