//! Fits a value that a request held to the shape that an answer has for it.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::invent;
use super::names::{handle, likeness, stem};
use crate::api::aws::{Kind, Typed, coerce};

pub(super) fn is_scalar(typed: Typed<'_>) -> bool {
    !matches!(typed.kind(), Kind::Structure | Kind::List | Kind::Map)
}

/// Whether a value that was sent under another name can be this member's. An id does not do for an ARN.
pub(super) fn is_sound(member: &str, value: &Value) -> bool {
    !member.ends_with("arn") || value.as_str().is_none_or(|text| text.starts_with("arn:"))
}

/// `None` if the value cannot be one of this shape.
pub(super) fn fit(typed: Typed<'_>, value: &Value) -> Option<Value> {
    match (typed.kind(), value) {
        (_, Value::Null) => None,
        // A request may have as JSON text what an answer has as a document.
        (_, Value::String(text)) if typed.shape.document => Some(
            serde_json::from_str(text)
                .ok()
                .filter(Value::is_object)
                .unwrap_or(value.clone()),
        ),
        _ if typed.shape.document => Some(value.clone()),
        (Kind::Structure, Value::Object(members)) => {
            let fitted: Map<_, _> = typed
                .fields()
                .filter_map(|(name, field)| {
                    Some((name.into(), member(members, typed, name, field)?))
                })
                .collect();
            (members.is_empty() || !fitted.is_empty()).then(|| with_required(typed, fitted))
        }
        // A request refers to an object by its id, and the answer describes it in a structure.
        (Kind::Structure, Value::String(text)) => {
            let handles = typed.fields().filter(|(name, field)| {
                field.kind() == Kind::String && handle(&stem(name)).is_some()
            });
            let (name, field) = handles
                .min_by_key(|(name, _)| stem(name).ends_with("arn") != text.starts_with("arn:"))?;
            Some(with_required(
                typed,
                Map::from_iter([(name.into(), fit(field, value)?)]),
            ))
        }
        (Kind::List, Value::Array(items)) => {
            items.iter().map(|item| fit(typed.item(), item)).collect()
        }
        (Kind::List, one) => Some(json!([fit(typed.item(), one)?])),
        (Kind::Map, Value::Object(entries)) => entries
            .iter()
            .map(|(key, item)| Some((key, fit(typed.item(), item)?)))
            .collect(),
        (_, Value::Array(items)) => fit(typed, items.iter().exactly_one().ok()?),
        (Kind::Structure | Kind::Map, _) | (_, Value::Object(_)) => None,
        (Kind::String, Value::String(text)) if !typed.shape.choices.is_empty() => typed
            .shape
            .choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(text))
            .map(|choice| choice.as_str().into()),
        (Kind::String, _) if !typed.shape.choices.is_empty() => None,
        (Kind::Blob, Value::String(_)) if typed.shape.streaming => Some(value.clone()),
        (kind, _) => coerce(kind, value),
    }
}

fn member(
    members: &Map<String, Value>,
    holder: Typed<'_>,
    name: &str,
    field: Typed<'_>,
) -> Option<Value> {
    if let Some(value) = members.get(name) {
        return fit(field, value);
    }
    let wanted = stem(name);
    let homeless = members
        .iter()
        .filter(|(sent, _)| holder.field(sent).is_none());
    let alike = homeless.filter_map(|(sent, value)| {
        Some((likeness(&stem(sent), &wanted, "", is_scalar(field))?, value))
    });
    alike
        .sorted_by_key(|(rank, _)| *rank)
        .find_map(|(_, value)| fit(field, value))
}

pub(super) fn with_required(typed: Typed<'_>, mut members: Map<String, Value>) -> Value {
    for (name, field) in typed.fields().filter(|(name, _)| typed.requires(name)) {
        members
            .entry(name)
            .or_insert_with(|| invent::plain(field, 0));
    }
    members.into()
}
