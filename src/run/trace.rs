//! A case's calls and resources as they really were, secrets included. It stays in memory, to be learnt from.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::check::{at_work, attribute_call};
use crate::history::{Event, History, Phase, Seconds, Secrets, StepId, Work, skipped};
use crate::model::{Action, Arguments, Resource};
use crate::proxy::CapturedCall;
use crate::support::leaves;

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
    /// The resource that the engine was changing.
    pub resource: Option<String>,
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
            let resource = maker(trace, &outcome.work, record.started, &seen);
            trace.calls.push(TracedCall {
                seen,
                action: info.action,
                step,
                resource,
            });
        }
    }
}

/// One resource is changed at a time, but an engine's events may be timed so loosely that two seem to overlap.
/// The call is then of the one that it names, and else of the earlier, since an end is timed better than a start.
fn maker(trace: &Trace, work: &[Work], started: Seconds, call: &CapturedCall) -> Option<String> {
    let (candidates, texts) = (at_work(work, started), leaves(&call.call.params));
    let is_made_by = |address: &str| {
        let texts = call
            .output()
            .filter(|_| call.changed_cloud())
            .map(leaves)
            .into_iter()
            .flatten()
            .chain(texts.clone())
            .collect::<Vec<_>>();
        let id = trace
            .resources
            .iter()
            .find(|it| it.address == address)
            .and_then(|it| it.attributes["id"].as_str());
        id.is_some_and(|id| texts.contains(&id))
    };
    let is_first = |address: &str| candidates.first() == Some(&address);
    attribute_call(candidates.clone(), &[&is_made_by, &is_first])
        .latest()
        .map(Into::into)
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
