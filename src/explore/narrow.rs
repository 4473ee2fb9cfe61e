//! Runs a trial and those that it leads to. A batch that is not clean is split until each finding has its own
//! smallest trial, and one that is clean has each write of its update fail.

use anyhow::Result;
use futures::future::try_join_all;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::batch::{Batch, Variation};
use super::plan::PlannedTrial;
use super::saved_plan::Plan;
use super::scope::Scope;
use crate::check::{Finding, Reason, Verdict};
use crate::history::{FindingKind, Trial, TrialKind};
use crate::results::CaseResult;
use crate::run::Job;
use crate::support::squashed;
use crate::vocabulary::operation_name;
use crate::vocabulary::stem;

pub(super) type Tried = (PlannedTrial, CaseResult);

pub(super) struct Runner<'a> {
    pub scope: Scope<'a>,
    pub plan: &'a Plan,
    /// No trial starts after this.
    pub deadline: Option<std::time::Instant>,
    /// Whether findings will be looked for on an old build. That build may be inconclusive on a whole batch, so a finding
    /// is then cut down even after the deadline.
    pub is_compared: bool,
}

impl Runner<'_> {
    /// The trials that are worth reporting. One that was split is not among them.
    pub async fn family(&self, one: PlannedTrial, job: Job) -> Result<Vec<Tried>> {
        let mut first = self.run(one, self.bounded(job)).await;
        // A trial whose out-of-band call or import is refused has other ways to try.
        while was_refused(&first.1) && !first.0.fallbacks.is_empty() {
            let mut next = first.0;
            ((next.keys, next.state_paths), next.name) =
                (next.fallbacks.remove(0), next.name + "+");
            // Every other way first removes what depends on the object.
            next.trial.skips_dependents = false;
            first = self.derived(next).await?;
        }
        let whole = first.0.clone();
        let mut all = self.narrowed(first).await?;
        // Splitting has parted arguments that may go wrong only together.
        let is_sound =
            |(_, result): &&Tried| is_clean(result) && result.outline.replaced_for.is_empty();
        let sound = all
            .iter()
            .filter(is_sound)
            .map(|(one, _)| variations(one))
            .collect_vec();
        if sound.len() > 1 && !matches!(whole.trial.kind(), TrialKind::Value | TrialKind::Answer) {
            let together = variations(&whole)
                .iter()
                .filter(|it| sound.iter().any(|part| part.contains(it)))
                .cloned()
                .collect_vec();
            if together.len() < variations(&whole).len() {
                let (one, result) = self.derived(with(&whole, together)).await?;
                if let Some(bug) = first_bug(&result) {
                    all.push(self.shrunk((one, result), &bug).await?);
                } else if !is_clean(&result) {
                    all.push((one, result));
                }
            }
        }
        let clean = all
            .iter()
            .filter(|(one, result)| one.batch.is_some() && is_clean(result));
        let writes = clean
            .sorted_by_key(|(one, _)| variations(one).len())
            .flat_map(|tried| tried.1.outline.writes.iter().map(move |call| (tried, call)));
        let failing = try_join_all(
            writes
                .unique_by(|(_, call)| *call)
                .map(|(clean, call)| self.failing(clean, call)),
        )
        .await?;
        all.extend(failing.into_iter().flatten());
        Ok(all)
    }

    fn bounded(&self, mut job: Job) -> Job {
        job.mode.deadline = self.deadline;
        job
    }

    async fn run(&self, mut one: PlannedTrial, job: Job) -> Tried {
        one.job = Some(job.clone());
        let result = match self.scope.harness.recall(&job).await {
            Some(earlier) => earlier,
            None => self.scope.harness.clone().run(job).await,
        };
        (one, result)
    }

    /// Runs a trial that was not planned, from a suite of its own.
    async fn derived(&self, mut one: PlannedTrial) -> Result<Tried> {
        let job = self.job_of_derived(&mut one)?;
        Ok(self.run(one, self.bounded(job)).await)
    }

    /// Runs a part of a batch that gave `whole`.
    async fn part(&self, mut one: PlannedTrial, whole: &CaseResult) -> Result<Tried> {
        let job = self.job_of_derived(&mut one)?;
        let has_finding =
            whole.has_sound_findings() && whole.judgement.findings.iter().any(Finding::can_be_new);
        let job = if self.is_compared && has_finding {
            job.unbounded()
        } else {
            self.bounded(job)
        };
        Ok(self.run(one, job).await)
    }

    fn job_of_derived(&self, one: &mut PlannedTrial) -> Result<Job> {
        one.trial.digest =
            hex::encode(Sha256::digest(format!("{} {}", one.trial.digest, one.keys)));
        let file = format!("narrowed/{}/trials.yaml", &one.trial.digest[..12]);
        Ok(self
            .scope
            .trial_jobs(self.plan, &file, std::slice::from_ref(one))?
            .remove(0)?)
    }

    async fn narrowed(&self, (one, result): Tried) -> Result<Vec<Tried>> {
        let parts = parts_of(variations(&one), &result);
        if parts.is_empty() {
            return Ok(vec![(one, result)]);
        }
        let parts = try_join_all(
            parts
                .into_iter()
                .map(|part| self.part(with(&one, part), &result)),
        )
        .await?;
        // An error that every part gets in the same words is not about any one argument.
        let is_alike =
            |(_, part): &Tried| was_refused(part) && part.outline.refusal == result.outline.refusal;
        if parts.len() > 1 && parts.iter().all(is_alike) {
            return Ok(vec![(one, result)]);
        }
        let mut tried = try_join_all(parts.into_iter().map(|part| Box::pin(self.narrowed(part))))
            .await?
            .concat();
        if is_settled(&result) {
            tried.insert(0, (one, result));
            return Ok(tried);
        }
        // What no part shows needs arguments of several, or was in a part for which the budget left no time.
        let is_lost = |finding: &&Finding| {
            finding.can_be_new()
                && result.has_sound_findings()
                && !tried.iter().any(|(_, part)| shows(part, finding))
        };
        if let Some(joint) = result.judgement.findings.iter().find(is_lost).cloned() {
            tried.push(self.shrunk((one, result), &joint).await?);
        }
        Ok(tried)
    }

    /// Takes variations away, in ever smaller groups, for as long as the finding still shows.
    async fn shrunk(&self, mut best: Tried, wanted: &Finding) -> Result<Tried> {
        let mut size = variations(&best.0).len().div_ceil(2);
        while size > 0 {
            let mut start = 0;
            while let all = variations(&best.0)
                && start < all.len()
                && size < all.len()
            {
                let kept = [&all[..start], &all[all.len().min(start + size)..]].concat();
                match self.part(with(&best.0, kept), &best.1).await? {
                    smaller if shows(&smaller.1, wanted) => best = smaller,
                    _ => start += size,
                }
            }
            size = if size == 1 { 0 } else { size.div_ceil(2) };
        }
        Ok(best)
    }

    /// `None` if no read shows what the update changes. Such an argument only tells the provider how to go about its work.
    async fn failing(&self, (clean, result): &Tried, call: &str) -> Result<Option<Tried>> {
        let is_in_cloud = |it: &&Variation| {
            clean.trial.kind() == TrialKind::Upgrade
                || result
                    .outline
                    .read_back
                    .iter()
                    .any(|name| name == it.attribute())
        };
        // An argument that has a call of its own, as tags do, loses nothing when another call is denied.
        let is_for = |call: &str, it: &Variation| {
            squashed(operation_name(call)).contains(&stem(it.attribute()))
        };
        let may_need_it = |it: &&Variation| {
            is_for(call, it) || !result.outline.writes.iter().any(|other| is_for(other, it))
        };
        let (kept, mut one) = (
            variations(clean)
                .iter()
                .filter(is_in_cloud)
                .filter(may_need_it)
                .cloned()
                .collect_vec(),
            clean.clone(),
        );
        if kept.is_empty() {
            return Ok(None);
        }
        one.batch
            .iter_mut()
            .for_each(|batch| batch.failing = Some(call.into()));
        (one.trial.call, one.trial.fault) = (call.into(), "denied".into());
        let head = one.name.rsplit_once('/').map_or("", |(head, _)| head);
        one.name = format!("{head}/{}/denied/", operation_name(call));
        let tried = self.derived(with(&one, kept)).await?;
        let Some(bug) = first_bug(&tried.1) else {
            return Ok(Some(tried));
        };
        // Fewer arguments may be wrong with no fault at all, so the finding needs a control with its very own.
        let mut failed_control = None;
        for found in [self.shrunk(tried.clone(), &bug).await?, tried] {
            let own = variations(&found.0);
            if own.len() == variations(clean).len() {
                return Ok(Some(found));
            }
            let control = self.derived(with(clean, own.to_vec())).await?;
            // If the control could not be run, the clean trial of more arguments has to do.
            if is_clean(&control.1) || control.1.why_untried().is_some_and(|why| !why.is_lasting())
            {
                return Ok(Some(found));
            }
            failed_control = Some(control);
        }
        Ok(failed_control)
    }
}

