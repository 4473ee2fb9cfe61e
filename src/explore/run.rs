//! Runs an exploration's trials, and makes its results.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use futures::stream::{FuturesUnordered, StreamExt};
use itertools::Itertools;

use super::explorer::{Explorer, Progress};
use super::plan::PlannedTrial;
use super::planned::Planned;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::{order, repro};
use crate::check::{Reason, Verdict};
use crate::results::{CaseResult, Results};
use crate::run::{Harness, Job};
use crate::support::{Problem, counted};

/// The share of what the fault-free runs leave of a budget in which trials start. The rest is for confirming findings.
const TRIALS_SHARE: f64 = 0.8;

impl Explorer<'_> {
    /// Gives the names of the trials in their order, and runs none.
    pub async fn list(&self, harness: &Arc<Harness>) -> Result<(Vec<String>, Results)> {
        let mut planned = self.plan(harness).await?;
        let trials = self.first_round(&mut planned, harness, self.after_share(TRIALS_SHARE))?;
        planned.report.is_cut_short = trials.is_empty();
        Ok((
            trials.into_iter().map(|(one, _)| one.name).collect(),
            Results::explored(planned.cases, planned.report),
        ))
    }

    pub async fn run(&self, harness: &Arc<Harness>) -> Result<Results> {
        let mut planned = self.plan(harness).await?;
        let deadline = self.after_share(if self.confirms { TRIALS_SHARE } else { 1.0 });
        let (mut trials, mut tried) = (self.first_round(&mut planned, harness, deadline)?, Vec::new());
        // A trial whose out-of-band call is refused comes back in the next round, with more calls before it.
        for round in 2.. {
            let mut again = Vec::new();
            for (mut one, result) in self.try_all(harness, trials, deadline).await {
                if was_refused(&result) && !one.fallbacks.is_empty() {
                    ((one.keys, one.state_paths), one.name) = (one.fallbacks.remove(0), one.name + "+");
                    again.push(one);
                } else {
                    tried.push((one, result));
                }
            }
            if again.is_empty() {
                break;
            }
            trials = planned.with_jobs(again, &format!("trials-{round}.yaml"))?;
        }
        let Planned { programs, mut cases, mut report } = planned;
        for (one, result) in tried.extract_if(.., |(_, result)| untried(result).is_some()) {
            report.is_over_budget |= result.judgement.reasons.contains(&Reason::OVER_BUDGET);
            report.not_tried.push(format!("{}: {}", one.name, untried(&result).unwrap_or_default()));
        }
        report.is_cut_short = tried.is_empty();
        report.findings.extend(repro::write_repros(self, &programs, &tried).await?);
        cases.extend(tried.into_iter().map(|(_, result)| result));
        Ok(Results::explored(cases, report))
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
        let (has_any, mut trials) = (!all.is_empty(), planned.with_jobs(all, "trials.yaml")?);
        let share = self.selection.partition.filter(|_| self.programs.is_single);
        trials
            .retain(|(_, job)| self.selection.takes(job) && share.is_none_or(|share| share.holds(&job.id())));
        if trials.is_empty() && has_any {
            bail!(Problem::new("no trial is selected").hint("--list with no --filter prints them all"));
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
        harness: &Arc<Harness>,
        trials: Vec<(PlannedTrial, Job)>,
        deadline: Option<Instant>,
    ) -> Vec<(PlannedTrial, CaseResult)> {
        (self.show)(Progress::Planned(trials.len()));
        let running = FuturesUnordered::new();
        for (index, (one, mut job)) in trials.into_iter().enumerate() {
            let earlier = harness.recall(&job).await;
            job.mode.deadline = deadline;
            running.push(async move {
                let result = if let Some(result) = earlier { result } else { harness.clone().run(job).await };
                (index, (one, result))
            });
        }
        let done: Vec<_> = running.inspect(|_| (self.show)(Progress::Done)).collect().await;
        done.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, trial)| trial).collect()
    }
}

fn was_refused(result: &CaseResult) -> bool {
    result.judgement.reasons.iter().any(|reason| matches!(reason, Reason::OutOfBandFailed(_)))
}

/// Why a trial tested nothing, if that is so.
fn untried(result: &CaseResult) -> Option<String> {
    match (result.judgement.verdict, &result.judgement.reasons[..]) {
        (Verdict::Skipped, [reason, ..]) => Some(reason.to_string()),
        (Verdict::Inconclusive, [Reason::NeverFired { .. } | Reason::ChangedNothing(_)]) => {
            Some("the fault had nothing to act on".into())
        }
        (Verdict::Inconclusive, _) if was_refused(result) => Some("the cloud refuses the call".into()),
        _ => None,
    }
}
