//! Witnesses for a plan that has changes when it should have none.
//!
//! A witness has a *claim*, which is a sentence about the provider's mistake, and the calls that show the mistake.
//! `Witness::new(claim, None)` makes a witness with no calls. An `Inquiry` is the violation whose blame is being
//! decided, with its step and its trigger. Its *own calls* are those that the violation's resource made, or may have
//! made.
//!
//! A `Difference` is one scalar that a plan would change: `path` leads to it, `before` is its value in state, and
//! `after` is its planned value. A `Sighting` says whether a request or a response holds a value: under the attribute's
//! name (`Named`), under another name (`Elsewhere`), or not at all.

use serde_json::Value;

use super::claim::Witness;
use super::updates::of_update;
use crate::check::blame::inquiry::Inquiry;
use crate::check::import::{asking_read, returning_read};
use crate::check::timeline::Step;
use crate::check::update::{self, name_of, shown};
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Change, ChangeKind, Difference, Expect, Grade, Source};
use crate::model::{Action, canonical};
use crate::support::{leaves, members, plain_text};
use crate::vocabulary::Role;

/// Finds a witness for an unstable plan. The rules depend on what the plan follows: a changed response, an upgrade, an
/// import, an update or a plain apply. `None` if no calls show that the provider caused the plan's change.
pub(super) fn unstable<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let Inquiry { timeline, step, .. } = *inquiry;
    let change = inquiry.violation.change.as_ref()?;
    if let Some(trigger) = inquiry.trigger.filter(|trigger| trigger.step.id == step.id) {
        let claim = format!(
            "the changed answer to {} meant the same as the real one",
            trigger.call.call
        );
        return Some(Witness::new(claim, [trigger.call]));
    }
    if step.info.upgraded && step.info.expect == Expect::Stable {
        return after_upgrade(inquiry, change);
    }
    if let Some(witness) = unknown_for_no_reason(inquiry, change) {
        return Some(witness);
    }
    if let Some(import) = timeline.import_before(step) {
        return after_import(inquiry, import, change);
    }
    if let Some(witness) = ignored_tag(inquiry, change) {
        return Some(witness);
    }
    if let Some(witness) = after_update(inquiry, change) {
        return Some(witness);
    }
    for difference in &change.differences {
        let witness = null_in_plan(inquiry, difference)
            .or_else(|| empty_element_not_sent(inquiry, difference))
            .or_else(|| empty_block_not_sent(inquiry, difference))
            .or_else(|| not_read_back(inquiry, difference))
            .or_else(|| never_sent(inquiry, difference));
        if witness.is_some() {
            return witness;
        }
    }
    // A server ignores values that its edition or its settings do not support, and the user's own server may keep them.
    // So a value that was sent and not returned is no witness.
    let is_dropped = change
        .differences
        .iter()
        .any(|difference| is_sent_and_not_returned(inquiry, difference));
    let claim = "the plan differs on the cloud's own answers";
    (inquiry.has_only_real_responses() && !is_dropped)
        .then(|| Witness::new(claim.into(), inquiry.last_call()))
}

/// Finds a witness that an import left out a value which the provider had in hand: a read returned the value, or asked
/// for the object by it, or it is the provider's own default.
fn after_import<'a>(
    inquiry: &Inquiry<'_, 'a>,
    import: &Step<'a>,
    change: &Change,
) -> Option<Witness<'a>> {
    let lacking = |lead: String, difference: &Difference| {
        let name = name_of(&difference.path);
        format!(
            "{lead} {name} as {}, and the imported state does not have that",
            shown(&difference.after)
        )
    };
    if let Some((difference, read)) = first_returned(import, inquiry.step, change) {
        return Some(Witness::new(
            lacking(format!("{} gave it", read.call), difference),
            [read],
        ));
    }
    for difference in &change.differences {
        if let Some(read) = asking_read(import, difference) {
            return Some(Witness::new(
                lacking(format!("its own {} has", read.call), difference),
                [read],
            ));
        }
    }
    default_unset_by_import(inquiry)
}

