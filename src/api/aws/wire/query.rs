//! Requests of the query and EC2 protocols: a tree flattened into dotted form fields.
//!
//! A `Typed` is a shape of the API model with the member that refers to it. In `Tags.member.1.Key`, `member` is the
//! *wrapper*, and items are numbered from 1. A *flattened* list or map has no wrapper.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::message::{MAX_DEPTH, Pairs, Present, entries, items, present};
use super::scalar;
use crate::api::aws::model::{Kind, Protocol, TimeFormat, Typed};

pub const CONTENT_TYPE: &str = "application/x-www-form-urlencoded; charset=utf-8";

/// A member's name in a form. EC2 uses the name that the member has in XML, with a capital.
fn field_name(protocol: Protocol, name: &str, field: Typed) -> String {
    if protocol != Protocol::Ec2 {
        return field.element_name(name).to_owned();
    }
    if let Some(query_name) = &field.member.query_name {
        return query_name.clone();
    }
    let mut name = field.wire_name(name).to_owned();
    if let Some(first_letter) = name.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    name
}

/// The path segment, such as `member` or `entry`, that comes before the index of an item, if any.
fn wrapper(protocol: Protocol, typed: Typed<'_>) -> Option<&str> {
    if protocol == Protocol::Ec2 || typed.flattened() {
        return None;
    }
    if typed.kind() == Kind::Map {
        return Some("entry");
    }
    Some(typed.item().wire_name("member"))
}

/// Adds the fields of a value to a form. `path` is the dotted name of the value, and is empty at the top.
pub fn encode(protocol: Protocol, typed: Typed, value: &Value, path: &str, form: &mut Pairs) {
    let numbered = |index: usize| match wrapper(protocol, typed) {
        Some(wrapper) => format!("{path}.{wrapper}.{}", index + 1),
        None => format!("{path}.{}", index + 1),
    };
    match typed.kind() {
        Kind::Structure => {
            let dot = if path.is_empty() { "" } else { "." };
            for Present { name, field, value } in present(typed, value) {
                let path = format!("{path}{dot}{}", field_name(protocol, name, field));
                encode(protocol, field, value, &path, form);
            }
        }
        Kind::List => {
            // The query protocol writes an empty list as its name with no value. EC2 leaves it out.
            if protocol == Protocol::Query && items(value).next().is_none() {
                form.push((path.to_owned(), String::new()));
            }
            for (index, item) in items(value).enumerate() {
                encode(protocol, typed.item(), item, &numbered(index), form);
            }
        }
        Kind::Map => {
            let (key_name, value_name) = typed.entry_names();
            for (index, (key, item)) in entries(value).enumerate() {
                let entry = numbered(index);
                form.push((format!("{entry}.{key_name}"), key.clone()));
                let value_path = format!("{entry}.{value_name}");
                encode(protocol, typed.item(), item, &value_path, form);
            }
        }
        _ => form.push((
            path.to_owned(),
            scalar::write(typed, value, TimeFormat::Iso8601),
        )),
    }
}

/// A form's fields as a tree, with one level for each step of their dotted names.
#[derive(Default)]
struct Node<'a> {
    text: &'a str,
    children: BTreeMap<&'a str, Node<'a>>,
}

/// Rebuilds a value of the given shape from a form's dotted fields, such as `Tags.member.1.Key`.
pub fn decode(protocol: Protocol, typed: Typed, form: &[(String, String)]) -> Value {
    let mut root = Node::default();
    for (path, text) in form {
        let mut node = &mut root;
        for step in path.splitn(MAX_DEPTH, '.') {
            node = node.children.entry(step).or_default();
        }
        node.text = text;
    }
    root.read(protocol, typed)
}

impl Node<'_> {
    fn read(&self, protocol: Protocol, typed: Typed) -> Value {
        match typed.kind() {
            Kind::Structure => self.read_structure(protocol, typed),
            Kind::List => {
                let items = self.numbered(protocol, typed);
                items
                    .map(|item| item.read(protocol, typed.item()))
                    .collect()
            }
            Kind::Map => self.read_map(protocol, typed),
            _ => scalar::read(typed, self.text),
        }
    }

    fn read_structure(&self, protocol: Protocol, typed: Typed) -> Value {
        let mut members = Map::new();
        for (name, field) in typed.fields() {
            let Some(node) = self.descendant(&field_name(protocol, name, field)) else {
                continue;
            };
            let value = node.read(protocol, field);
            if !value.is_null() {
                members.insert(name.into(), value);
            }
        }
        members.into()
    }

    fn read_map(&self, protocol: Protocol, typed: Typed) -> Value {
        let (key_name, value_name) = typed.entry_names();
        let mut map = Map::new();
        for entry in self.numbered(protocol, typed) {
            if let Some(key) = entry.children.get(key_name)
                && let Some(value) = entry.children.get(value_name)
            {
                map.insert(key.text.into(), value.read(protocol, typed.item()));
            }
        }
        map.into()
    }

    fn descendant(&self, dotted_path: &str) -> Option<&Self> {
        let mut node = self;
        for step in dotted_path.split('.') {
            node = node.children.get(step)?;
        }
        Some(node)
    }

    /// The items of a list, or the entries of a map, in the order of their numbers.
    fn numbered(&self, protocol: Protocol, typed: Typed) -> impl Iterator<Item = &Self> {
        let parent = wrapper(protocol, typed)
            .and_then(|name| self.children.get(name))
            .unwrap_or(self);
        let mut by_number = BTreeMap::new();
        for (step, node) in &parent.children {
            if let Ok(number) = step.parse::<u32>() {
                by_number.insert(number, node);
            }
        }
        by_number.into_values()
    }
}
