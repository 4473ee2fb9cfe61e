//! What is kept of a trial that passed, in place of its steps.
//!
//! An argument goes by its *path*, which has the names of the blocks around it and no indexes, as in `rule.status`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// All that a run's ledger, its coverage and its later trials need to know of a case's steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The types of the resources that the case changed.
    pub types: BTreeSet<String>,
    /// The services that were served from their API models.
    pub modelled: BTreeSet<String>,
    /// The types of the changed resources that made a call which was served from an API model.
    pub modelled_types: BTreeSet<String>,
    pub outline: Outline,
    pub arguments: ArgumentUses,
    pub commands: CommandCounts,
}

/// How many of a case's commands the engine ran, and how many were replayed from another trial.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CommandCounts {
    pub run: usize,
    pub replayed: usize,
}

/// What came of a case's edits and faults, from which `explore` decides what to try next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// The error of a step that may be refused, and was.
    pub refusal: Option<String>,
    /// The attributes for which a resource was to be replaced.
    pub replaced_for: Vec<String>,
    /// The writes of the updates, as `service:Operation`.
    pub writes: Vec<String>,
    /// The attributes that an update changed, and whose old or new value a read gave.
    pub read_back: Vec<String>,
    /// A fault fired, and the SDK itself sent each faulted call again, with success.
    pub is_fault_absorbed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArgumentUse {
    /// A resource was created or updated with the argument set.
    pub set: bool,
    /// The argument's value in state was compared with the cloud's, or the object was found by it.
    pub compared: bool,
    /// An apply gave the argument of an existing resource another value, or took it away.
    pub changed: bool,
    /// The argument's value in the cloud was changed out of band.
    pub drifted: bool,
}

impl ArgumentUse {
    pub fn add(&mut self, other: Self) {
        self.set |= other.set;
        self.compared |= other.compared;
        self.changed |= other.changed;
        self.drifted |= other.drifted;
    }
}

/// The uses by resource type, and then by path. A path may go on into a map or a JSON text, or end at a block.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ArgumentUses(pub BTreeMap<String, BTreeMap<String, ArgumentUse>>);
