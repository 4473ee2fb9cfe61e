//! Writes the pieces of a catalog entry, in the format of `docs/catalog.md`.

use itertools::Itertools;
use serde_json::{Value, json};

use super::key::KeyPart;
use crate::api::{ApiError, Call, is_not_found};

/// A call that an entry makes, such as its `delete`. `params` has placeholders for the parts of the key.
pub fn request(call: &Call, params: Value) -> Value {
    json!({ "call": call.operation.call(), "params": params })
}

/// An entry's `created`.
pub fn created(create: &Call, key: Value) -> Value {
    json!({ "call": create.operation.call(), "key": key })
}

/// A `key`, which gives each part's name and the expression that picks it.
pub fn key(parts: &[KeyPart]) -> Value {
    parts
        .iter()
        .map(|part| (&part.name, part.source.as_str()))
        .collect()
}

/// Adds `missing` to a read, given the errors that it got once its object was gone. A read whose errors all say
/// "not found" needs no list.
pub fn add_missing(read: &mut Value, errors: &[ApiError]) {
    if errors.iter().all(is_not_found) {
        return;
    }
    let codes = errors.iter().map(|error| error.code.as_str());
    read["missing"] = codes.unique().collect();
}
