//! The run's tag. It is added to a create on its way to AWS and taken out of every response, so no plan sees it.

use serde_json::Value;

use crate::api::{Call, Reply};
use crate::support::template;

pub const KEY: &str = "stackquake-run";

/// The parameters with `add` merged in, and with `run` in the place of any placeholder that `add` has.
pub fn added(params: &Value, add: &Value, run: &str) -> Value {
    let filled = template::fill(add, &|_| Some(run.into())).unwrap_or_default();
    let mut params = params.clone();
    merge(&mut params, filled);
    params
}

/// Merges `more` into `into`: maps by key, and lists by appending. List items with the same `ResourceType` are merged
/// too, since EC2 takes only one list of tags for each resource type.
fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(members), Value::Object(more)) => {
            for (name, value) in more {
                merge(members.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => {
            for item in more {
                let kind = &item["ResourceType"];
                match items
                    .iter_mut()
                    .find(|other| kind.is_string() && other["ResourceType"] == *kind)
                {
                    Some(same) => merge(same, item),
                    None => items.push(item),
                }
            }
        }
        (into, more) => *into = more,
    }
}

/// Removes the run's tag from a reply. A reply without the tag is returned unchanged, byte for byte.
pub fn hidden(reply: Reply, call: &Call) -> Reply {
    let Reply::Responded {
        response,
        output: Ok(output),
    } = &reply
    else {
        return reply;
    };
    if !response
        .body()
        .windows(KEY.len())
        .any(|window| window == KEY.as_bytes())
    {
        return reply;
    }
    let mut without = output.clone();
    remove(&mut without);
    if without == *output {
        reply
    } else {
        Reply::success(call, without)
    }
}

/// Removes the run's tag from a value at any depth, including from JSON that is held as text.
fn remove(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !is_pair(item));
            for item in items {
                remove(item);
            }
        }
        Value::Object(members) => {
            members.shift_remove(KEY);
            for member in members.values_mut() {
                remove(member);
            }
        }
        // Cloud Control gives an object as JSON text.
        Value::String(text) if text.contains(KEY) => {
            if let Ok(mut inner @ Value::Object(_)) = serde_json::from_str::<Value>(text) {
                let before = inner.clone();
                remove(&mut inner);
                if inner != before {
                    *text = inner.to_string();
                }
            }
        }
        _ => {}
    }
}

/// The tag's value, wherever it is in an object.
pub fn of(value: &Value) -> Option<&str> {
    if is_pair(value) {
        let names = ["Value", "value", "TagValue"];
        return names.iter().find_map(|name| value[name].as_str());
    }
    match value {
        Value::Array(items) => items.iter().find_map(of),
        Value::Object(members) => value[KEY]
            .as_str()
            .or_else(|| members.values().find_map(of)),
        _ => None,
    }
}

/// Whether an item of a list of tags is the run's tag.
fn is_pair(item: &Value) -> bool {
    ["Key", "key", "TagKey"]
        .iter()
        .any(|name| item[name] == KEY)
}
