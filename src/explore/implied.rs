//! Tells which trials need not be run, since a sample of their like has shown how they end.

use std::collections::{BTreeSet, HashMap};

use super::likeness::Likeness;
use super::plan::PlannedTrial;
use crate::model::EngineKind;
use crate::results::{CaseResult, Gap, Unit, Why};

/// How the trials of each likeness have ended so far, under each engine.
#[derive(Default)]
pub(super) struct Samples(HashMap<(Likeness, &'static str), Sample>);

struct Sample {
    first_trial: String,
    /// The kinds of the first trial's findings.
    kinds: BTreeSet<&'static str>,
    count: usize,
    /// Every trial so far had the first one's kinds of finding, and its likeness explains them.
    is_unanimous: bool,
}

impl Samples {
    /// Adds a trial to the sample of its like. A trial that reached no verdict shows nothing, and is passed over.
    pub fn note(&mut self, trial: &PlannedTrial, engine: EngineKind, result: &CaseResult) {
        let Some(likeness) = &trial.likeness else {
            return;
        };
        if !result.has_sound_findings() {
            return;
        }
        let findings = result.judgement.findings.iter();
        let kinds: BTreeSet<&str> = findings.map(|finding| finding.kind.into()).collect();
        let entry = self.0.entry((likeness.clone(), engine.name()));
        let sample = entry.or_insert_with(|| Sample {
            first_trial: trial.name.clone(),
            kinds: kinds.clone(),
            count: 0,
            is_unanimous: true,
        });
        sample.count += 1;
        sample.is_unanimous &= sample.kinds == kinds && likeness.explains(result);
    }

    /// The gap that stands for a trial whose sample is large enough and unanimous. `None` means that it must be run.
    pub fn imply(&self, trial: &PlannedTrial, engine: EngineKind) -> Option<Gap> {
        let likeness = trial.likeness.clone()?;
        let needed = likeness.sample_size();
        let sample = self.0.get(&(likeness, engine.name()))?;
        if !sample.is_unanimous || sample.count < needed {
            return None;
        }
        let detail = format!("it would end as {} did", sample.first_trial);
        Some(Gap::new(Unit::Trial, &trial.name, Why::Implied).because(detail))
    }
}

#[cfg(test)]
mod tests {
    use stackquake_judge::testing::{applied, orphaned};

    use super::*;
    use crate::check::Blame;
    use crate::explore::fault::TrialFault;

    const ENGINE: EngineKind = EngineKind::Terraform;

    fn trial(fault: TrialFault, service: &str) -> PlannedTrial {
        PlannedTrial {
            likeness: Likeness::of(&fault, true, "aws", Some(service)),
            ..PlannedTrial::default()
        }
    }

    fn passed(is_fault_absorbed: bool) -> CaseResult {
        let mut result = CaseResult::judge(&applied().history(), None);
        result.outline.is_fault_absorbed = is_fault_absorbed;
        result
    }

    fn orphan(blame: Blame) -> CaseResult {
        let mut result = CaseResult::judge(&orphaned().history(), None);
        for finding in &mut result.judgement.findings {
            finding.blame = blame;
        }
        result
    }

    fn implies(fault: TrialFault, results: &[CaseResult], service: &str) -> bool {
        let mut samples = Samples::default();
        for result in results {
            samples.note(&trial(fault.clone(), "iam"), ENGINE, result);
        }
        samples.imply(&trial(fault, service), ENGINE).is_some()
    }

    #[test]
    fn two_absorbed_throttles_imply_the_others_of_their_service_alone() {
        let sample = [passed(true), passed(true)];
        assert!(implies(TrialFault::Throttled, &sample, "iam"));
        assert!(!implies(TrialFault::Throttled, &sample, "sqs"));
    }

    #[test]
    fn a_sample_that_is_too_small_implies_nothing() {
        assert!(!implies(TrialFault::Throttled, &[passed(true)], "iam"));
    }

    #[test]
    fn a_retry_that_the_provider_made_itself_implies_nothing() {
        let sample = [passed(true), passed(false), passed(true)];
        assert!(!implies(TrialFault::Throttled, &sample, "iam"));
    }

    #[test]
    fn kills_are_implied_only_while_all_end_alike_and_blame_the_engine() {
        let with_third = |third| {
            let sample = [orphan(Blame::Engine), orphan(Blame::Engine), third];
            implies(TrialFault::Killed, &sample, "sqs")
        };
        assert!(with_third(orphan(Blame::Engine)));
        assert!(!with_third(orphan(Blame::Provider)));
        assert!(!with_third(passed(false)));
    }

    #[test]
    fn a_lost_response_an_interrupt_and_a_kill_in_the_middle_of_a_resource_always_run() {
        let likeness = |fault, is_first_of_create| {
            Likeness::of(&fault, is_first_of_create, "aws", Some("iam"))
        };
        assert!(likeness(TrialFault::ResponseLost, true).is_none());
        assert!(likeness(TrialFault::Interrupted, true).is_none());
        assert!(likeness(TrialFault::Killed, false).is_none());
    }
}
