//! History to findings and a verdict. Nothing here does I/O.

mod attribution;
mod blame;
mod commands;
mod consequence;
mod doubt;
mod drift;
mod expectation;
mod finding;
mod key_events;
mod lag;
mod lost_update;
mod misled;
mod naming;
mod ownership;
mod reason;
mod refresh;
mod stability;
mod timeline;
mod trial;
mod verdict;

pub use self::attribution::{at_work, attribute_call};
use self::finding::Violation;
pub use self::finding::{Blame, Finding, Weight};
pub use self::reason::Reason;
use self::timeline::Timeline;
pub use self::verdict::{Judgement, Verdict};
use crate::history::History;
use crate::model::ObjectId;

const CHECKS: [fn(&Timeline<'_>) -> Vec<Violation>; 8] = [
    commands::check,
    ownership::aliases,
    ownership::orphans_and_leaks,
    lost_update::check,
    drift::check,
    stability::check,
    refresh::check,
    expectation::check,
];

pub fn judge(history: &History) -> Judgement {
    let timeline = Timeline::new(history);
    let violations = CHECKS.iter().flat_map(|check| check(&timeline)).collect();
    let mut groups = consequence::fold(&timeline, violations);
    if let Some(own) = &history.case.trial {
        groups = trial::apply_rules(&timeline, own, groups);
    }
    verdict::decide(&timeline, groups)
}

/// Whether the case has shown that it cannot test anything, so that further steps are pointless.
pub fn is_abandoned(history: &History) -> bool {
    Timeline::new(history).steps.iter().any(timeline::Step::is_failed_first_run)
}

/// Orphans and out-of-band objects that were made inside an object in state. They could block its
/// destroy for minutes, and that would say nothing new.
pub fn obstacles(history: &History) -> Vec<ObjectId> {
    ownership::obstacles(&Timeline::new(history))
}

#[cfg(test)]
pub mod tests;
