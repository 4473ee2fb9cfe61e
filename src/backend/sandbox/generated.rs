//! Fills in the properties that a service would give an object: its defaults, its identifier and its read-only values.

use rand::RngExt;
use serde_json::{Map, Value};

use super::modelled::invent;
use super::property_paths::{for_each_parent, remove_at, values_at};
use super::schema_check::{portable, violations};
use super::seeded::{now, random, uuid};
use crate::api::aws::{PropertySchema, ResourceSchema};
use crate::backend::json::items;
use crate::support::{kebab, plain_text};

/// A read-only property with one of these words in its name is there only when something has gone wrong.
const TROUBLE: [&str; 4] = ["Fail", "Error", "Reason", "Message"];
const TIME_ENDINGS: [&str; 4] = ["Time", "At", "Date", "Timestamp"];
const ACCOUNT_ENDINGS: [&str; 4] = ["AccountId", "Account", "OwnerId", "Owner"];
/// A read-only structure is filled no deeper than this, since it may contain itself.
const MAX_DEPTH: usize = 3;

/// Gives each missing member that has a default its default, in this value and in every value inside it. A default
/// that breaks its own schema is left out.
pub(super) fn fill_defaults(schema: PropertySchema<'_>, value: &mut Value) {
    match value {
        Value::Object(given) => {
            for (name, member) in schema.members() {
                if let Some(value) = given.get_mut(name) {
                    fill_defaults(member, value);
                } else if let Some(default) = member.default()
                    && violations(member, default).is_empty()
                {
                    given.insert(name.to_owned(), default.clone());
                }
            }
        }
        Value::Array(list) => {
            if let Some(item_schema) = schema.item() {
                list.iter_mut()
                    .for_each(|item| fill_defaults(item_schema, item));
            }
        }
        _ => {}
    }
}

/// An object's identifier, which is its parts with a bar between them. `None` if the object lacks a part.
pub(super) fn identifier(schema: &ResourceSchema, model: &Value) -> Option<String> {
    let mut parts = Vec::new();
    for path in &schema.primary_identifier {
        parts.push(plain_text(values_at(model, path).first()?));
    }
    Some(parts.join("|"))
}

pub(super) fn without_write_only(schema: &ResourceSchema, mut model: Value) -> Value {
    for path in &schema.write_only {
        remove_at(&mut model, path);
    }
    model
}

/// Makes up the values of one object.
pub(super) struct Generator<'a> {
    pub schema: &'a ResourceSchema,
    pub account: &'a str,
    pub region: &'a str,
}

