//! Runs an exploration's trials, a few at a time, and sorts their results.
//!
//! A trial's *family* is the trial and its follow-ups, such as the smaller batches that it is split into.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;
use futures::stream::{FuturesUnordered, StreamExt};
use itertools::Itertools;

use super::agenda::Agenda;
use super::explorer::{Explorer, Progress};
use super::gaps::gap_of;
use super::implied::Samples;
use super::narrow::{Family, Runner};
use super::order::Tier;
use super::queue::{Queue, Queued};
use super::saved_plan::Plan;
use super::scope::Scope;
use super::tried::{Tried, first_bug};
use crate::check::{Signature, Verdict};
use crate::results::{Gap, Unit, Why};
use crate::run::{Harness, Job};

/// Few trials are open at a time, so that a finding is narrowed down before the budget is spent on less promising ones.
const OPEN_PER_CORE: usize = 3;
/// A case in real time mostly sleeps, so many more are needed to keep the cores busy.
const OPEN_PER_CORE_IN_REAL_TIME: usize = 32;

/// What came of an exploration's trials.
#[derive(Default)]
pub(super) struct Ended {
    /// The trials that are reported as cases, in their order.
    pub tried: Vec<Tried>,
    /// The trials that tested nothing for a harmless reason, in their order.
    pub gaps: Vec<Gap>,
    /// With `--against`, those of the gaps that did run, since the old build may accept what this one refused.
    pub untried: Vec<Tried>,
}

