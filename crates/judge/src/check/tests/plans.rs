//! `unstable-plan` and `lost-update`.

use serde_json::{Value, json};

use super::*;

#[test]
fn a_change_after_a_good_apply_is_one_unstable_plan() {
    let mut case = applied();
    case.settle_plan().plans(Update, "role.a");
    case.settle_apply()
        .begins(Update, "role.a")
        .finishes("role.a");
    case.settle_plan().plans(Update, "role.a");
    assert_eq!(case.findings(), ["unstable-plan role.a unknown"]);
}

#[test]
fn a_plan_that_undoes_a_kept_change_is_unstable() {
    let mut case = applied();
    case.cloud().keep().alters("role a", "new");
    case.settle_plan().plans(Replace, "role.a");
    assert_eq!(
        case.findings(),
        ["unstable-plan role.a provider <- cloud Update"]
    );
}

#[test]
fn a_targeted_apply_may_leave_changes() {
    let mut case = applied();
    case.with(|step| step.info.targeted = true)
        .settle_plan()
        .plans(Create, "role.b");
    case.assert_passes();
}

#[test]
fn a_new_program_may_bring_changes() {
    let mut case = applied();
    case.plan().new_program().plans(Create, "role.b");
    case.settle_plan().plans(Create, "role.b");
    case.assert_passes();
}

#[test]
fn a_plan_saved_before_a_drift_may_leave_changes() {
    let mut case = applied();
    case.plan();
    case.cloud().alters("role a", "new");
    case.apply().with(|step| step.info.saved_plan = Some(1));
    case.settle_plan().reads("new").plans(Update, "role.a");
    case.assert_passes();
}

#[test]
fn an_apply_whose_refresh_was_stale_may_leave_the_drift() {
    let mut case = applied();
    case.cloud().removes("role a");
    case.apply()
        .call("Get", "role a")
        .refused("NoSuchEntity")
        .fault("stale");
    case.settle_plan().drops("role.a").plans(Create, "role.a");
    case.assert_passes();
}

#[test]
fn a_delayed_read_or_a_stale_one_after_the_write_excuses_no_change() {
    let mut case = applied();
    case.apply()
        .new_program()
        .call("Get", "role a")
        .fault("delay");
    case.begins(Update, "role.a")
        .call("Get", "role a")
        .fault("stale")
        .finishes("role.a");
    case.settle_plan().plans(Update, "role.a");
    assert_eq!(
        case.findings(),
        ["unstable-plan role.a provider <- stale Get"]
    );
}

#[test]
fn a_refused_update_that_is_not_planned_again_is_lost() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Update, "role.a")
        .call("Put", "role a")
        .fault("deny")
        .fails("role.a", "no");
    case.settle_plan();
    assert_eq!(case.findings(), ["lost-update role.a provider <- deny Put"]);
}

#[test]
fn a_refused_update_that_is_planned_again_is_not_lost() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Update, "role.a")
        .call("Put", "role a")
        .fault("deny")
        .fails("role.a", "no");
    case.settle_plan().plans(Update, "role.a");
    case.assert_passes();
}

#[test]
fn a_refused_update_that_was_retried_is_not_lost() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Update, "role.a")
        .call("Put", "role a")
        .fault("deny");
    case.call("Put", "role a").finishes("role.a");
    case.settle_plan();
    case.assert_passes();
}

#[test]
fn a_refused_retry_of_an_update_that_happened_is_not_lost() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Update, "role.a")
        .call("Put", "role a")
        .fault("drop-response");
    case.call("Put", "role a")
        .refused("Conflict")
        .fails("role.a", "no");
    case.settle_plan();
    case.assert_passes();
}

/// The write of `path.a` is refused while it is alone at work, and then `role.b` begins.
fn refused_before_another_began() -> Case {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "path.a")
        .call("Put", "path a")
        .fault("deny");
    case.with_call(|call| call.invocation = Some("first".into()))
        .begins(Create, "role.b");
    case
}

fn both_finish(case: &mut Case) {
    case.makes("role b")
        .saves("role.b", "role b")
        .saves("path.a", "")
        .finishes("path.a")
        .finishes("role.b");
    case.settle_plan();
}

#[test]
fn a_later_write_that_may_be_the_resources_makes_up_for_a_refusal() {
    let mut case = refused_before_another_began();
    both_finish(case.call("Put", "path a").call("Put", "path c"));
    case.assert_passes();
}

#[test]
fn another_resources_write_does_not_make_up_for_a_refusal() {
    let mut case = refused_before_another_began();
    both_finish(&mut case);
    assert_eq!(case.findings(), ["lost-update path.a provider <- deny Put"]);
}

#[test]
fn a_refused_retry_belongs_to_the_resource_of_its_first_attempt() {
    let mut case = refused_before_another_began();
    case.call("Put", "path a")
        .fault("deny")
        .with_call(|call| call.invocation = Some("first".into()));
    both_finish(&mut case);
    assert_eq!(case.findings(), ["lost-update path.a provider <- deny Put"]);
}

#[test]
fn a_good_retry_is_not_put_down_to_a_resource_that_failed_on_the_same_operation() {
    let mut case = refused_before_another_began();
    case.call("Put", "path a")
        .with_call(|call| call.invocation = Some("first".into()));
    case.call("Put", "path c")
        .call("Put", "role b")
        .fault("deny")
        .fails("role.b", "Put was denied");
    case.saves("path.a", "").finishes("path.a");
    case.settle_plan().plans(Create, "role.b");
    case.assert_passes();
}

#[test]
fn a_refused_write_that_carries_nothing_of_the_edit_loses_no_update() {
    let findings = |sent: Value| {
        let mut case = applied();
        case.exchange("Get", json!({}), json!({"Name": "a", "Port": 80}));
        case.apply()
            .new_program()
            .with(|step| step.info.edited = vec!["stickiness".into()]);
        case.begins(Update, "role.a")
            .call("Put", "role a")
            .with_call(|call| call.params = sent);
        case.fault("deny")
            .fails("role.a", "no")
            .settle_plan()
            .findings()
    };
    assert_eq!(findings(json!({"Name": "a", "Port": 80})), NONE);
    assert_eq!(
        findings(json!({"Name": "a", "Port": 80, "Stickiness": "cookie"})),
        ["lost-update role.a provider <- deny Put"]
    );
}

#[test]
fn a_providers_own_test_may_accept_a_change_unless_its_plan_must_be_stable() {
    let planning = |expect: Expect| {
        let mut case = applied();
        case.info.is_acceptance_test = true;
        case.plan().expect(expect).plans(Update, "role.a");
        case
    };
    planning(Expect::Success).assert_passes();
    assert_eq!(
        planning(Expect::Stable).findings(),
        ["unstable-plan role.a unknown"]
    );
}
