//! The one account of a run. Each case, or each program, resource and trial of an exploration, has exactly one entry,
//! and every report and the exit code are worked out from these entries.
//!
//! A `Unit` is the kind of an entry, such as a case or a trial. A `State` here is how an entry ended, and not an
//! engine's state. A `Why` is the reason that an entry was not tried, and is *lasting* if another run would meet it
//! too.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use super::exploration::{Exploration, ExploredProgram};
use super::gap::{Gap, Unit, Why};
use super::run::{CaseResult, Results};
use crate::check::Verdict;

/// How many of the entries with one reason a report names.
const MOST_EXAMPLES: usize = 3;

/// How an entry ended, from least to most serious. A program or a resource takes the most serious state of the trials
/// on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    NotTried(Why),
    Passed,
    Finding(Effect),
}

/// What a finding does to the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The finding is not the provider's bug, and fails nothing.
    Noted,
    Known,
    /// Nothing shows whose fault the finding is, or whether it is new.
    Undecided,
    Fails,
}

/// Why a gap that would make the run inconclusive does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    #[strum(to_string = "on both builds")]
    Shared,
    #[strum(to_string = "accepted in the baseline")]
    Accepted,
}

pub struct Entry<'a> {
    pub unit: Unit,
    pub name: String,
    pub state: State,
    /// The particulars of why the entry was not tried.
    pub detail: String,
    /// The entry's case. A program, a resource and a trial that was never judged have none.
    pub case: Option<&'a CaseResult>,
    /// Whether the entry was due to reach a verdict, and did not. That makes the run inconclusive, unless it is excused.
    pub is_inconclusive: bool,
    pub excuse: Option<Excuse>,
}

pub struct Ledger<'a> {
    pub entries: Vec<Entry<'a>>,
}

/// How the entries of one unit ended. The three states add up to the total, and so do the counts in `words`.
#[derive(Default, Serialize)]
pub struct Tally {
    pub total: usize,
    pub passed: usize,
    pub findings: usize,
    pub not_tried: usize,
    /// How many of the entries a report lists under each word, such as "pass" or "known".
    pub words: indexmap::IndexMap<&'static str, usize>,
}

/// The entries of one unit that were not tried for one reason.
#[derive(Serialize)]
pub struct Untried {
    pub unit: Unit,
    pub why: Why,
    pub text: &'static str,
    pub excuse: Option<Excuse>,
    pub count: usize,
    /// The names of the first few entries, each with its details if it has any.
    pub examples: Vec<String>,
}

