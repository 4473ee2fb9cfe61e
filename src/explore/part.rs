//! The part of a program that one resource needs, on which that resource's trials run.

use itertools::Itertools;

use super::flatten::flatten;
use super::plan::{Part, PlannedTrial};
use super::values::FaultFreeRuns;
use crate::model::{Address, Resource, block_of};
use crate::program::Program;
use crate::run::Trace;

/// How much later a drift of something that a resource depends on is tried than the resource's own.
const DEPENDENCYS_DELAY: u32 = 4;

/// The resources that get trials: the first instance of each block that makes a call. Those that need least come first.
pub(super) fn focuses(trace: &Trace) -> Vec<&Resource> {
    let is_called = |it: &&Resource| {
        it.managed
            && trace
                .calls
                .iter()
                .any(|call| call.resource.as_ref() == Some(&it.address))
    };
    let firsts = trace
        .resources
        .iter()
        .filter(is_called)
        .unique_by(|it| block_of(&it.address));
    firsts
        .sorted_by_key(|it| (it.dependencies.as_ref().map(Vec::len), &it.address))
        .collect()
}

/// Of the trials of what `focus` depends on, those that delete each such thing, which it must then get over.
pub(super) fn drifts_under(focus: &str, trials: Vec<PlannedTrial>) -> Vec<PlannedTrial> {
    let drifts = trials
        .into_iter()
        .rev()
        .filter(|one| one.trial.phase == "drift");
    let renamed = |one: PlannedTrial| PlannedTrial {
        name: format!("{}-under-{focus}", one.name),
        rank: one.rank + DEPENDENCYS_DELAY,
        ..one
    };
    drifts
        .unique_by(|one| one.trial.resource.as_deref().map(block_of))
        .map(renamed)
        .collect()
}

impl Part {
    /// The user's own text is kept where it can be. `None` if the whole program is to be run: it is no larger, or
    /// no part of it can be written without a secret.
    pub fn of(program: &Program, runs: FaultFreeRuns<'_>, focus: &Resource) -> Option<Self> {
        focus.dependencies.as_ref()?;
        let address = Address::parse(&focus.address)?;
        let is_block = address.modules.is_empty() && address.resource.key.is_none();
        let is_needed = |it: &Resource| it.address == focus.address || focus.depends_on(it);
        let part = match program
            .as_text(Some(&[&focus.address]))
            .filter(|_| is_block)
        {
            Some(_)
                if runs
                    .0
                    .resources
                    .iter()
                    .filter(|it| it.managed)
                    .all(is_needed) =>
            {
                return None;
            }
            Some(text) => Self {
                text,
                addresses: Vec::new(),
            },
            None => flatten(runs, focus).map(|(text, addresses)| Self { text, addresses })?,
        };
        let arguments = part
            .addresses
            .iter()
            .filter_map(|(_, whole)| runs.0.arguments.get(whole));
        // Escaping may have changed how a secret is spelt in the text.
        let holds_secret = arguments
            .into_iter()
            .any(|it| it.texts().into_iter().any(|text| runs.0.is_secret(text)));
        (!holds_secret && !runs.0.is_secret(&part.text)).then_some(part)
    }

    pub fn in_whole(&self, own: &str) -> String {
        self.addresses
            .iter()
            .find(|(it, _)| it == own)
            .map_or(own, |(_, whole)| whole)
            .to_owned()
    }

    /// Of the trials that the part's own runs lead to, those that are about `focus`, under the user's addresses.
    pub fn trials(
        &self,
        planned: Vec<PlannedTrial>,
        focus: &str,
        races: bool,
    ) -> Vec<PlannedTrial> {
        let (mut own, mut drifts) = (Vec::new(), Vec::new());
        for mut one in planned {
            let trial = &mut one.trial;
            if let Some(resource) = &mut trial.resource {
                let whole = self.in_whole(resource);
                one.name = one.name.replacen(resource.as_str(), &whole, 1);
                *resource = whole;
            }
            trial
                .alike
                .iter_mut()
                .for_each(|address| *address = self.in_whole(address));
            one.part = Some(self.clone());
            match one.trial.resource.as_deref() {
                None if races => own.push(one),
                Some(resource) if resource == focus => own.push(one),
                Some(_) => drifts.push(one),
                _ => {}
            }
        }
        own.extend(drifts_under(focus, drifts));
        own
    }
}
