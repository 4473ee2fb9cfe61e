//! The order of trials across programs, and how many of them fit in a budget.
//!
//! A *type* is a resource type. A trial's *rank* says how likely it is to find a bug: the lower, the likelier.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use humantime::format_duration;
use itertools::Itertools;

use super::plan::PlannedTrial;
use super::scenario::Scenario;
use crate::support::counted;

/// What two trials have in common if one only repeats the other, in another block or program.
#[derive(PartialEq, Eq, Hash)]
struct RepeatKey {
    resource_type: Option<String>,
    phase: String,
    call: String,
    fault: String,
    /// What tells a batch or a test's update from the others.
    label: Option<String>,
    rank: u32,
}

impl RepeatKey {
    fn of(planned: &PlannedTrial) -> Self {
        let record = planned.scenario.record();
        let label = match &planned.scenario {
            Scenario::Batch(batch) => Some(batch.label()),
            Scenario::Update { .. } => Some(planned.name.clone()),
            _ => None,
        };
        Self {
            resource_type: planned.resource_type(),
            phase: record.phase,
            call: record.call,
            fault: record.fault,
            label,
            rank: planned.rank,
        }
    }
}

/// Sorts the trials so that a short budget is spread over the types. Every type gets one trial of each kind first, and
/// then its likeliest trials before any type gets its less likely ones. A trial that a type has already had, in another
/// block or program, comes after all that are new.
pub(super) fn spread<T>(trials: &mut [(PlannedTrial, T)]) {
    // A small program is the quickest to run, and gives the smallest reproduction.
    trials.sort_by_key(|(planned, _)| planned.part.as_ref().map_or(0, |part| part.text.len()));

    // Each sort is stable, so a later sort has priority and an earlier one breaks its ties.
    let mut counts = HashMap::new();
    let mut repeats_by_name = HashMap::new();
    for (planned, _) in &*trials {
        let count = counts.entry(RepeatKey::of(planned)).or_insert(0);
        repeats_by_name.insert(planned.name.clone(), *count);
        *count += 1;
    }
    trials.sort_by_key(|(planned, _)| (repeats_by_name[&planned.name], planned.rank));

    let firsts: HashSet<_> = first_of_each_kind(trials.iter().map(|(planned, _)| planned))
        .map(|planned| planned.name.clone())
        .collect();
    trials.sort_by_key(|(planned, _)| !firsts.contains(&planned.name));
}

/// The trials without which a run cannot pass: the first of each kind, for each type.
pub(super) fn first_of_each_kind<'a>(
    trials: impl Iterator<Item = &'a PlannedTrial>,
) -> impl Iterator<Item = &'a PlannedTrial> {
    trials.unique_by(|planned| (planned.resource_type(), planned.kind()))
}

/// Describes, for the user, how long the trials will take when `at_once` of them run at a time, and how many of them
/// can start before `deadline`.
pub(super) fn estimate<'a>(
    trials: impl Iterator<Item = &'a PlannedTrial>,
    at_once: usize,
    deadline: Option<Instant>,
) -> String {
    let mut seconds = 0.0;
    let mut ends = Vec::new();
    for planned in trials {
        seconds += planned.seconds / at_once as f64;
        ends.push(Duration::from_secs_f64(seconds));
    }
    let total = Duration::from_secs(ends.last().map_or(0, Duration::as_secs) + 1);
    let count = counted(ends.len(), "trial");
    let mut text = format!("{count}, in about {}", format_duration(total));
    if let Some(deadline) = deadline {
        let left = deadline.saturating_duration_since(Instant::now());
        if left < total {
            let fitting = ends.partition_point(|end| *end <= left);
            text += &format!("; about {fitting} will fit in the budget");
        }
    }
    text
}
