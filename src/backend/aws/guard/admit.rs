//! Whether a write may go through, and what it would make.
//!
//! An `Admission` is the guard's permission for one write. It says what the write will make, and how a sweep can find
//! that object if the response is lost. A `Reach` sorts the objects that a call refers to into new names, a parent, and
//! *foreign* objects, which the case did not make and the user has not listed. *Listed* means allowed with
//! `--allow-object`. To *claim* a name is to check that no object has it, and then to record it as the case's. The
//! guard's `ledger` is its record of what the case has made, and is not the run's ledger of trials.

use std::sync::Arc;

use serde_json::json;

use super::state::{Admission, Guard};
use crate::api::{Call, Operation};
use crate::backend::aws::identity::Identity;
use crate::backend::aws::rules::{Effect, Reach, effect, kind_of, references};
use crate::backend::aws::tag;
use crate::backend::reader::Reader;
use crate::catalog::{Creation, ObjectType, Read, Search, keys};
use crate::support::leaves;

/// Why a call may not go through.
pub(super) enum Refusal {
    /// The call touches this object, which is not the case's.
    Foreign(String),
    Other(String),
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Other(reason)
    }
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Foreign(text) => {
                format!("this case did not make `{text}`; --allow-object lets it be changed")
            }
            Refusal::Other(reason) => reason,
        }
    }
}

/// Builds a refusal that gives the reason, and tells the user which `--allow-object` would allow the call.
pub(super) fn unless_listed(call: &Call, reason: &str) -> Refusal {
    Refusal::Other(format!(
        "{reason}; --allow-object {} lets it through",
        call.operation.call()
    ))
}

impl Guard {
    /// Decides whether a write may be sent, and returns what it would make. A write is allowed if a sweep could undo
    /// it, if it touches only the case's own objects, or if the user listed it with `--allow-object`.
    pub(super) async fn admission(
        &self,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        // One possible admission for each catalog type that this call creates.
        let mut ways = Vec::new();
        for (kind, creation) in self.creations(call) {
            ways.push(
                self.admission_by_entry(call, kind, creation, identity)
                    .await?,
            );
        }
        let is_listed = self.is_listed(&call.operation.call());
        // Prefer a type whose object a sweep could find with no response to go by.
        if let Some(way) = ways.iter().find(|way| way.can_be_found()) {
            return self.claim(way.clone(), call, identity).await;
        }
        // No sweep could find the object after a crash, but the user allowed the call. Any of the types will do.
        if is_listed && let Some(way) = ways.first() {
            return self.claim(way.clone(), call, identity).await;
        }

        // No catalog entry admits the write, so it is judged with no object type (`None`) and no key (`&[]`).
        let reach = self.reach(call, None, &[], identity).await?;
        let mut admission = Admission::of_reach(&reach);
        // A contained write changes only objects that are the case's or listed, or makes parts of them.
        if reach.is_contained {
            return Ok(admission);
        }
        let effect = effect(&*call.operation);
        let gives_listed_name = reach.names.iter().any(|name| self.is_listed(name.text));
        if is_listed || (effect.may_make() && gives_listed_name) {
            admission.creates = effect == Effect::Makes;
            return Ok(admission);
        }
        let reason = if !ways.is_empty() {
            "what it makes has no name or tag by which a sweep could find it after a crash"
        } else if effect.may_make() || !reach.names.is_empty() {
            "no way to undo it is known, from the catalog or from a rehearsal"
        } else {
            "it names no object that this case made"
        };
        Err(unless_listed(call, reason))
    }

