//! Each test gives a short log, and says which faults it must come to.

use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use super::replay::{Origin, replay};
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
    let program =
        Program::inline_hcl(r#"resource "aws_iam_role" "a" {}"#, Path::new("."), &crate::program::Offline)
            .unwrap()
            .into();

    let subject = Subject { folder: ".".into(), program, engine: EngineKind::Terraform };
    replay(&LogSummary::read(log, &*models()).unwrap(), &Origin::folder(subject, Path::new("."))).text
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
    let log =
        done(call) + &sent(call, 2, 1) + &sent(call, 2, 2) + &got(call, 2, 409, "EntityAlreadyExists", "");
    assert_eq!(faults(&log), json!([{"call": "iam:CreateRole", "do": "drop-response", "nth": 2}]));
    assert_eq!(suite(&log)["providers"], json!({"aws": "5.40.0"}));
}

#[test]
fn errors_that_pass_are_counted_and_one_that_outlasts_the_log_never_ends() {
    let call = "IAM/CreateRole";
    let failure = refused(call, 400, "Throttling").repeat(2) + &refused(call, 409, "ConcurrentModification");
    let mut expected = json!([
        {"call": "iam:CreateRole", "do": "throttle", "times": 2},
        {"call": "iam:CreateRole", "do": "error", "code": "ConcurrentModification", "status": 409, "nth": 3},
    ]);
    let passed = failure.clone() + &done(call);
    assert_eq!((faults(&passed), &suite(&passed)["cases"][0]["timeout"]), (expected.clone(), &Value::Null));
    expected[1]["times"] = "all".into();
    assert_eq!((faults(&failure), &suite(&failure)["cases"][0]["timeout"]), (expected, &json!("60s")));
}

