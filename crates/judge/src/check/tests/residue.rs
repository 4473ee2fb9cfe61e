//! An update that is held against a fresh apply, and whose fault a difference is.

use serde_json::{Value, json};

use super::{Case, applied};
use crate::check::may_have_residue;
use crate::history::ChangeKind::{Create, Update};
use crate::history::{CloudResponse, Expect, Modelled};

/// An update of one value that makes these writes, after which the cloud gives `left`.
pub(super) fn updated(
    (path, before, after): (&str, Value, Value),
    writes: &[(&str, Value)],
    left: Value,
) -> Case {
    let mut case = applied();
    case.plan()
        .new_program()
        .plans(Update, "role.a")
        .differs(path, before, after);
    case.apply()
        .with(|step| step.info.compared = true)
        .begins(Update, "role.a");
    writes
        .iter()
        .for_each(|(name, params)| _ = case.exchange(name, params.clone(), json!({})));
    case.finishes("role.a")
        .plan()
        .compare()
        .exchange("GetRole", json!({}), left);
    case
}

pub(super) fn afresh(mut case: Case, (name, params): (&str, Value), answer: Value) -> Case {
    case.destroy().with(|step| step.info.fresh = true);
    case.apply()
        .with(|step| step.info.fresh = true)
        .begins(Create, "role.a")
        .exchange(name, params, json!({}));
    case.finishes("role.a")
        .compare()
        .with(|step| step.info.fresh = true)
        .exchange("GetRole", json!({}), answer);
    case
}

fn note_removed(writes: &[(&str, Value)], left: Value) -> Case {
    let case = updated(("note", json!("old note"), Value::Null), writes, left);
    afresh(case, ("PutRole", json!({})), json!({}))
}

#[test]
fn an_old_value_that_stays_is_the_fault_of_whoever_the_wire_shows() {
    let blamed =
        |writes: &[(&str, Value)]| note_removed(writes, json!({ "Note": "old note" })).findings();
    assert_eq!(blamed(&[]), ["residue role.a provider"]);
    assert_eq!(
        blamed(&[("PutRole", json!({ "Note": "old note" }))]),
        ["residue role.a provider"]
    );
    assert_eq!(
        blamed(&[("UpdateRole", json!({ "Note": "" }))]),
        ["residue role.a unknown"]
    );
    assert_eq!(
        blamed(&[("UpdateRole", json!({ "Other": 1 }))]),
        ["residue role.a unknown"]
    );
}

#[test]
fn what_a_modelled_service_makes_of_a_member_that_is_left_out_is_its_own_guess() {
    let mut case = applied();
    case.plan().new_program().plans(Update, "role.a").differs(
        "note",
        json!("old note"),
        Value::Null,
    );
    case.apply()
        .with(|step| step.info.compared = true)
        .begins(Update, "role.a")
        .call("UpdateRole", "role a");
    case.with_call(|call| call.modelled = Some(Modelled::Served))
        .finishes("role.a");
    case.plan()
        .compare()
        .exchange("GetRole", json!({}), json!({ "Note": "old note" }));
    assert_eq!(
        afresh(case, ("CreateRole", json!({})), json!({})).findings(),
        ["residue role.a unknown"]
    );
}

#[test]
fn an_old_value_that_is_sent_again_shows_even_if_no_read_returns_it() {
    assert_eq!(
        note_removed(&[("PutRole", json!({ "Note": "old note" }))], json!({})).findings(),
        ["residue role.a provider"]
    );
    note_removed(&[("PutRole", json!({}))], json!({})).assert_passes();
}

