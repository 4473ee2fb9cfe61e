//! `--against`: a run fails only on what its baseline lacks. It goes by findings, and `known` plays no part.

use std::collections::HashMap;

use itertools::Itertools;

use super::run::{CaseResult, Discovery, Results};
use crate::check::{Finding, Reason, Verdict, Weight};

/// The folder under `--out` that holds the baseline's own run.
pub const BASELINE: &str = "against";

impl Results {
    pub fn compare(&mut self, name: &str, baseline: &Self) {
        self.against = Some(name.to_owned());
        self.left.extend(baseline.left.iter().filter(|it| !self.left.contains(it)).cloned().collect_vec());
        let is_whole = baseline.explore.as_ref().is_some_and(|own| !own.is_cut_short && !own.is_over_budget);
        let by_id: HashMap<_, _> = baseline.cases.iter().map(|it| ((it.id(), it.repeat), it)).collect();
        let is_explored = self.explore.is_some();
        for case in self.cases.iter_mut().filter(|case| case.judgement.verdict != Verdict::Skipped) {
            let of_phase = baseline.cases.iter().filter(|other| other.phase() == case.phase());
            let (old, doubt) = match by_id.get(&(case.id(), case.repeat)) {
                Some(old) => (vec![*old], (!old.is_conclusive()).then(|| old.judgement.reason_text())),
                // Two builds can make different calls, so the same finding may have come from another trial there.
                None if is_whole => (of_phase.collect(), None),
                None => (Vec::new(), Some("it was not tried".into())),
            };
            case.compare(&old, doubt, is_explored);
        }
        let Some((own, other)) = self.explore.as_mut().zip(baseline.explore.as_ref()) else { return };
        let by_name: HashMap<_, _> = self.cases.iter().map(|case| (&case.name, case)).collect();
        let trial = |name: &String| by_name.get(name).copied();
        for Discovery { finding, trials, .. } in &mut own.findings {
            let seen = trials.iter().filter_map(trial).flat_map(|case| &case.judgement.findings);
            finding.new =
                seen.filter(|seen| seen.signature == finding.signature).filter_map(|seen| seen.new).max();
            finding.not_compared = finding.new.is_none();
        }
        let is_gone = |old: &&Discovery| {
            let lacks_it =
                |case: &CaseResult| case.fixed.iter().any(|fixed| fixed.signature == old.finding.signature);
            // A trial that was narrowed down to a finding has no twin in a run where its family was clean.
            let is_outgrown = |name: &String| {
                let family = baseline.cases.iter().find(|it| it.name == *name).and_then(CaseResult::family);
                let mut kin =
                    self.cases.iter().filter(|it| family.is_some() && it.family() == family).peekable();
                let has_it =
                    own.findings.iter().any(|it| it.finding.signature.covers(&old.finding.signature));
                kin.peek().is_some() && kin.all(CaseResult::is_conclusive) && !has_it && !own.is_over_budget
            };
            old.trials.iter().all(|name| trial(name).map_or_else(|| is_outgrown(name), lacks_it))
        };
        own.fixed = other
            .findings
            .iter()
            .filter(|old| old.confirmed != Some(false))
            .filter(is_gone)
            .cloned()
            .collect();
    }
}

impl CaseResult {
    fn family(&self) -> Option<&String> {
        self.trial.as_ref()?.family.as_ref()
    }

    /// `doubt` says why the baseline's cases decide nothing, if they do not.
    fn compare(&mut self, baseline: &[&Self], doubt: Option<String>, is_explored: bool) {
        // Each of the baseline's findings stands for one, so that a second of the same kind is new.
        let mut unmatched = baseline.iter().flat_map(|other| &other.judgement.findings).collect_vec();
        let can_be_fixed = self.is_conclusive() && baseline.iter().any(|other| other.name == self.name);
        let judgement = &mut self.judgement;
        let can_decide = judgement.verdict != Verdict::Inconclusive && doubt.is_none();
        for finding in &mut judgement.findings {
            let same = unmatched.iter().position(|old| old.signature == finding.signature);
            let old =
                same.or_else(|| unmatched.iter().position(|old| old.signature.covers(&finding.signature)));
            let is_new = old.map(|at| unmatched.remove(at)).is_none();
            finding.not_compared = is_new && doubt.is_some();
            (finding.known, finding.new) = (false, Some(is_new).filter(|_| !finding.not_compared));
            finding.weight = match finding.can_fail(is_explored) {
                true if is_new && can_decide => Weight::Fails,
                true => Weight::Excused,
                false => Weight::Ignored,
            };
        }
        let got_worse = |old: &Finding| {
            judgement.findings.iter().any(|it| it.new == Some(true) && it.signature.covers(&old.signature))
        };
        self.fixed = unmatched.into_iter().filter(|old| can_be_fixed && !got_worse(old)).cloned().collect();

        judgement.reasons.retain(Reason::is_doubt);
        judgement.reasons.extend(doubt.map(Reason::BaselineInconclusive));
        judgement.decide_verdict();
    }
}

#[cfg(test)]
mod tests;
