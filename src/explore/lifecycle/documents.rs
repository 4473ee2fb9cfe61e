//! Changes to the keys inside an argument that is JSON text.

use serde_json::{Value, json};

use crate::model::variant::{document, is_policy};

/// No more of one document's keys are taken out, each in a trial of its own.
const MOST_KEYS: usize = 4;
const ADDED: &str = "stackquake";

/// The text with one more key, and that key. A policy gets a condition, and any other a twin of its last key.
pub(super) fn with_key(text: &Value) -> Option<(Value, String)> {
    let mut document = document(text)?;
    let key = match statement(&mut document) {
        Some(statement) => {
            statement
                .as_object_mut()?
                .entry("Condition")
                .or_insert(json!({}))
                .as_object_mut()?
                .insert("StringNotEquals".into(), json!({ "aws:UserAgent": ADDED }));
            "Condition"
        }
        None => {
            let members = document.as_object_mut()?;
            members.insert(
                ADDED.into(),
                members
                    .values()
                    .next_back()
                    .cloned()
                    .unwrap_or(ADDED.into()),
            );
            ADDED
        }
    };
    Some((document.to_string().into(), key.into()))
}

/// The text without each of a few of its keys, with that key. A policy keeps those that it cannot do without.
pub(super) fn without_keys(text: &Value) -> Vec<(Value, String)> {
    let Some(whole) = document(text) else {
        return Vec::new();
    };
    let without = |key: &str| {
        let mut document = whole.clone();
        let holder = if is_policy(&whole) {
            statement(&mut document)?
        } else {
            &mut document
        };
        holder.as_object_mut()?.shift_remove(key)?;
        Some((document.to_string().into(), key.to_owned()))
    };
    let keys = match whole.as_object().filter(|_| !is_policy(&whole)) {
        Some(members) if members.len() > 1 => {
            members.keys().map(String::as_str).take(MOST_KEYS).collect()
        }
        Some(_) => Vec::new(),
        None => vec!["Sid", "Condition"],
    };
    keys.into_iter().filter_map(without).collect()
}

/// The text with one value changed. A policy gets another `Sid`, since every cloud takes that.
pub(super) fn changed(text: &Value) -> Option<Value> {
    let mut document = document(text)?;
    match statement(&mut document) {
        Some(statement) => {
            let sid = format!("{}Changed", statement["Sid"].as_str().unwrap_or_default());
            statement.as_object_mut()?.insert("Sid".into(), sid.into());
        }
        None => last_text(&mut document)?.push('b'),
    }
    Some(document.to_string().into())
}

fn statement(document: &mut Value) -> Option<&mut Value> {
    match document.get_mut("Statement")? {
        Value::Array(all) => all.first_mut(),
        only => Some(only),
    }
}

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