#[test]
fn a_key_that_is_dropped_from_a_json_text_must_be_named_by_some_write() {
    let blamed = |sent: Value| {
        let change = (
            "item",
            json!(r#"{"id":"1","colour":"red"}"#),
            json!(r#"{"id":"1"}"#),
        );
        let case = updated(
            change,
            &[("UpdateItem", sent)],
            json!({ "Item": { "id": "1", "colour": "red" } }),
        );
        afresh(
            case,
            ("PutItem", json!({})),
            json!({ "Item": { "id": "1" } }),
        )
        .findings()
    };
    assert_eq!(
        blamed(json!({ "Updates": {} })),
        ["residue role.a provider"]
    );
    assert_eq!(
        blamed(json!({ "Updates": { "colour": "DELETE" } })),
        ["residue role.a unknown"]
    );
}

#[test]
fn a_new_value_that_only_a_create_sends_is_the_providers_residue() {
    let case = updated(
        ("note", Value::Null, json!("new note")),
        &[("UpdateRole", json!({ "Other": 1 }))],
        json!({}),
    );
    let note = json!({ "Note": "new note" });
    assert_eq!(
        afresh(case, ("CreateRole", note.clone()), note).findings(),
        ["residue role.a provider"]
    );
}

#[test]
fn an_old_value_that_a_fresh_apply_has_too_is_the_clouds_default() {
    let case = updated(
        ("mode", json!("standard"), Value::Null),
        &[],
        json!({ "Mode": "standard" }),
    );
    assert!(may_have_residue(&case.history()));
    afresh(
        case,
        ("CreateRole", json!({})),
        json!({ "Mode": "standard" }),
    )
    .assert_passes();
}

#[test]
fn an_update_whose_fresh_apply_fails_has_not_been_compared() {
    let mut case = updated(
        ("mode", json!("standard"), Value::Null),
        &[],
        json!({ "Mode": "standard" }),
    );
    case.destroy().with(|step| step.info.fresh = true);
    case.apply()
        .expect(Expect::Any)
        .with(|step| step.info.fresh = true)
        .fails("", "the name is in use");
    case.assert_inconclusive("the name is in use");
}

#[test]
fn no_fresh_apply_is_needed_where_the_cloud_has_the_new_value_and_not_the_old() {
    let case = updated(
        ("note", json!("old note"), json!("new note")),
        &[],
        json!({ "Note": "new note" }),
    );
    assert!(!may_have_residue(&case.history()));
}

#[test]
fn a_refused_update_is_a_residue_only_if_a_fresh_apply_works_and_the_providers_only_if_it_used_the_wrong_name()
 {
    let refused = |name: &str| {
        let mut case = applied();
        case.with_entry(|entry| entry.id = Some("old".into()));
        case.plan().new_program().plans(Update, "role.a").differs(
            "name",
            json!("old"),
            json!("new"),
        );
        case.apply()
            .expect(Expect::Clean)
            .with(|step| step.info.compared = true)
            .begins(Update, "role.a");
        case.exchange("TagRole", json!({ "Name": name }), json!({}))
            .refused("NoSuchEntity")
            .fails("role.a", "no");
        case
    };
    refused("new").assert_passes();
    let blamed = |name| afresh(refused(name), ("CreateRole", json!({})), json!({})).findings();
    assert_eq!(blamed("new"), ["residue role.a provider"]);
    assert_eq!(blamed("old"), ["residue role.a unknown"]);
}

#[test]
fn an_update_that_makes_no_write_is_no_evidence_where_the_emulator_may_be_why() {
    let note = || json!({ "Rule": { "Note": "new note" } });
    let block = updated(
        ("rule.0.note", Value::Null, json!("new note")),
        &[],
        json!({}),
    );
    assert_eq!(
        afresh(block, ("CreateRole", note()), note()).findings(),
        ["residue role.a unknown"]
    );

    let mut unsettled = note_removed(&[], json!({ "Note": "old note" }));
    unsettled
        .plan()
        .new_program()
        .with(|step| step.info.fresh = true)
        .plans(Update, "role.a")
        .differs("note", json!("x"), Value::Null);
    assert_eq!(unsettled.findings(), ["residue role.a unknown"]);
}

#[test]
fn a_patch_that_has_the_new_value_in_its_path_has_asked_for_it() {
    let blamed = |path: &str| {
        let patch = json!({ "Operations": [{ "op": "add", "path": path }] });
        let case = updated(
            ("note", Value::Null, json!("image/png")),
            &[("UpdateRole", patch)],
            json!({}),
        );
        let note = json!({ "Note": "image/png" });
        afresh(case, ("CreateRole", note.clone()), note).findings()
    };
    assert_eq!(blamed("/notes/image~1png"), ["residue role.a unknown"]);
    assert_eq!(blamed("/other"), ["residue role.a provider"]);
}

#[test]
fn an_update_that_is_refused_as_a_bad_request_is_the_providers_only_on_a_real_cloud() {
    let blamed = |cloud: &str| {
        let mut case = applied();
        case.info.cloud = cloud.into();
        case.plan().new_program().plans(Update, "role.a").differs(
            "shared",
            json!(true),
            Value::Null,
        );
        case.apply()
            .expect(Expect::Clean)
            .with(|step| step.info.compared = true)
            .begins(Update, "role.a");
        let refusal = CloudResponse::Refused {
            status: 400,
            code: "Invalid".into(),
            message: String::new(),
        };
        case.exchange("UpdateRole", json!({ "Shared": false }), json!({}));
        case.with_call(|call| (call.cloud, call.told) = (refusal, Some("400 Invalid".into())))
            .fails("role.a", "no");
        afresh(case, ("CreateRole", json!({})), json!({})).findings()
    };
    assert_eq!(blamed("server"), ["residue role.a provider"]);
    assert_eq!(blamed("local"), ["residue role.a unknown"]);
}

#[test]
fn the_lead_is_the_updates_own_write_or_first_read_and_there_is_none_if_it_made_no_call() {
    let lead = |calls: &[&str]| {
        let calls: Vec<_> = calls.iter().map(|name| (*name, json!({}))).collect();
        let case = note_removed(&calls, json!({ "Note": "old note" }));
        case.judge().findings.remove(0).lead.map(|lead| lead.call)
    };
    assert!(lead(&["PutRole", "GetTags"]).unwrap().ends_with("PutRole"));
    assert!(lead(&["GetRole", "GetTags"]).unwrap().ends_with("GetRole"));
    assert_eq!(lead(&[]), None);
}
