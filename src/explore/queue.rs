//! Decides which trial starts next, so that no program takes the time of the others.
//!
//! Each program has a *lane* of its own trials, in their order. A program's *share* is its part of the budget, which goes
//! by the number of its resource types. A trial is *open* from its start until it and its follow-ups have ended.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::order::{PROGRAMS_AT_ONCE, Tier};

/// A trial that is waiting for its turn.
#[derive(Clone, Copy)]
pub(super) struct Queued {
    /// The index of the trial's program in the exploration, and of the trial in that program's suite.
    pub program: usize,
    pub index: usize,
    pub tier: Tier,
    /// The trial's place in the order of all trials.
    pub position: usize,
    /// An earlier run may have left a result, which is worth reading even when no time is left.
    pub has_history: bool,
    /// The trial has run before, and its follow-ups were put off because its program had used its share.
    pub was_put_off: bool,
}

/// A program's part of the budget, and the time that its cases have taken.
#[derive(Default)]
pub(super) struct Share {
    /// `None` if there is no budget.
    limit: Option<Duration>,
    spent: Mutex<Duration>,
}

impl Share {
    pub fn charge(&self, took: Duration) {
        *self.spent.lock() += took;
    }

    pub fn is_used_up(&self) -> bool {
        self.limit.is_some_and(|limit| *self.spent.lock() > limit)
    }
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Queued>,
    open: usize,
    share: Arc<Share>,
}

/// The lane with the least of these goes next. The fields are compared in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    /// A program that has had its share waits for all the others, except with the trials that the run needs to pass.
    is_deferred: bool,
    tier: Tier,
    has_had_share: bool,
    /// The programs of one group take turns, and keep their precedents in memory meanwhile.
    group: usize,
    open: usize,
    position: usize,
}

impl Lane {
    fn urgency(&self) -> Option<Urgency> {
        let next = self.waiting.front()?;
        let has_had_share = self.share.is_used_up();
        Some(Urgency {
            is_deferred: has_had_share && next.tier != Tier::First,
            tier: next.tier,
            has_had_share,
            group: next.program / PROGRAMS_AT_ONCE,
            open: self.open,
            position: next.position,
        })
    }
}

#[derive(Default)]
pub(super) struct Queue {
    lanes: BTreeMap<usize, Lane>,
}

impl Queue {
    /// Adds a trial at the end of its program's lane.
    pub fn push(&mut self, trial: Queued) {
        let lane = self.lanes.entry(trial.program).or_default();
        lane.waiting.push_back(trial);
    }

    pub fn set_share(&mut self, program: usize, limit: Duration) {
        self.lanes.entry(program).or_default().share = Arc::new(Share {
            limit: Some(limit),
            ..Share::default()
        });
    }

    pub fn share_of(&mut self, program: usize) -> Arc<Share> {
        self.lanes.entry(program).or_default().share.clone()
    }

    /// Whether a trial's follow-ups are to be put off once its program has used its share. That happens only once, and
    /// only for the sake of another program that is waiting.
    pub fn may_put_off(&self, trial: &Queued) -> bool {
        let mut lanes = self.lanes.iter();
        !trial.was_put_off
            && lanes.any(|(program, lane)| *program != trial.program && !lane.waiting.is_empty())
    }

    /// Queues a trial again, behind its program's others. What has already run of it will be read from its histories.
    pub fn put_off(&mut self, trial: Queued) {
        self.push(Queued {
            tier: Tier::Repeated,
            has_history: true,
            was_put_off: true,
            ..trial
        });
    }

    /// Takes the trial that is to start now. It counts as open until `close` is called.
    pub fn open_next(&mut self) -> Option<Queued> {
        let lanes = self.lanes.values_mut();
        let waiting = lanes.filter_map(|lane| Some((lane.urgency()?, lane)));
        let (_, lane) = waiting.min_by(|(left, _), (right, _)| left.cmp(right))?;
        lane.open += 1;
        lane.waiting.pop_front()
    }

    /// Notes that one of a program's trials has ended.
    pub fn close(&mut self, program: usize) {
        self.lanes.entry(program).or_default().open -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// A queue of trials, each given by its program and its tier. Each program's share is a minute.
    fn queue_of(trials: &[(usize, Tier)]) -> Queue {
        let mut queue = Queue::default();
        for (position, &(program, tier)) in trials.iter().enumerate() {
            queue.set_share(program, MINUTE);
            queue.push(Queued {
                program,
                index: 0,
                tier,
                position,
                has_history: false,
                was_put_off: false,
            });
        }
        queue
    }

    /// The positions of the trials in the order in which they start, one at a time, if those of program 0 take `took`.
    fn order(mut queue: Queue, took: Duration) -> Vec<usize> {
        let mut positions = Vec::new();
        while let Some(trial) = queue.open_next() {
            positions.push(trial.position);
            if trial.program == 0 {
                queue.share_of(0).charge(took);
            }
            queue.close(trial.program);
        }
        positions
    }

    const TRIALS: [(usize, Tier); 6] = [
        (0, Tier::First),
        (0, Tier::First),
        (1, Tier::First),
        (0, Tier::Likely),
        (1, Tier::Likely),
        (1, Tier::Rare),
    ];

    #[test]
    fn programs_that_keep_to_their_shares_run_in_the_planned_order() {
        assert_eq!(order(queue_of(&TRIALS), MINUTE / 10), [0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn a_program_that_has_had_its_share_gets_only_its_first_trials_before_the_others_end() {
        assert_eq!(order(queue_of(&TRIALS), 2 * MINUTE), [0, 2, 1, 4, 5, 3]);
    }

    #[test]
    fn a_trial_that_is_put_off_comes_again_after_the_other_programs_and_only_once() {
        let mut queue = queue_of(&[(0, Tier::First), (1, Tier::First), (1, Tier::Rare)]);
        let slow = queue.open_next().unwrap();
        assert!(queue.may_put_off(&slow));
        queue.share_of(0).charge(2 * MINUTE);
        queue.close(0);
        queue.put_off(slow);

        assert!(!queue.may_put_off(&queue.lanes[&0].waiting[0]));
        assert_eq!(order(queue, Duration::ZERO), [1, 2, 0]);
    }

    #[test]
    fn the_only_program_that_is_waiting_has_nothing_put_off() {
        let mut queue = queue_of(&[(0, Tier::First), (0, Tier::Rare)]);
        let trial = queue.open_next().unwrap();
        assert!(!queue.may_put_off(&trial));
    }

    #[test]
    fn a_program_whose_trial_is_still_open_lets_another_go_first() {
        let mut queue = queue_of(&TRIALS);
        let mut next = || queue.open_next().unwrap().position;
        assert_eq!([next(), next(), next()], [0, 2, 1]);
    }
}