/// The smaller batches that a batch's result calls for. There are none if it needs no closer look.
pub(super) fn parts_of(all: &[Variation], result: &CaseResult) -> Vec<Vec<Variation>> {
    if all.len() < 2 || result.judgement.verdict == Verdict::Skipped {
        return Vec::new();
    }
    // A replacement hides what an update would do with the other arguments.
    let forces_replacement = |variation: &Variation| {
        result
            .outline
            .replaced_for
            .iter()
            .any(|name| name == variation.attribute())
    };
    let (replacing, rest): (Vec<_>, Vec<_>) = all.iter().cloned().partition(forces_replacement);
    let is_mixed = !replacing.is_empty() && !rest.is_empty();
    match (is_settled(result), is_mixed) {
        (true, false) => Vec::new(),
        (true, true) => vec![rest],
        (false, true) => vec![replacing, rest],
        (false, false) => split(all, result),
    }
}

/// A batch that could not be compared may hide a bug in any of its arguments, so being clean is not enough.
fn is_settled(result: &CaseResult) -> bool {
    is_clean(result) && result.is_conclusive()
}

pub(super) fn was_refused(result: &CaseResult) -> bool {
    result
        .judgement
        .reasons
        .iter()
        .any(|reason| matches!(reason, Reason::OutOfBandFailed(_)))
        || result.outline.refusal.is_some() && result.judgement.findings.is_empty()
}

