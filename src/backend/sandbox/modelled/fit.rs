//! Fits a value that a request held to the shape that a response has for it.
//!
//! `Typed` is a member of the API model with its shape. A *stem* is a name in lower case and singular, and a *handle*
//! is an id, an ARN or a name. A *document* is a shape that takes any JSON.

use serde_json::{Map, Value, json};

use super::invent;
use super::names::{handle, likeness, stem};
use super::shapes::is_scalar;
use crate::api::aws::{Kind, Typed, coerce};

/// Whether a value that was sent under another name may be used for this member. A member for an ARN rejects text that
/// is not an ARN.
pub(super) fn is_sound(member: &str, value: &Value) -> bool {
    !member.ends_with("arn") || value.as_str().is_none_or(|text| text.starts_with("arn:"))
}

/// Converts a value to a shape of the API model. `None` if the value cannot be converted.
pub(super) fn fit(typed: Typed<'_>, value: &Value) -> Option<Value> {
    if value.is_null() {
        return None;
    }
    if typed.shape.document {
        return Some(as_document(value));
    }
    match (typed.kind(), value) {
        (Kind::Structure, Value::Object(sent)) => fit_structure(typed, sent),
        (Kind::Structure, Value::String(reference)) => describe_reference(typed, reference),
        (Kind::List, Value::Array(items)) => {
            items.iter().map(|item| fit(typed.item(), item)).collect()
        }
        (Kind::List, only_item) => Some(json!([fit(typed.item(), only_item)?])),
        (Kind::Map, Value::Object(entries)) => entries
            .iter()
            .map(|(key, item)| Some((key, fit(typed.item(), item)?)))
            .collect(),
        (_, Value::Array(items)) => match items.as_slice() {
            [only_item] => fit(typed, only_item),
            _ => None,
        },
        (Kind::Structure | Kind::Map, _) | (_, Value::Object(_)) => None,
        (Kind::String, _) if !typed.shape.choices.is_empty() => {
            let text = value.as_str()?;
            let mut choices = typed.shape.choices.iter();
            let choice = choices.find(|choice| choice.eq_ignore_ascii_case(text))?;
            Some(choice.as_str().into())
        }
        (Kind::Blob, Value::String(_)) if typed.shape.streaming => Some(value.clone()),
        (kind, _) => coerce(kind, value),
    }
}

/// The value as a document. A request may have as JSON text what a response has as a document.
fn as_document(value: &Value) -> Value {
    if let Some(text) = value.as_str()
        && let Ok(document @ Value::Object(_)) = serde_json::from_str(text)
    {
        return document;
    }
    value.clone()
}

/// Fits each member that was sent to a structure. `None` if members were sent, and the structure has room for none.
fn fit_structure(structure: Typed<'_>, sent: &Map<String, Value>) -> Option<Value> {
    let mut fitted = Map::new();
    for (name, field) in structure.fields() {
        if let Some(value) = fit_member(sent, structure, name, field) {
            fitted.insert(name.into(), value);
        }
    }
    if fitted.is_empty() && !sent.is_empty() {
        return None;
    }
    Some(with_required(structure, fitted))
}

/// Wraps an id or an ARN in a structure of the given shape, for a response that describes an object which the request
/// only named. `None` if the shape has no member that can hold the reference.
fn describe_reference(structure: Typed<'_>, reference: &str) -> Option<Value> {
    let is_arn = reference.starts_with("arn:");
    let handles = structure
        .fields()
        .filter(|(name, field)| field.kind() == Kind::String && handle(&stem(name)).is_some());
    // An ARN goes into a member for ARNs if there is one, and any other reference into another member.
    let (name, field) = handles.min_by_key(|(name, _)| stem(name).ends_with("arn") != is_arn)?;
    let value = fit(field, &reference.into())?;
    Some(with_required(
        structure,
        Map::from_iter([(name.into(), value)]),
    ))
}

/// The value for one member of a structure: what was sent under its name, or else under the likeliest name that the
/// structure lacks.
fn fit_member(
    sent: &Map<String, Value>,
    structure: Typed<'_>,
    name: &str,
    field: Typed<'_>,
) -> Option<Value> {
    if let Some(value) = sent.get(name) {
        return fit(field, value);
    }
    let wanted = stem(name);
    // A lower rank is a closer name. The structure is of no known kind of object, so `likeness` gets an empty kind.
    let mut ranked = Vec::new();
    for (sent_name, value) in sent {
        if structure.field(sent_name).is_none()
            && let Some(rank) = likeness(&stem(sent_name), &wanted, "", is_scalar(field))
        {
            ranked.push((rank, value));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().find_map(|(_, value)| fit(field, value))
}

/// A structure of these members, with a stand-in for each required member that they lack.
pub(super) fn with_required(typed: Typed<'_>, mut members: Map<String, Value>) -> Value {
    for (name, field) in typed.fields() {
        if typed.requires(name) && !members.contains_key(name) {
            members.insert(name.into(), invent::plain(field, 0));
        }
    }
    members.into()
}
