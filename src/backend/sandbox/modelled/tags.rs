//! Tags, which services write as a map or as a list of pairs.
//!
//! A *stem* is a member's name in lower case and singular, so that `Tags` is `tag`.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::names::stem;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::{items, members};
use crate::support::{leaves, plain_text};

pub(super) type Tags = IndexMap<String, String>;

/// The stem under which the tags of an object count as one member.
pub(super) const TAGS: &str = "tag";

/// Whether a member with this stem holds an object's tags.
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

/// `TAGS` for any of the stems under which services hold tags. Another stem is returned as it is.
pub(super) fn unify_name(member: &str) -> String {
    if is_tags(member) {
        TAGS.to_owned()
    } else {
        member.to_owned()
    }
}

/// The tags in a value, however deep they lie.
pub(super) fn read(value: &Value) -> Tags {
    match value {
        Value::Array(list) => list.iter().flat_map(read_item).collect(),
        Value::Object(map) if map.values().all(Value::is_string) => map
            .iter()
            .map(|(key, value)| (key.clone(), plain_text(value)))
            .collect(),
        Value::Object(structure) => structure.values().flat_map(read).collect(),
        _ => Tags::new(),
    }
}

/// The tags in one item of a list, which is a pair of a key and a value, or a structure that holds tags.
fn read_item(item: &Value) -> Tags {
    let Some(key) = part_of_pair(item, "key") else {
        return within(item);
    };
    let value = part_of_pair(item, "value").unwrap_or_default();
    Tags::from([(key, value)])
}

/// The text of the member whose name has this ending, as `TagKey` has `key`.
fn part_of_pair(pair: &Value, ending: &str) -> Option<String> {
    let (_, value) = members(pair).find(|(name, _)| stem(name).ends_with(ending))?;
    Some(plain_text(value))
}

/// The tags among the members of a request or a response.
pub(super) fn within(message: &Value) -> Tags {
    members(message)
        .filter(|(name, _)| is_tags(&stem(name)))
        .flat_map(|(_, value)| read(value))
        .collect()
}

/// The keys that a call removes. The call may list the keys alone, or whole tags.
pub(super) fn removed(params: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    for (name, list) in members(params) {
        if !stem(name).contains(TAGS) {
            continue;
        }
        if items(list).all(Value::is_string) {
            keys.extend(leaves(list).into_iter().map(str::to_owned));
        } else {
            keys.extend(read(list).into_keys());
        }
    }
    keys
}

/// Encodes tags in the given shape: a map, a list of pairs, or a structure around either. `None` if the shape cannot
/// hold tags.
pub(super) fn write(typed: Typed<'_>, tags: &Tags) -> Option<Value> {
    match typed.kind() {
        Kind::Map if typed.item().kind() == Kind::String => {
            let entries = tags.iter().map(|(key, value)| (key, value.as_str()));
            Some(entries.collect())
        }
        Kind::List => write_pairs(typed.item(), tags),
        Kind::Structure if typed.shape.members.len() == 1 => {
            let (name, field) = typed.fields().next()?;
            Some(json!({ name: write(field, tags)? }))
        }
        _ => None,
    }
}

/// The tags as a list of pairs. `None` unless a pair has texts for its key and value, and requires nothing else.
fn write_pairs(pair: Typed<'_>, tags: &Tags) -> Option<Value> {
    let (key_name, _) = pair
        .fields()
        .find(|(name, _)| stem(name).ends_with("key"))?;
    let (value_name, _) = pair
        .fields()
        .find(|(name, _)| stem(name).ends_with("value"))?;
    for (name, field) in pair.fields() {
        let fits = if name == key_name || name == value_name {
            field.kind() == Kind::String
        } else {
            !pair.requires(name)
        };
        if !fits {
            return None;
        }
    }
    let pairs = tags
        .iter()
        .map(|(key, value)| json!({ key_name: key, value_name: value }));
    Some(pairs.collect())
}
