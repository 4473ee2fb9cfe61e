//! Takes an exploration through its stages, and makes its results.
//!
//! A `Scope` is one program of the exploration.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::against::Comparer;
use super::agenda::Agenda;
use super::budget::{TRIALS_SHARE, Timing, UNCONFIRMED_TRIALS_SHARE};
use super::dispatch::{Dispatcher, Ended};
use super::explorer::Explorer;
use super::order::Tier;
use super::planned::Planned;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::{order, repro};
use crate::results::{Budget, CaseResult, Exploration, ExploredProgram, Results, Unit, Why};
use crate::run::Harness;
use crate::support::{Problem, counted};

impl Explorer<'_> {
    /// Gives the names of the trials in their order, and runs none.
    pub async fn list(&self, harness: &Arc<Harness>) -> Result<(Vec<String>, Results)> {
        let mut planned = self.plan(harness).await?;
        let agenda = self.select_trials(&mut planned, harness, self.last_start())?;
        let trials = agenda.selected_trials();
        let names = trials.map(|trial| trial.name.clone()).collect();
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
        let agenda = self.select_trials(&mut planned, harness, deadline)?;
        let planning_time = self.started.elapsed();
        let selected = agenda.selected.iter();
        let first_trials = selected.filter(|queued| queued.tier == Tier::First);
        let first_seconds: f64 = first_trials
            .map(|queued| agenda.trial(queued).seconds)
            .sum();

        let dispatcher = Dispatcher::new(self, harness, &planned.programs, agenda, deadline);
        let Ended {
            mut tried,
            gaps,
            untried,
        } = dispatcher.run().await?;
        planned.report.gaps.extend(gaps);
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
    ) -> Result<Agenda> {
        let mut trials = planned.programs.iter().flat_map(|(_, plan)| &plan.trials);
        let has_trials = trials.any(|trial| {
            let type_name = trial.resource_type();
            type_name.is_none_or(|name| self.programs.has_type(&name))
        });
        let agenda = Agenda::of(self, planned)?;
        if !has_trials {
            return Ok(agenda);
        }
        if agenda.selected.is_empty() {
            let hint = match self.inapplicable(harness) {
                Some(gap) => gap.line(),
                None => "--list with no --filter and no --trials prints them all".into(),
            };
            bail!(Problem::new("no trial is selected").hint(hint));
        }

        let calls = self.describe_calls(&planned.programs);
        let estimate = order::estimate(agenda.selected_trials(), harness.at_once(), deadline);
        self.say(format!("{calls} lead to {estimate}"));
        Ok(agenda)
    }

    /// Says how many calls the fault-free runs made: "12 calls", or "12 calls of 3 programs".
    fn describe_calls(&self, programs: &[(Scope<'_>, Plan)]) -> String {
        let count = programs.iter().map(|(_, plan)| plan.calls).sum();
        if count == 0 {
            return "no call passes the proxy, and the providers' schemas".into();
        }
        let calls = counted(count, "call");
        if self.programs.is_single {
            return calls;
        }
        let with_calls = programs.iter().filter(|(_, plan)| plan.calls > 0).count();
        format!("{calls} of {}", counted(with_calls, "program"))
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
