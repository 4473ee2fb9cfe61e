//! Each test gives a short log, and says which faults it must come to.

mod fault_free;
mod reports;

use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use super::origin::Origin;
use super::replay::replay;
use super::summary::{LogSummary, MOST_REMEMBERED};
use crate::model::EngineKind;
use crate::program::{Program, Subject};
use crate::support::yaml;
use crate::testing::models;

const STAMP: &str = "2024-05-01T10:00:00.000Z [DEBUG] provider.terraform-provider-aws_v5.40.0_x5:";

fn sent(call: &str, request: u32, attempt: u32) -> String {
    format!(
        "{STAMP} HTTP Request Sent: rpc.method={call} tf_req_id={request} tf_rpc=ApplyResourceChange\n  http.request.body=\n  \
         | Action=X&RoleName=payroll&Password=swordfish\n   http.request.header.amz_sdk_request=\"attempt={attempt}; max=25\"\n"
    )
}

fn got(call: &str, request: u32, status: u16, code: &str, message: &str) -> String {
    format!(
        "{STAMP} HTTP Response Received: rpc.method={call} tf_req_id={request} tf_rpc=ApplyResourceChange\n  http.response.body=\n  \
         | <Error><Code>{code}</Code><Message>{message}</Message></Error>\n   http.status_code={status}\n"
    )
}

fn done(call: &str) -> String {
    sent(call, 1, 1) + &got(call, 1, 200, "", "")
}

fn refused(call: &str, status: u16, code: &str) -> String {
    sent(call, 1, 1) + &got(call, 1, status, code, "")
}

fn text(log: impl Read) -> String {
    let program = Program::inline_hcl(
        r#"resource "aws_iam_role" "a" {}"#,
        Path::new("."),
        &crate::program::Offline,
    )
    .unwrap()
    .into();

    let subject = Subject {
        folder: ".".into(),
        program,
        engine: EngineKind::Terraform,
    };
    replay(
        &LogSummary::read(log, &*models()).unwrap(),
        &Origin::folder(subject, Path::new(".")),
    )
    .text
}

fn suite(log: &str) -> Value {
    yaml::parse("", &text(log.as_bytes())).unwrap().json()
}

fn faults(log: &str) -> Value {
    suite(log)["cases"][0]["steps"][0]["apply"]["faults"].take()
}

#[test]
fn a_retry_with_no_answer_before_it_is_a_lost_answer_and_its_collision_is_no_fault() {
    let call = "IAM/CreateRole";
    let log = done(call)
        + &sent(call, 2, 1)
        + &sent(call, 2, 2)
        + &got(call, 2, 409, "EntityAlreadyExists", "");
    assert_eq!(
        faults(&log),
        json!([{"call": "iam:CreateRole", "do": "drop-response", "nth": 2}])
    );
    assert_eq!(suite(&log)["providers"], json!({"aws": "5.40.0"}));
}

#[test]
fn errors_that_pass_are_counted_and_one_that_outlasts_the_log_never_ends() {
    let call = "IAM/CreateRole";
    let failure =
        refused(call, 400, "Throttling").repeat(2) + &refused(call, 409, "ConcurrentModification");
    let mut expected = json!([
        {"call": "iam:CreateRole", "do": "throttle", "times": 2},
        {"call": "iam:CreateRole", "do": "error", "code": "ConcurrentModification", "status": 409, "nth": 3},
    ]);
    let passed = failure.clone() + &done(call);
    assert_eq!(
        (faults(&passed), &suite(&passed)["cases"][0]["timeout"]),
        (expected.clone(), &Value::Null)
    );
    expected[1]["times"] = "all".into();
    assert_eq!(
        (faults(&failure), &suite(&failure)["cases"][0]["timeout"]),
        (expected, &json!("60s"))
    );
}

