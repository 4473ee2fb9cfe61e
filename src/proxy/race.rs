//! `barrier` and `conflict`: calls overlap on every run, rather than when they happen to.

use super::exchange::{Delivery, Exchange, error_for};
use super::faults::Choice;
use crate::api::Call;
use crate::history::{Event, Fired};
use crate::model::{Fault, Refusal, Span};

impl Exchange {
    /// No call goes on before all have arrived, and none gets its response before the cloud is done with all.
    pub(super) async fn barrier(
        &mut self,
        index: usize,
        count: usize,
        call: &Call,
    ) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let armed = &step_proxy.faults.armed[index];
        let arrival = (
            format!("{} {}", call.operation.call(), call.params_without_token()),
            self.record.id,
        );
        let round = {
            let mut current = armed.round.lock();
            current.send_modify(|round| round.arrived.push(arrival.clone()));
            let is_full = current.borrow().arrived.len() == count && !current.borrow().given_up;
            if is_full {
                std::mem::take(&mut *current)
            } else {
                current.clone()
            }
        };
        let mut changes = round.subscribe();
        let filling = async {
            drop(
                changes
                    .wait_for(|round| round.arrived.len() >= count || round.given_up)
                    .await,
            )
        };
        let waited = self
            .while_caller_waits(self.clock().timeout(armed.rule.within, filling))
            .await;
        round.send_modify(|round| round.given_up |= round.arrived.len() < count);
        if round.borrow().given_up {
            self.describe("held at a barrier that never filled");
            step_proxy.record(Event::HoldExpired { rule: index });
            waited?;
            return self.pass().await;
        }
        self.describe(format!("released as one of {count}"));
        // An emulator takes one call at a time, so they may as well go in an order that is the same on every run.
        if step_proxy.traffic.account.upstream.is_emulated() {
            let ahead = round
                .borrow()
                .arrived
                .iter()
                .filter(|other| **other < arrival)
                .count();
            drop(changes.wait_for(|round| round.done >= ahead).await);
        }
        let is_conflict = |fault: &Fault| matches!(fault, Fault::Conflict(_));
        let conflict =
            match step_proxy
                .faults
                .choose((arrival.1, call), &step_proxy.traffic, is_conflict)
            {
                Some(Choice::Fire(index)) => {
                    Some((index, &step_proxy.faults.armed[index].rule.fault))
                }
                _ => None,
            };
        let delivery = match conflict {
            Some((rule, Fault::Conflict(refusal))) => {
                self.record.fault = Some(Fired {
                    rule,
                    ..Fired::default()
                });
                self.conflict(refusal, call).await
            }
            _ => self.pass().await,
        };
        round.send_modify(|round| round.done += 1);
        drop(changes.wait_for(|round| round.done >= count).await);
        delivery
    }

    pub(super) async fn conflict(&mut self, refusal: &Refusal, call: &Call) -> Option<Delivery> {
        let Some(error) = error_for(refusal, call) else {
            self.refund();
            return self.pass().await;
        };
        self.describe("another was in flight");
        self.inject(call, Some(error))
    }

    /// Keeps a call in flight until its `conflict` rule has met the others that it is waiting for.
    pub(super) async fn await_conflict(&mut self, index: usize) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let armed = &step_proxy.faults.armed[index];
        let expected = if let Span::Times(times) = armed.rule.span {
            times
        } else {
            1
        };
        let delivery = self.pass().await;
        let mut tally = armed.tally.subscribe();
        let met = async { drop(tally.wait_for(|tally| tally.fired >= expected).await) };
        let waited = self
            .while_caller_waits(self.clock().timeout(armed.rule.within, met))
            .await;
        if armed.tally.borrow().fired == 0 {
            step_proxy.record(Event::HoldExpired { rule: index });
        }
        waited.and(delivery)
    }
}
