//! `expectation`: the suite's `expect` and `assert` hold.
//!
//! A `Place` is a line of a suite's file. A violation's `particulars` are the words that end its signature.

use sha2::{Digest, Sha256};

use super::commands::failures;
use super::refusals::wrong_refusal;
use super::signature::Detail;
use super::timeline::{Step, Timeline};
use super::violation::Violation;
use super::{doubt, failure};
use crate::history::{ChangeKind, Event, Exit, Expect, FindingKind, Outcome, Phase, Secrets};
use crate::model::Action;
use crate::support::Place;

/// Finds the `expect`s and `assert`s of the suite's steps that do not hold.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for step in timeline
        .steps
        .iter()
        .filter(|step| step.info.phase == Phase::Suite)
    {
        // Expectations assume that the suite's faults and calls happened, so stop at the first step where they did not.
        if doubt::did_not_run_as_written(timeline, step) {
            break;
        }
        found.extend(failed_assertions(step));
        found.extend(unmet_expect(timeline, step));
    }
    for violation in &mut found {
        let word = match &violation.place {
            Some(place) => line_digest(&timeline.history.case.name, place),
            None => "(fails)".into(),
        };
        violation.particulars.push(word);
    }
    found
}

/// A short hash of the case's name and the text of an expectation's line, for a signature. The hash stays the same when
/// the line moves in its file.
fn line_digest(case_name: &str, place: &Place) -> String {
    let text = format!(
        "{case_name}\n{}",
        Secrets::without_stand_ins(place.text.trim())
    );
    hex::encode(&Sha256::digest(text)[..4])
}

/// A violation for each assertion of the step that did not hold.
fn failed_assertions(step: &Step<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for event in &step.events {
        if let Event::Asserted {
            held: false,
            message,
            resource,
            keys,
            place,
            ..
        } = event
        {
            let mut violation = new_violation(step, message.clone()).on(resource.as_deref());
            violation.place = Some(place.clone());
            violation.asserted_keys.clone_from(keys);
            found.push(violation);
        }
    }
    found
}

/// The violations of a step's `expect`. Each has the place of the `expect` only if that is the suite's own demand.
fn unmet_expect<'a>(timeline: &Timeline<'a>, step: &Step<'a>) -> Vec<Violation> {
    let mut found = match step.outcome {
        Some(outcome) if outcome.succeeded() => {
            let unmet = unmet_by_success(step, outcome).into_iter();
            unmet
                .map(|violation| violation.with(Detail::Error, "none"))
                .collect()
        }
        // A timeout is a `hang`, which is a finding of its own.
        Some(outcome) if outcome.exit != Exit::TimedOut => {
            unmet_by_failure(timeline, step, outcome)
        }
        _ => Vec::new(),
    };
    // `clean` and `stable` ask what every provider must do, so their violations are ordinary findings with no place in
    // the suite. A trial's violations have no place either, since its generated lines differ from run to run.
    if !step.is_held_to_protocol() && timeline.history.case.trial.is_none() {
        for violation in &mut found {
            violation.place.clone_from(&step.info.expect_place);
        }
    }
    found
}

fn new_violation(step: &Step<'_>, message: String) -> Violation {
    Violation::new(FindingKind::Expectation, step, message)
}

