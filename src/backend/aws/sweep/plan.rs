//! A sweep: what it has found, and how it deletes that.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::entry::{self, Entry, Scope};
use super::find;
use super::words::{described, removal, unproved};
use crate::backend::aws::identity::{Aws, Identity, Role};
use crate::backend::aws::journal::{Journal, Record};
use crate::backend::reader::Reader;
use crate::catalog::{self, ObjectType, Read};
use crate::clock::Clock;
use crate::model::ObjectId;
use crate::support::spoken;

/// Deletes are tried again with doubling pauses, for what is late or waits on another object.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A new permission may be late too, but a denial that has lasted this long will last.
const LONGEST_DENIAL: Duration = Duration::from_secs(30);
const DENIALS: [&str; 4] = ["Denied", "Forbidden", "Unauthorized", "AuthorizationError"];

/// What a sweep has found. Each line says what an object is, with its id.
#[derive(Default)]
pub struct Sweep {
    targets: Vec<Target>,
    /// What may be the run's, and cannot be proved or read.
    pub doubts: Vec<String>,
    /// The writes of which nothing is left once their targets are gone, each with those targets.
    accounted: Vec<(u64, Vec<ObjectId>)>,
    clock: Arc<Clock>,
}

struct Target {
    object_type: Arc<ObjectType>,
    object: ObjectId,
    reader: Arc<Reader>,
    /// Its delete has been accepted, and another's object may by now have its name. So it is only waited for.
    is_only_watched: bool,
    is_part: bool,
    error: String,
}

