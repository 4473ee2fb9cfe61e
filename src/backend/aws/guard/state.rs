//! What the guard knows about its case.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};
use wildmatch::WildMatch;

use super::names;
use crate::backend::aws::dummy_keys::IssuedKeys;
use crate::backend::aws::identity::{Aws, Role};
use crate::backend::aws::rules::Owned;
use crate::backend::aws::session::AccountSession;
use crate::catalog::{Catalog, ObjectType, Search};
use crate::model::ObjectId;

pub struct Guard {
    pub(super) account: Arc<AccountSession>,
    /// The types whose objects can be undone.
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
    pub(super) searched: Vec<Search>,
    /// The objects that the case's creates made, and did not take over.
    pub(super) made: Vec<ObjectId>,
    pub(super) live: Vec<LiveObject>,
    /// Cloud Control's creates, by their tokens.
    pub(super) accepted: HashMap<String, (u64, Admission)>,
    /// Where the case's first write went. The harness reads there, and no write may go elsewhere.
    pub(super) home: Option<Option<Role>>,
}

/// An object that a write made, and that has not been deleted since.
#[derive(Clone)]
pub(super) struct LiveObject {
    pub(super) write: u64,
    pub(super) admission: Admission,
    pub(super) region: String,
    /// The kind of object that the write is named for.
    pub(super) kind: String,
    /// The names or ids by which a delete would refer to the object.
    pub(super) identifiers: Vec<String>,
}

/// What a write is to make, and how that is found if no answer comes.
#[derive(Clone, Default)]
pub(super) struct Admission {
    pub creates: bool,
    pub object_type: Option<Arc<ObjectType>>,
    /// The names that it gives, each with the kinds that it may be of.
    pub names: Vec<(Vec<String>, String)>,
    /// The same for the case's own object of which it makes a part.
    pub parent: Option<(Vec<String>, String)>,
    pub free: Option<ObjectId>,
    pub search: Option<Search>,
    pub mark: Option<String>,
    pub has_fixed_name: bool,
    /// The parameters with the run's tag in them.
    pub tagged: Option<serde_json::Value>,
}

impl Guard {
    pub fn new(account: Arc<AccountSession>, catalog: Catalog, prefix: &str) -> Self {
        let (issued, ledger, fixed_name_lock) = Default::default();
        let (prefix, started) = (prefix.to_owned(), SystemTime::now());
        account
            .cases
            .send_modify(|cases| _ = cases.insert(prefix.clone(), false));
        Self {
            account,
            catalog,
            prefix,
            started,
            issued,
            ledger,
            fixed_name_lock,
        }
    }

    pub fn aws(&self) -> &Aws {
        &self.account.aws
    }

    pub(super) fn is_listed(&self, text: &str) -> bool {
        self.account
            .permissions
            .objects
            .iter()
            .any(|pattern| WildMatch::new(pattern).matches(text))
    }

    /// Whether the name is so new that no object from before the case can have it.
    pub(super) fn is_fresh(&self, name: &str) -> bool {
        name.contains(&self.prefix) || names::is_made_up_since(name, self.started)
    }

    pub(super) fn run_tag(&self) -> &str {
        &self.account.journal.header.tag
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.account
            .cases
            .send_modify(|cases| _ = cases.remove(&self.prefix));
    }
}
