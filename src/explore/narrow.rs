//! Runs a trial and its follow-up trials. A batch is clean if it runs to its end and finds nothing. A batch that is not
//! clean is split until each finding has its own smallest trial. A clean batch is run again with each write of its
//! update denied.
//!
//! A `Tried` is a trial with its result. A *part* here is a smaller batch that was split from a larger one. A *derived*
//! trial is a follow-up that was not in the plan. A *fallback* is another way to make an out-of-band call or an import,
//! for when the first way is refused. A result's *outline* lists the writes of its update, the attributes that forced a
//! replacement, those that a read gave back, and the error if a step was refused.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use itertools::Itertools;

use super::batch::{Batch, Variation};
use super::digest::digest_of;
use super::plan::PlannedTrial;
use super::queue::Share;
use super::saved_plan::Plan;
use super::scenario::Scenario;
use super::scope::Scope;
use super::split::parts_of;
use super::tried::{Tried, findings_worth_comparing, first_bug, is_clean, is_cleared, was_refused};
use crate::check::{Finding, Verdict};
use crate::history::{FindingKind, TrialKind};
use crate::results::CaseResult;
use crate::run::{Job, Precedents};
use crate::support::squashed;
use crate::vocabulary::{operation_name, stem};

pub(super) struct Runner<'a> {
    pub scope: Scope<'a>,
    pub plan: &'a Plan,
    /// No trial starts after this.
    pub deadline: Option<Instant>,
    /// The commands that the program's other trials have run.
    pub precedents: Arc<Precedents>,
    /// The program's part of the budget. If `may_put_off`, no follow-up starts once that is used up.
    pub share: Arc<Share>,
    pub may_put_off: bool,
    pub has_put_off: AtomicBool,
}

/// What came of a planned trial and its follow-ups.
pub(super) enum Family {
    /// These are the trials that are worth reporting.
    Whole(Vec<Tried>),
    /// Some follow-ups were left for later, so the trial must be taken up again.
    PutOff,
}

