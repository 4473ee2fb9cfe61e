//! `orphan`, `leak` and `alias`.

use super::*;
use crate::history::CallRecord;

#[test]
fn a_case_that_creates_and_destroys_passes() {
    let mut case = applied();
    case.settle_plan();
    case.destroy().removes("role a").drops("role.a").last_look();
    case.assert_passes();
}

#[test]
fn an_object_in_no_state_is_one_orphan_however_often_it_is_seen() {
    let mut case = orphaned();
    case.settle_plan().plans(Create, "role.a");
    assert_eq!(
        case.findings(),
        ["orphan role.a provider <- drop-response Create"]
    );
}

#[test]
fn an_object_lost_again_after_its_removal_is_a_second_orphan() {
    let mut case = orphaned();
    case.cloud().removes("role a");
    case.apply().loses("role.a", "role a");
    assert_eq!(
        case.findings(),
        ["orphan role.a provider <- drop-response Create"; 2]
    );
}

#[test]
fn a_duplicate_is_tied_to_the_instance_that_owns_the_retry() {
    let mut case = Case::default();
    let retried = |call: &mut CallRecord| call.invocation = Some("1".into());
    case.apply()
        .begins(Create, "vpc.n[0]")
        .begins(Create, "vpc.n[1]");
    case.makes("vpc lost")
        .with_call(retried)
        .fault("drop-response");
    case.makes("vpc other")
        .saves("vpc.n[0]", "vpc other")
        .finishes("vpc.n[0]");
    case.makes("vpc twin")
        .with_call(retried)
        .saves("vpc.n[1]", "vpc twin")
        .finishes("vpc.n[1]");
    assert_eq!(
        case.findings(),
        ["orphan vpc.n[1] api <- drop-response Create"]
    );
    assert!(
        case.judge().findings[0]
            .message
            .contains("a duplicate of twin")
    );
}

#[test]
fn a_killed_replacement_is_no_duplicate_of_what_it_replaces() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Create, "role.a")
        .makes("role b")
        .signal(Signal::Kill);
    assert_eq!(case.findings(), ["orphan role.a engine <- kill Create"]);
    assert!(!case.judge().findings[0].message.contains("duplicate"));
}

#[test]
fn an_object_dropped_from_state_is_an_orphan_of_its_last_owner() {
    let mut case = applied();
    case.refresh()
        .call("Get", "role a")
        .fault("stale")
        .drops("role.a");
    assert_eq!(case.findings(), ["orphan role.a provider <- stale Get"]);
}

#[test]
fn what_the_suite_made_is_neither_orphan_nor_leak() {
    let mut case = Case::default();
    case.setup().creates("role.s", "role s");
    case.cloud().makes("role c");
    case.apply().last_look();
    case.assert_passes();
}

#[test]
fn an_object_that_an_uncatalogued_resource_made_is_no_orphan_even_once_that_has_moved() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "odd.a")
        .makes("role a")
        .saves("odd.a", "")
        .finishes("odd.a");
    case.apply().new_program().drops("odd.a").saves("odd.b", "");
    case.with_entry(|entry| entry.mentions.push(object("role a")));
    case.assert_passes();
}

#[test]
fn an_uncatalogued_resource_at_work_hides_no_orphan_of_another() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "odd.a")
        .loses("role.a", "role a")
        .saves("odd.a", "")
        .finishes("odd.a");
    assert_eq!(
        case.findings(),
        ["orphan role.a provider <- drop-response Create"]
    );
}

#[test]
fn an_object_that_outlives_destroy_is_one_leak() {
    let mut case = applied();
    case.destroy().drops("role.a").last_look();
    assert_eq!(case.findings(), ["leak role.a provider"]);
}

#[test]
fn an_adopted_object_must_not_outlive_destroy() {
    let mut case = Case::default();
    case.cloud().makes("role a");
    case.apply().saves("role.a", "role a");
    case.destroy().drops("role.a").last_look();
    assert_eq!(case.findings(), ["leak role.a provider"]);
}

#[test]
fn two_owners_of_one_object_are_an_alias_across_stacks_too() {
    let mut case = applied();
    case.apply().stack("other").saves("role.a", "role a");
    assert_eq!(case.findings(), ["alias role.a program"]);
}

#[test]
fn an_alias_of_an_object_with_no_name_is_not_the_programs() {
    let mut case = Case::default();
    case.apply()
        .creates("vpc.a", "vpc 1")
        .saves("vpc.b", "vpc 1");
    assert_eq!(case.findings(), ["alias vpc.b unknown"]);
}

#[test]
fn a_deposed_entry_or_one_that_only_lists_the_object_is_no_alias() {
    let mut case = applied();
    case.saves("role.a", "role a")
        .saves("list.b", "role a")
        .with_entry(|entry| entry.claims[0].owns = false);
    case.assert_passes();
}

#[test]
fn only_strays_inside_an_object_in_state_are_obstacles_to_destroy() {
    let mut case = applied();
    case.apply()
        .new_program()
        .loses("policy.p", "policy a p")
        .loses("role.b", "role b");
    assert_eq!(
        crate::check::obstacles(&case.history()),
        [object("policy a p")]
    );
}
