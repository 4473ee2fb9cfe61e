//! A step's fault rules, with the counts and the calls that decide when each fires. A `parallel` step shares its rules
//! with its branches.
//!
//! An *armed* rule is a rule together with its *tally*, which counts the attempts that the rule has matched and fired
//! on. A call is *in flight* from when it goes to the cloud until its caller has the response.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use super::stale;
use super::tally::Tally;
use super::traffic::Traffic;
use crate::api::Call;
use crate::history::FaultInfo;
use crate::model::{CallPattern, Fault, Kill, PLUGIN_APPLY, Rule};

#[derive(Clone, Default)]
pub struct Faults {
    pub(super) armed: Vec<Arc<Armed>>,
    /// The calls that the cloud has done in this step.
    succeeded: watch::Sender<BTreeSet<String>>,
    /// Calls that have gone to the cloud and whose callers still wait, each with its id.
    /// This lock is held while a rule is chosen.
    flights: Arc<Mutex<Vec<(u64, Call)>>>,
}

/// A rule, with how far it has got in its step.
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
    /// The rule with this index fires.
    Fire(usize),
    /// The `conflict` rule with this index matches the call, but no other matching call is in flight yet.
    Alone(usize),
}

impl Faults {
    /// These rules followed by `added`. The counts of these rules stay shared with `self`.
    pub fn with(&self, added: Vec<Rule>) -> Self {
        let mut faults = self.clone();
        for rule in added {
            faults.armed.push(Arc::new(Armed {
                rule,
                tally: watch::Sender::default(),
                round: Mutex::default(),
            }));
        }
        faults
    }

    pub fn infos(&self) -> Vec<FaultInfo> {
        self.armed
            .iter()
            .map(|armed| FaultInfo::from(&armed.rule))
            .collect()
    }

    /// Chooses the rule that fires on this attempt: the first that `among` allows, that matches, and that is not used
    /// up. Every matching rule counts the attempt, whichever rule fires. Returns `None` if no rule wants the attempt.
    ///
    /// A `conflict` rule fires only while another matching call is in flight. Otherwise, if no other rule fires, this
    /// call is marked as in flight and the choice is `Alone`.
    pub(super) fn choose(
        &self,
        id: u64,
        call: &Call,
        traffic: &Traffic,
        among: impl Fn(&Fault) -> bool,
    ) -> Option<Choice> {
        let mut flights = self.flights.lock();
        let now = traffic.clock().now();
        let mut winner = None;
        let mut alone = None;
        for (index, armed) in self.armed.iter().enumerate() {
            if !among(&armed.rule.fault) || !self.applies(armed, call, traffic) {
                continue;
            }
            if !armed.count_attempt(now) {
                continue;
            }
            if armed.is_conflict() && !flights.iter().any(|(_, other)| armed.matches(other)) {
                alone.get_or_insert(index);
            } else {
                winner.get_or_insert(index);
            }
        }
        if let Some(index) = winner {
            self.armed[index].tally.send_modify(|tally| tally.fire(now));
            return Some(Choice::Fire(index));
        }
        let index = alone?;
        flights.push((id, call.clone()));
        Some(Choice::Alone(index))
    }

    /// Chooses the `kill` rule that fires on the engine's request that a provider apply a change, and gives its index.
    pub(super) fn choose_for_plugin(&self, params: &Value, now: Instant) -> Option<(usize, Kill)> {
        let _choosing = self.flights.lock();
        let mut winner = None;
        for (index, armed) in self.armed.iter().enumerate() {
            if let Fault::Kill(kill) = armed.rule.fault
                && armed.rule.is_for_plugin()
                && armed.rule.matches(PLUGIN_APPLY, params)
                && armed.count_attempt(now)
            {
                winner.get_or_insert((index, kill));
            }
        }
        let (index, _) = winner?;
        self.armed[index].tally.send_modify(|tally| tally.fire(now));
        winner
    }

    /// Whether a rule's `after` has happened, the rule matches the call, and its fault could act on that call.
    fn applies(&self, armed: &Armed, call: &Call, traffic: &Traffic) -> bool {
        if let Some(after) = &armed.rule.after
            && !any_matches(&self.succeeded.borrow(), after)
        {
            return false;
        }
        if !armed.matches(call) {
            return false;
        }
        match armed.rule.fault {
            Fault::Stale => stale::is_possible(call, &traffic.seen()),
            _ => true,
        }
    }

    /// Notes that a call has gone to the cloud. Only a `conflict` rule needs to know.
    pub(super) fn begin_flight(&self, id: u64, call: &Call) {
        if self.armed.iter().any(|armed| armed.is_conflict()) {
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

    /// Waits until a call that matches the pattern has succeeded in this step.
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
    fn matches(&self, call: &Call) -> bool {
        self.rule.matches(&call.operation.call(), &call.params)
    }

    fn is_conflict(&self) -> bool {
        matches!(self.rule.fault, Fault::Conflict(_))
    }

    /// Counts an attempt that matches the rule, and returns whether the rule wants to fire on it.
    fn count_attempt(&self, now: Instant) -> bool {
        let mut wants = false;
        self.tally
            .send_modify(|tally| wants = tally.wants(&self.rule, now));
        wants
    }
}

fn any_matches(calls: &BTreeSet<String>, pattern: &CallPattern) -> bool {
    calls.iter().any(|call| pattern.matches(call))
}
