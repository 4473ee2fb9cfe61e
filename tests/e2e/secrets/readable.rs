//! Keeping secrets out leaves verdicts as they were, and reports that can be understood.

use super::outputs::Outputs;
use crate::support::Project;

#[test]
fn a_finding_on_a_database_with_a_password_can_be_understood() {
    let case = |name: &str, variable: &str, password: &str| {
        format!(
            r#"
  - name: {name}
    terraform: |
      {variable}
      resource "aws_db_instance" "orders" {{
        identifier          = "${{var.prefix}}-kumquat"
        engine              = "postgres"
        instance_class      = "db.t3.micro"
        allocated_storage   = 20
        username            = "shopkeeper"
        password            = {password}
        skip_final_snapshot = true
      }}
    steps: [apply: {{ faults: [{{ call: rds:CreateDBInstance, do: drop-response }}] }}]"#
        )
    };
    let given = case(
        "given",
        r#"variable "db_password" { sensitive = true }"#,
        "var.db_password",
    );
    let literal = case("literal", "", r#""Zq-Literal-9Qz""#);
    let project = Project::with(&format!("cases:{given}{literal}\n"));
    let ran = project.run(&[
        "--var=db_password=ZqGiven7Qz",
        "--markdown",
        &project.path("out/run.md").to_string_lossy(),
    ]);
    let outputs = Outputs::of(&project, &ran.text);
    outputs.assert_free_of(&["ZqGiven7Qz", "Zq-Literal-9Qz"]);
    let [given, literal] = [0, 1].map(|at| &ran.results["cases"][at]);
    assert_eq!(
        given["findings"][0]["signature"],
        literal["findings"][0]["signature"]
    );
    for case in [given, literal] {
        // The witness quotes the request, in which the password is rightly masked.
        let mut finding = case["findings"][0].clone();
        let witness = finding["witness"].take().to_string();
        assert!(witness.contains("-kumquat"), "{witness}");
        let finding = finding.to_string();
        for words in [
            "orphan",
            "aws_db_instance.orders",
            "-kumquat",
            "rds:CreateDBInstance",
            "DBInstanceAlreadyExists",
        ] {
            assert!(finding.contains(words), "{words} in {finding}");
        }
        assert!(!finding.contains("<secret"), "{finding}");
    }
    let history = outputs.named("literal.terraform/history.jsonl");
    assert!(history.contains(r#""DBInstanceClass":"db.t3.micro""#));
    assert!(history.contains(r#""MasterUsername":"shopkeeper""#));

    // The case whose password was made up is quoted whole, and runs as it is quoted.
    let history =
        std::fs::read_to_string(project.path("out").join(given["history"].as_str().unwrap()))
            .unwrap();
    let header: serde_json::Value = serde_json::from_str(history.lines().next().unwrap()).unwrap();
    let quoted = Project::with(header["case"]["reproduction"]["suite"].as_str().unwrap());
    assert_eq!(
        quoted.run(&[]).results["cases"][0]["findings"][0]["signature"],
        given["findings"][0]["signature"]
    );
}

#[test]
fn a_finding_on_a_vault_secret_can_be_understood() {
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: |
      resource "vault_mount" "store" {
        path = var.prefix
        type = "kv"
      }
      resource "vault_generic_secret" "db" {
        path      = "${vault_mount.store.path}/kumquat"
        data_json = jsonencode({ password = "ZqVaultQz", pin = 7391468201, state = "failed" })
      }
    steps:
      - apply
      - plan: { faults: [{ call: "vault:GET /v1/{path}", do: error, code: BadRequest, status: 400, message: the read failed, times: all }], expect: success }
    settle: false
"#,
    );
    let ran = project.run(&[]);
    let outputs = Outputs::of(&project, &ran.text);
    outputs.assert_free_of(&["ZqVaultQz", "7391468201"]);
    let finding = ran.finding().to_string();
    for words in [
        "vault_generic_secret.db",
        "/kumquat",
        "Code: 400",
        "the read failed",
    ] {
        assert!(finding.contains(words), "{words} in {finding}");
    }
    assert!(
        outputs
            .named("history.jsonl")
            .contains(r#""pin":"<secret "#)
    );
}

#[test]
fn a_secret_that_is_an_ordinary_word_leaves_errors_and_the_names_of_operations_whole() {
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: |
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { a = sensitive("Create"), b = sensitive("failed") }
      }
    steps:
      - apply
      - apply:
          terraform: 'resource "aws_iam_group" "g" { name = var.prefix }'
          faults: [{ call: iam:CreateGroup, do: error, code: InvalidInput, message: the check failed again }]
          expect: success
    settle: false
"#,
    );
    let ran = project.run(&[]);
    assert!(ran.text.contains("iam:CreateGroup"));
    assert!(ran.text.contains("the check failed again"));
    assert!(!project.stored().contains(r#""Value":"failed""#));
}

#[test]
fn the_labels_of_a_kubernetes_secret_are_not_secrets() {
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: |
      resource "kubernetes_secret_v1" "release" {
        metadata {
          name   = var.prefix
          labels = { status = "failed", owner = "kumquat" }
        }
        data = { key = "ZqClusterQz" }
      }
    steps:
      - apply: { faults: [{ call: "kubernetes:POST */secrets", do: error, code: Forbidden, status: 403, message: kumquat has failed }], expect: success }
    settle: false
"#,
    );
    let ran = project.run(&[]);
    let outputs = Outputs::of(&project, &ran.text);
    outputs.assert_free_of(&["ZqClusterQz"]);
    assert!(ran.text.contains("kumquat has failed"));
    assert!(outputs.has(r#""status":"failed""#));
}

#[test]
fn a_made_up_value_that_the_program_refuses_decides_no_verdict() {
    let project = Project::with(
        r#"
cases:
  - name: a
    terraform: |
      variable "key" {
        sensitive = true
        validation {
          condition     = md5(var.key) == "MD5"
          error_message = "This is not the key."
        }
      }
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { key = sha1(var.key) }
      }
"#
        .replace(
            "MD5",
            &hex::encode(<md5::Md5 as md5::Digest>::digest("ZqOnlyThisQz")),
        )
        .as_str(),
    );
    let ran = project.run(&["--var=key=ZqOnlyThisQz"]);
    assert_eq!(ran.verdicts(), ["pass"]);
    Outputs::of(&project, &ran.text).assert_free_of(&["ZqOnlyThisQz"]);
}
