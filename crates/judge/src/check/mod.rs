//! Turns a history into findings and a verdict. Each check is a pure function of the history.

mod alias;
mod argument_use;
mod blame;
mod breaking;
mod circumstances;
mod commands;
mod consequence;
mod crash;
mod doubt;
mod drift;
mod expectation;
mod failure;
mod finding;
mod import;
mod key_events;
mod lag;
mod lead;
mod lost_update;
mod misled;
mod outline;
mod ownership;
mod reason;
mod refresh;
mod refusals;
mod residue;
mod signature;
mod stability;
mod ties;
mod timeline;
mod trial;
mod unmapped_drift;
mod unseen;
mod update;
mod verdict;
mod violation;

pub use self::finding::{Blame, Exhibit, Finding, Standing, Weight};
pub use self::lead::Lead;
pub use self::reason::Reason;
pub use self::signature::Signature;
use self::timeline::Timeline;
pub use self::verdict::{Judgement, Verdict};
use self::violation::Violation;
use crate::history::{ArgumentUses, CommandCounts, History, Outline, Summary};
use crate::model::ObjectId;
pub use crate::model::address::type_at;

const CHECKS: [fn(&Timeline<'_>) -> Vec<Violation>; 10] = [
    commands::check,
    alias::check,
    ownership::check,
    lost_update::check,
    drift::check,
    residue::check,
    stability::check,
    refresh::check,
    refresh::self_inflicted,
    expectation::check,
];

/// Runs every check on a history, groups the violations into findings, and decides the case's verdict.
pub fn judge(history: &History) -> Judgement {
    if let Some(change) = &history.case.breaking_change {
        return breaking::judge(change, &history.case.engine);
    }
    let timeline = Timeline::new(history);
    let mut violations = Vec::new();
    for check in CHECKS {
        violations.extend(check(&timeline));
    }
    violations.retain(|violation| trial::is_about(&timeline, violation));
    let mut groups = consequence::fold(&timeline, violations);
    if let Some(trial) = &history.case.trial {
        groups = trial::apply_rules(&timeline, trial, groups);
    }
    verdict::decide(&timeline, groups)
}

/// Summarises a history's steps, or gives the summary that was stored in their place.
pub fn summarise(history: &History) -> Summary {
    if let Some(stored) = history.stored_summary() {
        return stored.clone();
    }
    let timeline = Timeline::new(history);
    let commands = timeline.steps.iter().filter(|step| step.runs_engine());
    let outcomes = commands.filter_map(|step| step.outcome);
    let replayed = outcomes
        .clone()
        .filter(|outcome| outcome.is_replayed)
        .count();
    Summary {
        types: history.types(),
        modelled: history.modelled(),
        modelled_types: history.modelled_types(),
        outline: Outline::of(history),
        arguments: ArgumentUses::of(history),
        commands: CommandCounts {
            run: outcomes.count() - replayed,
            replayed,
        },
    }
}

/// Whether the case has shown that it cannot test anything, or has been refused, so that further steps are pointless.
pub fn is_abandoned(history: &History) -> bool {
    let timeline = Timeline::new(history);
    timeline.steps.iter().any(|step| {
        step.is_failed_first_run()
            || step.failed_where_refusal_is_allowed()
            || step.crashed() && crash::is_of_old_build(&timeline, step)
    })
}

/// Whether a step so far has not ended as it was expected to, or an assertion has not held.
pub fn has_broken_expectation(history: &History) -> bool {
    let timeline = Timeline::new(history);
    let checks = [commands::check, expectation::check, stability::check];
    checks.iter().any(|check| !check(&timeline).is_empty())
}

/// Whether the update that a step has just made may have left a residue, so that a fresh apply is needed to compare.
pub fn may_have_residue(history: &History) -> bool {
    residue::is_possible(&Timeline::new(history))
}

/// The orphans and out-of-band objects that were made inside an object in state. They could block that object's destroy
/// for minutes, and such a failure would show nothing new.
pub fn obstacles(history: &History) -> Vec<ObjectId> {
    ownership::obstacles(&Timeline::new(history))
}

#[cfg(test)]
mod tests;
