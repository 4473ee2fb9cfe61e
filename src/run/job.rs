//! A job is one case under one engine.
//!
//! A *watchdog* is a limit in real time on a command that runs in virtual time. It lets the command run past its
//! timeout, until the provider itself gives up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::options::{Cloud, Options};
use super::precedents::Precedents;
use super::shared::Shared;
use super::trace::Trace;
use crate::backend::Backend;
use crate::catalog::{self, Catalog};
use crate::engine::TimeLimit;
use crate::history::{Seconds, SkipReason, Trial};
use crate::model::{EngineKind, Source};
use crate::plugin::Launch;
use crate::program::{Program, Programs, Subject, Swap};
use crate::proxy::StackProbe;
use crate::suite::{Case, DEFAULT_REGION, DEFAULT_TIMEOUT, Suite};
use crate::support::{OwnedFolder, Problem};
use crate::target::Ports;
use crate::toolchain::Binary;

#[derive(Clone)]
pub struct Job {
    pub suite: Arc<Suite>,
    pub case: Arc<Case>,
    pub engine: EngineKind,
    pub mode: Mode,
}

/// Settings for one job that add to, or override, those of its suite and of the command line.
#[derive(Clone, Default)]
pub struct Mode {
    pub isolated: bool,
    pub trial: Option<Trial>,
    /// The job is skipped if it would start later than this.
    pub deadline: Option<Instant>,
    /// The job is skipped if it is still running at this time. In a real account it runs on, so that it leaves nothing.
    pub cutoff: Option<Instant>,
    /// For a part of a program: each resource's address in the part, paired with its address in the whole program.
    pub addresses: Vec<(String, String)>,
    /// If set, a command may run past its timeout until the provider itself gives up, but for at most this much real
    /// time.
    pub watchdog: Option<Duration>,
    /// The job fills this trace as it runs.
    pub trace: Option<Arc<Mutex<Trace>>>,
    /// Whether the trace gets entries for the types that the catalog lacks.
    pub learns: bool,
    /// The program has been run with no fault, and did not pass.
    pub failed_rehearsal: bool,
    /// The suite's catalog, with the types that have been learnt.
    pub catalog: Option<Catalog>,
    /// Whether the job leaves nothing under `--out`.
    pub is_private: bool,
    pub repeat: Option<u16>,
    /// Why the job, which is a provider's own test, is skipped.
    pub obstacle: Option<String>,
    /// The cloud of a dry run, which takes the place of the run's own.
    pub backend: Option<Arc<dyn Backend>>,
    /// The entries by which the job's writes to a real account are undone.
    pub undo: Catalog,
    /// Why the guard would refuse the job, which is then not run.
    pub refusal: Option<String>,
    /// The case destroys nothing, so that the sweep must delete every object.
    pub skips_teardown: bool,
    /// The whole program, if the job runs a part of it. Its lock file and `required_version` still choose the builds.
    pub whole: Option<Arc<Program>>,
    /// In an exploration, the name of the program that the job is of.
    pub program: Option<String>,
    /// The job runs on this old build, in the place of the build under test.
    pub against: Option<Arc<Against>>,
    /// The made-up values that the job runs with, in the place of its sensitive inputs.
    pub swap: Arc<Swap>,
    /// The job is run only to find a site, and takes no step after this has fired.
    pub stack_probe: Option<Arc<StackProbe>>,
    /// The commands that other trials of the job's program have run, to which the job adds its own.
    pub precedents: Option<Arc<Precedents>>,
    /// If the job passes with no finding, only a summary of its history is kept.
    pub summarises_pass: bool,
    /// The job fills this with the failures that a made-up value might have caused.
    pub refusals: Arc<Mutex<BTreeSet<String>>>,
}

/// The build that an exploration is compared with.
pub struct Against {
    pub provider: String,
    pub source: Source,
    /// Where the histories of its runs are kept.
    pub out: Arc<OwnedFolder>,
}

/// How long past its timeout a command may run. An SDK's retries of one call take up to about an hour.
const OVERTIME: Duration = Duration::from_hours(2);

impl Job {
    /// The job with no budget to bound it.
    pub fn unbounded(mut self) -> Self {
        self.mode.deadline = None;
        self.mode.cutoff = None;
        self
    }

    /// A job that applies a program with no fault, one resource at a time, and then destroys it.
    pub fn applying(subject: &Subject, vars: Map<String, Value>) -> Result<Self, Problem> {
        let program = Programs(vec![subject.program.clone()]);
        let case = Case {
            program,
            vars,
            region: DEFAULT_REGION.into(),
            timeout: DEFAULT_TIMEOUT,
            ..Case::default()
        }
        .rehearsal();
        let suite = Suite {
            catalog: catalog::built_in()?,
            ..Suite::default()
        };
        Ok(Self {
            suite: suite.into(),
            case: case.into(),
            engine: subject.engine,
            mode: Mode {
                is_private: true,
                ..Mode::default()
            },
        })
    }

    /// Says when to stop a command. A command with no timeout of its own has the case's.
    pub(super) fn time_limit(&self, timeout: Option<Duration>) -> TimeLimit {
        let timeout = timeout.unwrap_or(self.case.timeout);
        match self.mode.watchdog {
            Some(real) => TimeLimit {
                on_clock: timeout + OVERTIME,
                real,
            },
            None => TimeLimit::of(timeout),
        }
    }

