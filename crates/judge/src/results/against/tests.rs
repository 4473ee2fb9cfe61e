//! A run beside its baseline.

use crate::check::Blame;
use crate::check::Verdict::{self, Fail, Inconclusive, Known, Pass};
use crate::history::{Event, FindingKind, Trial};
use crate::results::{CaseResult, Discovery, Exploration, Results};
use crate::testing::{Case, applied, orphaned};

fn run(case: &Case) -> Results {
    Results::new(vec![CaseResult::judge(&case.history(), None)])
}

fn broken() -> Case {
    let mut case = applied();
    case.event(Event::HarnessFailed {
        reason: "the disk is full".into(),
    });
    case
}

fn compared(mut own: Results, baseline: &Results) -> CaseResult {
    own.compare("old", baseline);
    own.cases.remove(0)
}

fn trial(case: &mut Case, name: &str) -> CaseResult {
    case.info.name = name.into();
    case.info.trial = Some(Trial {
        phase: "create".into(),
        ..Trial::default()
    });
    CaseResult::judge(&case.history(), None)
}

/// An exploration whose one trial, `a`, leaves an orphan.
fn explored(blame: Blame, confirmed: Option<bool>) -> Results {
    let mut case = trial(&mut orphaned(), "a");
    case.judgement.findings[0].blame = blame;
    let found = Discovery {
        finding: case.judgement.findings[0].clone(),
        trials: vec!["a".into()],
        confirmed,
        repro: None,
        reproduction: Default::default(),
    };
    Results::explored(
        vec![case],
        Exploration {
            findings: vec![found],
            ..Exploration::default()
        },
    )
}

/// The verdict of that trial, given these runs on the old build.
fn verdict_against(blame: Blame, old: Vec<CaseResult>) -> Verdict {
    verdict(explored(blame, None), &Results::new(old))
}

fn verdict(own: Results, baseline: &Results) -> Verdict {
    compared(own, baseline).judgement.verdict
}

#[test]
fn only_a_finding_that_the_baseline_lacks_fails() {
    for (baseline, verdict, is_new) in [(applied(), Fail, true), (orphaned(), Known, false)] {
        let judgement = compared(run(&orphaned()), &run(&baseline)).judgement;
        assert_eq!(
            (judgement.verdict, judgement.findings[0].new),
            (verdict, Some(is_new))
        );
    }
}

#[test]
fn a_bug_of_the_provider_is_excused_only_by_an_old_finding_that_blames_the_provider_too() {
    let blamed = |mut case: CaseResult, blame| {
        case.judgement.findings[0].blame = blame;
        case
    };
    let suite = |blame| Results::new(vec![blamed(run(&orphaned()).cases.remove(0), blame)]);
    for (old_blame, expected) in [(Blame::Provider, Known), (Blame::Unknown, Inconclusive)] {
        assert_eq!(verdict(suite(Blame::Provider), &suite(old_blame)), expected);
        let old_trial = blamed(trial(&mut orphaned(), "a"), old_blame);
        assert_eq!(verdict_against(Blame::Provider, vec![old_trial]), expected);
    }
}

#[test]
fn a_finding_is_fixed_only_if_the_run_that_lacks_it_is_conclusive() {
    let fixed = compared(run(&applied()), &run(&orphaned()));
    assert_eq!((fixed.judgement.verdict, fixed.fixed.len()), (Pass, 1));
    let unsure = compared(run(applied().rule("deny")), &run(&orphaned()));
    assert_eq!(
        (unsure.judgement.verdict, unsure.fixed.len()),
        (Inconclusive, 0)
    );
}

#[test]
fn known_entries_neither_excuse_nor_fail() {
    assert_eq!(
        verdict(
            run(orphaned().known(FindingKind::Orphan, None, 1)),
            &run(&applied())
        ),
        Fail
    );
    let outdated = compared(
        run(applied().known(FindingKind::Orphan, None, 1)),
        &run(&applied()),
    );
    assert_eq!(
        (outdated.judgement.verdict, outdated.judgement.reasons.len()),
        (Pass, 0)
    );
}

