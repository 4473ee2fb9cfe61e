//! Every stack's state and the cloud's objects, as they were last read.

use std::collections::BTreeMap;

use crate::history::{Claim, ObjectReading, Presence, Snapshot, StateEntry};
use crate::model::ObjectId;

#[derive(Clone, Default)]
pub struct Observed<'a> {
    pub states: BTreeMap<&'a str, &'a Snapshot>,
    pub cloud: &'a [ObjectReading],
}

/// A resource in some stack's state.
#[derive(Clone, Copy)]
pub struct StackEntry<'a> {
    pub stack: &'a str,
    pub entry: &'a StateEntry,
}

impl<'a> Observed<'a> {
    pub fn entries(&self) -> impl Iterator<Item = StackEntry<'a>> + use<'a, '_> {
        let states = self.states.values().copied();
        states.flat_map(|state| {
            state.entries.iter().map(|entry| StackEntry {
                stack: &state.stack,
                entry,
            })
        })
    }

    pub fn entry(&self, stack: &str, address: &str) -> Option<&'a StateEntry> {
        self.states
            .get(stack)?
            .entries
            .iter()
            .find(|entry| entry.address == address)
    }

    /// The resources that own or list an object, each with its claim.
    pub fn claims(&self, object: &ObjectId) -> impl Iterator<Item = (StackEntry<'a>, &'a Claim)> {
        self.entries().filter_map(move |resource| {
            let claim = resource
                .entry
                .claims
                .iter()
                .find(|claim| claim.object == *object)?;
            Some((resource, claim))
        })
    }

    pub fn owner(&self, object: &ObjectId) -> Option<StackEntry<'a>> {
        let (resource, _) = self.claims(object).find(|(_, claim)| claim.owns)?;
        Some(resource)
    }

    /// The resource that owns an object, or else one that lists it.
    pub fn holder(&self, object: &ObjectId) -> Option<StackEntry<'a>> {
        self.owner(object)
            .or_else(|| Some(self.claims(object).next()?.0))
    }

    pub fn reading(&self, object: &ObjectId) -> Option<&'a ObjectReading> {
        self.cloud.iter().find(|reading| reading.object == *object)
    }

    pub fn presence(&self, object: &ObjectId) -> Option<&'a Presence> {
        self.reading(object).map(|reading| &reading.presence)
    }

    /// Whether the cloud was asked for an object, and said that there is none.
    pub fn is_absent(&self, object: &ObjectId) -> bool {
        self.presence(object) == Some(&Presence::Absent)
    }

    /// The readings of the objects that exist.
    pub fn present(&self) -> impl Iterator<Item = &'a ObjectReading> + use<'a> {
        self.cloud
            .iter()
            .filter(|reading| matches!(reading.presence, Presence::Present(_)))
    }
}
