//! The `answer` trials: each read of a refresh is answered in another way that its API allows.

use itertools::Itertools;
use serde_json::{Value, json};

use super::focus::Focus;
use crate::api::{Direction, Operation};
use crate::explore::batch::{Script, Variation};
use crate::explore::explorer::merged;
use crate::explore::plan::PlannedTrial;
use crate::history::TrialKind;
use crate::model::{Edit, variant};
use crate::run::TracedCall;
use crate::support::{leaves, members};
use crate::vocabulary::operation_name;
use crate::vocabulary::stem;
use crate::vocabulary::verb_and_noun;

const RANK: u32 = 3;
/// An API with these for the items of a list keeps them as a set, in no order that a caller chose.
const ADDING_VERBS: [&str; 6] = ["Add", "Attach", "Associate", "Authorize", "Register", "Tag"];

pub(super) fn trials(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    let mut trials = Vec::new();
    for read in focus.reads() {
        let Some(answer) = read.seen.output() else {
            continue;
        };
        let (operation, all) = (&read.seen.call.operation, members(answer));
        let all = all
            .iter()
            .filter(|(path, _)| {
                path.iter()
                    .all(|key| is_plain(key) && !focus.runs.0.is_secret(key))
            })
            .collect_vec();
        let rule = |name: &str| json!({ "call": read.name(), "do": name, "where": focus.runs.filter(read), "times": "all" });
        let mut add = |what: &str,
                       (fault, key, expect): (&str, &str, &str),
                       is_sure: bool,
                       paths: Vec<&Vec<&str>>| {
            let variations = paths
                .iter()
                .map(|it| it.join("."))
                .unique()
                .map(|label| Variation {
                    label,
                    ..Variation::default()
                });
            let script = Script::Answer {
                rule: rule(fault),
                key: key.into(),
                expect: expect.into(),
            };
            let what = format!("{}/{what}", operation_name(&read.name()));
            let mut one = focus.batch(
                TrialKind::Answer,
                &what,
                if is_sure { RANK } else { 3 * RANK },
                script,
                variations.collect(),
            );
            (one.trial.call, one.trial.speculative) = (read.name(), !is_sure);
            trials.extend((!paths.is_empty()).then_some(one));
        };

        let lists = all
            .iter()
            .filter(|(_, it)| it.as_array().is_some_and(|items| !items.iter().all_equal()));
        let siblings = focus.operations_of(operation.service());
        let (sets, others): (Vec<_>, _) = lists
            .map(|(path, _)| path)
            .partition(|path| is_unordered(operation, &siblings, path));
        add("reordered", ("reorder", "at", "stable"), true, sets);
        add("reordered", ("reorder", "at", "stable"), false, others);

        let documents = all
            .iter()
            .filter_map(|(path, it)| Some((path, variant::is_policy(&variant::document(it)?))));
        for is_policy in [true, false] {
            let paths = documents
                .clone()
                .filter(|(_, own)| *own == is_policy)
                .map(|(path, _)| path)
                .collect();
            add("respelt", ("respell", "at", "stable"), is_policy, paths);
        }

        // A member that is left out takes those inside it along, so each depth has a trial of its own.
        let optional = all
            .iter()
            .filter(|(path, value)| may_be_absent(focus, read, path, value))
            .map(|(path, _)| path);
        for (_, paths) in optional
            .into_group_map_by(|path| path.len())
            .into_iter()
            .sorted()
        {
            add("left-out", ("edit", "remove", "clean"), true, paths);
        }

        if may_be_paged(read, answer) {
            let keys = json!({ "steps": ["apply", { "plan": { "faults": [merged(&[&rule("page")])], "expect": "stable" } }], "settle": false });
            let mut one = focus.trial(
                TrialKind::Answer,
                &format!("{}/empty-page", operation_name(&read.name())),
                RANK,
                keys,
            );
            one.trial.call = read.name();
            trials.push(one);
        }
    }
    trials
}

/// Whether a key can be a part of a dotted path.
fn is_plain(key: &str) -> bool {
    key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Tags, the results of a listing, and what is added one item at a time come in no particular order.
fn is_unordered(read: &Operation, siblings: &[Operation], path: &[&str]) -> bool {
    let name = path.last().copied().unwrap_or_default();
    let item = stem(name.trim_end_matches("List").trim_end_matches("Set"));
    let adds_it = |other: &Operation| {
        let (verb, noun) = verb_and_noun(other.name());
        let added = noun
            .split_once("To")
            .or(noun.split_once("With"))
            .map_or(noun, |(added, _)| added);
        ADDING_VERBS.contains(&verb) && stem(added) == item
    };
    item == "tag"
        || read
            .paging()
            .is_some_and(|paging| path.len() == 1 && paging.results.iter().any(|it| it == name))
        || siblings.iter().any(adds_it)
}

/// Models mark nearly every member optional, ids too. So only a setting that was never made is taken to be.
fn may_be_absent(focus: &Focus<'_>, read: &TracedCall, path: &[&str], value: &Value) -> bool {
    let (operation, writes, name) = (
        &read.seen.call.operation,
        focus.writes(),
        path.last().copied().unwrap_or_default(),
    );
    let sent = writes
        .iter()
        .flat_map(|write| members(write.params()))
        .collect_vec();
    let was_sent = sent
        .iter()
        .any(|(own, _)| own.last().is_some_and(|own| stem(own) == stem(name)));
    let holds_sent = leaves(value).iter().any(|text| {
        sent.iter().any(|(_, own)| own == text) || leaves(read.params()).contains(text)
    });
    let is_setting = writes.iter().any(|it| {
        it.seen
            .call
            .operation
            .check_path(Direction::Input, &[name])
            .is_ok()
    });
    let edit = Edit {
        set: Vec::new(),
        remove: vec![path.iter().map(|it| it.to_string()).collect()],
    };
    let is_optional =
        |answer: &Value| operation.misfits(&edit.apply(answer)) == operation.misfits(answer);
    is_setting && !was_sent && !holds_sent && read.seen.output().is_some_and(is_optional)
}

/// A read that names the very objects that it wants gets them in one page.
fn may_be_paged(read: &TracedCall, answer: &Value) -> bool {
    let operation = &read.seen.call.operation;
    let has_results = |name: &String| {
        answer[name]
            .as_array()
            .is_some_and(|items| !items.is_empty())
    };
    let params = || read.params().as_object().into_iter().flatten();
    let is_search = |name: &String| name.contains("Filter") || name.contains("Prefix");
    let names_objects = params().any(|(name, value)| value.is_array() && !is_search(name));
    (operation.verb_and_noun().0 == "List" || params().any(|(name, _)| is_search(name)))
        && !names_objects
        && operation
            .paging()
            .is_some_and(|it| it.results.iter().any(has_results))
}
