//! A sweep: the objects that it has found, and the loop that deletes them.
//!
//! A `Target` here is an object to delete, and a *doubt* is an object that may be the run's but is not proved to be. An
//! `Entry` is one write with all that the journal says of it. A *part* is an object that is deleted with its parent. A
//! *kept* case failed, and its objects are to stay until a sweep by hand. `patience` is how long a sweep goes on
//! trying.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::entry::{Entry, Scope};
use super::find;
use super::survey::{Surveyed, pause, reader, survey};
use super::words::{described, removal, unproved};
use crate::backend::aws::identity::Aws;
use crate::backend::aws::journal::{Journal, Record};
use crate::backend::reader::Reader;
use crate::catalog::{self, ObjectType, Read};
use crate::clock::Clock;
use crate::model::ObjectId;
use crate::support::spoken;

const LONGEST_PAUSE_BETWEEN_DELETES: Duration = Duration::from_secs(15);
/// How long a sweep retries denied deletes. A new permission may take a while to apply, but a longer denial is taken to
/// be permanent.
const LONGEST_DENIAL: Duration = Duration::from_secs(30);
/// Parts of the text of an error that denies a delete.
const DENIALS: [&str; 4] = ["Denied", "Forbidden", "Unauthorized", "AuthorizationError"];

/// What a sweep has found. Each line says what an object is, with its id.
#[derive(Default)]
pub struct Sweep {
    targets: Vec<Target>,
    /// A line for each object that may be the run's, but cannot be read or proved to be.
    pub doubts: Vec<String>,
    /// The id of each write, with the objects that it made. The write is journalled as gone once all of them are.
    accounted: Vec<(u64, Vec<ObjectId>)>,
    clock: Arc<Clock>,
}

/// An object to delete.
struct Target {
    object_type: Arc<ObjectType>,
    object: ObjectId,
    reader: Reader,
    /// The sweep only waits for the object to go, and sends no delete. AWS has already accepted a delete, and someone
    /// else's object may have the name by now.
    is_only_watched: bool,
    is_part: bool,
    /// Why the last try did not delete the object.
    error: String,
}

/// Deletes what the run made, except the objects of kept cases, and returns a line for each object that is left.
/// Removes the journal if nothing is left.
pub async fn at_end_of_run(
    aws: &Arc<Aws>,
    journal: &Journal,
    patience: Duration,
) -> Result<Vec<String>> {
    let sweep = Sweep::within(aws, journal, Scope::NotKept).await;
    let (_, mut left) = sweep.delete(Some(journal), patience).await;
    let is_kept = |record: &Record| matches!(record, Record::Kept { .. });
    // Look again at the whole journal, so that the objects of kept cases are reported as left too.
    if journal.records().iter().any(is_kept) {
        let sweep = Sweep::of_journal(aws, journal).await;
        left = [sweep.proved(), sweep.doubts].concat();
    }
    if left.is_empty() {
        journal.remove()?;
    }
    Ok(left)
}

impl Sweep {
    pub async fn of_journal(aws: &Arc<Aws>, journal: &Journal) -> Self {
        Self::within(aws, journal, Scope::All).await
    }

    /// Finds what is left of those writes of a journal that are in a scope.
    pub async fn within(aws: &Arc<Aws>, journal: &Journal, scope: Scope<'_>) -> Self {
        let creates = survey(aws, journal, scope).await;
        // The cases that still have an object which could be the parent of a part.
        let standing_cases: HashSet<_> = creates
            .iter()
            .filter(|create| create.is_standing())
            .map(|create| create.entry.intent.case.clone())
            .collect();
        let mut sweep = Self {
            clock: aws.clock.clone(),
            ..Self::default()
        };
        for Surveyed { entry, found } in creates {
            let Some(kind) = &entry.object_type else {
                sweep.doubts.push(unproved(&entry));
                continue;
            };
            // No reading could be trusted yet. That happens only in a case's own sweep, and the run's sweep looks
            // again.
            let Some(found) = found else {
                continue;
            };
            // A part is deleted with its parent, so skip it if no parent can remain. Skip an unreadable part too, since
            // a parent that stays is reported anyway.
            let may_have_parent = standing_cases.contains(&entry.intent.case);
            if entry.intent.is_part && (found.is_err() || !may_have_parent) {
                sweep.accounted.push((entry.intent.id, Vec::new()));
                continue;
            }
            match found {
                Ok(objects) => sweep.add_entry(aws, &entry, kind, objects),
                Err(error) => sweep
                    .doubts
                    .push(format!("{}: {error:#}", unproved(&entry))),
            }
        }
        sweep
    }