impl Results {
    /// Builds the run's ledger, and marks the inconclusive entries that are excused.
    pub fn ledger(&self) -> Ledger<'_> {
        let mut entries = match &self.explore {
            Some(exploration) => self.explored_entries(exploration),
            None => self
                .cases
                .iter()
                .map(|case| Entry::of_case(Unit::Case, case))
                .collect(),
        };
        for entry in entries.iter_mut().filter(|entry| entry.is_inconclusive) {
            if let State::NotTried(why) = entry.state {
                entry.excuse = self.excuse(&entry.name, why);
            }
        }
        Ledger { entries }
    }

    /// The excuse for a case that reached no verdict. `None` if the case reached a verdict, or has no excuse.
    pub fn excuse_of(&self, case: &CaseResult) -> Option<Excuse> {
        let name = match (&case.trial, &case.program) {
            (None, Some(program)) => program.clone(),
            _ if self.explore.is_some() => case.name.clone(),
            _ => case.id(),
        };
        self.excuse(&name, case.why_untried()?)
    }

    /// The excuse for the named case, program or trial not being tried: the old build has the same gap, or the baseline
    /// file accepts it. `None` if there is no excuse, or if the reason might not recur in another run.
    fn excuse(&self, name: &str, why: Why) -> Option<Excuse> {
        let shared = self
            .explore
            .as_ref()
            .map_or(&self.shared_cases, |exploration| &exploration.shared_gaps);
        if !why.is_lasting() {
            None
        } else if shared.contains(name) {
            Some(Excuse::Shared)
        } else {
            self.baseline
                .as_ref()?
                .accepts_gap(name, why)
                .then_some(Excuse::Accepted)
        }
    }

    /// Builds an exploration's entries: its programs, then their resources, then the trials and omissions. A program or
    /// a resource gets its state from the trials on it, from findings of the fault-free run, and from its gap.
    fn explored_entries<'a>(&'a self, exploration: &'a Exploration) -> Vec<Entry<'a>> {
        let mut seen = Seen::default();
        let mut trials = Vec::new();
        let mut programs = Vec::new();
        let mut undecided = HashSet::new();
        for case in &self.cases {
            let program = case.program.as_deref();
            if let Some(trial) = &case.trial {
                let entry = Entry::of_case(Unit::Trial, case);
                seen.note(program, trial.resource.as_deref(), entry.state);
                trials.push(entry);
                continue;
            }
            if case.is_breaking_change() {
                trials.push(Entry::of_case(Unit::Case, case));
                continue;
            }
            let entry = Entry::of_case(Unit::Program, case);
            if program.is_none() {
                // An earlier release stored no list of programs, so each fault-free run stands for its own.
                programs.push(entry);
            } else if let State::Finding(effect) = entry.state {
                seen.note(program, None, entry.state);
                for finding in &case.judgement.findings {
                    seen.note(program, finding.resource.as_deref(), entry.state);
                }
                if effect == Effect::Undecided {
                    undecided.insert(program);
                }
            }
        }
        let mut gaps = HashMap::new();
        for gap in &exploration.gaps {
            match gap.unit {
                Unit::Program | Unit::Resource => {
                    gaps.insert((gap.program.as_deref(), gap.resource.as_deref()), gap);
                }
                Unit::Case | Unit::Trial | Unit::Omission => {
                    seen.note(
                        gap.program.as_deref(),
                        gap.resource.as_deref(),
                        State::NotTried(gap.why),
                    );
                    trials.push(Entry::of_gap(gap));
                }
            }
        }
        let mut resources = Vec::new();
        for program in &exploration.programs {
            let name = program.name.as_str();
            let gap = gaps.get(&(Some(name), None));
            let mut entry = Entry::of_whole(
                Unit::Program,
                name.into(),
                seen.state(name, None),
                gap.copied(),
            );
            entry.is_inconclusive |=
                matches!(entry.state, State::Finding(_)) && undecided.contains(&Some(name));
            programs.push(entry);
            for address in &program.resources {
                let gap = gaps.get(&(Some(name), Some(address.as_str())));
                let state = seen.state(name, Some(address));
                let name = resource_name(exploration, program, address);
                resources.push(Entry::of_whole(Unit::Resource, name, state, gap.copied()));
            }
        }
        programs
            .into_iter()
            .chain(resources)
            .chain(trials)
            .collect()
    }
}

/// A resource's name in the ledger: its address, after its program's name if several programs were explored.
fn resource_name(exploration: &Exploration, program: &ExploredProgram, address: &str) -> String {
    if exploration.programs.len() == 1 {
        address.into()
    } else {
        format!("{}/{address}", program.name)
    }
}

/// The most serious state so far for each program and each resource. The key is a program's name with a resource's
/// address, or with `None` for the program as a whole.
#[derive(Default)]
struct Seen<'a>(HashMap<(&'a str, Option<&'a str>), State>);

impl<'a> Seen<'a> {
    /// Records a state for a program, and for its resource if one is given, unless they have a more serious state.
    fn note(&mut self, program: Option<&'a str>, resource: Option<&'a str>, state: State) {
        let Some(program) = program else { return };
        for key in [(program, None), (program, resource)] {
            let gravest = self.0.entry(key).or_insert(state);
            *gravest = match (state, *gravest) {
                // `Why` is ordered the other way round, with the most serious first.
                (State::NotTried(new), State::NotTried(old)) => State::NotTried(new.min(old)),
                (new, old) => new.max(old),
            };
        }
    }

    fn state(&self, program: &'a str, resource: Option<&'a str>) -> State {
        self.0
            .get(&(program, resource))
            .copied()
            .unwrap_or(State::NotTried(Why::NotSelected))
    }
}

impl<'a> Entry<'a> {
    /// The entry for a judged case. An inconclusive case with no reason for being untried has an undecided finding.
    fn of_case(unit: Unit, case: &'a CaseResult) -> Self {
        let judgement = &case.judgement;

        let state = match judgement.verdict {
            Verdict::Pass if !judgement.findings.is_empty() => State::Finding(Effect::Noted),
            Verdict::Pass => State::Passed,
            Verdict::Known => State::Finding(Effect::Known),
            Verdict::Fail => State::Finding(Effect::Fails),
            Verdict::Inconclusive | Verdict::Skipped => case
                .why_untried()
                .map_or(State::Finding(Effect::Undecided), State::NotTried),
        };
        Self {
            unit,
            name: if unit == Unit::Case {
                case.id()
            } else {
                case.name.clone()
            },
            state,
            detail: judgement.reason_text(),
            case: Some(case),
            is_inconclusive: judgement.verdict == Verdict::Inconclusive,
            excuse: None,
        }
    }

