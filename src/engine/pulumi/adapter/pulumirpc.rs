//! The messages of Pulumi's `ResourceProvider` service, with only the fields that the adapter uses.

use bytes::Bytes;
use prost::Message;
use prost_types::{Any, Struct};

#[derive(Message)]
pub struct ConfigureRequest {
    #[prost(message, tag = "2")]
    pub settings: Option<Struct>,
}

#[derive(Message)]
pub struct ConfigureResponse {
    #[prost(bool, tag = "2")]
    pub supports_preview: bool,
}

#[derive(Message)]
pub struct CheckRequest {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(message, tag = "2")]
    pub old_inputs: Option<Struct>,
    #[prost(message, tag = "3")]
    pub inputs: Option<Struct>,
    #[prost(bytes = "bytes", tag = "5")]
    pub random_seed: Bytes,
}

/// The response to `Check`, with the inputs, and to `Update` and `Invoke`, with the outputs and no failures.
#[derive(Message)]
pub struct PropertiesResponse {
    #[prost(message, tag = "1")]
    pub properties: Option<Struct>,
    #[prost(message, repeated, tag = "2")]
    pub failures: Vec<CheckFailure>,
}

#[derive(Message)]
pub struct CheckFailure {
    #[prost(string, tag = "2")]
    pub reason: String,
}

/// The request of `Diff`, `DiffConfig` and `Read`.
#[derive(Message)]
pub struct ResourceRequest {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub urn: String,
    #[prost(message, tag = "3")]
    pub outputs: Option<Struct>,
    #[prost(message, tag = "4")]
    pub inputs: Option<Struct>,
}

#[derive(Message)]
pub struct DiffResponse {
    #[prost(string, repeated, tag = "1")]
    pub replaces: Vec<String>,
    #[prost(bool, tag = "3")]
    pub delete_before_replace: bool,
    #[prost(int32, tag = "4")]
    pub changes: i32,
    #[prost(string, repeated, tag = "5")]
    pub diffs: Vec<String>,
}

impl DiffResponse {
    pub const NO_CHANGES: i32 = 1;
    pub const SOME_CHANGES: i32 = 2;
}

#[derive(Message)]
pub struct CreateRequest {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(message, tag = "2")]
    pub inputs: Option<Struct>,
    #[prost(bool, tag = "4")]
    pub preview: bool,
}

/// The response to `Create` and to `Read`.
#[derive(Message)]
pub struct ResourceResponse {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, tag = "2")]
    pub outputs: Option<Struct>,
    #[prost(message, tag = "3")]
    pub inputs: Option<Struct>,
}

#[derive(Message)]
pub struct UpdateRequest {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub urn: String,
    #[prost(message, tag = "3")]
    pub outputs: Option<Struct>,
    #[prost(message, tag = "4")]
    pub inputs: Option<Struct>,
    #[prost(bool, tag = "7")]
    pub preview: bool,
}

#[derive(Message)]
pub struct DeleteRequest {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub urn: String,
    #[prost(message, tag = "3")]
    pub outputs: Option<Struct>,
}

#[derive(Message)]
pub struct InvokeRequest {
    #[prost(string, tag = "1")]
    pub token: String,
    #[prost(message, tag = "2")]
    pub arguments: Option<Struct>,
}

/// Tells the engine that a create or an update failed, but left an object.
#[derive(Message)]
pub struct ResourceInitFailed {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, tag = "2")]
    pub outputs: Option<Struct>,
    #[prost(string, repeated, tag = "3")]
    pub reasons: Vec<String>,
}

/// gRPC's own form for an error that has details.
#[derive(Message)]
pub struct ErrorStatus {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<Any>,
}
