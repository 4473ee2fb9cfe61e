//! Which resource types a run reached, checked and served from their API models, and why it missed the others.

use std::collections::BTreeMap;

use serde::Serialize;

use super::exploration::Exploration;
use super::run::{CaseResult, Results};
use crate::check::type_at;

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
        for (name, coverage) in &mut types {
            coverage.reason = coverage.final_reason(name, exploration);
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
