//! Turns the parameters of a call about one object into a template that does for any that the same create makes.

use serde_json::{Map, Value};

use super::log::Seen;
use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{Call, Direction};
use crate::backend::aws::rules::stem;
use crate::catalog::infer::path::{exact, last_name, nodes};
use crate::catalog::infer::{KeyPart, in_exchange, is_revision};
use crate::support::{leaves, plain_text, squashed, template};

/// A longer text is a document, and no part of a key.
const LONGEST_PART: usize = 512;

#[derive(Clone)]
pub(super) struct Templates<'a> {
    /// The calls from the create up to the delete.
    life: &'a [Seen],
    exchange: Value,
    account: &'a str,
    pub parts: Vec<KeyPart>,
    /// The names of the parts that tell the object from others, as an account's id or one of a few choices does not.
    pub identifying: Vec<String>,
    /// The read that gave a value which changes with every write.
    pub revision: Option<&'a Call>,
}

impl<'a> Templates<'a> {
    pub fn new(life: &'a [Seen], account: &'a str) -> Self {
        Self {
            life,
            exchange: life[0].exchange(),
            account,
            parts: Vec::new(),
            identifying: Vec::new(),
            revision: None,
        }
    }

    pub fn identity(&self) -> impl DoubleEndedIterator<Item = &KeyPart> {
        self.parts
            .iter()
            .filter(|part| self.identifying.contains(&part.name))
    }

    /// `None` if the call needs a value that neither the create nor a read gives.
    pub fn of(&mut self, call: &Call) -> Option<Value> {
        let input = AwsOperation::of(call)?.shape(Direction::Input);
        let mut params = self.value(call, input, "", &call.params_without_token(), true)?;
        // A sweep keeps nothing, and waits for nothing.
        for (member, typed) in input
            .fields()
            .filter(|_| call.operation.verb_and_noun().0 == "Delete")
        {
            if typed.kind() == Kind::Boolean
                && ["skipfinal", "force"]
                    .iter()
                    .any(|start| squashed(member).starts_with(start))
            {
                params[member] = true.into();
            }
        }
        Some(params)
    }

    fn value(
        &mut self,
        call: &Call,
        typed: Typed<'_>,
        member: &str,
        value: &Value,
        is_required: bool,
    ) -> Option<Value> {
        match value {
            Value::Object(members) => {
                let mut kept = Map::new();
                for (name, value) in members
                    .iter()
                    .filter(|(name, _)| !squashed(name).starts_with("final"))
                {
                    match self.value(call, typed.field(name)?, name, value, typed.requires(name)) {
                        Some(value) => drop(kept.insert(name.clone(), value)),
                        // An optional filter or id may be all that says which object a call is about.
                        None if typed.requires(name)
                            || call.operation.is_read() && value != self.account =>
                        {
                            return None;
                        }
                        None => {}
                    }
                }
                Some(kept.into())
            }
            Value::Array(items) => items
                .iter()
                .map(|item| self.value(call, typed.item(), member, item, is_required))
                .collect(),
            Value::Bool(_) | Value::Null => Some(value.clone()),
            _ if value == self.account && !is_required => None,
            _ if is_revision(member) => self.revised(call, member, value),
            _ => {
                let is_plain = value.is_number() || !typed.shape.choices.is_empty();
                let source = self
                    .source(member, value, is_plain)
                    .filter(|_| is_required || !value.is_number());
                match source {
                    Some(source) => {
                        Some(self.part(member, value, source, typed.shape.choices.is_empty()))
                    }
                    None if value.is_number() && squashed(member).contains("version") => {
                        self.revised(call, member, value)
                    }
                    None if is_plain
                        || call.operation.is_read() && self.is_constant(value.as_str()?) =>
                    {
                        Some(template::literal(value))
                    }
                    None => self.revised(call, member, value).filter(|_| is_required),
                }
            }
        }
    }

    /// Where the create has the value. A member of the same name comes first, since a parent may have its child's name.
    fn source(&self, member: &str, value: &Value, is_plain: bool) -> Option<String> {
        let all = nodes(&self.exchange);
        let same = all
            .iter()
            .filter(|(path, it)| *it == value && stem(last_name(path)) == stem(member))
            .map(|(path, _)| exact(path));
        let text = value.as_str().filter(|text| !is_plain && !text.is_empty());
        let anywhere = text.and_then(|text| in_exchange(&self.exchange, text));
        let is_requested = |source: &String| source.contains("request.");
        let found = same
            .chain(anywhere)
            .min_by_key(|source| !is_requested(source));
        found.filter(|_| plain_text(value).len() <= LONGEST_PART)
    }

    fn part(&mut self, member: &str, value: &Value, source: String, identifies: bool) -> Value {
        let text = plain_text(value);
        let is_same = |part: &&KeyPart| {
            part.source == source || part.value == text && !source.starts_with("request")
        };
        if let Some(part) = self.parts.iter().find(is_same) {
            return part.placeholder().into();
        }
        let part = KeyPart {
            name: format!("{}{}", squashed(member), self.parts.len() + 1),
            value: text,
            source,
        };
        self.identifying.extend(
            (identifies && part.value != self.account && part.value != self.life[0].call.region)
                .then(|| part.name.clone()),
        );
        self.parts.push(part.clone());
        part.placeholder().into()
    }

    /// Whether a read would have this text on any run, as it has the name of a filter.
    fn is_constant(&self, text: &str) -> bool {
        let is_word = text
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "-_.:/".contains(c));
        is_word
            && !self.life.iter().any(|seen| {
                !seen.call.operation.is_read() && leaves(&seen.call.params).contains(&text)
            })
    }

    /// The placeholder for a value that the latest read to have it must give anew.
    fn revised(&mut self, call: &Call, member: &str, value: &Value) -> Option<Value> {
        let reads = self
            .life
            .iter()
            .rev()
            .flat_map(Seen::reads)
            .filter(|_| !call.operation.is_read());
        let holds = |(read, output): (&'a Call, &Value)| {
            let is_alike = |name: &str| {
                value.is_string()
                    || squashed(member).ends_with(&squashed(name))
                    || squashed(name).ends_with(&squashed(member))
            };
            let (path, _) = nodes(output).into_iter().find(|(path, it)| {
                (*it == value || second(it).is_some_and(|it| second(value) == Some(it)))
                    && is_alike(last_name(path))
            })?;
            Some((read, exact(&path)))
        };
        let (read, path) = reads.filter_map(holds).find(|(read, _)| {
            self.revision
                .is_none_or(|it| it.operation.call() == read.operation.call())
        })?;
        self.revision = Some(read);
        Some(format!("{{{{ value.{path} }}}}").into())
    }
}

/// A provider may give a time back with its fraction cut off.
fn second(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_second())
}
