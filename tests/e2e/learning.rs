//! Types that the catalog lacks, on services that the emulator has and on those that it lacks.

use serde_json::{Value, json};

use crate::support::Project;

#[test]
fn made_up_ids_keys_of_several_parts_parts_of_an_object_and_settings_are_all_checked() {
    let project = Project::with("cases: [{ name: a, terraform: { dir: program } }]");
    // The folder makes the program a new one, whatever earlier runs have cached.
    let program = r#"
resource "aws_route53_zone" "z" { name = "example.test" }
resource "aws_dynamodb_table" "t" {
  name         = var.prefix
  hash_key     = "k"
  billing_mode = "PAY_PER_REQUEST"
  attribute {
    name = "k"
    type = "S"
  }
}
resource "aws_dynamodb_table_item" "i" {
  table_name = aws_dynamodb_table.t.name
  hash_key   = "k"
  item       = jsonencode({ k = { S = "one" } })
}
resource "aws_secretsmanager_secret" "s" { name = var.prefix }
resource "aws_secretsmanager_secret_version" "v" {
  secret_id     = aws_secretsmanager_secret.s.id
  secret_string = "planted-secret"
}
resource "aws_iam_account_password_policy" "p" { minimum_password_length = 12 }
resource "aws_ebs_encryption_by_default" "e" {}
"#;
    project.write(
        "program/main.tf",
        &format!("# {}{program}", project.path("").display()),
    );
    let first = project.run(&["--strict"]);
    assert!(first.code == 0 && first.text.contains("rehearsing suite::a to learn"));
    assert!(!project.stored().contains("planted-secret"));
    let again = project.run(&["--strict"]);
    assert!(again.code == 0 && !again.text.contains("rehearsing"));
}

#[test]
fn a_learnt_type_of_a_modelled_service_has_mismatch_and_orphan_and_its_control_has_neither() {
    let ran = Project::with(r#"
x-program: &program |
  resource "aws_appconfig_deployment_strategy" "it" {
    name                           = var.prefix
    description                    = "as written"
    deployment_duration_in_minutes = 3
    growth_factor                  = 10
    replicate_to                   = "NONE"
  }
cases:
  - { name: control, terraform: *program }
  - name: misread
    terraform: *program
    steps: [apply, refresh: { faults: [{ call: appconfig:GetDeploymentStrategy, do: edit, set: { Description: other }, times: all }] }]
  - name: lost
    terraform: *program
    steps: [apply: { faults: [{ call: appconfig:CreateDeploymentStrategy, do: kill }] }, recover]
"#).run(&[]);
    let cases = ran.results["cases"].as_array().unwrap();
    let found: Value = cases
        .iter()
        .map(|case| json!([case["findings"][0]["kind"], case["modelled"]]))
        .collect();
    assert_eq!(
        found,
        json!([
            [null, ["appconfig"]],
            ["mismatch", ["appconfig"]],
            ["orphan", ["appconfig"]]
        ])
    );
    let coverage = &ran.results["coverage"]["types"]["aws_appconfig_deployment_strategy"];
    assert_eq!(
        json!([
            coverage["reached"],
            coverage["checked"],
            coverage["modelled"]
        ]),
        json!([true, true, true])
    );
}

const ADDED_LATER: &str = r#"
x-swallowed: &swallowed { destroy: { faults: [{ call: "ecr:DeleteRepository", do: error, code: RepositoryNotFoundException }] } }
x-counted: &counted |
  resource "aws_ecr_repository" "r" {
    count = var.repositories
    name  = var.prefix
  }
cases:
  - name: by-program
    terraform: 'resource "aws_iam_user" "u" { name = var.prefix }'
    steps: [apply, apply: { terraform: 'resource "aws_ecr_repository" "r" { name = var.prefix }' }, *swallowed]
  - name: by-variable
    terraform: *counted
    steps: [apply: { vars: { repositories: 0 } }, apply: { vars: { repositories: 1 } }, *swallowed]
  - name: control
    terraform: *counted
    steps:
      - apply: { vars: { repositories: 0 } }
      - apply: { vars: { repositories: 1 } }
      - destroy: { faults: [{ call: "ecr:DeleteRepository", do: throttle }] }
"#;

#[test]
fn a_type_that_a_later_step_adds_is_learnt() {
    let ran = Project::with(ADDED_LATER).run(&["--strict"]);
    assert_eq!(ran.verdicts(), ["fail", "fail", "pass"]);
    assert_eq!(
        ran.finding()["signature"],
        "aws_ecr_repository/leak/destroy/not-found/ecr:DeleteRepository"
    );
}

#[test]
fn a_fault_whose_outcome_no_check_can_see_is_inconclusive() {
    let ran = Project::with(ADDED_LATER).run(&[
        "--no-learning",
        "--filter=by-variable",
        "--filter=control",
    ]);
    assert_eq!(ran.verdicts(), ["inconclusive", "pass"]);
    assert!(
        ran.text
            .contains("no check can see aws_ecr_repository.r[0]")
    );
}
