//! `--against`: a run fails only on what its baseline lacks. It goes by findings, and `known` plays no part.

use std::collections::HashMap;

use itertools::Itertools;

use super::run::{CaseResult, Results};
use crate::check::{Blame, Finding, Reason, Signature, Verdict, Weight};

/// The folder under `--out` that holds what was run on the baseline.
pub const BASELINE: &str = "against";

#[derive(Clone, Copy, PartialEq)]
enum Novelty {
    New,
    Unchanged,
    NotCompared,
}

impl Results {
    pub fn compare(&mut self, name: &str, baseline: &Self) {
        self.against = Some(name.to_owned());
        let left = baseline.left.iter().filter(|object| !self.left.contains(object)).cloned().collect_vec();
        self.left.extend(left);
        let twins: HashMap<_, _> = baseline.cases.iter().map(|old| ((old.id(), old.repeat), old)).collect();
        let twin_of = |case: &CaseResult| twins.get(&(case.id(), case.repeat)).copied();
        if self.explore.is_some() {
            return self.compare_findings(baseline, twin_of);
        }
        for case in self.cases.iter_mut().filter(|case| case.judgement.verdict != Verdict::Skipped) {
            case.compare(twin_of(case));
        }
    }

    /// An exploration's baseline has run only the reproductions of its findings, so the two are compared by signature.
    fn compare_findings<'a>(
        &mut self,
        baseline: &'a Self,
        twin_of: impl Fn(&CaseResult) -> Option<&'a CaseResult>,
    ) {
        let Some(exploration) = &mut self.explore else { return };
        let old = baseline.cases.iter().flat_map(|case| &case.judgement.findings).collect_vec();
        let refuted = exploration.findings.iter().filter(|found| found.confirmed == Some(false));
        let refuted = refuted.map(|found| found.finding.signature.clone()).collect_vec();
        let counts = |finding: &Finding| {
            finding.blame != Blame::Sandbox && !finding.of_old_build && !refuted.contains(&finding.signature)
        };

        let mut novelties = HashMap::<Signature, Novelty>::new();
        for case in self.cases.iter().filter(|case| case.has_sound_findings()) {
            for finding in case.judgement.findings.iter().filter(|finding| counts(finding)) {
                let novelty = novelties.entry(finding.signature.clone()).or_insert_with(|| {
                    let is_old = old.iter().any(|old| old.signature.covers(&finding.signature));
                    if is_old { Novelty::Unchanged } else { Novelty::NotCompared }
                });
                if *novelty == Novelty::NotCompared
                    && twin_of(case).is_some_and(|twin| twin.rules_out(finding))
                {
                    *novelty = Novelty::New;
                }
            }
        }

        for case in self.cases.iter_mut().filter(|case| case.has_sound_findings()) {
            for finding in case.judgement.findings.iter_mut().filter(|finding| counts(finding)) {
                let novelty = novelties[&finding.signature];
                novelty.mark(finding);
                finding.weight = match (novelty, finding.weight) {
                    (Novelty::New, _) => Weight::Fails,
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

impl Novelty {
    fn mark(self, finding: &mut Finding) {
        finding.known = false;
        finding.not_compared = self == Self::NotCompared;
        finding.new = (!finding.not_compared).then_some(self == Self::New);
    }
}

impl CaseResult {
    /// Whether this run on the baseline, which lacks a finding's signature, shows that the finding is new.
    pub fn rules_out(&self, finding: &Finding) -> bool {
        if self.lacks_feature() { finding.blame == Blame::Provider } else { self.is_conclusive() }
    }

    /// Whether the build refuses the case's program or change, or never makes the call that the fault is aimed at.
    fn lacks_feature(&self) -> bool {
        let reasons = &self.judgement.reasons;
        let is_refused = self.outline.refusal.is_some()
            || reasons.iter().any(|reason| matches!(reason, Reason::FirstCommandFailed { .. }));
        let lacks_call =
            !reasons.is_empty() && reasons.iter().all(|reason| matches!(reason, Reason::NeverFired { .. }));
        is_refused || lacks_call
    }

    /// Compares a case of a suite with the same case on the baseline, if that was run.
    fn compare(&mut self, twin: Option<&Self>) {
        let doubt = match twin {
            Some(twin) if twin.is_conclusive() => None,
            Some(twin) => Some(twin.judgement.reason_text()),
            None => Some("it was not tried".to_owned()),
        };
        // Each of the baseline's findings stands for one, so that a second of the same kind is new.
        let mut unmatched = twin.iter().flat_map(|twin| &twin.judgement.findings).collect_vec();
        let can_be_fixed = self.is_conclusive();
        let can_fail = self.has_sound_findings();
        let judgement = &mut self.judgement;
        for finding in &mut judgement.findings {
            let same = unmatched.iter().position(|old| old.signature == finding.signature);
            let old =
                same.or_else(|| unmatched.iter().position(|old| old.signature.covers(&finding.signature)));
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
            judgement.findings.iter().any(|own| own.new == Some(true) && own.signature.covers(&old.signature))
        };
        self.fixed = unmatched.into_iter().filter(|old| can_be_fixed && !got_worse(old)).cloned().collect();
        judgement.reasons.retain(Reason::is_doubt);
        judgement.reasons.extend(doubt.map(Reason::BaselineInconclusive));
        judgement.decide_verdict();
    }
}

#[cfg(test)]
mod tests;
