//! What an update was to change, and what the wire shows that it did about that.

use itertools::Itertools;
use serde_json::Value;

use super::circumstances::role;
use super::finding::Blame;
use super::timeline::{Step, Timeline};
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, ChangeKind, Difference};
use crate::model::canonical;
use crate::model::{Action, variant};
use crate::support::{plain_text, shortened};
use crate::vocabulary::Role;
use crate::vocabulary::verb_and_noun;

const LONGEST_VALUE: usize = 80;

/// One resource's update in a step with `compare`.
pub(super) struct Update<'t, 'a> {
    pub step: &'t Step<'a>,
    pub address: &'a str,
    /// What its plan had changing. A JSON text is also there key by key.
    pub differences: Vec<Difference>,
    /// The steps of the fresh apply, if one was made.
    pub fresh: Vec<&'t Step<'a>>,
    /// The harness's reading of the cloud after the update.
    pub reading: Option<&'t Step<'a>>,
}

pub(super) fn all<'t, 'a>(timeline: &'t Timeline<'a>) -> Vec<Update<'t, 'a>> {
    let mut updates = Vec::new();
    for step in timeline
        .judged()
        .filter(|step| step.info.compared && !step.was_faulted() && !step.is_concurrent())
    {
        let later = timeline.steps[step.id + 1..]
            .iter()
            .take_while(|it| it.info.place == step.info.place);
        let (fresh, own): (Vec<_>, Vec<_>) = later.partition(|it| it.info.fresh);
        let reading = own.into_iter().find(|it| it.is(Action::Compare));
        let plan = timeline.steps[..step.id]
            .last()
            .and_then(Step::plan)
            .unwrap_or_default();
        for change in plan
            .iter()
            .filter(|change| change.kind == ChangeKind::Update)
        {
            let known = change
                .differences
                .iter()
                .filter(|it| !it.is_unknown && !it.path[0].ends_with("_all"));
            let differences = known
                .flat_map(with_keys)
                .filter(|it| canonical(&it.before) != canonical(&it.after))
                .collect();
            updates.push(Update {
                step,
                address: &change.address,
                differences,
                fresh: fresh.clone(),
                reading,
            });
        }
    }
    updates
}

fn with_keys(whole: &Difference) -> Vec<Difference> {
    let documents = variant::document(&whole.before).zip(variant::document(&whole.after));
    let inner =
        documents.map(|(before, after)| Difference::between("", &before, &after, &Value::Null));
    let inner = inner.into_iter().flatten().map(|it| Difference {
        path: [&whole.path, &it.path[1..]].concat(),
        ..it
    });
    inner.chain([whole.clone()]).collect()
}

/// A path without its indexes, which differ from program to program.
pub(super) fn name_of(path: &[String]) -> String {
    path.iter()
        .filter(|key| key.parse::<usize>().is_err())
        .join(".")
}

pub(super) fn shown(value: &Value) -> String {
    shortened(&value.to_string(), LONGEST_VALUE)
}

/// How plainly a message has a value. An empty one cannot be seen.
pub(super) fn sighting(path: &[String], value: &Value, message: &Value) -> Sighting {
    if canonical(value).is_null() {
        Sighting::None
    } else {
        wire::look_for(path, value, message)
    }
}

