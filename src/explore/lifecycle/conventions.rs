//! Plans the `convention` trials: those of the features that the types of a provider share, such as `default_tags`.
//!
//! The *focus* is the resource that the trials are planned for, and `base` has its arguments as the program gives them.
//! A type gets a feature's trial if its schema has the feature's arguments. A trial of lower *rank* runs earlier.

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::focus::Focus;
use super::samples::{Holder, Shape};
use crate::explore::convention::Convention;
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::explore::scenario::Scenario;
use crate::model::{Resource, provider_of, variant};
use crate::plugin::Validator;
use crate::plugin::tfplugin::{Attribute, Block};

const RANK: u32 = rank::POOR;
/// A move that keeps its type asks nothing new of the provider.
const RENAME_RANK: u32 = rank::LEAST;
/// The second is used if the case runs in the first.
const OTHER_REGIONS: [&str; 2] = ["eu-west-1", "us-west-2"];
/// The values to offer for a write-only argument: passwords, and then JSON texts.
const WRITE_ONLY_VALUES: [[&str; 2]; 2] = [
    ["Made-up-first-1", "Made-up-second-2"],
    [r#"{"key":"made-up-first"}"#, r#"{"key":"made-up-second"}"#],
];
/// The name of a block that a trial adds, or moves a resource to.
const NAME: &str = "stackquake";

pub(super) async fn trials(
    focus: &Focus<'_>,
    base: &Value,
    validator: &mut Validator,
) -> Result<Vec<PlannedTrial>> {
    let schema = validator.schema.clone();
    let mut conventions = Vec::new();
    if provider_of(&focus.resource.type_name) == "aws" {
        if attribute(&schema, "tags_all").is_some()
            && !focus.job.program().has_word("ignore_changes")
        {
            conventions.extend([Convention::DefaultTags, Convention::IgnoredTags]);
        }
        conventions.extend(own_region(focus, base, &schema));
    }
    for argument in schema
        .attributes
        .iter()
        .filter(|attribute| attribute.write_only)
    {
        conventions.extend(write_only(&argument.name, base, validator).await?);
    }
    if focus.is_top_level_block() {
        conventions.extend(
            validator
                .data_source_schema()
                .and_then(|read| data_source(focus, base, &schema, &read)),
        );
        conventions.extend(moves(focus, validator));
    }
    Ok(conventions
        .into_iter()
        .map(|convention| trial(focus, convention))
        .collect())
}

fn trial(focus: &Focus<'_>, convention: Convention) -> PlannedTrial {
    let own_type = &focus.resource.type_name;
    let (what, rank) = match &convention {
        Convention::WriteOnly { argument, .. } => (format!("{convention}/{argument}"), RANK),
        Convention::Moved { to } if *to == format!("{own_type}.{NAME}") => {
            (convention.to_string(), RENAME_RANK)
        }
        Convention::Moved { to } => (format!("{convention}/{to}"), RANK),
        _ => (convention.to_string(), RANK),
    };
    let address = focus.resource.address.clone();
    focus.trial(
        &what,
        rank,
        Scenario::Convention {
            address,
            convention,
        },
    )
}

fn attribute<'s>(schema: &'s Block, name: &str) -> Option<&'s Attribute> {
    schema
        .attributes
        .iter()
        .find(|attribute| attribute.name == name)
}

/// `None` unless the type has a `region` that falls back on the provider's, and the program leaves it so.
fn own_region(focus: &Focus<'_>, base: &Value, schema: &Block) -> Option<Convention> {
    let is_optional = attribute(schema, "region")?.optional;
    if !is_optional
        || !base["region"].is_null()
        || focus.resource.attributes["region"] != focus.runs.0.region
    {
        return None;
    }
    let mut regional = focus.dependencies();
    regional.retain(|dependency| dependency.attributes["region"] == focus.runs.0.region);
    let region = OTHER_REGIONS
        .into_iter()
        .find(|region| *region != focus.runs.0.region)?;
    Some(Convention::Region {
        region: region.into(),
        dependencies: regional
            .iter()
            .map(|dependency| dependency.address.clone())
            .collect(),
    })
}

/// `None` unless the provider accepts the argument with a version, in place of the ordinary argument of its name.
async fn write_only(
    argument: &str,
    base: &Value,
    validator: &mut Validator,
) -> Result<Option<Convention>> {
    let version = format!("{argument}_version");
    let Some(ordinary) = argument.strip_suffix("_wo") else {
        return Ok(None);
    };
    if attribute(&validator.schema, &version).is_none() {
        return Ok(None);
    }
    for values in WRITE_ONLY_VALUES {
        let mut config = base.clone();
        config[ordinary] = Value::Null;
        config[argument] = values[0].into();
        config[&version] = 1.into();
        if validator.errors(&config).await?.is_empty() {
            return Ok(Some(Convention::WriteOnly {
                argument: argument.into(),
                replaces: (!base[ordinary].is_null()).then(|| ordinary.into()),
                values: values.map(str::to_owned),
            }));
        }
    }
    Ok(None)
}

