//! Fits a loosely written value to its shape, so that encoders meet only what they expect.
//!
//! The result is in *canonical form*: each scalar has its shape's type, and structures have no null members. A `Typed`
//! is a shape with the member that refers to it. A *document* is free-form JSON. A *template* is a set of parameters
//! that still has `{{ placeholders }}`.

use std::borrow::Borrow;

use serde_json::{Map, Value, json};

use super::model::{Kind, Typed};
use super::operation::AwsOperation;
use super::wire::{MAX_DEPTH, scalar};
use crate::api::error::{NameError, ParamError, did_you_mean};
use crate::api::operation::{ApiOperation, Direction};
use crate::support::{nearest, plain_text};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Parameters whose `{{ placeholders }}` are yet to be filled in.
    Template,
    Request,
    /// Services and emulators leave out required members, so a response may too.
    Response,
}

impl AwsOperation {
    /// Checks that the operation's input or output can hold a value at `path`. The step into a list may be an index, a
    /// `*`, or left out. Any path is allowed below a document, or below a string, which may hold JSON.
    pub(super) fn check_member_path(
        &self,
        side: Direction,
        path: &[&str],
    ) -> Result<(), NameError> {
        let mut typed = self.shape(side);
        let mut depth = 0;
        while let Some(&step) = path.get(depth) {
            let lacks = |hint| {
                let owner = self.describe(side, &path[..depth]);
                NameError {
                    message: format!("{owner} has no member `{step}`"),
                    hint,
                }
            };
            match typed.kind() {
                Kind::String | Kind::Blob => break,
                Kind::Structure if typed.shape.document => break,
                Kind::Structure => {
                    typed = typed
                        .field(step)
                        .ok_or_else(|| lacks(suggest(typed, step)))?
                }
                Kind::Map => typed = typed.item(),
                Kind::List => {
                    typed = typed.item();
                    // The path left out the index, so the same step is tried again on the list's item.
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

    /// How an error message names the member at `path`, or the whole message if the path is empty.
    fn describe<S: Borrow<str>>(&self, side: Direction, path: &[S]) -> String {
        match (path, side) {
            ([], Direction::Input) => format!("the request of {}", self.call()),
            ([], Direction::Output) => format!("the answer to {}", self.call()),
            _ => format!("`{}`", path.join(".")),
        }
    }

    /// Checks a value against the operation's input or output, and returns it in canonical form. Null becomes `{}`.
    pub(super) fn conform(&self, purpose: Purpose, value: &Value) -> Result<Value, ParamError> {
        let side = if purpose == Purpose::Response {
            Direction::Output
        } else {
            Direction::Input
        };
        let value = if value.is_null() { &json!({}) } else { value };
        Coercer {
            operation: self,
            purpose,
            side,
            path: Vec::new(),
        }
        .fit(self.shape(side), value)
    }
}

/// Walks a value and its shape together, and keeps the path for error messages.
struct Coercer<'a> {
    operation: &'a AwsOperation,
    purpose: Purpose,
    side: Direction,
    path: Vec<String>,
}

impl Coercer<'_> {
    /// Converts a value to the canonical form of its shape, or says why it does not fit. In a template, a string with
    /// placeholders is left as it is.
    fn fit(&mut self, typed: Typed, value: &Value) -> Result<Value, ParamError> {
        if self.path.len() > MAX_DEPTH {
            return Err(self.error("is nested too deeply", None));
        }
        let template = match self.purpose {
            Purpose::Template => value.as_str(),
            Purpose::Request | Purpose::Response => None,
        };
        match (typed.kind(), value) {
            (_, Value::Null) => Ok(Value::Null),
            _ if typed.shape.document => Ok(value.clone()),
            (Kind::Structure, Value::Object(entries)) => self.structure(typed, entries),
            (Kind::Map, Value::Object(entries)) => entries
                .iter()
                .map(|(key, item)| Ok((key, self.child(key, typed.item(), item)?)))
                .collect(),
            (Kind::List, Value::Array(items)) => {
                let items = items.iter().enumerate();
                items
                    .map(|(index, item)| self.child(&index.to_string(), typed.item(), item))
                    .collect()
            }
            // A string that is one placeholder becomes that value, whatever its kind.
            _ if template.is_some_and(is_one_placeholder) => Ok(value.clone()),
            (Kind::Structure | Kind::Map | Kind::List, _) => Err(self.mistyped(typed.kind())),
            _ if template.is_some_and(|text| text.contains("{{")) => Ok(value.clone()),
            (kind, _) => scalar::coerce(kind, value).ok_or_else(|| self.mistyped(kind)),
        }
    }

    /// Converts a member or an item, with `step` added to the path that errors report.
    fn child(&mut self, step: &str, typed: Typed, value: &Value) -> Result<Value, ParamError> {
        self.path.push(step.to_owned());
        let fitted = self.fit(typed, value)?;
        self.path.pop();
        Ok(fitted)
    }

    /// Converts each member of a structure, and drops the nulls. Fails on an unknown member, or on a missing required
    /// one.
    fn structure(
        &mut self,
        typed: Typed,
        entries: &Map<String, Value>,
    ) -> Result<Value, ParamError> {
        if let Some(name) = entries.keys().find(|name| typed.field(name).is_none()) {
            let mut error = self.error(&format!("has no member `{name}`"), suggest(typed, name));
            error.path.push(name.clone());
            return Err(error);
        }
        let mut fitted = Map::new();
        for (name, field) in typed.fields() {
            // A member that is the whole raw body is taken as text, and need not be base64.
            let is_body = self.path.is_empty()
                && typed.shape.payload.as_deref() == Some(name)
                && field.is_raw();
            let Some(value) = entries.get(name).filter(|value| !value.is_null()) else {
                if self.needs(typed, name) {
                    return Err(self.error(&format!("needs `{name}`"), None));
                }
                continue;
            };
            let value = if is_body {
                plain_text(value).into()
            } else {
                self.child(name, field, value)?
            };
            fitted.insert(name.into(), value);
        }
        Ok(fitted.into())
    }

    /// Whether a missing member is an error. An idempotency token may be missing, since it is filled in later.
    fn needs(&self, typed: Typed, name: &str) -> bool {
        self.purpose != Purpose::Response
            && typed.requires(name)
            && !(self.path.is_empty() && self.operation.token() == Some(name))
    }

    /// The error which says that the current value must be of this kind.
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
        let subject = self.operation.describe(self.side, &self.path);
        ParamError {
            path: self.path.clone(),
            message: format!("{subject} {complaint}"),
            hint,
        }
    }
}

fn is_one_placeholder(text: &str) -> bool {
    text.strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"))
        .is_some_and(|name| !name.contains("}}"))
}

/// The hint for a member that `structure` lacks: the nearest name, or else all the names if they are few.
fn suggest(structure: Typed, name: &str) -> Option<String> {
    let names: Vec<_> = structure.fields().map(|(name, _)| name).collect();
    if let Some(meant) = nearest(name, &names) {
        return Some(did_you_mean(meant));
    }
    if names.is_empty() || names.len() > 12 {
        return None;
    }
    Some(format!("it has {}", names.join(", ")))
}
