//! Pulumi's `ResourceProvider` service.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use super::provider::Provider;
use super::resource::{AdaptedResource, Partial};
use super::wire::{properties, property_map};
use crate::plugin::grpc::{self, Body, Message, Status};

const PARTIAL: &str = "type.googleapis.com/pulumirpc.ErrorResourceInitFailed";

struct Adapter {
    binary: PathBuf,
    schema: Option<PathBuf>,
    /// Started when it is first needed: the engine also starts plugins only to ask their version.
    provider: OnceCell<Provider>,
}

pub async fn serve(binary: PathBuf, schema: Option<PathBuf>) -> Result<Infallible> {
    let adapter = Arc::new(Adapter { binary, schema, provider: OnceCell::new() });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    println!("{}", listener.local_addr()?.port());
    loop {
        let ((stream, _), adapter) = (listener.accept().await?, adapter.clone());
        stream.set_nodelay(true)?;
        let service = service_fn(move |request| {
            let adapter = adapter.clone();
            async move { Ok::<_, Infallible>(adapter.respond(request).await) }
        });
        tokio::spawn(
            http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}

impl Adapter {
    async fn respond(&self, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        let method = head.uri.path().rsplit('/').next().unwrap_or_default();
        match self.answer(method, &grpc::unframe(&body).unwrap_or_default()).await {
            Ok(Some(answer)) => grpc::answer(&answer.0),
            Ok(None) => grpc::refusal(Status::Unimplemented),
            Err(error) => failure(&error),
        }
    }

    async fn provider(&self) -> Result<&Provider> {
        self.provider.get_or_try_init(|| Provider::start(&self.binary, self.schema.as_deref())).await
    }

    /// The numbers are those of the fields in each method's request and answer.
    async fn answer(&self, method: &str, request: &Bytes) -> Result<Option<Message>> {
        let (answer, map) = (Message::default(), |number| properties(request, number));
        let (first, second) = (grpc::text(request, 1), grpc::text(request, 2));
        let resource = async |urn| AdaptedResource::new(self.provider().await?, urn);
        Ok(Some(match method {
            "GetPluginInfo" | "Cancel" => answer,
            // It does not accept secrets, so the engine itself marks the outputs of secret inputs.
            "Configure" => self.provider().await?.configure(map(2)?).await.map(|()| answer.number(2, 1))?,
            "Check" => {
                let seed = grpc::field(request, 5).unwrap_or_default();
                let (inputs, failures) = resource(&first).await?.check(&map(2)?, map(3)?, &seed).await?;
                let failures = failures.iter().map(|reason| Message::default().bytes(2, reason));
                answer.bytes(1, property_map(&inputs)).each(2, failures)
            }
            "Diff" => {
                let diff = resource(&second).await?.diff(&first, &map(3)?, &map(4)?).await?;
                let deletes_first = diff.deletes_first && !diff.replacing.is_empty();
                let changes = if diff.changed.is_empty() { 1 } else { 2 };
                answer
                    .each(1, diff.replacing)
                    .number(3, deletes_first.into())
                    .number(4, changes)
                    .each(5, diff.changed)
            }
            "Create" => {
                let made =
                    resource(&first).await?.write(None, &map(2)?, grpc::number(request, 4) == 1).await?;
                answer.bytes(1, made.id).bytes(2, property_map(&made.outputs))
            }
            "Update" => {
                let preview = grpc::number(request, 7) == 1;
                let made =
                    resource(&second).await?.write(Some((&first, &map(3)?)), &map(4)?, preview).await?;
                answer.bytes(1, property_map(&made.outputs))
            }
            "Read" => match resource(&second).await?.read(&first, &map(3)?, map(4)?).await? {
                Some((made, inputs)) => answer
                    .bytes(1, made.id)
                    .bytes(2, property_map(&made.outputs))
                    .bytes(3, property_map(&inputs)),
                None => answer,
            },
            "Delete" => resource(&second).await?.delete(&first, &map(3)?).await.map(|()| answer)?,
            "Invoke" | "Call" | "Construct" => {
                bail!(
                    "stackquake's adapter serves only resources, and not {first}; run with --provider pulumi-aws=VERSION"
                )
            }
            _ => return Ok(None),
        }))
    }
}

fn failure(error: &anyhow::Error) -> Response<Body> {
    let (mut response, text) = (grpc::refusal(Status::Unknown), format!("{error:#}"));
    let details = error.downcast_ref::<Partial>().map(|Partial { made, errors }| {
        let partial =
            Message::default().bytes(1, &made.id).bytes(2, property_map(&made.outputs)).each(3, errors);
        let any = Message::default().bytes(1, PARTIAL).bytes(2, partial);
        BASE64_STANDARD_NO_PAD
            .encode(Message::default().number(1, Status::Unknown as u64).bytes(2, &text).bytes(3, any))
    });
    let message = utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
    for (name, value) in [("grpc-message", Some(message)), ("grpc-status-details-bin", details)] {
        if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
