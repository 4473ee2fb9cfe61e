//! Which findings of different trials are one.

use crate::check::tests::{applied, orphaned};
use crate::check::{Blame, Verdict};
use crate::explore::plan::PlannedTrial;
use crate::explore::repro::group;
use crate::history::{FindingKind, Trial};
use crate::results::CaseResult;

/// A trial that leaves `role.a` an orphan.
fn trial(name: &str, phase: &str) -> (PlannedTrial, CaseResult) {
    let mut planned = PlannedTrial::default();
    (planned.name, planned.trial) = (name.into(), Trial { phase: phase.into(), ..Trial::default() });
    (planned, CaseResult::judge(&orphaned().history(), None))
}

fn names(tried: &[(PlannedTrial, CaseResult)]) -> Vec<String> {
    group(tried).iter().map(|group| group.trials.join(" ")).collect()
}

#[test]
fn like_findings_are_one_within_a_phase_only() {
    let mut tried = [trial("a", "create"), trial("b", "update"), trial("c", "create"), trial("d", "create")];
    tried[3].1.judgement.findings[0].resource = Some("role.b".into());
    assert_eq!(names(&tried), ["a c", "b", "d"]);
}

#[test]
fn passes_inconclusive_trials_and_the_sandboxes_findings_give_no_group() {
    let mut tried = ["a", "b", "c", "d"].map(|name| trial(name, "create"));
    tried[0].1.judgement.verdict = Verdict::Inconclusive;
    tried[1].1.judgement.findings[0].blame = Blame::Sandbox;
    tried[2].1 = CaseResult::judge(&applied().history(), None);
    assert_eq!(names(&tried), ["d"]);
}

#[test]
fn the_providers_findings_come_first_and_then_the_most_harmful() {
    let mut tried = ["engine", "orphan", "crash"].map(|name| trial(name, "create"));
    let finding = &mut tried[0].1.judgement.findings[0];
    (finding.blame, finding.kind) = (Blame::Engine, FindingKind::CorruptState);
    tried[2].1.judgement.findings[0].kind = FindingKind::Crash;
    assert_eq!(names(&tried), ["crash", "orphan", "engine"]);
}
