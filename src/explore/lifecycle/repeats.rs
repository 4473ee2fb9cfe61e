//! Finds a second block for a list of blocks.
//!
//! `config` has all of a resource's arguments, and `list` is the path that ends in the blocks' name.

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Path};
use super::samples::{Holder, Sampler, Shape};
use crate::plugin::tfplugin::Block;

/// The last words of the arguments that tell one block from the others of its list.
const KEY_WORDS: [&str; 6] = ["id", "name", "key", "sid", "priority", "order"];

/// Returns the list's blocks and one more that the provider accepts. The new block is a copy of the last one, in which
/// each argument that is named like a key has another value, or else the first argument that can have one does. An
/// argument that holds one of `handles` refers to another resource, and is kept. If no copy can be made, the new block is
/// one that another program has.
pub(super) async fn with_another_block(
    sampler: &mut Sampler<'_>,
    handles: &[&str],
    config: &Value,
    list: &Path,
    schema: &Block,
) -> Result<Option<Vec<Value>>> {
    let mut blocks = config::at(config, list)
        .as_array()
        .cloned()
        .unwrap_or_default();
    let Some(last) = blocks.last().cloned() else {
        return Ok(None);
    };
    let new_path = config::child(list, blocks.len());
    let mut copy = last.clone();

    let mut arguments = schema.attributes.iter().collect_vec();
    arguments.retain(|attribute| {
        let value = &last[&attribute.name];
        !value.is_null()
            && !attribute.is_secret()
            && !value.as_str().is_some_and(|text| handles.contains(&text))
    });
    arguments.sort_by_key(|attribute| (!is_key(&attribute.name), !attribute.required));
    for attribute in arguments {
        if copy != last && !is_key(&attribute.name) {
            break;
        }
        let Some(shape) = Shape::of(attribute).filter(|shape| shape.holder != Holder::Map) else {
            continue;
        };
        let with_copy = config::with(config, &new_path, copy.clone());
        let values = sampler
            .items(
                &with_copy,
                &config::child(&new_path, &attribute.name),
                shape,
            )
            .await?;
        let mut values = values.iter().map(|value| shape.holding(&[value]));
        if let Some(unused) =
            values.find(|value| blocks.iter().all(|block| block[&attribute.name] != *value))
        {
            copy[&attribute.name] = unused;
        }
    }
    let another = if copy == last {
        sampler.borrowed_block(config, &new_path).await?
    } else {
        Some(copy)
    };
    Ok(another.map(|block| {
        blocks.push(block);
        blocks
    }))
}

fn is_key(name: &str) -> bool {
    name.rsplit('_')
        .next()
        .is_some_and(|word| KEY_WORDS.contains(&word))
}
