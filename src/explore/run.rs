//! Runs an exploration's trials, and makes its results.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::stream::{self, StreamExt};
use itertools::Itertools;

use super::against::Comparer;
use super::budget::{TRIALS_SHARE, Timing};
use super::explorer::{Explorer, Progress};
use super::narrow::{Runner, Tried, was_refused};
use super::plan::PlannedTrial;
use super::planned::Planned;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::{order, repro};
use crate::check::{Reason, Verdict};

use crate::results::{Budget, CaseResult, ExploredProgram, Gap, Results, Unit, Why};
use crate::run::{Harness, Job};
use crate::support::{Problem, counted, shortened};

const OPEN_PER_CORE: usize = 3;
const LONGEST_REASON: usize = 200;

impl Explorer<'_> {
    /// Gives the names of the trials in their order, and runs none.
    pub async fn list(&self, harness: &Arc<Harness>) -> Result<(Vec<String>, Results)> {
        let mut planned = self.plan(harness).await?;
        let trials = self.first_round(&mut planned, harness, self.last_start())?;

        Ok((
            trials.into_iter().map(|(one, _)| one.name).collect(),
            Results::explored(planned.cases, planned.report),
        ))
    }

    /// Also returns what was run on the `--against` build.
    pub async fn run(&self, harness: &Arc<Harness>) -> Result<(Results, Vec<CaseResult>)> {
        let mut planned = self.plan(harness).await?;
        let deadline = self.last_start();
        let trials = self.first_round(&mut planned, harness, deadline)?;
        let planning = self.started.elapsed();
        let first_trials = order::first_of_each_kind(trials.iter().map(|(one, _)| one));
        let first_seconds: f64 = first_trials.map(|one| one.seconds).sum();

        let mut tried = Vec::new();
        let mut untried = Vec::new();
        for (one, result) in self
            .try_all(harness, &planned.programs, trials, deadline)
            .await?
        {
            match gap_of(&one, &result) {
                Some(gap) => {
                    planned.report.gaps.push(gap);
                    untried.extend(
                        (result.judgement.verdict != Verdict::Skipped).then_some((one, result)),
                    );
                }
                None => tried.push((one, result)),
            }
        }
        planned.report.budget =
            self.advice(&planned, planning, first_seconds / harness.at_once() as f64);

        let mut old = Vec::new();
        if let Some(against) = &self.against {
            self.say("comparing with the build of --against".into());
            old = Comparer { harness, against }
                .compare(&mut planned, &mut tried, &untried)
                .await?;
        }
        let Planned {
            programs,
            mut cases,
            mut report,
            ..
        } = planned;
        for found in repro::write_repros(self, &programs, &tried, &old).await? {
            report.add_finding(found);
        }
        cases.extend(tried.into_iter().map(|(_, result)| result));
        Ok((Results::explored(cases, report), old))
    }

    /// What budget would have been enough, if this one ran out.
    fn advice(
        &self,
        planned: &Planned<'_>,
        planning: Duration,
        first_seconds: f64,
    ) -> Option<Budget> {
        let gaps = &planned.report.gaps;
        gaps.iter().find(|gap| gap.why == Why::OverBudget)?;
        let unplanned: HashSet<_> = gaps
            .iter()
            .filter(|gap| gap.unit == Unit::Program && gap.why == Why::OverBudget)
            .map(|gap| &gap.name)
            .collect();
        let programs = planned.report.programs.iter();
        let studied = programs
            .clone()
            .filter(|program| !unplanned.contains(&program.name));
        let timing = Timing {
            planning,
            first_trials: Duration::from_secs_f64(first_seconds),
            planned_types: count_types(studied),
            all_types: count_types(programs),
        };
        Some(timing.advice(
            self.deadline? - self.started,
            self.programs.found.len(),
            self.selection.partition,
        ))
    }

    fn last_start(&self) -> Option<Instant> {
        self.after_share(if self.confirms { TRIALS_SHARE } else { 1.0 })
    }

    /// The selected trials in their order. It also says how long they will take.
    fn first_round(
        &self,
        planned: &mut Planned<'_>,
        harness: &Harness,
        deadline: Option<Instant>,
    ) -> Result<Vec<(PlannedTrial, Job)>> {
        let own = |(at, (_, plan)): (usize, &mut (Scope<'_>, Plan))| {
            std::mem::take(&mut plan.trials)
                .into_iter()
                .update(move |one| one.program = at)
        };
        let all = planned
            .programs
            .iter_mut()
            .enumerate()
            .flat_map(own)
            .collect_vec();
        let has_any = !all.is_empty();
        let mut trials = planned.with_jobs(
            all.into_iter()
                .filter(|one| self.kinds.contains(&one.trial.kind()))
                .collect(),
        )?;
        let share = self.selection.partition.filter(|_| self.programs.is_single);
        trials.retain(|(_, job)| {
            self.selection.takes(job) && share.is_none_or(|share| share.holds(&job.id()))
        });
        if trials.is_empty() && has_any {
            let hint = self
                .inapplicable(harness)
                .map(|gap| gap.line())
                .unwrap_or("--list with no --filter and no --trials prints them all".into());
            bail!(Problem::new("no trial is selected").hint(hint));
        }
        order::spread(&mut trials);
        let calls = counted(
            planned.programs.iter().map(|(_, plan)| plan.calls).sum(),
            "call",
        );
        let of = if self.programs.is_single {
            String::new()
        } else {
            format!(
                " of {}",
                counted(
                    planned
                        .programs
                        .iter()
                        .filter(|(_, plan)| plan.calls > 0)
                        .count(),
                    "program"
                )
            )
        };
        if has_any {
            self.say(format!(
                "{calls}{of} lead to {}",
                order::estimate(
                    trials.iter().map(|(one, _)| one),
                    harness.at_once(),
                    deadline
                )
            ));
        }
        Ok(trials)
    }

    async fn try_all(
        &self,
        harness: &Harness,
        programs: &[(Scope<'_>, Plan)],
        trials: Vec<(PlannedTrial, Job)>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Tried>> {
        (self.show)(Progress::Planned(trials.len()));
        // Few trials are open at a time, so that a finding is narrowed down before a budget goes on less likely ones.
        let open = if harness.shared.timekeeper.is_some() {
            OPEN_PER_CORE * harness.at_once()
        } else {
            usize::MAX
        };
        let family = async |(index, (one, job)): (usize, (PlannedTrial, Job))| {
            let (scope, plan) = &programs[one.program];
            let is_compared = self.against.is_some();
            let tried = Runner {
                scope: *scope,
                plan,
                deadline,
                is_compared,
            }
            .family(one, job)
            .await?;
            (self.show)(Progress::Done);
            anyhow::Ok((index, tried))
        };
        // A family that fails lets the others end, since a case that is dropped could leave objects behind.
        let done: Vec<_> = stream::iter(trials.into_iter().enumerate())
            .map(family)
            .buffer_unordered(open)
            .collect()
            .await;
        let done: Vec<_> = done.into_iter().try_collect()?;
        let all = done
            .into_iter()
            .sorted_by_key(|(index, _)| *index)
            .flat_map(|(_, tried)| tried);
        Ok(all.collect())
    }
}

/// A program whose types are not known, as a Pulumi project's are not, counts as one.
fn count_types<'a>(programs: impl Iterator<Item = &'a ExploredProgram>) -> usize {
    let mut types = HashSet::new();
    for program in programs {
        types.extend(&program.types);
        types.extend(program.types.is_empty().then_some(&program.name));
    }
    types.len()
}

/// The gap that a trial leaves, if it tested nothing for a reason that casts no doubt on the run.
fn gap_of(one: &PlannedTrial, result: &CaseResult) -> Option<Gap> {
    let (why, detail) = harmless_reason(one, result)?;
    Some(Gap {
        program: result.program.clone(),
        resource: one.trial.resource.clone(),
        kind: Some(one.trial.kind()),
        ..Gap::new(Unit::Trial, &one.name, why).because(shortened(&detail, LONGEST_REASON))
    })
}

/// A trial that reached no verdict for any other reason stays among the cases, as inconclusive.
fn harmless_reason(one: &PlannedTrial, result: &CaseResult) -> Option<(Why, String)> {
    let judgement = &result.judgement;
    let why = result.why_untried();
    if judgement.verdict == Verdict::Skipped {
        return Some((why?, judgement.reason_text()));
    }
    if judgement.verdict == Verdict::Fail || why.is_some_and(|why| !why.is_lasting()) {
        return None;
    }
    if let [Reason::NeverFired { .. } | Reason::ChangedNothing(_)] = judgement.reasons[..] {
        return Some((Why::NothingToHit, Why::NothingToHit.text().into()));
    }
    // The sandbox passed the program as it is, so it is only a made-up value or an old provider that it fails on.
    let is_beyond_sandbox = |reason: &&Reason| {
        reason.is_about_sandbox()
            || matches!(
                reason,
                Reason::NotCompared(_)
                    | Reason::UnconfirmedDrift(_)
                    | Reason::FirstCommandFailed { .. }
            )
    };
    match judgement.reasons.iter().find(is_beyond_sandbox) {
        Some(Reason::UnconfirmedDrift(_)) if one.trial.is_variation() => {
            Some((Why::SandboxGap, "the sandbox ignores the change".into()))
        }
        Some(reason @ Reason::FirstCommandFailed { .. }) if one.trial.is_variation() => {
            Some((Why::Refused, reason.to_string()))
        }
        Some(reason) if one.trial.is_variation() => Some((why?, reason.to_string())),
        _ if was_refused(result) => {
            let error = result
                .outline
                .refusal
                .as_ref()
                .map(|error| format!("it is refused: {error}"));
            Some((
                Why::Refused,
                error.unwrap_or_else(|| "the cloud refuses the call".into()),
            ))
        }
        _ => None,
    }
}
