//! The creates in a journal that a sweep has still to see to.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::backend::aws::journal::{Intent, Record};
use crate::catalog::{self, Catalog, ObjectType, cloud_control};
use crate::model::ObjectId;

/// One write, with all that the journal says came of it.
#[derive(Default)]
pub struct Entry {
    pub intent: Intent,
    /// `None` for a write that the user let through with no way to undo it.
    pub object_type: Option<Arc<ObjectType>>,
    pub made: Option<(Vec<ObjectId>, Vec<String>)>,
    pub token: Option<String>,
    /// AWS has accepted a delete of the object.
    pub is_deleting: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope<'a> {
    All,
    NotKept,
    /// The writes of the case with this prefix.
    Case(&'a str),
}

/// The creates that were neither refused nor seen to be undone, oldest first.
pub(super) fn open(records: Vec<Record>, scope: Scope<'_>) -> Vec<Entry> {
    let (mut entries, mut kept, mut types) = (BTreeMap::new(), HashSet::new(), Catalog::default());
    let mut damaged = HashSet::new();
    for record in records {
        match record {
            // An entry that cannot be read leaves its objects listed, and must not keep the others from being swept.
            Record::Type { name, entry } => match catalog::restore(&mut types, &name, &entry) {
                Ok(()) => drop(damaged.remove(&name)),
                Err(_) => drop(damaged.insert(name)),
            },
            Record::Write(intent) if intent.creates => {
                let known = |name: &str| {
                    types
                        .get(name)
                        .cloned()
                        .unwrap_or_else(|| cloud_control::object_type(name).into())
                };
                let object_type = intent
                    .type_name
                    .as_deref()
                    .filter(|name| !damaged.contains(*name))
                    .map(known);
                entries.insert(
                    intent.id,
                    Entry {
                        intent: *intent,
                        object_type,
                        ..Entry::default()
                    },
                );
            }
            Record::Done {
                write,
                objects,
                others,
            } => {
                entries
                    .entry(write)
                    .and_modify(|it| it.made = Some((objects, others)));
            }
            Record::Accepted { write, token } => {
                entries.entry(write).and_modify(|it| it.token = Some(token));
            }
            Record::Deleting { write } => {
                entries.entry(write).and_modify(|it| it.is_deleting = true);
            }
            Record::Refused { write } | Record::Gone { write } => drop(entries.remove(&write)),
            Record::Kept { case } => drop(kept.insert(case)),
            Record::Write(_) => {}
        }
    }
    let is_in_scope = |entry: &Entry| match scope {
        Scope::All => true,
        Scope::NotKept => !kept.contains(&entry.intent.case),
        Scope::Case(case) => entry.intent.case == case && !kept.contains(case),
    };
    entries.into_values().filter(is_in_scope).collect()
}
