//! What the guard knows about its case.
//!
//! The `Ledger` here is the record of what the case has made, and is not the run's ledger of trials. A *kind* is the
//! normalised noun for a type of object, such as `role`. A *fixed* name is one that another case could use too. A
//! `Reach` sorts the objects that a write refers to into new names, a parent, and objects that are not the case's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use super::names;
use crate::backend::aws::dummy_keys::IssuedKeys;
use crate::backend::aws::identity::Aws;
use crate::backend::aws::rules::{Owned, Reach, Reference};
use crate::backend::aws::session::AccountSession;
use crate::backend::custody::Role;
use crate::catalog::{Catalog, ObjectType, Search};
use crate::model::ObjectId;

/// The filter on one case's calls to a real account.
pub struct Guard {
    pub(super) account: Arc<AccountSession>,
    /// The types whose objects can be undone.
    pub(super) catalog: Catalog,
    /// The prefix of the case's names, which also identifies the case in the journal.
    pub(super) prefix: String,
    pub(super) started: SystemTime,
    pub(super) issued: IssuedKeys,
    pub(super) ledger: Mutex<Ledger>,
    /// The case's hold on `AccountSession::fixed_names`, once the case has used a fixed name.
    pub(super) fixed_name_lock: OnceCell<OwnedMutexGuard<()>>,
}

/// What the case has made so far.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) owned: Owned,
    /// The objects whose names were free before the case first asked for them.
    pub(super) claimed: Vec<ObjectId>,
    /// The listings by name that found nothing before the case first used that name.
    pub(super) searched: Vec<Search>,
    /// The objects that the case's creates made, and did not take over.
    pub(super) made: Vec<ObjectId>,
    pub(super) live: Vec<LiveObject>,
    /// Cloud Control's unfinished creates by request token, each with its id in the journal and its admission.
    pub(super) accepted: HashMap<String, (u64, Admission)>,
    /// The role of the case's first write: `None` before any write, and `Some(None)` for the user's own account. The
    /// harness reads as this role, and no write may go to another account.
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

/// What an allowed write will make, and how a sweep can find that object if the response is lost.
#[derive(Clone, Default)]
pub(super) struct Admission {
    pub creates: bool,
    pub object_type: Option<Arc<ObjectType>>,
    /// The names that the write gives.
    pub names: Vec<Name>,
    /// The case's own object of which the write makes a part.
    pub parent: Option<Name>,
    /// The object that the write would make, if its key is known beforehand.
    pub free: Option<ObjectId>,
    /// The listing that finds the object.
    pub search: Option<Search>,
    /// For Cloud Control, a text that only the case's objects have among their properties.
    pub mark: Option<String>,
    /// The object is identified only by a name that anybody could have chosen.
    pub has_fixed_name: bool,
    /// The parameters with the run's tag in them.
    pub tagged: Option<serde_json::Value>,
}

/// The name or the id of an object, with the kinds that the object may be of.
#[derive(Clone)]
pub(super) struct Name {
    pub kinds: Vec<String>,
    pub text: String,
}

impl Name {
    fn of(reference: &Reference<'_>) -> Self {
        Self {
            kinds: reference.kinds.clone(),
            text: reference.text.to_owned(),
        }
    }
}

impl Admission {
    /// An admission that has only the names and the parent which a write's parameters give.
    pub fn of_reach(reach: &Reach<'_>) -> Self {
        Self {
            names: reach.names.iter().map(Name::of).collect(),
            parent: reach.parent.as_ref().map(Name::of),
            ..Self::default()
        }
    }

    pub fn given_names(&self) -> Vec<String> {
        self.names.iter().map(|name| name.text.clone()).collect()
    }

    /// Whether a sweep could find the object with no response to go by, or would delete it with its parent.
    pub fn can_be_found(&self) -> bool {
        self.parent.is_some()
            || self.free.is_some()
            || self.search.is_some()
            || self.tagged.is_some()
    }
}

impl Guard {
    pub fn new(account: Arc<AccountSession>, catalog: Catalog, prefix: &str) -> Self {
        account.cases.send_modify(|cases| {
            cases.insert(prefix.to_owned(), false);
        });
        Self {
            account,
            catalog,
            prefix: prefix.to_owned(),
            started: SystemTime::now(),
            issued: IssuedKeys::default(),
            ledger: Mutex::default(),
            fixed_name_lock: OnceCell::new(),
        }
    }

    /// Takes the case off the list of those that are running.
    pub(super) fn leave_session(&self) {
        self.account.cases.send_modify(|cases| {
            cases.remove(&self.prefix);
        });
    }

    pub fn aws(&self) -> &Aws {
        &self.account.aws
    }

    /// Whether the user has let this name, id, ARN or call through with `--allow-object`.
    pub(super) fn is_listed(&self, text: &str) -> bool {
        self.account.custody.permissions.lists(text)
    }

    /// Whether the name is so new that no object from before the case can have it.
    pub(super) fn is_fresh(&self, name: &str) -> bool {
        name.contains(&self.prefix) || names::is_made_up_since(name, self.started)
    }

    pub(super) fn run_tag(&self) -> &str {
        &self.account.custody.journal.header.tag
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.leave_session();
    }
}
