//! What a fault-free run shows of one resource.
//!
//! That is the resource's `Life`: its last state, and the writes that made and destroyed it. The `Trace` holds all the
//! calls and states of the run. A *probe* is an earlier read that was repeated just after a write of the destroy.

use itertools::Itertools;
use serde_json::Value;

use crate::api::Reply;
use crate::learn::experiment::Experiment;
use crate::learn::trace::{Trace, TracedCall};
use crate::model::{Action, Resource};

pub(super) struct Life<'a> {
    pub trace: &'a Trace,
    /// The resource as the last state before the destroy had it.
    pub resource: &'a Resource,
    /// The resource's writes while it was applied.
    pub writes: Vec<&'a TracedCall>,
    /// The resource's writes while it was destroyed.
    pub undoing: Vec<&'a TracedCall>,
}

impl<'a> Life<'a> {
    /// The resources of a type that lasted until the destroy.
    pub fn all(trace: &'a Trace, type_name: &str) -> Vec<Self> {
        let latest_first = trace.resources.iter().rev();
        let mut lives = latest_first
            .filter(|resource| resource.managed && resource.type_name == type_name)
            .unique_by(|resource| &resource.address)
            .map(|resource| Self::of(trace, resource))
            .collect_vec();
        lives.sort_by_key(|life| &life.resource.address);
        // If the destroy wrote for any resource of the type, leave out the resources for which it wrote nothing.
        if lives.iter().any(|life| !life.undoing.is_empty()) {
            lives.retain(|life| !life.undoing.is_empty());
        }
        lives
    }

    fn of(trace: &'a Trace, resource: &'a Resource) -> Self {
        let own_writes = trace.calls.iter().filter(|call| {
            call.resource.as_ref() == Some(&resource.address) && call.seen.changed_cloud()
        });
        let (undoing, writes) = own_writes.partition(|call| call.action == Action::Destroy);
        Self {
            trace,
            resource,
            writes,
            undoing,
        }
    }

    /// The call that deleted the resource's object, if there was one and not only a reset.
    pub fn delete(&self) -> Option<&'a TracedCall> {
        self.undoing
            .iter()
            .copied()
            .rfind(|call| call.seen.call.operation.is_removing())
    }

    /// The reads that succeeded while the resource's object was there, the latest first.
    pub fn reads(&self) -> impl Iterator<Item = &'a TracedCall> {
        // Call ids rise with time, so these two bound the period in which the object existed.
        let made = self.writes.first().map_or(0, |call| call.seen.id);
        let undone = self.undoing.first().map_or(u64::MAX, |call| call.seen.id);
        self.trace.calls.iter().rev().filter(move |call| {
            let seen = &call.seen;
            seen.is_answered_read() && (made..undone).contains(&seen.id) && self.may_have_made(call)
        })
    }

    /// Whether this resource made a call, or no resource is known to have. Calls during the resource's delete do not
    /// count.
    fn may_have_made(&self, call: &TracedCall) -> bool {
        let Some(address) = &call.resource else {
            return true;
        };
        let is_in_delete = call.is_in_change && call.action == Action::Destroy;
        *address == self.resource.address && !is_in_delete
    }

    /// The response to a read just after the resource's last write, while its parents were still there. `None` if the
    /// destroy wrote nothing for the resource, or that read was not repeated or got no response.
    pub fn probed(&self, read: &TracedCall) -> Option<&'a Reply> {
        let last_write = self.undoing.last()?.seen.id;
        let probe = self.trace.probes.iter().find(|probe| {
            probe.id == last_write
                && probe.call.operation.call() == read.name()
                && probe.call.params == *read.params()
        })?;
        probe.reply.as_ref()
    }

    /// The experiment that was made on this resource, if there was one.
    pub fn experiment(&self) -> Option<&'a Experiment> {
        let attributes = &self.resource.attributes;
        self.trace.experiments.iter().find(|experiment| {
            // Not every type has an `id`, and Pulumi gives those that lack one an id of its own.
            let is_same = |name: &&str| {
                let value = &experiment.control.state[name];
                value.is_null() || *value == attributes[name]
            };
            experiment.type_name == self.resource.type_name
                && ["id", "arn", "name"].iter().all(is_same)
        })
    }

    pub fn id(&self) -> &'a Value {
        &self.resource.attributes["id"]
    }
}
