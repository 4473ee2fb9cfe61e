//! Runs an exploration's trials, and makes its results.
//!
//! A `Tried` is a trial with its result. A trial's *family* is the trial and its follow-ups, such as the smaller
//! batches that it is split into. A `Scope` is one program of the exploration.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::stream::{self, StreamExt};
use itertools::Itertools;

use super::against::Comparer;
use super::budget::{TRIALS_SHARE, Timing, UNCONFIRMED_TRIALS_SHARE};
use super::explorer::{Explorer, Progress};
use super::gaps::gap_of;
use super::narrow::Runner;
use super::plan::PlannedTrial;
use super::planned::Planned;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::tried::Tried;
use super::{order, repro};
use crate::check::Verdict;
use crate::results::{Budget, CaseResult, Exploration, ExploredProgram, Results, Unit, Why};
use crate::run::{Harness, Job};
use crate::support::{Problem, counted};

const OPEN_PER_CORE: usize = 3;

impl Explorer<'_> {
    /// Gives the names of the trials in their order, and runs none.
    pub async fn list(&self, harness: &Arc<Harness>) -> Result<(Vec<String>, Results)> {
        let mut planned = self.plan(harness).await?;
        let trials = self.select_trials(&mut planned, harness, self.last_start())?;
        let names = trials.into_iter().map(|(trial, _)| trial.name).collect();
        Ok((names, Results::explored(planned.cases, planned.report)))
    }

    /// Runs the exploration. Returns its results, and the cases that were run on the `--against` build.
    pub async fn run(&self, harness: &Arc<Harness>) -> Result<(Results, Vec<CaseResult>)> {
        // The schemas are compared first, since that can show that a `--type` is misspelt.
        let mut of_schemas = Exploration::default();
        let mut breaking_changes = Vec::new();
        if let Some(against) = &self.against {
            breaking_changes = self
                .compare_schemas(harness, against, &mut of_schemas)
                .await?;
        }
        let mut planned = self.plan(harness).await?;
        let deadline = self.last_start();
        let trials = self.select_trials(&mut planned, harness, deadline)?;
        let planning_time = self.started.elapsed();
        let first_trials = order::first_of_each_kind(trials.iter().map(|(trial, _)| trial));
        let first_seconds: f64 = first_trials.map(|trial| trial.seconds).sum();

        let ended = self
            .try_all(harness, &planned.programs, trials, deadline)
            .await?;
        // A trial that tested nothing for a harmless reason becomes a gap. If it did run, it is kept in `untried`,
        // since the old build may accept what this one refused.
        let mut tried = Vec::new();
        let mut untried = Vec::new();
        for (trial, result) in ended {
            let Some(gap) = gap_of(&trial, &result) else {
                tried.push((trial, result));
                continue;
            };
            planned.report.gaps.push(gap);
            if result.judgement.verdict != Verdict::Skipped {
                untried.push((trial, result));
            }
        }
        let first_seconds = first_seconds / harness.at_once() as f64;
        planned.report.budget = self.advice(&planned.report, planning_time, first_seconds);

        let mut old = Vec::new();
        if let Some(against) = &self.against {
            self.say("comparing with the build of --against".into());
            let comparer = Comparer { harness, against };
            old = comparer.compare(&mut planned, &mut tried, &untried).await?;
        }
        for discovery in repro::write_repros(self, &planned.programs, &tried, &old).await? {
            planned.report.add_finding(discovery);
        }
        let mut cases = planned.cases;
        cases.extend(tried.into_iter().map(|(_, result)| result));
        self.add_manners(&mut planned.report, &cases);
        cases.extend(breaking_changes);
        planned.report.absorb(of_schemas);
        Ok((Results::explored(cases, planned.report), old))
    }

    /// Notes how the tests beside each finding's program are written, if the finding can be shown by such a test.
    fn add_manners(&self, report: &mut Exploration, cases: &[CaseResult]) {
        let Some(checkout) = &self.programs.checkout else {
            return;
        };
        for found in &mut report.findings {
            if !found.reproduction.plain.is_empty()
                && let Some(case) = cases.iter().find(|case| found.trials.contains(&case.name))
                && let Some(package) = self.programs.package_of(case)
                && let Some(type_name) = &found.finding.setting.type_name
            {
                found.reproduction.manner = checkout.test_manner(package, type_name);
            }
        }
    }

    /// Estimates the budget that would have been enough. `planning` is the time that planning took, and `first_seconds`
    /// is the estimated time for one trial of each kind on each type. Returns `None` if there is no budget, or if
    /// nothing was left out for lack of time.
    fn advice(
        &self,
        report: &Exploration,
        planning: Duration,
        first_seconds: f64,
    ) -> Option<Budget> {
        if !report.gaps.iter().any(|gap| gap.why == Why::OverBudget) {
            return None;
        }
        let unplanned: HashSet<_> = report
            .gaps
            .iter()
            .filter(|gap| gap.unit == Unit::Program && gap.why == Why::OverBudget)
            .map(|gap| &gap.name)
            .collect();
        let planned_programs = report
            .programs
            .iter()
            .filter(|program| !unplanned.contains(&program.name));
        let timing = Timing {
            planning,
            first_trials: Duration::from_secs_f64(first_seconds),
            planned_types: count_types(planned_programs),
            all_types: count_types(report.programs.iter()),
        };
        let given = self.deadline? - self.started;
        Some(timing.advice(given, self.programs.found.len(), self.selection.partition))
    }

    /// The time after which no trial starts.
    fn last_start(&self) -> Option<Instant> {
        self.after_share(if self.confirms {
            TRIALS_SHARE
        } else {
            UNCONFIRMED_TRIALS_SHARE
        })
    }

    /// Returns the trials that the user's flags select, in their order, and says how long they will take. Fails if
    /// trials were planned and the flags select none of them.
    fn select_trials(
        &self,
        planned: &mut Planned<'_>,
        harness: &Harness,
        deadline: Option<Instant>,
    ) -> Result<Vec<(PlannedTrial, Job)>> {
        let mut trials = planned.take_trials();
        trials.retain(|trial| {
            trial
                .resource_type()
                .is_none_or(|name| self.programs.has_type(&name))
        });
        if trials.is_empty() {
            return Ok(Vec::new());
        }
        trials.retain(|trial| self.kinds.contains(&trial.kind()));
        // `--filter` matches jobs, so the jobs are made before the filter is applied.
        let mut trials = planned.with_jobs(trials)?;
        trials.retain(|(_, job)| self.selection.takes(job));
        // With many programs, `--partition` has already divided the programs, so it does not divide their trials too.
        if self.programs.is_single
            && let Some(share) = self.selection.partition
        {
            trials.retain(|(_, job)| share.holds(&job.id()));
        }
        if trials.is_empty() {
            let hint = match self.inapplicable(harness) {
                Some(gap) => gap.line(),
                None => "--list with no --filter and no --trials prints them all".into(),
            };
            bail!(Problem::new("no trial is selected").hint(hint));
        }
        order::spread(&mut trials);

        let calls = self.describe_calls(&planned.programs);
        let selected = trials.iter().map(|(trial, _)| trial);
        let estimate = order::estimate(selected, harness.at_once(), deadline);
        self.say(format!("{calls} lead to {estimate}"));
        Ok(trials)
    }

    /// Says how many calls the fault-free runs made: "12 calls", or "12 calls of 3 programs".
    fn describe_calls(&self, programs: &[(Scope<'_>, Plan)]) -> String {
        let calls = counted(programs.iter().map(|(_, plan)| plan.calls).sum(), "call");
        if self.programs.is_single {
            return calls;
        }
        let with_calls = programs.iter().filter(|(_, plan)| plan.calls > 0).count();
        format!("{calls} of {}", counted(with_calls, "program"))
    }

    /// Runs each trial with those that it leads to, and returns them all in the order of `trials`.
    async fn try_all(
        &self,
        harness: &Harness,
        programs: &[(Scope<'_>, Plan)],
        trials: Vec<(PlannedTrial, Job)>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Tried>> {
        (self.show)(Progress::Planned(trials.len()));
        // Few trials are in progress at a time, so that a finding is narrowed down before the budget is spent on less
        // promising trials.
        let most_open = if harness.shared.timekeeper.is_some() {
            OPEN_PER_CORE * harness.at_once()
        } else {
            usize::MAX
        };
        let run_family = async |(index, (trial, job)): (usize, (PlannedTrial, Job))| {
            let (scope, plan) = &programs[trial.program];
            let runner = Runner {
                scope: *scope,
                plan,
                deadline,
                is_compared: self.against.is_some(),
            };
            let family = runner.family(trial, job).await?;
            (self.show)(Progress::Done);
            anyhow::Ok((index, family))
        };
        // After an error the other trials still run to their end, since a cancelled case could leave objects behind.
        let outcomes: Vec<_> = stream::iter(trials.into_iter().enumerate())
            .map(run_family)
            .buffer_unordered(most_open)
            .collect()
            .await;
        let mut families: Vec<_> = outcomes.into_iter().try_collect()?;
        families.sort_by_key(|(index, _)| *index);
        Ok(families.into_iter().flat_map(|(_, tried)| tried).collect())
    }
}

/// Counts the distinct types. A program whose types are not known, as a Pulumi project's are not, counts as one type.
fn count_types<'a>(programs: impl Iterator<Item = &'a ExploredProgram>) -> usize {
    let mut types = HashSet::new();
    for program in programs {
        if program.types.is_empty() {
            types.insert(&program.name);
        } else {
            types.extend(&program.types);
        }
    }
    types.len()
}
