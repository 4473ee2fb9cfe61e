//! Findings, doubts and `known` entries to a verdict.

use std::collections::HashSet;

use serde::Serialize;

use super::consequence::Group;
use super::finding::{Blame, Consequence, Finding};
use super::timeline::{Step, Timeline};
use super::{blame, doubt, lag, ownership, story};
use crate::history::{Event, FindingKind, Known};

/// Part of the one reason that is no doubt about the run.
pub const LOOKS_FIXED: &str = "the bug looks fixed";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    Known,
    Inconclusive,
    Skipped,
}

#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// Why the case is inconclusive or skipped, or fails other than by a finding.
    pub reasons: Vec<String>,
    /// Resources that no check can see.
    pub unchecked: Vec<String>,
    pub refused_hosts: Vec<String>,
    pub notes: Vec<String>,
}

pub(super) fn decide(timeline: &Timeline<'_>, groups: Vec<Group>) -> Judgement {
    let case = &timeline.history.case;
    let mut judgement = remarks(timeline);
    if judgement.verdict == Verdict::Skipped {
        judgement.verdict = if case.strict { Verdict::Inconclusive } else { Verdict::Skipped };
        return judgement;
    }
    let Judgement { findings, reasons, unchecked, .. } = &mut judgement;
    reasons.extend(doubt::all(timeline));
    let spoiled_from = doubt::spoiled_from(timeline);
    // The findings that can fail the case, and so the only ones that `known` can excuse.
    let mut counted = Vec::new();
    for group in groups {
        if group.cause.unproven {
            reasons.push(format!("nothing shows that the program can work, and {}", group.cause.message));
            continue;
        }
        // A crash or a hang means what it says, whatever went before.
        let is_spoiled = spoiled_from.is_some_and(|from| from <= group.cause.step)
            && !matches!(group.cause.kind, FindingKind::Crash | FindingKind::Hang);
        let finding = finding(timeline, group);
        counted.push(
            !is_spoiled
                && if case.trial.is_some() {
                    finding.is_providers_bug()
                } else {
                    finding.blame != Blame::Sandbox
                },
        );
        findings.push(finding);
    }
    reasons.extend(
        findings
            .iter()
            .filter(|finding| finding.blame == Blame::Sandbox)
            .map(|finding| finding.reason.clone()),
    );
    if case.strict && !unchecked.is_empty() {
        reasons.push(format!(
            "with --strict, every resource must be checked, and these are not: {}",
            unchecked.join(", ")
        ));
    }
    dedup(reasons);
    let mut counted: Vec<_> =
        findings.iter_mut().zip(counted).filter_map(|(finding, counts)| counts.then_some(finding)).collect();
    let absent = excuse(&mut counted, &case.known);
    let has_failed = counted.iter().any(|finding| !finding.known);
    let is_doubtful = !reasons.is_empty();
    if !is_doubtful {
        reasons.extend(absent.iter().map(|known| {
            format!(
                "the known {} ({}) no longer shows: {LOOKS_FIXED}, so remove the entry",
                known.kind, known.place
            )
        }));
    }
    judgement.verdict = match () {
        () if has_failed => Verdict::Fail,
        () if is_doubtful => Verdict::Inconclusive,
        () if !absent.is_empty() => Verdict::Fail,
        () if findings.is_empty() || case.trial.is_some() => Verdict::Pass,
        () => Verdict::Known,
    };
    judgement
}

/// What the history says apart from findings.
fn remarks(timeline: &Timeline<'_>) -> Judgement {
    let (mut reasons, mut unchecked, mut refused_hosts, mut notes) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for event in timeline.events() {
        match event {
            Event::Skipped { reason } => reasons.push(reason.clone()),
            Event::ResourceUnchecked { address } => unchecked.push(address.clone()),
            Event::HostRefused { host } => refused_hosts.push(host.clone()),
            Event::Noted { message } | Event::Recovered { what: message } => notes.push(message.clone()),
            Event::Swept { object, error: Some(error) } => {
                notes.push(format!("{object} could not be swept: {error}"))
            }
            _ => {}
        }
    }
    notes.extend(timeline.steps.iter().filter(|step| step.succeeded()).filter_map(Step::sandbox_gap));
    [&mut unchecked, &mut refused_hosts, &mut notes].into_iter().for_each(dedup);
    let verdict = if reasons.is_empty() { Verdict::Pass } else { Verdict::Skipped };
    Judgement { verdict, findings: Vec::new(), reasons, unchecked, refused_hosts, notes }
}

fn dedup(texts: &mut Vec<String>) {
    let mut seen = HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
}

fn finding(timeline: &Timeline<'_>, Group { cause, effects }: Group) -> Finding {
    let trigger = blame::trigger(timeline, &cause);
    let (blame, reason) = blame::assign(timeline, &cause);
    let (pending, remark) = ownership::pending(timeline, &cause).unzip();
    let consequences =
        effects.into_iter().map(|e| Consequence { kind: e.kind, resource: e.resource, message: e.message });
    Finding {
        kind: cause.kind,
        blame,
        fault: trigger.map(blame::cause),
        reason,
        known: false,
        new: None,
        pending,
        healed: lag::has_healed(timeline, &cause),
        timeline: story::tell(timeline, &cause, trigger),
        consequences: consequences.collect(),
        resource: cause.resource,
        message: cause.message + remark.unwrap_or_default(),
        stack: cause.stack,
        step: cause.step,
        object: cause.object,
        place: cause.place,
        detail: cause.detail,
    }
}

/// Marks the findings that entries excuse, and returns the entries that found too few.
fn excuse<'a>(findings: &mut [&mut Finding], known: &'a [Known]) -> Vec<&'a Known> {
    // An entry that names its resource chooses first, so that a general one cannot take its finding.
    let mut entries: Vec<_> = known.iter().collect();
    entries.sort_by_key(|entry| entry.resource.is_none());
    entries.retain(|entry| {
        let fits = |finding: &&mut &mut Finding| {
            !finding.known
                && finding.kind == entry.kind
                && (entry.resource.is_none() || entry.resource == finding.resource)
        };
        let excused =
            findings.iter_mut().filter(fits).take(entry.count as usize).map(|finding| finding.known = true);
        excused.count() < entry.count as usize
    });
    entries
}
