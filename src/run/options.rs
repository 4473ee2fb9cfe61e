//! What the user asked of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::backend::Permissions;
use crate::history::{CaseInfo, Entry};
use crate::model::{EngineKind, Source};
use crate::support::OwnedFolder;
use crate::target::Targets;

#[derive(Clone, Default)]
pub enum Cloud {
    #[default]
    Local,
    /// An emulator that is already running.
    Url(String),
    Aws,
}

impl Cloud {
    pub fn is_real(&self) -> bool {
        matches!(self, Self::Aws)
    }

    /// The value of `--cloud` that chooses this cloud.
    pub fn name(&self) -> &str {
        match self {
            Self::Local => "local",
            Self::Url(url) => url,
            Self::Aws => "aws",
        }
    }
}

#[derive(Clone, Default)]
pub struct Options {
    pub providers: BTreeMap<String, Source>,
    /// The engines to run under. If there are none, each case chooses.
    pub engines: Vec<(EngineKind, Source)>,
    pub cloud: Cloud,
    /// What may be done in a real account, and on a server that is already running.
    pub permissions: Permissions,
    pub vars: Map<String, Value>,
    /// The files of `--var-file`, and the names in `vars` that only they gave. A file may have more than is used.
    pub var_files: Vec<PathBuf>,
    pub vars_from_files: BTreeSet<String>,
    pub jobs: Option<usize>,
    /// The memory budget for all of the run's processes, in bytes.
    pub memory: Option<u64>,
    pub isolated: bool,
    pub real_time: bool,
    /// Each process of a build that is given by its path waits for a debugger, and no command has a time limit.
    pub debugger: bool,
    pub strict: bool,
    pub keep_on_failure: bool,
    /// Programs and suites may run commands, and nothing is confined.
    pub trusts_program: bool,
    /// The targets of `--targets`. The user chose their commands, so these need no trust.
    pub named_targets: Targets,
    /// Jobs for a real account get only their dry runs, on the local sandbox.
    pub dry_run: bool,
    /// Types that the catalog lacks stay unchecked.
    pub no_learning: bool,
    pub out: Option<Arc<OwnedFolder>>,
    pub watcher: Option<fn(&CaseInfo, &Entry)>,
}
