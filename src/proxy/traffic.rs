//! A case's calls: whole in memory for those who need their values, and redacted in its history.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use crate::aws::{Call, Operation, Side};
use crate::cloud::{Account, Reply};
use crate::history::{CallRecord, CloudAnswer, Event, Journal, Secrets, StepId};
use crate::sync::Locked;

/// A larger request or answer is left out of the history.
const LARGEST_RECORDED: usize = 64 << 10;

/// An attempt at a named call.
pub struct Seen {
    pub id: u64,
    pub step: StepId,
    pub call: Call,
    pub out_of_band: bool,
    /// `None` if the cloud never saw the call.
    pub reply: Option<Reply>,
    pub at: Instant,
}

impl Seen {
    pub(super) fn new(id: u64, step: StepId, call: Call, reply: Option<Reply>) -> Self {
        Self { id, step, call, out_of_band: false, reply, at: Instant::now() }
    }

    pub fn answer(&self) -> Option<&Value> {
        self.reply.as_ref()?.answer()
    }

    pub fn changed_cloud(&self) -> bool {
        self.answer().is_some() && !self.call.operation.is_read()
    }
}

pub struct Traffic {
    pub account: Arc<Account>,
    pub journal: Arc<Journal>,
    pub secrets: Arc<Secrets>,
    /// Where the case keeps its state, if that is in the cloud.
    pub state_bucket: OnceLock<String>,
    seen: Mutex<Vec<Arc<Seen>>>,
    next_id: AtomicU64,
}

impl Traffic {
    pub fn new(account: Arc<Account>, journal: Arc<Journal>, secrets: Arc<Secrets>) -> Self {
        Self {
            account,
            journal,
            secrets,
            state_bucket: OnceLock::new(),
            seen: Mutex::default(),
            next_id: AtomicU64::new(1),
        }
    }

    /// In the order in which the cloud answered.
    pub fn seen(&self) -> Vec<Arc<Seen>> {
        self.seen.locked().clone()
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
        let reply = self.account.send(request, Some(&call)).await;
        record.cloud = self.cloud_answer(Some(&call), &reply);
        record.told = Some(reply.summary());
        self.remember(Seen { out_of_band: true, ..Seen::new(record.id, step, call, Some(reply.clone())) });
        self.journal.record(Some(step), Event::CallEnded(Box::new(record)));
        Ok(reply)
    }

    /// Stores the calls that the journal held back, without the secrets that have since come to light.
    pub fn release(&self) {
        self.journal.release(|event| {
            let Event::CallEnded(call) = event else { return };
            self.secrets.scrub_value(&mut call.params);
            match &mut call.cloud {
                CloudAnswer::Done { answer, .. } => self.secrets.scrub_value(answer),
                CloudAnswer::Refused { message, .. } => *message = self.secrets.scrub(message),
                _ => {}
            }
        });
    }

    pub(super) fn remember(&self, seen: Seen) {
        self.seen.locked().push(Arc::new(seen));
    }

    pub(super) fn open_record(&self, call: Option<&Call>) -> CallRecord {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let record = CallRecord { id, started: self.journal.now(), ..CallRecord::default() };
        let Some(call) = call else { return record };
        let backend = self.state_bucket.get().is_some_and(|bucket| call.params["Bucket"] == **bucket);
        CallRecord {
            backend,
            call: call.operation.call(),
            region: call.region.clone(),
            write: !call.operation.is_read() && !backend,
            token: call.operation.token().map(str::to_owned),
            params: self.redacted(&call.operation, Side::Input, &call.params),
            ..record
        }
    }

    pub(super) fn cloud_answer(&self, call: Option<&Call>, reply: &Reply) -> CloudAnswer {
        match reply {
            Reply::Answered { response, answer: Ok(answer) } => CloudAnswer::Done {
                status: response.status().as_u16(),
                answer: call
                    .map(|call| self.redacted(&call.operation, Side::Output, answer))
                    .unwrap_or_default(),
            },
            Reply::Answered { answer: Err(error), .. } => CloudAnswer::Refused {
                status: error.status,
                code: error.code.clone(),
                message: self.secrets.scrub(&error.message),
            },
            Reply::Unsupported(reason) => CloudAnswer::Unsupported { reason: self.secrets.scrub(reason) },
            Reply::Forbidden(reason) => CloudAnswer::Forbidden { reason: self.secrets.scrub(reason) },
            Reply::Lost(reason) => CloudAnswer::Unknown { reason: reason.clone() },
        }
    }

    fn redacted(&self, operation: &Operation, side: Side, value: &Value) -> Value {
        let mut value = value.clone();
        operation.redact(side, &mut value, &|secret| self.secrets.mask(secret));
        self.secrets.scrub_value(&mut value);
        let size: usize = crate::history::leaves(&value).iter().map(|leaf| leaf.len()).sum();
        if size > LARGEST_RECORDED { format!("({size} bytes left out)").into() } else { value }
    }
}
