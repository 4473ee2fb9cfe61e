//! Pulumi's `ResourceProvider` service.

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
use serde_json::Value;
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
    /// Started when it is first needed: the engine also starts plugins only to ask their version.
    provider: OnceCell<Provider>,
}

pub async fn serve(build: Build) -> Result<Infallible> {
    let adapter = Arc::new(Adapter {
        build,
        provider: OnceCell::new(),
    });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    println!("{}", listener.local_addr()?.port());
    loop {
        let ((stream, _), adapter) = (listener.accept().await?, adapter.clone());
        stream.set_nodelay(true)?;
        tokio::spawn(grpc::serve(stream, move |request| {
            adapter.clone().respond(request)
        }));
    }
}

impl Adapter {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let body = body
            .collect()
            .await
            .map(|body| body.to_bytes())
            .unwrap_or_default();
        let method = head.uri.path().rsplit('/').next().unwrap_or_default();
        match self
            .dispatch(method, grpc::unframe(&body).unwrap_or_default())
            .await
        {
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

    /// A function is a data source to Terraform.
    async fn invoke(&self, token: &str, arguments: &Value) -> Result<Value> {
        let (provider, name) = (self.provider().await?, urn::type_name(token));
        let shape = provider.data_source(&name).with_context(|| lacks(token))?;
        let found = provider
            .read_data(&name, &shape.to_terraform(arguments, true)?)
            .await?;
        Ok(shape.to_pulumi(&found, arguments))
    }

    /// Returns the encoded response, or `None` for a method that the adapter does not have.
    async fn dispatch(&self, method: &str, request: Bytes) -> Result<Option<Vec<u8>>> {
        Ok(Some(match method {
            "GetPluginInfo" | "Cancel" => Vec::new(),
            "Configure" => {
                let rpc::ConfigureRequest { settings } = Message::decode(request)?;
                self.provider()
                    .await?
                    .configure(from_struct(settings))
                    .await?;
                // The adapter does not accept secrets, so the engine itself marks the outputs of secret inputs.
                rpc::ConfigureResponse {
                    supports_preview: true,
                }
                .encode_to_vec()
            }
            "Check" => {
                let rpc::CheckRequest {
                    urn,
                    old_inputs,
                    inputs,
                    random_seed,
                } = Message::decode(request)?;
                let (old, new) = (from_struct(old_inputs), from_struct(inputs));
                let (inputs, reasons) = self
                    .resource(&urn)
                    .await?
                    .check(&old, new, &random_seed)
                    .await?;
                let failures = reasons
                    .into_iter()
                    .map(|reason| rpc::CheckFailure { reason })
                    .collect();
                rpc::PropertiesResponse {
                    properties: to_struct(&inputs),
                    failures,
                }
                .encode_to_vec()
            }
            "Diff" => {
                let rpc::ResourceRequest {
                    id,
                    urn,
                    outputs,
                    inputs,
                } = Message::decode(request)?;
                let resource = self.resource(&urn).await?;
                resource
                    .diff(&id, &from_struct(outputs), &from_struct(inputs))
                    .await?
                    .encode_to_vec()
            }
            "Create" => {
                let rpc::CreateRequest {
                    urn,
                    inputs,
                    preview,
                } = Message::decode(request)?;
                let stored = self
                    .resource(&urn)
                    .await?
                    .write(None, &from_struct(inputs), preview)
                    .await?;
                let outputs = to_struct(&stored.outputs);
                rpc::ResourceResponse {
                    id: stored.id,
                    outputs,
                    inputs: None,
                }
                .encode_to_vec()
            }
            "Update" => {
                let rpc::UpdateRequest {
                    id,
                    urn,
                    outputs,
                    inputs,
                    preview,
                } = Message::decode(request)?;
                let (outputs, inputs) = (from_struct(outputs), from_struct(inputs));
                let stored = self
                    .resource(&urn)
                    .await?
                    .write(Some((&id, &outputs)), &inputs, preview)
                    .await?;
                let properties = to_struct(&stored.outputs);
                rpc::PropertiesResponse {
                    properties,
                    failures: Vec::new(),
                }
                .encode_to_vec()
            }
            "Read" => {
                let rpc::ResourceRequest {
                    id,
                    urn,
                    outputs,
                    inputs,
                } = Message::decode(request)?;
                let (outputs, inputs) = (from_struct(outputs), from_struct(inputs));
                let found = self
                    .resource(&urn)
                    .await?
                    .read(&id, &outputs, inputs)
                    .await?;
                // An empty response tells the engine that the object is gone.
                let Some((stored, inputs)) = found else {
                    return Ok(Some(Vec::new()));
                };
                let (outputs, inputs) = (to_struct(&stored.outputs), to_struct(&inputs));
                rpc::ResourceResponse {
                    id: stored.id,
                    outputs,
                    inputs,
                }
                .encode_to_vec()
            }
            "Delete" => {
                let rpc::DeleteRequest { id, urn, outputs } = Message::decode(request)?;
                self.resource(&urn)
                    .await?
                    .delete(&id, &from_struct(outputs))
                    .await?;
                Vec::new()
            }
            "DiffConfig" => {
                let rpc::ResourceRequest {
                    outputs, inputs, ..
                } = Message::decode(request)?;
                // The resources of a provider that moves to another region have to be made again.
                let has_moved = from_struct(outputs)["region"] != from_struct(inputs)["region"];
                let replaces = Vec::from_iter(has_moved.then(|| "region".to_owned()));
                let changes = if has_moved {
                    rpc::DiffResponse::SOME_CHANGES
                } else {
                    Default::default()
                };
                rpc::DiffResponse {
                    replaces,
                    changes,
                    ..Default::default()
                }
                .encode_to_vec()
            }
            "Invoke" => {
                let rpc::InvokeRequest { token, arguments } = Message::decode(request)?;
                let properties = to_struct(&self.invoke(&token, &from_struct(arguments)).await?);
                rpc::PropertiesResponse {
                    properties,
                    failures: Vec::new(),
                }
                .encode_to_vec()
            }
            "Call" | "Construct" => bail!(
                "stackquake's adapter serves only resources and functions, and no methods or components; run with --provider pulumi-aws=VERSION"
            ),
            _ => return Ok(None),
        }))
    }
}

fn failure(error: &anyhow::Error) -> Response<Body> {
    let (mut response, text) = (grpc::error_response(Status::Unknown), format!("{error:#}"));
    let details = error
        .downcast_ref::<Partial>()
        .map(|Partial { stored, errors }| {
            let (id, outputs) = (stored.id.clone(), to_struct(&stored.outputs));
            let value = rpc::ResourceInitFailed {
                id,
                outputs,
                reasons: errors.clone(),
            }
            .encode_to_vec();
            let details = vec![Any {
                type_url: PARTIAL.into(),
                value,
            }];
            let status = rpc::ErrorStatus {
                code: Status::Unknown as i32,
                message: text.clone(),
                details,
            };
            BASE64_STANDARD_NO_PAD.encode(status.encode_to_vec())
        });
    let message = utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
    for (name, value) in [
        ("grpc-message", Some(message)),
        ("grpc-status-details-bin", details),
    ] {
        if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
