use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::parse;
use crate::history::FindingKind;
use crate::suite::SCHEMA;

const HEAD: &str = "cases:\n  - name: a\n    terraform: |\n      resource \"aws_iam_role\" \"r\" {\n        name = var.size\n      }\n";

fn refusal(text: &str) -> String {
    parse(text).err().unwrap_or_else(|| panic!("accepted: {text}")).to_string()
}

#[test]
fn a_mistake_is_shown_with_its_line_a_caret_and_a_hint() {
    assert_eq!(
        refusal(&format!("{HEAD}    steps:\n      - apply: {{ fualts: [] }}\n")),
        "unknown key `fualts` in `apply`\n  --> s.yaml:8:18\n 8 |       - apply: { fualts: [] }\n   |                  ^^^^^^\n  hint: did you mean `faults`?"
    );
}

#[test]
fn steps_that_could_not_test_what_they_say_are_refused() {
    for (step, expected) in [
        ("aply", "did you mean `apply`?"),
        ("apply: { faults: [{ call: iam:CreateRol, do: deny }] }", "did you mean `iam:CreateRole`?"),
        ("apply: { faults: [{ call: iam:CreateRole, do: drop-reponse }] }", "did you mean `drop-response`?"),
        ("apply: { faults: [{ call: iam:CreateRole, do: deny, where: { Rolename: x } }] }", "`RoleName`"),
        ("apply: { faults: [{ call: iam:CreateRole, do: deny, code: X }] }", "belongs to `error`"),
        ("apply: { faults: [{ call: iam:CreateRole, do: stale }] }", "only a read"),
        ("apply: { faults: [{ call: iam:CreateRole, do: hold }] }", "needs `until`"),
        ("apply: { faults: [{ call: iam:GetRole, do: edit, set: { Role.Pth: x } }] }", "`Path`"),
        ("apply: { faults: [{ call:iam:CreateRole, do: deny }] }", "space after"),
        ("apply: { expect: empty }", "only a `plan`"),
        ("apply: { expect: { error: '(' } }", "not a regular expression"),
        ("apply: { timeout: 30 }", "give a unit"),
        ("apply: { vars: { sise: 1 } }", "did you mean `size`?"),
        ("apply: { plan: never }", "saves a plan"),
        ("apply: { providers: { aws: 5.40 } }", "`5.40` is not a whole version"),
        ("apply: { providers: { awss: 5.40.0 } }", "did you mean `aws`?"),
        ("cloud: { call: iam:DeleteRole }", "RoleName"),
        ("cloud: { call: iam:DeleteRole, params: { RoleName: '{{ prefx }}' } }", "did you mean `prefix`?"),
        ("assert: { state: aws_iam_role.r.name }", "compares nothing"),
        ("assert: { cloud: iam:DeleteRole, exists: true }", "may only read"),
        ("apply\n      - assert: { state: aws_iam_role.q, exists: false }", "has `q`"),
        ("parallel: {}", "not supported by this release"),
        ("wait: 1s", "no step runs the program"),
    ] {
        let refusal = refusal(&format!("{HEAD}    steps:\n      - {step}\n"));
        assert!(
            refusal.contains(expected) && refusal.contains(&format!("s.yaml:{}:", 7 + step.lines().count())),
            "{step}\n{refusal}"
        );
    }
}

#[test]
fn a_mistake_in_an_inline_program_points_into_the_suite() {
    let refusal = refusal(&HEAD.replace("name = var.size", "name = = 1"));
    assert!(refusal.contains("not valid HCL") && refusal.contains("s.yaml:5:16"), "{refusal}");
}

#[test]
fn every_cases_first_mistake_is_reported() {
    let problems =
        parse("cases:\n- { name: a }\n- { name: b, terraform: 'locals {}', known: [orfan] }").err().unwrap();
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
        serde_json::json!(FindingKind::NAMES.map(|(name, _)| name))
    );
    for (name, kind) in FindingKind::NAMES {
        assert_eq!(kind.to_string(), name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_suite_is_read_or_refused_with_a_place(at in 0..10_000usize, cut in 0..12usize, junk in "[-:{}\\[\\]&*!|>'\"#\n\t aé0]{0,4}") {
        let mut text = include_str!("../../../suites/reported/5-login-profile-replaced.yaml").to_owned();
        let at = at % (text.len() - cut);
        text.replace_range(at..at + cut, &junk);
        for problem in parse(&text).err().map(|problems| problems.0).unwrap_or_default() {
            prop_assert!(problem.to_string().contains("s.yaml:"), "{problem}");
        }
    }
}
