//! A write goes to AWS only if it can be undone, and a dry run says beforehand which those are.

use serde_json::{Value, json};

use crate::stand_in::StandIn;
use crate::support::{Project, USER, stackquake};

const REFUSED: &str = r#"
x-user: &user 'resource "aws_iam_user" "u" { name = var.prefix }'
cases:
  - { name: organization, terraform: *user, steps: [apply, cloud: { call: "organizations:CreateOrganization" }] }
  - { name: subscription, terraform: *user, steps: [apply, cloud: { call: "shield:CreateSubscription" }] }
  - { name: default-vpc, terraform: *user, steps: [apply, cloud: { call: "ec2:CreateDefaultVpc" }] }
  - { name: detector, terraform: 'resource "aws_guardduty_detector" "d" {}' }
  - name: acting-read
    terraform: *user
    steps: [apply, cloud: { call: "stepfunctions:TestState", params: { definition: "{}" } }]
  - name: snapshot
    terraform: |
      resource "aws_ebs_volume" "v" {
        availability_zone = "us-east-1a"
        size              = 1
      }
    steps: [apply, cloud: { call: "ec2:CreateSnapshot", params: { VolumeId: "{{ state.aws_ebs_volume.v.id }}" } }]
  - name: foreign-cluster
    terraform: *user
    steps: [apply, cloud: { call: "ecs:CreateService", params: { cluster: theirs, serviceName: "{{ prefix }}" } }]
"#;

#[test]
fn what_cannot_be_undone_is_refused_before_the_first_write() {
    let (aws, project) = (StandIn::start(), Project::with(REFUSED));
    let ran = aws.run(&project, &[]);
    assert_eq!(
        (ran.code, ran.verdicts(), aws.writes()),
        (3, vec!["inconclusive"; 7], 0)
    );
    let reasons = [
        "as a whole",
        "buys",
        "as a whole",
        "as a whole",
        "read that acts",
        "no way to undo",
        "did not make `theirs`",
    ];
    for (case, reason) in ran.results["cases"].as_array().unwrap().iter().zip(reasons) {
        assert!(
            case["reasons"][0].as_str().unwrap().contains(reason),
            "{}",
            case["reasons"]
        );
    }
}

#[test]
fn ordinary_programs_pass_and_leave_nothing() {
    let (aws, project) = (StandIn::start(), Project::new());
    aws.plant_bystanders();
    let before = aws.contents();
    let mut command = project.command(
        "tests/e2e/suites/undoable.yaml",
        &["--cloud", "aws", "--jobs", "8"],
    );
    let ran = project.finish(aws.as_user(&mut command, &project));
    assert!(ran.code == 0 && ran.verdicts().iter().all(|verdict| *verdict == "pass"));
    let held: Vec<_> = aws
        .holding("sq-")
        .into_iter()
        .filter(|line| !line.contains("bystander"))
        .collect();
    assert_eq!((held, aws.contents()), (vec![], before));
    // A rehearsal in the account would have made it twice.
    assert_eq!(
        aws.calls()
            .iter()
            .filter(|call| call["action"] == "CreateDatabase")
            .count(),
        1
    );
}

#[test]
fn a_dry_run_needs_no_credentials_and_writes_the_policy_of_what_it_allows() {
    let project = Project::with(&format!(
        r#"
cases:
  - {{ name: allowed, terraform: 'resource "aws_ecr_repository" "r" {{ name = var.prefix }}' }}
  - {{ name: refused, terraform: {USER}, steps: [apply, cloud: {{ call: "shield:CreateSubscription", keep: true }}] }}"#
    ));
    let dry_run = |flags: &[&str]| {
        let mut command = stackquake();
        command
            .arg("run")
            .arg(project.path("suite.yaml"))
            .arg("--dry-run")
            .arg("--out")
            .arg(project.path("out"));
        project.finish(command.args(flags).env_remove("STACKQUAKE_ALLOW_ACCOUNT"))
    };
    let ran = dry_run(&["--cloud", "aws"]);
    assert_eq!(ran.code, 3);
    assert!(
        ran.text
            .contains("would make: ecr Repository PREFIX in us-east-1")
            && ran.text.contains("refused: shield:CreateSubscription")
    );
    let policy: Value =
        serde_json::from_slice(&std::fs::read(project.path("out/stackquake-policy.json")).unwrap())
            .unwrap();
    let allows = |action: &str| {
        policy["Statement"][0]["Action"]
            .as_array()
            .unwrap()
            .contains(&json!(action))
    };
    assert!(
        [
            "ecr:CreateRepository",
            "ecr:DeleteRepository",
            "sts:GetCallerIdentity"
        ]
        .into_iter()
        .all(allows)
    );
    assert!(
        !["shield:CreateSubscription", "iam:CreateUser", "*"]
            .into_iter()
            .any(allows)
    );
    assert_eq!(dry_run(&["--filter", "allowed"]).code, 0);
}