/// Finds a witness that the provider changed a tag while it was told to ignore that tag. The plan wants the tag back,
/// which a read had returned until the provider's own write.
fn ignored_tag<'a>(inquiry: &Inquiry<'_, 'a>, change: &Change) -> Option<Witness<'a>> {
    let earlier = &inquiry.timeline.steps[..inquiry.step.id];
    let ignores_tags = |step: &&Step<'_>| {
        step.info
            .edited
            .iter()
            .any(|path| path.starts_with("ignore_tags"))
    };
    let ignoring = earlier.iter().rfind(ignores_tags)?;
    // A replacement rightly loses the tags that the program does not give.
    if ignoring.work_on(inquiry.address())?.kind != ChangeKind::Update {
        return None;
    }
    let calls = inquiry.own_calls_in(ignoring);
    let write = *calls.iter().find(|call| call.changed_cloud())?;
    for Difference {
        path,
        before,
        after,
        ..
    } in &change.differences
    {
        let returns_it = |call: &&&CallRecord| {
            let has_tag = |body| wire::sighting(path, after, body) == Sighting::Named;
            call.id < write.id && call.given_body().is_some_and(has_tag)
        };
        if let [attribute, key] = &path[..]
            && attribute == "tags"
            && before.is_null()
            && let Some(read) = calls.iter().find(returns_it)
        {
            let claim = format!(
                "it was told to ignore the tag `{key}`, and its {} removed that tag",
                write.call
            );
            return Some(Witness::new(claim, [*read, write]));
        }
    }
    None
}

/// Finds a witness in a planned update in which no value differs, and in which the provider marks a value that the
/// state already has as unknown until apply.
///
/// `None` if the change is no update, if any difference has a known value or is computed by the program, if an
/// attribute changes in a way that is not on record, or if all the unknown values are empty in state.
fn unknown_for_no_reason<'a>(inquiry: &Inquiry<'_, 'a>, change: &Change) -> Option<Witness<'a>> {
    let is_providers_unknown = |difference: &Difference| {
        difference.is_unknown && !difference.source.is_computed_by_program()
    };
    if change.kind != ChangeKind::Update || !change.differences.iter().all(is_providers_unknown) {
        return None;
    }
    let is_on_record = |attribute: &String| {
        let mut differences = change.differences.iter();
        differences.any(|difference| difference.path[0] == *attribute)
    };
    if !change.attributes.iter().all(is_on_record) {
        return None;
    }
    // An unknown in the place of a null may be a value that the sandbox has left out.
    let known = change
        .differences
        .iter()
        .find(|difference| !canonical(&difference.before).is_null())?;
    let claim = format!(
        "no value differs, and yet it plans {} as unknown",
        name_of(&known.path)
    );
    Some(Witness::new(claim, inquiry.last_call()))
}

/// Finds a witness that an import left an argument null, though the provider plans a default for that argument. No
/// request mentions the argument, so the cloud has no part in the change.
///
/// `None` if the stack's previous command is not an import, or if no difference is of that kind.
pub(super) fn default_unset_by_import<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let previous = inquiry.timeline.command_before(inquiry.step)?;
    if !previous.is(Action::Import) {
        return None;
    }
    let calls = inquiry.own_calls();
    for Difference {
        path,
        before,
        after,
        source,
        ..
    } in inquiry.violation.differences()
    {
        let is_unset_default = *source == Source::Provider && before.is_null() && !after.is_null();
        if is_unset_default && !calls.iter().any(|call| wire::mentions(path, &call.params)) {
            let claim = format!(
                "its import leaves {} unset, though it defaults to {} and no call has it",
                name_of(path),
                shown(after)
            );
            return Some(Witness::new(claim, None));
        }
    }
    None
}

/// The first difference whose planned value a read in `plan` gave to the provider, with that read. Only a read that the
/// `earlier` step also made counts.
fn first_returned<'c, 'a>(
    earlier: &Step<'a>,
    plan: &Step<'a>,
    change: &'c Change,
) -> Option<(&'c Difference, &'a CallRecord)> {
    let mut differences = change.differences.iter();
    differences
        .find_map(|difference| Some((difference, returning_read(earlier, plan, difference)?)))
}

