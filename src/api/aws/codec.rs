//! Encodes an operation's requests, and encodes and decodes its responses.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::endpoint::{fill, is_host_name};
use super::model::Protocol;
use super::operation::AwsOperation;
use super::params::Purpose;
use super::quirks;
use super::wire::{self, Outgoing, body, failure, query, rest, xml};
use crate::api::error::{ApiError, CodecError};
use crate::api::operation::Direction;
use crate::support::uuid;

impl AwsOperation {
    /// The parameters in canonical form, with a new token where one is due.
    pub(super) fn complete(&self, params: &Value) -> Result<Value, CodecError> {
        let mut params = self.conform(Purpose::Request, params).map_err(|error| self.unencodable(error))?;
        // A token that is optional and merely named like one may have a format that a UUID does not fit.
        let input = self.shape(Direction::Input);
        for (name, field) in input.fields().filter(|(name, _)| self.token() == Some(name)) {
            let wanted = field.member.idempotency_token || input.shape.required.iter().any(|it| it == name);
            if wanted && params.get(name).is_none() {
                params[name] = uuid().into();
            }
        }
        Ok(params)
    }

    pub(super) fn unencodable(&self, reason: impl ToString) -> CodecError {
        CodecError::Encode { call: self.call(), reason: reason.to_string() }
    }

    pub(super) fn encode_request(&self, params: &Value, host: &str) -> Result<Request<Bytes>, String> {
        let (model, metadata, input) = (self.model(), &self.api.metadata, self.shape(Direction::Input));
        let (name, target) = (self.name(), metadata.target_prefix.as_deref().unwrap_or_default());
        let (mut method, mut path) = ("POST", "/".to_owned());
        let mut message;
        match self.protocol {
            Protocol::Query | Protocol::Ec2 => {
                let mut form =
                    vec![("Action".into(), name.into()), ("Version".into(), metadata.api_version.clone())];
                query::encode(self.protocol, input, params, "", &mut form);
                message =
                    Outgoing::new("application/x-www-form-urlencoded; charset=utf-8", wire::unpair(&form));
            }
            Protocol::Json => {
                message = self.document(Direction::Input, params);
                message.set("x-amz-target", format!("{target}.{name}"));
            }
            Protocol::Cbor => {
                path = format!("/service/{target}/operation/{name}");
                message = self.document(Direction::Input, params);
                message.set("accept", "application/cbor");
            }
            Protocol::RestJson | Protocol::RestXml => {
                method = &model.http.method;
                path = rest::path_and_query(self, params)?;
                message = rest::encode(self.protocol, input, Direction::Input, params)?;
            }
            Protocol::Unknown => return Err("its protocol is newer than stackquake".into()),
        }
        if metadata.query_compatible() && self.protocol != Protocol::Query {
            message.set("x-amzn-query-mode", "true");
        }
        for (_, name, value) in quirks::HEADERS.iter().filter(|(service, ..)| *service == self.service()) {
            message.set_default(name, *value);
        }
        if model.http_checksum_required || model.http_checksum.request_checksum_required {
            message.set_default("content-md5", BASE64_STANDARD.encode(Md5::digest(&message.body)));
        }
        if !message.body.is_empty() || matches!(method, "POST" | "PUT" | "PATCH") {
            message.set("content-length", message.body.len().to_string());
        }
        let prefix = model.endpoint.as_ref().map_or("", |endpoint| &endpoint.host_prefix);
        let prefix = fill(prefix, |label| params[label].as_str().filter(|text| is_host_name(text)))
            .ok_or_else(|| format!("the parameters do not make a host name of `{prefix}{host}`"))?;
        message.set("host", format!("{prefix}{host}"));
        let mut request = Request::builder().method(method).uri(format!("https://{prefix}{host}{path}"));
        for (name, value) in &message.headers {
            request = request.header(name, value);
        }
        request.body(message.body.into()).map_err(|error| error.to_string())
    }

    /// The body of an RPC in JSON or CBOR.
    fn document(&self, side: Direction, value: &Value) -> Outgoing {
        let typed = self.shape(side);
        if self.protocol == Protocol::Cbor {
            // Where there is no input at all, the protocol forbids a body and its type.
            let bodiless = side == Direction::Input && self.model().input.is_none();
            let mut message = match bodiless {
                true => Outgoing::empty(),
                false => Outgoing::new("application/cbor", wire::cbor::encode(typed, value)),
            };
            message.set("smithy-protocol", wire::CBOR_PROTOCOL);
            return message;
        }
        let text = wire::json::encode(self.protocol, typed, value).to_string();
        Outgoing::new(&wire::json::content_type(&self.api.metadata), text)
    }

