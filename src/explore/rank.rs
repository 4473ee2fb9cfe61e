//! The ranks of trials. A trial of lower rank is likelier to find a bug, and runs earlier.
//!
//! The ranks go by the tuning set of the corpus: by the number of resource types in which each kind of trial found a
//! real bug. `docs/explore.md` has those numbers.

/// A lost response during a create, which found bugs in twice as many types as any other trial.
pub(super) const BEST: u32 = 0;
/// Trials that found bugs in more than 20 types.
pub(super) const FRUITFUL: u32 = 1;
/// Trials that found bugs in 5 to 20 types.
pub(super) const GOOD: u32 = 2;
/// Trials that found bugs in 2 to 4 types.
pub(super) const FAIR: u32 = 3;
/// Trials that found a bug in one type, or in none. The trials from this rank on wait for every type's likelier ones.
pub(super) const POOR: u32 = 5;
/// Trials whose findings seldom blame the provider, since they rest on a guess or on the engine.
pub(super) const LEAST: u32 = 9;
