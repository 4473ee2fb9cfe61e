//! The `answer` trials: each read of a refresh gets another response that its API allows.
//!
//! The *focus* is the resource that the trials are planned for. A change is *speculative* if nothing shows that the
//! real API would make it. A *selection* is the set of members that one trial changes. A name's *stem* is the form in
//! which names are compared, without case or plural ending. A trial of lower *rank* runs earlier.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

use super::fillings;
use super::focus::Focus;
use crate::api::{Direction, Operation};
use crate::explore::batch::{Read, ResponseChange, Script, Variation};
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::explore::scenario::Scenario;
use crate::history::TrialKind;
use crate::model::{Edit, variant};
use crate::run::TracedCall;
use crate::support::{leaves, members};
use crate::vocabulary::{operation_name, stem, verb_and_noun};

const RANK: u32 = rank::FAIR;
const SPECULATIVE_RANK: u32 = rank::LEAST;
/// The verbs of operations that add one item to a collection. An API that has such an operation keeps the items as a
/// set, in no order that a caller chose.
const ADDING_VERBS: [&str; 6] = ["Add", "Attach", "Associate", "Authorize", "Register", "Tag"];

/// A member of a response, with its path.
type Member<'a> = (Vec<&'a str>, &'a Value);

/// The members of a response that one trial changes, all in the same way.
struct Selection {
    change: ResponseChange,
    /// Nothing shows that the API may vary its response in this way.
    is_speculative: bool,
    /// The members' dotted paths, each with the value that it is given, if any.
    members: Vec<(String, Value)>,
}

impl Selection {
    fn new(change: ResponseChange, is_speculative: bool) -> Self {
        Self {
            change,
            is_speculative,
            members: Vec::new(),
        }
    }

    fn add(&mut self, path: &[&str]) {
        self.members.push((path.join("."), Value::Null));
    }
}

/// Plans the trials that vary the response to each read of a refresh: lists are reordered, JSON documents are
/// reformatted, optional members are left out or filled in, choices come in capitals, and a read with pages starts with an empty page.
pub(super) fn trials(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    // A member's path goes into a suite as dotted text, so each of its keys must be a simple word and no secret.
    let can_be_written = |key: &&str| is_plain(key) && !focus.runs.0.is_secret(key);
    let mut trials = Vec::new();
    for call in focus.reads() {
        let Some(response) = call.seen.output() else {
            continue;
        };
        let read = Read {
            call: call.name(),
            filter: focus.runs.filter(call),
        };
        let mut members = members(response);
        members.retain(|(path, _)| path.iter().all(can_be_written));

        let mut selections = lists_to_reorder(focus, &call.seen.call.operation, &members);
        selections.extend(documents_to_respell(&members));
        selections.extend(members_to_leave_out(focus, call, &members));
        selections.extend(members_to_set(focus, call, &members));
        for selection in selections {
            if !selection.members.is_empty() {
                trials.push(batch_trial(focus, &read, selection));
            }
        }
        if has_page_of_results(call, response) {
            let what = format!("{}/empty-page", operation_name(&read.call));
            let is_speculative = names_its_object(focus, call);
            trials.push(focus.trial(
                &what,
                rank(is_speculative),
                Scenario::EmptyPage {
                    read,
                    is_speculative,
                },
            ));
        }
    }
    trials
}

fn rank(is_speculative: bool) -> u32 {
    if is_speculative {
        SPECULATIVE_RANK
    } else {
        RANK
    }
}

/// Selects the members that a trial gives a value: settings that the cloud is documented to fill in, other settings that
/// it may fill in, and choices in capitals. Any of the three selections may be empty.
fn members_to_set(focus: &Focus<'_>, read: &TracedCall, members: &[Member<'_>]) -> [Selection; 3] {
    let (documented, others) = fillings::of(focus, read);
    let recased = fillings::in_capitals(&read.seen.call.operation, members);
    [
        (ResponseChange::FilledIn, false, documented),
        (ResponseChange::FilledIn, true, others),
        (ResponseChange::Recased, true, recased),
    ]
    .map(|(change, is_speculative, members)| Selection {
        change,
        is_speculative,
        members,
    })
}

/// Plans one trial that changes all the selected members of the response to `read`.
fn batch_trial(focus: &Focus<'_>, read: &Read, selection: Selection) -> PlannedTrial {
    let what = format!("{}/{}", operation_name(&read.call), selection.change);
    let rank = rank(selection.is_speculative);
    let script = Script::Response {
        read: read.clone(),
        change: selection.change,
        is_speculative: selection.is_speculative,
    };
    let members = selection
        .members
        .into_iter()
        .unique_by(|(label, _)| label.clone());
    let variations = members.map(|(label, member_value)| Variation {
        label,
        member_value,
        ..Variation::default()
    });
    focus.batch(TrialKind::Answer, &what, rank, script, variations.collect())
}

/// Selects the lists in a response that are worth reordering, which are those whose items are not all equal. Returns
/// two selections, either of which may be empty: the lists that are known to have no order, and the other lists, whose
/// reordering is speculative.
fn lists_to_reorder(focus: &Focus<'_>, read: &Operation, members: &[Member<'_>]) -> Vec<Selection> {
    let siblings = focus.operations_of(read.service());
    let mut sets = Selection::new(ResponseChange::Reordered, false);
    let mut others = Selection::new(ResponseChange::Reordered, true);
    for (path, value) in members {
        let Some(items) = value.as_array() else {
            continue;
        };
        if items.iter().all_equal() {
            continue;
        }
        if is_unordered(read, &siblings, path) {
            sets.add(path);
        } else {
            others.add(path);
        }
    }
    vec![sets, others]
}

