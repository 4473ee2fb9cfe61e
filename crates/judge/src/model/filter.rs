//! Matches a rule's `where` against a call's parameters.

use serde_json::Value;
use wildmatch::WildMatch;

use crate::support::plain_text;

/// Whether a call's parameters match a rule's `where`.
///
/// Every key of `filter` must match. Keys may be dotted paths; text may hold globs; a list in the
/// call matches if any item does; and a path goes on into a string that holds JSON.
pub fn matches(filter: &Value, params: &Value) -> bool {
    let Some(conditions) = filter.as_object() else {
        return true;
    };
    conditions
        .iter()
        .all(|(path, wanted)| matches_at(params, path, wanted))
}

/// Whether what `value` has at a dotted path matches `wanted`.
fn matches_at(value: &Value, path: &str, wanted: &Value) -> bool {
    let (first, rest) = match path.split_once('.') {
        Some((first, rest)) => (first, Some(rest)),
        None => (path, None),
    };
    match value {
        Value::Object(members) => {
            // A map's key may hold dots of its own, so the whole path is tried as a key first.
            if let Some(child) = members.get(path) {
                matches_value(child, wanted)
            } else if let Some(child) = members.get(first) {
                matches_rest(child, rest, wanted)
            } else {
                wanted.is_null()
            }
        }
        Value::Array(items) => match first.parse::<usize>() {
            Ok(index) => items
                .get(index)
                .is_some_and(|item| matches_rest(item, rest, wanted)),
            Err(_) if first == "*" => items.iter().any(|item| matches_rest(item, rest, wanted)),
            Err(_) => items.iter().any(|item| matches_at(item, path, wanted)),
        },
        _ => embedded(value).is_some_and(|inner| matches_at(&inner, path, wanted)),
    }
}

/// Follows the rest of a path into `child`, or compares `child` itself if the path has ended.
fn matches_rest(child: &Value, rest: Option<&str>, wanted: &Value) -> bool {
    match rest {
        Some(rest) => matches_at(child, rest, wanted),
        None => matches_value(child, wanted),
    }
}

/// Whether a parameter matches what a filter wants. Every item of a wanted list must match, whereas one item of a
/// parameter's list is enough. A wanted map is a nested filter, and any other wanted value is a glob.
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
