//! One call on its way through the proxy, and the actions that faults are built from.
//!
//! The *caller* is the process that made the call. A `Reply` is what the cloud returned, and a `Delivery` is what the
//! caller gets. A method that returns `None` in place of a `Delivery` leaves the caller with no response.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use http::{Request, Response};
use tokio::sync::oneshot;

use super::effect::Watch;
use super::grading;
use super::step_proxy::StepProxy;
use super::tally::Tally;
use super::traffic::CapturedCall;
use super::transcript::Transcribed;
use crate::api::rest::RestOperation;
use crate::api::{ApiError, Call, Direction, Reply, StandardError};
use crate::backend::Caller;
use crate::clock::Clock;
use crate::history::{CallRecord, Event, Fired, Flaw, Given};
use crate::model::{Action, Refusal};
use crate::vocabulary::Role;

/// A response for the caller, and what the history says of it.
pub(super) struct Delivery {
    pub response: Response<Bytes>,
    pub given: Given,
    pub told: String,
}

/// How the connection of a call with no response ends.
#[derive(Debug, PartialEq)]
pub(super) enum Unanswered {
    Reset,
    /// An orderly close, which is used for a lost response. Every SDK retries after a close, while version 1 of AWS's
    /// Go SDK gives up after a reset.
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

    /// Records that the lag rule with this index affected the call, unless a fault has already fired on the call. In
    /// the history, lag rules are numbered after the step's fault rules.
    pub(super) fn note_lag(&mut self, rule: usize, effect: &str) {
        let rule = self.step_proxy.faults.armed.len() + rule;
        self.record.fault.get_or_insert(Fired {
            rule,
            effect: effect.into(),
            signal: None,
        });
        self.step_proxy.lagged.store(true, Ordering::Relaxed);
    }

    /// Awaits `wait` and returns its result. Returns `None` if the caller hangs up or the step closes first.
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

    /// Forwards the call to the cloud, and returns the cloud's reply as the caller's response.
    pub(super) async fn pass(&mut self) -> Option<Delivery> {
        let reply = self.forward().await;
        self.relay(reply)
    }