/// Finds a witness that the new provider plans a change because of the state that the old provider wrote. `None` if the
/// sandbox's responses could explain the change.
fn after_upgrade<'a>(inquiry: &Inquiry<'_, 'a>, change: &Change) -> Option<Witness<'a>> {
    let plan = inquiry.step;
    if plan.info.targeted || inquiry.has_only_real_responses() {
        let claim = "the state that the old provider wrote gives the new one this plan";
        return Some(Witness::new(claim.into(), None));
    }
    // Passing `plan` as the earlier step too lets every read of the plan count.
    if let Some((difference, read)) = first_returned(plan, plan, change) {
        let name = name_of(&difference.path);
        let claim = format!(
            "{} gave it {name} as {}, and it plans to set that",
            read.call,
            shown(&difference.after)
        );
        return Some(Witness::new(claim, [read]));
    }
    // An update that writes may only be setting what the old provider left to a default, which the sandbox may lack.
    let apply = inquiry.timeline.steps.get(plan.id + 1)?;
    let has_updated =
        apply.is(Action::Apply) && apply.succeeded() && apply.work_on(inquiry.address()).is_some();
    let has_written = inquiry.own_calls_in(apply).iter().any(|call| call.write);
    let claim = "the planned update makes no write, so it is only about the old provider's state";
    (has_updated && !has_written).then(|| Witness::new(claim.into(), None))
}

/// Finds a witness that the latest update did not ask the cloud for a change which is still in the plan.
///
/// `None` if the program was never edited, if the resource had no compared update since the last edit, or if
/// `of_update` finds no witness for any difference that remains.
fn after_update<'a>(inquiry: &Inquiry<'_, 'a>, change: &Change) -> Option<Witness<'a>> {
    let edit = inquiry.timeline.latest_edit(inquiry.step)?;
    let since_edit = edit.id..inquiry.step.id;
    let updates = update::all(inquiry.timeline);
    let update = updates
        .iter()
        .rfind(|update| since_edit.contains(&update.step.id) && update.address == change.address)?;
    let mut remaining = update.differences.iter().filter(|old| {
        change
            .differences
            .iter()
            .any(|new| new.path == old.path && new.after == old.after)
    });
    remaining.find_map(|difference| of_update(update, difference))
}

/// The resource's successful writes up to the end of the violation's step, in order.
fn own_writes<'a>(inquiry: &Inquiry<'_, 'a>) -> Vec<&'a CallRecord> {
    inquiry
        .own_calls()
        .into_iter()
        .filter(|call| call.changed_cloud())
        .collect()
}

/// The resource's reads in the refresh that led to the plan, each with the body that the provider got.
fn refresh_reads<'a>(inquiry: &Inquiry<'_, 'a>) -> Vec<(&'a CallRecord, &'a Value)> {
    let mut reads = Vec::new();
    for call in inquiry.own_calls_in(inquiry.step) {
        if let Some(body) = call.given_body()
            && !call.write
            && inquiry.step.is_in_refresh(call)
        {
            reads.push((call, body));
        }
    }
    reads
}

/// Finds a witness that the plan has a null for an element which the state can never match. Either the state lacks the
/// element, or the element is a key of a map for which the provider sent and saved an empty text. `None` otherwise, and
/// if the planned value is only unknown.
fn null_in_plan<'a>(inquiry: &Inquiry<'_, 'a>, difference: &Difference) -> Option<Witness<'a>> {
    let Difference {
        path,
        before,
        after,
        is_unknown,
        ..
    } = difference;
    if !after.is_null() || *is_unknown {
        return None;
    }
    let name = path.join(".");
    if before.is_null() {
        let claim = format!(
            "{name} is null in the plan and absent from the state, which no answer can mend"
        );
        // The first write is normally the resource's create, which shows what was sent.
        return Some(Witness::new(claim, own_writes(inquiry).first().copied()));
    }
    let is_key_of_map = matches!(&path[..], [_, key] if !wire::is_index(key));
    // An update may send an empty text to remove a key, which is how some APIs are told to.
    let was_updated = inquiry.timeline.steps[..inquiry.step.id]
        .iter()
        .any(|step| {
            step.work_on(inquiry.address())
                .is_some_and(|work| work.kind == ChangeKind::Update)
        });
    if !is_key_of_map || before != "" || was_updated {
        return None;
    }
    let write = own_writes(inquiry)
        .into_iter()
        .find(|write| wire::look_for(path, before, &write.params) == Sighting::Named)?;
    Some(Witness::new(
        format!("{name} is null in the plan, and it sent and saved an empty text"),
        [write],
    ))
}

