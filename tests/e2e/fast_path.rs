//! Speed must not change a verdict.

use crate::support::{Project, Ran, USER, essence, installed};

/// Returns the run on the fast path.
fn same_on_both_paths(suite: &str, flags: &[&str]) -> Ran {
    let (fast, plain) = (Project::new(), Project::new());
    let ran = fast.finish(&mut fast.command(suite, flags));
    let isolated = plain.finish(plain.command(suite, flags).arg("--isolated"));
    assert_eq!((ran.code, essence(&ran)), (0, essence(&isolated)));
    assert!(
        fast.stored().contains(r#"{"plugin-called""#)
            && !plain.stored().contains(r#"{"plugin-called""#)
    );
    ran
}

/// A kill, a lost answer, a race, a hang and drift. A plain case costs half a minute of CPU, so not all are run.
#[test]
fn reported_cases_give_the_same_findings_with_and_without_isolated() {
    let cases = [
        "::lost-create-response",
        "::killed-during-create",
        "::two-roles-one-name",
        "::conflict-for-ever",
        "::replaced-on",
    ];
    let flags: Vec<_> = cases
        .iter()
        .flat_map(|case| ["--filter", case])
        .chain(["--engine", "terraform"])
        .collect();
    assert_eq!(
        same_on_both_paths("suites/reported", &flags).verdicts(),
        ["known"; 5]
    );
}

#[test]
fn a_panic_is_seen_with_its_stack_and_a_killed_provider_is_no_panic() {
    let ran = same_on_both_paths("tests/suites/findings.yaml", &["--filter", "crash"]);
    assert_eq!(ran.verdicts(), ["known", "pass"]);
    assert!(
        ran.finding()["detail"]
            .as_str()
            .unwrap()
            .contains("internal/service/iam")
    );
}

#[test]
fn providers_from_3_to_6_run_warm_under_both_engines() {
    let mut suite = "cases:\n".to_owned();
    for version in ["3.31.0", "4.67.0", "5.45.0", "6.46.0"] {
        suite += &format!(
            "- {{ name: v{version}, providers: {{ aws: {version} }}, engines: [terraform, opentofu], terraform: {USER},
                 steps: [apply: {{ faults: [{{ call: iam:CreateUser, do: kill }}] }},
                         cloud: {{ call: iam:DeleteUser, params: {{ UserName: '{{{{ prefix }}}}' }} }}, apply],
                 known: orphan }}\n"
        );
    }
    let project = Project::with(&suite);
    let ran = project.run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["known"; 8]));
    for case in ran.results["cases"].as_array().unwrap() {
        let history =
            std::fs::read_to_string(project.path("out").join(case["history"].as_str().unwrap()))
                .unwrap();
        assert!(history.contains(r#""method":"ApplyResourceChange","type_name":"aws_iam_user""#));
    }
}

#[test]
fn no_configuration_account_or_fault_passes_from_one_case_to_the_next() {
    let ran = Project::with(
        r#"
x-plain: &plain
  terraform: 'resource "aws_cloudwatch_log_group" "g" { name = "fixed" }'
  steps:
    - apply
    - assert: { state: aws_cloudwatch_log_group.g.tags_all, equals: {} }
    - assert: { state: aws_cloudwatch_log_group.g.arn, matches: ":{{ region }}:{{ account }}:" }
    - assert: { calls: logs:CreateLogGroup, equals: 1 }
cases:
  - name: configured
    terraform: |
      provider "aws" {
        region = "eu-west-1"
        default_tags { tags = { leaked = "yes" } }
      }
      resource "aws_cloudwatch_log_group" "g" { name = "fixed" }
    steps:
      - apply: { faults: [{ call: logs:CreateLogGroup, do: throttle }], expect: success }
      - assert: { state: aws_cloudwatch_log_group.g.tags_all.leaked, equals: "yes" }
  - { name: plain, <<: *plain }
  - { name: plain-again, <<: *plain }
  - { name: elsewhere, region: ap-south-1, <<: *plain }
"#,
    )
    .run(&["--jobs", "1"]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"; 4]));
}

#[test]
fn aliases_take_the_plain_path_and_say_so() {
    let ran = Project::with(
        r#"
cases:
  - name: a
    terraform: |
      provider "aws" {
        alias  = "far"
        region = "eu-west-1"
      }
      resource "aws_vpc" "near" { cidr_block = "10.0.0.0/16" }
      resource "aws_vpc" "far" {
        provider   = aws.far
        cidr_block = "10.0.0.0/16"
      }
    steps:
      - apply
      - assert: { state: aws_vpc.near.arn, matches: us-east-1 }
      - assert: { state: aws_vpc.far.arn, matches: eu-west-1 }
"#,
    )
    .run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"]));
    assert!(ran.text.contains("aws runs on the plain, slower path"));
}

#[test]
fn a_rebuilt_provider_is_never_served_its_old_schema() {
    let project = Project::new();
    let build = project.path("terraform-provider-mine");
    for (provider, resource) in [("null", "null_resource"), ("time", "time_static")] {
        // Copied by another process, so that no thread of this one can fork while it is open for writing.
        assert!(
            std::process::Command::new("cp")
                .arg(installed(provider))
                .arg(&build)
                .status()
                .unwrap()
                .success()
        );
        let suite = format!(
            "cases: [{{ name: a, terraform: 'resource \"{resource}\" \"r\" {{ provider = mine }}' }}]"
        );
        std::fs::write(project.path("suite.yaml"), suite).unwrap();
        let ran = project.run(&["--provider", &format!("mine={}", build.display())]);
        assert!(ran.code == 0 && project.stored().contains(r#"{"plugin-called""#));
    }
}

#[test]
fn a_type_that_only_state_names_keeps_its_schema() {
    let ran = Project::with(&format!(
        "cases: [{{ name: a, terraform: {USER}, steps: [apply, apply: {{ terraform: 'locals {{}}' }},
                    assert: {{ calls: iam:DeleteUser, equals: 1 }}] }}]"
    ))
    .run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"]));
}

