//! What is stored of a case that has a secret.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Recorder;
use crate::history::{
    CallRecord, CaseInfo, CloudResponse, Diagnostic, Event, Exit, Outcome, SourceFacts,
};

const SECRET: &str = "Tr0ub4dor&3x";

/// A case whose program has one public name, and whose secret input is real.
fn with_real_secret(cloud: &str) -> Recorder {
    let recorder = Recorder::new(
        CaseInfo {
            cloud: cloud.into(),
            ..CaseInfo::default()
        },
        Arc::default(),
    );
    recorder.secrets.note_input(SECRET);
    recorder.secrets.note_sources(SourceFacts {
        public: vec!["kumquat".into()],
        ..SourceFacts::default()
    });
    recorder
}

/// The parameters and the answer of one call, as they are stored.
fn stored_call(recorder: &Recorder, params: Value, answer: Value) -> (Value, Value) {
    let cloud = CloudResponse::Done {
        status: 200,
        answer,
    };
    let call = CallRecord {
        call: "iam:CreateUser".into(),
        params,
        cloud,
        ..CallRecord::default()
    };
    recorder.record(Some(0), Event::CallEnded(call.into()));
    let history = recorder.finish().history;
    let call = history.entries[0].event.as_call().unwrap();
    (call.params.clone(), call.answer().unwrap().clone())
}

fn stored_outcome(error: &str, panic: Option<&str>) -> Outcome {
    let recorder = with_real_secret("local");
    let errors = vec![Diagnostic::classify(None, error.into())];
    let outcome = Outcome {
        exit: Exit::Failed,
        errors,
        panic: panic.map(Into::into),
        ..Outcome::default()
    };
    recorder.record(Some(0), Event::StepEnded(outcome.into()));
    let Event::StepEnded(outcome) = recorder.finish().history.entries.remove(0).event else {
        panic!()
    };
    *outcome
}

fn is_hidden(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.starts_with("<hidden "))
}

#[test]
fn a_value_of_no_public_source_is_stored_as_a_digest_even_where_the_cloud_echoes_it() {
    let (params, answer) = stored_call(
        &with_real_secret("local"),
        json!({ "Name": "kumquat", "Note": "9f86d081884c", "Size": 7391468201u64 }),
        json!({ "Id": "AIDA5GGFNA7Y", "Echo": "9f86d081884c", "Cut": "x9f86d0" }),
    );
    assert_eq!(params["Name"], "kumquat");
    assert_eq!(answer["Id"], "AIDA5GGFNA7Y");
    assert!(is_hidden(&params["Note"]));
    assert!(is_hidden(&params["Size"]));
    assert_eq!(answer["Echo"], params["Note"]);
    assert!(is_hidden(&answer["Cut"]));
}

#[test]
fn a_real_account_is_trusted_for_its_ids_and_not_for_its_data() {
    let answer = json!({ "UserId": "AIDA5GGFNA7Y", "Description": "x7Kq2mZp" });
    let (_, answer) = stored_call(&with_real_secret("aws"), json!({}), answer);
    assert_eq!(answer["UserId"], "AIDA5GGFNA7Y");
    assert!(is_hidden(&answer["Description"]));
}

#[test]
fn a_case_whose_inputs_were_all_swapped_is_stored_whole() {
    let recorder = Recorder::new(CaseInfo::default(), Arc::default());
    recorder.secrets.note_swap(SECRET, "Kw7xe2mpa&5q");
    recorder.secrets.note_input("Kw7xe2mpa&5q");
    recorder.secrets.mask("app:Kw7xe2mpa&5q");
    let (params, _) = stored_call(&recorder, json!({ "Note": "9f86d081884c" }), json!({}));
    assert_eq!(params["Note"], "9f86d081884c");
}

#[test]
fn a_secret_that_is_made_of_ordinary_words_is_hidden_if_it_is_spelt_as_a_password() {
    for (secret, stays) in [("Admin@2024", false), ("admin user", true)] {
        let recorder = Recorder::new(CaseInfo::default(), Arc::default());
        recorder.secrets.note_sources(SourceFacts {
            pieces: vec![secret.into()],
            ..SourceFacts::default()
        });
        let (params, _) = stored_call(&recorder, json!({ "Note": secret }), json!({}));
        assert_eq!(params["Note"] == secret, stays, "{params}");
    }
}

#[test]
fn two_spellings_of_a_document_with_a_secret_are_stored_alike() {
    let sent = json!({ "Policy": r#"{"Referer":"Tr0ub4dor\u00263x"}"# });
    let returned = json!({ "Policy": r#"{ "Referer": "Tr0ub4dor&3x" }"# });
    let (params, answer) = stored_call(&with_real_secret("local"), sent, returned);
    assert_eq!(params, answer);
    assert!(!params.to_string().contains("Tr0ub"));
}

#[test]
fn an_error_keeps_its_words_and_its_choices_and_loses_its_values() {
    let error = r#"kubelet expected tier to be one of ["Advanced"] in the range (3600 - 43200), got qwertzuiop for "kumquat""#;
    let stored = stored_outcome(error, None).errors.remove(0).message;
    assert_eq!(
        crate::history::Secrets::without_stand_ins(&stored),
        error.replace("qwertzuiop", "<hidden>")
    );
}

#[test]
fn a_panic_keeps_its_stack_and_so_its_signature() {
    let stack = "goroutine 71234 [running]:\nexample.com/aws/internal/wafv2.expandV2Qx(0xc0012a4000, {0x0?, 0x1})\n\texample.com/aws/internal/wafv2/flex.go:12345 +0x1a5";
    let outcome = stored_outcome("", Some(&format!("panic: bad key 9f86d081884c\n\n{stack}")));
    let panic = outcome.panic.unwrap();
    assert!(panic.ends_with(stack), "{panic}");
    assert!(panic.starts_with("panic: bad key <hidden "), "{panic}");
    assert_eq!(
        outcome.panic_site.unwrap().function.unwrap(),
        "wafv2.expandV2Qx"
    );
}
