//! The `stale` fault: what a read would have returned before the last write that affects it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::traffic::CapturedCall;
use crate::api::{ApiError, Call, Reply, StandardError};
use crate::backend::Window;
use crate::support::leaves;

type Output = Result<Value, ApiError>;

/// A read can be stale only after a write that it could have missed.
pub(super) fn is_possible(read: &Call, earlier: &[Arc<CapturedCall>]) -> bool {
    read.operation.is_read() && earlier.iter().any(|write| affects(write, read))
}

/// Goes back through the writes to the last one that made a difference to this read. The output from
/// before it is one that the cloud really gave if there is one, and is worked out otherwise. `None` if
/// no older output can be known.
pub(super) fn before_last_write(
    read: &Call,
    real: &Reply,
    earlier: &[Arc<CapturedCall>],
) -> Option<Output> {
    let mut writes = (0..earlier.len())
        .rev()
        .filter(|at| affects(&earlier[*at], read));
    writes.find_map(|at| before(&earlier[at], &earlier[..at], read, real))
}

/// The output from before the first write that is still lagging.
pub(super) fn lagged(
    read: &Call,
    real: &Reply,
    earlier: &[Arc<CapturedCall>],
    window: &Window,
) -> Option<Output> {
    let is_visible = |write: &Arc<CapturedCall>| write.at < window.since && affects(write, read);
    let earlier = &earlier[earlier.iter().rposition(is_visible).map_or(0, |at| at + 1)..];
    let writes: Vec<_> = (0..earlier.len())
        .filter(|at| affects(&earlier[*at], read))
        .collect();
    let asked_since = earlier[*writes.last()?..]
        .iter()
        .filter(|other| is_same_read(&other.call, read))
        .count();
    if window.flips && asked_since % 2 == 1 {
        return None;
    }
    writes
        .into_iter()
        .find_map(|at| before(&earlier[at], &earlier[..at], read, real))
}

/// `None` if the write made no difference to the read, or none that can be known.
fn before(
    write: &CapturedCall,
    earlier: &[Arc<CapturedCall>],
    read: &Call,
    real: &Reply,
) -> Option<Output> {
    let Reply::Responded { output: now, .. } = real else {
        return None;
    };
    let mut same_reads = earlier
        .iter()
        .rev()
        .filter(|other| is_same_read(&other.call, read));
    let recorded = same_reads.find_map(|other| match &other.reply {
        Some(Reply::Responded { output, .. }) => Some(output.clone()),
        _ => None,
    });
    let old = recorded.or_else(|| without(write, read, now.as_ref().ok()?))?;
    (old.as_ref().ok() != now.as_ref().ok()).then_some(old)
}

fn is_same_read(one: &Call, other: &Call) -> bool {
    one.operation.call() == other.operation.call()
        && one.region == other.region
        && one.params == other.params
}

/// Every string in a write's request and output.
fn names(write: &CapturedCall) -> BTreeSet<&str> {
    leaves(&write.call.params)
        .into_iter()
        .chain(write.output().into_iter().flat_map(leaves))
        .collect()
}

fn affects(write: &CapturedCall, read: &Call) -> bool {
    let asked = leaves(&read.params);
    let lists = ["List", "Describe"]
        .iter()
        .any(|verb| read.operation.verb_and_noun().0 == *verb);
    write.changed_cloud()
        && write.call.operation.service() == read.operation.service()
        && (asked.is_empty() && lists || names(write).iter().any(|name| asked.contains(name)))
}

/// The output with what `write` added taken out of it.
fn without(write: &CapturedCall, read: &Call, now: &Value) -> Option<Output> {
    let params = || read.params.as_object().into_iter().flatten();
    // The attributes that it asks for say nothing of which object it means.
    let identifying = params().filter(|(name, _)| !name.starts_with("Attribute"));
    let asked: BTreeSet<_> = identifying.flat_map(|(_, value)| leaves(value)).collect();
    let searches = params().any(|(name, _)| name.contains("Prefix") || name.contains("Filter"));
    let written = names(write);
    let creates = write.call.operation.is_creating();
    let requested: BTreeSet<_> = leaves(&write.call.params).into_iter().collect();
    // The read names the object itself, rather than a parent under which the write added one.
    let is_same_noun = read
        .operation
        .noun_stem()
        .contains(&write.call.operation.noun_stem());
    let lists = read.operation.verb_and_noun().0 == "List"
        && now.as_object()?.values().any(Value::is_array);
    let issued = !asked.is_disjoint(&written) && asked.is_disjoint(&requested);

    let mut pruned = now.clone();
    let added = written
        .iter()
        .copied()
        .filter(|name| issued || searches || !asked.contains(name));
    prune(
        &mut pruned,
        &added.filter(|name| is_distinct(name, now)).collect(),
    );
    // A read of tags has an item for each object that it names, or else fails.
    let names_asked = |output: &Value| leaves(output).iter().any(|name| asked.contains(name));
    if read.operation.name().contains("Tag")
        && !searches
        && names_asked(now)
        && !names_asked(&pruned)
    {
        return read
            .operation
            .own_error(StandardError::NotFound)
            .filter(|_| creates)
            .map(Err);
    }
    let is_new = creates && is_same_noun && !asked.is_empty() && asked.is_subset(&written);
    // A read that returns a list leaves a missing object out of it, unless it has an error for that.
    let not_found = if pruned == *now {
        read.operation.standard_error(StandardError::NotFound)
    } else {
        read.operation.own_error(StandardError::NotFound)
    };
    let not_found = not_found.filter(|_| is_new);
    match not_found {
        Some(error) if !searches && (!lists || pruned == *now) => Some(Err(error)),
        _ => Some(Ok(pruned)),
    }
}

/// A value that several items of a list share, such as a path of `/`, does not pick out the new one.
fn is_distinct(name: &str, output: &Value) -> bool {
    match output {
        Value::Array(items) => {
            items
                .iter()
                .filter(|item| leaves(item).contains(&name))
                .count()
                <= 1
        }
        Value::Object(members) => members.values().all(|member| is_distinct(name, member)),
        _ => true,
    }
}

/// Removes the list items that hold one of `names` directly, and looks deeper in the rest.
fn prune(value: &mut Value, names: &BTreeSet<&str>) {
    let is_named = |value: &Value| value.as_str().is_some_and(|text| names.contains(text));
    let has_named_member =
        |item: &Value| item.as_object().is_some_and(|it| it.values().any(is_named));
    match value {
        Value::Array(items) => {
            items.retain(|item| !is_named(item) && !has_named_member(item));
            items.iter_mut().for_each(|item| prune(item, names));
        }
        Value::Object(members) => members.values_mut().for_each(|member| prune(member, names)),
        _ => {}
    }
}
