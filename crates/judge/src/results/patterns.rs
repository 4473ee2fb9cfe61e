//! A run's findings as a to-do list. Similar findings in different resource types are grouped into one pattern.
//!
//! A case has *sound* findings if it is conclusive, or failed in spite of its doubts. A *discovery* is one distinct
//! finding of an exploration.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::run::{CaseResult, Results};
use super::title;
use crate::check::{Blame, Finding, Signature, Standing};
use crate::history::FindingKind;
use crate::model::Site;

/// The findings that share a kind, a blame, a phase, a fault and the role of the call that it hit. Findings with one
/// *cause*, which is the same kind, blame, fault and site, are always in one pattern.
#[derive(Serialize)]
pub struct Pattern<'a> {
    pub title: String,
    /// The heading that the pattern goes under.
    pub section: String,
    pub kind: FindingKind,
    pub blame: Blame,
    pub phase: &'static str,
    pub fault: Option<&'static str>,
    pub role: Option<String>,
    pub types: Vec<&'a str>,
    /// The site of all its findings, if they have the same one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<&'a Site>,
    /// Whether all of its findings are excused, or are in the baseline.
    pub known: bool,
    /// One for each signature, with those that are not known first, and those of one site together.
    pub examples: Vec<Example<'a>>,
    #[serde(skip)]
    pub standing: Standing,
}

#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub signature: &'a Signature,
    /// The index of a case that shows the finding.
    pub index: usize,
    pub case: &'a CaseResult,
    pub finding: &'a Finding,
}

impl Example<'_> {
    /// One line that names the bug.
    pub fn title(&self) -> String {
        title::of(self.case, self.finding)
    }
}

impl Serialize for Example<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = json!({
            "signature": self.signature,
            "case": self.index,
            "title": self.title(),
            "trigger": self.case.trigger(),
            "site": self.finding.site,
        });
        stored.serialize(serializer)
    }
}

impl Results {
    /// The run's patterns. Those that are not known come first, then the most urgent, and then those of the fewest types.
    pub fn patterns(&self) -> Vec<Pattern<'_>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        let mut key_of_cause = HashMap::new();
        for (index, case) in self.cases.iter().enumerate() {
            for finding in &case.judgement.findings {
                if !self.lists_finding(case, finding) {
                    continue;
                }
                let setting = &finding.setting;
                let mut key = (
                    finding.kind,
                    finding.blame,
                    setting.phase,
                    setting.fault,
                    setting.role,
                    variation(case, finding),
                );
                if let Some(site) = &finding.site {
                    let cause = (finding.kind, finding.blame, setting.fault, site);
                    key = key_of_cause.entry(cause).or_insert(key).clone();
                }
                groups.entry(key).or_default().push(Example {
                    signature: &finding.signature,
                    index,
                    case,
                    finding,
                });
            }
        }
        let mut patterns = groups.into_values().map(Pattern::of).collect_vec();
        patterns.sort_by_cached_key(|pattern| {
            let urgency = pattern.examples[0].finding.urgency();
            (
                pattern.known,
                urgency,
                pattern.types.len(),
                pattern.title.clone(),
            )
        });
        patterns
    }

    /// Whether a finding belongs on the to-do list. A finding that is blamed on the sandbox is listed only in an
    /// exploration. Any other is left out if it did not show again with `--isolated`. Otherwise it is listed if its
    /// case has sound findings, or if it is new or could not be compared with the baseline.
    fn lists_finding(&self, case: &CaseResult, finding: &Finding) -> bool {
        // A suite's report shows each case with its findings, and an exploration has only this list to show them in.
        if finding.blame == Blame::Sandbox || finding.rests_on_guess && !case.has_sound_findings() {
            return self.explore.is_some();
        }
        if self
            .discovery(&finding.signature)
            .is_some_and(|found| found.confirmed == Some(false))
        {
            return false;
        }
        // A finding that only lacks a comparison is still a finding.
        case.has_sound_findings() || finding.new == Some(true) || finding.not_compared
    }
}

impl<'a> Pattern<'a> {
    /// The pattern of findings that are alike, with one example for each signature.
    fn of(mut examples: Vec<Example<'a>>) -> Self {
        examples.sort_by_key(|example| {
            let site = &example.finding.site;
            (
                is_known(example.finding),
                site.is_none(),
                site,
                example.signature,
            )
        });
        let examples = examples
            .into_iter()
            .unique_by(|example| example.signature)
            .collect_vec();
        let Example { case, finding, .. } = examples[0];
        let setting = &finding.setting;
        let cause = match (setting.fault, setting.role) {
            (Some(fault), Some(role)) => format!("{fault} on a {role}"),
            _ => variation(case, finding).unwrap_or("no fault".into()),
        };
        let types = examples
            .iter()
            .filter_map(|example| example.finding.setting.type_name.as_deref());
        let standing = finding.standing();
        let mut sites = examples.iter().map(|example| example.finding.site.as_ref());
        Self {
            title: format!("{}: {cause}, during {}", finding.kind, setting.phase),
            section: standing.to_string(),
            kind: finding.kind,
            blame: finding.blame,
            phase: setting.phase,
            fault: setting.fault,
            role: setting.role.map(|role| role.to_string()),
            types: types.unique().collect(),
            site: sites.all_equal_value().ok().flatten(),
            known: is_known(finding),
            examples,
            standing,
        }
    }
}

/// Describes the variation that a trial tried, as in "value (null element)". Returns `None` if the finding has a fault,
/// or the case is not a trial of variations.
fn variation(case: &CaseResult, finding: &Finding) -> Option<String> {
    let trial = case.trial.as_ref()?;
    if finding.setting.fault.is_some() || !trial.is_variation() {
        return None;
    }
    Some(format!("{} ({})", trial.kind(), trial.fault))
}

fn is_known(finding: &Finding) -> bool {
    finding.known || finding.new == Some(false)
}
