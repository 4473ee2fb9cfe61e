//! A case's way to the cloud. Every call, whoever makes it, goes through here and is signed anew.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderValue, Request, header};
use serde_json::Value;

use super::aws::{Caller, Guard, Identity};
use super::lag::Lag;
use super::sandbox::{Emulated, Endpoint};
use crate::api::Reply;
use crate::api::aws::{self, Call, Keys, Models};
use crate::catalog::Catalog;

pub struct Account {
    id: String,
    models: Arc<Models>,
    pub lag: Lag,
    side: Side,
}

enum Side {
    Emulated(Box<Emulated>),
    /// A real account, as a case may use it.
    Guarded(Box<Guard>),
    /// A real account with no guard: for the guard's own reads, and for a sweep, which goes by the journal.
    Direct(Identity),
}

impl Account {
    /// A new account in an emulator.
    pub fn new(endpoint: Endpoint, models: Arc<Models>, catalog: Catalog, lag: Lag) -> Self {
        let id = rand::random_range(100_000_000_000u64..1_000_000_000_000).to_string();
        Self { side: Side::Emulated(Emulated::new(&id, endpoint, catalog).into()), id, models, lag }
    }

    pub fn guarded(guard: Guard, lag: Lag) -> Self {
        let aws = guard.aws();
        Self { id: aws.account.clone(), models: aws.models.clone(), lag, side: Side::Guarded(guard.into()) }
    }

    pub fn direct(identity: Identity) -> Self {
        let (id, models) = (identity.account().to_owned(), identity.aws.models.clone());
        Self { id, models, lag: Lag::default(), side: Side::Direct(identity) }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    pub fn is_emulated(&self) -> bool {
        matches!(self.side, Side::Emulated(_))
    }

    pub fn guard(&self) -> Option<&Guard> {
        if let Side::Guarded(guard) = &self.side { Some(guard) } else { None }
    }

    /// For a call of the harness's or the suite's. `call` is `None` for a request that no model names.
    pub async fn send(&self, request: Request<Bytes>, call: Option<&Call>) -> Reply {
        self.dispatch(request, call, Caller::Harness).await.0
    }

    /// For a child's call, which meets the lag. Also says which of its rules made a difference.
    pub async fn send_lagging(&self, request: Request<Bytes>, call: Option<&Call>) -> (Reply, Option<usize>) {
        self.dispatch(request, call, Caller::Child).await
    }

    /// A call of the harness's own, which no history records.
    pub async fn call(&self, name: &str, region: &str, params: &Value) -> Result<Reply> {
        let (request, call) = self.models.operation(name)?.request(region, params)?;
        Ok(self.send(request, Some(&call)).await)
    }

    async fn dispatch(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> (Reply, Option<usize>) {
        let reply = match (&self.side, call) {
            (Side::Emulated(emulated), _) => {
                return emulated.send(self, request, call, caller == Caller::Child).await;
            }
            (_, None) => {
                Reply::Forbidden("no API model names the call, so what it would do is not known".into())
            }
            // The guard reads through an account of its own.
            (Side::Guarded(guard), Some(call)) => Box::pin(guard.send(request, call, caller)).await,
            (Side::Direct(identity), Some(call)) => identity.send(request, call).await,
        };
        call.zip(reply.output()).inspect(|(call, answer)| self.lag.note(call, answer));
        (reply, None)
    }
}

/// Makes a request fit to be sent on, under these keys.
pub fn sign_anew(request: &mut Request<Bytes>, call: Option<&Call>, keys: &Keys) -> Result<()> {
    let scope = aws::scope(request).map(|scope| (scope.signing_name, scope.region));
    let (signing_name, region) =
        call.map(|call| (call.signing_name.clone(), call.region.clone())).or(scope).unwrap_or_default();
    let (host, length) = (request.uri().host().map(HeaderValue::from_str).transpose()?, request.body().len());
    let headers = request.headers_mut();
    // The body is whole by now, and the answer must be readable.
    for name in [header::CONNECTION, header::EXPECT, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING] {
        headers.remove(name);
    }
    if length > 0 {
        headers.insert(header::CONTENT_LENGTH, length.into());
    }
    if let Some(host) = host {
        headers.insert(header::HOST, host);
    }
    Ok(aws::sign(request, keys, &signing_name, &region)?)
}
