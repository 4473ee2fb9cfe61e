//! Requests of the query and EC2 protocols: a tree flattened into dotted form fields.

use std::collections::BTreeMap;

use serde_json::Value;

use super::message::{MAX_DEPTH, Pairs, entries, items, present};
use super::scalar;
use crate::api::aws::model::{Kind, Protocol, TimeFormat, Typed};

pub const CONTENT_TYPE: &str = "application/x-www-form-urlencoded; charset=utf-8";

fn field_name(protocol: Protocol, name: &str, field: Typed) -> String {
    if protocol != Protocol::Ec2 {
        return field.element_name(name).to_owned();
    }
    field.member.query_name.clone().unwrap_or_else(|| {
        let mut letters = field.wire_name(name).chars();
        letters
            .next()
            .map(|first| first.to_ascii_uppercase())
            .into_iter()
            .chain(letters)
            .collect()
    })
}

/// The path segment, such as `member` or `entry`, that comes before the index of an item, if any.
fn wrapper(protocol: Protocol, typed: Typed<'_>) -> Option<&str> {
    let name = if typed.kind() == Kind::Map {
        "entry"
    } else {
        typed.item().wire_name("member")
    };
    (protocol != Protocol::Ec2 && !typed.flattened()).then_some(name)
}

pub fn encode(protocol: Protocol, typed: Typed, value: &Value, path: &str, form: &mut Pairs) {
    let numbered = |index: usize| match wrapper(protocol, typed) {
        Some(wrapper) => format!("{path}.{wrapper}.{}", index + 1),
        None => format!("{path}.{}", index + 1),
    };
    match typed.kind() {
        Kind::Structure => {
            let dot = if path.is_empty() { "" } else { "." };
            for (name, field, value) in present(typed, value) {
                let path = format!("{path}{dot}{}", field_name(protocol, name, field));
                encode(protocol, field, value, &path, form);
            }
        }
        Kind::List => {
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
                form.push((format!("{}.{key_name}", numbered(index)), key.clone()));
                encode(
                    protocol,
                    typed.item(),
                    item,
                    &format!("{}.{value_name}", numbered(index)),
                    form,
                );
            }
        }
        _ => form.push((
            path.to_owned(),
            scalar::write(typed, value, TimeFormat::Iso8601),
        )),
    }
}

#[derive(Default)]
struct Node<'a> {
    text: &'a str,
    children: BTreeMap<&'a str, Node<'a>>,
}

pub fn decode(protocol: Protocol, typed: Typed, form: &[(String, String)]) -> Value {
    let mut root = Node::default();
    for (path, text) in form {
        let steps = path.splitn(MAX_DEPTH, '.');
        steps
            .fold(&mut root, |node, step| {
                node.children.entry(step).or_default()
            })
            .text = text;
    }
    root.read(protocol, typed)
}

impl Node<'_> {
    fn read(&self, protocol: Protocol, typed: Typed) -> Value {
        let read_item = |node: &Node| node.read(protocol, typed.item());
        match typed.kind() {
            Kind::Structure => typed
                .fields()
                .filter_map(|(name, field)| {
                    let path = field_name(protocol, name, field);
                    let node = path
                        .split('.')
                        .try_fold(self, |node, step| node.children.get(step))?;
                    Some((name, node.read(protocol, field))).filter(|(_, value)| !value.is_null())
                })
                .collect(),
            Kind::List => self.numbered(protocol, typed).map(read_item).collect(),
            Kind::Map => {
                let (key, value) = typed.entry_names();
                let entry = |node: &Node| {
                    let value = read_item(node.children.get(value)?);
                    Some((node.children.get(key)?.text.to_owned(), value))
                };
                self.numbered(protocol, typed).filter_map(entry).collect()
            }
            _ => scalar::read(typed, self.text),
        }
    }

    fn numbered(&self, protocol: Protocol, typed: Typed) -> impl Iterator<Item = &Self> {
        let parent = wrapper(protocol, typed)
            .and_then(|name| self.children.get(name))
            .unwrap_or(self);
        let items = parent
            .children
            .iter()
            .filter_map(|(step, node)| Some((step.parse::<u32>().ok()?, node)));
        items.collect::<BTreeMap<_, _>>().into_values()
    }
}
