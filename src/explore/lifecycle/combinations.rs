//! The `change` trials that take a block from one way of working to another, which needs several edits at once.
//!
//! A *mutation* is a change to one argument or block, and a `Member` is a mutation with its edits. Mutations are
//! *siblings* if they are in the same block. `base` has the resource's arguments as the program gives them.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Group, Mutation};
use super::focus::Focus;
use super::packing::{Member, is_valid};
use crate::explore::batch::Script;
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::history::TrialKind;
use crate::plugin::Validator;

const RANK: u32 = rank::POOR;
/// The most trials of each of the two groups for one resource.
const MOST_TRIALS: usize = 8;

/// Plans the `switch` trials, which flip a flag or a choice and remove what stands beside it, and the `swap` trials,
/// which remove a block and add another in its place.
pub(super) async fn trials(
    focus: &Focus<'_>,
    members: &[Member<'_>],
    base: &Value,
    validator: &mut Validator,
) -> Result<Vec<PlannedTrial>> {
    // Only what can be done to the program as it stands is combined.
    let mut direct = members.iter().collect_vec();
    direct.retain(|Member { mutation, .. }| {
        mutation.context.is_empty() && mutation.before.is_none() && mutation.key.is_none()
    });

    let mut trials = Vec::new();
    for (group, combinations) in [
        ("switch", switches(&direct, base)),
        ("swap", swaps(&direct)),
    ] {
        let mut count = 0;
        for combination in combinations {
            let mutations = combination
                .iter()
                .map(|member| member.mutation)
                .collect_vec();
            if count < MOST_TRIALS && is_valid(&mutations, base, validator).await? {
                let variations = combination
                    .iter()
                    .map(|member| member.variation.clone())
                    .collect();
                trials.push(focus.batch(
                    TrialKind::Change,
                    group,
                    RANK + count as u32,
                    Script::Update,
                    variations,
                ));
                count += 1;
            }
        }
    }
    Ok(trials)
}

/// Each change of a flag or a choice that the program has, with the removal of its sibling blocks. If none can be
/// removed, the sibling arguments that hold no flag are removed instead.
fn switches<'a, 'm>(members: &[&'a Member<'m>], base: &Value) -> Vec<Vec<&'a Member<'m>>> {
    let mut combinations = Vec::new();
    for flip in members
        .iter()
        .filter(|member| is_flip(member.mutation, base))
    {
        let mut removals = members.to_vec();
        removals.retain(|Member { mutation, .. }| {
            is_removal(mutation)
                && are_siblings(mutation, flip.mutation)
                && !config::at(base, &mutation.path).is_boolean()
                && mutation.path != flip.mutation.path
        });
        if removals.iter().any(|member| is_of_block(member.mutation)) {
            removals.retain(|member| is_of_block(member.mutation));
        }
        if !removals.is_empty() {
            removals.push(flip);
            combinations.push(removals);
        }
    }
    combinations
}

/// Each removal of a block with each addition of a sibling block. The pairs whose names share most words come first.
fn swaps<'a, 'm>(members: &[&'a Member<'m>]) -> Vec<Vec<&'a Member<'m>>> {
    let of_blocks = || {
        members
            .iter()
            .copied()
            .filter(|member| is_of_block(member.mutation))
    };
    let removals = of_blocks().filter(|member| is_removal(member.mutation));
    let additions = of_blocks()
        .filter(|member| member.mutation.group == Group::Set)
        .collect_vec();
    let mut pairs = removals.cartesian_product(additions).collect_vec();
    pairs.retain(|(removal, addition)| are_siblings(removal.mutation, addition.mutation));
    pairs.sort_by_key(|(removal, addition)| {
        let added = words(addition.mutation);
        Reverse(
            words(removal.mutation)
                .iter()
                .filter(|word| added.contains(word))
                .count(),
        )
    });
    pairs
        .into_iter()
        .map(|(removal, addition)| vec![removal, addition])
        .collect()
}

/// Whether a mutation changes a boolean of the program's, or a choice, which is a text in capitals.
fn is_flip(mutation: &Mutation, base: &Value) -> bool {
    let is_choice =
        |text: &str| text.contains(char::is_alphabetic) && !text.contains(char::is_lowercase);
    let current = config::at(base, &mutation.path);
    mutation.group == Group::Set
        && (current.is_boolean() || current.as_str().is_some_and(is_choice))
}

fn is_removal(mutation: &Mutation) -> bool {
    mutation.group == Group::Remove && mutation.after.is_null()
}

/// A block's path ends in an index, and an argument's in a name.
fn is_of_block(mutation: &Mutation) -> bool {
    mutation.path.len().is_multiple_of(2)
}

/// The position in a mutation's path of the name of its argument or block.
fn name_position(mutation: &Mutation) -> usize {
    mutation.path.len() - if is_of_block(mutation) { 2 } else { 1 }
}

fn are_siblings(one: &Mutation, other: &Mutation) -> bool {
    one.path[..name_position(one)] == other.path[..name_position(other)]
}

/// The words in the name of a mutation's argument or block, each in the singular.
fn words(mutation: &Mutation) -> Vec<&str> {
    let name = &mutation.path[name_position(mutation)];
    name.split('_')
        .map(|word| word.trim_end_matches('s'))
        .collect()
}
