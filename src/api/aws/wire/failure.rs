//! Errors on the wire.
//!
//! A *tree* is a body in JSON or CBOR. A *query-compatible* service has left the query protocol, but still gives its
//! old error codes in the header `x-amzn-query-error`.

use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};

use super::message::{Outgoing, header};
use super::{body, cbor, json, xml};
use crate::api::aws::errors::ErrorShape;
use crate::api::aws::model::Protocol;
use crate::api::aws::operation::AwsOperation;
use crate::api::aws::quirks;
use crate::api::error::ApiError;
use crate::api::operation::ApiOperation;

/// Decodes an error in any syntax, since gateways and emulators do not always use the call's protocol. A code in a
/// header is preferred to one in the body. With neither, the code is the status as text.
pub fn read(response: &Response<Bytes>) -> ApiError {
    let status = response.status();
    let headers = response.headers();
    let body = body::decoded(headers, response.body()).unwrap_or_default();
    let (code, message) = read_xml(&body)
        .or_else(|| read_tree(&body))
        .unwrap_or_default();
    let codes = [
        header(headers, "x-amzn-query-error"),
        header(headers, "x-amzn-errortype"),
        code.as_deref(),
    ];
    let code = codes.into_iter().flatten().find_map(bare_code);
    let message = message
        .as_deref()
        .or(header(headers, "x-amzn-error-message"))
        .or(status.canonical_reason());
    ApiError {
        status: status.as_u16(),
        code: code.unwrap_or(status.as_str()).to_owned(),
        message: message.unwrap_or_default().to_owned(),
    }
}

/// The code in `namespace#Code:http://documentation` or in `Code;Sender`, unless it is empty.
fn bare_code(text: &str) -> Option<&str> {
    let qualified = text.split([':', ';']).next()?;
    let code = qualified.rsplit('#').next()?.trim();
    if code.is_empty() { None } else { Some(code) }
}

type CodeAndMessage = (Option<String>, Option<String>);

/// Reads the code and the message of an error in XML. `None` if the body is not XML.
fn read_xml(body: &[u8]) -> Option<CodeAndMessage> {
    let document = xml::parse(body).ok()?;
    let find = |name| {
        document
            .descendants()
            .find(|node| node.tag_name().name() == name)
            .map(xml::text)
    };
    // Route 53 names one error by its root element alone.
    let root = find("Messages").map(|_| document.root_element().tag_name().name().to_owned());
    Some((find("Code").or(root), find("Message")))
}

/// Reads an error in JSON or CBOR. Returns its code and message, or `None` if the body is in neither syntax.
fn read_tree(body: &[u8]) -> Option<CodeAndMessage> {
    let tree: Value = serde_json::from_slice(body)
        .ok()
        .or_else(|| cbor::parse(body).ok())?;
    let tree = tree
        .get("Error")
        .filter(|inner| inner.is_object())
        .unwrap_or(&tree);
    let find = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| tree[name].as_str())
            .map(str::to_owned)
    };
    Some((
        find(&["__type", "code", "Code"]),
        find(&["message", "Message", "errorMessage"]),
    ))
}

/// Encodes an error in the operation's protocol. `id` is the request id.
pub fn write(operation: &AwsOperation, error: &ApiError, id: &str) -> Outgoing {
    match operation.protocol {
        Protocol::Query | Protocol::Ec2 | Protocol::RestXml => write_xml(operation, error, id),
        _ => write_tree(operation, error),
    }
}

/// The query protocol's word for the side that is at fault.
fn blamed_side(error: &ApiError) -> &'static str {
    if error.status >= 500 {
        "Receiver"
    } else {
        "Sender"
    }
}

/// Encodes an error in XML. EC2, S3 and the other services each have a different envelope.
fn write_xml(operation: &AwsOperation, error: &ApiError, id: &str) -> Outgoing {
    let code = xml::escape(&error.code);
    let message = xml::escape(&error.message);
    let detail = format!("<Code>{code}</Code><Message>{message}</Message>");
    let root = if operation.protocol == Protocol::Ec2 {
        let errors = format!("<Errors><Error>{detail}</Error></Errors>");
        format!("<Response>{errors}<RequestID>{id}</RequestID></Response>")
    } else if quirks::BARE_ERRORS.contains(&operation.service()) {
        format!("<Error>{detail}<RequestId>{id}</RequestId></Error>")
    } else {
        let namespace = xml::service_namespace(&operation.api.metadata);
        let error = format!("<Error><Type>{}</Type>{detail}</Error>", blamed_side(error));
        format!("<ErrorResponse{namespace}>{error}<RequestId>{id}</RequestId></ErrorResponse>")
    };
    let document = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{root}");
    Outgoing::new("text/xml", document)
}

/// Encodes an error in JSON or CBOR.
fn write_tree(operation: &AwsOperation, error: &ApiError) -> Outgoing {
    let metadata = &operation.api.metadata;
    let protocol = operation.protocol;
    // Typed SDKs pick the error by its shape's name, and read the message from that shape's own member.
    let modelled = operation.modelled(&error.code);
    let name = match modelled {
        Some(shape) if metadata.query_compatible() => shape.name,
        _ => error.code.as_str(),
    };
    let key = modelled.and_then(|shape| message_key(shape, protocol));
    let tree = json!({ "__type": name, key.unwrap_or("message"): error.message });
    let mut message = match protocol {
        Protocol::Cbor => Outgoing::cbor(Some(cbor::bytes(&tree))),
        Protocol::Json => Outgoing::new(&json::content_type(metadata), tree.to_string()),
        _ => Outgoing::new("application/json", tree.to_string()),
    };
    if protocol != Protocol::Cbor {
        message.set("x-amzn-errortype", name);
    }
    if metadata.query_compatible() {
        message.set(
            "x-amzn-query-error",
            format!("{};{}", error.code, blamed_side(error)),
        );
    }
    message
}

/// The key under which an error of this shape has its message. Returns `None` if the shape has no member called
/// `message`, in any case of letters.
fn message_key(error: ErrorShape<'_>, protocol: Protocol) -> Option<&str> {
    let mut members = error.shape.members.iter();
    let (name, member) = members.find(|(name, _)| name.eq_ignore_ascii_case("message"))?;
    match &member.location_name {
        Some(wire_name) if protocol == Protocol::RestJson => Some(wire_name),
        _ => Some(name),
    }
}
