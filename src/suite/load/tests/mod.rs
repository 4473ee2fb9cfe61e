mod contract;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::parse;
use crate::history::FindingKind;
use crate::model::schema::SCHEMA;

const HEAD: &str = "cases:\n  - name: a\n    terraform: |\n      resource \"aws_iam_role\" \"r\" {\n        name = var.size\n      }\n";

fn refusal(text: &str) -> String {
    parse(text)
        .err()
        .unwrap_or_else(|| panic!("accepted: {text}"))
        .to_string()
}

#[test]
fn a_mistake_is_shown_with_its_line_a_caret_and_a_hint() {
    assert_eq!(
        refusal(&format!(
            "{HEAD}    steps:\n      - apply: {{ fualts: [] }}\n"
        )),
        "unknown key `fualts` in `apply`\n  --> s.yaml:8:18\n 8 |       - apply: { fualts: [] }\n   |                  ^^^^^^\n  hint: did you mean `faults`?"
    );
}

#[test]
fn steps_that_could_not_test_what_they_say_are_refused() {
    for (step, expected) in [
        ("aply", "did you mean `apply`?"),
        (
            "apply: { faults: [{ call: iam:CreateRol, do: deny }] }",
            "did you mean `iam:CreateRole`?",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: drop-reponse }] }",
            "did you mean `drop-response`?",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: deny, where: { Rolename: x } }] }",
            "`RoleName`",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: deny, code: X }] }",
            "belongs to `error`",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: stale }] }",
            "only a read",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: hold }] }",
            "needs `until`",
        ),
        (
            "apply: { faults: [{ call: iam:GetRole, do: edit, set: { Role.Pth: x } }] }",
            "`Path`",
        ),
        (
            "apply: { faults: [{ call:iam:CreateRole, do: deny }] }",
            "space after",
        ),
        ("apply: { expect: empty }", "only a `plan`"),
        (
            "apply: { expect: { error: '(' } }",
            "not a regular expression",
        ),
        ("apply: { timeout: 30 }", "give a unit"),
        ("apply: { vars: { sise: 1 } }", "did you mean `size`?"),
        ("apply: { plan: never }", "saves a plan"),
        (
            "apply: { providers: { aws: 5.40 } }",
            "`5.40` is not a whole version",
        ),
        (
            "apply: { providers: { awss: 5.40.0 } }",
            "did you mean `aws`?",
        ),
        ("cloud: { call: iam:DeleteRole }", "RoleName"),
        (
            "cloud: { call: iam:DeleteRole, params: { RoleName: '{{ prefx }}' } }",
            "did you mean `prefix`?",
        ),
        (
            "cloud: { call: iam:TagRole, params: { RoleName: r, Tags: 'a-{{ prefix }}' } }",
            "must be a list",
        ),
        ("assert: { state: aws_iam_role.r.name }", "compares nothing"),
        (
            "assert: { cloud: iam:DeleteRole, exists: true }",
            "may only read",
        ),
        (
            "apply\n      - assert: { state: aws_iam_role.q, exists: false }",
            "has `q`",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: barrier, count: 1 }] }",
            "whole number",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: barrier, times: 3 }] }",
            "give a multiple of 2",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: deny, within: 1s }] }",
            "limits the wait",
        ),
        (
            "apply: { faults: [{ call: sts:GetCallerIdentity, do: conflict }] }",
            "name one with `code`",
        ),
        (
            "apply: { faults: [{ call: iam:CreateRole, do: fail }] }",
            "cloudcontrol:CreateResource",
        ),
        (
            "apply: { faults: [{ call: 'cloudcontrol:*', do: stall }] }",
            "accepts at once and carries out later",
        ),
        ("parallel: {}", "`branches`"),
        ("parallel: { branches: [apply] }", "from 2 to 16 branches"),
        (
            "parallel: { branches: [apply, []] }",
            "this branch has no step",
        ),
        (
            "parallel: { branches: [apply, aply] }",
            "did you mean `apply`?",
        ),
        (
            "parallel: { branches: [apply, apply], fualts: [] }",
            "did you mean `faults`?",
        ),
        (
            "parallel: { branches: [apply, apply], expect: empty }",
            "only a `plan`",
        ),
        (
            "parallel: { branches: [apply, parallel: { branches: [apply, apply] }] }",
            "add its branches to the outer one",
        ),
        (
            "parallel: { branches: [apply, apply: { providers: { aws: 5.45.0 } }] }",
            "a `stack` of its own",
        ),
        ("apply\n      - wait: lag", "no lag to wait for"),
        (
            "apply: { pulumi: 'import pulumi' }",
            "an update has each of the case's languages",
        ),
        ("wait: 1s", "no step runs the program"),
    ] {
        let refusal = refusal(&format!("{HEAD}    steps:\n      - {step}\n"));
        assert!(
            refusal.contains(expected)
                && refusal.contains(&format!("s.yaml:{}:", 7 + step.lines().count())),
            "{step}\n{refusal}"
        );
    }
}

#[test]
fn branches_may_differ_in_providers_on_stacks_of_their_own() {
    let step = "parallel: { branches: [apply, apply: { stack: b, providers: { aws: 5.45.0 } }] }";
    let suite = parse(&format!("{HEAD}    steps:\n      - {step}\n")).unwrap();
    let stacks: Vec<_> = suite.cases[0]
        .engine_steps()
        .map(|step| step.stack.as_str())
        .collect();
    assert_eq!(stacks, ["main", "b"]);
}

