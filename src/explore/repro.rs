//! Groups the trials' findings by signature. Each distinct finding is cut down to a small suite, which is run again to
//! confirm the finding if that could fail the exploration.
//!
//! To *cut down* a program is to keep only the resources at the addresses in `keep`, and what they need. A `keep` of
//! `None` keeps the whole program. A `Discovery` is a finding's entry in the report.

use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::future::try_join_all;
use indexmap::IndexMap;
use itertools::Itertools;

use super::explorer::{Explorer, Progress};
use super::plan::PlannedTrial;
use super::repro_suite::ReproSuite;
use super::saved_finding::SavedFinding;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::tried::Tried;
use crate::check::{Blame, Finding, Reason, Verdict};
use crate::history::FindingKind::{Alias, Crash, GaveUp, Orphan};
use crate::history::Reproduction;
use crate::model::Site;
use crate::program::Program;
use crate::results::{CaseResult, Discovery, OldRuns, REPROS};
use crate::run::{Job, plain_steps};
use crate::suite;
use crate::support::counted;
use crate::vocabulary::operation_name;

/// One finding, the first trial that gave it, and the names of all that did.
pub(super) struct Group<'a> {
    finding: &'a Finding,
    planned: &'a PlannedTrial,
    result: &'a CaseResult,
    pub trials: Vec<String>,
}

/// Groups the trials by the signatures of their findings, with the provider's findings first and then in order of harm.
/// Inconclusive trials, and findings that are blamed on the sandbox, are left out.
pub(super) fn group(tried: &[Tried]) -> Vec<Group<'_>> {
    let mut groups = IndexMap::new();
    for (planned, result) in tried {
        if result.judgement.verdict == Verdict::Inconclusive {
            continue;
        }
        for finding in &result.judgement.findings {
            if finding.blame == Blame::Sandbox {
                continue;
            }
            let group = groups.entry(&finding.signature).or_insert(Group {
                finding,
                planned,
                result,
                trials: Vec::new(),
            });
            // A trial that has the same signature twice is listed once.
            if group.trials.last() != Some(&planned.name) {
                group.trials.push(planned.name.clone());
            }
        }
    }
    let mut groups = groups.into_values().collect_vec();
    groups.sort_by_key(|group| group.finding.urgency());
    groups
}

