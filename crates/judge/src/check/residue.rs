//! `residue`: an update leaves the cloud as a fresh apply of the same program does.
//!
//! An `Update` is one resource's update in a step that is compared with a fresh apply. Its `reading` is the step in
//! which the harness read the cloud afterwards. A `Difference` is one scalar that a plan would change: `path` leads to
//! it, `before` is its value in state, and `after` is its planned value. A `Sighting` says whether a request or a
//! response holds a value: under the attribute's name (`Named`), under another name (`Elsewhere`), or not at all.

use itertools::Itertools;
use serde_json::Value;

use super::blame::witness_of_update;
use super::reason::Reason;
use super::signature::Detail;
use super::timeline::{Step, Timeline};
use super::update::{self, Update, name_of, shown};
use super::violation::Violation;
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Change, ChangeKind, Difference, Exit, FindingKind};
use crate::model::Action;

/// Finds the updates that left the cloud otherwise than a fresh apply does, or that failed where a fresh apply
/// succeeds.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for update in update::all(timeline) {
        if update.step.succeeded() {
            found.extend(left_behind(&update));
        } else {
            found.extend(refused(&update));
        }
    }
    found
}

/// A reason for each update that succeeded, and whose fresh apply did not.
pub(super) fn uncompared(timeline: &Timeline<'_>) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for update in update::all(timeline)
        .iter()
        .filter(|update| update.step.succeeded())
    {
        if let Some(failed) = update
            .fresh
            .iter()
            .find(|step| step.runs_engine() && !step.succeeded())
        {
            reasons.push(Reason::NotCompared(failed.error().into()));
        }
    }
    reasons
}

/// Whether a fresh apply could show a residue of the latest update. That is so if the cloud or the SDK refused the update's
/// last write, or if the update succeeded and any of its changes may not have been made.
pub(super) fn is_possible(timeline: &Timeline<'_>) -> bool {
    let latest = timeline.steps.iter().rposition(|step| step.info.compared);
    let updates = update::all(timeline);
    updates
        .iter()
        .filter(|update| Some(update.step.id) == latest)
        .any(|update| {
            let has_doubt = update
                .differences
                .iter()
                .any(|difference| is_in_doubt(update, difference));
            let was_refused =
                refused_write(update).is_some() || update.missing_in_request().is_some();
            was_refused || update.step.succeeded() && has_doubt
        })
}

/// Whether an update may not have made one change: the cloud still has the old value or lacks the new one, or a write
/// sent the old value again.
fn is_in_doubt(update: &Update<'_, '_>, difference: &Difference) -> bool {
    let Difference {
        path,
        before,
        after,
        ..
    } = difference;
    // `None` searches the responses to every operation.
    let has_old_value = best_sighting(update.reading, None, path, before) != Sighting::None;
    let lacks_new_value =
        !after.is_null() && best_sighting(update.reading, None, path, after) != Sighting::Named;
    has_old_value || lacks_new_value || update.resends(difference).is_some()
}

/// The clearest sighting of an attribute's value in the responses of `reading`. With `operation`, only the responses to
/// that operation are searched.
fn best_sighting(
    reading: Option<&Step<'_>>,
    operation: Option<&str>,
    path: &[String],
    value: &Value,
) -> Sighting {
    let mut best = Sighting::None;
    for read in reading.iter().flat_map(|step| &step.calls) {
        if let Some(body) = read.answer()
            && operation.is_none_or(|operation| read.call == operation)
        {
            best = best.max(wire::sighting(path, value, body));
        }
    }
    best
}

