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
    assert_eq!((ran.code, ran.verdicts(), aws.writes()), (3, vec!["inconclusive"; 7], 0));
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
        assert!(case["reasons"][0].as_str().unwrap().contains(reason), "{}", case["reasons"]);
    }
}

#[test]
fn ordinary_programs_pass_and_leave_nothing() {
    let (aws, project) = (StandIn::start(), Project::new());
    aws.plant_bystanders();
    let before = aws.contents();
    let mut command = project.command("tests/e2e/suites/undoable.yaml", &["--cloud", "aws", "--jobs", "8"]);
    let ran = project.finish(aws.as_user(&mut command, &project));
    assert!(ran.code == 0 && ran.verdicts().iter().all(|it| *it == "pass"));
    let held: Vec<_> = aws.holding("sq-").into_iter().filter(|line| !line.contains("bystander")).collect();
    assert_eq!((held, aws.contents()), (vec![], before));
    // A rehearsal in the account would have made it twice.
    assert_eq!(aws.calls().iter().filter(|call| call["action"] == "CreateDatabase").count(), 1);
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
        ran.text.contains("would make: ecr Repository PREFIX in us-east-1")
            && ran.text.contains("refused: shield:CreateSubscription")
    );
    let policy: Value =
        serde_json::from_slice(&std::fs::read(project.path("out/stackquake-policy.json")).unwrap()).unwrap();
    let allows = |action: &str| policy["Statement"][0]["Action"].as_array().unwrap().contains(&json!(action));
    assert!(
        ["ecr:CreateRepository", "ecr:DeleteRepository", "sts:GetCallerIdentity"].into_iter().all(allows)
    );
    assert!(!["shield:CreateSubscription", "iam:CreateUser", "*"].into_iter().any(allows));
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
        aws.kill(&project, &format!("AKIAREAL{write}"), write, "after", &["--run-tag", "lost"]);
        assert_eq!(aws.holding("Bucket sq-").len(), 1);
        assert_eq!(
            (aws.sweep(&Project::new(), &["--tag", "lost", "--yes"]).code, aws.holding("sq-")),
            (0, vec![])
        );
    }
}
