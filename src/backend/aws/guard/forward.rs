//! A call's way through the guard to the account.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use bytes::Bytes;
use http::Request;

use super::state::Guard;
use crate::api::aws::Keys;
use crate::api::{Call, Reply};
use crate::backend::account::{Caller, Forwarded, Upstream};
use crate::backend::aws::identity::{Identity, Role, UNNAMED_CALL};
use crate::backend::aws::journal::{Intent, Record};
use crate::backend::aws::{dummy_keys, tag};
use crate::catalog::ObjectType;
use crate::model::ObjectId;

#[async_trait]
impl Upstream for Guard {
    async fn forward(&self, request: Request<Bytes>, call: Option<&Call>, caller: Caller) -> Forwarded {
        let Some(call) = call else { return (Reply::Forbidden(UNNAMED_CALL.into()), None) };
        (self.pass(request, call, caller).await.unwrap_or_else(Reply::Forbidden), None)
    }

    /// A create may have taken over an object that the user listed, which may be changed but not swept.
    fn may_delete(&self, object: &ObjectId) -> bool {
        self.ledger.lock().made.contains(object)
    }

    fn keep_objects(&self) {
        self.account.journal.note(Record::Kept { case: self.prefix.clone() });
    }
}

impl Guard {
    async fn pass(&self, request: Request<Bytes>, call: &Call, caller: Caller) -> Result<Reply, String> {
        let session = if caller == Caller::Child { self.issued.signer(&request)? } else { None };
        let role = match caller {
            Caller::Child => session.as_ref().and_then(|session| session.role.clone()),
            Caller::Harness => self.ledger.lock().home.clone().flatten(),
        };
        let identity = Identity { aws: self.account.aws.clone(), role };
        let keys = match session {
            Some(session) => session.keys,
            None => identity.keys().await.map_err(|error| format!("{error:#}"))?,
        };
        if dummy_keys::returns_bare_credential(call) {
            return Err("its answer is a credential, and no child may hold one".into());
        }
        let assumed_role = self.assumed_role(call, &identity).await?;
        let reply = match call.operation.is_read() {
            true => self.aws().send(request, call, &keys).await,
            false => self.write(request, call, &identity, &keys).await?,
        };
        reply.output().inspect(|output| self.note_progress(call, &output["ProgressEvent"]));
        Ok(self.issued.hide(tag::hidden(reply, call), call, assumed_role))
    }

    /// The role that keys in the response would belong to. Another account is checked as the user's own was.
    async fn assumed_role(&self, call: &Call, caller: &Identity) -> Result<Option<Role>, String> {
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
        let role = self.ledger.lock().home.get_or_insert(identity.role.clone()).clone();
        let home = Identity { role, ..identity.clone() };
        if home.account() != identity.account() {
            return Err("a case may write to only one account".into());
        }
        let admission = self.admission(call, identity).await?;
        let closed = self.account.closed.read().await;
        if *closed {
            return Err("the run is ending".into());
        }
        let limit = self.account.permissions.max_objects;
        if admission.creates && self.account.created.fetch_add(1, Ordering::SeqCst) >= limit {
            return Err(format!("the run has reached its limit of {limit} objects; see --max-objects"));
        }
        let is_first_creation = |kind: &&ObjectType| {
            kind.created.first().is_some_and(|first| first.call == call.operation.call())
        };
        let kind =
            admission.object_type.as_deref().filter(is_first_creation).filter(|_| !admission.takes_over);
        let tagging = kind.and_then(|kind| kind.tagging.as_ref());
        let params =
            tagging.map(|tagging| tag::added(&call.params, tagging, &self.account.journal.header.tag));
        let tagged = params.and_then(|params| call.operation.request(&call.region, &params).ok());
        let intent = Intent {
            case: self.prefix.clone(),
            call: call.operation.call(),
            region: call.region.clone(),
            role: identity.role.clone(),
            creates: admission.creates,
            type_name: admission.object_type.as_ref().map(|kind| kind.name.clone()),
            free: admission.free.clone(),
            names: admission.names.clone(),
            tagged: tagged.is_some(),
            ..Intent::default()
        };
        let id = self.account.journal.intend(intent, admission.object_type.as_deref())?;
        let mut sent = call;
        if let Some((rewritten, as_sent)) = &tagged {
            (request, sent) = (rewritten.clone(), as_sent);
        }
        let reply = self.aws().send(request, sent, keys).await;
        self.note_outcome(id, call, &admission, &reply);
        // The caller may speak another of the service's protocols than the rewritten request did.
        Ok(match reply {
            Reply::Responded { output: Ok(output), .. } if tagged.is_some() => Reply::success(call, output),
            Reply::Responded { output: Err(error), .. } if tagged.is_some() => Reply::refusal(call, error),
            reply => reply,
        })
    }
}
