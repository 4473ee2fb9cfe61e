//! Starts a run, and gives each of its jobs a turn.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Instant;

use anyhow::{Context, Result};
use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::Map;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::installation::Installation;
use super::job::{Job, Mode};
use super::options::{Cloud, Options};
use super::rehearsal::{Rehearsals, Venue};
use super::schedule::{Limits, Scheduler};
use super::secrecy::Swapper;
use super::shared::Shared;
use super::stage::{Outlook, Stage};
use super::tools::JobTools;
use super::trace::Trace;
use super::{case, describe, rehearsal, trust};

use crate::backend::{
    AccountSession, Backend, EmulatorPool, Endpoint, Sandbox, ServerLease, ServerPool,
};
use crate::clock::Timekeeper;
use crate::history::{Event, SkipReason};
use crate::model::provider_of;
use crate::plugin::{Pool, Validator};
use crate::proxy::{Authority, Proxy};
use crate::record::Recorder;
use crate::results::CaseResult;

use crate::support::Reaper;

/// An account's rate limits are shared by all its cases.
const JOBS_ON_AWS: usize = 4;
/// Cases in a real account whose names cannot differ take turns under this key.
const FIXED_NAMES: &str = "\0fixed names";

type Announcer = Box<dyn Fn(&str) + Send>;

pub struct Harness {
    pub shared: Shared,
    scheduler: Scheduler,
    exclusive: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    stopping: CancellationToken,
    rehearsals: Rehearsals,
    announcer: Mutex<Option<Announcer>>,
    swapper: Swapper,
    /// For a run in a real account, the local run that rehearses its jobs.
    stage: Option<(Arc<Harness>, Stage)>,
}

impl Harness {
    /// Installs all that `jobs` need before any runs, so that a bad version is refused at once.
    pub async fn start(
        installation: Installation,
        options: Options,
        jobs: &[Job],
    ) -> Result<Arc<Self>> {
        let given = if let Cloud::Url(url) = &options.cloud {
            Some(Endpoint::new(url)?)
        } else {
            None
        };
        if let Some(endpoint) = &given {
            endpoint.probe().await?;
        }
        for job in jobs
            .iter()
            .filter(|job| job.skip_reason(&options).is_none())
        {
            trust::refuse_untrusted(job, &options)?;
        }
        installation.install(jobs, &options).await?;
        let Installation {
            toolchain,
            models,
            fetcher,
        } = installation;
        let toolchain = Arc::new(toolchain);
        let reaper = Arc::new(Reaper::start()?);
        let emulators = match given {
            Some(endpoint) => EmulatorPool::Given(endpoint.into()),
            None => EmulatorPool::local(toolchain.clone(), reaper.clone(), cores().div_ceil(2)),
        };
        let sandbox = Arc::new(Sandbox {
            api: models.clone(),
            emulators,
        });
        if jobs.iter().any(|job| !job.case.is_only_on_servers()) || options.cloud.is_real() {
            sandbox.prepare().await?;
        }
        let servers = Arc::new(ServerPool::new(
            toolchain.clone(),
            reaper.clone(),
            cores() + 1,
        ));
        let proxy = Arc::new(Proxy {
            authority: Authority::new(reaper.scratch())?,
            api: models.clone(),
        });
        let stopping = CancellationToken::new();
        let assemble = |options: Options, backend: Arc<dyn Backend>, stage| {
            let jobs = options
                .jobs
                .or(options.cloud.is_real().then_some(JOBS_ON_AWS));
            let limits = Limits {
                cores: cores(),
                jobs,
                memory: options.memory,
                isolated: options.isolated,
            };
            let confinement = trust::of_run(&options, &toolchain, &proxy);
            let schemas = toolchain.root().join("schemas");
            let pool = Arc::new(Pool::new(
                schemas,
                proxy.clone(),
                reaper.clone(),
                confinement.clone(),
            ));
            let scheduler = Scheduler::new(limits, reaper.clone(), pool.clone());
            let timekeeper = (backend.follows_case_clock() && !options.real_time)
                .then(timekeeper)
                .flatten();
            let (api, fetcher, toolchain, proxy, reaper) = (
                models.clone(),
                fetcher.clone(),
                toolchain.clone(),
                proxy.clone(),
                reaper.clone(),
            );
            let shared = Shared {
                options,
                api,
                fetcher,
                backend,
                timekeeper,
                toolchain,
                proxy,
                pool,
                servers: servers.clone(),
                reaper,
                confinement,
            };
            let (exclusive, rehearsals, announcer) = Default::default();
            Arc::new(Self {
                shared,
                scheduler,
                exclusive,
                rehearsals,
                announcer,
                swapper: Swapper::default(),
                stage,
                stopping: stopping.clone(),
            })
        };
        let Cloud::Aws(permissions) = &options.cloud else {
            return Ok(assemble(options, sandbox, None));
        };
        let local = Options {
            cloud: Cloud::Local,
            out: None,
            keep_on_failure: false,
            watcher: None,
            strict: false,
            ..options.clone()
        };
        let stage = (
            assemble(local, sandbox.clone(), None),
            Stage::new(sandbox.clone(), permissions.clone(), !options.no_learning),
        );
        let backend: Arc<dyn Backend> = match options.dry_run {
            true => sandbox,
            false => Arc::new(AccountSession::begin(permissions.clone(), models.clone()).await?),
        };
        Ok(assemble(options, backend, Some(stage)))
    }

