//! Names the values in a resource's state by *flat keys*, as HashiCorp's testing library does.
//!
//! A flat key joins names and indexes with dots, as in `rule.0.name`. `rule.#` is the length of a list, `tags.%` is the
//! size of a map, and `*` stands for any index.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::plain_text;

/// Whether a key names the size of a list or a map.
fn is_count(key: &str) -> bool {
    key.ends_with(".#") || key.ends_with(".%")
}

/// The values that a key names, without any null. A collection that is null or absent has the size 0.
pub fn values_at(attributes: &Value, key: &str) -> Vec<Value> {
    let mut found = Vec::new();
    collect(attributes, key, &mut found);
    if found.is_empty() && is_count(key) {
        found.push(0.into());
    }
    found
}

fn collect(value: &Value, key: &str, found: &mut Vec<Value>) {
    match (value, key) {
        (Value::Array(items), "#") => found.push(items.len().into()),
        (Value::Object(members), "%") => found.push(members.len().into()),
        (Value::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                collect_under("*", item, key, found);
                collect_under(&index.to_string(), item, key, found);
            }
        }
        // A map's own key may have dots in it, so the flat key cannot simply be split.
        (Value::Object(members), _) => {
            for (name, member) in members {
                collect_under(name, member, key, found);
            }
        }
        _ => {}
    }
}

/// Goes on into `child`, if `key` starts with that child's `name`.
fn collect_under(name: &str, child: &Value, key: &str, found: &mut Vec<Value>) {
    match key.strip_prefix(name) {
        Some("") if !child.is_null() => found.push(child.clone()),
        Some(rest) if let Some(inner_key) = rest.strip_prefix('.') => {
            collect(child, inner_key, found)
        }
        _ => {}
    }
}

/// Every scalar and every size within a resource's attributes, as text by its key. Nulls and sizes of 0 are left out.
pub fn flattened(attributes: &Value) -> BTreeMap<String, String> {
    let mut flat = BTreeMap::new();
    for (name, value) in attributes.as_object().into_iter().flatten() {
        add_flattened(name.clone(), value, &mut flat);
    }
    flat
}

fn add_flattened(key: String, value: &Value, flat: &mut BTreeMap<String, String>) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            flat.insert(format!("{key}.#"), items.len().to_string());
            for (index, item) in items.iter().enumerate() {
                add_flattened(format!("{key}.{index}"), item, flat);
            }
        }
        Value::Object(members) if !members.is_empty() => {
            flat.insert(format!("{key}.%"), members.len().to_string());
            for (name, member) in members {
                add_flattened(format!("{key}.{name}"), member, flat);
            }
        }
        Value::Null | Value::Array(_) | Value::Object(_) => {}
        scalar => {
            flat.insert(key, plain_text(scalar));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn attributes() -> Value {
        json!({"rule": [{"port": 1}, {"port": 2}], "tags": {"a.b/c": "x"}, "note": null, "zones": []})
    }

    #[test]
    fn a_key_names_values_by_index_by_any_index_and_by_size() {
        for (key, values) in [
            ("rule.1.port", json!([2])),
            ("rule.*.port", json!([1, 2])),
            ("rule.#", json!([2])),
            ("tags.%", json!([1])),
            ("tags.a.b/c", json!(["x"])),
            ("note.#", json!([0])),
            ("note", json!([])),
            ("rule.10.port", json!([])),
            ("rules", json!([])),
        ] {
            assert_eq!(json!(values_at(&attributes(), key)), values, "{key}");
        }
    }

    #[test]
    fn flattening_leaves_out_what_is_null_or_has_no_element() {
        assert_eq!(
            json!(flattened(&attributes())),
            json!({"rule.#": "2", "rule.0.%": "1", "rule.0.port": "1", "rule.1.%": "1", "rule.1.port": "2",
                   "tags.%": "1", "tags.a.b/c": "x"})
        );
    }
}
