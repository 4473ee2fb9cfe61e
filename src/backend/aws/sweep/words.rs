//! How what is left in an account is named.

use std::time::Duration;

use super::entry::{self, Entry, Scope};
use crate::backend::aws::journal::Journal;
use crate::catalog::ObjectType;
use crate::model::ObjectId;
use crate::support::{kebab, shell_word};

/// The services that have another name in the AWS CLI than in their model.
const COMMANDS: [(&str, &str); 3] = [
    ("s3", "s3api"),
    ("config", "configservice"),
    ("codedeploy", "deploy"),
];

/// What the journal alone says may be left, with no call to AWS.
pub fn unswept(journal: &Journal) -> Vec<String> {
    let lines = |entry: Entry| match (&entry.made, &entry.intent.free) {
        (Some((objects, _)), _) if !objects.is_empty() => objects.iter().map(described).collect(),
        (None, Some(object)) => vec![described(object)],
        _ => vec![unproved(&entry)],
    };
    entry::open(journal.records(), Scope::All)
        .into_iter()
        .filter(|it| !it.is_deleting)
        .flat_map(lines)
        .collect()
}

/// The command of the AWS CLI that deletes the object.
pub(super) fn removal(kind: &ObjectType, object: &ObjectId, region: &str) -> Option<String> {
    let command = match &kind.delete {
        Some(delete) => {
            let (service, operation) = delete.call.split_once(':')?;
            let service = COMMANDS
                .iter()
                .find(|(name, _)| *name == service)
                .map_or(service, |(_, own)| own);
            let params = shell_word(&kind.params(delete, &object.key).to_string());
            format!("{service} {} --cli-input-json {params}", kebab(operation))
        }
        None => format!(
            "cloudcontrol delete-resource --type-name {} --identifier {}",
            shell_word(kind.cloudformation_type()?),
            shell_word(&object.key.join("|"))
        ),
    };
    Some(format!("aws {command} --region {region}"))
}

pub(super) fn described(object: &ObjectId) -> String {
    object.region.as_ref().map_or_else(
        || object.to_string(),
        |region| format!("{object} in {region}"),
    )
}

pub(super) fn unproved(Entry { intent, made, .. }: &Entry) -> String {
    let ids = match made {
        Some((objects, others)) => objects
            .iter()
            .map(|it| it.key.join(" "))
            .chain(others.clone())
            .collect(),
        None => intent.names.clone(),
    };
    let when =
        humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + Duration::from_secs(intent.at));
    let verb = if made.is_some() {
        "made"
    } else {
        "may have made"
    };
    let ids = if ids.is_empty() {
        String::new()
    } else {
        format!(" ({})", ids.join(", "))
    };
    format!(
        "what {} {verb} in {} at {when}{ids}",
        intent.call, intent.region
    )
}
