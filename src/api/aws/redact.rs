//! Finds the secrets in parameters and outputs.

use serde_json::Value;

use super::model::Typed;
use super::operation::AwsOperation;
use super::wire::scalar;
use crate::api::operation::Direction;

/// Older models leave these unmarked, as does a map such as a function's environment.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passphrase",
    "secret",
    "secretkey",
    "secret_key",
    "secretaccesskey",
    "secret_access_key",
    "sessiontoken",
    "authtoken",
    "privatekey",
    "presharedkey",
];

/// Masks every scalar that the model marks sensitive or that is named as a secret, and streaming payloads.
pub fn redact(
    operation: &AwsOperation,
    direction: Direction,
    value: &mut Value,
    mask: &dyn Fn(&str) -> String,
) {
    mask_sensitive(operation.shape(direction), value, mask);
    let is_about_keys = ["ApiKey", "UsagePlanKey"].iter().any(|noun| operation.name().contains(noun));
    if operation.service() == "apigateway" && is_about_keys {
        mask_keys(value, mask);
    }
}

fn mask_sensitive(typed: Typed, value: &mut Value, mask: &dyn Fn(&str) -> String) {
    if typed.shape.sensitive || typed.shape.streaming || typed.shape.eventstream || typed.member.streaming {
        return mask_all(value, mask);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_sensitive(typed.item(), item, mask)),
        Value::Object(entries) => {
            for (name, value) in entries {
                match value {
                    Value::String(_)
                        if SECRET_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending)) =>
                    {
                        mask_all(value, mask)
                    }
                    _ => mask_sensitive(typed.field(name).unwrap_or_else(|| typed.item()), value, mask),
                }
            }
        }
        // A presigned URL is a credential.
        Value::String(text) if text.contains("Signature=") || text.contains("X-Amz-Security-Token=") => {
            mask_all(value, mask)
        }
        _ => {}
    }
}

/// API Gateway's model does not mark the `value` of a key.
fn mask_keys(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    value.get_mut("value").into_iter().for_each(|key| mask_all(key, mask));
    let items = value.get_mut("items").and_then(Value::as_array_mut);
    items.into_iter().flatten().for_each(|item| mask_keys(item, mask));
}

fn mask_all(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter_mut().for_each(|item| mask_all(item, mask)),
        Value::Object(entries) => entries.values_mut().for_each(|item| mask_all(item, mask)),
        _ => *value = mask(&scalar::plain(value)).into(),
    }
}
