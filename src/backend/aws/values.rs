//! Reads the parameters that take either one value or a list of them.

use serde_json::Value;

/// The items of a list, or a slice of just the value if it is not a list.
pub(super) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}
