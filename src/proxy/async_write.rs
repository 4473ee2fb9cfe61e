//! `fail` and `stall`: what becomes of an asynchronous write once the cloud has accepted it.
//!
//! An *asynchronous write* is one that the cloud accepts at once and carries out later, as Cloud Control does. The
//! caller then *polls*, by asking for the write's status until it ends. `rule` is a fault rule's index in its step. A
//! `Delivery` is the response for the caller, and `None` means that the caller gets none.

use super::exchange::{Delivery, Exchange};
use super::step_proxy::Accepted;
use crate::api::Call;
use crate::history::Fired;
use crate::model::Fault;

impl Exchange {
    /// Lets an asynchronous write be accepted, and notes that `rule` decides the responses to its polls. With `invent`,
    /// the cloud never sees the write, and its acceptance is made up. If the cloud refuses the write, its error is
    /// passed on and the fault does not count as fired.
    pub(super) async fn accept(
        &mut self,
        rule: usize,
        invent: bool,
        call: &Call,
    ) -> Option<Delivery> {
        let Some(writes) = call.operation.async_writes() else {
            self.refund();
            return self.pass().await;
        };
        let (status, delivery) = if invent {
            let status = writes.accepted(call);
            self.describe("accepted, and not forwarded");
            (status.clone(), self.respond_with(call, &status, None))
        } else {
            let reply = self.forward().await;
            let Some(status) = reply.output() else {
                self.refund();
                return self.relay(reply);
            };
            self.describe("accepted");
            (status.clone(), self.relay(reply))
        };
        self.step_proxy.accepted.lock().push(Accepted {
            rule,
            writes,
            status,
            at: self.clock().now(),
        });
        delivery
    }

    /// Finds the accepted asynchronous write whose status this call polls. Returns `None` if no `fail` or `stall` rule
    /// has taken over that write, or if its stall has run out.
    pub(super) fn polled(&self, call: &Call) -> Option<Accepted> {
        let accepted = self.step_proxy.accepted.lock();
        let write = accepted
            .iter()
            .find(|write| write.writes.is_poll_for(call, &write.status))?;
        let fault = &self.step_proxy.faults.armed[write.rule].rule.fault;
        if let Fault::Stall(Some(duration)) = fault
            && self.clock().now() - write.at >= *duration
        {
            return None;
        }
        Some(write.clone())
    }

    /// Tells a caller that its write is still in progress (`stall`), or that it has failed (`fail`). The response is
    /// made from the write's status. For a `fail` after the write, the cloud's own responses are passed on until one
    /// reports success.
    pub(super) async fn respond_to_poll(
        &mut self,
        write: Accepted,
        call: &Call,
    ) -> Option<Delivery> {
        let rule = write.rule;
        let mut status = write.status;
        let step_proxy = self.step_proxy.clone();
        let writes = write.writes;
        let mut effect = "still in progress";
        if let Fault::Fail { refusal, before } = &step_proxy.faults.armed[rule].rule.fault {
            // A write that the cloud has really seen is reported as failed only once it has succeeded.
            if !before {
                let reply = self.forward().await;
                match reply.output().filter(|real| writes.has_succeeded(real)) {
                    Some(real) => status = real.clone(),
                    None => return self.relay(reply),
                }
            }
            status = writes.failed(status, refusal.code.as_deref(), refusal.message.as_deref());
            effect = "request failed";
        }
        self.record.fault = Some(Fired {
            rule,
            effect: effect.into(),
            signal: None,
        });
        self.respond_with(call, &status, None)
    }
}
