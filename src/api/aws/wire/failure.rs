//! Errors on the wire.

use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};

use super::message::{Outgoing, header};
use super::{body, cbor, xml};
use crate::api::aws::model::Protocol;
use crate::api::aws::operation::AwsOperation;
use crate::api::aws::quirks;
use crate::api::error::ApiError;
use crate::api::operation::ApiOperation;

/// Decodes an error in any syntax, since gateways and emulators do not always use the call's protocol.
pub fn read(response: &Response<Bytes>) -> ApiError {
    let (status, headers) = (response.status(), response.headers());
    let body = body::decoded(headers, response.body()).unwrap_or_default();
    let (code, message) = read_xml(&body)
        .or_else(|| read_tree(&body))
        .unwrap_or_default();
    let named = |name| header(headers, name).map(str::to_owned);
    // A code may come as `namespace#Code:http://documentation`, or as `Code;Sender`.
    let bare = |code: String| {
        let code = code.split([':', ';']).next()?.rsplit('#').next()?.trim();
        (!code.is_empty()).then(|| code.to_owned())
    };
    let code = [named("x-amzn-query-error"), named("x-amzn-errortype"), code]
        .into_iter()
        .flatten()
        .find_map(bare);
    let message = message.or_else(|| named("x-amzn-error-message"));
    ApiError {
        status: status.as_u16(),
        code: code.unwrap_or_else(|| status.as_str().to_owned()),
        message: message
            .unwrap_or_else(|| status.canonical_reason().unwrap_or_default().to_owned()),
    }
}

type CodeAndMessage = (Option<String>, Option<String>);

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

pub fn write(operation: &AwsOperation, error: &ApiError, id: &str) -> Outgoing {
    let (metadata, protocol) = (&operation.api.metadata, operation.protocol);
    let blamed = if error.status >= 500 {
        "Receiver"
    } else {
        "Sender"
    };
    if matches!(
        protocol,
        Protocol::Query | Protocol::Ec2 | Protocol::RestXml
    ) {
        let (code, message) = (xml::escape(&error.code), xml::escape(&error.message));
        let detail = format!("<Code>{code}</Code><Message>{message}</Message>");
        let text = if protocol == Protocol::Ec2 {
            let errors = format!("<Errors><Error>{detail}</Error></Errors>");
            format!("<Response>{errors}<RequestID>{id}</RequestID></Response>")
        } else if quirks::BARE_ERRORS.contains(&operation.service()) {
            format!("<Error>{detail}<RequestId>{id}</RequestId></Error>")
        } else {
            let namespace = xml::service_namespace(metadata);
            let error = format!("<Error><Type>{blamed}</Type>{detail}</Error>");
            format!("<ErrorResponse{namespace}>{error}<RequestId>{id}</RequestId></ErrorResponse>")
        };
        return Outgoing::new(
            "text/xml",
            format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}"),
        );
    }

    // Typed SDKs pick the error by its shape's name, and read the message from that shape's own member.
    let modelled = operation.modelled(&error.code);
    let name = modelled
        .filter(|_| metadata.query_compatible())
        .map_or(error.code.as_str(), |it| it.name);
    let mut members = modelled
        .into_iter()
        .flat_map(|modelled| &modelled.shape.members);
    let key = members
        .find(|(name, _)| name.eq_ignore_ascii_case("message"))
        .map(|(name, member)| {
            member
                .location_name
                .as_deref()
                .filter(|_| protocol == Protocol::RestJson)
                .unwrap_or(name)
        });
    let tree = json!({ "__type": name, key.unwrap_or("message"): error.message });
    let mut message = match protocol {
        Protocol::Cbor => Outgoing::cbor(Some(cbor::bytes(&tree))),
        Protocol::Json => Outgoing::new(&super::json::content_type(metadata), tree.to_string()),
        _ => Outgoing::new("application/json", tree.to_string()),
    };
    if protocol != Protocol::Cbor {
        message.set("x-amzn-errortype", name);
    }
    if metadata.query_compatible() {
        message.set("x-amzn-query-error", format!("{};{blamed}", error.code));
    }
    message
}
