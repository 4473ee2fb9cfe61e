//! `--baseline` and `--accept`: a run fails only on the findings that its baseline file lacks.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::baseline::{Accepted, Baseline};
use super::run::{CaseResult, Results};
use crate::check::{Signature, Verdict, Weight};

impl Baseline {
    /// Takes in the findings that fail the run, and drops those that it shows to be fixed.
    pub fn accept(&mut self, results: &Results) {
        let fixed = self.fixed_in(&results.cases);
        self.findings.retain(|entry| !fixed.contains(&entry.signature));
        for case in &results.cases {
            for finding in case.judgement.findings.iter().filter(|it| it.weight == Weight::Fails) {
                // A finding that got worse keeps its entry, and so its reason.
                let is_its = |it: &Accepted| {
                    it.signature.covers(&finding.signature) || finding.signature.covers(&it.signature)
                };
                let at = self.findings.iter().position(is_its).unwrap_or_else(|| {
                    self.findings.push(Accepted::default());
                    self.findings.len() - 1
                });
                let entry = &mut self.findings[at];
                if !entry.signature.covers(&finding.signature) {
                    entry.signature = finding.signature.clone();
                }
                if let Err(at) = entry.cases.binary_search(&case.id()) {
                    entry.cases.insert(at, case.id());
                }
            }
        }
        self.fixed = fixed;
    }

    fn fixed_in(&self, cases: &[CaseResult]) -> Vec<Signature> {
        let seen: HashSet<_> =
            cases.iter().flat_map(|case| &case.judgement.findings).map(|it| &it.signature).collect();
        let by_id: HashMap<_, _> = cases.iter().map(|case| (case.id(), case)).collect();
        let is_fixed = |Accepted { signature, cases, .. }: &&Accepted| {
            // Trials of different programs can have one name.
            let has_type =
                |case: &CaseResult| signature.type_name().is_none_or(|name| case.types.contains(name));
            let has_run = |id| by_id.get(id).is_some_and(|case| case.is_conclusive() && has_type(case));
            !cases.is_empty()
                && cases.iter().all(has_run)
                && !seen.iter().any(|it| signature.covers(it) || it.covers(signature))
        };
        self.findings.iter().filter(is_fixed).map(|entry| entry.signature.clone()).collect()
    }
}

impl Results {
    /// Excuses the findings that the run's baseline file has, if it has one.
    pub fn apply_baseline(&mut self) {
        let Some(baseline) = &mut self.baseline else { return };
        let fixed = baseline.fixed_in(&self.cases);
        baseline.fixed = baseline.fixed.drain(..).chain(fixed).unique().collect();
        let mut marks = HashMap::new();
        for case in self.cases.iter_mut().filter(|case| case.judgement.verdict == Verdict::Fail) {
            for finding in case.judgement.findings.iter_mut().filter(|it| it.weight == Weight::Fails) {
                let is_listed =
                    || baseline.findings.iter().any(|entry| entry.signature.covers(&finding.signature));
                let is_known = *marks.entry(finding.signature.clone()).or_insert_with(is_listed);
                (finding.known, finding.new) = (is_known, Some(!is_known));
                finding.weight = if is_known { Weight::Excused } else { Weight::Fails };
            }
            case.judgement.decide_verdict();
        }
        for found in self.explore.iter_mut().flat_map(|exploration| &mut exploration.findings) {
            if let Some(is_known) = marks.get(&found.finding.signature) {
                (found.finding.known, found.finding.new) = (*is_known, Some(!is_known));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::tests::{Case, applied, orphaned};

    fn run(case: &Case) -> Results {
        Results::new(vec![CaseResult::judge(&case.history(), None)])
    }

    #[test]
    fn an_entry_is_fixed_only_once_its_own_case_has_run_conclusively_without_it() {
        let mut baseline = Baseline::default();
        baseline.accept(&run(&orphaned()));
        let mut other = applied();
        other.info.name = "other".into();
        let fixed = |case: &Case| baseline.fixed_in(&run(case).cases).len();
        assert_eq!(
            [fixed(&applied()), fixed(&orphaned()), fixed(applied().rule("deny")), fixed(&other)],
            [1, 0, 0, 0]
        );
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line_and_a_newer_one_by_name() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let problem = |text: &str| {
            std::fs::write(&file, text).unwrap();
            Baseline::read(file.path()).err().unwrap().to_string()
        };
        let typo = problem("format: 1\nfindings:\n  - signature: a\n    reson: b\n");
        assert!(typo.contains(":4:5") && typo.contains("did you mean `reason`?"), "{typo}");
        assert!(problem("format: 2\nother: 1\n").contains("upgrade stackquake"));
    }
}
