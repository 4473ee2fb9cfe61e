//! The terminal, JUnit and `results.json` are views of one ledger, so their sums agree whatever a run came to.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use strum::VariantArray;

use super::{junit, terminal, todo};
use crate::check::{Blame, Verdict, type_at};
use crate::history::{Trial, TrialKind};
use crate::results::{CaseResult, Exploration, ExploredProgram, Gap, Results, Unit, Why};
use crate::support::pattern;
use stackquake_judge::testing::{applied, orphaned};

#[derive(Clone, Copy, Debug)]
enum Ending {
    Passes,
    Finds(Blame),
    FindsWithNoFault,
    Inconclusive { is_shared: bool },
    NotRun(Why),
}

/// A program: why it gets no trial, if it gets none, and otherwise the kind and the ending of each resource's trials.
type Script = Result<Vec<Vec<(TrialKind, Ending)>>, Why>;

fn scripts() -> impl Strategy<Value = Vec<Script>> {
    let ending = prop_oneof![
        Just(Ending::Passes),
        select(&[Blame::Provider, Blame::Api, Blame::Unknown][..]).prop_map(Ending::Finds),
        Just(Ending::FindsWithNoFault),
        any::<bool>().prop_map(|is_shared| Ending::Inconclusive { is_shared }),
        select(&[Why::OverBudget, Why::Refused, Why::NothingToHit][..]).prop_map(Ending::NotRun),
    ];
    let trials = prop::collection::vec((select(TrialKind::VARIANTS), ending), 0..4);
    let script = prop::result::maybe_ok_weighted(
        0.8,
        prop::collection::vec(trials, 0..3),
        select(Why::VARIANTS),
    );
    prop::collection::vec(script, 1..4)
}

fn judged(ending: Ending, program: &str, name: &str, trial: Trial) -> CaseResult {
    let mut case = match ending {
        Ending::Finds(_) | Ending::FindsWithNoFault => orphaned(),
        _ => applied(),
    };
    if let Ending::Inconclusive { .. } = ending {
        case.rule("deny");
    }
    case.info.suite = "trials".into();
    case.info.name = name.into();
    case.info.program = Some(program.into());
    // Each kind of trial looks for findings of its own, so the history is judged as that of a fault.
    case.info.trial = Some(Trial::default());
    let mut result = CaseResult::judge(&case.history(), None);
    result.trial_type = trial.resource.as_deref().map(type_at);
    result.trial = Some(trial);
    for finding in &mut result.judgement.findings {
        if let Ending::Finds(blame) = ending {
            finding.blame = blame;
        } else {
            finding.blame = Blame::Unknown;
            finding.fault = None;
        }
    }
    result
}

