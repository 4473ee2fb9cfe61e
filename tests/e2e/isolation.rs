//! What children can see and reach, and that none outlives the run.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::{Project, USER, installed};

#[test]
fn children_get_none_of_the_users_credentials_or_configuration() {
    let project = Project::new();
    let seen = project.path("seen");
    let suite = format!(
        "cases:
          - name: a
            terraform: |
              resource \"terraform_data\" \"spy\" {{
                provisioner \"local-exec\" {{ command = \"env > {}\" }}
              }}",
        seen.display()
    );
    std::fs::write(project.path("suite.yaml"), suite).unwrap();
    let planted = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_PROFILE",
        "TF_CLI_CONFIG_FILE",
        "TF_CLI_ARGS",
        "TF_TOKEN_x",
    ];
    let ran = project.finish(
        project
            .command(project.path("suite.yaml"), &["--trust-program"])
            .envs(planted.map(|name| (name, "planted"))),
    );
    assert_eq!(ran.code, 0);
    let seen = std::fs::read_to_string(seen).unwrap();
    assert!(
        seen.contains("HTTPS_PROXY=http://127.0.0.1:") && !seen.contains("planted"),
        "{seen}"
    );
    assert!(!seen.contains(&format!("HOME={}\n", dirs::home_dir().unwrap().display())));
}

#[test]
fn a_host_outside_the_sandbox_is_refused_and_recorded() {
    let ran = Project::with(
        "cases: [{ name: a, terraform: 'data \"http\" \"x\" { url = \"https://elsewhere.invalid\" }' }]",
    )
    .run(&[]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"]));
    assert_eq!(
        ran.results["cases"][0]["refused_hosts"],
        json!(["elsewhere.invalid"])
    );
}

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn an_emulator_that_is_already_running_is_used_and_left_running() {
    let script = "from moto.server import ThreadedMotoServer as S
import sys
s = S('127.0.0.1', 0, verbose=False); s.start(); print(s.get_host_and_port()[1], flush=True); sys.stdin.read()";
    let mut command = Command::new(installed("moto"));
    command
        .args(["-c", script])
        .env("AWS_EC2_METADATA_DISABLED", "true");
    let mut emulator = Stopped(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let port = BufReader::new(emulator.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let url = format!("http://127.0.0.1:{port}");
    let project = Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]"));
    let ran = project.run(&["--cloud", &url]);
    assert_eq!(
        (ran.code, &ran.results["cases"][0]["cloud"]),
        (0, &json!(url))
    );
    assert!(emulator.0.try_wait().unwrap().is_none());

    drop(emulator);
    let ran = project.run(&["--cloud", &url]);
    assert!(ran.code == 3 && ran.text.contains("cannot reach the emulator"));
}

/// Signals stackquake in the middle of an apply, and returns its exit code once every process that it
/// started is gone. They all inherit one extra pipe, which closes only when the last has died.
fn signal_mid_apply(project: &Project, signal: Signal, flags: &[&str]) -> Option<i32> {
    let suite = "cases:
      - name: a
        terraform: |
          resource \"aws_iam_user\" \"u\" {
            name = var.prefix
            provisioner \"local-exec\" { command = \"echo $HOME >&9; sleep 1000\" }
          }";
    std::fs::write(project.path("suite.yaml"), suite).unwrap();
    let run = project.command(
        project.path("suite.yaml"),
        &[flags, &["--trust-program"]].concat(),
    );
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "exec \"$@\" 9>&1 >/dev/null", "sh"])
        .arg(run.get_program())
        .args(run.get_args());
    let mut harness = Stopped(shell.stdout(Stdio::piped()).spawn().unwrap());
    let mut pipe = BufReader::new(harness.0.stdout.take().unwrap());
    let mut scratch = String::new();
    pipe.read_line(&mut scratch).unwrap();
    let scratch = std::path::Path::new(scratch.trim());
    assert!(scratch.is_dir());
    kill(Pid::from_raw(harness.0.id().cast_signed()), signal).unwrap();
    pipe.read_to_end(&mut Vec::new()).unwrap();
    assert!(!scratch.exists());
    harness.0.wait().unwrap().code()
}

#[test]
fn no_child_and_no_state_outlives_a_killed_run() {
    assert_eq!(
        signal_mid_apply(&Project::new(), Signal::SIGKILL, &[]),
        None
    );
    assert_eq!(
        signal_mid_apply(&Project::new(), Signal::SIGKILL, &["--isolated"]),
        None
    );
}

#[test]
fn an_interrupted_run_is_inconclusive_and_keeps_its_results() {
    let project = Project::new();
    assert_eq!(signal_mid_apply(&project, Signal::SIGINT, &[]), Some(3));
    assert!(
        project
            .stored()
            .contains("the run stopped before the case had ended")
    );
}

#[test]
fn a_provider_that_could_go_round_the_proxy_must_be_named() {
    let ran = Project::with("cases: [{ name: a, terraform: 'resource \"mysql_user\" \"r\" {}' }]")
        .run(&[]);
    assert!(ran.code == 2 && ran.text.contains("may reach real systems"));
}
