//! What the runner needs from an engine, and what it hands to one.
//!
//! A `StepProxy` is the proxy's handler for one step, which records the step's calls and injects its faults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Map, Value};

use crate::backend::Bucket;
use crate::history::Outcome;
use crate::model::{Pending, ProviderAddress, Reach, State, Verb, Version};
use crate::plugin::Pool;
use crate::program::Program;
use crate::proxy::{Proxy, StepProxy};
use crate::support::{Confinement, Reaper};
use crate::target::{ProviderEnvironment, Settings};
use crate::toolchain::Binary;

/// Drives one stack: one state, and one program at a time. Commands may overlap, as users' do.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Runs a command until it ends or times out, and leaves no process behind. A command that fails still gives `Ok`,
    /// with the failure in its outcome. An error means that the command could not be tried.
    async fn execute(&self, command: &Command, step_proxy: &Arc<StepProxy>) -> Result<Executed>;

    /// Reads the stack's stored state. The inner error says why the state is unusable, and the outer error why it could
    /// not be fetched.
    async fn state(&self) -> Result<Result<State, String>>;

    async fn is_locked(&self) -> Result<bool>;

    /// A copy of all that the stack's commands have left for the next one. `None` if no such copy can be made.
    async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        Ok(None)
    }

    /// Makes the stack as it was at a checkpoint, which was taken after a command with this configuration.
    async fn restore(&self, _checkpoint: &Checkpoint, _config: &Config) -> Result<()> {
        anyhow::bail!("this engine has no checkpoints")
    }

    /// Does what the engine's manual tells a user to do after a crash. Returns a description of each action taken.
    async fn recover(
        &self,
        how: &Recovery,
        config: &Config,
        proxy: &Arc<StepProxy>,
    ) -> Result<Vec<String>>;
}

/// A stack's raw state, with its identities, private data and taints.
pub struct Checkpoint {
    pub bytes: Vec<u8>,
    /// Two states have one digest if they differ only in what tells copies of a state apart, such as a serial number.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Recovery {
    /// Clear the state's lock, and do nothing else.
    Unlock,
    /// Clear the lock, put back a state that was lost or damaged, and resolve pending operations.
    Full(Pending),
}

/// What an engine needs from the run.
pub struct Host {
    pub binary: PathBuf,
    pub version: Option<Version>,
    /// Where providers' schemas are kept.
    pub schemas: PathBuf,
    /// An empty folder of the stack's own.
    pub folder: PathBuf,
    pub region: String,
    /// What points the providers of the case's targets at their servers.
    pub environment: ProviderEnvironment,
    /// The bucket that holds the state. With `None`, the state is kept in the folder.
    pub bucket: Option<Arc<Bucket>>,
    pub stack: String,
    pub proxy: Arc<Proxy>,
    pub reaper: Arc<Reaper>,
    /// The run's warm providers. With `None`, the engine starts its providers itself.
    pub pool: Option<Arc<Pool>>,
    /// A provider may stop at a breakpoint, so commands have no time limit.
    pub is_debugged: bool,
    /// The variables, such as `TF_LOG`, that turn the engine's own log on. With none, no such log is kept.
    pub log_levels: Settings,
    /// What the engine may read and write, or `None` if the user trusts the program.
    pub confinement: Option<Confinement>,
}

/// Where the confined Go programs of a run keep what they compile, since they may not write to the user's own cache.
pub fn go_build_cache(case_folder: &Path) -> PathBuf {
    case_folder.with_file_name("go-build")
}

/// What a command runs with.
#[derive(Clone)]
pub struct Config {
    pub program: Arc<Program>,
    pub providers: BTreeMap<ProviderAddress, Binary>,
    /// The interpreter and SDKs, if this is a Pulumi program in Python.
    pub python: Option<Python>,
    pub parallelism: Option<u32>,
    pub retries: Option<u32>,
    /// The variables on offer. The program is given the ones that it uses.
    pub vars: Map<String, Value>,
}

#[derive(Clone)]
pub struct Python {
    pub interpreter: PathBuf,
    /// The `__init__.py` of each SDK that the interpreter is given, by package. The user's own interpreter is given none.
    pub sdks: BTreeMap<String, Binary>,
}

impl Python {
    /// The version of each SDK that has one, by package.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let mut versions = BTreeMap::new();
        for (package, sdk) in &self.sdks {
            if let Some(version) = &sdk.version {
                versions.insert(package.clone(), version.to_string());
            }
        }
        versions
    }
}

impl Config {
    /// Whether both configurations name the same providers, with the same builds.
    pub(super) fn has_providers_of(&self, other: &Self) -> bool {
        let mut pairs = self.providers.values().zip(other.providers.values());
        self.providers.keys().eq(other.providers.keys())
            && pairs.all(|(own, other)| own.path == other.path)
    }
}

#[derive(Clone)]
pub struct Command {
    pub config: Config,
    /// Which command to run, such as a plan or an apply.
    pub verb: Verb,
    /// Which resources the command works on: its targets, its forced replacements and the like.
    pub reach: Reach,
    pub refresh: bool,
    /// This is the destroy that ends a case, which no protection of a resource may stop.
    pub is_teardown: bool,
    /// If this import drops its address from state first and then fails, the earlier state is restored.
    pub is_undone_on_failure: bool,
    pub timeout: TimeLimit,
}

/// When a command is stopped.
#[derive(Clone, Copy)]
pub struct TimeLimit {
    /// The limit by the case's clock.
    pub on_clock: Duration,
    /// The limit in real time. It stops a provider that is stuck in a busy loop, during which no time can be skipped.
    pub real: Duration,
}

impl TimeLimit {
    pub const fn of(limit: Duration) -> Self {
        Self {
            on_clock: limit,
            real: limit,
        }
    }
}

/// The result of a command. Nothing in it has been cleared of secrets yet.
#[derive(Clone)]
pub struct Executed {
    pub outcome: Outcome,
    /// The state that a plan refreshed in memory.
    pub refreshed: Option<State>,
    /// The state that an import with `verify` gave, and that was then thrown away.
    pub imported: Option<State>,
    pub log: String,
}
