//! Reads from a journal the creates whose objects may still exist.
//!
//! A create is *open* if the journal says neither that it was refused, nor that its object is gone. An `Intent` is what
//! was journalled before the write was sent. A *kept* case failed, and its objects are to stay until a sweep by hand.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::journal::{Intent, Record};
use crate::catalog::{self, Catalog, ObjectType, Read, cloud_control};
use crate::model::ObjectId;

/// One write, with all that the journal says came of it.
#[derive(Default)]
pub struct Entry {
    pub intent: Intent,
    /// `None` for a write that the user let through with no way to undo it, and for a write to a server.
    pub object_type: Option<Arc<ObjectType>>,
    /// What the write's response said that it made. `None` if no response was journalled.
    pub made: Option<Made>,
    /// The token under which Cloud Control accepted the write.
    pub token: Option<String>,
    /// The cloud has accepted a delete of the object.
    pub is_deleting: bool,
    /// The digest of a server's object as the run last left it, if that is known.
    pub digest: Option<String>,
}

impl Entry {
    /// Whether a read can show that the write's objects exist.
    pub fn can_be_read(&self) -> bool {
        let kind = self.object_type.as_ref();
        kind.is_none_or(|kind| !matches!(kind.read, Read::Never))
    }
}

pub struct Made {
    pub objects: Vec<ObjectId>,
    /// The names and ids of what no catalog entry describes.
    pub others: Vec<String>,
}

/// Which of a journal's writes a sweep is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope<'a> {
    All,
    NotKept,
    /// The writes of the case with this prefix.
    Case(&'a str),
}

/// The creates that were neither refused nor seen to be undone, oldest first.
pub(super) fn open(records: Vec<Record>, scope: Scope<'_>) -> Vec<Entry> {
    let mut replay = Replay::default();
    for record in records {
        replay.apply(record);
    }
    let mut entries = Vec::from_iter(replay.entries.into_values());
    entries.retain(|entry| {
        let is_kept = replay.kept_cases.contains(&entry.intent.case);
        match scope {
            Scope::All => true,
            Scope::NotKept => !is_kept,
            Scope::Case(case) => entry.intent.case == case && !is_kept,
        }
    });
    entries
}

/// What a journal's records have said so far.
#[derive(Default)]
struct Replay {
    /// The open creates, by the ids of their writes.
    entries: BTreeMap<u64, Entry>,
    kept_cases: HashSet<String>,
    types: Catalog,
    /// The types whose latest catalog entry cannot be read.
    damaged_types: HashSet<String>,
}

impl Replay {
    /// Updates the open creates, the kept cases and the known types with one record of the journal.
    fn apply(&mut self, record: Record) {
        match record {
            Record::Type { name, entry } => {
                // A damaged entry must not stop the sweep. Its objects are reported as left, and other types are still
                // swept.
                if catalog::restore(&mut self.types, &name, &entry).is_ok() {
                    self.damaged_types.remove(&name);
                } else {
                    self.damaged_types.insert(name);
                }
            }
            Record::Write(intent) if intent.creates => {
                let entry = Entry {
                    object_type: self.type_of(&intent),
                    intent: *intent,
                    ..Entry::default()
                };
                self.entries.insert(entry.intent.id, entry);
            }
            Record::Write(_) => {}
            Record::Done {
                write,
                objects,
                others,
            } => {
                if let Some(entry) = self.entries.get_mut(&write) {
                    entry.made = Some(Made { objects, others });
                }
            }
            Record::Accepted { write, token } => {
                if let Some(entry) = self.entries.get_mut(&write) {
                    entry.token = Some(token);
                }
            }
            Record::Deleting { write } => {
                if let Some(entry) = self.entries.get_mut(&write) {
                    entry.is_deleting = true;
                }
            }
            Record::Left { write, digest } => {
                if let Some(entry) = self.entries.get_mut(&write) {
                    entry.digest = digest;
                }
            }
            Record::Refused { write } | Record::Gone { write } => {
                self.entries.remove(&write);
            }
            Record::Kept { case } => {
                self.kept_cases.insert(case);
            }
        }
    }

    /// The type of what a write makes. A name that the journal has no entry for is a CloudFormation type. `None` if the
    /// write has no type, or the type's entry is damaged.
    fn type_of(&self, intent: &Intent) -> Option<Arc<ObjectType>> {
        let name = intent.type_name.as_deref()?;
        if self.damaged_types.contains(name) {
            return None;
        }
        match self.types.get(name) {
            Some(object_type) => Some(object_type.clone()),
            None => Some(cloud_control::object_type(name).into()),
        }
    }
}
