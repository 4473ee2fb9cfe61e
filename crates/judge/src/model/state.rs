//! An engine's state, in Terraform's terms whichever engine keeps it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::address::block_of;
use crate::support::leaves;

#[derive(Clone, Default)]
pub struct State {
    pub resources: Vec<Resource>,
    pub outputs: Map<String, Value>,
    /// The values that the state marks as sensitive.
    pub secrets: Vec<String>,
    /// The operations that were started and never finished. `None` for an engine that keeps no such record.
    pub pending: Option<Vec<PendingOperation>>,
}

impl State {
    pub fn managed(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| resource.managed)
    }

    /// The managed resource at an address.
    pub fn managed_at(&self, address: &str) -> Option<&Resource> {
        self.managed().find(|resource| resource.address == address)
    }
}

#[derive(Clone, Default)]
pub struct Resource {
    pub address: String,
    pub type_name: String,
    /// False for a data source.
    pub managed: bool,
    pub attributes: Value,
    /// What the provider says identifies the object. Null for a type or a build that has no such thing.
    pub identity: Value,
    /// The blocks that the resource depends on, directly or not. `None` under an engine that cannot be aimed at one resource.
    pub dependencies: Option<Vec<String>>,
}

/// The name of a resource type's provider, by convention.
pub fn provider_of(type_name: &str) -> &str {
    type_name.split('_').next().unwrap_or_default()
}

/// What an engine gave a provider for one block, with every expression worked out.
#[derive(Clone, Default)]
pub struct Arguments {
    pub attributes: Vec<(String, Value)>,
    pub blocks: Vec<(String, Arguments)>,
    /// The block has a secret, or a kind of block that cannot be written again.
    pub is_withheld: bool,
}

impl Arguments {
    /// Whether the argument at a dotted path without indexes is set in any block.
    pub fn sets(&self, path: &str) -> bool {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let mut blocks = self.blocks.iter();
        self.attributes.iter().any(|(own, _)| own == name)
            || blocks.any(|(own, block)| own == name && block.sets(rest))
    }

    /// Every text in the block, at any depth.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        for (_, value) in &self.attributes {
            texts.extend(leaves(value));
        }
        for (_, block) in &self.blocks {
            texts.extend(block.texts());
        }
        texts
    }
}

impl Resource {
    /// Whether this resource depends on the block of `other`, directly or not. False if the dependencies are not known.
    pub fn depends_on(&self, other: &Self) -> bool {
        self.dependencies
            .as_ref()
            .is_some_and(|blocks| blocks.contains(&block_of(&other.address)))
    }

    /// The names of the top-level attributes that have this value.
    pub fn attributes_with(&self, value: &str) -> impl Iterator<Item = &String> {
        let all = self.attributes.as_object().into_iter().flatten();
        all.filter(move |(_, own)| *own == value)
            .map(|(name, _)| name)
    }
}

/// An operation that the engine recorded as started but never saw finish.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingOperation {
    pub address: String,
    /// The engine's own word for the operation, such as "creating".
    pub operation: String,
}

/// One cloud object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    /// The catalog's name for the type: "IAM role".
    #[serde(rename = "type")]
    pub type_name: String,
    pub key: Vec<String>,
    /// `None` for an object of a global service.
    pub region: Option<String>,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_name, self.key.join(" / "))
    }
}
