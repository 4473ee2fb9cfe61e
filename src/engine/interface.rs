//! What the runner needs from an engine, and what it hands to one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::{Map, Value};

use crate::backend::Bucket;
use crate::history::Outcome;
use crate::model::{Pending, ProviderAddress, State, Verb};
use crate::plugin::Pool;
use crate::program::Program;
use crate::proxy::{Proxy, StepProxy};
use crate::support::Reaper;
use crate::toolchain::Binary;

/// Drives one stack: one state, and one program at a time. Commands may overlap, as users' do.
pub trait Engine: Send + Sync {
    /// Runs to the end or to the timeout, and leaves no process behind. A command that fails is an
    /// outcome; an error means that it could not be tried.
    fn execute<'a>(
        &'a self,
        command: &'a Command,
        step_proxy: &'a Arc<StepProxy>,
    ) -> BoxFuture<'a, Result<Executed>>;

    /// The inner error says why the stored state makes no sense; the outer, why it could not be fetched.
    fn state(&self) -> BoxFuture<'_, Result<Result<State, String>>>;

    fn is_locked(&self) -> BoxFuture<'_, Result<bool>>;

    /// Does what the engine's manual tells a user to do after a crash, and says what that was.
    fn recover<'a>(
        &'a self,
        how: &'a Recovery,
        config: &'a Config,
        step_proxy: &'a Arc<StepProxy>,
    ) -> BoxFuture<'a, Result<Vec<String>>>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Recovery {
    /// Only clears the lock.
    Unlock,
    /// Also puts back a state that was lost or damaged, and resolves pending operations.
    Full(Pending),
}

/// What an engine needs from the run.
pub struct Host {
    pub binary: PathBuf,
    /// For Pulumi, the interpreter of Python programs that bring no environment.
    pub python: Option<PathBuf>,
    /// Where providers' schemas are kept.
    pub schemas: PathBuf,
    /// An empty folder of the stack's own.
    pub folder: PathBuf,
    pub region: String,
    /// `None` keeps the state in the folder.
    pub bucket: Option<Arc<Bucket>>,
    pub stack: String,
    pub proxy: Arc<Proxy>,
    pub reaper: Arc<Reaper>,
    /// `None` has the engine start its providers itself.
    pub pool: Option<Arc<Pool>>,
}

/// What a command runs with.
#[derive(Clone)]
pub struct Config {
    pub program: Arc<Program>,
    pub providers: BTreeMap<ProviderAddress, Binary>,
    pub parallelism: Option<u32>,
    pub retries: Option<u32>,
    /// The program gets those that it uses.
    pub vars: Map<String, Value>,
}

impl Config {
    pub(super) fn has_providers_of(&self, other: &Self) -> bool {
        let paths = |config: &Self| {
            config
                .providers
                .iter()
                .map(|(name, binary)| (name.clone(), binary.path.clone()))
                .collect::<Vec<_>>()
        };
        paths(self) == paths(other)
    }
}

pub struct Command {
    pub config: Config,
    pub verb: Verb,
    pub targets: Vec<String>,
    pub refresh: bool,
    pub timeout: Duration,
}

/// Nothing in here has been cleared of secrets yet.
pub struct Executed {
    pub outcome: Outcome,
    /// The state that a plan refreshed in memory.
    pub refreshed: Option<State>,
    pub log: String,
}
