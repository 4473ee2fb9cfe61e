//! `--baseline` and `--accept`: a run fails only on the findings that its baseline file lacks.
//!
//! An `Accepted` is one entry of the file: a signature, with the cases that showed it. A signature *covers* itself and
//! its milder forms, and is *vague* if unrelated failures can share it. A case has *sound* findings if it is
//! conclusive, or failed in spite of its doubts.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::baseline::{Accepted, AcceptedGap, Baseline};
use super::exploration::Exploration;
use super::gap::{Unit, Why};
use super::run::{CaseResult, Results};
use crate::check::{Finding, Signature, Weight};

/// Whether a finding keeps its run from passing.
fn needs_excuse(finding: &Finding) -> bool {
    matches!(finding.weight, Weight::Fails | Weight::Undecided)
}

impl Accepted {
    /// Whether this entry excuses a finding with this signature in this case.
    ///
    /// A vague signature fits many failures, so its entry excuses only the cases that it lists, if it lists any.
    fn excuses(&self, signature: &Signature, case: &String) -> bool {
        self.signature.covers(signature)
            && (!signature.is_vague() || self.cases.is_empty() || self.cases.contains(case))
    }

    /// Whether a finding with this signature is the entry's finding, in the same, a milder or a worse form.
    fn is_about(&self, signature: &Signature) -> bool {
        self.signature.covers(signature) || signature.is_worse_form_of(&self.signature)
    }

    /// Whether the entry lists cases, and each of them has now run to a verdict.
    fn has_run_all_cases(&self, cases_by_id: &HashMap<String, &CaseResult>) -> bool {
        for id in &self.cases {
            let Some(case) = cases_by_id.get(id) else {
                return false;
            };
            // Trials of different programs can have one name, so the case must also have the entry's type.
            let type_name = self.signature.type_name();
            let has_type = type_name.is_none_or(|name| case.types.contains(name));
            if !case.is_conclusive() || !has_type {
                return false;
            }
        }
        !self.cases.is_empty()
    }

    /// Adds a case's id to the entry's sorted list, unless the list has it.
    pub(super) fn add_case(&mut self, case: String) {
        if let Err(index) = self.cases.binary_search(&case) {
            self.cases.insert(index, case);
        }
    }
}

impl Baseline {
    /// Updates the baseline for `--accept`: adds the findings that keep the run from passing, and removes the entries
    /// that the run shows to be fixed. An exploration's gaps are updated too.
    pub fn accept(&mut self, results: &Results) {
        self.migrate(&results.cases);
        let fixed = self.fixed_in(&results.cases);
        self.findings
            .retain(|entry| !fixed.contains(&entry.signature));
        for case in &results.cases {
            for finding in &case.judgement.findings {
                if needs_excuse(finding) {
                    self.accept_finding(&finding.signature, case.id());
                }
            }
        }
        self.fixed = fixed;
        if let Some(exploration) = &results.explore {
            self.accept_gaps(exploration, &results.cases);
        }
    }

    /// Records that a case has a finding. If the finding is a worse form of a listed one, the existing entry gets the
    /// new signature, and keeps the reason that the user wrote.
    fn accept_finding(&mut self, signature: &Signature, case_id: String) {
        let existing = self
            .findings
            .iter_mut()
            .find(|entry| entry.is_about(signature));
        let Some(entry) = existing else {
            self.findings.push(Accepted {
                signature: signature.clone(),
                cases: vec![case_id],
                ..Accepted::default()
            });
            return;
        };
        if !entry.signature.covers(signature) {
            entry.signature = signature.clone();
        }
        entry.add_case(case_id);
    }

    /// Lists as accepted gaps the programs and trials that reached no verdict, and removes the gaps of those that now
    /// reach one. A gap that another run might not have, such as one caused by the budget, changes nothing.
    fn accept_gaps(&mut self, exploration: &Exploration, cases: &[CaseResult]) {
        // For each program and trial by name, this holds why it was not tried, or `None` if it reached a verdict.
        let mut outcomes: HashMap<&String, Option<Why>> = HashMap::new();
        for program in &exploration.programs {
            outcomes.insert(&program.name, None);
        }
        for gap in &exploration.gaps {
            if gap.unit == Unit::Program || gap.is_inconclusive() {
                outcomes.insert(&gap.name, Some(gap.why));
            }
        }
        for case in cases {
            if case.trial.is_some() {
                outcomes.insert(&case.name, case.why_untried());
            }
        }

        for (name, outcome) in outcomes {
            match outcome {
                None => self.gaps.retain(|gap| gap.name != *name),
                Some(why) if why.is_lasting() => self.accept_gap(name, why),
                Some(_) => {}
            }
        }
    }

    /// Records why a program or a trial reached no verdict. An existing entry keeps the reason that the user wrote.
    fn accept_gap(&mut self, name: &str, why: Why) {
        match self.gaps.iter_mut().find(|gap| gap.name == name) {
            Some(gap) => gap.why = why,
            None => self.gaps.push(AcceptedGap {
                name: name.to_owned(),
                why,
                reason: String::new(),
            }),
        }
    }

    /// The signatures of the entries whose cases have all run, and whose finding no case shows any more.
    fn fixed_in(&self, cases: &[CaseResult]) -> Vec<Signature> {
        let findings = cases.iter().flat_map(|case| &case.judgement.findings);
        let seen: HashSet<_> = findings.map(|finding| &finding.signature).collect();
        let cases_by_id: HashMap<_, _> = cases.iter().map(|case| (case.id(), case)).collect();
        let mut fixed = Vec::new();
        for entry in &self.findings {
            if entry.has_run_all_cases(&cases_by_id)
                && !seen.iter().any(|signature| entry.is_about(signature))
            {
                fixed.push(entry.signature.clone());
            }
        }
        fixed
    }

    /// Whether any entry excuses a finding with this signature in this case.
    fn has_excuse_for(&self, signature: &Signature, case_id: &String) -> bool {
        self.findings
            .iter()
            .any(|entry| entry.excuses(signature, case_id))
    }
}

impl Results {
    /// Marks each finding that keeps the run from passing as known or new, by the baseline file, and decides the
    /// verdicts again. Does nothing if the run has no baseline file.
    pub fn apply_baseline(&mut self) {
        let Some(baseline) = &mut self.baseline else {
            return;
        };
        baseline.migrate(&self.cases);
        let fixed = baseline.fixed_in(&self.cases);
        baseline.fixed = baseline.fixed.drain(..).chain(fixed).unique().collect();

        // An exploration's distinct finding is known only if the baseline excuses it in every case that shows it.
        let mut is_known_in_every_case = HashMap::new();
        for case in &mut self.cases {
            if !case.has_sound_findings() {
                continue;
            }
            let id = case.id();
            for finding in &mut case.judgement.findings {
                if !needs_excuse(finding) {
                    continue;
                }
                let is_known = baseline.has_excuse_for(&finding.signature, &id);
                finding.known = is_known;
                finding.new = Some(!is_known);
                if is_known {
                    finding.weight = Weight::Excused;
                }
                let is_known_so_far = is_known_in_every_case
                    .entry(finding.signature.clone())
                    .or_insert(true);
                *is_known_so_far &= is_known;
            }
            case.judgement.decide_verdict();
        }

        let Some(exploration) = &mut self.explore else {
            return;
        };
        for found in &mut exploration.findings {
            if let Some(&is_known) = is_known_in_every_case.get(&found.finding.signature) {
                found.finding.known = is_known;
                found.finding.new = Some(!is_known);
            }
        }
    }
}

#[cfg(test)]
mod tests;