    pub fn decode_response(&self, response: &Response<Bytes>) -> Result<Result<Value, ApiError>, CodecError> {
        if !response.status().is_success() || self.fails_late(response) {
            return Ok(Err(failure::read(response)));
        }
        let failed = |reason| CodecError::Decode { call: self.call(), reason };
        self.read_success(response).map(Ok).map_err(failed)
    }

    /// S3 sends 200 before a long copy has ended, and an error in the body if it then fails.
    fn fails_late(&self, response: &Response<Bytes>) -> bool {
        let raw = self.shape(Direction::Output).payload().is_some_and(|(_, payload)| payload.is_raw());
        self.protocol == Protocol::RestXml
            && !raw
            && xml::parse(response.body()).is_ok_and(|document| document.root_element().has_tag_name("Error"))
    }

    fn read_success(&self, response: &Response<Bytes>) -> wire::Decoded {
        let (output, headers, body) = (self.shape(Direction::Output), response.headers(), response.body());
        match self.protocol {
            _ if output.shape.members.is_empty() => Ok(json!({})),
            Protocol::RestXml if self.is_unwrapped() => Ok(xml::decode(output, xml::parse(body)?.root())),
            Protocol::RestJson | Protocol::RestXml => {
                let (labels, status) = (&Default::default(), Some(response.status().as_u16()));
                rest::decode(
                    self.protocol,
                    output,
                    &rest::Incoming { labels, query: &[], headers, status, body },
                )
            }
            Protocol::Query => {
                let body = body::decoded(headers, body)?;
                let (document, wrapper) = (xml::parse(&body)?, self.result_wrapper());
                let root = document.root_element();
                Ok(xml::decode(output, xml::child(root, &wrapper).unwrap_or(root)))
            }
            protocol => wire::decode_document(protocol, output, &body::decoded(headers, body)?),
        }
    }

    fn is_unwrapped(&self) -> bool {
        quirks::UNWRAPPED_ANSWERS.contains(&self.call().as_str())
    }

    fn result_wrapper(&self) -> String {
        let named = &self.shape(Direction::Output).member.result_wrapper;
        named.clone().unwrap_or_else(|| format!("{}Result", self.name()))
    }

    pub fn encode_response(&self, value: &Value) -> Result<Response<Bytes>, CodecError> {
        let value = &self.conform(Purpose::Answer, value).map_err(|error| self.unencodable(error))?;
        let (output, id) = (self.shape(Direction::Output), uuid());
        let envelope = |content: String| {
            let (name, namespace) = (self.name(), xml::service_namespace(&self.api.metadata));
            Outgoing::new("text/xml", format!("<{name}Response{namespace}>{content}</{name}Response>"))
        };
        let message = match self.protocol {
            Protocol::Query => {
                let result = match self.model().output {
                    Some(_) => xml::element(&self.result_wrapper(), output, value),
                    None => String::new(),
                };
                envelope(format!("{result}<ResponseMetadata><RequestId>{id}</RequestId></ResponseMetadata>"))
            }
            Protocol::Ec2 => {
                let has_own_id = output.fields().any(|(name, field)| field.wire_name(name) == "requestId");
                let id = if has_own_id { String::new() } else { format!("<requestId>{id}</requestId>") };
                envelope(id + &xml::content(output, value))
            }
            Protocol::RestXml if self.is_unwrapped() => {
                let only = output.fields().map(|(name, field)| xml::element(name, field, &value[name]));
                Outgoing::new("application/xml", only.collect::<String>())
            }
            Protocol::RestJson | Protocol::RestXml => {
                rest::encode(self.protocol, output, Direction::Output, value)
                    .map_err(|it| self.unencodable(it))?
            }
            _ => self.document(Direction::Output, value),
        };
        let status = message.status.or(self.model().http.response_code).unwrap_or(200);
        // A few models give a body to a 204, which HTTP would drop.
        let status = if status == 204 && !matches!(&message.body[..], b"" | b"{}") && output.has_body() {
            200
        } else {
            status
        };
        Ok(self.respond(status, message, &id))
    }

    pub fn encode_error(&self, error: &ApiError) -> Response<Bytes> {
        let id = uuid();
        self.respond(error.status, failure::write(self, self.protocol, error, &id), &id)
    }

    /// Headers that HTTP cannot carry are left out, so that there is always an answer to give.
    fn respond(&self, status: u16, mut message: Outgoing, id: &str) -> Response<Bytes> {
        message.set_default("x-amzn-requestid", id);
        if self.api.metadata.signing_name() == "s3" {
            message.set_default("x-amz-request-id", id);
        }
        if self.model().http.method == "HEAD" {
            message.body.clear();
        } else if status == 204 {
            message.body.clear();
            message.headers.remove("content-length");
        } else {
            message.set("content-length", message.body.len().to_string());
        }
        let mut response = Response::new(Bytes::from(message.body));
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
        *response.headers_mut() = message.headers;
        response
    }
}
