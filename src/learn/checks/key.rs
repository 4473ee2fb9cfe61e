//! Finds the key of a resource's object among the values that its calls and its state have in common.
//!
//! A `Life` is one resource with its calls in a fault-free run, and `trace` is that whole run. A `KeyPart` is one value
//! of the key, with a name and a `source`, which is the JMESPath expression that picks the value from state. A
//! *template* is a call's parameters with a placeholder, such as `{{ name }}`, in place of each part.

use serde_json::Value;

use super::life::Life;
use crate::api::Call;
use crate::catalog::is_revision;
use crate::learn::key::{KeyPart, in_exchange};
use crate::learn::path::{exact, is_in_list, last_name, nodes};
use crate::model::Resource;
use crate::support::{leaves, squashed};

/// Providers join the parts of an id with one of these.
const SEPARATORS: [char; 5] = ['|', ',', ':', '/', '_'];

/// A text of this length is not in both a call and the state by chance.
const DISTINCTIVE: usize = 8;

impl Life<'_> {
    /// Adds a key part for each string in `params` that may differ between resources and that this resource's state
    /// holds.
    pub fn add_parts(&self, params: &Value, parts: &mut Vec<KeyPart>) {
        for (path, value) in nodes(params) {
            let Some(text) = value.as_str() else {
                continue;
            };
            let member = squashed(last_name(&path));
            let is_known = parts.iter().any(|part| part.value == text);
            if is_known || is_revision(&member) || !self.varies(text) {
                continue;
            }
            let Some(mut part) = self.part_in_state(text, &member) else {
                continue;
            };
            // Placeholders need distinct names, so a repeated name gets a number.
            if parts.iter().any(|other| other.name == part.name) {
                part.name = format!("{}{}", part.name, parts.len() + 1);
            }
            parts.push(part);
        }
    }

    /// Whether a text could be different for another resource, or on another run. That is so if the text has the case's
    /// prefix or account, is some resource's id, contains a value of this resource's state, or is in one of this
    /// resource's writes.
    fn varies(&self, text: &str) -> bool {
        if text.is_empty() {
            return false;
        }
        let trace = self.trace;
        let has_this_id = |resource: &Resource| resource.attributes["id"] == text;
        text.contains(&trace.prefix)
            || text.contains(&trace.account)
            || trace.resources.iter().any(has_this_id)
            || self.quotes_attribute(text)
            || self.is_in_own_write(text)
    }

    /// Whether a text contains a distinctive value of the resource's state, in any case of letters.
    fn quotes_attribute(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        leaves(&self.resource.attributes)
            .iter()
            .any(|value| value.len() >= DISTINCTIVE && text.contains(&value.to_lowercase()))
    }

    /// Whether the request or the response of one of the resource's writes holds this text.
    fn is_in_own_write(&self, text: &str) -> bool {
        let is_in_state = leaves(&self.resource.attributes).contains(&text);
        self.writes.iter().any(|write| {
            // A client may add the same query to every call, such as its data centre.
            let is_client_setting =
                !is_in_state && leaves(&write.params()["query"]).contains(&text);
            !is_client_setting && in_exchange(&write.exchange(), text).is_some()
        })
    }

    /// The part for the text of a parameter, with the expression that picks it from state. `member` is the parameter's
    /// name. `None` if the text is not an attribute, a nested value, or a segment of `id` or `arn`.
    fn part_in_state(&self, text: &str, member: &str) -> Option<KeyPart> {
        if let Some(attribute) = self.attribute_with(text, member) {
            return Some(KeyPart {
                name: attribute.clone(),
                value: text.into(),
                source: attribute,
            });
        }
        let source = self
            .segment_of("id", text)
            .or_else(|| self.nested_attribute_with(text))
            .or_else(|| self.segment_of("arn", text))?;
        let name = if member.starts_with(char::is_alphabetic) {
            member
        } else {
            "part"
        };
        Some(KeyPart {
            name: name.into(),
            value: text.into(),
            source,
        })
    }

    /// The name of an attribute that holds a text. An attribute that is named like the parameter `member` is preferred,
    /// and then `id`.
    fn attribute_with(&self, text: &str, member: &str) -> Option<String> {
        let best = self.resource.attributes_with(text).min_by_key(|name| {
            let is_id = *name == "id";
            let is_named_alike = !is_id && member.ends_with(&squashed(name));
            (!is_named_alike, !is_id)
        });
        best.cloned()
    }

    fn nested_attribute_with(&self, text: &str) -> Option<String> {
        let all = nodes(&self.resource.attributes);
        let (path, _) = all.iter().find(|(_, value)| *value == text)?;
        Some(exact(path))
    }

    /// The expression for a text that is one of the segments of an attribute.
    fn segment_of(&self, attribute: &str, text: &str) -> Option<String> {
        let whole = self.resource.attributes[attribute].as_str()?;
        for separator in SEPARATORS {
            if let Some(index) = whole.split(separator).position(|segment| segment == text) {
                return Some(format!("split({attribute}, '{separator}')[{index}]"));
            }
        }
        None
    }

    /// A call's parameters with a placeholder for each part of the key. Returns `None` if some other parameter may
    /// differ from one resource to the next. A number inside a list of a write counts as such a parameter.
    pub fn template(&self, call: &Call, parts: &[KeyPart]) -> Option<Value> {
        let params = call.params_without_token();
        let has_number_in_list = nodes(&params)
            .iter()
            .any(|(path, value)| value.is_number() && is_in_list(path));
        if has_number_in_list && !call.operation.is_read() {
            return None;
        }
        for text in leaves(&params) {
            if self.varies(text) && parts.iter().all(|part| part.value != text) {
                return None;
            }
        }
        Some(with_placeholders(&params, parts))
    }
}

/// A copy of `value` in which each string that equals a part of the key is replaced by that part's placeholder.
fn with_placeholders(value: &Value, parts: &[KeyPart]) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| with_placeholders(item, parts))
            .collect(),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (name, with_placeholders(member, parts)))
            .collect(),
        _ => match parts.iter().find(|part| *value == part.value) {
            Some(part) => part.placeholder().into(),
            None => value.clone(),
        },
    }
}