impl Runner<'_> {
    /// Runs a planned trial and its follow-ups: its fallbacks, the smaller batches that it is split into, and its
    /// reruns with a write denied. A batch that was split because something went wrong is not reported.
    pub async fn family(&self, planned: PlannedTrial, job: Job) -> Result<Family> {
        let first = self.run_with_fallbacks(planned, job).await?;
        let whole = first.0.clone();
        let mut family = self.narrowed(first).await?;
        let rejoined = self.rejoin_clean_parts(&whole, &family).await?;
        family.extend(rejoined);
        let denied = self.deny_each_write(&family).await?;
        family.extend(denied);
        if self.has_put_off.load(Ordering::Relaxed) {
            return Ok(Family::PutOff);
        }
        Ok(Family::Whole(family))
    }

    /// Runs a trial, and then each of its fallbacks for as long as its out-of-band call or its import is refused.
    async fn run_with_fallbacks(&self, planned: PlannedTrial, job: Job) -> Result<Tried> {
        let (mut planned, mut result) = self.run(planned, self.bounded(job)).await;
        while was_refused(&result) && !planned.fallbacks.is_empty() {
            planned.scenario = planned.fallbacks.remove(0);
            // Each fallback gets a name of its own, and so its own history.
            planned.name.push('+');
            (planned, result) = self.run_derived(planned).await?;
        }
        Ok((planned, result))
    }

    /// Runs as one trial all the variations that were clean in the smaller batches of `whole`, since splitting
    /// separated arguments that may go wrong only together. Returns that trial, shrunk if it shows a bug. Returns
    /// `None` if the trial is clean or is not needed.
    async fn rejoin_clean_parts(
        &self,
        whole: &PlannedTrial,
        parts: &[Tried],
    ) -> Result<Option<Tried>> {
        let mut clean_parts = Vec::new();
        for (part, result) in parts {
            if is_clean(result) && result.outline.replaced_for.is_empty() {
                clean_parts.push(variations(part));
            }
        }
        // One clean part has nothing to be joined with. Only the batches that make an update are rejoined.
        if clean_parts.len() < 2 || matches!(whole.kind(), TrialKind::Value | TrialKind::Answer) {
            return Ok(None);
        }
        let mut together = variations(whole).to_vec();
        together.retain(|variation| clean_parts.iter().any(|part| part.contains(variation)));
        // If every variation was clean, the joined trial would only repeat `whole`.
        if together.len() == variations(whole).len() {
            return Ok(None);
        }

        let (planned, result) = self.run_derived(with_variations(whole, together)).await?;
        if let Some(bug) = first_bug(&result) {
            return Ok(Some(self.shrunk((planned, result), &bug).await?));
        }
        if is_clean(&result) {
            return Ok(None);
        }
        Ok(Some((planned, result)))
    }

    /// Denies each distinct write that a clean batch's update made, in the smallest batch that made it.
    async fn deny_each_write(&self, family: &[Tried]) -> Result<Vec<Tried>> {
        let clean_batches = family
            .iter()
            .filter(|(planned, result)| {
                planned.scenario.batch().is_some_and(Batch::can_be_denied) && is_clean(result)
            })
            .sorted_by_key(|(planned, _)| variations(planned).len());
        let mut denied_writes = HashSet::new();
        let mut runs = Vec::new();
        for (clean, result) in clean_batches {
            for write in &result.outline.writes {
                if denied_writes.insert(write) {
                    runs.push(self.deny_write(clean, result, write));
                }
            }
        }
        Ok(try_join_all(runs).await?.into_iter().flatten().collect())
    }

    fn bounded(&self, mut job: Job) -> Job {
        job.mode.deadline = self.deadline;
        job
    }

    /// Bounds the job of a follow-up. One that is put off gets a deadline that has passed, so it ends without running.
    fn bounded_follow_up(&self, mut job: Job) -> Job {
        if !self.may_put_off || !self.share.is_used_up() {
            return self.bounded(job);
        }
        self.has_put_off.store(true, Ordering::Relaxed);
        job.mode.deadline = Some(Instant::now());
        job
    }

    /// Runs a trial's job, or reuses the result that an earlier run stored for it.
    async fn run(&self, mut planned: PlannedTrial, job: Job) -> Tried {
        let harness = self.scope.harness;
        let result = match harness.recall(&job).await {
            Some(earlier) => earlier,
            None => {
                let result = harness.clone().run(self.cheapened(job.clone())).await;
                let took = Duration::try_from_secs_f64(result.seconds);
                self.share.charge(took.unwrap_or_default());
                result
            }
        };
        // The old build runs a job in full, and never one that passed.
        if self.scope.explorer.against.is_some() && !is_cleared(&result) {
            planned.job = Some(job);
        }
        (planned, result)
    }

    /// Lets a job replay commands and keep only a summary if it passes, unless every trial is to be run in full.
    fn cheapened(&self, mut job: Job) -> Job {
        if !self.scope.explorer.is_full {
            job.mode.precedents =
                (!self.precedents.have_expired()).then(|| self.precedents.clone());
            job.mode.summarises_pass = true;
        }
        job
    }

    /// Runs a trial that was not in the plan, from a suite of its own.
    async fn run_derived(&self, mut derived: PlannedTrial) -> Result<Tried> {
        let job = self.job_of_derived(&mut derived)?;
        Ok(self.run(derived, self.bounded_follow_up(job)).await)
    }

    /// Runs a smaller batch that was split from the batch whose result is `whole`. The deadline is ignored if `whole`
    /// has a finding that must be compared with an old build, since that build may be inconclusive on a whole batch.
    async fn run_part(&self, mut part: PlannedTrial, whole: &CaseResult) -> Result<Tried> {
        let job = self.job_of_derived(&mut part)?;
        let has_finding = findings_worth_comparing(whole).next().is_some();
        let job = if self.scope.explorer.against.is_some() && has_finding {
            job.unbounded()
        } else {
            self.bounded_follow_up(job)
        };
        Ok(self.run(part, job).await)
    }

    /// Gives a derived trial a digest of its own, writes its suite, and returns its job.
    fn job_of_derived(&self, derived: &mut PlannedTrial) -> Result<Job> {
        derived.digest = digest_of(&format!("{} {}", derived.digest, derived.keys()));
        let file = format!("narrowed/{}/trials.yaml", &derived.digest[..12]);
        self.scope.trial_job(self.plan, &file, derived)
    }

    /// Splits a batch recursively, running each smaller batch, and returns the trials that need no more splitting. The
    /// batch itself is among them if it is clean and conclusive. If the batch has a finding that none of those trials
    /// shows, the batch is shrunk for that finding and added.
    async fn narrowed(&self, (planned, result): Tried) -> Result<Vec<Tried>> {
        let parts = parts_of(variations(&planned), &result);
        if parts.is_empty() {
            return Ok(vec![(planned, result)]);
        }
        let runs = parts
            .into_iter()
            .map(|part| self.run_part(with_variations(&planned, part), &result));
        let parts = try_join_all(runs).await?;

        // An error that every part gets in the same words is not about any one argument.
        let is_refused_alike =
            |(_, part): &Tried| was_refused(part) && part.outline.refusal == result.outline.refusal;
        if parts.len() > 1 && parts.iter().all(is_refused_alike) {
            return Ok(vec![(planned, result)]);
        }

        let narrowings = parts.into_iter().map(|part| Box::pin(self.narrowed(part)));
        let mut tried = try_join_all(narrowings).await?.concat();
        if is_cleared(&result) {
            tried.insert(0, (planned, result));
            return Ok(tried);
        }
        // A finding that no part shows needs arguments of several parts, or was in a part for which the budget left no time.
        let lost = findings_worth_comparing(&result)
            .find(|finding| !tried.iter().any(|(_, part)| shows(part, finding)))
            .cloned();
        if let Some(lost) = lost {
            tried.push(self.shrunk((planned, result), &lost).await?);
        }
        Ok(tried)
    }

    /// Removes variations from a batch, in ever smaller groups, for as long as the batch still shows `wanted`. Returns
    /// the smallest trial that showed it.
    async fn shrunk(&self, (mut best, mut best_result): Tried, wanted: &Finding) -> Result<Tried> {
        // `size` variations are removed at a time. After a removal that keeps the finding, the next group has moved up
        // to `start`.
        let mut size = variations(&best).len().div_ceil(2);
        while size > 0 {
            let mut start = 0;
            while start < variations(&best).len() && size < variations(&best).len() {
                let mut kept = variations(&best).to_vec();
                let end = kept.len().min(start + size);
                kept.drain(start..end);
                let smaller = with_variations(&best, kept);
                let (smaller, result) = self.run_part(smaller, &best_result).await?;
                if shows(&result, wanted) {
                    best = smaller;
                    best_result = result;
                } else {
                    start += size;
                }
            }
            size = if size == 1 { 0 } else { size.div_ceil(2) };
        }
        Ok((best, best_result))
    }

    /// Runs a clean batch again with one write of its update denied. If that shows a bug, the batch is shrunk and
    /// checked against a control with no denial. If the controls fail too, a control is returned instead. Returns
    /// `None` if none of the batch's variations depends on the write.
    async fn deny_write(
        &self,
        clean: &PlannedTrial,
        clean_result: &CaseResult,
        write: &str,
    ) -> Result<Option<Tried>> {
        let mut at_risk = variations(clean).to_vec();
        at_risk.retain(|variation| {
            is_kept_in_cloud(variation, clean.kind(), clean_result)
                && may_need_write(variation, write, clean_result)
        });
        if at_risk.is_empty() {
            return Ok(None);
        }
        let denied = with_variations(&with_write_denied(clean, write), at_risk);
        let tried = self.run_derived(denied).await?;
        let Some(bug) = first_bug(&tried.1) else {
            return Ok(Some(tried));
        };

        // Fewer arguments may be wrong with no fault at all, so the finding needs a control with the same arguments.
        let smallest = self.shrunk(tried.clone(), &bug).await?;
        let mut failed_control = None;
        for candidate in [smallest, tried] {
            let own = variations(&candidate.0).to_vec();
            // With all the variations, the clean batch is itself the control.
            if own.len() == variations(clean).len() {
                return Ok(Some(candidate));
            }
            let (control, result) = self.run_derived(with_variations(clean, own)).await?;
            // If the control could not be run, the clean trial of more arguments serves as the control.
            let could_not_run = result.why_untried().is_some_and(|why| !why.is_lasting());
            if is_clean(&result) || could_not_run {
                return Ok(Some(candidate));
            }
            failed_control = Some((control, result));
        }
        Ok(failed_control)
    }
}

