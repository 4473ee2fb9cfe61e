//! A case's calls and resources as they really were, secrets included. It stays in memory, to be learnt from.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::check::{at_work, attribute_call};
use crate::history::{Event, History, Phase, Seconds, Secrets, StepId};
use crate::model::{Action, Resource};
use crate::proxy::CapturedCall;

#[derive(Default)]
pub struct Trace {
    pub prefix: String,
    pub account: String,
    pub calls: Vec<TracedCall>,
    /// Every state of every resource, the earliest first.
    pub resources: Vec<Resource>,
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
        self.secrets.as_ref().is_some_and(|secrets| secrets.scrub(text) != text)
    }

    pub fn type_of(&self, address: &str) -> Option<&String> {
        Some(&self.resources.iter().find(|resource| resource.address == address)?.type_name)
    }
}

/// Adds the calls of the suite's steps and of the last destroy, each with the resource that made it.
pub(super) fn add_calls(trace: &mut Trace, history: &History, seen: &[Arc<CapturedCall>]) {
    for entry in &history.entries {
        let (Event::StepEnded(outcome), Some(step)) = (&entry.event, entry.step) else { continue };
        let own = history.entries.iter().filter(|entry| entry.step == Some(step));
        let mut starts = history.entries.iter().filter_map(|entry| {
            if let Event::StepStarted(info) = &entry.event { Some((entry.at, info)) } else { None }
        });
        let Some((started, info)) = starts.nth(step) else { continue };
        trace.longest = trace.longest.max(entry.at - started);
        if info.phase != Phase::Suite && (info.phase, info.action) != (Phase::Settle, Action::Destroy) {
            continue;
        }
        for record in own.filter_map(|entry| entry.event.as_call()) {
            let Some(seen) = seen.iter().find(|seen| seen.id == record.id).cloned() else { continue };
            let resource =
                attribute_call(at_work(&outcome.work, record.started), &[]).latest().map(Into::into);
            trace.calls.push(TracedCall { seen, action: info.action, step, resource });
        }
    }
}
