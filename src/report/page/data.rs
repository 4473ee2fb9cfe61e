//! What the page's script is given: the fields of `results.json`, and the facts that only the page needs.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::check::{Weight, type_at};
use crate::history::{Reproduction, TrialKind};
use crate::report::terminal;
use crate::report::words::word_all;
use crate::results::{CaseResult, Discovery, Results, State, Unit, Why};
use crate::support::yaml;

/// One entry of the ledger. Every count on the page is the length of a list of these, so the two always agree.
#[derive(Serialize)]
struct Row {
    unit: Unit,
    name: String,
    word: &'static str,
    why: Option<Why>,
    excuse: Option<String>,
    detail: String,
    /// Whether the entry makes the run inconclusive.
    doubt: bool,
    /// The index of the entry's case.
    case: Option<usize>,
    #[serde(flatten)]
    target: Target,
}

/// What an entry of the ledger is aimed at.
#[derive(Clone, Default, Serialize)]
struct Target {
    program: Option<String>,
    #[serde(rename = "type")]
    type_name: Option<String>,
    kind: Option<TrialKind>,
}

/// Builds the page's data. `folder` is the run's folder, for the commands that rerun a finding.
pub(super) fn of(results: &Results, folder: &Path) -> Result<Value> {
    let mut data = serde_json::to_value(results.stored())?;
    word_all(&mut data);
    data["entries"] = serde_json::to_value(rows(results))?;
    for (index, case) in results.cases.iter().enumerate() {
        add_to_case(&mut data["cases"][index], case);
    }
    if let Some(exploration) = &results.explore {
        for (index, found) in exploration.findings.iter().enumerate() {
            let stored = &mut data["explore"]["findings"][index];
            stored["reproduction"] = with_steps(&found.reproduction);
            stored["rerun"] = json!(rerun(results, found, folder));
        }
    }
    // The entries and the coverage already say all of this.
    if let Some(exploration) = data["explore"].as_object_mut() {
        for name in ["gaps", "not_tried", "arguments", "tested_arguments"] {
            exploration.remove(name);
        }
    }
    Ok(data)
}

/// Adds a case's sources to its JSON, and to each of its findings the type and what the finding does to the run.
fn add_to_case(stored: &mut Value, case: &CaseResult) {
    stored["reproduction"] = with_steps(&case.reproduction);
    stored["types"] = json!(case.types);
    for (index, finding) in case.judgement.findings.iter().enumerate() {
        let word = match finding.weight {
            Weight::Fails => "fail",
            Weight::Undecided => "undecided",
            _ if finding.known || finding.new == Some(false) => "known",
            Weight::Excused | Weight::Ignored => "noted",
        };
        stored["findings"][index]["word"] = word.into();
        stored["findings"][index]["type"] = json!(finding.setting.type_name);
    }
}

/// A reproduction with the steps of its suite as data. Only the suite has the exact values of each edit and fault.
fn with_steps(reproduction: &Reproduction) -> Value {
    let mut stored = json!(reproduction);
    if let Some(text) = &reproduction.suite
        && let Ok(suite) = yaml::parse("the reproduction", text)
    {
        stored["steps"] = suite.json()["cases"][0]["steps"].clone();
    }
    stored
}

/// The command that runs the suite under `repro/` of one of an exploration's findings, if it has such a suite.
fn rerun(results: &Results, found: &Discovery, folder: &Path) -> Option<String> {
    let file = found.repro.as_ref()?;
    let trial = found.trials.first()?;
    let case = results.cases.iter().find(|case| case.name == *trial)?;
    Some(terminal::rerun(case, &folder.join(file)))
}