    /// Works out which objects the call would touch. Refuses the call if any of them was neither made by the case nor
    /// listed with `--allow-object`. `kind` and `key` are the type and the key of the object that the call creates.
    /// They are `None` and empty if unknown.
    pub(super) async fn reach<'a>(
        &self,
        call: &'a Call,
        kind: Option<&ObjectType>,
        key: &[String],
        identity: &Identity,
    ) -> Result<Reach<'a>, Refusal> {
        // An object that looks foreign may be one that AWS made together with an object of the case.
        if self.known_reach(call, kind, key).foreign.is_some() {
            self.note_companions(call, identity).await;
        }
        let reach = self.known_reach(call, kind, key);
        match reach.foreign {
            Some(text) => Err(Refusal::Foreign(text.into())),
            None => Ok(reach),
        }
    }

    /// What the call would touch, going by what the case is so far known to own.
    fn known_reach<'a>(
        &self,
        call: &'a Call,
        kind: Option<&ObjectType>,
        key: &[String],
    ) -> Reach<'a> {
        let delete = kind.and_then(|kind| self.delete_of(kind));
        let ledger = self.ledger.lock();
        let is_listed = |text: &str| self.is_listed(text);
        Reach::of(call, delete.as_deref(), key, &ledger.owned, &is_listed)
    }

    /// Adds companions to what the case owns. A companion is an object that AWS makes together with another, such as a
    /// VPC's default security group. Looks under the case's live objects in the call's region, and then under owned ids
    /// that the call names, since a companion may have companions too.
    async fn note_companions(&self, call: &Call, identity: &Identity) {
        let reader = identity.reader(&call.region);
        let live = self.ledger.lock().live.clone();
        for object in live {
            if object.region == call.region
                && let Some(kind) = &object.admission.object_type
            {
                self.own_companions(kind, object.identifiers, call, &reader)
                    .await;
            }
        }
        for reference in references(call) {
            for kind in self.catalog.types() {
                if kind.companions.is_empty() {
                    continue;
                }
                let is_of_kind = self
                    .delete_of(kind)
                    .is_some_and(|delete| reference.kinds.contains(&kind_of(&*delete)));
                if is_of_kind && self.ledger.lock().owned.has_id(reference.text) {
                    let key = vec![reference.text.into()];
                    self.own_companions(kind, key, call, &reader).await;
                }
            }
        }
    }

    /// Lists the companions that one object has in the call's service, and adds their ids to what the case owns.
    async fn own_companions(
        &self,
        kind: &ObjectType,
        key: Vec<String>,
        call: &Call,
        reader: &Reader,
    ) {
        let object = kind.id(key, &call.region);
        for listing in &kind.companions {
            if !listing.request.call.starts_with(call.operation.service()) {
                continue;
            }
            let found = reader
                .list(listing, kind, &object)
                .await
                .unwrap_or_default();
            for id in found.iter().flat_map(leaves) {
                self.ledger.lock().owned.add_id(&call.signing_name, id);
            }
        }
    }

    /// The operation that deletes objects of a type. `None` if the catalog gives none, or the API lacks it.
    pub(super) fn delete_of(&self, kind: &ObjectType) -> Option<Operation> {
        self.aws().api.operation(&kind.delete.as_ref()?.call).ok()
    }

    /// The deletable catalog types that this call creates, each with the `created` entry that matches the call.
    pub(super) fn creations(&self, call: &Call) -> Vec<(&Arc<ObjectType>, &Creation)> {
        let mut creations = Vec::new();
        for kind in self.catalog.types() {
            let can_be_deleted = kind.delete.is_some() || matches!(kind.read, Read::Control(_));
            if can_be_deleted
                && let Some(creation) = kind
                    .created
                    .iter()
                    .find(|creation| creates_by(call, creation))
            {
                creations.push((kind, creation));
            }
        }
        creations
    }

    /// Builds the admission of a create from one catalog entry. It records each way in which a sweep could find the
    /// object if the response were lost: a key known beforehand, the run's tag, or a listing.
    async fn admission_by_entry(
        &self,
        call: &Call,
        kind: &Arc<ObjectType>,
        creation: &Creation,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let foreseen = self.foreseen_keys(call, creation, identity);
        let reach = self
            .reach(call, Some(kind), &foreseen.concat(), identity)
            .await?;
        let mut admission = Admission {
            creates: true,
            object_type: Some(kind.clone()),
            ..Admission::of_reach(&reach)
        };
        // An object that cannot be read is swept only with a parent. With no parent, record no way to find it.
        if matches!(kind.read, Read::Never) && admission.parent.is_none() {
            return Ok(admission);
        }
        // `free` is the one object that the create will make. `claim` later checks that its key is not in use.
        if let [key] = &foreseen[..] {
            admission.free = Some(kind.id(key.clone(), &call.region));
        }
        // The entry's `tagging` describes the parameters of its first `created` call only.
        if let Some(tagging) = &kind.tagging
            && kind.created[0].call == creation.call
            && !matches!(kind.read, Read::Control(_))
        {
            admission.tagged = Some(tag::added(&call.params, &tagging.add, self.run_tag()));
        }
        if admission.free.is_none()
            && let Some(found) = &creation.found
            && let Some(search) = Search::new(found, &call.params)
            && self.is_proof(&search, kind, &admission)
        {
            admission.search = Some(search);
        }
        Ok(admission)
    }

    /// The keys of what a create would make, as far as they follow from its request. The list is empty if the entry has
    /// no `foreseen`, or the request lacks a part of the key.
    fn foreseen_keys(
        &self,
        call: &Call,
        creation: &Creation,
        identity: &Identity,
    ) -> Vec<Vec<String>> {
        let Some(parts) = &creation.foreseen else {
            return Vec::new();
        };
        let known = json!({
            "request": call.params,
            "account": identity.account(),
            "region": call.region,
            "partition": self.aws().partition,
        });
        keys(parts, &known)
    }

    /// Whether a new object that the search finds must be the case's. That holds if the type is found by a name that
    /// the caller chooses, or has a parent that the case made. It also holds if the object gets no run's tag, and the
    /// search filters by a value that only this case can have.
    fn is_proof(&self, search: &Search, kind: &ObjectType, admission: &Admission) -> bool {
        if kind.named || admission.parent.is_some() {
            return true;
        }
        let is_own = |mark: &String| self.is_fresh(mark) || self.ledger.lock().owned.has_text(mark);
        admission.tagged.is_none() && search.marks.iter().any(is_own)
    }
}

/// Whether a call makes an object in the way that an entry's `created` describes.
fn creates_by(call: &Call, creation: &Creation) -> bool {
    if creation.call != call.operation.call() {
        return false;
    }
    if matches!(effect(&*call.operation), Effect::Makes | Effect::Adds)
        || creation.foreseen.is_none()
    {
        return true;
    }
    // An update or a delete makes an object only if the request holds the new object's key.
    !keys(&creation.key, &json!({ "request": call.params })).is_empty()
}
