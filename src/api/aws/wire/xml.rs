//! XML bodies: the responses of query and EC2, and both directions of rest-xml.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. A *flattened* list or map has no wrapper
//! element, so its items are a *run* of sibling elements of one name.

use roxmltree::{Document, Node};
use serde_json::{Map, Value};

use super::message::{MAX_DEPTH, Present, entries, items, present};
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

/// Reads an element as a value of its shape. An element that is nested deeper than `MAX_DEPTH` reads as null.
fn read(typed: Typed, node: Node, depth: usize) -> Value {
    if depth > MAX_DEPTH {
        return Value::Null;
    }
    match typed.kind() {
        Kind::Structure => read_structure(typed, node, depth + 1),
        Kind::List | Kind::Map => {
            read_collection(typed, node.children().filter(Node::is_element), depth + 1)
        }
        _ => scalar::read(typed, &text(node)),
    }
}

fn read_structure(typed: Typed, node: Node, depth: usize) -> Value {
    let mut members = Map::new();
    for (name, field) in typed.fields() {
        if let Some(value) = read_field(field, field.element_name(name), node, depth)
            && !value.is_null()
        {
            members.insert(name.into(), value);
        }
    }
    members.into()
}

/// Reads a member from an attribute of its parent, from a child, or from a run of children if it is flattened. Returns
/// `None` if the parent has no attribute or child of that name.
fn read_field(field: Typed, name: &str, parent: Node, depth: usize) -> Option<Value> {
    if field.member.xml_attribute {
        let local_name = name.rsplit(':').next()?;
        let attribute = parent
            .attributes()
            .find(|attribute| attribute.name() == local_name)?;
        return Some(scalar::read(field, attribute.value()));
    }
    let first = child(parent, name)?;
    if !field.flattened() {
        return Some(read(field, first, depth));
    }
    let run = parent
        .children()
        .filter(|node| node.tag_name().name() == name);
    Some(read_collection(field, run, depth))
}

/// Reads a list or a map from the elements of its items or its entries.
fn read_collection<'a, 'x: 'a>(
    typed: Typed,
    nodes: impl Iterator<Item = Node<'a, 'x>>,
    depth: usize,
) -> Value {
    if typed.kind() == Kind::List {
        return nodes.map(|node| read(typed.item(), node, depth)).collect();
    }
    let (key_name, value_name) = typed.entry_names();
    let mut map = Map::new();
    for entry in nodes {
        if let Some(key) = child(entry, key_name)
            && let Some(value) = child(entry, value_name)
        {
            map.insert(text(key), read(typed.item(), value, depth));
        }
    }
    map.into()
}

/// A value as an element called `name`, or as a run of them if it is flattened.
pub fn element(name: &str, typed: Typed, value: &Value) -> String {
    if typed.flattened() {
        return repeated(name, typed, value);
    }
    let mut attributes = namespace_attribute(typed);
    for given in present(typed, value) {
        if given.field.member.xml_attribute {
            let text = content(given.field, given.value);
            attributes += &format!(" {}=\"{text}\"", given.wire_name());
        }
    }
    format!("<{name}{attributes}>{}</{name}>", content(typed, value))
}

/// The `xmlns` attribute that the model gives an element, with its leading space, or nothing.
fn namespace_attribute(typed: Typed) -> String {
    let of_member = typed.member.xml_namespace.as_ref();
    match of_member.or(typed.shape.xml_namespace.as_ref()) {
        Some(Namespace::Full {
            uri,
            prefix: Some(prefix),
        }) => format!(" xmlns:{prefix}=\"{uri}\""),
        Some(Namespace::Full { uri, .. } | Namespace::Plain(uri)) => format!(" xmlns=\"{uri}\""),
        None => String::new(),
    }
}

/// What goes between a value's tags.
pub fn content(typed: Typed, value: &Value) -> String {
    if value.is_null() {
        return String::new();
    }
    match typed.kind() {
        Kind::Structure => {
            let mut elements = String::new();
            for Present { name, field, value } in present(typed, value) {
                if !field.member.xml_attribute {
                    elements += &element(field.element_name(name), field, value);
                }
            }
            elements
        }
        Kind::List => repeated(typed.item().wire_name("member"), typed, value),
        Kind::Map => repeated("entry", typed, value),
        _ => escape(&scalar::write(typed, value, TimeFormat::Iso8601)),
    }
}

/// One element called `name` for each item of a list, or for each entry of a map.
fn repeated(name: &str, typed: Typed, value: &Value) -> String {
    let mut elements = String::new();
    // A value is a list or a map, so only one of the two loops writes anything.
    for item in items(value) {
        elements += &element(name, typed.item(), item);
    }
    let (key_name, value_name) = typed.entry_names();
    for (key, item) in entries(value) {
        let key = escape(key);
        let item = element(value_name, typed.item(), item);
        elements += &format!("<{name}><{key_name}>{key}</{key_name}>{item}</{name}>");
    }
    elements
}

/// The `xmlns` attribute of a service's envelopes, with its leading space.
pub fn service_namespace(metadata: &Metadata) -> String {
    metadata
        .xml_namespace
        .as_ref()
        .map(|uri| format!(" xmlns=\"{uri}\""))
        .unwrap_or_default()
}

/// Escapes text for XML. A carriage return is escaped too, since parsers would turn it into a line feed. The control
/// characters that XML cannot write become U+FFFD.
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
