//! A case's calls: whole in memory for those who need their values, and redacted in its history.
//!
//! A *probe* is an earlier read that the harness repeats after a write, to learn what the write changed. An *observed
//! read* is a call that looks like a write by its HTTP method, but was seen to change nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use http::Request;
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::Value;

use super::grading::Assumptions;
use super::probe::StackProbe;
use super::reads::ReadsByTopic;
use crate::api::{Call, Direction, Operation, Reply};
use crate::backend::{Account, Caller};
use crate::clock::{self, Clock};
use crate::history::{CallRecord, CloudResponse, Event, Seconds, Secrets, StepId};
use crate::model::Arguments;
use crate::record::Recorder;
use crate::support::leaves;
use crate::vocabulary::Role;

/// A larger request or response is left out of the history.
const LARGEST_RECORDED: usize = 64 << 10;
/// How many reads follow one write, at most.
const MOST_PROBES: usize = 24;

/// An attempt at a named call.
pub struct CapturedCall {
    pub id: u64,
    pub step: StepId,
    pub call: Call,
    pub out_of_band: bool,
    /// `None` if the cloud never saw the call.
    pub reply: Option<Reply>,
    pub at: Instant,
}

impl CapturedCall {
    pub(super) fn new(
        id: u64,
        step: StepId,
        call: Call,
        reply: Option<Reply>,
        at: Instant,
    ) -> Self {
        Self {
            id,
            step,
            call,
            out_of_band: false,
            reply,
            at,
        }
    }

    pub fn output(&self) -> Option<&Value> {
        self.reply.as_ref()?.output()
    }

    pub fn is_answered_read(&self) -> bool {
        self.output().is_some() && self.call.operation.is_read()
    }

    pub fn changed_cloud(&self) -> bool {
        self.output().is_some() && !self.call.operation.is_read()
    }
}

/// An engine's request that a provider refresh one resource, kept so that an experiment can make it again.
#[derive(Clone)]
pub struct PluginRead {
    pub step: StepId,
    pub type_name: String,
    /// The request that configured the provider beforehand.
    pub configure: Request<Bytes>,
    pub read: Request<Bytes>,
}

pub struct Traffic {
    pub account: Arc<Account>,
    pub recorder: Arc<Recorder>,
    pub secrets: Arc<Secrets>,
    pub assumptions: Assumptions,
    /// Set if the case is run only to find a site.
    pub stack_probe: Option<Arc<StackProbe>>,
    /// The calls that were seen to change nothing though their methods write, each with its recorded parameters.
    observed_reads: Mutex<Vec<(String, Value)>>,
    calls: Mutex<Vec<Arc<CapturedCall>>>,
    /// The reads among `calls` that succeeded.
    reads: Mutex<ReadsByTopic>,
    next_id: AtomicU64,
    /// This keeps the clock from jumping while a provider that sleeps may be waiting for a server.
    server_wait: Mutex<Option<clock::Guard>>,
    /// `Some` once writes are followed by probes. Each probe has the id of its write.
    probes: Mutex<Option<Vec<CapturedCall>>>,
    /// `Some` while the arguments that the engine gives to providers are kept, each with its time and its block's type.
    pub arguments: Mutex<Option<Vec<(Seconds, String, Arguments)>>>,
    /// `Some` while the engine's requests to refresh are kept. Only those of the latest step that made any are.
    pub plugin_reads: Mutex<Option<Vec<PluginRead>>>,
}

impl Traffic {
    pub fn new(account: Arc<Account>, recorder: Arc<Recorder>) -> Self {
        let secrets = recorder.secrets.clone();
        Self {
            account,
            recorder,
            secrets,
            assumptions: Assumptions::default(),
            stack_probe: None,
            observed_reads: Mutex::default(),
            calls: Mutex::default(),
            reads: Mutex::default(),
            next_id: AtomicU64::new(1),
            server_wait: Mutex::default(),
            probes: Mutex::default(),
            arguments: Mutex::default(),
            plugin_reads: Mutex::default(),
        }
    }

    pub fn assuming(self, assumptions: Assumptions) -> Self {
        Self {
            assumptions,
            ..self
        }
    }

    pub fn clock(&self) -> &Arc<Clock> {
        &self.recorder.clock
    }

