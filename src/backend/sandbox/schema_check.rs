//! Checks an object's properties against its CloudFormation schema, and words each violation as Cloud Control does.
//!
//! The check is lenient where the schema is not AWS's own or cannot be followed. It skips the conditions and formats
//! that cfn-lint has added, and any pattern that needs look-around. A `oneOf` is taken for an `anyOf`.

use std::fmt;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value};

use crate::api::aws::PropertySchema;
use crate::backend::json::{items, members};
use crate::support::plain_text;

/// Schemas that combine other schemas are followed no deeper than this, in case they refer to themselves.
const MOST_COMBINED: usize = 16;

/// One way in which a value breaks its schema. It never quotes the value, which may be a secret.
#[derive(Debug, PartialEq)]
pub(super) struct Violation {
    /// The names and list indexes that lead to the value.
    place: Vec<String>,
    complaint: String,
    /// The name of the member that the value lacks, if that is the complaint.
    missing: Option<String>,
}

impl Violation {
    /// Whether the violation is that a required property is missing at this path.
    pub fn is_lack_of(&self, path: &[String]) -> bool {
        let Some((name, parents)) = path.split_last() else {
            return false;
        };
        let is_same_step = |(step, taken): (&String, &String)| step == "*" || step == taken;
        self.missing.as_ref() == Some(name)
            && parents.len() == self.place.len()
            && parents.iter().zip(&self.place).all(is_same_step)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = self.place.iter().map(|step| format!("/{step}")).join("");
        write!(f, "#{place}: {}", self.complaint)
    }
}

pub(super) fn violations(schema: PropertySchema<'_>, value: &Value) -> Vec<Violation> {
    let mut check = Check::default();
    check.visit(schema, value);
    check.found
}

/// A schema's pattern in this crate's syntax. cfn-lint writes the end of a text as Python does.
pub(super) fn portable(pattern: &str) -> String {
    pattern.replace(r"\Z", r"\z")
}

/// Whether a pattern matches any part of a text. A pattern that cannot be compiled matches everything.
fn fits_pattern(pattern: &str, text: &str) -> bool {
    match Regex::new(&portable(pattern)) {
        Ok(pattern) => pattern.is_match(text),
        Err(_) => true,
    }
}

#[derive(Default)]
struct Check {
    place: Vec<String>,
    /// How many `allOf`, `anyOf` and `oneOf` the check is inside.
    combined: usize,
    found: Vec<Violation>,
}

impl Check {
    fn visit(&mut self, schema: PropertySchema<'_>, value: &Value) {
        let types = schema.types();
        if !types.is_empty() && !types.iter().any(|name| has_type(value, name)) {
            let expected = types.iter().map(|name| worded_type(name)).join(" or ");
            let found = worded_type(type_of(value));
            return self.complain(format!("expected type: {expected}, found: {found}"));
        }
        if let Some(choices) = schema.keyword("enum").as_array()
            && !choices.iter().any(|choice| is_same(choice, value))
        {
            self.complain("failed validation constraint for keyword [enum]".into());
        }
        match value {
            Value::Object(given) => self.object(schema, given),
            Value::Array(list) => self.list(schema, list),
            Value::String(text) => self.text(schema, text),
            Value::Number(number) => {
                let number = number.as_f64().unwrap_or_default();
                self.bounds(schema, number, "minimum", "maximum");
            }
            Value::Bool(_) | Value::Null => {}
        }
        if self.combined < MOST_COMBINED {
            self.combinations(schema, value);
        }
    }

    fn visit_part(&mut self, step: String, schema: PropertySchema<'_>, value: &Value) {
        self.place.push(step);
        self.visit(schema, value);
        self.place.pop();
    }

    fn object(&mut self, schema: PropertySchema<'_>, given: &Map<String, Value>) {
        for name in schema.required() {
            if !given.contains_key(name) {
                self.found.push(Violation {
                    place: self.place.clone(),
                    complaint: format!("required key [{name}] not found"),
                    missing: Some(name.to_owned()),
                });
            }
        }
        for (name, value) in given {
            match schema.member(name).or_else(|| entry_schema(schema, name)) {
                Some(member) => self.visit_part(name.clone(), member, value),
                None if schema.keyword("additionalProperties") == false => {
                    self.complain(format!("extraneous key [{name}] is not permitted"));
                }
                None => {}
            }
        }
    }

