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

/// A resource's schema from a response, with only the names and what is sensitive or write-only.
pub(super) fn block_of(response: &[u8], resource: &Resource) -> Option<tfplugin::Block> {
    let Response {
        resources,
        data_sources,
    } = Response::decode(response).ok()?;
    if resource.managed {
        resources
    } else {
        data_sources
    }
    .remove(&resource.type_name)?
    .block
    .map(plain)
}

fn plain(
    Block {
        attributes,
        mut blocks,
    }: Block,
) -> tfplugin::Block {
    let mut own = tfplugin::Block::default();
    for Attribute {
        name,
        sensitive,
        nested,
        write_only,
    } in attributes
    {
        own.attributes.push(tfplugin::Attribute {
            name: name.clone(),
            sensitive,
            write_only,
            ..Default::default()
        });
        blocks.extend(nested.map(
            |Object {
                 attributes,
                 nesting,
             }| NestedBlock {
                name,
                block: Some(Block {
                    attributes,
                    blocks: Vec::new(),
                }),
                nesting,
            },
        ));
    }
    own.blocks.extend(blocks.into_iter().map(
        |NestedBlock {
             name,
             block,
             nesting,
         }| tfplugin::NestedBlock {
            name,
            block: block.map(plain),
            nesting,
            ..Default::default()
        },
    ));
    own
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
