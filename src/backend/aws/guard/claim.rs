//! Checks that a name is free before a create, since some creates take over an existing object of that name.
//!
//! To *claim* a name or a key is to check that no object has it, and then to record it as the case's. An `Admission` is
//! the guard's permission for one write. Its `free` is the object that the write would make, if the key is known
//! beforehand, and its `search` is a listing that would find the object. *Marks* are the texts that identify that
//! object. A name is *fresh* if it has the case's prefix or Terraform generated it during the case. Any other name is
//! *fixed*.

use std::time::Duration;

use super::admit::Refusal;
use super::names;
use super::state::{Admission, Guard};
use crate::api::Call;
use crate::backend::aws::identity::Identity;
use crate::backend::reader::Reader;
use crate::catalog::{ObjectType, Search};
use crate::model::ObjectId;

/// How long a case waits for another that uses fixed names. It is well within a step's default timeout.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(240);

impl Guard {
    /// Admits a create if the name of its object is free, and records that name as the case's. Refuses the create if
    /// the name is in use and not listed with `--allow-object`, if that cannot be read, or if the lock on fixed names
    /// cannot be had in time.
    pub(super) async fn claim(
        &self,
        mut admission: Admission,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        // A part of one of the case's own objects cannot be someone else's.
        if admission.parent.is_some() {
            return Ok(admission);
        }
        // With no catalog entry there is no read by which to check the name.
        let Some(kind) = admission.object_type.clone() else {
            return Ok(admission);
        };
        let marks = marks_of(&admission);
        admission.has_fixed_name = (kind.named || admission.free.is_some())
            && !marks.iter().any(|mark| self.is_fresh(mark));
        // No other case would choose a name that an engine generated, so such a name needs no lock.
        if admission.has_fixed_name && !marks.iter().any(|mark| names::looks_made_up(mark)) {
            self.lock_fixed_names().await?;
        }
        let reader = identity.reader(&call.region);
        // `taken` is someone else's object that already has the name, if there is one.
        let taken = match (&admission.free, &mut admission.search) {
            (Some(object), _) => self.claim_key(&kind, object, &reader).await,
            (None, Some(search)) => self.claim_by_listing(&kind, search, &reader).await,
            (None, None) => Ok(None),
        };
        let taken = taken.map_err(|error| {
            format!(
                "whether the name of the {} is free cannot be read: {error:#}",
                kind.name
            )
        })?;
        let Some(object) = taken else {
            return Ok(admission);
        };
        if object
            .key
            .iter()
            .chain(&marks)
            .any(|text| self.is_listed(text))
        {
            // The user allowed changes to this existing object. The admission records no create, so no sweep deletes
            // it.
            return Ok(Admission::default());
        }
        Err(format!("{object} is already there, and this case did not make it").into())
    }

    /// Takes the run's lock on fixed names, which are names that another case could use too. The case holds the lock
    /// until it ends. Fails if the lock is not free within `LONGEST_LOCK_WAIT`.
    async fn lock_fixed_names(&self) -> Result<(), String> {
        let lock = self
            .fixed_name_lock
            .get_or_init(|| self.account.fixed_names.clone().lock_owned());
        match tokio::time::timeout(LONGEST_LOCK_WAIT, lock).await {
            Ok(_) => Ok(()),
            Err(_) => Err("another case with a fixed name is still running".into()),
        }
    }

    /// Claims an object's key for the case, if no such object exists or the case claimed the key earlier. Returns
    /// `None` on success, and the object if it exists and is someone else's.
    async fn claim_key(
        &self,
        kind: &ObjectType,
        object: &ObjectId,
        reader: &Reader,
    ) -> anyhow::Result<Option<ObjectId>> {
        if self.has_claimed(object) {
            return Ok(None);
        }
        if reader.fetch(kind, object).await?.is_none() {
            self.ledger.lock().claimed.push(object.clone());
        }
        // Another of the case's calls may have claimed the key and made the object during the read.
        if self.has_claimed(object) {
            return Ok(None);
        }
        Ok(Some(object.clone()))
    }

    fn has_claimed(&self, object: &ObjectId) -> bool {
        self.ledger.lock().claimed.contains(object)
    }

    /// Runs the search before a create. For a type whose name the caller chooses, claims the name and returns `None`,
    /// or returns someone else's object that has the name. For other types, only records in `search.before` what
    /// existed already.
    async fn claim_by_listing(
        &self,
        kind: &ObjectType,
        search: &mut Search,
        reader: &Reader,
    ) -> anyhow::Result<Option<ObjectId>> {
        search.before = reader.search(search).await?;
        if !kind.named {
            return Ok(None);
        }
        for key in &search.before {
            if self.has_searched(search) {
                break;
            }
            // Some listings keep an object that has been deleted.
            let object = kind.id(key.clone(), &reader.region);
            let exists = reader.fetch(kind, &object).await?.is_some();
            // Another of the case's calls may have claimed the name and made the object during the read.
            if exists && !self.has_searched(search) {
                return Ok(Some(object));
            }
        }
        // A deleted object may come back under its old key, as an ECS cluster does.
        search.before.clear();
        self.ledger.lock().searched.push(search.clone());
        Ok(None)
    }

    /// Whether the case has already claimed a name through this same search.
    fn has_searched(&self, search: &Search) -> bool {
        self.ledger.lock().searched.iter().any(|earlier| {
            earlier.call == search.call
                && earlier.params == search.params
                && earlier.at == search.at
        })
    }
}

/// The texts that would identify a create's object: its names, the values that its search filters by, and its key.
fn marks_of(admission: &Admission) -> Vec<String> {
    let mut marks = admission.given_names();
    if let Some(search) = &admission.search {
        marks.extend_from_slice(&search.marks);
    }
    if let Some(object) = &admission.free {
        marks.extend_from_slice(&object.key);
    }
    marks
}
