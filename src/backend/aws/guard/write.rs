//! A write's way to the account: admission, the journal, and then AWS.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use http::Request;
use serde_json::Value;

use super::admit::{Refusal, unless_listed};
use super::quota;
use super::state::{Admission, Guard};
use crate::api::aws::Keys;
use crate::api::{Call, Reply};
use crate::backend::aws::identity::Identity;
use crate::backend::aws::journal::Intent;
use crate::backend::aws::rules::Reach;
use crate::backend::aws::sweep::{self, Entry};
use crate::backend::aws::tag;
use crate::support::template;
use crate::vocabulary::verb_and_noun;

impl Guard {
    pub(super) async fn write(
        &self,
        request: Request<Bytes>,
        call: &Call,
        identity: &Identity,
        keys: &Keys,
    ) -> Result<Reply, String> {
        let role = self
            .ledger
            .lock()
            .home
            .get_or_insert(identity.role.clone())
            .clone();
        if (Identity {
            role,
            ..identity.clone()
        })
        .account()
            != identity.account()
        {
            return Err("a case may write to only one account".into());
        }
        let admitted = match call.operation.service() {
            "cloudcontrol" => self.controlled(call, identity).await,
            "cloudformation" if let Err(refusal) = self.vet_template(call) => Err(refusal),
            _ => self.admission(call, identity).await,
        };
        let unchecked = || {
            Self::named(&Reach::of(
                call,
                None,
                &[],
                &self.ledger.lock().owned,
                &|_| true,
            ))
        };
        let admission =
            admitted.or_else(|refusal| self.refuse(call, refusal).map(|()| unchecked()))?;
        let limit = self.account.permissions.max_objects;
        if admission.creates && self.account.created.fetch_add(1, Ordering::SeqCst) >= limit {
            return Err(format!(
                "the run has reached its limit of {limit} objects; see --max-objects"
            ));
        }
        loop {
            let reply = self
                .attempt(request.clone(), call, &admission, identity, keys)
                .await?;
            match reply.error().filter(|error| {
                admission.creates && admission.parent.is_none() && quota::is_reached(error)
            }) {
                Some(error) if self.aws().rehearsal().is_none() => self.await_room(error).await?,
                _ => return Ok(reply),
            }
        }
    }

    /// A rehearsal only notes a refusal, so that it goes on to show the others.
    pub(super) fn refuse(&self, call: &Call, refusal: Refusal) -> Result<(), String> {
        let Some((_, forecast)) = self.aws().rehearsal() else {
            return Err(refusal.into());
        };
        // The sandbox lacks the objects that the user has listed, and those in their places have other ids.
        if !matches!(refusal, Refusal::Foreign(_)) || self.account.permissions.objects.is_empty() {
            let (start, refused) = (
                format!("{}: ", call.operation.call()),
                &mut forecast.lock().refused,
            );
            if !refused.iter().any(|line| line.starts_with(&start)) {
                refused.insert(start + &String::from(refusal));
            }
        }
        Ok(())
    }