    /// Sends the request to the cloud, records the reply, and returns the reply without giving it to the caller.
    ///
    /// Where enabled, this also tests whether an apparent write only reads, and repeats earlier reads after a real
    /// write. A success releases the rules that wait for this call.
    pub(super) async fn forward(&mut self) -> Reply {
        let step_proxy = self.step_proxy.clone();
        let traffic = &step_proxy.traffic;
        let id = self.record.id;
        let call = self.call.clone();
        let is_housekeeping = call
            .as_ref()
            .is_some_and(|call| call.operation.is_housekeeping());
        // Virtual time must not jump while the cloud works on the call.
        let _working = self.clock().working();

        let mut watch = None;
        if let Some(call) = &call
            && !is_housekeeping
        {
            step_proxy.faults.begin_flight(id, call);
            if self.has_unknown_effect(call) {
                watch = Some(Watch::start(traffic, call).await);
            }
        }
        let request = std::mem::take(&mut self.request);
        let copy = step_proxy
            .transcript
            .lock()
            .is_some()
            .then(|| request.clone());
        let (reply, lagged) = traffic
            .account
            .forward(request, call.as_ref(), Caller::Child)
            .await;
        if let Some(request) = copy
            && let Some(call) = &call
            && let Some(transcript) = &mut *step_proxy.transcript.lock()
        {
            transcript.push(Transcribed {
                id,
                request,
                call: call.clone(),
                reply: reply.clone(),
                answered: self.clock().elapsed(),
            });
        }
        if let Some(rule) = lagged {
            self.note_lag(rule, "IAM's write had not reached the service behind it");
        }
        traffic.note_reply(&mut self.record, call.as_ref(), &reply);
        if is_housekeeping {
            return reply;
        }
        if let Some(call) = call {
            if let Some(watch) = watch
                && watch.shows_no_effect(traffic, &call, &reply).await
            {
                traffic.note_observed_read(&mut self.record);
            }
            if self.record.changed_cloud() {
                traffic.probe(id, step_proxy.step, &call).await;
            }
            traffic.remember(CapturedCall::new(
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

    /// Whether a call to a target's server looks like a write only by its HTTP method, and comes from a plan or a
    /// refresh, which should not write. A delete is always taken for a write.
    fn has_unknown_effect(&self, call: &Call) -> bool {
        let is_to_server = RestOperation::of(call).is_some();
        if !is_to_server || !self.record.write || self.record.role == Role::Delete {
            return false;
        }
        let recorder = &self.step_proxy.traffic.recorder;
        let action = recorder.read(|history| Some(history.step_info(self.step_proxy.step)?.action));
        matches!(action, Some(Action::Plan | Action::Refresh))
    }

    /// Passes the cloud's reply on. Where the cloud gave none, the caller gets an error that says why. Returns `None`
    /// only if that error cannot be built.
    pub(super) fn relay(&self, reply: Reply) -> Option<Delivery> {
        let given = reply.given();
        let told = reply.summary();
        let message = match reply {
            Reply::Responded { response, .. } => {
                return Some(Delivery {
                    response,
                    given,
                    told,
                });
            }
            Reply::Unsupported(reason) | Reply::Lost(reason) => {
                format!("the sandbox failed: {reason}")
            }
            Reply::Forbidden(reason) => format!("stackquake's guard refused this: {reason}"),
        };
        let error = ApiError {
            status: given.status,
            code: given.code.clone()?,
            message,
        };
        let response = match &self.call {
            Some(call) => call.operation.encode_error(&error),
            // An SDK tries again after an error that it cannot read, and most services write theirs in JSON.
            None => {
                let body = serde_json::json!({ "__type": error.code, "message": error.message })
                    .to_string();
                Response::builder()
                    .status(error.status)
                    .body(body.into())
                    .ok()?
            }
        };
        Some(Delivery {
            response,
            given,
            told,
        })
    }

    /// Responds with `error`, without forwarding the call. If `error` is `None`, the caller gets no response.
    pub(super) fn inject(&mut self, call: &Call, error: Option<ApiError>) -> Option<Delivery> {
        self.describe("not forwarded");
        let error = error?;
        // A suite's author vouches for an error's code. A code that a trial chose may be a guess.
        if self.step_proxy.traffic.assumptions.chooses_errors {
            grading::grade_chosen_error(&mut self.record, call, &error);
        }
        Some(refusal(call, &error))
    }

    /// Gives the caller `output`, a body or an error, in place of the `real` response. If `output` is `None` or cannot
    /// be encoded, the real response is passed on and the fault does not count as fired. `effect` describes the change
    /// for the history. If the trial only assumes that the API can give such a response, the response is graded as
    /// guessed.
    pub(super) fn replace(
        &mut self,
        call: &Call,
        real: Reply,
        output: Option<Result<serde_json::Value, ApiError>>,
        effect: &str,
    ) -> Option<Delivery> {
        let delivery = match output {
            None => None,
            Some(Err(error)) => {
                grading::grade_chosen_error(&mut self.record, call, &error);
                Some(refusal(call, &error))
            }
            Some(Ok(value)) => self.respond_with(call, &value, Some(&real)),
        };
        if delivery.is_none() {
            let rule = self.record.fault.iter().map(|fired| fired.rule);
            rule.for_each(|rule| self.step_proxy.record(Event::FaultChangedNothing { rule }));
            self.refund();
            return self.relay(real);
        }
        if self.step_proxy.traffic.assumptions.is_speculative {
            let assumption = format!(
                "{} can give the changed response, and it means the same",
                self.record.call
            );
            self.record.add_flaw(Flaw::guessed(assumption));
        }
        self.describe(effect);
        delivery
    }

    /// Encodes `output` as a successful response to the call, based on the `real` response if there is one. If encoding
    /// fails, this records a failure of the harness and returns `None`.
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
        let body = self
            .step_proxy
            .traffic
            .redacted(&call.operation, Direction::Output, output);
        let given = Given {
            body: Some(body),
            ..Given::success(response.status().as_u16(), output)
        };
        Some(Delivery {
            response,
            told: given.summary(),
            given,
        })
    }

    /// Appends `effect` to the record's description of what the fault did. Does nothing if no fault has fired.
    pub(super) fn describe(&mut self, effect: impl AsRef<str>) {
        if let Some(fired) = &mut self.record.fault {
            fired.effect += if fired.effect.is_empty() { "" } else { ", " };
            fired.effect += effect.as_ref();
        }
    }

    /// Takes back a firing whose fault had nothing to act on. The fault is removed from the call's record, and the rule
    /// may fire on a later call instead.
    pub(super) fn refund(&mut self) {
        let Some(fired) = self.record.fault.take() else {
            return;
        };
        if let Some(armed) = self.step_proxy.faults.armed.get(fired.rule) {
            armed.tally.send_modify(Tally::refund);
        }
    }
}

/// Encodes an error in the operation's protocol, as the response for the caller.
pub(super) fn refusal(call: &Call, error: &ApiError) -> Delivery {
    let given = Given::error(error.status, &error.code);
    Delivery {
        response: call.operation.encode_error(error),
        told: given.summary(),
        given,
    }
}

/// Builds the error that a rule describes. A rule with no `code` gets the service's own conflict error, and the result
/// is `None` if the service has no such error.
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
