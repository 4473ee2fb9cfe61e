//! Ties attributes in state to the members of the cloud's object whose values they follow.
//!
//! A *tie* is one such pair. A `Life` is one resource with its calls in a fault-free run. The *canonical* form of a
//! value lets equivalent spellings compare equal, and has booleans as text. A *squashed* name is in lower case with no
//! punctuation. A *switch* is a boolean that the apply turns on and the destroy turns off.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::key::DISTINCTIVE;
use super::life::Life;
use crate::learn::key::KeyPart;
use crate::learn::path::{exact, last_name, nodes, shallow_nodes};
use crate::model::canonical;
use crate::support::squashed;

/// A member that lies deeper is more likely about some other object.
const DEEPEST: usize = 3;

/// An attribute in state, with its value in canonical form.
struct Attribute<'a> {
    name: &'a str,
    value: Value,
}

/// A member of the cloud's object, with its name squashed and its value in canonical form.
struct Member {
    name: String,
    path: String,
    value: Value,
}

/// The entry's `values`, which map attributes in state to the members of `object` that hold the same value. Only the
/// ARN, what the provider sent, and what its destroy changed are mapped, since the rest may change by itself. `reset`
/// is the object as that destroy left it.
pub(super) fn tied(
    life: &Life<'_>,
    object: &Value,
    reset: Option<&Value>,
    parts: &[KeyPart],
) -> Map<String, Value> {
    let attributes = attributes_of(life);
    let members = members_of(object);
    let mut sent = Vec::new();
    for write in &life.writes {
        for (_, value) in nodes(write.params()) {
            sent.push(canonical(value));
        }
    }

    let mut ties = Map::new();
    if let Some(reset) = reset
        && let Some((attribute, member)) = switch(&attributes, &members, reset)
    {
        ties.insert(attribute.name.into(), member.path.as_str().into());
    }
    for attribute in &attributes {
        let is_followed = attribute.name == "arn" || sent.contains(&attribute.value);
        let is_in_key = parts.iter().any(|part| attribute.value == part.value);
        if attribute.value.is_null() || !is_followed || is_in_key {
            continue;
        }
        if let Some(member) = member_for(attribute, &attributes, &members) {
            ties.insert(attribute.name.into(), member.path.as_str().into());
        }
    }
    ties
}

/// The resource's top-level attributes in canonical form, without `id` and `tags`.
fn attributes_of<'a>(life: &Life<'a>) -> Vec<Attribute<'a>> {
    let mut attributes = Vec::new();
    for (name, value) in life.resource.attributes.as_object().into_iter().flatten() {
        if name != "id" && name != "tags" {
            let value = canonical(value);
            attributes.push(Attribute { name, value });
        }
    }
    attributes
}

fn members_of(object: &Value) -> Vec<Member> {
    let mut members = Vec::new();
    for (path, value) in shallow_nodes(object, DEEPEST) {
        members.push(Member {
            name: squashed(last_name(&path)),
            path: exact(&path),
            value: canonical(value),
        });
    }
    members
}

/// The member of the cloud's object that an attribute mirrors: one with the same value and the same name. Failing that,
/// it is the only member with that value, which must also have a similar name unless the value is distinctive. A value
/// is distinctive if no other attribute has it and it is not a short text. `None` if no single member fits.
fn member_for<'m>(
    attribute: &Attribute<'_>,
    attributes: &[Attribute<'_>],
    members: &'m [Member],
) -> Option<&'m Member> {
    let value = &attribute.value;
    // `tags_all` mirrors the object's `Tags`.
    let name = squashed(attribute.name.trim_end_matches("_all"));
    let mut candidates = Vec::from_iter(members);
    candidates.retain(|member| member.value == *value);
    if let Some(member) = candidates.iter().find(|member| member.name == name) {
        return Some(member);
    }

    let is_long = value.as_str().is_none_or(|text| text.len() >= DISTINCTIVE);
    let holders = attributes.iter().filter(|other| other.value == *value);
    let is_distinctive = is_long && holders.count() == 1;
    if !is_distinctive {
        // Too many members are true or false for a merely similar name to prove anything.
        let is_flag = *value == "true" || *value == "false";
        if is_flag {
            return None;
        }
        candidates.retain(|member| are_alike(&member.name, &name));
    }
    candidates.into_iter().exactly_one().ok()
}

fn are_alike(member: &str, attribute: &str) -> bool {
    member.ends_with(attribute) || (member.len() > 3 && attribute.ends_with(member))
}

/// Pairs the only attribute that is on with the only member that the destroy turned off. Such a switch is turned on by
/// a call that names no value, so what was sent does not show it.
fn switch<'a>(
    attributes: &'a [Attribute<'a>],
    members: &'a [Member],
    reset: &Value,
) -> Option<(&'a Attribute<'a>, &'a Member)> {
    let mut off_after_reset = Vec::new();
    for (path, value) in nodes(reset) {
        if canonical(value) == "false" {
            off_after_reset.push(exact(&path));
        }
    }
    let turned_off = members
        .iter()
        .filter(|member| member.value == "true" && off_after_reset.contains(&member.path));
    let turned_on = attributes
        .iter()
        .filter(|attribute| attribute.value == "true");
    Some((
        turned_on.exactly_one().ok()?,
        turned_off.exactly_one().ok()?,
    ))
}

/// Whether state and cloud agree on a value. Providers leave a flag unset where the cloud has it off.
pub(super) fn agree(state: &Value, cloud: &Value) -> bool {
    off_as_unset(state) == off_as_unset(cloud)
}

fn off_as_unset(value: &Value) -> Value {
    let value = canonical(value);
    if value == "false" { Value::Null } else { value }
}
