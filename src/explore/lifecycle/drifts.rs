//! The `drift` trials that change one value out of band, and the one that destroys what is already gone.
//!
//! The *focus* is the resource that the trials are planned for. A parameter is *replayable* if a suite can send it
//! again on any run, either as it is or as a placeholder. `state_paths` lists the attributes in state that those
//! placeholders name. A *handle* is a resource's id or ARN. A name's *stem* is the form in which names are compared,
//! without case or plural ending.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::focus::Focus;
use super::samples::neighbours;
use super::{config, inventions, references};
use crate::api::{Direction, Operation};
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::explore::scenario::{OutOfBandCall, Scenario, ValueChange, ValueDrift};
use crate::history::{Invention, TrialKind};
use crate::model::address::state_placeholder;
use crate::model::{Action, Edit, canonical, variant};
use crate::run::TracedCall;
use crate::support::members;
use crate::vocabulary::{Verb, stem};

const RANK: u32 = rank::POOR + 1;
/// An argument that is sent and returned, and yet follows no member of a response, is likely never to be read back.
const UNTIED_RANK: u32 = rank::FAIR;
const MOST_VALUES: usize = 12;

/// Plans a trial that deletes the resource's object out of band, and then destroys the program without a refresh. It is
/// a copy of the resource's last `drift` trial, so `None` is returned if the resource has no such trial.
pub(super) fn unrefreshed_destroy(focus: &Focus<'_>) -> Option<PlannedTrial> {
    let is_own_drift = |planned: &&PlannedTrial| {
        planned.kind() == TrialKind::Drift
            && planned.resource.as_ref() == Some(&focus.resource.address)
    };
    let mut planned = focus.planner.planned.iter().rfind(is_own_drift)?.clone();
    // A fallback replaces the scenario if the cloud refuses the deletion, so each fallback must destroy too.
    for scenario in planned.fallbacks.iter_mut().chain([&mut planned.scenario]) {
        if let Scenario::Drift(drift) = scenario {
            drift.then_destroy = true;
        }
    }
    planned.name += "/then-destroy";
    planned.rank = RANK;
    Some(planned)
}

/// One of the writes that created the resource, with those of its parameters that can be sent again on any run.
struct Write<'a> {
    call: &'a TracedCall,
    params: Map<String, Value>,
}

/// A call that sets one parameter of the object to the value that it already has.
struct Update<'a> {
    operation: Operation,
    /// The operation's own name for the parameter.
    parameter: &'a str,
    params: Value,
}

/// A value that the program gave, as a parameter of an update.
struct Setting<'a> {
    path: Vec<&'a str>,
    /// The value that the fault-free run sent.
    value: &'a Value,
    /// The dotted path of the argument that has the value.
    argument: String,
}

/// Plans up to `MOST_VALUES` trials that each change or clear, out of band, one value that the program gave the
/// resource. A value gets no trial if no operation is found that can update it.
pub(super) fn values(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    let mut state_paths = Vec::new();
    let identifiers = identifying_params(focus, &mut state_paths);
    let mut writes = Vec::new();
    for call in focus.writes() {
        let params = replayable_params(focus, call, &mut state_paths);
        writes.push(Write { call, params });
    }

    let mut trials = Vec::new();
    for write in &writes {
        let settings = members(write.call.params()).into_iter();
        for (path, value) in settings.unique_by(|(path, _)| path.clone()) {
            if identifiers.contains_key(path[0]) {
                continue;
            }
            let Some(argument) = argument_behind(focus, &path, value) else {
                continue;
            };
            let Some(update) = find_update(focus, write, path[0], &identifiers) else {
                continue;
            };
            // The updating operation may have another name for the top-level parameter.
            let setting = Setting {
                path: [&[update.parameter], &path[1..]].concat(),
                value,
                argument,
            };
            trials.extend(value_trials(focus, write, &update, &setting, &state_paths));
        }
    }
    trials
        .into_iter()
        .unique_by(|planned| planned.name.clone())
        .sorted_by_key(|planned| planned.rank)
        .take(MOST_VALUES)
        .collect()
}

/// The parameters that identify the resource's object, which are taken to be the string parameters of its reads and
/// deletes. The attributes that they take from state are added to `state_paths`.
fn identifying_params(focus: &Focus<'_>, state_paths: &mut Vec<String>) -> Map<String, Value> {
    let mut deletes = focus.calls(Action::Destroy);
    deletes.retain(|call| call.seen.changed_cloud());
    let mut identifiers = Map::new();
    for call in focus.reads().into_iter().chain(deletes) {
        for (name, value) in replayable_params(focus, call, state_paths) {
            if value.is_string() {
                identifiers.insert(name, value);
            }
        }
    }
    identifiers
}

