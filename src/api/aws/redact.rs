//! Finds the secrets in parameters and outputs.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::model::Typed;
use crate::support::plain_text;

/// Matches the lower-case names of secrets that older models, or a map of variables, leave unmarked.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let endings =
        "(?x) ( password | passphrase | secret | secret_?key | secretaccesskey | secret_access_key
        | sessiontoken | authtoken | privatekey | presharedkey ) $";
    Regex::new(endings).expect("a valid pattern")
});

/// Masks every scalar that the model marks sensitive or that is named as a secret, and streaming payloads.
pub fn mask_sensitive(typed: Typed, value: &mut Value, mask: &dyn Fn(&str) -> String) {
    if typed.shape.sensitive
        || typed.shape.streaming
        || typed.shape.eventstream
        || typed.member.streaming
    {
        return mask_all(value, mask);
    }
    let is_presigned =
        |text: &str| text.contains("Signature=") || text.contains("X-Amz-Security-Token=");
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| mask_sensitive(typed.item(), item, mask)),
        Value::Object(entries) => {
            for (name, value) in entries {
                if value.is_string() && SECRET_NAME.is_match(&name.to_lowercase()) {
                    mask_all(value, mask);
                } else {
                    mask_sensitive(
                        typed.field(name).unwrap_or_else(|| typed.item()),
                        value,
                        mask,
                    );
                }
            }
        }
        // A presigned URL is a credential.
        Value::String(text) if is_presigned(text) => mask_all(value, mask),
        _ => {}
    }
}

/// API Gateway's model does not mark the `value` of a key.
pub fn mask_keys(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    value
        .get_mut("value")
        .into_iter()
        .for_each(|key| mask_all(key, mask));
    let items = value.get_mut("items").and_then(Value::as_array_mut);
    items
        .into_iter()
        .flatten()
        .for_each(|item| mask_keys(item, mask));
}

fn mask_all(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter_mut().for_each(|item| mask_all(item, mask)),
        Value::Object(entries) => entries.values_mut().for_each(|item| mask_all(item, mask)),
        _ => *value = mask(&plain_text(value)).into(),
    }
}
