//! Works out which resource made each call of a step.
//!
//! The engine's events say which resources were at work when a call began. If several were, each piece of evidence in
//! turn narrows them down to the resources that it fits. Evidence that fits none is ignored.
//!
//! A resource is *at work* while the engine is changing it or reading it. `keep_fitting` applies one piece of evidence.

use itertools::Itertools;

use super::call::CallRecord;
use super::naming::is_named_in;
use super::observation::{ObjectReading, Snapshot, StateEntry};
use super::step::{Outcome, Seconds};
use crate::model::address::type_at;

/// What is known of one step once it has ended.
pub(super) struct StepFacts<'a> {
    pub outcome: &'a Outcome,
    pub calls: Vec<&'a CallRecord>,
    /// The stack's state after the step, and then before it.
    pub states: Vec<&'a Snapshot>,
    /// The cloud's objects after the step.
    pub cloud: &'a [ObjectReading],
}

impl<'a> StepFacts<'a> {
    /// The addresses of the resources that may have made a call. The list is empty if no resource fits.
    pub fn owners_of(&self, call: &CallRecord) -> Vec<String> {
        let mut candidates = self.at_work(call.started);
        if candidates.is_empty() {
            // An engine reports no span for an import, or for the calls with which a provider plans.
            candidates = self.named_by(call);
        }
        if candidates.len() > 1 {
            self.narrow(&mut candidates, call);
        }
        candidates.into_iter().map(str::to_owned).collect()
    }

    /// Drops the candidates that are unlikely to have made a call. The evidence is, in order: who was at work during
    /// every attempt at the call, who can hold the objects that it made, whose error names its operation, and whom it
    /// names.
    fn narrow(&self, candidates: &mut Vec<&'a str>, call: &CallRecord) {
        let attempts: Vec<&CallRecord> = self
            .calls
            .iter()
            .copied()
            .filter(|other| other.id == call.id || other.shares_invocation(call))
            .collect();
        for attempt in &attempts {
            let at_work = self.at_work(attempt.started);
            keep_fitting(candidates, |address| at_work.contains(&address));
        }
        for made in self.made_by(&attempts) {
            let holders = made.holder_types();
            keep_fitting(candidates, |address| holders.contains(&type_at(address)));
            keep_fitting(candidates, |address| self.owns(address, made));
            keep_fitting(candidates, |address| self.has_error_naming(address, made));
        }
        let has_failed = attempts.iter().all(|attempt| !attempt.was_given_success());
        if call.write && has_failed {
            keep_fitting(candidates, |address| self.has_failed_on(address, call));
        }
        // A resource that is in no state has no name to compare, so it stays a candidate.
        if candidates
            .iter()
            .any(|address| self.is_named(address, call))
        {
            candidates.retain(|address| {
                self.is_named(address, call) || self.entries_of(address).next().is_none()
            });
        }
    }

    /// The resources that the engine was changing or reading at this time, the earliest first.
    fn at_work(&self, time: Seconds) -> Vec<&'a str> {
        let mut open = Vec::new();
        for work in self.outcome.work.iter().filter(|work| work.spans(time)) {
            open.push((work.started, work.address.as_str()));
        }
        for refresh in &self.outcome.refreshes {
            if refresh.started <= time && refresh.ended.is_none_or(|ended| time <= ended) {
                open.push((refresh.started, refresh.address.as_str()));
            }
        }
        open.sort_by(|one, other| one.0.total_cmp(&other.0));
        open.into_iter()
            .map(|(_, address)| address)
            .unique()
            .collect()
    }

    fn entries(&self) -> impl Iterator<Item = &'a StateEntry> {
        self.states.iter().flat_map(|state| &state.entries)
    }

    fn entries_of(&self, address: &str) -> impl Iterator<Item = &'a StateEntry> {
        self.entries().filter(move |entry| entry.address == address)
    }

    /// The addresses of the resources in state that a call names.
    fn named_by(&self, call: &CallRecord) -> Vec<&'a str> {
        let named = self.entries().filter(|entry| call.names_entry(entry));
        named.map(|entry| entry.address.as_str()).unique().collect()
    }

    fn is_named(&self, address: &str, call: &CallRecord) -> bool {
        self.entries_of(address)
            .any(|entry| call.names_entry(entry) || call.names_id_of(entry))
    }

    /// The objects that any of these calls created, the latest first.
    fn made_by(&self, calls: &[&CallRecord]) -> Vec<&'a ObjectReading> {
        let mut made = Vec::new();
        for call in calls.iter().rev() {
            let is_its_object = |reading: &&ObjectReading| {
                reading
                    .origin
                    .as_ref()
                    .is_some_and(|origin| origin.call == call.id)
            };
            made.extend(self.cloud.iter().filter(is_its_object));
        }
        made
    }

    fn owns(&self, address: &str, reading: &ObjectReading) -> bool {
        let mut claims = self.entries_of(address).flat_map(|entry| &entry.claims);
        claims.any(|claim| claim.owns && claim.object == reading.object)
    }

    /// Whether an error of the resource at `address` names the object of `reading`.
    fn has_error_naming(&self, address: &str, reading: &ObjectReading) -> bool {
        self.outcome
            .errors_of(address)
            .any(|error| is_named_in(&error.message, &reading.object))
    }

    /// Whether an error of the resource at `address` names the call's operation.
    fn has_failed_on(&self, address: &str, call: &CallRecord) -> bool {
        let mut operations = self
            .outcome
            .errors_of(address)
            .flat_map(|error| &error.facts.operations);
        operations.any(|operation| operation == call.operation())
    }
}

/// Keeps only the candidates for which `fits` is true. If it is true for none, keeps them all.
pub fn keep_fitting<'a>(candidates: &mut Vec<&'a str>, fits: impl Fn(&'a str) -> bool) {
    if candidates.iter().any(|address| fits(address)) {
        candidates.retain(|address| fits(address));
    }
}