/// Finds a witness that the provider plans an empty text in a list or a map, and never sent that element to the cloud.
///
/// `None` if the planned value is not an empty text, if it is neither an item of a list nor a map's key that the state
/// lacks, or if any write may have sent it.
fn empty_element_not_sent<'a>(
    inquiry: &Inquiry<'_, 'a>,
    difference: &Difference,
) -> Option<Witness<'a>> {
    let Difference {
        path,
        before,
        after,
        ..
    } = difference;
    if after != "" {
        return None;
    }
    let writes = own_writes(inquiry);
    let was_sent = match &path[..] {
        // The element is an item of a list.
        [.., index] if wire::is_index(index) => writes.iter().any(|write| {
            has_empty_item(write)
                || is_turn_of_empty_item(write, &writes)
                || wire::look_for(path, after, &write.params) == Sighting::Named
        }),
        // The element is a key of a map, and the state lacks it.
        [_, _] if before.is_null() => writes
            .iter()
            .any(|write| wire::mentions(path, &write.params)),
        _ => return None,
    };
    let claim = format!(
        "it never sent the empty element of {}, so no cloud could have returned it",
        name_of(path)
    );
    (!was_sent).then(|| Witness::new(claim, writes.last().copied()))
}

/// Finds a witness that the provider plans to add an empty block, and never sent that block to the cloud. `None` if the
/// difference is not such a block, if the resource made no write, or if any write has a member of the block's name.
fn empty_block_not_sent<'a>(
    inquiry: &Inquiry<'_, 'a>,
    difference: &Difference,
) -> Option<Witness<'a>> {
    if !difference.before.is_null() || !difference.after.is_object() {
        return None;
    }
    let block = difference.path.iter().rfind(|key| !wire::is_index(key))?;
    let writes = own_writes(inquiry);
    if writes
        .iter()
        .any(|write| wire::has_member(block, &write.params))
    {
        return None;
    }
    let claim = format!(
        "it accepts an empty {} block, never sends it, and plans to add it again",
        name_of(&difference.path)
    );
    Some(Witness::new(claim, [*writes.first()?]))
}

/// Whether any list in a write's parameters has an empty text as an item.
fn has_empty_item(write: &CallRecord) -> bool {
    let mut lists = members(&write.params)
        .into_iter()
        .filter_map(|(_, member)| member.as_array());
    lists.any(|items| items.iter().any(|item| item == ""))
}

/// Whether `write` may send the empty item of a list that is sent with one call for each item. The sign is an empty
/// parameter in a write that follows the resource's create, or whose operation is repeated.
fn is_turn_of_empty_item(write: &CallRecord, writes: &[&CallRecord]) -> bool {
    let mut others = writes.iter().filter(|other| other.id != write.id);
    let is_one_of_several = others.any(|other| other.id < write.id || other.call == write.call);
    is_one_of_several && write.plain_parameters().any(|(_, value)| value == "")
}

/// The last write that gave the cloud the planned value. `None` if there is no such write, or if a later write names
/// the attribute or was made out of band.
fn standing_write<'a>(
    inquiry: &Inquiry<'_, 'a>,
    difference: &Difference,
) -> Option<&'a CallRecord> {
    let writes = own_writes(inquiry);
    let position = writes.iter().rposition(|write| {
        wire::sighting(&difference.path, &difference.after, &write.params) != Sighting::None
    })?;
    let write = writes[position];
    let is_overwritten = writes[position + 1..]
        .iter()
        .any(|later| wire::mentions(&difference.path, &later.params));
    let out_of_band = inquiry.timeline.steps[..inquiry.step.id]
        .iter()
        .filter(|step| step.is(Action::Cloud));
    let has_drifted = out_of_band
        .flat_map(|step| &step.calls)
        .any(|call| call.write && call.id > write.id);
    (!is_overwritten && !has_drifted).then_some(write)
}

