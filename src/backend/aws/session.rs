//! A run's connection to a real AWS account.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::identity::Aws;
use super::journal::Journal;
use crate::api::Api;

/// What the user lets a run do.
#[derive(Clone, Default)]
pub struct Permissions {
    pub accounts: Vec<String>,
    /// Names, ids, ARNs and calls, with globs, that may be changed although the run did not make them.
    pub objects: Vec<String>,
    pub max_objects: usize,
    /// The value of the run's tag. One is generated if this is `None`.
    pub tag: Option<String>,
    /// How long a sweep goes on trying to delete.
    pub patience: Duration,
}

pub struct AccountSession {
    pub aws: Arc<Aws>,
    pub journal: Journal,
    pub(super) permissions: Permissions,
    /// How many creates the guard has allowed in this run. `max_objects` limits the number.
    pub(super) created: AtomicUsize,
    /// A lock that keeps two cases from using the same fixed name, which is a name without a case's prefix. A case
    /// takes the lock before its first such create, and holds it until the case ends.
    pub(super) fixed_names: Arc<tokio::sync::Mutex<()>>,
    /// Set once the run may make no more writes. Each write holds a read lock, so setting this waits for writes in
    /// flight.
    pub(super) closed: tokio::sync::RwLock<bool>,
    /// The cases that are running, by their prefixes, and whether each is waiting for room under a quota.
    pub(super) cases: watch::Sender<HashMap<String, bool>>,
}

impl AccountSession {
    /// Connects to AWS, checks the account, and creates the run's journal.
    pub async fn begin(permissions: Permissions, api: Arc<dyn Api>) -> Result<Self> {
        let aws = Aws::connect(permissions.accounts.clone(), api).await?;
        let journal = Journal::create(&aws.account, permissions.tag.as_deref())?;
        Ok(Self::new(aws, journal, permissions))
    }

    pub(super) fn new(aws: Arc<Aws>, journal: Journal, permissions: Permissions) -> Self {
        Self {
            aws,
            journal,
            permissions,
            created: AtomicUsize::new(0),
            fixed_names: Arc::default(),
            closed: tokio::sync::RwLock::new(false),
            cases: watch::Sender::default(),
        }
    }
}
