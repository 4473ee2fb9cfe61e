//! A `parallel` step, which is judged at its join.

use super::*;

#[test]
fn two_stacks_that_take_one_object_are_an_alias_once() {
    let race = |second: &str| {
        let mut case = Case::default();
        case.apply()
            .branch(0, &[])
            .stack("a")
            .creates("topic.t", "topic t");
        case.apply()
            .branch(1, &[])
            .stack("b")
            .creates("topic.t", second)
            .join();
        case
    };
    assert_eq!(race("topic t").findings(), ["alias topic.t program"]);
    assert!(
        race("topic t").judge().findings[0]
            .message
            .contains("of stack a and topic.t of stack b")
    );
    race("topic other").assert_passes();
}

#[test]
fn an_orphan_belongs_to_the_branch_that_made_it() {
    for loser in ["a", "b"] {
        let mut case = Case::default();
        for (index, stack) in ["a", "b"].into_iter().enumerate() {
            let make = if stack == loser {
                Case::loses
            } else {
                Case::creates
            };
            make(
                case.apply().branch(index, &[]).stack(stack),
                "role.r",
                &format!("role {stack}"),
            );
        }
        assert_eq!(
            case.join().findings(),
            ["orphan role.r provider <- drop-response Create"]
        );
        assert_eq!(case.judge().findings[0].stack, loser);
    }
}

#[test]
fn a_kill_in_one_branch_does_not_account_for_anothers_orphan() {
    let mut case = Case::default();
    case.apply()
        .branch(0, &[])
        .stack("a")
        .begins(Create, "role.a")
        .makes("role a")
        .signal(Signal::Kill);
    case.apply()
        .branch(1, &[])
        .stack("b")
        .loses("role.b", "role b")
        .join();
    assert_eq!(
        case.findings(),
        [
            "orphan role.a engine <- kill Create",
            "orphan role.b provider <- drop-response Create"
        ]
    );
}

/// Two branches under one shared fault, with `second` for what else happens in the second.
fn shared(kind: &str, second: impl FnOnce(&mut Case) -> &mut Case) -> Case {
    let mut case = Case::default();
    case.apply()
        .branch(0, &[kind])
        .stack("a")
        .creates("role.a", "role a");
    second(
        case.apply()
            .branch(1, &[kind])
            .stack("b")
            .creates("role.b", "role b"),
    )
    .join();
    case
}

#[test]
fn a_shared_fault_need_fire_in_only_one_branch() {
    shared("throttle", |case| case.fires(0)).assert_passes();
    let idle = shared("throttle", |case| case);
    idle.assert_inconclusive("never fired; the branches made Create");
    assert_eq!(idle.judge().reasons.len(), 1);
}

#[test]
fn a_branchs_own_fault_must_fire_in_that_branch() {
    let mut case = Case::default();
    case.apply()
        .branch(0, &[])
        .stack("a")
        .creates("role.a", "role a")
        .fault("throttle");
    case.apply()
        .branch(1, &[])
        .stack("b")
        .creates("role.b", "role b")
        .rule("delay");
    case.join()
        .assert_inconclusive("never fired; the apply made Create");
}

#[test]
fn a_race_that_never_happened_is_inconclusive() {
    let expired = || Event::HoldExpired { rule: 0 };
    shared("barrier", |case| case.fires(0).event(expired())).assert_inconclusive("never filled");
    shared("conflict", |case| case.event(expired()))
        .assert_inconclusive("never had two calls in flight");
    shared("barrier", |case| case.fires(0)).assert_passes();
}

#[test]
fn a_branch_that_is_locked_out_of_its_first_apply_is_no_false_start() {
    let contend = |locked_out| {
        let mut case = Case::default();
        case.apply().branch(0, &[]).no_plan().fails("", "locked");
        case.with(|step| (step.info.expect, step.outcome.locked_out) = (Expect::Any, locked_out));
        case.apply()
            .branch(1, &[])
            .creates("role.a", "role a")
            .join();
        case
    };
    contend(true).assert_passes();
    contend(false).assert_inconclusive("the first apply failed");
}
