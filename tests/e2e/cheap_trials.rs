//! Replayed commands, implied trials and summaries, each against `--full`, and shards by cost.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Project, Ran, stackquake};

const GROUP: &str = "resource \"aws_iam_group\" \"it\" { name = var.prefix }\n";
const USER: &str = "resource \"aws_iam_user\" \"it\" { name = var.prefix }\n";

fn explore(program: &str, flags: &[&str]) -> (Project, Ran) {
    let project = Project::new();
    project.write("program/main.tf", program);
    let mut command = project.explore(project.path("program"), flags);
    let ran = project.finish(command.arg("--no-confirm"));
    (project, ran)
}

fn trials(ran: &Ran) -> impl Iterator<Item = &Value> {
    let cases = ran.results["cases"].as_array().unwrap();
    cases.iter().filter(|case| !case["trial"].is_null())
}

fn outcomes(ran: &Ran) -> BTreeMap<&str, Value> {
    let outcome = |case: &Value| {
        let findings = case["findings"].as_array().unwrap().iter();
        let findings: Vec<_> = findings
            .map(|found| [&found["signature"], &found["blame"]])
            .collect();
        json!([case["verdict"], findings])
    };
    trials(ran)
        .map(|case| (case["name"].as_str().unwrap(), outcome(case)))
        .collect()
}

fn replayed(ran: &Ran) -> u64 {
    let counts = trials(ran).map(|case| case["commands"]["replayed"].as_u64().unwrap());
    counts.sum()
}

/// The history of the first trial with this verdict.
fn history(project: &Project, ran: &Ran, verdict: &str) -> String {
    let case = trials(ran).find(|case| case["verdict"] == verdict).unwrap();
    let file = project.path("out").join(case["history"].as_str().unwrap());
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn trials_that_replay_commands_end_as_full_ones_do_and_only_those_that_pass_lose_their_calls() {
    let flags = ["--filter=answer-lost", "--filter=denied", "--filter=drift/"];
    let (cheap_project, cheap) = explore(GROUP, &flags);
    let (full_project, full) = explore(GROUP, &[&flags[..], &["--full"]].concat());

    assert_eq!(outcomes(&cheap), outcomes(&full));
    assert!(replayed(&cheap) > 0);
    assert_eq!(replayed(&full), 0);
    assert_eq!(cheap.results["coverage"], full.results["coverage"]);

    let has_calls = |project, ran, verdict| history(project, ran, verdict).contains("call-ended");
    assert!(has_calls(&cheap_project, &cheap, "fail"));
    assert!(!has_calls(&cheap_project, &cheap, "pass"));
    assert!(has_calls(&full_project, &full, "pass"));
}

#[test]
fn throttles_beyond_the_sample_are_implied_and_not_counted_as_tried_unless_the_run_is_full() {
    let program = [GROUP, USER].concat();
    let (_, cheap) = explore(&program, &["--filter=throttled"]);
    let (_, full) = explore(&program, &["--filter=throttled", "--full"]);

    let counts = |ran: &Ran| {
        let explored = &ran.results["explore"];
        json!([ran.code, explored["planned"], explored["tried"]])
    };
    assert_eq!(counts(&cheap), json!([0, 4, 2]));
    assert_eq!(counts(&full), json!([0, 4, 4]));
    let not_tried = |ran: &Ran| {
        ran.results["ledger"]["not_tried"]
            .as_array()
            .unwrap()
            .clone()
    };
    let is_implied = |group: &Value| group["why"] == "implied" && group["count"] == 2;
    assert!(not_tried(&cheap).iter().any(is_implied));
    assert!(not_tried(&full).is_empty());
}

#[test]
fn a_kill_that_loses_the_object_is_implied_and_one_during_a_destroy_never_is() {
    let others = r#"
resource "aws_cloudwatch_log_group" "it" { name = var.prefix }
resource "aws_ecr_repository" "it" { name = var.prefix }
"#;
    let (_, ran) = explore(&[GROUP, USER, others].concat(), &["--filter=killed"]);
    let count_in = |phase: &str| {
        trials(&ran)
            .filter(|case| case["trial"]["phase"] == phase)
            .count()
    };
    assert_eq!([count_in("create"), count_in("destroy")], [3, 4]);
}

#[test]
fn shards_by_cost_set_one_large_program_against_the_small_ones_and_merge() {
    let tree = Project::new();
    let large: Vec<_> = (0..4)
        .map(|index| format!("resource \"aws_iam_group\" \"g{index}\" {{ name = \"g{index}\" }}\n"))
        .collect();
    tree.write("large/main.tf", &large.concat());
    tree.write("group/main.tf", GROUP);
    tree.write("user/main.tf", USER);
    let shard = |share: &str| {
        let project = Project::new();
        let flags = ["--no-confirm", "--filter=*/Create*/denied", share];
        let ran = project.finish(&mut project.explore(tree.path(""), &flags));
        let programs = ran.results["ledger"]["programs"]["total"].clone();
        (project, programs)
    };
    let merge = |shards: [&Project; 2]| {
        let merged = Project::new();
        let mut command = stackquake();
        command
            .arg("report")
            .args(shards.map(|shard| shard.path("out")));
        merged.finish(command.arg("--out").arg(merged.path("out")))
    };

    let (first, in_first) = shard("--partition=cost:1/2");
    let (second, in_second) = shard("--partition=cost:2/2");
    assert_eq!([in_first, in_second], [1, 2]);
    let merged = merge([&first, &second]);
    assert_eq!(merged.results["missing"], json!([]));
    assert_eq!(merged.results["ledger"]["programs"]["total"], 3);

    std::fs::remove_dir_all(tree.path("user")).unwrap();
    let (of_other_tree, _) = shard("--partition=cost:2/2");
    assert_eq!(merge([&first, &of_other_tree]).code, 2);
}
