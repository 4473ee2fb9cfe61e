//! The form in which a tied argument is compared with the member of a response that it follows.
//!
//! A provider and its API often group the same values differently: one rule with two address ranges may be two rules
//! with one each. So all the values that an argument has in all its blocks are *pooled* into one set.

use std::collections::BTreeMap;

use serde_json::Value;

use super::canonical::canonical;
use super::variant::document;

/// Pools the items of a list and of the lists within it, each in its canonical form. A set of one value is that value,
/// and an empty set is null. `false` and zero count as unset, since providers save those for a member that is absent.
pub fn pooled(value: &Value) -> Value {
    let mut pool = BTreeMap::new();
    add_to_pool(value, &mut pool);
    let mut values: Vec<Value> = pool.into_values().collect();
    match values.len() {
        0 => Value::Null,
        1 => values.remove(0),
        _ => values.into(),
    }
}

fn add_to_pool(value: &Value, pool: &mut BTreeMap<String, Value>) {
    let plain = match document(value) {
        // The text may be percent-encoded, which `canonical` does not undo.
        Some(document) => canonical(&document.to_string().into()),
        None => canonical(value),
    };
    if let Value::Array(items) = &plain {
        for item in items {
            add_to_pool(item, pool);
        }
    } else if !plain.is_null() && plain != "false" && plain != "0" {
        pool.insert(plain.to_string(), plain);
    }
}

/// Pools the values that an argument has in a resource's attributes. `path` has the names of the blocks around the
/// argument and no indexes, as in `ingress.from_port`.
pub fn pooled_argument(attributes: &Value, path: &str) -> Value {
    pooled(
        &argument_values(attributes, path)
            .into_iter()
            .cloned()
            .collect(),
    )
}

/// The value that an argument has in each block on its `path`.
pub fn argument_values<'a>(attributes: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut values = vec![attributes];
    for name in path.split('.') {
        let mut inner = Vec::new();
        for value in values {
            match value {
                Value::Array(blocks) => {
                    inner.extend(blocks.iter().filter_map(|block| block.get(name)))
                }
                block => inner.extend(block.get(name)),
            }
        }
        values = inner;
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_equal_however_they_are_grouped() {
        let state = json!({"rule": [{"ranges": ["a", "b"]}, {"ranges": ["a"]}]});
        let cloud = json!([["b"], ["a"]]);
        assert_eq!(pooled_argument(&state, "rule.ranges"), pooled(&cloud));
    }

    #[test]
    fn a_missing_value_makes_a_difference() {
        let state = json!({"rule": [{"ranges": ["a"]}]});
        assert_ne!(
            pooled_argument(&state, "rule.ranges"),
            pooled(&json!(["a", "b"]))
        );
    }

    #[test]
    fn a_map_equals_a_list_of_tags_within_a_listing() {
        let cloud = json!([[{"Key": "team", "Value": "red"}]]);
        assert_eq!(pooled(&json!({"team": "red"})), pooled(&cloud));
    }

    #[test]
    fn false_and_zero_are_unset() {
        assert_eq!(pooled(&json!([false, 0, ""])), Value::Null);
    }
}
