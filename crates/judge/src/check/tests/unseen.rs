//! Faults and drifts on a resource that no check can see.

use super::*;

const UNSEEN: &str = "no check can see odd.a";

/// An apply that has begun to create `odd.a`.
fn creating() -> Case {
    let mut case = Case::default();
    case.apply()
        .event(Event::ResourceUnchecked {
            address: "odd.a".into(),
        })
        .begins(Create, "odd.a");
    case
}

fn finish(case: &mut Case) -> &mut Case {
    case.saves("odd.a", "")
        .with_entry(|entry| entry.id = Some("a".into()))
        .finishes("odd.a")
}

fn created() -> Case {
    let mut case = creating();
    finish(case.call("Create", "odd a"));
    case
}

#[test]
fn a_create_that_was_sent_twice_may_have_made_two_objects() {
    let mut case = creating();
    finish(
        case.call("Create", "odd a")
            .fault("drop-response")
            .call("Create", "odd a"),
    );
    case.assert_inconclusive(UNSEEN);
}

#[test]
fn a_create_that_reached_the_cloud_only_once_needs_no_read() {
    let mut case = creating();
    finish(
        case.call("Create", "odd a")
            .fault("deny")
            .call("Create", "odd a"),
    );
    case.assert_passes();
}

#[test]
fn a_create_that_failed_needs_a_read_only_if_it_had_made_something() {
    let mut half_made = creating();
    half_made
        .call("Create", "odd a")
        .call("Tag", "odd a")
        .fault("deny")
        .fails("odd.a", "denied");
    half_made.assert_inconclusive(UNSEEN);
    creating()
        .call("Create", "odd a")
        .fault("deny")
        .fails("odd.a", "denied")
        .assert_passes();
}

#[test]
fn a_delete_that_the_cloud_never_took_needs_a_read_only_if_it_was_reported_as_done() {
    let deleting = || {
        let mut case = created();
        case.apply()
            .new_program()
            .begins(Delete, "odd.a")
            .call("Delete", "odd a")
            .fault("deny");
        case
    };
    deleting()
        .drops("odd.a")
        .finishes("odd.a")
        .assert_inconclusive(UNSEEN);
    deleting().fails("odd.a", "denied").assert_passes();
}

#[test]
fn a_faulted_refresh_needs_a_read_only_if_it_dropped_the_resource() {
    created()
        .refresh()
        .call("Get", "odd a")
        .fault("deny")
        .drops("odd.a")
        .assert_inconclusive(UNSEEN);
    created()
        .refresh()
        .call("Get", "odd a")
        .fault("deny")
        .assert_passes();
}

#[test]
fn a_fault_on_a_checked_neighbour_leaves_no_doubt() {
    let mut case = creating();
    case.begins(Create, "role.b")
        .makes("role b")
        .fault("drop-response")
        .makes("role b");
    finish(case.saves("role.b", "role b").finishes("role.b")).assert_passes();
}

#[test]
fn a_drift_needs_a_read_unless_a_later_plan_vouches_for_its_repair() {
    let mut case = created();
    case.cloud().call("Update", "odd a");
    case.apply()
        .begins(Update, "odd.a")
        .call("Update", "odd a")
        .finishes("odd.a");
    case.assert_inconclusive(UNSEEN);
    case.settle_plan().assert_passes();
}

#[test]
fn a_deletion_needs_no_read_if_the_next_plan_creates_that_resource_anew() {
    let planning = |address: &str| {
        let mut case = created();
        case.cloud().call("Delete", "odd a");
        case.plan().plans(Create, address);
        case
    };
    planning("odd.a").assert_passes();
    planning("odd.b").assert_inconclusive(UNSEEN);
}

#[test]
fn an_update_is_not_vouched_for_by_a_plan_that_creates_the_resource_anew() {
    let mut case = created();
    case.cloud().call("Update", "odd a");
    case.plan().plans(Create, "odd.a");
    case.assert_inconclusive(UNSEEN);
}
