//! What makes a case inconclusive.

use super::*;

#[test]
fn a_fault_that_never_fired_breaks_no_expectation_that_rests_on_it() {
    let mut case = applied();
    case.rule("deny")
        .expect(Expect::Failure)
        .assertion(false, "role.a");
    case.assert_inconclusive("never fired");
    assert_eq!(case.findings(), NONE);
}

#[test]
fn a_fault_that_never_fired_excuses_no_broken_rule() {
    let mut case = applied();
    case.rule("deny").destroy().drops("role.a");
    assert_eq!(case.verdict(), Verdict::Fail);
}

#[test]
fn a_step_that_the_harness_held_up_has_not_hung_or_lost_anything() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .makes("role a")
        .call("Get", "role a")
        .fault("hold");
    case.event(Event::HoldExpired { rule: 0 })
        .exit(Exit::TimedOut);
    case.assert_inconclusive("waited for a call");
}

#[test]
fn a_first_apply_that_fails_unasked_ends_the_case() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .makes("role a")
        .fails("role.a", "no");
    case.assert_inconclusive("the first apply failed");
    assert!(crate::check::is_abandoned(&case.history()));
    assert!(!crate::check::is_abandoned(&orphaned().history()));
}

#[test]
fn a_false_start_of_another_stack_excuses_no_earlier_finding() {
    let mut case = orphaned();
    case.apply().stack("other").fails("", "no");
    assert_eq!(case.verdict(), Verdict::Fail);
}

#[test]
fn a_resource_that_never_worked_is_not_stuck() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .call("Create", "role a")
        .fault("deny")
        .fails("role.a", "denied");
    case.settle_apply()
        .begins(Create, "role.a")
        .fails("role.a", "malformed");
    case.assert_inconclusive("nothing shows that the program can work");
}

#[test]
fn a_failed_setup_tests_nothing() {
    Case::default()
        .setup()
        .fails("role.s", "no")
        .assert_inconclusive("the setup program failed");
}

#[test]
fn an_out_of_band_call_must_succeed_unless_it_is_expected_to_fail() {
    applied()
        .cloud()
        .fails("", "no")
        .assertion(false, "role.a")
        .assert_inconclusive("the out-of-band call failed");
    applied()
        .cloud()
        .expect(Expect::Failure)
        .fails("", "no")
        .assert_passes();
}

#[test]
fn an_out_of_band_call_that_changed_nothing_in_state_is_no_missed_drift() {
    applied()
        .cloud()
        .call("Tag", "role a")
        .settle_plan()
        .assert_inconclusive("keep: true");
    applied()
        .cloud()
        .keep()
        .call("Tag", "role a")
        .settle_plan()
        .assert_passes();
}

#[test]
fn an_object_that_cannot_be_read_is_not_absent() {
    let mut case = applied();
    case.refresh()
        .sees("role a", Presence::Unknown("500".into()));
    case.assert_inconclusive("could not be read");
    assert_eq!(case.findings(), NONE);
}

#[test]
fn a_plan_that_cannot_be_read_is_not_empty() {
    applied()
        .plan()
        .expect(Expect::Empty)
        .no_plan()
        .assert_inconclusive("its changes could not be read");
}

#[test]
fn a_refused_host_matters_only_to_a_step_that_failed() {
    let mut case = applied();
    case.plan().event(Event::HostRefused {
        host: "example.com".into(),
    });
    case.assert_passes();
    case.fails("", "no route")
        .assert_inconclusive("example.com is outside the sandbox");
}

#[test]
fn a_death_that_no_fault_caused_is_not_the_providers() {
    let mut case = applied();
    case.apply()
        .new_program()
        .begins(Create, "role.b")
        .makes("role b")
        .exit(Exit::Killed);
    case.assert_inconclusive("no fault killed it");
}

#[test]
fn a_provider_that_died_is_a_doubt_unless_a_fault_killed_it() {
    let died = |case: &mut Case| {
        case.fails("role.b", "the plugin did not respond")
            .with(|step| step.outcome.provider_died = true);
    };
    let mut case = applied();
    died(
        case.apply()
            .new_program()
            .begins(Create, "role.b")
            .makes("role b"),
    );
    case.assert_inconclusive("no fault killed it");

    let mut case = applied();
    died(
        case.apply()
            .new_program()
            .begins(Create, "role.b")
            .makes("role b")
            .signal(Signal::Terminate),
    );
    assert_eq!(case.findings(), ["orphan role.b engine <- kill Create"]);
    assert_eq!(case.verdict(), Verdict::Fail);
}

#[test]
fn what_a_failed_harness_leaves_is_no_leak_but_earlier_findings_stand() {
    let failure = || Event::HarnessFailed {
        reason: "disk full".into(),
    };
    applied()
        .event(failure())
        .last_look()
        .assert_inconclusive("disk full");
    assert_eq!(
        orphaned().event(failure()).last_look().verdict(),
        Verdict::Fail
    );
}

#[test]
fn a_history_with_no_end_does_not_pass() {
    let mut history = applied().history();
    history.entries.pop();
    assert_eq!(crate::check::judge(&history).verdict, Verdict::Inconclusive);
}

/// A plan that would change `role.a`, and then an apply in which the guard refuses a call of this resource.
fn unstable_then_refused(address: &str) -> Case {
    let mut case = applied();
    case.settle_plan().plans(Update, "role.a");
    let refusal = CloudResponse::Forbidden {
        reason: "it is another's".into(),
    };
    case.settle_apply()
        .begins(Update, address)
        .call("Detach", "role theirs");
    case.with_call(|call| call.cloud = refusal)
        .fails(address, "refused");
    case
}

#[test]
fn a_refusal_of_the_guard_explains_the_earlier_findings_of_its_resource() {
    unstable_then_refused("role.a").assert_inconclusive("the guard refused");
}

#[test]
fn a_refusal_of_the_guard_excuses_no_earlier_finding_of_another_resource() {
    assert_eq!(unstable_then_refused("role.b").verdict(), Verdict::Fail);
}
