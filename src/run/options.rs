//! What the user asked of a run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::engine::EngineKind;
use crate::toolchain::Source;

#[derive(Default)]
pub struct Options {
    pub providers: BTreeMap<String, Source>,
    /// Empty leaves the choice to each case.
    pub engines: Vec<(EngineKind, Source)>,
    /// An emulator that is already running.
    pub cloud_url: Option<String>,
    pub vars: Map<String, Value>,
    pub jobs: Option<usize>,
    /// In bytes, for all of the run's processes.
    pub memory: Option<u64>,
    pub isolated: bool,
    pub strict: bool,
    pub out: Option<PathBuf>,
}

/// One of `count` shares of the cases, numbered from 1.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    share: u64,
    count: u64,
}

impl Partition {
    /// A case stays in its share from release to release, whatever other cases there are.
    pub(super) fn holds(self, id: &str) -> bool {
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