/// Reports a successful update after which values differ from those after a fresh apply. `None` if no value differs, or
/// if the cloud was not read after a fresh apply.
fn left_behind(update: &Update<'_, '_>) -> Option<Violation> {
    let fresh_reading = *update.fresh.iter().find(|step| step.is(Action::Compare))?;
    let mut left = Vec::new();
    for difference in &update.differences {
        if let Some(description) = describe(update, fresh_reading, difference) {
            left.push((difference, description));
        }
    }
    // Where some values have a witness, the finding is about those, so that a doubtful value cannot hide a bug.
    let has_witness = |difference: &Difference| witness_of_update(update, difference).is_some();
    if left.iter().any(|(difference, _)| has_witness(difference)) {
        left.retain(|(difference, _)| has_witness(difference));
    }
    // The message describes only the first value. The signature names the attributes of all of them.
    let (_, description) = left.first()?;
    let mut violation = Violation::new(
        FindingKind::Residue,
        update.step,
        format!("after the update, {description}"),
    );
    let mut change = Change::new(update.address.to_owned(), ChangeKind::Update);
    for (difference, _) in left {
        violation.particulars.push(difference.path[0].clone());
        if update.is_unplanned(difference) {
            violation.particulars.push("(not-planned)".into());
        }
        change.differences.push(difference.clone());
    }
    violation = violation.at_places_of(&change.differences);
    violation.change = Some(change);
    Some(violation.on(Some(update.address)))
}

/// Says how one value differs between the update's cloud and the fresh apply's: a read still gives the old value, a
/// read lacks the new value, or a write of the update sends the old value again. `None` if none of these sets the
/// update apart from the fresh apply.
fn describe(
    update: &Update<'_, '_>,
    fresh_reading: &Step<'_>,
    difference: &Difference,
) -> Option<String> {
    let Difference {
        path,
        before,
        after,
        ..
    } = difference;
    let name = name_of(path);
    if update.withholds_new_secret(difference) {
        return Some(format!(
            "the cloud lacks the write-only value that the new {name} asks to send"
        ));
    }
    let operations: Vec<&str> = fresh_reading
        .calls
        .iter()
        .map(|call| call.call.as_str())
        .unique()
        .collect();
    let gives = |reading: Option<&Step<'_>>, operation: &str, value: &Value| {
        best_sighting(reading, Some(operation), path, value) != Sighting::None
    };
    for read in &operations {
        if gives(update.reading, read, before) && !gives(Some(fresh_reading), read, before) {
            return Some(format!(
                "{read} still gives {name} as {}, and after a fresh apply it does not",
                shown(before)
            ));
        }
    }
    for read in &operations {
        if gives(Some(fresh_reading), read, after) && !gives(update.reading, read, after) {
            return Some(format!(
                "{read} does not give {name} as {}, and after a fresh apply it does",
                shown(after)
            ));
        }
    }
    // No read shows the value, so only the requests can be compared.
    let write = update.resends(difference)?;
    let mut fresh_writes = update.fresh_writes();
    fresh_writes.retain(|other| other.call == write.call);
    let is_in_fresh = fresh_writes
        .iter()
        .any(|other| wire::sighting(path, before, &other.params) != Sighting::None);
    if fresh_writes.is_empty() || is_in_fresh {
        return None;
    }
    Some(format!(
        "{} still has {name} as {}, and in a fresh apply it does not",
        write.call,
        shown(before)
    ))
}

/// The update's last write, if that write failed and the update failed with an error for this resource.
fn refused_write<'a>(update: &Update<'_, 'a>) -> Option<&'a CallRecord> {
    let has_failed =
        update.step.exited(Exit::Failed) && update.step.errors_of(update.address).next().is_some();
    let last = update.writes().pop()?;
    (has_failed && !last.succeeded()).then_some(last)
}

/// Reports an update that fails on a write which the cloud or the SDK refuses, though a fresh apply of the same program
/// succeeds.
fn refused(update: &Update<'_, '_>) -> Option<Violation> {
    if !update
        .fresh
        .iter()
        .any(|step| step.is(Action::Apply) && step.succeeded())
    {
        return None;
    }
    let message = format!(
        "the update fails, and a fresh apply of the same program succeeds: {}",
        update.step.error()
    );
    let mut violation = Violation::new(FindingKind::Residue, update.step, message);
    violation.resource = Some(update.address.to_owned());
    violation.particulars.push("(fails)".into());
    if let Some(member) = update.missing_in_request() {
        return Some(violation.with(Detail::At, member));
    }
    let write = refused_write(update)?;
    violation.particulars.push(write.operation().into());
    Some(violation.caused_by(Some(write)))
}
