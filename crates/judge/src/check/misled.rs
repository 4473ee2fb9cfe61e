//! Says whether a fault told the provider something untrue. No provider is blamed for believing the cloud.

use super::timeline::{Step, Timeline};

use crate::model::FaultKind::{Edit, Lag, Stale};

pub(super) enum MisledAbout<'t> {
    /// The values that this step's refresh read.
    Refresh(&'t Step<'t>),
    /// Whether the object of this resource exists. `None` stands for a resource that is not known.
    Existence(Option<&'t String>),
}

pub(super) fn was_misled(timeline: &Timeline<'_>, about: MisledAbout<'_>) -> bool {
    match about {
        MisledAbout::Refresh(step) => {
            let is_untrue = |call| {
                step.rule_on(call)
                    .is_some_and(|it| matches!(it.kind, Stale | Edit | Lag))
            };
            step.faulted_calls()
                .any(|call| is_untrue(call) && step.is_in_refresh(call))
        }
        MisledAbout::Existence(address) => {
            timeline.history.case.trial.as_ref().is_some_and(|trial| {
                trial.misled
                    && address.is_none_or(|it| {
                        trial
                            .resource
                            .iter()
                            .chain(&trial.alike)
                            .any(|told| told == it)
                    })
            })
        }
    }
}
