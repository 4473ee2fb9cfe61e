//! Pulumi's `ResourceProvider` service.
//!
//! Each handler decodes one request from the engine, has Terraform's provider carry it out, and returns the encoded
//! response. A *token* is Pulumi's name for a type or a function.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use prost_types::Any;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use super::provider::{Build, Provider};
use super::pulumirpc as rpc;
use super::resource::{AdaptedResource, Partial, lacks};
use super::wire::{from_struct, to_struct};
use crate::model::urn;
use crate::plugin::grpc::{self, Body, Status};

const PARTIAL: &str = "type.googleapis.com/pulumirpc.ErrorResourceInitFailed";

struct Adapter {
    build: Build,
    /// The provider is started when it is first needed: the engine also starts plugins only to ask their version.
    provider: OnceCell<Provider>,
}

/// Listens on loopback, prints the port for the engine, and serves until the process is ended.
pub async fn serve(build: Build) -> Result<Infallible> {
    let adapter = Arc::new(Adapter {
        build,
        provider: OnceCell::new(),
    });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    println!("{}", listener.local_addr()?.port());
    loop {
        let (stream, _) = listener.accept().await?;
        let adapter = adapter.clone();
        stream.set_nodelay(true)?;
        tokio::spawn(grpc::serve(stream, move |request| {
            adapter.clone().respond(request)
        }));
    }
}

impl Adapter {
    /// Responds to one gRPC request from the engine.
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let body = match body.collect().await {
            Ok(collected) => collected.to_bytes(),
            Err(_) => Bytes::new(),
        };
        let method = head.uri.path().rsplit('/').next().unwrap_or_default();
        let message = grpc::unframe(&body).unwrap_or_default();
        match self.dispatch(method, message).await {
            Ok(Some(response)) => grpc::response(&response),
            Ok(None) => grpc::error_response(Status::Unimplemented),
            Err(error) => failure(&error),
        }
    }

    async fn provider(&self) -> Result<&Provider> {
        self.provider
            .get_or_try_init(|| Provider::start(&self.build))
            .await
    }

    async fn resource<'a>(&'a self, urn: &'a str) -> Result<AdaptedResource<'a>> {
        AdaptedResource::new(self.provider().await?, urn)
    }

    /// Calls the handler of a gRPC method. Returns the encoded response, or `None` for a method that the adapter lacks.
    async fn dispatch(&self, method: &str, request: Bytes) -> Result<Option<Vec<u8>>> {
        let response = match method {
            "GetPluginInfo" | "Cancel" => Vec::new(),
            "Configure" => self.configure(Message::decode(request)?).await?,
            "Check" => self.check(Message::decode(request)?).await?,
            "Diff" => self.diff(Message::decode(request)?).await?,
            "Create" => self.create(Message::decode(request)?).await?,
            "Update" => self.update(Message::decode(request)?).await?,
            "Read" => self.read(Message::decode(request)?).await?,
            "Delete" => self.delete(Message::decode(request)?).await?,
            "DiffConfig" => diff_config(Message::decode(request)?),
            "Invoke" => self.invoke(Message::decode(request)?).await?,
            "Call" | "Construct" => bail!(
                "stackquake's adapter serves only resources and functions, and no methods or components; \
                 run with --provider pulumi-aws=VERSION"
            ),
            _ => return Ok(None),
        };
        Ok(Some(response))
    }

    async fn configure(&self, request: rpc::ConfigureRequest) -> Result<Vec<u8>> {
        let provider = self.provider().await?;
        provider.configure(from_struct(request.settings)).await?;
        // The adapter does not accept secrets, so the engine itself marks the outputs of secret inputs.
        let response = rpc::ConfigureResponse {
            supports_preview: true,
        };
        Ok(response.encode_to_vec())
    }

    async fn check(&self, request: rpc::CheckRequest) -> Result<Vec<u8>> {
        let resource = self.resource(&request.urn).await?;
        let old = from_struct(request.old_inputs);
        let new = from_struct(request.inputs);
        let (inputs, reasons) = resource.check(&old, new, &request.random_seed).await?;
        let failures = reasons
            .into_iter()
            .map(|reason| rpc::CheckFailure { reason });
        let response = rpc::PropertiesResponse {
            properties: to_struct(&inputs),
            failures: failures.collect(),
        };
        Ok(response.encode_to_vec())
    }

    async fn diff(&self, request: rpc::ResourceRequest) -> Result<Vec<u8>> {
        let resource = self.resource(&request.urn).await?;
        let outputs = from_struct(request.outputs);
        let inputs = from_struct(request.inputs);
        let response = resource.diff(&request.id, &outputs, &inputs).await?;
        Ok(response.encode_to_vec())
    }

    async fn create(&self, request: rpc::CreateRequest) -> Result<Vec<u8>> {
        let resource = self.resource(&request.urn).await?;
        let inputs = from_struct(request.inputs);
        // `None` means that there is no old object, so the write is a create.
        let stored = resource.write(None, &inputs, request.preview).await?;
        let response = rpc::ResourceResponse {
            id: stored.id,
            outputs: to_struct(&stored.outputs),
            inputs: None,
        };
        Ok(response.encode_to_vec())
    }

    async fn update(&self, request: rpc::UpdateRequest) -> Result<Vec<u8>> {
        let resource = self.resource(&request.urn).await?;
        let outputs = from_struct(request.outputs);
        let inputs = from_struct(request.inputs);
        let old = Some((request.id.as_str(), &outputs));
        let stored = resource.write(old, &inputs, request.preview).await?;
        let response = rpc::PropertiesResponse {
            properties: to_struct(&stored.outputs),
            failures: Vec::new(),
        };
        Ok(response.encode_to_vec())
    }

    async fn read(&self, request: rpc::ResourceRequest) -> Result<Vec<u8>> {
        let resource = self.resource(&request.urn).await?;
        let outputs = from_struct(request.outputs);
        let inputs = from_struct(request.inputs);
        let Some((stored, inputs)) = resource.read(&request.id, &outputs, inputs).await? else {
            // An empty response tells the engine that the object is gone.
            return Ok(Vec::new());
        };
        let response = rpc::ResourceResponse {
            id: stored.id,
            outputs: to_struct(&stored.outputs),
            inputs: to_struct(&inputs),
        };
        Ok(response.encode_to_vec())
    }

    async fn delete(&self, request: rpc::DeleteRequest) -> Result<Vec<u8>> {
        let resource = self.resource(&request.urn).await?;
        let outputs = from_struct(request.outputs);
        resource.delete(&request.id, &outputs).await?;
        Ok(Vec::new())
    }

    /// Calls a function, which is a data source to Terraform.
    async fn invoke(&self, request: rpc::InvokeRequest) -> Result<Vec<u8>> {
        let provider = self.provider().await?;
        let name = urn::type_name(&request.token);
        let shape = provider
            .data_source(&name)
            .with_context(|| lacks(&request.token))?;
        let arguments = from_struct(request.arguments);
        // `true` makes an argument that the schema lacks an error.
        let config = shape.to_terraform(&arguments, true)?;
        let found = provider.read_data(&name, &config).await?;
        let response = rpc::PropertiesResponse {
            properties: to_struct(&shape.to_pulumi(&found, &arguments)),
            failures: Vec::new(),
        };
        Ok(response.encode_to_vec())
    }
}