#[test]
fn a_buckets_own_tags_do_not_wipe_the_runs() {
    let aws = StandIn::start();
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: 'resource "aws_s3_bucket" "b" { bucket = var.prefix }'
    steps:
      - apply
      - cloud: { call: "s3:PutBucketTagging", params: { Bucket: "{{ prefix }}", Tagging: { TagSet: [{ Key: a, Value: b }] } }, keep: true }
      - assert: { cloud: "s3:GetBucketTagging", params: { Bucket: "{{ prefix }}" }, path: TagSet, equals: [{ Key: a, Value: b }] }
      - cloud: { call: "s3:DeleteBucketTagging", params: { Bucket: "{{ prefix }}" }, keep: true }"#,
    );
    for write in [2, 3] {
        aws.kill(
            &project,
            &format!("AKIAREAL{write}"),
            write,
            "after",
            &["--run-tag", "lost"],
        );
        assert_eq!(aws.holding("Bucket sq-").len(), 1);
        assert_eq!(
            (
                aws.sweep(&Project::new(), &["--tag", "lost", "--yes"]).code,
                aws.holding("sq-")
            ),
            (0, vec![])
        );
    }
}

#[test]
fn a_secure_parameter_of_another_is_withheld_however_it_is_read() {
    let aws = StandIn::start();
    for (name, kind, value) in [
        ("/team/db", "SecureString", "planted-theirs"),
        ("/open/size", "String", "small"),
    ] {
        aws.behind_in_ssm(
            "PutParameter",
            &json!({ "Name": name, "Type": kind, "Value": value }),
        );
    }
    let project = Project::with(
        r#"
x-empty: &empty 'resource "terraform_data" "d" {}'
cases:
  - { name: by-name, terraform: 'data "aws_ssm_parameter" "p" { name = "/team/db" }' }
  - { name: by-path, terraform: 'data "aws_ssm_parameters_by_path" "p" { path = "/team" }' }
  - name: several
    terraform: *empty
    steps: [apply, cloud: { call: "ssm:GetParameters", params: { Names: [/open/size, /team/db], WithDecryption: true } }]
  - name: history
    terraform: *empty
    steps: [apply, cloud: { call: "ssm:GetParameterHistory", params: { Name: /team/db, WithDecryption: true } }]
  - name: own-and-plain
    terraform: |
      resource "aws_ssm_parameter" "own" {
        name  = "/team/fixed"
        type  = "SecureString"
        value = "planted-own"
      }
      data "aws_ssm_parameter" "own" { name = aws_ssm_parameter.own.id }
      data "aws_ssm_parameter" "plain" { name = "/open/size" }
"#,
    );
    let ran = aws.run(&project, &["--jobs", "1"]);
    assert_eq!(
        ran.verdicts(),
        [
            "inconclusive",
            "inconclusive",
            "inconclusive",
            "inconclusive",
            "pass"
        ]
    );
    for case in &ran.results["cases"].as_array().unwrap()[..4] {
        assert!(
            case["reasons"]
                .to_string()
                .contains("a secret of `/team/db`"),
            "{}",
            case["reasons"]
        );
    }
    assert!(!project.stored().contains("planted-theirs"));
    assert_eq!(
        aws.run(
            &project,
            &["--filter", "by-name", "--allow-object", "/team/db"]
        )
        .code,
        0
    );
}

#[test]
fn a_resource_that_takes_over_the_attachments_of_others_is_no_finding_against_the_provider() {
    let aws = StandIn::start();
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: |
      resource "aws_iam_user" "u" { name = var.prefix }
      resource "aws_iam_policy_attachment" "a" {
        name       = var.prefix
        users      = [aws_iam_user.u.name]
        policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
      }"#,
    );
    assert_eq!(aws.run(&project, &[]).verdicts(), ["pass"]);
    let user = ("UserName", "theirs");
    let policy = ("PolicyArn", "arn:aws:iam::aws:policy/ReadOnlyAccess");
    aws.behind("iam", &[("Action", "CreateUser"), user]);
    aws.behind("iam", &[("Action", "AttachUserPolicy"), user, policy]);
    let ran = aws.run(&project, &[]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"]));
    assert!(ran.text.contains("did not make `theirs`"));
    for finding in ran.results["cases"][0]["findings"].as_array().unwrap() {
        assert_eq!(finding["blame"], "sandbox");
    }
    assert!(
        aws.behind("iam", &[("Action", "ListAttachedUserPolicies"), user])
            .contains("ReadOnlyAccess")
    );
}

const VERSIONED_BUCKET: &str = r#"
cases:
  - name: a
    terraform: |
      resource "aws_s3_bucket" "b" { bucket = var.prefix }
      resource "aws_s3_bucket_versioning" "v" {
        bucket = aws_s3_bucket.b.id
        versioning_configuration { status = "Enabled" }
      }
      resource "aws_s3_object" "o" {
        bucket  = aws_s3_bucket_versioning.v.id
        key     = "log-20260102"
        content = "text"
      }"#;

#[test]
fn the_versions_in_a_bucket_of_the_case_are_its_own() {
    let aws = StandIn::start();
    let ran = aws.run(&Project::with(VERSIONED_BUCKET), &[]);
    assert_eq!(ran.verdicts(), ["pass"]);
    assert_eq!(aws.holding("sq-"), [""; 0]);
}

#[test]
fn the_policy_of_a_dry_run_allows_the_tag_that_the_guard_adds() {
    let project = Project::with(VERSIONED_BUCKET);
    let ran = project.run(&["--dry-run"]);
    assert_eq!(ran.code, 0);
    assert!(!ran.text.contains("no IAM action is known"));
    let policy = std::fs::read_to_string(project.path("out/stackquake-policy.json")).unwrap();
    for action in [
        "s3:CreateBucket",
        "s3:TagResource",
        "s3:ListBucket",
        "s3:DeleteObjectVersion",
    ] {
        assert!(policy.contains(&format!("\"{action}\"")), "{action}");
    }
}
