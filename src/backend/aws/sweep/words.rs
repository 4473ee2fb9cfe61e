//! Describes, for the user, the objects that are left in an account.
//!
//! An `Entry` is one write with all that the journal says of it. Its `made` is what the response named, and
//! `intent.free` is the object that the write was expected to make.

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
    let mut lines = Vec::new();
    for entry in entry::open(journal.records(), Scope::All) {
        if entry.is_deleting {
            continue;
        }
        match (&entry.made, &entry.intent.free) {
            (Some(made), _) if !made.objects.is_empty() => {
                lines.extend(made.objects.iter().map(described))
            }
            (None, Some(object)) => lines.push(described(object)),
            _ => lines.push(unproved(&entry)),
        }
    }
    lines
}

/// The command of the AWS CLI that deletes the object. A type with no `delete` is deleted through Cloud Control. `None`
/// if it has no CloudFormation type either.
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

/// An object's type and key, with its region if it has one.
pub(super) fn described(object: &ObjectId) -> String {
    match &object.region {
        Some(region) => format!("{object} in {region}"),
        None => object.to_string(),
    }
}

/// Describes a write by its call, region, time and any known ids. This is for a write whose objects cannot be read, or
/// proved to be the run's.
pub(super) fn unproved(Entry { intent, made, .. }: &Entry) -> String {
    let (verb, ids) = match made {
        Some(made) => {
            let keys = made.objects.iter().map(|object| object.key.join(" "));
            ("made", keys.chain(made.others.clone()).collect())
        }
        None => ("may have made", intent.names.clone()),
    };
    let time = std::time::UNIX_EPOCH + Duration::from_secs(intent.at);
    let time = humantime::format_rfc3339_seconds(time);
    let line = format!("what {} {verb} in {} at {time}", intent.call, intent.region);
    if ids.is_empty() {
        line
    } else {
        format!("{line} ({})", ids.join(", "))
    }
}
