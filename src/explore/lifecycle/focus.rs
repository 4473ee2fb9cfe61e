//! One resource whose lifecycle is to be tried, and what the fault-free runs showed of it.

use itertools::Itertools;
use serde_json::Value;

use crate::api::Operation;
use crate::explore::batch::{Batch, Script, Variation};
use crate::explore::plan::{PlannedTrial, Planner};
use crate::explore::scope::Scope;
use crate::explore::values::FaultFreeRuns;
use crate::history::{Trial, TrialKind};
use crate::model::{Action, Resource};
use crate::run::{Job, TracedCall};

#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub scope: Scope<'a>,
    /// One of the jobs of `runs`.
    pub job: &'a Job,
    pub runs: FaultFreeRuns<'a>,
    pub resource: &'a Resource,
    /// It has the trials of the same runs that inject faults.
    pub planner: &'a Planner<'a>,
}

impl<'a> Focus<'a> {
    /// The resource's own calls during one command.
    pub(super) fn calls(&self, action: Action) -> Vec<&'a TracedCall> {
        let is_own = |call: &&'a TracedCall| {
            call.action == action && call.resource.as_ref() == Some(&self.resource.address)
        };
        self.runs.0.calls.iter().filter(is_own).collect()
    }

    /// The distinct reads by which a refresh got its answers.
    pub(super) fn reads(&self) -> Vec<&'a TracedCall> {
        let reads = self
            .calls(Action::Refresh)
            .into_iter()
            .filter(|it| it.seen.call.operation.is_read() && it.seen.output().is_some());
        reads.unique_by(|it| it.name()).collect()
    }

    /// The writes that made it.
    pub(super) fn writes(&self) -> Vec<&'a TracedCall> {
        let first = self.runs.0.calls.first().map(|call| call.step);
        self.calls(Action::Apply)
            .into_iter()
            .filter(|it| it.seen.changed_cloud() && Some(it.step) == first)
            .collect()
    }

    pub(super) fn operations_of(&self, service: &str) -> Vec<Operation> {
        self.scope
            .harness
            .shared
            .api
            .matching(&format!("{service}:*"))
            .unwrap_or_default()
    }

    /// The operations that made it, and then the others that write what is named like it.
    pub(super) fn related_writes(&self) -> Vec<Operation> {
        let own = self
            .writes()
            .into_iter()
            .map(|it| it.seen.call.operation.clone())
            .collect_vec();
        let others = own.first().into_iter().flat_map(|first| {
            self.operations_of(first.service())
                .into_iter()
                .filter(|it| !it.is_read() && it.noun_stem().contains(&first.noun_stem()))
        });
        own.iter()
            .cloned()
            .chain(others)
            .unique_by(|it| it.call())
            .collect()
    }

    pub(super) fn handles_of_others(&self) -> Vec<&'a str> {
        let is_needed = |it: &&Resource| {
            self.resource.depends_on(it)
                || it.dependencies.is_none() && it.address != self.resource.address
        };
        let others = self.runs.0.resources.iter().filter(is_needed);
        others
            .flat_map(|it| ["id", "arn"].map(|name| it.attributes[name].as_str()))
            .flatten()
            .collect()
    }

    /// `what` is the rest of the trial's name, and its last part says what is done.
    pub(super) fn trial(
        &self,
        kind: TrialKind,
        what: &str,
        rank: u32,
        keys: Value,
    ) -> PlannedTrial {
        let (address, done) = (
            &self.resource.address,
            what.rsplit('/').next().unwrap_or(what),
        );
        let trial = Trial {
            phase: kind.to_string(),
            resource: Some(address.clone()),
            fault: done.replace('-', " "),
            ..Trial::default()
        };
        PlannedTrial {
            name: format!("{kind}/{address}/{what}"),
            trial,
            keys,
            rank,
            ..PlannedTrial::default()
        }
    }

    pub(super) fn batch(
        &self,
        kind: TrialKind,
        what: &str,
        rank: u32,
        script: Script,
        variations: Vec<Variation>,
    ) -> PlannedTrial {
        let batch = Batch {
            resource: self.resource.address.clone(),
            script,
            variations,
            failing: None,
        };
        let mut one = self.trial(kind, what, rank, batch.keys());
        one.trial.invented = batch.inventions();
        PlannedTrial {
            name: format!("{}/{}", one.name, batch.label()),
            batch: Some(batch),
            ..one
        }
    }
}
