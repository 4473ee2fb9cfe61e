//! Names a finding's bug in one line, as the title of an issue would.

use itertools::Itertools;

use super::run::CaseResult;
use crate::check::Finding;
use crate::history::wire::is_index;
use crate::history::{FindingKind, TrialKind};
use crate::vocabulary::operation_name;

/// A title names this many arguments at most.
const MOST_ARGUMENTS: usize = 3;

/// The type, what goes wrong, and when, as in "aws_iam_user: object is left out of state (answer lost on CreateUser)".
pub(super) fn of(case: &CaseResult, finding: &Finding) -> String {
    let mut title = symptom(finding, &arguments(case, finding));
    if case.is_breaking_change() {
        return title;
    }
    if let Some(circumstance) = circumstance(case, finding) {
        title += &format!(" ({circumstance})");
    }
    let type_name = finding.setting.type_name.as_ref();
    match type_name.or(case.trial_type.as_ref()) {
        Some(type_name) => format!("{type_name}: {title}"),
        None => title,
    }
}

/// What goes wrong. `arguments` names the arguments that are involved, and is empty if none is known.
fn symptom(finding: &Finding, arguments: &str) -> String {
    let (start, preposition) = match finding.kind {
        FindingKind::Orphan => ("object is left out of state", "with"),
        FindingKind::Alias => ("two resources own one object", "with"),
        FindingKind::Ghost => ("state keeps an object that is gone", "with"),
        FindingKind::Mismatch => ("state differs from the cloud", "in"),
        FindingKind::LostUpdate => ("a refused update is saved in state", "for"),
        FindingKind::MissedDrift => ("drift is not put right", "in"),
        FindingKind::UnstablePlan => ("the plan never settles", "on"),
        FindingKind::Stuck => ("commands keep failing", "with"),
        FindingKind::Leak => ("destroy leaves an object behind", "with"),
        FindingKind::Hang => ("a command hangs", "with"),
        FindingKind::Crash => ("the provider crashes", "on"),
        FindingKind::WriteOnRead => ("a refresh writes to the cloud", "with"),
        FindingKind::CorruptState => ("the state cannot be read", "with"),
        FindingKind::Residue if finding.is_failed_update() => ("an update fails", "for"),
        FindingKind::Residue => ("an update does not take effect", "for"),
        FindingKind::Expectation if finding.place.is_some() => ("a check does not hold", "for"),
        FindingKind::Expectation => ("a valid program fails", "on"),
        FindingKind::GaveUp => ("a temporary error is not retried", "with"),
        FindingKind::BreakingChange => return finding.message.clone(),
    };
    if arguments.is_empty() {
        return start.into();
    }
    format!("{start} {preposition} {arguments}")
}

/// The arguments whose values differ, or else those that the case edits or changes out of band, without indexes.
fn arguments(case: &CaseResult, finding: &Finding) -> String {
    let known = finding
        .differences
        .iter()
        .filter(|difference| !difference.is_unknown);
    let mut paths = known
        .map(|difference| difference.path.join("."))
        .collect_vec();
    if paths.is_empty() {
        paths.extend(case.steps.iter().flat_map(|step| &step.edited).cloned());
        paths.extend(
            case.trial
                .iter()
                .flat_map(|trial| &trial.drifted_argument)
                .cloned(),
        );
    }
    let names = paths
        .iter()
        .map(|path| path.split('.').filter(|key| !is_index(key)).join("."))
        .unique()
        .collect_vec();
    let mut text = names.iter().take(MOST_ARGUMENTS).join(", ");
    if names.len() > MOST_ARGUMENTS {
        text += " and others";
    }
    text
}

/// The fault and its call, or else what a trial varied. Returns `None` for a program that fails as it is.
fn circumstance(case: &CaseResult, finding: &Finding) -> Option<String> {
    if let (Some(fault), Some(cause)) = (finding.setting.fault, &finding.fault) {
        return Some(format!("{fault} on {}", operation_name(&cause.call)));
    }
    let trial = case.trial.as_ref().filter(|trial| trial.is_variation())?;
    match trial.kind() {
        TrialKind::Value | TrialKind::Convention => Some(trial.fault.clone()),
        kind => Some(format!("{kind}: {}", trial.fault)),
    }
}
