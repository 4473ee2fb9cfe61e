//! A call that one case made, kept whole so that another case can send it again and record it as its own.

use std::time::Duration;

use bytes::Bytes;
use http::Request;

use super::grading;
use super::traffic::{CapturedCall, Traffic};
use crate::api::{Call, Reply};
use crate::backend::Caller;
use crate::history::{CallRecord, StepId};

pub struct Transcribed {
    /// The call's id in the history of the case that made it.
    pub id: u64,
    pub request: Request<Bytes>,
    pub call: Call,
    pub reply: Reply,
    /// When the cloud responded, on the clock of that case.
    pub answered: Duration,
}

impl Transcribed {
    /// Sends the request to this case's cloud. Nothing is recorded.
    pub async fn send_again(&self, traffic: &Traffic) -> Reply {
        let request = self.request.clone();
        let account = &traffic.account;
        let (reply, _) = account
            .forward(request, Some(&self.call), Caller::Child)
            .await;
        reply
    }

    /// Whether a provider would take `reply` for the one that this call got. A request id may differ.
    pub fn has_reply(&self, reply: &Reply) -> bool {
        match (&self.reply, reply) {
            (Reply::Responded { output: own, .. }, Reply::Responded { output, .. }) => {
                own == output
            }
            (Reply::Unsupported(own), Reply::Unsupported(reason)) => own == reason,
            _ => false,
        }
    }

    /// Counts the call among this case's own, and returns its record. `earlier` is its record in the other case. The
    /// call is masked and graded anew, since each case has its own secrets and its own assumptions.
    pub fn adopt(
        &self,
        traffic: &Traffic,
        step: StepId,
        earlier: &CallRecord,
        reply: Reply,
    ) -> CallRecord {
        let mut record = CallRecord {
            invocation: earlier.invocation.clone(),
            told: earlier.told.clone(),
            given: earlier.given.clone(),
            ..traffic.open_record(Some(&self.call))
        };
        traffic.note_reply(&mut record, Some(&self.call), &reply);
        grading::finish(&mut record);
        let at = traffic.clock().now();
        let call = self.call.clone();
        traffic.remember(CapturedCall::new(record.id, step, call, Some(reply), at));
        record
    }
}
