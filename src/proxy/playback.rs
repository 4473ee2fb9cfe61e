//! Responds to a provider's reads during an experiment, outside any history and with no fault.
//!
//! A read gets the response that was prepared for it, or else the cloud's own. A write never reaches the cloud, since a
//! provider that is told made-up values might act on them.

use bytes::Bytes;
use http::{Request, Response};
use parking_lot::Mutex;

use crate::api::{Call, Reply, StandardError};
use crate::backend::{Account, Caller};

/// A read, with the response that the provider got or is to get.
#[derive(Clone)]
pub struct PlayedRead {
    pub call: Call,
    pub reply: Reply,
}

#[derive(Default)]
pub struct Playback {
    prepared: Vec<PlayedRead>,
    forwarded: Mutex<Vec<PlayedRead>>,
}

impl Playback {
    pub fn new(prepared: Vec<PlayedRead>) -> Self {
        Self {
            prepared,
            forwarded: Mutex::default(),
        }
    }

    /// The reads that had no prepared response and went to the cloud, in order.
    pub fn forwarded(&self) -> Vec<PlayedRead> {
        self.forwarded.lock().clone()
    }

    /// `None` if the request cannot be understood or answered, so that its connection is to be reset.
    pub(super) async fn respond(
        &self,
        account: &Account,
        request: Request<Bytes>,
        call: Option<Call>,
    ) -> Option<Response<Bytes>> {
        let call = call?;
        let reply = if !call.operation.is_read() {
            Reply::Forbidden("an experiment only reads".into())
        } else if let Some(prepared) = self.prepared_for(&call) {
            prepared.reply.clone()
        } else {
            self.forward(account, request, &call).await
        };
        if let Reply::Responded { response, .. } = reply {
            return Some(response);
        }
        // An SDK does not retry a denial, so the provider ends its read at once.
        let denial = call.operation.standard_error(StandardError::Deny);
        Some(call.operation.encode_error(&denial?))
    }

    fn prepared_for(&self, call: &Call) -> Option<&PlayedRead> {
        self.prepared.iter().find(|read| {
            read.call.operation.call() == call.operation.call() && read.call.params == call.params
        })
    }

    async fn forward(&self, account: &Account, request: Request<Bytes>, call: &Call) -> Reply {
        let (reply, _) = account.forward(request, Some(call), Caller::Child).await;
        if !call.operation.is_housekeeping() {
            self.forwarded.lock().push(PlayedRead {
                call: call.clone(),
                reply: reply.clone(),
            });
        }
        reply
    }
}
