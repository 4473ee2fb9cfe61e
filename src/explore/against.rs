//! Tells which findings and gaps are new, by running these on the old build, which `--against` names: each finding's
//! reproduction, and whatever the build under test could not run. The budget does not bound these runs, since an
//! unfinished comparison would decide nothing.
//!
//! A program is *unusable* if the build under test could not run it even with no fault. A gap is *shared* if the old
//! build has it too. The reason for a gap is *lasting* if another run would meet it again, unlike an exhausted budget,
//! an interrupt or a failure of the harness.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use serde_json::Map;

use super::fault_free::Extent;
use super::plan::PlannedTrial;
use super::planned::Planned;
use super::scenario::Scenario;
use super::scope::TRIALS_SUITE;
use super::tried::{Tried, findings_worth_comparing};
use crate::check::{Finding, Verdict};
use crate::history::TrialKind;
use crate::results::{CaseResult, OldRuns, Unit, Why};
use crate::run::{Against, Harness, Job};

/// How many runs on the old build must all lack a finding before it counts as new. One is not enough, since a race or a
/// kill does not end the same way every time.
const ATTEMPTS: usize = 3;

pub(super) struct Comparer<'a> {
    pub harness: &'a Arc<Harness>,
    pub against: &'a Arc<Against>,
}

/// A program that the build under test could not run with no fault.
struct Unusable {
    name: String,
    /// The program's index in the exploration.
    program: usize,
    why: Why,
}

/// What came of running an unusable program on the old build.
struct ProgramComparison {
    old: CaseResult,
    /// The old build has the same gap, so the gap is not new.
    is_shared: bool,
    /// The trial that demands that the program applies, if that gave a finding.
    failure: Option<Tried>,
}

/// A distinct finding to look for on the old build, and the jobs that gave it on the build under test.
struct Sought<'a> {
    finding: &'a Finding,
    jobs: Vec<&'a Job>,
}

