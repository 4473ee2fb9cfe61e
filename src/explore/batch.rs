//! A trial of several variations at once, which can be narrowed down to fewer.
//!
//! A variation's *label* is the dotted path of the argument, or of the response's member, that it varies. A batch's
//! *script* says how the variations are tried, such as in a create or in an update.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::history::{Invention, TrialKind};
use crate::program::Unknown;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Batch {
    pub kind: TrialKind,
    /// The word in the trial's name that says what is done, such as `left-out`.
    pub action: String,
    /// The resource's address in the program that the trial runs.
    pub resource: String,
    pub script: Script,
    pub variations: Vec<Variation>,
    /// A write of the update that is to be denied.
    pub failing: Option<String>,
}

/// What is done with the variations.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Script {
    /// The resource is created with each variation's `before`, and updated to its `after`.
    Update,
    /// The resource is created and updated as for `Update`, but these old providers create it.
    Upgrade(Value),
    /// The resource is created and updated as for `Update`, but is imported into a fresh state before the update.
    Imported(ImportBy),
    /// The resource is created with each variation's `after`.
    Create,
    /// The resource is planned with each variation's `before`, and again with its `after`, which makes the same value
    /// unknown until apply.
    Unknown { is_applied: bool },
    /// During a plan, the response to a read is changed at each variation's label.
    Response {
        read: Read,
        change: ResponseChange,
        /// Nothing shows that the API may vary its response in this way.
        is_speculative: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum ImportBy {
    /// The name of the attribute whose value in state is given as the id.
    Attribute(String),
    /// The parts of the resource's identity.
    Identity(Value),
}

/// A read that a refresh makes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Read {
    pub call: String,
    /// The parameters that single the read out. Null matches any.
    pub filter: Value,
}

/// A way to vary a response. Its name is a part of the trial's name.
#[derive(Clone, Copy, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum ResponseChange {
    /// The items of a list come in another order.
    Reordered,
    /// A document is written in another way that means the same.
    Respelt,
    /// An optional member is absent.
    LeftOut,
    /// A setting that the provider never sent has a value.
    FilledIn,
    /// A choice that the model spells in small letters comes in capitals.
    Recased,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Variation {
    /// The path of an argument, or of a member of a response.
    pub label: String,
    /// The blocks that the argument needs around it.
    pub context: Edit,
    /// The edit that gives the argument its first value. It is empty if the program's own value serves.
    pub before: Edit,
    /// The edit that gives the argument the value under test.
    pub after: Edit,
    /// The values in these edits that nothing shows the real API to accept.
    #[serde(default)]
    pub invented: Vec<Invention>,
    /// The value that a member of a response is given.
    pub member_value: Value,
}

/// The keys of a step's `edit`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Edit {
    pub remove: Vec<String>,
    pub set: IndexMap<String, String>,
    pub unknown: IndexMap<String, Unknown>,
    pub add: Vec<String>,
}

impl Variation {
    /// The top-level attribute or block of the resource that the variation is in.
    pub fn attribute(&self) -> &str {
        self.label.split('.').next().unwrap_or_default()
    }
}

impl Batch {
    /// The last part of the trial's name.
    pub fn label(&self) -> String {
        self.variations
            .iter()
            .map(|variation| variation.label.replace('/', "-"))
            .join("+")
    }

    pub fn inventions(&self) -> Vec<Invention> {
        self.variations
            .iter()
            .flat_map(|variation| variation.invented.clone())
            .collect()
    }

    /// Whether the batch is run again with each write of its update denied.
    pub fn can_be_denied(&self) -> bool {
        matches!(self.script, Script::Update | Script::Upgrade(_))
    }

    pub fn is_speculative(&self) -> bool {
        match self.script {
            Script::Response { is_speculative, .. } => is_speculative,
            _ => false,
        }
    }
}
