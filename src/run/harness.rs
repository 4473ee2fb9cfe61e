//! What the cases of a run share: tools, models, the sandbox, the CA, and the turn to run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::schedule::{Limits, Scheduler};
use super::tools::Kit;
use super::{Cloud, Job, Options, case, describe};
use crate::aws::Models;
use crate::cloud::live::Visit;
use crate::cloud::{Endpoint, Sandbox};
use crate::history::{Event, Journal};
use crate::plugin::Pool;
use crate::process::Reaper;
use crate::proxy::Authority;
use crate::report::CaseResult;
use crate::suite::{self, Suite};
use crate::sync::Locked;
use crate::toolchain::{Python, Toolchain};

/// An account's rate limits are shared by all its cases.
const JOBS_ON_AWS: usize = 4;
/// Cases in a real account whose names cannot differ take turns under this key.
const FIXED_NAMES: &str = "\0fixed names";

/// What reading suites needs: the API models, which come with the emulator.
pub struct Workbench {
    toolchain: Toolchain,
    pub python: Python,
    pub models: Arc<Models>,
}

impl Workbench {
    pub async fn open() -> Result<Self> {
        let toolchain = Toolchain::open()?;
        let python = toolchain.python().await?;
        let models = Arc::new(Models::open(&python.models)?);
        Ok(Self { toolchain, python, models })
    }

    pub fn load(&self, paths: &[PathBuf]) -> Result<Vec<Arc<Suite>>> {
        // Parsers recurse, and a program's expressions can be deep. Only the pages in use cost memory.
        let reader = std::thread::Builder::new().stack_size(512 << 20);
        let loaded = std::thread::scope(|scope| {
            reader.spawn_scoped(scope, || suite::load(paths, &self.models)).map(|reading| reading.join())
        })?;
        Ok(loaded.map_err(|_| anyhow::anyhow!("reading the suites failed"))??)
    }
}

pub struct Harness {
    pub(super) options: Options,
    pub(super) toolchain: Toolchain,
    pub(super) models: Arc<Models>,
    pub(super) authority: Arc<Authority>,
    pub(super) sandbox: Sandbox,
    /// With this, the sandbox is not used.
    pub visit: Option<Arc<Visit>>,
    pub(super) pool: Arc<Pool>,
    pub(super) reaper: Arc<Reaper>,
    scheduler: Scheduler,
    exclusive: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    stopping: CancellationToken,
}

impl Harness {
    /// Installs all that `jobs` need before any runs, so that a bad version is refused at once.
    pub async fn start(workbench: Workbench, options: Options, jobs: &[Job]) -> Result<Arc<Self>> {
        let Workbench { toolchain, python, models } = workbench;
        let runnable: Vec<_> = jobs.iter().filter(|job| job.skip_reason(&options).is_none()).collect();
        let given = if let Cloud::Url(url) = &options.cloud { Some(Endpoint::new(url)?) } else { None };
        if let Some(endpoint) = &given {
            endpoint.probe().await?;
        }
        let kits: Vec<_> = runnable.iter().map(|job| Kit::install(job, &options, &toolchain)).collect();
        futures::future::try_join_all(kits).await?;
        let visit = match &options.cloud {
            Cloud::Aws(permit) => Some(Arc::new(Visit::begin(permit.clone(), models.clone()).await?)),
            _ => None,
        };
        let jobs = options.jobs.or(visit.as_ref().map(|_| JOBS_ON_AWS));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let limits = Limits { cores, jobs, memory: options.memory, isolated: options.isolated };
        let reaper = Arc::new(Reaper::start()?);
        let authority = Arc::new(Authority::new(reaper.scratch())?);
        let pool = Arc::new(Pool::new(toolchain.root().join("schemas"), authority.clone(), reaper.clone()));
        Ok(Arc::new(Self {
            sandbox: given
                .map(Box::new)
                .map_or_else(|| Sandbox::local(python, reaper.clone(), cores.div_ceil(2)), Sandbox::Given),
            scheduler: Scheduler::new(limits, reaper.clone(), pool.clone()),
            exclusive: Mutex::default(),
            stopping: CancellationToken::new(),
            visit,
            options,
            toolchain,
            models,
            authority,
            pool,
            reaper,
        }))
    }

    /// Ends the cases that are running and those that wait. Each is still judged, as cut short.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// Waits for the job's turn, runs it and judges it. Turns come in the order of the first poll.
    pub async fn run(self: Arc<Self>, job: Job) -> CaseResult {
        let has_own_prefix = !self.options.vars.contains_key("prefix")
            && job.program().variables().any(|name| name == "prefix");
        let fixed = (self.visit.is_some() && !has_own_prefix).then(|| FIXED_NAMES.to_owned());
        let keys: Vec<_> = job
            .case
            .exclusive
            .clone()
            .into_iter()
            .chain(fixed)
            .map(|key| self.exclusive.locked().entry(key).or_default().clone())
            .collect();
        let turn = async {
            let mut alone = Vec::new();
            for key in keys {
                alone.push(key.lock_owned().await);
            }
            (alone, self.scheduler.turn().await)
        };
        let _turn = self.stopping.run_until_cancelled(turn).await;
        let case = describe::info(&job, &self.options, None);
        let played = AbortOnDropHandle::new(tokio::spawn(async move { self.play(&job).await })).await;
        // One case's trouble, even a panic, must not cost the others their results.
        played
            .map_err(Into::into)
            .flatten()
            .unwrap_or_else(|error: anyhow::Error| CaseResult::unrecorded(case, format!("{error:#}")))
    }

    async fn play(&self, job: &Job) -> Result<CaseResult> {
        let skipped = job.skip_reason(&self.options);
        let kit = match skipped {
            None => Some(Kit::install(job, &self.options, &self.toolchain).await?),
            Some(_) => None,
        };
        let history = self
            .options
            .out
            .as_ref()
            .map(|_| Path::new("cases").join(describe::folder_name(job)).join("history.jsonl"));
        let file = self.options.out.as_ref().zip(history.as_ref()).map(|(out, history)| out.join(history));
        let logs = file.as_deref().and_then(Path::parent);
        logs.map(empty_folder).transpose()?;
        let journal =
            Arc::new(Journal::open(describe::info(job, &self.options, kit.as_ref()), file.as_deref())?);
        if let Some(reason) = skipped {
            journal.record(None, Event::Skipped { reason });
        } else if let Some(kit) = &kit {
            if kit.aws_version().is_none() && job.case.known.iter().any(|entry| entry.versions.is_some()) {
                let message =
                    "`known` entries with `versions` do not apply: the AWS provider's version is unknown"
                        .into();
                journal.record(None, Event::Noted { message });
            }
            self.stopping.run_until_cancelled(case::run(self, job, kit, &journal, logs)).await;
            journal.close();
        }
        Ok(journal.read(|recorded| CaseResult::judge(recorded, history)))
    }
}

/// Logs that an earlier run left for this case would be taken for this run's.
fn empty_folder(folder: &Path) -> Result<()> {
    if folder.join("history.jsonl").is_file() {
        let files = std::fs::read_dir(folder)?.flatten().map(|entry| entry.path());
        files
            .filter(|file| file.extension().is_some_and(|extension| extension == "log"))
            .try_for_each(std::fs::remove_file)?;
    }
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}