/// The run's own sweep. Returns what is left.
pub async fn at_end_of_run(
    aws: &Arc<Aws>,
    journal: &Journal,
    patience: Duration,
) -> Result<Vec<String>> {
    let mut left = Sweep::within(aws, journal, Scope::NotKept)
        .await
        .delete(Some(journal), patience)
        .await
        .1;
    if journal
        .records()
        .iter()
        .any(|record| matches!(record, Record::Kept { .. }))
    {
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

    pub async fn within(aws: &Arc<Aws>, journal: &Journal, scope: Scope<'_>) -> Self {
        let mut sweep = Self {
            clock: aws.clock.clone(),
            ..Self::default()
        };
        let mut entries = entry::open(journal.records(), scope);
        // A write with no answer may still be under way, and the run's tag is on other cases' objects too.
        let is_one_case = matches!(scope, Scope::Case(_));
        entries.retain(|it| !is_one_case || it.made.is_some() || it.token.is_some());
        let mut found: Vec<Option<Result<Vec<ObjectId>>>> = entries.iter().map(|_| None).collect();
        for round in 0.. {
            for (entry, found) in entries
                .iter()
                .zip(&mut found)
                .filter(|(_, found)| found.is_none())
            {
                let Some(kind) = &entry.object_type else {
                    continue;
                };
                let objects = find::objects(
                    &reader(aws, entry.intent.role.clone(), &entry.intent.region),
                    entry,
                    kind,
                    &journal.header.tag,
                )
                .await;
                // An object that a read misses may still exist. So it is read again, for as long as its create may be late.
                let may_be_late = aws.rehearsal().is_none()
                    && (round == 0 || aws.now() < entry.intent.at + kind.lag.as_secs());
                let is_unsure = match &objects {
                    Ok(objects) => objects.is_empty() && !entry.is_deleting && may_be_late,
                    Err(_) => round == 0,
                };
                *found = (!is_unsure || entry.intent.is_part).then_some(objects);
            }
            if is_one_case && round > 0
                || entries
                    .iter()
                    .zip(&found)
                    .all(|(entry, found)| found.is_some() || entry.object_type.is_none())
            {
                break;
            }
            sweep.clock.sleep(pause(round).min(FIRST_PAUSE * 8)).await;
        }
        let is_standing = |(entry, found): &(&Entry, &Option<Result<Vec<ObjectId>>>)| {
            !entry.intent.is_part
                && !entry.is_deleting
                && matches!(found, Some(Ok(objects)) if !objects.is_empty())
        };
        let standing: Vec<_> = entries
            .iter()
            .zip(&found)
            .filter(is_standing)
            .map(|(entry, _)| &entry.intent.case)
            .collect();
        for (entry, found) in entries.iter().zip(found) {
            match (found, &entry.object_type) {
                // A part matters only while its parent is there, and the parent is named if it stays.
                (Some(found), _)
                    if entry.intent.is_part
                        && (found.is_err() || !standing.contains(&&entry.intent.case)) =>
                {
                    sweep.accounted.push((entry.intent.id, Vec::new()));
                }
                (Some(Ok(objects)), Some(kind)) => sweep.add_entry(aws, entry, kind, objects),
                (Some(Err(error)), _) => {
                    sweep.doubts.push(format!("{}: {error:#}", unproved(entry)))
                }
                (_, None) => sweep.doubts.push(unproved(entry)),
                (None, Some(_)) => {}
            }
        }
        sweep
    }

    /// Scans every type that can be tagged, in these regions.
    pub async fn of_tag(aws: &Arc<Aws>, run: &str, regions: &[String]) -> Result<Self> {
        let catalog = catalog::for_undoing(&catalog::built_in()?)?;
        let mut kinds: Vec<_> = catalog.types().collect();
        // An instance is in the way of its subnet, so it must come later, as it would in a journal.
        kinds.sort_by_key(|kind| kind.holders.is_empty());
        let mut sweep = Self::default();
        let mut scanned = HashSet::new();
        for region in regions {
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

    fn add_entry(
        &mut self,
        aws: &Arc<Aws>,
        Entry {
            intent,
            is_deleting,
            ..
        }: &Entry,
        kind: &Arc<ObjectType>,
        objects: Vec<ObjectId>,
    ) {
        let is_only_watched = *is_deleting && intent.has_fixed_name;
        for object in objects.iter().cloned() {
            match self
                .targets
                .iter_mut()
                .find(|target| target.object == object)
            {
                Some(target) => target.is_only_watched &= is_only_watched,
                None => self.targets.push(Target {
                    object_type: kind.clone(),
                    object,
                    reader: reader(aws, intent.role.clone(), &intent.region),
                    is_only_watched,
                    is_part: intent.is_part,
                    error: String::new(),
                }),
            }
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

    /// Newest first, since what was made later may depend on what came before. Returns what was deleted, and
    /// what is left. An object counts as deleted only once it is seen to be gone.
    pub async fn delete(
        self,
        journal: Option<&Journal>,
        patience: Duration,
    ) -> (Vec<String>, Vec<String>) {
        let (mut left, mut deleted) = (Vec::from_iter(self.targets.into_iter().rev()), Vec::new());
        let mut waited = Duration::ZERO;
        for round in 0.. {
            let count = left.len();
            for mut target in std::mem::take(&mut left) {
                match target.try_delete().await {
                    true => deleted.push(described(&target.object)),
                    false => left.push(target),
                }
            }
            if left.iter().all(|target| target.is_part) {
                left.clear();
            }
            let is_denied = |target: &Target| {
                target.is_part || DENIALS.iter().any(|word| target.error.contains(word))
            };
            if left.is_empty()
                || waited >= patience
                || waited >= LONGEST_DENIAL && left.iter().all(is_denied)
            {
                break;
            }
            if left.len() == count {
                self.clock.sleep(pause(round)).await;
                waited += pause(round);
            }
        }
        let is_left = |object: &ObjectId| left.iter().any(|target| target.object == *object);
        for (write, _) in self
            .accounted
            .iter()
            .filter(|(_, objects)| !objects.iter().any(is_left))
        {
            journal.inspect(|journal| journal.note(Record::Gone { write: *write }));
        }
        let lines = left
            .iter()
            .filter(|target| target.can_be_read())
            .map(|target| {
                let Target {
                    object_type,
                    object,
                    reader,
                    error,
                    ..
                } = target;
                let command = removal(object_type, object, &reader.region)
                    .map(|it| format!("; to remove it: {it}"))
                    .unwrap_or_default();
                format!(
                    "{}: the sweep gave up after {}, since {error}{command}",
                    described(object),
                    spoken(waited.as_secs_f64())
                )
            });
        (deleted, lines.chain(self.doubts).collect())
    }
}

impl Target {
    fn can_be_read(&self) -> bool {
        !matches!(self.object_type.read, Read::Never)
    }

    /// Says whether the object is gone.
    async fn try_delete(&mut self) -> bool {
        let Self {
            object_type,
            object,
            reader,
            ..
        } = &*self;
        let tried = if self.is_only_watched {
            Ok(())
        } else {
            reader.delete(object_type, object).await
        };
        let found = if self.can_be_read() {
            reader.fetch(object_type, object).await
        } else {
            Ok(tried.is_err().then(Default::default))
        };
        self.error = match (found, tried) {
            (Ok(None), _) => return true,
            (_, Err(error)) | (Err(error), _) => format!("{error:#}"),
            (Ok(Some(_)), Ok(())) => "it is still there after its delete".into(),
        };
        false
    }
}

fn pause(round: u32) -> Duration {
    LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow(round.min(8)))
}

fn reader(aws: &Arc<Aws>, role: Option<Role>, region: &str) -> Arc<Reader> {
    Identity {
        aws: aws.clone(),
        role,
    }
    .reader(region)
    .into()
}
