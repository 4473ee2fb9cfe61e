//! Runs an exploration's trials, and makes its results.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use futures::stream::{self, StreamExt};
use itertools::Itertools;

use super::explorer::{Explorer, Progress};
use super::narrow::{Runner, Tried, was_refused};
use super::plan::PlannedTrial;
use super::planned::Planned;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::{order, repro};
use crate::check::{Reason, Verdict};

use crate::results::Results;
use crate::run::{Harness, Job};
use crate::support::{Problem, counted, shortened};

/// The share of what the fault-free runs leave of a budget in which trials start. The rest is for confirming findings.
const TRIALS_SHARE: f64 = 0.8;
const OPEN_PER_CORE: usize = 3;
const LONGEST_REASON: usize = 200;

impl Explorer<'_> {
    /// Gives the names of the trials in their order, and runs none.
    pub async fn list(&self, harness: &Arc<Harness>) -> Result<(Vec<String>, Results)> {
        let mut planned = self.plan(harness).await?;
        let trials = self.first_round(&mut planned, harness, self.last_start())?;
        planned.report.is_cut_short = trials.is_empty();
        Ok((
            trials.into_iter().map(|(one, _)| one.name).collect(),
            Results::explored(planned.cases, planned.report),
        ))
    }

    pub async fn run(&self, harness: &Arc<Harness>) -> Result<Results> {
        let mut planned = self.plan(harness).await?;
        let deadline = self.last_start();
        let trials = self.first_round(&mut planned, harness, deadline)?;
        let Planned { programs, mut cases, mut report } = planned;
        let mut tried = self.try_all(harness, &programs, trials, deadline).await?;
        tried.retain(|tried @ (one, result)| {
            report.is_over_budget |= result.judgement.reasons.contains(&Reason::OVER_BUDGET);
            untried(tried).map(|why| report.not_tried.push(format!("{}: {why}", one.name))).is_none()
        });
        report.is_cut_short = tried.is_empty();
        report.findings.extend(repro::write_repros(self, &programs, &tried).await?);
        cases.extend(tried.into_iter().map(|(_, result)| result));
        Ok(Results::explored(cases, report))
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
            std::mem::take(&mut plan.trials).into_iter().update(move |one| one.program = at)
        };
        let all = planned.programs.iter_mut().enumerate().flat_map(own).collect_vec();
        let has_any = !all.is_empty();
        let mut trials = planned
            .with_jobs(all.into_iter().filter(|one| self.kinds.contains(&one.trial.kind())).collect())?;
        let share = self.selection.partition.filter(|_| self.programs.is_single);
        trials
            .retain(|(_, job)| self.selection.takes(job) && share.is_none_or(|share| share.holds(&job.id())));
        if trials.is_empty() && has_any {
            let hint = self
                .inapplicable(harness)
                .unwrap_or("--list with no --filter and no --trials prints them all".into());
            bail!(Problem::new("no trial is selected").hint(hint));
        }
        order::spread(&mut trials);
        let calls = counted(planned.programs.iter().map(|(_, plan)| plan.calls).sum(), "call");
        let of = if self.programs.is_single {
            String::new()
        } else {
            format!(" of {}", counted(planned.programs.len(), "program"))
        };
        if has_any {
            self.say(format!(
                "{calls}{of} lead to {}",
                order::estimate(trials.iter().map(|(one, _)| one), harness.at_once(), deadline)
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
        let open =
            if harness.shared.timekeeper.is_some() { OPEN_PER_CORE * harness.at_once() } else { usize::MAX };
        let family = async |(index, (one, job)): (usize, (PlannedTrial, Job))| {
            let (scope, plan) = &programs[one.program];
            let tried = Runner { scope: *scope, plan, deadline }.family(one, job).await?;
            (self.show)(Progress::Done);
            anyhow::Ok((index, tried))
        };
        // A family that fails lets the others end, since a case that is dropped could leave objects behind.
        let done: Vec<_> =
            stream::iter(trials.into_iter().enumerate()).map(family).buffer_unordered(open).collect().await;
        let done: Vec<_> = done.into_iter().try_collect()?;
        let all = done.into_iter().sorted_by_key(|(index, _)| *index).flat_map(|(_, tried)| tried);
        Ok(all.collect())
    }
}

/// Why a trial tested nothing, if that is so.
fn untried((one, result): &Tried) -> Option<String> {
    // The sandbox passed the program as it is, so it is only a made-up value or an old provider that it fails on.
    let is_made_up = one.trial.is_variation();
    let is_beyond_sandbox = |it: &Reason| {
        it.is_about_sandbox()
            || matches!(
                it,
                Reason::NotCompared(_) | Reason::UnconfirmedDrift(_) | Reason::FirstCommandFailed { .. }
            )
    };
    match (result.judgement.verdict, &result.judgement.reasons[..]) {
        (Verdict::Skipped, [reason, ..]) => Some(reason.to_string()),
        (Verdict::Inconclusive, [Reason::NeverFired { .. } | Reason::ChangedNothing(_)]) => {
            Some("the fault had nothing to act on".into())
        }
        (Verdict::Inconclusive, [Reason::UnconfirmedDrift(_)]) if is_made_up => {
            Some("the sandbox ignores the change".into())
        }
        (Verdict::Inconclusive, reasons)
            if is_made_up && let Some(reason) = reasons.iter().find(|it| is_beyond_sandbox(it)) =>
        {
            Some(shortened(&reason.to_string(), LONGEST_REASON))
        }
        (Verdict::Pass | Verdict::Inconclusive, _) if was_refused(result) => {
            Some(match &result.outline.refusal {
                Some(error) => format!("it is refused: {}", shortened(error, LONGEST_REASON)),
                None => "the cloud refuses the call".into(),
            })
        }
        _ => None,
    }
}
