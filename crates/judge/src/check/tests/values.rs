//! Values that go wrong: tied arguments, ignored edits, removed blocks, write-only arguments, ignored tags and imports.

use serde_json::{Value, json};

use super::residue::{afresh, updated};
use super::*;
use crate::check::ArgumentUses;
use crate::history::{Change, Difference, Source, TieKind};

/// A case in which `role.a` has a tied argument, which the apply saved as `saved`. The cloud has "old".
fn tied(saved: &str) -> Case {
    let mut case = applied();
    case.reads(saved)
        .with_entry(|entry| _ = entry.claims[0].ties.insert("value".into(), TieKind::Given));
    case
}

#[test]
fn a_tied_argument_is_a_mismatch_once_a_fault_has_parted_state_from_the_cloud() {
    let mut case = tied("old");
    case.refresh()
        .call("Get", "role a")
        .fault("edit")
        .reads("wrong");
    assert_eq!(case.findings(), ["mismatch role.a provider <- edit Get"]);
}

#[test]
fn a_tied_argument_that_the_provider_spells_in_its_own_way_is_no_mismatch_and_is_not_compared() {
    let is_compared = |case: &Case| {
        let uses = ArgumentUses::of(&case.history());
        uses.0
            .get("role")
            .and_then(|of_type| of_type.get("value"))
            .is_some_and(|used| used.compared)
    };
    let mut case = tied("1h");
    case.refresh().call("Get", "role a").fault("throttle");
    case.assert_passes();
    assert!(!is_compared(&case));
    assert!(is_compared(&tied("old")));
}

/// A compared update for which the provider plans nothing, though a fresh apply sends `sent` and saves the new note.
fn ignored_edit(sent: Value) -> Case {
    let mut change = Change::new("role.a".into(), Update);
    change.differences.push(Difference {
        path: vec!["note".into()],
        before: "old note".into(),
        after: "new note".into(),
        ..Difference::default()
    });
    let mut case = applied();
    case.plan().new_program();
    case.apply().with(|step| step.info.compared = true);
    case.compare()
        .exchange("GetRole", json!({}), json!({ "Note": "old note" }));
    let mut case = afresh(case, ("CreateRole", sent), json!({ "Note": "new note" }));
    case.event(Event::EditNotPlanned(change));
    case
}

#[test]
fn an_edit_that_is_not_planned_is_the_providers_fault_if_a_fresh_apply_sends_it() {
    let ignored = ignored_edit(json!({ "Note": "new note" }));
    assert_eq!(ignored.findings(), ["residue role.a provider"]);
    assert!(
        ignored.judge().findings[0]
            .signature
            .0
            .contains("(not-planned)")
    );
    assert_ne!(
        ignored_edit(json!({})).findings(),
        ["residue role.a provider"]
    );
}

#[test]
fn a_refused_update_is_the_providers_fault_if_it_still_sends_a_removed_block() {
    let findings = |sent: Value| {
        let mut case = Case::default();
        case.apply().begins(Create, "role.a").makes("role a");
        case.exchange(
            "PutRole",
            json!({ "Filter": { "Kind": "some" } }),
            json!({}),
        );
        case.finishes("role.a").saves("role.a", "role a");
        case.plan()
            .new_program()
            .with(|step| step.info.edited = vec!["filter.0".into(), "all".into()]);
        case.plans(Update, "role.a")
            .differs("all", json!(false), json!(true));
        case.apply()
            .with(|step| step.info.compared = true)
            .expect(Expect::Clean)
            .begins(Update, "role.a");
        case.exchange("PutRole", sent, json!({}))
            .refused("Invalid")
            .fails("role.a", "Invalid");
        afresh(case, ("PutRole", json!({ "All": true })), json!({})).findings()
    };
    assert_eq!(
        findings(json!({ "All": true, "Filter": { "Kind": "some" } })),
        ["residue role.a provider"]
    );
    assert_eq!(findings(json!({ "All": true })), ["residue role.a unknown"]);
}

