//! Which resource types a run reached, checked and served from their API models, and why it missed the others.
//! For each type, also what the run did with each of its arguments.

use std::collections::BTreeMap;

use serde::Serialize;

use super::exploration::Exploration;
use super::run::{CaseResult, Results};
use crate::check::type_at;
use crate::history::ArgumentUse;

#[derive(Serialize)]
pub struct Coverage {
    pub total: usize,
    pub reached: usize,
    pub checked: usize,
    pub modelled: usize,
    pub types: BTreeMap<String, TypeCoverage>,
}

#[derive(Default, Serialize)]
pub struct TypeCoverage {
    /// A conclusive case changed a resource of the type.
    pub reached: bool,
    /// A conclusive case also compared such a resource with the cloud.
    pub checked: bool,
    /// In a conclusive case, such a resource made a call that was served from an API model.
    pub modelled: bool,
    /// How many conclusive trials were aimed at the type.
    pub trials: usize,
    /// Why the type was not reached, or not checked.
    pub reason: Option<String>,
    /// The arguments by their paths. An exploration lists all that the schema has, and any other run those it has set.
    pub arguments: BTreeMap<String, ArgumentCoverage>,
}

#[derive(Default, Serialize)]
pub struct ArgumentCoverage {
    /// What the run's conclusive cases did with the argument.
    #[serde(flatten)]
    pub used: ArgumentUse,
    /// Whether any of the provider's own tests sets the argument. This is known only for a provider's checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<bool>,
}

impl Results {
    /// Works out, for each resource type, whether the run reached and checked it, and otherwise why not.
    pub fn coverage(&self) -> Coverage {
        let exploration = self.explore.as_ref();
        let mut types: BTreeMap<String, TypeCoverage> = BTreeMap::new();
        if let Some(exploration) = exploration {
            for name in exploration
                .provider_types
                .iter()
                .chain(exploration.unreached.keys())
            {
                types.insert(name.clone(), TypeCoverage::default());
            }
        }
        for case in &self.cases {
            for name in &case.types {
                let coverage = types.entry(name.clone()).or_default();
                coverage.add_case(name, case, exploration);
            }
        }
        let mut uses: BTreeMap<&String, BTreeMap<&String, ArgumentUse>> = BTreeMap::new();
        for case in self.cases.iter().filter(|case| case.has_sound_findings()) {
            for (name, of_type) in &case.arguments.0 {
                for (path, used) in of_type {
                    uses.entry(name)
                        .or_default()
                        .entry(path)
                        .or_default()
                        .add(*used);
                }
            }
        }
        for (name, coverage) in &mut types {
            coverage.reason = coverage.final_reason(name, exploration);
            coverage.arguments =
                arguments_of(name, &uses.remove(name).unwrap_or_default(), exploration);
        }
        Coverage {
            total: types.len(),
            reached: types.values().filter(|coverage| coverage.reached).count(),
            checked: types.values().filter(|coverage| coverage.checked).count(),
            modelled: types.values().filter(|coverage| coverage.modelled).count(),
            types,
        }
    }
}

/// The coverage of each argument of one type, given the `uses` that the run's cases made of its paths.
fn arguments_of(
    type_name: &str,
    uses: &BTreeMap<&String, ArgumentUse>,
    exploration: Option<&Exploration>,
) -> BTreeMap<String, ArgumentCoverage> {
    let in_schema = exploration.and_then(|exploration| exploration.arguments.get(type_name));
    let tested = exploration.and_then(|exploration| exploration.tested_arguments.get(type_name));
    let set = uses
        .iter()
        .filter(|(_, used)| used.set)
        .map(|(path, _)| *path);

    let mut arguments = BTreeMap::new();
    for path in in_schema.into_iter().flatten().chain(set) {
        let mut used = ArgumentUse::default();
        for (other, other_use) in uses {
            if overlap(path, other) {
                used.add(*other_use);
            }
        }
        let tested = tested.map(|paths| paths.iter().any(|other| overlap(path, other)));
        arguments.insert(path.clone(), ArgumentCoverage { used, tested });
    }
    arguments
}

/// Whether two paths are the same, or one leads into the other, as `tags.team` leads into the map `tags`.
fn overlap(path: &str, other: &str) -> bool {
    let leads_into = |outer: &str, inner: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.starts_with('.'))
    };
    path == other || leads_into(path, other) || leads_into(other, path)
}

impl Coverage {
    /// Counts the arguments of all types: how many the run set, and how many of those it compared, changed and drifted.
    pub fn arguments_line(&self) -> Option<String> {
        let all: Vec<_> = self
            .types
            .values()
            .flat_map(|of_type| of_type.arguments.values())
            .collect();
        let set: Vec<_> = all
            .iter()
            .map(|argument| argument.used)
            .filter(|used| used.set)
            .collect();
        if set.is_empty() {
            return None;
        }
        let count = |has: fn(&&ArgumentUse) -> bool| set.iter().filter(has).count();
        Some(format!(
            "arguments: {} of {} set; of those, {} compared, {} changed, {} drifted",
            set.len(),
            all.len(),
            count(|used| used.compared),
            count(|used| used.changed),
            count(|used| used.drifted)
        ))
    }

    /// Each type that has arguments which none of the provider's own tests sets, with those arguments.
    pub fn untested_arguments(&self) -> Vec<(&str, Vec<&str>)> {
        let mut untested = Vec::new();
        for (name, of_type) in &self.types {
            let arguments = of_type.arguments.iter();
            let paths: Vec<_> = arguments
                .filter(|(_, argument)| argument.tested == Some(false))
                .map(|(path, _)| path.as_str())
                .collect();
            if !paths.is_empty() {
                untested.push((name.as_str(), paths));
            }
        }
        untested
    }
}

impl TypeCoverage {
    /// Counts a case that changed a resource of the type. An inconclusive case is not counted, but the first such case
    /// supplies the reason to report if the type is never reached.
    fn add_case(&mut self, type_name: &str, case: &CaseResult, exploration: Option<&Exploration>) {
        if !case.is_conclusive() {
            if self.reason.is_none() {
                self.reason = Some(format!("{}: {}", case.name, case.judgement.reason_text()));
            }
            return;
        }
        let is_learnt =
            exploration.is_some_and(|exploration| exploration.learnt.contains(type_name));
        let unchecked = &case.judgement.unchecked;
        let is_unchecked = unchecked
            .iter()
            .any(|address| type_at(address) == type_name);
        self.reached = true;
        self.checked |= is_learnt || !is_unchecked;
        self.modelled |= case.modelled_types.contains(type_name);
        if case.trial_type.as_deref() == Some(type_name) {
            self.trials += 1;
        }
    }

    /// Why the type was not reached or not checked, or `None` if it was checked. Call this after counting every case.
    fn final_reason(&self, type_name: &str, exploration: Option<&Exploration>) -> Option<String> {
        if self.checked {
            return None;
        }
        if self.reached {
            return Some("its calls do not show how to find its object".into());
        }
        if self.reason.is_some() {
            return self.reason.clone();
        }
        if let Some(exploration) = exploration
            && let Some(reason) = exploration.unreached.get(type_name)
        {
            return Some(reason.clone());
        }
        Some("no program has it".into())
    }
}
