//! Which resource types a run reached, checked and served from their API models, and why it missed the others.

use std::collections::BTreeMap;

use serde::Serialize;

use super::run::Results;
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
    /// Such a case also compared it with the cloud.
    pub checked: bool,
    pub modelled: bool,
    /// How many conclusive trials were aimed at it.
    pub trials: usize,
    /// Why it was not reached, or not checked.
    pub reason: Option<String>,
}

impl Results {
    pub fn coverage(&self) -> Coverage {
        let explored = self.explore.as_ref();
        let listed = explored
            .iter()
            .flat_map(|it| it.provider_types.iter().chain(it.unreached.keys()));
        let mut types: BTreeMap<_, _> = listed
            .map(|name| (name.clone(), TypeCoverage::default()))
            .collect();
        for case in &self.cases {
            let is_conclusive = case.is_conclusive();
            for name in &case.types {
                let own = types.entry(name.clone()).or_default();
                let is_learnt = explored.is_some_and(|it| it.learnt.contains(name));
                own.reached |= is_conclusive;
                own.checked |= is_conclusive
                    && (is_learnt
                        || case
                            .judgement
                            .unchecked
                            .iter()
                            .all(|it| type_at(it) != *name));
                own.modelled |= is_conclusive && case.modelled_types.contains(name);
                own.trials += usize::from(is_conclusive && case.trial_type.as_ref() == Some(name));
                own.reason = own.reason.take().or_else(|| {
                    (!is_conclusive)
                        .then(|| format!("{}: {}", case.name, case.judgement.reason_text()))
                });
            }
        }
        for (name, own) in &mut types {
            own.reason = match (own.checked, own.reached) {
                (true, _) => None,
                (false, true) => Some("its calls do not show how to find its object".into()),
                (false, false) => own
                    .reason
                    .take()
                    .or_else(|| explored?.unreached.get(name).cloned())
                    .or_else(|| Some("no program has it".into())),
            };
        }
        let count = |is: fn(&TypeCoverage) -> bool| types.values().filter(|it| is(it)).count();
        Coverage {
            total: types.len(),
            reached: count(|it| it.reached),
            checked: count(|it| it.checked),
            modelled: count(|it| it.modelled),
            types,
        }
    }
}
