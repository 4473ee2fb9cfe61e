//! The trials that the user's flags select, in their order, and the jobs that run them.
//!
//! A provider has tens of thousands of trials, and a job holds its parsed programs. So only the programs whose trials
//! have run lately keep their jobs, and any other program's are built again when its turn comes.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;

use super::explorer::Explorer;
use super::order::{self, PROGRAMS_AT_ONCE, Tier};
use super::plan::PlannedTrial;
use super::planned::Planned;
use super::queue::Queued;
use super::saved_plan::Plan;
use super::scope::{Scope, TRIALS_SUITE};
use crate::results::{Gap, Unit, Why};
use crate::run::{Job, Precedents};
use crate::support::Problem;

/// While one group of programs ends its trials, the next group begins.
const MOST_KEPT: usize = 2 * PROGRAMS_AT_ONCE;

#[derive(Default)]
pub(super) struct Agenda {
    /// For each program, the trials of its suite, whether or not they are selected.
    suites: Vec<Vec<PlannedTrial>>,
    /// The selected trials, in their order.
    pub selected: Vec<Queued>,
    /// The program that was used least recently is first.
    kept: IndexMap<usize, Kept>,
}

/// What one program's trials run with.
struct Kept {
    /// The job of each trial in the program's suite, or the problem for which the trial's case was rejected.
    jobs: Vec<Result<Job, Problem>>,
    precedents: Arc<Precedents>,
}

impl Agenda {
    /// Takes the trials out of the plans, writes each program's suite, and orders the trials that the flags select. A
    /// trial that the API models refuse becomes a gap.
    pub fn of(explorer: &Explorer<'_>, planned: &mut Planned<'_>) -> Result<Self> {
        let mut agenda = Self::default();
        let mut selected = Vec::new();
        for (program, (scope, plan)) in planned.programs.iter_mut().enumerate() {
            let mut trials = std::mem::take(&mut plan.trials);
            trials.retain(|trial| explorer.wants(trial));
            for trial in &mut trials {
                trial.program = program;
            }
            agenda.suites.push(trials);
            selected.extend(agenda.select(program, *scope, plan, &mut planned.report.gaps)?);
        }
        let trials = selected.iter().map(|queued| agenda.trial(queued));
        let order = order::spread(&trials.collect_vec(), !explorer.is_full);
        for (position, (index, tier)) in order.into_iter().enumerate() {
            agenda.selected.push(Queued {
                tier,
                position,
                ..selected[index]
            });
        }
        Ok(agenda)
    }

    /// The trials of one program whose jobs the flags select. They have no place in the order yet.
    fn select(
        &mut self,
        program: usize,
        scope: Scope<'_>,
        plan: &Plan,
        gaps: &mut Vec<Gap>,
    ) -> Result<Vec<Queued>> {
        let mut selected = Vec::new();
        if self.suites[program].is_empty() {
            return Ok(selected);
        }
        self.keep(program, scope, plan)?;
        for (index, job) in self.kept[&program].jobs.iter().enumerate() {
            match job {
                Ok(job) if scope.explorer.selects(job) => selected.push(Queued {
                    program,
                    index,
                    tier: Tier::First,
                    position: 0,
                    has_history: scope.harness.has_history(job),
                    was_put_off: false,
                }),
                Ok(_) => {}
                Err(problem) => {
                    let name = &self.suites[program][index].name;
                    let gap = Gap::new(Unit::Omission, name, Why::Unplannable);
                    gaps.push(gap.because(&problem.message));
                }
            }
        }
        Ok(selected)
    }

    pub fn trial(&self, queued: &Queued) -> &PlannedTrial {
        &self.suites[queued.program][queued.index]
    }

    pub fn selected_trials(&self) -> impl Iterator<Item = &PlannedTrial> {
        self.selected.iter().map(|queued| self.trial(queued))
    }

    /// A trial's job, and the precedents of its program.
    pub fn job_of(
        &mut self,
        queued: &Queued,
        scope: Scope<'_>,
        plan: &Plan,
    ) -> Result<(Job, Arc<Precedents>)> {
        let kept = self.keep(queued.program, scope, plan)?;
        if kept.precedents.have_expired() {
            kept.precedents = Arc::default();
        }
        let job = kept.jobs[queued.index].clone()?;
        Ok((job, kept.precedents.clone()))
    }

    /// Builds a program's jobs unless they are kept, and marks them as the latest to be used.
    fn keep(&mut self, program: usize, scope: Scope<'_>, plan: &Plan) -> Result<&mut Kept> {
        let kept = match self.kept.shift_remove(&program) {
            Some(kept) => kept,
            None => Kept {
                jobs: scope.trial_jobs(plan, TRIALS_SUITE, &self.suites[program])?,
                precedents: Arc::default(),
            },
        };
        if self.kept.len() == MOST_KEPT {
            self.kept.shift_remove_index(0);
        }
        Ok(self.kept.entry(program).or_insert(kept))
    }
}
