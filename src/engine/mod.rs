//! Engines: the programs that turn a user's program into calls to providers.

mod child;
mod program;
pub mod pulumi;
mod terraform;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::{Map, Value};

pub use self::program::{Language, Program, Programs};
use crate::cloud::Bucket;
use crate::history::{Outcome, PendingOperation};
use crate::plugin::Pool;
use crate::process::Reaper;
use crate::proxy::{Authority, Stage};
use crate::suite::Verb;
use crate::toolchain::{Binary, ProviderAddress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EngineKind {
    Terraform,
    OpenTofu,
    Pulumi,
}

impl EngineKind {
    pub const NAMES: [(&str, Self); 3] =
        [("terraform", Self::Terraform), ("opentofu", Self::OpenTofu), ("pulumi", Self::Pulumi)];

    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::OpenTofu => "opentofu",
            Self::Pulumi => "pulumi",
        }
    }

    pub fn language(self) -> Language {
        if self == Self::Pulumi { Language::Pulumi } else { Language::Terraform }
    }

    pub fn open(self, host: Host) -> Result<Arc<dyn Engine>> {
        Ok(match self.language() {
            Language::Terraform => Arc::new(terraform::Terraform::new(host)?),
            Language::Pulumi => Arc::new(pulumi::Pulumi::new(host)?),
        })
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Drives one stack: one state, and one program at a time. Commands may overlap, as users' do.
pub trait Engine: Send + Sync {
    /// Runs to the end or to the timeout, and leaves no process behind. A command that fails is an
    /// outcome; an error means that it could not be tried.
    fn execute<'a>(&'a self, command: &'a Command, stage: &'a Arc<Stage>) -> BoxFuture<'a, Result<Executed>>;

    /// The inner error says why the stored state makes no sense; the outer, why it could not be fetched.
    fn state(&self) -> BoxFuture<'_, Result<Result<State, String>>>;

    fn is_locked(&self) -> BoxFuture<'_, Result<bool>>;

    /// Does what the engine's manual tells a user to do after a crash, and says what that was.
    fn recover<'a>(
        &'a self,
        how: &'a Recovery,
        config: &'a Config,
        stage: &'a Arc<Stage>,
    ) -> BoxFuture<'a, Result<Vec<String>>>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Recovery {
    /// Only clears the lock.
    Unlock,
    /// Also puts back a state that was lost or damaged, and resolves pending operations.
    Full(Pending),
}

/// Pulumi's ways to deal with a create that it began and never saw end.
#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    Keep,
    /// A refresh drops it, whether or not the object exists.
    Clear,
    /// The state is exported and imported again, which drops it with no call to the cloud.
    Edit,
    /// A refresh is told the ids that these addresses got.
    Import(Vec<(String, String)>),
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
    pub authority: Arc<Authority>,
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
    fn has_providers_of(&self, other: &Self) -> bool {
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

#[derive(Clone, Default)]
pub struct State {
    pub resources: Vec<Resource>,
    pub outputs: Map<String, Value>,
    /// The values that the state marks as sensitive.
    pub secrets: Vec<String>,
    /// `None` for an engine that keeps no such record.
    pub pending: Option<Vec<PendingOperation>>,
}

impl State {
    pub fn managed(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| resource.managed)
    }
}

#[derive(Clone)]
pub struct Resource {
    pub address: String,
    pub type_name: String,
    /// False for a data source.
    pub managed: bool,
    pub attributes: Value,
}
