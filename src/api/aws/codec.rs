//! Encodes an operation's requests, and encodes and decodes its responses.
//!
//! A value is in *canonical form* if it is JSON with the model's member names and each scalar has its shape's type, as
//! `conform` makes it. An `Outgoing`, or *message*, is the headers and body that are being built. A *payload* is a
//! member that is the whole body of a REST message. The *query* and *EC2* protocols send a form and get XML back.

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
        if let Some(name) = self.token()
            && params.get(name).is_none()
            && self.takes_uuid_as_token(name)
        {
            params[name] = uuid().into();
        }
        Ok(params)
    }

    /// Whether a UUID may be filled in for the parameter `name`: the parameter is required, or the model marks it as a
    /// token. An optional parameter that is merely named like a token may need another format.
    fn takes_uuid_as_token(&self, name: &str) -> bool {
        let field = self.shape(Direction::Input).field(name);
        self.requires(name) || field.is_some_and(|field| field.member.idempotency_token)
    }

    pub(super) fn unencodable(&self, reason: impl ToString) -> CodecError {
        CodecError::Encode {
            call: self.call(),
            reason: reason.to_string(),
        }
    }

    /// The unsigned request for parameters that are in canonical form.
    pub(super) fn encode_request(
        &self,
        params: &Value,
        host: &str,
    ) -> Result<Request<Bytes>, String> {
        let path = self.request_path(params)?;
        let mut message = self.request_message(params)?;
        let method = match self.protocol {
            Protocol::RestJson | Protocol::RestXml => self.method(),
            _ => "POST",
        };
        self.add_service_headers(&mut message);
        if !message.body.is_empty() || matches!(method, "POST" | "PUT" | "PATCH") {
            message.set("content-length", message.body.len().to_string());
        }
        let host = self.prefixed_host(params, host)?;
        message.set("host", &host);

        let builder = Request::builder()
            .method(method)
            .uri(format!("https://{host}{path}"));
        let mut request = builder
            .body(message.body.into())
            .map_err(|error| error.to_string())?;
        *request.headers_mut() = message.headers;
        Ok(request)
    }

    fn request_path(&self, params: &Value) -> Result<String, String> {
        match self.protocol {
            Protocol::RestJson | Protocol::RestXml => rest::path_and_query(self, params),
            Protocol::Cbor => Ok(format!(
                "/service/{}/operation/{}",
                self.target_prefix(),
                self.name()
            )),
            _ => Ok("/".to_owned()),
        }
    }

    /// The body of a request, with the headers that its protocol asks for.
    fn request_message(&self, params: &Value) -> Result<Outgoing, String> {
        let input = self.shape(Direction::Input);
        match self.protocol {
            Protocol::Query | Protocol::Ec2 => {
                let mut form = vec![
                    ("Action".into(), self.name().into()),
                    ("Version".into(), self.api.metadata.api_version.clone()),
                ];
                // The empty path says that these are the top-level parameters.
                query::encode(self.protocol, input, params, "", &mut form);
                Ok(Outgoing::new(query::CONTENT_TYPE, wire::to_form(&form)))
            }
            Protocol::Json => {
                let mut message = self.document(Direction::Input, params);
                message.set(
                    "x-amz-target",
                    format!("{}.{}", self.target_prefix(), self.name()),
                );
                Ok(message)
            }
            Protocol::Cbor => {
                let mut message = self.document(Direction::Input, params);
                message.set("accept", "application/cbor");
                Ok(message)
            }
            Protocol::RestJson | Protocol::RestXml => {
                rest::encode(self.protocol, input, Direction::Input, params)
            }
            Protocol::Unknown => Err("its protocol is newer than stackquake".into()),
        }
    }

    fn target_prefix(&self) -> &str {
        self.api
            .metadata
            .target_prefix
            .as_deref()
            .unwrap_or_default()
    }

    /// Adds the headers that this service or this operation needs, whatever its protocol.
    fn add_service_headers(&self, message: &mut Outgoing) {
        // This asks a service that has left the query protocol to give its old error codes too.
        if self.api.metadata.query_compatible() && self.protocol != Protocol::Query {
            message.set("x-amzn-query-mode", "true");
        }
        for header in quirks::HEADERS {
            if header.service == self.service() {
                message.set_default(header.name, header.value);
            }
        }
        let model = self.model();
        if model.http_checksum_required || model.http_checksum.request_checksum_required {
            let checksum = BASE64_STANDARD.encode(Md5::digest(&message.body));
            message.set_default("content-md5", checksum);
        }
    }

    /// The service's host with the operation's own prefix, such as `{AccountId}.`, filled in from the parameters. An
    /// operation with no prefix gets the host as it is. Fails if a parameter is missing, or cannot be part of a host
    /// name.
    fn prefixed_host(&self, params: &Value, host: &str) -> Result<String, String> {
        let Some(endpoint) = &self.model().endpoint else {
            return Ok(host.to_owned());
        };
        let template = &endpoint.host_prefix;
        let prefix = fill(template, |label| {
            params[label].as_str().filter(|text| is_host_name(text))
        });
        match prefix {
            Some(prefix) => Ok(format!("{prefix}{host}")),
            None => Err(format!(
                "the parameters do not make a host name of `{template}{host}`"
            )),
        }
    }

    /// The body of an RPC in JSON or CBOR.
    fn document(&self, side: Direction, value: &Value) -> Outgoing {
        let typed = self.shape(side);
        if self.protocol == Protocol::Cbor {
            // Where there is no input at all, the protocol forbids a body and its type.
            if side == Direction::Input && self.model().input.is_none() {
                return Outgoing::cbor(None);
            }
            return Outgoing::cbor(Some(wire::cbor::encode(typed, value)));
        }
        let text = wire::json::encode(self.protocol, typed, value).to_string();
        Outgoing::new(&wire::json::content_type(&self.api.metadata), text)
    }

    /// Whether a response with a success status has an XML `<Error>` as its body. S3 sends 200 before a long copy has
    /// ended, and an error in the body if the copy then fails.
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

    /// Decodes a successful response into the operation's output.
    pub(super) fn read_success(&self, response: &Response<Bytes>) -> wire::Decoded {
        let output = self.shape(Direction::Output);
        if output.shape.members.is_empty() {
            return Ok(json!({}));
        }
        let headers = response.headers();
        let body = response.body();
        match self.protocol {
            Protocol::RestXml if self.is_unwrapped() => {
                Ok(xml::decode(output, xml::parse(body)?.root()))
            }
            Protocol::RestJson | Protocol::RestXml => {
                // A response has no path labels and no query.
                let message = rest::Incoming {
                    labels: &Default::default(),
                    query: &[],
                    headers,
                    status: Some(response.status().as_u16()),
                    body,
                };
                rest::decode(self.protocol, output, &message)
            }
            Protocol::Query => {
                let body = body::decoded(headers, body)?;
                let document = xml::parse(&body)?;
                let root = document.root_element();
                let result = xml::child(root, &self.result_wrapper()).unwrap_or(root);
                Ok(xml::decode(output, result))
            }
            protocol => wire::decode_document(protocol, output, &body::decoded(headers, body)?),
        }
    }

    /// Whether the root element of the operation's response is the output's only member, with no wrapper around it.
    fn is_unwrapped(&self) -> bool {
        quirks::UNWRAPPED_RESPONSES.contains(&self.call().as_str())
    }

    /// The name of the element that holds the output in a response of the query protocol.
    fn result_wrapper(&self) -> String {
        let named = &self.shape(Direction::Output).member.result_wrapper;
        named
            .clone()
            .unwrap_or_else(|| format!("{}Result", self.name()))
    }

    /// Encodes an output as a successful response with a new request id. Fails if the output does not fit its shape.
    pub(super) fn write_success(&self, value: &Value) -> Result<Response<Bytes>, CodecError> {
        let value = self
            .conform(Purpose::Response, value)
            .map_err(|error| self.unencodable(error))?;
        let id = uuid();
        let message = self
            .success_message(&value, &id)
            .map_err(|reason| self.unencodable(reason))?;
        let mut status = message
            .status
            .or(self.model().http.response_code)
            .unwrap_or(200);
        // A few models give a body to a 204, which HTTP would drop.
        let has_content =
            self.shape(Direction::Output).has_body() && !matches!(&message.body[..], b"" | b"{}");
        if status == 204 && has_content {
            status = 200;
        }
        Ok(self.respond(status, message, &id))
    }

    /// The body and headers of a success, for an output that is in canonical form. `id` is the request id.
    fn success_message(&self, value: &Value, id: &str) -> Result<Outgoing, String> {
        let output = self.shape(Direction::Output);
        let mut content = String::new();
        match self.protocol {
            Protocol::Query => {
                if self.model().output.is_some() {
                    content += &xml::element(&self.result_wrapper(), output, value);
                }
                content +=
                    &format!("<ResponseMetadata><RequestId>{id}</RequestId></ResponseMetadata>");
                Ok(self.envelope(&content))
            }
            Protocol::Ec2 => {
                // Some of EC2's outputs have a `requestId` member, which must not be written twice.
                let has_own_id = output
                    .fields()
                    .any(|(name, field)| field.wire_name(name) == "requestId");
                if !has_own_id {
                    content += &format!("<requestId>{id}</requestId>");
                }
                content += &xml::content(output, value);
                Ok(self.envelope(&content))
            }
            Protocol::RestXml if self.is_unwrapped() => {
                for (name, field) in output.fields() {
                    content += &xml::element(name, field, &value[name]);
                }
                Ok(Outgoing::new("application/xml", content))
            }
            Protocol::RestJson | Protocol::RestXml => {
                rest::encode(self.protocol, output, Direction::Output, value)
            }
            _ => Ok(self.document(Direction::Output, value)),
        }
    }

    /// Puts XML inside the root element of the query and EC2 protocols.
    fn envelope(&self, content: &str) -> Outgoing {
        let name = self.name();
        let namespace = xml::service_namespace(&self.api.metadata);
        let body = format!("<{name}Response{namespace}>{content}</{name}Response>");
        Outgoing::new("text/xml", body)
    }

    /// Makes an HTTP response of a message, and adds the request `id` and the content length. The body is dropped for a
    /// HEAD and for the status 204. An invalid status becomes 400, so that this cannot fail.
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
