//! The `drift` trials that change one value out of band, and the one that destroys what is already gone.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::config;
use super::focus::Focus;
use super::inventions;
use super::samples::neighbours;
use crate::api::{Direction, Operation};
use crate::explore::explorer::merged;
use crate::explore::plan::PlannedTrial;
use crate::history::{Invention, TrialKind};
use crate::model::canonical;
use crate::model::{Action, Edit, variant};
use crate::run::TracedCall;
use crate::support::{leaves, members};
use crate::vocabulary::{Verb, stem};

const RANK: u32 = 5;
const MOST_VALUES: usize = 12;

/// The resource's own delete is made out of band, and the engine is not let find that out before it destroys.
pub(super) fn unrefreshed_destroy(focus: &Focus<'_>) -> Option<PlannedTrial> {
    let is_own = |one: &&PlannedTrial| {
        one.trial.kind() == TrialKind::Drift
            && one.trial.resource.as_ref() == Some(&focus.resource.address)
    };
    let mut one = focus.planner.planned.iter().rfind(is_own)?.clone();
    for keys in one
        .fallbacks
        .iter_mut()
        .map(|(keys, _)| keys)
        .chain([&mut one.keys])
    {
        keys["steps"]
            .as_array_mut()?
            .push(json!({ "destroy": { "refresh": false } }));
    }
    Some(PlannedTrial {
        name: format!("{}/then-destroy", one.name),
        rank: RANK,
        ..one
    })
}

pub(super) fn values(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    let (mut trials, mut state_paths) = (Vec::new(), Vec::new());
    let mut replayed = |call: &TracedCall| -> Map<String, Value> {
        let params = call.seen.call.params_without_token();
        let each = params.as_object().into_iter().flatten();
        each.filter_map(|(name, value)| {
            Some((
                name.clone(),
                focus.runs.replay(call, value, &mut state_paths)?,
            ))
        })
        .collect()
    };
    // Reads and deletes have the parameters that say which object is meant.
    let keyed = focus.reads().into_iter().chain(
        focus
            .calls(Action::Destroy)
            .into_iter()
            .filter(|it| it.seen.changed_cloud()),
    );
    let keys: Map<_, _> = keyed
        .flat_map(&mut replayed)
        .filter(|(_, value)| value.is_string())
        .collect();
    let writes = focus
        .writes()
        .into_iter()
        .map(|write| (write, replayed(write)))
        .collect_vec();
    for (write, sent) in &writes {
        let tied = members(write.params())
            .into_iter()
            .filter(|(path, value)| !keys.contains_key(path[0]) && is_tied(focus, path, value));
        for (path, _) in tied.unique_by(|(path, _)| path.clone()) {
            let Some((operation, member, params)) = update(focus, write, path[0], sent, &keys)
            else {
                continue;
            };
            let path = [&[member], &path[1..]].concat();
            let Some((_, old)) = members(&params).into_iter().find(|(own, _)| *own == path) else {
                continue;
            };
            let limits = operation.limits(path[path.len() - 1]).unwrap_or_default();
            let changed = neighbours(old, &limits)
                .into_iter()
                .find(|it| limits.allow(it));
            let is_free_text = old.as_str().is_some_and(|it| it.parse::<f64>().is_err())
                && variant::document(old).is_none();
            let cleared = Some(json!("")).filter(|it| {
                is_free_text && path.len() == 1 && !operation.requires(path[0]) && limits.allow(it)
            });
            for (what, value) in [("changed", changed), ("cleared", cleared)]
                .into_iter()
                .filter_map(|(what, it)| Some((what, it?)))
            {
                let names: Vec<String> = path.iter().map(|name| name.to_string()).collect();
                let is_vouched_for = inventions::is_vouched_for(&names, &value, &limits);
                let invented = (!is_vouched_for).then(|| Invention {
                    path: names,
                    value: value.clone(),
                });
                let edit = Edit {
                    set: vec![(path.iter().map(|it| it.to_string()).collect(), value)],
                    remove: Vec::new(),
                };
                let region = Some(&write.seen.call.region).filter(|it| **it != focus.runs.0.region);
                let call = json!({ "call": operation.call(), "region": region, "params": edit.apply(&params) });
                let steps = json!({ "steps": ["apply", { "cloud": merged(&[&call]) }] });
                let mut one = focus.trial(
                    TrialKind::Drift,
                    &format!("{}/{}/{what}", operation.name(), path.join(".")),
                    RANK,
                    steps,
                );
                (one.trial.call, one.trial.is_made_up, one.state_paths) =
                    (operation.call(), true, state_paths.clone());
                one.trial.invented.extend(invented);
                trials.push(one);
            }
        }
    }
    trials
        .into_iter()
        .unique_by(|one| one.name.clone())
        .take(MOST_VALUES)
        .collect()
}

