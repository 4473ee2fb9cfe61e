//! Matches a rule's `where` against a call's parameters.

use serde_json::Value;
use wildmatch::WildMatch;

use crate::support::plain_text;

/// Every key of `filter` must match. Keys may be dotted paths; text may hold globs; a list in the
/// call matches if any item does; and a path goes on into a string that holds JSON.
pub fn matches(filter: &Value, params: &Value) -> bool {
    filter.as_object().is_none_or(|wanted| {
        wanted
            .iter()
            .all(|(path, wanted)| matches_at(params, path, wanted))
    })
}

fn matches_at(value: &Value, path: &str, wanted: &Value) -> bool {
    let onward = |child: &Value, rest: Option<&str>| match rest {
        Some(rest) => matches_at(child, rest, wanted),
        None => matches_value(child, wanted),
    };
    let (first, rest) = path
        .split_once('.')
        .map_or((path, None), |(first, rest)| (first, Some(rest)));
    match value {
        // A map's key may hold dots of its own.
        Value::Object(members) => match (members.get(path), members.get(first)) {
            (Some(child), _) => onward(child, None),
            (None, Some(child)) => onward(child, rest),
            (None, None) => wanted.is_null(),
        },
        Value::Array(items) => match first.parse::<usize>() {
            Ok(index) => items.get(index).is_some_and(|item| onward(item, rest)),
            Err(_) if first == "*" => items.iter().any(|item| onward(item, rest)),
            Err(_) => items.iter().any(|item| matches_at(item, path, wanted)),
        },
        _ => embedded(value).is_some_and(|inner| matches_at(&inner, path, wanted)),
    }
}

fn matches_value(value: &Value, wanted: &Value) -> bool {
    match (value, wanted) {
        (_, Value::Array(each)) => each.iter().all(|wanted| matches_value(value, wanted)),
        (Value::Array(items), _) => items.iter().any(|item| matches_value(item, wanted)),
        (_, Value::Object(_)) => matches(wanted, value),
        _ => WildMatch::new(&plain_text(wanted)).matches(&plain_text(value)),
    }
}

/// The JSON map or list that a string holds.
fn embedded(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str()?)
        .ok()
        .filter(|inner: &Value| inner.is_object() || inner.is_array())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_reach_through_lists_and_json_strings() {
        let params = json!({
            "RoleName": "sq-app", "Max": 3600,
            "Tags": [{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}],
            "Document": r#"{"Statement": [{"Effect": "Allow"}]}"#,
        });
        for (filter, expected) in [
            (json!({"RoleName": "*-app", "Max": "3600"}), true),
            (json!({"RoleName": "*-app", "Max": 1}), false),
            (json!({"Tags.Key": "b"}), true),
            (json!({"Tags.0.Key": "b"}), false),
            (json!({"Tags": {"Key": "b", "Value": 2}}), true),
            (json!({"Tags": {"Key": "b", "Value": 1}}), false),
            (json!({"Document.Statement.Effect": "Allow"}), true),
            (
                json!({"Document": {"Statement": {"Effect": "Deny"}}}),
                false,
            ),
            (json!({"Path": null}), true),
            (json!({"Path": "*"}), false),
        ] {
            assert_eq!(matches(&filter, &params), expected, "{filter}");
        }
    }
}