/// Those parameters of a call that can be sent again on any run. The attributes that they take from state are added to
/// `state_paths`.
fn replayable_params(
    focus: &Focus<'_>,
    call: &TracedCall,
    state_paths: &mut Vec<String>,
) -> Map<String, Value> {
    let params = call.seen.call.params_without_token();
    let mut replayable = Map::new();
    for (name, value) in params.as_object().into_iter().flatten() {
        if let Some(written) = focus.runs.replay(call, value, state_paths) {
            replayable.insert(name.clone(), written);
        }
    }
    replayable
}

/// Plans up to two trials that make `update` out of band: one gives the setting another value, which for a reference
/// is that of a twin, and one clears it, if it is an optional text. `write` is the call that first set the parameter, and gives the region. There
/// is no trial if `update` lacks the setting.
fn value_trials(
    focus: &Focus<'_>,
    write: &Write<'_>,
    update: &Update<'_>,
    setting: &Setting<'_>,
    state_paths: &[String],
) -> Vec<PlannedTrial> {
    let path = &setting.path[..];
    let operation = &update.operation;
    let mut members = members(&update.params).into_iter();
    let Some((_, old)) = members.find(|(own, _)| own == path) else {
        return Vec::new();
    };
    let limits = operation.limits(path[path.len() - 1]).unwrap_or_default();

    let mut new_values = Vec::new();
    let mut others = neighbours(old, &limits).into_iter();
    let mut twin = None;
    if let Some(referent) = references::referent(focus, setting.value) {
        new_values.push((
            ValueChange::Changed,
            state_placeholder(&referent.twin.address, referent.attribute).into(),
        ));
        twin = Some((referent.twin.block, focus.resource.address.clone()));
    } else if !is_handle_of_other(focus, setting.value)
        && let Some(other) = others.find(|other| limits.allow(other))
    {
        new_values.push((ValueChange::Changed, other));
    }
    let is_optional = path.len() == 1 && !operation.requires(path[0]);
    if is_optional && is_plain_text(old) && limits.allow(&json!("")) {
        new_values.push((ValueChange::Cleared, json!("")));
    }

    let names: Vec<String> = path.iter().map(|name| name.to_string()).collect();
    let is_tied = focus
        .ties()
        .any(|tie| setting.argument.starts_with(&tie.argument));
    let rank = if is_tied { RANK } else { UNTIED_RANK };
    let mut trials = Vec::new();
    for (change, value) in new_values {
        let mut invented = None;
        // Only the first of the new values can be a twin's.
        let twin = twin.take();
        if twin.is_none() && !inventions::is_vouched_for(&names, &value, &limits) {
            invented = Some(Invention {
                path: names.clone(),
                value: value.clone(),
            });
        }
        let edit = Edit {
            set: vec![(names.clone(), value)],
            remove: Vec::new(),
        };
        let drift = ValueDrift {
            update: OutOfBandCall {
                call: operation.call(),
                region: focus.runs.other_region(write.call),
                params: edit.apply(&update.params),
            },
            change,
            argument: setting.argument.clone(),
            twin,
            invented,
            state_paths: state_paths.to_vec(),
        };
        let what = format!("{}/{}/{change}", operation.name(), path.join("."));
        trials.push(focus.trial(&what, rank, Scenario::ValueDrift(drift)));
    }
    trials
}

/// Whether a value is a text that is neither a number nor a JSON document.
fn is_plain_text(value: &Value) -> bool {
    let is_no_number = |text: &str| text.parse::<f64>().is_err();
    value.as_str().is_some_and(is_no_number) && variant::document(value).is_none()
}

fn is_handle_of_other(focus: &Focus<'_>, value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| focus.handles_of_others().contains(&text))
}

