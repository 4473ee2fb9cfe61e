//! A sweep: the objects that it has found, and the loop that deletes them.
//!
//! A `Target` here is an object to delete, and a *doubt* is an object that may be the run's but is not proved to be. An
//! `Entry` is one write with all that the journal says of it. A *part* is an object that is deleted with its parent. A
//! *kept* case failed, and its objects are to stay until a sweep by hand. `patience` is how long a sweep goes on
//! trying.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, Scope};
use super::journal::{Journal, Record};
use super::survey::{Surveyed, pause, survey};
use super::swept::{Obstacle, SweptCloud};
use super::words::{described, unproved};
use crate::model::ObjectId;
use crate::support::spoken;

const LONGEST_PAUSE_BETWEEN_DELETES: Duration = Duration::from_secs(15);
/// How long a sweep retries denied deletes. A new permission may take a while to apply, but a longer denial is taken to
/// be permanent.
const LONGEST_DENIAL: Duration = Duration::from_secs(30);

/// What a sweep has found. Each line says what an object is, with its id.
pub struct Sweep {
    cloud: Arc<dyn SweptCloud>,
    targets: Vec<Target>,
    /// A line for each object that may be the run's, but cannot be read or proved to be.
    pub doubts: Vec<String>,
    /// The id of each write, with the objects that it made. The write is journalled as gone once all of them are.
    accounted: Vec<(u64, Vec<ObjectId>)>,
}

/// An object to delete.
struct Target {
    /// The write that made the object.
    entry: Arc<Entry>,
    object: ObjectId,
    /// The sweep only waits for the object to go, and sends no delete. The cloud has already accepted a delete, and
    /// someone else's object may have the name by now.
    is_only_watched: bool,
    /// Why the last try did not delete the object.
    obstacle: Obstacle,
}

impl Sweep {
    /// A sweep that has found nothing yet.
    pub fn of(cloud: Arc<dyn SweptCloud>) -> Self {
        Self {
            cloud,
            targets: Vec::new(),
            doubts: Vec::new(),
            accounted: Vec::new(),
        }
    }

    /// Finds what is left of those writes of a journal that are in a scope.
    pub async fn within(cloud: &Arc<dyn SweptCloud>, journal: &Journal, scope: Scope<'_>) -> Self {
        let creates = survey(&**cloud, journal, scope).await;
        // The cases that still have an object which could be the parent of a part.
        let standing_cases: HashSet<_> = creates
            .iter()
            .filter(|create| create.is_standing())
            .map(|create| create.entry.intent.case.clone())
            .collect();
        let mut sweep = Self::of(cloud.clone());
        for Surveyed { entry, found } in creates {
            if !cloud.can_find(&entry) {
                sweep.doubts.push(unproved(&entry));
                continue;
            }
            // No reading could be trusted yet. That happens only in a case's own sweep, and the run's sweep looks
            // again.
            let Some(found) = found else {
                continue;
            };
            // A part is deleted with its parent, so skip it if no parent can remain. Skip an unreadable part too, since
            // a parent that stays is reported anyway.
            let may_have_parent = standing_cases.contains(&entry.intent.case);
            let went_with_parent = !may_have_parent && cloud.deletes_parts_with_parent();
            if entry.intent.is_part && (found.is_err() || went_with_parent) {
                sweep.accounted.push((entry.intent.id, Vec::new()));
                continue;
            }
            match found {
                Ok(objects) => sweep.add_entry(entry, objects),
                Err(error) => sweep
                    .doubts
                    .push(format!("{}: {error:#}", unproved(&entry))),
            }
        }
        sweep
    }

    /// Adds the objects of one write as targets. An object that several writes made is one target.
    pub fn add_entry(&mut self, entry: Entry, objects: Vec<ObjectId>) {
        let entry = Arc::new(entry);
        let intent = &entry.intent;
        // After an accepted delete, a name that anybody could choose may already be someone else's. Do not delete it
        // again.
        let is_only_watched = entry.is_deleting && intent.has_fixed_name;
        for object in &objects {
            let known = self
                .targets
                .iter_mut()
                .find(|target| target.object == *object);
            if let Some(target) = known {
                target.is_only_watched &= is_only_watched;
                continue;
            }
            self.targets.push(Target {
                entry: entry.clone(),
                object: object.clone(),
                is_only_watched,
                obstacle: Obstacle::default(),
            });
        }
        self.accounted.push((intent.id, objects));
    }

    /// Describes the objects that are proved to be the run's, and would be deleted.
    pub fn proved(&self) -> Vec<String> {
        self.targets
            .iter()
            .filter(|target| target.entry.can_be_read())
            .map(|target| described(&target.object))
            .collect()
    }

    /// Deletes the targets, newest first, since what was made later may depend on what came before. Returns what was
    /// deleted, and what is left. An object counts as deleted only once it is seen to be gone.
    pub async fn delete(
        mut self,
        journal: Option<&Journal>,
        patience: Duration,
    ) -> (Vec<String>, Vec<String>) {
        self.targets.reverse();
        let mut deleted = Vec::new();
        let mut waited = Duration::ZERO;
        for round in 0.. {
            let gone = self.try_each_delete().await;
            let has_progressed = !gone.is_empty();
            deleted.extend(gone);
            // Deleting a parent deletes its parts, so the sweep is done once only parts remain.
            let goes_with_parent = |target: &Target| {
                target.entry.intent.is_part && self.cloud.deletes_parts_with_parent()
            };
            if self.targets.iter().all(goes_with_parent) {
                self.targets.clear();
                break;
            }
            let is_denied_for_good = waited >= LONGEST_DENIAL
                && self
                    .targets
                    .iter()
                    .all(|target| target.entry.intent.is_part || target.obstacle.is_lasting);
            if waited >= patience || is_denied_for_good {
                break;
            }
            if !has_progressed {
                let pause = pause(round, LONGEST_PAUSE_BETWEEN_DELETES);
                self.cloud.clock().sleep(pause).await;
                waited += pause;
            }
        }
        if let Some(journal) = journal {
            self.note_gone(journal);
        }
        let mut left = Vec::new();
        for target in &self.targets {
            if target.entry.can_be_read() {
                left.push(self.why_left(target, waited));
            }
        }
        left.extend(self.doubts);
        (deleted, left)
    }

    /// Tries once to delete each target. Removes those that are gone from `targets`, and returns their descriptions.
    async fn try_each_delete(&mut self) -> Vec<String> {
        let mut gone = Vec::new();
        for mut target in std::mem::take(&mut self.targets) {
            let removing = self
                .cloud
                .remove(&target.entry, &target.object, target.is_only_watched);
            match removing.await {
                Ok(()) => gone.push(described(&target.object)),
                Err(obstacle) => {
                    target.obstacle = obstacle;
                    self.targets.push(target);
                }
            }
        }
        gone
    }

    /// Journals `Gone` for each write whose objects have all been deleted.
    fn note_gone(&self, journal: &Journal) {
        for (write, objects) in &self.accounted {
            let is_left = self
                .targets
                .iter()
                .any(|target| objects.contains(&target.object));
            if !is_left {
                journal.note(Record::Gone { write: *write });
            }
        }
    }

    /// The line for an object that the sweep gave up on, with the command that would delete it.
    fn why_left(&self, target: &Target, waited: Duration) -> String {
        let mut line = format!(
            "{}: the sweep gave up after {}, since {}",
            described(&target.object),
            spoken(waited.as_secs_f64()),
            target.obstacle.reason
        );
        if let Some(command) = self.cloud.removal(&target.entry, &target.object) {
            line += &format!("; to remove it: {command}");
        }
        line
    }
}
