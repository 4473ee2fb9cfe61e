//! Starts a run, and gives each of its jobs a turn.
//!
//! A job's *turn* is its right to run: it holds the job's exclusive locks and its share of the machine. To *play* a job
//! is to run it once and judge it. A *private* job leaves nothing under `--out`. The *reaper* owns the run's scratch
//! folder and child processes, and the *timekeeper* gives cases their virtual time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Instant;

use anyhow::{Context, Result};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::case::Ending;
use super::debug_log::DebugLog;
use super::debugger::check_debugger;
use super::dry_run::{DryRunResult, DryRunner};
use super::installation::Installation;
use super::job::Job;
use super::options::{Cloud, Options};
use super::rehearsal::{Rehearsals, Venue};
use super::schedule::{Limits, Permit, Scheduler};
use super::secrecy::Swapper;
use super::shared::Shared;
use super::tools::JobTools;
use super::trace::Trace;
use super::{case, describe, rehearsal, trust};
use crate::api::Api;
use crate::backend::{
    AccountSession, AwaitedStatus, Backend, Custody, EmulatorPool, Endpoint, Sandbox, ServerLease,
    ServerPool, Sightings,
};
use crate::clock::Timekeeper;
use crate::history::{Event, History, SkipReason};
use crate::learn;
use crate::model::provider_of;
use crate::plugin::{Pool, Validator};
use crate::program::Fetcher;
use crate::proxy::{Authority, Proxy};
use crate::record::Recorder;
use crate::results::{CaseResult, Why};
use crate::support::Reaper;
use crate::target::ServerSpec;
use crate::toolchain::Toolchain;

/// An account's rate limits are shared by all its cases.
const JOBS_ON_AWS: usize = 4;
/// Cases in a real account whose names cannot differ take turns under this key.
const FIXED_NAMES: &str = "\0fixed names";

/// One job teaches the sandbox at most this many statuses, since each costs another play.
const MOST_STATUSES: usize = 5;

type Announcer = Box<dyn Fn(&str) + Send>;

pub struct Harness {
    pub shared: Shared,
    scheduler: Scheduler,
    /// A lock for each key under which cases take turns, such as the `exclusive` of a case.
    exclusive: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    stopping: CancellationToken,
    rehearsals: Rehearsals,
    announcer: Mutex<Option<Announcer>>,
    swapper: Swapper,
    /// Only a run in a real account has this.
    local_run: Option<LocalRun>,
}

/// The run on the local sandbox that plays each job before it goes to a real account.
struct LocalRun {
    harness: Arc<Harness>,
    dry_runner: DryRunner,
}

/// What a run in a real account has in common with its local run.
struct Services {
    api: Arc<dyn Api>,
    fetcher: Arc<dyn Fetcher>,
    toolchain: Arc<Toolchain>,
    reaper: Arc<Reaper>,
    proxy: Arc<Proxy>,
    servers: Arc<ServerPool>,
    debug_log: Option<Arc<DebugLog>>,
    stopping: CancellationToken,
}

/// A job's turn to run. Other jobs may take its place when this is dropped.
struct Turn {
    _exclusive: Vec<OwnedMutexGuard<()>>,
    _permit: Permit,
}

/// How one play of a job ended.
struct Played {
    result: CaseResult,
    /// The status that a waiter of the provider's wanted, and did not get.
    awaited_status: Option<AwaitedStatus>,
}

