//! Works out what an update leaves in a member that is a structure.
//!
//! A *stem* is a name in lower case and singular. An update's structure is a *patch* if its shape is named for updating,
//! as `UpdateFileSystemOntapConfiguration` and `SamplingRuleUpdate` are. So is each structure of a `Modify…` call.

use serde_json::Value;

use super::layout::Layout;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::members;

/// The stem of the member that a parameter changes. `SamplingRuleUpdate` changes `SamplingRule`.
pub(super) fn updated_member<'a>(layout: &Layout, kind: &str, parameter: &'a str) -> &'a str {
    match parameter.strip_suffix("update") {
        Some(member) if layout.is_settable(kind, member) => member,
        _ => parameter,
    }
}

/// The value of a member after the update `operation` has sent `sent` for it, in the shape `field`.
///
/// A patch keeps whatever it leaves out. Any other structure replaces the one that is held, but cannot take away a
/// member that its shape lacks.
pub(super) fn updated(operation: &str, field: Typed<'_>, held: &Value, sent: &Value) -> Value {
    let is_structure = field.kind() == Kind::Structure && !field.shape.document;
    if !is_structure || field.shape.union || !held.is_object() || !sent.is_object() {
        return sent.clone();
    }
    let is_patch = operation.starts_with("Modify") || is_named_as_patch(field);
    let mut result = serde_json::Map::new();
    for (name, value) in members(held) {
        if is_patch || field.field(name).is_none() {
            result.insert(name.clone(), value.clone());
        }
    }
    for (sent_name, value) in members(sent) {
        let name = if is_patch {
            without_update(sent_name)
        } else {
            sent_name
        };
        let value = match field.field(sent_name) {
            Some(inner) => updated(operation, inner, &held[name], value),
            None => value.clone(),
        };
        result.insert(name.to_owned(), value);
    }
    result.into()
}

fn is_named_as_patch(field: Typed<'_>) -> bool {
    let shape = &field.member.shape;
    shape.starts_with("Update") || without_update(shape) != shape
}

/// A name without the ending `Update` or `Updates`, unless that is all of it.
fn without_update(name: &str) -> &str {
    let short = name.strip_suffix("Update").or(name.strip_suffix("Updates"));
    short.filter(|short| !short.is_empty()).unwrap_or(name)
}
