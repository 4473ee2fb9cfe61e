//! Decides a case's verdict from its findings, its doubts and its `known` entries.
//!
//! A `Group` is a violation with its consequences. A finding's `Weight` is what it does to the verdict: nothing, or
//! make the case known, inconclusive or failed. A finding is *trusted* if it came before anything other than the
//! provider or a fault disrupted the case.

use itertools::Itertools;
use serde::Serialize;

use super::blame::{self, Inquiry};
use super::consequence::Group;
use super::finding::{Blame, Cause, Consequence, Finding, Weight};
use super::reason::Reason;
use super::signature::{Setting, Signature};
use super::timeline::Timeline;
use super::{crash, doubt, key_events, lag, lead, ownership, unseen};
use crate::history::{CaseInfo, Event, FindingKind, Known, Trial};
use crate::model::Goroutines;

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

/// The result of judging one case.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// Why the case is skipped or inconclusive, or fails other than by a finding.
    pub reasons: Vec<Reason>,
    /// Resources that no check can see.
    pub unchecked: Vec<String>,
    pub refused_hosts: Vec<String>,
    pub notes: Vec<String>,
}

impl Judgement {
    /// Sets the verdict from the findings and the reasons. No other code sets the verdict.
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

/// Builds the judgement of a case from its grouped violations. A skipped case gets no findings.
pub(super) fn decide(timeline: &Timeline<'_>, groups: Vec<Group>) -> Judgement {
    let mut judgement = notes_and_skips(timeline);
    let is_skipped = !judgement.reasons.is_empty();
    if !is_skipped {
        add_findings_and_doubts(&mut judgement, timeline, groups);
    }
    judgement.decide_verdict();
    judgement
}

/// Turns each group into a finding, adds the reasons to call the case inconclusive, and applies the `known` entries. An
/// entry that matches too few findings is reported as fixed only if the case has no doubt.
fn add_findings_and_doubts(judgement: &mut Judgement, timeline: &Timeline<'_>, groups: Vec<Group>) {
    let case = &timeline.history.case;
    let mut doubts = doubt::all(timeline);
    let untrusted_from = doubt::untrusted_from(timeline);
    for group in groups {
        if group.cause.never_applied {
            doubts.push(Reason::NeverApplied(group.cause.message));
            continue;
        }
        let mut finding = finding(timeline, group);
        // A crash or a hang counts whatever went wrong before it.
        let is_trusted = untrusted_from.is_none_or(|step| finding.step < step)
            || matches!(finding.kind, FindingKind::Crash | FindingKind::Hang);
        finding.weight = first_weight(&finding, case, is_trusted);
        judgement.findings.push(finding);
    }
    // A finding that is blamed on the sandbox makes the case inconclusive, unless the case is a trial's variation. The
    // sandbox has already run the unvaried program, so its failure on a variation casts no doubt on the run.
    if !case.trial.as_ref().is_some_and(Trial::is_variation) {
        for finding in judgement
            .findings
            .iter()
            .filter(|finding| finding.blame == Blame::Sandbox)
        {
            doubts.push(Reason::SandboxGap(finding.reason.clone()));
        }
    }
    doubts.extend(unseen::doubts(
        timeline,
        &judgement.unchecked,
        &judgement.findings,
    ));
    if case.strict && !judgement.unchecked.is_empty() {
        doubts.push(Reason::Unchecked(judgement.unchecked.join(", ")));
    }
    let unused_entries = excuse(&mut judgement.findings, &case.known);
    // A provider may panic on a response that no real API gives. That cannot fail a suite, but neither can the case pass.
    for finding in &mut judgement.findings {
        if finding.kind == FindingKind::Crash
            && finding.rests_on_guess
            && finding.weight == Weight::Fails
        {
            finding.weight = Weight::Excused;
            doubts.push(Reason::SandboxGap(finding.reason.clone()));
        }
    }
    judgement.reasons = doubts.into_iter().unique_by(Reason::to_string).collect();

    if judgement.reasons.is_empty() {
        for entry in unused_entries {
            judgement.reasons.push(Reason::LooksFixed {
                kind: entry.kind,
                place: entry.place.to_string(),
            });
        }
    }
}

/// The weight of a finding before `known` entries and baselines apply. A finding that is not trusted, or that cannot
/// fail the case, is ignored in a trial and excused in any other case.
fn first_weight(finding: &Finding, case: &CaseInfo, is_trusted: bool) -> Weight {
    let is_trial = case.trial.is_some();
    if is_trusted && finding.can_fail(is_trial) {
        Weight::Fails
    } else if is_trial {
        Weight::Ignored
    } else {
        Weight::Excused
    }
}

/// Starts a judgement with the history's notes, unchecked resources and refused hosts. The result has a reason only if
/// the case was skipped.
fn notes_and_skips(timeline: &Timeline<'_>) -> Judgement {
    let strict = timeline.history.case.strict;
    let mut reasons = Vec::new();
    let mut unchecked = Vec::new();
    let mut refused_hosts = Vec::new();
    let mut notes = Vec::new();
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
    for step in timeline.steps.iter().filter(|step| step.succeeded()) {
        notes.extend(step.sandbox_gap());
    }
    for step in timeline.steps.iter().filter(|step| step.was_refused()) {
        notes.push(format!(
            "{} was refused, which ended the steps: {}",
            step.name(),
            step.error()
        ));
    }
    Judgement {
        reasons,
        unchecked: unchecked.into_iter().unique().collect(),
        refused_hosts: refused_hosts.into_iter().unique().collect(),
        notes: notes.into_iter().unique().collect(),
        ..Judgement::default()
    }
}

/// Builds the finding for a group of violations, with its blame, signature, timeline and consequences. The caller sets
/// its weight.
fn finding(timeline: &Timeline<'_>, Group { cause, effects }: Group) -> Finding {
    let step = &timeline.steps[cause.step];
    let trigger = blame::trigger_of(timeline, &cause);
    let ruling = blame::assign(&Inquiry::new(timeline, &cause, trigger));
    let setting = Setting::of(step, &cause, trigger);
    let pending = ownership::pending_create(timeline, &cause);
    let witness_ids: Vec<_> = ruling.witness.iter().map(|exhibit| exhibit.id).collect();
    let mut consequences = Vec::new();
    for effect in effects {
        consequences.push(Consequence {
            kind: effect.kind,
            resource: effect.resource,
            message: effect.message,
        });
    }
    Finding {
        kind: cause.kind,
        blame: ruling.blame,
        reason: ruling.reason,
        lead: lead::choose(timeline, &cause, trigger, &witness_ids),
        witness: ruling.witness,
        question: ruling.question,
        rests_on_guess: ruling.rests_on_guess,
        signature: Signature::of(step, &cause, &setting, trigger),
        setting,
        // Only a panic shows its site in the history.
        site: cause
            .detail
            .as_deref()
            .and_then(|stack| Goroutines::read(stack).site_of_panic()),
        differences: cause.differences().to_vec(),
        not_compared: false,
        of_old_build: crash::is_of_old_build(timeline, step),
        fault: trigger.map(Cause::of),
        known: false,
        new: None,
        weight: Weight::Ignored,
        pending: pending.as_ref().map(|create| create.is_pending),
        healed: lag::has_healed(timeline, &cause),
        timeline: key_events::select(timeline, &cause, trigger),
        consequences,
        engine: timeline.history.case.engine.clone(),
        urn: cause
            .resource
            .as_ref()
            .and_then(|address| timeline.urn_of(&cause.stack, address)),
        resource: cause.resource,
        message: cause.message + pending.map_or("", |create| create.remark),
        stack: cause.stack,
        step: cause.step,
        object: cause.object,
        place: cause.place,
        detail: cause.detail,
    }
}

/// Marks the findings that entries of `known` excuse, and returns the entries that matched fewer than their `count`.
fn excuse<'a>(findings: &mut [Finding], known: &'a [Known]) -> Vec<&'a Known> {
    let mut unused = Vec::new();
    // Entries that name a resource go first, so that a general entry cannot use up their findings.
    for entry in known.iter().sorted_by_key(|entry| entry.resource.is_none()) {
        let mut remaining = entry.count;
        for finding in findings.iter_mut() {
            let fits = finding.kind == entry.kind
                && (entry.resource.is_none() || entry.resource == finding.resource);
            if remaining > 0 && fits && finding.weight == Weight::Fails {
                finding.known = true;
                finding.weight = Weight::Excused;
                remaining -= 1;
            }
        }
        if remaining > 0 {
            unused.push(entry);
        }
    }
    unused
}
