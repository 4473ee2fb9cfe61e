//! Findings, doubts and `known` entries to a verdict.

use itertools::Itertools;
use serde::Serialize;

use super::consequence::Group;
use super::finding::{Blame, Consequence, Finding, Weight};
use super::reason::Reason;
use super::signature::{Setting, Signature};
use super::timeline::{Step, Timeline};
use super::{blame, crash, doubt, key_events, lag, ownership, unseen};
use crate::history::{Event, FindingKind, Known};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    #[default]
    Pass,
    Fail,
    Known,
    Inconclusive,
    Skipped,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub reasons: Vec<Reason>,
    /// Resources that no check can see.
    pub unchecked: Vec<String>,
    pub refused_hosts: Vec<String>,
    pub notes: Vec<String>,
}

impl Judgement {
    /// Sets the verdict from the findings and the reasons. Nothing else sets it.
    pub fn decide_verdict(&mut self) {
        let has = |weight| self.findings.iter().any(|finding| finding.weight == weight);
        self.verdict = match &self.reasons[..] {
            [Reason::Skipped { strict: false, .. }, ..] => Verdict::Skipped,
            _ if has(Weight::Fails) => Verdict::Fail,
            _ if has(Weight::Undecided) => Verdict::Inconclusive,
            reasons if reasons.iter().any(Reason::is_doubt) => Verdict::Inconclusive,
            // The only reasons left are entries of `known` that no longer show.
            [_, ..] => Verdict::Fail,
            [] if has(Weight::Excused) => Verdict::Known,
            [] => Verdict::Pass,
        };
    }

    /// All the reasons on one line.
    pub fn reason_text(&self) -> String {
        self.reasons.iter().join("; ")
    }
}

pub(super) fn decide(timeline: &Timeline<'_>, groups: Vec<Group>) -> Judgement {
    let case = &timeline.history.case;
    let mut judgement = notes_and_skips(timeline);
    let Judgement {
        findings,
        reasons,
        unchecked,
        ..
    } = &mut judgement;
    if !reasons.is_empty() {
        judgement.decide_verdict();
        return judgement;
    }
    let mut doubts = doubt::all(timeline);
    let untrusted_from = doubt::untrusted_from(timeline);

    for group in groups {
        if group.cause.never_applied {
            doubts.push(Reason::NeverApplied(group.cause.message));
            continue;
        }
        // A crash or a hang counts whatever went wrong before it.
        let is_untrusted = untrusted_from.is_some_and(|from| from <= group.cause.step)
            && !matches!(group.cause.kind, FindingKind::Crash | FindingKind::Hang);
        let mut finding = finding(timeline, group);
        finding.weight = match (
            !is_untrusted && finding.can_fail(case.trial.is_some()),
            &case.trial,
        ) {
            (true, _) => Weight::Fails,
            (false, None) => Weight::Excused,
            (false, Some(_)) => Weight::Ignored,
        };
        findings.push(finding);
    }
    let of_sandbox = findings
        .iter()
        .filter(|finding| finding.blame == Blame::Sandbox);
    doubts.extend(of_sandbox.map(|finding| Reason::SandboxGap(finding.reason.clone())));
    doubts.extend(unseen::doubts(timeline, unchecked, findings));
    if case.strict && !unchecked.is_empty() {
        doubts.push(Reason::Unchecked(unchecked.join(", ")));
    }
    reasons.extend(doubts.into_iter().unique_by(Reason::to_string));
    let absent = excuse(findings, &case.known);
    if reasons.is_empty() {
        let fixed = |known: &Known| Reason::LooksFixed {
            kind: known.kind,
            place: known.place.to_string(),
        };
        reasons.extend(absent.into_iter().map(fixed));
    }
    judgement.decide_verdict();
    judgement
}

/// What the history says apart from findings and doubts. It has a reason only if the case was skipped.
fn notes_and_skips(timeline: &Timeline<'_>) -> Judgement {
    let (mut judgement, strict) = (Judgement::default(), timeline.history.case.strict);
    let Judgement {
        reasons,
        unchecked,
        refused_hosts,
        notes,
        ..
    } = &mut judgement;
    for event in timeline.events() {
        match event {
            Event::Skipped { reason } => reasons.push(Reason::Skipped {
                why: reason.clone(),
                strict,
            }),
            Event::ResourceUnchecked { address } => unchecked.push(address.clone()),
            Event::HostRefused { host } => refused_hosts.push(host.clone()),
            Event::Noted { message } | Event::Recovered { what: message } => {
                notes.push(message.clone())
            }
            Event::Swept {
                object,
                error: Some(error),
            } => notes.push(format!("{object} could not be swept: {error}")),
            _ => {}
        }
    }
    notes.extend(
        timeline
            .steps
            .iter()
            .filter(|step| step.succeeded())
            .filter_map(Step::sandbox_gap),
    );
    let refused = timeline.steps.iter().filter(|step| step.was_refused());
    notes.extend(refused.map(|step| {
        format!(
            "{} was refused, which ended the steps: {}",
            step.name(),
            step.error()
        )
    }));
    for texts in [unchecked, refused_hosts, notes] {
        *texts = texts.drain(..).unique().collect();
    }
    judgement
}

fn finding(timeline: &Timeline<'_>, Group { cause, effects }: Group) -> Finding {
    let trigger = blame::trigger(timeline, &cause);
    let (blame, reason) = blame::assign(timeline, &cause, trigger);
    let setting = Setting::of(timeline, &cause, trigger);
    let (pending, remark) = ownership::pending(timeline, &cause).unzip();
    let consequences = effects.into_iter().map(|e| Consequence {
        kind: e.kind,
        resource: e.resource,
        message: e.message,
    });
    Finding {
        kind: cause.kind,
        blame,
        signature: Signature::of(&timeline.steps[cause.step], &cause, &setting, trigger),
        setting,
        not_compared: false,
        of_old_build: crash::is_of_old_build(timeline, &timeline.steps[cause.step]),
        fault: trigger.map(blame::cause),
        reason,
        known: false,
        new: None,
        weight: Weight::Ignored,
        pending,
        healed: lag::has_healed(timeline, &cause),
        timeline: key_events::select(timeline, &cause, trigger),
        consequences: consequences.collect(),
        engine: timeline.history.case.engine.clone(),
        urn: cause
            .resource
            .as_ref()
            .and_then(|address| timeline.urn_of(&cause.stack, address)),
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
fn excuse<'a>(findings: &mut [Finding], known: &'a [Known]) -> Vec<&'a Known> {
    // An entry that names its resource chooses first, so that a general one cannot take its finding.
    let mut entries: Vec<_> = known.iter().collect();
    entries.sort_by_key(|entry| entry.resource.is_none());
    entries.retain(|entry| {
        let fits = |finding: &&mut Finding| {
            finding.weight == Weight::Fails
                && finding.kind == entry.kind
                && (entry.resource.is_none() || entry.resource == finding.resource)
        };
        let excused = findings.iter_mut().filter(fits).take(entry.count as usize);
        excused
            .map(|it| (it.known, it.weight) = (true, Weight::Excused))
            .count()
            < entry.count as usize
    });
    entries
}
