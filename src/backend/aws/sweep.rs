//! Finds what runs have left, and deletes what their journals or their tag prove that they made.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::identity::{Aws, Identity, Role};
use super::journal::{self, Intent, Journal, Record};
use super::tag;
use crate::backend::reader::Reader;
use crate::catalog::{self, Catalog, ObjectType, Read, cloud_control};
use crate::model::ObjectId;
use crate::support::plain_text;

/// Deletes are tried again with doubling pauses, for what is late or waits on another object.
const ROUNDS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// How long after a write AWS's reads may still miss it, in seconds.
const SETTLING: u64 = 5;
/// How far an object's own time of creation may lie from the journal's, clocks included, in seconds.
const TIME_SLACK: i64 = 15 * 60;

/// Parts of the errors for an object that is closed to the caller, or in another region.
const OUT_OF_REACH: [&str; 7] =
    ["Denied", "Forbidden", "Authoriz", "authoriz", "Redirect", "301", "IllegalLocation"];

/// What a sweep has found. Each line says what an object is, with its id.
#[derive(Default)]
pub struct Sweep {
    targets: Vec<Target>,
    /// What may be the run's, and cannot be proved or read.
    pub doubts: Vec<String>,
}

struct Target {
    object_type: Arc<ObjectType>,
    object: ObjectId,
    reader: Arc<Reader>,
}

/// One write, with all that the journal says came of it.
#[derive(Default)]
struct Entry {
    intent: Intent,
    made: Option<(Vec<ObjectId>, Vec<String>)>,
    token: Option<String>,
}

/// The run's own sweep. Returns what is left.
pub(super) async fn at_end_of_run(aws: &Arc<Aws>, journal: &Journal) -> Result<Vec<String>> {
    let mut left = Sweep::of_journal(aws, journal, true).await?.delete().await.1;
    if journal.records().iter().any(|record| matches!(record, Record::Kept { .. })) {
        left = Sweep::of_journal(aws, journal, false).await?.lines();
    }
    if left.is_empty() {
        std::fs::remove_file(&journal.path)?;
    }
    Ok(left)
}

/// What the journal alone says may be left, with no call to AWS.
pub fn unswept(journal: &Journal) -> Vec<String> {
    let lines = |entry: Entry| match (&entry.made, &entry.intent.free) {
        (Some((objects, _)), _) if !objects.is_empty() => objects.iter().map(described).collect(),
        (None, Some(object)) => vec![described(object)],
        _ => vec![unproved(&entry)],
    };
    open_entries(&journal.records(), false).into_iter().flat_map(lines).collect()
}

impl Sweep {
    pub async fn of_journal(aws: &Arc<Aws>, journal: &Journal, spares_kept: bool) -> Result<Self> {
        let (records, mut catalog) = (journal.records(), Catalog::default());
        for record in &records {
            if let Record::Type { name, entry } = record {
                catalog::restore(&mut catalog, name, entry)?;
            }
        }
        let entries = open_entries(&records, spares_kept);
        let latest = entries.iter().map(|entry| entry.intent.at).max().unwrap_or_default();
        let unsettled = (latest + SETTLING).saturating_sub(journal::now()).min(SETTLING);
        tokio::time::sleep(Duration::from_secs(unsettled)).await;
        let mut sweep = Self::default();
        // An object that one read misses may still exist, so every entry is read twice.
        for (index, entry) in entries.iter().chain(&entries).enumerate() {
            if index == entries.len() {
                sweep.doubts.clear();
                tokio::time::sleep(FIRST_PAUSE).await;
            }
            let known =
                |name| catalog.get(name).cloned().unwrap_or_else(|| cloud_control::object_type(name).into());
            let Some(kind) = entry.intent.type_name.as_deref().map(known) else {
                sweep.doubts.push(unproved(entry));
                continue;
            };
            if let Err(error) = sweep.find(aws, entry, &kind, &journal.header.tag).await {
                sweep.doubts.push(format!("{}: {error:#}", unproved(entry)));
            }
        }
        Ok(sweep)
    }

