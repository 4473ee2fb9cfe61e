//! The local sandbox: moto, the mends to its answers, and the services that it lacks.
//!
//! Mends and services work on calls, outside moto, so they also hold for an emulator that the user started.

mod cloud_control;
mod endpoint;
mod handlers;
mod image_builder;
mod link;
mod moto;
mod patches;
mod pool;
pub mod serve;
mod stacks;
mod template;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use bytes::Bytes;
use http::Request;
use serde_json::Value;

pub use self::endpoint::Endpoint;
use self::link::Link;
#[cfg(test)]
pub use self::moto::Moto;
pub use self::pool::{EmulatorLease, Sandbox};
use super::account::Account;
use crate::api::aws::{Call, StandardError};
use crate::api::{ApiError, Reply};
use crate::catalog::Catalog;

pub(super) struct Emulated {
    link: Link,
    /// Held for each call: moto is not safe against concurrent calls within an account.
    held: tokio::sync::Mutex<Emulation>,
}

/// What one account holds apart from moto.
#[derive(Default)]
struct Emulation {
    catalog: Catalog,
    /// Each call, region and token, with the parameters and the reply of its first success.
    tokens: HashMap<(String, String, String), (Value, Reply)>,
    requests: Vec<cloud_control::Progress>,
    stacks: Vec<stacks::Stack>,
    configurations: Vec<Value>,
}

/// The handling of one call, with the calls that it leads to.
struct Desk<'a> {
    account: &'a Account,
    link: &'a Link,
    held: &'a mut Emulation,
    meets_lag: bool,
    /// The lag's rule, if it has refused one of those calls.
    lagged: Option<usize>,
}

enum Failure {
    Refused(ApiError),
    /// AWS could do it, and the sandbox cannot.
    Gap(String),
}

type Answer<T = Value> = Result<T, Failure>;

impl Emulated {
    pub fn new(account: &str, endpoint: Endpoint, catalog: Catalog) -> Self {
        Self {
            link: Link::new(account, endpoint),
            held: Emulation { catalog, ..Emulation::default() }.into(),
        }
    }

    pub async fn send(
        &self,
        account: &Account,
        request: Request<Bytes>,
        call: Option<&Call>,
        meets_lag: bool,
    ) -> (Reply, Option<usize>) {
        let held = &mut *self.held.lock().await;
        let Some(call) = call else { return (self.link.send(request, None).await, None) };
        let mut desk = Desk { account, link: &self.link, held, meets_lag, lagged: None };
        (desk.once(request, call).await, desk.lagged)
    }
}

impl Desk<'_> {
    /// moto ignores most idempotency tokens, so a provider that sends one would still duplicate.
    async fn once(&mut self, request: Request<Bytes>, call: &Call) -> Reply {
        let operation = &call.operation;
        let token =
            operation.token().filter(|_| !operation.is_read()).and_then(|name| call.params[name].as_str());
        let key = token.map(|token| (operation.call(), call.region.clone(), token.to_owned()));
        if let Some((params, reply)) = key.as_ref().and_then(|key| self.held.tokens.get(key)) {
            if *params == call.params {
                return reply.clone();
            }
            if let Some(error) = operation.standard_error(StandardError::TokenMismatch) {
                return Reply::refusal(call, error);
            }
        }
        let reply = self.route(request, call).await;
        if let Some(answer) = reply.output() {
            self.account.lag.note(call, answer);
            self.held.tokens.extend(key.map(|key| (key, (call.params.clone(), reply.clone()))));
        }
        reply
    }

    async fn route(&mut self, request: Request<Bytes>, call: &Call) -> Reply {
        let answer = match (call.operation.service(), call.operation.name()) {
            ("cloudcontrol", _) => self.control(call).await,
            ("imagebuilder", _) => self.image_builder(call).await,
            ("cloudformation", "DescribeType") => self.describe_type(call),
            ("cloudformation", _) if self.is_own_stack(call) => self.stack(call).await,
            _ => return patches::send(self, request, call).await,
        };
        match answer {
            Ok(answer) => Reply::success(call, answer),
            Err(Failure::Refused(error)) => Reply::refusal(call, error),
            Err(Failure::Gap(reason)) => Reply::Unsupported(reason),
        }
    }

    /// One service's call to another.
    async fn call(&mut self, name: &str, region: &str, params: &Value) -> Answer {
        let operation = self.account.models().operation(name).map_err(|error| Failure::Gap(error.message))?;
        let invalid = |error: &dyn ToString| {
            Failure::Refused(operation.error("ValidationException", Some(&error.to_string()), None))
        };
        let (request, call) = operation.request(region, params).map_err(|error| invalid(&error))?;
        if let Some((rule, error)) = self.account.lag.refusal(&call).filter(|_| self.meets_lag) {
            self.lagged = Some(rule);
            return Err(Failure::Refused(error));
        }
        match Box::pin(self.once(request, &call)).await {
            Reply::Answered { answer, .. } => answer.map_err(Failure::Refused),
            Reply::Unsupported(reason) | Reply::Lost(reason) | Reply::Forbidden(reason) => {
                Err(Failure::Gap(reason))
            }
        }
    }
}

fn refuse<T>(call: &Call, code: &str, message: impl AsRef<str>) -> Answer<T> {
    Err(Failure::Refused(call.operation.error(code, Some(message.as_ref()), None)))
}

fn not_emulated<T>() -> Answer<T> {
    Err(Failure::Gap("it is not emulated".into()))
}

fn now() -> String {
    humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string()
}

/// A string parameter; empty if it is absent.
fn text<'a>(call: &'a Call, name: &str) -> &'a str {
    call.params[name].as_str().unwrap_or_default()
}
