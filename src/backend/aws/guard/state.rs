//! What the guard knows about its case.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use crate::backend::aws::dummy_keys::IssuedKeys;
use crate::backend::aws::identity::{Aws, Role};
use crate::backend::aws::owned::Owned;
use crate::backend::aws::session::AccountSession;
use crate::catalog::{Catalog, ObjectType};
use crate::model::ObjectId;

pub struct Guard {
    pub(super) account: Arc<AccountSession>,
    pub(super) catalog: Catalog,
    /// The prefix of the case's names, which also identifies the case in the journal.
    pub(super) prefix: String,
    pub(super) started: SystemTime,
    pub(super) issued: IssuedKeys,
    pub(super) ledger: Mutex<Ledger>,
    pub(super) fixed_name_lock: OnceCell<OwnedMutexGuard<()>>,
}

/// What the case has made so far.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) owned: Owned,
    /// The objects whose names were free before the case first asked for them.
    pub(super) claimed: Vec<ObjectId>,
    /// The objects that the case's creates made, and did not take over.
    pub(super) made: Vec<ObjectId>,
    pub(super) live: Vec<LiveObject>,
    /// Cloud Control's creates, by their tokens.
    pub(super) accepted: HashMap<String, u64>,
    /// Where the case's first write went. The harness reads there, and no write may go elsewhere.
    pub(super) home: Option<Option<Role>>,
}

/// An object that a write made, and that has not been deleted since.
pub(super) struct LiveObject {
    pub(super) write: u64,
    pub(super) object_type: Option<Arc<ObjectType>>,
    pub(super) region: String,
    /// The names or ids by which a delete would refer to the object.
    pub(super) identifiers: Vec<String>,
}

impl Guard {
    pub fn new(account: Arc<AccountSession>, catalog: Catalog, prefix: &str) -> Self {
        let (issued, ledger, fixed_name_lock) = Default::default();
        let (prefix, started) = (prefix.to_owned(), SystemTime::now());
        Self { account, catalog, prefix, started, issued, ledger, fixed_name_lock }
    }

    pub fn aws(&self) -> &Aws {
        &self.account.aws
    }
}
