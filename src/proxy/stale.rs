//! The `stale` fault: what a read would have returned before the last write that affects it.
//!
//! An `Output` is a response's body or its error. A write's *names* are all the strings in its request and its output,
//! and a read *asks for* the strings in its request. To *prune* an output is to remove the list items that a write
//! added. A lag's *window* hides the writes that were made after `window.since`. An operation's *noun* is its name
//! without the verb, as `Role` is of `CreateRole`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::traffic::CapturedCall;
use crate::api::{ApiError, Call, Reply, StandardError};
use crate::backend::Window;
use crate::support::leaves;

type Output = Result<Value, ApiError>;

/// Whether a call can be given a stale response: it is a read, and comes after a write that it could have missed.
pub(super) fn is_possible(read: &Call, earlier: &[Arc<CapturedCall>]) -> bool {
    read.operation.is_read() && earlier.iter().any(|write| affects(write, read))
}

/// Returns the output that a read would have had before the last write that made a difference to it. That is an earlier
/// response to the same read if there is one, and is otherwise derived from the `real` response. Returns `None` if no
/// older output can be known.
pub(super) fn before_last_write(
    read: &Call,
    real: &Reply,
    earlier: &[Arc<CapturedCall>],
) -> Option<Output> {
    writes_affecting(read, earlier)
        .rev()
        .find_map(|index| before(&earlier[index], &earlier[..index], read, real))
}

/// Returns the output that a read would have had before the oldest write that the lag still hides. Returns `None` if
/// the read should get the real response. That is so if no hidden write makes a known difference to the read, and on
/// every second read if the lag flips.
pub(super) fn lagged(
    read: &Call,
    real: &Reply,
    earlier: &[Arc<CapturedCall>],
    window: &Window,
) -> Option<Output> {
    let last_visible = earlier
        .iter()
        .rposition(|write| write.at < window.since && affects(write, read));
    let recent = match last_visible {
        Some(index) => &earlier[index + 1..],
        None => earlier,
    };
    let lagging_writes: Vec<_> = writes_affecting(read, recent).collect();
    let last_write = *lagging_writes.last()?;
    let reads_since = recent[last_write..]
        .iter()
        .filter(|other| is_same_read(&other.call, read))
        .count();
    // A lag that flips shows the truth to every second read.
    if window.flips && reads_since % 2 == 1 {
        return None;
    }
    lagging_writes
        .into_iter()
        .find_map(|index| before(&recent[index], &recent[..index], read, real))
}

/// The indexes of the writes among `calls` that may affect a read, the oldest first.
fn writes_affecting(
    read: &Call,
    calls: &[Arc<CapturedCall>],
) -> impl DoubleEndedIterator<Item = usize> {
    (0..calls.len()).filter(|index| affects(&calls[*index], read))
}

/// The output that a read would have had just before `write`. `earlier` has the calls that came before that write.
/// Returns `None` if the write made no difference to the read, or none that can be known.
fn before(
    write: &CapturedCall,
    earlier: &[Arc<CapturedCall>],
    read: &Call,
    real: &Reply,
) -> Option<Output> {
    let Reply::Responded { output: now, .. } = real else {
        return None;
    };
    let old = match last_output_of(read, earlier) {
        Some(recorded) => recorded,
        None => without(write, read, now.as_ref().ok()?)?,
    };
    // Any two errors count as the same output.
    if old.as_ref().ok() == now.as_ref().ok() {
        return None;
    }
    Some(old)
}

/// What the cloud last returned for the same read, among these calls.
fn last_output_of(read: &Call, calls: &[Arc<CapturedCall>]) -> Option<Output> {
    for other in calls.iter().rev() {
        if is_same_read(&other.call, read)
            && let Some(Reply::Responded { output, .. }) = &other.reply
        {
            return Some(output.clone());
        }
    }
    None
}

fn is_same_read(call: &Call, other: &Call) -> bool {
    call.operation.call() == other.operation.call()
        && call.region == other.region
        && call.params == other.params
}

/// Every string in a write's request and output.
fn names(write: &CapturedCall) -> BTreeSet<&str> {
    let mut names = BTreeSet::from_iter(leaves(&write.call.params));
    if let Some(output) = write.output() {
        names.extend(leaves(output));
    }
    names
}

/// Whether a write may have changed what a read of the same service returns: either the read lists everything, or
/// it asks for a name that the write has.
fn affects(write: &CapturedCall, read: &Call) -> bool {
    if !write.changed_cloud() || write.call.operation.service() != read.operation.service() {
        return false;
    }
    let asked = leaves(&read.params);
    let (verb, _) = read.operation.verb_and_noun();
    let lists_everything = asked.is_empty() && matches!(verb, "List" | "Describe");
    lists_everything || names(write).iter().any(|name| asked.contains(name))
}

