//! The `edit` fault: changes to a real response.

use serde_json::{Map, Value};

/// The members of a response to set and to remove.
///
/// Paths are member names, with an index or `*` for a list; a list that is given neither means `*`.
#[derive(Clone, Debug)]
pub struct Edit {
    pub set: Vec<(Vec<String>, Value)>,
    pub remove: Vec<Vec<String>>,
}

impl Edit {
    /// Returns a copy of a response with the members of `set` set, and then those of `remove` removed.
    pub fn apply(&self, output: &Value) -> Value {
        let mut edited = output.clone();
        for (path, value) in &self.set {
            put(&mut edited, path, Some(value));
        }
        for path in &self.remove {
            put(&mut edited, path, None);
        }
        edited
    }
}

/// Sets the value at `path`, or removes it for `None`.
fn put(target: &mut Value, path: &[String], value: Option<&Value>) {
    let Some((first, rest)) = path.split_first() else {
        *target = value.cloned().unwrap_or_default();
        return;
    };
    let removes_child = value.is_none() && rest.is_empty();
    match target {
        Value::Object(members) if removes_child => {
            members.shift_remove(first);
        }
        Value::Object(members) if value.is_some() || members.contains_key(first) => {
            let member = members.entry(first).or_insert_with(|| Map::new().into());
            put(member, rest, value);
        }
        Value::Array(items) => match first.parse::<usize>() {
            Ok(index) if index >= items.len() => {}
            Ok(index) if removes_child => {
                items.remove(index);
            }
            Ok(index) => put(&mut items[index], rest, value),
            Err(_) if first == "*" && removes_child => items.clear(),
            Err(_) => {
                let path_in_item = if first == "*" { rest } else { path };
                for item in items {
                    put(item, path_in_item, value);
                }
            }
        },
        Value::String(text) => put_in_json_text(text, path, value),
        _ => {}
    }
}

/// Edits the JSON map or list that a text holds. A text in which nothing changes keeps its spelling.
fn put_in_json_text(text: &mut String, path: &[String], value: Option<&Value>) {
    let Ok(before @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) else {
        return;
    };
    let mut after = before.clone();
    put(&mut after, path, value);
    if after != before {
        *text = after.to_string();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_set_and_removed_through_lists_and_json_strings() {
        let path = |text: &str| text.split('.').map(String::from).collect::<Vec<_>>();
        let edit = Edit {
            set: vec![
                (path("L.V"), json!(0)),
                (path("New.A"), json!(1)),
                (path("Doc.k"), json!(2)),
            ],
            remove: vec![path("L.0"), path("Gone"), path("Never.There")],
        };
        let response = json!({"L": [{"V": 1}, {"V": 2}], "Gone": 1, "Doc": r#"{"k":1}"#});
        assert_eq!(
            edit.apply(&response),
            json!({"L": [{"V": 0}], "Doc": r#"{"k":2}"#, "New": {"A": 1}})
        );
    }
}
