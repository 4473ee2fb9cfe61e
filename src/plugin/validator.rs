//! Asks a provider whether it takes a resource's arguments, with no engine and no cloud.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use prost::Message;

use super::pool::{Lease, Need, Pool};
use super::tfplugin::{
    Block, ClientCapabilities, Diagnostic, DiagnosticsResponse, NestedBlock, ValidateRequest,
};
use super::value::to_dynamic;
use super::warm::Launch;
use serde_json::Value;

pub struct Validator {
    pool: Arc<Pool>,
    launch: Launch,
    type_name: String,
    pub schema: Arc<Block>,
    lease: Option<Lease>,
}

impl Validator {
    pub async fn open(pool: Arc<Pool>, launch: Launch, type_name: &str) -> Result<Self> {
        let schema = pool
            .schemas(&launch)
            .await?
            .block(Some(type_name))
            .context("the provider has no such type")?;
        Ok(Self {
            pool,
            launch,
            type_name: type_name.into(),
            schema: schema.into(),
            lease: None,
        })
    }

    /// The provider's errors. `given` has only what is set, with each name of a block holding a list of them.
    /// Arguments that make the provider panic have none, so that a trial goes on to show that.
    pub async fn errors(&mut self, given: &Value) -> Result<Vec<String>> {
        let lease = match self.lease.take() {
            Some(lease) => lease,
            None => self.pool.lease(&self.launch, Need::Likely(None)).await?,
        };
        let client = &lease.process.client;
        let method = if client.protocol == 5 {
            "ValidateResourceTypeConfig"
        } else {
            "ValidateResourceConfig"
        };
        let request = ValidateRequest {
            type_name: self.type_name.clone(),
            config: to_dynamic(&whole(&self.schema, given)),
            client_capabilities: Some(ClientCapabilities {
                write_only_attributes_allowed: true,
            }),
        };
        let Ok(Some(response)) = client.call(method, &request.encode_to_vec()).await else {
            return Ok(Vec::new());
        };
        self.lease = Some(lease);
        Ok(DiagnosticsResponse::decode(response)?
            .diagnostics
            .iter()
            .filter(|it| it.is_error())
            .map(text)
            .collect())
    }

    /// Lets the run's commands have the provider's process.
    pub fn close(self) {
        self.lease
            .into_iter()
            .for_each(|lease| self.pool.give_back(lease));
    }
}

fn text(error: &Diagnostic) -> String {
    let path = error
        .attribute
        .iter()
        .flat_map(|path| &path.steps)
        .map(|step| &step.attribute_name)
        .join(" ");
    format!("{path}: {}: {}", error.summary, error.detail)
}

/// The arguments as an engine sends them, with a value for every name in the schema.
fn whole(schema: &Block, given: &Value) -> Value {
    let attributes = schema
        .attributes
        .iter()
        .map(|it| (&it.name, given[&it.name].clone()));
    let blocks = schema.blocks.iter().map(|nested| {
        let items = given[&nested.name].as_array().into_iter().flatten();
        let mut items = items.filter_map(|item| Some(whole(nested.block.as_ref()?, item)));
        let is_many = [NestedBlock::LIST, NestedBlock::SET].contains(&nested.nesting);
        (
            &nested.name,
            if is_many {
                items.collect()
            } else {
                items.next().unwrap_or_default()
            },
        )
    });
    attributes.chain(blocks).collect()
}
