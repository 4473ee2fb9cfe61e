//! Writes the entry that a guess stands for, before the guess has been tested.
//!
//! A `Guess` is a read that may find a resource's object, with a *finder* that picks the object from the response. A
//! `Life` is one resource with the writes that made and destroyed it in a fault-free run. A `KeyPart` is one value of
//! the object's key, and its `source` is the expression that picks the value. A *retained* object is only reset or left
//! by a destroy. A *holder* is what an entry says of a resource type.

use serde_json::{Value, json};

use super::guess::Guess;
use super::life::Life;
use crate::catalog::Catalog;
use crate::learn::entry;
use crate::learn::key::{KeyPart, in_exchange};
use crate::learn::trace::TracedCall;

/// The catalog entry for a guess, without its `missing`. `life` is the resource that the guess was made
/// from. `None` if the read's parameters cannot be written as a template.
pub(super) fn draft(guess: &Guess<'_>, life: &Life<'_>, catalog: &Catalog) -> Option<Value> {
    let parts = &guess.finder.parts;
    let delete = if guess.is_retained || parts.is_empty() {
        None
    } else {
        life.delete()
    };

    let mut draft = json!({});
    if !guess.read.seen.call.operation.is_regional() {
        draft["global"] = true.into();
    }
    if delete.is_some()
        && let Some((create, key)) = create_with_key(life, parts, catalog)
    {
        draft["named"] = is_named(life, create, &key).into();
        draft["created"] = entry::created(&create.seen.call, entry::key(&key));
    }
    draft["read"] = json!({
        "at": guess.finder.expression(),
        "call": guess.read.name(),
        "params": life.template(&guess.read.seen.call, parts)?,
    });
    if let Some(delete) = delete
        && let Some(params) = life.template(&delete.seen.call, parts)
    {
        draft["delete"] = entry::request(&delete.seen.call, params);
    }
    draft["resources"] = json!({ &life.resource.type_name: holder(guess) });
    Some(draft)
}

/// What the entry says of the resource type: where its state has the key, and whether its object is retained.
fn holder(guess: &Guess<'_>) -> Value {
    let key = if guess.finder.parts.is_empty() {
        // An object with no key is a setting, of which an account has one in a region.
        json!({ "of": "'the account'" })
    } else {
        entry::key(&guess.finder.parts)
    };
    if guess.is_retained {
        json!({ "key": key, "retained": true })
    } else {
        json!({ "key": key })
    }
}

/// The write that made the object, with the parts of the key as they are picked from that call. Only a create, or a
/// write of the same operation as the resource's first, counts. `None` if each of those is about tags, is shared with
/// another type, or lacks a part of the key.
fn create_with_key<'a>(
    life: &Life<'a>,
    parts: &[KeyPart],
    catalog: &Catalog,
) -> Option<(&'a TracedCall, Vec<KeyPart>)> {
    let first_write = life.writes.first()?.name();
    for write in &life.writes {
        let may_create = write.name() == first_write || write.seen.call.operation.is_creating();
        if !may_create || write.name().contains("Tag") || is_shared(write, life, catalog) {
            continue;
        }
        if let Some(key) = key_in(write, parts) {
            return Some((write, key));
        }
    }
    None
}

/// The parts with their sources in a call's request or response, if the call has them all.
fn key_in(call: &TracedCall, parts: &[KeyPart]) -> Option<Vec<KeyPart>> {
    let exchange = call.exchange();
    let mut key = parts.to_vec();
    for part in &mut key {
        part.source = in_exchange(&exchange, &part.value)?;
    }
    Some(key)
}

/// Whether the caller chooses the object's whole key, or else a name for it.
fn is_named(life: &Life<'_>, create: &TracedCall, key: &[KeyPart]) -> bool {
    if key.iter().all(|part| part.source.contains("request.")) {
        return true;
    }
    let identifiers = create.seen.call.operation.identifiers(create.params());
    identifiers.iter().any(|(member, value)| {
        member.to_lowercase().ends_with("name") && life.resource.attributes["name"] == *value
    })
}

/// Whether a catalog entry or anything but this resource type uses the same create call. Not every object that the call
/// makes is then of this type.
fn is_shared(create: &TracedCall, life: &Life<'_>, catalog: &Catalog) -> bool {
    if catalog.is_created_by(&create.name()) {
        return true;
    }
    life.trace.calls.iter().any(|call| {
        let address = call.resource.as_ref();
        let type_name = address.and_then(|address| life.trace.type_of(address));
        call.name() == create.name() && type_name != Some(&life.resource.type_name)
    })
}
