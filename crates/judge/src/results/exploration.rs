//! What an exploration keeps beside its cases.
//!
//! A `Discovery` is one distinct finding, with the trials that showed it. It is *refuted* if it did not show again with
//! `--isolated`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::gap::{Gap, Unit};
use super::since::Since;
use crate::check::Finding;
use crate::history::{Reproduction, Seconds};

/// The folder of an exploration that has a suite for each distinct finding.
pub const REPROS: &str = "repro";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exploration {
    /// The distinct findings, with the most harmful first.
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
    /// The budget, if it ran out.
    #[serde(default)]
    pub budget: Option<Budget>,
    /// The types that were learnt from rehearsals.
    #[serde(default)]
    pub learnt: BTreeSet<String>,
    /// Every type that the provider has, if many programs were explored.
    #[serde(default)]
    pub provider_types: BTreeSet<String>,
    /// For each type of a program that could not be tried, why not.
    #[serde(default)]
    pub unreached: BTreeMap<String, String>,
    /// The paths of all the arguments of each type that got trials, from the provider's schema.
    #[serde(default)]
    pub arguments: BTreeMap<String, BTreeSet<String>>,
    /// In a provider's checkout, the paths that the provider's own tests set in each of those types.
    #[serde(default)]
    pub tested_arguments: BTreeMap<String, BTreeSet<String>>,
    /// The types that `--since` chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Since>,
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
    /// The number of shards in which the given budget would be enough, if more shards would help.
    pub enough_shards: Option<u64>,
}

/// One distinct finding.
#[derive(Clone, Serialize, Deserialize)]
pub struct Discovery {
    #[serde(flatten)]
    pub finding: Finding,
    pub trials: Vec<String>,
    /// Whether the finding showed again with `--isolated`; `None` if that was not tried.
    pub confirmed: Option<bool>,
    /// The path of the suite that reproduces the finding, relative to the folder of `results.json`.
    pub repro: Option<PathBuf>,
    /// The text of that suite, and of its program.
    #[serde(default)]
    pub reproduction: Reproduction,
}

impl Discovery {
    /// Whether the finding was tried again with `--isolated`, and did not show.
    pub(super) fn is_refuted(&self) -> bool {
        self.confirmed == Some(false)
    }

    /// Whether this discovery should be kept instead of `other`, which has the same signature. Confirmed ranks above
    /// untried, and untried above refuted. In a tie, a discovery with a reproduction suite wins.
    fn is_better_than(&self, other: &Self) -> bool {
        if self.confirmed == other.confirmed {
            return self.repro.is_some() && other.repro.is_none();
        }
        self.confirmed == Some(true) || other.is_refuted()
    }
}

impl Exploration {
    /// Merges another shard's exploration into this one. Shards that split one program's trials each list that program
    /// and its gaps, so those are kept only once.
    pub fn absorb(&mut self, other: Self) {
        let known_gaps: HashSet<_> = self
            .gaps
            .iter()
            .filter(|gap| gap.unit != Unit::Trial)
            .cloned()
            .collect();
        for gap in other.gaps {
            if !known_gaps.contains(&gap) {
                self.gaps.push(gap);
            }
        }
        let known_programs: HashSet<_> = self
            .programs
            .iter()
            .map(|program| program.name.clone())
            .collect();
        for program in other.programs {
            if !known_programs.contains(&program.name) {
                self.programs.push(program);
            }
        }
        self.shared_gaps.extend(other.shared_gaps);
        let budgets = self.budget.into_iter().chain(other.budget);
        self.budget =
            budgets.max_by(|left, right| left.enough_seconds.total_cmp(&right.enough_seconds));
        self.learnt.extend(other.learnt);
        self.provider_types.extend(other.provider_types);
        self.unreached.extend(other.unreached);
        self.arguments.extend(other.arguments);
        self.tested_arguments.extend(other.tested_arguments);
        self.since = self.since.take().or(other.since);
        self.fixed.extend(other.fixed);
        for found in other.findings {
            self.add_finding(found);
        }
    }

    /// Adds a finding, or merges it with the finding that has its signature.
    ///
    /// Of two such findings, the one that is better confirmed, or else has a reproduction, stands for both.
    pub fn add_finding(&mut self, mut found: Discovery) {
        let same_signature = self
            .findings
            .iter_mut()
            .find(|known| known.finding.signature == found.finding.signature);
        let Some(kept) = same_signature else {
            self.findings.push(found);
            return;
        };
        if found.is_better_than(kept) {
            std::mem::swap(kept, &mut found);
        }
        kept.trials.extend(found.trials);
    }
}
