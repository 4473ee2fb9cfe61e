//! The part of a draft for a bug that needs no fault: its cases, its notes, and the exploration to try next.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::assemble::{is_runnable, provider_in};
use super::origin::Origin;
use super::regression::Regression;
use super::summary::LogSummary;
use super::symptoms::Symptom;
use super::template::case;
use crate::model::Language;
use crate::support::yaml;
use crate::target::file::BUILT_IN;

pub(super) struct FaultFree<'a> {
    origin: &'a Origin,
    symptoms: BTreeSet<Symptom>,
    mentions_import: bool,
    has_stack_trace: bool,
    /// The provider that the report is about.
    pub provider: Option<String>,
    pub regression: Option<Regression>,
}

impl<'a> FaultFree<'a> {
    pub fn new(summary: &LogSummary, origin: &'a Origin) -> Self {
        let mut symptoms = summary.symptoms.found.clone();
        let provider = provider_of_report(summary, origin);
        let mut regression = None;
        // Naming a provider's version in a suite lets it run, which only the user may allow for one with no target.
        if let Some(provider) = &provider
            && is_runnable(provider)
            && origin.subject.program.language == Language::Terraform
        {
            let reported = summary.versions.of_provider(provider, true);
            regression = summary.symptoms.versions.regression(reported);
        }
        if regression.is_some() {
            symptoms.insert(Symptom::Regression);
        }
        // People who quote a plan and no error object to that plan.
        let quotes_plan = summary.quoted.blocks.iter().any(|block| block.is_from_plan);
        if symptoms.is_empty() && quotes_plan && !summary.has_errors() {
            symptoms.insert(Symptom::EndlessDiff);
        }
        Self {
            origin,
            symptoms,
            mentions_import: summary.symptoms.mentions_import,
            has_stack_trace: summary.symptoms.has_stack_trace,
            provider,
            regression,
        }
    }

    pub fn has_symptom(&self) -> bool {
        !self.symptoms.is_empty()
    }

    fn has(&self, symptom: Symptom) -> bool {
        self.symptoms.contains(&symptom)
    }

    /// What keeps the draft from showing the bug, or may. Each note completes "the log does not say".
    pub fn unknowns(&self) -> Vec<String> {
        let mut unknowns = Vec::new();
        let provider = self.provider.as_deref().unwrap_or("NAME");
        if self.provider.is_some() && !is_runnable(provider) {
            unknowns.push(format!(
                "which server to test the provider {provider} against: describe one under `targets`"
            ));
        }
        match &self.regression {
            Some(regression) if regression.is_guess => unknowns.push(format!(
                "which version last worked: {} is a guess",
                regression.good
            )),
            None if self.has(Symptom::Regression) => unknowns.push(format!(
                "which version last worked: ask for it, and add --against {provider}=VERSION"
            )),
            _ => {}
        }
        if self.has_symptom() && self.import_address().is_some() {
            unknowns.push("which id was imported: the resource's own `id` is tried".into());
        }
        if self.has(Symptom::Panic) && !self.has_stack_trace {
            unknowns.push("where the provider panicked: ask for the whole stack trace".into());
        }
        let may_need_change = self.has(Symptom::Panic) || self.has(Symptom::Inconsistency);
        if may_need_change && self.origin.update.is_none() {
            unknowns.push(
                "whether an earlier apply came first: if so, ask for the program before the change"
                    .into(),
            );
        }
        if self.has(Symptom::EndlessDiff) {
            let difference = if provider.starts_with("aws") {
                "AWS returns a value that the sandbox does not"
            } else {
                "the reporter's server returns a value that this one does not"
            };
            unknowns.push(format!(
                "what the read behind the plan returned. If the plan settles, {difference}: \
                 ask for a plan made with TF_LOG=DEBUG, and give that value with `do: edit`"
            ));
        }
        unknowns
    }

    fn import_address(&self) -> Option<&str> {
        if !self.mentions_import {
            return None;
        }
        self.origin.affected.as_deref()
    }

    /// The case that only applies the program, for a draft with no fault.
    pub fn plain_case(&self) -> String {
        let mut findings = self.symptoms.iter().map(|symptom| match symptom {
            Symptom::Panic => "a `crash`",
            Symptom::Inconsistency => "an apply that fails as inconsistent",
            Symptom::EndlessDiff => "an `unstable-plan`",
            Symptom::Regression => "a finding that the old version lacks",
        });
        let about = format!(
            "The program with no fault. The report's bug would show as {}.",
            findings.join(", or ")
        );
        let steps = json!([self.first_apply(), { "plan": { "expect": "stable" } }]);
        case_with("from-log", &about, json!({ "steps": steps }))
    }