fn rows(results: &Results) -> Vec<Row> {
    let targets = targets_with_no_case(results);
    let mut rows = Vec::new();
    for entry in results.ledger().entries {
        let target = match entry.case {
            Some(case) => Some(Target {
                program: case.program.clone(),
                type_name: case.trial_type.clone(),
                kind: case.trial.as_ref().map(|trial| trial.kind()),
            }),
            None => targets.get(&(entry.unit, entry.name.clone())).cloned(),
        };
        let why = match entry.state {
            State::NotTried(why) => Some(why),
            State::Passed | State::Finding(_) => None,
        };
        // A resource or an omission is in doubt only because its program or a trial is, and the run counts those.
        let is_counted = matches!(entry.unit, Unit::Case | Unit::Program | Unit::Trial);
        rows.push(Row {
            unit: entry.unit,
            word: entry.word(),
            why,
            excuse: entry.excuse.map(|excuse| excuse.to_string()),
            doubt: is_counted && entry.is_doubt(),
            case: entry
                .case
                .and_then(|case| results.cases.element_offset(case)),
            target: target.unwrap_or_default(),
            name: entry.name,
            detail: entry.detail,
        });
    }
    rows
}

/// What each program, resource and gap of an exploration is aimed at, by its unit and its name in the ledger.
fn targets_with_no_case(results: &Results) -> HashMap<(Unit, String), Target> {
    let mut targets = HashMap::new();
    let Some(exploration) = &results.explore else {
        return targets;
    };
    for gap in &exploration.gaps {
        let target = Target {
            program: gap.program.clone(),
            type_name: gap.resource.as_deref().map(type_at),
            kind: gap.kind,
        };
        targets.insert((gap.unit, gap.name.clone()), target);
    }
    for program in &exploration.programs {
        let whole = Target {
            program: Some(program.name.clone()),
            ..Target::default()
        };
        for address in &program.resources {
            let target = Target {
                type_name: Some(type_at(address)),
                ..whole.clone()
            };
            // The ledger puts the program's name before the address only if there are several programs.
            let long_name = format!("{}/{address}", program.name);
            targets.insert((Unit::Resource, long_name), target.clone());
            targets.insert((Unit::Resource, address.clone()), target);
        }
        targets.insert((Unit::Program, program.name.clone()), whole);
    }
    targets
}

#[cfg(test)]
mod tests {
    use stackquake_judge::testing::{applied, orphaned};

    use super::*;
    use crate::results::{Exploration, ExploredProgram, Gap};

    fn data_of(results: &Results) -> Value {
        of(results, Path::new("out")).unwrap()
    }

    #[test]
    fn a_trial_that_never_ran_keeps_its_type_and_its_kind() {
        let gap = Gap {
            resource: Some("module.app.aws_iam_role.it".into()),
            kind: Some(TrialKind::Value),
            ..Gap::new(Unit::Trial, "value/role", Why::OverBudget)
        };
        let exploration = Exploration {
            gaps: vec![gap],
            ..Exploration::default()
        };
        let data = data_of(&Results::explored(Vec::new(), exploration));
        let row = &data["entries"][0];
        assert_eq!(
            [&row["word"], &row["why"], &row["type"], &row["kind"]],
            ["not tried", "over-budget", "aws_iam_role", "value"]
        );
    }

    #[test]
    fn a_resource_has_its_type_when_there_are_several_programs() {
        let program = |name: &str| ExploredProgram {
            name: name.into(),
            resources: vec![format!("aws_{name}.it")],
            ..ExploredProgram::default()
        };
        let exploration = Exploration {
            programs: vec![program("vpc"), program("subnet")],
            ..Exploration::default()
        };
        let data = data_of(&Results::explored(Vec::new(), exploration));
        let row = &data["entries"][3];
        assert_eq!(
            [&row["name"], &row["program"], &row["type"]],
            ["subnet/aws_subnet.it", "subnet", "aws_subnet"]
        );
    }

    #[test]
    fn each_entry_points_at_its_own_case() {
        let cases = [applied(), orphaned()].map(|case| CaseResult::judge(&case.history(), None));
        let data = data_of(&Results::new(cases.into()));
        let row = &data["entries"][1];
        assert_eq!([&row["word"], &row["case"]], [&json!("fail"), &json!(1)]);
    }

    #[test]
    fn a_reproduction_gives_the_values_of_its_edit() {
        let suite = r#"cases: [{ name: a, steps: [apply, { apply: { edit: { set: { ports: '[""]' } } } }] }]"#;
        let stored = with_steps(&Reproduction {
            suite: Some(suite.into()),
            ..Reproduction::default()
        });
        assert_eq!(
            stored["steps"][1]["apply"]["edit"]["set"]["ports"],
            r#"[""]"#
        );
    }
}
