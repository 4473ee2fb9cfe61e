//! Chooses the members of a resource's responses to mark in an experiment, and marks them.
//!
//! A *mark* is a value that takes the place of a member's own, so that it can be recognised in state. A mark is valid
//! for its member's shape. A member that holds a *key*, which is a value that some read asks by, is never marked.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value;

use crate::api::{Limits, Reply};
use crate::model::variant::{document, is_policy};
use crate::model::{canonical, pooled};
use crate::proxy::PlayedRead;
use crate::support::{leaves, members, plain_text};

/// One member of a response, in every item of the lists that it is in.
#[derive(Clone)]
pub(super) struct Member {
    /// The index of the read whose response has the member.
    read: usize,
    path: Vec<String>,
    limits: Limits,
    /// The member is marked in a round of its own. A boolean or an enum has too few values for its mark to be told from
    /// another's, and the provider may refuse a change to the resource's id or ARN.
    pub is_marked_alone: bool,
    pub is_unset: bool,
}

/// The members that an attribute of `state` may follow, which are those whose value the state has somewhere.
pub(super) fn candidates(reads: &[PlayedRead], state: &Value) -> Vec<Member> {
    let keys: HashSet<&str> = reads
        .iter()
        .flat_map(|read| leaves(&read.call.params))
        .collect();
    let mut in_state = HashSet::new();
    add_scalars(state, &mut in_state);

    let mut found = Vec::new();
    for (index, read) in reads.iter().enumerate() {
        for (path, value) in read.reply.output().map(members).unwrap_or_default() {
            let Some(scalar) = first_scalar(value) else {
                continue;
            };
            let is_key = scalar.as_str().is_some_and(|text| keys.contains(text));
            if is_key || !in_state.contains(&pooled(scalar).to_string()) {
                continue;
            }
            let Some(limits) = read.call.operation.output_limits(&path) else {
                continue;
            };
            let is_handle = state["id"] == *scalar || state["arn"] == *scalar;
            found.push(Member {
                read: index,
                path: path.into_iter().map(str::to_owned).collect(),
                is_marked_alone: as_flag(scalar).is_some()
                    || !limits.choices.is_empty()
                    || is_handle,
                is_unset: pooled(scalar).is_null(),
                limits,
            });
        }
    }
    let distinct = found
        .into_iter()
        .unique_by(|member| (member.read, member.path.clone()));
    distinct.collect()
}

/// Adds the pooled form of each scalar in a value. A JSON text counts both whole and scalar by scalar.
fn add_scalars(value: &Value, found: &mut HashSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_scalars(item, found)),
        Value::Object(members) => members
            .values()
            .for_each(|member| add_scalars(member, found)),
        scalar => {
            found.insert(pooled(scalar).to_string());
            if let Some(document) = document(scalar) {
                add_scalars(&document, found);
            }
        }
    }
}

/// The value if it is a scalar, or the first item if it is a list of scalars.
fn first_scalar(value: &Value) -> Option<&Value> {
    match value {
        Value::Array(items) => first_scalar(items.first()?),
        Value::Object(_) | Value::Null => None,
        scalar => Some(scalar),
    }
}

fn as_flag(scalar: &Value) -> Option<bool> {
    plain_text(scalar).parse().ok()
}

/// The reads with marks in these members. Each member gets marks of its own.
pub(super) fn marked(reads: &[PlayedRead], members: &[Member]) -> Vec<PlayedRead> {
    let mut marked_reads = reads.to_vec();
    for (index, read) in marked_reads.iter_mut().enumerate() {
        let Reply::Responded {
            response,
            output: Ok(real),
        } = &read.reply
        else {
            continue;
        };
        let mut output = real.clone();
        for (position, member) in members.iter().enumerate() {
            if member.read == index {
                mark_at(&mut output, &member.path, position + 1, &member.limits);
            }
        }
        if output != *real
            && let Ok(response) = read.call.operation.encode_instead(response, &output)
        {
            let output = Ok(output);
            read.reply = Reply::Responded { response, output };
        }
    }
    marked_reads
}

