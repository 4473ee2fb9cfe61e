//! Repairs a finished response so that it fits its shape, and adds the values that `corrections.yaml` gives.
//!
//! A member is *unfit* if SDKs would refuse its value. To *mend* is to remove or replace such members, and to *correct*
//! is to apply a value from `corrections.yaml`.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::corrections::{self, Section};
use super::invent;
use super::names::stem;
use super::request::Request;
use super::shapes::is_scalar;
use crate::api::aws::{Kind, Typed, coerce};

pub(super) struct Mender<'a> {
    pub request: &'a Request<'a>,
    /// The name of every member that a write of this account has held, at any depth.
    pub sent: &'a HashSet<String>,
    /// The response is the emulator's.
    pub is_emulated: bool,
}

impl Mender<'_> {
    /// Repairs a value and everything in it: drops or replaces members that SDKs would refuse, and applies the values
    /// from `corrections.yaml`.
    pub fn mend(&self, typed: Typed<'_>, value: &mut Value) {
        match (typed.kind(), value) {
            (Kind::List, Value::Array(items)) => {
                for item in items {
                    self.mend(typed.item(), item);
                }
            }
            (Kind::Map, Value::Object(entries)) => {
                for item in entries.values_mut() {
                    self.mend(typed.item(), item);
                }
            }
            (Kind::Structure, Value::Object(members)) if !typed.shape.document => {
                for (name, field) in typed.fields() {
                    self.mend_member(name, field, typed.requires(name), members);
                    self.correct_member(typed, name, members);
                }
            }
            _ => {}
        }
    }

    /// Mends what a member holds. A member that SDKs would still refuse is removed, or replaced if it is required.
    fn mend_member(
        &self,
        name: &str,
        field: Typed<'_>,
        is_required: bool,
        members: &mut Map<String, Value>,
    ) {
        let Some(value) = members.get_mut(name) else {
            return;
        };
        self.mend(field, value);
        if !self.is_unfit(name, field, value) {
            return;
        }
        if !is_required {
            members.shift_remove(name);
        } else if is_scalar(field) {
            *value = invent::plain(field, 0);
        }
    }

    /// Gives a member the value that `corrections.yaml` has for it, unless a write has given it one. A default only
    /// fills a gap in the emulator's response, but a value that the emulator is known to make up is replaced.
    fn correct_member(&self, structure: Typed<'_>, name: &str, members: &mut Map<String, Value>) {
        let has_value = members.get(name).is_some_and(|value| !value.is_null());
        if has_value && self.sent.contains(name) {
            return;
        }
        let section = if has_value && self.is_emulated {
            Section::MadeUp
        } else {
            Section::Values
        };
        let row = corrections::find_in(section, self.request.service(), || {
            format!("{}.{name}", structure.member.shape)
        });
        let Some(value) = row else {
            return;
        };
        if value.is_null() {
            members.shift_remove(name);
        } else {
            members.insert(name.into(), value.clone());
        }
    }

    /// Whether the emulator has given a member a value that it cannot have.
    ///
    /// moto writes some of JSON's values in a type that SDKs refuse, and an empty structure for one that it lacks. In
    /// XML, AWS too gives some empty structures, so there only a setting that no write has sent counts.
    fn is_unfit(&self, name: &str, field: Typed<'_>, value: &Value) -> bool {
        if !self.is_emulated || field.shape.document || value.is_null() {
            return false;
        }
        let is_json = self.request.operation.speaks_json();
        match field.kind() {
            Kind::Structure => {
                let is_empty = value
                    .as_object()
                    .is_some_and(|members| members.values().all(Value::is_null));
                is_empty
                    && !field.shape.members.is_empty()
                    && !self.sent.contains(name)
                    && (is_json || self.request.layout.is_ever_sent(&stem(name)))
            }
            Kind::Boolean | Kind::Integer | Kind::Float | Kind::Timestamp => {
                is_json && coerce(field.kind(), value).is_none()
            }
            Kind::List | Kind::Map | Kind::Blob | Kind::String => false,
        }
    }
}

/// Adds the name of each member in a value, at any depth.
pub(super) fn note_names(value: &Value, names: &mut HashSet<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                note_names(item, names);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                names.insert(name.clone());
                note_names(member, names);
            }
        }
        _ => {}
    }
}
