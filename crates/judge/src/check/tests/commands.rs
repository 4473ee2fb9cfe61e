//! `crash`, `hang`, `corrupt-state`, `write-on-read` and `stuck`.

use super::*;

#[test]
fn a_panic_is_a_crash_even_in_a_first_apply_that_was_to_fail() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Failure)
        .begins(Create, "role.a")
        .panics("panic: nil");
    assert_eq!(case.findings(), ["crash role.a provider"]);
}

#[test]
fn an_expected_failure_is_no_crash_and_no_hang() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Failure)
        .begins(Create, "role.a")
        .fails("role.a", "no");
    case.assert_passes();
}

#[test]
fn a_timeout_is_a_hang_and_no_broken_expectation() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .call("Create", "role a")
        .fault("deny");
    case.expect(Expect::Success).exit(Exit::TimedOut);
    assert_eq!(case.findings(), ["hang role.a provider <- deny Create"]);
}

#[test]
fn an_unreadable_state_is_corrupt_and_accounts_for_its_objects() {
    let mut case = applied();
    case.apply()
        .call("Get", "role a")
        .signal(Signal::Kill)
        .corrupts()
        .last_look();
    assert_eq!(
        case.findings(),
        ["corrupt-state - engine <- kill Get +orphan +leak"]
    );
}

#[test]
fn a_write_by_a_plan_is_one_finding_however_often_it_is_made() {
    let mut case = applied();
    case.plan().call("Tag", "role a");
    case.settle_plan().call("Tag", "role a");
    assert_eq!(
        case.findings(),
        ["write-on-read role.a provider +write-on-read"]
    );
}

#[test]
fn a_plan_may_read() {
    let mut case = applied();
    case.plan().call("Get", "role a");
    case.assert_passes();
}

#[test]
fn a_plan_that_fails_with_faults_off_is_stuck() {
    let mut case = applied();
    case.cloud().removes("role a");
    case.settle_plan().no_plan().fails("role.a", "not found");
    case.destroy().fails("role.a", "not found");
    assert_eq!(
        case.findings(),
        ["stuck role.a provider <- cloud Delete +stuck"]
    );
}

#[test]
fn a_refused_update_that_breaks_every_later_plan_is_stuck() {
    let mut case = applied();
    case.apply()
        .new_program()
        .expect(Expect::Failure)
        .begins(Update, "role.a")
        .fails("role.a", "malformed");
    case.apply()
        .new_program()
        .no_plan()
        .fails("role.a", "cannot parse");
    case.settle_plan().no_plan().fails("role.a", "cannot parse");
    assert_eq!(case.findings(), ["stuck role.a provider +expectation"]);
}

#[test]
fn an_update_that_the_suite_says_is_invalid_is_not_stuck() {
    let mut case = applied();
    case.apply()
        .new_program()
        .expect(Expect::Failure)
        .no_plan()
        .fails("", "Invalid value");
    case.settle_plan().no_plan().fails("", "Invalid value");
    case.assert_passes();
}

#[test]
fn a_program_that_only_a_plan_says_is_invalid_is_not_stuck() {
    let mut case = Case::default();
    case.plan()
        .expect(Expect::Failure)
        .no_plan()
        .fails("", "Invalid value");
    case.settle_plan().no_plan().fails("", "Invalid value");
    case.assert_passes();
}

#[test]
fn a_put_in_a_plan_is_a_write_only_if_its_status_or_an_object_shows_that() {
    let findings = |status: u16, changes_object: bool| {
        let mut case = applied();
        case.plan().call("Put", "role a").with_call(|call| {
            call.call = "vault:PUT /v1/identity/lookup/group".into();
            call.cloud = CloudResponse::Done {
                status,
                answer: serde_json::json!({"data": {"id": "a"}}),
            };
        });
        let mut reading = case
            .history()
            .entries
            .iter()
            .find_map(|entry| match &entry.event {
                crate::history::Event::CloudRead(readings) => {
                    readings[0].presence.values().cloned()
                }
                _ => None,
            })
            .unwrap();
        reading.insert(
            "request_id".into(),
            crate::testing::values("another")["value"].clone(),
        );
        case.sees("role a", crate::history::Presence::Present(reading));
        if changes_object {
            case.sees(
                "role a",
                crate::history::Presence::Present(crate::testing::values("new")),
            );
        }
        let findings = case.judge().findings;
        findings
            .iter()
            .any(|finding| finding.kind == crate::history::FindingKind::WriteOnRead)
    };
    assert!(!findings(200, false));
    assert!(findings(201, false) && findings(200, true));
}