    /// Keeps the case in real time from now on, if it has a server that may be at work with no sign of that.
    pub(super) fn wait_for_server(&self) {
        if self.account.upstream.may_work_unseen() {
            self.server_wait
                .lock()
                .get_or_insert_with(|| self.clock().working());
        }
    }

    /// Lets the clock jump until the next call or step. A provider that a fault has turned away waits only to try again.
    pub(super) fn wait_for_fault(&self) {
        self.server_wait.lock().take();
    }

    /// The calls so far, in the order in which the cloud responded.
    pub fn seen(&self) -> Vec<Arc<CapturedCall>> {
        self.calls.lock().clone()
    }

    /// The calls that `seen` gives, but for the first `count`.
    pub fn seen_after(&self, count: usize) -> Vec<Arc<CapturedCall>> {
        self.calls.lock()[count..].to_vec()
    }

    /// How many calls have begun.
    pub fn count(&self) -> u64 {
        self.next_id.load(Ordering::Relaxed) - 1
    }

    /// Makes an out-of-band call for a step, with no fault, and records the call in the history.
    pub async fn out_of_band(
        &self,
        step: StepId,
        operation: &Operation,
        region: &str,
        params: &Value,
    ) -> Result<Reply> {
        let (request, call) = operation.request(region, params)?;
        let mut record = self.open_record(Some(&call));
        let reply = self
            .account
            .forward(request, Some(&call), Caller::Harness)
            .await
            .0;
        self.note_reply(&mut record, Some(&call), &reply);
        self.assumptions.grade_out_of_band(&mut record);
        record.told = Some(reply.summary());
        record.given = Some(reply.given());
        let captured = CapturedCall::new(
            record.id,
            step,
            call,
            Some(reply.clone()),
            self.clock().now(),
        );
        self.remember(CapturedCall {
            out_of_band: true,
            ..captured
        });
        self.recorder
            .record(Some(step), Event::CallEnded(Box::new(record)));
        Ok(reply)
    }

    /// Turns on probing: from now on, each write is followed by repeats of the earlier reads that it may affect, to see
    /// how their responses changed. Does nothing for a cloud whose responses may lag.
    pub fn start_probing(&self) {
        if self.account.upstream.shows_writes_at_once() {
            self.probes.lock().get_or_insert_default();
        }
    }

    /// If providers' arguments are being kept, calls `read` and stores the block's type and arguments that it returns.
    pub fn note_arguments(&self, read: impl FnOnce() -> Option<(String, Arguments)>) {
        if let Some(kept) = &mut *self.arguments.lock() {
            kept.extend(read().map(|(name, arguments)| (self.recorder.now(), name, arguments)));
        }
    }

    /// Keeps an engine's request to refresh a resource, if such requests are being kept.
    pub fn note_plugin_read(&self, read: PluginRead) {
        if let Some(kept) = &mut *self.plugin_reads.lock() {
            kept.retain(|earlier| earlier.step == read.step);
            kept.push(read);
        }
    }

    pub fn take_probes(&self) -> Vec<CapturedCall> {
        self.probes.lock().take().unwrap_or_default()
    }

    /// If probing is on, repeats the earlier reads that a write may have affected, and stores their replies under the
    /// write's `id`.
    pub(super) async fn probe(&self, id: u64, step: StepId, write: &Call) {
        if self.probes.lock().is_none() {
            return;
        }
        for read in self.reads_affected_by(write) {
            let reply = self.send_again(&read).await;
            let probe = CapturedCall::new(id, step, read, reply, self.clock().now());
            self.probes.lock().get_or_insert_default().push(probe);
        }
    }

    fn reads_affected_by(&self, write: &Call) -> Vec<Call> {
        let calls = self.calls.lock();
        let reads = self.reads.lock();
        let positions = reads.affected_by(write);
        first_distinct(positions.map(|position| &calls[position].call))
    }

    /// The distinct reads of a service that have succeeded, the latest first. At most `MOST_PROBES` are returned.
    pub(super) fn latest_reads(&self, service: &str) -> Vec<Call> {
        let calls = self.calls.lock();
        let reads = calls.iter().rev().filter(|captured| {
            captured.is_answered_read() && captured.call.operation.service() == service
        });
        first_distinct(reads.map(|captured| &captured.call))
    }

