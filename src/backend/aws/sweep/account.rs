//! An AWS account as a sweep sees it. Its objects are read and deleted by the calls of their catalog entries.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::find;
use crate::backend::aws::identity::{Aws, Identity};
use crate::backend::custody::{Entry, Journal, Obstacle, Scope, Sweep, SweptCloud};
use crate::backend::reader::Reader;
use crate::catalog::{self, ObjectType};
use crate::clock::Clock;
use crate::model::ObjectId;
use crate::support::{kebab, shell_word};

/// Parts of the text of an error that denies a delete.
const DENIALS: [&str; 4] = ["Denied", "Forbidden", "Unauthorized", "AuthorizationError"];

/// The services that have another name in the AWS CLI than in their model.
const COMMANDS: [(&str, &str); 3] = [
    ("s3", "s3api"),
    ("config", "configservice"),
    ("codedeploy", "deploy"),
];

pub struct SweptAccount(pub Arc<Aws>);

/// Finds what is left of all the writes of an account's journal.
pub async fn sweep_of_account(aws: &Arc<Aws>, journal: &Journal) -> Sweep {
    let account: Arc<dyn SweptCloud> = Arc::new(SweptAccount(aws.clone()));
    Sweep::within(&account, journal, Scope::All).await
}

/// Finds the objects that have the run's tag, by listing every taggable type in these regions. It needs no journal.
pub async fn sweep_of_tag(aws: &Arc<Aws>, run: &str, regions: &[String]) -> Result<Sweep> {
    let catalog = catalog::for_undoing(&catalog::built_in()?)?;
    let mut kinds: Vec<_> = catalog.types().collect();
    // Targets are deleted in reverse order, and an instance blocks the delete of its subnet. So instances must come
    // later in the list, as they would in a journal.
    kinds.sort_by_key(|kind| kind.holders.is_empty());
    let account = Arc::new(SweptAccount(aws.clone()));
    let mut sweep = Sweep::of(account.clone());
    let mut scanned = HashSet::new();
    for region in regions {
        for kind in &kinds {
            let Some(tagging) = &kind.tagging else {
                continue;
            };
            // IAM serves all regions from one. S3's names are global too, but a bucket answers only in its own region.
            let listing = &tagging.list.request;
            let (_, call) = aws
                .api
                .operation(&listing.call)?
                .request(region, &kind.params(listing, &[]))?;
            if !scanned.insert((&kind.name, call.region)) {
                continue;
            }
            // There is no journal, so a blank entry carries the type and the region.
            let mut entry = Entry {
                object_type: Some(Arc::clone(kind)),
                ..Entry::default()
            };
            entry.intent.region.clone_from(region);
            match find::tagged(&account.reader(&entry), kind, run).await {
                Ok(objects) => sweep.add_entry(entry, objects),
                Err(error) => sweep
                    .doubts
                    .push(format!("any {} in {region}: {error:#}", kind.name)),
            }
        }
    }
    Ok(sweep)
}

impl SweptAccount {
    /// A reader that has the role and the region of a write.
    fn reader(&self, entry: &Entry) -> Reader {
        let identity = Identity {
            aws: self.0.clone(),
            role: entry.intent.role.clone(),
        };
        identity.reader(&entry.intent.region)
    }

    async fn delete_and_read(
        &self,
        entry: &Entry,
        object: &ObjectId,
        is_only_watched: bool,
    ) -> Result<()> {
        let kind = type_of(entry)?;
        let reader = self.reader(entry);
        let delete = if is_only_watched {
            Ok(())
        } else {
            reader.delete(kind, object).await
        };
        // An object that no call can read counts as gone if its delete succeeded.
        if !entry.can_be_read() {
            return delete;
        }
        match (reader.fetch(kind, object).await, delete) {
            (Ok(None), _) => Ok(()),
            (_, Err(error)) | (Err(error), _) => Err(error),
            (Ok(Some(_)), Ok(())) => anyhow::bail!("it is still there after its delete"),
        }
    }
}

#[async_trait]
impl SweptCloud for SweptAccount {
    fn clock(&self) -> Arc<Clock> {
        self.0.clock.clone()
    }

    fn permitting_flag(&self) -> Vec<String> {
        vec!["--allow-account".into(), self.0.account.clone()]
    }

    fn deletes_parts_with_parent(&self) -> bool {
        true
    }

    fn can_find(&self, entry: &Entry) -> bool {
        entry.object_type.is_some()
    }

    async fn find(&self, entry: &Entry, run: &str) -> Result<Vec<ObjectId>> {
        find::objects(&self.reader(entry), entry, type_of(entry)?, run).await
    }

    /// A read may miss a new object through eventual consistency, until the lag of its type has passed.
    fn may_show_late(&self, entry: &Entry, round: u32) -> bool {
        let lag = type_of(entry).map_or(0, |kind| kind.lag.as_secs());
        self.0.rehearsal().is_none() && (round == 0 || self.0.now() < entry.intent.at + lag)
    }

    async fn remove(
        &self,
        entry: &Entry,
        object: &ObjectId,
        is_only_watched: bool,
    ) -> Result<(), Obstacle> {
        let removed = self.delete_and_read(entry, object, is_only_watched).await;
        removed.map_err(|error| {
            let reason = format!("{error:#}");
            Obstacle {
                is_lasting: DENIALS.iter().any(|word| reason.contains(word)),
                reason,
            }
        })
    }

    fn removal(&self, entry: &Entry, object: &ObjectId) -> Option<String> {
        cli_command(type_of(entry).ok()?, object, &entry.intent.region)
    }
}

fn type_of(entry: &Entry) -> Result<&ObjectType> {
    let kind = entry.object_type.as_deref();
    kind.context("the journal has no entry for its type")
}

/// The command of the AWS CLI that deletes the object. A type with no `delete` is deleted through Cloud Control. `None`
/// if it has no CloudFormation type either.
fn cli_command(kind: &ObjectType, object: &ObjectId, region: &str) -> Option<String> {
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
