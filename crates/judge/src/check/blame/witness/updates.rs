//! Witnesses for an update that leaves the cloud otherwise than its program says.
//!
//! An `Update` is one resource's update in a step that is compared with a fresh apply. A `Difference` is one scalar
//! that a plan would change: `path` leads to it, `before` is its value in state, and `after` is its planned value. A
//! `Sighting` says whether a request or a response holds a value: under the attribute's name (`Named`), under another
//! name (`Elsewhere`), or not at all.
//!
//! A witness has a *claim*, which is a sentence about the provider's mistake, and the calls that show the mistake, if
//! any.

use itertools::Itertools;
use serde_json::Value;

use super::claim::Witness;
use crate::check::blame::inquiry::Inquiry;
use crate::check::update::{self, Update, name_of, shown};
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, CloudResponse, Difference, Grade};
use crate::model::canonical;
use crate::support::{members, plain_text, squashed};
use crate::vocabulary::{ErrorClass, Role, is_free_text, stem};

/// Finds a witness for a `residue` finding: a refused write that used the wrong name for the object or still has a
/// removed value, or a change that the update never asked the cloud for.
pub(super) fn residue<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let updates = update::all(inquiry.timeline);
    let is_its_own = |update: &&Update<'_, '_>| {
        update.step.id == inquiry.step.id && Some(update.address) == inquiry.address()
    };
    let update = updates.iter().find(is_its_own)?;
    if let Some(member) = update.missing_in_request() {
        let claim =
            format!("its update's request lacks {member}, so its own SDK refuses to send it");
        return Some(Witness::standing_alone(&claim));
    }
    // The check names a call only if the update failed, and that call is the refused write.
    match inquiry.violating_call() {
        Some(refused) => misnamed(update, refused.call)
            .or_else(|| sends_removed_value(update, refused.call))
            .or_else(|| refused_by_real_cloud(refused.call)),
        None => inquiry
            .violation
            .differences()
            .iter()
            .find_map(|difference| of_update(update, difference)),
    }
}

/// Finds a witness that an update did not ask the cloud to make the change in `difference`. The update sent the old
/// value again, made no write, or left the new value out.
///
/// `None` if any write may be asking for the change. With responses that are not real, also `None` if the attribute is
/// unstable after a fresh apply too, if an update with no write only adds a value inside a list, or if nothing shows
/// that the writes needed the value: no fresh apply sends it, and it is no dropped key.
pub fn of_update<'a>(update: &Update<'_, 'a>, difference: &Difference) -> Option<Witness<'a>> {
    let name = name_of(&difference.path);
    if update.is_unplanned(difference) {
        return ignored_edit(update, difference);
    }
    if update.withholds_new_secret(difference) {
        let claim =
            format!("{name} changed, and no write of the update has the new write-only value");
        return Some(Witness::new(claim, update.writes()));
    }
    if let Some(write) = update.resends(difference) {
        let claim = format!(
            "{} sent {name} as {} again",
            write.call,
            shown(&difference.before)
        );
        return Some(Witness::new(claim, [write]));
    }
    let is_real = update.timeline.has_only_real_responses();
    // If the attribute is unstable even after a fresh apply, the update is not the cause.
    if update.is_unstable_afresh(&difference.path[0]) && !is_real {
        return None;
    }
    let writes = update.writes();
    if writes.is_empty() {
        // A provider may count on the cloud to return every block, which the audit does not demand.
        let adds_to_block =
            difference.before.is_null() && difference.path.iter().any(|key| wire::is_index(key));
        let claim = format!("its update of {name} made no write, and said that it had succeeded");
        return (is_real || !adds_to_block).then(|| Witness::new(claim, None));
    }
    if let [write] = writes[..]
        && let Some(mask) = mask_without(difference, write)
    {
        let claim = format!(
            "{} has the new {name}, and its mask `{mask}` leaves that out",
            write.call
        );
        return Some(Witness::new(claim, [write]));
    }
    if writes
        .iter()
        .any(|write| asks_for(update, difference, write))
    {
        return None;
    }
    let calls = writes.iter().map(|write| &write.call).unique().join(", ");
    let sends_new_value = |write: &&CallRecord| {
        wire::sighting(&difference.path, &difference.after, &write.params) == Sighting::Named
    };
    let claim = if let Some(create) = update.fresh_writes().into_iter().find(sends_new_value) {
        let value = shown(&difference.after);
        format!(
            "in a fresh apply {} sends {name} as {value}, and the update's {calls} did not",
            create.call
        )
    } else if let Some(key) = dropped_key(update, difference) {
        // A write that sends the attribute with nothing in it asks for all its keys to go.
        if writes
            .iter()
            .any(|write| sends_emptied(&difference.path[0], write))
        {
            return None;
        }
        format!("{calls} did not name the key `{key}`, and nothing else removed it")
    } else if is_real {
        format!("{calls} left {name} out, and the real server did not change it")
    } else {
        return None;
    };
    Some(Witness::new(claim, writes))
}