    fn of_gap(gap: &Gap) -> Self {
        Self {
            unit: gap.unit,
            name: gap.name.clone(),
            state: State::NotTried(gap.why),
            detail: gap.detail.clone(),
            case: None,
            is_inconclusive: gap.is_inconclusive(),
            excuse: None,
        }
    }

    /// The entry for a program or a resource. `state` is the most serious state of the trials on it. If it has a `gap`,
    /// the entry reports that gap instead, unless a finding matters more.
    fn of_whole(unit: Unit, name: String, state: State, gap: Option<&Gap>) -> Self {
        let whole = Self {
            unit,
            name,
            state,
            detail: String::new(),
            case: None,
            is_inconclusive: false,
            excuse: None,
        };
        let Some(gap) = gap else { return whole };
        let finding_outweighs_gap = match state {
            State::Finding(Effect::Fails) => true,
            // A finding that fails nothing must not hide that its program cannot run.
            State::Finding(_) => !gap.is_inconclusive(),
            State::Passed | State::NotTried(_) => false,
        };
        if finding_outweighs_gap {
            whole
        } else {
            Self {
                name: whole.name,
                ..Self::of_gap(gap)
            }
        }
    }

    /// The word that reports count the entry under. A case of a suite goes by its verdict.
    pub fn word(&self) -> &'static str {
        match (self.state, self.unit) {
            (State::Passed, _) => "pass",
            (State::Finding(Effect::Noted), _) => "noted",
            (State::Finding(Effect::Known), _) => "known",
            (State::Finding(Effect::Fails), _) => "fail",
            (_, Unit::Case) if self.is_inconclusive => "inconclusive",
            (_, Unit::Case) => "skipped",
            (State::Finding(Effect::Undecided), _) => "undecided",
            (State::NotTried(_), _) => "not tried",
        }
    }

    /// The entry's name, with its particulars if they say more than the reason does.
    fn as_example(&self, why: Why) -> String {
        if self.detail.is_empty() || self.detail == why.text() {
            return self.name.clone();
        }
        format!("{}: {}", self.name, self.detail)
    }

    /// Whether the entry keeps the run from passing, though it is no failure.
    pub fn is_doubt(&self) -> bool {
        self.is_inconclusive && self.excuse.is_none()
    }
}

impl<'a> Ledger<'a> {
    pub fn of(&self, unit: Unit) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.unit == unit)
    }

    /// Counts the entries of one unit, by state and by the word that reports list them under.
    pub fn tally(&self, unit: Unit) -> Tally {
        const ORDER: [&str; 8] = [
            "pass",
            "noted",
            "known",
            "fail",
            "undecided",
            "inconclusive",
            "skipped",
            "not tried",
        ];
        let mut tally = Tally::default();
        for entry in self.of(unit) {
            tally.total += 1;
            match entry.state {
                State::Passed => tally.passed += 1,
                State::Finding(_) => tally.findings += 1,
                State::NotTried(_) => tally.not_tried += 1,
            }
            *tally.words.entry(entry.word()).or_default() += 1;
        }
        tally
            .words
            .sort_by_cached_key(|word, _| ORDER.iter().position(|known| known == word));
        tally
    }

    /// Groups the entries that were not tried by unit, reason and excuse, with a few examples for each group.
    pub fn untried(&self) -> Vec<Untried> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for entry in &self.entries {
            if let State::NotTried(why) = entry.state {
                groups
                    .entry((entry.unit, why, entry.excuse))
                    .or_default()
                    .push(entry);
            }
        }
        let mut all = Vec::new();
        for ((unit, why, excuse), entries) in groups {
            // For trials left out by the budget or an interrupt, the count is enough, so none is named.
            let shown = if why.is_lasting() || why == Why::HarnessFailed {
                MOST_EXAMPLES
            } else {
                0
            };
            let examples = entries
                .iter()
                .take(shown)
                .map(|entry| entry.as_example(why))
                .collect_vec();
            all.push(Untried {
                unit,
                why,
                text: why.text(),
                excuse,
                count: entries.len(),
                examples,
            });
        }
        all
    }
}
