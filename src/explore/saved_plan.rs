//! All that a program's fault-free runs lead to. The plan is saved, so that a resumed run need not make them again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::plan::PlannedTrial;
use super::scenario::Scenario;
use super::secrecy::Secrecy;
use super::step_parts::StepOptions;
use super::steps::{case_keys, limited_to};
use crate::catalog::Ties;
use crate::results::Why;
use crate::support::OwnedFolder;

pub(super) const FILE: &str = "plan.json";
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// A hash of all that the plan depends on but the builds, which the fault-free runs' histories name.
    pub digest: String,
    /// The catalog entries of the types that the fault-free runs learnt.
    pub learnt: Map<String, Value>,
    /// The ties on which the fault-free runs agree.
    pub ties: Ties,
    /// The paths of all the arguments of each type that gets trials.
    pub arguments: BTreeMap<String, BTreeSet<String>>,
    pub trials: Vec<PlannedTrial>,
    /// The trials that cannot be made, each with the reason.
    pub left_out: Vec<String>,
    /// The address of each resource, with the reason if no trial is aimed at it.
    pub resources: Vec<(String, Option<Why>)>,
    /// Why the program as a whole does not run. Some of its resources may still have trials.
    pub obstacle: Option<Why>,
    /// The resources that the program is limited to in a trial that has no part. With none, it is not limited.
    pub only: Vec<String>,
    /// How many calls a fault-free run makes.
    pub calls: usize,
    /// The limit on a trial's command by the case's clock.
    pub timeout: Duration,
    /// The limit on a trial's command in real time, if the case's clock is virtual.
    pub watchdog: Option<Duration>,
    pub secrecy: Secrecy,
}

impl Plan {
    /// The keys of a trial's case.
    pub fn case_keys(&self, planned: &PlannedTrial, options: &StepOptions) -> Value {
        let keys = case_keys(&planned.scenario, options);
        // A trial that only has to apply is there to show how the whole program fails.
        if planned.part.is_some() || matches!(planned.scenario, Scenario::MustApply) {
            return keys;
        }
        limited_to(&self.only, keys)
    }

    /// Reads a saved plan. Returns `None` if the file is missing or damaged, or if the plan's digest is not `digest`.
    /// The digest covers stackquake's own build, so a plan in another build's layout is never used.
    pub fn load(file: &Path, digest: &str) -> Option<Self> {
        let bytes = std::fs::read(file).ok()?;
        let stored: Stored<Self> = serde_json::from_slice(&bytes).ok()?;
        if stored.format != FORMAT || stored.plan.digest != digest {
            return None;
        }
        Some(stored.plan)
    }

    pub fn save(&self, out: &OwnedFolder, file: &Path) -> anyhow::Result<()> {
        let stored = Stored {
            format: FORMAT,
            plan: self,
        };
        out.write(file, &serde_json::to_vec(&stored)?)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    format: u32,
    plan: P,
}
