//! What a run needs from a cloud, whichever cloud it is.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use async_trait::async_trait;

use super::account::Account;
use super::custody::Custody;
use super::lag::Lag;
use serde_json::Value;

use crate::api::Operation;
use crate::catalog::Catalog;
use crate::clock::Clock;

/// What a back end needs to know about a case.
#[derive(Default)]
pub struct CaseSettings {
    /// The start of every name that the case gives to an object.
    pub prefix: String,
    pub catalog: Catalog,
    /// The entries by which a real account undoes writes.
    pub undo: Catalog,
    pub lag: Arc<Lag>,
    pub clock: Arc<Clock>,
    /// With this, the local sandbox responds to the case as it does to every other case with the same seed.
    pub seed: Option<Seed>,
}

/// What a repeatable account starts from.
#[derive(Clone)]
pub struct Seed {
    /// The account's id, from which every made-up value follows.
    pub account: String,
    /// The account's time before its first write.
    pub start: SystemTime,
}

pub fn random_account_id() -> String {
    rand::random_range(100_000_000_000u64..1_000_000_000_000).to_string()
}

/// The status that a provider waits for a read to show, after a write.
#[derive(Clone, Debug, PartialEq)]
pub struct AwaitedStatus {
    pub write: String,
    pub read: String,
    /// The path to the status in the read's response, without the indexes of lists.
    pub member: Vec<String>,
    /// The status that the read showed.
    pub given: String,
    /// The status that the waiter wanted.
    pub status: String,
}

impl AwaitedStatus {
    pub fn is_for_same_calls(&self, other: &Self) -> bool {
        self.write == other.write && self.read == other.read
    }
}

impl fmt::Display for AwaitedStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            write,
            read,
            status,
            ..
        } = self;
        write!(
            formatter,
            "{read} shows the status `{status}` after {write}"
        )
    }
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// Installs what the back end needs. This comes before the first case that uses it.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// Gives a case a part of the cloud that no other case can see or change.
    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>>;

    /// Whether the cloud's timers follow the case's clock, so that the case may run in virtual time.
    fn follows_case_clock(&self) -> bool {
        false
    }

    /// Asks a cloud that makes statuses up to give this one from now on. Returns whether it will.
    fn learn_status(&self, _awaited: AwaitedStatus) -> bool {
        false
    }

    /// Whether the cloud now responds otherwise than it would at the start of another run.
    fn has_learnt_statuses(&self) -> bool {
        false
    }

    /// The value that the cloud is documented to give a setting of the object that `create` makes, if the call leaves the
    /// setting out. `member` is the setting's path in a response.
    fn documented_default(&self, _create: &Operation, _member: &[String]) -> Option<Value> {
        None
    }

    /// The run's writes, which must be swept at its end, for a cloud whose objects outlive the run.
    fn custody(&self) -> Option<Arc<Custody>> {
        None
    }
}
