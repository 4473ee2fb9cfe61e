//! Looks for the value of a resource's attribute in a message, which is a request or a response. An API often has other
//! names for things than its provider has.
//!
//! A `path` here is an attribute's name, followed by the keys and indexes within it.
//!
//! A *stem* is a name in a normalised spelling, by which an attribute is matched with an API's member. A *scalar* is
//! one text, number or boolean of a message.

use serde_json::Value;

use crate::model::canonical;
use crate::support::{has_word, leaves, members, plain_text};
use crate::vocabulary::stem;

/// The shortest text that is recognised without its attribute's name. A shorter text could be in a message by chance.
const SHORTEST_DISTINCTIVE: usize = 6;

/// How clearly a message holds an attribute's value. A greater sighting is a clearer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    None,
    /// The value is there under another name, and is unusual enough to be the attribute's.
    Elsewhere,
    /// The value is there under the attribute's own name.
    Named,
}

/// One text, number or boolean of a message.
pub struct Scalar<'a> {
    /// The stems of the names on the way to the value.
    pub names: Vec<String>,
    pub value: &'a Value,
}

impl Scalar<'_> {
    /// The stem of the value's own name.
    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// Whether the value stands under an attribute's name. `wanted` has the stems of that attribute's path.
    fn is_at(&self, wanted: &[String]) -> bool {
        let is_on_the_way = |key: &String| self.names.iter().any(|name| name.contains(key));
        self.names.last() == wanted.last() && wanted.iter().all(is_on_the_way)
    }
}

/// Every scalar of a message, with the names that lead to it. In a pair such as `{"Key": "env", "Value": "dev"}`, the
/// value is named by the key, so that a list of pairs reads like a map.
pub fn scalars(message: &Value) -> Vec<Scalar<'_>> {
    let mut found = Vec::new();
    collect_scalars(message, &mut Vec::new(), &mut found);
    found
}

/// Adds the scalars in `value` to `found`. `names` are the stems of the names that lead to `value`.
fn collect_scalars<'a>(value: &'a Value, names: &mut Vec<String>, found: &mut Vec<Scalar<'a>>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect_scalars(item, names, found);
            }
        }
        Value::Object(members) => {
            let key_member = members.iter().find(|(name, _)| stem(name).ends_with("key"));
            let pair_key = key_member.and_then(|(_, key)| key.as_str());
            for (name, member) in members {
                match pair_key {
                    Some(key) if stem(name).ends_with("value") => names.push(stem(key)),
                    _ => names.push(stem(name)),
                }
                collect_scalars(member, names, found);
                names.pop();
            }
        }
        _ => found.push(Scalar {
            names: names.clone(),
            value,
        }),
    }
}

/// Whether a key of a path is a position in a list.
pub fn is_index(key: &str) -> bool {
    key.parse::<usize>().is_ok()
}

/// The stems of a path's names, without its indexes.
pub fn stems(path: &[String]) -> Vec<String> {
    path.iter()
        .filter(|key| !is_index(key))
        .map(|key| stem(key))
        .collect()
}

/// Searches a message for `value`, and says whether it is there under the name of the attribute at `path`, under
/// another name, or not at all. Values are compared in their canonical form.
pub fn look_for(path: &[String], value: &Value, message: &Value) -> Sighting {
    let wanted_names = stems(path);
    let wanted_value = canonical(value);
    let mut best = Sighting::None;
    for scalar in scalars(message) {
        if canonical(scalar.value) != wanted_value {
            continue;
        }
        if scalar.is_at(&wanted_names) {
            return Sighting::Named;
        }
        if plain_text(value).len() >= SHORTEST_DISTINCTIVE {
            best = Sighting::Elsewhere;
        }
    }
    best
}

/// Works as `look_for` does, but returns `Sighting::None` for an empty value, since messages leave empty values out.
pub fn sighting(path: &[String], value: &Value, message: &Value) -> Sighting {
    if canonical(value).is_null() {
        return Sighting::None;
    }
    look_for(path, value, message)
}

/// Whether a message has the last name of a path, as the name of a member or as a value.
pub fn mentions(path: &[String], message: &Value) -> bool {
    let Some(wanted) = stems(path).pop() else {
        return false;
    };
    scalars(message)
        .iter()
        .any(|scalar| scalar.names.contains(&wanted) || stem(&plain_text(scalar.value)) == wanted)
}

/// Whether a message has a member of this name, even an empty one.
pub fn has_member(name: &str, message: &Value) -> bool {
    let wanted = stem(name);
    members(message)
        .iter()
        .any(|(path, _)| path.last().is_some_and(|own| stem(own) == wanted))
}

/// Whether a message has this value under any name. A JSON patch may have it as the last segment of a path.
pub fn holds(text: &str, message: &Value) -> bool {
    let segment = format!("/{}", text.replace('/', "~1"));
    scalars(message).iter().any(|scalar| {
        let own = plain_text(scalar.value);
        own.eq_ignore_ascii_case(text) || scalar.name() == "path" && own.ends_with(&segment)
    })
}

/// Whether `text` is a word within any value of a message, as when a provider joins several values into one. Always
/// false for a text that is short enough to be there by chance.
pub fn holds_within(text: &str, message: &Value) -> bool {
    let is_distinctive = text.len() >= SHORTEST_DISTINCTIVE;
    is_distinctive && leaves(message).iter().any(|own| has_word(own, text))
}
