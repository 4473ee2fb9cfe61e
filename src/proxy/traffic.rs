//! A case's calls: whole in memory for those who need their values, and redacted in its history.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{Call, Direction, Operation, Reply};
use crate::backend::{Account, Caller};
use crate::clock::Clock;
use crate::history::{CallRecord, CloudResponse, Event, Seconds, Secrets, StepId};
use crate::model::Arguments;
use crate::record::Recorder;
use crate::support::leaves;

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

    pub fn changed_cloud(&self) -> bool {
        self.output().is_some() && !self.call.operation.is_read()
    }
}

pub struct Traffic {
    pub account: Arc<Account>,
    pub recorder: Arc<Recorder>,
    pub secrets: Arc<Secrets>,
    calls: Mutex<Vec<Arc<CapturedCall>>>,
    next_id: AtomicU64,
    /// `Some` once writes are followed by probes. Each probe has the id of its write.
    probes: Mutex<Option<Vec<CapturedCall>>>,
    /// `Some` while the arguments that the engine gives to providers are kept, each with its time and its block's type.
    pub arguments: Mutex<Option<Vec<(Seconds, String, Arguments)>>>,
}

impl Traffic {
    pub fn new(account: Arc<Account>, recorder: Arc<Recorder>) -> Self {
        let secrets = recorder.secrets.clone();
        Self {
            account,
            recorder,
            secrets,
            calls: Mutex::default(),
            next_id: AtomicU64::new(1),
            probes: Mutex::default(),
            arguments: Mutex::default(),
        }
    }

    pub fn clock(&self) -> &Arc<Clock> {
        &self.recorder.clock
    }

    /// The calls so far, in the order in which the cloud responded.
    pub fn seen(&self) -> Vec<Arc<CapturedCall>> {
        self.calls.lock().clone()
    }

    /// How many calls have begun.
    pub fn count(&self) -> u64 {
        self.next_id.load(Ordering::Relaxed) - 1
    }

    /// Makes a call of the suite's own, with no fault.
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
        record.cloud = self.cloud_response(Some(&call), &reply);
        (record.told, record.modelled) = (Some(reply.summary()), reply.modelled().cloned());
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

    /// From now on, each write is followed by the earlier reads that it may affect, to see what it did to their
    /// answers. A real cloud's answers may lag, so only an emulator is probed.
    pub fn start_probing(&self) {
        if self.account.upstream.shows_writes_at_once() {
            self.probes.lock().get_or_insert_default();
        }
    }

    /// `read` is called only if arguments are being kept.
    pub fn note_arguments(&self, read: impl FnOnce() -> Option<(String, Arguments)>) {
        if let Some(kept) = &mut *self.arguments.lock() {
            kept.extend(read().map(|(name, arguments)| (self.recorder.now(), name, arguments)));
        }
    }

    pub fn take_probes(&self) -> Vec<CapturedCall> {
        self.probes.lock().take().unwrap_or_default()
    }

    pub(super) async fn probe(&self, id: u64, step: StepId, write: &Call) {
        if self.probes.lock().is_none() {
            return;
        }
        let (seen, named) = (self.seen(), leaves(&write.params));
        let may_change = |read: &&Call| {
            let asked = leaves(&read.params);
            read.operation.is_read()
                && read.operation.service() == write.operation.service()
                && (asked.is_empty() || asked.iter().any(|text| named.contains(text)))
        };
        let reads = seen
            .iter()
            .rev()
            .filter(|it| it.output().is_some())
            .map(|it| &it.call)
            .filter(may_change);
        for read in reads
            .unique_by(|it| (it.operation.call(), it.params.to_string()))
            .take(MOST_PROBES)
            .collect_vec()
        {
            let reply = self
                .account
                .call(&read.operation.call(), &read.region, &read.params)
                .await
                .ok();
            let probe = CapturedCall::new(id, step, read.clone(), reply, self.clock().now());
            self.probes.lock().get_or_insert_default().push(probe);
        }
    }

    pub(super) fn remember(&self, call: CapturedCall) {
        self.calls.lock().push(Arc::new(call));
    }

    pub(super) fn open_record(&self, call: Option<&Call>) -> CallRecord {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let record = CallRecord {
            id,
            started: self.recorder.now(),
            ..CallRecord::default()
        };
        let Some(call) = call else { return record };
        let backend = self.account.is_state_call(call);
        CallRecord {
            backend,
            call: call.operation.call(),
            region: call.region.clone(),
            write: !call.operation.is_read() && !backend,
            token: call.operation.token().map(str::to_owned),
            params: self.redacted(&call.operation, Direction::Input, &call.params),
            ..record
        }
    }

    pub(super) fn cloud_response(&self, call: Option<&Call>, reply: &Reply) -> CloudResponse {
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

    fn redacted(&self, operation: &Operation, side: Direction, value: &Value) -> Value {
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
