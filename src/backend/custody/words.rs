//! Describes, for the user, the objects that are left in an account or on a server.
//!
//! An `Entry` is one write with all that the journal says of it. Its `made` is what the response named, and
//! `intent.free` is the object that the write was expected to make.

use std::time::Duration;

use super::entry::{self, Entry, Scope};
use super::journal::Journal;
use crate::model::ObjectId;

/// What the journal alone says may be left, with no call to the cloud.
pub(super) fn unswept(journal: &Journal) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in entry::open(journal.records(), Scope::All) {
        if entry.is_deleting {
            continue;
        }
        match (&entry.made, &entry.intent.free) {
            (Some(made), _) if !made.objects.is_empty() => {
                lines.extend(made.objects.iter().map(described))
            }
            (None, Some(object)) => lines.push(described(object)),
            _ => lines.push(unproved(&entry)),
        }
    }
    lines
}

/// An object's type and key, with its region if it has one.
pub(super) fn described(object: &ObjectId) -> String {
    match &object.region {
        Some(region) => format!("{object} in {region}"),
        None => object.to_string(),
    }
}

/// Describes a write by its call, region, time and any known ids. This is for a write whose objects cannot be read, or
/// proved to be the run's.
pub(super) fn unproved(Entry { intent, made, .. }: &Entry) -> String {
    let (verb, ids) = match made {
        Some(made) => {
            let keys = made.objects.iter().map(|object| object.key.join(" "));
            ("made", keys.chain(made.others.clone()).collect())
        }
        None => ("may have made", intent.names.clone()),
    };
    let time = std::time::UNIX_EPOCH + Duration::from_secs(intent.at);
    let time = humantime::format_rfc3339_seconds(time);
    let line = match intent.region.as_str() {
        "" => format!("what {} {verb} at {time}", intent.call),
        region => format!("what {} {verb} in {region} at {time}", intent.call),
    };
    if ids.is_empty() {
        line
    } else {
        format!("{line} ({})", ids.join(", "))
    }
}
