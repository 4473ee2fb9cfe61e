//! The states that a service's waiters wait for, and where its responses have them.
//!
//! In `waiters-2.json`, each waiter has *acceptors*. An acceptor names a member of the response (`argument`), a value
//! (`expected`), and the outcome if they match (`state`).

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::model::{Kind, Typed};
use super::models::read_json;
use super::operation::AwsOperation;
use crate::api::operation::{ApiOperation, Direction};

/// A waiter with one of these in its name waits for an object to go out of use.
const ENDINGS: [&str; 9] = [
    "Delet", "Stop", "Terminat", "Not", "Cancel", "Disabl", "Inactive", "Paus", "InUse",
];

impl AwsOperation {
    /// The dotted path of the least deeply nested status in the operation's output, such as `Vpcs.0.State`. A status is
    /// a string whose name ends in "status" or "state", or the `Name` or `Code` of a structure that is so named.
    /// Returns `None` if the output has no status.
    pub fn nearest_status(&self) -> Option<String> {
        let mut queue = VecDeque::new();
        for (name, field) in self.shape(Direction::Output).fields() {
            queue.push_back((name.to_owned(), field));
        }
        let mut seen_shapes = HashSet::new();
        while let Some((mut path, mut typed)) = queue.pop_front() {
            if typed.kind() == Kind::List {
                path += ".0";
                typed = typed.item();
            }
            if is_named_as_status(&path) {
                if typed.kind() == Kind::String {
                    return Some(path);
                }
                if let Some(name) = name_or_code_member(typed) {
                    return Some(format!("{path}.{name}"));
                }
            }
            // Shapes can be recursive, so each is searched only once.
            if seen_shapes.insert(&typed.member.shape) {
                for (name, field) in typed.fields() {
                    queue.push_back((format!("{path}.{name}"), field));
                }
            }
        }
        None
    }

    /// The values of a member of the response that tell a waiter that an object is ready.
    pub fn ready_values(&self, member: &str) -> Vec<&str> {
        // Many services have no waiters.
        let file = self
            .api
            .waiters
            .get_or_init(|| read_json(&self.api.folder, "waiters-2.json").unwrap_or_default());
        let mut values = Vec::new();
        for (name, waiter) in file["waiters"].as_object().into_iter().flatten() {
            let waits_for_an_end = ENDINGS.iter().any(|word| name.contains(word));
            if waiter["operation"] != self.name() || waits_for_an_end {
                continue;
            }
            for acceptor in waiter["acceptors"].as_array().into_iter().flatten() {
                values.extend(value_for_success(acceptor, member));
            }
        }
        values
    }
}

fn is_named_as_status(path: &str) -> bool {
    let path = path.to_lowercase();
    path.ends_with("status") || path.ends_with("state")
}

/// The first text in a structure that is called `Name` or `Code`, in any case of letters.
fn name_or_code_member(structure: Typed<'_>) -> Option<&str> {
    for (name, field) in structure.fields() {
        if field.kind() == Kind::String && matches!(name.to_lowercase().as_str(), "name" | "code") {
            return Some(name);
        }
    }
    None
}

/// The value of this member on which a waiter's acceptor ends the wait in success. Returns `None` if the acceptor
/// watches another member, has another outcome, or expects no string.
fn value_for_success<'a>(acceptor: &'a Value, member: &str) -> Option<&'a str> {
    let watched = acceptor["argument"].as_str()?.rsplit('.').next()?;
    if acceptor["state"] != "success" || watched != member {
        return None;
    }
    acceptor["expected"].as_str()
}
