//! Reads the `cloudformation` part of a catalog entry.

use super::catalog::{fetch, request};
use super::schema;
use crate::aws::Models;
use crate::cloud::{Handlers, Property, Read};
use crate::problem::Problem;
use crate::query::Query;
use crate::yaml::Node;

const KINDS: [&str; 5] = ["string", "integer", "boolean", "array", "object"];

pub(super) fn type_name(node: &Node) -> Result<String, Problem> {
    match node.text()?.split("::").count() {
        3 => node.string(),
        _ => Err(node.problem("this is not a CloudFormation type").hint("for example `AWS::IAM::Role`")),
    }
}

/// `own` is how the entry itself reads its object.
pub(super) fn read(
    node: &Node,
    own: &Read,
    parts: &[String],
    models: Option<&Models>,
) -> Result<Handlers, Problem> {
    let fields = schema::fields(node, "`cloudformation`", "handlers")?;
    if parts.len() != 1 {
        return Err(node.problem("handlers need a key of one part").hint("remove `cloudformation`"));
    }
    let each = fields.need("properties")?.entries()?.iter();
    let properties = each.map(|(name, node)| Ok((name.string()?, property(node, parts, models)?)));
    let properties: indexmap::IndexMap<_, _> = properties.collect::<Result<_, Problem>>()?;
    let names: Vec<_> = properties.keys().map(|name| (name.as_str(), name.clone())).collect();
    Ok(Handlers {
        type_name: type_name(fields.need("type")?)?,
        identifier: fields.need("identifier")?.choice("property", &names)?,
        read: match (fields.get("read"), own) {
            (None, Read::Call(own)) => (**own).clone(),
            _ => fetch(fields.need("read")?, parts, models)?,
        },
        list: fields.read("list", |node| fetch(node, &[], models))?,
        properties,
    })
}

fn property(node: &Node, parts: &[String], models: Option<&Models>) -> Result<Property, Problem> {
    let fields = schema::fields(node, "a property", "property")?;
    let names = [parts, &["value".into(), "value.NAME".into()]].concat();
    let write =
        |key| fields.read(key, |node| request(&schema::fields(node, "a call", "delete")?, &names, models));
    if fields.get("add").is_some() {
        fields.need("remove")?;
    }
    Ok(Property {
        kind: fields
            .read("type", |node| node.choice("type", &KINDS.map(|kind| (kind, kind))))?
            .unwrap_or("string"),
        required: fields.read("required", Node::boolean)?.unwrap_or(false),
        generated: fields.read("generated", Node::boolean)?.unwrap_or(false),
        param: fields.read("param", Node::string)?,
        at: fields.read("at", Query::read)?,
        read: fields.read("read", |node| fetch(node, parts, models))?,
        update: write("update")?,
        add: write("add")?,
        remove: write("remove")?,
    })
}
