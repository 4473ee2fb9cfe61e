//! Finds the objects that one write made, with or without its response.
//!
//! An `Entry` is one write with all that the journal says of it, and its `Intent` is what was journalled before the
//! write was sent. The intent may give four ways to find the object: `free` is its key, `search` is a listing, `mark`
//! is a text among its Cloud Control properties, and `tagged` says that it got the run's tag. A *fixed* name is one
//! that someone else could have chosen too. A *part* is an object that is deleted with its parent.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::backend::aws::tag;
use crate::backend::custody::{Entry, Intent};
use crate::backend::json::members;
use crate::backend::reader::Reader;
use crate::catalog::{ObjectType, Read};
use crate::model::ObjectId;
use crate::support::plain_text;

/// The most seconds by which an object's creation time may differ from the time in the journal, including clock skew.
const TIME_SLACK: i64 = 15 * 60;

/// Parts of the errors for an object that is closed to the caller, or in another region.
const OUT_OF_REACH: [&str; 7] = [
    "Denied",
    "Forbidden",
    "Authoriz",
    "authoriz",
    "Redirect",
    "answered 301",
    "IllegalLocation",
];

/// The objects that the write made and that still exist. `run` is the value of the run's tag. Fails if a read fails, if
/// the write left nothing to find its object by, or if an object of that name is too old to be the write's.
pub async fn objects(
    reader: &Reader,
    entry: &Entry,
    kind: &ObjectType,
    run: &str,
) -> Result<Vec<ObjectId>> {
    let mut candidates = from_response(reader, entry, kind).await;
    // Only the tag and the time tell the run's object from one that has taken its name in the meantime.
    let needs_tag = entry.intent.tagged && (candidates.is_empty() || entry.is_deleting);
    if candidates.is_empty() {
        candidates = from_intent(reader, &entry.intent, kind, run).await?;
    }
    // No read can confirm such an object, so it is taken to exist unless its delete was accepted.
    if matches!(kind.read, Read::Never) {
        if entry.is_deleting {
            candidates.clear();
        }
        return Ok(candidates);
    }

    let mut own = Vec::new();
    for object in candidates {
        let Some(found) = reader.fetch(kind, &object).await? else {
            continue;
        };
        if may_share_name(&entry.intent) {
            // The age is in seconds, and is negative for an object that was created after the write.
            let age_at_write = created_at(&found).map_or(0, |time| entry.intent.at as i64 - time);
            let is_newer_than_write = age_at_write < -TIME_SLACK;
            if is_newer_than_write {
                continue;
            }
            if needs_tag {
                if tag_of(reader, kind, &object, &found).await?.as_deref() != Some(run) {
                    continue;
                }
            } else if age_at_write > TIME_SLACK && entry.made.is_none() {
                bail!("{object} is older than the write");
            }
        }
        own.push(object);
    }
    Ok(own)
}

/// Whether a write's object is found by a name that someone else's object could have too.
fn may_share_name(intent: &Intent) -> bool {
    intent.has_fixed_name && (intent.free.is_some() || intent.search.is_some()) && !intent.is_part
}

/// The objects that the write's response named, or that Cloud Control names for the write's token. The list is empty if
/// the journal has neither, or Cloud Control names no object.
async fn from_response(reader: &Reader, entry: &Entry, kind: &ObjectType) -> Vec<ObjectId> {
    if let Some(made) = &entry.made {
        return made.objects.clone();
    }
    let Some(token) = &entry.token else {
        return Vec::new();
    };
    let region = &entry.intent.region;
    // Cloud Control forgets a request after a week, and one that failed may still have made its object.
    match reader.created_by_request(region, token).await {
        Ok(Some(id)) => vec![kind.id(kind.key_of(&id), region)],
        Ok(None) | Err(_) => Vec::new(),
    }
}

/// The objects that a write may have made, going only by what was journalled before it was sent.
async fn from_intent(
    reader: &Reader,
    intent: &Intent,
    kind: &ObjectType,
    run: &str,
) -> Result<Vec<ObjectId>> {
    let with_key = |key| kind.id(key, &intent.region);
    if let Some(object) = &intent.free {
        return Ok(vec![object.clone()]);
    }
    if let Some(search) = &intent.search {
        let keys = reader.search(search).await?;
        return Ok(keys.into_iter().map(with_key).collect());
    }
    if let Some(mark) = &intent.mark
        && let Some(type_name) = kind.cloudformation_type()
    {
        let ids = reader.controlled_with(type_name, mark).await?;
        return Ok(ids.iter().map(|id| with_key(kind.key_of(id))).collect());
    }
    if intent.tagged {
        return tagged(reader, kind, run).await;
    }
    bail!("it has neither a name nor a tag to be found by")
}

/// The objects of a type that have the run's tag. The list is empty for a type that has no `tagging`, or is read
/// through Cloud Control.
pub(super) async fn tagged(reader: &Reader, kind: &ObjectType, run: &str) -> Result<Vec<ObjectId>> {
    let Some(tagging) = &kind.tagging else {
        return Ok(Vec::new());
    };
    if matches!(kind.read, Read::Control(_)) {
        return Ok(Vec::new());
    }
    // The listing covers the whole type, so this id has no key and only supplies the region.
    let no_object = kind.id(Vec::new(), &reader.region);
    let mut found = Vec::new();
    for key in reader.list(&tagging.list, kind, &no_object).await? {
        let object = kind.id(vec![plain_text(&key)], &reader.region);
        match has_tag(reader, kind, &object, run).await {
            Ok(true) => found.push(object),
            Ok(false) => {}
            // Others' objects may be closed to this role, or in another region. One that the run made is neither.
            Err(error) if is_out_of_reach(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// Whether an object exists and has the run's tag.
async fn has_tag(reader: &Reader, kind: &ObjectType, object: &ObjectId, run: &str) -> Result<bool> {
    let Some(read) = reader.fetch(kind, object).await? else {
        return Ok(false);
    };
    Ok(tag_of(reader, kind, object, &read).await?.as_deref() == Some(run))
}

fn is_out_of_reach(error: &anyhow::Error) -> bool {
    let text = format!("{error:#}");
    OUT_OF_REACH.iter().any(|word| text.contains(word))
}

/// The value of the `stackquake-run` tag on an object, or `None` if it has no such tag. `read` is the result of reading
/// the object. A type that has a separate call for its tags is read again with that call.
async fn tag_of(
    reader: &Reader,
    kind: &ObjectType,
    id: &ObjectId,
    read: &Value,
) -> Result<Option<String>> {
    if let Some(tagging) = &kind.tagging
        && let Some(fetch) = &tagging.read
    {
        let tags = reader
            .fetch_with(fetch, kind, id)
            .await?
            .unwrap_or_default();
        return Ok(tag::of(&tags).map(str::to_owned));
    }
    Ok(tag::of(read).map(str::to_owned))
}

/// When the object was created, in seconds since 1970, if it has such an attribute.
fn created_at(object: &Value) -> Option<i64> {
    let is_creation = |name: &str| name.to_lowercase().starts_with("creat") && !name.contains("By");
    let (_, time) = members(object).find(|(name, _)| is_creation(name))?;
    let text = plain_text(time);
    if let Ok(number) = text.parse::<f64>() {
        // Some services count milliseconds.
        let seconds = if number > 1e11 { number / 1e3 } else { number };
        return Some(seconds as i64);
    }
    let time = humantime::parse_rfc3339_weak(&text).ok()?;
    Some(time.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs() as i64)
}