/// Whether the program gave this value, a read returns it, and it names no object.
fn is_tied(focus: &Focus<'_>, path: &[&str], value: &Value) -> bool {
    let (resource, name, wanted) = (focus.resource, stem(path[path.len() - 1]), canonical(value));
    let given = focus
        .runs
        .0
        .arguments
        .get(&resource.address)
        .map_or_else(|| resource.attributes.clone(), config::of);
    let is_distinctive = value
        .as_str()
        .is_some_and(|it| it.parse::<f64>().is_err() && it.parse::<bool>().is_err());
    let has = |message: &Value, by_name: bool| {
        members(message).iter().any(|(own, it)| {
            canonical(&variant::document(it).map_or((*it).clone(), |it| it.to_string().into()))
                == wanted
                && (!by_name || stem(own[own.len() - 1]).contains(&name))
        })
    };
    let is_handle = leaves(value)
        .iter()
        .any(|text| resource.attributes["id"] == *text || focus.handles_of_others().contains(text));
    !(value.is_array()
        || value.is_object()
        || wanted.is_null()
        || is_handle
        || name.ends_with("key")
        || path
            .iter()
            .any(|key| key.contains(['.', '/']) || focus.runs.0.is_secret(key)))
        && has(&given, !is_distinctive)
        && focus
            .reads()
            .iter()
            .filter_map(|read| read.seen.output())
            .any(|answer| has(answer, true))
}

/// An operation that sets this parameter of the object, its own name for that, and its parameters as they stand.
fn update<'m>(
    focus: &Focus<'_>,
    write: &TracedCall,
    member: &'m str,
    sent: &Map<String, Value>,
    keys: &Map<String, Value>,
) -> Option<(Operation, &'m str, Value)> {
    let own = &write.seen.call.operation;
    let is_update = |it: &Operation| match stem(member) == "tag" {
        true => it.name().contains("Tag") && !it.is_read() && !it.is_removing(),
        false => {
            matches!(it.verb(), Verb::Update | Verb::Put | Verb::Set)
                && it.noun_stem().contains(&own.noun_stem())
        }
    };
    let writers = focus
        .reads()
        .into_iter()
        .filter_map(|read| read.seen.call.operation.writer());
    let candidates = focus
        .operations_of(own.service())
        .into_iter()
        .chain(writers)
        .filter(is_update);
    let mut candidates = candidates.sorted_by_key(|it| {
        (
            it.name() != own.name(),
            !it.noun_stem().contains(&own.noun_stem()),
            it.name().len(),
        )
    });
    candidates.find_map(|operation| {
        let takes = |name: &str| operation.check_path(Direction::Input, &[name]).is_ok();
        // `UpdateAssumeRolePolicy` calls `AssumeRolePolicyDocument` by the part of that name that its own lacks.
        let mut splits = member
            .char_indices()
            .filter(|(at, letter)| *at == 0 || letter.is_uppercase())
            .map(|(at, _)| member.split_at(at));
        let (_, name) =
            splits.find(|(start, rest)| operation.name().contains(start) && takes(rest))?;
        let mut params: Value = keys
            .iter()
            .chain(sent)
            .filter(|(name, _)| takes(name))
            .map(|(name, it)| (name, it.clone()))
            .collect();
        params[name] = sent.get(member)?.clone();
        let fits = keys.keys().any(|name| takes(name)) && operation.check_params(&params).is_ok();
        fits.then_some((operation, name, params))
    })
}