impl Comparer<'_> {
    /// Makes every comparison, and returns the runs on the old build.
    ///
    /// `untried` are the trials that ran but tested nothing, and so are reported as gaps. If a program runs only on the
    /// old build, a trial that shows its failure on the build under test is added to `tried`.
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

    /// Runs on the old build, with no fault, each program that the build under test could not run, and returns those
    /// runs. Gaps that both builds have are added to the report's `shared_gaps`, and trials that show a failure to
    /// `tried`.
    async fn compare_programs(
        &self,
        planned: &mut Planned<'_>,
        tried: &mut Vec<Tried>,
    ) -> Result<Vec<CaseResult>> {
        let mut indices = HashMap::new();
        for (index, (scope, _)) in planned.programs.iter().enumerate() {
            indices.insert(scope.program_name(), index);
        }
        let mut unusable = Vec::new();
        for gap in &planned.report.gaps {
            if gap.unit != Unit::Program || !gap.why.is_lasting() {
                continue;
            }
            let Some(&program) = indices.get(&gap.name) else {
                // The program was rejected before any provider was started, so no build could run it.
                planned.report.shared_gaps.insert(gap.name.clone());
                continue;
            };
            unusable.push(Unusable {
                name: gap.name.clone(),
                program,
                why: gap.why,
            });
        }

        let comparisons = unusable
            .iter()
            .map(|program| self.compare_program(planned, program));
        let comparisons = try_join_all(comparisons).await?;
        let mut cases = Vec::new();
        for (program, comparison) in unusable.into_iter().zip(comparisons) {
            cases.push(comparison.old);
            if comparison.is_shared {
                planned.report.shared_gaps.insert(program.name);
            }
            tried.extend(comparison.failure);
        }
        Ok(cases)
    }

    /// Runs one unusable program on the old build, to tell whether that build has the same gap. If it does not, or if
    /// the provider is at fault, a trial that expects the program to apply is also run on the build under test. That
    /// trial turns the failure into a finding, which can be compared.
    async fn compare_program(
        &self,
        planned: &Planned<'_>,
        unusable: &Unusable,
    ) -> Result<ProgramComparison> {
        let Unusable { program, why, .. } = *unusable;
        let (scope, plan) = &planned.programs[program];
        // The whole program is run, with no learnt types. One of its two fault-free jobs is enough.
        let job = scope.fault_free_jobs(Extent::WHOLE, &Map::new())?.remove(0);
        let (old, trace) = self.harness.clone().trace(self.on_old_build(job)).await;
        let has_same_gap = match why {
            Why::NoCalls => old.is_conclusive() && trace.calls.is_empty(),
            _ => shares_gap(&old, why),
        };
        // Where the provider is at fault, its finding must be compared, even if the old build lacks the type.
        if has_same_gap && why != Why::ProviderFails {
            return Ok(ProgramComparison {
                old,
                is_shared: true,
                failure: None,
            });
        }

        let mut trial = PlannedTrial {
            name: scope.named("create/no-fault"),
            scenario: Scenario::MustApply,
            program,
            ..PlannedTrial::default()
        };
        let job = scope.trial_job(plan, TRIALS_SUITE, &trial)?.unbounded();
        trial.job = Some(job.clone());
        let result = self.harness.clone().run(job).await;
        let has_finding = result.has_sound_findings() && !result.judgement.findings.is_empty();
        // An old build that merely lacks a feature excuses the gap only if a finding now reports the failure.
        let is_shared = has_same_gap && (has_finding || old.why_untried() == Some(why));
        let failure = if has_finding {
            Some((trial, result))
        } else {
            None
        };
        Ok(ProgramComparison {
            old,
            is_shared,
            failure,
        })
    }

    /// Runs on the old build the cases that gave each distinct finding, until that build shows the finding too or the
    /// attempts are used up. The results are added to `old`.
    async fn look_for_findings(
        &self,
        planned: &Planned<'_>,
        tried: &[Tried],
        old: &mut Vec<CaseResult>,
    ) -> Result<()> {
        let ran = jobs_and_results(planned, tried)?;
        let sought = distinct_findings(&ran);
        for attempt in 0..ATTEMPTS {
            let so_far = OldRuns::new(old);
            let mut started = HashSet::new();
            let mut runs = Vec::new();
            for Sought { finding, jobs } in &sought {
                // Only a vague signature is tied to a case, and its jobs are all of that case, so the first job's id
                // stands for all of them.
                if so_far.have(&jobs[0].id(), finding) {
                    continue;
                }
                // The attempts take turns among the jobs that gave the finding. A job that gave several findings runs
                // only once in each attempt.
                let mut job = jobs[attempt % jobs.len()].clone();
                if !started.insert(job.id()) {
                    continue;
                }
                // Each run keeps a history of its own, since any of them may be the one that shows a finding.
                job.mode.repeat = match so_far.of(&job.id()).len() {
                    0 => None,
                    earlier => Some(earlier as u16 + 1),
                };
                runs.push(self.run(job));
            }
            let results = join_all(runs).await;
            old.extend(results);
        }
        Ok(())
    }

    /// Runs the inconclusive trials on the old build, and returns those runs. A trial that has the same gap there is
    /// added to the report's `shared_gaps`. A trial is not run if the budget, an interrupt or a failure of the harness
    /// made it inconclusive.
    async fn compare_inconclusive(
        &self,
        planned: &mut Planned<'_>,
        tried: &[Tried],
    ) -> Vec<CaseResult> {
        let mut runs = Vec::new();
        let mut reasons = Vec::new();
        for (trial, case) in tried {
            if case.judgement.verdict == Verdict::Inconclusive
                && let Some(job) = &trial.job
                && let Some(why) = case.why_untried()
                && why.is_lasting()
            {
                runs.push(self.run(job.clone()));
                reasons.push(why);
            }
        }
        let old = join_all(runs).await;
        for (case, why) in old.iter().zip(reasons) {
            if shares_gap(case, why) {
                planned.report.shared_gaps.insert(case.name.clone());
            }
        }
        old
    }

    /// Runs on the old build the trials that the build under test refused, and returns those runs. A refusal is
    /// acceptable, unless the old build accepted the same update, upgrade or import: then the gap becomes
    /// `NewlyRefused`. `value` trials are left out, since a new build may rightly begin to refuse an odd value. If the
    /// run on the old build is itself cut short, the gap takes that reason, since nothing was compared.
    async fn compare_refused(
        &self,
        planned: &mut Planned<'_>,
        untried: &[Tried],
    ) -> Vec<CaseResult> {
        let compared_kinds = [TrialKind::Change, TrialKind::Upgrade, TrialKind::Import];
        let mut runs = Vec::new();
        for (trial, case) in untried {
            if case.outline.refusal.is_some()
                && compared_kinds.contains(&trial.kind())
                && let Some(job) = &trial.job
            {
                runs.push(self.run(job.clone()));
            }
        }
        let old = join_all(runs).await;

        let by_name: HashMap<_, _> = old.iter().map(|case| (&case.name, case)).collect();
        for gap in &mut planned.report.gaps {
            if gap.unit != Unit::Trial {
                continue;
            }
            let Some(case) = by_name.get(&gap.name) else {
                continue;
            };
            if case.is_conclusive()
                && case.outline.refusal.is_none()
                && case.judgement.findings.is_empty()
            {
                gap.why = Why::NewlyRefused;
            } else if let Some(why) = case.why_untried()
                && !why.is_lasting()
            {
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

/// Each job that ran on the build under test, with its result: first the trials, and then the fault-free runs.
fn jobs_and_results<'a>(
    planned: &'a Planned<'_>,
    tried: &'a [Tried],
) -> Result<Vec<(Job, &'a CaseResult)>> {
    let mut ran = Vec::new();
    for (trial, case) in tried {
        if let Some(job) = &trial.job {
            ran.push((job.clone(), case));
        }
    }
    let fault_free: HashMap<_, _> = planned
        .cases
        .iter()
        .map(|case| (&case.name, case))
        .collect();
    for (scope, plan) in &planned.programs {
        // The fault-free jobs are not kept, so those of the program and its rest are built again and matched by name.
        let mut jobs = scope.fault_free_jobs(Extent::WHOLE, &Map::new())?;
        if !plan.only.is_empty() {
            jobs.extend(scope.fault_free_jobs(Extent::Only(&plan.only), &Map::new())?);
        }
        for job in jobs {
            if let Some(case) = fault_free.get(&job.case.name) {
                ran.push((job, *case));
            }
        }
    }
    Ok(ran)
}

/// Groups the findings that are worth comparing by signature. Those are the findings that can be believed, and that are
/// blamed on neither the sandbox nor an old build.
fn distinct_findings<'a>(ran: &'a [(Job, &'a CaseResult)]) -> Vec<Sought<'a>> {
    let mut distinct = BTreeMap::new();
    for (job, case) in ran {
        for finding in findings_worth_comparing(case) {
            // Unrelated failures can share a vague signature, so such a finding is looked for in each case that has it.
            let only_in = if finding.signature.is_vague() {
                Some(&case.name)
            } else {
                None
            };
            let sought = distinct
                .entry((&finding.signature, only_in))
                .or_insert(Sought {
                    finding,
                    jobs: Vec::new(),
                });
            sought.jobs.push(job);
        }
    }
    distinct.into_values().collect()
}

/// Whether a run on the old build has the gap that the new build has, or lacks a feature that the run needs, and so
/// could not get as far as that gap.
fn shares_gap(old: &CaseResult, why: Why) -> bool {
    old.why_untried() == Some(why)
        || (old.lacks_feature() && old.why_untried().is_none_or(Why::is_lasting))
}
