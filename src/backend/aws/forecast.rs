//! What a rehearsal shows that a case would do in a real account.
//!
//! A type's *handlers* are the calls, given in its catalog entry, by which Cloud Control acts on objects of that type.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::actions;
use crate::api::{Api, Call};
use crate::catalog::{ObjectType, Property, Read, Request};

/// The calls by which a sweep finds and deletes an object through Cloud Control.
const CLOUD_CONTROL: [&str; 4] = [
    "cloudcontrol:ListResources",
    "cloudcontrol:GetResource",
    "cloudcontrol:DeleteResource",
    "cloudcontrol:GetResourceRequestStatus",
];

#[derive(Clone, Default)]
pub struct Forecast {
    /// One line for each object.
    pub made: Vec<String>,
    /// Each call that the guard would refuse, with the reason.
    pub refused: IndexSet<String>,
    /// The IAM actions that the case and its sweep need.
    pub actions: BTreeSet<String>,
}

impl Forecast {
    pub(super) fn note_call(&mut self, call: &Call) {
        self.actions.extend(actions::of_call(call));
    }

    /// Adds the IAM actions that are needed to create, find and delete objects of a type. A sweep after a crash makes
    /// calls that a finished run does not, so the rehearsal's own calls would not show them all.
    pub(super) fn note_type(&mut self, kind: &ObjectType, api: &dyn Api) {
        let mut requests = requests_of_sweep(kind);
        // Cloud Control makes a type's own calls with the caller's permissions.
        if let Some(handlers) = &kind.handlers
            && self.actions.contains("cloudformation:CreateResource")
        {
            requests.extend(handlers.properties.values().flat_map(requests_of_property));
        }
        let mut names = Vec::from_iter(requests.iter().map(|request| request.call.as_str()));
        if let Some(create) = kind.created.first() {
            names.push(&create.call);
        }
        if matches!(kind.read, Read::Control(_)) {
            names.extend(CLOUD_CONTROL);
        }
        for name in names {
            if let Ok(operation) = api.operation(name) {
                self.actions.extend(actions::of(&*operation));
            }
        }
    }

    /// Adds a refusal for each object that the case's sweep could not delete. `left` has the sweep's lines. Nothing is
    /// added if a call was refused already.
    pub(super) fn note_left(&mut self, left: &[String]) {
        if !self.refused.is_empty() {
            return;
        }
        for line in left {
            // A line with no reason is for a write that the user allowed though it has no undo. The user must remove
            // that object, so it is no ground for a refusal.
            if line.contains(": ") {
                let without_advice = line.split("; to remove it").next().unwrap_or(line);
                self.refused
                    .insert(format!("a sweep would leave {without_advice}"));
            }
        }
    }
}

/// The calls by which a sweep finds, empties and deletes an object of a type.
fn requests_of_sweep(kind: &ObjectType) -> Vec<&Request> {
    let mut requests = Vec::new();
    for content in &kind.contents {
        requests.extend([&content.list.request, &content.delete]);
    }
    if let Some(tagging) = &kind.tagging {
        requests.push(&tagging.list.request);
        requests.extend(tagging.read.as_ref().map(|read| &read.request));
    }
    if let Read::Call(read) = &kind.read {
        requests.push(&read.request);
    }
    if let Some(revision) = &kind.revision {
        requests.push(&revision.request);
    }
    requests.extend(&kind.prepare);
    requests.extend(&kind.delete);
    requests
}

/// The calls by which Cloud Control changes and reads a property.
fn requests_of_property(property: &Property) -> Vec<&Request> {
    let mut requests = Vec::new();
    requests.extend(&property.update);
    requests.extend(&property.add);
    requests.extend(&property.remove);
    requests.extend(property.read.as_ref().map(|read| &read.request));
    requests
}
