//! Decides which changes count against the plan after an import. An import can know only what the cloud's reads return.
//!
//! A `Difference` is one scalar that a plan would change: `path` leads to it, `before` is its value in state, and
//! `after` is its planned value.

use super::timeline::Step;
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Change, ChangeKind, Difference, Grade, Secrets, Source};
use crate::model::canonical;

/// The `changes` of the plan after an import, without the values that the import could not have known. An update or a
/// replacement that has no other values is left out.
pub(super) fn readable_changes<'a>(
    import: &Step<'a>,
    plan: &Step<'a>,
    changes: &[Change],
) -> Vec<Change> {
    let mut readable = Vec::new();
    for mut change in changes.iter().cloned() {
        let is_replacement = change.kind == ChangeKind::Replace;
        change.differences.retain(|difference| {
            returning_read(import, plan, difference).is_some()
                || is_replacement
                    && (is_unset_default(difference) || asking_read(import, difference).is_some())
        });
        change.attributes.retain(|name| {
            change
                .differences
                .iter()
                .any(|difference| difference.path[0] == *name)
        });
        let is_about_values = matches!(change.kind, ChangeKind::Update | ChangeKind::Replace);
        if !is_about_values || !change.attributes.is_empty() {
            readable.push(change);
        }
    }
    readable
}

/// Whether the provider plans a default of its own for an argument that its import left null.
pub(super) fn is_unset_default(difference: &Difference) -> bool {
    difference.source == Source::Provider
        && difference.before.is_null()
        && !canonical(&difference.after).is_null()
}

/// Finds a read of the import that has the planned value in its own request, and so shows that the provider knew it.
pub(super) fn asking_read<'a>(
    import: &Step<'a>,
    difference: &Difference,
) -> Option<&'a CallRecord> {
    if !canonical(&difference.before).is_null() {
        return None;
    }
    import.calls.iter().copied().find(|read| {
        read.succeeded()
            && wire::sighting(&difference.path, &difference.after, &read.params) != Sighting::None
    })
}

/// Finds the read in `plan` that gave the provider the value which `difference` is to set, under the attribute's name.
/// Only a read that the `earlier` step also made counts, since the other reads are of other resources. For a secret,
/// only a real response counts.
pub(super) fn returning_read<'a>(
    earlier: &Step<'a>,
    plan: &Step<'a>,
    difference: &Difference,
) -> Option<&'a CallRecord> {
    let is_secret = difference.after.as_str().is_some_and(Secrets::is_stand_in);
    for read in plan.calls.iter().copied() {
        // The sandbox may return a secret and pass its audit, though the real cloud does not return secrets.
        if is_secret && read.grade != Some(Grade::Real) {
            continue;
        }
        let Some(body) = read.answer() else {
            continue;
        };
        let was_made_earlier = earlier
            .calls
            .iter()
            .any(|other| other.call == read.call && other.params == read.params);
        if was_made_earlier
            && wire::sighting(&difference.path, &difference.after, body) == Sighting::Named
        {
            return Some(read);
        }
    }
    None
}
