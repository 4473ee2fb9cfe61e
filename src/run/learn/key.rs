//! The parts of an object's key, and where state and the calls hold them.

use serde_json::{Value, json};

use super::life::Life;
use crate::catalog::infer::path::{exact, last_name, nodes, through_lists};
use crate::catalog::infer::{KeyPart, in_exchange, is_revision};
use crate::run::trace::TracedCall;
use crate::support::{leaves, squashed};

/// Providers join the parts of an id with one of these.
const SEPARATORS: [char; 5] = ['|', ',', ':', '/', '_'];

/// A text of this length is not in both a call and the state by chance.
pub(super) const DISTINCTIVE: usize = 8;

/// `{ request, answer }` of a call, as a catalog entry's `created` sees it.
pub(super) fn exchange(call: &TracedCall) -> Value {
    json!({ "request": call.params(), "answer": call.seen.output() })
}

impl Life<'_> {
    /// Adds the values of a call that are the resource's own and that its state holds.
    pub fn add_parts(&self, params: &Value, parts: &mut Vec<KeyPart>) {
        for (path, value) in nodes(params) {
            let member = squashed(last_name(&path));
            let is_new =
                |text: &&str| self.varies(text) && parts.iter().all(|part| part.value != *text);
            let text = value
                .as_str()
                .filter(is_new)
                .filter(|_| !is_revision(&member));
            let Some((text, (name, in_state))) =
                text.and_then(|text| Some((text, self.in_state(text, &member)?)))
            else {
                continue;
            };
            let is_taken = parts.iter().any(|part| part.name == name);
            let name = if is_taken {
                format!("{name}{}", parts.len() + 1)
            } else {
                name
            };
            parts.push(KeyPart {
                name,
                value: text.into(),
                source: in_state,
            });
        }
    }

    /// Whether a text could be another for another resource, or on another run.
    fn varies(&self, text: &str) -> bool {
        let trace = self.trace;
        // A client may add the same query to every call, such as its data centre.
        let is_setting = |write: &TracedCall| {
            leaves(&write.params()["query"]).contains(&text)
                && !leaves(&self.resource.attributes).contains(&text)
        };
        !text.is_empty()
            && (text.contains(&trace.prefix)
                || text.contains(&trace.account)
                || trace.resources.iter().any(|it| it.attributes["id"] == text)
                || leaves(&self.resource.attributes).iter().any(|own| {
                    own.len() >= DISTINCTIVE && text.to_lowercase().contains(&own.to_lowercase())
                })
                || self.writes.iter().any(|write| {
                    in_exchange(&exchange(write), text).is_some() && !is_setting(write)
                }))
    }

    /// A name for the part, and its expression. An attribute that is named as the parameter is comes first.
    fn in_state(&self, text: &str, member: &str) -> Option<(String, String)> {
        let attributes = &self.resource.attributes;
        let rank = |name: &&String| {
            (
                *name == "id" || !member.ends_with(&squashed(name)),
                *name != "id",
            )
        };
        if let Some(name) = self.resource.attributes_with(text).min_by_key(rank) {
            return Some((name.clone(), name.clone()));
        }
        let segment = |(name, separator): (&str, char)| {
            let at = attributes[name]
                .as_str()?
                .split(separator)
                .position(|segment| segment == text)?;
            Some(format!("split({name}, '{separator}')[{at}]"))
        };
        let nested = || {
            nodes(attributes)
                .iter()
                .find(|(_, value)| *value == text)
                .map(|(path, _)| exact(path))
        };
        let within = |name| {
            SEPARATORS
                .iter()
                .find_map(|separator| segment((name, *separator)))
        };
        let name = if member.starts_with(char::is_alphabetic) {
            member
        } else {
            "part"
        };
        Some((
            name.into(),
            within("id").or_else(nested).or_else(|| within("arn"))?,
        ))
    }

    /// The parameters with a placeholder for each part. `None` if another value in them would not do for every resource.
    pub fn template(&self, call: &TracedCall, parts: &[KeyPart]) -> Option<Value> {
        let params = call.seen.call.params_without_token();
        let is_known =
            |text: &str| !self.varies(text) || parts.iter().any(|part| part.value == text);
        let has_number = !call.seen.call.operation.is_read()
            && nodes(&params)
                .iter()
                .any(|(path, it)| it.is_number() && through_lists(path) > 0);
        (!has_number && leaves(&params).into_iter().all(is_known))
            .then(|| with_placeholders(&params, parts))
    }
}

fn with_placeholders(value: &Value, parts: &[KeyPart]) -> Value {
    match (value, parts.iter().find(|part| *value == part.value)) {
        (Value::Array(items), _) => items
            .iter()
            .map(|item| with_placeholders(item, parts))
            .collect(),
        (Value::Object(members), _) => members
            .iter()
            .map(|(name, it)| (name, with_placeholders(it, parts)))
            .collect(),
        (_, Some(part)) => part.placeholder().into(),
        (_, None) => value.clone(),
    }
}
