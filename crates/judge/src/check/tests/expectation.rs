//! `expect` and `assert`.

use super::*;

#[test]
fn a_later_apply_must_succeed_by_default() {
    let mut case = applied();
    case.apply().fails("role.a", "no");
    assert_eq!(case.findings(), ["expectation role.a unknown"]);
}

#[test]
fn an_expected_failure_must_happen() {
    let mut case = applied();
    case.apply().expect(Expect::Failure);
    assert_eq!(case.findings(), ["expectation - unknown"]);
}

#[test]
fn an_expected_error_must_match() {
    let verdict = |pattern: &str| {
        applied()
            .apply()
            .expect(Expect::Error(pattern.into()))
            .fails("role.a", "too big")
            .verdict()
    };
    assert_eq!(
        [verdict("too b.g"), verdict("small")],
        [Verdict::Pass, Verdict::Fail]
    );
}

#[test]
fn a_plan_must_be_empty_or_not_as_expected() {
    let empty = |expect| applied().plan().new_program().expect(expect).verdict();
    let changed = |expect| {
        applied()
            .plan()
            .new_program()
            .expect(expect)
            .plans(Delete, "role.a")
            .verdict()
    };
    assert_eq!(
        [empty(Expect::Empty), changed(Expect::Changes)],
        [Verdict::Pass; 2]
    );
    assert_eq!(
        [empty(Expect::Changes), changed(Expect::Empty)],
        [Verdict::Fail; 2]
    );
}

#[test]
fn actions_must_be_those_expected_for_an_address_that_exists() {
    let verdict = |address: &str, kind| {
        let expect = Expect::Actions([(address.to_owned(), kind)].into());
        applied()
            .plan()
            .new_program()
            .expect(expect)
            .plans(Create, "role.b")
            .verdict()
    };
    assert_eq!(
        [verdict("role.a", None), verdict("role.b", Some(Create))],
        [Verdict::Pass; 2]
    );
    assert_eq!(
        [verdict("role.typo", None), verdict("role.b", Some(Update))],
        [Verdict::Fail; 2]
    );
}

#[test]
fn an_assertion_must_hold() {
    applied().assertion(true, "role.a").assert_passes();
    assert_eq!(
        applied().assertion(false, "role.a").findings(),
        ["expectation role.a unknown"]
    );
}

#[test]
fn a_first_apply_that_was_expected_to_succeed_fails_the_case_and_ends_it() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Success)
        .begins(Create, "role.a")
        .fails("role.a", "no");
    assert_eq!(case.findings(), ["expectation role.a unknown"]);
    assert_eq!(case.verdict(), Verdict::Fail);
    assert!(crate::check::is_abandoned(&case.history()));
}

#[test]
fn a_first_plan_that_was_expected_to_have_changes_may_not_fail_either() {
    let mut case = Case::default();
    case.plan()
        .expect(Expect::Changes)
        .no_plan()
        .fails("", "no");
    assert_eq!(case.verdict(), Verdict::Fail);
}

#[test]
fn a_first_apply_that_the_sandbox_failed_is_inconclusive_whatever_was_expected() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Success)
        .begins(Create, "role.a")
        .call("Create", "role a");
    case.with_call(|call| {
        call.cloud = CloudResponse::Unsupported {
            reason: "not built".into(),
        }
    });
    case.fails("role.a", "no")
        .assert_inconclusive("the emulator cannot do Create");
}
