//! XML bodies: the responses of query and EC2, and both directions of rest-xml.

use roxmltree::{Document, Node};
use serde_json::Value;

use super::message::{MAX_DEPTH, entries, items, present};
use super::scalar;
use crate::api::aws::model::{Kind, Metadata, Namespace, TimeFormat, Typed};

pub fn parse(body: &[u8]) -> Result<Document<'_>, String> {
    // S3 pads a slow response with spaces, which may not come before a declaration.
    let text = str::from_utf8(body.trim_ascii()).map_err(|error| error.to_string())?;
    Document::parse(text).map_err(|error| error.to_string())
}

pub fn child<'a, 'x>(parent: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    parent
        .children()
        .find(|node| node.tag_name().name() == name)
}

pub fn text(node: Node) -> String {
    node.children()
        .filter(Node::is_text)
        .filter_map(|part| part.text())
        .collect()
}

pub fn decode(typed: Typed, node: Node) -> Value {
    read(typed, node, 0)
}

fn read(typed: Typed, node: Node, depth: usize) -> Value {
    match typed.kind() {
        _ if depth > MAX_DEPTH => Value::Null,
        Kind::Structure => typed
            .fields()
            .map(|(name, field)| {
                (
                    name,
                    read_field(field, field.element_name(name), node, depth + 1),
                )
            })
            .filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_null())?)))
            .collect(),
        Kind::List | Kind::Map => {
            collect(typed, node.children().filter(Node::is_element), depth + 1)
        }
        _ => scalar::read(typed, &text(node)),
    }
}

fn read_field(field: Typed, name: &str, parent: Node, depth: usize) -> Option<Value> {
    if field.member.xml_attribute {
        let attribute = parent
            .attributes()
            .find(|it| Some(it.name()) == name.rsplit(':').next())?;
        return Some(scalar::read(field, attribute.value()));
    }
    let first = child(parent, name)?;
    Some(match field.flattened() {
        true => collect(
            field,
            parent
                .children()
                .filter(|node| node.tag_name().name() == name),
            depth,
        ),
        false => read(field, first, depth),
    })
}

fn collect<'a, 'x: 'a>(
    typed: Typed,
    nodes: impl Iterator<Item = Node<'a, 'x>>,
    depth: usize,
) -> Value {
    if typed.kind() == Kind::List {
        return nodes.map(|node| read(typed.item(), node, depth)).collect();
    }
    let (key, value) = typed.entry_names();
    let entry = |node| {
        Some((
            text(child(node, key)?),
            read(typed.item(), child(node, value)?, depth),
        ))
    };
    nodes.filter_map(entry).collect()
}

/// A value as an element called `name`, or as a run of them if it is flattened.
pub fn element(name: &str, typed: Typed, value: &Value) -> String {
    if typed.flattened() {
        return repeated(name, typed, value);
    }
    let mut attributes = match typed
        .member
        .xml_namespace
        .as_ref()
        .or(typed.shape.xml_namespace.as_ref())
    {
        Some(Namespace::Full {
            uri,
            prefix: Some(prefix),
        }) => format!(" xmlns:{prefix}=\"{uri}\""),
        Some(Namespace::Full { uri, .. } | Namespace::Plain(uri)) => format!(" xmlns=\"{uri}\""),
        None => String::new(),
    };
    for (name, field, value) in
        present(typed, value).filter(|(_, field, _)| field.member.xml_attribute)
    {
        attributes += &format!(" {}=\"{}\"", field.wire_name(name), content(field, value));
    }
    format!("<{name}{attributes}>{}</{name}>", content(typed, value))
}

/// What goes between a value's tags.
pub fn content(typed: Typed, value: &Value) -> String {
    match typed.kind() {
        _ if value.is_null() => String::new(),
        Kind::Structure => present(typed, value)
            .filter(|(_, field, _)| !field.member.xml_attribute)
            .map(|(name, field, value)| element(field.element_name(name), field, value))
            .collect(),
        Kind::List => repeated(typed.item().wire_name("member"), typed, value),
        Kind::Map => repeated("entry", typed, value),
        _ => escape(&scalar::write(typed, value, TimeFormat::Iso8601)),
    }
}

fn repeated(name: &str, typed: Typed, value: &Value) -> String {
    let (key_name, value_name) = typed.entry_names();
    let entry = |(key, item): (&String, &Value)| {
        let item = element(value_name, typed.item(), item);
        format!(
            "<{name}><{key_name}>{}</{key_name}>{item}</{name}>",
            escape(key)
        )
    };
    items(value)
        .map(|item| element(name, typed.item(), item))
        .chain(entries(value).map(entry))
        .collect()
}

/// The `xmlns` attribute of a service's envelopes, with its leading space.
pub fn service_namespace(metadata: &Metadata) -> String {
    metadata
        .xml_namespace
        .as_ref()
        .map(|uri| format!(" xmlns=\"{uri}\""))
        .unwrap_or_default()
}

/// Parsers would turn a bare carriage return into a line feed, and XML has no way to write most controls.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\r' => escaped.push_str("&#xD;"),
            '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                escaped.push(char::REPLACEMENT_CHARACTER);
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}
