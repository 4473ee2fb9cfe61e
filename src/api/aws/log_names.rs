//! Finds an operation by the names that logs and error messages have for it.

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
/// Names that providers' messages and types have for services, without their spaces, and the SDK's.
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
/// No service and noun take more words than this together.
const MAX_WORDS: usize = 8;

impl AwsApi {
    /// The service may be named by its id, as the SDKs do, by its endpoint, or as in the AWS CLI.
    pub(super) fn find_by_sdk_name(&self, service: &str, operation: &str) -> Option<AwsOperation> {
        self.find_among(service, &[operation.to_owned()])
    }

    /// The first of these operations that the service has.
    fn find_among(&self, service: &str, operations: &[String]) -> Option<AwsOperation> {
        let (service, operations) = (
            squashed(service),
            operations.iter().map(|it| squashed(it)).collect_vec(),
        );
        let rank = |entry: &Entry| {
            let metadata = entry.metadata()?;
            let names = [&metadata.service_id, &entry.name, &metadata.endpoint_prefix];
            // Of the services at one endpoint, the oldest is the one that SDKs name after it.
            Some((
                names.iter().position(|name| squashed(name) == service)?,
                metadata.api_version.clone(),
            ))
        };
        let ranked = self
            .entries()
            .filter_map(|entry| Some((rank(entry)?, entry)));
        ranked
            .sorted_by(|(own, _), (other, _)| own.cmp(other))
            .find_map(|(_, entry)| {
                let service = entry.service().ok()?;
                let name = operations.iter().find_map(|it| {
                    service
                        .operations
                        .keys()
                        .find(|name| name.eq_ignore_ascii_case(it))
                })?;
                AwsOperation::find(&service, name)
            })
    }

    /// The operation that "creating" and "IAM Role app", or `iam_role`, most likely stand for. The longest noun
    /// that fits wins, and EC2 is the service that goes unnamed.
    pub(super) fn find_by_words(&self, verb: &str, words: &str) -> Option<AwsOperation> {
        let stem = verb.strip_suffix("ing")?;
        let with_e = format!("{stem}e");
        let own = [
            stem,
            &with_e,
            &stem[..stem.floor_char_boundary(stem.len().saturating_sub(1))],
        ];
        let verbs = VERBS
            .iter()
            .find(|(word, _)| *word == verb)
            .map_or(&own[..], |(_, verbs)| verbs);
        let tagged = words.strip_prefix("tags for ");
        let words = tagged
            .unwrap_or(words)
            .split([' ', '_'])
            .filter(|word| !word.is_empty())
            .take(MAX_WORDS)
            .collect_vec();
        // A call that names the noun comes before one that tags any resource of the service.
        let forms: &[&[&str]] = match tagged {
            Some(_) => &[
                &["TagsFor*", "*Tags"],
                &["TagsForResource", "TagsOfResource", "Tags"],
            ],
            None => &[&["*", "*s", "*Attributes", "DB*", "DB*s"]],
        };
        let spans = (1..=words.len())
            .rev()
            .flat_map(|end| (0..end).map(move |start| (start, end)));
        forms
            .iter()
            .cartesian_product(spans)
            .find_map(|(forms, (start, end))| {
                let noun = words[start..end].concat();
                // In "IAM User Login Profile", a parent's name stands between the service and the noun.
                let mut services: Vec<_> = (1..=start)
                    .rev()
                    .map(|last| words[..last].concat())
                    .collect();
                // In "Auto Scaling Group", the service's name is a part of the noun.
                services.extend(
                    (1..end)
                        .rev()
                        .filter(|_| start == 0)
                        .map(|last| words[..last].concat()),
                );
                services.extend((start == 0).then(|| "ec2".to_owned()));
                let other = |name: &String| {
                    SERVICES
                        .iter()
                        .find(|(own, _)| *own == squashed(name))
                        .map(|it| it.1.to_owned())
                };
                services.extend(services.iter().filter_map(other).collect_vec());
                let nouns = forms
                    .iter()
                    .map(|form| form.replace('*', &noun))
                    .collect_vec();
                let names = verbs
                    .iter()
                    .cartesian_product(&nouns)
                    .map(|(verb, noun)| format!("{verb}{noun}"))
                    .collect_vec();
                services
                    .iter()
                    .find_map(|service| self.find_among(service, &names))
            })
    }
}
