//! All that a program's fault-free runs lead to. It is kept, so that a resumed run need not make them again.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::plan::PlannedTrial;
use super::secrecy::Secrecy;
use crate::results::Why;
use crate::support::OwnedFolder;

pub(super) const FILE: &str = "plan.json";
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// A hash of all that it depends on but the builds, which the fault-free runs' histories name.
    pub digest: String,
    pub learnt: Map<String, Value>,
    pub trials: Vec<PlannedTrial>,
    /// The trials that cannot be made, each with the reason.
    pub left_out: Vec<String>,
    /// The address of each resource, with the reason if no trial is aimed at it.
    pub resources: Vec<(String, Option<Why>)>,
    pub calls: usize,
    /// The limit on a trial's command by the case's clock, and in real time.
    pub timeout: Duration,
    pub watchdog: Option<Duration>,
    pub secrecy: Secrecy,
}

impl Plan {
    /// `None` for a file that is missing, damaged, or of other inputs.
    pub fn load(file: &Path, digest: &str) -> Option<Self> {
        let stored: Stored<Self> = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        Some(stored.plan).filter(|plan| stored.format == FORMAT && plan.digest == digest)
    }

    pub fn save(&self, out: &OwnedFolder, file: &Path) -> anyhow::Result<()> {
        out.write(
            file,
            &serde_json::to_vec(&Stored {
                format: FORMAT,
                plan: self,
            })?,
        )
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    format: u32,
    plan: P,
}
