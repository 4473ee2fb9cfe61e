//! The order of trials across programs, and how many of them fit in a budget.
//!
//! A *type* is a resource type. A trial's *rank* says how likely it is to find a bug: the lower, the likelier.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use humantime::format_duration;
use itertools::Itertools;

use super::plan::PlannedTrial;
use super::rank;
use super::scenario::Scenario;
use crate::support::counted;

/// Within a tier, programs take their turns in groups of this many, since a program's trials are cheap only while it has
/// its precedents in memory.
pub(super) const PROGRAMS_AT_ONCE: usize = 32;

/// Every type gets its trials of one tier before any type gets those of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    /// The likeliest trial of each kind for each type. A run cannot pass without these.
    First,
    Likely,
    Rare,
    /// The type has the same trial in another block or program.
    Repeated,
    /// The trial runs only if the sample of its like does not imply it.
    MayBeImplied,
}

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

/// Orders the trials so that a short budget is spread over the types. Returns the index of each trial with its tier, in
/// the order in which they are to run. Unless `may_imply`, no trial is set aside to be implied.
pub(super) fn spread(trials: &[&PlannedTrial], may_imply: bool) -> Vec<(usize, Tier)> {
    // A small program is the quickest to run, and gives the smallest reproduction. Each sort is stable, so a later sort
    // has priority and an earlier one breaks its ties.
    let size_of = |index: &usize| {
        trials[*index]
            .part
            .as_ref()
            .map_or(0, |part| part.text.len())
    };
    let mut indexes = (0..trials.len()).sorted_by_key(size_of).collect_vec();
    let mut counts = HashMap::new();
    let mut repeats = vec![0; trials.len()];
    for &index in &indexes {
        let count = counts.entry(RepeatKey::of(trials[index])).or_insert(0);
        repeats[index] = *count;
        *count += 1;
    }
    indexes.sort_by_key(|&index| (repeats[index], trials[index].rank));

    let mut sample_sizes = HashMap::new();
    let mut kinds_of_types = HashSet::new();
    let mut order = Vec::new();
    for index in indexes {
        let trial = trials[index];
        let mut is_beyond_sample = false;
        if may_imply && let Some(likeness) = &trial.likeness {
            let size = sample_sizes.entry(likeness).or_insert(0);
            *size += 1;
            is_beyond_sample = *size > likeness.sample_size();
        }
        let tier = if is_beyond_sample {
            Tier::MayBeImplied
        } else if kinds_of_types.insert((trial.resource_type(), trial.kind())) {
            Tier::First
        } else if repeats[index] > 0 {
            Tier::Repeated
        } else if trial.rank < rank::POOR {
            Tier::Likely
        } else {
            Tier::Rare
        };
        order.push((index, tier));
    }
    order.sort_by_key(|&(index, tier)| (tier, trials[index].program / PROGRAMS_AT_ONCE));
    order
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
