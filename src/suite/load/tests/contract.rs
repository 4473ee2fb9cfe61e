//! A subject, and the cases that its contract makes of it.

use super::{HEAD, assert_refused};
use crate::history::FindingKind;
use crate::suite::load::parse;

const CONTRACT: &str = "takes: { create: The call that creates it. }
clauses:
  - name: plain
    steps: [apply]
  - name: lost
    steps: [apply: { faults: [{ call: '{{ with.create }}', do: drop-response }] }]
    known: [orphan]
";
const WITH: &str = "with: { create: iam:CreateRole }";

/// Hands `check` a suite whose subject has `keys`, from its eighth line on.
fn subject(contract: &str, keys: &[&str], check: impl FnOnce(&str)) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("c.contract.yaml");
    std::fs::write(&file, contract).unwrap();
    check(&format!(
        "{HEAD}    contract: {}\n    {}\n",
        file.display(),
        keys.join("\n    ")
    ));
}

#[test]
fn each_clause_is_a_case_with_the_subjects_keys_and_the_known_of_both() {
    subject(
        CONTRACT,
        &[WITH, "tags: [iam]", "known: { lost: [leak] }"],
        |text| {
            let suite = parse(text).unwrap();
            let [plain, lost] = &suite.cases[..] else {
                panic!("{} cases", suite.cases.len())
            };
            assert_eq!(
                [&plain.name, &lost.name, &lost.tags[0]],
                ["a/plain", "a/lost", "iam"]
            );
            assert_eq!(
                lost.engine_steps().next().unwrap().faults[0]
                    .call
                    .to_string(),
                "iam:CreateRole"
            );
            let known: Vec<_> = lost.known.iter().map(|entry| entry.known.kind).collect();
            assert_eq!(
                (plain.known.len(), known),
                (0, vec![FindingKind::Orphan, FindingKind::Leak])
            );
        },
    );
}

#[test]
fn an_excepted_clause_is_no_case_and_needs_none_of_its_values() {
    subject(CONTRACT, &["except: { lost: It has no create. }"], |text| {
        let suite = parse(text).unwrap();
        assert_eq!(
            suite
                .cases
                .iter()
                .map(|case| &case.name)
                .collect::<Vec<_>>(),
            ["a/plain"]
        );
    });
}

#[test]
fn a_subjects_mistake_is_shown_in_the_suite() {
    for (keys, expected) in [
        (
            &["with: { craete: iam:CreateRole }"][..],
            "did you mean `create`?",
        ),
        (
            &["with: { create: iam:CreateRol }"],
            "did you mean `iam:CreateRole`?",
        ),
        (&["with: {}"], "`create`"),
        (&["steps: [apply]", WITH], "steps"),
        (&["except: { lots: why }", WITH], "`lost`"),
        (&["except: { lost: [] }", WITH], "say why"),
        (&["known: { plian: [leak] }", WITH], "did you mean `plain`?"),
        (
            &["known: { lost: [leak] }", "except: { lost: why }"],
            "is excepted",
        ),
    ] {
        subject(CONTRACT, keys, |text| {
            assert_refused(text, "s.yaml:8:", expected)
        });
    }
    assert_refused(
        &format!("{HEAD}    contract: c.yaml\n"),
        "s.yaml:7:15",
        "ends in .contract.yaml",
    );
    assert!(
        super::refusal(&format!("{HEAD}    contract: absent.contract.yaml\n"))
            .contains("s.yaml:7:15")
    );
}

#[test]
fn a_contracts_mistake_is_shown_in_the_contract() {
    for (contract, place, expected) in [
        (
            CONTRACT.replace("with.create", "with.craete"),
            "c.contract.yaml:6:",
            "did you mean `create`?",
        ),
        (
            CONTRACT.replace("[apply]", "[aply]"),
            "c.contract.yaml:4:",
            "did you mean `apply`?",
        ),
        (
            format!("format: 2\n{CONTRACT}"),
            "c.contract.yaml:1:",
            "reads suite format 1",
        ),
    ] {
        subject(&contract, &[WITH], |text| {
            assert_refused(text, place, expected)
        });
    }
}
