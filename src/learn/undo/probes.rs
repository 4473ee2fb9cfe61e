//! Chooses the reads that the learner makes after each write of a rehearsal.
//!
//! These reads are *probes*. A *kind* is the noun in an operation's name, and a *root* is a word in lower case without
//! the ending by which its plural differs. Two kinds have a *distance* if one name contains the other, and a smaller
//! distance is a closer match. An operation's *siblings* are the operations of its service.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::kinds::{distance, kind_of, root};
use super::log::{LoggedCall, latest_reads, share_endpoint};
use super::tags;
use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{ApiOperation, Call, Direction};
use crate::backend::{Effect, effect};
use crate::support::{leaves, members};

/// How many reads follow one write, at most.
const MOST_PROBES: usize = 24;
/// The size of a page, for a listing that must be told one.
const PAGE: f64 = 50.0;

/// The reads to make after a call that succeeded, each as its name and its parameters.
pub(super) fn after(call: &Call, output: &Value, log: &[LoggedCall]) -> Vec<(String, Value)> {
    if call.operation.is_read() {
        return Vec::new();
    }
    let mut reads = match effect(&*call.operation) {
        Effect::Deletes | Effect::Detaches => after_delete(call, log),
        Effect::Makes | Effect::Adds | Effect::Unknown => after_create(call, output),
        Effect::Changes => Vec::new(),
    };
    reads.truncate(MOST_PROBES);
    reads
}

/// The earlier reads whose responses a delete may have changed, the latest first.
fn after_delete(delete: &Call, log: &[LoggedCall]) -> Vec<(String, Value)> {
    let deleted_kind = kind_of(&*delete.operation);
    let deleted_texts = leaves(&delete.params);
    let mut reads = Vec::new();
    for (read, _) in latest_reads(log) {
        let is_of_like_kind = distance(&kind_of(&*read.operation), &deleted_kind).is_some();
        let shares_text = leaves(&read.params)
            .iter()
            .any(|text| deleted_texts.contains(text));
        if share_endpoint(read, delete) && (is_of_like_kind || shares_text) {
            reads.push((read.operation.call(), read.params.clone()));
        }
    }
    reads.into_iter().unique().collect()
}

/// The service's reads of what a create has made, as far as the create's request and response can fill them.
fn after_create(create: &Call, output: &Value) -> Vec<(String, Value)> {
    let Some(operation) = AwsOperation::of(create) else {
        return Vec::new();
    };
    let kind = kind_of(operation);
    let mut related = Vec::new();
    for sibling in operation.siblings() {
        if ["List", "Describe", "Get", "Search"].contains(&sibling.verb_and_noun().0)
            && let Some(distance) = distance(&kind_of(&sibling), &kind)
        {
            related.push((distance, sibling));
        }
    }
    related.sort_by_key(|(distance, _)| *distance);

    let known = json!([create.params, output]);
    let mut reads = related
        .iter()
        .filter_map(|(_, read)| Some((read.call(), params_for(read, create, &known)?)))
        .take(MOST_PROBES / 3)
        .collect_vec();
    reads.extend(tags::reads(operation, output));
    reads
}

/// The parameters for a read, filled in from `known`, which holds the create's request and response. A required integer
/// is taken for a page size. `None` if a needed value is not known.
fn params_for(read: &AwsOperation, create: &Call, known: &Value) -> Option<Value> {
    let kind = kind_of(&*create.operation);
    let input = read.shape(Direction::Input);
    let mut params = Map::new();
    for (member, typed) in input.fields() {
        if input.requires(member) && typed.kind() == Kind::Integer {
            let page_size = typed.shape.max.unwrap_or(PAGE).min(PAGE) as u64;
            params.insert(member.into(), page_size.into());
        } else if input.requires(member) || names_container(member, typed, create) {
            params.insert(member.into(), text_for(member, &kind, known)?);
        }
    }
    Some(params.into())
}

/// Whether a member of a read names the parent or the scope of the new object. A listing takes that under the same
/// name as the create does.
fn names_container(member: &str, typed: Typed<'_>, create: &Call) -> bool {
    if !create.params[member].is_string() {
        return false;
    }
    if member == "EventBusName" || member == "Scope" {
        return true;
    }
    let name = root(member);
    let is_about_object = ["token", "name", "description"]
        .iter()
        .any(|ending| name.ends_with(ending));
    typed.shape.choices.is_empty() && !is_about_object
}

/// The string in `known` to use for a read's parameter `member`. The string's name is the same as the parameter's, or
/// differs by the `kind` of object in front, as `Name` and `RoleName` do.
fn text_for(member: &str, kind: &str, known: &Value) -> Option<Value> {
    let spellings = [
        root(member),
        root(&format!("{kind}{member}")),
        root(member).trim_start_matches(kind).to_owned(),
    ];
    let mut texts = members(known);
    texts.retain(|(path, value)| path.len() <= 2 && value.is_string());
    for spelling in spellings {
        for (path, text) in &texts {
            if root(path[path.len() - 1]) == spelling {
                return Some((*text).clone());
            }
        }
    }
    None
}