    async fn attempt(
        &self,
        request: Request<Bytes>,
        call: &Call,
        admission: &Admission,
        identity: &Identity,
        keys: &Keys,
    ) -> Result<Reply, String> {
        let closed = self.account.closed.read().await;
        if *closed {
            return Err("the run is ending".into());
        }
        let rewritten = admission
            .tagged
            .clone()
            .map(|params| (call.operation.call(), params))
            .or_else(|| self.keeping_tag(call));
        let encode = |(name, params): (String, Value)| {
            self.aws()
                .api
                .operation(&name)?
                .request(&call.region, &params)
                .map_err(anyhow::Error::new)
        };
        let rewritten = rewritten
            .map(encode)
            .transpose()
            .map_err(|error| format!("the run's tag cannot be added: {error:#}"))?;
        let intent = Intent {
            id: 0,
            at: self.aws().now(),
            case: self.prefix.clone(),
            call: call.operation.call(),
            region: call.region.clone(),
            role: identity.role.clone(),
            creates: admission.creates,
            type_name: admission.object_type.as_ref().map(|kind| kind.name.clone()),
            free: admission.free.clone(),
            names: admission
                .names
                .iter()
                .map(|(_, name)| name.clone())
                .collect(),
            tagged: admission.tagged.is_some(),
            search: admission.search.clone(),
            mark: admission.mark.clone(),
            is_part: admission.parent.is_some(),
            has_fixed_name: admission.has_fixed_name,
        };
        let id = self
            .account
            .journal
            .intend(intent.clone(), admission.object_type.as_deref())?;
        let reply = match &rewritten {
            Some((request, sent)) => self.aws().send(request.clone(), sent, keys).await,
            None => self.aws().send(request, call, keys).await,
        };
        self.note_outcome(id, call, admission, &reply);
        if admission.creates && reply.output().is_some() {
            self.forecast(intent, call, admission, identity).await;
        }
        // The caller may speak another of the service's protocols than the rewritten request did.
        Ok(match reply {
            Reply::Responded {
                output: Ok(output), ..
            } if rewritten.is_some() => Reply::success(call, output),
            Reply::Responded {
                output: Err(error), ..
            } if rewritten.is_some() => Reply::refusal(call, error),
            reply => reply,
        })
    }

    /// The call to send in the place of one that would replace or delete all of an object's tags, the run's included.
    fn keeping_tag(&self, call: &Call) -> Option<(String, Value)> {
        let (service, noun) = (call.operation.service(), call.operation.verb_and_noun().1);
        self.ledger
            .lock()
            .live
            .iter()
            .filter(|it| it.admission.tagged.is_some())
            .find_map(|object| {
                let kind = object.admission.object_type.as_ref()?;
                let set = kind.tagging.as_ref()?.set.as_ref()?;
                let name = set.call.strip_prefix(service)?.strip_prefix(':')?;
                let is_its_own = verb_and_noun(name).1 == noun
                    && object.identifiers.iter().all(|part| {
                        call.params
                            .as_object()
                            .is_some_and(|it| it.values().any(|value| value == part))
                    });
                let own = kind.params_with(set, &object.identifiers, &self.run_tag().into());
                is_its_own.then(|| {
                    (
                        set.call.clone(),
                        tag::added(&call.params, &template::literal(&own), ""),
                    )
                })
            })
    }

    /// In a rehearsal, notes what the write has made, and checks that a sweep would have found that with no answer.
    async fn forecast(
        &self,
        intent: Intent,
        call: &Call,
        admission: &Admission,
        identity: &Identity,
    ) {
        let Some((_, forecast)) = self.aws().rehearsal() else {
            return;
        };
        let what = admission.object_type.as_ref().map_or_else(
            || format!("what {} makes", intent.call),
            |kind| kind.name.clone(),
        );
        let names = if intent.names.is_empty() {
            String::new()
        } else {
            format!(" {}", intent.names.join(" "))
        };
        forecast
            .lock()
            .made
            .push(format!("{what}{names} in {}", intent.region));
        let Some(kind) = &admission.object_type else {
            return;
        };
        forecast.lock().note_type(kind, &*self.aws().api);
        if intent.is_part
            || call.operation.service() == "cloudcontrol"
            || self.is_listed(&intent.call)
        {
            return;
        }
        // The emulator's times of creation are not all real ones.
        let entry = Entry {
            intent: Intent {
                has_fixed_name: false,
                ..intent
            },
            ..Entry::default()
        };
        let found =
            sweep::objects(&identity.reader(&call.region), &entry, kind, self.run_tag()).await;
        if !found.is_ok_and(|objects| !objects.is_empty()) {
            let _ = self.refuse(
                call,
                unless_listed(
                    call,
                    "a sweep would not find what it makes, if its answer were lost",
                ),
            );
        }
    }
}
