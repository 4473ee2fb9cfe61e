//! Schemas in plugin protocol 6, whose attributes can have attributes of their own.
//!
//! Protocol 5 has another field under the same number, so the two cannot share their messages.

use std::collections::HashMap;

use prost::Message;

use super::tfplugin;
use crate::model::Resource;

#[derive(Message)]
struct Response {
    #[prost(map = "string, message", tag = "2")]
    resources: HashMap<String, Schema>,
    #[prost(map = "string, message", tag = "3")]
    data_sources: HashMap<String, Schema>,
}

#[derive(PartialEq, Message)]
struct Schema {
    #[prost(message, tag = "2")]
    block: Option<Block>,
}

#[derive(PartialEq, Message)]
struct Block {
    #[prost(message, repeated, tag = "2")]
    attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "3")]
    blocks: Vec<NestedBlock>,
}

#[derive(PartialEq, Message)]
struct NestedBlock {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, tag = "2")]
    block: Option<Block>,
    #[prost(int32, tag = "3")]
    nesting: i32,
}

#[derive(PartialEq, Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bool, tag = "7")]
    sensitive: bool,
    #[prost(message, tag = "10")]
    nested: Option<Object>,
    #[prost(bool, tag = "11")]
    write_only: bool,
}

#[derive(PartialEq, Message)]
struct Object {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
    #[prost(int32, tag = "3")]
    nesting: i32,
}

/// Decodes a resource's schema from a protocol 6 schema response. Only the names, the nesting and the sensitive and
/// write-only flags are kept. `None` if the response lacks the type.
pub(super) fn block_of(response: &[u8], resource: &Resource) -> Option<tfplugin::Block> {
    let response = Response::decode(response).ok()?;
    let mut schemas = if resource.managed {
        response.resources
    } else {
        response.data_sources
    };
    let block = schemas.remove(&resource.type_name)?.block?;
    Some(to_protocol_5(block))
}

/// Converts a block to the form of protocol 5. An attribute that has attributes of its own also becomes a nested block.
fn to_protocol_5(block: Block) -> tfplugin::Block {
    let mut converted = tfplugin::Block::default();
    let mut nested_blocks = block.blocks;
    for attribute in block.attributes {
        converted.attributes.push(tfplugin::Attribute {
            name: attribute.name.clone(),
            sensitive: attribute.sensitive,
            write_only: attribute.write_only,
            ..Default::default()
        });
        if let Some(object) = attribute.nested {
            nested_blocks.push(NestedBlock {
                name: attribute.name,
                block: Some(Block {
                    attributes: object.attributes,
                    blocks: Vec::new(),
                }),
                nesting: object.nesting,
            });
        }
    }
    for nested in nested_blocks {
        converted.blocks.push(tfplugin::NestedBlock {
            name: nested.name,
            block: nested.block.map(to_protocol_5),
            nesting: nested.nesting,
            ..Default::default()
        });
    }
    converted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plugin::sensitive::secrets;

    #[test]
    fn a_sensitive_attribute_within_an_attribute_is_a_secret_and_its_neighbour_is_none() {
        let leaf = |name: &str, sensitive| Attribute {
            name: name.into(),
            sensitive,
            nested: None,
            write_only: false,
        };
        let nested = Some(Object {
            attributes: vec![leaf("key", true), leaf("user", false)],
            nesting: 2,
        });
        let block = Block {
            attributes: vec![Attribute {
                nested,
                ..leaf("logins", false)
            }],
            blocks: Vec::new(),
        };
        let resources = [("a_b".to_owned(), Schema { block: Some(block) })].into();
        let response = Response {
            resources,
            ..Response::default()
        }
        .encode_to_vec();
        let block = block_of(
            &response,
            &Resource {
                type_name: "a_b".into(),
                managed: true,
                ..Resource::default()
            },
        );
        assert_eq!(
            secrets(
                &block.unwrap(),
                &json!({"logins": [{"key": "planted", "user": "plain"}]})
            ),
            ["planted"]
        );
    }
}
