//! Why a run in which nothing failed is still no pass.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use super::exploration::{Budget, Exploration};
use super::gap::{Unit, Why};
use super::ledger::{Ledger, State};
use super::run::Results;
use crate::check::type_at;
use crate::support::counted;

pub enum Doubt {
    MissingShard(String),
    NothingTried(Unit),
    /// So many of these were due to reach a verdict, did not, and are not excused.
    Inconclusive(Unit, usize),
    /// So many of these have a finding that is undecided.
    Undecided(Unit, usize),
    /// The budget ran out before these types had one trial of each kind. A type that is not known has no name.
    Shortfall(BTreeSet<Option<String>>, Option<Budget>),
}

impl Results {
    pub fn doubts(&self, ledger: &Ledger<'_>) -> Vec<Doubt> {
        let mut doubts: Vec<_> = self
            .missing
            .iter()
            .cloned()
            .map(Doubt::MissingShard)
            .collect();
        for unit in [Unit::Case, Unit::Program, Unit::Trial] {
            let doubtful = ledger.of(unit).filter(|entry| entry.is_doubt());
            let (untried, undecided): (Vec<_>, Vec<_>) =
                doubtful.partition(|entry| matches!(entry.state, State::NotTried(_)));
            doubts
                .extend((!untried.is_empty()).then_some(Doubt::Inconclusive(unit, untried.len())));
            doubts
                .extend((!undecided.is_empty()).then_some(Doubt::Undecided(unit, undecided.len())));
        }
        if let Some(exploration) = &self.explore {
            let types = short_of_trials(exploration, ledger);
            doubts
                .extend((!types.is_empty()).then_some(Doubt::Shortfall(types, exploration.budget)));
        }
        let unit = if self.explore.is_some() {
            Unit::Trial
        } else {
            Unit::Case
        };
        if doubts.is_empty()
            && ledger
                .of(unit)
                .all(|entry| matches!(entry.state, State::NotTried(_)))
        {
            doubts.push(Doubt::NothingTried(unit));
        }
        doubts
    }
}

/// The types that lack a trial of some kind only because the budget ran out.
fn short_of_trials(exploration: &Exploration, ledger: &Ledger<'_>) -> BTreeSet<Option<String>> {
    let tried = ledger
        .of(Unit::Trial)
        .filter(|entry| !matches!(entry.state, State::NotTried(_)));
    let tried: HashSet<_> = tried
        .filter_map(|entry| entry.case)
        .filter_map(|case| Some((case.trial_type.clone(), case.trial.as_ref()?.kind())))
        .collect();
    let tried_types: HashSet<_> = tried
        .iter()
        .filter_map(|(type_name, _)| type_name.as_ref())
        .collect();

    let mut short = BTreeSet::new();
    let mut unstudied = HashSet::new();
    for gap in exploration
        .gaps
        .iter()
        .filter(|gap| gap.why == Why::OverBudget)
    {
        let type_name = gap.resource.as_deref().map(type_at);
        if gap.unit == Unit::Program {
            unstudied.insert(&gap.name);
        } else if gap
            .kind
            .is_none_or(|kind| !tried.contains(&(type_name.clone(), kind)))
        {
            short.insert(type_name);
        }
    }
    for program in exploration
        .programs
        .iter()
        .filter(|program| unstudied.contains(&program.name))
    {
        if program.types.is_empty() {
            short.insert(None);
        }
        let untried = program
            .types
            .iter()
            .filter(|type_name| !tried_types.contains(type_name));
        short.extend(untried.cloned().map(Some));
    }
    short
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingShard(share) => write!(f, "missing: the shard {share}"),
            Self::NothingTried(Unit::Case) => {
                write!(f, "inconclusive: every case was skipped, or cannot run")
            }
            Self::NothingTried(unit) => write!(f, "inconclusive: no {unit} ran to a verdict"),
            Self::Inconclusive(unit, count) => {
                write!(
                    f,
                    "inconclusive: {} reached no verdict",
                    counted(*count, &unit.to_string())
                )
            }
            Self::Undecided(unit, count) => {
                write!(
                    f,
                    "inconclusive: a finding is undecided in {}",
                    counted(*count, &unit.to_string())
                )
            }
            Self::Shortfall(types, budget) => {
                let types = match types.iter().flatten().count() {
                    0 => "every type".into(),
                    count => counted(count, "type"),
                };
                write!(
                    f,
                    "inconclusive: the budget ran out before {types} had one trial of each kind"
                )?;
                let Some(budget) = budget else { return Ok(()) };
                write!(f, "; give --budget {}", rounded_up(budget.enough_seconds))?;
                match budget.enough_shards {
                    Some(shards) => write!(f, ", or run {shards} shards with --partition"),
                    None => Ok(()),
                }
            }
        }
    }
}

/// A time as `--budget` takes it.
fn rounded_up(seconds: f64) -> String {
    if seconds <= 110.0 {
        format!("{}s", (seconds / 10.0).ceil() * 10.0)
    } else {
        format!("{}m", (seconds / 60.0).ceil())
    }
}
