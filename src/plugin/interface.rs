//! What a provider's schemas let a program write and refer to, in one form for both versions of the plugin protocol.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use prost::Message;
use serde_json::Value;

use super::tfplugin::{Attribute, Block, NestedBlock, Schema};

/// The arguments, attributes and blocks of a type or of a nested object, by their names.
pub type Members = BTreeMap<String, Member>;

#[derive(Default)]
pub struct Interface {
    /// The provider's own settings.
    pub provider: Members,
    /// Each type by the name that a program refers to it with, such as `aws_eip`, `data.aws_ami` or `ephemeral.aws_x`.
    pub types: BTreeMap<String, Members>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub syntax: Syntax,
    pub is_settable: bool,
    pub is_required: bool,
    pub min_items: u64,
    /// `None` if there is no limit.
    pub max_items: Option<u64>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Block,
    Attribute,
    /// An attribute that is a list or a set of objects, and has no schema for their fields. The engine takes both
    /// syntaxes for it.
    Either,
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// The name of a primitive type: `string`, `number` or `bool`.
    Primitive(String),
    /// Any value, or a type that is not compared, such as a tuple.
    Dynamic,
    List(Box<Shape>),
    Set(Box<Shape>),
    Map(Box<Shape>),
    Object(Members),
}

#[derive(Message)]
struct Response {
    #[prost(message, tag = "1")]
    provider: Option<Schema>,
    #[prost(map = "string, message", tag = "2")]
    resources: HashMap<String, Schema>,
    #[prost(map = "string, message", tag = "3")]
    data_sources: HashMap<String, Schema>,
    #[prost(map = "string, message", tag = "8")]
    ephemeral_resources: HashMap<String, Schema>,
}

/// The attributes within an attribute, which only protocol 6 has. Its `nesting` has the numbers of a block's.
#[derive(Message)]
struct NestedType {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
    #[prost(int32, tag = "3")]
    nesting: i32,
}

impl Interface {
    /// Decodes a provider's whole schema response.
    pub(super) fn decode(response: &[u8]) -> Result<Self> {
        let response = Response::decode(response)?;
        let mut interface = Self {
            provider: members_of_block(response.provider.and_then(|schema| schema.block))?,
            types: BTreeMap::new(),
        };
        let groups = [
            ("", response.resources),
            ("data.", response.data_sources),
            ("ephemeral.", response.ephemeral_resources),
        ];
        for (prefix, schemas) in groups {
            for (name, schema) in schemas {
                let members = members_of_block(schema.block)
                    .with_context(|| format!("the schema of {name} cannot be read"))?;
                interface.types.insert(format!("{prefix}{name}"), members);
            }
        }
        Ok(interface)
    }
}

fn members_of_block(block: Option<Block>) -> Result<Members> {
    let block = block.unwrap_or_default();
    let mut members = members_of_attributes(block.attributes)?;
    for nested in block.blocks {
        let member = Member {
            syntax: Syntax::Block,
            is_settable: true,
            is_required: nested.min_items > 0,
            min_items: nested.min_items,
            max_items: (nested.max_items > 0).then_some(nested.max_items),
            shape: nested_shape(nested.nesting, members_of_block(nested.block)?),
        };
        members.insert(nested.name, member);
    }
    Ok(members)
}

fn members_of_attributes(attributes: Vec<Attribute>) -> Result<Members> {
    let mut members = Members::new();
    for attribute in attributes {
        let mut member = if attribute.nested_type.is_empty() {
            Member::of_type(&serde_json::from_slice(&attribute.type_json)?)
        } else {
            let nested = NestedType::decode(attribute.nested_type)?;
            Member {
                shape: nested_shape(nested.nesting, members_of_attributes(nested.attributes)?),
                ..Member::of_type(&Value::Null)
            }
        };
        member.is_settable = attribute.required || attribute.optional;
        member.is_required = attribute.required;
        members.insert(attribute.name, member);
    }
    Ok(members)
}

fn nested_shape(nesting: i32, members: Members) -> Shape {
    let object = Shape::Object(members);
    match nesting {
        NestedBlock::LIST => Shape::List(object.into()),
        NestedBlock::SET => Shape::Set(object.into()),
        NestedBlock::MAP => Shape::Map(object.into()),
        _ => object,
    }
}

impl Member {
    /// An optional attribute of a type that is written as a schema has it, such as `["list", "string"]`.
    pub fn of_type(written: &Value) -> Self {
        let shape = Shape::of_type(written);
        let syntax = match &shape {
            Shape::List(item) | Shape::Set(item) if matches!(**item, Shape::Object(_)) => {
                Syntax::Either
            }
            _ => Syntax::Attribute,
        };
        Self {
            syntax,
            is_settable: true,
            is_required: false,
            min_items: 0,
            max_items: None,
            shape,
        }
    }
}

impl Shape {
    fn of_type(written: &Value) -> Self {
        if let Some(name @ ("string" | "number" | "bool")) = written.as_str() {
            return Self::Primitive(name.into());
        }
        match (written[0].as_str(), &written[1]) {
            (Some("list"), item) => Self::List(Self::of_type(item).into()),
            (Some("set"), item) => Self::Set(Self::of_type(item).into()),
            (Some("map"), item) => Self::Map(Self::of_type(item).into()),
            (Some("object"), Value::Object(fields)) => {
                let mut members = Members::new();
                for (name, field) in fields {
                    members.insert(name.clone(), Member::of_type(field));
                }
                Self::Object(members)
            }
            _ => Self::Dynamic,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_attributes_within_an_attribute_of_protocol_6_keep_their_flags() {
        let inner = Attribute {
            name: "port".into(),
            type_json: r#""number""#.into(),
            required: true,
            ..Attribute::default()
        };
        let nested = NestedType {
            attributes: vec![inner],
            nesting: NestedBlock::LIST,
        };
        let outer = Attribute {
            name: "rules".into(),
            optional: true,
            nested_type: nested.encode_to_vec().into(),
            ..Attribute::default()
        };
        let schema = Schema {
            version: 0,
            block: Some(Block {
                attributes: vec![outer],
                blocks: Vec::new(),
            }),
        };
        let response = Response {
            data_sources: [("a_b".to_owned(), schema)].into(),
            ..Response::default()
        };
        let interface = Interface::decode(&response.encode_to_vec()).unwrap();
        let rules = &interface.types["data.a_b"]["rules"];
        assert_eq!(rules.syntax, Syntax::Attribute);
        let Shape::List(item) = &rules.shape else {
            panic!("{rules:?}");
        };
        assert!(matches!(&**item, Shape::Object(members) if members["port"].is_required));
    }
}
