//! The calls of a rehearsal that succeeded, each with the reads by which it was followed.

use serde_json::{Value, json};

use crate::api::{Call, Reply};

pub(super) struct Seen {
    /// As its caller made it, with no tag added.
    pub call: Call,
    pub output: Value,
    /// The parameters that were merged in, to tag what it made.
    pub tag: Option<Value>,
    /// After a create, the reads that its own request could fill. After a delete, the earlier reads again.
    pub probes: Vec<(Call, Reply)>,
}

impl Seen {
    pub fn exchange(&self) -> Value {
        json!({ "request": self.call.params, "answer": self.output })
    }

    /// Each read that succeeded here, with its answer.
    pub fn reads(&self) -> impl Iterator<Item = (&Call, &Value)> {
        let own = self
            .call
            .operation
            .is_read()
            .then_some((&self.call, &self.output));
        own.into_iter().chain(
            self.probes
                .iter()
                .filter_map(|(call, reply)| Some((call, reply.output()?))),
        )
    }
}

/// How far apart two kinds of object are, if they may be one. `alarm` is close to `metricalarm`.
pub(super) fn distance(one: &str, other: &str) -> Option<usize> {
    let is_close =
        !one.is_empty() && !other.is_empty() && (one.contains(other) || other.contains(one));
    is_close.then(|| one.len().abs_diff(other.len()))
}
