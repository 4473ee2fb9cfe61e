//! Reads what is left of a journal's creates, until each reading can be trusted.
//!
//! An `Entry` is one write with all that the journal says of it. A create is *open* if the journal says neither that it
//! was refused, nor that its object is gone. A *part* is an object that is deleted with its parent. `run` is the value
//! of the run's tag.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::entry::{self, Entry, Scope};
use super::find;
use crate::backend::aws::identity::{Aws, Identity, Role};
use crate::backend::aws::journal::Journal;
use crate::backend::reader::Reader;
use crate::model::ObjectId;

/// The first pause between rounds of reads or deletes. It doubles in each round, since an object may be slow to appear,
/// or may wait for another to be deleted.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE_BETWEEN_READS: Duration = Duration::from_secs(4);

/// A create, with what was found of it.
pub(super) struct Surveyed {
    pub entry: Entry,
    /// The objects that still exist. This is `None` while no reading can be trusted, and for a write with no type.
    pub found: Option<Result<Vec<ObjectId>>>,
}

/// Looks for the objects of each open create in a scope, oldest first.
pub(super) async fn survey(aws: &Arc<Aws>, journal: &Journal, scope: Scope<'_>) -> Vec<Surveyed> {
    let is_one_case = matches!(scope, Scope::Case(_));
    let mut creates = Vec::new();
    for entry in entry::open(journal.records(), scope) {
        // A write with no response may still be under way, and the run's tag is on other cases' objects too.
        if is_one_case && entry.made.is_none() && entry.token.is_none() {
            continue;
        }
        creates.push(Surveyed { entry, found: None });
    }
    for round in 0.. {
        for create in &mut creates {
            if create.found.is_none() {
                create.found = look_for(&create.entry, aws, &journal.header.tag, round).await;
            }
        }
        // A case's own sweep reads only twice, and leaves the rest to the run's.
        if (is_one_case && round > 0) || creates.iter().all(Surveyed::is_settled) {
            break;
        }
        aws.clock
            .sleep(pause(round, LONGEST_PAUSE_BETWEEN_READS))
            .await;
    }
    creates
}

/// Reads once the objects that a write made. Returns `None` if the result cannot be trusted yet and the read must be
/// repeated, or if the write has no known type.
async fn look_for(
    entry: &Entry,
    aws: &Arc<Aws>,
    run: &str,
    round: u32,
) -> Option<Result<Vec<ObjectId>>> {
    let kind = entry.object_type.as_ref()?;
    let intent = &entry.intent;
    let reader = reader(aws, intent.role.clone(), &intent.region);
    let found = find::objects(&reader, entry, kind, run).await;
    // A read may miss a new object through eventual consistency, so an empty result is read again until the type's lag
    // has passed.
    let may_be_late =
        aws.rehearsal().is_none() && (round == 0 || aws.now() < intent.at + kind.lag.as_secs());
    let is_unsure = match &found {
        Ok(objects) => objects.is_empty() && !entry.is_deleting && may_be_late,
        Err(_) => round == 0,
    };
    // A part is not worth waiting for, since deleting its parent removes it anyway.
    if is_unsure && !intent.is_part {
        return None;
    }
    Some(found)
}

impl Surveyed {
    fn is_settled(&self) -> bool {
        self.found.is_some() || self.entry.object_type.is_none()
    }

    /// Whether the write made an object that is no part of another, is still there, and is not being deleted.
    pub fn is_standing(&self) -> bool {
        let exists = matches!(&self.found, Some(Ok(objects)) if !objects.is_empty());
        exists && !self.entry.intent.is_part && !self.entry.is_deleting
    }
}

/// The pause after a round of calls, of which the first is round 0.
pub(super) fn pause(round: u32, longest: Duration) -> Duration {
    longest.min(FIRST_PAUSE * 2u32.pow(round.min(8)))
}

pub(super) fn reader(aws: &Arc<Aws>, role: Option<Role>, region: &str) -> Reader {
    let identity = Identity {
        aws: aws.clone(),
        role,
    };
    identity.reader(region)
}
