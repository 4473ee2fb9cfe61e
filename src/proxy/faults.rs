//! A step's rules as they stand, and what their choices rest on. A `parallel` shares its own with its branches.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::stale;
use super::tally::Tally;
use super::traffic::Traffic;
use crate::api::Call;
use crate::history::FaultInfo;
use crate::model::{CallPattern, Fault, Rule};

#[derive(Clone, Default)]
pub struct Faults {
    pub(super) armed: Vec<Arc<Armed>>,
    /// The calls that the cloud has done in this step.
    succeeded: watch::Sender<BTreeSet<String>>,
    /// Calls that have gone to the cloud and whose callers still wait. Held while a rule is chosen.
    flights: Arc<Mutex<Vec<(u64, Call)>>>,
}

pub(super) struct Armed {
    pub rule: Rule,
    pub tally: watch::Sender<Tally>,
    /// The calls at a barrier.
    pub round: Mutex<watch::Sender<BarrierRound>>,
}

/// One group of calls that a barrier holds and releases together.
#[derive(Default)]
pub(super) struct BarrierRound {
    /// What each call asks for, and its id.
    pub arrived: Vec<(String, u64)>,
    /// How many of them the cloud is done with.
    pub done: usize,
    /// Whether the barrier failed to fill in time. It then holds no more calls.
    pub given_up: bool,
}

pub(super) enum Choice {
    Fire(usize),
    /// A `conflict` rule wants the call, and no other is in flight for it to conflict with.
    Alone(usize),
}

impl Faults {
    /// These rules followed by `added`. The counts of these rules stay shared with `self`.
    pub fn with(&self, added: Vec<Rule>) -> Self {
        let arm = |rule| {
            Arc::new(Armed {
                rule,
                tally: Default::default(),
                round: Mutex::default(),
            })
        };
        Self {
            armed: self
                .armed
                .iter()
                .cloned()
                .chain(added.into_iter().map(arm))
                .collect(),
            ..self.clone()
        }
    }

    pub fn infos(&self) -> Vec<FaultInfo> {
        self.armed
            .iter()
            .map(|armed| FaultInfo::from(&armed.rule))
            .collect()
    }

    /// The first rule, of those that `among` allows, that matches this attempt and is not used up.
    pub(super) fn choose(
        &self,
        (id, call): (u64, &Call),
        traffic: &Traffic,
        among: impl Fn(&Fault) -> bool,
    ) -> Option<Choice> {
        let (mut flights, now) = (self.flights.lock(), traffic.clock().now());
        let (mut winner, mut alone) = (None, None);
        for (index, armed) in self
            .armed
            .iter()
            .enumerate()
            .filter(|(_, armed)| among(&armed.rule.fault))
        {
            let rule = &armed.rule;
            let is_armed = rule
                .after
                .as_ref()
                .is_none_or(|after| any_matches(&self.succeeded.borrow(), after));
            let applies =
                || !matches!(rule.fault, Fault::Stale) || stale::is_possible(call, &traffic.seen());
            let matches = |call: &Call| rule.matches(&call.operation.call(), &call.params);
            if !(is_armed && matches(call) && applies() && armed.wants(now)) {
                continue;
            }
            if matches!(rule.fault, Fault::Conflict(_))
                && !flights.iter().any(|(_, other)| matches(other))
            {
                alone = alone.or(Some(index));
            } else {
                winner = winner.or(Some(index));
            }
        }
        if let Some(index) = winner {
            self.armed[index].tally.send_modify(|tally| tally.fire(now));
            return Some(Choice::Fire(index));
        }
        alone
            .inspect(|_| flights.push((id, call.clone())))
            .map(Choice::Alone)
    }

    pub(super) fn begin_flight(&self, id: u64, call: &Call) {
        if self
            .armed
            .iter()
            .any(|armed| matches!(armed.rule.fault, Fault::Conflict(_)))
        {
            self.flights.lock().push((id, call.clone()));
        }
    }

    pub(super) fn end_flight(&self, id: u64) {
        self.flights.lock().retain(|(other, _)| *other != id);
    }

    pub fn note_success(&self, call: &str) {
        self.succeeded
            .send_if_modified(|calls| calls.insert(call.to_owned()));
    }

    pub async fn success_of(&self, pattern: &CallPattern) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self
            .succeeded
            .subscribe()
            .wait_for(|calls| any_matches(calls, pattern))
            .await;
    }
}

impl Armed {
    fn wants(&self, now: Instant) -> bool {
        let mut wants = false;
        self.tally
            .send_modify(|tally| wants = tally.wants(&self.rule, now));
        wants
    }
}

fn any_matches(calls: &BTreeSet<String>, pattern: &CallPattern) -> bool {
    calls.iter().any(|call| pattern.matches(call))
}
