//! Saves a run, and opens a saved one.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::coverage::Coverage;
use super::exploration::Exploration;
use super::gap::{Gap, Unit};
use super::ledger::{Tally, Untried};
use super::on_aws::OnAws;
use super::patterns::Pattern;
use super::run::{CaseResult, FORMAT, Results};
use super::sites::SavedFinding;
use crate::check::Finding;
use crate::history::{CaseInfo, History, Trial};
use crate::model::Partition;

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Deserialize)]
struct Saved {
    partition: Option<Partition>,
    #[serde(default)]
    left: Vec<String>,
    #[serde(default)]
    missing: Vec<String>,
    #[serde(default)]
    on_aws: Vec<OnAws>,
    explore: Option<CountedExploration>,
    against: Option<String>,
    baseline: Option<Baseline>,
    cases: Vec<SavedCase>,
}

/// An exploration as the file has it.
#[derive(Serialize, Deserialize)]
struct CountedExploration {
    /// How many trials were planned, and how many of them ran to a verdict. Releases up to 29776aa stored neither.
    planned: Option<usize>,
    tried: Option<usize>,
    /// No trial ran to a verdict.
    is_cut_short: bool,
    /// The gaps as text.
    not_tried: Vec<String>,
    #[serde(flatten)]
    exploration: Exploration,
}

/// The sums of the ledger. A run of suites has only cases, and an exploration has none.
#[derive(Serialize)]
struct Sums {
    cases: Tally,
    programs: Tally,
    resources: Tally,
    trials: Tally,
    not_tried: Vec<Untried>,
    /// Why the run is no pass, even if nothing failed.
    doubts: Vec<String>,
}

#[derive(Deserialize)]
struct SavedCase {
    suite: String,
    #[serde(default)]
    file: String,
    name: String,
    engine: String,
    program: Option<String>,
    trial: Option<Trial>,
    history: Option<PathBuf>,
    #[serde(default)]
    findings: Vec<SavedFinding>,
}

impl Results {
    /// The results as `results.json` has them.
    pub fn stored(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Stored<'a> {
            patterns: Vec<Pattern<'a>>,
            coverage: Coverage,
            ledger: Sums,
            explore: Option<CountedExploration>,
            #[serde(flatten)]
            rest: &'a Results,
        }
        let ledger = self.ledger();
        let sums = Sums {
            cases: ledger.tally(Unit::Case),
            programs: ledger.tally(Unit::Program),
            resources: ledger.tally(Unit::Resource),
            trials: ledger.tally(Unit::Trial),
            not_tried: ledger.untried(),
            doubts: self
                .doubts(&ledger)
                .iter()
                .map(ToString::to_string)
                .collect(),
        };
        let tried = sums.trials.total - sums.trials.not_tried;
        let explore = self.explore.clone().map(|exploration| CountedExploration {
            planned: Some(sums.trials.total),
            tried: Some(tried),
            is_cut_short: tried == 0,
            not_tried: exploration.gaps.iter().map(Gap::line).collect(),
            exploration,
        });
        Stored {
            patterns: self.patterns(),
            coverage: self.coverage(),
            ledger: sums,
            explore,
            rest: self,
        }
    }

    /// Reads the bytes of a `results.json`, and judges its histories again. `load` opens the history at a path within the
    /// run. Neither the baseline file nor the run on the `--against` build is applied.
    pub fn from_stored(
        name: &str,
        bytes: &[u8],
        load: &dyn Fn(&Path) -> Result<History>,
    ) -> Result<Self> {
        let damaged = || format!("{name} is damaged");
        let Header { format } = serde_json::from_slice(bytes).with_context(damaged)?;
        ensure!(
            format <= FORMAT,
            "{name} has format {format}, which needs a newer stackquake"
        );
        let Saved {
            partition,
            left,
            missing,
            explore,
            on_aws,
            against,
            baseline,
            cases,
        } = serde_json::from_slice(bytes).with_context(damaged)?;
        let judge = |SavedCase {
                         suite,
                         file,
                         name,
                         engine,
                         program,
                         trial,
                         history,
                         findings,
                     }| {
            let Some(history) = history else {
                let case = CaseInfo {
                    suite,
                    file,
                    name,
                    engine,
                    program,
                    trial,
                    ..CaseInfo::default()
                };
                return Ok(CaseResult::unrecorded(
                    case,
                    "the run kept no history of it".into(),
                ));
            };
            // A merge copies the folder that this path names, so it must stay inside the run.
            ensure!(
                history
                    .components()
                    .all(|part| matches!(part, Component::Normal(_))),
                damaged()
            );
            let mut result = CaseResult::judge(&load(&history)?, Some(history));
            result.restore_sites(&findings);
            Ok(result)
        };
        let cases: Vec<_> = cases.into_iter().map(judge).collect::<Result<_>>()?;
        let judged = match explore {
            Some(CountedExploration {
                planned,
                not_tried,
                mut exploration,
                ..
            }) => {
                if planned.is_none() {
                    exploration.gaps = not_tried.iter().map(|line| Gap::from_line(line)).collect();
                }
                renew_findings(&mut exploration, &cases);
                Self::explored(cases, exploration)
            }
            None => Self::new(cases),
        };
        Ok(Self {
            partition,
            left,
            missing,
            baseline,
            on_aws,
            against,
            ..judged
        })
    }
}

/// Replaces each of the exploration's distinct findings with the same finding from its first trial, as that trial has
/// just been judged again. Older releases stored these findings with no signature.
fn renew_findings(exploration: &mut Exploration, cases: &[CaseResult]) {
    let by_name = cases.iter().into_group_map_by(|case| &case.name);
    for found in &mut exploration.findings {
        let own = found
            .trials
            .first()
            .and_then(|name| by_name.get(name))
            .into_iter()
            .flatten();
        let old = &found.finding;
        let is_it = |new: &&Finding| {
            (new.kind, &new.resource, &new.fault) == (old.kind, &old.resource, &old.fault)
        };
        if let Some(new) = own.flat_map(|case| &case.judgement.findings).find(is_it) {
            found.finding = Finding {
                site: old.site.clone().or(new.site.clone()),
                ..new.clone()
            };
        }
    }
}
