//! The `barrier` and `conflict` faults, which make calls overlap on every run rather than by chance.
//!
//! A barrier's *round* is one group of calls that it holds and releases together. `index` is a rule's place among the
//! step's rules, and the rule's `within` limits how long a call is held. A method returns the response for the caller,
//! or `None` if the caller gets none, as when it has stopped waiting.

use tokio::sync::watch;

use super::exchange::{Delivery, Exchange, error_for};
use super::faults::{Armed, BarrierRound, Choice};
use crate::api::Call;
use crate::history::{Event, Fired};
use crate::model::{Fault, Refusal, Span};

impl Exchange {
    /// Holds a call until `count` calls have arrived, and then forwards it. No call gets its response before the cloud
    /// has handled them all. If the barrier does not fill in time, the call is forwarded anyway.
    pub(super) async fn barrier(
        &mut self,
        index: usize,
        count: usize,
        call: &Call,
    ) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let armed = &step_proxy.faults.armed[index];
        let request = format!("{} {}", call.operation.call(), call.params_without_token());
        let arrival = (request, self.record.id);
        let round = join_round(armed, arrival.clone(), count);
        let mut changes = round.subscribe();
        let filling = async {
            let is_over = |round: &BarrierRound| round.arrived.len() >= count || round.given_up;
            let _ = changes.wait_for(is_over).await;
        };
        let waited = self
            .while_caller_waits(self.clock().timeout(armed.rule.within, filling))
            .await;
        // If this call's wait ended before the round was full, the barrier gives up and releases every call.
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
            let ahead = count_ahead(&round.borrow(), &arrival);
            let _ = changes.wait_for(|round| round.done >= ahead).await;
        }
        let delivery = self.pass_unless_conflicting(call).await;
        round.send_modify(|round| round.done += 1);
        let _ = changes.wait_for(|round| round.done >= count).await;
        delivery
    }

    /// Forwards a call that a barrier has released, unless a `conflict` rule now fires on it.
    async fn pass_unless_conflicting(&mut self, call: &Call) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let faults = &step_proxy.faults;
        let is_conflict = |fault: &Fault| matches!(fault, Fault::Conflict(_));
        let choice = faults.choose(self.record.id, call, &step_proxy.traffic, is_conflict);
        if let Some(Choice::Fire(rule)) = choice
            && let Fault::Conflict(refusal) = &faults.armed[rule].rule.fault
        {
            self.record.fault = Some(Fired {
                rule,
                ..Fired::default()
            });
            return self.conflict(refusal, call).await;
        }
        self.pass().await
    }

    /// Refuses a call because another is in flight. If the operation has no error for that, the call is forwarded.
    pub(super) async fn conflict(&mut self, refusal: &Refusal, call: &Call) -> Option<Delivery> {
        let Some(error) = error_for(refusal, call) else {
            self.refund();
            return self.pass().await;
        };
        self.describe("another was in flight");
        self.inject(call, Some(error))
    }

    /// Forwards a call, and holds its response so that the call stays in flight for others to conflict with. The hold
    /// ends when the `conflict` rule has fired as often as it asks, or when the rule's `within` runs out.
    pub(super) async fn await_conflict(&mut self, index: usize) -> Option<Delivery> {
        let step_proxy = self.step_proxy.clone();
        let armed = &step_proxy.faults.armed[index];
        let expected = match armed.rule.span {
            Span::Times(times) => times,
            _ => 1,
        };
        let delivery = self.pass().await;
        let mut tally = armed.tally.subscribe();
        let met = async {
            let _ = tally.wait_for(|tally| tally.fired >= expected).await;
        };
        let waited = self
            .while_caller_waits(self.clock().timeout(armed.rule.within, met))
            .await;
        // No other call came to conflict with this one, so the history records that the hold expired.
        if armed.tally.borrow().fired == 0 {
            step_proxy.record(Event::HoldExpired { rule: index });
        }
        waited?;
        delivery
    }
}

/// Adds a call to a barrier's current round, and returns that round. The call that fills a round also starts the next.
fn join_round(armed: &Armed, arrival: (String, u64), count: usize) -> watch::Sender<BarrierRound> {
    let mut current = armed.round.lock();
    current.send_modify(|round| round.arrived.push(arrival));
    let is_full = current.borrow().arrived.len() == count && !current.borrow().given_up;
    if is_full {
        std::mem::take(&mut *current)
    } else {
        current.clone()
    }
}

/// How many calls of a round go before this one. They are ordered by what they ask for, and then by id.
fn count_ahead(round: &BarrierRound, arrival: &(String, u64)) -> usize {
    round
        .arrived
        .iter()
        .filter(|other| *other < arrival)
        .count()
}
