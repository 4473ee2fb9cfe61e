//! From a log that the real provider wrote to a suite with the same finding.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, Ran, essence, installed, stackquake};

/// Runs a faulted apply with the engine's log on, and returns that log too.
fn captured(project: &Project, version: &str, level: &str, faults: &str) -> (Ran, String) {
    project.write(
        "program/main.tf",
        r#"resource "aws_iam_user" "u" { name = "planted-name" }"#,
    );
    project.write("suite.yaml", &format!("cases: [{{ name: from-log, terraform: {{ dir: program }}, steps: [apply: {{ faults: {faults} }}], settle: false }}]"));
    let (log, engine) = (project.path("debug.log"), installed("terraform"));
    let logging = format!(
        "[ \"$1\" = apply ] && export TF_LOG={level} TF_LOG_PATH={}",
        log.display()
    );
    let wrapper = project.write(
        "terraform",
        &format!("#!/bin/sh\n{logging}\nexec {} \"$@\"\n", engine.display()),
    );
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let ran = project.run(&[
        "--isolated",
        "--trust-program",
        &format!("--provider=aws={version}"),
        &format!("--engine=terraform={}", wrapper.display()),
    ]);
    (ran, std::fs::read_to_string(log).unwrap())
}

fn drafted(project: &Project, log: &[u8]) -> String {
    std::fs::write(project.path("pasted"), log).unwrap();
    let output = stackquake()
        .arg("from-log")
        .args([project.path("pasted"), project.path("program")])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn replays(version: &str, level: &str) -> (Project, String) {
    let project = Project::new();
    let (original, log) = captured(
        &project,
        version,
        level,
        "[{ call: iam:CreateUser, do: throttle }, { call: iam:CreateUser, do: drop-response, nth: 2 }]",
    );
    let suite = drafted(&project, log.as_bytes());
    println!("{suite}");
    assert!(
        suite.contains("do: throttle")
            && log.contains("planted-name")
            && !suite.contains("planted-name")
    );
    project.write("suite.yaml", &suite);
    let again = project.run(&[&format!("--provider=aws={version}")]);
    assert_eq!(
        (again.verdicts(), &again.finding()["kind"]),
        (vec!["fail", "pass"], &"orphan".into())
    );
    let cause = |ran: &Ran| essence(ran)[0][2][0].as_array().unwrap()[..4].to_vec();
    assert_eq!(cause(&again), cause(&original));
    (project, log)
}

#[test]
fn a_text_log_of_4_x_is_replayed() {
    replays("4.67.0", "DEBUG");
}

#[test]
fn a_json_log_of_5_x_is_replayed() {
    replays("5.45.0", "JSON");
}

#[test]
fn a_text_log_of_6_x_is_replayed_however_it_is_pasted() {
    let (project, log) = replays("6.46.0", "DEBUG");
    let each_line = |start: &str, end: &str| {
        log.lines()
            .map(|line| format!("{start}{line}{end}\n"))
            .collect::<String>()
    };
    let wide = |text: String| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let steps = |log: &[u8]| {
        drafted(&project, log)
            .lines()
            .filter(|line| line.contains("call:"))
            .collect::<String>()
    };
    let plain = steps(log.as_bytes());
    for (form, pasted) in [
        (
            "GitHub Actions",
            each_line("2026-01-02T03:04:05.6789012Z ", "").into_bytes(),
        ),
        (
            "Jenkins",
            each_line("[2026-01-02T03:04:05.678Z] ", "").into_bytes(),
        ),
        (
            "colours",
            each_line("\x1b[0m\x1b[31m", "\x1b[0m").into_bytes(),
        ),
        (
            "an issue",
            format!(
                "It fails:\n\n> ```\n{}> ```\nAny idea?",
                each_line("> ", "")
            )
            .into_bytes(),
        ),
        (
            "PowerShell",
            wide(format!("\u{feff}{}", each_line("", "\r"))),
        ),
        ("UTF-16 with no mark", wide(log.clone())),
        (
            "cut off",
            log.as_bytes()
                [log.find("Starting apply for").unwrap()..log.rfind("unretryable").unwrap()]
                .to_vec(),
        ),
    ] {
        assert_eq!(steps(&pasted), plain, "{form}");
    }
}

#[test]
fn a_conflict_that_outlasts_the_log_gives_a_hang() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"resource "aws_api_gateway_rest_api" "api" { name = var.name }
           resource "aws_api_gateway_authorizer" "gate" {
             name           = "gate"
             rest_api_id    = aws_api_gateway_rest_api.api.id
             authorizer_uri = "arn:aws:apigateway:us-east-1:lambda:path/2015-03-31/functions/arn:aws:lambda:us-east-1:111122223333:function:f/invocations"
           }"#,
    );
    let log = r#"2024-01-01T00:00:00.000Z [DEBUG] provider.terraform-provider-aws_v5.45.0_x5: HTTP Response Received: http.status_code=409
      http.response.body=
      | {"message":"Unable to complete operation due to concurrent modification. Please try again later."}
       http.response.header.x_amzn_errortype=ConflictException rpc.method=CreateAuthorizer rpc.service="API Gateway""#;
    project.write("suite.yaml", &drafted(&project, log.as_bytes()));
    let ran = project.run(&[]);
    assert_eq!(
        (ran.verdicts(), &ran.finding()["kind"]),
        (vec!["fail", "pass"], &"hang".into())
    );
    assert_eq!(ran.results["cases"][0]["providers"]["aws"], "5.45.0");
}

#[test]
fn a_report_of_an_endless_diff_with_only_its_plan_gives_a_draft_that_shows_it() {
    let project = Project::new();
    let report = project.write(
        "issue.md",
        r#"Every plan wants to pause this deployment again.

  # kubernetes_deployment_v1.web will be updated in-place
  ~ resource "kubernetes_deployment_v1" "web" {
        id               = "default/web"
        wait_for_rollout = false
        metadata {
            name = "web"
        }
      ~ spec {
          ~ paused = false -> true
            selector {
                match_labels = { "app" = "web" }
            }
            template {
                metadata {
                    labels = { "app" = "web" }
                }
                spec {
                    container {
                        name  = "web"
                        image = "nginx"
                    }
                }
            }
        }
    }
"#,
    );
    let mut command = stackquake();
    command.arg("from-log").arg(report);
    let drafted = project.finish(command.arg("--out").arg(project.path("suite.yaml")));
    assert!(drafted.text.contains("stackquake explore "));
    assert!(project.path("suite-program/main.tf").exists());
    let ran = project.run(&["--filter=from-log"]);
    assert_eq!(ran.finding()["kind"], "unstable-plan");
}

#[test]
fn what_is_no_log_is_refused() {
    let project = Project::new();
    let program = project.write("main.tf", "");
    let ran = project.finish(
        stackquake()
            .arg("from-log")
            .args([program, project.path("")]),
    );
    assert!(ran.code == 2 && ran.text.contains("TF_LOG=DEBUG"));
}
