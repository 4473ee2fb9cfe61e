//! What the runs on the `--against` build say about a finding of an exploration.
//!
//! A case's *twin* is the same case on the old build. A signature *covers* itself and its milder forms, and is *vague*
//! if unrelated failures can share it.

use std::collections::HashMap;

use super::run::CaseResult;
use crate::check::{Blame, Finding, Reason, Signature};
use crate::history::FindingKind;

/// Whether a finding is new compared with the old build. The variants go from least to most informative.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Novelty {
    /// The old build's run cannot decide, and running it again would not help.
    NotCompared,
    /// The old build's run was interrupted or ran out of budget, or the harness failed in it.
    Lost,
    Unchanged,
    New,
}

/// The cases that were run on the `--against` build, indexed by id and by their findings' signatures.
pub struct OldRuns<'a> {
    by_case: HashMap<String, Vec<&'a CaseResult>>,
    /// Their findings, by the part of the signature before the first space.
    findings: HashMap<&'a str, Vec<&'a Finding>>,
}

impl<'a> OldRuns<'a> {
    pub fn new(cases: &'a [CaseResult]) -> Self {
        let mut runs = Self {
            by_case: HashMap::new(),
            findings: HashMap::new(),
        };
        for case in cases {
            runs.by_case.entry(case.id()).or_default().push(case);
            for finding in &case.judgement.findings {
                runs.findings
                    .entry(head(&finding.signature))
                    .or_default()
                    .push(finding);
            }
        }
        runs
    }

    /// The runs of the case that has this id.
    pub fn of(&self, case: &str) -> &[&'a CaseResult] {
        self.by_case.get(case).map_or(&[], Vec::as_slice)
    }

    /// Whether the old build has this finding too, or a worse form of it, in any case. Unrelated failures can share a
    /// vague signature, so such a signature counts only in the case with the id `case`.
    pub fn have(&self, case: &str, finding: &Finding) -> bool {
        let excuses = |old: &Finding| {
            old.signature.covers(&finding.signature) && old.has_blame_to_excuse(finding)
        };
        if finding.signature.is_vague() {
            return self.findings_of(case).any(excuses);
        }
        self.findings
            .get(head(&finding.signature))
            .is_some_and(|all| all.iter().any(|old| excuses(old)))
    }

    fn findings_of(&self, case: &str) -> impl Iterator<Item = &Finding> {
        self.of(case).iter().flat_map(|old| &old.judgement.findings)
    }

    /// Compares a finding of the case with this id with the old build's runs.
    pub fn novelty(&self, case: &str, finding: &Finding) -> Novelty {
        let twins = self.of(case);
        // A breaking change is itself a difference from the old build, which therefore has no run of it.
        if finding.kind == FindingKind::BreakingChange {
            Novelty::New
        } else if self.have(case, finding) {
            Novelty::Unchanged
        } else if self
            .findings_of(case)
            .any(|old| old.signature.covers(&finding.signature))
        {
            Novelty::NotCompared
        } else if twins.iter().any(|twin| twin.rules_out(finding)) {
            Novelty::New
        } else if twins
            .iter()
            .any(|twin| twin.why_untried().is_some_and(|why| !why.is_lasting()))
        {
            Novelty::Lost
        } else {
            Novelty::NotCompared
        }
    }
}

/// The first word of a signature. Milder and worse forms of one finding share it.
fn head(signature: &Signature) -> &str {
    signature.0.split(' ').next().unwrap_or_default()
}

impl Finding {
    /// Whether this finding of the old build can show that `new`, which has its signature, is unchanged. If only `new`
    /// blames the provider, this one may have another cause, such as a sandbox that ignores an argument.
    pub(super) fn has_blame_to_excuse(&self, new: &Self) -> bool {
        self.blame == Blame::Provider || new.blame != Blame::Provider
    }
}

impl Novelty {
    /// Stores this comparison in the finding's `new` and `not_compared`. Clears `known`, which `--against` ignores.
    pub(super) fn mark(self, finding: &mut Finding) {
        finding.known = false;
        finding.not_compared = self <= Self::Lost;
        finding.new = (!finding.not_compared).then_some(self == Self::New);
    }
}

impl CaseResult {
    /// Whether this run on the old build, which did not show the finding, proves that the finding is new. A conclusive
    /// run does. If the old build lacks the tested feature, only a finding that is blamed on the provider is new.
    pub(super) fn rules_out(&self, finding: &Finding) -> bool {
        if self.lacks_feature() {
            finding.blame == Blame::Provider
        } else {
            self.is_conclusive()
        }
    }

    /// Whether the build refuses the case's program or change, or never makes the call that the fault is aimed at.
    pub fn lacks_feature(&self) -> bool {
        let reasons = &self.judgement.reasons;
        let is_refused = self.outline.refusal.is_some()
            || reasons
                .iter()
                .any(|reason| matches!(reason, Reason::FirstCommandFailed { .. }));
        let lacks_call = !reasons.is_empty()
            && reasons
                .iter()
                .all(|reason| matches!(reason, Reason::NeverFired { .. }));
        is_refused || lacks_call
    }
}
