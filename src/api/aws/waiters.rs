//! The states that a service's waiters wait for, from its `waiters-2.json`.

use serde_json::Value;

use super::models::read;
use super::operation::AwsOperation;
use crate::api::operation::ApiOperation;

/// A waiter with one of these in its name waits for an object to go out of use.
const ENDINGS: [&str; 9] =
    ["Delet", "Stop", "Terminat", "Not", "Cancel", "Disabl", "Inactive", "Paus", "InUse"];

impl AwsOperation {
    /// The values of a member of the answer that tell a waiter that an object is ready.
    pub fn ready_values(&self, member: &str) -> Vec<&str> {
        // Many services have no waiters.
        let load = || serde_json::from_slice(&read(&self.api.folder, "waiters-2.json", u64::MAX).ok()?).ok();
        let waiters = self.api.waiters.get_or_init(|| load().unwrap_or_default())["waiters"].as_object();
        let is_for_readiness = |(name, waiter): &(&String, &Value)| {
            waiter["operation"] == self.name() && !ENDINGS.iter().any(|word| name.contains(word))
        };
        let acceptors = waiters.into_iter().flatten().filter(is_for_readiness);
        let accepts = |acceptor: &&Value| {
            acceptor["state"] == "success"
                && acceptor["argument"].as_str().is_some_and(|path| path.rsplit('.').next() == Some(member))
        };
        let acceptors = acceptors.filter_map(|(_, waiter)| waiter["acceptors"].as_array()).flatten();
        acceptors.filter(accepts).filter_map(|acceptor| acceptor["expected"].as_str()).collect()
    }
}
