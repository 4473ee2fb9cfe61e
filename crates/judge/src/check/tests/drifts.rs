//! Several out-of-band changes before one apply, of which the catalog maps only some.

use serde_json::json;

use super::*;
use crate::history::{AttributeValue, WHOLE_OBJECT};

/// The object reads differently, and no mapped attribute of it does.
fn reads_as<'a>(case: &'a mut Case, what: &str, digest: &str) -> &'a mut Case {
    let mut attributes = values("old");
    attributes.insert(
        WHOLE_OBJECT.into(),
        AttributeValue {
            digest: digest.into(),
            shown: String::new(),
        },
    );
    case.sees(what, Presence::Present(attributes))
}

/// `role.a` has an unmapped drift and `role.b` a mapped one, which the apply undoes.
fn drifted_twice() -> Case {
    let mut case = applied();
    reads_as(case.creates("role.b", "role b"), "role a", "as applied");
    reads_as(case.cloud().call("Tag", "role a"), "role a", "drifted");
    case.cloud().alters("role b", "new");
    case.apply()
        .begins(Update, "role.b")
        .alters("role b", "old")
        .finishes("role.b");
    case
}

#[test]
fn a_drift_that_is_noticed_does_not_hide_one_that_is_not() {
    assert_eq!(
        drifted_twice().findings(),
        ["missed-drift role.a provider <- cloud Tag"]
    );
}

#[test]
fn two_drifts_that_are_both_undone_pass() {
    for digest in ["as applied", "with a later time"] {
        let mut case = drifted_twice();
        reads_as(
            case.begins(Update, "role.a")
                .call("Untag", "role a")
                .finishes("role.a"),
            "role a",
            digest,
        );
        case.assert_passes();
    }
}

#[test]
fn a_change_of_the_program_does_not_hide_a_drift_either() {
    let mut case = applied();
    reads_as(&mut case, "role a", "as applied")
        .plan()
        .new_program()
        .plans(Create, "role.b");
    reads_as(case.cloud().call("Tag", "role a"), "role a", "drifted");
    case.apply().creates("role.b", "role b");
    assert_eq!(
        case.findings(),
        ["missed-drift role.a provider <- cloud Tag"]
    );
}

#[test]
fn two_drifts_of_one_unseen_resource_need_a_write_each() {
    let undone = |writes: &[&str]| {
        let mut case = Case::default();
        case.apply()
            .saves("odd.a", "")
            .with_entry(|entry| entry.id = Some("a".into()));
        case.cloud()
            .exchange("odd:PutNote", json!({ "Id": "a" }), json!({}));
        case.cloud()
            .exchange("odd:PutSize", json!({ "Id": "a" }), json!({}));
        case.apply().begins(Update, "odd.a");
        for write in writes {
            case.exchange(write, json!({ "Id": "a" }), json!({}));
        }
        case.finishes("odd.a");
        case
    };
    undone(&["odd:PutNote", "odd:PutSize"]).assert_passes();
    undone(&["odd:PutSize"]).assert_inconclusive("whether odd:PutNote was undone");
}
