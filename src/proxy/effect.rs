//! Finds out whether a call to a real server changed anything. Some APIs read with `POST`, so the method cannot say.
//!
//! The experiment sends the call a second time. So it is made only on a server of our own, and only during a command
//! that should not write at all.

use serde_json::Value;

use super::traffic::Traffic;
use crate::api::{Call, Reply};
use crate::history::wire;
use crate::vocabulary::{is_request_id, stem};

/// The responses to the case's reads, from just before a call that may change them.
pub(super) struct Watch {
    reads: Vec<Call>,
    before: Vec<Option<Reply>>,
}

impl Watch {
    /// Before `call` is forwarded, repeats the case's latest reads of the same service, and keeps their responses.
    pub async fn start(traffic: &Traffic, call: &Call) -> Self {
        let reads = traffic.latest_reads(call.operation.service());
        let mut before = Vec::new();
        for read in &reads {
            before.push(traffic.send_again(read).await);
        }
        Self { reads, before }
    }

    /// Whether the call returned data, changed no read's response, and returns the same data when it is sent again.
    /// `reply` is the server's response to the call, and the reads are those that `start` repeated before it.
    pub async fn shows_no_effect(self, traffic: &Traffic, call: &Call, reply: &Reply) -> bool {
        let Some(output) = reply
            .output()
            .filter(|output| !wire::scalars(output).is_empty())
        else {
            return false;
        };
        for (read, before) in self.reads.iter().zip(&self.before) {
            let after = traffic.send_again(read).await;
            let [before, after] =
                [before, &after].map(|reply| reply.as_ref().and_then(Reply::output));
            if before.map(content) != after.map(content) {
                return false;
            }
        }
        let again = traffic.send_again(call).await;
        again
            .as_ref()
            .and_then(Reply::output)
            .is_some_and(|second| lasting_content(second) == lasting_content(output))
    }
}

/// Lists each scalar of a response with its path, except the request id.
fn content(output: &Value) -> Vec<(Vec<String>, &Value)> {
    let scalars = wire::scalars(output)
        .into_iter()
        .filter(|scalar| !is_request_id(scalar.name()));
    scalars.map(|scalar| (scalar.names, scalar.value)).collect()
}

/// Lists the scalars of a response that should be the same when its call is repeated. Numbers are left out, since one
/// may be a lease's remaining time, except for those whose name ends in `id`.
fn lasting_content(output: &Value) -> Vec<(Vec<String>, &Value)> {
    let mut lasting = content(output);
    lasting.retain(|(names, value)| {
        !value.is_number() || names.last().is_some_and(|name| stem(name).ends_with("id"))
    });
    lasting
}
