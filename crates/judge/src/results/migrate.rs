//! Brings the entries of an older release's baseline file up to date.
//!
//! Such an entry does not say why a command failed, so it would fit every failure of its type. But it lists the cases
//! that showed it, and what those cases show now is the finding that it was written for.
//!
//! An `Accepted` is one entry of the file. Its *successors* are the entries, with current signatures, that replace it.
//! A signature's *details* are its `name=value` words, which older releases did not write.

use super::baseline::{Accepted, Baseline};
use super::run::CaseResult;
use crate::check::{Finding, Signature, Weight};
use crate::model::Address;

impl Baseline {
    /// Replaces entries that have an old form of signature. Each listed case that shows the finding again moves to an
    /// entry with the current signature, which inherits the old entry's reason and link.
    pub(super) fn migrate(&mut self, cases: &[CaseResult]) {
        let mut renewed = Vec::new();
        for mut entry in std::mem::take(&mut self.findings) {
            let successors = entry.successors(cases);
            for successor in &successors {
                entry.cases.retain(|case| !successor.cases.contains(case));
            }
            let is_still_needed = successors.is_empty() || !entry.cases.is_empty();
            if is_still_needed {
                self.findings.push(entry);
            }
            renewed.extend(successors);
        }
        for successor in renewed {
            let existing = self
                .findings
                .iter_mut()
                .find(|entry| entry.signature == successor.signature);
            match existing {
                Some(entry) => entry.absorb(successor),
                None => self.findings.push(successor),
            }
        }
    }
}

impl Accepted {
    /// New entries, with current signatures, for the findings in `cases` that this old entry was written for. The list
    /// is empty if the entry's signature is already in the current form.
    fn successors(&self, cases: &[CaseResult]) -> Vec<Self> {
        let mut successors = Vec::new();
        if self.signature.has_details() {
            return successors;
        }
        for case in cases {
            if case.judgement.findings.is_empty() {
                continue;
            }
            // An entry that someone wrote by hand may list no case, and then nothing tells its findings from others.
            if !self.cases.is_empty() && !self.cases.contains(&case.id()) {
                continue;
            }
            for finding in &case.judgement.findings {
                if finding.weight == Weight::Fails
                    && !self.signature.covers(&finding.signature)
                    && self.was_written_for(finding)
                {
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

    /// Whether this entry covers the signature that an older release would have given the finding.
    fn was_written_for(&self, finding: &Finding) -> bool {
        let old = finding.signature.without_details();
        self.signature.covers(&old)
            || with_misread_type(&old, finding).is_some_and(|old| self.signature.covers(&old))
    }

    /// Takes in the cases of another entry, and its reason and link where this entry has none.
    fn absorb(&mut self, other: Self) {
        if self.reason.as_ref().is_none_or(String::is_empty) {
            self.reason = other.reason;
        }
        if self.link.as_ref().is_none_or(String::is_empty) {
            self.link = other.link;
        }
        for case in other.cases {
            self.add_case(case);
        }
    }
}

/// The signature with the type that an older release would have read from the finding's address.
///
/// Older releases took the last part but one of a Pulumi name with dots, such as `www.example.com`, for the type.
fn with_misread_type(signature: &Signature, finding: &Finding) -> Option<Signature> {
    let name = Address::parse(finding.resource.as_ref()?)?.resource.name;
    let misread = name.rsplit('.').nth(1)?;
    let (_, rest) = signature.0.split_once('/')?;
    Some(Signature(format!("{misread}/{rest}")))
}
