//! Packs mutations into batches that the provider's validation accepts.
//!
//! A *mutation* is a change to one argument or block, and `base` has the arguments as the program gives them.

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Group, Mutation};
use crate::explore::batch::Variation;
use crate::plugin::Validator;

/// The most arguments that one trial varies. With more, the cloud would nearly always refuse one of them.
const LARGEST_BATCH: usize = 12;

/// A mutation, with the edits that make it in a suite.
#[derive(Clone)]
pub(super) struct Member<'m> {
    pub mutation: &'m Mutation,
    pub variation: Variation,
}

/// Puts each mutation into the first batch in which the provider accepts it. A mutation that the provider refuses
/// even alone is dropped.
pub(super) async fn pack<'m>(
    members: Vec<Member<'m>>,
    base: &Value,
    validator: &mut Validator,
) -> Result<Vec<Vec<Member<'m>>>> {
    let mut batches: Vec<Vec<Member<'m>>> = Vec::new();
    for member in members {
        if !is_valid(&[member.mutation], base, validator).await? {
            continue;
        }
        match first_batch_with_room(&batches, member.mutation, base, validator).await? {
            Some(index) => batches[index].push(member),
            None => batches.push(vec![member]),
        }
    }
    Ok(batches)
}

/// Finds the first batch that is not full, does not touch the mutation's path, and stays valid with the mutation.
/// Returns the batch's index, or `None` if no batch qualifies.
async fn first_batch_with_room(
    batches: &[Vec<Member<'_>>],
    mutation: &Mutation,
    base: &Value,
    validator: &mut Validator,
) -> Result<Option<usize>> {
    if mutation.group == Group::UnknownAlone {
        return Ok(None);
    }
    for (index, batch) in batches.iter().enumerate() {
        let mut together = batch.iter().map(|member| member.mutation).collect_vec();
        if batch.len() >= LARGEST_BATCH || together.iter().any(|other| other.overlaps(mutation)) {
            continue;
        }
        together.push(mutation);
        if is_valid(&together, base, validator).await? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Whether the provider accepts the arguments both before and after the mutations.
pub(super) async fn is_valid(
    mutations: &[&Mutation],
    base: &Value,
    validator: &mut Validator,
) -> Result<bool> {
    let before = config::before(base, mutations);
    let after = config::after(&before, mutations);
    Ok(validator.errors(&after).await?.is_empty() && validator.errors(&before).await?.is_empty())
}
