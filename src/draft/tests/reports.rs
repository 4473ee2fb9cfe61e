//! Each test gives a report with no folder: an error, or an issue's text.

use super::*;

/// The draft for a report that comes with no folder, and what it says is missing.
pub(super) fn alone(report: &str) -> (Value, String) {
    let summary = LogSummary::read(report.as_bytes(), &*models()).unwrap();
    let draft = replay(
        &summary,
        &Origin::quoted(
            &summary,
            &crate::draft::Marks {
                api: &*models(),
                schemas: &[],
            },
        )
        .unwrap(),
    );
    (
        yaml::parse("", &draft.text).unwrap().json(),
        draft.unknowns.join("\n"),
    )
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
            "error: creating resource: operation error CloudControl: GetResource, https response error StatusCode: 400, ResourceNotFoundException: no".into(),
            "apply",
            json!({"call": "cloudcontrol:GetResource", "do": "stale"}),
            "",
        ),
        ("Error: reading IAM Role (a): not found".into(), "apply", json!({"call": "iam:GetRole", "do": "stale"}), "a guess"),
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
        assert_eq!(steps.iter().find_map(|written| written.get(step)), Some(&json!({"faults": [fault]})), "{report}");
        assert!(unknowns.contains(doubt), "{unknowns}");
    }
}

#[test]
fn what_no_fault_explains_gets_no_fault_and_an_account() {
    let inconsistent = "Error: Provider produced inconsistent result after apply\n\nWhen applying changes to aws_vpc.a, it produced an unexpected new value: .tags: was x, but now null.";
    for (report, account) in [
        (inconsistent, "inconsistent result for `.tags`"),
        (
            "panic: no\n\ngoroutine 1 [running]:\nexample/iam.readRole(0x1)\n\t/iam/role.go:3",
            "panic in iam.readRole",
        ),
        (
            "Error: Plugin did not respond",
            "why the provider went away",
        ),
        (
            "Error: operation error IAM: CreateRole, ht",
            "how iam:CreateRole failed",
        ),
        (
            "Throttling: Rate exceeded\n\tstatus code: 400",
            "which call got Throttling",
        ),
        ("Error: Unsupported argument", "names no call"),
        (
            "An error occurred (Throttling) when calling the GetRole operation: Rate exceeded",
            "the provider's own GetRole got Throttling",
        ),
        (
            &format!("{STAMP} X-Amz-Tar"),
            "it shows no call that failed",
        ),
        (
            "Warning: AWS Resource Not Found During Refresh",
            "came to be gone",
        ),
        (
            "http.response.header.x_amzn_errortype=Busy http.status_code=429",
            "which call got Busy",
        ),
        (
            r#"Post "https://a/": read tcp 10.0.0.1:1->10.0.0.2:443: read: reset"#,
            "which call got no answer",
        ),
        (
            r#"{ "RespMetadata": { "StatusCode": 409 } }"#,
            "which call got the status 409",
        ),
        (
            "~ aws:iam:Role a updating (0s); error: cannot be changed",
            "names no call",
        ),
        (
            "Error: creating IAM Role (a): InvalidParameter: 1 validation error(s) found.",
            "no answer of AWS's",
        ),
        ("It says `error: no key` to me.", "names no call"),
        (
            &format!("{STAMP} DEBUG: Response iam/GetRole Details:\nHTTP/1.1 400 Bad Request"),
            "how iam:GetRole failed",
        ),
        (
            &sent("IAM/CreateRole", 1, 25),
            "how the earlier attempts at iam:CreateRole failed",
        ),
        (
            &sent("", 1, 2).replace(
                "rpc.method=",
                "rpc.service=Glue http.request.header.x_amz_target=AWSGlue.GetJob",
            ),
            "how the earlier attempts at glue:GetJob failed",
        ),
    ] {
        let (suite, unknowns) = alone(report);
        assert!(!suite.to_string().contains("faults"), "{report}");
        assert!(
            unknowns.contains(account) && unknowns.contains("what the program is"),
            "{unknowns}"
        );
    }
    let whole = "# operation error IAM: CreateRole, exceeded\n\nError: operation error IAM: CreateRole, https response error StatusCode: 500, ServiceFailure: x";
    assert!(!alone(whole).1.contains("cut off"));
    let retried = refused("IAM/CreateRole", 500, "ServiceFailure") + &sent("IAM/CreateRole", 1, 2);
    assert!(!alone(&retried).1.contains("earlier attempts"));
}

