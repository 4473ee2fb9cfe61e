//! Which findings of different trials are one.

use crate::check::{Blame, Verdict};
use crate::explore::plan::PlannedTrial;
use crate::explore::repro::group;
use crate::history::FindingKind;
use crate::results::CaseResult;
use stackquake_judge::testing::{applied, orphaned};

/// A trial that leaves `role.a` an orphan.
fn trial(name: &str) -> (PlannedTrial, CaseResult) {
    let planned = PlannedTrial {
        name: name.into(),
        ..PlannedTrial::default()
    };
    (planned, CaseResult::judge(&orphaned().history(), None))
}

fn names(tried: &[(PlannedTrial, CaseResult)]) -> Vec<String> {
    group(tried)
        .iter()
        .map(|group| group.trials.join(" "))
        .collect()
}

#[test]
fn findings_with_one_signature_are_one() {
    let mut tried = ["a", "b", "c"].map(trial);
    tried[1].1.judgement.findings[0].signature.0 += " worse";
    assert_eq!(names(&tried), ["a c", "b"]);
}

#[test]
fn passes_inconclusive_trials_and_the_sandboxes_findings_give_no_group() {
    let mut tried = ["a", "b", "c", "d"].map(trial);
    tried[0].1.judgement.verdict = Verdict::Inconclusive;
    tried[1].1.judgement.findings[0].blame = Blame::Sandbox;
    tried[2].1 = CaseResult::judge(&applied().history(), None);
    assert_eq!(names(&tried), ["d"]);
}

#[test]
fn the_providers_findings_come_first_and_then_the_most_harmful() {
    let mut tried = ["engine", "orphan", "crash"].map(trial);
    let finding = &mut tried[0].1.judgement.findings[0];
    (finding.blame, finding.kind) = (Blame::Engine, FindingKind::CorruptState);
    tried[2].1.judgement.findings[0].kind = FindingKind::Crash;
    tried.iter_mut().for_each(|(planned, result)| {
        result.judgement.findings[0]
            .signature
            .0
            .clone_from(&planned.name)
    });
    assert_eq!(names(&tried), ["crash", "orphan", "engine"]);
}