#[test]
fn a_raised_version_must_send_the_new_write_only_value() {
    let secret = json!({ "Password": "<secret 0123abcd>" });
    let findings = |sent: Value| {
        let case = updated(
            ("password_wo_version", json!(1), json!(2)),
            &[("UpdateRole", sent)],
            json!({}),
        );
        afresh(case, ("CreateRole", secret.clone()), json!({})).findings()
    };
    assert_eq!(
        findings(json!({ "Name": "a" })),
        ["residue role.a provider"]
    );
    assert_eq!(findings(secret.clone()), NONE);
}

#[test]
fn an_ignored_tag_may_be_lost_in_a_replacement_and_not_in_an_update() {
    let findings = |kind| {
        let mut case = applied();
        case.apply()
            .new_program()
            .with(|step| step.info.edited = vec!["ignore_tags.0.keys".into()]);
        case.begins(kind, "role.a").exchange(
            "GetRole",
            json!({}),
            json!({ "Tags": { "ignored": "first" } }),
        );
        case.exchange("PutRole", json!({}), json!({}))
            .finishes("role.a");
        case.plan()
            .new_program()
            .expect(Expect::Stable)
            .plans(Update, "role.a");
        case.differs("tags.ignored", Value::Null, json!("first"))
            .findings()
    };
    assert_eq!(findings(Update), ["unstable-plan role.a provider"]);
    assert_ne!(findings(Replace), ["unstable-plan role.a provider"]);
}

#[test]
fn an_import_may_not_lead_to_a_replacement_for_the_providers_own_default() {
    let findings = |source| {
        let mut case = applied();
        case.import().exchange("GetRole", json!({}), json!({}));
        case.plan()
            .expect(Expect::Stable)
            .plans(Replace, "role.a")
            .differs("mode", Value::Null, json!("fast"));
        case.with(|step| step.outcome.plan.as_mut().unwrap()[0].differences[0].source = source);
        case.findings()
    };
    assert_eq!(
        findings(Source::Provider),
        ["unstable-plan role.a provider"]
    );
    assert_eq!(findings(Source::Fixed), NONE);
}

#[test]
fn two_unstable_arguments_in_one_block_have_signatures_of_their_own() {
    let signature = |path: &str| {
        let mut case = applied();
        case.plan()
            .plans(Update, "role.a")
            .differs(path, json!("a"), json!("b"));
        case.judge().findings[0].signature.clone()
    };
    assert!(!signature("spec.0.image").covers(&signature("spec.0.policy")));
    assert_eq!(signature("spec.0.image"), signature("spec.1.image"));
}

#[test]
fn an_empty_element_is_in_the_signature_wherever_it_stands_in_its_set() {
    let mut case = applied();
    case.plan().plans(Update, "role.a");
    case.differs("spec.0.types.0", json!("a"), json!(""))
        .differs("spec.0.types.1", Value::Null, json!("a"));
    assert!(
        case.judge().findings[0]
            .signature
            .0
            .contains("at=spec.types:empty")
    );
}

#[test]
fn a_missed_change_is_that_of_the_resource_which_reads_it_and_not_of_its_parent() {
    let mut case = Case::default();
    for (address, id) in [("cluster.a", "main-cluster"), ("service.a", "web-service")] {
        case.apply()
            .saves(address, "")
            .with_entry(|entry| entry.id = Some(id.into()));
    }
    let change = json!({ "Cluster": "main-cluster", "Service": "web-service", "Mode": "gradual" });
    case.cloud().exchange("UpdateService", change, json!({}));
    case.plan().exchange(
        "GetService",
        json!({ "Service": "web-service" }),
        json!({ "Mode": "gradual" }),
    );
    assert_eq!(
        case.findings(),
        ["missed-drift service.a provider <- cloud UpdateService"]
    );
}
