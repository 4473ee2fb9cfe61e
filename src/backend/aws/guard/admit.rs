//! Whether a write may go through, and what it would make.

use std::sync::Arc;

use serde_json::json;

use super::state::{Admission, Guard};
use crate::api::{Call, Operation};
use crate::backend::aws::identity::Identity;
use crate::backend::aws::rules::{Effect, Reach, Reference, effect, kind_of, references};
use crate::backend::aws::tag;
use crate::catalog::{Creation, ObjectType, Read, Search, keys};
use crate::support::leaves;

/// Why a call may not go through.
pub(super) enum Refusal {
    /// It touches this object, which is not the case's.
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

pub(super) fn unless_listed(call: &Call, reason: &str) -> Refusal {
    Refusal::Other(format!(
        "{reason}; --allow-object {} lets it through",
        call.operation.call()
    ))
}

impl Guard {
    pub(super) async fn admission(
        &self,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let mut ways = Vec::new();
        for (kind, creation) in self.creations(call) {
            ways.push(self.way(call, kind, creation, identity).await?);
        }
        let is_listed = self.is_listed(&call.operation.call());
        let is_sound = |way: &Admission| {
            way.parent.is_some()
                || way.free.is_some()
                || way.search.is_some()
                || way.tagged.is_some()
        };
        if let Some(way) = ways
            .iter()
            .find(|way| is_sound(way))
            .or(ways.first().filter(|_| is_listed))
        {
            return self.claim(way.clone(), call, identity).await;
        }
        let reach = self.reach(call, None, &[], identity).await?;
        let mut admission = Self::named(&reach);
        if reach.is_contained {
            return Ok(admission);
        }
        let makes = matches!(
            effect(&*call.operation),
            Effect::Makes | Effect::Adds | Effect::Unknown
        );
        if is_listed || makes && reach.names.iter().any(|name| self.is_listed(name.text)) {
            admission.creates = effect(&*call.operation) == Effect::Makes;
            return Ok(admission);
        }
        Err(unless_listed(
            call,
            match () {
                () if !ways.is_empty() => {
                    "what it makes has no name or tag by which a sweep could find it after a crash"
                }
                () if makes || !reach.names.is_empty() => {
                    "no way to undo it is known, from the catalog or from a rehearsal"
                }
                () => "it names no object that this case made",
            },
        ))
    }

    pub(super) fn named(reach: &Reach<'_>) -> Admission {
        let pair = |it: &Reference<'_>| (it.kinds.clone(), it.text.to_owned());
        Admission {
            names: reach.names.iter().map(pair).collect(),
            parent: reach.parent.as_ref().map(pair),
            ..Admission::default()
        }
    }

    /// What the call would touch, which must all be the case's own or listed.
    pub(super) async fn reach<'a>(
        &self,
        call: &'a Call,
        kind: Option<&ObjectType>,
        key: &[String],
        identity: &Identity,
    ) -> Result<Reach<'a>, Refusal> {
        let delete = kind.and_then(|kind| self.delete_of(kind));
        let judge = || {
            Reach::of(
                call,
                delete.as_deref(),
                key,
                &self.ledger.lock().owned,
                &|text| self.is_listed(text),
            )
        };
        if judge().foreign.is_some() {
            self.note_companions(call, identity).await;
        }
        let reach = judge();
        reach
            .foreign
            .map_or(Ok(reach), |text| Err(Refusal::Foreign(text.into())))
    }

    /// The case owns what AWS has made together with its objects, and what came with that in turn.
    async fn note_companions(&self, call: &Call, identity: &Identity) {
        let reader = identity.reader(&call.region);
        let note = async |kind: &ObjectType, key: Vec<String>| {
            for fetch in kind
                .companions
                .iter()
                .filter(|it| it.request.call.starts_with(call.operation.service()))
            {
                let found = reader
                    .list(fetch, kind, &kind.id(key.clone(), &call.region))
                    .await
                    .unwrap_or_default();
                found
                    .iter()
                    .flat_map(leaves)
                    .for_each(|text| self.ledger.lock().owned.add_id(&call.signing_name, text));
            }
        };
        let live = self.ledger.lock().live.clone();
        for object in live.into_iter().filter(|it| it.region == call.region) {
            let Some(kind) = &object.admission.object_type else {
                continue;
            };
            note(kind, object.identifiers).await;
        }
        for named in references(call) {
            for kind in self
                .catalog
                .types()
                .filter(|kind| !kind.companions.is_empty())
            {
                let is_of_kind = self
                    .delete_of(kind)
                    .is_some_and(|delete| named.kinds.contains(&kind_of(&*delete)));
                if is_of_kind && self.ledger.lock().owned.has_id(named.text) {
                    note(kind, vec![named.text.into()]).await;
                }
            }
        }
    }

    pub(super) fn delete_of(&self, kind: &ObjectType) -> Option<Operation> {
        self.aws().api.operation(&kind.delete.as_ref()?.call).ok()
    }

    /// The entries that say how to delete what the call makes.
    pub(super) fn creations(&self, call: &Call) -> Vec<(&Arc<ObjectType>, &Creation)> {
        let name = call.operation.call();
        // An update or a delete makes an object only if it gives a name for one.
        let applies = |creation: &&Creation| {
            creation.call == name
                && (matches!(effect(&*call.operation), Effect::Makes | Effect::Adds)
                    || creation.foreseen.is_none()
                    || !keys(&creation.key, &json!({ "request": call.params })).is_empty())
        };
        let deletable = self
            .catalog
            .types()
            .filter(|kind| kind.delete.is_some() || matches!(kind.read, Read::Control(_)));
        deletable
            .filter_map(|kind| Some((kind, kind.created.iter().find(applies)?)))
            .collect()
    }

    /// How one entry would find the object again.
    async fn way(
        &self,
        call: &Call,
        kind: &Arc<ObjectType>,
        creation: &Creation,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let scope = json!({ "request": call.params, "account": identity.account(), "region": call.region, "partition": self.aws().partition });
        let mut foreseen = creation
            .foreseen
            .as_ref()
            .map(|parts| keys(parts, &scope))
            .unwrap_or_default();
        let reach = self
            .reach(call, Some(kind), &foreseen.concat(), identity)
            .await?;
        let mut way = Admission {
            creates: true,
            object_type: Some(kind.clone()),
            ..Self::named(&reach)
        };
        if matches!(kind.read, Read::Never) && way.parent.is_none() {
            return Ok(way);
        }
        way.free = foreseen
            .pop()
            .filter(|_| foreseen.is_empty())
            .map(|key| kind.id(key, &call.region));
        let tagging = kind.tagging.as_ref().filter(|_| {
            kind.created[0].call == creation.call && !matches!(kind.read, Read::Control(_))
        });
        way.tagged = tagging.map(|tagging| tag::added(&call.params, &tagging.add, self.run_tag()));
        // A listing proves something only if it goes by a name, or by another of the case's objects.
        let is_proof = |search: &Search| {
            kind.named
                || way.parent.is_some()
                || way.tagged.is_none()
                    && search
                        .marks
                        .iter()
                        .any(|mark| self.is_fresh(mark) || self.ledger.lock().owned.has_text(mark))
        };
        way.search = creation
            .found
            .as_ref()
            .and_then(|found| Search::new(found, &call.params))
            .filter(|it| way.free.is_none() && is_proof(it));
        Ok(way)
    }
}
