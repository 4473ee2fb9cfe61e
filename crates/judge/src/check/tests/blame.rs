//! Who is blamed, and which fault is named.

use super::*;

#[test]
fn a_finding_after_a_call_that_the_emulator_lacks_is_the_sandboxs() {
    let mut case = applied();
    case.call("Tag", "role a").with_call(|call| {
        call.cloud = CloudResponse::Unsupported {
            reason: "no".into(),
        }
    });
    case.assert_passes();
    case.settle_plan().plans(Update, "role.a");
    assert_eq!(case.findings(), ["unstable-plan role.a sandbox"]);
    case.assert_inconclusive("the emulator cannot do Tag");
}

#[test]
fn a_finding_after_a_call_that_the_sandbox_lost_is_the_sandboxs() {
    let mut case = applied();
    case.call("Tag", "role a").with_call(|call| {
        call.cloud = CloudResponse::Unknown {
            reason: "reset".into(),
        }
    });
    case.settle_plan().plans(Update, "role.a");
    case.assert_inconclusive("the sandbox did not answer Tag");
}

#[test]
fn a_gap_in_the_sandbox_excuses_no_earlier_finding() {
    let mut case = orphaned();
    case.destroy().call("Tag", "role a").with_call(|call| {
        call.cloud = CloudResponse::Unsupported {
            reason: "no".into(),
        }
    });
    assert_eq!(case.verdict(), Verdict::Fail);
}

#[test]
fn an_object_that_the_program_forgets_is_the_programs() {
    let mut case = applied();
    case.apply()
        .new_program()
        .plans(Forget, "role.a")
        .drops("role.a")
        .last_look();
    assert_eq!(case.findings(), ["orphan role.a program +leak"]);
}

#[test]
fn forgetting_a_block_or_a_module_covers_what_is_in_it_and_no_namesake() {
    let is_the_programs = |forgotten: &str| {
        let (mut case, address) = (Case::default(), "module.mm.role.a[0]");
        case.apply().creates(address, "role a");
        case.apply()
            .new_program()
            .plans(Forget, forgotten)
            .drops(address)
            .last_look();
        case.findings()[0].contains(" program")
    };
    assert_eq!(
        ["module.mm", "module.mm.role.a", "module.m"].map(is_the_programs),
        [true, true, false]
    );
}

#[test]
fn an_object_that_the_program_retains_is_no_leak() {
    let mut case = applied();
    case.with_entry(|entry| entry.retained = true)
        .destroy()
        .drops("role.a")
        .last_look();
    case.assert_passes();
}

#[test]
fn a_volatile_resource_is_the_programs_and_its_neighbour_is_not() {
    let mut case = applied();
    case.settle_plan()
        .with(|step| step.info.volatile = vec!["role.a".into()]);
    case.plans(Update, "module.m.role.a[0]")
        .plans(Update, "role.aa");
    assert_eq!(
        case.findings(),
        [
            "unstable-plan module.m.role.a[0] program",
            "unstable-plan role.aa unknown"
        ]
    );
}

#[test]
fn what_the_engine_refuses_is_the_programs() {
    let mut case = applied();
    case.apply()
        .new_program()
        .no_plan()
        .fails("", "Unsupported argument: nope");
    assert_eq!(case.findings(), ["expectation - program"]);
}

#[test]
fn a_collision_with_a_resource_that_is_being_renamed_is_the_programs() {
    let mut case = applied();
    case.apply()
        .new_program()
        .collides("role.b", "role a")
        .removes("role a")
        .drops("role.a");
    assert_eq!(case.findings(), ["expectation role.b program"]);
}

#[test]
fn a_collision_with_what_the_suite_made_is_the_programs() {
    let mut case = applied();
    case.cloud().keep().makes("role b");
    case.apply().new_program().collides("role.b", "role b");
    assert_eq!(
        case.findings(),
        ["expectation role.b program <- cloud Create"]
    );
}

