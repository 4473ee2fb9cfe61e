//! The order of trials across programs, and how many of them fit in a budget.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use humantime::format_duration;
use itertools::Itertools;

use super::batch::Batch;
use super::plan::PlannedTrial;
use crate::check::type_at;
use crate::support::counted;

/// Every type gets one trial of each kind first. Then it gets its likeliest trials before any gets its less likely ones. A trial that a type has already had,
/// in another block or program, comes after all that are new.
pub(super) fn spread<T>(trials: &mut [(PlannedTrial, T)]) {
    let mut seen = HashMap::new();
    // A small program is the quickest to run, and gives the smallest reproduction.
    trials.sort_by_key(|(one, _)| one.part.as_ref().map_or(0, |part| part.text.len()));
    let mut repeats = HashMap::new();
    for (one, _) in &*trials {
        let trial = &one.trial;
        let times = seen
            .entry((
                trial.resource.as_deref().map(type_at),
                trial.phase.clone(),
                trial.call.clone(),
                trial.fault.clone(),
                one.batch.as_ref().map(Batch::label),
                one.rank,
            ))
            .or_insert(0);
        repeats.insert(one.name.clone(), *times);
        *times += 1;
    }
    trials.sort_by_key(|(one, _)| (repeats[&one.name], one.rank));
    let firsts: HashSet<_> = first_of_each_kind(trials.iter().map(|(one, _)| one))
        .map(|one| one.name.clone())
        .collect();
    trials.sort_by_key(|(one, _)| !firsts.contains(&one.name));
}

/// The trials without which a run cannot pass: the first of each kind, for each type.
pub(super) fn first_of_each_kind<'a>(
    trials: impl Iterator<Item = &'a PlannedTrial>,
) -> impl Iterator<Item = &'a PlannedTrial> {
    trials.unique_by(|one| (one.trial.resource.as_deref().map(type_at), one.trial.kind()))
}

/// Says how long the trials will take, and how many of them can start before `deadline`.
pub(super) fn estimate<'a>(
    trials: impl Iterator<Item = &'a PlannedTrial>,
    at_once: usize,
    deadline: Option<Instant>,
) -> String {
    let ends = trials.scan(0.0, |total, one| {
        *total += one.seconds / at_once as f64;
        Some(Duration::from_secs_f64(*total))
    });
    let ends = ends.collect_vec();
    let total = Duration::from_secs(ends.last().map_or(0, Duration::as_secs) + 1);
    let left = deadline
        .map(|end| end.saturating_duration_since(Instant::now()))
        .filter(|left| *left < total);
    let fitting = left.map(|left| {
        format!(
            "; about {} will fit in the budget",
            ends.partition_point(|end| *end <= left)
        )
    });
    format!(
        "{}, in about {}{}",
        counted(ends.len(), "trial"),
        format_duration(total),
        fitting.unwrap_or_default()
    )
}
