//! A provider's schema for one type, and values fitted to it in Terraform's form and in Pulumi's.
//!
//! A `Shape` is the schema of one value. In this file a *member* is an attribute or a nested block of an object, and a
//! *property* is the same thing under its Pulumi name. `given` is what the program wrote for a value. `UNKNOWN` is the
//! marker of a value that is not known until the apply. A *proposed* value is what Terraform sends a provider as the
//! starting point of a plan.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::assets;
use crate::engine::pulumi::properties::{SECRET, SIGNATURE, camel, plural};
use crate::plugin::tfplugin::{Attribute, Block, NestedBlock};
use crate::plugin::value::UNKNOWN;
use crate::support::{leaves, plain_text};

pub enum Shape {
    Text,
    /// A number or a boolean.
    Scalar,
    Many {
        item: Box<Shape>,
        is_set: bool,
    },
    /// A block of which there is at most one: a list to Terraform, and an object to Pulumi.
    One(Box<Shape>),
    Map(Box<Shape>),
    Object(Vec<Member>),
}

/// An attribute or a nested block of an object.
pub struct Member {
    pub name: String,
    /// The member's standard name in Pulumi.
    pub property: String,
    shape: Shape,
    pub is_input: bool,
    pub is_computed: bool,
    is_sensitive: bool,
    /// A list of blocks is empty where an attribute would be null.
    is_block: bool,
}

impl Member {
    /// A member that a program may set, with nothing special about it.
    fn plain(name: String, shape: Shape) -> Self {
        Self {
            property: camel(&name),
            name,
            shape,
            is_input: true,
            is_computed: false,
            is_sensitive: false,
            is_block: false,
        }
    }

    fn of_attribute(attribute: Attribute) -> Self {
        let kind = serde_json::from_slice(&attribute.type_json).unwrap_or_default();
        Self {
            is_input: attribute.required || attribute.optional,
            is_computed: attribute.computed,
            is_sensitive: attribute.sensitive,
            ..Self::plain(attribute.name, Shape::of_type(&kind))
        }
    }

    /// Converts a nested block of the provider's schema to a member. A list of at most one block becomes `Shape::One`.
    fn of_nested_block(nested: NestedBlock) -> Self {
        let item = Box::new(Shape::of_block(nested.block));
        let is_list = matches!(nested.nesting, NestedBlock::LIST | NestedBlock::SET);
        let shape = if is_list && nested.max_items == 1 {
            Shape::One(item)
        } else if is_list {
            let is_set = nested.nesting == NestedBlock::SET;
            Shape::Many { item, is_set }
        } else if nested.nesting == NestedBlock::MAP {
            Shape::Map(item)
        } else {
            *item
        };
        Self {
            is_block: is_list,
            ..Self::plain(nested.name, shape)
        }
    }

    /// Finds this member among a program's properties, and returns the name that was used and the value. Returns `None`
    /// if the member is not set.
    ///
    /// Several spellings are tried, except any that is a sibling's name. SDKs differ in which lists they name in the
    /// plural, and Python's SDK leaves the keys in a provider's settings in snake case.
    fn given<'a>(&self, properties: &'a Value, siblings: &[Self]) -> Option<(String, &'a Value)> {
        let singular = camel(&self.name);
        let spellings = [
            self.property.clone(),
            plural(&singular),
            format!("{singular}es"),
            singular,
            self.name.clone(),
        ];
        for name in spellings {
            let is_taken =
                name != self.property && siblings.iter().any(|other| other.property == name);
            let value = &properties[&name];
            if !is_taken && !value.is_null() {
                return Some((name, value));
            }
        }
        None
    }

    /// Converts this member of the provider's `object` to a Pulumi property, and returns its name and value. `given`
    /// has the program's properties, whose spelling is kept. `None` means that the property is left out: its value is
    /// null, or it is an empty list of blocks with a singular name that the program did not set. A sensitive value is
    /// marked as a secret, unless it is unknown or an empty string.
    fn to_pulumi(
        &self,
        object: &Value,
        given: &Value,
        siblings: &[Self],
    ) -> Option<(String, Value)> {
        let (name, given) = self
            .given(given, siblings)
            .unwrap_or((self.property.clone(), &Value::Null));
        let value = self.shape.to_pulumi(&object[&self.name], given);
        if value.is_null() {
            return None;
        }
        // Under a name that is not a plural, an SDK may expect an object where the provider has an empty list.
        if self.is_block && value == json!([]) && given.is_null() && name == camel(&self.name) {
            return None;
        }
        if self.is_sensitive && value != UNKNOWN && value != "" {
            return Some((name, json!({ SIGNATURE: SECRET, "value": value })));
        }
        Some((name, value))
    }

    /// What Terraform would propose for this member, given the old state and the configuration of its object.
    fn proposed(&self, old_object: &Value, config_object: &Value) -> Value {
        let old = &old_object[&self.name];
        let config = &config_object[&self.name];
        if config.is_null() && self.is_computed {
            return old.clone();
        }
        self.shape.proposed(old, config)
    }
}