impl Harness {
    /// Starts the services of a run, such as the sandbox and the proxy, and returns its harness. All that `jobs` need
    /// is installed first, so that a bad version is refused before any case runs. A run in a real account also gets a
    /// second harness, on the local sandbox, for its dry runs.
    pub async fn start(
        installation: Installation,
        mut options: Options,
        jobs: &[Job],
    ) -> Result<Arc<Self>> {
        check_debugger(&options, jobs)?;
        let engines: Vec<_> = jobs.iter().map(|job| job.engine).collect();
        let debug_log = DebugLog::open(&options, &engines)?.map(Arc::new);
        // A warm provider serves many cases, so a line of its log could be masked for another case's secrets.
        options.isolated |= debug_log.is_some() && !options.debugger;
        let mut given_emulator = None;
        if let Cloud::Url(url) = &options.cloud {
            let endpoint = Endpoint::new(url)?;
            endpoint.probe().await?;
            given_emulator = Some(endpoint);
        }
        for job in jobs {
            if job.skip_reason(&options).is_none() {
                trust::refuse_untrusted(job, &options)?;
            }
        }
        installation.install(jobs, &options).await?;

        options.permissions.is_read_only |= options.dry_run;
        let permissions = options.permissions.clone();
        let api = installation.models;
        let toolchain = Arc::new(installation.toolchain);
        let reaper = Arc::new(Reaper::start()?);
        let emulators = match given_emulator {
            Some(endpoint) => EmulatorPool::Given(endpoint.into()),
            None => EmulatorPool::local(toolchain.clone(), reaper.clone(), cores().div_ceil(2)),
        };
        let sandbox = Arc::new(Sandbox::new(api.clone(), toolchain.clone(), emulators));
        if jobs.iter().any(|job| !job.case.is_only_on_servers()) || options.cloud.is_real() {
            sandbox.prepare().await?;
        }
        let servers = ServerPool::new(
            toolchain.clone(),
            reaper.clone(),
            permissions.clone(),
            cores() + 1,
        );
        for job in jobs
            .iter()
            .filter(|job| job.skip_reason(&options).is_none())
        {
            servers.check(&job.case.servers()).await?;
        }
        let proxy = Proxy {
            authority: Authority::new(reaper.scratch())?,
            api: api.clone(),
        };
        let services = Services {
            api,
            fetcher: installation.fetcher,
            toolchain,
            reaper,
            proxy: Arc::new(proxy),
            servers: Arc::new(servers),
            debug_log,
            stopping: CancellationToken::new(),
        };
        if !options.cloud.is_real() {
            return Ok(Self::assemble(&services, options, sandbox, None));
        }

        let local_options = Options {
            cloud: Cloud::Local,
            out: None,
            keep_on_failure: false,
            watcher: None,
            strict: false,
            debugger: false,
            ..options.clone()
        };
        let local_run = LocalRun {
            harness: Self::assemble(&services, local_options, sandbox.clone(), None),
            dry_runner: DryRunner::new(sandbox.clone(), permissions.clone(), !options.no_learning),
        };
        let backend: Arc<dyn Backend> = if options.dry_run {
            sandbox
        } else {
            Arc::new(AccountSession::begin(permissions, services.api.clone()).await?)
        };
        Ok(Self::assemble(&services, options, backend, Some(local_run)))
    }

    /// Builds a harness for one back end, with its own scheduler and its own pool of warm providers.
    fn assemble(
        services: &Services,
        options: Options,
        backend: Arc<dyn Backend>,
        local_run: Option<LocalRun>,
    ) -> Arc<Self> {
        let jobs = match options.jobs {
            None if options.cloud.is_real() => Some(JOBS_ON_AWS),
            given => given,
        };
        let limits = Limits {
            cores: cores(),
            jobs,
            memory: options.memory,
            isolated: options.isolated,
        };
        let confinement = trust::of_run(&options, &services.toolchain, &services.proxy);
        let pool = Arc::new(Pool::new(
            services.toolchain.root().join("schemas"),
            services.proxy.clone(),
            services.reaper.clone(),
            confinement.clone(),
        ));
        let debugged_pool = options.debugger.then(|| Arc::new(pool.for_debugger()));
        let scheduler = Scheduler::new(limits, services.reaper.clone(), pool.clone());
        let timekeeper = if backend.follows_case_clock() && !options.real_time {
            timekeeper()
        } else {
            None
        };
        let shared = Shared {
            options,
            api: services.api.clone(),
            fetcher: services.fetcher.clone(),
            backend,
            timekeeper,
            toolchain: services.toolchain.clone(),
            proxy: services.proxy.clone(),
            pool,
            debugged_pool,
            debug_log: services.debug_log.clone(),
            servers: services.servers.clone(),
            reaper: services.reaper.clone(),
            confinement,
        };
        Arc::new(Self {
            shared,
            scheduler,
            exclusive: Mutex::default(),
            stopping: services.stopping.clone(),
            rehearsals: Rehearsals::default(),
            announcer: Mutex::default(),
            swapper: Swapper::default(),
            local_run,
        })
    }