/// Finds a witness that the provider planned nothing for a new value, which it does send in a fresh apply.
fn ignored_edit<'a>(update: &Update<'_, 'a>, difference: &Difference) -> Option<Witness<'a>> {
    let Difference { path, after, .. } = difference;
    let sends_it =
        |write: &&CallRecord| wire::sighting(path, after, &write.params) != Sighting::None;
    let create = update.fresh_writes().into_iter().find(sends_it)?;
    if update.writes().iter().any(sends_it) {
        return None;
    }
    let claim = format!(
        "the program changes {} to {}, which a fresh apply sends in {}, and it plans no such change",
        name_of(path),
        shown(after),
        create.call
    );
    Some(Witness::new(claim, None))
}

/// Whether a write may be asking for the change in `difference`: the write has the attribute's name or its new value,
/// or is a delete where the value is removed.
fn asks_for(update: &Update<'_, '_>, difference: &Difference, write: &CallRecord) -> bool {
    let Difference { path, after, .. } = difference;
    // A write may send the change as part of a larger value, such as a whole JSON text.
    let mut enclosing = update
        .differences
        .iter()
        .filter(|other| path.starts_with(&other.path) && !other.after.is_null());
    if enclosing
        .any(|other| wire::look_for(&other.path, &other.after, &write.params) != Sighting::None)
    {
        return true;
    }
    // When a key is dropped, all that is inside it goes too.
    let changed_part = if drops_key(difference) {
        &path[..2]
    } else {
        &path[..]
    };
    if wire::mentions(changed_part, &write.params) {
        return true;
    }
    if after.is_null() {
        write.role == Role::Delete
    } else {
        wire::holds(&plain_text(after), &write.params)
    }
}

fn sends_emptied(attribute: &str, write: &CallRecord) -> bool {
    let mut parameters = write.params.as_object().into_iter().flatten();
    parameters.any(|(name, value)| stem(name) == stem(attribute) && canonical(value).is_null())
}

/// Whether a difference removes a value at or below a key of the attribute, and not an item of a list.
fn drops_key(difference: &Difference) -> bool {
    difference.after.is_null()
        && difference
            .path
            .get(1)
            .is_some_and(|key| !wire::is_index(key))
}

/// The tag, or the key of a JSON text, that the program has dropped. `None` for any other difference. APIs keep such a
/// key until a call names it.
fn dropped_key<'d>(update: &Update<'_, '_>, difference: &'d Difference) -> Option<&'d String> {
    if !drops_key(difference) {
        return None;
    }
    let attribute = &difference.path[..1];
    let is_document = update
        .differences
        .iter()
        .any(|other| other.path == attribute && other.before.is_string());
    (is_document || is_free_text(&attribute[0])).then(|| &difference.path[1])
}

/// The mask of a write that has the new value under its own name, if the mask names nothing on the way to that value. A mask
/// lists the only members that a write changes.
fn mask_without<'a>(difference: &Difference, write: &'a CallRecord) -> Option<&'a str> {
    let in_body = &write.params["body"]["updateMask"];
    let mask = write.params["updateMask"].as_str().or(in_body.as_str())?;
    let name = squashed(difference.path.last()?);
    let mut with_value = members(&write.params["body"]);
    with_value.retain(|(path, value)| {
        path.last().is_some_and(|last| squashed(last) == name) && **value == difference.after
    });
    let is_on_a_path = |entry: &str| {
        let first = squashed(entry.split('.').next().unwrap_or_default());
        let mut names = with_value.iter().flat_map(|(path, _)| path);
        first.is_empty() || names.any(|name| squashed(name) == first)
    };
    (!with_value.is_empty() && !mask.split(',').any(is_on_a_path)).then_some(mask)
}

