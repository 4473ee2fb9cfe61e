//! The trials of values: unknown ones, several edits at once, references, shared features, and coverage by argument.

use serde_json::json;

use crate::lifecycle::{bugs, explore, passed};
use crate::support::Project;

const TABLE: &str = r#"
resource "aws_dynamodb_table" "t" {
  name         = var.prefix
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"
  attribute {
    name = "pk"
    type = "S"
  }
}"#;

const RECORDER: &str = r#"
resource "aws_config_configuration_recorder" "r" {
  role_arn = "arn:aws:iam::123456789012:role/config"
  recording_group {
    all_supported = false
    exclusion_by_resource_types { resource_types = ["AWS::S3::Bucket"] }
    recording_strategy { use_only = "EXCLUSION_BY_RESOURCE_TYPES" }
  }
}"#;

#[test]
fn a_key_that_is_refused_while_it_is_unknown_is_a_bug_and_an_unknown_name_is_not() {
    let flags = [
        "--trials=value",
        "--filter=alone/hash_key",
        "--filter=alone/name",
        "--no-confirm",
    ];
    let (_project, ran) = explore(TABLE, &flags);
    let trials: Vec<_> = bugs(&ran).iter().map(|bug| &bug["trials"]).collect();
    assert_eq!(
        trials,
        [&json!([
            "value/aws_dynamodb_table.t/unknown-alone/hash_key"
        ])]
    );
    assert_eq!(
        passed(&ran),
        ["value/aws_dynamodb_table.t/unknown-alone/name"]
    );
}

/// 6.26.0 sends the removed blocks again, which 6.46.0 does not.
#[test]
fn a_bug_that_takes_three_edits_at_once_is_found_only_in_the_version_that_has_it() {
    let found = |provider: &str| {
        let (_project, ran) = explore(
            RECORDER,
            &[
                "--trials=change",
                "--filter=/switch/",
                "--no-confirm",
                provider,
            ],
        );
        bugs(&ran)
            .iter()
            .map(|bug| bug["kind"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(found("--provider=aws=6.26.0"), ["residue"]);
    assert!(found("--provider=aws=6.46.0").is_empty());
}

#[test]
fn a_type_gets_a_trial_of_each_feature_that_its_schema_has_and_its_arguments_are_accounted_for() {
    let program = r#"
        resource "aws_ssm_parameter" "p" {
          name  = var.prefix
          type  = "SecureString"
          value = "made-up-value"
        }"#;
    let (_project, ran) = explore(program, &["--trials=convention", "--no-confirm"]);
    let mut features: Vec<_> = passed(&ran)
        .iter()
        .map(|name| name.split('/').nth(2).unwrap())
        .collect();
    features.sort();
    assert_eq!(
        features,
        [
            "data-source",
            "default-tags",
            "ignored-tags",
            "moved",
            "region",
            "write-only"
        ]
    );

    let arguments = &ran.results["coverage"]["types"]["aws_ssm_parameter"]["arguments"];
    assert_eq!(
        arguments["type"],
        json!({ "set": true, "compared": true, "changed": false, "drifted": false })
    );
    assert_eq!(arguments["tags"]["changed"], true);
    assert_eq!(arguments["tier"]["set"], false);
}

#[test]
fn a_reference_is_changed_and_drifted_to_a_twin_and_a_block_is_repeated() {
    let program = r#"
        resource "aws_kms_key" "k" {}
        resource "aws_kms_alias" "a" {
          name          = "alias/${var.prefix}"
          target_key_id = aws_kms_key.k.id
        }
        resource "aws_db_parameter_group" "g" {
          name   = var.prefix
          family = "mysql8.0"
          parameter {
            name  = "max_connections"
            value = "50"
          }
        }"#;
    let flags = [
        "--trials=change,drift",
        "--filter=/reference/",
        "--filter=TargetKeyId",
        "--filter=add-second",
        "--no-confirm",
    ];
    let (_project, ran) = explore(program, &flags);
    let mut names = passed(&ran);
    names.retain(|name| !name.contains("/denied/"));
    names.sort();
    let expected = [
        "change/aws_db_parameter_group.g/add-second/parameter",
        "change/aws_kms_alias.a/reference/target_key_id",
        "drift/aws_kms_alias.a/UpdateAlias/TargetKeyId/changed",
    ];
    assert_eq!(names, expected);
}

#[test]
fn an_edit_changes_the_inputs_of_a_pulumi_program() {
    let project = Project::with(
        r#"
cases:
  - name: edited
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      aws.iam.User("it", name=pulumi.Config().require("prefix"), tags={"team": "red"})
    steps:
      - apply
      - apply: { edit: { resource: aws_iam_user.it, remove: tags, set: { path: '"/staff/"' } }, compare: true }
      - assert: { cloud: "iam:GetUser", params: { UserName: "{{ prefix }}" }, path: User.Path, equals: /staff/ }
      - assert: { calls: "iam:UntagUser", equals: 1 }
"#,
    );
    assert_eq!(project.run(&[]).verdicts(), ["pass"]);
}