    /// Adds the objects that a write made, if they still exist.
    async fn find(&mut self, aws: &Arc<Aws>, entry: &Entry, kind: &Arc<ObjectType>, run: &str) -> Result<()> {
        let intent = &entry.intent;
        let reader = reader(aws, intent.role.clone(), &intent.region);
        let objects = match (&entry.made, &entry.token, &intent.free) {
            (Some((objects, _)), ..) => objects.clone(),
            (None, Some(token), _) => {
                let id = reader.created_by_request(&intent.region, token).await?;
                id.iter().map(|id| kind.id(kind.key_of(id), &intent.region)).collect()
            }
            (None, None, Some(object)) => vec![object.clone()],
            (None, None, None) if intent.tagged => tagged(&reader, kind, run).await?,
            (None, None, None) => anyhow::bail!("it has neither a name nor a tag to be found by"),
        };
        for object in objects {
            let Some(found) = reader.fetch(kind, &object).await? else { continue };
            let is_later = created_at(&found).is_some_and(|at| (at - intent.at as i64).abs() > TIME_SLACK);
            // With no outcome, only the tag tells the run's object from one that took the name in the meantime.
            let lacks_tag = entry.made.is_none()
                && intent.tagged
                && tag_of(&reader, kind, &object, &found).await?.as_deref() != Some(run);
            if !(is_later && entry.intent.free.is_some() || lacks_tag) {
                self.add(kind, object, &reader);
            }
        }
        Ok(())
    }

    /// Scans every type that can be tagged, in these regions.
    pub async fn of_tag(aws: &Arc<Aws>, run: &str, regions: &[String]) -> Result<Self> {
        let (mut sweep, catalog) = (Self::default(), catalog::built_in()?);
        let regions = if regions.is_empty() { std::slice::from_ref(&aws.region) } else { regions };
        for (index, region) in regions.iter().enumerate() {
            let reader = reader(aws, None, region);
            for kind in catalog.types().filter(|kind| kind.tagging.is_some() && (index == 0 || !kind.global))
            {
                match tagged(&reader, kind, run).await {
                    Ok(objects) => objects.into_iter().for_each(|object| sweep.add(kind, object, &reader)),
                    Err(error) => sweep.doubts.push(format!("any {} in {region}: {error:#}", kind.name)),
                }
            }
        }
        Ok(sweep)
    }

    fn add(&mut self, object_type: &Arc<ObjectType>, object: ObjectId, reader: &Arc<Reader>) {
        if self.targets.iter().all(|target| target.object != object) {
            self.targets.push(Target { object_type: object_type.clone(), object, reader: reader.clone() });
        }
    }

    /// Describes the objects that are proved to be the run's, and would be deleted.
    pub fn proved(&self) -> Vec<String> {
        self.targets.iter().map(|target| described(&target.object)).collect()
    }

    fn lines(self) -> Vec<String> {
        [self.proved(), self.doubts].concat()
    }

    /// Newest first, since what was made later may depend on what came before. Returns what was deleted, and
    /// what is left. An object counts as deleted only once it is seen to be gone.
    pub async fn delete(self) -> (Vec<String>, Vec<String>) {
        let mut left: Vec<_> = self.targets.into_iter().rev().map(|target| (target, String::new())).collect();
        let mut deleted = Vec::new();
        for round in 0..ROUNDS {
            let mut failed = Vec::new();
            for (target, _) in left {
                let Target { object_type, object, reader } = &target;
                let tried = reader.delete(object_type, object).await;
                match (reader.fetch(object_type, object).await, tried) {
                    (Ok(None), _) => deleted.push(described(object)),
                    (Err(error), _) | (_, Err(error)) => failed.push((target, format!("{error:#}"))),
                    (Ok(Some(_)), Ok(())) => failed.push((target, "it is still there".into())),
                }
            }
            left = failed;
            if left.is_empty() || round + 1 == ROUNDS {
                break;
            }
            tokio::time::sleep(FIRST_PAUSE * 2u32.pow(round)).await;
        }
        let left = left.into_iter().map(|(target, error)| format!("{}: {error}", described(&target.object)));
        (deleted, left.chain(self.doubts).collect())
    }
}