/// Finds a witness in a write that the real cloud refuses, though a fresh apply succeeds. The provider should have sent
/// another request, or planned a replacement.
///
/// `None` if the response is not real, if its status is neither 400 nor 422, or if it is a throttle or a denial.
fn refused_by_real_cloud(write: &CallRecord) -> Option<Witness<'_>> {
    let is_bad_request = matches!(
        write.cloud,
        CloudResponse::Refused {
            status: 400 | 422,
            ..
        }
    );
    let is_passing = write.was_given(ErrorClass::Throttled) || write.was_given(ErrorClass::Denied);
    if write.grade != Some(Grade::Real) || !is_bad_request || is_passing {
        return None;
    }
    let claim = format!(
        "the real cloud refuses its {}, and takes a fresh apply of the same program",
        write.call
    );
    Some(Witness::new(claim, [write]))
}

/// Finds a witness that the refused `write` has a value from an argument or a block that the step's edit names, though
/// the same call of a fresh apply has nothing there and is accepted. An earlier write shows that the value is the old one.
fn sends_removed_value<'a>(update: &Update<'_, 'a>, write: &'a CallRecord) -> Option<Witness<'a>> {
    let fresh = update
        .fresh_writes()
        .into_iter()
        .find(|fresh| fresh.call == write.call && fresh.succeeded())?;
    let earlier_steps = update.timeline.steps[..update.step.id].iter();
    let earlier = earlier_steps
        .flat_map(|step| &step.calls)
        .filter(|call| call.changed_cloud() && call.may_be_of(update.address));
    let old_scalars: Vec<_> = earlier
        .flat_map(|call| wire::scalars(&call.params))
        .collect();
    // A compared update is planned in a step of its own, which has the edit.
    for edited in &update.timeline.command_before(update.step)?.info.edited {
        let name = update::without_indexes(edited);
        let own_name = name.rsplit('.').next()?;
        let is_old = |scalar: &&wire::Scalar<'_>| {
            scalar.names.contains(&stem(own_name))
                && old_scalars
                    .iter()
                    .any(|old| old.names == scalar.names && old.value == scalar.value)
        };
        if !wire::has_member(own_name, &fresh.params)
            && let Some(scalar) = wire::scalars(&write.params).iter().find(is_old)
        {
            let claim = format!(
                "{} still has {} from the removed {name}, and is accepted from a fresh apply without it",
                write.call,
                shown(scalar.value)
            );
            return Some(Witness::new(claim, [write, fresh]));
        }
    }
    None
}

/// Finds a witness that `write` got "not found" because it used the wrong name during a rename. The write either used
/// the new name before the rename, or the old name after it.
///
/// `None` if the write got another response, if the update does not rename the object, or if the write lacks the wrong
/// name or has the right name too.
fn misnamed<'a>(update: &Update<'_, 'a>, write: &'a CallRecord) -> Option<Witness<'a>> {
    if !write.was_given(ErrorClass::NotFound) {
        return None;
    }
    let entry = update
        .step
        .before
        .entry(&update.step.info.stack, update.address)?;
    // The update is a rename if it changes an attribute whose old value is the resource's id.
    let id = entry.id.as_deref()?;
    let Difference {
        path,
        before,
        after,
        ..
    } = update
        .differences
        .iter()
        .find(|difference| difference.before == id)?;
    let holds = |call: &CallRecord, value: &Value| wire::holds(&plain_text(value), &call.params);
    let mut earlier = update
        .writes()
        .into_iter()
        .filter(|other| other.id < write.id && other.succeeded());
    let renaming = earlier.find(|other| holds(other, after));
    let (wrong, right, when) = match renaming {
        Some(_) => (before, after, "after it had changed that"),
        None => (after, before, "before anything had given it that"),
    };
    if !holds(write, wrong) || holds(write, right) {
        return None;
    }
    let claim = format!(
        "{} called the object by the {} {} {when}",
        write.call,
        name_of(path),
        shown(wrong)
    );
    Some(Witness::new(claim, renaming.into_iter().chain([write])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mask_is_at_fault_only_if_it_covers_no_place_of_the_new_value() {
        let difference = Difference {
            path: ["log_config", "0", "is_on"].map(String::from).into(),
            before: false.into(),
            after: true.into(),
            ..Difference::default()
        };
        let is_at_fault = |mask: &str, is_on: bool| {
            let body = json!({ "other": { "isOn": is_on }, "logConfig": { "isOn": is_on } });
            let write = CallRecord {
                params: json!({ "updateMask": mask, "body": body }),
                ..CallRecord::default()
            };
            mask_without(&difference, &write).is_some()
        };
        assert!(is_at_fault("filter,labels", true));
        assert!(!is_at_fault("filter", false));
        for mask in ["filter,log_config.is_on", "logConfig", "*", ""] {
            assert!(!is_at_fault(mask, true), "{mask}");
        }
    }
}
