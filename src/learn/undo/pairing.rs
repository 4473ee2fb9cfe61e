//! Pairs each create of a rehearsal with its delete, and writes the entry for the two.
//!
//! The *log* holds the rehearsal's successful calls in order, and an object's *life* is the stretch of the log from its
//! create up to its delete. A *kind* is the noun in an operation's name. The *distance* between two kinds is their
//! difference in length, if one name contains the other. `Templates` turns a call's parameters into placeholders, and
//! gathers the *parts* of the object's key as it does so. A part is *identifying* if it tells the object from others.

use serde_json::{Map, Value, json};

use super::kinds::{distance, kind_of};
use super::log::{LoggedCall, share_endpoint};
use super::params::{Templates, is_from_request};
use super::{found, read};
use crate::api::{Call, Direction};
use crate::backend::{Account, Effect, effect};
use crate::learn::entry;
use crate::learn::key::KeyPart;
use crate::support::leaves;

/// The distance of a delete that is named for another kind, but is given an id that the create issued.
const DISTANCE_BY_ID: usize = 100;

/// An entry for each operation in the log that makes an object which a later call deletes.
pub(super) async fn entries(log: &[LoggedCall], account: &Account) -> Map<String, Value> {
    let mut entries = Map::new();
    for (create_index, create) in log.iter().enumerate() {
        let call = create.call.operation.call();
        let is_learnt = entries
            .values()
            .any(|entry: &Value| entry["created"]["call"] == call);
        if is_learnt || !may_make(&create.call) {
            continue;
        }
        for delete_index in possible_deletes(log, create_index) {
            if let Some(entry) = entry_for(log, create_index, delete_index, account).await {
                let name = entry_name(&create.call, &log[delete_index].call, &entries);
                entries.insert(name, entry);
                break;
            }
        }
    }
    entries
}

/// Names an entry for its service and its delete's noun, and for its create too if that name is taken.
fn entry_name(create: &Call, delete: &Call, entries: &Map<String, Value>) -> String {
    let service = create.operation.service();
    let name = match delete.operation.verb_and_noun().1 {
        "" => format!("{service} {}", kind_of(&*create.operation)),
        noun => format!("{service} {noun}"),
    };
    if entries.contains_key(&name) {
        format!("{name} of {}", create.operation.name())
    } else {
        name
    }
}

/// Whether a call may create an object that needs an entry. Writes of tags and Cloud Control's writes do not count.
fn may_make(call: &Call) -> bool {
    let operation = &*call.operation;
    let kind = kind_of(operation);
    let is_about_tags = kind.starts_with("tag") || kind.ends_with("tagging");
    !operation.is_read()
        && operation.service() != "cloudcontrol"
        && !is_about_tags
        && effect(operation).may_make()
}

/// The indexes of the later calls that may undo a create, the likeliest first.
fn possible_deletes(log: &[LoggedCall], create_index: usize) -> Vec<usize> {
    let create = &log[create_index];
    let made_kind = create.kind();
    let joins = ["Associate", "Attach"].contains(&create.call.operation.verb_and_noun().0);
    let mut ranked = Vec::new();
    for (index, later) in log.iter().enumerate().skip(create_index + 1) {
        let detaches = match effect(&*later.call.operation) {
            Effect::Detaches => true,
            Effect::Deletes if !joins => false,
            _ => continue,
        };
        if !share_endpoint(&later.call, &create.call) {
            continue;
        }
        // Skip the delete of another kind of object that the log also creates, such as a parent or a part.
        let kind = later.kind();
        if kind != made_kind && has_create_of(log, &kind) {
            continue;
        }
        let distance = match distance(&kind, &made_kind) {
            Some(distance) => distance,
            None if names_issued_id(&later.call, &log[..=create_index]) => DISTANCE_BY_ID,
            None => continue,
        };
        // At equal distance, prefer a detach for an attach, and a delete for any other create.
        let is_other_verb = detaches != joins;
        ranked.push(((distance, is_other_verb), index));
    }
    ranked.sort();
    ranked.into_iter().map(|(_, index)| index).collect()
}

fn has_create_of(log: &[LoggedCall], kind: &str) -> bool {
    log.iter()
        .any(|logged| may_make(&logged.call) && logged.kind() == kind)
}

