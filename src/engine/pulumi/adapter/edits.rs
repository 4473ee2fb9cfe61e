//! Makes a step's edits to a resource's inputs, as if the program had given those inputs.
//!
//! An edit's paths are in Terraform's terms, so it is made to the *configuration*, which is the inputs in Terraform's
//! form. A name in a path that is followed by an index is that of a block.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::plugin::value::UNKNOWN;
use crate::program::{ResourceEdit, Unknown};

/// The variable that has the edits of the running command, as JSON.
pub const EDITS: &str = "STACKQUAKE_EDITS";

/// The edits that the harness has given this command for the resource at an address.
pub(super) fn of(address: &str) -> Result<Vec<ResourceEdit>> {
    let Ok(text) = std::env::var(EDITS) else {
        return Ok(Vec::new());
    };
    let mut edits: Vec<ResourceEdit> = serde_json::from_str(&text)?;
    edits.retain(|edit| edit.resource == address);
    Ok(edits)
}

/// Makes one edit to a configuration. Fails if a path leads nowhere.
pub(super) fn apply(edit: &ResourceEdit, config: &mut Value) -> Result<()> {
    let nowhere = |path: &str| format!("the resource has no `{path}` to edit");
    for path in &edit.remove {
        remove(config, path).with_context(|| nowhere(path))?;
    }
    for (path, text) in &edit.set {
        let place = place_of(config, path).with_context(|| nowhere(path))?;
        // A path that ends at a block only adds the block, and leaves one that is there as it is.
        if path.split('.').count() % 2 == 1 {
            *place = serde_json::from_str(text)?;
        }
    }
    for (path, extent) in &edit.unknown {
        match (
            extent,
            place_of(config, path).with_context(|| nowhere(path))?,
        ) {
            // The program leaves this to the adapter, as it may a name.
            (_, Value::Null) => {}
            (Unknown::ListItems, Value::Array(items)) => items.fill(UNKNOWN.into()),
            (Unknown::MapValues, Value::Object(members)) => {
                members
                    .values_mut()
                    .for_each(|member| *member = UNKNOWN.into());
            }
            (_, whole) => *whole = UNKNOWN.into(),
        }
    }
    Ok(())
}

fn remove(config: &mut Value, path: &str) -> Option<()> {
    if let Some((blocks, last)) = path.rsplit_once('.')
        && let Ok(index) = last.parse::<usize>()
    {
        let blocks = place_of(config, blocks)?.as_array_mut()?;
        return (index < blocks.len()).then(|| drop(blocks.remove(index)));
    }
    *place_of(config, path)? = Value::Null;
    Some(())
}

/// The value at a path. A missing block on the way is added if its index is the next unused one.
fn place_of<'a>(config: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    let mut place = config;
    for key in path.split('.') {
        let Ok(index) = key.parse::<usize>() else {
            place = place.as_object_mut()?.entry(key).or_insert(Value::Null);
            continue;
        };
        if place.is_null() {
            *place = json!([]);
        }
        let blocks = place.as_array_mut()?;
        if index == blocks.len() {
            blocks.push(json!({}));
        }
        place = blocks.get_mut(index)?;
    }
    Some(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_removed_and_added_and_values_are_set_and_hidden() {
        let mut config =
            json!({"rule": [{"days": 1}, {"days": 2}], "tags": {"a": "b"}, "note": "x"});
        let edit = ResourceEdit {
            remove: vec!["rule.0".into(), "note".into()],
            set: [("rule.1.filter.0.prefix".into(), "\"logs\"".into())].into(),
            unknown: [("tags".into(), Unknown::MapValues)].into(),
            ..ResourceEdit::default()
        };
        apply(&edit, &mut config).unwrap();
        let rules = json!([{"days": 2}, {"filter": [{"prefix": "logs"}]}]);
        assert_eq!(
            config,
            json!({"rule": rules, "tags": {"a": UNKNOWN}, "note": null})
        );
    }

    #[test]
    fn a_path_that_skips_a_block_is_refused() {
        let edit = ResourceEdit {
            set: [("rule.1.days".into(), "1".into())].into(),
            ..ResourceEdit::default()
        };
        assert!(apply(&edit, &mut json!({"rule": []})).is_err());
    }
}