/// Writes a suite under `repro/` for each distinct finding. `old` is what was run on the `--against` build.
pub(super) async fn write_repros(
    explorer: &Explorer<'_>,
    programs: &[(Scope<'_>, Plan)],
    tried: &[Tried],
    old: &[CaseResult],
) -> Result<Vec<Discovery>> {
    let groups = group(tried);
    let old = OldRuns::new(old);
    explorer.out.remove(REPROS)?;
    if !groups.is_empty() {
        let what = if explorer.confirms {
            "cutting down and confirming"
        } else {
            "cutting down"
        };
        let findings = counted(groups.len(), "distinct finding");
        explorer.say(format!("{what} {findings}"));
    }

    (explorer.show)(Progress::Planned(groups.len()));
    let mut discoveries = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let (scope, plan) = &programs[group.planned.program];
        let can_fail = match explorer.against {
            Some(_) => group.finding.can_be_new() && !old.have(&group.result.id(), group.finding),
            None => group.finding.is_providers_bug(),
        };
        let suite = ReproSuite {
            scope: *scope,
            plan,
            finding: group.finding,
            planned: group.planned,
            result: group.result,
            file: file_of(index + 1, group),
            is_blocking: can_fail,
        };
        // An isolated run is slow, so it is kept for the findings that can fail the exploration.
        let confirms = explorer.confirms && can_fail;
        discoveries.push(reproduce(suite, &group.trials, confirms));
    }
    try_join_all(discoveries).await
}

/// The path of a finding's suite from `--out`, such as `repro/01-orphan-CreateRole.yaml`.
fn file_of(number: usize, group: &Group<'_>) -> PathBuf {
    let cause = match &group.finding.fault {
        Some(fault) => operation_name(&fault.call).to_owned(),
        None => group.planned.scenario.record().phase,
    };
    let cause = cause
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .join("-");
    let kind = group.finding.kind;
    Path::new(REPROS).join(format!("{number:02}-{kind}-{cause}.yaml"))
}

/// Writes the suite that reproduces a finding, and returns the finding's entry in the report. The program is cut down
/// to the resources involved if the finding still shows then. With `confirms`, the suite is also run with `--isolated`.
/// `trials` are the names of the trials that gave the finding.
async fn reproduce(
    mut suite: ReproSuite<'_>,
    trials: &[String],
    confirms: bool,
) -> Result<Discovery> {
    let planned = suite.planned;
    let program = suite.swap().program(&suite.scope.subject().program);
    let involved = involved_addresses(suite.finding, planned);
    let mut finding = suite.finding.clone();
    let saved = SavedFinding::of(suite.scope.explorer.out, suite.result, suite.finding);
    let mut shown = saved.as_ref().map(SavedFinding::load).unwrap_or_default();
    // The site is found before the program is cut down, since the call that leads there is one of the trial's own.
    if finding.is_providers_bug() && finding.site.is_none() {
        if shown.site.is_none() {
            shown.site = site_of(&suite).await?;
        }
        finding.site = shown.site.clone();
    }
    let mut keep = None;
    // The cut program is tried on the fast path. Only the confirmation below is isolated.
    if can_cut(planned, &program, &involved)
        && shows_finding(&suite, Some(&involved), false).await? == Some(true)
    {
        keep = Some(&involved[..]);
    }
    let confirmed = if !confirms {
        None
    } else if shown.is_confirmed {
        Some(true)
    } else {
        shows_finding(&suite, keep, true).await?
    };
    shown.is_confirmed |= confirmed == Some(true);
    if let Some(saved) = saved {
        saved.save(&shown)?;
    }
    (suite.scope.explorer.show)(Progress::Done);

    suite.is_blocking &= confirmed != Some(false);

    // The suite that the user gets always settles, though the runs above may have skipped settling.
    let suite_text = suite.write(keep, true)?;
    let program_text = match &planned.part {
        Some(part) => Some(part.text.clone()),
        None => program.as_text(keep),
    };
    let mut reproduction = Reproduction::default();
    if program_text.is_some() && !suite.plan.secrecy.sources_may_hold_secret {
        reproduction.suite = Some(suite_text);
        reproduction.program = program_text;
        let job = written_job(&suite, keep, true)?;
        reproduction.plain = job.as_ref().and_then(plain_steps).unwrap_or_default();
    }
    Ok(Discovery {
        finding,
        trials: trials.to_vec(),
        confirmed,
        repro: Some(suite.file),
        reproduction,
    })
}

/// The resources that a finding or its trial names, and the attributes that the trial takes from state.
fn involved_addresses<'a>(finding: &'a Finding, planned: &'a PlannedTrial) -> Vec<&'a str> {
    let mut addresses = Vec::new();
    for consequence in &finding.consequences {
        addresses.extend(consequence.resource.as_deref());
    }
    addresses.extend(finding.resource.as_deref());
    addresses.extend(planned.resource.as_deref());
    addresses.extend(planned.scenario.state_paths().iter().map(String::as_str));
    addresses
}

/// Whether cutting the program down to `keep` may give a smaller one on which the trial can run. It cannot if the trial
/// already runs a part, if `keep` is empty, or if the fault is in the user's update, which is of the whole program.
fn can_cut(planned: &PlannedTrial, program: &Program, keep: &[&str]) -> bool {
    if planned.part.is_some() || keep.is_empty() || planned.scenario.is_fault_in_update() {
        return false;
    }
    let cut = program.as_text(Some(keep));
    // A program that is not one text cannot be compared here, so cutting it is worth a try.
    cut.is_none() || cut != program.as_text(None)
}

/// Finds the site of the suite's finding, by one more run of the suite.
async fn site_of(suite: &ReproSuite<'_>) -> Result<Option<Site>> {
    let Some(mut job) = written_job(suite, None, true)? else {
        return Ok(None);
    };
    // The comparison may have used up the budget, and a new finding is the one that a reviewer needs to see in the source.
    if suite.is_blocking && suite.scope.explorer.against.is_some() {
        job = job.unbounded();
    }
    Ok(suite.scope.harness.site_of(&job, suite.finding).await)
}

/// Writes the finding's suite, and loads that file as a job that leaves nothing under `--out`. Returns `None` if the
/// suite does not load.
fn written_job(
    repro: &ReproSuite<'_>,
    keep: Option<&[&str]>,
    settles: bool,
) -> Result<Option<Job>> {
    let scope = repro.scope;
    repro.write(keep, settles)?;
    let path = scope.explorer.out.path().join(&repro.file);
    let Ok(suites) = suite::load(&[path], scope.harness.shared.sources()) else {
        return Ok(None);
    };
    // The file is one suite of one case.
    let mut job = scope.jobs(&suites[0], &repro.plan.ties).remove(0);
    job.mode.is_private = true;
    Ok(Some(job))
}

/// Writes the finding's suite, with the program cut down to `keep`, runs that file, and returns whether the finding
/// shows. Returns `None` if the suite does not load, or the run cannot tell.
async fn shows_finding(
    repro: &ReproSuite<'_>,
    keep: Option<&[&str]>,
    isolated: bool,
) -> Result<Option<bool>> {
    let scope = repro.scope;
    let Some(mut job) = written_job(repro, keep, needs_settling(repro.finding))? else {
        return Ok(None);
    };
    job.mode.isolated = isolated;
    if isolated && scope.explorer.against.is_some() {
        // Confirm even if the comparison used up the budget, so that a finding seen only once does not block a release.
        job = job.unbounded();
    }
    let judgement = scope.harness.clone().run(job).await.judgement;

    // Signatures alone cannot decide this, since a suite reports as a failed expectation what a trial calls `gave-up`.
    let mut findings = judgement.findings.iter();
    if judgement.verdict == Verdict::Fail
        && findings.any(|finding| finding.reproduces(repro.finding))
    {
        return Ok(Some(true));
    }
    if judgement.reasons.iter().any(Reason::is_doubt) {
        return Ok(None);
    }
    Ok(Some(false))
}

/// Whether a finding may show only once the case has settled. Settling is most of the cost of an isolated run, so it is
/// left out where it is not needed.
fn needs_settling(finding: &Finding) -> bool {
    let shows_at_once = matches!(finding.kind, Orphan | Alias | Crash | GaveUp);
    !shows_at_once || finding.timeline.iter().any(|event| event.is_settling)
}
