//! The little of gRPC and protobuf that the shim and the adapter need: fields by number, with no generated code.

use std::convert::Infallible;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes, BytesMut};
use http::{HeaderMap, HeaderValue, Request, Response, header};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty, StreamBody};
use hyper::body::{Frame, Incoming};
use prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field,
};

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

pub fn frame(message: &[u8]) -> Bytes {
    let mut framed = BytesMut::with_capacity(PREFIX + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len() as u32);
    framed.put_slice(message);
    framed.freeze()
}

/// The one uncompressed message in a body.
pub fn unframe(body: &Bytes) -> Option<Bytes> {
    let (prefix, message) = body.split_at_checked(PREFIX)?;
    (*prefix == *frame_prefix(message.len())).then(|| body.slice(PREFIX..))
}

fn frame_prefix(length: usize) -> Vec<u8> {
    [&[0][..], &(length as u32).to_be_bytes()].concat()
}

/// A call with an empty message.
pub fn request(path: &str) -> Result<Request<Bytes>> {
    let request = Request::post(format!("http://plugin{path}"));
    Ok(request.header(header::CONTENT_TYPE, CONTENT_TYPE).header(header::TE, "trailers").body(frame(&[]))?)
}

pub fn body(data: Bytes, trailers: Option<HeaderMap>) -> Body {
    let frames = Some(data)
        .filter(|data| !data.is_empty())
        .map(Frame::data)
        .into_iter()
        .chain(trailers.map(Frame::trailers));
    match frames.collect::<Vec<_>>() {
        none if none.is_empty() => Empty::new().map_err(|never: Infallible| match never {}).boxed(),
        frames => StreamBody::new(futures::stream::iter(frames.into_iter().map(Ok))).boxed(),
    }
}

pub fn answer(message: &[u8]) -> Response<Body> {
    let trailers =
        HeaderMap::from_iter([(header::HeaderName::from_static(STATUS), (Status::Ok as u16).into())]);
    let mut response = Response::new(body(frame(message), Some(trailers)));
    response.headers_mut().insert(header::CONTENT_TYPE, CONTENT_TYPE);
    response
}

pub fn refusal(status: Status) -> Response<Body> {
    let mut response = Response::new(body(Bytes::new(), None));
    response.headers_mut().insert(header::CONTENT_TYPE, CONTENT_TYPE);
    response.headers_mut().insert(STATUS, (status as u16).into());
    response
}

/// The message of a unary answer, or `None` if the server lacks the method.
pub async fn message(response: Response<Incoming>) -> Result<Option<Bytes>> {
    let (head, body) = response.into_parts();
    let body = body.collect().await?;
    let ending = body.trailers().unwrap_or(&head.headers);
    let status: u16 = ending.get(STATUS).context("the answer has no status")?.to_str()?.parse()?;
    if status == Status::Unimplemented as u16 {
        return Ok(None);
    }
    ensure!(status == Status::Ok as u16, "gRPC status {status}: {:?}", ending.get("grpc-message"));
    unframe(&body.to_bytes()).context("the answer is not one message").map(Some)
}

pub struct Field {
    pub number: u32,
    /// The value, without the length that comes before a string or a message.
    pub value: Bytes,
    /// The field as it was encoded.
    pub whole: Bytes,
}

pub fn fields(message: &Bytes) -> Result<Vec<Field>> {
    let mut rest = &message[..];
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let start = message.len() - rest.len();
        let (number, wire_type) = decode_key(&mut rest)?;
        let mut value = rest;
        if wire_type == WireType::LengthDelimited {
            decode_varint(&mut value)?;
        }
        skip_field(wire_type, number, &mut rest, DecodeContext::default())?;
        let end = message.len() - rest.len();
        fields.push(Field {
            number,
            value: message.slice(message.len() - value.len()..end),
            whole: message.slice(start..end),
        });
    }
    Ok(fields)
}

pub fn field(message: &Bytes, number: u32) -> Option<Bytes> {
    fields(message).ok()?.into_iter().find(|field| field.number == number).map(|field| field.value)
}

pub fn repeated(message: &Bytes, number: u32) -> Vec<Bytes> {
    fields(message)
        .into_iter()
        .flatten()
        .filter(|field| field.number == number)
        .map(|field| field.value)
        .collect()
}

pub fn text(message: &Bytes, number: u32) -> String {
    String::from_utf8_lossy(&field(message, number).unwrap_or_default()).into_owned()
}

pub fn number(message: &Bytes, number: u32) -> u64 {
    field(message, number).and_then(|mut value| decode_varint(&mut value).ok()).unwrap_or_default()
}

/// A message that is being written.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn bytes(mut self, number: u32, value: impl AsRef<[u8]>) -> Self {
        encode_key(number, WireType::LengthDelimited, &mut self.0);
        encode_varint(value.as_ref().len() as u64, &mut self.0);
        self.0.extend(value.as_ref());
        self
    }

    pub fn each(self, number: u32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        values.into_iter().fold(self, |message, value| message.bytes(number, value))
    }

    pub fn number(mut self, number: u32, value: u64) -> Self {
        encode_key(number, WireType::Varint, &mut self.0);
        encode_varint(value, &mut self.0);
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Whether any of the diagnostics in field `number` is an error: its first field, the severity, is 1.
pub fn has_error(message: &Bytes, number: u32) -> bool {
    let mut diagnostics = fields(message).into_iter().flatten().filter(|field| field.number == number);
    diagnostics.any(|diagnostic| field(&diagnostic.value, 1).as_deref() == Some(&[1]))
}
