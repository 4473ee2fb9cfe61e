//! The first law of the audit: a read returns what was written.
//!
//! A member that the read's shape lacks is write-only, and a value may come back in an equivalent spelling.
//!
//! A *description* is the structure in a response that describes the object. A *handle* is the object's id, ARN or
//! name. A *path* lists the member names that lead to a difference, and is empty if the value itself differs.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::names::{own_handle, stem};
use super::object::Object;
use super::request::Request;
use super::tags;
use crate::api::ApiOperation;
use crate::api::aws::{Kind, Typed};
use crate::history::Flaw;
use crate::model::canonical;
use crate::support::plain_text;

/// A response describes its object no deeper than this.
const DEEPEST_DESCRIPTION: usize = 3;

/// A flaw for each member that the read returns with a different value from the one that was written.
pub(super) fn flaws(request: &Request<'_>, object: &Object, output: &Value) -> Vec<Flaw> {
    let Some((typed, described)) = description(object, request.output(), output, 0) else {
        return Vec::new();
    };
    let mut flaws = Vec::new();
    for (name, field) in typed.fields() {
        let Some(written) = written(object, &stem(name)) else {
            continue;
        };
        let returned = described.get(name).unwrap_or(&Value::Null);
        if let Some(mut member) = first_difference(field, written, returned) {
            member.insert(0, name.to_owned());
            let reason = format!(
                "the sandbox's {} does not return {} as it was written",
                request.operation.call(),
                member.join(".")
            );
            flaws.push(Flaw::broken(reason).in_member(member));
        }
    }
    flaws
}

/// The value that the latest write gave to a member, if the store is sure that nothing has changed it since. `None`
/// also for tags and for the object's own handles, which are not compared.
pub(super) fn written<'a>(object: &'a Object, member: &str) -> Option<&'a Value> {
    // Tags have calls of their own, which the store cannot always tie to their object.
    if tags::is_tags(member) || own_handle(member, &object.kind).is_some() {
        return None;
    }
    let was_sent = object
        .emulated
        .as_ref()
        .is_none_or(|emulated| emulated.sent.contains(member));
    if was_sent {
        object.members.get(member)
    } else {
        None
    }
}

/// Finds the first structure in a response that holds the object's id, name or ARN, and returns it with its shape. The
/// search goes from the outside in.
fn description<'a, 'v>(
    object: &Object,
    typed: Typed<'a>,
    value: &'v Value,
    depth: usize,
) -> Option<(Typed<'a>, &'v Map<String, Value>)> {
    if let Value::Array(items) = value {
        return items
            .iter()
            .find_map(|item| description(object, typed.item(), item, depth));
    }
    let members = value.as_object()?;
    if typed.kind() != Kind::Structure || depth >= DEEPEST_DESCRIPTION {
        return None;
    }
    let names_object = members.iter().any(|(name, member)| {
        own_handle(&stem(name), &object.kind).is_some()
            && member.as_str().is_some_and(|text| object.answers_to(text))
    });
    if names_object {
        return Some((typed, members));
    }
    typed
        .fields()
        .find_map(|(name, field)| description(object, field, members.get(name)?, depth + 1))
}

/// The path, within a member, to the first part that is not returned as it was written. `None` if there is no
/// difference, or the value is one that is not compared: sensitive, a document, empty, a time or a blob.
pub(super) fn first_difference(
    typed: Typed<'_>,
    written: &Value,
    returned: &Value,
) -> Option<Vec<String>> {
    if typed.shape.sensitive || typed.shape.document || written.is_null() {
        return None;
    }
    // A service takes an empty text for one that is not set, and may fill in a default. An empty list clears.
    if written == "" {
        return None;
    }
    if written.as_array().is_some_and(Vec::is_empty) {
        return differs_if(!canonical(returned).is_null());
    }
    match (typed.kind(), written) {
        (Kind::Structure, Value::Object(members)) => typed.fields().find_map(|(name, field)| {
            let mut path = first_difference(field, members.get(name)?, &returned[name])?;
            path.insert(0, name.to_owned());
            Some(path)
        }),
        (Kind::Map, Value::Object(entries)) => entries
            .iter()
            .find_map(|(key, item)| first_difference(typed.item(), item, &returned[key])),
        (Kind::List, Value::Array(items)) => {
            let all_returned = returned.as_array().map_or(&[][..], Vec::as_slice);
            items
                .iter()
                .find_map(|item| missing_item(typed.item(), item, all_returned))
        }
        (
            Kind::String | Kind::Boolean | Kind::Integer | Kind::Float,
            Value::Array(_) | Value::Object(_),
        ) => None,
        (Kind::String | Kind::Boolean | Kind::Integer | Kind::Float, _) => {
            differs_if(!is_equivalent(written, returned))
        }
        // Times and blobs are encoded in several ways, and a request may have another shape than its response.
        _ => None,
    }
}

/// Looks for a written list item among the returned items. Returns `None` if one matches, or else the path to the
/// difference in the closest item.
fn missing_item(typed: Typed<'_>, written: &Value, all_returned: &[Value]) -> Option<Vec<String>> {
    if all_returned.is_empty() {
        return first_difference(typed, written, &Value::Null).map(|_| Vec::new());
    }
    let mut closest = Vec::new();
    for returned in all_returned {
        // `?` returns `None` as soon as an item has no difference. The longest path marks the closest item.
        let path = first_difference(typed, written, returned)?;
        if path.len() > closest.len() {
            closest = path;
        }
    }
    Some(closest)
}

/// An empty path, which means that the value itself differs, or `None` if there is no difference.
fn differs_if(differs: bool) -> Option<Vec<String>> {
    differs.then(Vec::new)
}

/// Whether a returned scalar means the same as the written one. AWS may change the case of letters, encode a document,
/// add or drop a final dot, give an ARN for a name, or leave out `false` and `0`.
fn is_equivalent(written: &Value, returned: &Value) -> bool {
    if returned.is_null() {
        return *written == false || written.as_f64() == Some(0.0);
    }
    if let (Some(one), Some(other)) = (written.as_f64(), returned.as_f64()) {
        return one == other;
    }
    let returned_text = plain_text(returned);
    let decoded = Value::from(percent_decode_str(&returned_text).decode_utf8_lossy());
    if canonical(written) == canonical(returned) || canonical(written) == canonical(&decoded) {
        return true;
    }
    let one = plain_text(written).to_lowercase();
    let other = returned_text.to_lowercase();
    one.trim_end_matches('.') == other.trim_end_matches('.')
        || is_arn_of(&one, &other)
        || is_arn_of(&other, &one)
}

fn is_arn_of(arn: &str, name: &str) -> bool {
    arn.starts_with("arn:") && !name.is_empty() && arn.contains(name)
}
