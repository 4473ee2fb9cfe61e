//! Asks a provider whether it takes a resource's arguments, with no engine and no cloud.
//!
//! A `Lease` is the exclusive use of one warm provider process, and a `Launch` says how to start such a process.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use prost::Message;
use serde_json::{Map, Value};

use super::pool::{Lease, Need, Pool};
use super::schema::Schemas;
use super::tfplugin::{
    Block, ClientCapabilities, Diagnostic, DiagnosticsResponse, NestedBlock, ValidateRequest,
};
use super::value::to_dynamic;
use super::warm::Launch;
use crate::model::Resource;

pub struct Validator {
    pool: Arc<Pool>,
    launch: Launch,
    type_name: String,
    schemas: Arc<Schemas>,
    pub schema: Arc<Block>,
    lease: Option<Lease>,
}

impl Validator {
    /// Makes a validator for one resource type. Fails if the provider lacks the type.
    pub async fn open(pool: Arc<Pool>, launch: Launch, type_name: &str) -> Result<Self> {
        let schemas = pool.schemas(&launch).await?;
        let schema = schemas
            .block(Some(type_name))
            .context("the provider has no such type")?;
        Ok(Self {
            pool,
            launch,
            type_name: type_name.into(),
            schemas,
            schema: schema.into(),
            lease: None,
        })
    }

    /// The schema of the data source that has the type's name, if the provider has one.
    pub fn data_source_schema(&self) -> Option<Block> {
        self.schemas.block_of(&Resource {
            type_name: self.type_name.clone(),
            managed: false,
            ..Resource::default()
        })
    }

    /// The names of all the provider's resource types.
    pub fn resource_types(&self) -> impl Iterator<Item = &str> {
        self.schemas.resource_types()
    }

    /// Asks the provider to validate a resource's arguments, and returns the errors. `given` has only the arguments
    /// that are set, with each nested block as a list.
    ///
    /// If the call fails or the provider lacks the method, no errors are returned. A trial then goes on to run these
    /// arguments, and shows the panic if there was one.
    pub async fn errors(&mut self, given: &Value) -> Result<Vec<String>> {
        // Validation needs no configuration, so any process will do. The lease is put back only after a response, so a
        // process that has died is dropped.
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
        let diagnostics = DiagnosticsResponse::decode(response)?.diagnostics;
        let errors = diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error());
        Ok(errors.map(error_text).collect())
    }

    /// Returns the provider's process to the pool, for the run's commands to use.
    pub fn close(self) {
        if let Some(lease) = self.lease {
            self.pool.give_back(lease);
        }
    }
}

/// An error in one line, which starts with the names on the path to its attribute.
fn error_text(error: &Diagnostic) -> String {
    let path = match &error.attribute {
        Some(path) => path.steps.iter().map(|step| &step.attribute_name).join(" "),
        None => String::new(),
    };
    format!("{path}: {}: {}", error.summary, error.detail)
}

/// The arguments as an engine sends them, with a value for every name in the schema.
fn whole(schema: &Block, given: &Value) -> Value {
    let mut members = Map::new();
    for attribute in &schema.attributes {
        members.insert(attribute.name.clone(), given[&attribute.name].clone());
    }
    for nested in &schema.blocks {
        members.insert(
            nested.name.clone(),
            whole_nested(nested, &given[&nested.name]),
        );
    }
    members.into()
}

/// The `given` list of nested blocks as an engine sends it: a list if the schema allows many, and otherwise one or null.
fn whole_nested(nested: &NestedBlock, given: &Value) -> Value {
    let mut blocks = Vec::new();
    if let Some(schema) = &nested.block {
        for block in given.as_array().into_iter().flatten() {
            blocks.push(whole(schema, block));
        }
    }
    if matches!(nested.nesting, NestedBlock::LIST | NestedBlock::SET) {
        blocks.into()
    } else {
        blocks.into_iter().next().unwrap_or_default()
    }
}
