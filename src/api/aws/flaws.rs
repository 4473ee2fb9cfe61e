//! Checks a response against its model. AWS keeps to its models, and an emulator may not.
//!
//! A *misfit* is a member that breaks the model, with a *complaint* that says how. A `Typed` is a shape with the member
//! that refers to it. A shape's *choices* are the values of its enum, and a *document* is free-form JSON.

use serde_json::Value;

use super::model::{Kind, Typed};
use super::wire::scalar;
use crate::api::operation::Misfit;

/// Every member of a response that has the wrong type, is none of its choices, or is required and missing.
pub fn misfits(typed: Typed, value: &Value) -> Vec<Misfit> {
    let mut search = Search::default();
    search.visit(typed, value);
    search.found
}

#[derive(Default)]
struct Search {
    path: Vec<String>,
    found: Vec<Misfit>,
}

impl Search {
    /// Records each misfit in a value and in the values inside it. Documents and event streams are not checked.
    fn visit(&mut self, typed: Typed, value: &Value) {
        if value.is_null() || typed.shape.document || typed.shape.eventstream {
            return;
        }
        match (typed.kind(), value) {
            (Kind::Structure, Value::Object(members)) => {
                for (name, field) in typed.fields() {
                    self.path.push(name.to_owned());
                    match members.get(name) {
                        None | Some(Value::Null) if typed.requires(name) => {
                            self.note("is required and missing")
                        }
                        Some(member) => self.visit(field, member),
                        None => {}
                    }
                    self.path.pop();
                }
            }
            (Kind::List, Value::Array(items)) => {
                for item in items {
                    self.visit(typed.item(), item);
                }
            }
            (Kind::Map, Value::Object(entries)) => {
                for item in entries.values() {
                    self.visit(typed.item(), item);
                }
            }
            // A blob that is a whole body is held as its text, so it need not be base64.
            (Kind::Blob, _) => {}
            (Kind::Structure | Kind::List | Kind::Map, _)
            | (_, Value::Array(_) | Value::Object(_)) => {
                self.note("has the wrong type");
            }
            (Kind::String, Value::String(text)) => {
                let choices = &typed.shape.choices;
                if !choices.is_empty() && !text.is_empty() && !choices.contains(text) {
                    self.note("is none of its choices");
                }
            }
            (kind, _) => {
                if scalar::coerce(kind, value).is_none() {
                    self.note("has the wrong type");
                }
            }
        }
    }

    /// Records a complaint about the current member, unless the same complaint is recorded already.
    fn note(&mut self, complaint: &'static str) {
        let misfit = Misfit {
            member: self.path.clone(),
            complaint,
        };
        if !self.found.contains(&misfit) {
            self.found.push(misfit);
        }
    }
}
