//! Holds an answer to its model. AWS keeps to its models, and an emulator may not.

use serde_json::Value;

use super::model::{Kind, Typed};
use super::wire::scalar;

/// The first member that has the wrong type, is none of its choices, or is required and missing.
pub fn first(typed: Typed, value: &Value, name: &str) -> Option<String> {
    let in_item = |item| first(typed.item(), item, name);
    match (typed.kind(), value) {
        _ if value.is_null() || typed.shape.document || typed.shape.eventstream => None,
        (Kind::Structure, Value::Object(members)) => {
            let missing = typed
                .shape
                .required
                .iter()
                .find(|member| members.get(*member).is_none_or(Value::is_null));
            let inner = || {
                typed
                    .fields()
                    .find_map(|(member, field)| first(field, members.get(member)?, member))
            };
            missing
                .map(|member| format!("{name} lacks {member}, which is required"))
                .or_else(inner)
        }
        (Kind::List, Value::Array(items)) => items.iter().find_map(in_item),
        (Kind::Map, Value::Object(entries)) => entries.values().find_map(in_item),
        (Kind::Blob, _) => None,
        (Kind::Structure | Kind::List | Kind::Map, _) | (_, Value::Array(_) | Value::Object(_)) => {
            Some(format!("{name} has the wrong type"))
        }
        (Kind::String, Value::String(text)) => {
            let choices = &typed.shape.choices;
            (!choices.is_empty() && !text.is_empty() && !choices.contains(text))
                .then(|| format!("{name} is {value}, which is none of its choices"))
        }
        (kind, _) => scalar::coerce(kind, value)
            .is_none()
            .then(|| format!("{name} has the wrong type")),
    }
}
