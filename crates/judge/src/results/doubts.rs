//! Why a run in which nothing failed is still no pass.
//!
//! A `Unit` is what the ledger counts, such as a case, a program or a trial. A *shortfall* means that the budget ran
//! out before each resource type had one trial of each kind.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use super::exploration::{Budget, Exploration};
use super::gap::{Unit, Why};
use super::ledger::{Ledger, State};
use super::run::Results;
use crate::check::type_at;
use crate::history::TrialKind;
use crate::support::counted;

pub enum Doubt {
    MissingShard(String),
    NothingTried(Unit),
    /// This many cases, programs or trials were due to reach a verdict, did not, and are not excused.
    Inconclusive(Unit, usize),
    /// This many cases, programs or trials have a finding that is undecided.
    Undecided(Unit, usize),
    /// The budget ran out before these types had one trial of each kind. A type that is not known has no name.
    Shortfall(BTreeSet<Option<String>>, Option<Budget>),
}

impl Results {
    /// Lists what keeps the run from being a pass, even if nothing in it failed.
    pub fn doubts(&self, ledger: &Ledger<'_>) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        for share in &self.missing {
            doubts.push(Doubt::MissingShard(share.clone()));
        }
        for unit in [Unit::Case, Unit::Program, Unit::Trial] {
            let doubtful = ledger.of(unit).filter(|entry| entry.is_doubt());
            let (untried, undecided): (Vec<_>, Vec<_>) =
                doubtful.partition(|entry| matches!(entry.state, State::NotTried(_)));
            if !untried.is_empty() {
                doubts.push(Doubt::Inconclusive(unit, untried.len()));
            }
            if !undecided.is_empty() {
                doubts.push(Doubt::Undecided(unit, undecided.len()));
            }
        }
        if let Some(exploration) = &self.explore {
            let types = short_of_trials(exploration, ledger);
            if !types.is_empty() {
                doubts.push(Doubt::Shortfall(types, exploration.budget));
            }
        }
        let unit = if self.explore.is_some() {
            Unit::Trial
        } else {
            Unit::Case
        };
        if doubts.is_empty()
            && !self.had_nothing_to_try(ledger)
            && ledger
                .of(unit)
                .all(|entry| matches!(entry.state, State::NotTried(_)))
        {
            doubts.push(Doubt::NothingTried(unit));
        }
        doubts
    }

    /// Whether `--since` chose no program, or only programs whose gaps are excused. A pull request is not at fault for
    /// touching only types that no build can run here.
    fn had_nothing_to_try(&self, ledger: &Ledger<'_>) -> bool {
        let exploration = self.explore.as_ref();
        exploration.is_some_and(|exploration| exploration.since.is_some())
            && ledger.of(Unit::Program).all(|entry| entry.excuse.is_some())
    }
}

/// The types that lack a trial of some kind only because the budget ran out. `None` stands for types that are not known.
fn short_of_trials(exploration: &Exploration, ledger: &Ledger<'_>) -> BTreeSet<Option<String>> {
    let tried = tried_types_and_kinds(ledger);
    let tried_types: HashSet<_> = tried
        .iter()
        .filter_map(|(type_name, _)| type_name.as_ref())
        .collect();

    let mut short = BTreeSet::new();
    let mut programs_not_run = HashSet::new();
    for gap in &exploration.gaps {
        if gap.why != Why::OverBudget {
            continue;
        }
        if gap.unit == Unit::Program {
            programs_not_run.insert(&gap.name);
            continue;
        }
        let type_name = gap.resource.as_deref().map(type_at);
        let had_trial_of_kind = gap
            .kind
            .is_some_and(|kind| tried.contains(&(type_name.clone(), kind)));
        if !had_trial_of_kind {
            short.insert(type_name);
        }
    }
    for program in &exploration.programs {
        if !programs_not_run.contains(&program.name) {
            continue;
        }
        if program.types.is_empty() {
            short.insert(None);
        }
        for type_name in &program.types {
            if !tried_types.contains(type_name) {
                short.insert(Some(type_name.clone()));
            }
        }
    }
    short
}

/// The resource type and the kind of each trial that was tried.
fn tried_types_and_kinds(ledger: &Ledger<'_>) -> HashSet<(Option<String>, TrialKind)> {
    let mut tried = HashSet::new();
    for entry in ledger.of(Unit::Trial) {
        if !matches!(entry.state, State::NotTried(_))
            && let Some(case) = entry.case
            && let Some(trial) = &case.trial
        {
            tried.insert((case.trial_type.clone(), trial.kind()));
        }
    }
    tried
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

/// A time as `--budget` takes it, rounded up to ten seconds or to a minute.
fn rounded_up(seconds: f64) -> String {
    if seconds <= 110.0 {
        format!("{}s", (seconds / 10.0).ceil() * 10.0)
    } else {
        format!("{}m", (seconds / 60.0).ceil())
    }
}
