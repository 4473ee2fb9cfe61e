//! Tags, which services write as a map or as a list of pairs.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::names::stem;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::{items, members};
use crate::support::{leaves, plain_text};

pub(super) type Tags = IndexMap<String, String>;

/// The stem under which the tags of an object count as one member.
pub(super) const TAGS: &str = "tag";

pub(super) fn is_tags(member: &str) -> bool {
    [
        "tag",
        "taglist",
        "tagslist",
        "tagset",
        "tagmap",
        "resourcetag",
        "tagspecification",
        "tagstoadd",
        "addtag",
    ]
    .contains(&member)
}

/// The tags in a value, however deep they lie.
pub(super) fn read(value: &Value) -> Tags {
    let part = |pair: &Value, name: &str| {
        members(pair)
            .find(|(own, _)| stem(own).ends_with(name))
            .map(|(_, it)| plain_text(it))
    };
    match value {
        Value::Array(all) => all
            .iter()
            .flat_map(|item| match part(item, "key") {
                Some(key) => Tags::from([(key, part(item, "value").unwrap_or_default())]),
                None => within(item),
            })
            .collect(),
        Value::Object(all) if all.values().all(Value::is_string) => all
            .iter()
            .map(|(key, value)| (key.clone(), plain_text(value)))
            .collect(),
        Value::Object(all) => all.values().flat_map(read).collect(),
        _ => Tags::new(),
    }
}

/// The tags among the members of a request or an answer.
pub(super) fn within(message: &Value) -> Tags {
    members(message)
        .filter(|(name, _)| is_tags(&stem(name)))
        .flat_map(|(_, value)| read(value))
        .collect()
}

/// The keys that a call removes.
pub(super) fn removed(params: &Value) -> Vec<String> {
    let lists = members(params)
        .filter(|(name, _)| stem(name).contains(TAGS))
        .map(|(_, list)| list);
    let keys = |list: &Value| match items(list).all(Value::is_string) {
        true => leaves(list)
            .into_iter()
            .map(Into::into)
            .collect::<Vec<String>>(),
        false => read(list).into_keys().collect(),
    };
    lists.flat_map(keys).collect()
}

/// The tags as this shape has them.
pub(super) fn write(typed: Typed<'_>, tags: &Tags) -> Option<Value> {
    match typed.kind() {
        Kind::Map if typed.item().kind() == Kind::String => Some(
            tags.iter()
                .map(|(key, value)| (key, value.as_str()))
                .collect(),
        ),
        Kind::List => {
            let member = |ending: &str| {
                typed
                    .item()
                    .fields()
                    .map(|(name, _)| name)
                    .find(|name| stem(name).ends_with(ending))
            };
            let (key_name, value_name) = member("key").zip(member("value"))?;
            let is_plain = typed.item().fields().all(|(name, field)| {
                if [key_name, value_name].contains(&name) {
                    field.kind() == Kind::String
                } else {
                    !typed.item().requires(name)
                }
            });
            is_plain.then(|| {
                tags.iter()
                    .map(|(key, value)| json!({ key_name: key, value_name: value }))
                    .collect()
            })
        }
        Kind::Structure => {
            let (name, field) = typed
                .fields()
                .next()
                .filter(|_| typed.shape.members.len() == 1)?;
            Some(json!({ name: write(field, tags)? }))
        }
        _ => None,
    }
}
