//! Tells which trials tested nothing for a harmless reason. The report lists those as gaps, and not as cases.

use super::plan::PlannedTrial;
use super::tried::was_refused;
use crate::check::{Blame, Reason, Verdict};
use crate::results::{CaseResult, Gap, Unit, Why};
use crate::support::shortened;

const LONGEST_REASON: usize = 200;

/// The gap that a trial leaves, if it tested nothing for a reason that casts no doubt on the run. A trial that reached
/// no verdict for any other reason stays among the cases, as inconclusive.
pub(super) fn gap_of(planned: &PlannedTrial, result: &CaseResult) -> Option<Gap> {
    let (why, detail) = harmless_reason(planned, result)?;
    let gap = Gap::new(Unit::Trial, &planned.name, why).because(shortened(&detail, LONGEST_REASON));
    Some(planned.placed(gap, result.program.clone()))
}

/// Why a trial tested nothing, with a detail for the report, if the reason is harmless: for example, the trial was
/// skipped, its fault had no call to hit, or its change was refused. Returns `None` if the trial is to be reported as a
/// case.
fn harmless_reason(planned: &PlannedTrial, result: &CaseResult) -> Option<(Why, String)> {
    let judgement = &result.judgement;
    let why = result.why_untried();
    if judgement.verdict == Verdict::Skipped {
        return Some((why?, judgement.reason_text()));
    }
    // A failure is reported as a case. So is a trial that the budget, an interrupt or the harness cut short.
    if judgement.verdict == Verdict::Fail || why.is_some_and(|why| !why.is_lasting()) {
        return None;
    }
    // A finding is never filed under "not tried", unless all that it says is that the sandbox could not run the trial.
    if judgement
        .findings
        .iter()
        .any(|finding| finding.blame != Blame::Sandbox)
    {
        return None;
    }
    if let [Reason::NeverFired { .. } | Reason::ChangedNothing(_)] = judgement.reasons[..] {
        return Some((Why::NothingToHit, Why::NothingToHit.text().into()));
    }
    // The sandbox passed the program as it is, so the trial can have failed only on a made-up value or an old provider.
    let mut reasons = judgement.reasons.iter();
    if planned.scenario.record().is_variation()
        && let Some(reason) = reasons.find(|reason| may_come_from_variation(reason))
    {
        return match reason {
            Reason::UnconfirmedDrift(_) => {
                Some((Why::SandboxGap, "the sandbox ignores the change".into()))
            }
            Reason::FirstCommandFailed { .. } => Some((Why::Refused, reason.to_string())),
            _ => Some((why?, reason.to_string())),
        };
    }
    if !was_refused(result) {
        return None;
    }
    let detail = match &result.outline.refusal {
        Some(error) => format!("it is refused: {error}"),
        None => "the cloud refuses the call".into(),
    };
    Some((Why::Refused, detail))
}

/// Whether a made-up value or an old provider can be the cause of this reason for doubt.
fn may_come_from_variation(reason: &Reason) -> bool {
    reason.is_about_sandbox()
        || matches!(
            reason,
            Reason::NotCompared(_)
                | Reason::UnconfirmedDrift(_)
                | Reason::FirstCommandFailed { .. }
        )
}
