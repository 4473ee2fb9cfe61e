//! Passes each of a case's calls through the guard, and on to the server.

use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::Request;

use super::case::{Admission, Guard, Made, Write};
use crate::api::rest::RestOperation;
use crate::api::{ApiOperation, Call, Reply};
use crate::backend::account::Caller;
use crate::support::shell_word;

/// How long a case's own sweep keeps trying. Whatever remains is left to the sweep at the end of the run.
const PATIENCE: Duration = Duration::from_secs(60);

impl Guard {
    pub async fn forward(
        &self,
        request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        let link = &self.keeper.link;
        // A stream is housekeeping only because it has no end, which says nothing of what it changes.
        if operation.is_named_as_read() || (operation.is_housekeeping() && !operation.is_stream) {
            return link.call(request, call, operation, caller).await;
        }
        if caller == Caller::Child {
            link.note_credentials(request.headers());
        }
        let write = self.write_of(request, call.clone(), caller);
        let made = &mut *self.made.lock().await;
        let admission = self.admission(&write, made).await;
        if self.keeper.permissions.is_read_only {
            return Reply::Forbidden("this run only reads from the server".into());
        }
        let admission = match self.completed(&write, admission, made).await {
            Ok(admission) => admission,
            Err(_) if self.is_let_through(&write) => Admission::Other,
            Err(reason) => {
                let call = shell_word(&call.operation.call());
                return Reply::Forbidden(format!(
                    "{reason:#}; --allow-object {call} lets it through"
                ));
            }
        };
        let sent = self.carry_out(&write, admission, made).await;
        sent.unwrap_or_else(Reply::Forbidden)
    }

    /// Applies the checks of a create that go beyond reading.
    async fn completed(
        &self,
        write: &Write,
        admission: Result<Admission>,
        made: &mut Vec<Made>,
    ) -> Result<Admission> {
        let mut admission = admission?;
        if let Admission::Create(create) = &mut admission {
            if let Some(left) = self.keeper.undeleted.lock().clone() {
                bail!("an earlier case's object could not be deleted: {left}");
            }
            if create.has_fixed_name && !create.is_repeat {
                self.prove_undo(write, create, made).await?;
                // Some APIs update an object by the call that creates it.
                let is_at_address = |own: &Made| {
                    !own.is_gone && create.free.iter().any(|free| own.addresses.contains(free))
                };
                if let Some(index) = made.iter().position(is_at_address) {
                    return Ok(Admission::Change(index));
                }
            }
        }
        Ok(admission)
    }

    /// Whether the user has allowed a write that the guard would refuse. No sweep undoes such a write.
    pub(super) fn is_let_through(&self, write: &Write) -> bool {
        let permissions = &self.keeper.permissions;
        self.keeper.spec.is_disposable
            || permissions.lists(&write.call.operation.call())
            || permissions.lists(&write.address.path)
    }

    /// Deletes the case's objects now, since the next case may need their names.
    pub async fn finish(&self) {
        let Some(custody) = self.keeper.used_custody() else {
            return;
        };
        let left = custody.sweep_case(&self.prefix, PATIENCE).await;
        if let Some(first) = left.into_iter().next() {
            self.keeper.undeleted.lock().get_or_insert(first);
        }
    }

    pub fn keep_objects(&self) {
        if let Some(custody) = self.keeper.used_custody() {
            custody.keep(&self.prefix);
        }
    }
}
