//! gRPC over HTTP/2, as far as the shim and the adapter need it: unary calls with no compression.

use std::convert::Infallible;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes, BytesMut};
use futures::FutureExt;
use http::{HeaderMap, HeaderValue, Request, Response, header};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};

pub type Body = BoxBody<Bytes, hyper::Error>;

const CONTENT_TYPE: HeaderValue = HeaderValue::from_static("application/grpc");
const STATUS: &str = "grpc-status";
/// A compression flag and a length come before each message.
const PREFIX: usize = 5;

#[derive(Clone, Copy)]
pub enum Status {
    Ok = 0,
    Unknown = 2,
    Unimplemented = 12,
    Unavailable = 14,
}

/// A shim's response for a provider that has died.
#[derive(Debug, thiserror::Error)]
#[error("the provider is unavailable")]
pub struct Gone;

/// The body that carries one uncompressed message.
pub fn frame(message: &[u8]) -> Bytes {
    let mut framed = BytesMut::with_capacity(PREFIX + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len() as u32);
    framed.put_slice(message);
    framed.freeze()
}

/// Strips the gRPC prefix from a body, and returns the message. `None` unless the body is exactly one uncompressed
/// message.
pub fn unframe(body: &Bytes) -> Option<Bytes> {
    let (prefix, message) = body.split_at_checked(PREFIX)?;
    let length = (message.len() as u32).to_be_bytes();
    let is_compressed = prefix[0] != 0;
    if is_compressed || prefix[1..] != length {
        return None;
    }
    Some(body.slice(PREFIX..))
}

/// Decodes the one message in a body. Its `Bytes` fields share the body's memory.
pub fn decode<M: Message + Default>(body: &Bytes) -> Option<M> {
    M::decode(unframe(body)?).ok()
}

/// A call with an empty message.
pub fn request(path: &str) -> Result<Request<Bytes>> {
    let request = Request::post(format!("http://plugin{path}"));
    Ok(request
        .header(header::CONTENT_TYPE, CONTENT_TYPE)
        .header(header::TE, "trailers")
        .body(frame(&[]))?)
}

/// An HTTP body of some data followed by trailers, either of which may be missing.
pub fn body(data: Bytes, trailers: Option<HeaderMap>) -> Body {
    let mut frames = Vec::new();
    if !data.is_empty() {
        frames.push(Ok(Frame::data(data)));
    }
    if let Some(trailers) = trailers {
        frames.push(Ok(Frame::trailers(trailers)));
    }
    if frames.is_empty() {
        return Empty::new()
            .map_err(|never: Infallible| match never {})
            .boxed();
    }
    StreamBody::new(futures::stream::iter(frames)).boxed()
}

/// A successful gRPC response that carries one encoded message.
pub fn response(message: &[u8]) -> Response<Body> {
    let mut trailers = HeaderMap::new();
    trailers.insert(STATUS, (Status::Ok as u16).into());
    let mut response = Response::new(body(frame(message), Some(trailers)));
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, CONTENT_TYPE);
    response
}

/// A gRPC response with no message, whose status is in its headers.
pub fn error_response(status: Status) -> Response<Body> {
    let mut response = Response::new(body(Bytes::new(), None));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, CONTENT_TYPE);
    headers.insert(STATUS, (status as u16).into());
    response
}

/// The message of a unary response, or `None` if the server lacks the method. The status `Unavailable` gives the error
/// `Gone`. Any other failing or missing status is an error too, as is a body that is not one message.
pub async fn message(response: Response<Incoming>) -> Result<Option<Bytes>> {
    let (head, body) = response.into_parts();
    let body = body.collect().await?;
    // A response with no message has its status among its headers.
    let ending = body.trailers().unwrap_or(&head.headers);
    let status = ending.get(STATUS).context("the answer has no status")?;
    let status: u16 = status.to_str()?.parse()?;
    if status == Status::Unimplemented as u16 {
        return Ok(None);
    }
    ensure!(status != Status::Unavailable as u16, Gone);
    let message = ending
        .get("grpc-message")
        .and_then(|text| text.to_str().ok())
        .unwrap_or_default();
    ensure!(
        status == Status::Ok as u16,
        "gRPC status {status}: {message}"
    );
    unframe(&body.to_bytes())
        .context("the answer is not one message")
        .map(Some)
}

/// Serves one connection until it closes.
pub async fn serve<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    respond: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let service = service_fn(move |request| respond(request).map(Ok::<_, Infallible>));
    let _ = http2::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
