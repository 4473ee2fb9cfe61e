//! Reads a type's ties off the experiments on its resources.
//!
//! A *tie* links an argument to the member of a response that it follows. The two must have the same value in the
//! experiment's *control*, which has no marks, and must have the same other value in a *round*, which has some. A
//! `Life` is one resource with its calls in the fault-free run.

use itertools::Itertools;
use serde_json::Value;

use super::life::Life;
use crate::catalog::{BoundRead, ObjectType, Read, Tie, TiedRead};
use crate::history::TieKind;
use crate::learn::experiment::{Experiment, Round};
use crate::learn::path::{flattened, nodes};
use crate::model::{pooled, pooled_argument};
use crate::proxy::PlayedRead;
use crate::support::{Query, leaves};

/// A member of a response that differs between the control and a round, with its pooled value in each.
struct Changed {
    expression: String,
    in_control: Value,
    in_round: Value,
}

/// The reads that hold the tied arguments of the resources in `lives`, which are all of one type. `entry` is the
/// catalog's entry for their objects. An argument gets the first tie that is found for it.
pub(super) fn tied_reads(lives: &[Life<'_>], entry: Option<&ObjectType>) -> Vec<TiedRead> {
    let mut reads: Vec<TiedRead> = Vec::new();
    for life in lives {
        let Some(experiment) = life.experiment() else {
            continue;
        };
        for index in 0..experiment.control.reads.len() {
            let Some(bound) = repeatable(life, experiment, index, entry) else {
                continue;
            };
            let mut ties = ties_in(life, experiment, index, &bound);
            let mut known = reads.iter().flat_map(|read| &read.ties);
            let known = known.by_ref().map(|tie| &tie.argument).collect_vec();
            ties.retain(|tie| !known.contains(&&tie.argument));
            if !ties.is_empty() {
                reads.push(TiedRead { ties, ..bound.read });
            }
        }
    }
    reads
}

/// The experiment's read at `index`, written so that it can be made for any resource of the type. `None` if the read
/// failed, or if it has a parameter that differs between resources and is not in their state.
fn repeatable(
    life: &Life<'_>,
    experiment: &Experiment,
    index: usize,
    entry: Option<&ObjectType>,
) -> Option<BoundRead> {
    let (earlier, [read, ..]) = experiment.control.reads.split_at(index) else {
        return None;
    };
    read.reply.output()?;
    if let Some(own) = entry.and_then(|entry| as_read_of_entry(life, read, entry)) {
        return Some(own);
    }
    let mut parts = Vec::new();
    life.add_parts(&read.call.params_without_token(), &mut parts);
    let params = life.template(&read.call, &parts)?;
    // A parameter that an earlier response supplied, such as the id of the latest version, would go out of date.
    let supplied = earlier
        .iter()
        .filter_map(|read| read.reply.output())
        .flat_map(leaves)
        .collect_vec();
    if leaves(&params).iter().any(|text| supplied.contains(text)) {
        return None;
    }
    let tied = TiedRead {
        call: read.call.operation.call(),
        params,
        key: parts
            .into_iter()
            .map(|part| (part.name, part.source))
            .collect(),
        at: None,
        ties: Vec::new(),
    };
    tied.bound_to(&life.resource.attributes)
}

/// The read as the catalog's entry has it, if it is the very read by which that entry finds the resource's object. The
/// entry then knows how to pick the object out of a listing.
fn as_read_of_entry(life: &Life<'_>, read: &PlayedRead, entry: &ObjectType) -> Option<BoundRead> {
    let Read::Call(fetch) = &entry.read else {
        return None;
    };
    // An entry that picks the whole object by its place adds nothing, and would hide the response's other members.
    let at = fetch.at.as_ref().filter(|at| at.as_str().contains("[?"))?;
    let holder = entry.holders.get(&life.resource.type_name)?;
    let sources = holder.key.iter().map(|source| source.as_str().to_owned());
    let tied = TiedRead {
        call: fetch.request.call.clone(),
        params: fetch.request.params.clone(),
        key: entry.parts.iter().cloned().zip(sources).collect(),
        at: Some(at.as_str().to_owned()),
        ties: Vec::new(),
    };
    let bound = tied.bound_to(&life.resource.attributes)?;
    let request = bound.fetch().request;
    let is_same = request.call == read.call.operation.call()
        && request.params == read.call.params_without_token();
    is_same.then_some(bound)
}

/// The ties between the experiment's arguments and the response to its read at `index`.
fn ties_in(life: &Life<'_>, experiment: &Experiment, index: usize, bound: &BoundRead) -> Vec<Tie> {
    let object_in = |round: &Round| {
        let response = round.reads[index].reply.output();
        response.map_or(Value::Null, |response| bound.object_in(response))
    };
    let control = &experiment.control;
    let mut ties: Vec<Tie> = Vec::new();
    for round in &experiment.rounds {
        let changed = changed_members(&object_in(control), &object_in(round));
        if changed.is_empty() {
            continue;
        }
        for argument in &experiment.arguments {
            let in_control = pooled_argument(&control.state, argument);
            let in_round = pooled_argument(&round.state, argument);
            let followed = changed
                .iter()
                .find(|member| member.in_control == in_control && member.in_round == in_round);
            // An engine may keep its state in another form than the provider does, as Pulumi does with some names.
            let is_in_state = pooled_argument(&life.resource.attributes, argument) == in_control;
            if let Some(member) = followed
                && is_in_state
                && !member.expression.contains(&life.trace.prefix)
                && ties.iter().all(|tie| tie.argument != *argument)
            {
                ties.push(Tie {
                    argument: argument.clone(),
                    member: member.expression.clone(),
                    kind: kind_of(life, argument),
                });
            }
        }
    }
    // The object's tags are `tags` and the provider's default tags together, which is what `tags_all` holds.
    if ties.iter().any(|tie| tie.argument == "tags_all") {
        ties.retain(|tie| tie.argument != "tags");
    }
    ties
}

/// The members, and the structures and lists around them, whose pooled values differ between two forms of an object.
/// The most deeply nested come first.
fn changed_members(in_control: &Value, in_round: &Value) -> Vec<Changed> {
    let marked = nodes(in_round);
    let pairs = nodes(in_control).into_iter().zip(marked);
    let differing = pairs.filter(|((_, real), (_, marked))| real != marked);
    let mut expressions = differing
        .map(|((path, _), _)| flattened(&path))
        .unique()
        .collect_vec();
    expressions.reverse();
    if in_control != in_round {
        expressions.push("@".into());
    }

    let mut changed = Vec::new();
    for expression in expressions {
        let Ok(query) = Query::compile(&expression) else {
            continue;
        };
        changed.push(Changed {
            expression,
            in_control: pooled(&query.pick(in_control)),
            in_round: pooled(&query.pick(in_round)),
        });
    }
    changed.retain(|member| member.in_control != member.in_round);
    changed
}

fn kind_of(life: &Life<'_>, argument: &str) -> TieKind {
    let given = life.trace.arguments.get(&life.resource.address);
    if given.is_some_and(|given| given.sets(argument.trim_end_matches("_all"))) {
        TieKind::Given
    } else {
        TieKind::Default
    }
}
