//! Holds a finished answer to its shape, and gives it the values that `corrections.yaml` has for that shape.

use std::collections::HashSet;

use serde_json::Value;

use super::corrections::{self, Section};
use super::fit::is_scalar;
use super::invent;
use super::request::Request;
use crate::api::aws::{Kind, Typed, coerce};

pub(super) struct Mender<'a> {
    pub request: &'a Request<'a>,
    /// The name of every member that a write of this account has held, at any depth.
    pub sent: &'a HashSet<String>,
    /// The answer is the emulator's, so a row only fills a gap in it.
    pub is_emulated: bool,
}

impl Mender<'_> {
    pub fn mend(&self, typed: Typed<'_>, value: &mut Value) {
        match (typed.kind(), value) {
            (Kind::List, Value::Array(items)) => items
                .iter_mut()
                .for_each(|item| self.mend(typed.item(), item)),
            (Kind::Map, Value::Object(entries)) => entries
                .values_mut()
                .for_each(|item| self.mend(typed.item(), item)),
            (Kind::Structure, Value::Object(members)) if !typed.shape.document => {
                for (name, field) in typed.fields() {
                    members
                        .get_mut(name)
                        .into_iter()
                        .for_each(|member| self.mend(field, member));
                    let is_unfit = members
                        .get(name)
                        .is_some_and(|member| self.is_unfit(name, field, member));
                    if is_unfit && !typed.requires(name) {
                        members.shift_remove(name);
                    } else if is_unfit && is_scalar(field) {
                        members.insert(name.into(), invent::plain(field, 0));
                    }
                    let is_open = members.get(name).is_none_or(Value::is_null)
                        || !self.is_emulated && !self.sent.contains(name);
                    let key = || format!("{}.{name}", typed.member.shape);
                    let row = corrections::find_in(Section::Values, self.request.service(), key)
                        .filter(|_| is_open);
                    members.extend(row.map(|value| (name.into(), value.clone())));
                }
            }
            _ => {}
        }
    }

    /// moto writes some values in a type that SDKs refuse, and in JSON an empty structure for one that it lacks.
    fn is_unfit(&self, name: &str, field: Typed<'_>, value: &Value) -> bool {
        match field.kind() {
            _ if !self.is_emulated
                || !self.request.operation.speaks_json()
                || field.shape.document
                || value.is_null() =>
            {
                false
            }
            Kind::Structure => {
                let is_empty = value
                    .as_object()
                    .is_some_and(|members| members.values().all(Value::is_null));
                is_empty && !field.shape.members.is_empty() && !self.sent.contains(name)
            }
            Kind::Boolean | Kind::Integer | Kind::Float | Kind::Timestamp => {
                coerce(field.kind(), value).is_none()
            }
            Kind::List | Kind::Map | Kind::Blob | Kind::String => false,
        }
    }
}

/// Adds the name of each member in a value, at any depth.
pub(super) fn note_names(value: &Value, names: &mut HashSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| note_names(item, names)),
        Value::Object(members) => {
            names.extend(members.keys().cloned());
            members
                .values()
                .for_each(|member| note_names(member, names));
        }
        _ => {}
    }
}
