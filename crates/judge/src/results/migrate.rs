//! Brings the entries of an older release's baseline file up to date.
//!
//! Such an entry does not say why a command failed, so it would fit every failure of its type. But it lists the cases
//! that showed it, and what those cases show now is the finding that it was written for.

use super::baseline::{Accepted, Baseline};
use super::run::CaseResult;
use crate::check::{Finding, Signature, Weight};
use crate::model::Address;

impl Baseline {
    /// Moves each case that ran to an entry with today's signature, which gets the old entry's reason and link.
    pub(super) fn migrate(&mut self, cases: &[CaseResult]) {
        let mut renewed = Vec::new();
        self.findings.retain_mut(|entry| {
            let successors = entry.successors(cases);
            entry.cases.retain(|case| {
                successors
                    .iter()
                    .all(|successor| !successor.cases.contains(case))
            });
            let is_still_needed = successors.is_empty() || !entry.cases.is_empty();
            renewed.extend(successors);
            is_still_needed
        });
        for successor in renewed {
            match self
                .findings
                .iter_mut()
                .find(|entry| entry.signature == successor.signature)
            {
                Some(entry) => entry.absorb(successor),
                None => self.findings.push(successor),
            }
        }
    }
}

impl Accepted {
    /// An entry for each finding that this one was written for, and whose signature has changed since.
    fn successors(&self, cases: &[CaseResult]) -> Vec<Self> {
        let mut successors = Vec::new();
        if self.signature.has_details() {
            return successors;
        }
        for case in cases
            .iter()
            .filter(|case| !case.judgement.findings.is_empty())
        {
            // An entry that someone wrote by hand may list no case, and then nothing tells its findings from others.
            if !self.cases.is_empty() && !self.cases.contains(&case.id()) {
                continue;
            }
            for finding in case
                .judgement
                .findings
                .iter()
                .filter(|finding| finding.weight == Weight::Fails)
            {
                if !self.signature.covers(&finding.signature) && self.was_written_for(finding) {
                    successors.push(Self {
                        signature: finding.signature.clone(),
                        reason: self.reason.clone(),
                        link: self.link.clone(),
                        cases: vec![case.id()],
                    });
                }
            }
        }
        successors
    }

    fn was_written_for(&self, finding: &Finding) -> bool {
        let old = finding.signature.without_details();
        self.signature.covers(&old)
            || with_misread_type(&old, finding).is_some_and(|old| self.signature.covers(&old))
    }

    fn absorb(&mut self, other: Self) {
        for (own, text) in [
            (&mut self.reason, other.reason),
            (&mut self.link, other.link),
        ] {
            if own.as_ref().is_none_or(String::is_empty) {
                *own = text;
            }
        }
        for case in other.cases {
            self.add_case(case);
        }
    }
}

/// Older releases took the last part but one of a Pulumi name with dots, such as `www.example.com`, for the type.
fn with_misread_type(signature: &Signature, finding: &Finding) -> Option<Signature> {
    let name = Address::parse(finding.resource.as_ref()?)?.resource.name;
    let misread = name.rsplit('.').nth(1)?;
    let (_, rest) = signature.0.split_once('/')?;
    Some(Signature(format!("{misread}/{rest}")))
}
