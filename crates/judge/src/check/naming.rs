//! Calls and errors carry no address, so they are tied to objects and resources by the names in them.

use serde_json::Value;

use crate::history::{CallRecord, StateEntry};
use crate::model::ObjectId;
use crate::support::{has_word, leaves};

/// Whether every part of the object's key is among the call's parameters.
pub(super) fn names_object(call: &CallRecord, object: &ObjectId) -> bool {
    let params = leaves(&call.params);
    object
        .key
        .iter()
        .all(|part| params.contains(&part.as_str()))
}

/// Whether a call names a resource: by an object that it owns, by its id, or by an ARN that ends in its id.
pub(super) fn names_entry(call: &CallRecord, entry: &StateEntry) -> bool {
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']))
    };
    let by_id = |id: &str| {
        !id.is_empty()
            && leaves(&call.params)
                .iter()
                .any(|text| ends_with(text, id) || ends_with(id, text))
    };
    if entry.claims.is_empty() {
        return entry.id.as_deref().is_some_and(by_id);
    }
    entry
        .claims
        .iter()
        .any(|claim| claim.owns && names_object(call, &claim.object))
}

/// Whether a message names an object. Errors give a name where the key is an ARN.
pub(super) fn is_named_in(message: &str, object: &ObjectId) -> bool {
    object
        .key
        .last()
        .and_then(|part| part.rsplit('/').next())
        .is_some_and(|name| has_word(message, name))
}

/// Whether two calls can be about one object: they go to one service, or one goes through Cloud Control.
pub(super) fn may_share_objects(one: &CallRecord, other: &CallRecord) -> bool {
    let [one, other] =
        [one, other].map(|call| call.call.split_once(':').map(|(service, _)| service));
    one == other || [one, other].contains(&Some("cloudcontrol"))
}

/// The name of a call for a signature. A request that no model names goes by its method, since its URL has names in it.
pub(super) fn stable_name(call: &CallRecord) -> &str {
    match call.call.split_once(' ') {
        Some((method, _)) if !method.contains(':') => method,
        _ => &call.call,
    }
}

/// The parameters of a call that a signature may name. One that is no plain word is a key of the user's.
pub(super) fn plain_parameters(call: &CallRecord) -> impl Iterator<Item = (&str, &Value)> {
    let parameters = call
        .params
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value));
    parameters.filter(|(name, _)| {
        name.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    })
}
