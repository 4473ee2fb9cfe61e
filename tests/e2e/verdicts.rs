//! Verdicts, exit codes and stored results.

use serde_json::json;

use crate::support::{Project, USER, installed, stackquake};

#[test]
fn a_lost_answer_to_create_vpc_is_an_orphan_although_apply_succeeds() {
    let project = Project::with(
        "cases:
          - name: lost
            terraform: 'resource \"aws_vpc\" \"main\" { cidr_block = \"10.0.0.0/16\" }'
            steps: [apply: { faults: [{ call: ec2:CreateVpc, do: drop-response }], expect: success }]",
    );
    let junit = project.path("junit.xml");
    let ran = project.run(&["--junit", junit.to_str().unwrap()]);
    assert_eq!((ran.code, ran.verdicts()), (1, vec!["fail"]));
    let (case, finding) = (&ran.results["cases"][0], ran.finding());
    assert_eq!(
        json!([
            ran.results["format"],
            case["suite"],
            case["name"],
            case["engine"],
            case["providers"]
        ]),
        json!([1, "suite", "lost", "terraform", {"aws": "6.46.0"}])
    );
    assert_eq!(
        json!([
            finding["kind"],
            finding["blame"],
            finding["resource"],
            finding["fault"]
        ]),
        json!(["orphan", "api", "aws_vpc.main", {"call": "ec2:CreateVpc", "do": "drop-response"}])
    );
    assert_eq!(finding["consequences"][0]["kind"], "leak");
    assert_eq!(case["binaries"][1]["sha256"].as_str().unwrap().len(), 64);
    assert!(ran.text.contains("<- fault, ") && ran.text.contains("rerun: stackquake run "));
    let junit = std::fs::read_to_string(junit).unwrap();
    assert!(
        junit.contains(r#"failures="1""#) && junit.contains(r#"type="orphan""#),
        "{junit}"
    );

    let again = project.finish(stackquake().arg("report").arg(project.path("out")));
    assert_eq!(
        (again.code, again.text.lines().nth(1)),
        (1, ran.text.lines().nth(1))
    );
}

#[test]
fn report_5_fails_before_its_fix_and_passes_after_it_while_its_control_always_passes() {
    let run = |version: &str| {
        let project = Project::new();
        let flags = [
            "--provider",
            version,
            "--engine",
            "terraform",
            "--filter",
            "password-",
        ];
        project
            .finish(&mut project.command("suites/reported/5-login-profile-replaced.yaml", &flags))
    };
    let (bad, good) = (run("aws=5.45.0"), run("aws=5.46.0"));
    assert_eq!((bad.code, bad.verdicts()), (1, vec!["fail", "pass"]));
    assert_eq!((good.code, good.verdicts()), (0, vec!["pass", "pass"]));
    assert_eq!(bad.finding()["kind"], "unstable-plan");
    assert_eq!(
        bad.finding()["fault"],
        json!({"call": "iam:UpdateLoginProfile", "do": "cloud"})
    );
}

#[test]
fn what_was_not_tested_is_inconclusive() {
    let ran = Project::with(&format!(
        "cases:
          - {{ name: idle, terraform: &user {USER}, steps: [apply: {{ faults: [{{ call: iam:CreateRole, do: deny }}] }}] }}
          - {{ name: invalid, terraform: 'resource \"aws_iam_user\" \"u\" {{}}' }}
          - {{ name: refused, terraform: *user, steps: [apply, cloud: {{ call: iam:DeleteRole, params: {{ RoleName: x }} }}] }}"
    ))
    .run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"; 3]));
    assert!(ran.text.contains("never fired"));
}

#[test]
fn a_known_bug_that_no_longer_shows_fails() {
    let ran = Project::with(&format!(
        "cases: [{{ name: a, terraform: {USER}, known: [orphan] }}]"
    ))
    .run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (1, vec!["fail"]));
    assert!(ran.text.contains("looks fixed"));
}

