//! A run's findings as a to-do list. What many types do alike is one fact about a provider, and is said once.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::run::{CaseResult, Results};
use crate::check::{Blame, Finding, Signature, Standing};
use crate::history::FindingKind;

/// The findings that share a kind, a blame, a phase, a fault and the role of the call that it hit.
#[derive(Serialize)]
pub struct Pattern<'a> {
    pub title: String,
    /// The heading that it goes under.
    pub section: String,
    pub kind: FindingKind,
    pub blame: Blame,
    pub phase: &'static str,
    pub fault: Option<&'static str>,
    pub role: Option<String>,
    pub types: Vec<&'a str>,
    /// Whether all of its findings are excused, or are in the baseline.
    pub known: bool,
    /// One for each signature, with those that are not known first.
    pub examples: Vec<Example<'a>>,
    #[serde(skip)]
    pub standing: Standing,
}

#[derive(Clone, Copy, Serialize)]
pub struct Example<'a> {
    pub signature: &'a Signature,
    /// The index of a case that shows it.
    #[serde(rename = "case")]
    pub index: usize,
    #[serde(skip)]
    pub case: &'a CaseResult,
    #[serde(skip)]
    pub finding: &'a Finding,
}

impl Results {
    /// What is not known comes first, then the most harmful, and then what the fewest types do.
    pub fn patterns(&self) -> Vec<Pattern<'_>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (index, case) in self.cases.iter().enumerate() {
            // A finding that only lacks a comparison is still a finding.
            let counts = |it: &&Finding| {
                it.blame != Blame::Sandbox
                    && self
                        .discovery(&it.signature)
                        .is_none_or(|found| found.confirmed != Some(false))
                    && (case.has_sound_findings() || it.new == Some(true) || it.not_compared)
            };
            for finding in case.judgement.findings.iter().filter(counts) {
                let setting = &finding.setting;
                let key = (
                    finding.kind,
                    finding.blame,
                    setting.phase,
                    setting.fault,
                    setting.role,
                    variation(case, finding),
                );
                groups.entry(key).or_default().push(Example {
                    signature: &finding.signature,
                    index,
                    case,
                    finding,
                });
            }
        }
        let rank = |it: &Pattern<'_>| {
            (
                it.known,
                it.examples[0].finding.urgency(),
                it.types.len(),
                it.title.clone(),
            )
        };
        groups
            .into_values()
            .map(pattern)
            .sorted_by_cached_key(rank)
            .collect()
    }
}

/// What a trial did in the place of a fault, as in "value (null element)".
fn variation(case: &CaseResult, finding: &Finding) -> Option<String> {
    let trial = case
        .trial
        .as_ref()
        .filter(|it| finding.setting.fault.is_none() && it.is_variation())?;
    Some(format!("{} ({})", trial.kind(), trial.fault))
}

fn is_known(finding: &Finding) -> bool {
    finding.known || finding.new == Some(false)
}

fn pattern(all: Vec<Example<'_>>) -> Pattern<'_> {
    let sorted = all
        .into_iter()
        .sorted_by_key(|it| (is_known(it.finding), it.signature));
    let examples = sorted.unique_by(|it| it.signature).collect_vec();
    let first @ Finding {
        kind,
        blame,
        setting,
        ..
    } = examples[0].finding;
    let cause = setting
        .fault
        .zip(setting.role)
        .map(|(fault, role)| format!("{fault} on a {role}"))
        .or(variation(examples[0].case, first))
        .unwrap_or("no fault".into());
    let standing = first.urgency().0;
    Pattern {
        title: format!("{kind}: {cause}, during {}", setting.phase),
        section: standing.to_string(),
        kind: *kind,
        blame: *blame,
        phase: setting.phase,
        fault: setting.fault,
        role: setting.role.map(|role| role.to_string()),
        types: examples
            .iter()
            .filter_map(|it| it.finding.setting.type_name.as_deref())
            .unique()
            .collect(),
        known: is_known(first),
        examples,
        standing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Case, applied};

    #[test]
    fn what_many_types_do_is_said_once_and_below_what_one_type_does() {
        let lost = |name: &str| {
            let mut case = Case::default();
            case.apply()
                .loses(&format!("{name}.a"), &format!("{name} a"));
            case
        };
        let mut forgotten = applied();
        forgotten
            .refresh()
            .call("Get", "role a")
            .fault("deny")
            .drops("role.a");
        let cases = [lost("user"), lost("group"), lost("user"), forgotten]
            .map(|case| CaseResult::judge(&case.history(), None));
        let results = Results::new(cases.into());
        let lines = results
            .patterns()
            .iter()
            .map(|it| format!("{} {}", it.title, it.types.join(" ")))
            .collect_vec();
        assert_eq!(
            lines,
            [
                "orphan: denied on a read, during refresh role",
                "orphan: answer lost on a create, during create group user"
            ]
        );
    }
}