/// Whether a read shows what the variation changes, which is assumed in an upgrade. An argument that no read shows only
/// tells the provider how to go about its work.
fn is_kept_in_cloud(variation: &Variation, kind: TrialKind, result: &CaseResult) -> bool {
    let mut read_back = result.outline.read_back.iter();
    kind == TrialKind::Upgrade || read_back.any(|name| name == variation.attribute())
}

/// Whether `write` may be the call that carries the variation. That is so unless only other writes are named after the
/// argument, as `TagRole` is after `tags`.
fn may_need_write(variation: &Variation, write: &str, result: &CaseResult) -> bool {
    let argument = stem(variation.attribute());
    let names_argument = |call: &str| squashed(operation_name(call)).contains(&argument);
    let mut writes = result.outline.writes.iter();
    names_argument(write) || !writes.any(|other| names_argument(other))
}

/// The variations of a batch. Any other trial has none.
fn variations(planned: &PlannedTrial) -> &[Variation] {
    match planned.scenario.batch() {
        Some(batch) => &batch.variations,
        None => &[],
    }
}

/// A copy of a batch's trial with other variations, named after them.
fn with_variations(planned: &PlannedTrial, variations: Vec<Variation>) -> PlannedTrial {
    let mut copy = planned.clone();
    if let Scenario::Batch(batch) = &mut copy.scenario {
        batch.variations = variations;
        copy.name = format!("{}/{}", name_without_label(planned), batch.label());
    }
    copy
}

/// A copy of a batch's trial in which `write` is denied.
fn with_write_denied(planned: &PlannedTrial, write: &str) -> PlannedTrial {
    let mut copy = planned.clone();
    if let Scenario::Batch(batch) = &mut copy.scenario {
        batch.failing = Some(write.into());
        let head = name_without_label(planned);
        copy.name = format!("{head}/{}/denied/{}", operation_name(write), batch.label());
    }
    copy
}

fn name_without_label(planned: &PlannedTrial) -> &str {
    planned.name.rsplit_once('/').map_or("", |(head, _)| head)
}

/// Whether a smaller batch still shows a finding of the larger one that it came from.
///
/// Two findings are the same only by their `Signature`. This test is looser on purpose, and serves only to steer the
/// narrowing: a signature names attributes, and a smaller batch may have fewer of them.
fn shows(result: &CaseResult, wanted: &Finding) -> bool {
    let resembles_wanted = |finding: &Finding| {
        finding.blame == wanted.blame
            && finding.kind == wanted.kind
            && (finding.kind != FindingKind::Crash || finding.signature == wanted.signature)
    };
    result.judgement.verdict != Verdict::Inconclusive
        && result.judgement.findings.iter().any(resembles_wanted)
}