/// Whether a call names an id that a create's response gave, and that no call had sent before. The log ends with
/// that create.
fn names_issued_id(call: &Call, log: &[LoggedCall]) -> bool {
    let Some(create) = log.last() else {
        return false;
    };
    let in_response = leaves(&create.output);
    leaves(&call.params)
        .iter()
        .any(|text| in_response.contains(text) && !log.iter().any(|logged| logged.sent(text)))
}

/// The entry for a create and a delete, if the delete's parameters can be worked out from that create. `None` also if
/// no parameter identifies the object, the delete is for another object, the key holds a secret, or the read that gives
/// the delete's revision has no template.
async fn entry_for(
    log: &[LoggedCall],
    create_index: usize,
    delete_index: usize,
    account: &Account,
) -> Option<Value> {
    let create = &log[create_index];
    let delete = &log[delete_index];
    let life = &log[create_index..delete_index];
    let mut templates = Templates::new(life, &account.id);
    let params = templates.of(&delete.call)?;
    if templates.identifying.is_empty()
        || names_other_object(&delete.call, create, &log[..delete_index], &templates.parts)
        || has_secret(create, &templates.parts)
    {
        return None;
    }

    let mut entry = json!({ "delete": entry::request(&delete.call, params), "resources": {} });
    if let Some(prepare) = preparation(life, &templates) {
        entry["prepare"] = json!([prepare]);
    }
    // The delete quotes a value such as an ETag, which a sweep must read first.
    if let Some(read) = templates.revision {
        entry["revision"] = entry::request(read, templates.of(read)?);
    }
    let mut object = None;
    if let Some(read) = read::find(life, delete, &templates, account).await {
        entry["read"] = read.fetch;
        templates = read.templates;
        object = Some(read.object);
    }
    entry["created"] = entry::created(&create.call, entry::key(&templates.parts));
    let up_to_create = &log[..=create_index];
    found::add(&mut entry, up_to_create, &templates.parts, object.as_ref());
    Some(entry)
}

/// Whether a delete's parameters hold a value from the response to another create of the same operation. Such a delete
/// is for that other create's object.
fn names_other_object(
    delete: &Call,
    create: &LoggedCall,
    before_delete: &[LoggedCall],
    parts: &[KeyPart],
) -> bool {
    let exchange = create.exchange();
    let own_texts = leaves(&exchange);
    for text in leaves(&delete.params) {
        if own_texts.contains(&text) || parts.iter().any(|part| part.value == text) {
            continue;
        }
        let is_from_other_create = before_delete.iter().any(|other| {
            other.call.operation.call() == create.call.operation.call()
                && leaves(&other.output).contains(&text)
        });
        if is_from_other_create {
            return true;
        }
    }
    false
}

/// Whether the key has a value that the create's model marks as sensitive, other than a name or an id.
fn has_secret(create: &LoggedCall, parts: &[KeyPart]) -> bool {
    let operation = &create.call.operation;
    let mut redacted = create.call.params.clone();
    operation.redact(Direction::Input, &mut redacted, &|_| String::new());
    let public_texts = leaves(&redacted);
    parts.iter().any(|part| {
        let is_sensitive = create.sent(&part.value) && !public_texts.contains(&part.value.as_str());
        let is_name_or_id = part.name.contains("name") || part.name.contains("id");
        is_from_request(part) && is_sensitive && !is_name_or_id
    })
}

/// The entry's `prepare`: the last write to the object before its delete, such as one that disables it. `None` unless
/// that write only changes the object, and needs no values beyond those that the delete needs.
fn preparation(life: &[LoggedCall], templates: &Templates<'_>) -> Option<Value> {
    let (create, later) = life.split_first()?;
    // The last identifying part is taken for the object's own id, since parents tend to come first.
    let id = templates.identifying_parts().next_back()?;
    let write = later
        .iter()
        .rfind(|logged| logged.is_write() && logged.sent(&id.value))?;
    let is_about_object = distance(&write.kind(), &create.kind()).is_some();
    if effect(&*write.call.operation) != Effect::Changes || !is_about_object {
        return None;
    }
    let mut extended = templates.clone();
    let params = extended.of(&write.call)?;
    let needs_more_than_delete = extended.parts.len() != templates.parts.len()
        || extended.revision.is_some() != templates.revision.is_some();
    if needs_more_than_delete {
        return None;
    }
    Some(entry::request(&write.call, params))
}