/// Compares a provider's old and new settings. A change of region is reported as a replacement, since the provider's
/// resources must then be created again.
fn diff_config(request: rpc::ResourceRequest) -> Vec<u8> {
    // `DiffConfig` sends the old settings in the field that `Diff` uses for outputs.
    let old = from_struct(request.outputs);
    let new = from_struct(request.inputs);
    let mut response = rpc::DiffResponse::default();
    if old["region"] != new["region"] {
        response.replaces.push("region".to_owned());
        response.changes = rpc::DiffResponse::SOME_CHANGES;
    }
    response.encode_to_vec()
}

/// The response that reports an error to the engine.
fn failure(error: &anyhow::Error) -> Response<Body> {
    let text = format!("{error:#}");
    let mut response = grpc::error_response(Status::Unknown);
    let headers = response.headers_mut();
    let message = utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
    if let Ok(message) = HeaderValue::try_from(message) {
        headers.insert("grpc-message", message);
    }
    if let Some(partial) = error.downcast_ref::<Partial>()
        && let Ok(details) = HeaderValue::try_from(details_of(partial, text))
    {
        headers.insert("grpc-status-details-bin", details);
    }
    response
}

/// The encoded details of an error, which tell the engine of the object that a failed write has left.
fn details_of(partial: &Partial, message: String) -> String {
    let failed = rpc::ResourceInitFailed {
        id: partial.stored.id.clone(),
        outputs: to_struct(&partial.stored.outputs),
        reasons: partial.errors.clone(),
    };
    let status = rpc::ErrorStatus {
        code: Status::Unknown as i32,
        message,
        details: vec![Any {
            type_url: PARTIAL.into(),
            value: failed.encode_to_vec(),
        }],
    };
    BASE64_STANDARD_NO_PAD.encode(status.encode_to_vec())
}
