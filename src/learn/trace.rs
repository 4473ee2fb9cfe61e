//! A case's calls and resources as they really were, secrets included. They stay in memory, to be learnt from.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::experiment::Experiment;
use super::key::exchange;
use crate::catalog::Ties;
use crate::history::{Seconds, Secrets, StepId};
use crate::model::{Action, Arguments, Resource, provider_of};
use crate::proxy::CapturedCall;

#[derive(Default)]
pub struct Trace {
    pub prefix: String,
    pub account: String,
    pub region: String,
    pub calls: Vec<TracedCall>,
    /// The reads that followed each write of the destroy, each with the id of its write.
    pub probes: Vec<CapturedCall>,
    /// The addresses that the first step planned to create, whether or not it got to them.
    pub planned: Vec<String>,
    /// How the first step failed, if it did.
    pub failure: Option<Failure>,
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
    /// The experiments that were made on the resources before the destroy.
    pub experiments: Vec<Experiment>,
    /// The ties that the experiments show.
    pub ties: Ties,
    pub secrets: Option<Arc<Secrets>>,
    /// The providers whose resources are worth trials, although they make no call that the proxy sees.
    pub unproxied: BTreeSet<String>,
}

pub struct Failure {
    /// The resources and data sources that had an error, or that the engine did not finish.
    pub addresses: Vec<String>,
    /// The step failed before it changed any resource, so its plan may lack some.
    pub is_in_plan: bool,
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
    /// Whether the SDK gave the call an id that its retries share.
    pub has_invocation: bool,
}

impl TracedCall {
    /// The call as `service:Operation`.
    pub fn name(&self) -> String {
        self.seen.call.operation.call()
    }

    pub fn params(&self) -> &Value {
        &self.seen.call.params
    }

    /// The call's request and response, as the `created` of a catalog entry sees them.
    pub(super) fn exchange(&self) -> Value {
        exchange(self.params(), self.seen.output().unwrap_or(&Value::Null))
    }
}

impl Trace {
    /// Whether a text holds a secret, and so may not be written into a trial.
    pub fn is_secret(&self, text: &str) -> bool {
        self.secrets
            .as_ref()
            .is_some_and(|secrets| secrets.is_in(text))
    }

    pub fn is_unproxied(&self, resource: &Resource) -> bool {
        self.unproxied.contains(provider_of(&resource.type_name))
    }

    /// The type of the resource at an address.
    pub fn type_of(&self, address: &str) -> Option<&String> {
        let mut resources = self.resources.iter();
        let resource = resources.find(|resource| resource.address == address)?;
        Some(&resource.type_name)
    }
}
