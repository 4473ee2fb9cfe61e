//! `--against`: a run fails only on what its baseline lacks. It goes by findings, and `known` plays no part.

use std::collections::HashMap;

use super::{CaseResult, Results};
use crate::check::{Blame, Finding, Verdict};

/// The folder under `--out` that holds the baseline's own run.
pub const BASELINE: &str = "against";

impl Results {
    pub fn compare(&mut self, name: &str, baseline: &Self) {
        self.against = Some(name.to_owned());
        self.left.extend(
            baseline.left.iter().filter(|object| !self.left.contains(object)).cloned().collect::<Vec<_>>(),
        );
        let is_explored = self.explore.is_some();
        // Two builds can make different calls, so a trial's finding may have come from another trial there.
        let anywhere: Vec<_> =
            baseline.cases.iter().filter(|_| is_explored).flat_map(|case| &case.judgement.findings).collect();
        let is_whole = baseline.explore.as_ref().is_some_and(|own| {
            !own.is_cut_short && !own.not_tried.iter().any(|line| line.contains("budget"))
        });
        let by_id: HashMap<_, _> =
            baseline.cases.iter().map(|case| ((case.id(), case.repeat), case)).collect();
        for case in self.cases.iter_mut().filter(|case| case.judgement.verdict != Verdict::Skipped) {
            let other = by_id.get(&(case.id(), case.repeat)).copied();
            let old: Vec<_> = other.iter().flat_map(|other| &other.judgement.findings).collect();
            let (is_sure, is_sure_there) =
                (case.is_conclusive(), other.map_or(is_whole, CaseResult::is_conclusive));
            let judgement = &mut case.judgement;
            for finding in &mut judgement.findings {
                (finding.known, finding.new) =
                    (false, Some(!old.iter().chain(&anywhere).any(|other| other.is_like(finding))));
            }
            let is_gone =
                |old: &&&Finding| is_sure && !judgement.findings.iter().any(|finding| finding.is_like(old));
            case.fixed = old.iter().filter(is_gone).map(|finding| (*finding).clone()).collect();
            let counts = |finding: &&Finding| {
                if is_explored { finding.is_providers_bug() } else { finding.blame != Blame::Sandbox }
            };
            let has_new = judgement.verdict != Verdict::Inconclusive
                && judgement.findings.iter().filter(counts).any(|finding| finding.new == Some(true));
            judgement.reasons.retain(|reason| !reason.contains(crate::check::LOOKS_FIXED));
            if !is_sure_there {
                let why = other.map_or("it was not tried".into(), |other| other.judgement.reasons.join("; "));
                judgement.reasons.push(format!("the baseline is inconclusive: {why}"));
            }
            judgement.verdict = match () {
                () if has_new && is_sure_there => Verdict::Fail,
                () if !is_sure || !is_sure_there => Verdict::Inconclusive,
                () if judgement.findings.iter().any(|finding| counts(&finding)) => Verdict::Known,
                () => Verdict::Pass,
            };
        }
        if let Some((own, other)) = self.explore.as_mut().zip(baseline.explore.as_ref()) {
            own.findings.iter_mut().for_each(|found| {
                found.finding.new = Some(!anywhere.iter().any(|old| old.is_like(&found.finding)))
            });
            let was_tried = |trial: &String| {
                !own.is_cut_short
                    && !own.not_tried.iter().any(|line| line.starts_with(trial) && line.contains("budget"))
            };
            let is_gone = |old: &&super::Discovery| {
                old.trials.iter().all(was_tried)
                    && !own.findings.iter().any(|found| found.finding.is_like(&old.finding))
            };
            own.fixed = other.findings.iter().filter(is_gone).cloned().collect();
        }
    }
}
