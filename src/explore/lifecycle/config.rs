//! A resource's arguments as one value, and the changes that trials make to it.
//!
//! The value has only what is set. The name of a block holds a list of such values.
//!
//! A *mutation* is a change to one argument or block. Its *context* is the blocks that must be added to the program for
//! that argument or block to have a place.

use serde_json::{Value, json};

use crate::model::Arguments;
use crate::plugin::tfplugin::{Block, NestedBlock};

/// The path of an argument, in which each block's name is followed by an index, as in `["rule", "0", "status"]`.
pub(super) type Path = Vec<String>;

/// The length of the longest path, which is that of an argument inside four nested blocks.
pub(super) const DEEPEST: usize = 9;

/// One argument or block that a trial changes. A null value is one that is not set.
#[derive(Clone)]
pub(super) struct Mutation {
    pub group: Group,
    pub path: Path,
    /// The key that changes, if the argument is a JSON text and only one of its keys changes.
    pub key: Option<String>,
    /// The blocks on the way to `path` that the program lacks, and that must be added first.
    pub context: Vec<(Path, Value)>,
    /// The value that the argument is first set to. `None` leaves it as the program has it.
    pub before: Option<Value>,
    pub after: Value,
}

/// The mutations of one group can share a trial. The names are part of the trials' names.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Group {
    /// What the program lacks is added, and what it has is changed.
    Set,
    Remove,
    /// What the program lacks is added first, and then changed.
    Alter,
    /// A list of blocks gets a second block, loses its first, or is reversed.
    AddSecond,
    RemoveFirst,
    Reorder,
    Empty,
    EmptyElement,
    NullElement,
    Unknown,
    UnknownElement,
    /// One argument of the program's is unknown in a plan. Another unknown value could keep the provider from looking at it.
    UnknownAlone,
    /// What the program lacks is added, and is unknown in a plan.
    UnknownAdded,
}

impl Group {
    /// Whether the group's values are made unknown until apply.
    pub fn is_unknown(self) -> bool {
        matches!(
            self,
            Self::Unknown | Self::UnknownElement | Self::UnknownAlone | Self::UnknownAdded
        )
    }
}

impl Mutation {
    /// Whether the two mutations have the same path, or one changes a block that contains the other's path.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }
}

/// Turns a resource's arguments and blocks into one value.
pub(super) fn of(arguments: &Arguments) -> Value {
    let mut config: Value = arguments.attributes.iter().cloned().collect();
    for (name, inner) in &arguments.blocks {
        let count = config[name].as_array().map_or(0, Vec::len);
        put(&mut config, &[name.clone(), count.to_string()], of(inner));
    }
    config
}

/// Returns the value at a path, which is null if nothing is set there.
pub(super) fn at<'a>(config: &'a Value, path: &[String]) -> &'a Value {
    let mut value = config;
    for key in path {
        value = match key.parse::<usize>() {
            Ok(index) => &value[index],
            Err(_) => &value[key],
        };
    }
    value
}

/// Sets the value at a path. A missing block on the way is added, and a block that is set to null is removed.
pub(super) fn put(config: &mut Value, path: &[String], value: Value) {
    match path {
        [] => *config = value,
        [name] => config[name] = value,
        [name, index, rest @ ..] => {
            let mut blocks = config[name].as_array().cloned().unwrap_or_default();
            // An index past the end of the list adds one block at the end.
            let index = index.parse().unwrap_or(0).min(blocks.len());
            if index == blocks.len() {
                blocks.push(json!({}));
            }
            put(&mut blocks[index], rest, value);
            blocks.retain(|block| !block.is_null());
            config[name] = blocks.into();
        }
    }
}

/// Returns a copy of the arguments in which one path has a new value.
pub(super) fn with(config: &Value, path: &[String], value: Value) -> Value {
    let mut config = config.clone();
    put(&mut config, path, value);
    config
}

/// Returns the arguments that the mutations start from: `base`, with their missing blocks and their first values.
pub(super) fn before(base: &Value, mutations: &[&Mutation]) -> Value {
    let mut config = base.clone();
    for (path, block) in mutations.iter().flat_map(|mutation| &mutation.context) {
        put(&mut config, path, block.clone());
    }
    for mutation in mutations {
        if let Some(value) = &mutation.before {
            put(&mut config, &mutation.path, value.clone());
        }
    }
    config
}

/// Returns the arguments once all of the mutations have been made.
pub(super) fn after(before: &Value, mutations: &[&Mutation]) -> Value {
    let mut config = before.clone();
    for mutation in mutations {
        put(&mut config, &mutation.path, mutation.after.clone());
    }
    config
}

/// Finds a nested block by its name, and returns the block's nesting rules and its schema.
pub(super) fn nested<'a>(schema: &'a Block, name: &str) -> Option<(&'a NestedBlock, &'a Block)> {
    let nested = schema.blocks.iter().find(|block| block.name == name)?;
    Some((nested, nested.block.as_ref()?))
}

/// Returns the path with one more name or index at its end.
pub(super) fn child(path: &[String], key: impl ToString) -> Path {
    [path, &[key.to_string()]].concat()
}
