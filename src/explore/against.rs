//! Runs on the `--against` build just what is needed to tell what is new: each finding's reproduction, and whatever the
//! build under test could not run. The budget does not bound these runs, since an open comparison would decide nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use itertools::Itertools;

use super::narrow::Tried;
use super::planned::Planned;
use crate::check::{Blame, Finding, Verdict};
use crate::results::{CaseResult, Unit, Why};
use crate::run::{Against, Harness, Job};

/// A race or a kill does not end the same way every time. So a finding is new only if this many runs all lack it.
const ATTEMPTS: usize = 3;

pub(super) struct Comparer<'a> {
    pub harness: &'a Arc<Harness>,
    pub against: &'a Arc<Against>,
}

impl Comparer<'_> {
    /// Returns the runs on the old build. A program that runs only there gets a trial that says so, which joins `tried`.
    pub async fn compare(
        &self,
        planned: &mut Planned<'_>,
        tried: &mut Vec<Tried>,
    ) -> Result<Vec<CaseResult>> {
        let mut old = self.compare_unusable(planned, tried).await?;

        let mut ran = tried.iter().filter_map(|(trial, case)| Some((trial.job.clone()?, case))).collect_vec();
        for (scope, _) in &planned.programs {
            for job in scope.fault_free_jobs(None, &serde_json::Map::new())? {
                let case = planned.cases.iter().find(|case| case.name == job.case.name);
                ran.extend(case.map(|case| (job, case)));
            }
        }

        let mut findings = BTreeMap::<_, (&Finding, Vec<&Job>)>::new();
        for (job, case) in ran.iter().filter(|(_, case)| case.has_sound_findings()) {
            for finding in case
                .judgement
                .findings
                .iter()
                .filter(|finding| finding.blame != Blame::Sandbox && !finding.of_old_build)
            {
                findings.entry(&finding.signature).or_insert((finding, Vec::new())).1.push(job);
            }
        }
        let mut open = findings.into_values().collect_vec();
        for attempt in 0..ATTEMPTS {
            open.retain(|(finding, _)| !is_in(&old, finding));
            let mut runs = Vec::new();
            for job in open.iter().map(|(_, jobs)| jobs[attempt % jobs.len()]).unique_by(|job| job.id()) {
                // Each run keeps a history of its own, since any of them may be the one that shows a finding.
                let earlier = old.iter().filter(|case| case.id() == job.id()).count();
                let mut job = job.clone();
                job.mode.repeat = (earlier > 0).then_some(earlier as u16 + 1);
                runs.push(self.run(job));
            }
            old.extend(join_all(runs).await);
        }

        let inconclusive = ran.iter().filter(|(_, case)| case.trial.is_some() && has_lasting_gap(case));
        for case in join_all(inconclusive.map(|(job, _)| self.run(job.clone()))).await {
            if has_lasting_gap(&case) || case.outline.refusal.is_some() {
                planned.report.shared_gaps.insert(case.name.clone());
            }
            old.push(case);
        }
        Ok(old)
    }

    /// Runs each program that the build under test could not, with no fault.
    async fn compare_unusable(
        &self,
        planned: &mut Planned<'_>,
        tried: &mut Vec<Tried>,
    ) -> Result<Vec<CaseResult>> {
        // These programs were turned away before any provider was started.
        for gap in planned.report.gaps.iter().filter(|gap| gap.unit == Unit::Program) {
            if planned.unusable.iter().all(|at| planned.programs[*at].0.program_name() != gap.name) {
                planned.report.shared_gaps.extend(gap.why.is_lasting().then(|| gap.name.clone()));
            }
        }
        let compare = async |at: &usize| {
            let (scope, plan) = &planned.programs[*at];
            let job = scope.fault_free_jobs(None, &serde_json::Map::new())?.remove(0);
            let (old, trace) = self.harness.clone().trace(self.on_old_build(job)).await;
            let is_shared = has_lasting_gap(&old) || old.is_conclusive() && trace.calls.is_empty();
            let mut failure = None;
            if old.is_conclusive() && !is_shared {
                let mut trial = scope.must_apply(*at);
                let mut job =
                    scope.trial_jobs(plan, "trials.yaml", std::slice::from_ref(&trial))?.remove(0)?;
                job.mode.deadline = None;
                job.mode.cutoff = None;
                trial.job = Some(job.clone());
                failure = Some((trial, self.harness.clone().run(job).await));
            }
            anyhow::Ok((old, is_shared.then(|| scope.program_name()), failure))
        };
        let mut cases = Vec::new();
        for (old, shared, failure) in try_join_all(planned.unusable.iter().map(compare)).await? {
            cases.push(old);
            planned.report.shared_gaps.extend(shared);
            tried.extend(
                failure.filter(|(_, case)| case.has_sound_findings() && !case.judgement.findings.is_empty()),
            );
        }
        Ok(cases)
    }

    async fn run(&self, job: Job) -> CaseResult {
        self.harness.clone().run(self.on_old_build(job)).await
    }

    fn on_old_build(&self, mut job: Job) -> Job {
        job.mode.against = Some(self.against.clone());
        job.mode.deadline = None;
        job.mode.cutoff = None;
        job
    }
}

/// Whether any of the runs on the old build has this finding, or a worse form of it.
pub(super) fn is_in(old: &[CaseResult], finding: &Finding) -> bool {
    old.iter().flat_map(|case| &case.judgement.findings).any(|old| old.signature.covers(&finding.signature))
}

fn has_lasting_gap(case: &CaseResult) -> bool {
    let is_undecided = case.judgement.verdict == Verdict::Inconclusive || case.trial.is_none();
    is_undecided && Why::of_reasons(&case.judgement.reasons).is_some_and(Why::is_lasting)
}
