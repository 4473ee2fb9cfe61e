//! A run beside its baseline.

use crate::check::Verdict::{self, Fail, Inconclusive, Known, Pass};
use crate::check::tests::{Case, applied, orphaned};
use crate::history::{FindingKind, Trial};
use crate::results::run::{CaseResult, Discovery, Exploration, Results};

fn run(case: &Case) -> Results {
    Results::new(vec![CaseResult::judge(&case.history(), None)])
}

fn compared(mut own: Results, baseline: &Results) -> CaseResult {
    own.compare("old", baseline);
    own.cases.remove(0)
}

/// An exploration whose one trial leaves an orphan.
fn explored(name: &str, phase: &str, confirmed: Option<bool>) -> Results {
    let mut case = orphaned();
    (case.info.name, case.info.trial) =
        (name.into(), Some(Trial { phase: phase.into(), ..Trial::default() }));
    let cases = run(&case).cases;
    let finding = cases[0].judgement.findings[0].clone();
    let found = Discovery {
        finding,
        trials: vec![name.into()],
        confirmed,
        repro: None,
        reproduction: Default::default(),
    };
    Results::explored(cases, Exploration { findings: vec![found], ..Exploration::default() })
}

fn verdict(own: Results, baseline: &Results) -> Verdict {
    compared(own, baseline).judgement.verdict
}

#[test]
fn only_a_finding_that_the_baseline_lacks_fails() {
    for (baseline, verdict, is_new) in [(applied(), Fail, true), (orphaned(), Known, false)] {
        let judgement = compared(run(&orphaned()), &run(&baseline)).judgement;
        assert_eq!((judgement.verdict, judgement.findings[0].new), (verdict, Some(is_new)));
    }
}

#[test]
fn a_finding_is_fixed_only_if_the_run_that_lacks_it_is_conclusive() {
    let fixed = compared(run(&applied()), &run(&orphaned()));
    assert_eq!((fixed.judgement.verdict, fixed.fixed.len()), (Pass, 1));
    let unsure = compared(run(applied().rule("deny")), &run(&orphaned()));
    assert_eq!((unsure.judgement.verdict, unsure.fixed.len()), (Inconclusive, 0));
}

#[test]
fn known_entries_neither_excuse_nor_fail() {
    assert_eq!(verdict(run(orphaned().known(FindingKind::Orphan, None, 1)), &run(&applied())), Fail);
    let outdated = compared(run(applied().known(FindingKind::Orphan, None, 1)), &run(&applied()));
    assert_eq!((outdated.judgement.verdict, outdated.judgement.reasons.len()), (Pass, 0));
}

#[test]
fn a_baseline_that_is_inconclusive_or_lacks_the_case_decides_nothing() {
    assert_eq!(verdict(run(&orphaned()), &run(applied().rule("deny"))), Inconclusive);
    let reasons = compared(run(&orphaned()), &Results::new(Vec::new())).judgement.reasons;
    assert_eq!(
        serde_json::json!(reasons),
        serde_json::json!(["the baseline is inconclusive: it was not tried"])
    );
}

#[test]
fn a_trial_that_the_baseline_lacks_is_compared_with_its_whole_phase() {
    assert_eq!(verdict(explored("a", "create", None), &explored("b", "create", None)), Known);
    assert_eq!(verdict(explored("a", "create", None), &explored("b", "update", None)), Fail);
}

#[test]
fn a_saved_baseline_that_ran_out_of_budget_does_not_stand_for_its_phase() {
    for (why, expected) in [("the budget had run out", Inconclusive), ("the cloud refuses the call", Fail)] {
        let folder = tempfile::tempdir().unwrap();
        let exploration = Exploration { not_tried: vec![format!("b: {why}")], ..Exploration::default() };
        Results::explored(Vec::new(), exploration)
            .write(&crate::support::OwnedFolder::open(folder.path()).unwrap())
            .unwrap();
        assert_eq!(
            verdict(explored("a", "create", None), &Results::rejudge(folder.path()).unwrap()),
            expected
        );
    }
}

#[test]
fn a_trial_fails_unless_its_finding_was_refuted() {
    let verdict = |confirmed| explored("a", "create", confirmed).cases[0].judgement.verdict;
    assert_eq!([None, Some(true), Some(false)].map(verdict), [Fail, Fail, Inconclusive]);
}

#[test]
fn a_finding_that_the_baseline_never_tried_is_not_compared() {
    let finding = compared(run(&orphaned()), &Results::new(Vec::new())).judgement.findings.remove(0);
    assert_eq!((finding.new, finding.not_compared), (None, true));
}

#[test]
fn a_finding_that_got_worse_or_came_twice_is_new_and_one_that_got_milder_is_not() {
    let worse = || {
        let mut results = run(&orphaned());
        results.cases[0].judgement.findings[0].signature.0 += " more";
        results
    };
    let result = compared(worse(), &run(&orphaned()));
    assert_eq!((result.judgement.verdict, result.fixed.len()), (Fail, 0));
    assert_eq!(verdict(run(&orphaned()), &worse()), Known);
    assert_eq!(verdict(run(orphaned().loses("role.b", "role b")), &run(&orphaned())), Fail);
}