#[test]
fn not_found_is_stale_only_for_what_was_just_made() {
    let made = done("IAM/CreateRole");
    let stale = made.clone() + &refused("IAM/GetRole", 404, "NoSuchEntity");
    assert_eq!(
        faults(&stale),
        json!([{"call": "iam:GetRole", "do": "stale", "after": "iam:CreateRole"}])
    );
    for usual in [
        made + &refused("IAM/GetRolePolicy", 404, "NoSuchEntity"),
        done("IAM/DeleteRole") + &refused("IAM/GetRole", 404, "NoSuchEntity"),
    ] {
        assert_eq!(
            suite(&usual)["cases"].as_array().unwrap().len(),
            1,
            "there is only the control"
        );
    }
}

#[test]
fn calls_that_overlap_and_conflict_are_raced() {
    let call = "IAM/AttachRolePolicy";
    let log = sent(call, 1, 1)
        + &sent(call, 2, 1)
        + &got(call, 2, 409, "ConcurrentModification", "")
        + &got(call, 1, 200, "", "");
    let faults = faults(&log);
    assert_eq!(
        [&faults[0]["do"], &faults[0]["count"], &faults[1]["do"]],
        [&json!("barrier"), &json!(2), &json!("conflict")]
    );
}

#[test]
fn a_write_in_flight_at_an_interrupt_or_at_the_end_is_a_kill() {
    let flying = sent("IAM/CreateRole", 1, 1);
    assert_eq!(
        faults(&flying),
        json!([{"call": "iam:CreateRole", "do": "kill"}])
    );
    assert_eq!(
        faults(&(flying + "Interrupt received.\n"))[0]["signal"],
        "interrupt"
    );
}

#[test]
fn a_delete_is_faulted_in_a_destroy() {
    let steps =
        suite(&(refused("IAM/DeleteRole", 400, "Throttling") + &done("IAM/DeleteRole")))["cases"]
            [0]["steps"]
            .take();
    assert_eq!(
        steps,
        json!(["apply", {"destroy": {"faults": [{"call": "iam:DeleteRole", "do": "throttle"}]}}])
    );
}

#[test]
fn an_error_alone_names_its_call_in_any_wording() {
    let lost = json!([{"call": "iam:CreateRole", "do": "drop-response"}]);
    let stale = json!([{"call": "iam:GetRole", "do": "stale"}]);
    for (log, expected) in [
        (
            "╷\n│ Error: creating IAM Role (a): operation error IAM: CreateRole, https response\n│ error StatusCode: 409, RequestID: 1, EntityAlreadyExists: taken\n│\n│   with aws_iam_role.a,\n╵",
            &lost,
        ),
        (
            "Error: Error creating IAM Role a: EntityAlreadyExists: taken\n\tstatus code: 409, request id: 1",
            &lost,
        ),
        (
            "Γöé Error: creating IAM Role (a): RequestError: send request failed",
            &lost,
        ),
        (
            "  aws:iam:Role (a):\n    error: 1 error occurred:\n    \t* creating IAM Role (a): EntityAlreadyExists: taken",
            &lost,
        ),
        (
            "Error: reading IAM Role (a): couldn't find resource",
            &stale,
        ),
        (
            "Error: Provider produced inconsistent result after apply\n\nWhen applying changes to aws_iam_role.a, provider produced an\nunexpected new value: Root resource was present, but now absent.",
            &stale,
        ),
    ] {
        assert_eq!(&faults(log), expected, "{log}");
    }
}

#[test]
fn the_error_of_a_resource_that_the_program_lacks_is_left_out_and_said_to_be() {
    let log = "Error: creating IAM User (a): EntityAlreadyExists: taken\n\n  with aws_iam_user.a,";
    assert!(text(log.as_bytes()).contains("makes the iam:CreateUser of line 1"));
    assert_eq!(suite(log)["cases"][0]["name"], "control");
}

#[test]
fn a_message_keeps_its_prose_and_loses_its_values() {
    let said = "Role payroll of arn:aws:iam::111122223333:root in 111122223333 cannot take swordfish, 'hunter' or AKIAIOSFODNN7EXAMPLE yet.";
    let log = sent("IAM/CreateRole", 1, 1) + &got("IAM/CreateRole", 1, 400, "InvalidInput", said);
    assert_eq!(
        faults(&log)[0]["message"],
        "Role ... of ... in ... cannot take ... or ... yet."
    );
}

