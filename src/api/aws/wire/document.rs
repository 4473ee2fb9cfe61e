//! Bodies that are one structure, in any syntax.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. A shape that is marked `document` is
//! free-form JSON, and is returned as it is.

use serde_json::{Map, Value};

use super::message::Decoded;
use super::{cbor, json, xml};
use crate::api::aws::model::{Protocol, Typed};

/// Decodes a body that is one structure. An empty body is an empty structure.
pub fn decode_document(protocol: Protocol, typed: Typed, body: &[u8]) -> Decoded {
    if body.trim_ascii().is_empty() {
        return Ok(Map::new().into());
    }
    let tree = match protocol {
        Protocol::Query | Protocol::Ec2 | Protocol::RestXml => {
            return Ok(xml::decode(typed, xml::parse(body)?.root_element()));
        }
        Protocol::Cbor => cbor::parse(body)?,
        _ => serde_json::from_slice(body).map_err(|error| error.to_string())?,
    };
    if typed.shape.document {
        return Ok(tree);
    }
    match tree {
        Value::Null => Ok(Map::new().into()),
        Value::Object(_) => Ok(json::decode(protocol, typed, tree)),
        _ => Err("the body is not an object".into()),
    }
}
