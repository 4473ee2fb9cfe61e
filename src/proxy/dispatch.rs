//! Chooses the fault for each call, and carries it out.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;
use tokio::sync::oneshot;

use super::exchange::{Delivery, Exchange, Unanswered, error_for, refusal};
use super::faults::Choice;
use super::step_proxy::StepProxy;
use super::traffic::CapturedCall;
use super::{grading, page, stale};
use crate::api::{Call, StandardError};
use crate::history::{CloudResponse, Event, Fired};
use crate::model::variant::{reorder, respell, varied};
use crate::model::{Fault, Kill, Signal};

/// How long after a signal the response is held for a caller that has not hung up.
const KILL_GRACE: Duration = Duration::from_secs(3);

/// Signals that come closer together than the engine can handle them are merged into one.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(500);

/// The exchange runs as a task of its own: a caller that hangs up drops this future, and the cloud's
/// side of the call must still be finished and recorded.
pub(super) async fn start(
    step_proxy: &Arc<StepProxy>,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Unanswered> {
    let api = &step_proxy.traffic.account.api;
    let call = api.identify(&request);
    if call.is_none() && !api.is_signed(&request) {
        return Ok(step_proxy.refuse_host(request.uri().host().unwrap_or_default()));
    }
    let mut record = step_proxy.traffic.open_record(call.as_ref());
    if call.is_none() {
        let uri = request.uri();
        record.call = format!(
            "{} {}{}",
            request.method(),
            uri.host().unwrap_or_default(),
            uri.path()
        );
    }
    record.invocation = api.invocation_id(&request).map(str::to_owned);
    let (caller, response) = oneshot::channel();
    let exchange = Exchange {
        step_proxy: step_proxy.clone(),
        request,
        call,
        record,
        caller,
    };
    step_proxy.in_flight.spawn(exchange.run());
    response.await.unwrap_or(Err(Unanswered::Reset))
}

impl Exchange {
    async fn run(mut self) {
        if self.step_proxy.closed.is_cancelled() {
            return;
        }
        let delivery = match self
            .call
            .clone()
            .filter(|call| !call.operation.is_housekeeping())
        {
            Some(call) => self.dispatch(&call).await,
            None => self.pass().await,
        };
        let Self {
            step_proxy,
            call,
            mut record,
            caller,
            ..
        } = self;
        step_proxy.faults.end_flight(record.id);
        if let (Some(call), CloudResponse::NotSent) = (call, &record.cloud) {
            step_proxy.traffic.remember(CapturedCall::new(
                record.id,
                step_proxy.step,
                call,
                None,
                step_proxy.traffic.clock().now(),
            ));
        }
        match delivery {
            Some(Delivery {
                response,
                given,
                told,
            }) => {
                if caller.send(Ok(response)).is_ok() {
                    record.given = Some(given);
                    record.told = Some(told);
                }
            }
            None if record.cloud == CloudResponse::NotSent => {
                drop(caller.send(Err(Unanswered::Reset)))
            }
            None => drop(caller.send(Err(Unanswered::Closed))),
        }
        grading::finish(&mut record);
        let faulted = record.fault.is_some();
        tracing::debug!(
            call = record.call,
            told = record.told,
            faulted,
            "call ended"
        );
        step_proxy.record(Event::CallEnded(Box::new(record)));
    }

    async fn dispatch(&mut self, call: &Call) -> Option<Delivery> {
        let traffic = &self.step_proxy.traffic;
        if page::asks_for_rest(call)
            && let Some(reply) = page::held_back(call, &traffic.seen())
        {
            traffic.note_reply(&mut self.record, Some(call), &reply);
            return self.relay(reply);
        }
        match self.step_proxy.faults.choose(
            (self.record.id, call),
            &self.step_proxy.traffic,
            |_| true,
        ) {
            Some(Choice::Fire(rule)) => self.faulted(rule, call).await,
            Some(Choice::Alone(rule)) => self.await_conflict(rule).await,
            None => match self.polled(call) {
                Some(request) => self.respond_to_poll(request, call).await,
                None => self.lagging(call).await,
            },
        }
    }

    async fn faulted(&mut self, index: usize, call: &Call) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let rule = &step_proxy.faults.armed[index].rule;
        self.record.fault = Some(Fired {
            rule: index,
            ..Fired::default()
        });
        if let Some(until) = &rule.until {
            self.describe(format!("held until {until}"));
            let success = step_proxy
                .traffic
                .clock()
                .timeout(rule.within, step_proxy.faults.success_of(until));
            let released = self.while_caller_waits(success).await;
            if released != Some(Some(())) {
                step_proxy.record(Event::HoldExpired { rule: index });
            }
            released?;
        }
        let operation = &call.operation;
        match &rule.fault {
            Fault::Hold => self.pass().await,
            Fault::DropRequest => {
                self.describe("request dropped");
                None
            }
            Fault::DropResponse => {
                self.forward().await;
                self.describe("answer dropped");
                None
            }
            Fault::Error(refusal) => self.inject(call, error_for(refusal, call)),
            Fault::Throttle => self.inject(call, operation.standard_error(StandardError::Throttle)),
            Fault::Deny => self.inject(call, operation.standard_error(StandardError::Deny)),
            Fault::Delay(by) => {
                let delivery = self.pass().await;
                self.describe(format!(
                    "answer delayed by {}",
                    humantime::format_duration(*by)
                ));
                self.while_caller_waits(self.clock().sleep(*by))
                    .await
                    .and(delivery)
            }
            Fault::Stale => {
                let earlier = step_proxy.traffic.seen();
                let reply = self.forward().await;
                let old = stale::before_last_write(call, &reply, &earlier);
                self.replace(call, reply, old, "stale answer")
            }
            Fault::Edit(edit) => {
                self.change(call, "answer edited", |real| Some(edit.apply(real)))
                    .await
            }
            Fault::Reorder(paths) => {
                self.change(call, "list reordered", |real| {
                    Some(varied(real, paths, reorder))
                })
                .await
            }
            Fault::Respell(paths) => {
                self.change(call, "JSON respelt", |real| {
                    Some(varied(real, paths, respell))
                })
                .await
            }
            Fault::Page => {
                self.change(call, "empty page first", |real| page::empty(call, real))
                    .await
            }
            Fault::Kill(kill) => self.kill(*kill).await,
            Fault::Barrier(count) => self.barrier(index, *count, call).await,
            Fault::Conflict(refusal) => self.conflict(refusal, call).await,
            Fault::Fail { before, .. } => self.accept(index, *before, call).await,
            Fault::Stall(_) => self.accept(index, false, call).await,
        }
    }

    /// Gives the caller another answer that is made from the real one.
    async fn change(
        &mut self,
        call: &Call,
        effect: &str,
        make: impl FnOnce(&Value) -> Option<Value>,
    ) -> Option<Delivery> {
        let reply = self.forward().await;
        let changed = reply
            .output()
            .and_then(|real| make(real).filter(|changed| changed != real));
        self.replace(call, reply, changed.map(Ok), effect)
    }

    /// The case's lag still applies to a call that no rule matches.
    async fn lagging(&mut self, call: &Call) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let lag = &step_proxy.traffic.account.lag;
        if let Some((rule, error)) = lag.refusal(call) {
            self.note_lag(rule, "IAM's write had not reached it");
            return Some(refusal(call, &error));
        }
        let window = lag.window(call).filter(|_| !self.record.backend);
        let earlier = window
            .as_ref()
            .map(|window| (window, step_proxy.traffic.seen()));
        let reply = self.forward().await;
        let Some((window, earlier)) = earlier else {
            return self.relay(reply);
        };
        let Some(old) = stale::lagged(call, &reply, &earlier, window) else {
            return self.relay(reply);
        };
        self.note_lag(window.rule, "");
        self.replace(call, reply, Some(old), "stale answer")
    }

    async fn kill(&mut self, kill: Kill) -> Option<Delivery> {
        let early = if kill.before {
            None
        } else {
            Some(self.pass().await)
        };
        if self.step_proxy.kill(kill) {
            let signal = match kill.signal {
                Signal::Kill => "SIGKILL",
                Signal::Interrupt => "SIGINT",
                Signal::Terminate => "SIGTERM",
            };
            self.describe(format!(
                "{} held, {signal} sent",
                if kill.before { "request" } else { "answer" }
            ));
            self.record
                .fault
                .iter_mut()
                .for_each(|fired| fired.signal = Some(kill.signal));
            for _ in 1..kill.count {
                self.while_caller_waits(self.clock().sleep(BETWEEN_SIGNALS))
                    .await?;
                self.step_proxy.kill(kill);
                self.describe("and again");
            }
            self.while_caller_waits(self.clock().sleep(KILL_GRACE))
                .await?;
        } else {
            self.refund();
        }
        match early {
            Some(delivery) => delivery,
            None => self.pass().await,
        }
    }
}
