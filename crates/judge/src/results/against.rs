//! `--against`: a run fails only on what its baseline lacks. It goes by findings, and `known` plays no part.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::gap::Why;
use super::old_runs::{Novelty, OldRuns};
use super::run::{CaseResult, Results};
use crate::check::{Blame, Finding, Reason, Signature, Verdict, Weight};

/// The folder under `--out` that holds what was run on the baseline.
pub const BASELINE: &str = "against";

impl Results {
    /// `old` is what was run on the build of this name.
    pub fn compare(&mut self, name: &str, old: &Self) {
        self.against = Some(name.to_owned());
        let left = old
            .left
            .iter()
            .filter(|object| !self.left.contains(object))
            .cloned()
            .collect_vec();
        self.left.extend(left);
        if self.explore.is_some() {
            return self.compare_findings(&OldRuns::new(&old.cases));
        }
        let twins: HashMap<_, _> = old
            .cases
            .iter()
            .map(|case| ((case.id(), case.repeat), case))
            .collect();
        for case in self
            .cases
            .iter_mut()
            .filter(|case| case.judgement.verdict != Verdict::Skipped)
        {
            let twin = twins.get(&(case.id(), case.repeat)).copied();
            let why = case.why_untried();
            if matches!(why, Some(Why::SandboxGap | Why::ProgramFails))
                && twin.and_then(CaseResult::why_untried) == why
            {
                self.shared_cases.insert(case.id());
            }
            case.compare(twin);
        }
    }

    /// For an exploration the old build has run only the findings' reproductions, so the two are compared by signature.
    fn compare_findings(&mut self, old: &OldRuns<'_>) {
        let Some(exploration) = &mut self.explore else {
            return;
        };
        let refuted = exploration
            .findings
            .iter()
            .filter(|found| found.confirmed == Some(false));
        let refuted: HashSet<_> = refuted
            .map(|found| found.finding.signature.clone())
            .collect();
        let counts =
            |finding: &Finding| finding.can_be_new() && !refuted.contains(&finding.signature);

        // Only a few of the trials that share a signature were run on the old build, and they speak for the rest.
        let mut novelties = HashMap::<Signature, Novelty>::new();
        for case in self.cases.iter().filter(|case| case.has_sound_findings()) {
            for finding in case
                .judgement
                .findings
                .iter()
                .filter(|finding| counts(finding))
            {
                let novelty = old.novelty(&case.id(), finding);
                let known = novelties
                    .entry(finding.signature.clone())
                    .or_insert(novelty);
                *known = novelty.max(*known);
            }
        }

        for case in self
            .cases
            .iter_mut()
            .filter(|case| case.has_sound_findings())
        {
            let id = case.id();
            for finding in case
                .judgement
                .findings
                .iter_mut()
                .filter(|finding| counts(finding))
            {
                let is_vague = finding.signature.is_vague();
                let novelty = if is_vague {
                    old.novelty(&id, finding)
                } else {
                    novelties[&finding.signature]
                };
                novelty.mark(finding);
                finding.weight = match (novelty, finding.weight) {
                    (Novelty::New, _) => Weight::Fails,
                    (Novelty::Lost, _) => Weight::Undecided,
                    (_, Weight::Ignored) => Weight::Ignored,
                    (Novelty::Unchanged, _) => Weight::Excused,
                    (Novelty::NotCompared, _) => Weight::Undecided,
                };
            }
            case.judgement.decide_verdict();
        }
        for found in &mut exploration.findings {
            if let Some(novelty) = novelties.get(&found.finding.signature) {
                novelty.mark(&mut found.finding);
            }
        }
    }
}

impl CaseResult {
    /// Compares a case of a suite with the same case on the baseline, if that was run.
    fn compare(&mut self, twin: Option<&Self>) {
        let doubt = match twin {
            Some(twin) if twin.is_conclusive() => None,
            Some(twin) => Some(twin.judgement.reason_text()),
            None => Some("it was not tried".to_owned()),
        };
        // Each of the baseline's findings stands for one, so that a second of the same kind is new.
        let mut unmatched = twin
            .iter()
            .flat_map(|twin| &twin.judgement.findings)
            .collect_vec();
        let can_be_fixed = self.is_conclusive();
        let can_fail = self.has_sound_findings();
        let judgement = &mut self.judgement;
        for finding in &mut judgement.findings {
            let same = unmatched
                .iter()
                .position(|old| old.signature == finding.signature);
            let old = same.or_else(|| {
                unmatched
                    .iter()
                    .position(|old| old.signature.covers(&finding.signature))
            });
            let novelty = if let Some(at) = old {
                unmatched.remove(at);
                Novelty::Unchanged
            } else if doubt.is_none() || twin.is_some_and(|twin| twin.rules_out(finding)) {
                Novelty::New
            } else {
                Novelty::NotCompared
            };
            novelty.mark(finding);
            finding.weight = if finding.blame == Blame::Sandbox {
                Weight::Ignored
            } else if novelty == Novelty::New && can_fail {
                Weight::Fails
            } else {
                Weight::Excused
            };
        }
        let got_worse = |old: &Finding| {
            judgement
                .findings
                .iter()
                .any(|own| own.new == Some(true) && own.signature.covers(&old.signature))
        };
        self.fixed = unmatched
            .into_iter()
            .filter(|old| can_be_fixed && !got_worse(old))
            .cloned()
            .collect();
        if let [Reason::FirstCommandFailed { error, .. }, ..] = &judgement.reasons[..]
            && doubt.is_none()
        {
            judgement
                .findings
                .push(Finding::of_lost_program(&self.engine, error));
        }
        judgement.reasons.retain(Reason::is_doubt);
        judgement
            .reasons
            .extend(doubt.map(Reason::BaselineInconclusive));
        judgement.decide_verdict();
    }
}

#[cfg(test)]
mod tests;