    /// Repeats a call as the harness, so that the history does not record it. Returns `None` if the call cannot be
    /// made.
    pub(super) async fn send_again(&self, call: &Call) -> Option<Reply> {
        self.account
            .call(&call.operation.call(), &call.region, &call.params)
            .await
            .ok()
    }

    /// Reclassifies an apparent write as a read, together with every earlier and later call that has the same name and
    /// parameters.
    pub(super) fn note_observed_read(&self, record: &mut CallRecord) {
        record.mark_as_read();
        self.observed_reads
            .lock()
            .push((record.call.clone(), record.params.clone()));
        self.recorder.amend(|history| history.mark_as_reads(record));
    }

    /// Records the cloud's own reply to a call, with its grade.
    pub(super) fn note_reply(&self, record: &mut CallRecord, call: Option<&Call>, reply: &Reply) {
        record.cloud = self.cloud_response(call, reply);
        record.modelled = reply.modelled().cloned();
        self.assumptions.grade_reply(record, call, reply);
    }

    pub(super) fn remember(&self, call: CapturedCall) {
        let mut calls = self.calls.lock();
        if call.is_answered_read() {
            self.reads.lock().add(calls.len(), &call.call);
        }
        calls.push(Arc::new(call));
    }

    /// Starts the history's record of a call, with a new id, redacted parameters, and whether the call writes. `call`
    /// is `None` for a request that could not be identified.
    pub(super) fn open_record(&self, call: Option<&Call>) -> CallRecord {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let record = CallRecord {
            id,
            started: self.recorder.now(),
            ..CallRecord::default()
        };
        let Some(call) = call else { return record };
        // The engine's calls to its own state are marked, and never count as writes.
        let backend = self.account.is_state_call(call);
        let mut record = CallRecord {
            backend,
            call: call.operation.call(),
            region: call.region.clone(),
            token: call.operation.token().map(str::to_owned),
            params: self.redacted(&call.operation, Direction::Input, &call.params),
            ..record
        };
        let is_observed_read = self
            .observed_reads
            .lock()
            .iter()
            .any(|(name, params)| *name == record.call && *params == record.params);
        if !call.operation.is_read() && !backend && !is_observed_read {
            record.write = true;
            record.role = Role::of_write(call.operation.name());
        }
        record
    }

    /// Converts the cloud's reply to the form that the history stores, with its output redacted.
    fn cloud_response(&self, call: Option<&Call>, reply: &Reply) -> CloudResponse {
        match reply {
            Reply::Responded {
                response,
                output: Ok(output),
            } => {
                let output =
                    call.map(|call| self.redacted(&call.operation, Direction::Output, output));
                CloudResponse::Done {
                    status: response.status().as_u16(),
                    answer: output.unwrap_or_default(),
                }
            }
            Reply::Responded {
                output: Err(error), ..
            } => CloudResponse::Refused {
                status: error.status,
                code: error.code.clone(),
                message: error.message.clone(),
            },
            Reply::Unsupported(reason) => CloudResponse::Unsupported {
                reason: reason.clone(),
            },
            Reply::Forbidden(reason) => CloudResponse::Forbidden {
                reason: reason.clone(),
            },
            Reply::Lost(reason) => CloudResponse::Unknown {
                reason: reason.clone(),
            },
        }
    }

    /// Copies a request's or a response's value for the history, with its secrets masked. A value larger than
    /// `LARGEST_RECORDED` is replaced by a note of its size.
    pub(super) fn redacted(&self, operation: &Operation, side: Direction, value: &Value) -> Value {
        let mut value = value.clone();
        operation.redact(side, &mut value, &|secret| self.secrets.mask(secret));

        let size: usize = leaves(&value).iter().map(|leaf| leaf.len()).sum();
        if size > LARGEST_RECORDED {
            format!("({size} bytes left out)").into()
        } else {
            value
        }
    }
}

/// The first `MOST_PROBES` reads that differ in their operation or their parameters.
fn first_distinct<'a>(reads: impl Iterator<Item = &'a Call>) -> Vec<Call> {
    let distinct = reads.unique_by(|read| (read.operation.call(), read.params.to_string()));
    distinct.take(MOST_PROBES).cloned().collect()
}