    /// Under a watchdog, gives the timeout that a command may run past. Otherwise gives `None`.
    pub(super) fn soft_timeout(&self, limit: TimeLimit) -> Option<Seconds> {
        self.mode
            .watchdog
            .map(|_| (limit.on_clock - OVERTIME).as_secs_f64())
    }

    pub(super) fn catalog(&self) -> Catalog {
        self.mode
            .catalog
            .as_ref()
            .unwrap_or(&self.suite.catalog)
            .clone()
    }

    /// The precedents that the job may replay. It has none unless all its objects are in the run's own sandbox, and
    /// none if the user wants to watch every command or to wait for it.
    pub(super) fn precedents(&self, run: &Shared) -> Option<Arc<Precedents>> {
        let options = &run.options;
        let is_in_own_sandbox = matches!(options.cloud, Cloud::Local)
            && self.mode.backend.is_none()
            && self.case.targets().is_empty();
        let runs_every_command =
            options.isolated || self.mode.isolated || options.real_time || run.debug_log.is_some();
        if !is_in_own_sandbox || runs_every_command {
            return None;
        }
        self.mode.precedents.clone()
    }

    /// How to start a provider that is only asked about its schema, and so needs none of the program's files.
    pub(super) fn launch(&self, binary: Binary) -> Launch {
        Launch {
            binary,
            region: self.case.region.clone(),
            environment: self.case.environment(&Ports::new()),
            folder: None,
        }
    }

    /// The builds to test, by provider name: the job's `--against` build if it has one, and then those of `--provider`.
    /// If a provider appears twice, its first build is used.
    pub(super) fn candidates<'a>(
        &'a self,
        options: &'a Options,
    ) -> impl Iterator<Item = (&'a String, &'a Source)> {
        let old = self
            .mode
            .against
            .iter()
            .map(|against| (&against.provider, &against.source));
        old.chain(&options.providers)
    }

    /// Where the job's history is kept, if it is kept.
    pub(super) fn out<'a>(&'a self, options: &'a Options) -> Option<&'a OwnedFolder> {
        if self.mode.is_private {
            return None;
        }
        match &self.mode.against {
            Some(against) => Some(&against.out),
            None => options.out.as_deref(),
        }
    }

    pub fn id(&self) -> String {
        format!("{}::{}::{}", self.suite.name, self.case.name, self.engine)
    }

    /// What an error calls the job. A job that only applies a program belongs to no suite, and so has no name. Nor is a
    /// program of an exploration named, so that the programs which have one problem are counted together.
    pub(super) fn subject(&self) -> String {
        if self.case.name.is_empty() || self.mode.program.is_some() {
            return "the program".into();
        }
        self.id()
    }

    pub fn program(&self) -> &Arc<Program> {
        self.case
            .program
            .of(self.engine)
            .expect("a job's engine has a program")
    }

    /// The setup program and the engine that runs it. That is the job's engine if the setup has a program for it, and
    /// otherwise the usual engine for the setup's first program. Returns `None` if the case has no setup.
    pub(super) fn setup(&self) -> Option<(EngineKind, &Arc<Program>)> {
        let setup = self.case.setup.as_ref()?;
        if let Some(program) = setup.of(self.engine) {
            return Some((self.engine, program));
        }
        let program = setup.0.first()?;
        Some((program.language.engine(), program))
    }

    /// Why the job is not to run: its deadline has passed, or the run lacks something that the case requires.
    pub(super) fn skip_reason(&self, options: &Options) -> Option<SkipReason> {
        if let Some(deadline) = self.mode.deadline
            && deadline < Instant::now()
        {
            return Some(SkipReason::OverBudget);
        }
        if let Some(obstacle) = &self.mode.obstacle {
            return Some(SkipReason::Requires(obstacle.clone()));
        }
        let lacking = self.lacking_flags(options);
        if lacking.is_empty() {
            return None;
        }
        let reason = format!("the case requires {}", lacking.join(" and "));
        Some(SkipReason::Requires(reason))
    }

    /// The flags that the case requires, and that the run was not given.
    fn lacking_flags(&self, options: &Options) -> Vec<String> {
        let requires = &self.case.requires;
        let mut lacking = Vec::new();
        for name in &requires.providers {
            if !is_provider_given(options, name) {
                lacking.push(format!("--provider {name}=..."));
            }
        }
        for name in &requires.vars {
            if !options.vars.contains_key(name) {
                lacking.push(format!("--var {name}=..."));
            }
        }
        for name in &requires.either {
            if !is_provider_given(options, name) && !options.vars.contains_key(name) {
                lacking.push(format!("`{name}`, from --provider or --var"));
            }
        }
        if let Some(cloud) = requires.cloud {
            let needs_real_account = cloud == "aws";
            // A dry run stands in for a real account, so it meets the requirement.
            let is_dry_run = self.mode.backend.is_some();
            if needs_real_account != options.cloud.is_real() && !is_dry_run {
                lacking.push(format!("--cloud {cloud}"));
            }
        }
        lacking
    }
}

/// Whether `--provider` names this provider. Only the last parts of the addresses are compared.
fn is_provider_given(options: &Options, address: &str) -> bool {
    let name = address.rsplit('/').next();
    options
        .providers
        .keys()
        .any(|given| given.rsplit('/').next() == name)
}
