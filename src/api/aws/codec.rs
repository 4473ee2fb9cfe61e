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
use super::wire::{self, Outgoing, body, query, rest, xml};
use crate::api::error::CodecError;
use crate::api::operation::{ApiOperation, Direction};
use crate::support::uuid;

impl AwsOperation {
    /// Puts the parameters in canonical form, and adds an idempotency token if the call needs one.
    pub(super) fn complete(&self, params: &Value) -> Result<Value, CodecError> {
        let mut params = self
            .conform(Purpose::Request, params)
            .map_err(|error| self.unencodable(error))?;
        // A token that is optional and merely named like one may have a format that a UUID does not fit.
        let input = self.shape(Direction::Input);
        if let Some(name) = self.token()
            && params.get(name).is_none()
            && (self.requires(name)
                || input
                    .field(name)
                    .is_some_and(|field| field.member.idempotency_token))
        {
            params[name] = uuid().into();
        }
        Ok(params)
    }

    pub(super) fn unencodable(&self, reason: impl ToString) -> CodecError {
        CodecError::Encode {
            call: self.call(),
            reason: reason.to_string(),
        }
    }

    pub(super) fn encode_request(
        &self,
        params: &Value,
        host: &str,
    ) -> Result<Request<Bytes>, String> {
        let (model, metadata, input) = (
            self.model(),
            &self.api.metadata,
            self.shape(Direction::Input),
        );
        let (name, target) = (
            self.name(),
            metadata.target_prefix.as_deref().unwrap_or_default(),
        );
        let (mut method, mut path) = ("POST", "/".to_owned());
        let mut message;
        match self.protocol {
            Protocol::Query | Protocol::Ec2 => {
                let version = metadata.api_version.clone();
                let mut form = vec![("Action".into(), name.into()), ("Version".into(), version)];
                query::encode(self.protocol, input, params, "", &mut form);
                message = Outgoing::new(query::CONTENT_TYPE, wire::to_form(&form));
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
        for (_, name, value) in quirks::HEADERS
            .iter()
            .filter(|(service, ..)| *service == self.service())
        {
            message.set_default(name, *value);
        }
        if model.http_checksum_required || model.http_checksum.request_checksum_required {
            message.set_default(
                "content-md5",
                BASE64_STANDARD.encode(Md5::digest(&message.body)),
            );
        }
        if !message.body.is_empty() || matches!(method, "POST" | "PUT" | "PATCH") {
            message.set("content-length", message.body.len().to_string());
        }
        let prefix = model
            .endpoint
            .as_ref()
            .map_or("", |endpoint| &endpoint.host_prefix);
        let prefix = fill(prefix, |label| {
            params[label].as_str().filter(|text| is_host_name(text))
        })
        .ok_or_else(|| format!("the parameters do not make a host name of `{prefix}{host}`"))?;
        message.set("host", format!("{prefix}{host}"));
        let builder = Request::builder()
            .method(method)
            .uri(format!("https://{prefix}{host}{path}"));
        let mut request = builder
            .body(message.body.into())
            .map_err(|error| error.to_string())?;
        *request.headers_mut() = message.headers;
        Ok(request)
    }

    /// The body of an RPC in JSON or CBOR.
    fn document(&self, side: Direction, value: &Value) -> Outgoing {
        let typed = self.shape(side);
        if self.protocol == Protocol::Cbor {
            // Where there is no input at all, the protocol forbids a body and its type.
            let bodiless = side == Direction::Input && self.model().input.is_none();
            return Outgoing::cbor((!bodiless).then(|| wire::cbor::encode(typed, value)));
        }
        let text = wire::json::encode(self.protocol, typed, value).to_string();
        Outgoing::new(&wire::json::content_type(&self.api.metadata), text)
    }

    /// S3 sends 200 before a long copy has ended, and an error in the body if it then fails.
    pub(super) fn is_error_in_success(&self, response: &Response<Bytes>) -> bool {
        let raw = self
            .shape(Direction::Output)
            .payload()
            .is_some_and(|(_, payload)| payload.is_raw());
        self.protocol == Protocol::RestXml
            && !raw
            && xml::parse(response.body())
                .is_ok_and(|document| document.root_element().has_tag_name("Error"))
    }

    pub(super) fn read_success(&self, response: &Response<Bytes>) -> wire::Decoded {
        let (output, headers, body) = (
            self.shape(Direction::Output),
            response.headers(),
            response.body(),
        );
        match self.protocol {
            _ if output.shape.members.is_empty() => Ok(json!({})),
            Protocol::RestXml if self.is_unwrapped() => {
                Ok(xml::decode(output, xml::parse(body)?.root()))
            }
            Protocol::RestJson | Protocol::RestXml => {
                let (labels, status) = (&Default::default(), Some(response.status().as_u16()));
                let message = rest::Incoming {
                    labels,
                    query: &[],
                    headers,
                    status,
                    body,
                };
                rest::decode(self.protocol, output, &message)
            }
            Protocol::Query => {
                let body = body::decoded(headers, body)?;
                let (document, wrapper) = (xml::parse(&body)?, self.result_wrapper());
                let root = document.root_element();
                Ok(xml::decode(
                    output,
                    xml::child(root, &wrapper).unwrap_or(root),
                ))
            }
            protocol => wire::decode_document(protocol, output, &body::decoded(headers, body)?),
        }
    }

    fn is_unwrapped(&self) -> bool {
        quirks::UNWRAPPED_RESPONSES.contains(&self.call().as_str())
    }

    fn result_wrapper(&self) -> String {
        let named = &self.shape(Direction::Output).member.result_wrapper;
        named
            .clone()
            .unwrap_or_else(|| format!("{}Result", self.name()))
    }

    pub(super) fn write_success(&self, value: &Value) -> Result<Response<Bytes>, CodecError> {
        let value = &self
            .conform(Purpose::Response, value)
            .map_err(|error| self.unencodable(error))?;
        let (output, id) = (self.shape(Direction::Output), uuid());
        let envelope = |content: String| {
            let (name, namespace) = (self.name(), xml::service_namespace(&self.api.metadata));
            Outgoing::new(
                "text/xml",
                format!("<{name}Response{namespace}>{content}</{name}Response>"),
            )
        };
        let message = match self.protocol {
            Protocol::Query => {
                let result = match self.model().output {
                    Some(_) => xml::element(&self.result_wrapper(), output, value),
                    None => String::new(),
                };
                envelope(format!(
                    "{result}<ResponseMetadata><RequestId>{id}</RequestId></ResponseMetadata>"
                ))
            }
            Protocol::Ec2 => {
                let has_own_id = output
                    .fields()
                    .any(|(name, field)| field.wire_name(name) == "requestId");
                let id = if has_own_id {
                    String::new()
                } else {
                    format!("<requestId>{id}</requestId>")
                };
                envelope(id + &xml::content(output, value))
            }
            Protocol::RestXml if self.is_unwrapped() => {
                let only = output
                    .fields()
                    .map(|(name, field)| xml::element(name, field, &value[name]));
                Outgoing::new("application/xml", only.collect::<String>())
            }
            Protocol::RestJson | Protocol::RestXml => {
                rest::encode(self.protocol, output, Direction::Output, value)
                    .map_err(|it| self.unencodable(it))?
            }
            _ => self.document(Direction::Output, value),
        };
        let status = message
            .status
            .or(self.model().http.response_code)
            .unwrap_or(200);
        // A few models give a body to a 204, which HTTP would drop.
        let has_content = output.has_body() && !matches!(&message.body[..], b"" | b"{}");
        let status = if status == 204 && has_content {
            200
        } else {
            status
        };
        Ok(self.respond(status, message, &id))
    }

    /// Headers that HTTP cannot carry are left out, so that there is always a response to give.
    pub(super) fn respond(&self, status: u16, mut message: Outgoing, id: &str) -> Response<Bytes> {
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
