//! Different failures of one type have different signatures, and one failure always has the same.

use serde_json::json;

use super::*;

/// The signature of an update that the cloud refuses, and whose error is worded as `wording` has it.
fn refused(call: &str, code: &str, said: &str, wording: &str) -> String {
    let mut case = applied();
    case.apply().new_program().begins(Update, "role.a");
    case.call("iam:GetPolicy", "role a").refused("NoSuchEntity");
    case.exchange(call, json!({ "Path": "/planted/", "Tags": [] }), json!({}))
        .refused(code);
    case.with_call(|call| {
        call.cloud = CloudResponse::Refused {
            status: 400,
            code: code.into(),
            message: said.into(),
        }
    });
    case.fails(
        "role.a",
        &wording.replace("CODE", code).replace("SAID", said),
    );
    case.judge().findings[0].signature.to_string()
}

#[test]
fn a_failure_is_named_by_its_call_its_code_and_the_parameter_at_fault() {
    assert_eq!(
        refused(
            "iam:TagRole",
            "Invalid",
            "Value '/planted/' at 'path' is bad",
            "CODE: SAID"
        ),
        "role/expectation/update/-/- (fails) error=iam:TagRole:Invalid(Path)"
    );
}

#[test]
fn neither_the_wording_of_an_error_nor_the_names_in_it_count() {
    let first = refused(
        "iam:TagRole",
        "Limit",
        "sq-1 has too many",
        "updating role (sq-1): CODE: SAID",
    );
    for wording in [
        "operation error IAM: TagRole, RequestID: 7, CODE: SAID",
        "1 error occurred: * SAID",
    ] {
        assert_eq!(
            refused("iam:TagRole", "Limit", "sq-2 has too many", wording),
            first
        );
    }
}

#[test]
fn a_failure_that_quotes_no_call_is_named_by_its_class() {
    let signature = |error| {
        applied().apply().fails("role.a", error).judge().findings[0]
            .signature
            .clone()
    };
    assert!(
        signature("timeout while waiting for state")
            .0
            .ends_with("error=timeout")
    );
    assert!(
        signature("Missing Resource Identity After Read")
            .0
            .ends_with("error=identity")
    );
    assert!(signature("expected a number").is_vague());
}

#[test]
fn a_missed_drift_is_named_by_the_parameter_that_changed() {
    let mut case = applied();
    case.cloud().exchange(
        "UpdateRole",
        json!({ "Name": "a", "Note": "drifted" }),
        json!({}),
    );
    case.settle_plan()
        .exchange("GetRole", json!({}), json!({ "Note": "drifted" }));
    assert_eq!(
        case.judge().findings[0].signature.0,
        "role/missed-drift/drift/out-of-band/UpdateRole changed=Note"
    );
}

#[test]
fn a_write_on_read_is_named_by_its_call() {
    let mut case = applied();
    case.plan().call("Tag", "role a");
    assert_eq!(
        case.judge().findings[0].signature.0,
        "role/write-on-read/refresh/-/- call=Tag"
    );
}

#[test]
fn the_url_of_a_call_that_no_model_names_stays_out_of_a_signature() {
    let signature = refused("PUT example.test/planted", "Denied", "no", "CODE");
    assert!(signature.ends_with(" error=PUT:Denied"), "{signature}");
}
