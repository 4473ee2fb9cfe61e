//! `clean` and `stable`, and the evidence for what edits, imports, upgrades and varied answers lead to.

use serde_json::{Value, json};

use super::{Case, applied};
use crate::check::is_abandoned;
use crate::history::ChangeKind::{Create, Update};
use crate::history::{Expect, Flaw, Source, Trial};

fn edited() -> Case {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Clean)
        .with(|step| step.info.edited = vec!["ids".into()]);
    case
}

fn refused_with(error: &str, sent: Value) -> Case {
    let mut case = edited();
    case.begins(Create, "role.a")
        .exchange("CreateRole", sent, json!({}))
        .fails("role.a", error);
    case
}

#[test]
fn an_ordinary_error_is_clean_and_ends_the_steps_and_a_broken_protocol_is_a_finding() {
    let refused = refused_with("ids may not be empty", json!({}));
    refused.assert_passes();
    assert!(is_abandoned(&refused.history()));
    let broken = refused_with("Provider produced inconsistent final plan: so", json!({}));
    assert_eq!(broken.findings(), ["expectation role.a provider"]);
}

#[test]
fn a_value_that_comes_back_null_is_the_providers_fault_only_if_it_never_sent_it() {
    let error = "Provider produced inconsistent result after apply: new value: .ids: was cty.ListValEmpty(cty.String), but now null.";
    assert_eq!(
        refused_with(error, json!({})).findings(),
        ["expectation role.a provider"]
    );
    assert_eq!(
        refused_with(error, json!({ "Ids": [] })).findings(),
        ["expectation role.a unknown"]
    );
}

#[test]
fn an_empty_element_that_never_settles_is_the_providers_fault_only_if_it_dropped_it() {
    let blamed = |sent: Value| {
        let mut case = edited();
        case.creates("role.a", "role a")
            .with_call(|call| call.params = sent);
        case.plan()
            .plans(Update, "role.a")
            .differs("ids.0", Value::Null, json!(""))
            .findings()
    };
    assert_eq!(
        blamed(json!({ "Ids": [] })),
        ["unstable-plan role.a provider"]
    );
    assert_eq!(
        blamed(json!({ "Ids": [""] })),
        ["unstable-plan role.a unknown"]
    );
    let mut case = edited();
    case.creates("role.a", "role a")
        .exchange("Enable", json!({ "Gateway": "a" }), json!({}))
        .exchange("Enable", json!({ "Gateway": "" }), json!({}));
    let findings = case
        .plan()
        .plans(Update, "role.a")
        .differs("ids.0", Value::Null, json!(""))
        .findings();
    assert_eq!(findings, ["unstable-plan role.a unknown"]);
}

#[test]
fn a_panic_on_a_null_of_the_program_is_the_providers_even_after_an_answer_of_the_emulator() {
    let blamed = |panic: &str| {
        edited()
            .begins(Create, "role.a")
            .call("GetRole", "role a")
            .panics(panic)
            .findings()
    };
    assert_eq!(
        blamed("panic: interface conversion: interface {} is nil, not string"),
        ["crash role.a provider"]
    );
    assert_eq!(
        blamed("panic: nil pointer dereference"),
        ["crash role.a unknown"]
    );
}

#[test]
fn after_an_import_only_what_a_read_returned_counts() {
    let imported = |answer: Value| {
        let (mut case, note) = (
            applied(),
            answer.get("Note").cloned().unwrap_or(json!("a note")),
        );
        case.import().exchange("GetRole", json!({}), answer.clone());
        case.plan()
            .expect(Expect::Stable)
            .exchange("GetRole", json!({}), answer);
        case.plans(Update, "role.a")
            .differs("note", Value::Null, note);
        case
    };
    assert_eq!(
        imported(json!({ "Note": "a note" })).findings(),
        ["unstable-plan role.a provider"]
    );
    imported(json!({})).assert_passes();
    imported(json!({ "Note": "<secret 0123456789abcdef>" })).assert_passes();
}

#[test]
fn a_plan_after_an_upgrade_is_the_providers_fault_unless_it_is_about_the_emulators_default() {
    let blamed = |writes: bool| {
        let mut case = applied();
        case.plan()
            .new_program()
            .expect(Expect::Stable)
            .with(|step| step.info.upgraded = true);
        case.plans(Update, "role.a")
            .differs("mode", Value::Null, json!("standard"));
        case.apply()
            .begins(Update, "role.a")
            .call(if writes { "UpdateRole" } else { "GetRole" }, "role a");
        case.finishes("role.a").findings()
    };
    assert_eq!(blamed(false), ["unstable-plan role.a provider"]);
    assert_eq!(blamed(true), ["unstable-plan role.a unknown"]);
}

