//! A green run can be trusted: what `explore` leaves out, compares and reuses decides its exit code.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Project, Ran, installed, stackquake};

const GROUP: &str = "resource \"aws_iam_group\" \"it\" { name = \"g\" }\n";
const ONE_PASS: &str = "--filter=*CreateGroup/throttled";
/// Only 6.x knows a resource's own `region`.
const NEEDS_VERSION_6: &str =
    "resource \"aws_cloudwatch_log_group\" \"it\" {\n  name = \"g\"\n  region = \"us-east-1\"\n}\n";

fn with_program(text: &str) -> Project {
    let project = Project::new();
    project.write("program/main.tf", text);
    project
}

fn explore(project: &Project, flags: &[&str]) -> Ran {
    project.finish(&mut project.explore(project.path("program"), flags))
}

/// The kind of each distinct finding, and whether it is new.
fn novelties(ran: &Ran) -> Value {
    let findings = ran.results["explore"]["findings"].as_array().unwrap();
    findings
        .iter()
        .map(|finding| json!([finding["kind"], finding["new"]]))
        .collect()
}

/// Whether the last trial of a run was taken from an earlier one. A trial that runs again takes another time.
fn is_reused(earlier: &Ran, later: &Ran) -> bool {
    let seconds =
        |ran: &Ran| ran.results["cases"].as_array().unwrap().last().unwrap()["seconds"].clone();
    seconds(earlier) == seconds(later)
}

#[test]
fn a_budget_that_runs_out_too_early_is_inconclusive_and_every_report_counts_what_was_left_out() {
    let project = with_program(GROUP);
    assert_eq!(explore(&project, &[ONE_PASS]).code, 0);
    let junit = project.path("junit.xml");
    // The trial that has run is reused, and there is no time for any other.
    let ran = explore(
        &project,
        &["--budget=0s", &format!("--junit={}", junit.display())],
    );
    let planned = ran.results["explore"]["planned"].as_u64().unwrap();
    assert_eq!(ran.code, 3);
    assert_eq!(ran.results["explore"]["tried"], 1);
    assert!(ran.text.contains(&format!(
        "\n  {} trials: the budget had run out\n",
        planned - 1
    )));
    assert!(
        ran.text
            .contains("before 1 type had one trial of each kind; give --budget ")
    );
    let skipped = std::fs::read_to_string(junit)
        .unwrap()
        .matches("type=\"over-budget\"")
        .count();
    assert_eq!(skipped as u64, planned - 1);
    assert_eq!(
        project
            .finish(stackquake().arg("report").arg(project.path("out")))
            .code,
        3
    );

    // Every kind that is selected has had a trial.
    assert_eq!(
        explore(&project, &["--budget=0s", "--filter=create/"]).code,
        0
    );
}

#[test]
fn a_run_whose_every_case_is_skipped_is_inconclusive() {
    let project =
        Project::with("cases: [{ name: a, terraform: 'locals {}', requires: [password] }]");
    let ran = project.run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["skipped"]));
    assert!(ran.text.contains("every case was skipped"));
}

#[test]
fn a_program_that_cannot_run_fails_nothing_only_if_both_builds_have_the_gap_or_it_is_accepted() {
    let project = Project::new();
    project.write("program/sound/main.tf", GROUP);
    project.write(
        "program/invalid/main.tf",
        r#"resource "aws_iam_user" "it" {}"#,
    );
    project.write("program/unreadable/main.tf", "resource {");
    let ran = explore(&project, &[ONE_PASS]);
    assert_eq!(ran.code, 3);
    assert!(ran.text.contains("3 programs: 1 pass, 2 not tried"));

    let ran = explore(&project, &[ONE_PASS, "--against=aws=5.45.0"]);
    assert_eq!(ran.code, 0);
    assert!(
        ran.text
            .contains("1 program: the source cannot be read (on both builds)")
    );
    assert_eq!(
        project
            .finish(stackquake().arg("report").arg(project.path("out")))
            .code,
        0
    );

    let baseline = format!("--baseline={}", project.path("known.yaml").display());
    assert_eq!(
        explore(&project, &[ONE_PASS, &baseline, "--accept"]).code,
        0
    );
    assert_eq!(explore(&project, &[ONE_PASS, &baseline]).code, 0);
    project.write("program/later/main.tf", "resource {");
    assert_eq!(explore(&project, &[ONE_PASS, &baseline]).code, 3);
}

#[test]
fn a_program_that_runs_only_on_the_old_build_is_a_new_finding() {
    let ran = explore(
        &with_program(NEEDS_VERSION_6),
        &["--provider=aws=5.45.0", "--against=aws=6.46.0"],
    );
    assert_eq!(
        (ran.code, novelties(&ran)),
        (1, json!([["expectation", true]]))
    );
}

#[test]
fn a_case_of_a_suite_fails_if_it_runs_only_on_the_old_build_and_not_if_it_runs_on_neither() {
    let cases = json!([{ "name": "sound", "terraform": GROUP }, { "name": "regional", "terraform": NEEDS_VERSION_6 }]);
    let project = Project::with(&json!({ "cases": cases }).to_string());
    let against =
        |old: &str| project.run(&["--provider=aws=5.45.0", &format!("--against=aws={old}")]);
    assert_eq!(against("6.46.0").verdicts(), ["pass", "fail"]);
    let ran = against("5.45.0");
    assert_eq!(
        (ran.code, ran.verdicts()),
        (0, vec!["pass", "inconclusive"])
    );
}

