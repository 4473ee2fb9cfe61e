//! Finds what a provider's schema calls sensitive or write-only: the arguments of a program, and the values in a state.
//!
//! A *kind* of block is its keyword and first label, as in `resource.aws_db_instance` or `provider.aws`. A `Launch`
//! says which build of the provider to start, and how.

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
    /// Loads the schemas of a build of the provider `name`, and adds the sensitive and write-only arguments of these
    /// kinds of block to `arguments`. A kind is written as in `resource.aws_db_instance`.
    pub async fn add_secret_arguments(
        &self,
        launch: &Launch,
        name: &str,
        kinds: &BTreeSet<String>,
        arguments: &mut SecretArguments,
    ) -> Result<()> {
        let schemas = self.schemas(launch).await?;
        schemas.add_secret_arguments(name, kinds, arguments);
        Ok(())
    }

    /// The sensitive values of those resources of a state that this provider has.
    pub async fn secrets_in(&self, state: &State, launch: &Launch) -> Result<Vec<String>> {
        let schemas = self.schemas(launch).await?;
        let mut found = Vec::new();
        for resource in &state.resources {
            if let Some(block) = schemas.block_of(resource) {
                found.extend(secrets(&block, &resource.attributes));
            }
        }
        Ok(found.into_iter().map(str::to_owned).collect())
    }
}

impl Schemas {
    /// Adds the sensitive and write-only arguments of these kinds of block to `arguments`, going by the schemas of the
    /// provider `name`. A kind is written as in `resource.aws_db_instance`. Other providers' kinds are skipped.
    pub fn add_secret_arguments(
        &self,
        name: &str,
        kinds: &BTreeSet<String>,
        arguments: &mut SecretArguments,
    ) {
        for kind in kinds {
            if let Some(block) = self.block_of_kind(name, kind) {
                // An empty entry records that the kind's schema was found, even if it has no secret argument.
                arguments.paths.entry(kind.clone()).or_default();
                add_arguments(&block, kind, "", arguments);
            }
        }
    }

    /// The schema of a kind of block, such as `provider.aws` or `data.aws_iam_user`, if it belongs to this provider.
    fn block_of_kind(&self, provider_name: &str, kind: &str) -> Option<Block> {
        let (keyword, label) = kind.split_once('.')?;
        match keyword {
            "provider" if label == provider_name => self.block(None),
            "resource" | "data" if self.type_names().any(|name| name == label) => {
                self.block_of(&Resource {
                    type_name: label.into(),
                    managed: keyword == "resource",
                    ..Resource::default()
                })
            }
            _ => None,
        }
    }
}

/// Adds the names of all a block's arguments, and the paths of its secret ones.
/// `above` is the path of the block, with a dot after each name.
fn add_arguments(block: &Block, kind: &str, above: &str, arguments: &mut SecretArguments) {
    for attribute in &block.attributes {
        arguments.names.insert(attribute.name.clone());
        if attribute.is_secret() {
            let paths = arguments.paths.entry(kind.to_owned()).or_default();
            paths.insert(format!("{above}{}", attribute.name));
        }
    }
    for nested in &block.blocks {
        arguments.names.insert(nested.name.clone());
        if let Some(inner) = &nested.block {
            add_arguments(inner, kind, &format!("{above}{}.", nested.name), arguments);
        }
    }
}

/// Every text in a value that the block's schema calls sensitive, at any depth.
pub(super) fn secrets<'a>(block: &Block, value: &'a Value) -> Vec<&'a str> {
    let mut all = Vec::new();
    for attribute in &block.attributes {
        if attribute.sensitive {
            all.extend(leaves(&value[&attribute.name]));
        }
    }
    for nested in &block.blocks {
        let Some(inner) = &nested.block else {
            continue;
        };
        let items = match &value[&nested.name] {
            Value::Array(items) => items.iter().collect(),
            Value::Object(members) if nested.nesting == NestedBlock::MAP => {
                members.values().collect()
            }
            single => vec![single],
        };
        for item in items {
            all.extend(secrets(inner, item));
        }
    }
    all
}
