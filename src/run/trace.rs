//! A case's calls and resources as they really were, secrets included. It stays in memory, to be learnt from.

use crate::check::{at_work, attribute_call};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::case::CaseRun;
use crate::history::{Event, History, Phase, Seconds, StepId};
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

    /// The parameters without the idempotency token, which differs on every run.
    pub fn params_without_token(&self) -> Value {
        let mut params = self.params().clone();
        if let (Some(token), Some(members)) = (self.seen.call.operation.token(), params.as_object_mut()) {
            members.shift_remove(token);
        }
        params
    }
}

impl Trace {
    pub fn type_of(&self, address: &str) -> Option<&String> {
        Some(&self.resources.iter().find(|resource| resource.address == address)?.type_name)
    }
}

impl CaseRun<'_> {
    /// Comes after destroy, so that a learnt read can be seen to say that its object is gone.
    pub async fn finish_trace(&self) {
        let Some(shared) = &self.job.mode.trace else { return };
        let mut trace = std::mem::take(&mut *shared.lock());
        (trace.prefix, trace.account) = (self.prefix.clone(), self.traffic.account.id().to_owned());
        self.traffic.recorder.read(|history| add_calls(&mut trace, history, &self.traffic.seen()));
        trace.learned = super::learn::entries(&trace, &self.job.catalog(), &self.traffic.account).await;
        *shared.lock() = trace;
    }
}

/// Adds the calls of the suite's steps and of the last destroy, each with the resource that made it.
fn add_calls(trace: &mut Trace, history: &History, seen: &[Arc<CapturedCall>]) {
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
