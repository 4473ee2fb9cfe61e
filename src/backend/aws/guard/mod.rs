//! One case's calls to a real account. A write goes through only if it touches nothing but the case's own
//! objects, and only once the journal has it.

mod admit;
mod delegated;
mod names;
mod outcome;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use bytes::Bytes;
use http::Request;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use self::outcome::Standing;
use super::identity::{Aws, Identity, Role};
use super::journal::{Intent, Record};
use super::owned::Owned;
use super::swap::{self, Issued};
use super::{Caller, Visit, tag};
use crate::api::Reply;
use crate::api::aws::{Call, Keys};
use crate::catalog::Catalog;
use crate::model::ObjectId;

pub struct Guard {
    visit: Arc<Visit>,
    catalog: Catalog,
    /// Also the case's name in the journal.
    prefix: String,
    started: SystemTime,
    issued: Issued,
    known: Mutex<Known>,
    turn: OnceCell<OwnedMutexGuard<()>>,
}

#[derive(Default)]
struct Known {
    owned: Owned,
    /// The objects whose names were free before the case first asked for them.
    claimed: Vec<ObjectId>,
    /// The objects that the case's creates made, and did not take over.
    made: Vec<ObjectId>,
    standing: Vec<Standing>,
    /// Cloud Control's creates, by their tokens.
    accepted: HashMap<String, u64>,
    /// Where the case's first write went. The harness reads there, and no write may go elsewhere.
    home: Option<Option<Role>>,
}

impl Guard {
    pub fn new(visit: Arc<Visit>, catalog: Catalog, prefix: &str) -> Self {
        let (issued, known, turn) = Default::default();
        Self { visit, catalog, prefix: prefix.to_owned(), started: SystemTime::now(), issued, known, turn }
    }

    pub fn aws(&self) -> &Aws {
        &self.visit.aws
    }

    pub fn has_made(&self, object: &ObjectId) -> bool {
        self.known.lock().made.contains(object)
    }

    /// Spares the case's objects from the run's own sweep.
    pub fn keep(&self) {
        self.visit.journal.note(Record::Kept { case: self.prefix.clone() });
    }

    pub async fn send(&self, request: Request<Bytes>, call: &Call, caller: Caller) -> Reply {
        self.pass(request, call, caller).await.unwrap_or_else(Reply::Forbidden)
    }

    async fn pass(&self, request: Request<Bytes>, call: &Call, caller: Caller) -> Result<Reply, String> {
        let session = if caller == Caller::Child { self.issued.signer(&request)? } else { None };
        let role = match caller {
            Caller::Child => session.as_ref().and_then(|session| session.role.clone()),
            Caller::Harness => self.known.lock().home.clone().flatten(),
        };
        let identity = Identity { aws: self.visit.aws.clone(), role };
        let keys = match session {
            Some(session) => session.keys,
            None => identity.keys().await.map_err(|error| format!("{error:#}"))?,
        };
        if swap::is_unswappable(call) {
            return Err("its answer is a credential, and no child may hold one".into());
        }
        let assumed = self.assumed(call, &identity).await?;
        let reply = match call.operation.is_read() {
            true => self.aws().send(request, call, &keys).await,
            false => self.write(request, call, &identity, &keys).await?,
        };
        reply.output().inspect(|answer| self.note_progress(call, &answer["ProgressEvent"]));
        Ok(self.issued.swap(tag::hidden(reply, call), call, assumed))
    }

    /// Whose the keys in the call's answer would be. Another account is checked as the user's own was.
    async fn assumed(&self, call: &Call, caller: &Identity) -> Result<Option<Role>, String> {
        if !call.operation.call().starts_with("sts:Assume") {
            return Ok(caller.role.clone());
        }
        let arn = call.params["RoleArn"].as_str().ok_or("only a role may be assumed")?.to_owned();
        let role = Role { arn, external_id: call.params["ExternalId"].as_str().map(str::to_owned) };
        let other = Identity { aws: caller.aws.clone(), role: Some(role) };
        match other.account() {
            account if account == self.aws().account => Ok(None),
            account if !self.aws().allows(account) => {
                Err(format!("the role is in account {account}, which is not allowed"))
            }
            _ => other.keys().await.map(|_| other.role.clone()).map_err(|error| format!("{error:#}")),
        }
    }

    async fn write(
        &self,
        mut request: Request<Bytes>,
        call: &Call,
        identity: &Identity,
        keys: &Keys,
    ) -> Result<Reply, String> {
        let home = Identity {
            role: self.known.lock().home.get_or_insert(identity.role.clone()).clone(),
            ..identity.clone()
        };
        if home.account() != identity.account() {
            return Err("a case may write to only one account".into());
        }
        let plan = self.plan(call, identity).await?;
        let closed = self.visit.closed.read().await;
        if *closed {
            return Err("the run is ending".into());
        }
        let most = self.visit.permissions.max_objects;
        if plan.creates && self.visit.created.fetch_add(1, Ordering::SeqCst) >= most {
            return Err(format!("the run has reached its limit of {most} objects; see --max-objects"));
        }
        let own = plan
            .object_type
            .as_deref()
            .filter(|own| own.created.first().is_some_and(|first| first.call == call.operation.call()));
        let tagging = own.and_then(|own| own.tagging.as_ref()).filter(|_| !plan.takes_over);
        let tagged = tagging.and_then(|tagging| {
            call.operation
                .request(&call.region, &tag::added(&call.params, tagging, &self.visit.journal.header.tag))
                .ok()
        });
        let intent = Intent {
            case: self.prefix.clone(),
            call: call.operation.call(),
            region: call.region.clone(),
            role: identity.role.clone(),
            creates: plan.creates,
            type_name: plan.object_type.as_ref().map(|own| own.name.clone()),
            free: plan.free.clone(),
            names: plan.names.clone(),
            tagged: tagged.is_some(),
            ..Intent::default()
        };
        let id = self.visit.journal.intend(intent, plan.object_type.as_deref())?;
        let mut sent = call;
        if let Some((rewritten, as_sent)) = &tagged {
            (request, sent) = (rewritten.clone(), as_sent);
        }
        let reply = self.aws().send(request, sent, keys).await;
        self.note_outcome(id, call, &plan, &reply);
        // The caller may speak another of the service's protocols than the rewritten request did.
        Ok(match reply {
            Reply::Answered { answer: Ok(answer), .. } if tagged.is_some() => Reply::success(call, answer),
            Reply::Answered { answer: Err(error), .. } if tagged.is_some() => Reply::refusal(call, error),
            reply => reply,
        })
    }
}
