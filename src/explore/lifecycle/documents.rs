//! Changes to the keys inside an argument that is JSON text.
//!
//! A *document* is the parsed form of such a text, and a *policy* is a document in IAM's policy language.

use serde_json::{Value, json};

use crate::model::variant::{document, is_policy};

/// The most keys of one document whose removal is tried.
const MOST_KEYS: usize = 4;
const ADDED: &str = "stackquake";

/// Returns the text with one more key, and that key. A policy gets a condition, and any other document gets a copy of
/// its last member. Returns `None` if the text is no JSON document, or if the place for the key is not a JSON object.
pub(super) fn with_key(text: &Value) -> Option<(Value, String)> {
    let mut document = document(text)?;
    let key = if let Some(statement) = first_statement(&mut document) {
        let statement = statement.as_object_mut()?;
        let conditions = statement.entry("Condition").or_insert(json!({}));
        let conditions = conditions.as_object_mut()?;
        conditions.insert("StringNotEquals".into(), json!({ "aws:UserAgent": ADDED }));
        "Condition"
    } else {
        let members = document.as_object_mut()?;
        let last_value = members.values().next_back().cloned();
        members.insert(ADDED.into(), last_value.unwrap_or(ADDED.into()));
        ADDED
    };
    Some((document.to_string().into(), key.into()))
}

/// Returns, for each of a few of the text's keys, the text without that key, and the key.
pub(super) fn without_keys(text: &Value) -> Vec<(Value, String)> {
    let Some(document) = document(text) else {
        return Vec::new();
    };
    let mut texts = Vec::new();
    for key in removable_keys(&document) {
        if let Some(smaller) = without_key(&document, key) {
            texts.push((smaller.to_string().into(), key.to_owned()));
        }
    }
    texts
}

/// Chooses the keys whose removal is tried. For a JSON object that is no policy, those are its first `MOST_KEYS` keys,
/// or none if it has only one. For any other document they are `Sid` and `Condition`, which a policy's statement can do
/// without. The document may lack those two.
fn removable_keys(document: &Value) -> Vec<&str> {
    match document.as_object() {
        Some(members) if !is_policy(document) => {
            if members.len() <= 1 {
                return Vec::new();
            }
            members.keys().map(String::as_str).take(MOST_KEYS).collect()
        }
        _ => vec!["Sid", "Condition"],
    }
}

/// Takes a key out of a document, or out of a policy's first statement. Returns `None` if the key is not there.
fn without_key(document: &Value, key: &str) -> Option<Value> {
    let mut smaller = document.clone();
    let holder = if is_policy(document) {
        first_statement(&mut smaller)?
    } else {
        &mut smaller
    };
    holder.as_object_mut()?.shift_remove(key)?;
    Some(smaller)
}

/// Returns a JSON text with one value changed. A policy gets another `Sid`, which is always valid, and any other
/// document gets a letter added to its last string. Returns `None` if the text is no JSON document, or has no such
/// value.
pub(super) fn changed(text: &Value) -> Option<Value> {
    let mut document = document(text)?;
    match first_statement(&mut document) {
        Some(statement) => {
            let sid = format!("{}Changed", statement["Sid"].as_str().unwrap_or_default());
            statement.as_object_mut()?.insert("Sid".into(), sid.into());
        }
        None => last_text(&mut document)?.push('b'),
    }
    Some(document.to_string().into())
}

/// Returns a few copies of a JSON text, each with one of its own values changed, and that value's key. A policy gets the
/// opposite `Effect`. Any other document gets its first number, its first boolean and its first text changed.
pub(super) fn with_changed_values(text: &Value) -> Vec<(Value, String)> {
    let Some(document) = document(text) else {
        return Vec::new();
    };
    let tests: &[fn(&Value) -> bool] = if is_policy(&document) {
        &[|value| value == "Allow" || value == "Deny"]
    } else {
        &[Value::is_i64, Value::is_boolean, Value::is_string]
    };
    let mut texts = Vec::new();
    for is_wanted in tests {
        let mut changed = document.clone();
        let Some((key, value)) = first_value(&mut changed, "", *is_wanted) else {
            continue;
        };
        *value = match &*value {
            Value::Bool(flag) => (!flag).into(),
            Value::String(text) if text == "Allow" => "Deny".into(),
            Value::String(text) if text == "Deny" => "Allow".into(),
            Value::String(text) => format!("{text}b").into(),
            number => number.as_i64().unwrap_or_default().saturating_add(1).into(),
        };
        texts.push((changed.to_string().into(), key));
    }
    texts
}

/// The first wanted value at any depth in `value`, with the nearest key above it. `key` is that of `value` itself.
fn first_value<'v>(
    value: &'v mut Value,
    key: &str,
    is_wanted: fn(&Value) -> bool,
) -> Option<(String, &'v mut Value)> {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .find_map(|item| first_value(item, key, is_wanted)),
        Value::Object(members) => members
            .iter_mut()
            .find_map(|(key, member)| first_value(member, key, is_wanted)),
        scalar => is_wanted(scalar).then(|| (key.to_owned(), scalar)),
    }
}

/// The first statement of a policy, or `None` if the document has no statement.
fn first_statement(document: &mut Value) -> Option<&mut Value> {
    match document.get_mut("Statement")? {
        Value::Array(all) => all.first_mut(),
        only => Some(only),
    }
}

/// The last string in a JSON value, at any depth.
fn last_text(value: &mut Value) -> Option<&mut String> {
    match value {
        Value::String(text) => Some(text),
        Value::Array(items) => items.iter_mut().rev().find_map(last_text),
        Value::Object(members) => members.values_mut().rev().find_map(last_text),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_value_of_each_type_is_changed_and_a_policy_changes_only_its_effect() {
        let changed = with_changed_values(&json!(r#"{"a":[{"n":1,"m":1}],"t":"x"}"#));
        let number = (json!(r#"{"a":[{"n":2,"m":1}],"t":"x"}"#), "n".into());
        assert_eq!(
            changed,
            [
                number,
                (json!(r#"{"a":[{"n":1,"m":1}],"t":"xb"}"#), "t".into())
            ]
        );
        let policy =
            with_changed_values(&json!(r#"{"Version":"1","Statement":{"Effect":"Allow"}}"#));
        assert_eq!(
            policy,
            [(
                json!(r#"{"Version":"1","Statement":{"Effect":"Deny"}}"#),
                "Effect".into()
            )]
        );
    }

    #[test]
    fn any_key_of_a_document_may_go_but_a_policy_stays_a_policy() {
        let item = json!(r#"{"a":{"S":"x"},"b":{"S":"y"}}"#);
        assert_eq!(
            without_keys(&item)[0],
            (json!(r#"{"b":{"S":"y"}}"#), "a".into())
        );
        assert_eq!(
            with_key(&item).unwrap().0,
            r#"{"a":{"S":"x"},"b":{"S":"y"},"stackquake":{"S":"y"}}"#
        );
        assert_eq!(changed(&item).unwrap(), r#"{"a":{"S":"x"},"b":{"S":"yb"}}"#);

        let policy = json!(r#"{"Statement":[{"Effect":"Allow"}]}"#);
        assert!(without_keys(&policy).is_empty());
        assert_eq!(
            without_keys(&with_key(&policy).unwrap().0),
            [(policy.clone(), "Condition".into())]
        );
        assert_eq!(
            changed(&policy).unwrap(),
            r#"{"Statement":[{"Effect":"Allow","Sid":"Changed"}]}"#
        );
        assert_eq!(changed(&json!("plain")), None);
    }
}