impl Shape {
    /// An object with these members. A list is named in the plural, unless another member has that name.
    fn object(mut members: Vec<Member>) -> Self {
        let taken: Vec<_> = members
            .iter()
            .map(|member| member.property.clone())
            .collect();
        for member in &mut members {
            if !matches!(member.shape, Self::Many { .. }) {
                continue;
            }
            let plural = plural(&member.property);
            if !taken.contains(&plural) {
                member.property = plural;
            }
        }
        Self::Object(members)
    }

    pub fn of_block(block: Option<Block>) -> Self {
        let Block { attributes, blocks } = block.unwrap_or_default();
        let attributes = attributes.into_iter().map(Member::of_attribute);
        let blocks = blocks.into_iter().map(Member::of_nested_block);
        Self::object(attributes.chain(blocks).collect())
    }

    /// The shape of a type in Terraform's JSON form, such as `"string"` or `["list", "string"]`.
    fn of_type(kind: &Value) -> Self {
        let item = || Box::new(Self::of_type(&kind[1]));
        match kind[0].as_str().or(kind.as_str()) {
            Some(many @ ("list" | "set")) => Self::Many {
                item: item(),
                is_set: many == "set",
            },
            Some("map") => Self::Map(item()),
            Some("object") => {
                let mut members = Vec::new();
                for (name, kind) in kind[1].as_object().into_iter().flatten() {
                    members.push(Member::plain(name.clone(), Self::of_type(kind)));
                }
                Self::object(members)
            }
            Some("string") => Self::Text,
            _ => Self::Scalar,
        }
    }

    pub fn members(&self) -> &[Member] {
        if let Self::Object(members) = self {
            members
        } else {
            &[]
        }
    }

    /// Converts a Pulumi value to Terraform's form for this shape. `strict` is for a program's inputs: assets are
    /// written to disk, and a property that the schema lacks is an error. Stored state is converted without `strict`,
    /// since an unknown property there comes from another version of the provider.
    pub fn to_terraform(&self, value: &Value, strict: bool) -> Result<Value> {
        Ok(match (self, value) {
            (_, Value::Null) => Value::Null,
            (_, unknown) if unknown == UNKNOWN => unknown.clone(),
            (Self::Text, _) if assets::is_file(value) => {
                let path = if strict {
                    assets::write(value)?
                } else {
                    assets::path(value)
                };
                path.to_string_lossy().into()
            }
            // A policy may be given as a map.
            (Self::Text, _) if leaves(value).contains(&UNKNOWN) => UNKNOWN.into(),
            (Self::Text, _) => plain_text(value).into(),
            // A provider's settings come as text, whatever they are.
            (_, Value::String(text)) if let Some(inner) = parsed(text) => {
                self.to_terraform(&inner, strict)?
            }
            (Self::Scalar, _) => value.clone(),
            (Self::Many { item, .. } | Self::One(item), Value::Array(items)) => items
                .iter()
                .map(|element| item.to_terraform(element, strict))
                .collect::<Result<_>>()?,
            (Self::Many { item, .. } | Self::One(item), _) => {
                json!([item.to_terraform(value, strict)?])
            }
            (Self::Map(item), Value::Object(members)) => members
                .iter()
                .map(|(key, member)| Ok((key, item.to_terraform(member, strict)?)))
                .collect::<Result<_>>()?,
            (Self::Object(members), Value::Object(_)) => {
                object_to_terraform(members, value, strict)?
            }
            _ => bail!("a map was expected, and not {value}"),
        })
    }

    /// Converts one of the provider's values to Pulumi's form. `given` is the program's input for the same value, and
    /// decides whether a list stays a list or becomes its single item. No schema says which lists an SDK flattens.
    pub fn to_pulumi(&self, value: &Value, given: &Value) -> Value {
        // The provider saw only the path of an asset or an archive, so give back what the program wrote.
        if assets::is_file(given) {
            return given.clone();
        }
        match (self, value) {
            (Self::Many { item, .. } | Self::One(item), Value::Array(elements)) => {
                let mut converted = elements
                    .iter()
                    .enumerate()
                    .map(|(index, element)| item.to_pulumi(element, given_element(given, index)));
                if self.is_list_in_pulumi(given) {
                    converted.collect()
                } else {
                    converted.next().unwrap_or_default()
                }
            }
            (Self::Map(item), Value::Object(members)) => members
                .iter()
                .map(|(key, member)| (key, item.to_pulumi(member, &given[key])))
                .collect(),
            (Self::Object(members), Value::Object(_)) => members
                .iter()
                .filter_map(|member| member.to_pulumi(value, given, members))
                .collect(),
            _ => value.clone(),
        }
    }

    /// Gives a program's `properties` the values in which the configuration `new` differs from `old`. Fails if `new`
    /// has an argument that the schema lacks.
    pub fn replace_changed(&self, properties: &mut Value, old: &Value, new: &Value) -> Result<()> {
        let members = self.members();
        let given = properties.clone();
        let properties = properties
            .as_object_mut()
            .context("the inputs are not a map")?;
        for (name, value) in new.as_object().into_iter().flatten() {
            if old.get(name) == Some(value) {
                continue;
            }
            let member = members.iter().find(|member| member.name == *name);
            let member =
                member.with_context(|| format!("the resource's type has no argument `{name}`"))?;
            if let Some((property, _)) = member.given(&given, members) {
                properties.shift_remove(&property);
            }
            if let Some((property, value)) = member.to_pulumi(new, &given, members) {
                properties.insert(property, without_secret_marks(value));
            }
        }
        Ok(())
    }

