//! Reads what the engine gives a provider for a block, so that the block can be written again with plain values.
//!
//! A block is *withheld* from being written again if it has a secret, a value of dynamic type or a map of blocks.

use serde_json::Value;

use super::schema::Schemas;
use super::tfplugin::{Block, DynamicValue, NestedBlock};
use super::value::from_dynamic;
use crate::model::Arguments;

/// Decodes the arguments that are set in a resource's configuration, or in the provider's if `type_name` is `None`.
/// Returns them with the type's or the provider's name. Returns `None` if the value or its schema cannot be read.
pub(super) fn read(
    schemas: &Schemas,
    type_name: Option<&str>,
    config: Option<DynamicValue>,
) -> Option<(String, Arguments)> {
    let value = from_dynamic(config).ok().filter(Value::is_object)?;
    let name = match type_name {
        Some(name) => name,
        None => provider_name(schemas)?,
    };
    Some((name.into(), arguments(&schemas.block(type_name)?, &value)))
}

/// The paths of the arguments that are set in a resource's configuration.
pub(super) fn paths(
    schemas: &Schemas,
    type_name: &str,
    config: Option<DynamicValue>,
) -> Option<Vec<String>> {
    let value = from_dynamic(config).ok().filter(Value::is_object)?;
    Some(schemas.block(Some(type_name))?.paths_set_in(&value))
}

/// A provider's name, which is the first word of its resource types.
fn provider_name(schemas: &Schemas) -> Option<&str> {
    schemas.resource_types().next()?.split('_').next()
}

/// The attributes and nested blocks that are set in a value of this block's schema. The result is marked as withheld if
/// any of them, at any depth, is a secret, has a dynamic type or is a map of blocks.
fn arguments(block: &Block, value: &Value) -> Arguments {
    let mut all = Arguments::default();
    for attribute in &block.attributes {
        let given = &value[&attribute.name];
        if given.is_null() {
            continue;
        }
        all.is_withheld |= attribute.is_secret() || attribute.type_json == "\"dynamic\"";
        all.attributes.push((attribute.name.clone(), given.clone()));
    }
    for nested in &block.blocks {
        let Some(schema) = &nested.block else {
            continue;
        };
        let items = match &value[&nested.name] {
            Value::Array(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        for item in items.iter().filter(|item| item.is_object()) {
            let inner = arguments(schema, item);
            all.is_withheld |= inner.is_withheld || nested.nesting == NestedBlock::MAP;
            all.blocks.push((nested.name.clone(), inner));
        }
    }
    all
}