fn explored(scripts: &[Script]) -> Results {
    let mut exploration = Exploration::default();
    let mut cases = Vec::new();
    for (index, script) in scripts.iter().enumerate() {
        let mut program = ExploredProgram {
            name: format!("p{index}"),
            ..ExploredProgram::default()
        };
        let of_program = |gap| Gap {
            program: Some(format!("p{index}")),
            ..gap
        };
        if let Err(why) = script {
            exploration
                .gaps
                .push(of_program(Gap::new(Unit::Program, &program.name, *why)));
        }
        for (index, trials) in script.iter().flatten().enumerate() {
            let address = format!("type{index}.it");
            for (index, (kind, ending)) in trials.iter().enumerate() {
                let name = format!("{}/{address}/{index}", program.name);
                let resource = Some(address.clone());
                if let Ending::NotRun(why) = ending {
                    let gap = Gap {
                        resource,
                        kind: Some(*kind),
                        ..Gap::new(Unit::Trial, name, *why)
                    };
                    exploration.gaps.push(of_program(gap));
                    continue;
                }
                if let Ending::Inconclusive { is_shared: true } = ending {
                    exploration.shared_gaps.insert(name.clone());
                }
                let trial = Trial {
                    phase: kind.to_string(),
                    resource,
                    ..Trial::default()
                };
                cases.push(judged(*ending, &program.name, &name, trial));
            }
            program.resources.push(address);
        }
        exploration.programs.push(program);
    }
    Results::explored(cases, exploration)
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// The numbers in the lines of a text that match, each of which captures one.
fn numbers_in(text: &str, line: &str) -> Vec<usize> {
    pattern(line)
        .captures_iter(text)
        .map(|found| found[1].parse().unwrap())
        .collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_view_accounts_for_every_program_resource_and_trial(scripts in scripts()) {
        let results = explored(&scripts);
        let stored = serde_json::to_value(results.stored()).unwrap();
        let resources = scripts.iter().flatten().flatten();
        let endings: Vec<_> = resources.clone().flatten().map(|(_, ending)| ending).collect();
        let untried = endings.iter().filter(|ending| matches!(ending, Ending::NotRun(_) | Ending::Inconclusive { .. })).count();
        let passed = endings.iter().filter(|ending| matches!(ending, Ending::Passes)).count();

        prop_assert_eq!(number(&stored["explore"]["planned"]), endings.len());
        prop_assert_eq!(number(&stored["explore"]["tried"]), endings.len() - untried);
        prop_assert_eq!(number(&stored["ledger"]["trials"]["passed"]), passed);

        let summary = terminal::summary(&results, None);
        let listed = todo::text(&results, "out".as_ref());
        for (unit, total) in [("program", scripts.len()), ("resource", resources.count()), ("trial", endings.len())] {
            let tally = &stored["ledger"][format!("{unit}s")];
            prop_assert_eq!(number(&tally["total"]), total);
            prop_assert_eq!(["passed", "findings", "not_tried"].map(|state| number(&tally[state])).iter().sum::<usize>(), total);
            prop_assert_eq!(tally["words"].as_object().unwrap().values().map(number).sum::<usize>(), total);

            let groups = stored["ledger"]["not_tried"].as_array().unwrap().iter().filter(|group| group["unit"] == unit);
            prop_assert_eq!(groups.map(|group| number(&group["count"])).sum::<usize>(), number(&tally["not_tried"]));
            let printed = numbers_in(&listed, &format!(r"(?m)^  (\d+) {unit}s?: "));
            prop_assert_eq!(printed.iter().sum::<usize>(), number(&tally["not_tried"]));

            if total > 1 {
                let line = summary.lines().find(|line| line.starts_with(&format!("{total} {unit}s: "))).unwrap();
                prop_assert_eq!(numbers_in(line, r"[:,] (\d+) ").iter().sum::<usize>(), total);
            }
        }

        let xml = junit::text(&results).unwrap();
        let xml = roxmltree::Document::parse(&xml).unwrap();
        let tests = xml.descendants().filter(|node| node.attribute("classname") == Some("trials"));
        let with = |tag: &str| tests.clone().filter(|test| test.children().any(|child| child.has_tag_name(tag))).count();
        let undecided = endings.iter().filter(|ending| matches!(ending, Ending::FindsWithNoFault)).count();
        prop_assert_eq!(tests.clone().count(), endings.len());
        prop_assert_eq!(with("skipped") + with("error"), untried + undecided);

        // A reader of JUnit alone sees red exactly when the exit code is not 0.
        let is_red = xml.descendants().any(|node| node.has_tag_name("failure") || node.has_tag_name("error"));
        let has_failed = results.cases.iter().any(|case| case.judgement.verdict == Verdict::Fail);
        prop_assert_eq!(is_red, has_failed || !results.doubts(&results.ledger()).is_empty());
    }
}

fn doubts(scripts: &[Script]) -> Vec<String> {
    let results = explored(scripts);
    results
        .doubts(&results.ledger())
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn a_budget_that_leaves_a_type_without_a_kind_of_trial_is_a_doubt() {
    let trials = vec![
        (TrialKind::Fault, Ending::Passes),
        (TrialKind::Change, Ending::NotRun(Why::OverBudget)),
    ];
    assert_eq!(
        doubts(&[Ok(vec![trials])]),
        ["inconclusive: the budget ran out before 1 type had one trial of each kind"]
    );
}

#[test]
fn a_budget_that_leaves_out_only_further_trials_of_a_kind_is_no_doubt() {
    let trials = vec![
        (TrialKind::Fault, Ending::Passes),
        (TrialKind::Fault, Ending::NotRun(Why::OverBudget)),
    ];
    assert_eq!(doubts(&[Ok(vec![trials])]), [""; 0]);
}

#[test]
fn a_program_that_cannot_run_is_a_doubt() {
    let passing = Ok(vec![vec![(TrialKind::Fault, Ending::Passes)]]);
    assert_eq!(
        doubts(&[passing, Err(Why::NoCalls)]),
        ["inconclusive: 1 program reached no verdict"]
    );
}

#[test]
fn an_inconclusive_trial_is_a_doubt_unless_both_builds_have_it() {
    let with = |is_shared| {
        doubts(&[Ok(vec![vec![
            (TrialKind::Fault, Ending::Passes),
            (TrialKind::Race, Ending::Inconclusive { is_shared }),
        ]])])
    };
    assert_eq!(with(false), ["inconclusive: 1 trial reached no verdict"]);
    assert_eq!(with(true), [""; 0]);
}

#[test]
fn a_finding_of_unknown_blame_is_no_pass_if_it_came_with_no_fault() {
    let with = |ending| doubts(&[Ok(vec![vec![(TrialKind::Change, ending)]])]);
    assert_eq!(
        with(Ending::FindsWithNoFault),
        ["inconclusive: a finding is undecided in 1 trial"]
    );
    assert_eq!(with(Ending::Finds(Blame::Unknown)), [""; 0]);
}

#[test]
fn a_failure_of_the_harness_is_never_excused() {
    let passing = Ok(vec![vec![(TrialKind::Fault, Ending::Passes)]]);
    let mut results = explored(&[passing, Err(Why::HarnessFailed)]);
    results
        .explore
        .as_mut()
        .unwrap()
        .shared_gaps
        .insert("p1".into());
    assert_eq!(results.doubts(&results.ledger()).len(), 1);
}
