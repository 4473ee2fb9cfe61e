//! Chooses the fault for each call, and carries it out.
//!
//! An `Exchange` is one call on its way through the proxy. A `Delivery` is the response for the *caller*, which is the
//! process that made the call. A method that returns `None` in place of a `Delivery` leaves the caller with no
//! response. To *forward* is to send the call to the cloud, to *relay* is to give the caller the cloud's reply, and to
//! *pass* is to do both. To *refund* a fault is to take back its firing, because it had nothing to act on.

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
use crate::model::{CallPattern, Fault, Kill};

/// How long after a signal the response is held for a caller that has not hung up.
pub(super) const KILL_GRACE: Duration = Duration::from_secs(3);

/// The pause between repeated signals. Signals that come faster than the engine handles them are merged into one.
pub(super) const BETWEEN_SIGNALS: Duration = Duration::from_millis(500);

/// How long a call is held, in real time, for its provider to print its stacks and exit.
const LONGEST_DUMP: Duration = Duration::from_secs(20);

/// Takes one request from a provider, and returns what that provider is to get.
///
/// The exchange runs as a task of its own: a caller that hangs up drops this future, and the cloud's
/// side of the call must still be finished and recorded.
pub(super) async fn start(
    step_proxy: &Arc<StepProxy>,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Unanswered> {
    let api = &step_proxy.traffic.account.api;
    let call = api.identify(&request);
    // A request that is neither a known call nor signed is not meant for the API, and is refused.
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
    let playback = step_proxy.playback.lock().clone();
    if let Some(playback) = playback {
        let account = &step_proxy.traffic.account;
        return playback
            .respond(account, request, call)
            .await
            .ok_or(Unanswered::Reset);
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
    /// Carries the call out, gives the caller its response or hangs up on it, and records the call. Does nothing if the
    /// step has closed. A housekeeping call or an unidentified request is forwarded with no fault.
    async fn run(mut self) {
        if self.step_proxy.closed.is_cancelled() {
            return;
        }
        self.step_proxy.traffic.wait_for_server();
        let delivery = match self.call.clone() {
            _ if self.step_proxy.stops_providers_at(&self.record.call) => {
                self.while_caller_waits(tokio::time::sleep(LONGEST_DUMP))
                    .await;
                None
            }
            Some(call) if !call.operation.is_housekeeping() => self.dispatch(&call).await,
            _ => self.pass().await,
        };
        let Self {
            step_proxy,
            call,
            mut record,
            caller,
            ..
        } = self;
        step_proxy.faults.end_flight(record.id);
        let armed = record
            .fault
            .as_ref()
            .and_then(|fired| step_proxy.faults.armed.get(fired.rule));
        if armed.is_some_and(|armed| armed.rule.fault.turns_caller_away()) {
            step_proxy.traffic.wait_for_fault();
        }
        // `forward` keeps the calls that reach the cloud. The others are kept here, so that every attempt is counted.
        if let Some(call) = call
            && record.cloud == CloudResponse::NotSent
        {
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
            None => {
                let hang_up = if record.cloud == CloudResponse::NotSent {
                    Unanswered::Reset
                } else {
                    Unanswered::Closed
                };
                // The caller may have hung up first.
                let _ = caller.send(Err(hang_up));
            }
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

    /// Chooses the fault, if any, that applies to a call, carries the call out, and returns the response for the
    /// caller. `None` means that the caller gets no response.
    async fn dispatch(&mut self, call: &Call) -> Option<Delivery> {
        let traffic = &self.step_proxy.traffic;
        // The cloud does not know the token of a `page` fault's empty page, so the proxy gives the page that it held
        // back.
        if page::asks_for_rest(call)
            && let Some(reply) = page::held_back(call, &traffic.seen())
        {
            traffic.note_reply(&mut self.record, Some(call), &reply);
            return self.relay(reply);
        }
        let faults = &self.step_proxy.faults;
        // Rules of every kind may fire. `Alone` means that a `conflict` rule matches, but has no other call in flight
        // to conflict with yet.
        match faults.choose(self.record.id, call, traffic, |_| true) {
            Some(Choice::Fire(rule)) => self.faulted(rule, call).await,
            Some(Choice::Alone(rule)) => self.await_conflict(rule).await,
            None => match self.polled(call) {
                Some(write) => self.respond_to_poll(write, call).await,
                None => self.lagging(call).await,
            },
        }
    }

    /// Carries out the fault of the rule with this index.
    async fn faulted(&mut self, index: usize, call: &Call) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let rule = &step_proxy.faults.armed[index].rule;
        self.record.fault = Some(Fired {
            rule: index,
            ..Fired::default()
        });
        if let Some(until) = &rule.until {
            self.hold_until(index, until, rule.within).await?;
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
            Fault::Delay(duration) => self.delay(*duration).await,
            Fault::Stale => self.respond_stale(call).await,
            Fault::Edit(edit) => {
                let edited = |real: &Value| Some(edit.apply(real));
                self.change(call, "answer edited", edited).await
            }
            Fault::Reorder(paths) => {
                let reordered = |real: &Value| Some(varied(real, paths, reorder));
                self.change(call, "list reordered", reordered).await
            }
            Fault::Respell(paths) => {
                let respelt = |real: &Value| Some(varied(real, paths, respell));
                self.change(call, "JSON respelt", respelt).await
            }
            Fault::Page => {
                let emptied = |real: &Value| page::empty(call, real);
                self.change(call, "empty page first", emptied).await
            }
            Fault::Kill(kill) => self.kill(*kill).await,
            Fault::Barrier(count) => self.barrier(index, *count, call).await,
            Fault::Conflict(refusal) => self.conflict(refusal, call).await,
            Fault::Fail { before, .. } => self.accept(index, *before, call).await,
            Fault::Stall(_) => self.accept(index, false, call).await,
        }
    }

    /// Holds the call until another call that matches `until` has succeeded, for at most `within`. Returns `None` if
    /// the caller has stopped waiting. If no such call succeeds, the history records that the hold of `rule` expired.
    async fn hold_until(
        &mut self,
        rule: usize,
        until: &CallPattern,
        within: Duration,
    ) -> Option<()> {
        let step_proxy = self.step_proxy.clone();
        self.describe(format!("held until {until}"));
        let success = step_proxy.faults.success_of(until);
        let success_in_time = step_proxy.traffic.clock().timeout(within, success);
        let waited = self.while_caller_waits(success_in_time).await;
        let was_released = waited.flatten().is_some();
        if !was_released {
            step_proxy.record(Event::HoldExpired { rule });
        }
        waited?;
        Some(())
    }

    /// Forwards the call at once, and holds its response back for `duration`. Returns `None` if the caller stops
    /// waiting first.
    async fn delay(&mut self, duration: Duration) -> Option<Delivery> {
        let delivery = self.pass().await;
        let shown = humantime::format_duration(duration);
        self.describe(format!("answer delayed by {shown}"));
        self.step_proxy.traffic.wait_for_fault();
        self.while_caller_waits(self.clock().sleep(duration))
            .await?;
        self.step_proxy.traffic.wait_for_server();
        delivery
    }

    /// Gives a read the response that it would have had before the last write that affects it. If no older response can
    /// be known, the real one is passed on and the fault does not count as fired.
    async fn respond_stale(&mut self, call: &Call) -> Option<Delivery> {
        let earlier = self.step_proxy.traffic.seen();
        let reply = self.forward().await;
        let old = stale::before_last_write(call, &reply, &earlier);
        self.replace(call, reply, old, "stale answer")
    }

    /// Forwards the call, and gives the caller the response that `make` derives from the real output. If `make` changes
    /// nothing, the real response is passed on and the fault does not count as fired.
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

    /// Forwards a call that no rule matches, and applies the case's lag: the call may be refused because an IAM write
    /// has not spread yet, or get a stale response.
    async fn lagging(&mut self, call: &Call) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let lag = &step_proxy.traffic.account.lag;
        if let Some((rule, error)) = lag.refusal(call) {
            self.note_lag(rule, "IAM's write had not reached it");
            return Some(refusal(call, &error));
        }
        // The window says which writes the call cannot see yet. The engine's calls to its own state never lag.
        let window = match lag.window(call) {
            Some(window) if !self.record.backend => window,
            _ => return self.pass().await,
        };
        let earlier = step_proxy.traffic.seen();
        let reply = self.forward().await;
        let Some(old) = stale::lagged(call, &reply, &earlier, &window) else {
            return self.relay(reply);
        };
        // The effect is left empty here, since `replace` describes it.
        self.note_lag(window.rule, "");
        self.replace(call, reply, Some(old), "stale answer")
    }

    /// Signals the command's processes while the call is held, either before or after the cloud has seen it.
    async fn kill(&mut self, kill: Kill) -> Option<Delivery> {
        if kill.before {
            self.signal_and_hold(kill).await?;
            return self.pass().await;
        }
        let delivery = self.pass().await;
        self.signal_and_hold(kill).await?;
        delivery
    }

    /// Sends the fault's signals, and gives them time to act. Returns `None` if the caller has stopped waiting. If
    /// there is no process to signal, the fault does not count as fired and the call goes on at once.
    async fn signal_and_hold(&mut self, kill: Kill) -> Option<()> {
        if !self.step_proxy.kill(kill) {
            self.refund();
            return Some(());
        }
        self.describe(kill.in_words());
        if let Some(fired) = &mut self.record.fault {
            fired.signal = Some(kill.signal);
        }
        for _ in 1..kill.count {
            self.while_caller_waits(self.clock().sleep(BETWEEN_SIGNALS))
                .await?;
            self.step_proxy.kill(kill);
            self.describe("and again");
        }
        self.while_caller_waits(self.clock().sleep(KILL_GRACE))
            .await
    }
}