/// The violations of the `expect` of a step that failed. There are none if the `expect` allows that failure.
fn unmet_by_failure<'a>(
    timeline: &Timeline<'a>,
    step: &Step<'a>,
    outcome: &Outcome,
) -> Vec<Violation> {
    let name = step.name();
    match &step.info.expect {
        Expect::Any | Expect::Failure => Vec::new(),
        Expect::Error(pattern) => {
            if outcome
                .had_expected_error
                .unwrap_or_else(|| outcome.has_error(pattern))
            {
                return Vec::new();
            }
            let message = format!(
                "{name} failed with another error than the one expected: {}",
                step.error()
            );
            let error = outcome.errors.first().cloned().unwrap_or_default();
            vec![failure::explained(
                new_violation(step, message),
                step,
                &error,
            )]
        }
        // A clean step may be refused, but not with an error which says that the provider broke the protocol, and not
        // for a program that the case has shown to be valid.
        Expect::Clean => {
            let Some(error) = outcome
                .errors
                .iter()
                .find(|error| error.facts.breach.is_some())
            else {
                return Vec::from_iter(wrongly_refused(timeline, step));
            };
            let mut violation = new_violation(step, format!("{name} fails: {}", error.message))
                .on(error.address.as_deref());
            violation
                .particulars
                .extend(error.facts.breach.map(|breach| breach.to_string()));
            vec![failure::explained(violation, step, error)]
        }
        Expect::Success | Expect::Stable | Expect::Empty | Expect::Changes | Expect::Actions(_) => {
            let mut found = failures(FindingKind::Expectation, step, &format!("{name} fails"));
            // An `expect` that the suite wrote is one finding, however many resources break it.
            if step.info.expect_place.is_some() {
                found.truncate(1);
            }
            found
        }
    }
}

fn wrongly_refused<'a>(timeline: &Timeline<'a>, step: &Step<'a>) -> Option<Violation> {
    let refusal = wrong_refusal(timeline, step)?;
    let message = format!("{} fails: {}", step.name(), refusal.error.message);
    let mut violation = new_violation(step, message).on(refusal.error.address.as_deref());
    violation.particulars.push(refusal.label.into());
    for place in &refusal.places {
        violation = violation.with(Detail::At, place);
    }
    Some(violation)
}

/// The violations of the `expect` of a step that succeeded: the step was to fail, or its plan is not the one expected.
fn unmet_by_success(step: &Step<'_>, outcome: &Outcome) -> Vec<Violation> {
    if step.info.expect.is_failure() {
        return vec![new_violation(
            step,
            format!("{} was expected to fail, but succeeded", step.name()),
        )];
    }
    // A plan that could not be read makes the case inconclusive.
    if outcome.plan.is_none() && !step.is(Action::Refresh) {
        return Vec::new();
    }
    let action = step.info.action;
    let plan = outcome.plan.as_deref().unwrap_or_default();
    let mut changes: Vec<String> = plan
        .iter()
        .map(|change| format!("{} {}", change.kind, change.address))
        .collect();
    changes.extend(outcome.state_changes.iter().cloned());
    match &step.info.expect {
        Expect::Empty if !changes.is_empty() => {
            let message = format!(
                "the {action} was expected to be empty, but is to {}",
                changes.join(", ")
            );
            // The message lists every change, but a violation names only one resource.
            let first = plan.first();
            let mut violation =
                new_violation(step, message).on(first.map(|change| change.address.as_str()));
            violation.change = first.cloned();
            vec![violation]
        }
        Expect::Changes if changes.is_empty() => {
            vec![new_violation(
                step,
                format!("the {action} was expected to have changes, but is empty"),
            )]
        }
        Expect::Actions(wanted) => wanted
            .iter()
            .filter_map(|(address, kind)| wrong_action(step, address, *kind))
            .collect(),
        _ => Vec::new(),
    }
}

/// Reports a resource whose planned change is not `wanted`, or whose address is in neither the plan nor the state. A
/// `wanted` of `None` stands for no change. Returns `None` if the change is as wanted, or if the step has no plan.
fn wrong_action(step: &Step<'_>, address: &str, wanted: Option<ChangeKind>) -> Option<Violation> {
    step.plan()?;
    let planned = step.change_of(address).map(|change| change.kind);
    let word = |kind: Option<ChangeKind>| kind.map_or("none".to_owned(), |kind| kind.to_string());
    // Without this test, a mistyped address would always meet an expectation of no change.
    let message = if planned.is_none() && step.after.entry(&step.info.stack, address).is_none() {
        format!("{address} is in neither the plan nor the state")
    } else if planned != wanted {
        format!(
            "the action for {address} is {}, not {}",
            word(planned),
            word(wanted)
        )
    } else {
        return None;
    };
    Some(new_violation(step, message).on(Some(address)))
}
