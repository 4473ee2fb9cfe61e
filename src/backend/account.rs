//! A case's own part of a cloud. Every call to the cloud goes through here, whoever makes it.
//!
//! An `Account` is that part, and its `Upstream` is the back end that serves the account's calls. A *child* is an
//! engine or a provider, which the harness runs as a child process.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use serde_json::Value;

use super::lag::Lag;
use crate::api::{Api, Call, Reply};
use crate::model::ObjectId;

/// Carries one account's calls to a cloud.
#[async_trait]
pub trait Upstream: Send + Sync {
    /// Sends a request to the cloud, and returns the reply. `call` is `None` if no API model identifies the request.
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded;

    /// Whether the cloud is an emulator, which takes one call at a time.
    fn is_emulated(&self) -> bool {
        false
    }

    /// Whether a read always sees every earlier write, so that the cloud has no eventual consistency.
    fn shows_writes_at_once(&self) -> bool {
        self.is_emulated()
    }

    /// Whether the cloud may be at work on something, in real time, with no sign of that. A provider that sleeps may then
    /// be waiting for it.
    fn may_work_unseen(&self) -> bool {
        false
    }

    /// Whether the harness may clean up this object. `_call` is the name of the call that would delete it.
    fn may_delete(&self, _object: &ObjectId, _call: &str) -> bool {
        true
    }

    /// Spares the case's objects from the sweep at the end of the run.
    fn keep_objects(&self) {}

    /// Tells the cloud that the case has ended and makes no more calls, so that the cloud can clean up.
    async fn finish(&self) {}

    /// Every object that an emulated account holds, read from the emulator's own memory.
    async fn holdings(&self) -> Result<Vec<String>> {
        anyhow::bail!("only the sandbox can list all that it holds")
    }

    /// For a seeded account, a digest of the writes that it has accepted. Two accounts with one seed and one digest are
    /// likely to hold the same objects.
    async fn digest_of_writes(&self) -> Option<String> {
        None
    }

    /// Why the cloud has stopped working, if it has.
    fn failure(&self) -> Option<String> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Harness,
    /// An engine or a provider. The case's lag applies only to their calls.
    Child,
}

/// The reply to a call, and the index of the lag rule that changed the reply, if a rule did.
pub type Forwarded = (Reply, Option<usize>);

pub struct Account {
    pub id: String,
    pub api: Arc<dyn Api>,
    pub lag: Arc<Lag>,
    pub upstream: Box<dyn Upstream>,
    /// The name of the bucket that holds the case's state, and of any table that locks the state. It is unset if state
    /// is not kept in the cloud.
    pub(super) state_bucket: OnceLock<String>,
}

impl Account {
    pub fn new(
        id: &str,
        api: Arc<dyn Api>,
        lag: Arc<Lag>,
        upstream: impl Upstream + 'static,
    ) -> Arc<Self> {
        let upstream = Box::new(upstream);
        Arc::new(Self {
            id: id.into(),
            api,
            lag,
            upstream,
            state_bucket: OnceLock::new(),
        })
    }

    /// Whether the engine makes this call to read, write or lock its state.
    pub fn is_state_call(&self, call: &Call) -> bool {
        let Some(bucket) = self.state_bucket.get() else {
            return false;
        };
        call.params["Bucket"] == *bucket || call.params["TableName"] == *bucket
    }

    /// Sends a request to the cloud. The lag is told of the reply, since it tracks when each IAM name was made.
    pub async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        let (reply, lagged) = self.upstream.forward(request, call, caller).await;
        if let Some(call) = call {
            self.lag.note(call, &reply);
        }
        (reply, lagged)
    }

    /// Makes a call of the harness's own, which no history records.
    pub async fn call(&self, name: &str, region: &str, params: &Value) -> Result<Reply> {
        let (request, call) = self.api.operation(name)?.request(region, params)?;
        let (reply, _) = self.forward(request, Some(&call), Caller::Harness).await;
        Ok(reply)
    }
}
