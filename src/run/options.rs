//! What the user asked of a run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::cloud::live::Permit;
use crate::engine::EngineKind;
use crate::history::{CaseInfo, Entry};
use crate::toolchain::Source;

#[derive(Clone, Default)]
pub enum Cloud {
    #[default]
    Local,
    /// An emulator that is already running.
    Url(String),
    Aws(Permit),
}

impl Cloud {
    /// As `--cloud` has it.
    pub fn name(&self) -> &str {
        match self {
            Self::Local => "local",
            Self::Url(url) => url,
            Self::Aws(_) => "aws",
        }
    }
}

#[derive(Clone, Default)]
pub struct Options {
    pub providers: BTreeMap<String, Source>,
    /// Empty leaves the choice to each case.
    pub engines: Vec<(EngineKind, Source)>,
    pub cloud: Cloud,
    pub vars: Map<String, Value>,
    pub jobs: Option<usize>,
    /// In bytes, for all of the run's processes.
    pub memory: Option<u64>,
    pub isolated: bool,
    pub strict: bool,
    pub keep_on_failure: bool,
    /// Types that the catalog lacks stay unchecked.
    pub no_learning: bool,
    pub out: Option<PathBuf>,
    pub watcher: Option<fn(&CaseInfo, &Entry)>,
}

/// One of `count` shares of the cases, numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub share: u64,
    pub count: u64,
}

impl Partition {
    /// A case stays in its share from release to release, whatever other cases there are.
    pub fn holds(self, id: &str) -> bool {
        let hash = Sha256::digest(id).iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte));
        hash % self.count + 1 == self.share
    }
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.strip_prefix("hash:").and_then(|rest| rest.split_once('/'));
        let partition =
            numbers.and_then(|(m, n)| Some(Self { share: m.parse().ok()?, count: n.parse().ok()? }));
        partition.filter(|p| (1..=p.count).contains(&p.share)).ok_or("write `hash:M/N`, with M from 1 to N")
    }
}
