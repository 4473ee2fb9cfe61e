//! Finds the secrets in parameters and outputs.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. `mask` gives the text that replaces a
//! secret.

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
    match value {
        Value::Array(items) => {
            for item in items {
                mask_sensitive(typed.item(), item, mask);
            }
        }
        Value::Object(entries) => {
            for (name, value) in entries {
                if value.is_string() && SECRET_NAME.is_match(&name.to_lowercase()) {
                    mask_all(value, mask);
                } else {
                    // An object is a structure, whose members have their own shapes, or a map, whose values share one.
                    let member = typed.field(name).unwrap_or_else(|| typed.item());
                    mask_sensitive(member, value, mask);
                }
            }
        }
        // A presigned URL is a credential.
        Value::String(text) if is_presigned(text) => mask_all(value, mask),
        _ => {}
    }
}

fn is_presigned(text: &str) -> bool {
    text.contains("Signature=") || text.contains("X-Amz-Security-Token=")
}

/// Masks the `value` of one of API Gateway's keys, or of each in a listing, since its model does not mark them.
pub fn mask_keys(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    if let Some(key) = value.get_mut("value") {
        mask_all(key, mask);
    }
    if let Some(Value::Array(items)) = value.get_mut("items") {
        for item in items {
            mask_keys(item, mask);
        }
    }
}

fn mask_all(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for item in items {
                mask_all(item, mask);
            }
        }
        Value::Object(entries) => {
            for item in entries.values_mut() {
                mask_all(item, mask);
            }
        }
        _ => *value = mask(&plain_text(value)).into(),
    }
}
