//! Finds an operation by the names that logs and error messages have for it.

use super::models::AwsApi;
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
const MOST_WORDS: usize = 8;

impl AwsApi {
    /// The service may be named by its id, as the SDKs do, by its endpoint, or as in the AWS CLI.
    pub(super) fn find_by_sdk_name(&self, service: &str, operation: &str) -> Option<AwsOperation> {
        let (service, operation) = (squashed(service), squashed(operation));
        let rank = |entry: &super::models::Entry| {
            let metadata = entry.metadata()?;
            [&metadata.service_id, &entry.name, &metadata.endpoint_prefix]
                .iter()
                .position(|name| squashed(name) == service)
        };
        let mut entries: Vec<_> = self.entries().filter_map(|entry| Some((rank(entry)?, entry))).collect();
        entries.sort_by_key(|(rank, _)| *rank);
        entries.into_iter().filter_map(|(_, entry)| entry.service().ok()).find_map(|service| {
            AwsOperation::find(
                &service,
                service.operations.keys().find(|name| name.eq_ignore_ascii_case(&operation))?,
            )
        })
    }

    /// The operation that "creating" and "IAM Role app", or `iam_role`, most likely stand for. The longest noun
    /// that fits wins, and EC2 is the service that goes unnamed.
    pub(super) fn find_by_words(&self, verb: &str, words: &str) -> Option<AwsOperation> {
        let (_, verbs) = VERBS.iter().find(|(word, _)| *word == verb)?;
        let words: Vec<_> =
            words.split([' ', '_']).filter(|word| !word.is_empty()).take(MOST_WORDS).collect();
        let spans = (1..=words.len()).rev().flat_map(|end| (0..end).map(move |start| (start, end)));
        spans.into_iter().find_map(|(start, end)| {
            let noun = words[start..end].concat();
            // In "IAM User Login Profile", a parent's name stands between the service and the noun.
            let mut services: Vec<_> = (1..=start).rev().map(|last| words[..last].concat()).collect();
            services.extend((start == 0).then(|| "ec2".to_owned()));
            let names: Vec<_> =
                verbs.iter().flat_map(|verb| [format!("{verb}{noun}"), format!("{verb}{noun}s")]).collect();
            services
                .iter()
                .find_map(|service| names.iter().find_map(|name| self.find_by_sdk_name(service, name)))
        })
    }
}