impl<'a> Update<'_, 'a> {
    fn calls_in(&self, step: &Step<'a>) -> Vec<&'a CallRecord> {
        let work = step.work_on(Some(self.address));
        step.calls
            .iter()
            .copied()
            .filter(|call| call.write && work.is_some_and(|it| it.spans(call.started)))
            .collect()
    }

    /// The writes of the update, whether or not the cloud took them.
    pub fn writes(&self) -> Vec<&'a CallRecord> {
        self.calls_in(self.step)
    }

    pub fn fresh_writes(&self) -> Vec<&'a CallRecord> {
        self.fresh
            .iter()
            .flat_map(|step| self.calls_in(step))
            .collect()
    }

    /// The write that sets the whole object and still has a value that the program has dropped.
    pub fn resends(
        &self,
        Difference {
            path,
            before,
            after,
            ..
        }: &Difference,
    ) -> Option<&'a CallRecord> {
        self.writes()
            .into_iter()
            .filter(|_| after.is_null())
            .find(|call| {
                verb_and_noun(call.operation()).0 == "Put"
                    && sighting(path, before, &call.params) == Sighting::Named
            })
    }

    /// Who is to blame if the cloud did not follow this difference.
    pub fn blame(
        &self,
        difference @ Difference {
            path,
            before,
            after,
            ..
        }: &Difference,
    ) -> (Blame, String) {
        let (name, writes) = (name_of(path), self.writes());
        if let Some(write) = self.resends(difference) {
            return (
                Blame::Provider,
                format!("{} sent {name} as {} again", write.call, shown(before)),
            );
        }
        if self.is_unstable_afresh(&path[0]) && self.step.is_emulated {
            return (
                Blame::Sandbox,
                format!("on the emulator, not even a fresh apply settles {name}"),
            );
        }
        // A provider may count on the cloud to return every block, and an emulator may return none until it is set.
        if writes.is_empty()
            && self.step.is_emulated
            && before.is_null()
            && path.iter().any(|key| key.parse::<usize>().is_ok())
        {
            return (
                Blame::Unknown,
                format!(
                    "its update of {name} made no write, but the emulator had not returned that block"
                ),
            );
        }
        if writes.is_empty() {
            return (
                Blame::Provider,
                format!("its update of {name} made no write, and said that it had succeeded"),
            );
        }
        let whole = self
            .differences
            .iter()
            .filter(|it| path.starts_with(&it.path) && !it.after.is_null());
        let carries = |call: &&&CallRecord| {
            whole
                .clone()
                .any(|it| wire::look_for(&it.path, &it.after, &call.params) != Sighting::None)
                || wire::mentions(&path[..own_key(path, difference)], &call.params)
                || !after.is_null() && wire::holds(&plain_text(after), &call.params)
                || role(call) == Role::Delete && after.is_null()
        };
        if let Some(write) = writes.iter().find(carries) {
            let blame = if self.step.is_emulated {
                Blame::Sandbox
            } else {
                Blame::Unknown
            };
            return (
                blame,
                format!(
                    "{} asked for the change of {name}, and the cloud did not follow it",
                    write.call
                ),
            );
        }
        let calls = writes.iter().map(|call| &call.call).unique().join(", ");
        let create = self
            .fresh_writes()
            .into_iter()
            .find(|it| sighting(path, after, &it.params) == Sighting::Named);
        if let Some(create) = create {
            let sent = format!("{} sends {name} as {}", create.call, shown(after));
            return (
                Blame::Provider,
                format!("in a fresh apply {sent}, and the update's {calls} did not"),
            );
        }
        match self.dropped_key(difference) {
            Some(key) => (
                Blame::Provider,
                format!("{calls} did not name the key `{key}`, and nothing else removed it"),
            ),
            None if !self.step.is_emulated => (
                Blame::Provider,
                format!("{calls} left {name} out, and the real server did not change it"),
            ),
            None if self.is_modelled() => (
                Blame::Sandbox,
                format!("{calls} left {name} out, and the sandbox only guesses that this keeps it"),
            ),
            None => (
                Blame::Unknown,
                format!(
                    "{calls} left {name} out, and only the real cloud can say whether that clears it"
                ),
            ),
        }
    }

    fn is_unstable_afresh(&self, attribute: &String) -> bool {
        let mut changes = self
            .fresh
            .iter()
            .filter(|step| step.is(Action::Plan))
            .filter_map(|step| step.plan())
            .flatten();
        changes
            .any(|change| change.address == self.address && change.attributes.contains(attribute))
    }

    /// Whether the update came from the API's model, which has no rule for what is left out.
    fn is_modelled(&self) -> bool {
        self.writes().into_iter().any(CallRecord::was_served)
    }

    /// The key of a map or of a JSON text that the program has dropped, if the emulator's own code kept it.
    fn dropped_key<'d>(
        &self,
        difference @ Difference { path, after, .. }: &'d Difference,
    ) -> Option<&'d String> {
        let is_key = after.is_null() && path.len() > 1 && path[1].parse::<usize>().is_err();
        (is_key && !self.is_modelled()).then(|| &path[own_key(path, difference) - 1])
    }
}

/// How much of a path names what changed. Of a key that is dropped, all that is inside goes with it.
fn own_key(path: &[String], difference: &Difference) -> usize {
    let is_key =
        difference.after.is_null() && path.get(1).is_some_and(|key| key.parse::<usize>().is_err());
    if is_key { 2 } else { path.len() }
}
