//! What is listed under a finding, and what stands alone.

use super::*;

#[test]
fn an_orphan_accounts_for_the_collisions_and_the_leak_that_follow() {
    let mut case = orphaned();
    case.apply().collides("role.a", "role a");
    case.settle_apply().collides("role.a", "role a").last_look();
    assert_eq!(
        case.findings(),
        ["orphan role.a provider <- drop-response Create +expectation +stuck +leak"]
    );
}

#[test]
fn what_the_suite_wrote_is_never_a_consequence() {
    let mut case = orphaned();
    case.apply()
        .expect(Expect::Success)
        .collides("role.a", "role a");
    case.assertion(false, "role.a")
        .known(FindingKind::Orphan, None, 1);
    assert_eq!((case.findings().len(), case.verdict()), (3, Verdict::Fail));
}

#[test]
fn an_orphan_accounts_for_a_collision_from_another_address() {
    let mut case = orphaned();
    case.apply().new_program().collides("role.b", "role a");
    assert_eq!(
        case.findings(),
        ["orphan role.a provider <- drop-response Create +expectation"]
    );
}

#[test]
fn an_orphan_does_not_account_for_a_namesake_of_another_type() {
    let mut case = orphaned();
    case.apply()
        .begins(Create, "profile.a")
        .fails("profile.a", "profile a is malformed");
    assert_eq!(case.findings().len(), 2);
}

#[test]
fn an_orphan_that_is_gone_accounts_for_nothing() {
    let mut case = orphaned();
    case.cloud().removes("role a");
    case.settle_apply()
        .begins(Create, "role.a")
        .fails("role.a", "role a is malformed");
    assert_eq!(
        case.findings(),
        [
            "orphan role.a provider <- drop-response Create",
            "stuck role.a provider <- cloud Delete"
        ]
    );
}

#[test]
fn a_part_of_an_orphan_is_listed_under_it() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Failure)
        .begins(Create, "role.a")
        .makes("role a")
        .makes("policy a p")
        .fails("role.a", "no");
    assert_eq!(case.findings(), ["orphan role.a provider +orphan"]);
}

#[test]
fn orphans_that_only_share_a_name_stand_alone() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Failure)
        .begins(Create, "role.a")
        .makes("role a")
        .makes("profile a")
        .fails("role.a", "no");
    assert_eq!(
        case.findings(),
        ["orphan role.a provider", "orphan - provider"]
    );
}

#[test]
fn a_hang_accounts_for_the_orphan_that_it_cut_short_and_not_for_an_earlier_one() {
    let mut case = orphaned();
    case.begins(Create, "role.b")
        .makes("role b")
        .call("Get", "role b")
        .fault("deny")
        .exit(Exit::TimedOut);
    assert_eq!(
        case.findings(),
        [
            "hang - provider <- deny Get +orphan",
            "orphan role.a provider <- drop-response Create"
        ]
    );
}

#[test]
fn a_hang_under_a_fault_does_not_account_for_one_with_faults_off() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Update, "role.a")
        .call("Put", "role a")
        .fault("deny")
        .exit(Exit::TimedOut);
    case.settle_apply()
        .begins(Update, "role.a")
        .exit(Exit::TimedOut);
    assert_eq!(case.findings().len(), 2);
}

#[test]
fn crashes_are_one_only_if_they_are_in_one_place() {
    let nil = |frame: &str| format!("panic: nil\n\truntime/panic.go:1 +0x1\n\t{frame}");
    let mut case = applied();
    case.settle_plan().panics(&nil("iam/role.go:10 +0x1"));
    case.settle_apply().panics(&nil("iam/role.go:10 +0x2"));
    case.destroy().panics(&nil("iam/role.go:99 +0x1"));
    assert_eq!(
        case.findings(),
        ["crash - provider +crash", "crash - provider"]
    );
}

#[test]
fn a_failed_destroy_accounts_for_what_is_still_in_state() {
    let mut case = applied();
    case.creates("role.b", "role b")
        .destroy()
        .fails("role.a", "no")
        .last_look();
    assert_eq!(case.findings(), ["stuck role.a unknown +leak +leak"]);
}

#[test]
fn an_unstable_plan_accounts_for_a_failed_apply_and_not_for_a_failed_destroy() {
    let mut case = applied();
    case.settle_plan().plans(Replace, "role.a");
    case.settle_apply().collides("role.a", "role a");
    assert_eq!(case.findings(), ["unstable-plan role.a unknown +stuck"]);
    let mut case = applied();
    case.settle_plan().plans(Replace, "role.a");
    case.destroy().fails("role.a", "no");
    assert_eq!(
        case.findings(),
        ["unstable-plan role.a unknown", "stuck role.a unknown"]
    );
}

#[test]
fn a_failure_that_healed_is_not_listed_under_a_later_one() {
    let mut case = applied();
    case.apply().fails("role.a", "no");
    case.apply();
    case.destroy().fails("role.a", "no");
    assert_eq!(
        case.findings(),
        ["expectation role.a unknown", "stuck role.a unknown"]
    );
}

#[test]
fn a_state_that_was_restored_accounts_for_no_later_orphan() {
    let mut case = applied();
    case.plan().corrupts();
    case.refresh().saves("role.a", "role a");
    case.apply().new_program().loses("role.b", "role b");
    assert_eq!(
        case.findings(),
        [
            "corrupt-state - engine +orphan",
            "orphan role.b provider <- drop-response Create"
        ]
    );
}

#[test]
fn an_alias_accounts_for_its_owners_unstable_plans() {
    let mut case = applied();
    case.saves("role.b", "role a")
        .settle_plan()
        .plans(Update, "role.a")
        .plans(Update, "role.c");
    assert_eq!(
        case.findings(),
        [
            "alias role.b program +unstable-plan",
            "unstable-plan role.c unknown"
        ]
    );
}

#[test]
fn a_write_on_read_accounts_for_the_object_that_it_made_and_no_other() {
    let mut case = applied();
    case.refresh().makes("role b").drops("role.a");
    assert_eq!(
        case.findings(),
        ["write-on-read - provider +orphan", "orphan role.a provider"]
    );
}
