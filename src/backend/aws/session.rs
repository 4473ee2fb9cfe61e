//! A run's connection to a real AWS account.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;

use super::identity::Aws;
use super::sweep::SweptAccount;
use crate::api::Api;
use crate::backend::custody::{Custody, Journal, Permissions};

pub struct AccountSession {
    pub aws: Arc<Aws>,
    pub(super) custody: Arc<Custody>,
    /// A lock that keeps two cases from using the same fixed name, which is a name without a case's prefix. A case
    /// takes the lock before its first such create, and holds it until the case ends.
    pub(super) fixed_names: Arc<tokio::sync::Mutex<()>>,
    /// The cases that are running, by their prefixes, and whether each is waiting for room under a quota.
    pub(super) cases: watch::Sender<HashMap<String, bool>>,
}

impl AccountSession {
    /// Connects to AWS, checks the account, and creates the run's journal.
    pub async fn begin(permissions: Permissions, api: Arc<dyn Api>) -> Result<Self> {
        let aws = Aws::connect(permissions.accounts.clone(), api).await?;
        let journal = Journal::create(&aws.account, permissions.tag.as_deref(), None)?;
        Ok(Self::new(aws, journal, permissions))
    }

    pub(super) fn new(aws: Arc<Aws>, journal: Journal, permissions: Permissions) -> Self {
        let account = Arc::new(SweptAccount(aws.clone()));
        Self {
            aws,
            custody: Custody::new(account, journal, permissions).into(),
            fixed_names: Arc::default(),
            cases: watch::Sender::default(),
        }
    }
}
