//! How a budget is shared out, and what budget would have been enough.
//!
//! A *type* here is a resource type. A budget is *enough* if every type gets its fault-free runs and one trial of each
//! kind.

use std::time::Duration;

use crate::model::Partition;
use crate::results::Budget;

/// The share of a budget in which the fault-free runs of many programs start.
pub(super) const FAULT_FREE_SHARE: f64 = 0.5;
/// The share of what the fault-free runs leave of a budget in which trials start. The rest is for confirming findings.
pub(super) const TRIALS_SHARE: f64 = 0.8;
/// The share in which trials start under `--no-confirm`. The rest is for finding sites and cutting programs down.
pub(super) const UNCONFIRMED_TRIALS_SHARE: f64 = 0.9;
/// The factor by which the advised budget exceeds the estimate. Too small a budget costs the user a second run, while
/// too large a budget costs little.
const MARGIN: f64 = 1.5;
/// What the fault-free runs of one type, and a trial of each kind, take on two cores. It is used if nothing was timed.
const USUAL_PER_TYPE: Duration = Duration::from_secs(60);

/// What a run has shown of the time that its work takes.
pub(super) struct Timing {
    /// The time from the start of the run until its trials were planned.
    pub planning: Duration,
    /// The time that one trial of each kind would take, for each type of the programs that were planned.
    pub first_trials: Duration,
    /// How many distinct types those programs have, and how many all the programs have.
    pub planned_types: usize,
    pub all_types: usize,
}

impl Timing {
    /// Estimates the budget that would have been enough in place of `given`, and the number of shards that would have
    /// been enough with `given` for each. `programs` is the number of programs, and `partition` is the run's own shard.
    pub fn advice(&self, given: Duration, programs: usize, partition: Option<Partition>) -> Budget {
        let enough = self.needed(programs).max(given).mul_f64(MARGIN);
        let times = (enough.as_secs_f64() / given.as_secs_f64()).ceil();
        // Shards help only if there are at least as many programs as shards.
        let mut enough_shards = None;
        if times <= programs as f64 {
            enough_shards = Some(times as u64 * partition.map_or(1, |own| own.count));
        }
        Budget {
            seconds: given.as_secs_f64(),
            enough_seconds: enough.as_secs_f64(),
            enough_shards,
        }
    }

    /// The budget in which every type would get its fault-free runs and a trial of each kind.
    fn needed(&self, programs: usize) -> Duration {
        if self.planned_types == 0 {
            return self.planning + USUAL_PER_TYPE.mul_f64(self.all_types.max(1) as f64);
        }
        // Trials may start only in a share of the budget, as may the fault-free runs of several programs. So each time
        // is divided by its share.
        let mut for_planned_types = self.planning + self.first_trials.div_f64(TRIALS_SHARE);
        if programs > 1 {
            for_planned_types = for_planned_types.max(self.planning.div_f64(FAULT_FREE_SHARE));
        }
        // The types that were not planned are assumed to take as long as those that were.
        let scale = self.all_types as f64 / self.planned_types as f64;
        for_planned_types.mul_f64(scale.max(1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn the_advice_grows_with_the_types_that_were_never_planned() {
        let timing = |all_types| Timing {
            planning: MINUTE,
            first_trials: 4 * MINUTE,
            planned_types: 2,
            all_types,
        };
        assert_eq!(timing(2).advice(2 * MINUTE, 9, None).enough_seconds, 540.0);
        assert_eq!(timing(4).advice(2 * MINUTE, 9, None).enough_seconds, 1080.0);
    }

    #[test]
    fn shards_are_advised_only_where_there_are_programs_to_share_out() {
        let timing = Timing {
            planning: MINUTE,
            first_trials: 4 * MINUTE,
            planned_types: 2,
            all_types: 2,
        };
        assert_eq!(timing.advice(2 * MINUTE, 9, None).enough_shards, Some(5));
        assert_eq!(timing.advice(2 * MINUTE, 1, None).enough_shards, None);
        assert_eq!(timing.advice(Duration::ZERO, 9, None).enough_shards, None);
    }
}
