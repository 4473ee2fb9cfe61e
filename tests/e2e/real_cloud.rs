//! The delays, quotas and errors that AWS documents, as the stand-in plays them, and `confirm`.

use serde_json::json;

use crate::stand_in::{StandIn, TRUST};
use crate::support::{Project, USER, stackquake};

#[test]
fn a_queue_that_is_seen_long_after_its_delete_is_no_leak_and_holds_up_the_next_of_its_name() {
    let aws = StandIn::start();
    aws.behave(&json!({ "slow": { "DeleteQueue": 35 } }));
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: 'resource "terraform_data" "d" {}'
    steps:
      - apply
      - &make { cloud: { call: "sqs:CreateQueue", params: { QueueName: fixed }, keep: true } }
      - cloud: { call: "sqs:DeleteQueue", params: { QueueUrl: "https://sqs.us-east-1.amazonaws.com/{{ account }}/fixed" }, keep: true }
  - { name: b, terraform: 'resource "terraform_data" "d" {}', steps: [apply, *make, cloud: { call: "sqs:ListQueues" }] }"#,
    );
    let ran = aws.run(&project, &["--jobs", "1"]);
    assert_eq!(
        (ran.code, ran.verdicts(), aws.holding("fixed")),
        (0, vec!["pass"; 2], vec![])
    );
}

#[test]
fn a_sweep_outlasts_slow_deletes_and_says_so_when_it_gives_up() {
    let (aws, project) = (StandIn::start(), Project::new());
    let table = r#"{ TableName: "{{ prefix }}", BillingMode: PAY_PER_REQUEST, KeySchema: [{ AttributeName: id, KeyType: HASH }], AttributeDefinitions: [{ AttributeName: id, AttributeType: S }] }"#;
    let steps =
        format!("[apply, cloud: {{ call: dynamodb:CreateTable, params: {table}, keep: true }}]");
    project.write(
        "suite.yaml",
        &format!("cases: [{{ name: a, terraform: {USER}, steps: {steps} }}]"),
    );
    aws.kill(&project, "AKIAREAL1", 2, "after", &[]);
    aws.behave(&json!({ "slow": { "DeleteTable": 40 }, "refuse": { "DeleteUser": ["EntityTemporarilyUnmodifiable", 40] } }));
    let hasty = aws.sweep(&project, &["--yes", "--patience", "1s"]);
    assert!(
        hasty.code == 4
            && hasty.text.contains("gave up after")
            && hasty.text.contains("left: DynamoDB table sq-")
    );
    assert!(
        hasty
            .text
            .contains(r#"to remove it: aws iam delete-user --cli-input-json '{"UserName":"sq-"#)
    );
    assert_eq!(
        (aws.sweep(&project, &["--yes"]).code, aws.holding("sq-")),
        (0, vec![])
    );
}

#[test]
fn cases_wait_for_room_under_a_quota_and_one_that_cannot_fit_has_no_finding() {
    let aws = StandIn::start();
    aws.behave(&json!({ "vpcs": 1 }));
    let suite = |count| {
        let program = format!(
            "resource \"aws_vpc\" \"v\" {{\n count = {count}\n cidr_block = \"10.0.0.0/16\"\n tags = {{ Name = var.prefix }}\n}}"
        );
        Project::with(
            &json!({ "cases": (["a", "b", "c"].map(|name| json!({ "name": name, "terraform": program }))) })
                .to_string(),
        )
    };
    assert_eq!(aws.run(&suite(1), &[]).verdicts(), ["pass"; 3]);
    let ran = aws.run(&suite(2), &[]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"; 3]));
    assert!(ran.text.contains("has reached a quota, VpcLimitExceeded"));
}

#[test]
fn what_cloud_control_made_before_it_failed_is_swept() {
    let aws = StandIn::start();
    aws.behave(&json!({ "failing": true }));
    let desired =
        json!({ "RoleName": "${var.prefix}", "AssumeRolePolicyDocument": TRUST }).to_string();
    let program = format!(
        "resource \"aws_cloudcontrolapi_resource\" \"r\" {{\n type_name = \"AWS::IAM::Role\"\n desired_state = {desired:?}\n}}"
    );
    let project =
        Project::with(&json!({ "cases": [{ "name": "a", "terraform": program }] }).to_string());
    assert!(
        aws.run(&project, &[])
            .text
            .contains("GeneralServiceException")
    );
    assert_eq!(aws.holding("sq-"), [""; 0]);
    aws.kill(&project, "AKIAREAL1", 1, "next", &[]);
    assert_eq!(
        (aws.sweep(&project, &["--yes"]).code, aws.holding("sq-")),
        (0, vec![])
    );
}

#[test]
fn confirm_marks_each_finding_by_what_its_rerun_in_the_account_shows() {
    let aws = StandIn::start();
    let project = Project::with(&format!(
        r#"
x-lost: &lost [apply: {{ faults: [{{ call: "iam:CreateUser", do: drop-response }}] }}]
cases:
  - {{ name: both, terraform: &user {USER}, settle: false, steps: *lost }}
  - {{ name: local-only, terraform: *user, settle: false, steps: *lost, requires: {{ cloud: local }} }}
  - {{ name: emulators, terraform: *user, steps: [apply, assert: {{ cloud: "iam:ListAccountAliases", path: "AccountAliases[0]", exists: true }}] }}
  - {{ name: sound, terraform: *user }}"#
    ));
    assert_eq!(
        project.run(&[]).verdicts(),
        ["fail", "fail", "fail", "pass"]
    );
    aws.folder.write("alias", "acme-sandbox");
    let ran = project.finish(aws.as_user(
        stackquake().arg("confirm").arg(project.path("out")),
        &project,
    ));
    let marks: Vec<_> = ran.results["on_aws"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| json!([item["case"], item["outcome"]]))
        .collect();
    assert_eq!(
        json!(marks),
        json!([
            ["both", "confirmed"],
            ["local-only", "undecided"],
            ["emulators", "not-confirmed"]
        ])
    );
    assert_eq!((ran.code, aws.holding("sq-")), (1, vec![]));
    assert!(
        project
            .finish(stackquake().arg("report").arg(project.path("out")))
            .text
            .contains("not confirmed: ")
    );
}