    /// Installs what a job needs, and refuses one that cannot start.
    pub async fn admit(&self, job: &Job) -> Result<()> {
        trust::refuse_untrusted(job, &self.shared.options)?;
        JobTools::install(job, &self.shared.options, &self.shared.toolchain)
            .await
            .map(drop)
    }

    /// The build that a job would use for a resource type, ready to be asked about arguments.
    pub async fn validator(&self, job: &Job, type_name: &str) -> Result<Validator> {
        let tools = JobTools::install(job, &self.shared.options, &self.shared.toolchain).await?;
        let own = tools
            .providers
            .into_iter()
            .find(|(address, _)| address.name == provider_of(type_name));
        let (_, binary) = own.context("no provider has the name that the type starts with")?;

        Validator::open(self.shared.pool.clone(), job.launch(binary), type_name).await
    }

    /// Ends the cases that are running and those that wait. Each is still judged, as cut short.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// About how many cases make progress at a time.
    pub fn at_once(&self) -> usize {
        self.shared.options.jobs.unwrap_or(usize::MAX).min(cores())
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Waits for the job's turn, runs it and judges it. Turns come in the order of the first poll.
    pub async fn run(self: Arc<Self>, mut job: Job) -> CaseResult {
        let local = self.local();
        let venue = Venue {
            local: &local.shared,
            play: &|rehearsal| local.clone().run_traced(rehearsal).boxed(),
            announce: &|text| self.announcer.lock().iter().for_each(|say| say(text)),
        };
        self.rehearsals
            .teach(&mut job, &self.shared.options, &venue)
            .await;
        let job = self.staged(job).await;
        self.run_without_learning(job).await
    }

    /// The run on the local sandbox. Nothing is ever rehearsed in a real account.
    fn local(self: &Arc<Self>) -> Arc<Self> {
        self.stage.as_ref().map_or(self, |(local, _)| local).clone()
    }

    /// What the job would do in the run's real account. `None` for one that is skipped, or that is not in such a run.
    pub async fn forecast(&self, job: &Job) -> Option<Outlook> {
        let (local, stage) = self.stage.as_ref().filter(|_| {
            job.skip_reason(&self.shared.options).is_none() && !job.case.is_only_on_servers()
        })?;
        Some(
            stage
                .outlook(job, &local.shared, &|job| {
                    local.clone().run_traced(job).boxed()
                })
                .await,
        )
    }

    /// The job with the ways to undo its writes, or with the reason why it may make none.
    async fn staged(&self, mut job: Job) -> Job {
        if let Some(Outlook { undo, forecast, .. }) = self.forecast(&job).await {
            (job.mode.undo, job.mode.refusal) = (undo, forecast.refused.first().cloned());
        }
        job
    }

    /// Has `say` told of each rehearsal as it begins.
    pub fn announce_with(&self, say: impl Fn(&str) + Send + 'static) {
        *self.announcer.lock() = Some(Box::new(say));
    }

    /// Runs the job, and keeps its calls. What is to be learnt for a real account is learnt on the sandbox.
    pub async fn trace(self: Arc<Self>, mut job: Job) -> (CaseResult, Trace) {
        let mut learnt = Map::new();
        if self.stage.is_some()
            && std::mem::take(&mut job.mode.learns)
            && !rehearsal::has_provisioner(&job)
        {
            let mode = Mode {
                is_private: true,
                learns: true,
                ..job.mode.clone()
            };
            learnt = self
                .local()
                .run_traced(Job {
                    mode,
                    ..job.clone()
                })
                .await
                .1
                .learned;
        }
        let job = self.staged(job).await;
        let (result, mut trace) = self.run_traced(job).await;
        trace.learned.append(&mut learnt);
        (result, trace)
    }

    async fn run_traced(self: Arc<Self>, mut job: Job) -> (CaseResult, Trace) {
        let trace = job.mode.trace.insert(Arc::default()).clone();
        let result = self.run_without_learning(job).await;
        (result, std::mem::take(&mut *trace.lock()))
    }

    /// The conclusive result that an earlier run left under `--out` for this very trial, with these very binaries.
    pub async fn recall(&self, job: &Job) -> Option<CaseResult> {
        let file = history_file(job);
        let history =
            crate::saved::history(&job.out(&self.shared.options)?.path().join(&file)).ok()?;
        let tools = JobTools::install(job, &self.shared.options, &self.shared.toolchain)
            .await
            .ok()?;
        let now = describe::info(job, &self.shared.options, Some(&tools));
        let then = &history.case;
        let has_ended = history
            .entries
            .last()
            .is_some_and(|last| matches!(last.event, Event::CaseEnded));
        let is_same =
            (&then.trial, &then.builds, &then.cloud) == (&now.trial, &now.builds, &now.cloud);
        (has_ended && is_same)
            .then(|| CaseResult::judge(&history, Some(file)))
            .filter(CaseResult::is_conclusive)
    }

    async fn run_without_learning(self: Arc<Self>, job: Job) -> CaseResult {
        self.swapper
            .run(
                job,
                &self.shared,
                || self.is_stopping(),
                |job| self.clone().run_in_turn(job),
            )
            .await
    }

    async fn run_in_turn(self: Arc<Self>, job: Job) -> CaseResult {
        let has_own_prefix = !self.shared.options.vars.contains_key("prefix")
            && job.program().variables().any(|name| name == "prefix");
        let fixed = (self.shared.options.cloud.is_real() && !has_own_prefix)
            .then(|| FIXED_NAMES.to_owned());
        let lock_of = |key| self.exclusive.lock().entry(key).or_default().clone();
        let keys: Vec<_> = job
            .case
            .exclusive
            .clone()
            .into_iter()
            .chain(fixed)
            .map(lock_of)
            .collect();
        let turn = async {
            let mut alone = Vec::new();
            for key in keys {
                alone.push(key.lock_owned().await);
            }
            let servers = self.lease_servers(&job).await;
            ((alone, self.scheduler.turn().await), servers)
        };
        let (_turn, servers) = self
            .stopping
            .run_until_cancelled(before(job.mode.deadline, turn))
            .await
            .flatten()
            .unzip();
        let servers = servers.unwrap_or_else(|| Ok(Vec::new()));
        let case = describe::info(&job, &self.shared.options, None);
        let played =
            AbortOnDropHandle::new(tokio::spawn(async move { self.play(&job, servers?).await }))
                .await;
        // One case's trouble, even a panic, must not cost the others their results.
        played
            .map_err(Into::into)
            .flatten()
            .unwrap_or_else(|error: anyhow::Error| {
                CaseResult::unrecorded(case, format!("{error:#}"))
            })
    }

    /// Every job comes through here before anything of it runs, so this is where one that needs trust is stopped.
    async fn lease_servers(&self, job: &Job) -> Result<Vec<ServerLease>> {
        if job.skip_reason(&self.shared.options).is_some() {
            return Ok(Vec::new());
        }
        trust::refuse_untrusted(job, &self.shared.options)?;
        self.shared.servers.lease(&job.case.targets()).await
    }

    async fn play(&self, job: &Job, servers: Vec<ServerLease>) -> Result<CaseResult> {
        let skipped = job.skip_reason(&self.shared.options);
        let over_budget =
            || CaseResult::over_budget(describe::info(job, &self.shared.options, None));
        if skipped == Some(SkipReason::OverBudget) {
            return Ok(over_budget());
        }
        let tools = match skipped {
            None => {
                Some(JobTools::install(job, &self.shared.options, &self.shared.toolchain).await?)
            }
            Some(_) => None,
        };
        let out = job.out(&self.shared.options);
        let file = history_file(job);
        if let Some((out, folder)) = out.zip(file.parent()) {
            // The history and the logs that an earlier run left for this case would be taken for this run's.
            out.remove(folder)?;
        }
        let clock = job
            .timekeeper(&self.shared)
            .map(Timekeeper::new_clock)
            .unwrap_or_default();
        let mut recorder = Recorder::new(
            describe::info(job, &self.shared.options, tools.as_ref()),
            clock,
        );
        recorder.watcher = self.shared.options.watcher;
        let recorder = Arc::new(recorder);
        if let Some(reason) = skipped {
            recorder.record(None, Event::Skipped { reason });
        } else if let Some(reason) = job.mode.refusal.clone() {
            recorder.record(None, Event::NotAdmitted { reason });
            recorder.record(None, Event::CaseEnded);
        } else if let Some(tools) = &tools {
            if tools.tested_version(job).is_none()
                && job.case.known.iter().any(|entry| entry.versions.is_some())
            {
                let message =
                    "`known` entries with `versions` do not apply: the provider's version is unknown".into();
                recorder.record(None, Event::Noted { message });
            }
            let running = case::run(&self.shared, job, tools, servers, &recorder);
            let running = running.instrument(tracing::info_span!("case", id = job.id()));
            let cutoff = job
                .mode
                .cutoff
                .filter(|_| !self.shared.options.cloud.is_real());
            if self
                .stopping
                .run_until_cancelled(before(cutoff, running))
                .await
                == Some(None)
            {
                return Ok(over_budget());
            }
        }
        let mut record = recorder.finish();
        record.history.rename(&job.mode.addresses)?;
        let failures = record
            .history
            .entries
            .iter()
            .filter(|it| matches!(it.event, Event::HarnessFailed { .. }));
        failures.for_each(|entry| {
            recorder
                .watcher
                .iter()
                .for_each(|watch| watch(&record.history.case, entry))
        });
        let mut result = CaseResult::judge(&record.history, out.map(|_| file.clone()));
        if result.judgement.findings.is_empty() || self.is_stopping() {
            // The sources are kept only for a report. A case that did not run through has not shown their secrets.
            (record.history.case.reproduction, result.reproduction) = Default::default();
        }
        out.map(|out| record.save(out, &file)).transpose()?;
        Ok(result)
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Says once, however many runs the process makes, why there can be no virtual time.
fn timekeeper() -> Option<&'static Timekeeper> {
    static SAID: Once = Once::new();
    let say = |error| {
        SAID.call_once(|| {
            eprintln!(
                "note: this run is in real time, since the clock of a provider cannot be moved here: {error}"
            )
        })
    };
    Timekeeper::get().map_err(say).ok()
}

/// `None` if the time comes first.
async fn before<T>(time: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match time {
        Some(time) => tokio::time::timeout_at(time.into(), work).await.ok(),
        None => Some(work.await),
    }
}

fn history_file(job: &Job) -> PathBuf {
    Path::new("cases")
        .join(describe::folder_name(job))
        .join("history.jsonl")
}
