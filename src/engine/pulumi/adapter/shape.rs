//! A provider's schema for one type, and values fitted to it in Terraform's form and in Pulumi's.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::assets;
use crate::engine::pulumi::properties::{SECRET, SIGNATURE, camel, plural};
use crate::plugin::tfplugin::{Block, NestedBlock};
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

pub struct Member {
    pub name: String,
    /// Its standard name in Pulumi.
    pub property: String,
    shape: Shape,
    pub is_input: bool,
    pub is_computed: bool,
    is_sensitive: bool,
    /// A list of blocks is empty where an attribute would be null.
    is_block: bool,
}

impl Member {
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

    /// What a program gave for it, and under which name. SDKs differ in which lists they name in the plural,
    /// and Python's leaves the keys in a provider's settings in snake case.
    fn given<'a>(&self, properties: &'a Value, all: &[Self]) -> Option<(String, &'a Value)> {
        let own = camel(&self.name);
        let is_free = |name: &String| {
            *name == self.property || all.iter().all(|other| other.property != *name)
        };
        let mut names = [
            self.property.clone(),
            plural(&own),
            format!("{own}es"),
            own,
            self.name.clone(),
        ]
        .into_iter()
        .filter(is_free);
        names.find_map(|name| {
            Some((
                name.clone(),
                properties.get(name).filter(|value| !value.is_null())?,
            ))
        })
    }
}

impl Shape {
    /// A list is named in the plural, unless another member has that name.
    fn object(mut members: Vec<Member>) -> Self {
        let taken: Vec<_> = members
            .iter()
            .map(|member| member.property.clone())
            .collect();
        for member in members
            .iter_mut()
            .filter(|member| matches!(member.shape, Self::Many { .. }))
        {
            if !taken.contains(&plural(&member.property)) {
                member.property = plural(&member.property);
            }
        }
        Self::Object(members)
    }

    pub fn of_block(block: Option<Block>) -> Self {
        let Block { attributes, blocks } = block.unwrap_or_default();
        let attributes = attributes.into_iter().map(|attribute| Member {
            property: camel(&attribute.name),
            name: attribute.name,
            shape: Self::of_type(&serde_json::from_slice(&attribute.type_json).unwrap_or_default()),
            is_input: attribute.required || attribute.optional,
            is_computed: attribute.computed,
            is_sensitive: attribute.sensitive,
            is_block: false,
        });
        let blocks = blocks.into_iter().map(|nested| {
            let item = Box::new(Self::of_block(nested.block));
            let (shape, is_block) = match nested.nesting {
                NestedBlock::LIST | NestedBlock::SET if nested.max_items == 1 => {
                    (Self::One(item), true)
                }
                NestedBlock::LIST => (
                    Self::Many {
                        item,
                        is_set: false,
                    },
                    true,
                ),
                NestedBlock::SET => (Self::Many { item, is_set: true }, true),
                NestedBlock::MAP => (Self::Map(item), false),
                _ => (*item, false),
            };
            Member {
                is_block,
                ..Member::plain(nested.name, shape)
            }
        });
        Self::object(attributes.chain(blocks).collect())
    }

    fn of_type(kind: &Value) -> Self {
        let item = || Box::new(Self::of_type(&kind[1]));
        match kind[0].as_str().or(kind.as_str()) {
            Some(many @ ("list" | "set")) => Self::Many {
                item: item(),
                is_set: many == "set",
            },
            Some("map") => Self::Map(item()),
            Some("object") => {
                let members = kind[1].as_object().into_iter().flatten();
                let members =
                    members.map(|(name, kind)| Member::plain(name.clone(), Self::of_type(kind)));
                Self::object(members.collect())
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

    /// A property that the schema lacks is refused if `strict`: in a state it is only another version's.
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
                .map(|one| item.to_terraform(one, strict))
                .collect::<Result<_>>()?,
            (Self::Many { item, .. } | Self::One(item), _) => {
                json!([item.to_terraform(value, strict)?])
            }
            (Self::Map(item), Value::Object(members)) => members
                .iter()
                .map(|(key, member)| Ok((key, item.to_terraform(member, strict)?)))
                .collect::<Result<_>>()?,
            (Self::Object(members), Value::Object(given)) => {
                let mut rest = given.clone();
                rest.retain(|name, value| !name.starts_with("__") && !value.is_null());
                let mut fitted = Map::new();
                for member in members {
                    let value = match member.given(value, members) {
                        Some((name, given)) => {
                            rest.shift_remove(&name);
                            member.shape.to_terraform(given, strict)?
                        }
                        None if member.is_block => json!([]),
                        None => Value::Null,
                    };
                    fitted.insert(member.name.clone(), value);
                }
                match rest.keys().next().filter(|_| strict) {
                    Some(name) => {
                        bail!("this build of the provider has nothing for the property `{name}`")
                    }
                    None => fitted.into(),
                }
            }
            _ => bail!("a map was expected, and not {value}"),
        })
    }

