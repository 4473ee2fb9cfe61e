//! The values that a cloud may put in a response though the provider never sent them.
//!
//! A *setting* is a member of a response that one of the resource's writes could have set. A *filling* is a setting's
//! dotted path with the value that a trial gives it.

use itertools::Itertools;
use serde_json::Value;

use super::focus::Focus;
use crate::api::Operation;
use crate::run::TracedCall;
use crate::support::members;
use crate::vocabulary::stem;

/// The most settings that one trial fills in with made-up values.
const MOST_MADE_UP: usize = 12;

type Filling = (String, Value);

/// Lists the settings that the response to `read` lacks, and that the provider never sent. The first list has those with
/// a documented default, and the second has the others, each with a made-up value.
pub(super) fn of(focus: &Focus<'_>, read: &TracedCall) -> (Vec<Filling>, Vec<Filling>) {
    let writes = focus.writes();
    let (Some(response), Some(create)) = (read.seen.output(), writes.first()) else {
        return (Vec::new(), Vec::new());
    };
    let sent = writes.iter().flat_map(|write| members(write.params()));
    let sent_names = sent
        .map(|(path, _)| stem(path[path.len() - 1]))
        .collect_vec();
    let backend = &focus.scope.harness.shared.backend;

    let mut documented = Vec::new();
    let mut made_up = Vec::new();
    for (path, sample) in read.seen.call.operation.absent_members(response) {
        let name = &path[path.len() - 1];
        let is_setting = writes
            .iter()
            .any(|write| write.seen.call.operation.limits(name).is_some());
        if !is_setting || sent_names.contains(&stem(name)) {
            continue;
        }
        let default = backend.documented_default(&create.seen.call.operation, &path);
        match default
            .filter(|default| std::mem::discriminant(default) == std::mem::discriminant(&sample))
        {
            Some(default) => documented.push((path.join("."), default)),
            None => made_up.push((path.join("."), sample)),
        }
    }
    made_up.truncate(MOST_MADE_UP);
    (documented, made_up)
}

/// Spells in capitals each of a response's `members` that is a choice which the model has only in small letters.
pub(super) fn in_capitals(read: &Operation, members: &[(Vec<&str>, &Value)]) -> Vec<Filling> {
    let mut fillings = Vec::new();
    for (path, value) in members {
        let (Some(text), Some(limits)) = (value.as_str(), read.output_limits(path)) else {
            continue;
        };
        let capitals = text.to_uppercase();
        // A provider waits on a status, and would rightly give up on one that it does not know.
        let is_status = ["state", "status"]
            .iter()
            .any(|word| path.join(".").to_lowercase().contains(word));
        if !is_status
            && limits.choices.iter().any(|choice| choice == text)
            && !limits.choices.contains(&capitals)
        {
            fillings.push((path.join("."), capitals.into()));
        }
    }
    fillings
}
