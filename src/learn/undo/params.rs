//! Turns the parameters of a call about one object into a template that works for any object of the same create
//! operation.
//!
//! A *template* has placeholders in place of values. A `KeyPart` is a value that the create's request or response (its
//! *exchange*) also holds, and its `source` is the expression that picks the value from there. `life` is the calls from
//! the object's create up to its delete. A *plain* value is a number or one of an enum's choices. A *revision* is a
//! value such as an ETag, which changes with each write and must be read just before it is used.

use serde_json::{Map, Value};

use super::kinds::root;
use super::log::{LoggedCall, latest_reads};
use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{Call, Direction};
use crate::catalog::is_revision;
use crate::learn::key::{KeyPart, in_exchange};
use crate::learn::path::{exact, last_name, nodes};
use crate::support::{plain_text, squashed, template};

/// A longer text is a document, and no part of a key.
const LONGEST_PART: usize = 512;

/// Makes the templates for the calls about one object, and gathers the parts of its key as they need them.
#[derive(Clone)]
pub(super) struct Templates<'a> {
    /// The calls from the create up to the delete.
    life: &'a [LoggedCall],
    /// The create's request and response.
    exchange: Value,
    account: &'a str,
    pub parts: Vec<KeyPart>,
    /// The names of the parts that distinguish the object from others. An account's id, a region and an enum value do
    /// not.
    pub identifying: Vec<String>,
    /// The read that gave a value which changes with every write.
    pub revision: Option<&'a Call>,
}

/// A parameter of a call, or a member or an item inside one.
#[derive(Clone, Copy)]
struct Parameter<'p> {
    call: &'p Call,
    typed: Typed<'p>,
    name: &'p str,
    value: &'p Value,
    is_required: bool,
}

impl Parameter<'_> {
    /// Whether the value is a number or one of a few choices, which many objects may share.
    fn is_plain(&self) -> bool {
        self.value.is_number() || !self.typed.shape.choices.is_empty()
    }
}

/// Whether a part of a key is a member of the create's request, and so is known before the create is sent.
pub(super) fn is_from_request(part: &KeyPart) -> bool {
    part.source.starts_with("request")
}

impl<'a> Templates<'a> {
    pub fn new(life: &'a [LoggedCall], account: &'a str) -> Self {
        Self {
            life,
            exchange: life[0].exchange(),
            account,
            parts: Vec::new(),
            identifying: Vec::new(),
            revision: None,
        }
    }

    pub fn identifying_parts(&self) -> impl DoubleEndedIterator<Item = &KeyPart> {
        self.parts
            .iter()
            .filter(|part| self.identifying.contains(&part.name))
    }

    /// The template for a call's parameters. Returns `None` if the call needs a value that neither the create nor a
    /// read gives.
    pub fn of(&mut self, call: &Call) -> Option<Value> {
        let input = AwsOperation::of(call)?.shape(Direction::Input);
        // The whole request is treated as one required structure with no name.
        let mut params = self.of_parameter(Parameter {
            call,
            typed: input,
            name: "",
            value: &call.params_without_token(),
            is_required: true,
        })?;
        if call.operation.verb_and_noun().0 == "Delete" {
            // Turn on flags such as `SkipFinalSnapshot` and `ForceDelete`, since a sweep must leave no snapshot and not
            // wait.
            for (member, typed) in input.fields() {
                let name = squashed(member);
                let hurries = name.starts_with("skipfinal") || name.starts_with("force");
                if typed.kind() == Kind::Boolean && hurries {
                    params[member] = true.into();
                }
            }
        }
        Some(params)
    }

    /// The template for a value of any shape. `None` if the value cannot be worked out for another object.
    fn of_parameter(&mut self, parameter: Parameter<'_>) -> Option<Value> {
        match parameter.value {
            Value::Object(members) => self.of_structure(parameter, members),
            Value::Array(items) => {
                let mut templates = Vec::new();
                for value in items {
                    templates.push(self.of_parameter(Parameter {
                        typed: parameter.typed.item(),
                        value,
                        ..parameter
                    })?);
                }
                Some(templates.into())
            }
            Value::Bool(_) | Value::Null => Some(parameter.value.clone()),
            Value::Number(_) | Value::String(_) => self.of_scalar(parameter),
        }
    }

    /// The template for a structure. An optional member that has no template is left out. `None` if such a member is
    /// required, or may select the object of a read.
    fn of_structure(
        &mut self,
        structure: Parameter<'_>,
        members: &Map<String, Value>,
    ) -> Option<Value> {
        let mut kept = Map::new();
        for (name, value) in members {
            // A member such as `FinalDBSnapshotIdentifier` would make the delete leave a snapshot behind.
            if squashed(name).starts_with("final") {
                continue;
            }
            let member = Parameter {
                call: structure.call,
                typed: structure.typed.field(name)?,
                name,
                value,
                is_required: structure.typed.requires(name),
            };
            if let Some(template) = self.of_parameter(member) {
                kept.insert(name.clone(), template);
                continue;
            }
            // An optional filter or id may be all that says which object a read is about.
            let may_select = member.call.operation.is_read() && value != self.account;
            if member.is_required || may_select {
                return None;
            }
        }
        Some(kept.into())
    }