#[test]
fn a_stack_that_does_not_know_a_role_gets_a_lag_and_any_other_gets_none() {
    let lag = |why| {
        alone(&format!(
            "Error: failed to create CloudFormation stack (ROLLBACK_COMPLETE): {why}"
        ))
        .0["cases"][0]["lag"]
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
        program.contains(r#"name = "stand-in-1""#)
            && !program.contains("planted")
            && !program.contains("comment")
    );
    assert!(unknowns.contains("aws_vpc.b cannot be read"));
    assert!(unknowns.contains("what is behind local.name"));
    assert!(!unknowns.contains("what the program is"));
    assert_eq!(suite["providers"], json!({"aws": "5.1.0"}));
    let python = "import pulumi_aws as aws\nif True:\n    aws.iam.User(\"a\")\n";
    assert_eq!(
        alone(&format!("```python\n{python}```\n")).0["x-program"]["pulumi"],
        python
    );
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
        (
            program.matches("a = 1").count(),
            &suite["x-program"]["vars"]["name"]
        ),
        (1, &json!("{{ prefix }}"))
    );
    assert!(
        unknowns.contains("what is behind random_id.b"),
        "{unknowns}"
    );
    let python =
        alone("```\nimport pulumi_aws as aws\naws.Provider('p', secret_key='planted')\n```").0;
    assert!(!python.to_string().contains("planted"));
}

#[test]
fn a_guess_is_always_said_and_a_denied_right_of_another_service_is_not_the_call() {
    let panics: String = (0..9)
        .map(|index| format!("panic: no\n\ngoroutine 1:\nx/a.f{index}(0x1)\n\t/a.go:3\n"))
        .collect();
    let denied = "Error: creating ECS Service (a): AccessDeniedException: not authorized to perform: kms:Decrypt";
    let (suite, unknowns) = alone(&(panics + denied));
    assert_eq!(
        suite["cases"][0]["steps"][0]["apply"]["faults"][0]["call"],
        "ecs:CreateService"
    );
    assert!(
        unknowns.contains("ecs:CreateService which failed: that is a guess"),
        "{unknowns}"
    );
}

#[test]
fn a_version_in_a_sentence_counts_only_if_there_is_no_other() {
    let prose = "It worked with AWS provider 4.67.0.\nError: Unsupported argument\n";
    assert_eq!(alone(prose).0["providers"]["aws"], "4.67.0");
    assert_eq!(
        alone(&format!("{prose}+ provider hashicorp/aws v5.45.0")).0["providers"]["aws"],
        "5.45.0"
    );
}

/// The program in the draft for an issue that quotes this one.
fn drafted(language: &str, program: &str) -> String {
    let error = "Error: creating IAM Role (a): operation error IAM: CreateRole, https response error StatusCode: 409, RequestID: 1, EntityAlreadyExists: Role with Plantedword exists.";
    let (suite, _) = alone(&format!("```{language}\n{program}\n```\n\n{error}\n"));
    suite.to_string()
}

#[test]
fn a_draft_has_made_up_values_for_what_is_named_marked_or_spelt_as_a_secret() {
    let draft = drafted(
        "hcl",
        r#"locals {
  through = "ZqLocalQz"
}
variable "given" {
  sensitive = true
  default   = "ZqDefaultQz"
}
resource "aws_iam_role" "app" {
  name            = "kept-name"
  private_key     = "ZqPrivateQz"
  api_key         = "ZqApiQz"
  secret_string   = jsonencode({ user = "app", pin = "ZqInsideQz" })
  password        = "Plantedword"
  master_password = "Zq$x"
  description     = "postgres://app:ZqUrlQz@db AKIAZQKEYQZ0123456789 Zq8fK2mX9pL4vN7bR1tY6wE3"
  notes           = <<END
-----BEGIN RSA PRIVATE KEY-----
ZqPemQz/body
-----END RSA PRIVATE KEY-----
END
}
resource "aws_ssm_parameter" "p" {
  value    = "ZqMarkedQz"
  value_wo = "a-${local.through}"
}"#,
    );
    assert!(draft.contains("kept-name"), "{draft}");
    for planted in [
        "LocalQz",
        "DefaultQz",
        "PrivateQz",
        "ApiQz",
        "InsideQz",
        "Plantedword",
        "Zq$x",
        "UrlQz",
    ] {
        assert!(!draft.contains(planted), "{planted} in {draft}");
    }
    for planted in ["ZQKEYQZ", "8fK2mX9pL4", "PemQz", "MarkedQz"] {
        assert!(!draft.contains(planted), "{planted} in {draft}");
    }
}

#[test]
fn a_draft_of_a_pulumi_program_has_made_up_values_too() {
    let draft = drafted(
        "python",
        "import pulumi_aws as aws\naws.iam.Role('kept-name', password='ZqNamedQz')\naws.ssm.Parameter('p', type='SecureString', value='ZqMarkedQz')",
    );
    assert!(draft.contains("kept-name"), "{draft}");
    assert!(!draft.contains("Zq"), "{draft}");
}
