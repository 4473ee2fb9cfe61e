//! The `stale` fault: what a read would have answered before the last write that bears on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::traffic::CapturedCall;
use crate::api::{ApiError, Call, Reply, StandardError};
use crate::backend::Window;
use crate::support::leaves;

type Answer = Result<Value, ApiError>;

/// Writes that bring into being what they name.
const CREATING: [&str; 6] = ["Create", "Put", "Register", "Allocate", "Run", "Import"];

/// A read can be stale only after a write that it could have missed.
pub(super) fn is_possible(read: &Call, earlier: &[Arc<CapturedCall>]) -> bool {
    read.operation.is_read() && earlier.iter().any(|write| bears_on(write, read))
}

/// Goes back through the writes to the last one that made a difference to this read. The answer from
/// before it is one that the cloud really gave if there is one, and is worked out otherwise. `None` if
/// no older answer can be known.
pub(super) fn answer(read: &Call, real: &Reply, earlier: &[Arc<CapturedCall>]) -> Option<Answer> {
    let mut writes = (0..earlier.len()).rev().filter(|at| bears_on(&earlier[*at], read));
    writes.find_map(|at| before(&earlier[at], &earlier[..at], read, real))
}

/// The answer from before the first write that is still lagging.
pub(super) fn lagged(
    read: &Call,
    real: &Reply,
    earlier: &[Arc<CapturedCall>],
    window: &Window,
) -> Option<Answer> {
    let is_visible = |write: &Arc<CapturedCall>| write.at < window.since && bears_on(write, read);
    let earlier = &earlier[earlier.iter().rposition(is_visible).map_or(0, |at| at + 1)..];
    let writes: Vec<_> = (0..earlier.len()).filter(|at| bears_on(&earlier[*at], read)).collect();
    let asked_since = earlier[*writes.last()?..].iter().filter(|seen| is_same_read(&seen.call, read)).count();
    if window.flips && asked_since % 2 == 1 {
        return None;
    }
    writes.into_iter().find_map(|at| before(&earlier[at], &earlier[..at], read, real))
}

/// `None` if the write made no difference to the read, or none that can be known.
fn before(write: &CapturedCall, earlier: &[Arc<CapturedCall>], read: &Call, real: &Reply) -> Option<Answer> {
    let Reply::Responded { output: now, .. } = real else { return None };
    let given = earlier.iter().rev().find_map(|seen| match &seen.reply {
        Some(Reply::Responded { output: answer, .. }) if is_same_read(&seen.call, read) => {
            Some(answer.clone())
        }
        _ => None,
    });
    given
        .or_else(|| without(write, read, now.as_ref().ok()?))
        .filter(|old| old.as_ref().ok() != now.as_ref().ok())
}

fn is_same_read(one: &Call, other: &Call) -> bool {
    one.operation.call() == other.operation.call() && one.region == other.region && one.params == other.params
}

/// Every string in a write's request and answer.
fn names(write: &CapturedCall) -> BTreeSet<&str> {
    leaves(&write.call.params).into_iter().chain(write.output().into_iter().flat_map(leaves)).collect()
}

fn bears_on(write: &CapturedCall, read: &Call) -> bool {
    let asked = leaves(&read.params);
    let lists = ["List", "Describe"].iter().any(|verb| read.operation.name().starts_with(verb));
    write.changed_cloud()
        && write.call.operation.service() == read.operation.service()
        && (asked.is_empty() && lists || names(write).iter().any(|name| asked.contains(name)))
}

/// The answer with what `write` added taken out of it.
fn without(write: &CapturedCall, read: &Call, now: &Value) -> Option<Answer> {
    let params = || read.params.as_object().into_iter().flatten();
    // The attributes that it asks for say nothing of which object it means.
    let asked: BTreeSet<_> = params()
        .filter(|(name, _)| !name.starts_with("Attribute"))
        .flat_map(|(_, value)| leaves(value))
        .collect();
    let searches = params().any(|(name, _)| name.contains("Prefix") || name.contains("Filter"));
    let written = names(write);
    let creates = CREATING.iter().any(|verb| write.call.operation.name().starts_with(verb));
    let requested: BTreeSet<_> = leaves(&write.call.params).into_iter().collect();
    // The read names the object itself, rather than a parent under which the write added one.
    let noun = |name: &str| {
        name.trim_start_matches(char::is_uppercase).trim_start_matches(char::is_lowercase).to_owned()
    };
    let own = noun(read.operation.name()).contains(&noun(write.call.operation.name()));
    let lists = read.operation.name().starts_with("List") && now.as_object()?.values().any(Value::is_array);
    let issued = !asked.is_disjoint(&written) && asked.is_disjoint(&requested);

    let mut pruned = now.clone();
    let added = written.iter().copied().filter(|name| issued || searches || !asked.contains(name));
    prune(&mut pruned, &added.filter(|name| is_distinct(name, now)).collect());
    let is_new = creates && own && !asked.is_empty() && asked.is_subset(&written);
    let not_found = read.operation.standard_error(StandardError::NotFound).filter(|_| is_new);
    match not_found {
        Some(error) if !searches && (!lists || pruned == *now) => Some(Err(error)),
        _ => Some(Ok(pruned)),
    }
}

/// A value that several items of a list share, such as a path of `/`, does not pick out the new one.
fn is_distinct(name: &str, answer: &Value) -> bool {
    match answer {
        Value::Array(items) => items.iter().filter(|item| leaves(item).contains(&name)).count() <= 1,
        Value::Object(members) => members.values().all(|member| is_distinct(name, member)),
        _ => true,
    }
}

/// Removes the list items that hold one of `names` directly, and looks deeper in the rest.
fn prune(value: &mut Value, names: &BTreeSet<&str>) {
    let is_named = |value: &Value| value.as_str().is_some_and(|text| names.contains(text));
    match value {
        Value::Array(items) => {
            items.retain(|item| {
                !is_named(item) && !item.as_object().is_some_and(|own| own.values().any(is_named))
            });
            items.iter_mut().for_each(|item| prune(item, names));
        }
        Value::Object(members) => members.values_mut().for_each(|member| prune(member, names)),
        _ => {}
    }
}