    /// The template for a text or a number: a part of the key, a value from a read, or the value itself. `None` if the
    /// value cannot be worked out, or should be left out.
    fn of_scalar(&mut self, parameter: Parameter<'_>) -> Option<Value> {
        let value = parameter.value;
        // The sandbox's account id would be wrong on AWS, so an optional one is left out.
        if value == self.account && !parameter.is_required {
            return None;
        }
        if is_revision(parameter.name) {
            return self.read_anew(parameter);
        }
        // An optional number could equal one in the create by chance, so it never becomes a part of the key.
        if (parameter.is_required || !value.is_number())
            && let Some(source) = self.source_in_create(parameter)
        {
            return Some(self.add_part(parameter, source).into());
        }
        if value.is_number() && squashed(parameter.name).contains("version") {
            return self.read_anew(parameter);
        }
        if parameter.is_plain() {
            return Some(template::literal(value));
        }
        if parameter.call.operation.is_read() && self.is_constant(value.as_str()?) {
            return Some(template::literal(value));
        }
        // The read that has the value becomes the entry's `revision`, even if the parameter is then left out.
        let placeholder = self.read_anew(parameter);
        if parameter.is_required {
            placeholder
        } else {
            None
        }
    }

    /// The expression for a parameter's value in the create. The request comes before the response. Within each, a
    /// member of the same name comes first, since a parent may have its child's name. `None` if the create lacks the
    /// value, or the value is too long for a key. A plain value counts only under the same name.
    fn source_in_create(&self, parameter: Parameter<'_>) -> Option<String> {
        if plain_text(parameter.value).len() > LONGEST_PART {
            return None;
        }
        let mut sources = Vec::new();
        for (path, value) in nodes(&self.exchange) {
            if value == parameter.value && root(last_name(&path)) == root(parameter.name) {
                sources.push(exact(&path));
            }
        }
        if let Some(text) = parameter.value.as_str()
            && !text.is_empty()
            && !parameter.is_plain()
        {
            sources.extend(in_exchange(&self.exchange, text));
        }
        sources
            .into_iter()
            .min_by_key(|source| !source.contains("request."))
    }

    /// Makes a parameter a part of the key, unless the key has it already. Returns the part's placeholder.
    fn add_part(&mut self, parameter: Parameter<'_>, source: String) -> String {
        let part = KeyPart {
            name: format!("{}{}", squashed(parameter.name), self.parts.len() + 1),
            value: plain_text(parameter.value),
            source,
        };
        for known in &self.parts {
            if known.source == part.source || (known.value == part.value && !is_from_request(&part))
            {
                return known.placeholder();
            }
        }
        if parameter.typed.shape.choices.is_empty()
            && part.value != self.account
            && part.value != self.life[0].call.region
        {
            self.identifying.push(part.name.clone());
        }
        let placeholder = part.placeholder();
        self.parts.push(part);
        placeholder
    }

    /// Whether a read's parameter would be this same text on any run, as a filter's name would. Such a text has no
    /// digits, and no write sent it.
    fn is_constant(&self, text: &str) -> bool {
        let is_word = text
            .chars()
            .all(|letter| letter.is_ascii_alphabetic() || "-_.:/".contains(letter));
        let was_written = self
            .life
            .iter()
            .any(|logged| logged.is_write() && logged.sent(text));
        is_word && !was_written
    }

    /// The placeholder for a value of a write that must be read anew each time. The latest read that has the value
    /// becomes the entry's `revision`, of which there can be only one. `None` for a read's parameter, or if no usable
    /// read has the value.
    fn read_anew(&mut self, parameter: Parameter<'_>) -> Option<Value> {
        if parameter.call.operation.is_read() {
            return None;
        }
        for (read, output) in latest_reads(self.life) {
            if let Some(chosen) = self.revision
                && chosen.operation.call() != read.operation.call()
            {
                continue;
            }
            if let Some(path) = path_in_response(parameter, output) {
                self.revision = Some(read);
                return Some(format!("{{{{ value.{path} }}}}").into());
            }
        }
        None
    }
}

/// The expression for a parameter's value in a response. A number counts only under a name that is alike.
fn path_in_response(parameter: Parameter<'_>, response: &Value) -> Option<String> {
    let wanted_name = squashed(parameter.name);
    for (path, value) in nodes(response) {
        if value != parameter.value && !is_same_second(value, parameter.value) {
            continue;
        }
        let name = squashed(last_name(&path));
        let is_named_alike = wanted_name.ends_with(&name) || name.ends_with(&wanted_name);
        if parameter.value.is_string() || is_named_alike {
            return Some(exact(&path));
        }
    }
    None
}

/// Whether two values are times within the same second. A provider may give a time back with its fraction cut off.
fn is_same_second(time: &Value, other: &Value) -> bool {
    second(time).is_some() && second(time) == second(other)
}

fn second(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_second())
}
