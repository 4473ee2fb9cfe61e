//! The states that a service's waiters wait for, and where its answers have them.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::model::Kind;
use super::models::read;
use super::operation::AwsOperation;
use crate::api::operation::{ApiOperation, Direction};

/// A waiter with one of these in its name waits for an object to go out of use.
const ENDINGS: [&str; 9] = [
    "Delet", "Stop", "Terminat", "Not", "Cancel", "Disabl", "Inactive", "Paus", "InUse",
];

impl AwsOperation {
    /// The path of the nearest text in the answer that is named as a status, or is the name or code of one.
    pub fn nearest_status(&self) -> Option<String> {
        let is_status = |name: &str| {
            ["status", "state"]
                .iter()
                .any(|word| name.to_lowercase().ends_with(word))
        };
        let members = self
            .shape(Direction::Output)
            .fields()
            .map(|(name, field)| (name.to_string(), field));
        let (mut queue, mut seen) = (VecDeque::from_iter(members), HashSet::new());
        while let Some((path, field)) = queue.pop_front() {
            let (path, typed) = if field.kind() == Kind::List {
                (path + ".0", field.item())
            } else {
                (path, field)
            };
            if typed.kind() == Kind::String && is_status(&path) {
                return Some(path);
            }
            let mut inner = typed
                .fields()
                .filter(|(_, field)| is_status(&path) && field.kind() == Kind::String);
            if let Some((name, _)) =
                inner.find(|(name, _)| ["name", "code"].contains(&&*name.to_lowercase()))
            {
                return Some(format!("{path}.{name}"));
            }
            if seen.insert(&typed.member.shape) {
                queue.extend(
                    typed
                        .fields()
                        .map(|(name, field)| (format!("{path}.{name}"), field)),
                );
            }
        }
        None
    }

    /// The values of a member of the answer that tell a waiter that an object is ready.
    pub fn ready_values(&self, member: &str) -> Vec<&str> {
        // Many services have no waiters.
        let load = || {
            serde_json::from_slice(&read(&self.api.folder, "waiters-2.json", u64::MAX).ok()?).ok()
        };
        let waiters =
            self.api.waiters.get_or_init(|| load().unwrap_or_default())["waiters"].as_object();
        let is_for_readiness = |(name, waiter): &(&String, &Value)| {
            waiter["operation"] == self.name() && !ENDINGS.iter().any(|word| name.contains(word))
        };
        let acceptors = waiters.into_iter().flatten().filter(is_for_readiness);
        let accepts = |acceptor: &&Value| {
            acceptor["state"] == "success"
                && acceptor["argument"]
                    .as_str()
                    .is_some_and(|path| path.rsplit('.').next() == Some(member))
        };
        let acceptors = acceptors
            .filter_map(|(_, waiter)| waiter["acceptors"].as_array())
            .flatten();
        acceptors
            .filter(accepts)
            .filter_map(|acceptor| acceptor["expected"].as_str())
            .collect()
    }
}
