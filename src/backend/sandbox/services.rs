//! The plain services of one sandbox account: moto with its patches, and the modelled ones. Cloud Control and
//! CloudFormation stacks are built on top of these.
//!
//! The *store* holds the objects of the modelled services, and `link` leads to the emulator. A *misfit* is a way in
//! which a request's parameters break the API's model.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use serde_json::Value;

use super::failure::{Failure, Handled, from_reply};
use super::kept::Kept;
use super::link::Link;
use super::modelled::{self, Store};
use super::repeats::Repeats;
use super::statuses::Statuses;
use super::{filters, functions, patches, references};
use crate::api::aws::{AwsOperation, ResourceSchemas, Validity};
use crate::api::{Call, Reply};
use crate::backend::lag::Lag;
use crate::catalog::Catalog;
use crate::history::Flaw;
use crate::support::leaves;

pub(super) struct Services {
    pub link: Link,
    pub schemas: Arc<ResourceSchemas>,
    pub catalog: Catalog,
    lag: Arc<Lag>,
    /// Whether the lag applies to the call that is being served.
    pub lag_applies: bool,
    /// The lag's rule, if it has refused a call that one service made to another.
    pub lagged: Option<usize>,
    store: Store,
    pub kept: Kept,
    pub repeats: Repeats,
    /// The texts that the sandbox has made up in its responses, such as ids and tokens.
    issued: HashSet<String>,
    /// The texts that requests have had, which a response may repeat.
    received: HashSet<String>,
    statuses: Statuses,
    /// The calls that have changed the account, each once, in the order in which each last did.
    writes: Vec<String>,
}

impl Services {
    pub fn new(
        link: Link,
        schemas: Arc<ResourceSchemas>,
        catalog: Catalog,
        lag: Arc<Lag>,
        statuses: Statuses,
    ) -> Self {
        Self {
            store: Store::new(link.account()),
            link,
            schemas,
            catalog,
            lag,
            lag_applies: false,
            lagged: None,
            kept: Kept::default(),
            repeats: Repeats::default(),
            issued: HashSet::new(),
            received: HashSet::new(),
            statuses,
            writes: Vec::new(),
        }
    }

    /// Serves a call, unless the API's model forbids it, and audits the response. A write that may break the model is
    /// served, with a `guessed` flaw. A call that names a missing instance profile is refused.
    pub async fn send(&mut self, request: Request<Bytes>, call: &Call) -> Reply {
        let mut flaws = Vec::new();
        if let Some(operation) = AwsOperation::of(call)
            && !call.operation.is_read()
        {
            match operation.validity(&call.params, &self.issued) {
                Validity::Allowed => {}
                Validity::Doubtful(misfit) => {
                    flaws.push(Flaw::guessed(format!(
                        "{} is accepted though {misfit}",
                        call.operation.call()
                    )));
                }
                Validity::Forbidden(misfit) => {
                    return Reply::refusal(call, operation.validation_error(&misfit));
                }
            }
        }
        if let Some(error) = references::refusal(&self.link, call).await {
            return Reply::refusal(call, error);
        }
        let name = call.operation.call();
        if name == functions::INVOKE {
            return functions::invoke(&self.link, call).await;
        }
        let emulator = async {
            let reply = patches::send(&self.link, request, call).await;
            filters::apply_unknown(&self.link, call, reply).await
        };
        let reply = modelled::send(&mut self.store, call, emulator).await;
        flaws.extend(modelled::flaws(&self.store, call, &reply));
        flaws.extend(self.kept.flaw_in(call, &reply));
        self.note_issued(call, &reply);
        if !call.operation.is_read() && reply.output().is_some() {
            self.writes.retain(|earlier| *earlier != name);
            self.writes.push(name);
        }
        self.statuses
            .apply(&self.writes, call, reply.audited(flaws))
    }

    /// Remembers the texts of a response that no request has had. An empty text stands for no value, and is left out.
    fn note_issued(&mut self, call: &Call, reply: &Reply) {
        self.received
            .extend(leaves(&call.params).into_iter().map(str::to_owned));
        let Some(output) = reply.output() else {
            return;
        };
        for text in leaves(output) {
            if !text.is_empty() && !self.received.contains(text) {
                self.issued.insert(text.to_owned());
            }
        }
    }

    /// Whether a request to one of the plain services, or a response of one, has had this text.
    pub fn has_seen(&self, text: &str) -> bool {
        self.received.contains(text) || self.issued.contains(text)
    }

    /// One line for each object in the account, from the emulator and from the store of modelled objects.
    pub async fn holdings(&self) -> anyhow::Result<Vec<String>> {
        Ok(self
            .link
            .holdings()
            .await?
            .into_iter()
            .filter(|line| !self.store.hides(line))
            .chain(self.store.holdings())
            .chain(self.kept.holdings())
            .collect())
    }

    /// Makes a call on behalf of Cloud Control or a stack, and returns its output. Lag and idempotency apply as they do
    /// to a provider's calls.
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
        if let Some(reply) = self.repeats.reply_to(&call) {
            return from_reply(reply);
        }
        let reply = self.send(request, &call).await;
        self.lag.note(&call, &reply);
        self.repeats.remember(&call, &reply);
        from_reply(reply)
    }
}
