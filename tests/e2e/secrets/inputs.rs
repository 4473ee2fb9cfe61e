//! Each way in which a secret can be given to a program.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::outputs::Outputs;
use crate::support::{Project, USER, stackquake};

const EPHEMERAL: &str = r#"variable "eph" { ephemeral = true }
resource "aws_ssm_parameter" "p" {
  name             = "db"
  type             = "SecureString"
  value_wo         = "app:${var.eph}"
  value_wo_version = 1
}
"#;

#[test]
fn init_writes_a_made_up_value_for_an_ephemeral_variable_and_its_suite_runs() {
    let project = Project::new();
    project.write("program/main.tf", EPHEMERAL);
    let given = project.write("given.tfvars", "eph = \"ZqEphemeralQz\"\n");
    let mut init = stackquake();
    init.arg("init")
        .arg(project.path("program"))
        .arg("--var-file")
        .arg(given);
    let ran = project.finish(init.arg("--out").arg(project.path("suite.yaml")));
    assert_eq!(ran.code, 0);
    assert!(
        !std::fs::read_to_string(project.path("suite.yaml"))
            .unwrap()
            .contains("Ephemeral")
    );
    assert_eq!(project.run(&["--filter=converges"]).verdicts(), ["pass"]);
}

#[test]
fn the_engine_never_gets_a_secret_that_can_be_swapped() {
    let project = Project::with(
        "cases:\n  - name: a\n    terraform: { dir: program }\n    steps: [apply: { expect: failure }]\n    settle: false\n",
    );
    project.write(
        "program/terraform.tfvars.json",
        r#"{ "first": "ZqOwnFileQz" }"#,
    );
    project.write(
        "program/more.auto.tfvars.json",
        r#"{"second": "ZqAutoFileQz"}"#,
    );
    project.write(
        "program/main.tf",
        r#"variable "first" { sensitive = true }
variable "second" { sensitive = true }
variable "third" {
  sensitive = true
  default   = "ZqDefaultQz"
}
variable "fourth" { sensitive = true }
resource "aws_batch_job_definition" "j" {
  name = "job"
  type = "container"
  container_properties = jsonencode({
    image                = "busybox"
    command              = [var.first, var.second, var.third]
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "128" }]
    environment          = [{ name = "DB_PASSWORD", value = var.fourth }]
  })
}"#,
    );
    // The case fails, so its programs and its state are kept.
    let mut command = project.command(
        project.path("suite.yaml"),
        &["--var=fourth=ZqFromFlagQz", "--keep-on-failure"],
    );
    let ran = project.finish(command.env("STACKQUAKE_STATE", project.path("out/kept")));
    let outputs = Outputs::of(&project, &ran.text);
    assert!(outputs.named("terraform.tfstate").contains("DB_PASSWORD"));
    outputs.assert_free_of(&["ZqOwnFileQz", "ZqAutoFileQz", "ZqDefaultQz", "ZqFromFlagQz"]);
}

#[test]
fn write_only_arguments_keys_of_maps_numbers_and_secrets_in_vaults_folders_are_not_stored() {
    let suite = include_str!("../suites/secrets.yaml");
    let project = Project::with(suite);
    let ran = project.run(&[
        "--var=pw=ZqPlainQz",
        "--var=odd=Zq&OddQz",
        "--var=num=7391468201",
        "--no-learning",
    ]);
    assert_eq!(ran.verdicts(), ["pass"; 6]);
    let outputs = Outputs::of(&project, &ran.text);
    outputs.assert_free_of(&[
        "ZqPlainQz",
        "OddQz",
        "7391468201",
        "ZqCacheQz",
        "ZqClientKeyQz",
        "MetaFolder",
    ]);
    outputs.assert_free_of(&["ZqInvalidQz", "8402579312"]);
    assert!(outputs.named("invalid").contains("value_wo_version"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_later_run_clears_the_scratch_folder_of_a_run_that_was_killed_with_its_reaper() {
    let temp = tempfile::tempdir_in("/tmp").unwrap();
    let folders = || std::fs::read_dir(temp.path()).unwrap().count();
    let steps = "[apply, wait: 5m]";
    let project = Project::with(&format!(
        "cases:\n  - {{ name: a, terraform: {USER}, steps: {steps} }}\n"
    ));
    let mut command = project.command(project.path("suite.yaml"), &["--real-time", "--verbose"]);
    let mut run = command
        .env("TMPDIR", temp.path())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    assert!(lines.any(|line| line.ends_with("wait")));

    let later = Project::with(&format!(
        "cases:\n  - {{ name: a, terraform: {USER}, requires: [absent] }}\n"
    ));
    let run_later = || {
        later.finish(
            later
                .command(later.path("suite.yaml"), &[])
                .env("TMPDIR", temp.path()),
        )
    };
    run_later();
    assert_eq!(folders(), 1, "the folder of a live run must stay");

    // The harness is stopped first, so that it does not clean up when its children die.
    let harness = Pid::from_raw(run.id().cast_signed());
    kill(harness, Signal::SIGSTOP).unwrap();
    for task in std::fs::read_dir(format!("/proc/{harness}/task")).unwrap() {
        let children = std::fs::read_to_string(task.unwrap().path().join("children")).unwrap();
        for child in children.split_whitespace() {
            // Each child leads a process group of its own.
            let _ =
                nix::sys::signal::killpg(Pid::from_raw(child.parse().unwrap()), Signal::SIGKILL);
        }
    }
    kill(harness, Signal::SIGKILL).unwrap();
    run.wait().unwrap();
    assert_eq!(
        folders(),
        1,
        "with its reaper dead, a run leaves its folder"
    );

    run_later();
    assert_eq!(folders(), 0);
}
