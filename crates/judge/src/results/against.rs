//! `--against`: a run fails only on what its baseline lacks. It goes by findings, and `known` plays no part.
//!
//! A case's *twin* is the same case on the old build. A finding's `Novelty` says whether it is new, unchanged or could
//! not be compared, and its `Weight` is what it does to the verdict. A signature *covers* itself and its milder forms,
//! and is *vague* if unrelated failures can share it. A case has *sound* findings if it is conclusive, or failed in
//! spite of its doubts.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::gap::Why;
use super::old_runs::{Novelty, OldRuns};
use super::run::{CaseResult, Results};
use crate::check::{Blame, Finding, Reason, Signature, Verdict, Weight};

const OTHER_BLAME: &str = "it has the same finding, but the provider is not blamed for it there";

/// The folder under `--out` that holds what was run on the baseline.
pub const BASELINE: &str = "against";

impl Results {
    /// Marks each finding as new or not, by comparing this run with `old`, which was run on the build called `name`.
    pub fn compare(&mut self, name: &str, old: &Self) {
        self.against = Some(name.to_owned());
        let mut left_by_old = old.left.clone();
        left_by_old.retain(|object| !self.left.contains(object));
        self.left.extend(left_by_old);
        if self.explore.is_some() {
            self.compare_findings(&OldRuns::new(&old.cases));
        } else {
            self.compare_cases(&old.cases);
        }
    }

    /// Compares each case of a suite with its twin, which is the same case on the old build.
    fn compare_cases(&mut self, old_cases: &[CaseResult]) {
        let twins: HashMap<_, _> = old_cases
            .iter()
            .map(|case| ((case.id(), case.repeat), case))
            .collect();
        for case in &mut self.cases {
            if case.judgement.verdict == Verdict::Skipped {
                continue;
            }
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

    /// Compares an exploration's findings by signature, since the old build has run only their reproductions.
    fn compare_findings(&mut self, old: &OldRuns<'_>) {
        let Some(exploration) = &mut self.explore else {
            return;
        };
        let mut refuted = HashSet::new();
        for found in &exploration.findings {
            if found.is_refuted() {
                refuted.insert(found.finding.signature.clone());
            }
        }
        let novelties = novelties_by_signature(&self.cases, old, &refuted);

        for case in &mut self.cases {
            if !case.has_sound_findings() {
                continue;
            }
            let id = case.id();
            for finding in &mut case.judgement.findings {
                if !is_compared(finding, &refuted) {
                    continue;
                }
                let novelty = if finding.signature.is_vague() {
                    old.novelty(&id, finding)
                } else {
                    novelties[&finding.signature]
                };
                novelty.mark(finding);
                finding.weight = weight_in_exploration(novelty, finding.weight);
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

/// Whether a finding of an exploration is compared with the old build. `refuted` holds the signatures that did not show
/// again with `--isolated`, which are not compared.
fn is_compared(finding: &Finding, refuted: &HashSet<Signature>) -> bool {
    finding.can_be_new() && !refuted.contains(&finding.signature)
}

/// Maps each signature to the most informative comparison with the old build that any of its cases gives. Only a few of
/// the trials that share a signature were run on the old build, so their result is used for the rest.
fn novelties_by_signature(
    cases: &[CaseResult],
    old: &OldRuns<'_>,
    refuted: &HashSet<Signature>,
) -> HashMap<Signature, Novelty> {
    let mut novelties = HashMap::new();
    for case in cases.iter().filter(|case| case.has_sound_findings()) {
        for finding in &case.judgement.findings {
            if !is_compared(finding, refuted) {
                continue;
            }
            let novelty = old.novelty(&case.id(), finding);
            let greatest = novelties
                .entry(finding.signature.clone())
                .or_insert(novelty);
            *greatest = novelty.max(*greatest);
        }
    }
    novelties
}

/// The weight of an exploration's finding after its comparison with the old build, given its weight before.
fn weight_in_exploration(novelty: Novelty, before: Weight) -> Weight {
    match (novelty, before) {
        (Novelty::New, _) => Weight::Fails,
        (Novelty::Lost, _) => Weight::Undecided,
        (_, Weight::Ignored) => Weight::Ignored,
        (Novelty::Unchanged, _) => Weight::Excused,
        (Novelty::NotCompared, _) => Weight::Undecided,
    }
}

impl CaseResult {
    /// Compares a case of a suite with `twin`, the same case on the old build, or `None` if that was not run. Marks
    /// each finding as new or not, lists the twin's findings that are fixed, and decides the verdict again.
    fn compare(&mut self, twin: Option<&Self>) {
        let twins_doubt = match twin {
            Some(twin) if twin.is_conclusive() => None,
            Some(twin) => Some(twin.judgement.reason_text()),
            None => Some("it was not tried".to_owned()),
        };
        // Each of the baseline's findings is matched only once, so that a second finding of the same kind is new.
        let mut unmatched = match twin {
            Some(twin) => twin.judgement.findings.iter().collect_vec(),
            None => Vec::new(),
        };
        let mut blame_doubt = None;
        let can_be_fixed = self.is_conclusive();
        let can_fail = self.has_sound_findings();
        let judgement = &mut self.judgement;
        for finding in &mut judgement.findings {
            let novelty = if let Some(index) = position_of_match(&unmatched, finding) {
                if unmatched.remove(index).has_blame_to_excuse(finding) {
                    Novelty::Unchanged
                } else {
                    blame_doubt = Some(OTHER_BLAME.to_owned());
                    Novelty::NotCompared
                }
            } else if twins_doubt.is_none() || twin.is_some_and(|twin| twin.rules_out(finding)) {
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

        self.fixed.clear();
        for old in unmatched {
            if can_be_fixed && !got_worse(old, &judgement.findings) {
                self.fixed.push(old.clone());
            }
        }
        // The old build reached a verdict on this program, so failing its first command is a regression.
        if let Some(Reason::FirstCommandFailed { error, .. }) = judgement.reasons.first()
            && twins_doubt.is_none()
        {
            let lost_program = Finding::of_lost_program(&self.engine, error);
            judgement.findings.push(lost_program);
        }
        judgement.reasons.retain(Reason::is_doubt);
        if let Some(doubt) = twins_doubt.or(blame_doubt) {
            judgement.reasons.push(Reason::BaselineInconclusive(doubt));
        }
        judgement.decide_verdict();
    }
}

/// The position of the old finding that has this finding's signature, or else of one whose signature covers it.
fn position_of_match(old_findings: &[&Finding], finding: &Finding) -> Option<usize> {
    let exact = old_findings
        .iter()
        .position(|old| old.signature == finding.signature);
    if exact.is_some() {
        return exact;
    }
    old_findings
        .iter()
        .position(|old| old.signature.covers(&finding.signature))
}

/// Whether a finding that is marked as new is a worse form of `old`. If so, `old` does not count as fixed.
fn got_worse(old: &Finding, findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.new == Some(true) && finding.signature.covers(&old.signature))
}

#[cfg(test)]
mod tests;
