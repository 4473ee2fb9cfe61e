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
        "drop-response",
        "### Expected",
        "why provider",
        "answer dropped",
        "### The calls that show it",
        "internal/service/iam/user.go:",
    ];
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");
    assert!(!report.contains("with the engine alone"), "{report}");
    assert!(std::fs::read_to_string(markdown).unwrap().contains(&report));
    let suite = block(&report, "yaml");
    assert_eq!(
        Project::with(suite).run(&[]).finding()["signature"],
        ran.finding()["signature"]
    );
}

/// The text of the first fenced block in this language.
fn block<'a>(report: &'a str, language: &str) -> &'a str {
    let (_, rest) = report.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

/// The provider drops an empty element, so every plan adds it again.
#[test]
fn a_bug_that_needs_no_fault_comes_with_its_values_plain_files_and_a_go_test_that_fails() {
    let project = Project::with(
        r#"
cases:
  - name: emptied
    terraform: |
      resource "aws_vpc_dhcp_options" "it" { ntp_servers = ["10.0.0.1"] }
    steps:
      - apply
      - apply: { edit: { resource: aws_vpc_dhcp_options.it, set: { ntp_servers: '["10.0.0.1", ""]' } } }
"#,
    );
    let ran = project.run(&[]);
    let site = &ran.finding()["site"];
    assert_eq!(site["file"], "internal/service/ec2/vpc_dhcp_options.go");
    let folder = "out/findings/01-unstable-plan-aws_vpc_dhcp_options";
    let report = std::fs::read_to_string(project.path(&format!("{folder}.md"))).unwrap();
    assert!(report.contains(r#"["10.0.0.1", ""]"#), "{report}");
    assert!(report.contains("planned: ntp_servers"), "{report}");

    let plain = project.path(&format!("{folder}/2"));
    let again = Project::with(&format!(
        "cases: [{{ name: plain, terraform: {{ dir: {} }} }}]",
        plain.display()
    ));
    assert_eq!(again.run(&[]).finding()["kind"], "unstable-plan");

    let test = block(&report, "go");
    let checkout = Project::new();
    checkout.write(
        "go.mod",
        "module example.test/terraform-provider-aws\n\nrequire github.com/hashicorp/terraform-plugin-testing v1.7.0\n",
    );
    checkout.write("internal/provider/bug_test.go", test);
    let control = test.replace(r#", """#, "").replace("repro1", "control");
    checkout.write("internal/provider/control_test.go", &control);
    let helper =
        "package provider\n\nimport \"testing\"\n\nfunc testAccPreCheck(t *testing.T) {}\n";
    checkout.write("internal/provider/provider_test.go", helper);
    let mut command = checkout.command(checkout.path(""), &["--provider=aws=6.46.0"]);
    assert_eq!(checkout.finish(&mut command).verdicts(), ["fail", "pass"]);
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

#[test]
fn only_the_bugs_reproduction_is_blocking_and_it_runs_elsewhere_whatever_a_variable_holds() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        "variable \"motto\" {}\n\
         resource \"aws_ssm_parameter\" \"it\" {\n  name = \"motto\"\n  type = \"String\"\n  insecure_value = \"a\"\n  description = var.motto\n}\n",
    );
    let flags = [
        "--var=motto={{ y }}",
        "--no-confirm",
        "--filter=*create/*/PutParameter/answer-lost::*",
        "--filter=*create/*/GetParameter-*/stale::*",
    ];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    assert_eq!(
        ran.results["explore"]["findings"].as_array().unwrap().len(),
        2
    );

    let other = Project::new();
    let moved = other.path("my reproductions");
    std::fs::rename(project.path("out/repro"), &moved).unwrap();
    drop(project);
    let again = other.finish(&mut other.command(&moved, &["--tag=blocking"]));
    assert_eq!(again.verdicts(), ["fail"]);
    assert_eq!(again.finding()["kind"], "orphan");
    assert!(other.stored().contains(r#""Description":"{{ y }}""#));
    let rerun = again.results["cases"][0]["rerun"].as_str().unwrap();
    assert!(rerun.contains(&format!("'{}/", moved.display())), "{rerun}");
}
