//! A sandbox that logs a case's calls, makes reads of its own between them, and learns from both at the end.
//!
//! Those reads are *probes*. A `WatchedAccount` is the case's sandbox account with its log. Creates are sent with the
//! run's tag added, to learn whether a sweep could find their objects by tag.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::log::LoggedCall;
use super::{pairing, probes, tags};
use crate::api::aws::AwsOperation;
use crate::api::{Call, Reply};
use crate::backend::{
    Account, Backend, Caller, CaseSettings, Effect, Forwarded, Upstream, effect, tag,
};

/// The value of the tag that is tried on new objects.
const TRIED_TAG: &str = "rehearsal";

/// A back end that runs one case on the sandbox, and learns how to undo its writes.
pub struct UndoLearner {
    sandbox: Arc<dyn Backend>,
    entries: parking_lot::Mutex<Map<String, Value>>,
}

impl UndoLearner {
    pub fn new(sandbox: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self {
            sandbox,
            entries: Default::default(),
        })
    }

    /// The catalog entries that were learnt, once the case has ended.
    pub fn entries(&self) -> Map<String, Value> {
        self.entries.lock().clone()
    }
}

impl Backend for UndoLearner {
    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>> {
        let lag = case.lag.clone();
        let account = self.sandbox.clone().isolate(CaseSettings {
            lag: Arc::default(),
            ..case
        })?;
        let watched = WatchedAccount {
            learner: self,
            account: account.clone(),
            log: Mutex::default(),
        };
        Ok(Account::new(&account.id, account.api.clone(), lag, watched))
    }
}

struct WatchedAccount {
    learner: Arc<UndoLearner>,
    account: Arc<Account>,
    log: Mutex<Vec<LoggedCall>>,
}

#[async_trait]
impl Upstream for WatchedAccount {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        let Some(call) = call else {
            return self.account.forward(request, None, caller).await;
        };
        // The lock is held to the end, so that no other call comes between a write and its probes.
        let mut log = self.log.lock().await;
        let mut added_tag = None;
        let reply = match self.send_tagged(call).await {
            Some((tag, output)) => {
                added_tag = Some(tag);
                Reply::success(call, output)
            }
            None => self.account.forward(request, Some(call), caller).await.0,
        };
        if let Some(output) = reply.output().cloned() {
            let mut probes = Vec::new();
            for (name, params) in probes::after(call, &output, &log) {
                probes.extend(self.send(&name, &call.region, &params).await);
            }
            log.push(LoggedCall {
                call: call.clone(),
                output,
                tag: added_tag,
                probes,
            });
        }
        (tag::hidden(reply, call), None)
    }

    fn is_emulated(&self) -> bool {
        true
    }

    fn failure(&self) -> Option<String> {
        self.account.upstream.failure()
    }

    async fn finish(&self) {
        let log = self.log.lock().await;
        let entries = pairing::entries(&log, &self.account).await;
        *self.learner.entries.lock() = entries;
    }
}

impl WatchedAccount {
    /// Sends a create with the run's tag added, if it takes one. Returns the added parameters and the response. `None`
    /// if the call is no create, takes no tags, or fails with the tag. The caller then sends the call unchanged.
    async fn send_tagged(&self, call: &Call) -> Option<(Value, Value)> {
        if effect(&*call.operation) != Effect::Makes {
            return None;
        }
        let add = tags::to_add(AwsOperation::of(call)?)?;
        let params = tag::added(&call.params, &add, TRIED_TAG);
        let name = call.operation.call();
        let (_, reply) = self.send(&name, &call.region, &params).await?;
        Some((add, reply.output()?.clone()))
    }

    /// Makes a call of the learner's own. Returns `None` if the call cannot be encoded.
    async fn send(&self, name: &str, region: &str, params: &Value) -> Option<(Call, Reply)> {
        let account = &self.account;
        let operation = account.api.operation(name).ok()?;
        let (request, call) = operation.request(region, params).ok()?;
        let (reply, _) = account.forward(request, Some(&call), Caller::Harness).await;
        Some((call, reply))
    }
}
