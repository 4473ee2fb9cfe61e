//! Whether a finding outlasts the lag that brought it about.

use super::*;

fn healed(case: &Case) -> Vec<Option<bool>> {
    case.judge()
        .findings
        .iter()
        .map(|finding| finding.healed)
        .collect()
}

/// The create of `image.a` was refused because of the lag.
fn refused() -> Case {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "image.a")
        .call("Create", "image a")
        .refused("Invalid")
        .fault("lag");
    case.fails("image.a", "the profile does not exist")
        .with(|step| step.info.expect = Expect::Success);
    case
}

#[test]
fn a_failure_that_is_gone_once_the_lag_has_passed_has_healed() {
    let mut case = refused();
    case.settle_apply().creates("image.a", "image a");
    assert_eq!(
        case.findings(),
        ["expectation image.a provider <- lag Create"]
    );
    assert_eq!(healed(&case), [Some(true)]);
}

#[test]
fn a_name_that_is_still_refused_without_the_lag_is_the_programs() {
    let mut case = refused();
    case.settle_apply()
        .begins(Create, "image.a")
        .fails("image.a", "the profile does not exist");
    assert_eq!(
        case.findings(),
        ["expectation image.a program <- lag Create"]
    );
    assert_eq!(healed(&case), [Some(false)]);
}

#[test]
fn an_orphan_is_permanent_unless_a_later_apply_takes_it_in() {
    let lost = || {
        let mut case = Case::default();
        case.apply()
            .begins(Create, "role.a")
            .makes("role a")
            .call("Get", "role a")
            .fault("lag");
        case.fails("role.a", "not found");
        case
    };
    assert_eq!(
        healed(lost().settle_apply().collides("role.a", "role a")),
        [Some(false)]
    );
    assert_eq!(
        healed(lost().settle_apply().saves("role.a", "role a")),
        [Some(true)]
    );
}

#[test]
fn nothing_is_said_of_healing_with_no_lag_or_no_later_try() {
    assert_eq!(
        healed(orphaned().settle_apply().collides("role.a", "role a")),
        [None]
    );
    assert_eq!(healed(&refused()), [None]);
}

#[test]
fn a_lag_must_change_an_answer_in_some_step() {
    let mut case = applied();
    case.rule("lag").assert_inconclusive("changed no answer");
    case.apply()
        .call("Get", "role a")
        .fault("lag")
        .assert_passes();
}
