//! The plain services of one sandbox account: moto with its patches, and the modelled ones. Cloud Control and
//! CloudFormation stacks are built on top of these.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use serde_json::Value;

use super::failure::{Failure, Handled, from_reply};
use super::link::Link;
use super::modelled::{self, Store};
use super::{patches, references};
use crate::api::{Call, Reply, StandardError};
use crate::backend::lag::Lag;
use crate::catalog::Catalog;

pub(super) struct Services {
    pub link: Link,
    pub catalog: Catalog,
    lag: Arc<Lag>,
    /// Whether the lag applies to the call that is being served.
    pub lag_applies: bool,
    /// The lag's rule, if it has refused a call that one service made to another.
    pub lagged: Option<usize>,
    store: Store,
    /// By call, region and token: the parameters and the reply of the first success.
    tokens: HashMap<(String, String, String), (Value, Reply)>,
}

impl Services {
    pub fn new(link: Link, catalog: Catalog, lag: Arc<Lag>) -> Self {
        let (lag_applies, lagged, tokens) = Default::default();
        Self {
            store: Store::new(link.account()),
            link,
            catalog,
            lag,
            lag_applies,
            lagged,
            tokens,
        }
    }

    /// The reply to a call whose idempotency token has been used before. moto ignores most tokens, so a
    /// provider that sends one would still make a duplicate.
    pub fn replay(&self, call: &Call) -> Option<Reply> {
        let (params, reply) = self.tokens.get(&token_key(call)?)?;
        if *params == call.params {
            return Some(reply.clone());
        }
        Some(Reply::refusal(
            call,
            call.operation
                .standard_error(StandardError::TokenMismatch)?,
        ))
    }

    pub fn remember_token(&mut self, call: &Call, reply: &Reply) {
        let key = token_key(call).filter(|_| reply.output().is_some());
        self.tokens
            .extend(key.map(|key| (key, (call.params.clone(), reply.clone()))));
    }

    pub async fn send(&mut self, request: Request<Bytes>, call: &Call) -> Reply {
        if let Some(error) = references::refusal(&self.link, call).await {
            return Reply::refusal(call, error);
        }
        modelled::send(
            &mut self.store,
            call,
            patches::send(&self.link, request, call),
        )
        .await
    }

    pub async fn holdings(&self) -> anyhow::Result<Vec<String>> {
        Ok(self
            .link
            .holdings()
            .await?
            .into_iter()
            .filter(|line| !self.store.hides(line))
            .chain(self.store.holdings())
            .collect())
    }

    /// One service's call to another.
    pub async fn call(&mut self, name: &str, region: &str, params: &Value) -> Handled {
        let operation = self
            .link
            .api
            .operation(name)
            .map_err(|error| Failure::Gap(error.message))?;
        let invalid = |reason: String| {
            Failure::Refused(operation.error("ValidationException", Some(&reason), None))
        };
        let (request, call) = operation
            .request(region, params)
            .map_err(|error| invalid(error.to_string()))?;
        if let Some((rule, error)) = self.lag.refusal(&call).filter(|_| self.lag_applies) {
            self.lagged = Some(rule);
            return Err(Failure::Refused(error));
        }
        if let Some(reply) = self.replay(&call) {
            return from_reply(reply);
        }
        let reply = self.send(request, &call).await;
        self.lag.note(&call, &reply);
        self.remember_token(&call, &reply);
        from_reply(reply)
    }
}

fn token_key(call: &Call) -> Option<(String, String, String)> {
    let name = call
        .operation
        .token()
        .filter(|_| !call.operation.is_read())?;
    Some((
        call.operation.call(),
        call.region.clone(),
        call.params[name].as_str()?.to_owned(),
    ))
}