/// Going back a major version stands in for a build that cannot read its predecessor's state.
#[test]
fn an_import_that_only_the_old_build_takes_is_no_pass() {
    let program = r#"resource "aws_cognito_user_pool" "pool" { name = "pool" }
resource "aws_cognito_user" "user" {
  user_pool_id = aws_cognito_user_pool.pool.id
  username     = "user"
}
resource "aws_cognito_user_group" "group" {
  user_pool_id = aws_cognito_user_pool.pool.id
  name         = "group"
}
resource "aws_cognito_user_in_group" "it" {
  user_pool_id = aws_cognito_user_pool.pool.id
  username     = aws_cognito_user.user.username
  group_name   = aws_cognito_user_group.group.name
}
"#;
    // 5.45.0 cannot import a membership. The upgrade of the group passes, so the run has tried something.
    let flags = [
        "--provider=aws=5.45.0",
        "--against=aws=6.46.0",
        "--filter=import/*in_group*",
        "--filter=upgrade/*user_group*/update/*",
    ];
    let ran = explore(&with_program(program), &flags);
    assert_eq!(ran.code, 3);
    assert!(
        ran.text
            .contains("the change is refused, though the build of --against takes it")
    );
}

#[test]
fn a_bug_that_the_old_build_has_too_is_unchanged() {
    let flags = [
        "--against=aws=5.45.0",
        "--no-confirm",
        "--filter=create/*/Create*/answer-lost",
    ];
    let project = with_program(GROUP);
    let ran = explore(&project, &[&flags[..], &[ONE_PASS]].concat());
    assert_eq!((ran.code, novelties(&ran)), (0, json!([["orphan", false]])));
    // Of the old build, only the finding's own trial has been run.
    assert_eq!(
        std::fs::read_dir(project.path("out/against/cases"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn a_bug_in_what_the_old_build_lacks_is_new_even_when_the_budget_has_run_out() {
    let project = with_program(NEEDS_VERSION_6);
    let flags = [
        "--from=aws=5.45.0",
        "--trials=fault",
        "--filter=create/*/Create*/answer-lost",
        "--no-confirm",
    ];
    assert_eq!(explore(&project, &flags).code, 1);
    let ran = explore(
        &project,
        &[&flags[..], &["--budget=0s", "--against=aws=5.45.0"]].concat(),
    );
    assert_eq!((ran.code, novelties(&ran)), (1, json!([["orphan", true]])));
}

#[test]
fn a_batch_with_a_finding_is_cut_down_for_the_old_build_even_when_the_budget_has_run_out() {
    let project = with_program(
        "resource \"aws_iam_user\" \"it\" {\n  name = \"shop\"\n  tags = { team = \"red\" }\n}\n",
    );
    let flags = [
        "--provider=aws=6.26.0",
        "--from=aws=6.46.0",
        "--trials=change",
        "--filter=/set/",
        "--no-confirm",
    ];
    assert_eq!(explore(&project, &flags).code, 1);
    // Only the whole batch is left to be reused. The emulator cannot follow all of it, so it decides nothing on the old build.
    for case in std::fs::read_dir(project.path("out/cases"))
        .unwrap()
        .flatten()
    {
        let name = case.file_name().into_string().unwrap();
        if name.contains("-set-") && !name.contains("-set-name-tags-force_destroy-path") {
            std::fs::remove_dir_all(case.path()).unwrap();
        }
    }
    let ran = explore(
        &project,
        &[&flags[..], &["--budget=0s", "--against=aws=6.46.0"]].concat(),
    );
    assert_eq!((ran.code, novelties(&ran)), (1, json!([["residue", true]])));
    assert_eq!(
        ran.results["explore"]["findings"][0]["trials"],
        json!(["change/aws_iam_user.it/set/name+tags"])
    );
}

#[test]
fn an_upgrade_trial_is_not_reused_for_another_build() {
    let project = with_program(GROUP);
    let upgrade = [
        "--from=aws=5.45.0",
        "--filter=upgrade/aws_iam_group.it/plan",
        "--exact",
    ];
    let first = explore(&project, &upgrade);
    assert!(is_reused(&first, &explore(&project, &upgrade)));
    assert!(!is_reused(
        &first,
        &explore(
            &project,
            &[&upgrade[..], &["--provider=aws=5.46.0"]].concat()
        )
    ));
}

#[test]
fn a_trial_is_not_reused_once_a_file_is_renamed_or_for_a_build_behind_a_wrapper() {
    let project = with_program(GROUP);
    let only = [ONE_PASS, "--trials=fault"];
    let first = explore(&project, &only);
    std::fs::rename(
        project.path("program/main.tf"),
        project.path("program/other.tf"),
    )
    .unwrap();
    assert!(!is_reused(&first, &explore(&project, &only)));

    let wrapper = project.write(
        "wrapper",
        &format!("#!/bin/sh\nexec '{}'\n", installed("aws").display()),
    );
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let wrapped = || {
        explore(
            &project,
            &[
                &only[..],
                &[&format!("--provider=aws={}", wrapper.display())],
            ]
            .concat(),
        )
    };
    assert!(!is_reused(&wrapped(), &wrapped()));
}
