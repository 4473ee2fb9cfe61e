//! One resource whose lifecycle is to be tried, and what the fault-free runs showed of it.
//!
//! That resource is called the *focus*. `runs.0` is the first of its program's two fault-free runs. A trial of lower
//! *rank* runs earlier.

use itertools::Itertools;

use crate::api::Operation;
use crate::catalog::{Tie, Ties};
use crate::explore::batch::{Batch, Script, Variation};
use crate::explore::plan::PlannedTrial;
use crate::explore::planner::Planner;
use crate::explore::scenario::Scenario;
use crate::explore::scope::Scope;
use crate::explore::values::FaultFreeRuns;
use crate::history::TrialKind;
use crate::model::{Action, Address, Language, Resource};
use crate::run::{Job, TracedCall};

/// The resource that trials are being planned for, with its program and that program's fault-free runs.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub scope: Scope<'a>,
    /// One of the jobs of `runs`.
    pub job: &'a Job,
    pub runs: FaultFreeRuns<'a>,
    pub resource: &'a Resource,
    /// The planner has the fault, drift and race trials of the same runs.
    pub planner: &'a Planner<'a>,
    /// The ties that the fault-free run of the whole program showed.
    pub ties: &'a Ties,
}

impl<'a> Focus<'a> {
    /// The resource's own calls during one command.
    pub(super) fn calls(&self, action: Action) -> Vec<&'a TracedCall> {
        let is_own = |call: &&'a TracedCall| {
            call.action == action && call.resource.as_ref() == Some(&self.resource.address)
        };
        self.runs.0.calls.iter().filter(is_own).collect()
    }

    /// The resource's first successful read of each operation during a refresh.
    pub(super) fn reads(&self) -> Vec<&'a TracedCall> {
        let mut reads = self.calls(Action::Refresh);
        reads.retain(|call| call.seen.is_answered_read());
        reads.into_iter().unique_by(|call| call.name()).collect()
    }

    /// The writes that created the resource.
    pub(super) fn writes(&self) -> Vec<&'a TracedCall> {
        // The first step with a call is the create. A later apply is the update, whose writes are left out.
        let first_step = self.runs.0.calls.first().map(|call| call.step);
        let mut writes = self.calls(Action::Apply);
        writes.retain(|call| call.seen.changed_cloud() && Some(call.step) == first_step);
        writes
    }

    /// All the operations in a service's API model. An unknown service has none.
    pub(super) fn operations_of(&self, service: &str) -> Vec<Operation> {
        self.scope
            .harness
            .shared
            .api
            .matching(&format!("{service}:*"))
            .unwrap_or_default()
    }

    /// The operations that created the resource, and then the service's other writes whose noun contains the first
    /// operation's noun, as `UpdateRoleDescription` contains that of `CreateRole`.
    pub(super) fn related_writes(&self) -> Vec<Operation> {
        let mut operations = Vec::new();
        for write in self.writes() {
            operations.push(write.seen.call.operation.clone());
        }
        if let Some(first) = operations.first() {
            let mut others = self.operations_of(first.service());
            others
                .retain(|other| !other.is_read() && other.noun_stem().contains(&first.noun_stem()));
            operations.extend(others);
        }
        operations
            .into_iter()
            .unique_by(|operation| operation.call())
            .collect()
    }

    /// The ties of the resource's type.
    pub(super) fn ties(&self) -> impl Iterator<Item = &'a Tie> {
        let reads = self
            .ties
            .get(&self.resource.type_name)
            .into_iter()
            .flatten();
        reads.flat_map(|read| &read.ties)
    }

    pub(super) fn is_terraform(&self) -> bool {
        self.job.program().language == Language::Terraform
    }

    /// Whether the resource is in HCL outside any module, and has no `count` or `for_each`. Blocks that a trial adds beside
    /// it can then refer to other resources by their addresses.
    pub(super) fn is_top_level_block(&self) -> bool {
        self.is_terraform() && is_top_level(self.resource)
    }

    /// The managed resources that this one depends on.
    pub(super) fn dependencies(&self) -> Vec<&'a Resource> {
        let all = self.runs.0.resources.iter();
        let dependencies = all.filter(|other| other.managed && self.resource.depends_on(other));
        dependencies.unique_by(|other| &other.address).collect()
    }

    /// The ids and ARNs of the resources that this one depends on, or may depend on where the state does not say.
    pub(super) fn handles_of_others(&self) -> Vec<&'a str> {
        let mut handles = Vec::new();
        for other in &self.runs.0.resources {
            let may_be_dependency =
                other.dependencies.is_none() && other.address != self.resource.address;
            if self.resource.depends_on(other) || may_be_dependency {
                handles.extend(other.attributes["id"].as_str());
                handles.extend(other.attributes["arn"].as_str());
            }
        }
        handles
    }

    /// A trial of the resource. `what` is the rest of its name, after its kind and the resource's address.
    pub(super) fn trial(&self, what: &str, rank: u32, scenario: Scenario) -> PlannedTrial {
        let address = &self.resource.address;
        PlannedTrial {
            name: format!("{}/{address}/{what}", scenario.kind()),
            resource: Some(address.clone()),
            scenario,
            rank,
            ..PlannedTrial::default()
        }
    }

    /// A trial of several variations at once. The last part of `what` says what is done, and the variations' labels
    /// follow it in the trial's name.
    pub(super) fn batch(
        &self,
        kind: TrialKind,
        what: &str,
        rank: u32,
        script: Script,
        variations: Vec<Variation>,
    ) -> PlannedTrial {
        let batch = Batch {
            kind,
            action: what.rsplit('/').next().unwrap_or(what).into(),
            resource: self.resource.address.clone(),
            script,
            variations,
            failing: None,
        };
        let what = format!("{what}/{}", batch.label());
        self.trial(&what, rank, Scenario::Batch(batch))
    }
}

/// Whether a resource is outside any module, and has no `count` or `for_each`.
pub(super) fn is_top_level(resource: &Resource) -> bool {
    Address::parse(&resource.address)
        .is_some_and(|address| address.modules.is_empty() && address.resource.key.is_none())
}
