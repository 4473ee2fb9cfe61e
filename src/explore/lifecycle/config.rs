//! A resource's arguments as one value, and the changes that trials make to it.
//!
//! The value has only what is set. The name of a block holds a list of such values.

use serde_json::{Value, json};

use crate::model::Arguments;
use crate::plugin::tfplugin::{Block, NestedBlock};

/// The names on the way to an argument, with an index after each block's.
pub(super) type Path = Vec<String>;

/// The length of the longest path, which has four blocks on its way.
pub(super) const DEEPEST: usize = 9;

/// One argument or block that a trial changes. A null value is one that is not set.
#[derive(Clone)]
pub(super) struct Mutation {
    pub group: Group,
    pub path: Path,
    /// The key inside a JSON text that changes, if that is what it is about.
    pub key: Option<String>,
    /// The blocks that the program lacks on the way to it.
    pub context: Vec<(Path, Value)>,
    /// What it is first set to, if not left as the program has it.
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
    Empty,
    EmptyElement,
    NullElement,
    Unknown,
    UnknownElement,
}

impl Group {
    pub fn is_update(self) -> bool {
        matches!(self, Self::Set | Self::Remove | Self::Alter)
    }
}

impl Mutation {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }
}

pub(super) fn of(arguments: &Arguments) -> Value {
    let mut config: Value = arguments.attributes.iter().cloned().collect();
    for (name, inner) in &arguments.blocks {
        let count = config[name].as_array().map_or(0, Vec::len);
        put(&mut config, &[name.clone(), count.to_string()], of(inner));
    }
    config
}

pub(super) fn at<'a>(config: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(config, |value, key| {
        key.parse::<usize>()
            .map_or(&value[key], |index| &value[index])
    })
}

pub(super) fn put(config: &mut Value, path: &[String], value: Value) {
    let [name, rest @ ..] = path else {
        return *config = value;
    };
    let Some((index, rest)) = rest.split_first() else {
        return config[name] = value;
    };
    let mut blocks = config[name].as_array().cloned().unwrap_or_default();
    let index = index.parse().unwrap_or(0).min(blocks.len());
    blocks.extend((index == blocks.len()).then(|| json!({})));
    put(&mut blocks[index], rest, value);
    blocks.retain(|block| !block.is_null());
    config[name] = blocks.into();
}

pub(super) fn with<'a>(
    config: &Value,
    values: impl IntoIterator<Item = (&'a Path, &'a Value)>,
) -> Value {
    let mut config = config.clone();
    values
        .into_iter()
        .for_each(|(path, value)| put(&mut config, path, value.clone()));
    config
}

/// The arguments before all of the mutations, and after.
pub(super) fn around(base: &Value, mutations: &[&Mutation]) -> [Value; 2] {
    let contexts = mutations
        .iter()
        .flat_map(|it| &it.context)
        .map(|(path, value)| (path, value));
    let first = with(
        base,
        contexts.chain(
            mutations
                .iter()
                .filter_map(|it| Some((&it.path, it.before.as_ref()?))),
        ),
    );
    [
        with(&first, mutations.iter().map(|it| (&it.path, &it.after))),
        first,
    ]
}

pub(super) fn nested<'a>(schema: &'a Block, name: &str) -> Option<(&'a NestedBlock, &'a Block)> {
    let nested = schema.blocks.iter().find(|it| it.name == name)?;
    Some((nested, nested.block.as_ref()?))
}

pub(super) fn child(path: &[String], key: impl ToString) -> Path {
    [path, &[key.to_string()]].concat()
}
