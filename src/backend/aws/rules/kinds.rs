//! The kinds of object that a service has, going by the operations in its model that remove one.
//!
//! A *kind* is the noun of an operation's name in lower case and singular, such as `role` for `DeleteRole`. A *remover*
//! is an operation that deletes or detaches an object. An operation's *siblings* are the operations of its service.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{ApiOperation, Direction};
use crate::catalog::is_revision;
use crate::support::squashed;
use crate::vocabulary::{Verb, stem, verb_and_noun};

/// What a write does, going by its verb.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Makes,
    /// The write sets or joins something, which may or may not be an object of its own.
    Adds,
    Changes,
    Deletes,
    Detaches,
    Unknown,
}

impl Effect {
    /// Whether a write with this effect could leave a new object behind.
    pub fn may_make(self) -> bool {
        matches!(self, Self::Makes | Self::Adds | Self::Unknown)
    }

    pub fn removes(self) -> bool {
        matches!(self, Self::Deletes | Self::Detaches)
    }
}

/// The nouns for which a `Start` operation creates an object, as `StartBuild` does.
const STARTED: [&str; 10] = [
    "Backup",
    "Build",
    "Copy",
    "Execution",
    "Export",
    "Import",
    "Job",
    "Run",
    "Snapshot",
    "Task",
];

/// The verb and the noun of an operation, after any `Admin` or `Batch` in front.
fn verb_and_rest(operation: &dyn ApiOperation) -> (&str, &str) {
    match operation.verb_and_noun() {
        ("Admin" | "Batch", rest) => verb_and_noun(rest),
        words => words,
    }
}

/// Classifies a write by the verb in its name, with special cases for `Start`, `Schedule` and `Restore`.
pub fn effect(operation: &dyn ApiOperation) -> Effect {
    match verb_and_rest(operation) {
        ("Start", noun) if STARTED.iter().any(|word| noun.contains(word)) => Effect::Makes,
        ("Schedule", noun) if noun.ends_with("Deletion") => Effect::Deletes,
        ("Restore", noun)
            if !noun.contains("From") && !noun.contains("To") && !noun.contains("Backup") =>
        {
            Effect::Adds
        }
        (word, _) => match Verb::of(word) {
            Verb::Make => Effect::Makes,
            Verb::Register | Verb::Add | Verb::Submit | Verb::Put => Effect::Adds,
            Verb::Set | Verb::Update | Verb::Operate | Verb::Reset | Verb::Start | Verb::Stop => {
                Effect::Changes
            }
            Verb::Delete => Effect::Deletes,
            Verb::Detach | Verb::Cancel => Effect::Detaches,
            Verb::Configure | Verb::Unknown => Effect::Unknown,
        },
    }
}

/// What an operation is named for, such as `Key` for `ScheduleKeyDeletion`.
pub fn noun_of(operation: &dyn ApiOperation) -> &str {
    match verb_and_rest(operation) {
        ("Subscribe" | "Unsubscribe", "") => "Subscription",
        (_, noun) => noun.trim_end_matches("Deletion"),
    }
}

/// The stem of the noun in an operation's name. A stem is a normalised name, in lower case and singular.
pub fn kind_of(operation: &dyn ApiOperation) -> String {
    stem(noun_of(operation))
}

/// An operation that deletes or detaches an object.
pub(super) struct Remover {
    pub kind: String,
    /// The operation deletes its object, and does not merely detach it.
    pub deletes: bool,
    pub operation: AwsOperation,
}

impl Remover {
    /// Every operation that deletes or detaches in the same service as `beside`. The list is cached for each service.
    pub fn all(beside: &AwsOperation) -> Arc<[Self]> {
        static BY_SERVICE: LazyLock<Mutex<HashMap<String, Arc<[Remover]>>>> =
            LazyLock::new(Mutex::default);
        BY_SERVICE
            .lock()
            .entry(beside.service().into())
            .or_insert_with(|| Self::find_all(beside))
            .clone()
    }

    fn find_all(beside: &AwsOperation) -> Arc<[Self]> {
        let mut removers = Vec::new();
        for operation in beside.siblings() {
            let effect = effect(&operation);
            if effect.removes() {
                removers.push(Self {
                    kind: kind_of(&operation),
                    deletes: effect == Effect::Deletes,
                    operation,
                });
            }
        }
        removers.into()
    }

    /// Whether the operation has a parameter of this name, in the singular or the plural.
    pub fn takes(&self, member: &str) -> bool {
        self.operation
            .shape(Direction::Input)
            .fields()
            .any(|(name, _)| stem(name) == stem(member))
    }

    /// The required parameters that say which object the operation is about.
    pub fn required(&self) -> Vec<&str> {
        let input = self.operation.shape(Direction::Input);
        let mut required = Vec::new();
        for (name, typed) in input.fields() {
            if input.requires(name)
                && takes_any_text(typed)
                && !is_revision(name)
                && !is_account(name)
            {
                required.push(name);
            }
        }
        required
    }

    pub fn requires(&self, member: &str) -> bool {
        self.required()
            .iter()
            .any(|name| stem(name) == stem(member))
    }
}

/// Whether a member is a text, or a list of texts, that is not limited to a few choices.
fn takes_any_text(typed: Typed<'_>) -> bool {
    let item = if typed.kind() == Kind::List {
        typed.item()
    } else {
        typed
    };
    item.kind() == Kind::String && item.shape.choices.is_empty()
}

/// Whether a parameter of this name holds the id of an account.
pub(super) fn is_account(member: &str) -> bool {
    ["accountid", "catalogid", "registryid", "owner", "ownerid"]
        .iter()
        .any(|ending| squashed(member).ends_with(ending))
}