pub(super) struct Dispatcher<'a> {
    explorer: &'a Explorer<'a>,
    harness: &'a Harness,
    programs: &'a [(Scope<'a>, Plan)],
    agenda: Agenda,
    /// No trial starts after this.
    deadline: Option<Instant>,
    samples: Samples,
    /// The signatures of the provider's bugs so far.
    bugs: HashSet<Signature>,
    /// Each result and each gap comes with the position of its planned trial.
    tried: Vec<(usize, Tried)>,
    gaps: Vec<(usize, Gap)>,
    untried: Vec<Tried>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        explorer: &'a Explorer<'a>,
        harness: &'a Harness,
        programs: &'a [(Scope<'a>, Plan)],
        agenda: Agenda,
        deadline: Option<Instant>,
    ) -> Self {
        Self {
            explorer,
            harness,
            programs,
            agenda,
            deadline,
            samples: Samples::default(),
            bugs: HashSet::new(),
            tried: Vec::new(),
            gaps: Vec::new(),
            untried: Vec::new(),
        }
    }

    /// Runs every selected trial that is not implied, and for which there is time.
    pub async fn run(mut self) -> Result<Ended> {
        let selected = self.agenda.selected.clone();
        (self.explorer.show)(Progress::Planned(selected.len()));
        // The trials that may be implied wait until their samples have ended.
        let (waiting, due): (Vec<_>, Vec<_>) = selected
            .into_iter()
            .partition(|queued| queued.tier == Tier::MayBeImplied);
        self.run_queue(self.queue_of(due)).await?;
        self.run_queue(self.queue_of(waiting)).await?;

        self.tried.sort_by_key(|(position, _)| *position);
        self.gaps.sort_by_key(|(position, _)| *position);
        Ok(Ended {
            tried: self.tried.into_iter().map(|(_, tried)| tried).collect(),
            gaps: self.gaps.into_iter().map(|(_, gap)| gap).collect(),
            untried: self.untried,
        })
    }

    /// Queues the trials, and shares the time that is left among their programs.
    fn queue_of(&self, trials: Vec<Queued>) -> Queue {
        let mut queue = Queue::default();
        if let Some(deadline) = self.deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            let on_all_cores = left.saturating_mul(self.harness.at_once() as u32);
            let types = trials
                .iter()
                .map(|queued| (queued.program, self.agenda.trial(queued).resource_type()));
            let type_counts = types.unique().counts_by(|(program, _)| program);
            let total: usize = type_counts.values().sum();
            for (program, count) in type_counts {
                let share = (on_all_cores / total as u32).saturating_mul(count as u32);
                queue.set_share(program, share);
            }
        }
        for queued in trials {
            queue.push(queued);
        }
        queue
    }

    /// Runs the queue's trials. After an error none starts, but those that are open still run to their end, since a
    /// cancelled case could leave objects behind.
    async fn run_queue(&mut self, mut queue: Queue) -> Result<()> {
        let mut open = FuturesUnordered::new();
        let mut outcome = Ok(());
        loop {
            while outcome.is_ok()
                && open.len() < self.most_open()
                && let Some(queued) = queue.open_next()
            {
                if let Some(gap) = self.gap_in_place_of(&queued) {
                    self.gaps.push((queued.position, gap));
                    queue.close(queued.program);
                    (self.explorer.show)(Progress::Done);
                    continue;
                }
                let trial = self.agenda.trial(&queued).clone();
                match self.runner_of(&queued, &mut queue) {
                    Ok((runner, job)) => {
                        open.push(async move { (queued, runner.family(trial, job).await) });
                    }
                    Err(error) => outcome = Err(error),
                }
            }
            match open.next().await {
                Some((queued, Ok(Family::PutOff))) => {
                    queue.close(queued.program);
                    queue.put_off(queued);
                }
                Some((queued, Ok(Family::Whole(family)))) => {
                    queue.close(queued.program);
                    self.add_family(&queued, family);
                    (self.explorer.show)(Progress::Done);
                }
                Some((_, Err(error))) => outcome = outcome.and(Err(error)),
                None => return outcome,
            }
        }
    }

    fn most_open(&self) -> usize {
        let per_core = match self.harness.shared.timekeeper {
            Some(_) => OPEN_PER_CORE,
            None => OPEN_PER_CORE_IN_REAL_TIME,
        };
        per_core * self.harness.at_once()
    }

    /// The gap that stands for a trial which is not to be run: it is implied, or the run is ending and has no earlier
    /// result for it.
    fn gap_in_place_of(&self, queued: &Queued) -> Option<Gap> {
        if queued.has_history {
            return None;
        }
        let trial = self.agenda.trial(queued);
        let (scope, _) = &self.programs[queued.program];
        let gap = if queued.tier == Tier::MayBeImplied
            && let Some(implied) = self.samples.imply(trial, scope.subject().engine)
        {
            implied
        } else if self.harness.is_stopping() {
            Gap::new(Unit::Trial, &trial.name, Why::Interrupted)
        } else if self.deadline.is_some_and(|last| last < Instant::now()) {
            Gap::new(Unit::Trial, &trial.name, Why::OverBudget)
        } else {
            return None;
        };
        Some(trial.placed(gap, Some(scope.program_name())))
    }

    fn runner_of(&mut self, queued: &Queued, queue: &mut Queue) -> Result<(Runner<'a>, Job)> {
        let (scope, plan) = &self.programs[queued.program];
        let (job, precedents) = self.agenda.job_of(queued, *scope, plan)?;
        let runner = Runner {
            scope: *scope,
            plan,
            deadline: self.deadline,
            precedents,
            share: queue.share_of(queued.program),
            may_put_off: queue.may_put_off(queued),
            has_put_off: AtomicBool::new(false),
        };
        Ok((runner, job))
    }

    /// Files each trial of a family as a case or as a gap, and tells the user of a bug that is new.
    fn add_family(&mut self, queued: &Queued, family: Vec<Tried>) {
        let (scope, _) = &self.programs[queued.program];
        for (trial, result) in family {
            if let Some(gap) = gap_of(&trial, &result) {
                self.gaps.push((queued.position, gap));
                if self.explorer.against.is_some() && result.judgement.verdict != Verdict::Skipped {
                    self.untried.push((trial, result));
                }
                continue;
            }
            self.samples.note(&trial, scope.subject().engine, &result);
            if let Some(bug) = first_bug(&result)
                && self.bugs.insert(bug.signature.clone())
            {
                (self.explorer.show)(Progress::Found(bug.signature));
            }
            self.tried.push((queued.position, (trial, result)));
        }
    }
}
