//! Sees that a name is free before a create, since some creates take over the object that has it.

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
    pub(super) async fn claim(
        &self,
        mut way: Admission,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let Some(kind) = way.object_type.clone().filter(|_| way.parent.is_none()) else {
            return Ok(way);
        };
        let marks = way
            .search
            .iter()
            .flat_map(|search| &search.marks)
            .chain(way.free.iter().flat_map(|object| &object.key));
        let marks: Vec<_> = way
            .names
            .iter()
            .map(|(_, name)| name)
            .chain(marks)
            .cloned()
            .collect();
        way.has_fixed_name =
            (kind.named || way.free.is_some()) && !marks.iter().any(|mark| self.is_fresh(mark));
        if way.has_fixed_name && !marks.iter().any(|mark| names::looks_made_up(mark)) {
            let lock = self
                .fixed_name_lock
                .get_or_init(|| self.account.fixed_names.clone().lock_owned());
            let locked = tokio::time::timeout(LONGEST_LOCK_WAIT, lock).await;
            locked.map_err(|_| "another case with a fixed name is still running".to_owned())?;
        }
        let reader = identity.reader(&call.region);
        let taken = match (&way.free, &mut way.search) {
            (Some(object), _) => self.holder_of(&kind, object, &reader).await,
            (None, Some(search)) => self.first_found(&kind, search, &reader).await,
            (None, None) => Ok(None),
        };
        match taken.map_err(|error| {
            format!(
                "whether the name of the {} is free cannot be read: {error:#}",
                kind.name
            )
        })? {
            None => Ok(way),
            // The user lets it be changed. It stays theirs, so no sweep deletes it.
            Some(object)
                if object
                    .key
                    .iter()
                    .chain(&marks)
                    .any(|part| self.is_listed(part)) =>
            {
                Ok(Admission::default())
            }
            Some(object) => {
                Err(format!("{object} is already there, and this case did not make it").into())
            }
        }
    }

    /// Another's object with this key. The name is the case's if it is free now, or was when the case first asked.
    async fn holder_of(
        &self,
        kind: &ObjectType,
        object: &ObjectId,
        reader: &Reader,
    ) -> anyhow::Result<Option<ObjectId>> {
        let is_claimed = || self.ledger.lock().claimed.contains(object);
        if !is_claimed() && reader.fetch(kind, object).await?.is_none() {
            self.ledger.lock().claimed.push(object.clone());
        }
        Ok((!is_claimed()).then(|| object.clone()))
    }

    /// The same for a listing by name. Any other listing only notes what was there before.
    async fn first_found(
        &self,
        kind: &ObjectType,
        search: &mut Search,
        reader: &Reader,
    ) -> anyhow::Result<Option<ObjectId>> {
        let is_claimed = |search: &Search| {
            self.ledger.lock().searched.iter().any(|it| {
                (&it.call, &it.params, &it.at) == (&search.call, &search.params, &search.at)
            })
        };
        search.before = reader.search(search).await?;
        for key in search.before.iter().filter(|_| kind.named) {
            // Some listings keep an object that has been deleted.
            let object = kind.id(key.clone(), &reader.region);
            if !is_claimed(search)
                && reader.fetch(kind, &object).await?.is_some()
                && !is_claimed(search)
            {
                return Ok(Some(object));
            }
        }
        if kind.named {
            // A deleted object may come back under its old key, as an ECS cluster does.
            search.before.clear();
            self.ledger.lock().searched.push(search.clone());
        }
        Ok(None)
    }
}
