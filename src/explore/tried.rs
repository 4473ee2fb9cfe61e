//! A trial that has run, and the questions that an exploration asks of its result.
//!
//! A step is *refused* if it was allowed to fail with an ordinary error, and did. An update is *compared* with a fresh
//! apply of the same program.

use super::plan::PlannedTrial;
use crate::check::{Finding, Reason};
use crate::results::CaseResult;

pub(super) type Tried = (PlannedTrial, CaseResult);

/// The findings of a case that can be believed, and that would count as new if the `--against` build lacked them.
pub(super) fn findings_worth_comparing(result: &CaseResult) -> impl Iterator<Item = &Finding> {
    let findings: &[Finding] = if result.has_sound_findings() {
        &result.judgement.findings
    } else {
        &[]
    };
    findings.iter().filter(|finding| finding.can_be_new())
}

/// The first bug of the provider's that a conclusive case found.
pub(super) fn first_bug(result: &CaseResult) -> Option<Finding> {
    if !result.is_conclusive() {
        return None;
    }
    let mut findings = result.judgement.findings.iter();
    findings.find(|finding| finding.is_providers_bug()).cloned()
}

/// Whether the cloud refused an out-of-band call, or a command was refused and nothing else went wrong.
pub(super) fn was_refused(result: &CaseResult) -> bool {
    let mut reasons = result.judgement.reasons.iter();
    reasons.any(|reason| matches!(reason, Reason::OutOfBandFailed(_)))
        || (result.outline.refusal.is_some() && result.judgement.findings.is_empty())
}

/// Whether a trial ran to its end, and found nothing.
pub(super) fn is_clean(result: &CaseResult) -> bool {
    // An update that could not be compared has still worked, so its writes can be made to fail.
    let mut reasons = result.judgement.reasons.iter();
    reasons.all(|reason| matches!(reason, Reason::NotCompared(_)))
        && result.judgement.findings.is_empty()
        && !was_refused(result)
}

/// Whether a batch shows that none of its variations has a bug. Being clean is not enough, since a batch that could not
/// be compared may hide a bug in any of them.
pub(super) fn is_cleared(result: &CaseResult) -> bool {
    is_clean(result) && result.is_conclusive()
}
