//! The part of a program that one resource needs, on which that resource's trials run.
//!
//! That resource is the part's *focus*. A *drift* trial deletes an object out of band. A trial of lower *rank* runs
//! earlier.

use std::collections::HashSet;

use itertools::Itertools;

use super::flatten::flatten;
use super::plan::{Part, PlannedTrial};
use super::values::FaultFreeRuns;
use crate::history::TrialKind;
use crate::model::{Address, Resource, block_of};
use crate::program::Program;
use crate::run::Trace;

/// What is added to the rank of a drift of a resource's dependency, so that it runs after the resource's own drift.
const DEPENDENCYS_DELAY: u32 = 4;

/// The resources that get trials: the first instance of each block that makes a call, or whose provider has no
/// call to make through the proxy. The resources with the fewest dependencies come first.
pub(super) fn focuses(trace: &Trace) -> Vec<&Resource> {
    let makes_call = |resource: &Resource| {
        let mut calls = trace.calls.iter();
        calls.any(|call| call.resource.as_ref() == Some(&resource.address))
    };
    let firsts = trace
        .resources
        .iter()
        .filter(|resource| {
            resource.managed && (makes_call(resource) || trace.is_unproxied(resource))
        })
        .unique_by(|resource| block_of(&resource.address));
    firsts
        .sorted_by_key(|resource| {
            let dependency_count = resource.dependencies.as_ref().map(Vec::len);
            (dependency_count, &resource.address)
        })
        .collect()
}

/// Picks, from the trials of what `focus` depends on, the last drift of each block. That drift deletes the block's
/// object, and `focus` must then recover. Each picked trial gets `-under-FOCUS` added to its name, and is ranked to run
/// later.
pub(super) fn drifts_under(focus: &str, of_dependencies: Vec<PlannedTrial>) -> Vec<PlannedTrial> {
    let mut blocks = HashSet::new();
    let mut drifts = Vec::new();
    for mut planned in of_dependencies.into_iter().rev() {
        if planned.kind() == TrialKind::Drift
            && blocks.insert(planned.resource.as_deref().map(block_of))
        {
            planned.name = format!("{}-under-{focus}", planned.name);
            planned.rank += DEPENDENCYS_DELAY;
            drifts.push(planned);
        }
    }
    drifts
}

impl Part {
    /// Makes a small program of the resource `focus` and its dependencies. It is cut from the user's text if possible,
    /// and otherwise generated from the arguments that the provider received. Returns `None` if the whole program is to
    /// be run: it is no larger, or no part of it can be written without a secret. `None` is also returned if the
    /// resource's dependencies or arguments are not known, or its address cannot be parsed.
    pub fn of(program: &Program, runs: FaultFreeRuns<'_>, focus: &Resource) -> Option<Self> {
        focus.dependencies.as_ref()?;
        let address = Address::parse(&focus.address)?;
        // Only a block outside any module, with no `count` or `for_each`, is cut from the user's text.
        let is_top_level_block = address.modules.is_empty() && address.resource.key.is_none();
        let part = match program.as_text(Some(&[&focus.address])) {
            Some(text) if is_top_level_block => {
                if needs_whole_program(runs.0, focus) {
                    return None;
                }
                Self {
                    text,
                    addresses: Vec::new(),
                }
            }
            _ => {
                let (text, addresses) = flatten(runs, focus)?;
                Self { text, addresses }
            }
        };
        if part.holds_secret(runs.0) {
            return None;
        }
        Some(part)
    }

    /// Whether the part's text, or an argument of one of its resources, contains a secret that the run saw.
    fn holds_secret(&self, trace: &Trace) -> bool {
        // The arguments are searched as well as the text, since escaping may have changed how a secret is spelt there.
        for (_, address) in &self.addresses {
            let Some(arguments) = trace.arguments.get(address) else {
                continue;
            };
            let mut texts = arguments.texts().into_iter();
            if texts.any(|text| trace.is_secret(text)) {
                return true;
            }
        }
        trace.is_secret(&self.text)
    }

    /// Selects, from the trials planned on this part, those aimed at `focus` and the drifts that delete its
    /// dependencies. Each is renamed to use the addresses of the whole program. The race trial is aimed at no resource,
    /// and is kept only if `has_race`.
    pub fn trials(
        &self,
        candidates: Vec<PlannedTrial>,
        focus: &str,
        has_race: bool,
    ) -> Vec<PlannedTrial> {
        let mut kept = Vec::new();
        let mut of_dependencies = Vec::new();
        for mut planned in candidates {
            if let Some(address) = &mut planned.resource {
                let in_whole = self.address_in_whole(address);
                planned.name = planned.name.replacen(address.as_str(), &in_whole, 1);
                *address = in_whole;
            }
            planned.part = Some(self.clone());
            match planned.resource.as_deref() {
                Some(address) if address == focus => kept.push(planned),
                Some(_) => of_dependencies.push(planned),
                None if has_race => kept.push(planned),
                None => {}
            }
        }
        kept.extend(drifts_under(focus, of_dependencies));
        kept
    }
}

/// Whether `focus` depends on every other managed resource, and none of those was planned and not made.
fn needs_whole_program(trace: &Trace, focus: &Resource) -> bool {
    let is_needed = |other: &&Resource| {
        !other.managed || other.address == focus.address || focus.depends_on(other)
    };
    let needed = trace.resources.iter().filter(is_needed);
    let needed: HashSet<_> = needed.map(|resource| &resource.address).collect();
    let made = trace.resources.iter().map(|resource| &resource.address);
    made.chain(&trace.planned)
        .all(|address| needed.contains(address))
}