#[test]
fn a_baseline_that_is_inconclusive_or_lacks_the_case_decides_nothing() {
    assert_eq!(verdict(run(&orphaned()), &run(&broken())), Inconclusive);
    let reasons = compared(run(&orphaned()), &Results::new(Vec::new()))
        .judgement
        .reasons;
    assert_eq!(
        serde_json::json!(reasons),
        serde_json::json!(["the baseline is inconclusive: it was not tried"])
    );
}

#[test]
fn an_explorations_finding_is_new_whoever_is_blamed_if_its_reproduction_is_clean_on_the_old_build()
{
    for blame in [
        Blame::Provider,
        Blame::Unknown,
        Blame::Api,
        Blame::Engine,
        Blame::Program,
    ] {
        assert_eq!(
            verdict_against(blame, vec![trial(&mut applied(), "a")]),
            Fail,
            "{blame}"
        );
    }
}

#[test]
fn it_is_unchanged_if_any_run_on_the_old_build_has_it() {
    let old = || vec![trial(&mut applied(), "a"), trial(&mut orphaned(), "b")];
    assert_eq!(verdict_against(Blame::Provider, old()), Known);
    assert_eq!(verdict_against(Blame::Api, old()), Pass);
}

#[test]
fn it_is_undecided_if_its_reproduction_is_inconclusive_on_the_old_build() {
    assert_eq!(
        verdict_against(Blame::Provider, vec![trial(&mut broken(), "a")]),
        Inconclusive
    );
    assert_eq!(verdict_against(Blame::Provider, Vec::new()), Inconclusive);
}

#[test]
fn a_comparison_that_the_harness_lost_leaves_even_a_harmless_finding_undecided() {
    assert_eq!(
        verdict_against(Blame::Api, vec![trial(&mut broken(), "a")]),
        Inconclusive
    );
}

#[test]
fn a_vague_signature_is_unchanged_only_in_the_same_trial() {
    let vague = |mut case: CaseResult| {
        case.judgement.findings[0].signature.0 += " error=other";
        case
    };
    let own = || {
        Results::explored(
            vec![vague(trial(&mut orphaned(), "a"))],
            Exploration::default(),
        )
    };
    let elsewhere = vec![
        trial(&mut applied(), "a"),
        vague(trial(&mut orphaned(), "b")),
    ];
    assert_eq!(verdict(own(), &Results::new(elsewhere)), Fail);
    assert_eq!(
        verdict(
            own(),
            &Results::new(vec![vague(trial(&mut orphaned(), "a"))])
        ),
        Known
    );
}

#[test]
fn only_a_providers_finding_is_new_if_the_old_build_never_makes_the_call() {
    let old = || vec![trial(applied().rule("deny"), "a")];
    assert_eq!(verdict_against(Blame::Provider, old()), Fail);
    assert_eq!(verdict_against(Blame::Api, old()), Pass);
}

#[test]
fn a_finding_that_did_not_show_again_is_not_new() {
    let old = Results::new(vec![trial(&mut applied(), "a")]);
    assert_eq!(verdict(explored(Blame::Api, Some(false)), &old), Pass);
}

#[test]
fn a_trial_fails_unless_its_finding_was_refuted() {
    let verdict = |confirmed| {
        explored(Blame::Provider, confirmed).cases[0]
            .judgement
            .verdict
    };
    assert_eq!(
        [None, Some(true), Some(false)].map(verdict),
        [Fail, Fail, Inconclusive]
    );
}

#[test]
fn a_finding_that_the_baseline_never_tried_is_not_compared() {
    let finding = compared(run(&orphaned()), &Results::new(Vec::new()))
        .judgement
        .findings
        .remove(0);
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
    assert_eq!(
        verdict(run(orphaned().loses("role.b", "role b")), &run(&orphaned())),
        Fail
    );
}
