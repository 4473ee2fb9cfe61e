//! Each test gives a report of a bug that needs no fault.

use serde_json::{Value, json};

use super::reports::alone;

const QUEUE: &str = "```hcl\nresource \"aws_sqs_queue\" \"jobs\" {\n  name = \"jobs\"\n}\n```\n";

fn case_names(suite: &Value) -> Vec<&str> {
    let cases = suite["cases"].as_array().unwrap();
    cases
        .iter()
        .flat_map(|case| case["name"].as_str())
        .collect()
}

fn case<'a>(suite: &'a Value, name: &str) -> &'a Value {
    let cases = suite["cases"].as_array().unwrap();
    cases.iter().find(|case| case["name"] == name).unwrap()
}

/// The text of the program that a case starts with.
fn program<'a>(suite: &'a Value, name: &str) -> &'a str {
    case(suite, name)["terraform"].as_str().unwrap()
}

#[test]
fn each_symptom_gives_a_case_that_applies_and_plans() {
    for (words, apply) in [
        ("There is a perpetual diff.", json!("apply")),
        (
            "panic: runtime error: nil pointer dereference",
            json!("apply"),
        ),
        (
            "Error: Provider produced inconsistent final plan",
            json!("apply"),
        ),
        (
            "It worked with 5.30.0, but fails since 5.31.0.",
            json!({ "apply": { "expect": "success" } }),
        ),
    ] {
        let (suite, _) = alone(&format!("{QUEUE}\n{words}\n"));
        assert_eq!(
            case(&suite, "from-log")["steps"],
            json!([apply, { "plan": { "expect": "stable" } }]),
            "{words}"
        );
    }
}

#[test]
fn a_program_with_no_symptom_gets_only_a_control() {
    let (suite, _) = alone(QUEUE);
    assert_eq!(case_names(&suite), ["control"]);
}

