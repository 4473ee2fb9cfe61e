//! Reads what is left of a journal's creates, until each reading can be trusted.
//!
//! An `Entry` is one write with all that the journal says of it. A create is *open* if the journal says neither that it
//! was refused, nor that its object is gone. A *part* is an object that is deleted with its parent. `run` is the value
//! of the run's tag.

use std::time::Duration;

use anyhow::Result;

use super::entry::{self, Entry, Scope};
use super::journal::Journal;
use super::swept::SweptCloud;
use crate::model::ObjectId;

/// The first pause between rounds of reads or deletes. It doubles in each round, since an object may be slow to appear,
/// or may wait for another to be deleted.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE_BETWEEN_READS: Duration = Duration::from_secs(4);

/// A create, with what was found of it.
pub(super) struct Surveyed {
    pub entry: Entry,
    /// The objects that still exist. This is `None` while no reading can be trusted, and for a write that cannot be
    /// looked for.
    pub found: Option<Result<Vec<ObjectId>>>,
}

/// Looks for the objects of each open create in a scope, oldest first.
pub(super) async fn survey(
    cloud: &dyn SweptCloud,
    journal: &Journal,
    scope: Scope<'_>,
) -> Vec<Surveyed> {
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
            if !create.is_settled(cloud) {
                create.found = look_for(&create.entry, cloud, &journal.header.tag, round).await;
            }
        }
        // A case's own sweep reads only twice, and leaves the rest to the run's.
        if (is_one_case && round > 0) || creates.iter().all(|create| create.is_settled(cloud)) {
            break;
        }
        cloud
            .clock()
            .sleep(pause(round, LONGEST_PAUSE_BETWEEN_READS))
            .await;
    }
    creates
}

/// Reads once the objects that a write made. Returns `None` if the result cannot be trusted yet and the read must be
/// repeated.
async fn look_for(
    entry: &Entry,
    cloud: &dyn SweptCloud,
    run: &str,
    round: u32,
) -> Option<Result<Vec<ObjectId>>> {
    let found = cloud.find(entry, run).await;
    let is_unsure = match &found {
        Ok(objects) => {
            objects.is_empty() && !entry.is_deleting && cloud.may_show_late(entry, round)
        }
        Err(_) => round == 0,
    };
    // A part is not worth waiting for, since deleting its parent removes it anyway.
    if is_unsure && !entry.intent.is_part {
        return None;
    }
    Some(found)
}

impl Surveyed {
    fn is_settled(&self, cloud: &dyn SweptCloud) -> bool {
        self.found.is_some() || !cloud.can_find(&self.entry)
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
