//! The schemas of a discovery document, and how a value is made to fit one.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::api::operation::Misfit;
use crate::support::{plain_text, squashed};

pub(super) type Schemas = HashMap<String, Shape>;

/// A schema, a member of one, or a method's parameter.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    #[serde(rename = "$ref")]
    pub reference: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub format: String,
    properties: IndexMap<String, Shape>,
    items: Option<Box<Shape>>,
    additional_properties: Option<Box<Shape>>,
    #[serde(rename = "enum")]
    pub choices: Vec<String>,
    pub default: Option<String>,
    pub pattern: String,
    read_only: bool,
    #[serde(rename = "description")]
    behaviour: Behaviour,
}

/// What a member's description says of who sets it.
#[derive(Default)]
struct Behaviour {
    is_input_only: bool,
    is_output_only: bool,
}

impl<'de> Deserialize<'de> for Behaviour {
    fn deserialize<D: Deserializer<'de>>(description: D) -> Result<Self, D::Error> {
        let text = String::deserialize(description)?;
        Ok(Self {
            is_input_only: text.contains("Input only."),
            is_output_only: text.contains("Output only.") || text.contains("[Output Only]"),
        })
    }
}

/// A shape, with the member that refers to it.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    schemas: &'a Schemas,
    pub member: &'a Shape,
    pub shape: &'a Shape,
}

impl<'a> Typed<'a> {
    /// With no `member`, the shape has no type and no members.
    pub(super) fn new(schemas: &'a Schemas, member: Option<&'a Shape>) -> Self {
        static NOTHING: LazyLock<Shape> = LazyLock::new(Shape::default);
        let member = member.unwrap_or(&NOTHING);
        Self {
            schemas,
            member,
            shape: schemas.get(&member.reference).unwrap_or(member),
        }
    }

    /// The name of the schema, or an empty text if the shape is written in place.
    pub fn name(self) -> &'a str {
        &self.member.reference
    }

    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        let members = self.shape.properties.iter();
        members.map(|(name, member)| (name.as_str(), Self::new(self.schemas, Some(member))))
    }

    pub fn field(self, name: &str) -> Option<Self> {
        Some(Self::new(
            self.schemas,
            Some(self.shape.properties.get(name)?),
        ))
    }

    pub fn has(self, name: &str) -> bool {
        self.shape.properties.contains_key(name)
    }

    /// What a list or a map holds.
    pub fn item(self) -> Self {
        let item = self.shape.items.as_deref();
        Self::new(
            self.schemas,
            item.or(self.shape.additional_properties.as_deref()),
        )
    }

    pub fn is_list(self) -> bool {
        self.shape.kind == "array"
    }

    pub fn is_map(self) -> bool {
        self.shape.additional_properties.is_some()
    }

    pub fn is_input_only(self) -> bool {
        self.member.behaviour.is_input_only
    }

    pub fn is_output_only(self) -> bool {
        self.member.read_only || self.member.behaviour.is_output_only
    }

    /// The member at a path of names, which has no positions of lists. Anything below a map of free form is found.
    pub fn at(self, path: &[&str]) -> Option<Self> {
        let Some((first, rest)) = path.split_first() else {
            return Some(self);
        };
        if self.shape.kind == "any" || *first == "*" {
            Some(self)
        } else if self.is_list() {
            let is_position = first.parse::<usize>().is_ok();
            self.item().at(if is_position { rest } else { path })
        } else if self.is_map() {
            self.item().at(rest)
        } else {
            self.field(first)?.at(rest)
        }
    }

    /// Rewrites a value as Google's servers keep it: names are in camel case, a 64-bit number is a text, and a null or an
    /// empty list is left out. What does not fit is kept as it is, and added to `misfits`. `path` leads to the value.
    pub fn conform(self, value: &mut Value, path: &[String], misfits: &mut Vec<Misfit>) {
        let mut complain = |complaint| {
            let member = path.to_vec();
            misfits.push(Misfit { member, complaint });
        };
        match (self.shape.kind.as_str(), &mut *value) {
            ("any" | "", _)
            | ("boolean", Value::Bool(_))
            | ("integer" | "number", Value::Number(_)) => {}
            ("array", Value::Array(items)) => {
                for item in items {
                    self.item().conform(item, path, misfits);
                }
            }
            ("object", Value::Object(entries)) if self.is_map() => {
                for entry in entries.values_mut().filter(|entry| !entry.is_null()) {
                    self.item().conform(entry, path, misfits);
                }
            }
            ("object", Value::Object(members)) => self.conform_members(members, path, misfits),
            ("string", Value::String(text)) => {
                if !self.shape.choices.is_empty() && !self.shape.choices.contains(text) {
                    complain("is none of its choices");
                }
            }
            ("string", Value::Number(_) | Value::Bool(_)) => *value = plain_text(value).into(),
            ("integer" | "number" | "boolean", Value::String(text)) => match text.parse() {
                Ok(parsed @ (Value::Number(_) | Value::Bool(_))) => *value = parsed,
                _ => complain("has the wrong type"),
            },
            _ => complain("has the wrong type"),
        }
    }

    fn conform_members(
        self,
        members: &mut Map<String, Value>,
        path: &[String],
        misfits: &mut Vec<Misfit>,
    ) {
        for (sent_name, mut value) in std::mem::take(members) {
            if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
                continue;
            }
            let name = self
                .spelling_of(&sent_name)
                .map_or(sent_name, str::to_owned);
            let member = [path, std::slice::from_ref(&name)].concat();
            match self.field(&name) {
                // An empty text stands for no choice.
                Some(field) if value == "" && !field.shape.choices.is_empty() => continue,
                Some(field) => field.conform(&mut value, &member, misfits),
                None => misfits.push(Misfit {
                    member,
                    complaint: "is not in the API's description",
                }),
            }
            members.insert(name, value);
        }
    }

    /// The schema's own name for a member that a request may spell in snake case.
    pub fn spelling_of(self, name: &str) -> Option<&'a str> {
        if let Some((own, _)) = self.shape.properties.get_key_value(name) {
            return Some(own);
        }
        let mut names = self.fields().map(|(own, _)| own);
        names.find(|own| squashed(own) == squashed(name))
    }

    /// Takes out the members that no response has, at any depth.
    pub fn remove_input_only(self, value: &mut Value) {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.item().remove_input_only(item)),
            Value::Object(members) => members.retain(|name, member| {
                let field = self.field(name).unwrap_or_else(|| self.item());
                field.remove_input_only(member);
                !field.is_input_only()
            }),
            _ => {}
        }
    }
}
