//! Finds the objects that one write made, with or without its answer.

use anyhow::{Result, bail};
use serde_json::Value;

use super::entry::Entry;
use crate::backend::aws::tag;
use crate::backend::reader::Reader;
use crate::catalog::{ObjectType, Read};
use crate::model::ObjectId;
use crate::support::plain_text;

/// How far an object's own time of creation may lie from the journal's, clocks included, in seconds.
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

/// The objects that the write made and that still exist. `run` is the value of the run's tag.
pub async fn objects(
    reader: &Reader,
    entry: &Entry,
    kind: &ObjectType,
    run: &str,
) -> Result<Vec<ObjectId>> {
    let (intent, mut own) = (&entry.intent, Vec::new());
    let answered = answered(reader, entry, kind).await?;
    // Only the tag and the time tell the run's object from one that has taken its name in the meantime.
    let is_sure = !answered.is_empty() && !entry.is_deleting;
    let candidates = if answered.is_empty() {
        unanswered(reader, entry, kind, run).await?
    } else {
        answered
    };
    if matches!(kind.read, Read::Never) {
        return Ok(if entry.is_deleting {
            Vec::new()
        } else {
            candidates
        });
    }
    for object in candidates {
        let Some(found) = reader.fetch(kind, &object).await? else {
            continue;
        };
        if intent.has_fixed_name
            && (intent.free.is_some() || intent.search.is_some())
            && !intent.is_part
        {
            let age = created_at(&found).map_or(0, |at| intent.at as i64 - at);
            let is_tagged = intent.tagged && !is_sure;
            if age < -TIME_SLACK
                || is_tagged && tag_of(reader, kind, &object, &found).await?.as_deref() != Some(run)
            {
                continue;
            }
            if age > TIME_SLACK && entry.made.is_none() && !is_tagged {
                bail!("{object} is older than the write");
            }
        }
        own.push(object);
    }
    Ok(own)
}

async fn answered(reader: &Reader, entry: &Entry, kind: &ObjectType) -> Result<Vec<ObjectId>> {
    let region = &entry.intent.region;
    Ok(match (&entry.made, &entry.token) {
        (Some((objects, _)), _) => objects.clone(),
        // Cloud Control forgets a request after a week, and one that failed may still have made its object.
        (None, Some(token)) => {
            let id = reader
                .created_by_request(region, token)
                .await
                .unwrap_or_default();
            id.iter()
                .map(|id| kind.id(kind.key_of(id), region))
                .collect()
        }
        (None, None) => Vec::new(),
    })
}

async fn unanswered(
    reader: &Reader,
    Entry { intent, .. }: &Entry,
    kind: &ObjectType,
    run: &str,
) -> Result<Vec<ObjectId>> {
    let keys = match (
        &intent.free,
        &intent.search,
        intent.mark.as_ref().zip(kind.cloudformation_type()),
    ) {
        (Some(object), ..) => return Ok(vec![object.clone()]),
        (_, Some(search), _) => reader.search(search).await?,
        (_, _, Some((mark, name))) => reader
            .controlled_with(name, mark)
            .await?
            .iter()
            .map(|id| kind.key_of(id))
            .collect(),
        _ if intent.tagged => return tagged(reader, kind, run).await,
        _ => bail!("it has neither a name nor a tag to be found by"),
    };
    Ok(keys
        .into_iter()
        .map(|key| kind.id(key, &intent.region))
        .collect())
}

/// The objects of a type that have the run's tag.
pub(super) async fn tagged(reader: &Reader, kind: &ObjectType, run: &str) -> Result<Vec<ObjectId>> {
    let Some(tagging) = kind
        .tagging
        .as_ref()
        .filter(|_| !matches!(kind.read, Read::Control(_)))
    else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for key in reader
        .list(&tagging.list, kind, &kind.id(Vec::new(), &reader.region))
        .await?
    {
        let object = kind.id(vec![plain_text(&key)], &reader.region);
        // Others' objects may be closed to this role, or in another region. One that the run made is neither.
        let tag = async {
            let Some(read) = reader.fetch(kind, &object).await? else {
                return Ok(None);
            };
            tag_of(reader, kind, &object, &read).await
        };
        match tag.await {
            Ok(value) => found.extend((value.as_deref() == Some(run)).then_some(object)),
            Err(error)
                if OUT_OF_REACH
                    .iter()
                    .any(|word| format!("{error:#}").contains(word)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

async fn tag_of(
    reader: &Reader,
    kind: &ObjectType,
    id: &ObjectId,
    read: &Value,
) -> Result<Option<String>> {
    let tags = match kind
        .tagging
        .as_ref()
        .and_then(|tagging| tagging.read.as_ref())
    {
        Some(fetch) => &reader
            .fetch_with(fetch, kind, id)
            .await?
            .unwrap_or_default(),
        None => read,
    };
    Ok(tag::of(tags).map(str::to_owned))
}

/// When the object was created, in seconds since 1970, if it has such an attribute.
fn created_at(object: &Value) -> Option<i64> {
    let is_creation = |name: &str| name.to_lowercase().starts_with("creat") && !name.contains("By");
    let text = plain_text(
        object
            .as_object()?
            .iter()
            .find(|(name, _)| is_creation(name))?
            .1,
    );
    if let Ok(number) = text.parse::<f64>() {
        // Some services count milliseconds.
        return Some(if number > 1e11 { number / 1e3 } else { number } as i64);
    }
    let time = humantime::parse_rfc3339_weak(&text).ok()?;
    Some(time.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs() as i64)
}