/// Marks each scalar that `path` leads to. `number` makes the marks differ from those of other members.
fn mark_at(value: &mut Value, path: &[String], number: usize, limits: &Limits) {
    match (value, path) {
        (Value::Array(items), _) => {
            for item in items {
                mark_at(item, path, number, limits);
            }
        }
        (Value::Object(members), [name, rest @ ..]) => {
            if let Some(member) = members.get_mut(name) {
                mark_at(member, rest, number, limits);
            }
        }
        (scalar, []) => {
            let mut marks = marks_for(scalar, number, limits).into_iter();
            let is_fit = |mark: &Value| canonical(mark) != canonical(scalar) && limits.allow(mark);
            if let Some(mark) = marks.find(is_fit) {
                *scalar = mark;
            }
        }
        _ => {}
    }
}

/// Values of the same form as a scalar, the most recognisable first.
fn marks_for(scalar: &Value, number: usize, limits: &Limits) -> Vec<Value> {
    match scalar {
        Value::Bool(flag) => vec![Value::from(!flag)],
        Value::Number(own) => match own.as_i64() {
            Some(whole) => nearby(whole, number).map(Value::from).into(),
            None => vec![(own.as_f64().unwrap_or_default() / 2.0 + 1e-3 * number as f64).into()],
        },
        Value::String(_) if !limits.choices.is_empty() => {
            limits.choices.iter().cloned().map(Value::from).collect()
        }
        Value::String(text) => marked_texts(text, number)
            .into_iter()
            .map(Value::from)
            .collect(),
        _ => Vec::new(),
    }
}

fn nearby(whole: i64, number: usize) -> [i64; 4] {
    // Steps of seven keep two members that are near each other from getting the same mark.
    let step = 7 * number as i64;
    [step, -step, 1, -1].map(|offset| whole.saturating_add(offset))
}

fn marked_texts(text: &str, number: usize) -> Vec<String> {
    if let Ok(flag) = text.parse::<bool>() {
        return vec![(!flag).to_string()];
    }
    if let Ok(whole) = text.parse::<i64>() {
        return nearby(whole, number).map(|mark| mark.to_string()).into();
    }
    let tail = format!("{number}7");
    if let Some(mut document) = document(&text.into()) {
        // A provider drops the members of a policy that it does not know, but keeps its `Id`.
        let name = if is_policy(&document) { "Id" } else { "mark" };
        document[name] = format!("mark{tail}").into();
        return vec![document.to_string()];
    }
    // A pattern may fix the text's length, or how it ends.
    let kept = text.floor_char_boundary(text.len().saturating_sub(tail.len()));
    let (head, last) = text.split_at(text.floor_char_boundary(text.len().saturating_sub(1)));
    vec![
        format!("{text}{tail}"),
        format!("{}{tail}", &text[..kept]),
        format!("{head}{tail}{last}"),
        format!("{text}{}", "x".repeat(number)),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::models;

    fn get_role() -> Vec<PlayedRead> {
        let operation = models().operation("iam:GetRole").unwrap();
        let (_, call) = operation
            .request("us-east-1", &json!({"RoleName": "app"}))
            .unwrap();
        let role = json!({
            "RoleName": "app", "Path": "/a/", "Description": "same", "MaxSessionDuration": 43200,
            "RoleId": "AROA0000000000000000",
        });
        let reply = Reply::success(&call, json!({ "Role": role }));
        vec![PlayedRead { call, reply }]
    }

    fn marked_role() -> Value {
        let state = json!({"name": "app", "path": "/a/", "description": "same", "seconds": 43200});
        let reads = marked(&get_role(), &candidates(&get_role(), &state));
        reads[0].reply.output().unwrap()["Role"].clone()
    }

    #[test]
    fn a_key_and_a_value_that_state_lacks_are_not_marked() {
        let role = marked_role();
        assert_eq!(role["RoleName"], "app");
        assert_eq!(role["RoleId"], "AROA0000000000000000");
    }

    #[test]
    fn a_mark_keeps_to_its_members_pattern_and_range() {
        let role = marked_role();
        assert_ne!(role["Path"], "/a/");
        assert!(role["Path"].as_str().unwrap().ends_with('/'));
        assert!(role["MaxSessionDuration"].as_i64().unwrap() < 43200);
    }
}
