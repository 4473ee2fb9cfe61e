//! Passes each call through the guard's checks, and on to the account.
//!
//! A *child* is an engine or a provider. It signs with dummy keys, which the guard replaces with real ones. An
//! `Identity` is the user, or a role in another account that a program has assumed. *Listed* means allowed with
//! `--allow-object`. The guard's `ledger` is its record of what the case has made. In a rehearsal, `refuse` only
//! records a refusal, and the call goes on.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::Request;

use super::admit::{Refusal, unless_listed};
use super::state::Guard;
use crate::api::{Call, Reply};
use crate::backend::account::{Caller, Forwarded, Upstream};
use crate::backend::aws::identity::{Identity, UNNAMED_CALL};
use crate::backend::aws::rules::{SecretSearch, is_private_read, refusals};
use crate::backend::aws::tag;
use crate::backend::custody::Role;
use crate::model::ObjectId;

/// How long a case's own sweep keeps trying. Whatever remains is left to the sweep at the end of the run.
const PATIENCE: Duration = Duration::from_secs(120);

#[async_trait]
impl Upstream for Guard {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        // The harness may send a request without saying which call it is. A call that stays unidentified is refused.
        let named = if call.is_none() && caller == Caller::Harness {
            self.aws().api.identify(&request)
        } else {
            None
        };
        let Some(call) = call.or(named.as_ref()) else {
            return (Reply::Forbidden(UNNAMED_CALL.into()), None);
        };
        let reply = self.pass(request, call, caller).await;
        (reply.unwrap_or_else(Reply::Forbidden), None)
    }

    /// Whether the case made the object, and so may clean it up. For a type outside the guard's catalog, the case must
    /// own every part of the key. An existing object that a create took over may be changed, but not deleted.
    fn may_delete(&self, object: &ObjectId, _call: &str) -> bool {
        let ledger = self.ledger.lock();
        let is_learnt = self.catalog.get(&object.type_name).is_none();
        ledger.made.contains(object)
            || (is_learnt && object.key.iter().all(|part| ledger.owned.has_text(part)))
    }

    fn is_emulated(&self) -> bool {
        self.aws().rehearsal().is_some()
    }

    fn failure(&self) -> Option<String> {
        self.aws().rehearsal()?.0.upstream.failure()
    }

    /// Deletes the case's objects now, since the next case may need their names, or the quota that they use.
    async fn finish(&self) {
        let custody = &self.account.custody;
        let left = custody.sweep_case(&self.prefix, PATIENCE).await;
        if let Some((_, forecast)) = self.aws().rehearsal() {
            forecast.lock().note_left(&left);
        }
        self.leave_session();
    }

    fn keep_objects(&self) {
        self.account.custody.keep(&self.prefix);
    }
}

impl Guard {
    /// Vets a call, sends it with real keys, and hides those keys and the run's tag from its caller. An error is the
    /// reason why the call was not sent, or its response was withheld.
    async fn pass(
        &self,
        request: Request<Bytes>,
        call: &Call,
        caller: Caller,
    ) -> Result<Reply, String> {
        // A session holds the real keys of a role that the child assumed earlier. `None` means the user's own keys.
        let session = if caller == Caller::Child {
            self.issued.signer(&request)?
        } else {
            None
        };
        // The harness acts in the account that the case's first write went to, which is called `home`.
        let role = match caller {
            Caller::Child => session.as_ref().and_then(|session| session.role.clone()),
            Caller::Harness => self.ledger.lock().home.clone().flatten(),
        };
        let identity = Identity {
            aws: self.account.aws.clone(),
            role,
        };
        let keys = match session {
            Some(session) => session.keys,
            None => identity
                .keys()
                .await
                .map_err(|error| format!("{error:#}"))?,
        };
        if let Err(refusal) = self.vet(call, &identity).await {
            self.refuse(call, refusal)?;
        }
        let assumed_role = self.assumed_role(call, &identity).await?;
        let reply = if call.operation.is_read() {
            self.aws().send(request, call, &keys).await
        } else {
            self.write(request, call, &identity, &keys).await?
        };
        if let Err(refusal) = self.vet_response(call, &reply) {
            self.refuse(call, refusal)?;
        }
        // A response from Cloud Control may report that an earlier create or delete has ended.
        if let Some(output) = reply.output() {
            self.note_progress(call, &output["ProgressEvent"]);
        }
        let reply = tag::hidden(reply, call);
        Ok(self.issued.hide(reply, call, assumed_role))
    }

    /// Applies the checks that cover reads as well as writes. Refuses a read of someone else's secret, and any call
    /// that `refusals::reason` forbids, unless the user listed the call with `--allow-object`.
    async fn vet(&self, call: &Call, identity: &Identity) -> Result<(), Refusal> {
        if self.is_listed(&call.operation.call()) {
            return Ok(());
        }
        if is_private_read(call) {
            // Fails if the read names someone else's object. A read creates nothing, hence no type and no key.
            self.reach(call, None, &[], identity).await?;
        }
        match refusals::reason(call) {
            Some(reason) => Err(unless_listed(call, &reason)),
            None => Ok(()),
        }
    }

    /// Withholds the response to a read if it holds a secret of an object that is not the case's.
    fn vet_response(&self, call: &Call, reply: &Reply) -> Result<(), Refusal> {
        let Some(response) = reply.output() else {
            return Ok(());
        };
        if !call.operation.is_read() || self.is_listed(&call.operation.call()) {
            return Ok(());
        }
        let is_allowed = |name: &str| self.is_listed(name) || name.contains(&self.prefix);
        let search = SecretSearch {
            call,
            owned: &self.ledger.lock().owned,
            is_allowed: &is_allowed,
        };
        match search.foreign_holder(response) {
            Some(name) => Err(Refusal::Other(format!(
                "it would give away a secret of `{name}`, which this case did not make; --allow-object lets it be read"
            ))),
            None => Ok(()),
        }
    }

    /// The role that any keys in the call's response would belong to, or `None` for the user's own account. If the call
    /// assumes a role in another account, that account must pass the same checks as the user's.
    async fn assumed_role(&self, call: &Call, caller: &Identity) -> Result<Option<Role>, String> {
        if !call.operation.call().starts_with("sts:Assume") {
            return Ok(caller.role.clone());
        }
        let arn = call.params["RoleArn"]
            .as_str()
            .ok_or("only a role may be assumed")?
            .to_owned();
        let role = Role {
            arn,
            external_id: call.params["ExternalId"].as_str().map(str::to_owned),
        };
        let other = Identity {
            aws: caller.aws.clone(),
            role: Some(role),
        };
        let account = other.account();
        if account == self.aws().account {
            return Ok(None);
        }
        if !self.aws().allows(account) {
            return Err(format!(
                "the role is in account {account}, which is not allowed"
            ));
        }
        // The sandbox has one account for each case.
        if self.is_emulated() {
            return Ok(None);
        }
        // Fetching the role's keys also checks its account. The keys themselves are not needed here.
        other.keys().await.map_err(|error| format!("{error:#}"))?;
        Ok(other.role)
    }
}
