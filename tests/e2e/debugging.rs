//! Looking inside a provider, with `TF_LOG` and `--debugger`, and losing the terminal meanwhile.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Project, USER, installed};

const SECRET: &str = "planted-7c1f09e2-swordfish";

#[test]
fn tf_log_has_the_providers_calls_and_not_the_secret_in_them() {
    let project = Project::with(&format!(
        r#"
cases:
  - name: logged
    terraform: |
      resource "aws_ssm_parameter" "it" {{
        name  = var.prefix
        type  = "SecureString"
        value = "{SECRET}"
      }}
    settle: false
"#
    ));
    let path = project.write("debug.log", "an earlier line\n");
    let mut command = project.command(project.path("suite.yaml"), &["--no-learning"]);
    let ran = project.finish(command.env("TF_LOG", "DEBUG").env("TF_LOG_PATH", &path));
    assert_eq!(ran.verdicts(), ["pass"]);
    let log = std::fs::read_to_string(path).unwrap();
    assert!(log.starts_with("an earlier line\n"));
    assert!(log.contains("PutParameter"));
    assert!(!log.contains(SECRET));
    assert!(!project.stored().contains(SECRET));
}

/// Starts a case whose provider waits for a debugger. Returns the run, and the id of the process that waits.
fn waiting(project: &Project) -> (Child, i32) {
    let provider = format!("--provider=aws={}", installed("aws").display());
    let mut child = project
        .command(project.path("suite.yaml"), &["--debugger", &provider])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut errors = BufReader::new(child.stderr.take().unwrap());
    let id = errors.by_ref().lines().find_map(|line| {
        let line = line.unwrap();
        let (_, rest) = line.split_once("waits as process ")?;
        rest.split(':').next()?.parse().ok()
    });
    std::thread::spawn(move || std::io::copy(&mut errors, &mut std::io::sink()));
    (child, id.expect("no provider waited"))
}

fn one_user() -> Project {
    Project::with(&format!("cases: [{{ name: user, terraform: {USER} }}]"))
}

#[test]
fn the_process_that_waits_for_a_debugger_is_the_provider_and_the_case_then_runs() {
    let project = one_user();
    let (mut child, id) = waiting(&project);
    let executable = std::fs::read_link(format!("/proc/{id}/exe")).unwrap();
    assert_eq!(executable, installed("aws").canonicalize().unwrap());
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_debugger_needs_a_build_of_ones_own() {
    let ran = one_user().run(&["--debugger"]);
    assert_eq!(ran.code, 2);
    assert!(ran.text.contains("--provider NAME=PATH"));
}

#[test]
fn a_hangup_ends_the_run_with_its_results_written() {
    let project = one_user();
    let (mut child, _) = waiting(&project);
    kill(Pid::from_raw(child.id() as i32), Signal::SIGHUP).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert!(project.path("out/results.json").exists());
}
