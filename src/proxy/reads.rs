//! Finds a case's earlier reads by what they name, in a time that does not grow with the number of resources.

use std::collections::HashMap;

use itertools::Itertools;

use crate::api::Call;
use crate::support::leaves;

/// A service, and a string among a read's parameters. `None` stands for a read that has no string.
type Topic = (String, Option<String>);

/// Where the reads of each topic are in the case's list of calls, in rising order.
#[derive(Default)]
pub(super) struct ReadsByTopic(HashMap<Topic, Vec<usize>>);

impl ReadsByTopic {
    pub fn add(&mut self, position: usize, read: &Call) {
        let mut topics = named_topics(read);
        if topics.is_empty() {
            topics.push(nameless_topic(read));
        }
        for topic in topics {
            self.0.entry(topic).or_default().push(position);
        }
    }

    /// The positions of the reads that a write may have affected, the latest first. Those are the reads of the same
    /// service that share a string with the write, or have no string.
    pub fn affected_by(&self, write: &Call) -> impl Iterator<Item = usize> {
        let mut topics = named_topics(write);
        topics.push(nameless_topic(write));
        topics
            .into_iter()
            .filter_map(|topic| self.0.get(&topic))
            .map(|positions| positions.iter().rev().copied())
            .kmerge_by(|one, other| one > other)
            .dedup()
    }
}

fn named_topics(call: &Call) -> Vec<Topic> {
    let service = call.operation.service();
    let texts = leaves(&call.params).into_iter().unique();
    texts
        .map(|text| (service.to_owned(), Some(text.to_owned())))
        .collect()
}

fn nameless_topic(call: &Call) -> Topic {
    (call.operation.service().to_owned(), None)
}
