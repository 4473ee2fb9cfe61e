//! `expectation`: the suite's `expect` and `assert` hold.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::commands::failures;
use super::finding::Violation;
use super::signature::Detail;
use super::timeline::{Step, Timeline};
use super::{doubt, failure};
use crate::history::{ChangeKind, Event, Exit, Expect, FindingKind, Outcome, Phase, Secrets};
use crate::model::Action;
use crate::support::Place;

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    // Expectations assume that the suite's faults and calls happened, so they end where one did not.
    let steps = timeline
        .steps
        .iter()
        .filter(|step| step.info.phase == Phase::Suite);
    for step in steps.take_while(|step| !doubt::did_not_run_as_written(timeline, step)) {
        for event in &step.events {
            if let Event::Asserted {
                held: false,
                message,
                resource,
                place,
            } = event
            {
                let violation = Violation::new(FindingKind::Expectation, step, message.clone())
                    .on(resource.as_deref());
                found.push(Violation {
                    place: Some(place.clone()),
                    ..violation
                });
            }
        }
        // A hang is its own finding.
        if let Some(outcome) = step
            .outcome
            .filter(|outcome| outcome.exit != Exit::TimedOut)
        {
            // What is asked of every provider is a finding like any other, and no part of the suite. Nor has a trial
            // a suite that anybody wrote: its line differs from run to run.
            let is_written = !step.is_held_to_protocol() && timeline.history.case.trial.is_none();
            let place = if is_written {
                step.info.expect_place.clone()
            } else {
                None
            };
            let placed = |violation| Violation {
                place: place.clone(),
                ..violation
            };
            for violation in unmet(step, outcome) {
                let violation = if outcome.succeeded() {
                    violation.with(Detail::Error, "none")
                } else {
                    violation
                };
                found.push(placed(violation));
            }
        }
    }
    // The case and the line's own text tell one expectation from another, wherever it moves in its file.
    let digest = |place: &Place| {
        let text = format!(
            "{}\n{}",
            timeline.history.case.name,
            Secrets::without_stand_ins(place.text.trim())
        );
        hex::encode(&Sha256::digest(text)[..4])
    };
    found.iter_mut().for_each(|it| {
        it.particulars
            .push(it.place.as_ref().map_or("(fails)".into(), digest))
    });
    found
}

fn unmet(step: &Step<'_>, outcome: &Outcome) -> Vec<Violation> {
    let name = step.name();
    let one = |message: String| vec![Violation::new(FindingKind::Expectation, step, message)];
    let (action, plan) = (
        step.info.action,
        outcome.plan.as_deref().unwrap_or_default(),
    );
    let changes = plan
        .iter()
        .map(|change| format!("{} {}", change.kind, change.address));
    let changes = changes
        .chain(outcome.state_changes.iter().cloned())
        .collect_vec();
    match (&step.info.expect, outcome.succeeded()) {
        (Expect::Any, _)
        | (Expect::Success | Expect::Clean | Expect::Stable, true)
        | (Expect::Failure, false) => Vec::new(),
        (Expect::Failure | Expect::Error(_), true) => {
            one(format!("{name} was expected to fail, but succeeded"))
        }
        (Expect::Error(pattern), false) => {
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
            let violation = Violation::new(FindingKind::Expectation, step, message);
            vec![failure::explained(
                violation,
                step,
                &outcome.errors.first().cloned().unwrap_or_default(),
            )]
        }
        (Expect::Clean, false) => {
            let mut errors = outcome.errors.iter();
            let Some((error, breach)) = errors.find_map(|error| Some((error, error.facts.breach?)))
            else {
                return Vec::new();
            };
            let mut violation = one(format!("{name} fails: {}", error.message))
                .remove(0)
                .on(error.address.as_deref());
            violation.particulars.push(breach.to_string());
            vec![failure::explained(violation, step, error)]
        }
        (_, false) => {
            let mut found = failures(FindingKind::Expectation, step, &format!("{name} fails"));
            // An `expect` that the suite wrote is one finding, however many resources break it.
            found.truncate(if step.info.expect_place.is_some() {
                1
            } else {
                usize::MAX
            });
            found
        }
        // A plan that could not be read is a doubt.
        (_, true) if outcome.plan.is_none() && !step.is(Action::Refresh) => Vec::new(),
        (Expect::Empty, true) if changes.is_empty() => Vec::new(),
        (Expect::Empty, true) => {
            let message = format!(
                "the {action} was expected to be empty, but is to {}",
                changes.join(", ")
            );
            vec![
                one(message)
                    .remove(0)
                    .on(plan.first().map(|change| change.address.as_str())),
            ]
        }
        (Expect::Changes, true) if changes.is_empty() => one(format!(
            "the {action} was expected to have changes, but is empty"
        )),
        (Expect::Changes, true) => Vec::new(),
        (Expect::Actions(wanted), true) => wanted
            .iter()
            .filter_map(|(address, wanted)| wrong_action(step, address, *wanted))
            .collect(),
    }
}

fn wrong_action(step: &Step<'_>, address: &str, wanted: Option<ChangeKind>) -> Option<Violation> {
    let planned = step
        .plan()?
        .iter()
        .find(|change| change.address == address)
        .map(|change| change.kind);
    let word = |kind: Option<ChangeKind>| kind.map_or("none".to_owned(), |kind| kind.to_string());
    // Otherwise a mistyped address would have no change, as expected, for ever.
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
    Some(Violation::new(FindingKind::Expectation, step, message).on(Some(address)))
}