    /// Whether a Terraform list should be a list in Pulumi too, rather than its single item. If the program gave a
    /// known value, that value's form decides. Otherwise the schema does.
    fn is_list_in_pulumi(&self, given: &Value) -> bool {
        if given.is_null() || given == UNKNOWN {
            matches!(self, Self::Many { .. })
        } else {
            given.is_array()
        }
    }

    /// What Terraform would propose: the configuration, with the old value of whatever it leaves to the provider.
    pub fn proposed(&self, old: &Value, config: &Value) -> Value {
        match (self, config) {
            (Self::Object(members), Value::Object(_)) => members
                .iter()
                .map(|member| (&member.name, member.proposed(old, config)))
                .collect(),
            (Self::Many { item, is_set: true }, Value::Array(elements)) => elements
                .iter()
                .map(|element| item.proposed_in_set(old, element))
                .collect(),
            (Self::Many { item, .. } | Self::One(item), Value::Array(elements)) => elements
                .iter()
                .enumerate()
                .map(|(index, element)| item.proposed(&old[index], element))
                .collect(),
            _ => config.clone(),
        }
    }

    /// What Terraform would propose for an element of a set. A set has no order, so this is the first old element that
    /// the configuration would leave as it is, or else the configuration itself.
    fn proposed_in_set(&self, old_set: &Value, config: &Value) -> Value {
        for old in old_set.as_array().into_iter().flatten() {
            if self.is_same(old, &self.proposed(old, config)) {
                return old.clone();
            }
        }
        config.clone()
    }

    /// The members of this object shape whose values differ between `old` and `new`.
    pub fn changes(&self, old: &Value, new: &Value) -> Vec<&Member> {
        self.members()
            .iter()
            .filter(|member| !member.shape.is_same(&old[&member.name], &new[&member.name]))
            .collect()
    }

    /// Whether two values of this shape are equal, whatever the order of their sets.
    fn is_same(&self, left: &Value, right: &Value) -> bool {
        match (self, left, right) {
            (Self::Object(_), Value::Object(_), Value::Object(_)) => {
                self.changes(left, right).is_empty()
            }
            (Self::Many { item, is_set: true }, Value::Array(left), Value::Array(right)) => {
                let is_in_right = |element| right.iter().any(|other| item.is_same(element, other));
                left.len() == right.len() && left.iter().all(is_in_right)
            }
            (
                Self::Many { item, .. } | Self::One(item),
                Value::Array(left),
                Value::Array(right),
            ) => {
                let mut pairs = left.iter().zip(right);
                left.len() == right.len() && pairs.all(|(left, right)| item.is_same(left, right))
            }
            _ => left == right,
        }
    }
}

/// Converts a Pulumi object to Terraform's form, with a value for each of `members`. A member that is not set becomes
/// null, or an empty list of blocks. See `Shape::to_terraform` for `strict`.
fn object_to_terraform(members: &[Member], properties: &Value, strict: bool) -> Result<Value> {
    let mut unused = properties.as_object().cloned().unwrap_or_default();
    // Names that start with `__` are bookkeeping, such as `__meta`, and are in no schema.
    unused.retain(|name, value| !name.starts_with("__") && !value.is_null());
    let mut fitted = Map::new();
    for member in members {
        let value = match member.given(properties, members) {
            Some((name, given)) => {
                unused.shift_remove(&name);
                member.shape.to_terraform(given, strict)?
            }
            None if member.is_block => json!([]),
            None => Value::Null,
        };
        fitted.insert(member.name.clone(), value);
    }
    if strict && let Some(name) = unused.keys().next() {
        bail!("this build of the provider has nothing for the property `{name}`");
    }
    Ok(fitted.into())
}

/// A value with each of its secrets in plain form, which is how the engine gives inputs to the adapter.
fn without_secret_marks(mut value: Value) -> Value {
    if value[SIGNATURE] == SECRET {
        return value["value"].take();
    }
    match value {
        Value::Array(items) => items.into_iter().map(without_secret_marks).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(name, member)| (name, without_secret_marks(member)))
            .collect(),
        scalar => scalar,
    }
}

/// Picks the part of a program's input that shows what form a list's element should have: the input's element at
/// `index`, or else its first element, or else the whole input, which is then a single item in place of a list.
fn given_element(given: &Value, index: usize) -> &Value {
    given.get(index).or(given.get(0)).unwrap_or(given)
}

/// Parses a string as JSON. Returns `None` if the string is not JSON, or only encodes another string.
fn parsed(text: &str) -> Option<Value> {
    serde_json::from_str(text)
        .ok()
        .filter(|inner: &Value| !inner.is_string())
}