#[test]
fn not_found_is_stale_only_for_what_was_just_made() {
    let made = done("IAM/CreateRole");
    let stale = made.clone() + &refused("IAM/GetRole", 404, "NoSuchEntity");
    assert_eq!(faults(&stale), json!([{"call": "iam:GetRole", "do": "stale", "after": "iam:CreateRole"}]));
    for usual in [
        made + &refused("IAM/GetRolePolicy", 404, "NoSuchEntity"),
        done("IAM/DeleteRole") + &refused("IAM/GetRole", 404, "NoSuchEntity"),
    ] {
        assert_eq!(suite(&usual)["cases"].as_array().unwrap().len(), 1, "there is only the control");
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
    assert_eq!(faults(&flying), json!([{"call": "iam:CreateRole", "do": "kill"}]));
    assert_eq!(faults(&(flying + "Interrupt received.\n"))[0]["signal"], "interrupt");
}

#[test]
fn a_delete_is_faulted_in_a_destroy() {
    let steps = suite(&(refused("IAM/DeleteRole", 400, "Throttling") + &done("IAM/DeleteRole")))["cases"][0]
        ["steps"]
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
        ("Γöé Error: creating IAM Role (a): RequestError: send request failed", &lost),
        (
            "  aws:iam:Role (a):\n    error: 1 error occurred:\n    \t* creating IAM Role (a): EntityAlreadyExists: taken",
            &lost,
        ),
        ("Error: reading IAM Role (a): couldn't find resource", &stale),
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
    assert_eq!(faults(&log)[0]["message"], "Role ... of ... in ... cannot take ... or ... yet.");
}

#[test]
fn versions_come_from_the_log_before_the_issues_form() {
    let form =
        "### AWS Provider Version\n\n4.2.0\n\nError: creating IAM Role (a): EntityAlreadyExists: taken\n";
    assert_eq!(suite(form)["providers"]["aws"], "4.2.0");
    assert_eq!(suite(&(form.to_owned() + &done("IAM/GetRole")))["providers"]["aws"], "5.40.0");
}

#[test]
fn what_is_remembered_has_a_limit_and_a_huge_line_hides_nothing_after_it() {
    let many: String =
        (0..2 * MOST_REMEMBERED as u32).map(|request| sent("IAM/GetRole", request, 1)).collect();
    assert_eq!(LogSummary::read(many.as_bytes(), &*models()).unwrap().pending_calls.len(), MOST_REMEMBERED);
    let log = sent("IAM/CreateRole", 1, 1);
    let (head, tail) = log.split_once("Action").unwrap();
    let huge = head.as_bytes().chain(std::io::repeat(b'x').take(8 << 20)).chain(tail.as_bytes());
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
        (&case["steps"][1]["destroy"]["faults"][0]["times"], &case["retries"]),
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

/// The draft for a report that comes with no folder, and what it says is missing.
fn alone(report: &str) -> (Value, String) {
    let summary = LogSummary::read(report.as_bytes(), &*models()).unwrap();
    let draft = replay(&summary, &Origin::quoted(&summary).unwrap());
    (yaml::parse("", &draft.text).unwrap().json(), draft.unknowns.join("\n"))
}

#[test]
fn each_kind_of_report_gives_its_call_and_fault_and_names_its_guess() {
    let waiting = "Waiting for Cloud Control API service";
    for (report, step, fault, doubt) in [
        (
            "Error: putting S3 Bucket (a) Policy: operation error S3: PutBucketPolicy, https response error StatusCode: 409, ..., api error OperationAborted: busy".to_owned(),
            "apply",
            json!({"call": "s3:PutBucketPolicy", "do": "error", "code": "OperationAborted", "status": 409}),
            "`do: conflict`",
        ),
        (
            "warning: 1 pending operation\n  * urn:pulumi:dev::p::aws:ec2/vpc:Vpc::main, interrupted while creating".into(),
            "apply",
            json!({"call": "ec2:CreateVpc", "do": "kill"}),
            "a guess",
        ),
        (
            format!("│ {waiting} CreateResource operation completion returned: waiter state\n│ transitioned to FAILED. StatusMessage: no. ErrorCode: NotStabilized"),
            "apply",
            json!({"call": "cloudcontrol:CreateResource", "do": "fail", "code": "NotStabilized"}),
            "`when: before`",
        ),
        (
            format!("{waiting} DeleteResource operation completion returned: exceeded max wait time for a waiter"),
            "destroy",
            json!({"call": "cloudcontrol:DeleteResource", "do": "stall"}),
            "",
        ),
        (
            r#"error: operation CREATE failed with "InvalidRequest": not so"#.into(),
            "apply",
            json!({"call": "cloudcontrol:CreateResource", "do": "fail", "code": "InvalidRequest", "when": "before"}),
            "every time",
        ),
        (
            format!(r#"{STAMP} HTTP Response Received: http.response.body="{{\"ProgressEvent\":{{\"ErrorCode\":\"Throttling\",\"Operation\":\"CREATE\",\"OperationStatus\":\"FAILED\"}}}}""#),
            "apply",
            json!({"call": "cloudcontrol:CreateResource", "do": "fail", "code": "Throttling"}),
            "did its work",
        ),
        (
            "Error: waiting for DynamoDB Table (a) create: timeout while waiting for state to become 'ACTIVE' (last state: 'CREATING', timeout: 30m0s)".into(),
            "apply",
            json!({"call": "dynamodb:DescribeTable", "do": "edit", "set": {"Table.TableStatus": "CREATING"}, "times": "all"}),
            "why the status stayed",
        ),
        (
            "Error: updating IAM Role (a) assume role policy: MalformedPolicyDocument: Invalid principal in it".into(),
            "apply",
            json!({"call": "iam:UpdateAssumeRolePolicy", "do": "error", "code": "MalformedPolicyDocument", "message": "Invalid principal in it"}),
            "IAM was only late",
        ),
        (
            "Error: creating EC2 Instance: reading EC2 Instance Type (a): UnauthorizedOperation: Creating VPC is denied".into(),
            "apply",
            json!({"call": "ec2:DescribeInstanceTypes", "do": "deny"}),
            "a guess",
        ),
        (
            "Error: creating DynamoDB Table\n\nID: a\nCause: While waiting, unexpected state '', wanted target 'ACTIVE'".into(),
            "apply",
            json!({"call": "dynamodb:DescribeTable", "do": "edit", "set": {"Table.TableStatus": ""}, "times": "all"}),
            "a guess",
        ),
        (
            "error: operation error S3: HeadObject, https response error StatusCode: 404, NotFound: no".into(),
            "refresh",
            json!({"call": "s3:HeadObject", "do": "stale"}),
            "only seemed gone",
        ),
        (
            "Error: reading S3 Object (a): couldn't find resource".into(),
            "apply",
            json!({"call": "s3:HeadObject", "do": "stale"}),
            "a guess",
        ),
        (
            "7 [10:00:00] Error: creating IAM Role\n8 [10:00:00] \n9 [10:00:00] Cause: While finding, couldn't find resource".into(),
            "apply",
            json!({"call": "iam:GetRole", "do": "stale"}),
            "a guess",
        ),
        (
            "Error: listing tags for CloudWatch Logs Log Group (a): RequestError: send request failed".into(),
            "refresh",
            json!({"call": "logs:ListTagsForResource", "do": "drop-request"}),
            "a guess",
        ),
        (
            format!("{STAMP} DEBUG: Send Request email/CreateConfigurationSet failed, attempt 0/25, error RequestError: x"),
            "apply",
            json!({"call": "ses:CreateConfigurationSet", "do": "drop-response"}),
            "is sesv2:CreateConfigurationSet",
        ),
        (
            "Error: listing tags for ACM Certificate (arn:aws:acm:a): RequestError: send request failed".into(),
            "refresh",
            json!({"call": "acm:ListTagsForCertificate", "do": "drop-request"}),
            "a guess",
        ),
        (
            "Error: reading IAM Role (a): operation error IAM: GetRole, failed to get rate limit token, retry quota exceeded".into(),
            "refresh",
            json!({"call": "iam:GetRole", "do": "throttle", "times": "all"}),
            "quota of retries",
        ),
        (
            "Error: listing tags for a topic (a): AccessDenied: a user is not authorized to perform: sqs:ListQueueTags on it".into(),
            "refresh",
            json!({"call": "sqs:ListQueueTags", "do": "deny"}),
            "its rights",
        ),
    ] {
        let (suite, unknowns) = alone(&report);
        let steps = suite["cases"][0]["steps"].as_array().unwrap();
        assert_eq!(steps.iter().find_map(|it| it.get(step)), Some(&json!({"faults": [fault]})), "{report}");
        assert!(unknowns.contains(doubt), "{unknowns}");
    }
}

#[test]
fn what_no_fault_explains_gets_only_a_control_and_an_account() {
    let inconsistent = "Error: Provider produced inconsistent result after apply\n\nWhen applying changes to aws_vpc.a, it produced an unexpected new value: .tags: was x, but now null.";
    for (report, account) in [
        (inconsistent, "inconsistent result for `.tags`"),
        (
            "panic: no\n\ngoroutine 1 [running]:\nexample/iam.readRole(0x1)\n\t/iam/role.go:3",
            "panic in iam.readRole",
        ),
        ("Error: Plugin did not respond", "why the provider went away"),
        ("Error: operation error IAM: CreateRole, ht", "how iam:CreateRole failed"),
        ("Throttling: Rate exceeded\n\tstatus code: 400", "which call got Throttling"),
        ("Error: Unsupported argument", "names no call"),
        (
            "An error occurred (Throttling) when calling the GetRole operation: Rate exceeded",
            "the provider's own GetRole got Throttling",
        ),
        (&format!("{STAMP} X-Amz-Tar"), "it shows no call that failed"),
        ("Warning: AWS Resource Not Found During Refresh", "came to be gone"),
        ("http.response.header.x_amzn_errortype=Busy http.status_code=429", "which call got Busy"),
        (r#"Post "https://a/": read tcp 10.0.0.1:1->10.0.0.2:443: read: reset"#, "which call got no answer"),
        (r#"{ "RespMetadata": { "StatusCode": 409 } }"#, "which call got the status 409"),
        ("~ aws:iam:Role a updating (0s); error: cannot be changed", "names no call"),
        (
            "Error: creating IAM Role (a): InvalidParameter: 1 validation error(s) found.",
            "no answer of AWS's",
        ),
        (&sent("IAM/CreateRole", 1, 25), "how the earlier attempts at iam:CreateRole failed"),
        (
            &sent("", 1, 2)
                .replace("rpc.method=", "rpc.service=Glue http.request.header.x_amz_target=AWSGlue.GetJob"),
            "how the earlier attempts at glue:GetJob failed",
        ),
    ] {
        let (suite, unknowns) = alone(report);
        assert_eq!(suite["cases"][0]["name"], "control", "{report}");
        assert!(unknowns.contains(account) && unknowns.contains("what the program is"), "{unknowns}");
    }
    let whole = "# operation error IAM: CreateRole, exceeded\n\nError: operation error IAM: CreateRole, https response error StatusCode: 500, ServiceFailure: x";
    assert!(!alone(whole).1.contains("cut off"));
    let retried = refused("IAM/CreateRole", 500, "ServiceFailure") + &sent("IAM/CreateRole", 1, 2);
    assert!(!alone(&retried).1.contains("earlier attempts"));
}

#[test]
fn a_stack_that_does_not_know_a_role_gets_a_lag_and_any_other_gets_none() {
    let lag = |why| {
        alone(&format!("Error: failed to create CloudFormation stack (ROLLBACK_COMPLETE): {why}")).0["cases"]
            [0]["lag"]
            .take()
    };
    assert_eq!(
        [lag("The role does not exist"), lag("The name is too long")],
        [json!({"iam": "30s"}), Value::Null]
    );
}

#[test]
fn an_issue_gives_its_program_without_credentials_and_says_what_that_lacks() {
    let issue = "### AWS Provider Version\n\n5.1.0\n\n```hcl\nprovider \"aws\" {\n  secret_key = \"planted\"\n}\nresource \"aws_iam_user\" \"a\" {\n  name = local.name\n}\nresource \"aws_vpc\" \"b\" {\n  ...\n}\n```\nresource \"aws_iam_user\" \"a\" { name = \"of-a-comment\" }\n";
    let (suite, unknowns) = alone(issue);
    let program = suite["x-program"]["terraform"].as_str().unwrap();
    assert!(
        program.contains("name = local.name") && !program.contains("planted") && !program.contains("comment")
    );
    assert!(
        unknowns.contains("aws_vpc.b, local.name cannot be read")
            && !unknowns.contains("what the program is")
    );
    assert_eq!(suite["providers"], json!({"aws": "5.1.0"}));
    let python = "import pulumi_aws as aws\nif True:\n    aws.iam.User(\"a\")\n";
    assert_eq!(alone(&format!("```python\n{python}```\n")).0["x-program"]["pulumi"], python);
}

#[test]
fn bare_carriage_returns_are_named_as_the_cause() {
    let error =
        LogSummary::read(done("IAM/CreateRole").replace('\n', "\r").as_bytes(), &*models()).err().unwrap();
    assert!(error.to_string().contains("bare carriage returns"));
}

#[test]
fn a_quoted_program_keeps_its_aliases_and_gets_no_module_and_no_password() {
    let issue = r#"provider "aws" {}
        provider "aws" { alias = "west" }
        locals { a = 1 }
        locals { a = 1 }
        resource "aws_db_instance" "a" {
          password = "planted"
          name     = "${var.name}-${random_id.b.hex}"
        }
        locals {
          b = "{"
        }
        module m { source = "git::https://example.invalid/m" }
        # }"#;
    let (suite, unknowns) = alone(issue);
    let program = suite["x-program"]["terraform"].as_str().unwrap();
    assert!(
        program.contains("west") && !program.contains("planted") && !program.contains("module"),
        "{program}"
    );
    assert_eq!(
        (program.matches("locals").count(), &suite["x-program"]["vars"]["name"]),
        (1, &json!("{{ prefix }}"))
    );
    assert!(unknowns.contains("locals.b, random_id.b cannot"), "{unknowns}");
    let python = alone("```\nimport pulumi_aws as aws\naws.Provider('p', secret_key='planted')\n```").0;
    assert!(!python.to_string().contains("planted"));
}

#[test]
fn a_guess_is_always_said_and_a_denied_right_of_another_service_is_not_the_call() {
    let panics: String =
        (0..9).map(|at| format!("panic: no\n\ngoroutine 1:\nx/a.f{at}(0x1)\n\t/a.go:3\n")).collect();
    let denied =
        "Error: creating ECS Service (a): AccessDeniedException: not authorized to perform: kms:Decrypt";
    let (suite, unknowns) = alone(&(panics + denied));
    assert_eq!(suite["cases"][0]["steps"][0]["apply"]["faults"][0]["call"], "ecs:CreateService");
    assert!(unknowns.contains("ecs:CreateService which failed: that is a guess"), "{unknowns}");
}

#[test]
fn a_version_in_a_sentence_counts_only_if_there_is_no_other() {
    let prose = "It worked with AWS provider 4.67.0.\nError: Unsupported argument\n";
    assert_eq!(alone(prose).0["providers"]["aws"], "4.67.0");
    assert_eq!(alone(&format!("{prose}+ provider hashicorp/aws v5.45.0")).0["providers"]["aws"], "5.45.0");
}