#[test]
fn a_plan_on_a_reordered_list_blames_the_provider_only_if_the_order_is_known_to_mean_nothing() {
    let reordered = |is_guess: bool| {
        let mut case = applied();
        case.info.trial = Some(Trial {
            phase: "answer".into(),
            ..Trial::default()
        });
        case.plan()
            .expect(Expect::Stable)
            .call("GetRole", "role a")
            .fault("reorder");
        if is_guess {
            case.flawed(Flaw::guessed("GetRole may give its list in any order"));
        }
        case
    };
    reordered(false).assert_passes();
    assert_eq!(
        reordered(false).plans(Update, "role.a").findings(),
        ["unstable-plan role.a provider <- reorder GetRole"]
    );
    assert_eq!(
        reordered(true).plans(Update, "role.a").findings(),
        ["unstable-plan role.a unknown <- reorder GetRole"]
    );
}

#[test]
fn a_made_up_drift_is_missed_only_if_the_providers_own_read_showed_it() {
    let drifted = |answer: Value| {
        let mut case = applied();
        case.info.trial = Some(Trial {
            phase: "drift".into(),
            is_made_up: true,
            ..Trial::default()
        });
        case.cloud().exchange(
            "UpdateRole",
            json!({ "Name": "a", "Note": "drifted" }),
            json!({}),
        );
        case.settle_plan().exchange("GetRole", json!({}), answer);
        case
    };
    assert_eq!(
        drifted(json!({ "Note": "drifted" })).findings(),
        ["missed-drift role.a provider <- cloud UpdateRole"]
    );
    drifted(json!({ "Note": "as it was" })).assert_inconclusive("change nothing");
}

#[test]
fn what_the_old_provider_does_is_not_on_trial() {
    let mut case = applied();
    case.plan().plans(Update, "role.a");
    assert_eq!(case.findings().len(), 1);
    case.info.trial = Some(Trial {
        phase: "upgrade".into(),
        ..Trial::default()
    });
    case.assert_passes();
}

#[test]
fn a_create_that_collides_with_what_the_emulator_has_deleted_is_the_sandboxs_fault() {
    let mut case = applied();
    case.cloud()
        .removes("role a")
        .settle_apply()
        .collides("role.a", "role a");
    case.flawed(Flaw::broken(
        "the sandbox refuses Create for the name of a deleted object",
    ));
    assert_eq!(case.findings(), ["stuck role.a sandbox <- cloud Delete"]);
}

#[test]
fn a_learnt_setting_that_is_gone_and_planned_again_is_no_ghost() {
    let mut case = applied();
    case.cloud().removes("role a").keep().plan();
    assert!(case.findings()[0].starts_with("ghost"));
    case.new_program().plans(Update, "role.a").assert_passes();
}

#[test]
fn a_destroy_of_what_is_gone_blames_the_provider_only_if_the_error_is_one_of_the_apis() {
    let blamed = |flaws: Vec<Flaw>| {
        let mut case = applied();
        case.cloud()
            .removes("role a")
            .destroy()
            .with(|step| step.info.targeted = true);
        case.call("Delete", "role a")
            .refused("NoSuchEntity")
            .with_call(|call| call.flaws = flaws);
        case.fails("role.a", "deleting: NoSuchEntity").findings()
    };
    assert_eq!(blamed(vec![]), ["stuck role.a provider <- cloud Delete"]);
    let made_up = Flaw::guessed("Delete is refused here, with the code NoSuchEntity");
    assert_eq!(
        blamed(vec![made_up]),
        ["stuck role.a unknown <- cloud Delete"]
    );
}

#[test]
fn an_import_must_set_the_providers_own_default_and_cannot_know_the_programs_value() {
    let findings = |source: Source| {
        let mut case = applied();
        case.import()
            .plan()
            .expect(Expect::Empty)
            .plans(Update, "role.a")
            .differs("wait", Value::Null, json!(true));
        case.with(|step| step.outcome.plan.as_mut().unwrap()[0].differences[0].source = source);
        case.findings()
    };
    assert_eq!(findings(Source::Provider), ["expectation role.a provider"]);
    assert_eq!(findings(Source::Fixed), ["expectation role.a unknown"]);
}