/// With a CA bundle, version 5 fails when it is configured a second time.
#[test]
fn a_provider_that_cannot_be_configured_twice_gets_a_fresh_process() {
    let project = Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]"));
    let wrapper = project.path("terraform-provider-aws");
    let script = format!(
        "#!/bin/sh\nAWS_CA_BUNDLE=$SSL_CERT_FILE exec '{}'\n",
        installed("aws=5.45.0").display()
    );
    std::fs::write(project.path("script"), script).unwrap();
    assert!(
        std::process::Command::new("install")
            .arg(project.path("script"))
            .arg(&wrapper)
            .status()
            .unwrap()
            .success()
    );
    let ran = project.run(&["--provider", &format!("aws={}", wrapper.display())]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"]));
}

/// The provider only renders a chart from a folder, and so reaches no cluster.
#[test]
fn a_provider_on_protocol_6_runs_warm() {
    let project = Project::with(
        r#"
cases:
  - name: a
    engines: [terraform, opentofu]
    providers: { helm: 3.1.1 }
    terraform: { dir: . }
    steps: [apply, assert: { output: rendered, matches: "name: {{ prefix }}" }]
"#,
    );
    let program = r#"
data "helm_template" "t" {
  name  = var.prefix
  chart = "./chart"
}
output "rendered" { value = data.helm_template.t.manifest }
"#;
    std::fs::create_dir_all(project.path("chart/templates")).unwrap();
    for (name, text) in [
        ("main.tf", program),
        (
            "chart/Chart.yaml",
            "{ apiVersion: v2, name: c, version: 1.0.0 }",
        ),
        (
            "chart/templates/a.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
        ),
    ] {
        std::fs::write(project.path(name), text).unwrap();
    }
    let ran = project.run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"; 2]));
    assert!(project.stored().contains(r#""method":"ConfigureProvider""#));
}
