//! Terraform and OpenTofu as people have them.

use serde_json::json;

use crate::support::{Project, Ran};

const OLD: &str = "--engine=terraform=1.5.7";

fn folder(files: &[(&str, &str)]) -> Project {
    let project = Project::with("cases: [{ name: a, terraform: { dir: program } }]");
    files
        .iter()
        .for_each(|(name, text)| drop(project.write(&format!("program/{name}"), text)));
    project
}

fn choice(ran: &Ran, name: &str) -> serde_json::Value {
    let case = &ran.results["cases"][0];
    let used = case["binaries"]
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name)
        .unwrap();
    json!([case["verdict"], used["version"], case["chosen_by"][name]])
}

#[test]
fn an_engine_that_marks_no_sensitive_attribute_leaks_none() {
    let project = Project::with(
        r#"cases:
  - name: a
    terraform: |
      resource "random_password" "it" {
        length           = 12
        min_special      = 12
        override_special = "Q"
      }
      resource "aws_iam_user" "it" {
        name = var.prefix
        tags = { leaked = nonsensitive(random_password.it.result), plain = "WWWWWWWWWWWW" }
      }"#,
    );
    let ran = project.run(&[OLD]);
    let all = project.stored() + &ran.text;
    assert!(ran.code == 0 && all.contains("WWWWWWWWWWWW") && !all.contains("QQQQQQQQQQQQ"));
}

#[test]
fn required_version_chooses_the_engine_unless_a_flag_does() {
    let project = folder(&[(
        "main.tf",
        "terraform { required_version = \"1.5.7\" }\nresource \"terraform_data\" \"a\" {}",
    )]);
    assert_eq!(
        choice(&project.run(&[]), "terraform"),
        json!(["pass", "1.5.7", "constraint"])
    );
    assert_eq!(
        choice(&project.run(&["--engine=terraform=1.15.5"]), "terraform"),
        json!(["pass", "1.15.5", "flag"])
    );
    let ran = project.run(&["--engine=terraform=0.13.7"]);
    assert!(
        ran.code == 2
            && ran.text.contains("terraform 0.13.7 is too old")
            && ran.text.contains("1.1.0 or later")
    );
}

#[test]
fn a_lock_file_or_a_provider_block_chooses_the_provider_unless_a_flag_does() {
    let (program, lock) = (
        "resource \"null_resource\" \"a\" {}\n",
        "provider \"registry.terraform.io/hashicorp/null\" {\n  version = \"3.2.4\"\n}\n",
    );
    let project = folder(&[("main.tf", program), (".terraform.lock.hcl", lock)]);
    assert_eq!(
        choice(&project.run(&[]), "null"),
        json!(["pass", "3.2.4", "lock-file"])
    );
    assert_eq!(
        choice(&project.run(&["--provider=null=3.3.0"]), "null"),
        json!(["pass", "3.3.0", "flag"])
    );
    let old_style = folder(&[(
        "main.tf",
        &format!("provider \"null\" {{ version = \"= 3.2.4\" }}\n{program}"),
    )]);
    assert_eq!(
        choice(&old_style.run(&[]), "null"),
        json!(["pass", "3.2.4", "constraint"])
    );
    assert_eq!(
        choice(&folder(&[("main.tf", program)]).run(&[]), "null"),
        json!(["pass", "3.3.0", "default"])
    );
}

#[test]
fn a_program_in_utf_16_runs_and_one_in_another_encoding_is_named() {
    let (project, text) = (
        folder(&[("main.tf", "")]),
        "\u{feff}resource \"terraform_data\" \"a\" {}\r\n# é\r\n",
    );
    let file = project.path("program/main.tf");
    std::fs::write(
        &file,
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    assert_eq!(project.run(&[]).verdicts(), ["pass"]);
    std::fs::write(&file, b"\n# caf\xe9\n").unwrap();
    let ran = project.run(&[]);
    assert!(ran.code == 2 && ran.text.contains("not UTF-8") && ran.text.contains("main.tf:2"));
}

#[test]
fn retries_reach_every_configuration_of_the_provider() {
    let project = Project::with(
        r#"cases:
  - name: a
    retries: 2
    terraform: |
      provider "aws" { alias = "other" }
      resource "aws_iam_user" "it" {
        provider = aws.other
        name     = var.prefix
      }
    steps:
      - apply: { faults: [{ call: "iam:CreateUser", do: throttle, times: all }], expect: failure }
      - assert: { calls: "iam:CreateUser", equals: 2 }
    settle: false"#,
    );
    assert_eq!(project.run(&[]).verdicts(), ["pass"]);
}

#[test]
fn an_engine_with_no_lock_file_locks_its_state_in_a_table() {
    let project = Project::with(
        r#"cases:
  - name: a
    backend: s3
    terraform: resource "aws_iam_user" "it" { name = var.prefix }
    steps:
      - apply: { faults: [{ call: "iam:CreateUser", do: kill, when: before }] }
      - plan: { expect: { error: state lock } }
      - recover
      - apply"#,
    );
    let ran = project.run(&[OLD]);
    assert_eq!(ran.verdicts(), ["pass"], "{}", ran.text);
    assert!(project.stored().contains("dynamodb:PutItem") && !project.stored().contains(".tflock"));
}