#[track_caller]
fn assert_refused(text: &str, place: &str, expected: &str) {
    let refusal = refusal(text);
    assert!(
        [place, expected, "hint: "]
            .iter()
            .all(|part| refusal.contains(part)),
        "{text}\n{refusal}"
    );
}

#[test]
fn a_lag_names_one_service_and_a_time() {
    for (lag, expected) in [
        ("{ iamm: 1s }", "did you mean `iam"),
        ("{ 'i*': 1s }", "one service"),
        ("{ iam: 10 }", "give a unit"),
        ("{ iam: { flip: true } }", "`for`"),
        ("{ iam: { for: 1s, flips: true } }", "did you mean `flip`?"),
        ("{ sqs: { for: 1s, reads: 1s } }", "is for IAM"),
    ] {
        assert_refused(&format!("{HEAD}    lag: {lag}\n"), "s.yaml:7:", expected);
    }
    let suite = parse(&format!(
        "{HEAD}    lag: {{ iam: {{ for: 9s, reads: 2s, flip: true }}, sqs: 3s }}\n"
    ))
    .unwrap();
    let rules = suite.cases[0].lag.iter();
    let rules: Vec<_> = rules
        .map(|rule| {
            (
                &*rule.service,
                rule.lasts.as_secs(),
                rule.reads.as_secs(),
                rule.flips,
            )
        })
        .collect();
    assert_eq!(rules, [("iam", 9, 2, true), ("sqs", 3, 3, false)]);
}

#[test]
fn a_pulumi_case_is_held_to_what_its_program_and_engine_can_do() {
    let head = "cases:\n  - name: a\n";
    let program =
        "    pulumi: |\n      import pulumi, pulumi_aws\n      pulumi.Config().get('size')\n";
    for (key, expected) in [
        ("backend: s3", "Pulumi keeps its state in a folder"),
        ("engines: [pulumi, opentofu]", "add `terraform: ...`"),
        ("vars: { sise: 1 }", "did you mean `size`?"),
        (
            "providers: { pulumi-awss: 6.0.0 }",
            "did you mean `pulumi-aws`?",
        ),
        (
            "steps: [apply, assert: { state: aws_iam_role.typo, exists: false }]",
            "has `typo`",
        ),
    ] {
        assert_refused(
            &format!("{head}{program}    {key}\n"),
            "s.yaml:6:",
            expected,
        );
    }
    assert_refused(
        &format!("{head}    pulumi: ./app\n"),
        "s.yaml:3:13",
        "write `{ dir: ./app }`",
    );
    assert_refused(
        &format!("{head}    pulumi: {{ dir: src }}\n"),
        "s.yaml:3:20",
        "holds no Pulumi.yaml",
    );
    assert_refused(
        &format!("{HEAD}    engines: [pulumi]\n"),
        "s.yaml:7:",
        "add `pulumi: ...`",
    );

    let keys = "    vars: { size: 1, 'aws:maxRetries': 1 }\n    providers: { pulumi-aws: 6.0.0 }\n";
    assert_eq!(
        parse(&format!("{head}{program}{keys}")).unwrap().cases[0]
            .vars
            .len(),
        2
    );
    let both = format!("{HEAD}{program}    backend: s3\n    engines: [terraform]\n");
    assert!(parse(&both).unwrap().cases[0].backend == crate::suite::StateBackend::S3);
}

#[test]
fn a_mistake_in_an_inline_program_points_into_the_suite() {
    let refusal = refusal(&HEAD.replace("name = var.size", "name = = 1"));
    assert!(
        refusal.contains("not valid HCL") && refusal.contains("s.yaml:5:16"),
        "{refusal}"
    );
}

#[test]
fn every_cases_first_mistake_is_reported() {
    let problems =
        parse("cases:\n- { name: a }\n- { name: b, terraform: 'locals {}', known: [orfan] }")
            .err()
            .unwrap();
    assert_eq!(problems.0.len(), 2);
}

#[test]
fn a_newer_format_is_named_before_its_unknown_keys() {
    assert!(refusal("new: 1\nformat: 2\ncases: []").contains("reads suite format 1"));
}

#[test]
fn the_schema_names_every_finding_kind() {
    assert_eq!(
        SCHEMA["definitions"]["kind"]["enum"],
        serde_json::json!(Vec::from_iter(
            FindingKind::names().into_iter().map(|(name, _)| name)
        ))
    );
    for (name, kind) in FindingKind::names() {
        assert_eq!(kind.to_string(), name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_suite_is_read_or_refused_with_a_place(offset in 0..10_000usize, cut in 0..12usize, junk in "[-:{}\\[\\]&*!|>'\"#\n\t aé0]{0,4}") {
        let mut text = include_str!("../../../../suites/reported/5-login-profile-replaced.yaml").to_owned();
        let offset = offset % (text.len() - cut);
        text.replace_range(offset..offset + cut, &junk);
        for problem in parse(&text).err().map(|problems| problems.0).unwrap_or_default() {
            prop_assert!(problem.to_string().contains("s.yaml:"), "{problem}");
        }
    }
}