/// The moves to try: to another name, and to each type whose name differs only in a version at its end. There are none
/// if another resource depends on this one, since its references would lead nowhere.
fn moves(focus: &Focus<'_>, validator: &Validator) -> Vec<Convention> {
    if focus
        .runs
        .0
        .resources
        .iter()
        .any(|other| other.depends_on(focus.resource))
    {
        return Vec::new();
    }
    let own = without_version(&focus.resource.type_name);
    let types = validator
        .resource_types()
        .filter(|other| without_version(other) == own);
    types
        .sorted()
        .map(|type_name| Convention::Moved {
            to: format!("{type_name}.{NAME}"),
        })
        .collect()
}

/// A type's name without an ending such as `_v1` or `_v2beta2`.
fn without_version(type_name: &str) -> &str {
    match type_name.rsplit_once("_v") {
        Some((name, version))
            if version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains('_') =>
        {
            name
        }
        _ => type_name,
    }
}

/// Reads the resource's object with the data source of its type, whose schema is `read`. `None` if the resource's
/// attributes do not give what the data source needs, or if the two have no value to compare.
fn data_source(
    focus: &Focus<'_>,
    base: &Value,
    schema: &Block,
    read: &Block,
) -> Option<Convention> {
    let resource = focus.resource;
    let arguments = lookup_arguments(resource, read)?;
    let mut keys = Vec::new();
    for own in &schema.attributes {
        let is_shared = attribute(read, &own.name).is_some_and(|other| {
            other.computed && other.type_json == own.type_json && !other.is_secret()
        });
        let is_in_cloud = own.name == "tags" || focus.ties().any(|tie| tie.argument == own.name);
        if is_shared
            && is_in_cloud
            && !own.is_secret()
            && !arguments.iter().any(|(name, _)| *name == own.name)
        {
            keys.extend(comparable_keys(own, &base[&own.name]));
        }
    }
    if keys.is_empty() {
        return None;
    }
    let type_name = &resource.type_name;
    let lines = arguments
        .iter()
        .map(|(name, source)| format!("  {name} = {}.{source}\n", resource.address))
        .join("");
    Some(Convention::DataSource {
        address: format!("data.{type_name}.{NAME}"),
        block: format!("data \"{type_name}\" \"{NAME}\" {{\n{lines}}}\n"),
        keys,
    })
}

/// The data source's arguments that find the resource's object, each with the resource's attribute that has its value.
/// They are the required arguments, or else one optional argument that takes the resource's id, ARN or name.
fn lookup_arguments<'s>(resource: &Resource, read: &'s Block) -> Option<Vec<(&'s str, &'s str)>> {
    let Resource {
        type_name,
        attributes,
        ..
    } = resource;
    if read.blocks.iter().any(|block| block.min_items > 0) {
        return None;
    }
    let has_text = |name: &str| {
        attributes[name]
            .as_str()
            .is_some_and(|text| !text.is_empty())
    };
    let required = read
        .attributes
        .iter()
        .filter(|attribute| attribute.required)
        .collect_vec();
    if !required.is_empty() {
        let pair = |attribute: &'s Attribute| {
            has_text(&attribute.name).then_some((&*attribute.name, &*attribute.name))
        };
        return required.into_iter().map(pair).collect();
    }
    let optional = read
        .attributes
        .iter()
        .filter(|attribute| attribute.optional);
    let mut pairs = Vec::new();
    for Attribute { name, .. } in optional {
        let names_own_id = name
            .strip_suffix("_id")
            .is_some_and(|noun| type_name.ends_with(noun));
        if has_text(name)
            && (name == "arn" || name == "name" || attributes[name] == attributes["id"])
        {
            pairs.push((name.as_str(), name.as_str()));
        } else if names_own_id && has_text("id") {
            pairs.push((name.as_str(), "id"));
        }
    }
    // The plugin SDK shows an optional `id` in every data source, even one that refuses it, so that one comes last.
    Some(vec![
        pairs.into_iter().min_by_key(|(name, _)| *name == "id")?,
    ])
}

/// The flat keys of an argument's `given` value that must be spelt alike wherever they are read. A JSON text need not
/// be, and a list may come in another order.
fn comparable_keys(attribute: &Attribute, given: &Value) -> Vec<String> {
    match (Shape::of(attribute).map(|shape| shape.holder), given) {
        (_, Value::Null) => Vec::new(),
        (Some(Holder::One), _) if variant::document(given).is_none() => {
            vec![attribute.name.clone()]
        }
        (Some(Holder::Map), Value::Object(members)) => {
            let mut plain_keys = members
                .keys()
                .filter(|key| key.chars().all(char::is_alphabetic));
            Vec::from_iter(
                plain_keys
                    .next()
                    .map(|key| format!("{}.{key}", attribute.name)),
            )
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_at_the_end_of_a_types_name_is_dropped() {
        assert_eq!(without_version("kubernetes_secret_v1"), "kubernetes_secret");
        assert_eq!(
            without_version("kubernetes_autoscaler_v2beta2"),
            "kubernetes_autoscaler"
        );
        assert_eq!(without_version("aws_default_vpc"), "aws_default_vpc");
        assert_eq!(without_version("vault_kv_v2_config"), "vault_kv_v2_config");
    }
}
