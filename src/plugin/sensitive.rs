//! Finds what a provider's schema calls sensitive or write-only: the arguments of a program, and the values in a state.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::pool::Pool;
use super::schema::Schemas;
use super::tfplugin::{Block, NestedBlock};
use super::warm::Launch;
use crate::model::{Resource, State};
use crate::program::SecretArguments;
use crate::support::leaves;

impl Pool {
    /// Adds what a build of the provider `name` says of these kinds of block.
    pub async fn add_secret_arguments(
        &self,
        launch: &Launch,
        name: &str,
        kinds: &BTreeSet<String>,
        arguments: &mut SecretArguments,
    ) -> Result<()> {
        self.schemas(launch)
            .await?
            .add_secret_arguments(name, kinds, arguments);
        Ok(())
    }

    /// The sensitive values of those resources of a state that this provider has.
    pub async fn secrets_in(&self, state: &State, launch: &Launch) -> Result<Vec<String>> {
        let schemas = self.schemas(launch).await?;
        let own = state
            .resources
            .iter()
            .filter_map(|it| Some(secrets(&schemas.block_of(it)?, &it.attributes)));
        Ok(own.flatten().map(str::to_owned).collect())
    }
}

impl Schemas {
    /// Adds what these schemas, of the provider `name`, say of kinds of block such as `resource.aws_db_instance`.
    pub fn add_secret_arguments(
        &self,
        name: &str,
        kinds: &BTreeSet<String>,
        arguments: &mut SecretArguments,
    ) {
        for kind in kinds {
            let block = match kind.split_once('.') {
                Some(("provider", own)) if own == name => self.block(None),
                Some((mode @ ("resource" | "data"), type_name))
                    if self.type_names().any(|own| own == type_name) =>
                {
                    let managed = mode == "resource";
                    self.block_of(&Resource {
                        type_name: type_name.into(),
                        managed,
                        ..Resource::default()
                    })
                }
                _ => None,
            };
            if let Some(block) = block {
                arguments.paths.entry(kind.clone()).or_default();
                add_arguments(&block, kind, "", arguments);
            }
        }
    }
}

/// `above` is the path of the block, with a dot after each name.
fn add_arguments(block: &Block, kind: &str, above: &str, arguments: &mut SecretArguments) {
    for attribute in &block.attributes {
        arguments.names.insert(attribute.name.clone());
        if attribute.is_secret() {
            arguments
                .paths
                .entry(kind.to_owned())
                .or_default()
                .insert(format!("{above}{}", attribute.name));
        }
    }
    for nested in &block.blocks {
        arguments.names.insert(nested.name.clone());
        if let Some(inner) = &nested.block {
            add_arguments(inner, kind, &format!("{above}{}.", nested.name), arguments);
        }
    }
}

pub(super) fn secrets<'a>(block: &Block, value: &'a Value) -> Vec<&'a str> {
    let mut all: Vec<_> = block
        .attributes
        .iter()
        .filter(|it| it.sensitive)
        .flat_map(|it| leaves(&value[&it.name]))
        .collect();
    for (nested, inner) in block
        .blocks
        .iter()
        .filter_map(|it| Some((it, it.block.as_ref()?)))
    {
        let items = match &value[&nested.name] {
            Value::Array(items) => items.iter().collect(),
            Value::Object(members) if nested.nesting == NestedBlock::MAP => {
                members.values().collect()
            }
            one => vec![one],
        };
        all.extend(items.into_iter().flat_map(|item| secrets(inner, item)));
    }
    all
}
