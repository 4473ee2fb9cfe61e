//! The calls of a rehearsal that succeeded, each with the reads by which it was followed.

use serde_json::Value;

use super::kinds::kind_of;
use crate::api::{Call, Reply};
use crate::learn::key::exchange;
use crate::support::leaves;

pub(super) struct LoggedCall {
    /// The call as its caller made it, with no tag added.
    pub call: Call,
    pub output: Value,
    /// The parameters that were merged in, to tag what the call made.
    pub tag: Option<Value>,
    /// The reads that the learner made after the call. After a create, they are those that its request and response
    /// could fill in. After a delete, they are earlier reads again.
    pub probes: Vec<(Call, Reply)>,
}

impl LoggedCall {
    pub fn exchange(&self) -> Value {
        exchange(&self.call.params, &self.output)
    }

    /// The kind of object that the call is named for.
    pub fn kind(&self) -> String {
        kind_of(&*self.call.operation)
    }

    pub fn is_write(&self) -> bool {
        !self.call.operation.is_read()
    }

    /// Whether one of the call's parameters has this text.
    pub fn sent(&self, text: &str) -> bool {
        leaves(&self.call.params).contains(&text)
    }

    /// The call itself if it is a read, and each probe that succeeded, with their responses.
    pub fn reads(&self) -> Vec<(&Call, &Value)> {
        let mut reads = Vec::new();
        if self.call.operation.is_read() {
            reads.push((&self.call, &self.output));
        }
        for (call, response) in &self.probes {
            if let Some(output) = response.output() {
                reads.push((call, output));
            }
        }
        reads
    }
}

/// Every read in a log with its response. Those of the latest call come first.
pub(super) fn latest_reads(log: &[LoggedCall]) -> impl Iterator<Item = (&Call, &Value)> {
    log.iter().rev().flat_map(LoggedCall::reads)
}

/// Whether two calls go to the same service in the same region.
pub(super) fn share_endpoint(call: &Call, other: &Call) -> bool {
    call.signing_name == other.signing_name && call.region == other.region
}
