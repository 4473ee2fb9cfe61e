//! No secret reaches any output, however a run ends.

mod inputs;
mod outputs;
mod planted;
mod readable;

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::Project;

const SECRET_USER: &str = r#"
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { note = sensitive(join("-", ["planted", "secret"])) }
      }"#;

#[test]
fn secrets_are_not_stored() {
    let project = Project::new();
    let flags = ["--exact", "--filter", "refused-secret"];
    let ran = project.finish(&mut project.command("suites/regressions/live.yaml", &flags));
    assert_eq!(
        (ran.code, &ran.finding()["kind"]),
        (0, &json!("lost-update"))
    );
    let stored = project.stored();
    assert!(stored.contains("ssm:PutParameter") && !stored.contains("secret-number-"));
}

#[test]
fn a_secret_in_a_parameter_that_no_model_marks_is_not_stored() {
    let project = Project::with(
        r#"
cases:
  - name: a
    vars: { given: planted-by-variable }
    terraform: |
      variable "given" { sensitive = true }
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { a = var.given, b = sensitive(join("-", ["planted", "in", "state"])), c = "no-secret" }
      }
"#,
    );
    assert_eq!(project.run(&[]).code, 0);
    let stored = project.stored();
    assert!(stored.contains("no-secret") && !stored.contains("planted-"));
}

#[test]
fn a_secret_that_was_sent_and_never_saved_is_not_stored() {
    let case = |fault| {
        format!(
            "  - name: {fault}\n    settle: false\n    steps: [apply: {{ faults: [{{ call: iam:CreateUser, do: {fault} }}] }}]\n    terraform: |{SECRET_USER}\n"
        )
    };
    let project = Project::with(&format!(
        "cases:\n{}",
        ["drop-response", "kill"].map(case).concat()
    ));
    let ran = project.run(&[]);
    assert_eq!(ran.verdicts(), ["fail", "fail"]);
    assert!(
        project.stored().contains(r#""UserName":"sq-"#)
            && !(project.stored() + &ran.text).contains("planted-secret")
    );
}

#[test]
fn a_run_that_is_interrupted_or_killed_in_the_middle_of_an_apply_stores_no_secret_and_leaves_no_old_report()
 {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let steps = "[apply: { faults: [{ call: iam:CreateGroup, do: delay, by: 5m }] }]";
        let group = r#"resource "aws_iam_group" "g" { name = aws_iam_user.u.name }"#;
        let project = Project::with(&format!(
            "cases:\n  - name: a\n    steps: {steps}\n    terraform: |{SECRET_USER}\n      {group}\n"
        ));
        let (junit, markdown) = (
            project.write(
                "out/junit.xml",
                "\n<testsuites name=\"stackquake\">an earlier run",
            ),
            project.write("out/run.md", "# stackquake\n\n```\nan earlier run"),
        );
        // With no rehearsal, the first calls are those of the case itself.
        let mut command = project.command(
            project.path("suite.yaml"),
            &["--real-time", "--verbose", "--no-learning"],
        );
        let mut run = command
            .arg("--junit")
            .arg(junit)
            .arg("--markdown")
            .arg(markdown)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut calls = BufReader::new(run.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        assert!(calls.any(|line| line.contains("iam:GetUser")));

        let second = project.run(&[]);
        assert!(second.code == 2 && second.text.contains("another run is writing to"));

        kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
        let mut printed: String = calls.collect();
        run.stdout
            .take()
            .unwrap()
            .read_to_string(&mut printed)
            .unwrap();
        run.wait().unwrap();
        let stored = project.stored();
        assert_eq!(stored.contains("iam:CreateUser"), signal == Signal::SIGINT);
        assert!(
            !stored.contains("an earlier run") && !(stored + &printed).contains("planted-secret")
        );
    }
}

#[test]
fn explore_writes_no_secret_of_a_program_or_of_its_update() {
    let project = Project::new();
    project.write("program/terraform.tfvars", "note = \"planted-at-first\"\n");
    project.write(
        "program/main.tf",
        r#"variable "note" { sensitive = true }
resource "aws_iam_user" "u" {
  name = "app"
  tags = { note = var.note }
}"#,
    );
    let flags = [
        "--no-confirm",
        "--update-var=note=planted-later",
        "--filter=CreateUser/answer-lost",
        "--filter=TagUser/denied",
    ];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    assert!(
        ran.code == 1
            && project.stored().contains("iam:TagUser")
            && !(project.stored() + &ran.text).contains("planted-")
    );
}
