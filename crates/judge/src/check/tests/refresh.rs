//! `ghost`, `mismatch` and `missed-drift`.

use super::*;

#[test]
fn a_refreshed_entry_with_no_object_is_a_ghost() {
    let mut case = applied();
    case.cloud().keep().removes("role a");
    case.refresh();
    assert_eq!(case.findings(), ["ghost role.a provider <- cloud Delete"]);
}

#[test]
fn state_is_not_held_to_the_cloud_before_a_whole_refresh() {
    let mut case = applied();
    case.cloud().removes("role a");
    case.refresh().with(|step| step.info.targeted = true);
    case.assert_passes();
}

#[test]
fn a_refreshed_value_that_is_not_the_clouds_is_a_mismatch() {
    let mut case = applied();
    case.refresh().reads("wrong");
    assert_eq!(case.findings(), ["mismatch role.a unknown"]);
    case.call("Get", "role a").with_call(|call| {
        call.cloud = CloudResponse::Done {
            status: 200,
            answer: serde_json::json!({"Value": "old"}),
        }
    });
    assert_eq!(case.findings(), ["mismatch role.a provider"]);
}

#[test]
fn a_faulted_plan_stores_nothing_and_is_not_held_to_the_cloud() {
    let mut case = applied();
    case.plan()
        .call("Get", "role a")
        .fault("edit")
        .reads("wrong");
    case.assert_passes();
}

#[test]
fn a_refresh_that_swallowed_an_error_is_held_to_the_cloud() {
    let mut case = applied();
    case.refresh().call("Get", "role a").fault("deny").reads("");
    assert_eq!(case.findings(), ["mismatch role.a provider <- deny Get"]);
}

#[test]
fn a_value_that_a_kept_change_touched_is_no_mismatch() {
    let mut case = applied();
    case.cloud().keep().alters("role a", "new");
    case.settle_plan();
    case.assert_passes();
}

#[test]
fn an_empty_plan_after_a_removal_is_missed_drift_with_its_ghost() {
    let mut case = applied();
    case.cloud().removes("role a");
    case.refresh();
    case.settle_plan();
    assert_eq!(
        case.findings(),
        ["missed-drift role.a provider <- cloud Delete +ghost"]
    );
}

#[test]
fn drift_that_an_apply_leaves_is_missed() {
    let mut case = applied();
    case.cloud().alters("role a", "new");
    case.apply().begins(Update, "role.a").finishes("role.a");
    assert_eq!(
        case.findings(),
        ["missed-drift role.a provider <- cloud Update"]
    );
}

#[test]
fn drift_that_is_undone_passes() {
    let mut case = applied();
    case.cloud().alters("role a", "new");
    case.settle_plan().reads("new").plans(Update, "role.a");
    case.settle_apply()
        .begins(Update, "role.a")
        .alters("role a", "old")
        .reads("old")
        .finishes("role.a");
    case.settle_plan();
    case.assert_passes();
}

#[test]
fn a_removed_object_may_come_back_under_a_new_key() {
    let mut case = Case::default();
    case.apply().creates("vpc.a", "vpc 1");
    case.cloud().removes("vpc 1");
    case.apply().drops("vpc.a").creates("vpc.a", "vpc 2");
    case.assert_passes();
}

#[test]
fn a_new_program_may_ask_for_the_drift() {
    let mut case = applied();
    case.cloud().alters("role a", "new");
    case.apply().new_program().reads("new");
    case.assert_passes();
}

#[test]
fn drift_of_an_uncatalogued_resource_is_judged_by_the_plan() {
    let mut case = Case::default();
    case.apply()
        .saves("odd.a", "")
        .with_entry(|entry| entry.id = Some("a".into()));
    case.cloud().call("Delete", "odd a");
    case.settle_plan();
    assert_eq!(
        case.findings(),
        ["missed-drift odd.a unknown <- cloud Delete"]
    );
    // Only a real cloud is sure to have deleted what no check can see.
    case.info.cloud = "aws".into();
    assert_eq!(
        case.findings(),
        ["missed-drift odd.a provider <- cloud Delete"]
    );
}
