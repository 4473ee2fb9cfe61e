//! Fits a loosely written value to its shape, so that encoders meet only what they expect.

use serde_json::{Map, Value};

use super::model::{Kind, Typed};
use super::operation::AwsOperation;
use super::wire::{MAX_DEPTH, scalar};
use crate::api::error::{NameError, ParamError, did_you_mean};
use crate::api::operation::Direction;
use crate::support::nearest;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Parameters whose `{{ placeholders }}` are yet to be filled in.
    Template,
    Request,
    /// Services and emulators leave out required members, so an answer may too.
    Answer,
}

impl AwsOperation {
    /// Checks a path of members. A list is passed through implicitly, by index or by `*`. Anything may
    /// lie below a document, or below a string, which may hold JSON.
    pub fn check_path(&self, side: Direction, path: &[&str]) -> Result<(), NameError> {
        let mut typed = self.shape(side);
        let mut depth = 0;
        while let Some(&step) = path.get(depth) {
            let lacks = |hint| {
                let owner = match (depth, side) {
                    (0, Direction::Input) => format!("the request of {}", self.call()),
                    (0, Direction::Output) => format!("the answer to {}", self.call()),
                    _ => format!("`{}`", path[..depth].join(".")),
                };
                NameError { message: format!("{owner} has no member `{step}`"), hint }
            };
            match typed.kind() {
                Kind::String | Kind::Blob => break,
                Kind::Structure if typed.shape.document => break,
                Kind::Structure => {
                    typed = typed.field(step).ok_or_else(|| lacks(member_hint(typed, step)))?
                }
                Kind::Map => typed = typed.item(),
                Kind::List => {
                    typed = typed.item();
                    if step != "*" && step.parse::<usize>().is_err() {
                        continue;
                    }
                }
                _ => return Err(lacks(None)),
            }
            depth += 1;
        }
        Ok(())
    }

    /// The value in canonical form, always an object.
    pub(super) fn conform(&self, purpose: Purpose, value: &Value) -> Result<Value, ParamError> {
        let side = if purpose == Purpose::Answer { Direction::Output } else { Direction::Input };
        let empty = Value::Object(Map::new());
        let value = if value.is_null() { &empty } else { value };
        Fitter { operation: self, purpose, path: Vec::new() }.fit(self.shape(side), value)
    }
}

struct Fitter<'a> {
    operation: &'a AwsOperation,
    purpose: Purpose,
    path: Vec<String>,
}

impl Fitter<'_> {
    fn fit(&mut self, typed: Typed, value: &Value) -> Result<Value, ParamError> {
        if self.path.len() > MAX_DEPTH {
            return Err(self.error("is nested too deeply", None));
        }
        match (typed.kind(), value) {
            (_, Value::Null) => Ok(Value::Null),
            _ if typed.shape.document => Ok(value.clone()),
            (Kind::Structure, Value::Object(entries)) => self.structure(typed, entries),
            (Kind::Map, Value::Object(entries)) => {
                entries.iter().map(|(key, item)| Ok((key, self.child(key, typed.item(), item)?))).collect()
            }
            (Kind::List, Value::Array(items)) => (0..)
                .zip(items)
                .map(|(index, item): (usize, _)| self.child(&index.to_string(), typed.item(), item))
                .collect(),
            // A string that is one placeholder becomes that value, whatever its kind.
            (_, Value::String(text)) if self.purpose == Purpose::Template && is_one_placeholder(text) => {
                Ok(value.clone())
            }
            (Kind::Structure | Kind::Map | Kind::List, _) => Err(self.mistyped(typed.kind())),
            (_, Value::String(text)) if self.purpose == Purpose::Template && text.contains("{{") => {
                Ok(value.clone())
            }
            (kind, _) => scalar::coerce(kind, value).ok_or_else(|| self.mistyped(kind)),
        }
    }

    fn child(&mut self, step: &str, typed: Typed, value: &Value) -> Result<Value, ParamError> {
        self.path.push(step.to_owned());
        let fitted = self.fit(typed, value)?;
        self.path.pop();
        Ok(fitted)
    }

    fn structure(&mut self, typed: Typed, entries: &Map<String, Value>) -> Result<Value, ParamError> {
        if let Some(name) = entries.keys().find(|name| typed.field(name).is_none()) {
            let mut error = self.error(&format!("has no member `{name}`"), member_hint(typed, name));
            error.path.push(name.clone());
            return Err(error);
        }
        let mut fitted = Map::new();
        for (name, field) in typed.fields() {
            let is_body =
                self.path.is_empty() && typed.shape.payload.as_deref() == Some(name) && field.is_raw();
            match entries.get(name).filter(|value| !value.is_null()) {
                Some(value) if is_body => fitted.insert(name.into(), scalar::plain(value).into()),
                Some(value) => fitted.insert(name.into(), self.child(name, field, value)?),
                None if self.needs(typed, name) => return Err(self.error(&format!("needs `{name}`"), None)),
                None => None,
            };
        }
        Ok(fitted.into())
    }

    fn needs(&self, typed: Typed, name: &str) -> bool {
        self.purpose != Purpose::Answer
            && typed.shape.required.iter().any(|required| required == name)
            && !(self.path.is_empty() && self.operation.token() == Some(name))
    }

    fn mistyped(&self, kind: Kind) -> ParamError {
        let expected = match kind {
            Kind::Structure | Kind::Map => "a map",
            Kind::List => "a list",
            Kind::Boolean => "true or false",
            Kind::Integer => "a whole number",
            Kind::Float => "a number",
            Kind::Timestamp => "a time, such as 2030-01-31T12:00:00Z",
            Kind::Blob => "base64",
            Kind::String => "a string",
        };
        self.error(&format!("must be {expected}"), None)
    }

    fn error(&self, complaint: &str, hint: Option<String>) -> ParamError {
        let subject = match (self.path.is_empty(), self.purpose) {
            (true, Purpose::Answer) => format!("the answer to {}", self.operation.call()),
            (true, _) => format!("the request of {}", self.operation.call()),
            (false, _) => format!("`{}`", self.path.join(".")),
        };
        ParamError { path: self.path.clone(), message: format!("{subject} {complaint}"), hint }
    }
}

fn is_one_placeholder(text: &str) -> bool {
    text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).is_some_and(|name| !name.contains("}}"))
}

/// Help for someone who asked `structure` for a member that it lacks.
fn member_hint(structure: Typed, name: &str) -> Option<String> {
    let names: Vec<_> = structure.fields().map(|(name, _)| name).collect();
    nearest(name, &names)
        .map(did_you_mean)
        .or_else(|| (1..=12).contains(&names.len()).then(|| format!("it has {}", names.join(", "))))
}
