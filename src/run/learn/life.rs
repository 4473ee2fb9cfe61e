//! What a fault-free run shows of one resource.

use itertools::Itertools;
use serde_json::Value;

use crate::api::Reply;
use crate::model::{Action, Resource};
use crate::run::trace::{Trace, TracedCall};

pub(super) struct Life<'a> {
    pub trace: &'a Trace,
    /// As the last state before the destroy had it.
    pub resource: &'a Resource,
    /// Its writes while it was applied, and while it was destroyed.
    pub writes: Vec<&'a TracedCall>,
    pub undoing: Vec<&'a TracedCall>,
}

impl<'a> Life<'a> {
    /// The resources of a type that lasted until the destroy.
    pub fn all(trace: &'a Trace, type_name: &str) -> Vec<Self> {
        let states = trace
            .resources
            .iter()
            .rev()
            .filter(|it| it.managed && it.type_name == type_name);
        let life = |resource: &'a Resource| {
            let own = trace.calls.iter().filter(|it| {
                it.resource.as_ref() == Some(&resource.address) && it.seen.changed_cloud()
            });
            let (undoing, writes) = own.partition(|call| call.action == Action::Destroy);
            Self {
                trace,
                resource,
                writes,
                undoing,
            }
        };
        let mut all = states
            .unique_by(|it| &it.address)
            .map(life)
            .sorted_by_key(|it| &it.resource.address)
            .collect_vec();
        if all.iter().any(|life| !life.undoing.is_empty()) {
            all.retain(|life| !life.undoing.is_empty());
        }
        all
    }

    /// The call that deleted its object, if there was one and not only a reset.
    pub fn delete(&self) -> Option<&'a TracedCall> {
        self.undoing
            .iter()
            .copied()
            .rfind(|call| call.seen.call.operation.is_removing())
    }

    /// The reads that succeeded while its object was there, the latest first.
    pub fn reads(&self) -> impl Iterator<Item = &'a TracedCall> {
        let made = self.writes.first().map_or(0, |call| call.seen.id);
        let undone = self.undoing.first().map_or(u64::MAX, |call| call.seen.id);
        let may_be_own = |call: &TracedCall| {
            let is_in_delete = call.is_in_change && call.action == Action::Destroy;
            call.resource
                .as_ref()
                .is_none_or(|address| *address == self.resource.address && !is_in_delete)
        };
        self.trace.calls.iter().rev().filter(move |call| {
            let seen = &call.seen;
            seen.call.operation.is_read()
                && seen.output().is_some()
                && (made..undone).contains(&seen.id)
                && may_be_own(call)
        })
    }

    /// How a read was answered just after the resource's last write, while its parents were still there.
    pub fn probed(&self, read: &TracedCall) -> Option<&'a Reply> {
        let (last, asked) = (self.undoing.last()?.seen.id, &read.seen.call);
        let mut probes = self.trace.probes.iter().filter(|probe| probe.id == last);
        probes
            .find(|it| it.call.operation.call() == read.name() && it.call.params == asked.params)?
            .reply
            .as_ref()
    }

    pub fn id(&self) -> &'a Value {
        &self.resource.attributes["id"]
    }
}