#[test]
fn a_create_that_an_interrupt_cancels_is_the_engines() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .makes("role a")
        .signal(Signal::Interrupt)
        .fails("role.a", "cancelled");
    assert_eq!(case.findings(), ["orphan role.a engine <- kill Create"]);
}

#[test]
fn an_answered_create_that_is_dropped_on_an_interrupt_is_the_providers() {
    let mut case = Case::default();
    case.apply().begins(Create, "role.a").makes("role a");
    case.call("Get", "role a")
        .signal(Signal::Interrupt)
        .fails("role.a", "cancelled");
    assert_eq!(case.findings(), ["orphan role.a provider <- kill Get"]);
}

#[test]
fn a_kill_aimed_at_another_call_is_the_cause_of_what_it_cut_short() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .makes("role a")
        .call("Get", "role a")
        .fault("stale");
    case.call("Get", "vpc 1").signal(Signal::Kill);
    assert_eq!(case.findings(), ["orphan role.a engine <- kill Get"]);
}

#[test]
fn an_object_lost_before_a_kill_is_not_the_engines() {
    let mut case = orphaned();
    case.begins(Create, "role.b")
        .makes("role b")
        .signal(Signal::Kill);
    assert_eq!(
        case.findings(),
        [
            "orphan role.a provider <- drop-response Create",
            "orphan role.b engine <- kill Create"
        ]
    );
}

#[test]
fn a_collision_after_a_killed_create_of_an_uncatalogued_type_is_the_engines() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "odd.a")
        .call("Create", "odd a")
        .signal(Signal::Kill);
    case.settle_apply().collides("odd.a", "odd a");
    assert_eq!(case.findings(), ["stuck odd.a engine <- kill Create"]);
}

#[test]
fn a_collision_after_a_lost_answer_of_an_uncatalogued_type_is_the_providers() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "odd.a")
        .call("Create", "odd a")
        .fault("drop-response")
        .fails("odd.a", "reset");
    case.settle_apply().collides("odd.a", "odd a");
    assert_eq!(
        case.findings(),
        ["stuck odd.a provider <- drop-response Create"]
    );
}

#[test]
fn a_panic_of_the_engine_is_the_engines() {
    assert_eq!(
        applied().plan().panics("!!!! TERRAFORM CRASH").findings(),
        ["crash - engine +expectation"]
    );
}

#[test]
fn a_duplicate_is_the_apis_only_if_the_operation_takes_no_token() {
    let findings = |token: Option<&str>| {
        let mut case = Case::default();
        case.apply()
            .begins(Create, "table.a")
            .makes("table 1")
            .fault("drop-response");
        case.with_call(|call| call.token = token.map(Into::into));
        case.makes("table 2")
            .saves("table.a", "table 2")
            .finishes("table.a")
            .findings()
    };
    assert_eq!(
        findings(None),
        ["orphan table.a api <- drop-response Create"]
    );
    assert_eq!(
        findings(Some("ClientToken")),
        ["orphan table.a provider <- drop-response Create"]
    );
}

#[test]
fn an_unnamed_object_can_be_found_again_only_if_the_cloud_refuses_a_second_one() {
    let findings = |code: &str| {
        let mut case = Case::default();
        case.apply()
            .begins(Create, "vpc.a")
            .makes("vpc 1")
            .fault("drop-response");
        case.call("Create", "vpc 1")
            .refused(code)
            .fails("vpc.a", "no")
            .findings()
    };
    assert_eq!(
        findings("InvalidSubnet.Conflict"),
        ["orphan vpc.a provider <- drop-response Create"]
    );
    assert_eq!(
        findings("Throttling"),
        ["orphan vpc.a api <- drop-response Create"]
    );
}

#[test]
fn a_call_on_the_resource_is_the_cause_rather_than_a_later_one_on_another() {
    let mut case = applied();
    case.creates("role.b", "role b").cloud().removes("role a");
    case.cloud().alters("role b", "new");
    case.settle_plan().no_plan().fails("role.a", "not found");
    assert_eq!(case.findings(), ["stuck role.a provider <- cloud Delete"]);
}

