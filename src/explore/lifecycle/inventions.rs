//! Tells the values that a trial made up from those that the real API is known to accept.
//!
//! A value is vouched for if a program that somebody wrote has it, or if the API's model leaves no room for doubt.
//!
//! A *mutation* is a change to one argument or block. Its *context* is the blocks that must be added to the program
//! first. `Limits` are what the API's model allows for a parameter, such as a range or a list of choices.

use serde_json::{Value, json};

use super::config::{self, Group, Mutation, Path};
use super::samples::{Sampler, items};
use crate::api::Limits;
use crate::history::Invention;
use crate::history::wire::is_index;
use crate::model::variant::{document, is_policy};
use crate::vocabulary::is_free_text;

/// Lists the made-up values and blocks of a mutation. `base` has the arguments as the program gives them.
pub(super) fn of_mutation(
    mutation: &Mutation,
    base: &Value,
    sampler: &Sampler<'_>,
) -> Vec<Invention> {
    let mut inventions = Inventions {
        base,
        sampler,
        found: Vec::new(),
    };
    for (path, block) in &mutation.context {
        inventions.add_block(path, block);
    }
    let path = &mutation.path;
    for value in mutation.before.iter().chain([&mutation.after]) {
        if path.last().is_some_and(|key| is_index(key)) {
            inventions.add_block(path, value);
        } else if matches!(
            mutation.group,
            Group::AddSecond | Group::RemoveFirst | Group::Reorder
        ) {
            inventions.add_list_of_blocks(path, value);
        } else {
            inventions.add_argument(path, value);
        }
    }
    inventions.found.dedup();
    inventions.found
}

struct Inventions<'a, 's> {
    base: &'a Value,
    sampler: &'a Sampler<'s>,
    found: Vec<Invention>,
}

impl Inventions<'_, '_> {
    /// An argument's value is made up unless it is null, a program gives it to that argument, or `is_vouched_for` accepts
    /// it.
    fn add_argument(&mut self, path: &Path, value: &Value) {
        let names = names_of(path);
        let current = items(config::at(self.base, path));
        let borrowed = self.sampler.borrowed(path);
        let limits = self.sampler.limits(path);
        for item in items(value) {
            let is_known = item.is_null() || current.contains(&item) || borrowed.contains(&item);
            if !is_known && !is_vouched_for(&names, item, &limits) {
                self.found.push(Invention {
                    path: names.clone(),
                    value: item.clone(),
                });
            }
        }
    }

    /// A block is made up unless a program has that very block.
    fn add_block(&mut self, path: &Path, block: &Value) {
        if !self.sampler.borrowed_blocks(path).contains(block) {
            add_whole_block(&names_of(path), block, &mut self.found);
        }
    }

    /// In a copy of one of the program's own blocks, only the arguments that differ can be made up.
    fn add_list_of_blocks(&mut self, list: &Path, blocks: &Value) {
        let own = items(config::at(self.base, list));
        for block in items(blocks)
            .into_iter()
            .filter(|block| !own.contains(block))
        {
            if own.is_empty() || self.sampler.borrowed_blocks(list).contains(block) {
                self.add_block(list, block);
                continue;
            }
            let original = own[own.len() - 1];
            let path = config::child(list, own.len() - 1);
            for (name, value) in block.as_object().into_iter().flatten() {
                if original[name] != *value {
                    self.add_argument(&config::child(&path, name), value);
                }
            }
        }
    }
}

/// Whether the real API is known to accept this value for the argument or parameter whose path is `names`. That holds
/// for a boolean, a number or a choice within the model's limits, a policy, and free text such as a description.
pub(super) fn is_vouched_for(names: &[String], value: &Value, limits: &Limits) -> bool {
    match value {
        Value::Bool(_) => true,
        // A model that states no maximum says too little about which numbers the API accepts.
        Value::Number(_) => limits.most.is_some() && limits.allow(value),
        Value::String(_) if !limits.choices.is_empty() => limits.allow(value),
        Value::String(text) if text.parse::<bool>().is_ok() => true,
        // A trial changes a policy only by its `Sid`, its `Effect`, or a condition that every service takes.
        Value::String(_) if document(value).is_some_and(|document| is_policy(&document)) => true,
        _ => names.iter().any(|name| is_free_text(name)),
    }
}

/// Records a block and every value in it as made up. The program lacked the block, so nothing shows that the block
/// suits the other arguments.
fn add_whole_block(names: &[String], block: &Value, found: &mut Vec<Invention>) {
    match block {
        Value::Null => {}
        Value::Array(items) => {
            for item in items {
                add_whole_block(names, item, found);
            }
        }
        Value::Object(members) => {
            found.push(Invention {
                path: names.to_vec(),
                value: json!({}),
            });
            for (name, member) in members {
                add_whole_block(&config::child(names, name), member, found);
            }
        }
        scalar => found.push(Invention {
            path: names.to_vec(),
            value: scalar.clone(),
        }),
    }
}

fn names_of(path: &[String]) -> Vec<String> {
    path.iter().filter(|key| !is_index(key)).cloned().collect()
}
