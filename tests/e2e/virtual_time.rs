//! Virtual time skips a provider's sleeps, and changes nothing else.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, Ran, USER, essence};

const QUEUE: &str = r#"'resource "aws_sqs_queue" "q" { name = var.prefix }'"#;

fn skipped(case: &Value) -> f64 {
    case["virtual_seconds"].as_f64().unwrap() - case["seconds"].as_f64().unwrap()
}

/// The first case's writes, in order.
fn writes(project: &Project, ran: &Ran) -> Vec<Value> {
    let history = project
        .path("out")
        .join(ran.results["cases"][0]["history"].as_str().unwrap());
    let entries = std::fs::read_to_string(history).unwrap();
    let calls = entries
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"]["call-ended"].clone());
    calls
        .filter(|call| call["write"] == true)
        .map(|call| call["call"].clone())
        .collect()
}

#[test]
fn a_queue_is_made_and_deleted_by_the_same_writes_as_in_real_time() {
    let project = Project::with(&format!("cases: [{{ name: a, terraform: {QUEUE} }}]"));
    let real = project.run(&["--real-time"]);
    let real_writes = writes(&project, &real);
    let quick = project.run(&[]);
    assert_eq!(
        (quick.code, essence(&quick), writes(&project, &quick)),
        (0, essence(&real), real_writes)
    );
    assert!(
        skipped(&real.results["cases"][0]) == 0.0 && skipped(&quick.results["cases"][0]) > 30.0
    );
    assert!(quick.text.contains("of virtual time") && !real.text.contains("of virtual time"));
}

#[test]
fn sleeps_are_skipped_under_each_engine_and_in_a_plain_provider_process() {
    let project = Project::with(&format!(
        r#"cases:
- {{ name: a, engines: [terraform, opentofu], terraform: {QUEUE} }}
- {{ name: b, pulumi: "import pulumi_aws as aws\naws.sqs.Queue('q', name='q')" }}"#
    ));
    for (flags, count) in [(&[][..], 3), (&["--isolated", "--engine=terraform"], 1)] {
        let ran = project.run(flags);
        assert_eq!(ran.verdicts(), vec!["pass"; count]);
        assert!(
            ran.results["cases"]
                .as_array()
                .unwrap()
                .iter()
                .all(|case| skipped(case) > 30.0)
        );
    }
}

#[test]
fn a_lasting_conflict_is_retried_to_the_providers_own_end_and_the_next_case_starts_afresh() {
    let fault = "faults: [{ call: iam:CreateUser, do: throttle, times: all }]";
    let ran = Project::with(&format!(
        "cases:
- {{ name: patient, terraform: {USER}, steps: [apply: {{ {fault}, timeout: 3h, expect: failure }},
                                               assert: {{ calls: iam:CreateUser, equals: 25 }}] }}
- {{ name: next, terraform: {USER}, timeout: 1m }}
- {{ name: impatient, terraform: {USER}, steps: [apply: {{ {fault} }}], known: hang }}"
    ))
    .run(&["--jobs=1"]);
    assert_eq!(ran.verdicts(), ["pass", "pass", "known"]);
    let cases = &ran.results["cases"];
    assert!(skipped(&cases[0]) > 1000.0 && skipped(&cases[1]) < 30.0);
    assert!(
        cases[2]["findings"][0]["timeline"]
            .to_string()
            .contains("still retrying after 10m (")
    );
}

#[test]
fn the_emulators_objects_ripen_by_the_clock_of_the_case() {
    let status = r#"cloud: acm:ListCertificates, path: "CertificateSummaryList[0].Status""#;
    let ran = Project::with(&format!(
        r#"cases:
- name: a
  terraform: |
    resource "aws_acm_certificate" "c" {{
      domain_name       = "example.com"
      validation_method = "DNS"
    }}
  steps: [apply, assert: {{ {status}, equals: PENDING_VALIDATION }}, wait: 1h, refresh, assert: {{ {status}, equals: ISSUED }}]"#
    ))
    .run(&[]);
    assert_eq!(ran.verdicts(), ["pass"]);
}

#[test]
fn explore_tries_an_answer_that_is_later_than_the_provider_will_wait_only_in_virtual_time() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"resource "aws_iam_group" "g" { name = "g" }"#,
    );
    let explore = |flags: &[&str]| {
        project.finish(
            project
                .explore(project.path("program"), flags)
                .args(["--no-confirm", "--filter=create/*/answer-late"]),
        )
    };
    let ran = explore(&[]);
    let trial = ran.results["cases"].as_array().unwrap().last().unwrap();
    assert!(trial["verdict"] != "inconclusive" && skipped(trial) > 1000.0);
    assert!(
        explore(&["--real-time"])
            .text
            .contains("no trial is selected")
    );
}

/// Starts a program under a seccomp filter that refuses `pwrite64` at any offset past 4 GiB, as a kernel does that
/// keeps a process from writing to its child's memory.
const REFUSING_KERNEL: &str = r#"
import ctypes, os, struct, sys
LOAD, IF_EQUAL, RETURN, ALLOW, REFUSE = 0x20, 0x15, 0x06, 0x7FFF0000, 0x00050001
rules = [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 3, 18), (LOAD, 0, 0, 44), (IF_EQUAL, 1, 0, 0), (RETURN, 0, 0, REFUSE), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"#;

#[test]
fn where_the_kernel_refuses_the_run_is_in_real_time_and_says_so_once() {
    let case = |name| format!("{{ name: {name}, terraform: {USER}, steps: [apply, wait: 1s] }}");
    let project = Project::with(&format!("cases: [{}, {}]", case("a"), case("b")));
    let run = project.command(project.path("suite.yaml"), &[]);
    let ran = project.finish(
        Command::new("python3")
            .args(["-c", REFUSING_KERNEL])
            .arg(run.get_program())
            .args(run.get_args()),
    );
    assert_eq!(
        json!([
            ran.verdicts(),
            ran.text.matches("this run is in real time").count()
        ]),
        json!([["pass", "pass"], 1])
    );
    assert!(
        skipped(&ran.results["cases"][0]) == 0.0
            && skipped(&project.run(&[]).results["cases"][0]) > 0.5
    );
}
