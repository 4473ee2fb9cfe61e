//! A case's calls: whole in memory for those who need their values, and redacted in its history.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{Call, Direction, Operation, Reply};
use crate::backend::{Account, Caller};
use crate::clock::Clock;
use crate::history::{CallRecord, CloudResponse, Event, Recorder, Secrets, StepId};
use crate::support::leaves;

/// A larger request or response is left out of the history.
const LARGEST_RECORDED: usize = 64 << 10;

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
    pub(super) fn new(id: u64, step: StepId, call: Call, reply: Option<Reply>, at: Instant) -> Self {
        Self { id, step, call, out_of_band: false, reply, at }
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
}

impl Traffic {
    pub fn new(account: Arc<Account>, recorder: Arc<Recorder>) -> Self {
        let secrets = recorder.secrets.clone();
        Self { account, recorder, secrets, calls: Mutex::default(), next_id: AtomicU64::new(1) }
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
        let reply = self.account.forward(request, Some(&call), Caller::Harness).await.0;
        record.cloud = self.cloud_response(Some(&call), &reply);
        (record.told, record.modelled) = (Some(reply.summary()), reply.modelled().cloned());
        let captured = CapturedCall::new(record.id, step, call, Some(reply.clone()), self.clock().now());
        self.remember(CapturedCall { out_of_band: true, ..captured });
        self.recorder.record(Some(step), Event::CallEnded(Box::new(record)));
        Ok(reply)
    }

    pub(super) fn remember(&self, call: CapturedCall) {
        self.calls.lock().push(Arc::new(call));
    }

    pub(super) fn open_record(&self, call: Option<&Call>) -> CallRecord {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let record = CallRecord { id, started: self.recorder.now(), ..CallRecord::default() };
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
            Reply::Responded { response, output: Ok(output) } => {
                let output = call.map(|call| self.redacted(&call.operation, Direction::Output, output));
                CloudResponse::Done { status: response.status().as_u16(), answer: output.unwrap_or_default() }
            }
            Reply::Responded { output: Err(error), .. } => CloudResponse::Refused {
                status: error.status,
                code: error.code.clone(),
                message: error.message.clone(),
            },
            Reply::Unsupported(reason) => CloudResponse::Unsupported { reason: reason.clone() },
            Reply::Forbidden(reason) => CloudResponse::Forbidden { reason: reason.clone() },
            Reply::Lost(reason) => CloudResponse::Unknown { reason: reason.clone() },
        }
    }

    fn redacted(&self, operation: &Operation, side: Direction, value: &Value) -> Value {
        let mut value = value.clone();
        operation.redact(side, &mut value, &|secret| self.secrets.mask(secret));

        let size: usize = leaves(&value).iter().map(|leaf| leaf.len()).sum();
        if size > LARGEST_RECORDED { format!("({size} bytes left out)").into() } else { value }
    }
}