/// Finds a witness that the provider sent the planned value, got it back in a read, and yet did not save it in state.
///
/// `None` if `standing_write` finds no write of the value that is still in force, if no read of the refresh returned
/// the value under the attribute's name, or if a quirk of the sandbox's responses could explain the difference.
fn not_read_back<'a>(inquiry: &Inquiry<'_, 'a>, difference: &Difference) -> Option<Witness<'a>> {
    let Difference {
        path,
        before,
        after,
        ..
    } = difference;
    let write = standing_write(inquiry, difference)?;
    let reads = refresh_reads(inquiry);
    let (read, body) = *reads
        .iter()
        .filter(|(read, _)| !reads_other_holder(inquiry, read, difference))
        .find(|(_, body)| wire::sighting(path, after, body) == Sighting::Named)?;
    if read.grade != Some(Grade::Real) {
        let has_exactly = |value: &Value| {
            value
                .as_str()
                .is_some_and(|text| leaves(body).contains(&text))
        };
        // The state has the sandbox's own spelling of the value, which the real cloud may not use.
        let is_respelt =
            canonical(before) == canonical(after) && has_exactly(before) && !has_exactly(after);
        // The provider may take the attribute from the read that is named for it, which does not have the value.
        let attribute = &wire::stems(path)[0];
        let mut named_for_it = reads
            .iter()
            .filter(|(call, _)| call.operation().to_lowercase().contains(attribute))
            .peekable();
        let follows_other_read = named_for_it.peek().is_some()
            && named_for_it.all(|(_, body)| wire::sighting(path, after, body) == Sighting::None);
        // A provider may rightly skip a whole item of a list, if the sandbox leaves out one of the item's members.
        let lacks_item = before.is_null() && path.iter().any(|key| wire::is_index(key));
        if is_respelt || follows_other_read || lacks_item {
            return None;
        }
    }
    let in_state = if before.is_null() {
        "none".into()
    } else {
        shown(before)
    };
    let claim = format!(
        "{} sent {} as {} and {} returned it, yet the state has {in_state}",
        write.call,
        path.join("."),
        shown(after),
        read.call
    );
    Some(Witness::new(claim, [write, read]))
}

/// Whether a read asks for an object that another resource made with the same value, as when two share a tag.
fn reads_other_holder(
    inquiry: &Inquiry<'_, '_>,
    read: &CallRecord,
    difference: &Difference,
) -> bool {
    let keys = leaves(&read.params);
    let mut calls = inquiry.timeline.steps.iter().flat_map(|step| &step.calls);
    calls.any(|call| {
        let is_others_create = call.role == Role::Create && !inquiry.is_own(call);
        is_others_create
            && wire::sighting(&difference.path, &difference.after, &call.params) == Sighting::Named
            && call.answer().is_some_and(|made| {
                !keys.is_empty() && keys.iter().all(|key| wire::holds(key, made))
            })
    })
}

/// Finds a witness that no request has a text which the program gives, so that the cloud still returns another value.
///
/// `None` if the text is empty or differs from the state's only in case, if the violation has a trigger,
/// if the resource made no write, if any write has the
/// text or the attribute's name, or if no read of the refresh returned the value in state. Booleans and numbers are
/// never a witness, since a provider may rightly leave out one that equals the cloud's default.
fn never_sent<'a>(inquiry: &Inquiry<'_, 'a>, difference: &Difference) -> Option<Witness<'a>> {
    let Difference {
        path,
        before,
        after,
        ..
    } = difference;
    let text = after
        .as_str()
        .filter(|text| text.parse::<bool>().is_err() && text.parse::<f64>().is_err())?;
    // A provider that plans the cloud's own value in other letters may have had the text from the cloud.
    let is_respelt = plain_text(before).eq_ignore_ascii_case(text);
    if text.is_empty() || is_respelt || inquiry.trigger.is_some() {
        return None;
    }
    let writes = own_writes(inquiry);
    let has_value = |write: &&CallRecord| {
        wire::sighting(path, after, &write.params) != Sighting::None
            || wire::holds(text, &write.params)
            || wire::holds_within(text, &write.params)
    };
    if writes.iter().any(has_value)
        || writes
            .iter()
            .any(|write| wire::mentions(path, &write.params))
    {
        return None;
    }
    // If the cloud has no value either, the text may be a default that the real cloud fills in and the sandbox does not.
    let (read, _) = refresh_reads(inquiry)
        .into_iter()
        .find(|(_, body)| wire::sighting(path, before, body) == Sighting::Named)?;
    // The resource's first write is taken to be its create.
    let create = *writes.first()?;
    let claim = format!(
        "no request has {} as {}, not even {}, so {} returns {}",
        name_of(path),
        shown(after),
        create.call,
        read.call,
        plain_text(before)
    );
    Some(Witness::new(claim, [create, read]))
}

/// Whether a write gave the cloud the planned value, and no read of the refresh returned that value.
fn is_sent_and_not_returned(inquiry: &Inquiry<'_, '_>, difference: &Difference) -> bool {
    let mut bodies = refresh_reads(inquiry).into_iter().map(|(_, body)| body);
    standing_write(inquiry, difference).is_some()
        && bodies
            .all(|body| wire::sighting(&difference.path, &difference.after, body) == Sighting::None)
}
