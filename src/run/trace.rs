//! Fills in a case's [`Trace`] from its history.
//!
//! A *trace* is an in-memory record of a run's calls, resources and arguments, from which trials are planned and types
//! are learnt. `seen` has the calls with their real values, which the history has only in redacted form. A step's
//! *work* is the spans of time in which the engine was changing each resource.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::history::{Event, History, Outcome, Phase, Seconds, StepId, StepInfo, skipped};
use crate::learn::Failure;
pub use crate::learn::{Trace, TracedCall};
use crate::model::{Action, Address, Arguments};
use crate::proxy::CapturedCall;

/// A step of the history that ran to its end.
struct EndedStep<'a> {
    id: StepId,
    info: &'a StepInfo,
    outcome: &'a Outcome,
    seconds: Seconds,
    events: Vec<&'a Event>,
}

/// Adds the times of all steps, and the calls of the suite's steps and of the last destroy.
pub(super) fn add_calls(trace: &mut Trace, history: &History, seen: &[Arc<CapturedCall>]) {
    let seen: HashMap<_, _> = seen.iter().map(|call| (call.id, call)).collect();
    for step in ended_steps(history) {
        trace.longest = trace.longest.max(step.seconds);
        // `warm_seconds` is real time with the provider already running. So it leaves out the first step, and the time
        // that the virtual clock skipped.
        if step.id > 0 {
            trace.warm_seconds += step.seconds - skipped(step.events.iter().copied());
        } else {
            let changes = step.outcome.plan.iter().flatten();
            trace.planned = changes.map(|change| change.address.clone()).collect();
            trace.failure = failure_in(step.outcome);
        }
        let is_last_destroy =
            step.info.phase == Phase::Settle && step.info.action == Action::Destroy;
        if step.info.phase == Phase::Suite || is_last_destroy {
            trace.calls.extend(calls_of(&step, &seen));
        }
    }
}

/// Says what a command failed on. Returns `None` if the command succeeded.
fn failure_in(outcome: &Outcome) -> Option<Failure> {
    if outcome.succeeded() {
        return None;
    }
    let unfinished = outcome.work.iter().filter(|work| !work.completed);
    let mut addresses: Vec<_> = unfinished.map(|work| work.address.clone()).collect();
    if outcome.provider_died && !addresses.is_empty() {
        // Once a provider has died, its other resources fail through no fault of their own.
        addresses.truncate(1);
    } else {
        let errors = outcome.errors.iter();
        addresses.extend(errors.filter_map(|error| error.address.clone()));
    }
    Some(Failure {
        addresses,
        is_in_plan: outcome.work.is_empty(),
    })
}

/// The steps of a history that ended, each with its outcome, duration and events.
fn ended_steps(history: &History) -> Vec<EndedStep<'_>> {
    // Steps are numbered in the order in which they start, so a step's id is its index in this list.
    let mut starts = Vec::new();
    for entry in &history.entries {
        if let Event::StepStarted(info) = &entry.event {
            starts.push((entry.at, info));
        }
    }
    let mut steps = Vec::new();
    for entry in &history.entries {
        if let Event::StepEnded(outcome) = &entry.event
            && let Some(id) = entry.step
            && let Some(&(started, info)) = starts.get(id)
        {
            let own = history.entries.iter().filter(|own| own.step == Some(id));
            steps.push(EndedStep {
                id,
                info,
                outcome,
                seconds: entry.at - started,
                events: own.map(|own| &own.event).collect(),
            });
        }
    }
    steps
}

/// The calls of a step, each with the resource that made it. A call has no resource if its owner is unknown or is a
/// data source.
fn calls_of(step: &EndedStep<'_>, seen: &HashMap<u64, &Arc<CapturedCall>>) -> Vec<TracedCall> {
    let work = step
        .outcome
        .work
        .iter()
        .into_group_map_by(|work| &work.address);
    let mut calls = Vec::new();
    for record in step.events.iter().filter_map(|event| event.as_call()) {
        let Some(&seen) = seen.get(&record.id) else {
            continue;
        };
        // Skip a call that is named like a write but is not recorded as one, or trials would treat it as a write.
        if !record.write && !record.backend && !seen.call.operation.is_read() {
            continue;
        }
        // One resource is at work at a time. Loosely timed events may name two, and then the earlier is right, since
        // an end is timed better than a start.
        let resource = record.owners.first().filter(|address| is_managed(address));
        let own_work = resource.and_then(|address| work.get(address));
        let is_in_change =
            own_work.is_some_and(|own| own.iter().any(|work| work.spans(record.started)));
        calls.push(TracedCall {
            seen: seen.clone(),
            action: step.info.action,
            step: step.id,
            resource: resource.cloned(),
            is_in_change,
            has_invocation: record.invocation.is_some(),
        });
    }
    calls
}

fn is_managed(address: &str) -> bool {
    Address::parse(address).is_none_or(|address| !address.is_data)
}

/// Adds the arguments that providers were given during the first step. Each comes with its time, and with the name of
/// its resource type or its provider.
pub(super) fn add_arguments(
    trace: &mut Trace,
    history: &History,
    given: Vec<(Seconds, String, Arguments)>,
) {
    let first_end = history.entries.iter().find_map(|entry| match &entry.event {
        Event::StepEnded(outcome) => Some((entry.at, outcome)),
        _ => None,
    });
    let Some((end, first_step)) = first_end else {
        return;
    };
    for (time, name, arguments) in given {
        if time > end {
            continue;
        }
        // Arguments are filed under the resource of that type which was being changed at the time, or else under the
        // name that they came with.
        let mut work = first_step.work.iter();
        let receiver = match work.rfind(|work| work.type_name == name && work.spans(time)) {
            Some(work) => work.address.clone(),
            None => name,
        };
        trace.arguments.insert(receiver, arguments);
    }
}
