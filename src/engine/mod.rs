//! Engines: the programs that turn a user's program into calls to providers.

mod terraform;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::{Map, Value};
pub use terraform::Program;

use crate::history::Outcome;
use crate::plugin::Pool;
use crate::process::Reaper;
use crate::proxy::{Port, Stage};
use crate::suite::Verb;
use crate::toolchain::{Binary, ProviderAddress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EngineKind {
    Terraform,
    OpenTofu,
}

impl EngineKind {
    pub const NAMES: [(&str, Self); 2] = [("terraform", Self::Terraform), ("opentofu", Self::OpenTofu)];

    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::OpenTofu => "opentofu",
        }
    }

    pub fn open(self, host: Host) -> Result<Box<dyn Engine>> {
        Ok(Box::new(terraform::Terraform::new(host)?))
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Drives one stack: one program at a time, and one state.
pub trait Engine: Send + Sync {
    /// Takes effect from the next command. State is kept.
    fn configure(&mut self, config: Config) -> Result<()>;

    /// Runs to the end or to the timeout, and leaves no process behind. A command that fails is an
    /// outcome; an error means that it could not be tried.
    fn execute<'a>(
        &'a mut self,
        command: &'a Command,
        stage: &'a Arc<Stage>,
    ) -> BoxFuture<'a, Result<Executed>>;

    /// The error says why the stored state cannot be read.
    fn state(&self) -> Result<State, String>;

    /// Clears what a killed command left locked, and says what that was.
    fn unlock(&mut self) -> Result<Option<String>>;

    /// Puts back the engine's own backup of a state that cannot be read, and says so.
    fn restore(&mut self) -> Result<Option<String>>;
}

/// What an engine needs from the run.
pub struct Host {
    pub binary: PathBuf,
    /// An empty folder of the stack's own.
    pub folder: PathBuf,
    pub region: String,
    pub port: Arc<Port>,
    pub reaper: Arc<Reaper>,
    /// `None` has the engine start its providers itself.
    pub pool: Option<Arc<Pool>>,
}

#[derive(Clone)]
pub struct Config {
    pub program: Arc<Program>,
    pub providers: BTreeMap<ProviderAddress, Binary>,
    /// The program gets those that it uses.
    pub vars: Map<String, Value>,
}

pub struct Command {
    pub verb: Verb,
    pub targets: Vec<String>,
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
