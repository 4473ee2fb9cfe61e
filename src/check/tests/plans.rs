//! `unstable-plan` and `lost-update`.

use super::*;

#[test]
fn a_change_after_a_good_apply_is_one_unstable_plan() {
    let mut case = applied();
    case.settle_plan().plans(Update, "role.a");
    case.settle_apply().begins(Update, "role.a").finishes("role.a");
    case.settle_plan().plans(Update, "role.a");
    assert_eq!(case.findings(), ["unstable-plan role.a provider"]);
}

#[test]
fn a_plan_that_undoes_a_kept_change_is_unstable() {
    let mut case = applied();
    case.cloud().keep().alters("role a", "new");
    case.settle_plan().plans(Replace, "role.a");
    assert_eq!(case.findings(), ["unstable-plan role.a provider <- cloud Update"]);
}

#[test]
fn a_targeted_apply_may_leave_changes() {
    let mut case = applied();
    case.with(|step| step.info.targeted = true).settle_plan().plans(Create, "role.b");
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
    case.apply().call("Get", "role a").refused("NoSuchEntity").fault("stale");
    case.settle_plan().drops("role.a").plans(Create, "role.a");
    case.assert_passes();
}

#[test]
fn a_delayed_read_or_a_stale_one_after_the_write_excuses_no_change() {
    let mut case = applied();
    case.apply().new_program().call("Get", "role a").fault("delay");
    case.begins(Update, "role.a").call("Get", "role a").fault("stale").finishes("role.a");
    case.settle_plan().plans(Update, "role.a");
    assert_eq!(case.findings(), ["unstable-plan role.a provider <- stale Get"]);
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
    case.apply().new_program().begins(Update, "role.a").call("Put", "role a").fault("deny");
    case.call("Put", "role a").finishes("role.a");
    case.settle_plan();
    case.assert_passes();
}

#[test]
fn a_refused_retry_of_an_update_that_happened_is_not_lost() {
    let mut case = applied();
    case.apply().new_program().begins(Update, "role.a").call("Put", "role a").fault("drop-response");
    case.call("Put", "role a").refused("Conflict").fails("role.a", "no");
    case.settle_plan();
    case.assert_passes();
}