    fn list(&mut self, schema: PropertySchema<'_>, list: &[Value]) {
        self.bounds(schema, list.len() as f64, "minItems", "maxItems");
        if schema.keyword("uniqueItems") == true && !list.iter().all_unique() {
            self.complain("array items are not unique".into());
        }
        if let Some(item_schema) = schema.item() {
            for (index, item) in list.iter().enumerate() {
                self.visit_part(index.to_string(), item_schema, item);
            }
        }
    }

    fn text(&mut self, schema: PropertySchema<'_>, text: &str) {
        self.bounds(
            schema,
            text.chars().count() as f64,
            "minLength",
            "maxLength",
        );
        if let Some(pattern) = schema.keyword("pattern").as_str()
            && !fits_pattern(pattern, text)
        {
            self.complain("failed validation constraint for keyword [pattern]".into());
        }
    }

    /// Checks a number, a length or a count against the keywords for its least and its greatest value.
    fn bounds(&mut self, schema: PropertySchema<'_>, size: f64, least: &str, most: &str) {
        if schema
            .keyword(least)
            .as_f64()
            .is_some_and(|bound| size < bound)
        {
            self.complain(format!(
                "failed validation constraint for keyword [{least}]"
            ));
        }
        if schema
            .keyword(most)
            .as_f64()
            .is_some_and(|bound| size > bound)
        {
            self.complain(format!("failed validation constraint for keyword [{most}]"));
        }
    }

    fn combinations(&mut self, schema: PropertySchema<'_>, value: &Value) {
        self.combined += 1;
        for part in items(schema.keyword("allOf")) {
            self.visit(schema.at(part), value);
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(choices) = schema.keyword(keyword).as_array()
                && !choices
                    .iter()
                    .any(|choice| self.allows(schema.at(choice), value))
            {
                self.complain(format!(
                    "failed validation constraint for keyword [{keyword}]"
                ));
            }
        }
        self.combined -= 1;
    }

    /// Whether a value fits a schema. Nothing is recorded.
    fn allows(&self, schema: PropertySchema<'_>, value: &Value) -> bool {
        let mut trial = Self {
            combined: self.combined,
            ..Self::default()
        };
        trial.visit(schema, value);
        trial.found.is_empty()
    }

    fn complain(&mut self, complaint: String) {
        self.found.push(Violation {
            place: self.place.clone(),
            complaint,
            missing: None,
        });
    }
}

/// The schema of a map's entry, if the map allows the key.
fn entry_schema<'a>(map: PropertySchema<'a>, key: &str) -> Option<PropertySchema<'a>> {
    let mut patterns = members(map.keyword("patternProperties"));
    let (_, node) = patterns.find(|(pattern, _)| fits_pattern(pattern, key))?;
    Some(map.at(node))
}

fn is_same(first: &Value, second: &Value) -> bool {
    first == second || (first.is_number() && first.as_f64() == second.as_f64())
}

/// The name that JSON Schema has for a value's type.
fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "number" => value.is_number(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        _ => type_of(value) == name,
    }
}

/// The name that Cloud Control's errors have for one of JSON Schema's types.
fn worded_type(name: &str) -> &'static str {
    match name {
        "boolean" => "Boolean",
        "number" => "Number",
        "integer" => "Integer",
        "string" => "String",
        "array" => "JSONArray",
        "object" => "JSONObject",
        _ => "Null",
    }
}

/// Gives each scalar the type that its schema wants, where its text allows that. A stack does so with its template's
/// values, so that `"7"` will do for a number. Cloud Control does not.
pub(super) fn convert_scalars(schema: PropertySchema<'_>, value: &mut Value) {
    match value {
        Value::Object(given) => {
            for (name, member) in given {
                if let Some(inner) = schema.member(name).or_else(|| entry_schema(schema, name)) {
                    convert_scalars(inner, member);
                }
            }
        }
        Value::Array(list) => {
            if let Some(inner) = schema.item() {
                list.iter_mut()
                    .for_each(|item| convert_scalars(inner, item));
            }
        }
        Value::Null => {}
        scalar => {
            let fits = |value: &Value| schema.types().iter().any(|name| has_type(value, name));
            let text = plain_text(scalar);
            let forms = [Some(scalar.clone()), text.parse().ok(), Some(text.into())];
            if let Some(fitting) = forms.into_iter().flatten().find(fits) {
                *scalar = fitting;
            }
        }
    }
}
