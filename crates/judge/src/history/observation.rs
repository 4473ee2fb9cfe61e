//! What state claimed and what the cloud held, in the catalog's common terms.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::grade::Flaw;
use crate::model::{ObjectId, PendingOperation};

/// A value that can be compared without being stored, since it may be a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AttributeValue {
    pub digest: String,
    pub shown: String,
}

impl PartialEq for AttributeValue {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

pub type Attributes = BTreeMap<String, AttributeValue>;

/// Among a cloud object's values, the digest of all that was read, mapped or not.
pub const WHOLE_OBJECT: &str = "*";

/// One stack's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub stack: String,
    pub entries: Vec<StateEntry>,
    /// `None` for an engine that keeps no such record.
    #[serde(default)]
    pub pending: Option<Vec<PendingOperation>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateEntry {
    pub address: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub id: Option<String>,
    /// The program asks that destroy leave the object.
    pub retained: bool,
    pub claims: Vec<Claim>,
    /// For a type that the catalog lacks: known objects whose key is among its attributes.
    pub mentions: Vec<ObjectId>,
}

/// What one resource in state says of one cloud object.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Claim {
    pub object: ObjectId,
    /// False where the entry only lists an object that another may own, as a role lists its policies.
    pub owns: bool,
    pub values: Attributes,
    /// The names in `values` that an experiment has tied to a response, as opposed to those of a catalog entry.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ties: BTreeMap<String, TieKind>,
    /// The attributes whose values are parts of the key by which the object is read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_attributes: Vec<String>,
}

/// Where the value of a tied argument comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TieKind {
    /// The program sets the argument.
    Given,
    /// The program leaves the argument to the provider or the cloud, so no plan need undo a change to it.
    Default,
}

/// The result of the harness's own read of one cloud object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectReading {
    pub object: ObjectId,
    /// `None` if no call of the case made the object.
    pub origin: Option<Origin>,
    pub presence: Presence,
    /// What is wrong with the responses that the reading rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<Flaw>,
}

impl ObjectReading {
    /// The resource types that can hold the object. They are known only if a call of the case made it.
    pub fn holder_types(&self) -> &[String] {
        self.origin
            .as_ref()
            .map_or(&[], |origin| &origin.resource_types)
    }
}

/// How an object of the case was made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The id of the latest call that created the object.
    pub call: u64,
    /// Whether the caller chose a name by which the object can be found again.
    pub named: bool,
    /// The resource types that can hold such an object.
    pub resource_types: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    Present(Attributes),
    Absent,
    Unknown(String),
}

impl Presence {
    pub fn values(&self) -> Option<&Attributes> {
        if let Self::Present(values) = self {
            Some(values)
        } else {
            None
        }
    }
}
