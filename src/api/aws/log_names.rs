//! Finds an operation by the names that logs and error messages have for it.
//!
//! An operation's name is a *verb* and a *noun*, as in `Create` and `Role`. A *form* is a way to spell the noun, in
//! which `*` stands for the message's own words. An `Entry` is one service's model. Names are compared *squashed*, that
//! is, without case or punctuation.

use itertools::Itertools;

use super::models::{AwsApi, Entry};
use super::operation::AwsOperation;
use crate::support::squashed;

/// The verbs that an error message's word can stand for, likeliest first. Any other word stands for its own stem.
const VERBS: [(&str, &[&str]); 9] = [
    (
        "creating",
        &["Create", "Put", "Run", "Register", "Allocate", "Request"],
    ),
    ("launching", &["Run"]),
    ("updating", &["Update", "Put", "Modify", "Set"]),
    ("modifying", &["Modify", "Update"]),
    (
        "deleting",
        &["Delete", "Terminate", "Deregister", "Release"],
    ),
    ("reading", READS),
    ("describing", READS),
    ("getting", READS),
    ("retrieving", READS),
];
const READS: &[&str] = &["Head", "Get", "Describe"];
/// Pairs the name that providers' messages and types use for a service, without spaces, with the SDK's name for it.
const SERVICES: [(&str, &str); 11] = [
    ("alb", "elbv2"),
    ("lb", "elbv2"),
    ("cloudwatch", "logs"),
    ("cloudwatchevent", "events"),
    ("cloudwatchevents", "events"),
    ("cognito", "cognito-idp"),
    ("config", "configservice"),
    ("db", "rds"),
    ("elasticsearch", "es"),
    ("kinesisfirehose", "firehose"),
    ("msk", "kafka"),
];
/// The forms of an operation's noun, where `*` stands for the message's own noun.
const NOUN_FORMS: &[&str] = &["*", "*s", "*Attributes", "DB*", "DB*s"];
const OWN_TAG_FORMS: &[&str] = &["TagsFor*", "*Tags"];
const SERVICE_TAG_FORMS: &[&str] = &["TagsForResource", "TagsOfResource", "Tags"];
/// No service and noun take more words than this together.
const MAX_WORDS: usize = 8;

impl AwsApi {
    /// Finds an operation by its name and its service's. The service may be named by its id, as the SDKs do,
    /// by its endpoint, or as in the AWS CLI.
    pub(super) fn find_by_sdk_name(&self, service: &str, operation: &str) -> Option<AwsOperation> {
        self.find_among(service, &[operation.to_owned()])
    }

    /// The first of these operations that the service has.
    fn find_among(&self, service: &str, operations: &[String]) -> Option<AwsOperation> {
        let wanted_names = operations.iter().map(|name| squashed(name)).collect_vec();
        for entry in self.services_called(service) {
            let Ok(service) = entry.service() else {
                continue;
            };
            for wanted in &wanted_names {
                let mut names = service.operations.keys();
                if let Some(name) = names.find(|name| name.eq_ignore_ascii_case(wanted)) {
                    return AwsOperation::find(&service, name);
                }
            }
        }
        None
    }

    /// The services that a name may stand for, likeliest first: by their id, then by their own name, then by endpoint.
    fn services_called(&self, name: &str) -> Vec<&Entry> {
        let wanted = squashed(name);
        let mut ranked = Vec::new();
        for entry in self.entries() {
            let Some(metadata) = entry.metadata() else {
                continue;
            };
            let names = [&metadata.service_id, &entry.name, &metadata.endpoint_prefix];
            if let Some(position) = names.iter().position(|name| squashed(name) == wanted) {
                // Where services share an endpoint, SDKs mean the oldest service by the endpoint's name.
                let rank = (position, &metadata.api_version);
                ranked.push((rank, entry));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, entry)| entry).collect()
    }

    /// The operation that "creating" and "IAM Role app", or `iam_role`, most likely stand for. Returns `None` if the
    /// verb does not end in "ing", or if no service has an operation that fits the words.
    pub(super) fn find_by_words(&self, verb: &str, words: &str) -> Option<AwsOperation> {
        let verbs = verbs_for(verb)?;
        let Some(tagged) = words.strip_prefix("tags for ") else {
            return self.find_by_noun(&verbs, NOUN_FORMS, words);
        };
        // A call that names the noun comes before one that tags any resource of the service.
        self.find_by_noun(&verbs, OWN_TAG_FORMS, tagged)
            .or_else(|| self.find_by_noun(&verbs, SERVICE_TAG_FORMS, tagged))
    }

    /// Finds an operation by trying each run of consecutive words as the noun, with each of the `verbs` and `forms`.
    /// The words before the noun, or at its start, name the service. The run that ends last wins, and among those the
    /// longest. Returns `None` if no service has such an operation.
    fn find_by_noun(&self, verbs: &[String], forms: &[&str], words: &str) -> Option<AwsOperation> {
        let words = words.split([' ', '_']).filter(|word| !word.is_empty());
        let words = words.take(MAX_WORDS).collect_vec();
        for end in (1..=words.len()).rev() {
            for start in 0..end {
                let names = operation_names(verbs, forms, &words[start..end].concat());
                for service in service_names(&words, start, end) {
                    if let Some(operation) = self.find_among(&service, &names) {
                        return Some(operation);
                    }
                }
            }
        }
        None
    }
}

/// The verbs of operations that a word such as "creating" may stand for, likeliest first. Returns `None` unless the
/// word ends in "ing".
fn verbs_for(word: &str) -> Option<Vec<String>> {
    let root = word.strip_suffix("ing")?;
    if let Some((_, verbs)) = VERBS.iter().find(|(known, _)| *known == word) {
        return Some(verbs.iter().map(|verb| (*verb).to_owned()).collect());
    }
    // A verb may have lost an `e`, as in "enabling", or have doubled its last letter, as in "putting".
    let mut undoubled = root.to_owned();
    undoubled.pop();
    Some(vec![root.to_owned(), format!("{root}e"), undoubled])
}

/// Each verb with each form of the noun.
fn operation_names(verbs: &[String], forms: &[&str], noun: &str) -> Vec<String> {
    let mut names = Vec::new();
    for verb in verbs {
        for form in forms {
            names.push(format!("{verb}{}", form.replace('*', noun)));
        }
    }
    names
}

/// The names that the service may have if `words[start..end]` is the noun, likeliest first.
fn service_names(words: &[&str], start: usize, end: usize) -> Vec<String> {
    let mut services = Vec::new();
    if start > 0 {
        // In "IAM User Login Profile", a parent's name stands between the service and the noun.
        for length in (1..=start).rev() {
            services.push(words[..length].concat());
        }
    } else {
        // In "Auto Scaling Group", the service's name is a part of the noun.
        for length in (1..end).rev() {
            services.push(words[..length].concat());
        }
        // Messages and types leave out EC2's name, as in `aws_vpc`.
        services.push("ec2".to_owned());
    }
    let sdk_names = services
        .iter()
        .filter_map(|name| sdk_name_for(name))
        .collect_vec();
    services.extend(sdk_names);
    services
}

/// The SDK's name for a service that providers call something else.
fn sdk_name_for(service: &str) -> Option<String> {
    let service = squashed(service);
    let (_, sdk_name) = SERVICES.iter().find(|(name, _)| *name == service)?;
    Some((*sdk_name).to_owned())
}