fn first_bug(result: &CaseResult) -> Option<Finding> {
    result
        .judgement
        .findings
        .iter()
        .find(|it| it.is_providers_bug() && result.is_conclusive())
        .cloned()
}

fn is_clean(result: &CaseResult) -> bool {
    // An update that could not be compared has still worked, so its writes can be made to fail.
    result
        .judgement
        .reasons
        .iter()
        .all(|it| matches!(it, Reason::NotCompared(_)))
        && result.judgement.findings.is_empty()
        && !was_refused(result)
}

fn variations(one: &PlannedTrial) -> &[Variation] {
    one.batch.as_ref().map_or(&[], |batch| &batch.variations)
}

/// The same trial with other variations.
fn with(one: &PlannedTrial, variations: Vec<Variation>) -> PlannedTrial {
    let Some(batch) = one.batch.clone().map(|batch| Batch {
        variations,
        ..batch
    }) else {
        return one.clone();
    };
    let name = format!(
        "{}/{}",
        one.name.rsplit_once('/').map_or("", |(head, _)| head),
        batch.label()
    );
    let trial = Trial {
        invented: batch.inventions(),
        ..one.trial.clone()
    };
    PlannedTrial {
        name,
        trial,
        keys: batch.keys(),
        batch: Some(batch),
        ..one.clone()
    }
}

/// Whether a trial has this finding of a larger one's. A signature names attributes, and those may now be fewer.
fn shows(result: &CaseResult, wanted: &Finding) -> bool {
    let is_it = |it: &Finding| {
        it.blame == wanted.blame
            && it.kind == wanted.kind
            && (it.kind != FindingKind::Crash || it.signature == wanted.signature)
    };
    result.judgement.verdict != Verdict::Inconclusive && result.judgement.findings.iter().any(is_it)
}

/// Each variation that the trouble names goes alone, and the others stay together. If it names none, they are halved.
fn split(all: &[Variation], result: &CaseResult) -> Vec<Vec<Variation>> {
    let findings = result.judgement.findings.iter().flat_map(|it| {
        [
            it.signature.0.split_once(' ').map_or("", |(_, rest)| rest),
            &it.reason,
        ]
    });
    let said = squashed(&findings.chain(result.outline.refusal.as_deref()).join(" "));
    let is_named = |it: &Variation| {
        [
            it.attribute(),
            it.label.rsplit('.').next().unwrap_or_default(),
        ]
        .iter()
        .any(|name| said.contains(&squashed(name)))
    };
    let (named, rest): (Vec<_>, Vec<_>) = all.iter().cloned().partition(is_named);
    match named.len() {
        1..=3 => named
            .into_iter()
            .map(|it| vec![it])
            .chain(Some(rest).filter(|it| !it.is_empty()))
            .collect(),
        _ if !named.is_empty() && !rest.is_empty() => vec![named, rest],
        _ => all
            .chunks(all.len().div_ceil(2))
            .map(<[_]>::to_vec)
            .collect(),
    }
}
