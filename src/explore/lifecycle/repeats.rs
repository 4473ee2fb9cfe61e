//! Finds a second block for a list of blocks.
//!
//! `config` has all of a resource's arguments, and `list` is the path that ends in the blocks' name.

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Path};
use super::inventions::is_vouched_for;
use super::samples::{Holder, Sampler, Shape};
use crate::plugin::tfplugin::Block;

/// The last words of the arguments that tell one block from the others of its list.
const KEY_WORDS: [&str; 6] = ["id", "name", "key", "sid", "priority", "order"];

/// Returns the list's blocks and one more that the provider accepts. The new block is a copy of the last one, in which
/// each argument that is named like a key has another value, or else one other argument has. That is the first whose new
/// value the real API is known to accept, if there is such an argument. An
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
    arguments.sort_by_key(|attribute| !attribute.required);
    let with_copy = config::with(config, &new_path, last.clone());
    let mut others = Vec::new();
    for attribute in arguments {
        let Some(shape) = Shape::of(attribute).filter(|shape| shape.holder != Holder::Map) else {
            continue;
        };
        let path = config::child(&new_path, &attribute.name);
        let is_unused = |item: &Value| {
            blocks
                .iter()
                .all(|block| block[&attribute.name] != shape.holding(&[item]))
        };
        let Some(item) = sampler
            .items(&with_copy, &path, shape)
            .await?
            .into_iter()
            .find(is_unused)
        else {
            continue;
        };
        if is_key(&attribute.name) {
            copy[&attribute.name] = shape.holding(&[&item]);
        } else {
            let is_safe = sampler.borrowed(&path).contains(&&item)
                || is_vouched_for(&path, &item, &sampler.limits(&path));
            others.push((is_safe, &attribute.name, shape.holding(&[&item])));
        }
    }
    if copy == last
        && let Some((_, name, value)) = others.into_iter().min_by_key(|(is_safe, ..)| !is_safe)
    {
        copy[name] = value;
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
