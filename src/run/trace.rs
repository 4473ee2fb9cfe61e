//! A case's calls and resources as they really were, secrets included. It stays in memory, to be learnt from.

use std::sync::Arc;

use serde_json::{Map, Value};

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
    /// Settling's calls are left out, but for those of a destroy.
    pub step: StepId,
    /// The resource that the engine was changing.
    pub resource: Option<String>,
}

pub(super) fn attribute(trace: &mut Trace, history: &History, seen: &[Arc<CapturedCall>]) {
    for entry in &history.entries {
        let (Event::StepEnded(outcome), Some(step)) = (&entry.event, entry.step) else { continue };
        let own = || history.entries.iter().filter(|entry| entry.step == Some(step));
        let mut starts = history.entries.iter().filter_map(|entry| {
            if let Event::StepStarted(info) = &entry.event { Some((entry.at, info)) } else { None }
        });
        let Some((started, info)) = starts.nth(step) else { continue };
        trace.longest = trace.longest.max(entry.at - started);
        if info.phase != Phase::Suite && (info.phase, info.action) != (Phase::Settle, Action::Destroy) {
            continue;
        }
        for record in own()
            .filter_map(|entry| if let Event::CallEnded(call) = &entry.event { Some(call) } else { None })
        {
            let resource =
                outcome.work.iter().rfind(|work| work.spans(record.started)).map(|work| work.address.clone());
            let call = |seen: &Arc<CapturedCall>| TracedCall {
                seen: seen.clone(),
                action: info.action,
                step,
                resource,
            };
            trace.calls.extend(seen.iter().find(|seen| seen.id == record.id).map(call));
        }
    }
}