    /// No schema tells which lists an SDK has as their one item, so whatever the program has `given` keeps its form.
    pub fn to_pulumi(&self, value: &Value, given: &Value) -> Value {
        match (self, value) {
            _ if assets::is_file(given) => given.clone(),
            (Self::Many { item, .. } | Self::One(item), Value::Array(items)) => {
                let is_open = given.is_null() || given == UNKNOWN;
                let is_list = if is_open {
                    matches!(self, Self::Many { .. })
                } else {
                    given.is_array()
                };
                let model = |at: usize| given.get(at).or(given.get(0)).unwrap_or(given);
                let mut each = items
                    .iter()
                    .enumerate()
                    .map(|(at, one)| item.to_pulumi(one, model(at)));
                if is_list {
                    each.collect()
                } else {
                    each.next().unwrap_or_default()
                }
            }
            (Self::Map(item), Value::Object(members)) => members
                .iter()
                .map(|(key, member)| (key, item.to_pulumi(member, &given[key])))
                .collect(),
            (Self::Object(members), Value::Object(_)) => {
                let property = |member: &Member| {
                    let (name, given) = member
                        .given(given, members)
                        .unwrap_or((member.property.clone(), &Value::Null));
                    let own = member.shape.to_pulumi(&value[&member.name], given);
                    // Under such a name, an SDK may expect an object where this has an empty list.
                    let is_doubtful = member.is_block
                        && own == json!([])
                        && given.is_null()
                        && name == camel(&member.name);
                    let is_secret = member.is_sensitive && own != UNKNOWN && own != "";
                    let own = Some(own).filter(|own| !own.is_null() && !is_doubtful)?;
                    Some((
                        name,
                        if is_secret {
                            json!({ SIGNATURE: SECRET, "value": own })
                        } else {
                            own
                        },
                    ))
                };
                members.iter().filter_map(property).collect()
            }
            _ => value.clone(),
        }
    }

    /// What Terraform would propose: the configuration, with the old value of whatever it leaves to the provider.
    pub fn proposed(&self, old: &Value, config: &Value) -> Value {
        match (self, config) {
            (Self::Object(members), Value::Object(_)) => {
                let own = |member: &Member| match (&old[&member.name], &config[&member.name]) {
                    (old, Value::Null) if member.is_computed => old.clone(),
                    (old, config) => member.shape.proposed(old, config),
                };
                members
                    .iter()
                    .map(|member| (&member.name, own(member)))
                    .collect()
            }
            (Self::Many { item, is_set: true }, Value::Array(items)) => {
                let olds = old.as_array().map_or(&[][..], Vec::as_slice);
                let kept = |config| {
                    olds.iter()
                        .find(|old| item.is_same(old, &item.proposed(old, config)))
                };
                items
                    .iter()
                    .map(|config| kept(config).unwrap_or(config).clone())
                    .collect()
            }
            (Self::Many { item, .. } | Self::One(item), Value::Array(items)) => items
                .iter()
                .enumerate()
                .map(|(index, config)| item.proposed(&old[index], config))
                .collect(),
            _ => config.clone(),
        }
    }

    /// The members that differ.
    pub fn changes(&self, old: &Value, new: &Value) -> Vec<&Member> {
        let differs =
            |member: &&Member| !member.shape.is_same(&old[&member.name], &new[&member.name]);
        self.members().iter().filter(differs).collect()
    }

    fn is_same(&self, one: &Value, other: &Value) -> bool {
        match (self, one, other) {
            (Self::Object(_), Value::Object(_), Value::Object(_)) => {
                self.changes(one, other).is_empty()
            }
            (Self::Many { item, is_set: true }, Value::Array(one), Value::Array(other)) => {
                one.len() == other.len()
                    && one
                        .iter()
                        .all(|it| other.iter().any(|other| item.is_same(it, other)))
            }
            (Self::Many { item, .. } | Self::One(item), Value::Array(one), Value::Array(other)) => {
                one.len() == other.len()
                    && one
                        .iter()
                        .zip(other)
                        .all(|(it, other)| item.is_same(it, other))
            }
            _ => one == other,
        }
    }
}

fn parsed(text: &str) -> Option<Value> {
    serde_json::from_str(text)
        .ok()
        .filter(|inner: &Value| !inner.is_string())
}
