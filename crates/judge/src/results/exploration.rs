//! What an exploration keeps beside its cases.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::gap::{Gap, Unit};
use crate::check::Finding;
use crate::history::{Reproduction, Seconds};

/// The folder of an exploration that has a suite for each distinct finding.
pub const REPROS: &str = "repro";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exploration {
    /// The most harmful first.
    pub findings: Vec<Discovery>,
    /// The findings of the `--against` build that are gone. Only a run that explored both builds can have any.
    pub fixed: Vec<Discovery>,
    /// Every program that was selected, whether or not it ran.
    #[serde(default)]
    pub programs: Vec<ExploredProgram>,
    #[serde(default)]
    pub gaps: Vec<Gap>,
    /// The programs and the trials that the `--against` build could not run either.
    #[serde(default)]
    pub shared_gaps: BTreeSet<String>,
    /// Set if the budget ran out.
    #[serde(default)]
    pub budget: Option<Budget>,
    /// The types that were learnt, and every type of the provider's, if many programs were explored.
    #[serde(default)]
    pub learnt: BTreeSet<String>,
    #[serde(default)]
    pub provider_types: BTreeSet<String>,
    /// For each type of a program that could not be tried, why not.
    #[serde(default)]
    pub unreached: BTreeMap<String, String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExploredProgram {
    pub name: String,
    /// The types that its source names. A Pulumi program's are not known until it runs.
    pub types: BTreeSet<String>,
    /// The addresses of the resources that its fault-free runs made.
    pub resources: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Budget {
    pub seconds: Seconds,
    /// An estimate of the budget in which every type would get one trial of each kind.
    pub enough_seconds: Seconds,
    /// The number of shards in which the given budget would do that, if more shards would help.
    pub enough_shards: Option<u64>,
}

/// One distinct finding.
#[derive(Clone, Serialize, Deserialize)]
pub struct Discovery {
    #[serde(flatten)]
    pub finding: Finding,
    pub trials: Vec<String>,
    /// Whether it showed again with `--isolated`; `None` if that was not tried.
    pub confirmed: Option<bool>,
    /// The path of the suite that reproduces the finding, relative to the folder of `results.json`.
    pub repro: Option<PathBuf>,
    /// The text of that suite, and of its program.
    #[serde(default)]
    pub reproduction: Reproduction,
}

impl Exploration {
    /// Takes in another shard's. Shards that share out one program's trials each have that program and its gaps.
    pub fn absorb(&mut self, other: Self) {
        let known: HashSet<_> = self
            .gaps
            .iter()
            .filter(|gap| gap.unit != Unit::Trial)
            .cloned()
            .collect();
        self.gaps
            .extend(other.gaps.into_iter().filter(|gap| !known.contains(gap)));
        let known: HashSet<_> = self
            .programs
            .iter()
            .map(|program| program.name.clone())
            .collect();
        self.programs.extend(
            other
                .programs
                .into_iter()
                .filter(|program| !known.contains(&program.name)),
        );
        self.shared_gaps.extend(other.shared_gaps);
        let budgets = self.budget.into_iter().chain(other.budget);
        self.budget =
            budgets.max_by(|one, other| one.enough_seconds.total_cmp(&other.enough_seconds));
        self.learnt.extend(other.learnt);
        self.provider_types.extend(other.provider_types);
        self.unreached.extend(other.unreached);
        self.fixed.extend(other.fixed);
        other
            .findings
            .into_iter()
            .for_each(|found| self.add_finding(found));
    }

    /// Findings with one signature are one. The one that is best confirmed, and has a reproduction, stands for them.
    pub fn add_finding(&mut self, mut found: Discovery) {
        let mut earlier = self.findings.iter_mut();
        let Some(same) = earlier.find(|known| known.finding.signature == found.finding.signature)
        else {
            return self.findings.push(found);
        };
        let standing = |one: &Discovery| {
            (
                one.confirmed != Some(false),
                one.confirmed.is_some(),
                one.repro.is_some(),
            )
        };
        if standing(&found) > standing(same) {
            std::mem::swap(same, &mut found);
        }
        same.trials.extend(found.trials);
    }
}
