//! The files that a run writes for others to read.

use crate::support::{Project, USER};

#[test]
fn the_report_on_a_finding_stands_alone_and_junit_is_valid_whatever_a_case_is_named() {
    let steps = "[apply: { faults: [{ call: iam:CreateUser, do: drop-response }] }]";
    let project = Project::with(&format!(
        "cases: [{{ name: \"a\\uffff\", terraform: {USER}, steps: {steps} }}]"
    ));
    let [junit, markdown] = ["junit.xml", "run.md"].map(|name| project.path(name));
    let ran = project.run(&[
        "--junit",
        junit.to_str().unwrap(),
        "--markdown",
        markdown.to_str().unwrap(),
    ]);
    roxmltree::Document::parse(&std::fs::read_to_string(junit).unwrap()).unwrap();

    let report =
        std::fs::read_to_string(project.path("out/findings/01-orphan-aws_iam_user.md")).unwrap();
    let parts = [
        "on an emulator",
        "aws 6.46.0",
        "```hcl\nresource",
        "1. apply, with `drop-response`",
        "### Expected",
        "why provider",
        "answer dropped",
    ];
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");
    assert!(std::fs::read_to_string(markdown).unwrap().contains(&report));
    let suite = report
        .split("```yaml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    assert_eq!(
        Project::with(suite).run(&[]).finding()["signature"],
        ran.finding()["signature"]
    );
}

#[test]
fn explore_learns_a_type_before_it_is_strict_and_counts_only_its_trials() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"resource "aws_ecr_repository" "it" { name = "app" }"#,
    );
    let ran = project.finish(&mut project.explore(
        project.path("program"),
        &["--strict", "--filter=CreateRepository/throttled"],
    ));
    assert!(ran.code == 0 && ran.text.contains("\n1 trial in "));
}

#[test]
fn a_gap_in_the_sandbox_is_not_taken_for_the_guard() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"resource "aws_guardduty_invite_accepter" "it" {
  detector_id       = "0123456789abcdef0123456789abcdef"
  master_account_id = "123456789012"
}"#,
    );
    let ran = project.finish(&mut project.explore(project.path("program"), &[]));
    assert!(
        ran.code == 3
            && ran.text.contains("the sandbox cannot run it")
            && !ran.text.contains("the guard ")
    );
}
