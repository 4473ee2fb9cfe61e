//! Finds an operation by the names that logs and error messages have for it.

use itertools::Itertools;

use super::models::{AwsApi, Entry};
use super::operation::AwsOperation;
use crate::support::squashed;

/// The verbs that an error message's word can stand for, likeliest first.
const VERBS: [(&str, &[&str]); 11] = [
    ("creating", &["Create", "Put"]),
    ("launching", &["Run"]),
    ("associating", &["Associate"]),
    ("detaching", &["Detach"]),
    ("listing", &["List"]),
    ("putting", &["Put"]),
    ("attaching", &["Attach"]),
    ("updating", &["Update", "Put", "Modify"]),
    ("modifying", &["Modify", "Update"]),
    ("deleting", &["Delete"]),
    ("reading", &["Get", "Describe"]),
];
/// No service and noun take more words than this together.
const MAX_WORDS: usize = 8;

impl AwsApi {
    /// The service may be named by its id, as the SDKs do, by its endpoint, or as in the AWS CLI.
    pub(super) fn find_by_sdk_name(&self, service: &str, operation: &str) -> Option<AwsOperation> {
        let (service, operation) = (squashed(service), squashed(operation));
        let rank = |entry: &Entry| {
            let metadata = entry.metadata()?;
            let names = [&metadata.service_id, &entry.name, &metadata.endpoint_prefix];
            names.iter().position(|name| squashed(name) == service)
        };
        let ranked = self.entries().filter_map(|entry| Some((rank(entry)?, entry)));
        ranked.sorted_by_key(|(rank, _)| *rank).find_map(|(_, entry)| {
            let service = entry.service().ok()?;
            let name = service.operations.keys().find(|name| name.eq_ignore_ascii_case(&operation))?;
            AwsOperation::find(&service, name)
        })
    }

    /// The operation that "creating" and "IAM Role app", or `iam_role`, most likely stand for. The longest noun
    /// that fits wins, and EC2 is the service that goes unnamed.
    pub(super) fn find_by_words(&self, verb: &str, words: &str) -> Option<AwsOperation> {
        let (_, verbs) = VERBS.iter().find(|(word, _)| *word == verb)?;
        let words = words.split([' ', '_']).filter(|word| !word.is_empty()).take(MAX_WORDS).collect_vec();
        let mut spans = (1..=words.len()).rev().flat_map(|end| (0..end).map(move |start| (start, end)));
        spans.find_map(|(start, end)| {
            let noun = words[start..end].concat();
            // In "IAM User Login Profile", a parent's name stands between the service and the noun.
            let mut services: Vec<_> = (1..=start).rev().map(|last| words[..last].concat()).collect();
            services.extend((start == 0).then(|| "ec2".to_owned()));
            let names = verbs.iter().flat_map(|verb| [format!("{verb}{noun}"), format!("{verb}{noun}s")]);
            let mut calls = services.iter().cartesian_product(names);
            calls.find_map(|(service, name)| self.find_by_sdk_name(service, &name))
        })
    }
}
