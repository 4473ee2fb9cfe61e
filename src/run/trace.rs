//! A case's calls and resources as they really were, secrets included. It stays in memory, to be learnt from.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::history::{Event, History, Phase, Seconds, Secrets, StepId, skipped};
use crate::model::{Action, Address, Arguments, Resource};
use crate::proxy::CapturedCall;

#[derive(Default)]
pub struct Trace {
    pub prefix: String,
    pub account: String,
    pub region: String,
    pub calls: Vec<TracedCall>,
    /// The reads that followed each write of the destroy, each with the id of its write.
    pub probes: Vec<CapturedCall>,
    /// Every state of every resource, the earliest first.
    pub resources: Vec<Resource>,
    /// What the first apply gave each resource that it made, by its address, and each provider, by its name.
    /// Only the fast path sees them.
    pub arguments: IndexMap<String, Arguments>,
    /// The real time that the commands after the first took, for which the provider was already running.
    pub warm_seconds: Seconds,
    /// The time that the longest command took.
    pub longest: Seconds,
    /// Catalog entries for the types that the catalog lacks.
    pub learned: Map<String, Value>,
    pub secrets: Option<Arc<Secrets>>,
}

pub struct TracedCall {
    pub seen: Arc<CapturedCall>,
    pub action: Action,
    /// The step of the history. Of the settling steps, only a destroy's calls are traced.
    pub step: StepId,
    /// The resource that made the call.
    pub resource: Option<String>,
    /// Whether the engine was changing that resource, and not only refreshing it.
    pub is_in_change: bool,
}

impl TracedCall {
    /// The call as `service:Operation`.
    pub fn name(&self) -> String {
        self.seen.call.operation.call()
    }

    pub fn params(&self) -> &Value {
        &self.seen.call.params
    }
}

impl Trace {
    /// Whether a text holds a secret, and so may not be written into a trial.
    pub fn is_secret(&self, text: &str) -> bool {
        self.secrets
            .as_ref()
            .is_some_and(|secrets| secrets.is_in(text))
    }

    pub fn type_of(&self, address: &str) -> Option<&String> {
        Some(
            &self
                .resources
                .iter()
                .find(|resource| resource.address == address)?
                .type_name,
        )
    }
}

/// Adds the calls of the suite's steps and of the last destroy, each with the resource that made it.
pub(super) fn add_calls(trace: &mut Trace, history: &History, seen: &[Arc<CapturedCall>]) {
    for entry in &history.entries {
        let (Event::StepEnded(outcome), Some(step)) = (&entry.event, entry.step) else {
            continue;
        };
        let own = history
            .entries
            .iter()
            .filter(|entry| entry.step == Some(step));
        let mut starts = history.entries.iter().filter_map(|entry| {
            if let Event::StepStarted(info) = &entry.event {
                Some((entry.at, info))
            } else {
                None
            }
        });
        let Some((started, info)) = starts.nth(step) else {
            continue;
        };
        trace.longest = trace.longest.max(entry.at - started);
        if step > 0 {
            trace.warm_seconds +=
                entry.at - started - skipped(own.clone().map(|entry| &entry.event));
        }
        if info.phase != Phase::Suite
            && (info.phase, info.action) != (Phase::Settle, Action::Destroy)
        {
            continue;
        }
        for record in own.filter_map(|entry| entry.event.as_call()) {
            let Some(seen) = seen.iter().find(|seen| seen.id == record.id).cloned() else {
                continue;
            };
            // A call that only looks like a write would be tried as one.
            if !record.write && !record.backend && !seen.call.operation.is_read() {
                continue;
            }
            // One resource is at work at a time. Loosely timed events may name two, and then the earlier is right, since
            // an end is timed better than a start.
            let resource = record
                .owners
                .first()
                .filter(|address| is_managed(address))
                .cloned();
            let is_in_change = outcome
                .work
                .iter()
                .any(|work| Some(&work.address) == resource.as_ref() && work.spans(record.started));
            trace.calls.push(TracedCall {
                seen,
                action: info.action,
                step,
                resource,
                is_in_change,
            });
        }
    }
}

fn is_managed(address: &str) -> bool {
    Address::parse(address).is_none_or(|address| !address.is_data)
}

pub(super) fn add_arguments(
    trace: &mut Trace,
    history: &History,
    given: Vec<(Seconds, String, Arguments)>,
) {
    let ended = history.entries.iter().find_map(|entry| {
        if let Event::StepEnded(it) = &entry.event {
            Some((entry.at, it))
        } else {
            None
        }
    });
    let Some((end, first)) = ended else { return };
    for (at, name, arguments) in given.into_iter().filter(|(at, ..)| *at <= end) {
        let address = first
            .work
            .iter()
            .rfind(|work| work.type_name == name && work.spans(at))
            .map(|work| work.address.clone());
        trace.arguments.insert(address.unwrap_or(name), arguments);
    }
}
