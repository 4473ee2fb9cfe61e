//! One run's writes to one account or server: their journal, their limit, and the sweep that ends them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{RwLock, RwLockReadGuard};

use super::entry::Scope;
use super::journal::{Journal, Record};
use super::permissions::Permissions;
use super::sweep::Sweep;
use super::swept::SweptCloud;
use super::words;
use crate::support::path_argument;
use crate::support::shell_word;

pub struct Custody {
    pub journal: Journal,
    pub permissions: Permissions,
    cloud: Arc<dyn SweptCloud>,
    /// How many creates the guard has allowed in this run. `max_objects` limits the number.
    created: AtomicUsize,
    /// Set once the run may make no more writes. Each write holds a read lock, so setting this waits for writes in
    /// flight.
    closed: RwLock<bool>,
}

impl Custody {
    pub fn new(cloud: Arc<dyn SweptCloud>, journal: Journal, permissions: Permissions) -> Self {
        Self {
            journal,
            permissions,
            cloud,
            created: AtomicUsize::new(0),
            closed: RwLock::new(false),
        }
    }

    /// Counts one more create. The error is the reason to refuse it.
    pub fn count_create(&self) -> Result<(), String> {
        let limit = self.permissions.max_objects;
        if self.created.fetch_add(1, Ordering::SeqCst) >= limit {
            return Err(format!(
                "the run has reached its limit of {limit} objects; see --max-objects"
            ));
        }
        Ok(())
    }

    /// Keeps the run's last sweep waiting until the result is dropped, which must be after the write's outcome has been
    /// journalled. The error is the reason to refuse the write.
    pub async fn begin_write(&self) -> Result<RwLockReadGuard<'_, bool>, String> {
        let closed = self.closed.read().await;
        if *closed {
            return Err("the run is ending".into());
        }
        Ok(closed)
    }

    /// Spares a case's objects from the sweeps of this run.
    pub fn keep(&self, prefix: &str) {
        self.journal.note(Record::Kept {
            case: prefix.into(),
        });
    }

    /// Deletes a case's objects, and returns a line for each that is left. It tries for at most `patience`.
    pub async fn sweep_case(&self, prefix: &str, patience: Duration) -> Vec<String> {
        let patience = patience.min(self.permissions.patience);
        let sweep = Sweep::within(&self.cloud, &self.journal, Scope::Case(prefix)).await;
        let (_, left) = sweep.delete(Some(&self.journal), patience).await;
        left
    }

    /// Lets no more writes through, deletes what the run made except the objects of kept cases, and returns a line for
    /// each object that is left. Removes the journal if nothing is left.
    pub async fn sweep(&self) -> Result<Vec<String>> {
        *self.closed.write().await = true;
        let journal = &self.journal;
        let sweep = Sweep::within(&self.cloud, journal, Scope::NotKept).await;
        let (_, mut left) = sweep.delete(Some(journal), self.permissions.patience).await;
        let is_kept = |record: &Record| matches!(record, Record::Kept { .. });
        // Look again at the whole journal, so that the objects of kept cases are reported as left too.
        if journal.records().iter().any(is_kept) {
            let sweep = Sweep::within(&self.cloud, journal, Scope::All).await;
            left = [sweep.proved(), sweep.doubts].concat();
        }
        if left.is_empty() {
            journal.remove()?;
        }
        Ok(left)
    }

    /// Names what may be left, with no call to the cloud.
    pub fn unswept(&self) -> Vec<String> {
        words::unswept(&self.journal)
    }

    /// The command that sweeps the run later.
    pub fn command(&self) -> String {
        let mut words = vec!["stackquake".to_owned(), "sweep".into()];
        words.extend(self.cloud.permitting_flag());
        words.extend(["--yes".into(), path_argument(&self.journal.path)]);
        let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
        words.join(" ")
    }
}
