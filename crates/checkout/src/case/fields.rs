//! Takes values of the expected type out of the library's structs. A value that is unknown gives its gap as the error.

use std::rc::Rc;

use crate::go::{Fields, Halt, Origin, Term, Value};
use crate::library::{PATTERN, state};

/// One of the library's structs, such as a `TestStep`.
pub(super) struct Record {
    fields: Fields,
    pub origin: Origin,
}

/// The error for a value that is not `wanted`.
pub(super) fn unsuitable(value: &Value, wanted: &str, origin: &Origin) -> Halt {
    Halt::Gap(value.gap_or(format!("a value that is not {wanted}"), origin))
}

impl Record {
    pub fn of(value: &Value, origin: &Origin) -> Result<Self, Halt> {
        match value.pointee().plain() {
            Value::Struct(own) => Ok(Self {
                fields: own.fields.clone(),
                origin: own.origin.clone(),
            }),
            other => Err(unsuitable(other, "a struct", origin)),
        }
    }

    /// A field's value. `None` if the field is left out, or has the zero value of its type.
    pub fn get(&self, field: &str) -> Option<&Value> {
        let is_zero = |value: &Value| {
            matches!(value.plain(), Value::Nil | Value::Bool(false)) || value.text() == Some("")
        };
        self.fields.get(field).filter(|value| !is_zero(value))
    }

    pub fn flag(&self, field: &str) -> Result<bool, Halt> {
        let Some(value) = self.get(field) else {
            return Ok(false);
        };
        let flag = value.boolean();
        flag.ok_or_else(|| unsuitable(value, "true or false", &self.origin))
    }

    pub fn text(&self, field: &str) -> Result<Option<&str>, Halt> {
        let value = self.get(field);
        value.map(|value| text_of(value, &self.origin)).transpose()
    }

    pub fn list(&self, field: &str) -> Result<&[Value], Halt> {
        let Some(value) = self.get(field) else {
            return Ok(&[]);
        };
        let items = value.items();
        items.ok_or_else(|| unsuitable(value, "a list", &self.origin))
    }
}

pub(super) fn text_of<'v>(value: &'v Value, origin: &Origin) -> Result<&'v str, Halt> {
    value
        .text()
        .ok_or_else(|| unsuitable(value, "a text", origin))
}

pub(super) fn term_of<'v>(value: &'v Value, origin: &Origin) -> Result<&'v Rc<Term>, Halt> {
    match value.plain() {
        Value::Term(term) => Ok(term),
        other => Err(unsuitable(other, "one of the library's", origin)),
    }
}

/// The keys and values of a map whose keys are texts.
pub(super) fn entries_of(value: &Value, origin: &Origin) -> Result<Vec<(String, Value)>, Halt> {
    let entries = match value.plain() {
        // An empty literal of one of the library's map types looks like a struct.
        Value::Struct(own) if own.fields.is_empty() => Vec::new(),
        _ => value
            .entries()
            .ok_or_else(|| unsuitable(value, "a map", origin))?,
    };
    let entries = entries.into_iter();
    entries
        .map(|(key, value)| Ok((text_of(&key, origin)?.to_owned(), value)))
        .collect()
}

pub(super) fn address_of(name: &Value, origin: &Origin) -> Result<String, Halt> {
    let address = state::address(text_of(name, origin)?);
    address.ok_or_else(|| unsuitable(name, "a resource's address", origin))
}

/// The pattern of a compiled regular expression, in the syntax of a suite.
pub(super) fn pattern_of(value: &Value, origin: &Origin) -> Result<String, Halt> {
    let term = term_of(value, origin)?;
    let (PATTERN, [pattern]) = (&*term.name, &term.arguments[..]) else {
        return Err(unsuitable(value, "a regular expression", origin));
    };
    Ok(crate::go::patterns::translated(text_of(pattern, origin)?))
}
