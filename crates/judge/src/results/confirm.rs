//! Which cases reproduce a run's findings, and what their reruns in a real account show.

use std::path::{Path, PathBuf};

use super::on_aws::{OnAws, Outcome, Wanted};
use super::run::{CaseResult, Results};
use crate::check::{Blame, Finding};

impl Results {
    /// Lists each finding that a run on AWS could confirm, with the suite and case that show it. `folder` is the saved
    /// run's folder, which holds an exploration's reproduction suites.
    pub fn reproductions(&self, folder: &Path) -> Vec<Wanted> {
        let mut all = Vec::new();
        let Some(exploration) = &self.explore else {
            for case in &self.cases {
                for finding in &case.judgement.findings {
                    if finding.blame != Blame::Sandbox {
                        all.push(wanted(case, finding, case.file.clone().into()));
                    }
                }
            }
            return all;
        };
        for found in &exploration.findings {
            let first_trial = self
                .cases
                .iter()
                .find(|case| found.trials.first() == Some(&case.name));
            if let (Some(case), Some(repro)) = (first_trial, &found.repro) {
                all.push(wanted(case, &found.finding, folder.join(repro)));
            }
        }
        all
    }
}

fn wanted(case: &CaseResult, finding: &Finding, file: PathBuf) -> Wanted {
    Wanted {
        finding: finding.clone(),
        file,
        case: case.name.clone(),
        engine: case.engine.clone(),
    }
}

impl OnAws {
    /// Says whether a rerun in a real account has shown the finding again.
    pub fn of(finding: &Finding, rerun: &CaseResult) -> Self {
        // AWS may refuse a call with another code than the sandbox does.
        let wanted = Finding {
            signature: finding.signature.without_details(),
            ..finding.clone()
        };
        let shows = rerun
            .judgement
            .findings
            .iter()
            .any(|seen| seen.reproduces(&wanted));
        let outcome = match (rerun.is_conclusive(), shows) {
            (false, _) => Outcome::Undecided,
            (true, true) => Outcome::Confirmed,
            (true, false) => Outcome::NotConfirmed,
        };
        let reason = (outcome == Outcome::Undecided).then(|| rerun.judgement.reason_text());
        Self {
            signature: finding.signature.to_string(),
            case: rerun.name.clone(),
            outcome,
            reason,
        }
    }
}