/// Works out what a read would have returned without `write`, from what it returns `now`. That is either the output
/// with what the write added taken out, or a not-found error if the write made the very object that is read. Returns
/// `None` if the older response cannot be known: a listing's output is not a JSON object, or a read of tags would have
/// lacked its object and either the write created nothing or the read has no not-found error.
fn without(write: &CapturedCall, read: &Call, now: &Value) -> Option<Output> {
    let asked = identifying_values(read);
    let written = names(write);
    let is_search = is_search(read);
    let creates = write.call.operation.is_creating();
    let (verb, _) = read.operation.verb_and_noun();
    let returns_list = verb == "List" && now.as_object()?.values().any(Value::is_array);

    let mut pruned = now.clone();
    prune(&mut pruned, &added_names(write, read, now));

    // A read of tags has an item for each object that it names, or else fails.
    let names_asked = |output: &Value| leaves(output).iter().any(|name| asked.contains(name));
    let reads_tags = read.operation.name().contains("Tag");
    if reads_tags && !is_search && names_asked(now) && !names_asked(&pruned) {
        if !creates {
            return None;
        }
        return read.operation.own_error(StandardError::NotFound).map(Err);
    }

    // With the same noun, the read names the object itself, rather than a parent under which the write added one.
    let written_noun = write.call.operation.noun_stem();
    let is_same_noun = read.operation.noun_stem().contains(&written_noun);
    let reads_new_object =
        creates && is_same_noun && !asked.is_empty() && asked.is_subset(&written);
    if !reads_new_object || is_search {
        return Some(Ok(pruned));
    }

    // A read that returns a list leaves a missing object out of it, unless it has an error for that.
    let not_found = if pruned == *now {
        read.operation.standard_error(StandardError::NotFound)
    } else if returns_list {
        None
    } else {
        read.operation.own_error(StandardError::NotFound)
    };
    match not_found {
        Some(error) => Some(Err(error)),
        None => Some(Ok(pruned)),
    }
}

/// The values in a read's request that say which object it means. The attributes that it asks for do not.
fn identifying_values(read: &Call) -> BTreeSet<&str> {
    let mut values = BTreeSet::new();
    for (name, value) in read.params.as_object().into_iter().flatten() {
        if !name.starts_with("Attribute") {
            values.extend(leaves(value));
        }
    }
    values
}

/// Whether a read picks its objects by a prefix or a filter, and so may well find none.
fn is_search(read: &Call) -> bool {
    let mut params = read.params.as_object().into_iter().flatten();
    params.any(|(name, _)| name.contains("Prefix") || name.contains("Filter"))
}

/// The names that pick out, in a read's output, the items that a write added.
///
/// A name that the read asks for is usually that of a parent, and so is left out. It does count if the read is a
/// search, or if it is an id that the cloud issued in response to the write.
fn added_names<'a>(write: &'a CapturedCall, read: &Call, now: &Value) -> BTreeSet<&'a str> {
    let asked = identifying_values(read);
    let requested = BTreeSet::from_iter(leaves(&write.call.params));
    let mut added = names(write);
    let asks_for_issued_id = !asked.is_disjoint(&added) && asked.is_disjoint(&requested);
    if !asks_for_issued_id && !is_search(read) {
        added.retain(|name| !asked.contains(*name));
    }
    added.retain(|name| is_distinct(name, now));
    added
}

/// Whether at most one item of each list in an output holds a name.
/// A value that several items share, such as a path of `/`, does not pick out the new one.
fn is_distinct(name: &str, output: &Value) -> bool {
    match output {
        Value::Array(items) => {
            let holders = items.iter().filter(|item| leaves(item).contains(&name));
            holders.count() <= 1
        }
        Value::Object(members) => members.values().all(|member| is_distinct(name, member)),
        _ => true,
    }
}

/// Removes the list items that hold one of `names` directly, and looks deeper in the rest.
fn prune(value: &mut Value, names: &BTreeSet<&str>) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !holds_directly(item, names));
            for item in items {
                prune(item, names);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                prune(member, names);
            }
        }
        _ => {}
    }
}

/// Whether an item is one of `names`, or has a member that is.
fn holds_directly(item: &Value, names: &BTreeSet<&str>) -> bool {
    let is_named = |value: &Value| value.as_str().is_some_and(|text| names.contains(text));
    match item {
        Value::Object(members) => members.values().any(is_named),
        _ => is_named(item),
    }
}