impl Generator<'_> {
    /// Adds each part of the identifier and each read-only property that the object lacks. A nested read-only property
    /// is added only where its parent is there.
    pub fn fill(&self, model: &mut Value) {
        let tail = self.arn_tail(model);
        for path in &self.schema.primary_identifier {
            let (Some(property), Some(name)) = (self.schema.property(path), path.last()) else {
                continue;
            };
            if let Some(place) = place_for(model, path)
                && place.is_null()
            {
                *place = self.identifier_part(name, property, &tail);
            }
        }
        // An ARN that is not itself the identifier ends with the identifier.
        let tail = match identifier(self.schema, model) {
            Some(id) if !id.contains("arn:") => id.replace('|', "/"),
            _ => tail,
        };
        for path in &self.schema.read_only {
            let Some(property) = self.schema.property(path) else {
                continue;
            };
            for_each_parent(model, path, &mut |parent, name| {
                if !parent.contains_key(name)
                    && let Some(value) = self.value(name, property, &tail, 0)
                {
                    parent.insert(name.to_owned(), value);
                }
            });
        }
    }

    /// What follows the kind of object in an ARN: the object's name if it has one, and a random text.
    fn arn_tail(&self, model: &Value) -> String {
        let random = invent::text_fitting(None, 1, usize::MAX);
        match own_name(self.schema, model) {
            Some(name) => format!("{name}-{random}"),
            None => random,
        }
    }

    fn identifier_part(&self, name: &str, property: PropertySchema<'_>, tail: &str) -> Value {
        if matches!(property.types()[..], ["integer" | "number"]) {
            return random().random_range(1..i32::MAX).into();
        }
        self.text(name, property, tail).into()
    }

    /// A value for a read-only property. `None` for one that a healthy object would not have.
    fn value(
        &self,
        name: &str,
        property: PropertySchema<'_>,
        tail: &str,
        depth: usize,
    ) -> Option<Value> {
        if TROUBLE.iter().any(|word| name.contains(word)) {
            return None;
        }
        match *property.types().first()? {
            "string" => Some(self.text(name, property, tail).into()),
            "boolean" => Some(false.into()),
            "integer" | "number" => {
                let least = property.keyword("minimum").as_f64().unwrap_or_default();
                Some((least.max(0.0).ceil() as i64).into())
            }
            "array" => Some(Value::Array(Vec::new())),
            "object" if depth < MAX_DEPTH => {
                let mut made = Map::new();
                for (name, member) in property.members() {
                    if let Some(value) = self.value(name, member, tail, depth + 1) {
                        made.insert(name.to_owned(), value);
                    }
                }
                Some(made.into())
            }
            _ => None,
        }
    }

    /// The first text that the property's name suggests and its schema allows, or else one drawn from its pattern.
    fn text(&self, name: &str, property: PropertySchema<'_>, tail: &str) -> String {
        let choices: Vec<_> = items(property.keyword("enum"))
            .filter_map(Value::as_str)
            .collect();
        if let Some(choice) = invent::ready_choice(&choices) {
            return choice.to_owned();
        }
        for text in self.suggested(name, property, tail) {
            if violations(property, &text.as_str().into()).is_empty() {
                return text;
            }
        }
        let pattern = property.keyword("pattern").as_str().map(portable);
        let length = |keyword| {
            property
                .keyword(keyword)
                .as_u64()
                .map(|length| length as usize)
        };
        let shortest = length("minLength").unwrap_or(1);
        let longest = length("maxLength").unwrap_or(usize::MAX);
        invent::text_fitting(pattern.as_deref(), shortest, longest)
    }

    /// The texts that a property of this name usually has, the likeliest first.
    fn suggested(&self, name: &str, property: PropertySchema<'_>, tail: &str) -> Vec<String> {
        let has_ending = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        if has_ending(&["Arn", "ARN"]) {
            return self.arns(tail);
        }
        if property.keyword("format") == "date-time" || has_ending(&TIME_ENDINGS) {
            return vec![now()];
        }
        if has_ending(&ACCOUNT_ENDINGS) {
            return vec![self.account.to_owned()];
        }
        if has_ending(&["Region"]) {
            return vec![self.region.to_owned()];
        }
        if has_ending(&["Status", "State"]) {
            return vec!["ACTIVE".to_owned()];
        }
        Vec::new()
    }

    fn arns(&self, tail: &str) -> Vec<String> {
        let service = service_prefix(self.schema);
        let noun = noun_of(self.schema);
        let head = format!("arn:aws:{service}:{}:{}:", self.region, self.account);
        let mut arns = Vec::new();
        for tail in [tail.to_owned(), uuid()] {
            for kind in [kebab(noun), noun.to_lowercase()] {
                arns.push(format!("{head}{kind}/{tail}"));
            }
        }
        arns
    }
}

/// The place of the value at a path, with any missing parent made. `None` if a parent is no object.
fn place_for<'a>(model: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    let mut place = model;
    for step in path {
        if place.is_null() {
            *place = Map::new().into();
        }
        place = place.as_object_mut()?.entry(step).or_insert(Value::Null);
    }
    Some(place)
}

fn noun_of(schema: &ResourceSchema) -> &str {
    schema.type_name().rsplit("::").next().unwrap_or_default()
}

/// The name that its maker gave to an object, as in `Name`, or in `QueueName` for a queue.
pub(super) fn own_name<'a>(schema: &ResourceSchema, model: &'a Value) -> Option<&'a str> {
    let long_form = format!("{}Name", noun_of(schema));
    model[long_form].as_str().or(model["Name"].as_str())
}

/// The name of the type's service in ARNs and in signatures, which is the prefix of the action that deletes an object.
pub(super) fn service_prefix(schema: &ResourceSchema) -> String {
    let noun = noun_of(schema);
    let actions = schema
        .permissions("delete")
        .filter_map(|action| action.split_once(':'));
    for (prefix, operation) in actions {
        if operation.strip_prefix("Delete") == Some(noun) {
            return prefix.to_lowercase();
        }
    }
    let service = schema.type_name().split("::").nth(1);
    service.unwrap_or_default().to_lowercase()
}