/// The creates that were neither refused nor undone, oldest first.
fn open_entries(records: &[Record], spares_kept: bool) -> Vec<Entry> {
    let (mut entries, mut closed, mut kept) = (BTreeMap::new(), HashSet::new(), HashSet::new());
    for record in records.iter().cloned() {
        match record {
            Record::Write(intent) if intent.creates => {
                drop(entries.insert(intent.id, Entry { intent, ..Entry::default() }))
            }
            Record::Done { write, objects, others } => {
                entries.entry(write).and_modify(|entry| entry.made = Some((objects, others)));
            }
            Record::Accepted { write, token } => {
                entries.entry(write).and_modify(|entry| entry.token = Some(token));
            }
            Record::Refused { write } | Record::Gone { write } => drop(closed.insert(write)),
            Record::Kept { case } if spares_kept => drop(kept.insert(case)),
            Record::Type { .. } | Record::Write(_) | Record::Kept { .. } => {}
        }
    }
    let is_open = |entry: &Entry| !closed.contains(&entry.intent.id) && !kept.contains(&entry.intent.case);
    entries.into_values().filter(is_open).collect()
}

fn reader(aws: &Arc<Aws>, role: Option<Role>, region: &str) -> Arc<Reader> {
    Identity { aws: aws.clone(), role }.reader(region).into()
}

async fn tagged(reader: &Reader, kind: &ObjectType, run: &str) -> Result<Vec<ObjectId>> {
    let Some(tagging) = kind.tagging.as_ref().filter(|_| !matches!(kind.read, Read::Control(_))) else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for key in reader.list(&tagging.list, kind, &kind.id(Vec::new(), &reader.region)).await? {
        let object = kind.id(vec![plain_text(&key)], &reader.region);
        // Others' objects may be closed to this role, or in another region. One that the run made is neither.
        let tag = async {
            let Some(read) = reader.fetch(kind, &object).await? else { return Ok(None) };
            tag_of(reader, kind, &object, &read).await
        };
        match tag.await {
            Ok(value) => found.extend((value.as_deref() == Some(run)).then_some(object)),
            Err(error) if OUT_OF_REACH.iter().any(|word| format!("{error:#}").contains(word)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

async fn tag_of(reader: &Reader, kind: &ObjectType, id: &ObjectId, read: &Value) -> Result<Option<String>> {
    let tags = match kind.tagging.as_ref().and_then(|tagging| tagging.read.as_ref()) {
        Some(fetch) => &reader.fetch_with(fetch, kind, id).await?.unwrap_or_default(),
        None => read,
    };
    Ok(tag::of(tags).map(str::to_owned))
}

/// When the object was created, in seconds since 1970, if it has such an attribute.
fn created_at(object: &Value) -> Option<i64> {
    let is_creation = |name: &str| name.to_lowercase().starts_with("creat") && !name.contains("By");
    let text = plain_text(object.as_object()?.iter().find(|(name, _)| is_creation(name))?.1);
    if let Ok(number) = text.parse::<f64>() {
        // Some services count milliseconds.
        return Some(if number > 1e11 { number / 1e3 } else { number } as i64);
    }
    let time = humantime::parse_rfc3339_weak(&text).ok()?;
    Some(time.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs() as i64)
}

fn described(object: &ObjectId) -> String {
    object.region.as_ref().map_or_else(|| object.to_string(), |region| format!("{object} in {region}"))
}

fn unproved(Entry { intent, made, .. }: &Entry) -> String {
    let ids = made.as_ref().map_or(&intent.names, |(_, others)| others);
    let when = humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + Duration::from_secs(intent.at));
    let verb = if made.is_some() { "made" } else { "may have made" };
    let ids = if ids.is_empty() { String::new() } else { format!(" ({})", ids.join(", ")) };
    format!("what {} {verb} in {} at {when}{ids}", intent.call, intent.region)
}
