//! The messages of Terraform's plugin protocol, with only the fields that the shim and the adapter use.
//!
//! Methods whose messages have the same layout share one type.

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;

pub use super::attribute::Attribute;

#[derive(Message)]
pub struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
    #[prost(string, tag = "3")]
    pub detail: String,
    #[prost(message, tag = "4")]
    pub attribute: Option<AttributePath>,
}

impl Diagnostic {
    /// Whether this is an error, rather than a warning.
    pub fn is_error(&self) -> bool {
        self.severity == 1
    }
}

#[derive(Clone, Message)]
pub struct DynamicValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub msgpack: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub json: Bytes,
}

/// The start of any request about one type, and of an entry in a map of schemas.
#[derive(Message)]
pub struct Named {
    #[prost(bytes = "bytes", tag = "1")]
    pub type_name: Bytes,
}

#[derive(Message)]
pub struct PrepareConfigRequest {
    #[prost(message, tag = "1")]
    pub config: Option<DynamicValue>,
}

#[derive(Message)]
pub struct ConfigureRequest {
    #[prost(string, tag = "1")]
    pub terraform_version: String,
    #[prost(message, tag = "2")]
    pub config: Option<DynamicValue>,
}

/// The response to configuring a provider, and to validating a resource.
#[derive(Message)]
pub struct DiagnosticsResponse {
    #[prost(message, repeated, tag = "1")]
    pub diagnostics: Vec<Diagnostic>,
}

/// The response to validating a provider's configuration, and to upgrading or reading a resource.
#[derive(Message)]
pub struct ValueResponse {
    #[prost(message, tag = "1")]
    pub value: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
}

/// The request to validate a resource, from an engine that says what it supports.
#[derive(Message)]
pub struct ValidateRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, tag = "2")]
    pub config: Option<DynamicValue>,
    #[prost(message, tag = "3")]
    pub client_capabilities: Option<ClientCapabilities>,
}

#[derive(Message)]
pub struct ClientCapabilities {
    /// Without this, a provider refuses every write-only argument that is set.
    #[prost(bool, tag = "2")]
    pub write_only_attributes_allowed: bool,
}

/// The request to validate or read a resource, and one result of an import.
#[derive(Message)]
pub struct ResourceValue {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, tag = "2")]
    pub value: Option<DynamicValue>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
}

#[derive(Message)]
pub struct UpgradeRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(uint64, tag = "2")]
    pub version: u64,
    #[prost(message, tag = "3")]
    pub raw_state: Option<RawState>,
}

#[derive(Message)]
pub struct RawState {
    #[prost(bytes = "bytes", tag = "1")]
    pub json: Bytes,
}

#[derive(Message)]
pub struct ImportRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(string, tag = "2")]
    pub id: String,
}

#[derive(Message)]
pub struct ImportResponse {
    #[prost(message, repeated, tag = "1")]
    pub imported: Vec<ResourceValue>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

/// The request to plan a change, and to apply one.
#[derive(Message)]
pub struct ChangeRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, tag = "2")]
    pub prior_state: Option<DynamicValue>,
    #[prost(message, tag = "3")]
    pub new_state: Option<DynamicValue>,
    #[prost(message, tag = "4")]
    pub config: Option<DynamicValue>,
    #[prost(bytes = "bytes", tag = "5")]
    pub private: Bytes,
}

#[derive(Message)]
pub struct PlanResponse {
    #[prost(message, tag = "1")]
    pub planned_state: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub requires_replace: Vec<AttributePath>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub struct AttributePath {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<PathStep>,
}

#[derive(Message)]
pub struct PathStep {
    #[prost(string, tag = "1")]
    pub attribute_name: String,
}

#[derive(Message)]
pub struct ApplyResponse {
    #[prost(message, tag = "1")]
    pub new_state: Option<DynamicValue>,
    #[prost(bytes = "bytes", tag = "2")]
    pub private: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub diagnostics: Vec<Diagnostic>,
}

/// A provider's schema response without the schemas, which are slow to decode.
#[derive(Message)]
pub struct SchemaSummary {
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, tag = "6")]
    pub capabilities: Option<Capabilities>,
}

#[derive(Message)]
pub struct Capabilities {
    #[prost(bool, tag = "2")]
    pub schema_is_optional: bool,
}

/// The response with the identity schemas, also without the schemas.
#[derive(Message)]
pub struct IdentitySummary {
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub struct SchemaResponse {
    #[prost(message, tag = "1")]
    pub provider: Option<Schema>,
    #[prost(map = "string, message", tag = "2")]
    pub resources: HashMap<String, Schema>,
    #[prost(map = "string, message", tag = "3")]
    pub data_sources: HashMap<String, Schema>,
}

#[derive(PartialEq, Message)]
pub struct Schema {
    #[prost(uint64, tag = "1")]
    pub version: u64,
    #[prost(message, tag = "2")]
    pub block: Option<Block>,
}

#[derive(PartialEq, Message)]
pub struct Block {
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
}

#[derive(PartialEq, Message)]
pub struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
    #[prost(uint64, tag = "4")]
    pub min_items: u64,
    #[prost(uint64, tag = "5")]
    pub max_items: u64,
}

impl NestedBlock {
    pub const LIST: i32 = 2;
    pub const SET: i32 = 3;
    pub const MAP: i32 = 4;
}
