//! Reads what the engine gives a provider for a block, so that the block can be written again with plain values.

use serde_json::Value;

use super::schema::Schemas;
use super::tfplugin::{Block, DynamicValue, NestedBlock};
use super::value::from_dynamic;
use crate::model::Arguments;

/// The arguments of a resource, or with no type those of the provider. Each comes with the name of its block's type.
pub(super) fn read(
    schemas: &Schemas,
    type_name: Option<&str>,
    config: Option<DynamicValue>,
) -> Option<(String, Arguments)> {
    let value = from_dynamic(config).ok().filter(Value::is_object)?;
    let name = type_name.or_else(|| schemas.resource_types().next()?.split('_').next())?;
    Some((name.into(), arguments(&schemas.block(type_name)?, &value)))
}

fn arguments(block: &Block, value: &Value) -> Arguments {
    let mut all = Arguments::default();
    for attribute in block
        .attributes
        .iter()
        .filter(|it| !value[&it.name].is_null())
    {
        all.is_withheld |= attribute.is_secret() || attribute.type_json == "\"dynamic\"";
        all.attributes
            .push((attribute.name.clone(), value[&attribute.name].clone()));
    }
    for (nested, inner) in block
        .blocks
        .iter()
        .filter_map(|it| Some((it, it.block.as_ref()?)))
    {
        let own = &value[&nested.name];
        for item in own
            .as_array()
            .map_or(std::slice::from_ref(own), Vec::as_slice)
            .iter()
            .filter(|it| it.is_object())
        {
            let inner = arguments(inner, item);
            all.is_withheld |= inner.is_withheld || nested.nesting == NestedBlock::MAP;
            all.blocks.push((nested.name.clone(), inner));
        }
    }
    all
}
