//! The trials that hand the provider a state that it did not write: `import` and `upgrade`.
//!
//! The *focus* is the resource that the trials are planned for. A *handle* is an attribute whose value may serve as the
//! id of an import. An *identity* is the set of named values by which a provider can import a resource in place of an
//! id. A *fallback* is tried if the import before it is refused. A trial of lower *rank* runs earlier.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::focus::Focus;
use crate::explore::plan::PlannedTrial;
use crate::explore::scenario::{ImportBy, Scenario};

const RANK: u32 = 2;
/// The attributes that a resource may be imported by. Each is tried if the one before is refused.
const HANDLES: [&str; 3] = ["id", "arn", "name"];

/// Plans the trials that import the resource: one by its id, with its ARN and its name as fallbacks, and one by its
/// identity, if it has one.
pub(super) fn imports(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    let attributes = &focus.resource.attributes;
    let import = |by: ImportBy| Scenario::Import {
        address: focus.resource.address.clone(),
        by,
    };
    let handles = HANDLES
        .into_iter()
        .filter(|name| attributes[name].is_string())
        .unique_by(|name| attributes[name].as_str());
    let mut by_handle = handles.map(|name| import(ImportBy::Attribute(name.into())));

    let mut trials = Vec::new();
    if let Some(first) = by_handle.next() {
        trials.push(PlannedTrial {
            fallbacks: by_handle.collect(),
            ..focus.trial("by-id", RANK, first)
        });
    }
    if let Some(identity) = written_identity(focus) {
        let scenario = import(ImportBy::Identity(identity));
        trials.push(focus.trial("by-identity", 3 * RANK, scenario));
    }
    trials
}

/// The resource's identity, with placeholders for the values that vary between runs. Returns `None` if the resource has
/// no identity, or if a part of the identity is secret or is not a string.
fn written_identity(focus: &Focus<'_>) -> Option<Value> {
    let mut parts = Map::new();
    for (name, value) in focus.resource.identity.as_object()? {
        if !value.is_null() {
            let written = focus.runs.written(value.as_str()?)?;
            parts.insert(name.clone(), written.into());
        }
    }
    Some(parts.into())
}

/// Plans two trials in which `old_providers` create the resource and the build under test then plans it, one with a
/// refresh and one without.
pub(super) fn upgrades(focus: &Focus<'_>, old_providers: &Value) -> Vec<PlannedTrial> {
    let upgrade = |refreshes: bool| Scenario::Upgrade {
        old_providers: old_providers.clone(),
        refreshes,
    };
    vec![
        focus.trial("plan", RANK, upgrade(true)),
        focus.trial("plan-with-no-refresh", RANK, upgrade(false)),
    ]
}