    /// A first apply that fails is taken for a program that cannot run, unless an `expect` says that the failure counts.
    fn first_apply(&self) -> Value {
        if self.regression.is_none() {
            return json!("apply");
        }
        // The case with the old version shows whether the program is at fault.
        json!({ "apply": { "expect": "success" } })
    }

    /// The cases for what else the report tells of: an inconsistent result, a change, an import, and an upgrade with its control.
    pub fn further_cases(&self) -> Vec<String> {
        let mut cases = Vec::new();
        if !self.has_symptom() {
            return cases;
        }
        // This case passes if the program is refused, so it does not take the place of the plain one.
        if self.has(Symptom::Inconsistency) {
            let keys = json!({ "steps": [{ "apply": { "expect": "clean" } }] });
            let about =
                "This fails if the first apply is inconsistent, and not on any other error.";
            cases.push(case_with("inconsistent", about, keys));
        }
        let mut update = json!({});
        if let Some([before, after]) = &self.origin.update {
            let steps = json!(["apply", { "apply": { "terraform": after } }]);
            update = json!({ "terraform": before, "steps": steps });
            let about = "The change that the report shows.";
            cases.push(case_with("update", about, update.clone()));
        }
        if let Some(address) = self.import_address() {
            let id = format!("{{{{ state.{address}.id }}}}");
            let import = json!({ "address": address, "id": id, "afresh": true });
            let steps = json!(["apply", { "import": import }, { "plan": { "expect": "stable" } }]);
            let about = "The report tells of an import.";
            cases.push(case_with("import", about, json!({ "steps": steps })));
        }
        if let (Some(provider), Some(regression)) = (&self.provider, &self.regression) {
            let old = json!({ provider: regression.good.to_string() });
            let plan = json!({ "providers": { provider: "candidate" }, "expect": "stable" });
            let keys = json!({ "providers": old, "steps": ["apply", { "plan": plan }] });
            let about = "The version that worked applies, and the reported version takes over.";
            cases.push(case_with("upgrade", about, keys));
            update["providers"] = old;
            let about = "The control: the version that worked, from start to end.";
            cases.push(case_with("old-version", about, update));
        }
        cases
    }

    /// The flags of an exploration that varies what the report may have left out. Empty if there is no symptom.
    pub fn explore_flags(&self) -> Vec<String> {
        let mut kinds = Vec::new();
        for symptom in &self.symptoms {
            kinds.extend(match symptom {
                Symptom::Panic | Symptom::EndlessDiff => &["value", "change", "answer"][..],
                Symptom::Inconsistency | Symptom::Regression => &["value", "change"],
            });
        }
        if kinds.is_empty() {
            return Vec::new();
        }
        if self.regression.is_some() {
            kinds.push(&"upgrade");
        }
        if self.mentions_import {
            kinds.push(&"import");
        }
        let mut flags = vec!["--trials".to_owned(), kinds.iter().unique().join(",")];
        if let (Some(provider), Some(regression)) = (&self.provider, &self.regression) {
            flags.extend([
                "--against".into(),
                format!("{provider}={}", regression.good),
            ]);
        }
        flags
    }
}

/// The provider of the affected resource, or else of the first type that the report names, or else the first that the
/// program uses or the report gives a version of.
fn provider_of_report(summary: &LogSummary, origin: &Origin) -> Option<String> {
    if let Some(provider) = origin.affected.as_deref().and_then(provider_in) {
        return Some(provider.to_owned());
    }
    let mut candidates = vec!["aws", "awscc"];
    candidates.extend(BUILT_IN.iter().map(|target| target.provider.name.as_str()));
    let used = origin.subject.program.providers();
    if !used.is_empty() {
        candidates.retain(|name| used.keys().any(|provider| provider.name == *name));
        candidates.extend(used.keys().map(|provider| provider.name.as_str()));
    }
    let symptoms = &summary.symptoms;
    for type_name in symptoms.failing_type.iter().chain(&symptoms.named_types) {
        let prefix = type_name.split('_').next().unwrap_or_default();
        if candidates.contains(&prefix) {
            return Some(prefix.to_owned());
        }
    }
    if used.is_empty() {
        candidates.retain(|name| summary.versions.of_provider(name, false).is_some());
    }
    candidates.first().map(|name| (*name).to_owned())
}

fn case_with(name: &str, about: &str, keys: Value) -> String {
    case(name, about) + &yaml::block(&keys, 4)
}