#[test]
fn strict_makes_skipped_cases_and_unchecked_resources_inconclusive() {
    let project = Project::with(&format!(
        "cases:
          - {{ name: unseen, terraform: 'resource \"aws_iam_account_alias\" \"a\" {{ account_alias = var.prefix }}' }}
          - {{ name: skipped, terraform: {USER}, requires: {{ providers: [awscc] }} }}"
    ));
    let (lenient, strict) = (
        project.run(&["--no-learning"]),
        project.run(&["--no-learning", "--strict"]),
    );
    assert_eq!(
        (lenient.code, lenient.verdicts()),
        (0, vec!["pass", "skipped"])
    );
    assert_eq!(
        lenient.results["cases"][0]["unchecked"],
        json!(["aws_iam_account_alias.a"])
    );
    assert_eq!(
        (strict.code, strict.verdicts()),
        (3, vec!["inconclusive"; 2])
    );
}

#[test]
fn a_users_own_engine_and_provider_are_run_and_recorded() {
    let (engine, provider) = (installed("opentofu"), installed("aws=5.46.0"));
    let flags = [
        format!("--engine=opentofu={}", engine.display()),
        format!("--provider=aws={}", provider.display()),
    ];
    let ran = Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]"))
        .run(&[&flags[0], &flags[1]]);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"]));
    let case = &ran.results["cases"][0];
    assert_eq!(
        (&case["engine"], &case["providers"]["aws"]),
        (&json!("opentofu"), &json!(provider))
    );
}

#[test]
fn a_first_apply_that_fails_is_a_failure_only_if_the_suite_expected_success() {
    let ran = Project::with(
        r#"cases:
          - { name: expected, terraform: &bad 'resource "aws_iam_user" "u" { name = "no spaces" }', steps: [apply: { expect: success }] }
          - { name: unsaid, terraform: *bad }"#,
    )
    .run(&[]);
    assert_eq!(ran.verdicts(), ["fail", "inconclusive"]);
    assert_eq!(ran.finding()["kind"], "expectation");
}

#[test]
fn a_drift_that_is_noticed_does_not_hide_one_that_is_not() {
    let ran = Project::with(
        r#"
x-program: &program |
  resource "aws_s3_bucket" "b" { bucket = var.prefix }
  resource "aws_s3_object" "o" {
    bucket       = aws_s3_bucket.b.id
    key          = "note"
    content      = "mine"
    content_type = "text/plain"
  }
  resource "aws_iam_user" "u" {
    name = var.prefix
    tags = { team = "red" }
  }
x-retag: &retag { cloud: { call: "iam:TagUser", params: { UserName: "{{ prefix }}", Tags: [{ Key: team, Value: blue }] } } }
cases:
  - name: overwritten
    terraform: *program
    steps:
      - apply
      - cloud: { call: "s3:PutObject", params: { Bucket: "{{ prefix }}", Key: note, Body: theirs, ContentType: text/plain } }
      - *retag
  - name: deleted
    terraform: *program
    steps: [apply, cloud: { call: "s3:DeleteObject", params: { Bucket: "{{ prefix }}", Key: note } }, *retag]
"#,
    )
    .run(&[]);
    assert_eq!(ran.verdicts(), ["fail", "pass"]);
    assert_eq!(
        ran.finding()["signature"],
        "aws_s3_object/missed-drift/drift/out-of-band/s3:PutObject changed=Body"
    );
}

#[test]
fn a_secret_output_that_changes_is_a_change_under_either_engine() {
    let ran = Project::with(
        r#"
cases:
  - name: secret-output
    terraform: |
      output "token" {
        value     = "planted-${var.serial}"
        sensitive = true
      }
    pulumi: |
      import pulumi
      pulumi.export("token", {"inner": pulumi.Output.secret("planted-" + pulumi.Config().require("serial"))})
    steps:
      - apply: { vars: { serial: first } }
      - plan: { expect: empty }
      - plan: { vars: { serial: second }, expect: changes }
    settle: false
"#,
    )
    .run(&["--engine=terraform", "--engine=pulumi"]);
    assert_eq!(ran.verdicts(), ["pass", "pass"]);
}

#[test]
fn an_only_that_names_no_resource_is_no_pass() {
    let suite = format!("cases: [{{ name: a, only: [aws_iam_user.typo], terraform: {USER} }}]");
    let ran = Project::with(&suite).run(&[]);
    assert_eq!(ran.verdicts(), ["inconclusive"]);
    assert!(ran.text.contains("`only` names aws_iam_user.typo"));
}
