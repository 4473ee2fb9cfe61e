//! Normalises values so that state and the cloud compare equal when they mean the same.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::support::plain_text;

/// Returns the form of a value that is equal for all values that mean the same.
///
/// Unset and empty are alike; numbers and booleans equal their text; lists have no order; tags are a
/// map without AWS's own; and JSON text is compared as JSON, by IAM's rules if it is a policy.
pub fn canonical(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::String(text) => match serde_json::from_str::<Value>(text) {
            Ok(inner) if inner.get("Statement").is_some() => canonical(&plain_policy(&inner, "")),
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => canonical(&inner),
            _ if text.is_empty() => Value::Null,
            _ => value.clone(),
        },
        Value::Array(items) if let Some(tags) = tags_as_map(items) => canonical(&tags),
        Value::Array(items) => {
            let items = items.iter().map(canonical);
            let sorted: BTreeMap<_, _> = items.map(|item| (item.to_string(), item)).collect();
            if sorted.is_empty() {
                Value::Null
            } else {
                sorted.into_values().collect()
            }
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| (key, canonical(member)));
            let sorted: BTreeMap<_, _> = members.filter(|(_, member)| !member.is_null()).collect();
            if sorted.is_empty() {
                Value::Null
            } else {
                sorted.into_iter().collect()
            }
        }
        scalar => plain_text(scalar).into(),
    }
}

/// Turns a list of tags into a map, without AWS's own tags. `None` if any item is not a tag.
fn tags_as_map(items: &[Value]) -> Option<Value> {
    let mut tags = Map::new();
    for item in items {
        let key = first_member(item, &["Key", "key", "TagKey"])?.as_str()?;
        if key.starts_with("aws:") {
            continue;
        }
        let value = first_member(item, &["Value", "value", "TagValue"]);
        tags.insert(key.to_owned(), value.cloned().unwrap_or_default());
    }
    Some(tags.into())
}

/// The member under the first of these names that the object has.
fn first_member<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| object.get(name))
}

/// Rewrites a policy, or its member under `key`, in the plainest of the spellings that IAM takes to be the same.
///
/// IAM treats a list of one item as that item, an account's id as the ARN of its root, and `{"AWS": "*"}` as `"*"`.
fn plain_policy(value: &Value, key: &str) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| plain_policy(item, key)).collect();
            items.dedup();
            if items.len() == 1 {
                items.remove(0)
            } else {
                items.into()
            }
        }
        Value::Object(members) => {
            let members: Value = members
                .iter()
                .map(|(key, member)| (key, plain_policy(member, key)))
                .collect();
            if members == serde_json::json!({ "AWS": "*" }) {
                "*".into()
            } else {
                members
            }
        }
        Value::String(text) if key == "AWS" => account_of_root(text).unwrap_or(text).into(),
        Value::String(text) if key == "Effect" => text.to_lowercase().into(),
        other => other.clone(),
    }
}

/// The account's id, if the principal is the ARN of an account's root.
fn account_of_root(principal: &str) -> Option<&str> {
    principal.strip_suffix(":root")?.rsplit(':').next()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn document(statement: Value) -> Value {
        json!({ "Version": "2012-10-17", "Statement": statement })
            .to_string()
            .into()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (left, right) in [
            (json!(""), json!(null)),
            (json!({}), json!([])),
            (json!(3600), json!("3600")),
            (
                json!({"b": "2", "a": "1"}),
                json!([{"Key": "a", "Value": "1"}, {"Key": "aws:x", "Value": "y"}, {"Key": "b", "Value": "2"}]),
            ),
            (
                document(
                    json!({"Sid": "", "Action": ["b", "a"], "Principal": {"AWS": ["123456789012"]}}),
                ),
                document(
                    json!([{"Principal": {"AWS": "arn:aws:iam::123456789012:root"}, "Action": ["a", "b"]}]),
                ),
            ),
        ] {
            assert_eq!(canonical(&left).to_string(), canonical(&right).to_string());
        }
    }

    #[test]
    fn different_values_stay_different() {
        for (left, right) in [
            (json!(false), json!(true)),
            (json!({"a": "1"}), json!([{"Key": "a", "Value": "2"}])),
            (
                document(json!({"Effect": "Allow"})),
                document(json!({"Effect": "Deny"})),
            ),
            (
                document(json!({"Action": ["a"]})),
                document(json!({"Action": ["a", "b"]})),
            ),
        ] {
            assert_ne!(canonical(&left), canonical(&right));
        }
    }
}
