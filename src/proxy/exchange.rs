//! One call's way through the proxy, and what each fault does to it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use tokio::sync::oneshot;

use super::{Fault, Kill, Seen, Stage, port, stale};
use crate::aws::{self, ApiError, Call, Stock};
use crate::cloud::Reply;
use crate::history::{CallRecord, CloudAnswer, Event, Fired, Signal};

/// How long after a signal the answer is held for a caller that has not hung up.
const KILL_GRACE: Duration = Duration::from_secs(3);
/// How long `until` waits before the order that it asks for is taken to be impossible.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

/// An answer for the caller, and how the history words it.
type Told = (Response<Bytes>, String);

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
    stage: &Arc<Stage>,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Unanswered> {
    let call = stage.traffic.account.models().identify(&request);
    if call.is_none() && aws::scope(&request).is_none() {
        return Ok(port::refuse(stage, request.uri().host().unwrap_or_default()));
    }
    let mut record = stage.traffic.open_record(call.as_ref());
    if call.is_none() {
        let uri = request.uri();
        record.call = format!("{} {}{}", request.method(), uri.host().unwrap_or_default(), uri.path());
    }
    let invocation = request.headers().get("amz-sdk-invocation-id");
    record.invocation = invocation.and_then(|id| id.to_str().ok()).map(str::to_owned);
    let (caller, answer) = oneshot::channel();
    stage.in_flight.spawn(Exchange { stage: stage.clone(), request, call, record, caller }.run());
    answer.await.unwrap_or(Err(Unanswered::Reset))
}

struct Exchange {
    stage: Arc<Stage>,
    request: Request<Bytes>,
    call: Option<Call>,
    record: CallRecord,
    caller: oneshot::Sender<Result<Response<Bytes>, Unanswered>>,
}

impl Exchange {
    async fn run(mut self) {
        if self.stage.over.is_cancelled() {
            return;
        }
        let chosen = self.call.clone().and_then(|call| Some((self.stage.choose(&call)?, call)));
        let told = match chosen {
            Some((rule, call)) => self.faulted(rule, &call).await,
            None => self.pass().await,
        };
        let Self { stage, call, mut record, caller, .. } = self;
        if let (Some(call), CloudAnswer::NotSent) = (call, &record.cloud) {
            stage.traffic.remember(Seen {
                id: record.id,
                step: stage.step,
                call,
                out_of_band: false,
                reply: None,
            });
        }
        let (response, summary) = told.unzip();
        let unanswered =
            if record.cloud == CloudAnswer::NotSent { Unanswered::Reset } else { Unanswered::Closed };
        record.told = caller.send(response.ok_or(unanswered)).ok().and(summary);
        stage.record(Event::CallEnded(Box::new(record)));
    }

    async fn faulted(&mut self, index: usize, call: &Call) -> Option<Told> {
        let stage = self.stage.clone();
        let rule = &stage.rules[index];
        self.record.fault = Some(Fired { rule: index, effect: String::new(), signal: None });
        if let Some(until) = &rule.until {
            self.describe(format!("held until {until}"));
            let released =
                self.while_caller_waits(tokio::time::timeout(LONGEST_HOLD, stage.success_of(until))).await;
            if !matches!(released, Some(Ok(()))) {
                stage.record(Event::HoldExpired { rule: index });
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
            Fault::Error { code, message, status } => {
                self.inject(call, Some(operation.error(code, message.as_deref(), *status)))
            }
            Fault::Throttle => self.inject(call, operation.stock_error(Stock::Throttle)),
            Fault::Deny => self.inject(call, operation.stock_error(Stock::Deny)),
            Fault::Delay(by) => {
                let told = self.pass().await;
                self.describe(format!("answer delayed by {}", humantime::format_duration(*by)));
                self.while_caller_waits(tokio::time::sleep(*by)).await.and(told)
            }
            Fault::Stale => {
                let earlier = stage.traffic.seen();
                let reply = self.forward().await;
                let answer = stale::answer(call, &reply, &earlier);
                self.replace(call, reply, answer, "stale answer")
            }
            Fault::Edit(edit) => {
                let reply = self.forward().await;
                let edited =
                    reply.answer().and_then(|real| Some(edit.apply(real)).filter(|edited| edited != real));
                self.replace(call, reply, edited.map(Ok), "answer edited")
            }
            Fault::Kill(kill) => self.kill(*kill).await,
        }
    }

    async fn kill(&mut self, kill: Kill) -> Option<Told> {
        let early = if kill.before { None } else { Some(self.pass().await) };
        if self.stage.kill(kill) {
            let signal = match kill.signal {
                Signal::Kill => "SIGKILL",
                Signal::Interrupt => "SIGINT",
                Signal::Terminate => "SIGTERM",
            };
            self.describe(format!("{} held, {signal} sent", if kill.before { "request" } else { "answer" }));
            self.record.fault.iter_mut().for_each(|fired| fired.signal = Some(kill.signal));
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
    async fn while_caller_waits<T>(&mut self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = wait => Some(done),
            () = self.caller.closed() => None,
            () = self.stage.over.cancelled() => None,
        }
    }

    async fn pass(&mut self) -> Option<Told> {
        let reply = self.forward().await;
        self.relay(reply)
    }

    async fn forward(&mut self) -> Reply {
        let (stage, call) = (&self.stage, self.call.as_ref());
        let reply = stage.traffic.account.send(std::mem::take(&mut self.request), call).await;
        self.record.cloud = stage.traffic.cloud_answer(call, &reply);
        if let Some(call) = call.cloned() {
            let (id, step) = (self.record.id, stage.step);
            stage.traffic.remember(Seen { id, step, call, out_of_band: false, reply: Some(reply.clone()) });
        }
        if self.record.succeeded() {
            stage.note_success(&self.record.call);
        }
        reply
    }

    /// The sandbox's own failures become an error that no SDK retries: a 500 would be tried for an hour.
    fn relay(&self, reply: Reply) -> Option<Told> {
        let summary = reply.summary();
        let message = match reply {
            Reply::Answered { response, .. } => return Some((response, summary)),
            Reply::Unsupported(reason) | Reply::Lost(reason) => format!("the sandbox failed: {reason}"),
        };
        let response = match &self.call {
            Some(call) => call.write_error(&ApiError { status: 400, code: "SandboxFailure".into(), message }),
            None => Response::builder().status(400).body(message.into()).ok()?,
        };
        Some((response, summary))
    }

    fn inject(&mut self, call: &Call, error: Option<ApiError>) -> Option<Told> {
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
            Some(Ok(value)) => match call.write_answer(&value) {
                Ok(response) => {
                    let status = response.status().as_str().to_owned();
                    Some((response, status))
                }
                Err(error) => {
                    self.stage.fail(format!(
                        "the changed answer to {} cannot be written: {error}",
                        self.record.call
                    ));
                    None
                }
            },
        };
        if told.is_none() {
            self.unfire();
            return self.relay(real);
        }
        self.describe(effect);
        told
    }

    fn describe(&mut self, effect: impl AsRef<str>) {
        if let Some(fired) = &mut self.record.fault {
            fired.effect += if fired.effect.is_empty() { "" } else { ", " };
            fired.effect += effect.as_ref();
        }
    }

    fn unfire(&mut self) {
        if let Some(fired) = self.record.fault.take() {
            self.stage.refund(fired.rule);
        }
    }
}

fn refusal(call: &Call, error: &ApiError) -> Told {
    (call.write_error(error), format!("{} {}", error.status, error.code))
}