#[test]
fn a_fault_that_was_put_right_or_hit_another_stack_is_not_the_cause() {
    let mut case = applied();
    case.call("Get", "role a").fault("deny").apply();
    case.apply()
        .stack("other")
        .call("Get", "role b")
        .fault("deny");
    case.destroy().fails("role.a", "no");
    assert_eq!(case.findings(), ["stuck role.a unknown"]);
}

#[test]
fn a_held_answer_that_the_interrupted_caller_never_read_is_the_engines() {
    let findings = |error: &str| {
        let mut case = Case::default();
        case.apply()
            .begins(Create, "role.a")
            .makes("role a")
            .signal(Signal::Interrupt);
        case.with_call(|call| call.told = Some("200".into()))
            .fails("role.a", error)
            .findings()
    };
    assert_eq!(
        findings("IAM: Create, context canceled"),
        ["orphan role.a engine <- kill Create"]
    );
    assert_eq!(
        findings("IAM: Get, context canceled"),
        ["orphan role.a provider <- kill Create"]
    );
}

#[test]
fn an_object_with_a_made_up_key_has_a_name_if_its_retry_collides() {
    let mut case = Case::default();
    assert_eq!(
        case.apply().loses("table.a", "table 1").findings(),
        ["orphan table.a provider <- drop-response Create"]
    );
}

#[test]
fn a_waiter_that_the_emulator_never_satisfies_is_the_sandboxes_but_not_on_aws_or_when_the_wait_was_short()
 {
    let blame = |cloud: &str, interval: f64| {
        let mut case = applied();
        case.info.cloud = cloud.into();
        case.destroy()
            .begins(Delete, "role.a")
            .call("Delete", "role a");
        for poll in 0..3 {
            case.call("Get", "role a")
                .with_call(|call| call.started += f64::from(poll) * interval);
        }
        case.exit(Exit::TimedOut).judge().findings[0]
            .blame
            .to_string()
    };
    assert_eq!(
        [
            blame("local", 100.0),
            blame("aws", 100.0),
            blame("local", 5.0)
        ],
        ["sandbox", "unknown", "unknown"]
    );
    assert_eq!(
        [blame("server", 100.0), blame("server", 5.0)],
        [blame("local", 100.0), blame("local", 5.0)]
    );
}

#[test]
fn a_real_server_that_fails_is_the_apis_fault_and_one_that_refuses_is_not() {
    let blame = |status: u16| {
        let mut case = applied();
        case.info.cloud = "server".into();
        case.call("Get", "role a").fault("barrier");
        case.destroy()
            .begins(Delete, "role.a")
            .call("Delete", "role a");
        let cloud = CloudResponse::Refused {
            status,
            code: "Failed".into(),
            message: String::new(),
        };
        case.with_call(|call| (call.cloud, call.told) = (cloud, Some(format!("{status} Failed"))));
        case.fails("role.a", "no").judge().findings[0]
            .blame
            .to_string()
    };
    assert_eq!(blame(500), "api");
    assert_ne!(blame(400), "api");
}

#[test]
fn a_call_belongs_to_the_resource_at_work_that_it_names() {
    let mut case = applied();
    case.creates("role.b", "role b");
    case.apply()
        .begins(Update, "role.a")
        .call("Put", "other alone");
    case.begins(Update, "role.b")
        .call("Put", "role b")
        .call("Put", "other shared");
    let history = case.finishes("role.a").finishes("role.b").history();
    let calls = history
        .entries
        .iter()
        .filter_map(|entry| entry.event.as_call());
    let owners: Vec<String> = calls
        .filter(|call| call.call == "Put")
        .map(|call| call.owners.join(" "))
        .collect();
    assert_eq!(owners, ["role.a", "role.b", "role.a role.b"]);
}