/// The dotted path of the argument that gave a parameter its value. `None` unless the value is a scalar that a read
/// returns, and that is not the resource's own id. A refresh should notice when such a value is changed out of band.
fn argument_behind(focus: &Focus<'_>, path: &[&str], value: &Value) -> Option<String> {
    let resource = focus.resource;
    let name = stem(path[path.len() - 1]);
    let wanted = canonical(value);
    if value.is_array()
        || value.is_object()
        || wanted.is_null()
        || name.ends_with("key")
        || resource.attributes["id"] == *value
    {
        return None;
    }
    // The path becomes a part of the trial's name, in which dots and slashes are separators.
    let cannot_be_written = |key: &&str| key.contains(['.', '/']) || focus.runs.0.is_secret(key);
    if path.iter().any(cannot_be_written) {
        return None;
    }
    let reads = focus.reads();
    let mut responses = reads.iter().filter_map(|read| read.seen.output());
    responses.find_map(|response| path_holding(response, &wanted, Some(&name)))?;

    // Only the fast path records the program's arguments. Without them, the attributes in state stand in.
    let given = match focus.runs.0.arguments.get(&resource.address) {
        Some(arguments) => config::of(arguments),
        None => resource.attributes.clone(),
    };
    // A number or a boolean may equal an unrelated argument by chance, so the argument's name must fit too.
    let is_distinctive = value
        .as_str()
        .is_some_and(|text| text.parse::<f64>().is_err() && text.parse::<bool>().is_err());
    let argument_name = if is_distinctive { None } else { Some(&*name) };
    path_holding(&given, &wanted, argument_name)
        .filter(|argument| !focus.runs.0.is_secret(argument))
}

/// The dotted path of a member of a message, at any depth, whose canonical value is `wanted`. If `name` is given, the
/// stem of the member's own name must contain it.
fn path_holding(message: &Value, wanted: &Value, name: Option<&str>) -> Option<String> {
    for (path, value) in members(message) {
        let value = match variant::document(value) {
            Some(document) => document.to_string().into(),
            None => value.clone(),
        };
        if canonical(&value) == *wanted
            && name.is_none_or(|name| stem(path[path.len() - 1]).contains(name))
        {
            return Some(path.join("."));
        }
    }
    None
}

/// Finds an operation that can change `parameter`, which `write` set, on the existing object. Returns it with valid
/// parameters, taken from `identifiers` and `write`, or `None` if no operation fits.
fn find_update<'a>(
    focus: &Focus<'_>,
    write: &Write<'_>,
    parameter: &'a str,
    identifiers: &Map<String, Value>,
) -> Option<Update<'a>> {
    let value = write.params.get(parameter)?;
    for operation in update_candidates(focus, &write.call.seen.call.operation, parameter) {
        let Some(own_name) = name_in(&operation, parameter) else {
            continue;
        };
        let mut params = json!({});
        for (name, known) in identifiers.iter().chain(&write.params) {
            if takes(&operation, name) {
                params[name] = known.clone();
            }
        }
        params[own_name] = value.clone();
        let names_object = identifiers.keys().any(|name| takes(&operation, name));
        if names_object && operation.check_params(&params).is_ok() {
            return Some(Update {
                operation,
                parameter: own_name,
                params,
            });
        }
    }
    None
}

/// The operations that may update a parameter of `write`, the likeliest first. For tags, they are the operations that
/// add tags. For any other parameter, they are the `Update`, `Put` and `Set` operations whose noun contains that of
/// `write`.
fn update_candidates(focus: &Focus<'_>, write: &Operation, parameter: &str) -> Vec<Operation> {
    let mut candidates = focus.operations_of(write.service());
    for read in focus.reads() {
        candidates.extend(read.seen.call.operation.writer());
    }
    let has_same_noun = |other: &Operation| other.noun_stem().contains(&write.noun_stem());
    if stem(parameter) == "tag" {
        candidates.retain(|other| {
            other.name().contains("Tag") && !other.is_read() && !other.is_removing()
        });
    } else {
        candidates.retain(|other| {
            matches!(other.verb(), Verb::Update | Verb::Put | Verb::Set) && has_same_noun(other)
        });
    }
    // Each sort is stable, so the last has priority: `write` itself, then operations with its noun, then short names.
    candidates.sort_by_key(|other| other.name().len());
    candidates.sort_by_key(|other| !has_same_noun(other));
    candidates.sort_by_key(|other| other.name() != write.name());
    candidates
}

/// The name under which `operation` takes a parameter of another operation, or `None` if it does not take it. The name
/// may lack leading words that are in the operation's name: `UpdateAssumeRolePolicy` takes `AssumeRolePolicyDocument`
/// as `PolicyDocument`.
fn name_in<'a>(operation: &Operation, parameter: &'a str) -> Option<&'a str> {
    for (index, letter) in parameter.char_indices() {
        if index > 0 && !letter.is_uppercase() {
            continue;
        }
        let (start, rest) = parameter.split_at(index);
        if operation.name().contains(start) && takes(operation, rest) {
            return Some(rest);
        }
    }
    None
}

fn takes(operation: &Operation, parameter: &str) -> bool {
    operation.check_path(Direction::Input, &[parameter]).is_ok()
}