#[test]
fn versions_come_from_the_log_before_the_issues_form() {
    let form = "### AWS Provider Version\n\n4.2.0\n\nError: creating IAM Role (a): EntityAlreadyExists: taken\n";
    assert_eq!(suite(form)["providers"]["aws"], "4.2.0");
    assert_eq!(
        suite(&(form.to_owned() + &done("IAM/GetRole")))["providers"]["aws"],
        "5.40.0"
    );
}

#[test]
fn what_is_remembered_has_a_limit_and_a_huge_line_hides_nothing_after_it() {
    let many: String = (0..2 * MOST_REMEMBERED as u32)
        .map(|request| sent("IAM/GetRole", request, 1))
        .collect();
    assert_eq!(
        LogSummary::read(many.as_bytes(), &*models())
            .unwrap()
            .pending_calls
            .len(),
        MOST_REMEMBERED
    );
    let log = sent("IAM/CreateRole", 1, 1);
    let (head, tail) = log.split_once("Action").unwrap();
    let huge = head
        .as_bytes()
        .chain(std::io::repeat(b'x').take(8 << 20))
        .chain(tail.as_bytes());
    assert_eq!(text(huge), text(log.as_bytes()));
}

#[test]
fn a_log_cut_off_anywhere_gives_a_suite() {
    let log = sent("IAM/CreateRole", 1, 1)
        + &got("IAM/CreateRole", 1, 409, "Conflict", "é")
        + "│ Error: creating IAM Role (a): ConflictException: é";
    for at in (0..log.len()).step_by(7) {
        for part in [&log.as_bytes()[..at], &log.as_bytes()[at..]] {
            assert!(yaml::parse("", &text(part)).unwrap().json()["cases"].is_array());
        }
    }
}

#[test]
fn an_error_says_how_often_it_came_and_during_what() {
    let worn = "Error: deleting IAM Role (a): operation error IAM: ListRolePolicies, exceeded maximum number of attempts, 25, \
        https response error StatusCode: 400, RequestID: 1, api error Throttling: Rate exceeded";
    let case = &suite(worn)["cases"][0];
    assert_eq!(
        (
            &case["steps"][1]["destroy"]["faults"][0]["times"],
            &case["retries"]
        ),
        (&json!("all"), &json!(3))
    );
    assert_eq!(
        faults("Error: waiting for IAM Role (a) create: couldn't find resource (21 retries)")[0]["do"],
        "stale"
    );
    assert_eq!(
        faults("Error: operation error IAM: CreateRole, context deadline exceeded")[0]["do"],
        "drop-response"
    );
}

#[test]
fn an_old_log_with_every_line_stamped_keeps_its_status_and_loses_its_values() {
    let lines = [
        "2020/01/20 10:00:00 [DEBUG] [aws-sdk-go] DEBUG: Request iam/CreateRole Details:",
        "---[ REQUEST POST-SIGN ]---",
        "",
        "Description=user%3Dadmin%2Cswordfish",
        "---------------",
        "2020/01/20 10:00:00 [DEBUG] [aws-sdk-go] DEBUG: Validate Response iam/CreateRole failed, attempt 0/25, error InvalidInput: Bad value swordfish",
        "\tstatus code: 400, request id: 1",
    ];
    let log: String = lines
        .map(|line| {
            format!("2020-01-20T10:00:00.000Z [DEBUG] plugin.terraform-provider-aws_v2.45.0_x4: {line}\n")
        })
        .concat();
    assert_eq!(
        (&faults(&log)[0]["message"], &faults(&log)[0]["status"]),
        (&json!("Bad value ..."), &json!(400))
    );
}

#[test]
fn bare_carriage_returns_are_named_as_the_cause() {
    let error = LogSummary::read(
        done("IAM/CreateRole").replace('\n', "\r").as_bytes(),
        &*models(),
    )
    .err()
    .unwrap();
    assert!(error.to_string().contains("bare carriage returns"));
}
