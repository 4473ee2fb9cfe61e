//! Ties attributes in state to the members of the cloud's object whose values they follow.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::key::DISTINCTIVE;
use super::life::Life;
use crate::catalog::infer::KeyPart;
use crate::catalog::infer::path::{exact, last_name, nodes, through_lists};
use crate::model::canonical;
use crate::support::squashed;

/// A member that lies deeper is more likely about some other object.
const DEEPEST: usize = 3;

/// The entry's `values`. Only the ARN, what the provider sent, and what its destroy changed are tied, since the rest may
/// change by itself. `reset` is the object as that destroy left it.
pub(super) fn tied(
    life: &Life<'_>,
    object: &Value,
    reset: Option<&Value>,
    parts: &[KeyPart],
) -> Map<String, Value> {
    let attributes = life.resource.attributes.as_object().into_iter().flatten();
    let attributes = attributes
        .filter(|(name, _)| !["id", "tags"].contains(&name.as_str()))
        .map(|(name, it)| (name, canonical(it)))
        .collect_vec();
    let sent = life
        .writes
        .iter()
        .flat_map(|write| nodes(write.params()))
        .map(|(_, value)| canonical(value))
        .collect_vec();
    let members = nodes(object)
        .into_iter()
        .filter(|(path, _)| path.len() <= DEEPEST && through_lists(path) == 0);
    let members = members
        .map(|(path, value)| (squashed(last_name(&path)), exact(&path), canonical(value)))
        .collect_vec();
    let tie = |(name, value): &(&String, Value)| {
        let is_followed = *name == "arn" || sent.contains(value);
        if value.is_null() || !is_followed || parts.iter().any(|part| *value == part.value) {
            return None;
        }
        let (same, own) = (
            members.iter().filter(|(.., other)| other == value),
            squashed(name.trim_end_matches("_all")),
        );
        let is_flag = *value == "true" || *value == "false";
        let is_alike = |member: &str| {
            !is_flag && (member.ends_with(&own) || member.len() > 3 && own.ends_with(member))
        };
        let is_distinctive = value.as_str().is_none_or(|text| text.len() >= DISTINCTIVE)
            && attributes
                .iter()
                .filter(|(_, other)| other == value)
                .count()
                == 1;
        let named = same.clone().find(|(member, ..)| *member == own);
        let alike = || {
            same.clone()
                .filter(|(member, ..)| is_alike(member) || is_distinctive)
                .exactly_one()
                .ok()
        };
        named
            .or_else(alike)
            .map(|(_, path, _)| ((*name).clone(), path.as_str().into()))
    };
    // A switch is turned on by a call that names no value.
    let switched = || {
        let after = nodes(reset?)
            .into_iter()
            .map(|(path, value)| (exact(&path), canonical(value)))
            .collect_vec();
        let is_turned_off = |(_, path, value): &&(String, String, Value)| {
            *value == "true" && after.contains(&(path.clone(), "false".into()))
        };
        let (_, path, _) = members.iter().filter(is_turned_off).exactly_one().ok()?;
        let (name, _) = attributes
            .iter()
            .filter(|(_, value)| *value == "true")
            .exactly_one()
            .ok()?;
        Some(((*name).clone(), path.as_str().into()))
    };
    switched()
        .into_iter()
        .chain(attributes.iter().filter_map(tie))
        .collect()
}

/// Whether state and cloud agree on a value. Providers leave a flag unset where the cloud has it off.
pub(super) fn agree(state: &Value, cloud: &Value) -> bool {
    let [state, cloud] = [state, cloud]
        .map(|value| Some(canonical(value)).filter(|it| it != "false" && !it.is_null()));
    state == cloud
}