    /// Installs what a job needs. Fails if that cannot be done, or if the job needs trust that the user has not given.
    pub async fn admit(&self, job: &Job) -> Result<()> {
        trust::refuse_untrusted(job, &self.shared.options)?;
        self.install(job).await?;
        Ok(())
    }

    /// Fails unless each running server that a job uses may be used, is up, and takes its credentials.
    pub async fn check_servers(&self, job: &Job) -> Result<()> {
        self.shared.servers.check(&job.case.servers()).await
    }

    /// What the run's traffic to a running server has shown so far.
    pub fn sightings(&self, server: &ServerSpec) -> Sightings {
        self.shared.servers.sightings(server)
    }

    /// The run's writes to its real account and to its running servers, which must be swept at its end.
    pub fn custodies(&self) -> Vec<Arc<Custody>> {
        let mut custodies = self.shared.servers.custodies();
        custodies.extend(self.shared.backend.custody());
        custodies
    }

    async fn install(&self, job: &Job) -> Result<JobTools> {
        JobTools::install(job, &self.shared.options, &self.shared.toolchain).await
    }

    /// The build that a job would use for a resource type, ready to be asked about arguments. Fails if the job has no
    /// provider whose name the type starts with.
    pub async fn validator(&self, job: &Job, type_name: &str) -> Result<Validator> {
        let tools = self.install(job).await?;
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

    /// Learns the job's unknown resource types, gives it a dry run if it is for a real account, and then runs and
    /// judges it when its turn comes. Jobs queue in the order in which their futures are first polled.
    pub async fn run(self: Arc<Self>, mut job: Job) -> CaseResult {
        let local = self.local();
        let venue = Venue {
            local: &local.shared,
            play: &|rehearsal| local.clone().run_traced(rehearsal).boxed(),
            announce: &|text| self.announce(text),
        };
        self.rehearsals
            .teach(&mut job, &self.shared.options, &venue)
            .await;
        let job = self.after_dry_run(job).await;
        self.run_without_learning(job).await
    }

    /// The harness on the local sandbox, where rehearsals run. That is `self`, unless the run is in a real account.
    pub(super) fn local(self: &Arc<Self>) -> Arc<Self> {
        match &self.local_run {
            Some(local_run) => local_run.harness.clone(),
            None => self.clone(),
        }
    }

    /// What the job would do in the run's real account. Returns `None` if the job is skipped, or uses no real account.
    pub async fn forecast(&self, job: &Job) -> Option<DryRunResult> {
        let LocalRun {
            harness,
            dry_runner,
        } = self.local_run.as_ref()?;
        if job.skip_reason(&self.shared.options).is_some() || job.case.is_only_on_servers() {
            return None;
        }
        let play = |job| harness.clone().run_traced(job).boxed();
        Some(dry_runner.run(job, &harness.shared, &play).await)
    }

    /// Gives a job for a real account its dry run, and stores in the job how to undo its writes, and the guard's first
    /// refusal if there was one. Any other job is returned unchanged.
    async fn after_dry_run(&self, mut job: Job) -> Job {
        if let Some(dry_run) = self.forecast(&job).await {
            job.mode.undo = dry_run.undo;
            job.mode.refusal = dry_run.forecast.refused.first().cloned();
        }
        job
    }

    fn announce(&self, text: &str) {
        if let Some(say) = &*self.announcer.lock() {
            say(text);
        }
    }

    /// Sets the callback that is given a message when a rehearsal begins.
    pub fn announce_with(&self, say: impl Fn(&str) + Send + 'static) {
        *self.announcer.lock() = Some(Box::new(say));
    }

    /// Runs the job, and returns its result with a trace of its calls. If the job is to learn types, and is for a real
    /// account or is isolated, an extra run on the sandbox's fast path does the learning.
    pub async fn trace(self: Arc<Self>, mut job: Job) -> (CaseResult, Trace) {
        let mut taught = Trace::default();
        let is_isolated = self.shared.options.isolated && !rehearsal::has_provisioner(&job);
        if job.mode.learns && (self.local_run.is_some() || is_isolated) {
            job.mode.learns = false;
            if !rehearsal::has_provisioner(&job) {
                let mut on_sandbox = job.clone();
                on_sandbox.mode.is_private = true;
                on_sandbox.mode.learns = true;
                (_, taught) = self.local().run_traced(on_sandbox).await;
            }
        }
        let job = self.after_dry_run(job).await;
        let (result, mut trace) = self.run_traced(job).await;
        trace.learned.append(&mut taught.learned);
        trace.ties.append(&mut taught.ties);
        (result, trace)
    }

    async fn run_traced(self: Arc<Self>, mut job: Job) -> (CaseResult, Trace) {
        let trace = job.mode.trace.insert(Arc::default()).clone();
        let result = self.run_without_learning(job).await;
        (result, std::mem::take(&mut *trace.lock()))
    }

    /// Whether an earlier run has left a history of the job under `--out`, which `recall` may be able to reuse.
    pub fn has_history(&self, job: &Job) -> bool {
        let out = job.out(&self.shared.options);
        out.is_some_and(|out| out.path().join(history_file(job)).is_file())
    }

    /// Reuses the result that an earlier run saved under `--out` for the same trial, builds and cloud. Returns `None`
    /// if there is no such history, if it is unfinished, or if it is inconclusive and another run might not be. `None`
    /// is also returned if the job keeps no history, or if its tools cannot be installed.
    pub async fn recall(&self, job: &Job) -> Option<CaseResult> {
        let file = history_file(job);
        let out = job.out(&self.shared.options)?;
        let history = crate::saved::history(&out.path().join(&file)).ok()?;
        let tools = self.install(job).await.ok()?;
        let now = describe::info(job, &self.shared.options, Some(&tools));
        let then = &history.case;
        let has_ended = history
            .entries
            .last()
            .is_some_and(|last| matches!(last.event, Event::CaseEnded));
        let is_same =
            then.trial == now.trial && then.builds == now.builds && then.cloud == now.cloud;
        if !has_ended || !is_same {
            return None;
        }
        let result = CaseResult::judge(&history, Some(file));
        // Only the run's own sandbox is sure to be as it was, and a trial that was too slow may have had a busy machine.
        let is_own_sandbox = matches!(self.shared.options.cloud, Cloud::Local);
        let would_recur = |why: Why| is_own_sandbox && why.is_lasting() && why != Why::TooSlow;
        result
            .why_untried()
            .is_none_or(would_recur)
            .then_some(result)
    }

    /// Runs the job with no rehearsal or dry run first. Its sensitive inputs get made-up values where that is possible.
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

    /// Waits for the job's turn, and plays the job in a task of its own.
    async fn run_in_turn(self: Arc<Self>, job: Job) -> CaseResult {
        let waiting = before(job.mode.deadline, self.wait_for_turn(&job));
        let (_turn, servers) = match self.stopping.run_until_cancelled(waiting).await {
            Some(Some((turn, servers))) => (Some(turn), servers),
            // The run was stopped, or the deadline passed. The job is still played, so that it gets a result.
            _ => (None, Ok(Vec::new())),
        };
        // The job is described now, without its tools, in case the task ends with no result.
        let case = describe::info(&job, &self.shared.options, None);
        let task = tokio::spawn(async move { self.play_until_taught(&job, servers?).await });
        // One case's trouble, even a panic, must not cost the others their results.
        match AbortOnDropHandle::new(task).await {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => CaseResult::unrecorded(case, format!("{error:#}")),
            Err(panic) => CaseResult::unrecorded(case, panic.to_string()),
        }
    }

    /// Waits for the job's exclusive keys, then for its servers, and then for room on the machine.
    async fn wait_for_turn(&self, job: &Job) -> (Turn, Result<Vec<ServerLease>>) {
        let mut exclusive = Vec::new();
        for key in self.exclusive_keys(job) {
            let lock = self.exclusive.lock().entry(key).or_default().clone();
            exclusive.push(lock.lock_owned().await);
        }
        let servers = self.lease_servers(job).await;
        let turn = Turn {
            _exclusive: exclusive,
            _permit: self.scheduler.turn().await,
        };
        (turn, servers)
    }

    /// The names of the locks that the job holds while it runs: the case's `exclusive` key, and in a real account a
    /// common key for all jobs without a unique prefix, whose objects' names could collide.
    fn exclusive_keys(&self, job: &Job) -> Vec<String> {
        let options = &self.shared.options;
        let mut keys = Vec::from_iter(job.case.exclusive.clone());
        let has_own_prefix = !options.vars.contains_key("prefix")
            && job.program().variables().any(|name| name == "prefix");
        if options.cloud.is_real() && !has_own_prefix {
            keys.push(FIXED_NAMES.to_owned());
        }
        keys
    }

    /// Leases the servers of the job's targets. Also refuses a job that needs trust which the user has not given, since
    /// every job passes through this function before any part of it runs. A job that will be skipped gets no server.
    async fn lease_servers(&self, job: &Job) -> Result<Vec<ServerLease>> {
        if job.skip_reason(&self.shared.options).is_some() {
            return Ok(Vec::new());
        }
        trust::refuse_untrusted(job, &self.shared.options)?;
        self.shared.servers.lease(&job.case.servers()).await
    }

    /// Plays the job, and plays it again each time that a waiter's error teaches the sandbox a status.
    async fn play_until_taught(&self, job: &Job, servers: Vec<ServerLease>) -> Result<CaseResult> {
        // A server's lease and a dry run's cloud each serve one play, and a provisioner must not run twice.
        let can_replay =
            servers.is_empty() && job.mode.backend.is_none() && !rehearsal::has_provisioner(job);
        let mut played = self.play(job, servers).await?;
        let mut taught = Vec::new();
        while can_replay
            && let Some(awaited) = played.awaited_status.take()
            && taught.len() < MOST_STATUSES
            && !taught.contains(&awaited)
            && self.shared.backend.learn_status(awaited.clone())
        {
            taught.push(awaited);
            if let Some(trace) = &job.mode.trace {
                *trace.lock() = Trace::default();
            }
            played = self.play(job, Vec::new()).await?;
        }
        Ok(played.result)
    }

    /// Runs the job or records why it does not run, and then judges and saves its history. A job does not run if it is
    /// skipped, or if the guard refused a call in its dry run. A job for which the budget has no time, or that the
    /// budget cuts off, gets a result but no history.
    async fn play(&self, job: &Job, servers: Vec<ServerLease>) -> Result<Played> {
        let options = &self.shared.options;
        let skip_reason = job.skip_reason(options);
        let tools = match skip_reason {
            Some(SkipReason::OverBudget) => return Ok(self.over_budget(job)),
            Some(_) => None,
            None => Some(self.install(job).await?),
        };
        if let Some(out) = job.out(options)
            && let Some(folder) = history_file(job).parent()
        {
            // The history and the logs that an earlier run left for this case would be taken for this run's.
            out.remove(folder)?;
        }
        let recorder = self.new_recorder(job, tools.as_ref());
        if let Some(reason) = skip_reason {
            recorder.record(None, Event::Skipped { reason });
        } else if let Some(reason) = job.mode.refusal.clone() {
            recorder.record(None, Event::NotAdmitted { reason });
            recorder.record(None, Event::CaseEnded);
        } else if let Some(tools) = &tools {
            note_unknown_version(job, tools, &recorder);
            let running = case::run(&self.shared, job, tools, servers, &recorder);
            let running = running.instrument(tracing::info_span!("case", id = job.id()));
            // Where objects outlive a case, the case runs to its end, so that it leaves nothing.
            let cutoff = if options.cloud.is_real() || job.case.has_running_server() {
                None
            } else {
                job.mode.cutoff
            };
            let ended = self
                .stopping
                .run_until_cancelled(before(cutoff, running))
                .await;
            let was_cut_off = ended == Some(None);
            if was_cut_off {
                return Ok(self.over_budget(job));
            }
            // Only a case with no server replays commands, and the command that spoilt it is not replayed again.
            if ended == Some(Some(Ending::Spoilt)) {
                return Box::pin(self.play(job, Vec::new())).await;
            }
        }
        Ok(Played {
            awaited_status: recorder.read(learn::awaited_status),
            result: self.judge_and_save(job, &recorder)?,
        })
    }

    fn over_budget(&self, job: &Job) -> Played {
        Played {
            result: CaseResult::over_budget(describe::info(job, &self.shared.options, None)),
            awaited_status: None,
        }
    }

    fn new_recorder(&self, job: &Job, tools: Option<&JobTools>) -> Arc<Recorder> {
        let clock = match self.shared.timekeeper {
            Some(timekeeper) => timekeeper.new_clock(),
            None => Arc::default(),
        };
        let mut recorder = Recorder::new(describe::info(job, &self.shared.options, tools), clock);
        recorder.watcher = self.shared.options.watcher;
        Arc::new(recorder)
    }

    /// Ends the recording, judges the history, and saves it if the job keeps its files.
    fn judge_and_save(&self, job: &Job, recorder: &Recorder) -> Result<CaseResult> {
        let mut record = recorder.finish();
        // The resources of a part get the addresses that they have in the whole program.
        record.history.rename(&job.mode.addresses)?;
        self.show_failures(&record.history);
        if let Some(debug_log) = &self.shared.debug_log {
            debug_log.write(&job.id(), &record.debug_logs);
        }
        let out = job.out(&self.shared.options);
        let file = history_file(job);
        let mut result = CaseResult::judge(&record.history, out.map(|_| file.clone()));
        if result.judgement.findings.is_empty() || self.is_stopping() {
            // Only a finding's report needs the program's source. An interrupted case may not have revealed which
            // values in that source are secret, so its source is dropped too.
            record.history.case.reproduction = Default::default();
            result.reproduction = Default::default();
        }
        if job.mode.summarises_pass
            && let Some(summary) = result.summary_of_pass(&record.history)
        {
            result = CaseResult::judge(&summary, result.history);
            record.replace_with(summary);
        }
        if let Some(out) = out {
            record.save(out, &file)?;
        }
        Ok(result)
    }

    /// Shows the harness's failures to `--verbose`. They were held back until their secrets had been taken out.
    fn show_failures(&self, history: &History) {
        let Some(watch) = self.shared.options.watcher else {
            return;
        };
        for entry in &history.entries {
            if matches!(entry.event, Event::HarnessFailed { .. }) {
                watch(&history.case, entry);
            }
        }
    }
}

/// Leaves a note if the case has `known` entries for certain versions, and the provider's version is not known.
fn note_unknown_version(job: &Job, tools: &JobTools, recorder: &Recorder) {
    let names_versions = job.case.known.iter().any(|entry| entry.versions.is_some());
    if names_versions && tools.tested_version(job).is_none() {
        let message =
            "`known` entries with `versions` do not apply: the provider's version is unknown";
        recorder.record(
            None,
            Event::Noted {
                message: message.into(),
            },
        );
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Returns the timekeeper. If there can be no virtual time, says why, but only once however many runs there are.
fn timekeeper() -> Option<&'static Timekeeper> {
    static SAID: Once = Once::new();
    match Timekeeper::get() {
        Ok(timekeeper) => Some(timekeeper),
        Err(error) => {
            let reason = "the clock of a provider cannot be moved here";
            SAID.call_once(|| eprintln!("note: this run is in real time, since {reason}: {error}"));
            None
        }
    }
}

/// Runs `work` until `time`, if one is given. Returns `None` if that time comes first.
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
