//! Compares a resource as it was imported with the resource as it was applied.

use itertools::Itertools;

use super::context::CaseContext;
use crate::history::{Event, StepId};
use crate::model::{State, flat};
use crate::support::Place;

/// A message names at most this many of the attributes that differ.
const MOST_NAMED: usize = 5;

/// An `import` step with `verify`.
pub(super) struct Verification<'a> {
    pub step: StepId,
    pub place: Place,
    pub address: &'a str,
    /// An attribute is not compared if its flat key starts with one of these.
    pub ignored: &'a [String],
}

impl Verification<'_> {
    /// Records whether the resource has the same attributes in both states.
    pub fn record(self, case: &CaseContext<'_>, applied: &State, imported: &State) {
        let secrets = &case.traffic.secrets;
        let attributes_in = |state: &State| {
            state
                .managed_at(self.address)
                .map(|resource| flat::flattened(&resource.attributes))
                .unwrap_or_default()
        };
        let (before, after) = (attributes_in(applied), attributes_in(imported));
        let shown = |value: Option<&String>| match value {
            Some(text) => {
                secrets
                    .attribute_value(&text.as_str().into(), &text.as_str().into())
                    .shown
            }
            None => "unset".into(),
        };
        let keys = before.keys().merge(after.keys()).dedup();
        let differing =
            keys.filter(|key| self.compares(key) && before.get(*key) != after.get(*key));
        let differing = differing.cloned().collect_vec();
        let mut described = differing.iter().take(MOST_NAMED).map(|key| {
            format!(
                "{key} is {} and was {}",
                shown(after.get(key)),
                shown(before.get(key))
            )
        });
        let message = if differing.is_empty() {
            format!("{} is the same after its import", self.address)
        } else {
            format!(
                "after the import of {}, {}",
                self.address,
                described.join("; ")
            )
        };
        let event = Event::Asserted {
            is_of_pair: false,
            held: differing.is_empty(),
            message,
            resource: Some(self.address.into()),
            keys: differing,
            place: self.place,
        };
        case.record(self.step, event);
    }

    /// No import can know a resource's `timeouts`, so they are never compared.
    fn compares(&self, key: &str) -> bool {
        !key.starts_with("timeouts.") && !self.ignored.iter().any(|start| key.starts_with(start))
    }
}
