//! Other ways in which an API may give the same response: a list in another order, and JSON text spelt otherwise.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

/// The members of a policy for which one value and a list of that one value mean the same.
const ONE_OR_MANY: [&str; 7] = [
    "Action",
    "NotAction",
    "Resource",
    "NotResource",
    "AWS",
    "Service",
    "Federated",
];

/// Returns a copy of a response in which `vary` has changed the value at each path. A path that goes through a list
/// with no index applies to every item.
pub fn varied(output: &Value, paths: &[Vec<String>], vary: fn(&mut Value)) -> Value {
    let mut output = output.clone();
    for path in paths {
        visit(&mut output, path, vary);
    }
    output
}

/// Calls `vary` on each value that `path` leads to.
fn visit(value: &mut Value, path: &[String], vary: fn(&mut Value)) {
    let Some((first, rest)) = path.split_first() else {
        vary(value);
        return;
    };
    let Value::Array(items) = value else {
        if let Some(member) = value.get_mut(first) {
            visit(member, rest, vary);
        }
        return;
    };
    if let Ok(index) = first.parse::<usize>() {
        if let Some(item) = items.get_mut(index) {
            visit(item, rest, vary);
        }
        return;
    }
    let path_in_item = if first == "*" { rest } else { path };
    for item in items {
        visit(item, path_in_item, vary);
    }
}

/// Reverses a list, and leaves any other value as it is.
pub fn reorder(list: &mut Value) {
    if let Value::Array(items) = list {
        items.reverse();
    }
}

/// The JSON object in a text, which may be percent-encoded, as IAM's policies are.
pub fn document(text: &Value) -> Option<Value> {
    let text = text.as_str()?;
    let plain = if text.starts_with('%') {
        percent_decode_str(text).decode_utf8_lossy()
    } else {
        text.into()
    };
    serde_json::from_str(&plain).ok().filter(Value::is_object)
}

pub fn is_policy(document: &Value) -> bool {
    document.get("Statement").is_some()
}

/// Rewrites a JSON text with its keys in reverse order and with other white space. In a policy, a list of one item also
/// becomes that item where IAM allows either. Any other value is left as it is.
pub fn respell(text: &mut Value) {
    let Some(document) = document(text) else {
        return;
    };
    let mut spelt = format!("{:#}", respelt(&document, is_policy(&document)));
    let is_encoded = text.as_str().is_some_and(|text| text.starts_with('%'));
    if is_encoded {
        spelt = utf8_percent_encode(&spelt, NON_ALPHANUMERIC).to_string();
    }
    *text = spelt.into();
}

/// The value with the members of each object in reverse order.
fn respelt(value: &Value, is_policy: bool) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .rev()
            .map(|(name, member)| (name, respelt_member(name, member, is_policy)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| respelt(item, is_policy)).collect(),
        other => other.clone(),
    }
}

/// Respells one member. A list of one becomes its only item, where a policy takes both to mean the same.
fn respelt_member(name: &str, member: &Value, is_policy: bool) -> Value {
    if is_policy
        && ONE_OR_MANY.contains(&name)
        && let Value::Array(items) = member
        && let [only] = items.as_slice()
    {
        return only.clone();
    }
    respelt(member, is_policy)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_named_lists_are_reversed() {
        let response = json!({ "A": [{ "B": [1, 2] }, { "B": [3, 4] }], "C": [1, 2] });
        let path = vec!["A".to_owned(), "B".to_owned()];
        assert_eq!(
            varied(&response, &[path], reorder),
            json!({ "A": [{ "B": [2, 1] }, { "B": [4, 3] }], "C": [1, 2] })
        );
    }

    #[test]
    fn a_text_is_spelt_otherwise_and_keeps_its_meaning_and_its_encoding() {
        let respelt = |text: &str| varied(&text.into(), &[vec![]], respell);
        let plain = respelt(r#"{"Action":["a"],"b":1}"#);
        assert_eq!(
            document(&plain).unwrap().to_string(),
            r#"{"b":1,"Action":["a"]}"#
        );
        let policy = respelt("%7B%22Statement%22%3A%5B%7B%22Action%22%3A%5B%22a%22%5D%7D%5D%7D");
        assert!(policy.as_str().unwrap().starts_with("%7B%0A"));
        assert_eq!(
            document(&policy),
            Some(json!({ "Statement": [{ "Action": "a" }] }))
        );
        assert_eq!(respelt("not JSON"), "not JSON");
    }
}