/// Selects the strings in a response that are JSON documents, for a trial to reformat. Returns two selections, either
/// of which may be empty: the policies, which the cloud is known to reformat, and the other documents, whose
/// reformatting is speculative.
fn documents_to_respell(members: &[Member<'_>]) -> Vec<Selection> {
    let mut policies = Selection::new(ResponseChange::Respelt, false);
    let mut others = Selection::new(ResponseChange::Respelt, true);
    for (path, value) in members {
        match variant::document(value) {
            Some(document) if variant::is_policy(&document) => policies.add(path),
            Some(_) => others.add(path),
            None => {}
        }
    }
    vec![policies, others]
}

/// Groups by depth the members that the real API may leave out of a response. Removing a member also removes the
/// members nested in it, so each depth needs its own trial. No model says which members the real API always
/// fills in, so every such trial is speculative.
fn members_to_leave_out(
    focus: &Focus<'_>,
    read: &TracedCall,
    members: &[Member<'_>],
) -> Vec<Selection> {
    let mut by_depth = BTreeMap::new();
    for (path, value) in members {
        if may_be_absent(focus, read, path, value) {
            by_depth
                .entry(path.len())
                .or_insert_with(|| Selection::new(ResponseChange::LeftOut, true))
                .add(path);
        }
    }
    by_depth.into_values().collect()
}

/// Whether a key can be a part of a dotted path.
fn is_plain(key: &str) -> bool {
    key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Whether the list at `path` comes in no particular order. That holds for tags, for the results of a listing, and for
/// a list to which one of `siblings`, the service's operations, adds single items.
fn is_unordered(read: &Operation, siblings: &[Operation], path: &[&str]) -> bool {
    let name = path.last().copied().unwrap_or_default();
    let item = stem(name.trim_end_matches("List").trim_end_matches("Set"));
    if item == "tag" {
        return true;
    }
    if path.len() == 1
        && let Some(paging) = read.paging()
        && paging.results.iter().any(|results| results == name)
    {
        return true;
    }
    siblings.iter().any(|other| adds_item(other, &item))
}

/// Whether an operation adds an item with this stem to a collection, as `AddRoleToInstanceProfile` adds a role.
fn adds_item(operation: &Operation, item: &str) -> bool {
    let (verb, noun) = verb_and_noun(operation.name());
    let added = match noun.split_once("To").or(noun.split_once("With")) {
        Some((added, _)) => added,
        None => noun,
    };
    ADDING_VERBS.contains(&verb) && stem(added) == item
}

/// Whether the real API may leave this member out of its response. Models mark nearly every member optional, ids too,
/// so a member counts as optional only if the resource's writes could have set it and did not. The member must also
/// hold no string that the provider sent, and the model must not require it.
fn may_be_absent(focus: &Focus<'_>, read: &TracedCall, path: &[&str], value: &Value) -> bool {
    let name = path.last().copied().unwrap_or_default();
    let writes = focus.writes();
    let is_setting = writes.iter().any(|write| {
        let operation = &write.seen.call.operation;
        operation.check_path(Direction::Input, &[name]).is_ok()
    });
    if !is_setting {
        return false;
    }

    let sent = writes
        .iter()
        .flat_map(|write| members(write.params()))
        .collect_vec();
    let mut sent_names = sent.iter().filter_map(|(sent_path, _)| sent_path.last());
    // The real API would return a member that a write set, whether under this name or under another.
    if sent_names.any(|sent_name| stem(sent_name) == stem(name)) {
        return false;
    }
    let came_from_provider = |text: &&str| {
        sent.iter().any(|(_, sent_value)| sent_value == text)
            || leaves(read.params()).contains(text)
    };
    if leaves(value).iter().any(came_from_provider) {
        return false;
    }
    is_optional_in_model(read, path)
}

/// Whether the response fits the API's model as well without the member at `path` as with it.
fn is_optional_in_model(read: &TracedCall, path: &[&str]) -> bool {
    let Some(response) = read.seen.output() else {
        return false;
    };
    let removal = Edit {
        set: Vec::new(),
        remove: vec![path.iter().map(|name| name.to_string()).collect()],
    };
    let operation = &read.seen.call.operation;
    operation.misfits(&removal.apply(response)) == operation.misfits(response)
}

/// Whether a read has pages and found something, and so may have had an empty page first.
fn has_page_of_results(read: &TracedCall, response: &Value) -> bool {
    let has_items = |name: &String| {
        response[name]
            .as_array()
            .is_some_and(|items| !items.is_empty())
    };
    read.seen
        .call
        .operation
        .paging()
        .is_some_and(|paging| paging.results.iter().any(has_items))
}

/// Whether a read asks for the very objects that it wants, and so gets them in one page. A listing or a search does not.
fn names_its_object(focus: &Focus<'_>, read: &TracedCall) -> bool {
    let mut is_search = read.seen.call.operation.verb_and_noun().0 == "List";
    for (name, value) in read.params().as_object().into_iter().flatten() {
        if name.contains("Filter") || name.contains("Prefix") {
            is_search = true;
        } else if value.is_array() {
            return true;
        }
    }
    let handles = ["id", "arn", "name"]
        .map(|name| focus.resource.attributes[name].as_str().unwrap_or_default());
    let is_in_handle = |text: &&str| handles.iter().any(|handle| handle.contains(text));
    !is_search && leaves(read.params()).iter().any(is_in_handle)
}
