//! One call's way through the proxy, and what each fault does to it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use tokio::sync::oneshot;

use super::faults::Choice;
use super::race::error_for;
use super::step_proxy::StepProxy;
use super::tally::Tally;
use super::traffic::CapturedCall;
use super::{port, stale};
use crate::api::aws::{self, Call, StandardError};
use crate::api::{ApiError, Reply};
use crate::history::{CallRecord, CloudResponse, Event, Fired};
use crate::model::{Fault, Kill, Signal};
use crate::support::spool;

/// How long after a signal the answer is held for a caller that has not hung up.
const KILL_GRACE: Duration = Duration::from_secs(3);

/// Signals that come closer together than the engine can handle them are merged into one.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(500);

/// An answer for the caller, and how the history words it.
pub(super) type Told = (Response<Bytes>, String);

/// How the connection of a call with no answer ends.
#[derive(Debug, PartialEq)]
pub(super) enum Unanswered {
    Reset,
    /// For a lost answer: every SDK retries after this, while Go's first SDK gives up after a reset.
    Closed,
}

/// The exchange runs as a task of its own: a caller that hangs up drops this future, and the cloud's
/// side of the call must still be finished and recorded.
pub(super) async fn start(
    step_proxy: &Arc<StepProxy>,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Unanswered> {
    let call =
        step_proxy.traffic.account.models().identify(&request.clone().map(|body| spool::decodable(&body)));
    if call.is_none() && aws::scope(&request).is_none() {
        return Ok(port::refuse(step_proxy, request.uri().host().unwrap_or_default()));
    }
    let mut record = step_proxy.traffic.open_record(call.as_ref());
    if call.is_none() {
        let uri = request.uri();
        record.call = format!("{} {}{}", request.method(), uri.host().unwrap_or_default(), uri.path());
    }
    let invocation = request.headers().get("amz-sdk-invocation-id");
    record.invocation = invocation.and_then(|id| id.to_str().ok()).map(str::to_owned);
    let (caller, answer) = oneshot::channel();
    step_proxy
        .in_flight
        .spawn(Exchange { step_proxy: step_proxy.clone(), request, call, record, caller }.run());
    answer.await.unwrap_or(Err(Unanswered::Reset))
}

pub(super) struct Exchange {
    pub step_proxy: Arc<StepProxy>,
    pub record: CallRecord,
    request: Request<Bytes>,
    call: Option<Call>,
    caller: oneshot::Sender<Result<Response<Bytes>, Unanswered>>,
}

impl Exchange {
    async fn run(mut self) {
        if self.step_proxy.over.is_cancelled() {
            return;
        }
        let told = match self.call.clone() {
            Some(call) => self.named(&call).await,
            None => self.pass().await,
        };
        let Self { step_proxy, call, mut record, caller, .. } = self;
        step_proxy.faults.land(record.id);
        if let (Some(call), CloudResponse::NotSent) = (call, &record.cloud) {
            step_proxy.traffic.remember(CapturedCall::new(record.id, step_proxy.step, call, None));
        }
        let (response, summary) = told.unzip();
        let unanswered =
            if record.cloud == CloudResponse::NotSent { Unanswered::Reset } else { Unanswered::Closed };
        record.told = caller.send(response.ok_or(unanswered)).ok().and(summary);
        step_proxy.record(Event::CallEnded(Box::new(record)));
    }

    async fn named(&mut self, call: &Call) -> Option<Told> {
        match self.step_proxy.faults.choose((self.record.id, call), &self.step_proxy.traffic, |_| true) {
            Some(Choice::Fire(rule)) => self.faulted(rule, call).await,
            Some(Choice::Alone(rule)) => self.await_conflict(rule).await,
            None => match self.polled(call) {
                Some(request) => self.answer_poll(request, call).await,
                None => self.lagging(call).await,
            },
        }
    }

    async fn faulted(&mut self, index: usize, call: &Call) -> Option<Told> {
        let step_proxy = self.step_proxy.clone();
        let rule = &step_proxy.faults.armed[index].rule;
        self.record.fault = Some(Fired { rule: index, ..Fired::default() });
        if let Some(until) = &rule.until {
            self.describe(format!("held until {until}"));
            let success = tokio::time::timeout(rule.within, step_proxy.faults.success_of(until));
            let released = self.while_caller_waits(success).await;
            if !matches!(released, Some(Ok(()))) {
                step_proxy.record(Event::HoldExpired { rule: index });
            }
            released?.ok();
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
                let told = self.pass().await;
                self.describe(format!("answer delayed by {}", humantime::format_duration(*by)));
                self.while_caller_waits(tokio::time::sleep(*by)).await.and(told)
            }
            Fault::Stale => {
                let earlier = step_proxy.traffic.seen();
                let reply = self.forward().await;
                let answer = stale::answer(call, &reply, &earlier);
                self.replace(call, reply, answer, "stale answer")
            }
            Fault::Edit(edit) => {
                let reply = self.forward().await;
                let edited =
                    reply.output().and_then(|real| Some(edit.apply(real)).filter(|edited| edited != real));
                self.replace(call, reply, edited.map(Ok), "answer edited")
            }
            Fault::Kill(kill) => self.kill(*kill).await,
            Fault::Barrier(count) => self.barrier(index, *count, call).await,
            Fault::Conflict(refusal) => self.conflict(refusal, call).await,
            Fault::Fail { before, .. } => self.accept(index, *before, call).await,
            Fault::Stall(_) => self.accept(index, false, call).await,
        }
    }

    /// A call that no rule wants still meets the case's lag.
    async fn lagging(&mut self, call: &Call) -> Option<Told> {
        let step_proxy = self.step_proxy.clone();
        let lag = &step_proxy.traffic.account.lag;
        if let Some((rule, error)) = lag.refusal(call) {
            self.note_lag(rule, "IAM's write had not reached it");
            return Some(refusal(call, &error));
        }
        let window = lag.window(call).filter(|_| !self.record.backend);
        let earlier = window.as_ref().map(|window| (window, step_proxy.traffic.seen()));
        let reply = self.forward().await;
        match earlier
            .and_then(|(window, earlier)| Some((window.rule, stale::lagged(call, &reply, &earlier, window)?)))
        {
            Some((rule, old)) => {
                self.note_lag(rule, "");
                self.replace(call, reply, Some(old), "stale answer")
            }
            None => self.relay(reply),
        }
    }

    fn note_lag(&mut self, rule: usize, effect: &str) {
        let rule = self.step_proxy.faults.armed.len() + rule;
        self.record.fault.get_or_insert(Fired { rule, effect: effect.into(), signal: None });
        self.step_proxy.lagged.store(true, Ordering::Relaxed);
    }

    async fn kill(&mut self, kill: Kill) -> Option<Told> {
        let early = if kill.before { None } else { Some(self.pass().await) };
        if self.step_proxy.kill(kill) {
            let signal = match kill.signal {
                Signal::Kill => "SIGKILL",
                Signal::Interrupt => "SIGINT",
                Signal::Terminate => "SIGTERM",
            };
            self.describe(format!("{} held, {signal} sent", if kill.before { "request" } else { "answer" }));
            self.record.fault.iter_mut().for_each(|fired| fired.signal = Some(kill.signal));
            for _ in 1..kill.count {
                self.while_caller_waits(tokio::time::sleep(BETWEEN_SIGNALS)).await?;
                self.step_proxy.kill(kill);
                self.describe("and again");
            }
            self.while_caller_waits(tokio::time::sleep(KILL_GRACE)).await?;
        } else {
            self.unfire();
        }
        match early {
            Some(told) => told,
            None => self.pass().await,
        }
    }

    /// `None` if the caller hung up first.
    pub(super) async fn while_caller_waits<T>(&mut self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = wait => Some(done),
            () = self.caller.closed() => None,
            () = self.step_proxy.over.cancelled() => None,
        }
    }

    pub(super) async fn pass(&mut self) -> Option<Told> {
        let reply = self.forward().await;
        self.relay(reply)
    }

    pub(super) async fn forward(&mut self) -> Reply {
        let (step_proxy, call, id) = (self.step_proxy.clone(), self.call.clone(), self.record.id);
        call.iter().for_each(|call| step_proxy.faults.take_off(id, call));
        let request = std::mem::take(&mut self.request);
        let (reply, lagged) = step_proxy.traffic.account.send_lagging(request, call.as_ref()).await;
        if let Some(rule) = lagged {
            self.note_lag(rule, "IAM's write had not reached the service behind it");
        }
        self.record.cloud = step_proxy.traffic.cloud_response(call.as_ref(), &reply);
        if let Some(call) = call {
            step_proxy.traffic.remember(CapturedCall::new(id, step_proxy.step, call, Some(reply.clone())));
        }
        if self.record.succeeded() {
            step_proxy.faults.note_success(&self.record.call);
        }
        reply
    }

    /// The sandbox's own failures become an error that no SDK retries: a 500 would be tried for an hour.
    pub(super) fn relay(&self, reply: Reply) -> Option<Told> {
        let summary = reply.summary();
        let message = match reply {
            Reply::Answered { response, .. } => return Some((response, summary)),
            Reply::Unsupported(reason) | Reply::Lost(reason) => format!("the sandbox failed: {reason}"),
            Reply::Forbidden(reason) => format!("stackquake's guard refused this: {reason}"),
        };
        let response = match &self.call {
            Some(call) => {
                call.encode_error(&ApiError { status: 400, code: "SandboxFailure".into(), message })
            }
            None => Response::builder().status(400).body(message.into()).ok()?,
        };
        Some((response, summary))
    }

    pub(super) fn inject(&mut self, call: &Call, error: Option<ApiError>) -> Option<Told> {
        self.describe("not forwarded");
        error.map(|error| refusal(call, &error))
    }

    /// Tells the caller `answer` in place of the real one. With none, the fault has not fired.
    fn replace(
        &mut self,
        call: &Call,
        real: Reply,
        answer: Option<Result<serde_json::Value, ApiError>>,
        effect: &str,
    ) -> Option<Told> {
        let told = match answer {
            None => None,
            Some(Err(error)) => Some(refusal(call, &error)),
            Some(Ok(value)) => self.tell(call, &value),
        };
        if told.is_none() {
            self.unfire();
            return self.relay(real);
        }
        self.describe(effect);
        told
    }

    pub(super) fn tell(&self, call: &Call, answer: &serde_json::Value) -> Option<Told> {
        let failed = |error| format!("the changed answer to {} cannot be written: {error}", self.record.call);
        let response =
            call.encode_response(answer).map_err(|error| self.step_proxy.fail(failed(error))).ok()?;
        let status = response.status().as_str().to_owned();
        Some((response, status))
    }

    pub(super) fn describe(&mut self, effect: impl AsRef<str>) {
        if let Some(fired) = &mut self.record.fault {
            fired.effect += if fired.effect.is_empty() { "" } else { ", " };
            fired.effect += effect.as_ref();
        }
    }

    pub(super) fn unfire(&mut self) {
        if let Some(armed) =
            self.record.fault.take().and_then(|fired| self.step_proxy.faults.armed.get(fired.rule))
        {
            armed.tally.send_modify(Tally::refund);
        }
    }
}

fn refusal(call: &Call, error: &ApiError) -> Told {
    (call.encode_error(error), format!("{} {}", error.status, error.code))
}