#[test]
fn a_plan_stands_in_for_a_block_that_the_report_lacks() {
    let plan = r#"
  # vault_policy.app will be updated in-place
  ~ resource "vault_policy" "app" {
        id     = "app"
        name   = "app"
      ~ policy = "old" -> "new"
        # (1 unchanged attribute hidden)
    }
"#;
    let (suite, unknowns) = alone(plan);
    let text = program(&suite, "from-log");
    assert!(text.contains(r#"policy = "new""#), "{text}");
    assert!(!text.contains("id ="), "{text}");
    assert!(program(&suite, "update").contains(r#"policy = "old""#));
    assert!(unknowns.contains("rebuilt from the plan"), "{unknowns}");
}

#[test]
fn a_regression_gets_an_upgrade_and_the_old_version_as_its_control() {
    let words = "It worked with 5.30.0, but fails since 5.31.0.";
    let (suite, _) = alone(&format!("{QUEUE}\n{words}\n"));
    assert_eq!(suite["providers"], json!({ "aws": "5.31.0" }));
    for name in ["upgrade", "old-version"] {
        assert_eq!(case(&suite, name)["providers"], json!({ "aws": "5.30.0" }));
    }
}

#[test]
fn a_regression_with_no_good_version_asks_for_one() {
    let (suite, unknowns) = alone(&format!("{QUEUE}\nThis is a regression.\n"));
    assert_eq!(case_names(&suite), ["from-log"]);
    assert!(unknowns.contains("which version last worked"), "{unknowns}");
}

#[test]
fn what_the_program_refers_to_and_lacks_gets_a_stand_in() {
    let block = "resource \"aws_subnet\" \"a\" {\n  vpc_id = aws_vpc.main.id\n}\n";
    let (suite, unknowns) = alone(&format!("{block}\nEvery plan has a change.\n"));
    assert!(program(&suite, "from-log").contains(r#"resource "aws_vpc" "main""#));
    assert!(unknowns.contains("aws_vpc.main"), "{unknowns}");
}

#[test]
fn a_provider_with_no_target_is_said_to_need_one_and_gets_no_version() {
    let block = "resource \"acme_widget\" \"a\" {\n  size = 1\n}\n";
    let words = "It worked with 2.1.0, but has a perpetual diff since 2.2.0.";
    let (suite, unknowns) = alone(&format!("{block}\n{words}\n"));
    assert!(unknowns.contains("describe one under `targets`"));
    assert_eq!(suite["providers"], Value::Null);
}

#[test]
fn a_block_is_read_behind_the_stamps_of_a_wrapper_and_with_its_names_hidden() {
    let block = "resource \"vault_policy\" \"<redacted>\" {\n  name = local.<redacted>_name\n  policy = \"\"\n}\nA perpetual diff.";
    for margin in ["", "> ", "14:22:54.486 STDOUT terraform: "] {
        let report: String = block
            .lines()
            .flat_map(|line| [margin, line, "\n"])
            .collect();
        let (suite, _) = alone(&report);
        let text = program(&suite, "from-log");
        assert!(text.contains("\n  policy = \"\"\n"), "{text}");
    }
}

#[test]
fn a_stand_in_takes_its_form_from_the_reference_if_the_argument_gives_no_hint() {
    let block = "resource \"aws_a_b\" \"c\" {\n  of = [aws_dynamodb_table.app.arn]\n  keep = var.backup_count\n}\n";
    let (suite, _) = alone(block);
    let text = program(&suite, "control");
    assert!(text.contains("[\"arn:aws:dynamodb:us-east-1:"), "{text}");
    assert!(text.contains("keep = 1\n"), "{text}");
}

#[test]
fn a_quoted_manifest_stands_for_the_file_that_the_program_reads() {
    let block =
        "resource \"kubernetes_manifest\" \"a\" {\n  manifest = yamldecode(file(\"a.yaml\"))\n}\n";
    assert!(alone(block).1.contains("what the manifest is"));
    let manifest =
        "```yaml\napiVersion: shop.example.com/v1\nkind: Cart\nspec: { password: planted }\n```\n";
    let (suite, unknowns) = alone(&format!("{block}{manifest}"));
    let text = program(&suite, "control");
    assert!(text.contains(r#""kind": "Cart""#), "{text}");
    assert!(!text.contains("planted"), "{text}");
    assert!(unknowns.contains("custom resources of shop.example.com"));
}

#[test]
fn a_crash_with_no_stack_trace_asks_for_one() {
    let crash = format!("{QUEUE}\nThe plugin crashed!\n");
    assert!(alone(&crash).1.contains("the whole stack trace"));
    let traced = format!("{crash}\npanic: no\n\ngoroutine 1 [running]:\n");
    assert!(!alone(&traced).1.contains("the whole stack trace"));
}

#[test]
fn a_pasted_id_and_a_look_up_on_the_web_are_left_out() {
    let report = "data \"http\" \"a\" {\n  url = \"https://example.test\"\n}\n\
                  resource \"aws_sqs_queue\" \"b\" {\n  id = local.id\n  name = local.name\n}\n";
    let (suite, _) = alone(report);
    let text = program(&suite, "control");
    assert!(!text.contains("example.test"), "{text}");
    assert!(!text.contains("id ="), "{text}");
    assert!(text.contains("name = \"stand-in-"), "{text}");
}

#[test]
fn a_version_is_read_from_the_middle_of_a_comment() {
    let (suite, _) = alone(&format!(
        "{QUEUE}\nThe same here. Provider 5.14.0 has it.\n"
    ));
    assert_eq!(suite["providers"], json!({ "aws": "5.14.0" }));
}

#[test]
fn an_inconsistent_result_also_gets_a_case_that_fails_on_it() {
    let (suite, _) = alone(&format!(
        "{QUEUE}\nError: Provider produced inconsistent final plan\n"
    ));
    assert_eq!(case_names(&suite), ["from-log", "inconsistent"]);
    let steps = json!([{ "apply": { "expect": "clean" } }]);
    assert_eq!(case(&suite, "inconsistent")["steps"], steps);
}