    /// Finds the objects that have the run's tag, by listing every taggable type in these regions. It needs no journal.
    pub async fn of_tag(aws: &Arc<Aws>, run: &str, regions: &[String]) -> Result<Self> {
        let catalog = catalog::for_undoing(&catalog::built_in()?)?;
        let mut kinds: Vec<_> = catalog.types().collect();
        // Targets are deleted in reverse order, and an instance blocks the delete of its subnet. So instances must come
        // later in the list, as they would in a journal.
        kinds.sort_by_key(|kind| kind.holders.is_empty());
        let mut sweep = Self::default();
        let mut scanned = HashSet::new();
        for region in regions {
            // There is no journal, so a blank entry carries the region to `add_entry`.
            let mut entry = Entry::default();
            entry.intent.region.clone_from(region);
            for kind in &kinds {
                let Some(tagging) = &kind.tagging else {
                    continue;
                };
                // IAM serves all regions from one. S3's names are global too, but a bucket answers only in its own region.
                let listing = &tagging.list.request;
                let (_, call) = aws
                    .api
                    .operation(&listing.call)?
                    .request(region, &kind.params(listing, &[]))?;
                if !scanned.insert((&kind.name, call.region)) {
                    continue;
                }
                // `None` reads as the user, with no assumed role.
                match find::tagged(&reader(aws, None, region), kind, run).await {
                    Ok(objects) => sweep.add_entry(aws, &entry, kind, objects),
                    Err(error) => sweep
                        .doubts
                        .push(format!("any {} in {region}: {error:#}", kind.name)),
                }
            }
        }
        Ok(sweep)
    }

    /// Adds the objects of one write as targets. An object that several writes made is one target.
    fn add_entry(
        &mut self,
        aws: &Arc<Aws>,
        entry: &Entry,
        kind: &Arc<ObjectType>,
        objects: Vec<ObjectId>,
    ) {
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
                object_type: kind.clone(),
                object: object.clone(),
                reader: reader(aws, intent.role.clone(), &intent.region),
                is_only_watched,
                is_part: intent.is_part,
                error: String::new(),
            });
        }
        self.accounted.push((intent.id, objects));
    }

    /// Describes the objects that are proved to be the run's, and would be deleted.
    pub fn proved(&self) -> Vec<String> {
        self.targets
            .iter()
            .filter(|target| target.can_be_read())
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
            if self.targets.iter().all(|target| target.is_part) {
                self.targets.clear();
                break;
            }
            let is_denied_for_good = waited >= LONGEST_DENIAL
                && self
                    .targets
                    .iter()
                    .all(|target| target.is_part || target.is_denied());
            if waited >= patience || is_denied_for_good {
                break;
            }
            if !has_progressed {
                let pause = pause(round, LONGEST_PAUSE_BETWEEN_DELETES);
                self.clock.sleep(pause).await;
                waited += pause;
            }
        }
        if let Some(journal) = journal {
            self.note_gone(journal);
        }
        let mut left = Vec::new();
        for target in &self.targets {
            if target.can_be_read() {
                left.push(target.why_left(waited));
            }
        }
        left.extend(self.doubts);
        (deleted, left)
    }

    /// Tries once to delete each target. Removes those that are gone from `targets`, and returns their descriptions.
    async fn try_each_delete(&mut self) -> Vec<String> {
        let mut gone = Vec::new();
        for mut target in std::mem::take(&mut self.targets) {
            if target.try_delete().await {
                gone.push(described(&target.object));
            } else {
                self.targets.push(target);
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
}

impl Target {
    fn can_be_read(&self) -> bool {
        !matches!(self.object_type.read, Read::Never)
    }

    fn is_denied(&self) -> bool {
        DENIALS.iter().any(|word| self.error.contains(word))
    }

    /// Deletes the object unless it is only watched, and says whether it is gone.
    async fn try_delete(&mut self) -> bool {
        let delete = if self.is_only_watched {
            Ok(())
        } else {
            self.reader.delete(&self.object_type, &self.object).await
        };
        // An object that no call can read counts as gone if its delete succeeded.
        let exists = if self.can_be_read() {
            let found = self.reader.fetch(&self.object_type, &self.object).await;
            found.map(|object| object.is_some())
        } else {
            Ok(delete.is_err())
        };
        self.error = match (exists, delete) {
            (Ok(false), _) => return true,
            (_, Err(error)) | (Err(error), _) => format!("{error:#}"),
            (Ok(true), Ok(())) => "it is still there after its delete".into(),
        };
        false
    }

    /// The line for an object that the sweep gave up on, with the command that would delete it.
    fn why_left(&self, waited: Duration) -> String {
        let mut line = format!(
            "{}: the sweep gave up after {}, since {}",
            described(&self.object),
            spoken(waited.as_secs_f64()),
            self.error
        );
        if let Some(command) = removal(&self.object_type, &self.object, &self.reader.region) {
            line += &format!("; to remove it: {command}");
        }
        line
    }
}
