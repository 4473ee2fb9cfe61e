//! The members that a model allows in a message and that the message lacks.

use serde_json::{Value, json};

use super::model::{Kind, Typed};

const TEXT: &str = "stackquake";

/// Lists the absent members of `value`, whose own path is `above`, each with a value that fits it. Of a list, only the
/// first item is entered.
pub fn members(typed: Typed<'_>, value: &Value, above: &[String]) -> Vec<(Vec<String>, Value)> {
    if let Some(first) = value.get(0) {
        return members(typed.item(), first, above);
    }
    let mut absent = Vec::new();
    if typed.kind() != Kind::Structure || !value.is_object() {
        return absent;
    }
    for (name, field) in typed.fields() {
        let path = [above, &[name.to_owned()]].concat();
        match value.get(name) {
            Some(present) => absent.extend(members(field, present, &path)),
            None => absent.extend(sample(field).map(|sample| (path, sample))),
        }
    }
    absent
}

/// `None` for a member that is no scalar and no map of scalars, and for a text that must match a pattern.
fn sample(typed: Typed<'_>) -> Option<Value> {
    let shape = typed.shape;
    match typed.kind() {
        Kind::Boolean => Some(true.into()),
        Kind::Integer => Some((shape.min.unwrap_or(1.0).max(1.0) as i64).into()),
        Kind::Map => Some(json!({ TEXT: sample(typed.item())? })),
        Kind::String => match shape.choices.first() {
            Some(choice) => Some(choice.as_str().into()),
            None => shape
                .whole_pattern()
                .is_none_or(|pattern| pattern.is_match(TEXT))
                .then(|| TEXT.into()),
        },
        _ => None,
    }
}
