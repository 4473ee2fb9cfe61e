//! Which cases reproduce a run's findings, and what their reruns in a real account show.

use std::path::Path;

use super::exploration::Discovery;
use super::on_aws::{OnAws, Outcome, Wanted};
use super::run::{CaseResult, Results};
use crate::check::{Blame, Finding};

impl Results {
    /// `folder` is the run's own.
    pub fn reproductions(&self, folder: &Path) -> Vec<Wanted> {
        let wanted = |case: &CaseResult, finding: &Finding, file| Wanted {
            finding: finding.clone(),
            file,
            case: case.name.clone(),
            engine: case.engine.clone(),
        };
        let of_discovery = |found: &Discovery| {
            let case = self
                .cases
                .iter()
                .find(|case| found.trials.first() == Some(&case.name))?;
            Some(wanted(
                case,
                &found.finding,
                folder.join(found.repro.as_ref()?),
            ))
        };
        match &self.explore {
            Some(explored) => explored.findings.iter().filter_map(of_discovery).collect(),
            None => {
                let all = self.cases.iter().flat_map(|case| {
                    case.judgement
                        .findings
                        .iter()
                        .map(move |finding| (case, finding))
                });
                all.filter(|(_, it)| it.blame != Blame::Sandbox)
                    .map(|(case, it)| wanted(case, it, case.file.clone().into()))
                    .collect()
            }
        }
    }
}

impl OnAws {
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
