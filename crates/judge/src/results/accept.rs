//! `--baseline` and `--accept`: a run fails only on the findings that its baseline file lacks.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::baseline::{Accepted, AcceptedGap, Baseline};
use super::gap::Unit;
use super::run::{CaseResult, Results};
use crate::check::{Finding, Signature, Weight};

/// Whether a finding keeps its run from passing.
fn needs_excuse(finding: &Finding) -> bool {
    matches!(finding.weight, Weight::Fails | Weight::Undecided)
}

impl Accepted {
    /// A vague signature fits many failures, so its entry excuses only the cases that it lists, if it lists any.
    fn excuses(&self, signature: &Signature, case: &String) -> bool {
        self.signature.covers(signature)
            && (!signature.is_vague() || self.cases.is_empty() || self.cases.contains(case))
    }

    /// Whether a finding is this entry's, in a milder or a worse form.
    fn is_about(&self, signature: &Signature) -> bool {
        self.signature.covers(signature) || signature.is_worse_form_of(&self.signature)
    }

    pub(super) fn add_case(&mut self, case: String) {
        if let Err(at) = self.cases.binary_search(&case) {
            self.cases.insert(at, case);
        }
    }
}

impl Baseline {
    /// Takes in the findings that fail the run, and drops those that it shows to be fixed.
    pub fn accept(&mut self, results: &Results) {
        self.migrate(&results.cases);
        let fixed = self.fixed_in(&results.cases);
        self.findings
            .retain(|entry| !fixed.contains(&entry.signature));
        for case in &results.cases {
            for finding in case
                .judgement
                .findings
                .iter()
                .filter(|finding| needs_excuse(finding))
            {
                // A finding that got worse keeps its entry, and so its reason.
                let own = self
                    .findings
                    .iter()
                    .position(|entry| entry.is_about(&finding.signature));
                let at = own.unwrap_or_else(|| {
                    self.findings.push(Accepted::default());
                    self.findings.len() - 1
                });
                let entry = &mut self.findings[at];
                if !entry.signature.covers(&finding.signature) {
                    entry.signature = finding.signature.clone();
                }
                entry.add_case(case.id());
            }
        }
        self.fixed = fixed;
        self.accept_gaps(results);
    }

    /// Takes in an exploration's programs and trials that reached no verdict, and drops those that now reach one.
    fn accept_gaps(&mut self, results: &Results) {
        let Some(exploration) = &results.explore else {
            return;
        };
        let mut outcomes = HashMap::new();
        outcomes.extend(
            exploration
                .programs
                .iter()
                .map(|program| (&program.name, None)),
        );
        let gaps = exploration
            .gaps
            .iter()
            .filter(|gap| gap.unit == Unit::Program || gap.is_inconclusive());
        outcomes.extend(gaps.map(|gap| (&gap.name, Some(gap.why))));
        let trials = results.cases.iter().filter(|case| case.trial.is_some());
        outcomes.extend(trials.map(|case| (&case.name, case.why_untried())));

        self.gaps
            .retain(|gap| outcomes.get(&gap.name) != Some(&None));
        for (name, why) in outcomes {
            let Some(why) = why.filter(|why| why.is_lasting()) else {
                continue;
            };
            match self.gaps.iter_mut().find(|gap| gap.name == *name) {
                Some(gap) => gap.why = why,
                None => self.gaps.push(AcceptedGap {
                    name: name.clone(),
                    why,
                    reason: String::new(),
                }),
            }
        }
    }

    fn fixed_in(&self, cases: &[CaseResult]) -> Vec<Signature> {
        let seen: HashSet<_> = cases
            .iter()
            .flat_map(|case| &case.judgement.findings)
            .map(|it| &it.signature)
            .collect();
        let by_id: HashMap<_, _> = cases.iter().map(|case| (case.id(), case)).collect();
        let is_fixed = |entry: &&Accepted| {
            let Accepted {
                signature, cases, ..
            } = entry;
            // Trials of different programs can have one name.
            let has_type = |case: &CaseResult| {
                signature
                    .type_name()
                    .is_none_or(|name| case.types.contains(name))
            };
            let has_run = |id| {
                by_id
                    .get(id)
                    .is_some_and(|case| case.is_conclusive() && has_type(case))
            };
            !cases.is_empty()
                && cases.iter().all(has_run)
                && !seen.iter().any(|seen| entry.is_about(seen))
        };
        self.findings
            .iter()
            .filter(is_fixed)
            .map(|entry| entry.signature.clone())
            .collect()
    }
}

impl Results {
    /// Excuses the findings that the run's baseline file has, if it has one.
    pub fn apply_baseline(&mut self) {
        let Some(baseline) = &mut self.baseline else {
            return;
        };
        baseline.migrate(&self.cases);
        let fixed = baseline.fixed_in(&self.cases);
        baseline.fixed = baseline.fixed.drain(..).chain(fixed).unique().collect();
        let mut marks = HashMap::new();
        for case in self
            .cases
            .iter_mut()
            .filter(|case| case.has_sound_findings())
        {
            let id = case.id();
            for finding in case
                .judgement
                .findings
                .iter_mut()
                .filter(|finding| needs_excuse(finding))
            {
                let is_known = baseline
                    .findings
                    .iter()
                    .any(|entry| entry.excuses(&finding.signature, &id));
                *marks.entry(finding.signature.clone()).or_insert(true) &= is_known;
                finding.known = is_known;
                finding.new = Some(!is_known);
                if is_known {
                    finding.weight = Weight::Excused;
                }
            }
            case.judgement.decide_verdict();
        }
        for found in self
            .explore
            .iter_mut()
            .flat_map(|exploration| &mut exploration.findings)
        {
            if let Some(is_known) = marks.get(&found.finding.signature) {
                (found.finding.known, found.finding.new) = (*is_known, Some(!is_known));
            }
        }
    }
}

#[cfg(test)]
mod tests;
