//! Runs on the `--against` build just what is needed to tell what is new: each finding's reproduction, and whatever the
//! build under test could not run. The budget does not bound these runs, since an open comparison would decide nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use serde_json::Map;

use super::narrow::Tried;
use super::planned::Planned;
use crate::check::{Finding, Verdict};
use crate::history::TrialKind;
use crate::results::{CaseResult, OldRuns, Unit, Why};
use crate::run::{Against, Harness, Job};

/// A race or a kill does not end the same way every time. So a finding is new only if this many runs all lack it.
const ATTEMPTS: usize = 3;

pub(super) struct Comparer<'a> {
    pub harness: &'a Arc<Harness>,
    pub against: &'a Arc<Against>,
}

/// What came of running an unusable program on the old build.
struct Outcome {
    old: CaseResult,
    is_shared: bool,
    /// The trial that demands that the program applies, if that gave a finding.
    failure: Option<Tried>,
}

impl Comparer<'_> {
    /// Returns the runs on the old build. `untried` are the trials that are among the gaps. A program that runs only on
    /// the old build gets a trial that says so, which joins `tried`.
    pub async fn compare(
        &self,
        planned: &mut Planned<'_>,
        tried: &mut Vec<Tried>,
        untried: &[Tried],
    ) -> Result<Vec<CaseResult>> {
        let mut old = self.compare_programs(planned, tried).await?;
        self.look_for_findings(planned, tried, &mut old).await?;
        old.extend(self.compare_inconclusive(planned, tried).await);
        old.extend(self.compare_refused(planned, untried).await);
        Ok(old)
    }

    /// Runs each program that the build under test could not, with no fault.
    async fn compare_programs(
        &self,
        planned: &mut Planned<'_>,
        tried: &mut Vec<Tried>,
    ) -> Result<Vec<CaseResult>> {
        let indices: HashMap<_, _> = planned
            .programs
            .iter()
            .enumerate()
            .map(|(at, (scope, _))| (scope.program_name(), at))
            .collect();
        let mut unusable = Vec::new();
        for gap in planned
            .report
            .gaps
            .iter()
            .filter(|gap| gap.unit == Unit::Program && gap.why.is_lasting())
        {
            match indices.get(&gap.name) {
                Some(at) => unusable.push((gap.name.clone(), *at, gap.why)),
                // The program was turned away before any provider was started.
                None => drop(planned.report.shared_gaps.insert(gap.name.clone())),
            }
        }
        let outcomes = unusable
            .iter()
            .map(|(_, at, why)| self.compare_program(planned, *at, *why));
        let outcomes = try_join_all(outcomes).await?;
        let mut cases = Vec::new();
        for (
            (name, ..),
            Outcome {
                old,
                is_shared,
                failure,
            },
        ) in unusable.into_iter().zip(outcomes)
        {
            cases.push(old);
            planned.report.shared_gaps.extend(is_shared.then_some(name));
            tried.extend(failure);
        }
        Ok(cases)
    }

    async fn compare_program(&self, planned: &Planned<'_>, at: usize, why: Why) -> Result<Outcome> {
        let (scope, plan) = &planned.programs[at];
        let job = scope.fault_free_jobs(None, &Map::new())?.remove(0);
        let (old, trace) = self.harness.clone().trace(self.on_old_build(job)).await;
        let has_same_gap = match why {
            Why::NoCalls => old.is_conclusive() && trace.calls.is_empty(),
            _ => shares_gap(&old, why),
        };
        // Where the provider is at fault, its finding must be compared, even if the old build lacks the type.
        if has_same_gap && why != Why::ProviderFails {
            return Ok(Outcome {
                old,
                is_shared: true,
                failure: None,
            });
        }
        let mut trial = scope.must_apply(at);
        let job = scope
            .trial_jobs(plan, "trials.yaml", std::slice::from_ref(&trial))?
            .remove(0)?
            .unbounded();
        trial.job = Some(job.clone());
        let result = self.harness.clone().run(job).await;
        let has_finding = result.has_sound_findings() && !result.judgement.findings.is_empty();
        let is_shared = has_same_gap && (has_finding || old.why_untried() == Some(why));
        Ok(Outcome {
            old,
            is_shared,
            failure: has_finding.then_some((trial, result)),
        })
    }

    /// Runs the cases that gave each distinct finding, until the old build shows it too or the attempts are used up.
    async fn look_for_findings(
        &self,
        planned: &Planned<'_>,
        tried: &[Tried],
        old: &mut Vec<CaseResult>,
    ) -> Result<()> {
        let mut ran = tried
            .iter()
            .filter_map(|(trial, case)| Some((trial.job.clone()?, case)))
            .collect_vec();
        let fault_free: HashMap<_, _> = planned
            .cases
            .iter()
            .map(|case| (&case.name, case))
            .collect();
        for (scope, _) in &planned.programs {
            for job in scope.fault_free_jobs(None, &Map::new())? {
                ran.extend(fault_free.get(&job.case.name).map(|case| (job, *case)));
            }
        }

        let mut distinct = BTreeMap::<_, (&Finding, Vec<&Job>)>::new();
        for (job, case) in ran.iter().filter(|(_, case)| case.has_sound_findings()) {
            for finding in case
                .judgement
                .findings
                .iter()
                .filter(|finding| finding.can_be_new())
            {
                let key = (
                    &finding.signature,
                    finding.signature.is_vague().then_some(&case.name),
                );
                distinct
                    .entry(key)
                    .or_insert((finding, Vec::new()))
                    .1
                    .push(job);
            }
        }
        for attempt in 0..ATTEMPTS {
            let so_far = OldRuns::new(old);
            let open = distinct
                .values()
                .filter(|(finding, jobs)| !so_far.have(&jobs[0].id(), finding));
            let mut runs = Vec::new();
            for job in open
                .map(|(_, jobs)| jobs[attempt % jobs.len()])
                .unique_by(|job| job.id())
            {
                // Each run keeps a history of its own, since any of them may be the one that shows a finding.
                let earlier = so_far.of(&job.id()).len();
                let mut job = job.clone();
                job.mode.repeat = (earlier > 0).then_some(earlier as u16 + 1);
                runs.push(self.run(job));
            }
            let results = join_all(runs).await;
            old.extend(results);
        }
        Ok(())
    }

    /// Runs the trials that reached no verdict, to see whether they reach one on the old build.
    async fn compare_inconclusive(
        &self,
        planned: &mut Planned<'_>,
        tried: &[Tried],
    ) -> Vec<CaseResult> {
        let mut open = Vec::new();
        for (trial, case) in tried
            .iter()
            .filter(|(_, case)| case.judgement.verdict == Verdict::Inconclusive)
        {
            open.extend(
                trial
                    .job
                    .clone()
                    .zip(case.why_untried().filter(|why| why.is_lasting())),
            );
        }
        let old = join_all(open.iter().map(|(job, _)| self.run(job.clone()))).await;
        for ((_, why), case) in open.iter().zip(&old) {
            planned
                .report
                .shared_gaps
                .extend(shares_gap(case, *why).then(|| case.name.clone()));
        }
        old
    }

    /// A clean refusal is right, unless the old build took the same update, upgrade or import. An odd value may well be
    /// refused only by the new build, so `value` trials are left out.
    async fn compare_refused(
        &self,
        planned: &mut Planned<'_>,
        untried: &[Tried],
    ) -> Vec<CaseResult> {
        let refused = untried.iter().filter(|(trial, case)| {
            case.outline.refusal.is_some()
                && matches!(
                    trial.trial.kind(),
                    TrialKind::Change | TrialKind::Upgrade | TrialKind::Import
                )
        });
        let old = join_all(
            refused
                .filter_map(|(trial, _)| trial.job.clone())
                .map(|job| self.run(job)),
        )
        .await;
        let by_name: HashMap<_, _> = old.iter().map(|case| (&case.name, case)).collect();
        for gap in planned
            .report
            .gaps
            .iter_mut()
            .filter(|gap| gap.unit == Unit::Trial)
        {
            let Some(case) = by_name.get(&gap.name) else {
                continue;
            };
            if case.is_conclusive()
                && case.outline.refusal.is_none()
                && case.judgement.findings.is_empty()
            {
                gap.why = Why::NewlyRefused;
            } else if let Some(why) = case.why_untried().filter(|why| !why.is_lasting()) {
                gap.why = why;
            }
        }
        old
    }

    async fn run(&self, job: Job) -> CaseResult {
        self.harness.clone().run(self.on_old_build(job)).await
    }

    fn on_old_build(&self, job: Job) -> Job {
        let mut job = job.unbounded();
        job.mode.against = Some(self.against.clone());
        job
    }
}

/// Whether a run on the old build has the gap that the new build has, or lacks what it would take to meet that gap.
fn shares_gap(old: &CaseResult, why: Why) -> bool {
    old.why_untried() == Some(why)
        || old.lacks_feature() && old.why_untried().is_none_or(Why::is_lasting)
}
