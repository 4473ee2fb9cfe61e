//! Reads and removes the values at a property's path, in which `*` stands for every item of a list.

use serde_json::Value;

/// The values at a path. A path with no `*` has at most one.
pub(super) fn values_at<'a>(value: &'a Value, path: &[String]) -> Vec<&'a Value> {
    let Some((step, rest)) = path.split_first() else {
        return vec![value];
    };
    match value {
        Value::Array(items) if step == "*" => items
            .iter()
            .flat_map(|item| values_at(item, rest))
            .collect(),
        Value::Object(members) => match members.get(step) {
            Some(member) => values_at(member, rest),
            None => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Calls `visit` with each object that the last step of the path is looked up in, and with that step.
pub(super) fn for_each_parent(
    value: &mut Value,
    path: &[String],
    visit: &mut impl FnMut(&mut serde_json::Map<String, Value>, &str),
) {
    match (value, path) {
        (Value::Object(members), [name]) => visit(members, name),
        (Value::Object(members), [step, rest @ ..]) => {
            if let Some(member) = members.get_mut(step) {
                for_each_parent(member, rest, visit);
            }
        }
        (Value::Array(items), [step, rest @ ..]) if step == "*" => {
            for item in items {
                for_each_parent(item, rest, visit);
            }
        }
        _ => {}
    }
}

pub(super) fn remove_at(value: &mut Value, path: &[String]) {
    for_each_parent(value, path, &mut |parent, name| {
        parent.shift_remove(name);
    });
}

/// A path as schemas and errors write it, such as `/properties/Rules/*/Id`.
pub(super) fn pointer_to(path: &[String]) -> String {
    format!("/properties/{}", path.join("/"))
}
