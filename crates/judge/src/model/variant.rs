//! Other ways in which an API may give the same answer: a list in another order, and JSON text spelt otherwise.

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

/// The answer with `vary` done at each path. A list on the way stands for each of its items.
pub fn varied(output: &Value, paths: &[Vec<String>], vary: fn(&mut Value)) -> Value {
    let mut output = output.clone();
    paths.iter().for_each(|path| visit(&mut output, path, vary));
    output
}

fn visit(value: &mut Value, path: &[String], vary: fn(&mut Value)) {
    match (path, value) {
        ([], value) => vary(value),
        ([first, rest @ ..], Value::Array(items)) => match first.parse::<usize>() {
            Ok(index) => items
                .get_mut(index)
                .into_iter()
                .for_each(|item| visit(item, rest, vary)),
            Err(_) => items
                .iter_mut()
                .for_each(|item| visit(item, if first == "*" { rest } else { path }, vary)),
        },
        ([first, rest @ ..], value) => value
            .get_mut(first)
            .into_iter()
            .for_each(|it| visit(it, rest, vary)),
    }
}

pub fn reorder(list: &mut Value) {
    list.as_array_mut()
        .into_iter()
        .for_each(|items| items.reverse());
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

/// Changes the order of keys and the white space. In a policy, a list of one also becomes its only item.
pub fn respell(text: &mut Value) {
    let Some(document) = document(text) else {
        return;
    };
    let spelt = format!("{:#}", respelt(&document, is_policy(&document)));
    let is_encoded = text.as_str().is_some_and(|text| text.starts_with('%'));
    *text = if is_encoded {
        utf8_percent_encode(&spelt, NON_ALPHANUMERIC).to_string()
    } else {
        spelt
    }
    .into();
}

fn respelt(value: &Value, is_policy: bool) -> Value {
    let member = |name: &str, value: &Value| match value.as_array().map(Vec::as_slice) {
        Some([only]) if is_policy && ONE_OR_MANY.contains(&name) => only.clone(),
        _ => respelt(value, is_policy),
    };
    match value {
        Value::Object(members) => members
            .iter()
            .rev()
            .map(|(name, it)| (name, member(name, it)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| respelt(item, is_policy)).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_named_lists_are_reversed() {
        let answer = json!({ "A": [{ "B": [1, 2] }, { "B": [3, 4] }], "C": [1, 2] });
        let path = vec!["A".to_owned(), "B".to_owned()];
        assert_eq!(
            varied(&answer, &[path], reorder),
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
