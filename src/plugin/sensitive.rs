//! Finds the values that a provider's schema calls sensitive, for engines that do not mark them in state.

use anyhow::Result;
use serde_json::Value;

use super::pool::Pool;
use super::tfplugin::{Block, NestedBlock};
use super::warm::Launch;
use crate::model::State;
use crate::support::leaves;

impl Pool {
    /// The sensitive values of those resources of a state that this provider has.
    pub async fn secrets_in(&self, state: &State, launch: &Launch) -> Result<Vec<String>> {
        let schemas = self.schemas(launch).await?;
        let own =
            state.resources.iter().filter_map(|it| Some(secrets(&schemas.block_of(it)?, &it.attributes)));
        Ok(own.flatten().map(str::to_owned).collect())
    }
}

pub(super) fn secrets<'a>(block: &Block, value: &'a Value) -> Vec<&'a str> {
    let mut all: Vec<_> =
        block.attributes.iter().filter(|it| it.sensitive).flat_map(|it| leaves(&value[&it.name])).collect();
    for (nested, inner) in block.blocks.iter().filter_map(|it| Some((it, it.block.as_ref()?))) {
        let items = match &value[&nested.name] {
            Value::Array(items) => items.iter().collect(),
            Value::Object(members) if nested.nesting == NestedBlock::MAP => members.values().collect(),
            one => vec![one],
        };
        all.extend(items.into_iter().flat_map(|item| secrets(inner, item)));
    }
    all
}
