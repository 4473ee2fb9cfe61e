//! One call on its way through the proxy, and the actions that faults are built from.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use http::{Request, Response};
use tokio::sync::oneshot;

use super::step_proxy::StepProxy;
use super::tally::Tally;
use super::traffic::CapturedCall;
use crate::api::{ApiError, Call, Reply, StandardError};
use crate::backend::Caller;
use crate::clock::Clock;
use crate::history::{CallRecord, Event, Fired};
use crate::model::Refusal;

/// A response for the caller, and how the history words it.
pub(super) type Delivery = (Response<Bytes>, String);

/// How the connection of a call with no response ends.
#[derive(Debug, PartialEq)]
pub(super) enum Unanswered {
    Reset,
    /// For a lost response: every SDK retries after this, while Go's first SDK gives up after a reset.
    Closed,
}

pub(super) struct Exchange {
    pub step_proxy: Arc<StepProxy>,
    pub record: CallRecord,
    pub request: Request<Bytes>,
    pub call: Option<Call>,
    pub caller: oneshot::Sender<Result<Response<Bytes>, Unanswered>>,
}

impl Exchange {
    pub(super) fn clock(&self) -> Arc<Clock> {
        self.step_proxy.traffic.clock().clone()
    }

    pub(super) fn note_lag(&mut self, rule: usize, effect: &str) {
        let rule = self.step_proxy.faults.armed.len() + rule;
        self.record.fault.get_or_insert(Fired {
            rule,
            effect: effect.into(),
            signal: None,
        });
        self.step_proxy.lagged.store(true, Ordering::Relaxed);
    }

    /// `None` if the caller hung up first.
    pub(super) async fn while_caller_waits<T>(
        &mut self,
        wait: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            done = wait => Some(done),
            () = self.caller.closed() => None,
            () = self.step_proxy.closed.cancelled() => None,
        }
    }

    pub(super) async fn pass(&mut self) -> Option<Delivery> {
        let reply = self.forward().await;
        self.relay(reply)
    }

    pub(super) async fn forward(&mut self) -> Reply {
        let (step_proxy, call, id) = (self.step_proxy.clone(), self.call.clone(), self.record.id);
        let is_housekeeping = call
            .as_ref()
            .is_some_and(|call| call.operation.is_housekeeping());
        call.iter()
            .filter(|_| !is_housekeeping)
            .for_each(|call| step_proxy.faults.begin_flight(id, call));
        let (request, _working) = (std::mem::take(&mut self.request), self.clock().working());
        let (reply, lagged) = step_proxy
            .traffic
            .account
            .forward(request, call.as_ref(), Caller::Child)
            .await;
        if let Some(rule) = lagged {
            self.note_lag(rule, "IAM's write had not reached the service behind it");
        }
        self.record.cloud = step_proxy.traffic.cloud_response(call.as_ref(), &reply);
        self.record.modelled = reply.modelled().cloned();
        if is_housekeeping {
            return reply;
        }
        if let Some(call) = call {
            let output = reply
                .output()
                .filter(|_| step_proxy.traffic.account.upstream.is_emulated());
            self.record.flaw = output.and_then(|output| call.operation.flaw_in(output));
            if self.record.changed_cloud() {
                step_proxy.traffic.probe(id, step_proxy.step, &call).await;
            }
            step_proxy.traffic.remember(CapturedCall::new(
                id,
                step_proxy.step,
                call,
                Some(reply.clone()),
                self.clock().now(),
            ));
        }
        if self.record.succeeded() {
            step_proxy.faults.note_success(&self.record.call);
        }
        reply
    }

    /// The sandbox's own failures become an error that no SDK retries: a 500 would be tried for an hour.
    pub(super) fn relay(&self, reply: Reply) -> Option<Delivery> {
        let summary = reply.summary();
        let message = match reply {
            Reply::Responded { response, .. } => return Some((response, summary)),
            Reply::Unsupported(reason) | Reply::Lost(reason) => {
                format!("the sandbox failed: {reason}")
            }
            Reply::Forbidden(reason) => format!("stackquake's guard refused this: {reason}"),
        };
        let response = match &self.call {
            Some(call) => call.operation.encode_error(&ApiError {
                status: 400,
                code: "SandboxFailure".into(),
                message,
            }),
            // An SDK tries again after an error that it cannot read, and most services write theirs in JSON.
            None => {
                let body = serde_json::json!({ "__type": "SandboxFailure", "message": message })
                    .to_string();
                Response::builder().status(400).body(body.into()).ok()?
            }
        };
        Some((response, summary))
    }

    pub(super) fn inject(&mut self, call: &Call, error: Option<ApiError>) -> Option<Delivery> {
        self.describe("not forwarded");
        error.map(|error| refusal(call, &error))
    }

    /// Gives the caller `output` in place of the real response. With none, the fault has not fired.
    pub(super) fn replace(
        &mut self,
        call: &Call,
        real: Reply,
        output: Option<Result<serde_json::Value, ApiError>>,
        effect: &str,
    ) -> Option<Delivery> {
        let delivery = match output {
            None => None,
            Some(Err(error)) => Some(refusal(call, &error)),
            Some(Ok(value)) => self.respond_with(call, &value, Some(&real)),
        };
        if delivery.is_none() {
            let rule = self.record.fault.iter().map(|fired| fired.rule);
            rule.for_each(|rule| self.step_proxy.record(Event::FaultChangedNothing { rule }));
            self.refund();
            return self.relay(real);
        }
        self.describe(effect);
        delivery
    }

    pub(super) fn respond_with(
        &self,
        call: &Call,
        output: &serde_json::Value,
        real: Option<&Reply>,
    ) -> Option<Delivery> {
        let failed = |error| {
            format!(
                "the changed answer to {} cannot be written: {error}",
                self.record.call
            )
        };
        let encoded = match real {
            Some(Reply::Responded { response, .. }) => {
                call.operation.encode_instead(response, output)
            }
            _ => call.operation.encode_response(output),
        };
        let response = encoded
            .map_err(|error| self.step_proxy.fail(failed(error)))
            .ok()?;
        let status = response.status().as_str().to_owned();
        Some((response, status))
    }

    pub(super) fn describe(&mut self, effect: impl AsRef<str>) {
        if let Some(fired) = &mut self.record.fault {
            fired.effect += if fired.effect.is_empty() { "" } else { ", " };
            fired.effect += effect.as_ref();
        }
    }

    pub(super) fn refund(&mut self) {
        let Some(fired) = self.record.fault.take() else {
            return;
        };
        if let Some(armed) = self.step_proxy.faults.armed.get(fired.rule) {
            armed.tally.send_modify(Tally::refund);
        }
    }
}

pub(super) fn refusal(call: &Call, error: &ApiError) -> Delivery {
    (
        call.operation.encode_error(error),
        format!("{} {}", error.status, error.code),
    )
}

/// The error that a rule describes. With no `code` it is the service's own conflict error, if it has one.
pub(super) fn error_for(refusal: &Refusal, call: &Call) -> Option<ApiError> {
    let (operation, message) = (&call.operation, refusal.message.as_deref());
    if let Some(code) = &refusal.code {
        return Some(operation.error(code, message, refusal.status));
    }
    let conflict = operation.standard_error(StandardError::Conflict)?;
    Some(operation.error(
        &conflict.code,
        message.or(Some(&conflict.message)),
        refusal.status,
    ))
}
