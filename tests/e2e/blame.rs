//! The provider is blamed only for what is its own.

use serde_json::Value;

use crate::support::{Project, Ran};

/// Each case as its name, its verdict, and the kind and blame of each finding.
fn rulings(ran: &Ran) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let case = |case: &Value| {
        let findings = case["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| format!(", {} {}", text(&item["kind"]), text(&item["blame"])));
        format!(
            "{}: {}{}",
            text(&case["name"]),
            text(&case["verdict"]),
            findings.collect::<Vec<_>>().concat()
        )
    };
    ran.results["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(case)
        .collect()
}

fn run(suite: &str) -> Ran {
    let project = Project::new();
    project.finish(&mut project.command(format!("tests/e2e/suites/{suite}.yaml"), &[]))
}

#[test]
fn an_impure_program_is_blamed_however_its_value_reaches_the_resource() {
    assert_eq!(
        rulings(&run("impure")),
        [
            "through-a-local: fail, unstable-plan program",
            "through-a-module: fail, unstable-plan program",
            "through-another-resource: fail, unstable-plan program",
            "in-default-tags: fail, unstable-plan program",
            "control: pass",
        ]
    );
}

#[test]
fn the_emulators_mistakes_are_put_right_or_are_the_sandboxes() {
    let ran = run("emulator");
    assert_eq!(
        rulings(&ran),
        [
            "drops-a-tag: pass",
            "keeps-a-deleted-object: pass",
            "leaves-a-member-out: inconclusive, crash unknown",
            "answers-in-the-wrong-type: pass",
            "a-key-that-state-spells-otherwise: pass",
            "an-object-of-a-global-service: pass",
        ]
    );
}

#[test]
fn what_a_program_or_an_engine_does_to_its_objects_is_not_the_providers_doing() {
    let ran = run("lifecycle");
    assert_eq!(
        rulings(&ran),
        [
            "renamed-with-no-refresh: fail, ghost program",
            "replaced-with-no-refresh: fail, ghost program",
            "control-updated-with-no-refresh: pass",
            "protected-or-retained: pass",
            "protected-or-retained: pass",
            "replacement-that-fails: fail, corrupt-state engine",
        ]
    );
    let corrupt = &ran.results["cases"][5]["findings"][0];
    assert!(
        corrupt["consequences"][0]["message"]
            .as_str()
            .unwrap()
            .contains("snapshot integrity failure")
    );
    assert!(!ran.text.contains("could not be swept"));
}

#[test]
fn a_stale_read_by_name_says_not_found_and_an_idle_edit_says_that_it_matched() {
    let ran = Project::with(r#"
x-program: &program 'resource "aws_ecr_repository" "r" { name = var.prefix }'
cases:
  - { name: stale, terraform: *program, steps: [apply: { faults: [{ call: ecr:DescribeRepositories, do: stale }] }] }
  - name: stale-tags
    terraform: |
      resource "aws_lb_target_group" "t" { target_type = "lambda" }
    steps: [apply: { faults: [{ call: elbv2:DescribeTags, do: stale }] }]
  - name: edit
    terraform: *program
    steps: [apply: { faults: [{ call: ecr:DescribeRepositories, do: edit, remove: [nextToken] }] }]
"#).run(&["--verbose", "--no-learning"]);
    assert!(
        ran.text
            .contains("400 RepositoryNotFoundException    <- stale answer")
    );
    assert!(ran.text.contains("NotFound    <- stale answer") && !ran.text.contains("panic"));
    assert!(
        ran.text.contains("matched a call, and changed nothing")
            && !ran.text.contains("never fired")
    );
}

#[test]
fn only_the_real_bug_among_the_likely_false_alarms_is_the_providers_and_it_shows_its_request() {
    let ran = run("false-alarms");
    assert_eq!(
        rulings(&ran),
        [
            "value-that-the-model-forbids: pass",
            "create-that-aws-repeats: pass",
            "token-that-the-sandbox-gave-out: pass",
            "stale-read-with-the-operations-own-error: pass",
            "post-that-only-reads: pass",
            "argument-that-is-never-sent: fail, unstable-plan provider",
        ]
    );
    assert!(
        ran.text
            .contains("The API's model forbids this request: ShardLevelMetrics")
    );
    assert!(ran.text.contains("witness: elbv2:CreateTargetGroup {"));
}
