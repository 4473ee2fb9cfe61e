//! The trials that hand the provider a state that it did not write: `import` and `upgrade`.
//!
//! The *focus* is the resource that the trials are planned for. A *handle* is an attribute whose value may serve as the
//! id of an import. An *identity* is the set of named values by which a provider can import a resource in place of an
//! id. A *fallback* is tried if the import before it is refused. A trial of lower *rank* runs earlier.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::focus::Focus;
use crate::explore::batch::{ImportBy, Script, Variation};
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::explore::scenario::Scenario;
use crate::history::TrialKind;

const RANK: u32 = rank::FAIR;
/// The attributes that a resource may be imported by. Each is tried if the one before is refused.
const HANDLES: [&str; 3] = ["id", "arn", "name"];

/// Plans the trials that import the resource: one by its id, one that then destroys it, and one by its identity, if it
/// has one.
pub(super) fn imports(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    let import = |by: ImportBy, then_destroy: bool| Scenario::Import {
        address: focus.resource.address.clone(),
        by,
        then_destroy,
    };
    let mut trials = Vec::new();
    trials.extend(by_handles(focus, |by| {
        focus.trial("by-id", RANK, import(by, false))
    }));
    trials.extend(by_handles(focus, |by| {
        focus.trial("then-destroy", 2 * RANK, import(by, true))
    }));
    if let Some(identity) = written_identity(focus) {
        let scenario = import(ImportBy::Identity(identity), false);
        trials.push(focus.trial("by-identity", 3 * RANK, scenario));
    }
    trials
}

/// Plans the trials that make an update of these variations after an import, and after an upgrade if an old provider is
/// named.
pub(super) fn updates(focus: &Focus<'_>, variations: Vec<Variation>) -> Vec<PlannedTrial> {
    let after_import = |by| {
        focus.batch(
            TrialKind::Import,
            "update",
            2 * RANK,
            Script::Imported(by),
            variations.clone(),
        )
    };
    let mut trials = Vec::from_iter(by_handles(focus, after_import));
    if let Some(old_providers) = focus.scope.old_providers() {
        trials.push(focus.batch(
            TrialKind::Upgrade,
            "update",
            1,
            Script::Upgrade(old_providers),
            variations,
        ));
    }
    trials
}

/// Plans a trial that imports by the resource's first handle, with the others as fallbacks. `None` if it has no handle.
fn by_handles(
    focus: &Focus<'_>,
    trial_by: impl Fn(ImportBy) -> PlannedTrial,
) -> Option<PlannedTrial> {
    let attributes = &focus.resource.attributes;
    let handles = HANDLES
        .into_iter()
        .filter(|name| attributes[name].is_string())
        .unique_by(|name| attributes[name].as_str());
    let mut trials = handles.map(|name| trial_by(ImportBy::Attribute(name.into())));
    let first = trials.next()?;
    Some(PlannedTrial {
        fallbacks: trials.map(|fallback| fallback.scenario).collect(),
        ..first
    })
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
