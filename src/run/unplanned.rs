//! Finds the values that an edit gave a resource and that the update's plan did not have.
//!
//! A provider may rightly plan nothing, as for another spelling of the same value. So such a value counts only if a
//! fresh apply of the edited program saves something else than the update did.

use itertools::Itertools;
use serde_json::Value;

use crate::history::wire::is_index;
use crate::history::{Change, ChangeKind, Difference};
use crate::model::{Resource, State, block_of, canonical, pooled, pooled_argument};
use crate::program::ResourceEdit;

/// The arguments of one resource that an edit sets and that the plan leaves alone.
pub(super) struct Unplanned {
    /// The resource as the update left it.
    pub resource: Resource,
    /// The arguments' paths, without indexes.
    arguments: Vec<String>,
}

/// Lists what `edits` set and `plan` lacks. `state` is the state after the update. A constant that the state already has
/// is left out, and so is a resource that the plan creates or replaces.
pub(super) fn find(edits: &[ResourceEdit], plan: &[Change], state: &State) -> Vec<Unplanned> {
    let mut found = Vec::new();
    for resource in state.managed() {
        let change = plan
            .iter()
            .find(|change| change.address == resource.address);
        if change.is_some_and(|change| change.kind != ChangeKind::Update) {
            continue;
        }
        let own_edits = edits
            .iter()
            .filter(|edit| block_of(&edit.resource) == block_of(&resource.address));
        let mut arguments = Vec::new();
        for (path, expression) in own_edits.flat_map(|edit| &edit.set) {
            let argument = path.split('.').filter(|key| !is_index(key)).join(".");
            let is_planned = change.is_some_and(|change| is_changed(change, &argument));
            let constant = serde_json::from_str::<Value>(expression);
            let is_in_state = constant.is_ok_and(|value| {
                pooled(&value) == pooled_argument(&resource.attributes, &argument)
            });
            if !is_planned && !is_in_state {
                arguments.push(argument);
            }
        }
        if !arguments.is_empty() {
            let resource = resource.clone();
            found.push(Unplanned {
                resource,
                arguments,
            });
        }
    }
    found
}

/// Whether a change may be about an argument. A change that names an attribute and none of its values may be about any
/// argument within that attribute, and so may one that has more differences than a plan keeps.
fn is_changed(change: &Change, argument: &str) -> bool {
    let attribute = argument.split('.').next().unwrap_or(argument);
    let of_attribute = change
        .differences
        .iter()
        .filter(|difference| difference.path[0] == attribute)
        .collect_vec();
    if of_attribute.is_empty() || of_attribute.len() >= Difference::MOST_KEPT {
        return change.attributes.iter().any(|name| name == attribute);
    }
    of_attribute
        .iter()
        .any(|difference| is_at(difference, argument))
}

/// Whether a difference is in an argument, or in a block around it.
fn is_at(difference: &Difference, argument: &str) -> bool {
    let names = difference.path.iter().filter(|key| !is_index(key));
    names
        .zip(argument.split('.'))
        .all(|(name, own)| name == own)
}

impl Unplanned {
    /// The values that these arguments have after the fresh apply that left `state`, and did not have after the update.
    pub fn shown_by(&self, state: &State) -> Option<Change> {
        let updated = &self.resource.attributes;
        let fresh = &state.managed_at(&self.resource.address)?.attributes;
        let mut change = Change::new(self.resource.address.clone(), ChangeKind::Update);
        for argument in self.arguments.iter().unique() {
            if pooled_argument(updated, argument) == pooled_argument(fresh, argument) {
                continue;
            }
            let name = argument.split('.').next().unwrap_or(argument);
            let mut differences =
                Difference::between(name, &updated[name], &fresh[name], &Value::Null);
            differences.retain(|difference| {
                is_at(difference, argument) && !canonical(&difference.after).is_null()
            });
            change.differences.extend(differences);
        }
        (!change.differences.is_empty()).then_some(change)
    }
}
