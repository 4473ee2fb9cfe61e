//! What a baseline file excuses, and how it is written and migrated.

use super::*;
use crate::check::Verdict;
use crate::testing::{Case, applied, orphaned};

fn run(case: &Case) -> Results {
    Results::new(vec![CaseResult::judge(&case.history(), None)])
}

#[test]
fn an_entry_is_fixed_only_once_its_own_case_has_run_conclusively_without_it() {
    let mut baseline = Baseline::default();
    baseline.accept(&run(&orphaned()));
    let mut other = applied();
    other.info.name = "other".into();
    let fixed = |case: &Case| baseline.fixed_in(&run(case).cases).len();
    assert_eq!(
        [
            fixed(&applied()),
            fixed(&orphaned()),
            fixed(applied().rule("deny")),
            fixed(&other)
        ],
        [1, 0, 0, 0]
    );
}

/// A case whose update fails with an error that quotes a call with this code, or else no call.
fn failing(name: &str, code: Option<&str>) -> Case {
    let mut case = applied();
    case.info.name = name.into();
    case.apply().new_program();
    if let Some(code) = code {
        case.call("iam:TagRole", "role a").refused(code);
    }
    case.fails("role.a", code.unwrap_or("invalid"));
    case
}

fn verdicts(baseline: &Baseline, cases: &[Case]) -> Vec<Verdict> {
    let mut results = Results::new(
        cases
            .iter()
            .map(|case| CaseResult::judge(&case.history(), None))
            .collect(),
    );
    results.baseline = Some(baseline.clone());
    results.apply_baseline();
    results
        .cases
        .iter()
        .map(|case| case.judgement.verdict)
        .collect()
}

fn accepted(case: &Case) -> Baseline {
    let mut baseline = Baseline::default();
    baseline.accept(&run(case));
    baseline
}

/// A baseline as the releases without `error=` wrote it, for the cases with these names.
fn older(names: &[&str]) -> Baseline {
    let entry = Accepted {
        signature: Signature("role/expectation/update/-/- (fails)".into()),
        reason: Some("why".into()),
        link: Some("where".into()),
        cases: names.iter().map(|name| format!("::{name}::")).collect(),
    };
    Baseline {
        findings: vec![entry],
        ..Baseline::default()
    }
}

#[test]
fn another_failure_of_a_type_is_new_even_in_the_same_case() {
    let baseline = accepted(&failing("a", Some("Limit")));
    let cases = [
        failing("b", Some("Limit")),
        failing("a", Some("Malformed")),
        failing("a", None),
    ];
    assert_eq!(
        verdicts(&baseline, &cases),
        [Verdict::Known, Verdict::Fail, Verdict::Fail]
    );
}

#[test]
fn a_failure_with_no_call_is_known_only_in_its_own_case() {
    let baseline = accepted(&failing("a", None));
    let cases = [failing("a", None), failing("b", None)];
    assert_eq!(verdicts(&baseline, &cases), [Verdict::Known, Verdict::Fail]);
}

#[test]
fn an_older_entry_excuses_what_its_cases_show_and_nothing_else() {
    let cases = [
        failing("a", Some("Limit")),
        failing("b", Some("Limit")),
        failing("c", Some("Malformed")),
    ];
    assert_eq!(
        verdicts(&older(&["a"]), &cases),
        [Verdict::Known, Verdict::Known, Verdict::Fail]
    );
}

#[test]
fn an_older_entry_with_no_cases_excuses_all_that_it_did() {
    assert_eq!(
        verdicts(&older(&[]), &[failing("a", Some("Limit"))]),
        [Verdict::Known]
    );
}

#[test]
fn an_older_entry_is_kept_for_the_cases_that_did_not_run_and_gives_its_reason_to_no_other_failure()
{
    let mut baseline = older(&["a", "b"]);
    baseline.accept(&run(&failing("a", Some("Limit"))));
    baseline.accept(&run(&failing("c", Some("Malformed"))));
    let entries = baseline.findings.iter().map(|entry| {
        let word = entry.signature.0.rsplit(' ').next().unwrap();
        format!(
            "{word} {:?} {}",
            entry.reason.as_deref().zip(entry.link.as_deref()),
            entry.cases.concat()
        )
    });
    assert_eq!(
        entries.collect_vec(),
        [
            r#"(fails) Some(("why", "where")) ::b::"#,
            r#"error=iam:TagRole:Limit Some(("why", "where")) ::a::"#,
            "error=iam:TagRole:Malformed None ::c::",
        ]
    );
}

#[test]
fn an_older_entry_that_took_part_of_a_pulumi_name_for_the_type_still_holds() {
    let mut case = Case::default();
    case.apply().loses("role.www.example.com", "role a");
    let mut baseline = accepted(&case);
    baseline.findings[0].signature = Signature("example/orphan/create/answer-lost/Create".into());
    assert_eq!(verdicts(&baseline, &[case]), [Verdict::Known]);
}

#[test]
fn an_entry_that_names_only_the_block_excuses_the_place_that_its_case_shows_and_no_other() {
    let unstable = |name: &str, path: &str| {
        let mut case = applied();
        case.info.name = name.into();
        case.plan()
            .plans(crate::history::ChangeKind::Update, "role.a")
            .differs(path, "a".into(), "b".into());
        case
    };
    let mut baseline = older(&["a"]);
    baseline.findings[0].signature = Signature("role/unstable-plan/refresh/-/- spec".into());
    let cases = [
        unstable("a", "spec.0.image"),
        unstable("b", "spec.0.image"),
        unstable("c", "spec.0.policy"),
    ];
    assert_eq!(
        verdicts(&baseline, &cases),
        [Verdict::Known, Verdict::Known, Verdict::Fail]
    );
}
