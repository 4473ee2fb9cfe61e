//! An update that is compared with a fresh apply: what it was to change, and which calls it made.
//!
//! A `Difference` is one scalar that a plan would change: `path` leads to it, `before` is its value in state, and
//! `after` is its planned value.

use itertools::Itertools;
use serde_json::Value;

use super::timeline::{Step, Timeline};
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Change, ChangeKind, Difference, Event, Secrets};
use crate::model::{Action, canonical, variant};
use crate::support::{leaves, shortened};
use crate::vocabulary::Verb;

/// A value in a message is cut to this length.
const LONGEST_VALUE: usize = 80;
/// State never holds a write-only value, so by convention an argument with this ending tells the provider to send it.
const WRITE_ONLY_VERSION: &str = "_wo_version";

/// One resource's update in a step with `compare`.
pub struct Update<'t, 'a> {
    pub timeline: &'t Timeline<'a>,
    pub step: &'t Step<'a>,
    pub address: &'a str,
    /// The values that the update's plan had changing. A JSON text is there both whole and key by key.
    pub differences: Vec<Difference>,
    /// The values that the edit changed and the plan did not, as a fresh apply shows. They are in `differences` too.
    pub unplanned: Vec<Difference>,
    /// The steps of the fresh apply, if one was made.
    pub fresh: Vec<&'t Step<'a>>,
    /// The harness's reading of the cloud after the update.
    pub reading: Option<&'t Step<'a>>,
}

/// Each resource's update in each step with `compare`. Steps that had a fault, or ran inside a `parallel`, are left
/// out.
pub(super) fn all<'t, 'a>(timeline: &'t Timeline<'a>) -> Vec<Update<'t, 'a>> {
    let mut updates = Vec::new();
    for step in timeline.judged() {
        if !step.info.compared || step.was_faulted() || step.is_concurrent() {
            continue;
        }
        // The harness plans just before such an update, to learn its differences.
        let plan = timeline.steps[..step.id]
            .last()
            .and_then(Step::plan)
            .unwrap_or_default();
        let added = timeline.steps_added_to(step);
        let events = added.iter().flat_map(|added| &added.events);
        let unplanned = events
            .filter_map(|event| match event {
                Event::EditNotPlanned(change) => Some(change),
                _ => None,
            })
            .collect_vec();
        let planned = plan
            .iter()
            .filter(|change| change.kind == ChangeKind::Update)
            .collect_vec();
        let addresses = planned
            .iter()
            .chain(&unplanned)
            .map(|change| &change.address);
        for address in addresses.unique() {
            let differences_in = |changes: &[&Change]| {
                let own = changes.iter().filter(|change| change.address == *address);
                own.flat_map(|change| known_differences(change))
                    .collect_vec()
            };
            updates.push(Update {
                timeline,
                step,
                address,
                differences: [differences_in(&planned), differences_in(&unplanned)].concat(),
                unplanned: differences_in(&unplanned),
                fresh: added.iter().filter(|added| added.info.fresh).collect(),
                reading: timeline.reading_after_update(step),
            });
        }
    }
    updates
}

/// The differences of a change whose new value is known before the apply, and is more than a new spelling of the old.
/// `tags_all` holds `tags` and the provider's default tags, so a difference in it counts as one in `tags`.
fn known_differences(change: &Change) -> Vec<Difference> {
    let mut known = Vec::new();
    for difference in change
        .differences
        .iter()
        .filter(|difference| !difference.is_unknown)
    {
        let mut difference = difference.clone();
        if difference.path[0] == "tags_all" {
            difference.path[0] = "tags".into();
        }
        known.extend(differences_within_document(&difference));
        known.push(difference);
    }
    known.retain(|difference| canonical(&difference.before) != canonical(&difference.after));
    known
        .into_iter()
        .unique_by(|difference| difference.path.clone())
        .collect()
}

/// The scalars that differ between the old and the new JSON text of `whole`, each with a path that continues the path
/// of `whole`. Empty unless both values are JSON texts.
fn differences_within_document(whole: &Difference) -> Vec<Difference> {
    let (Some(before), Some(after)) = (
        variant::document(&whole.before),
        variant::document(&whole.after),
    ) else {
        return Vec::new();
    };
    // The empty name is a placeholder, which the loop replaces with the real path. `Null` marks no value as unknown.
    let mut inner = Difference::between("", &before, &after, &Value::Null);
    for difference in &mut inner {
        difference.path = [&whole.path, &difference.path[1..]].concat();
    }
    inner
}

/// A path without its indexes, which differ from program to program.
pub(super) fn name_of(path: &[String]) -> String {
    path.iter().filter(|key| !wire::is_index(key)).join(".")
}

/// A dotted path without its indexes.
pub(super) fn without_indexes(path: &str) -> String {
    path.split('.').filter(|key| !wire::is_index(key)).join(".")
}

/// A value as a message quotes it.
pub(super) fn shown(value: &Value) -> String {
    shortened(&value.to_string(), LONGEST_VALUE)
}

impl<'a> Update<'_, 'a> {
    /// The writes of the update, whether or not the cloud took them.
    pub fn writes(&self) -> Vec<&'a CallRecord> {
        self.writes_in(self.step)
    }

    /// The writes with which the fresh apply made the same resource.
    pub fn fresh_writes(&self) -> Vec<&'a CallRecord> {
        self.fresh
            .iter()
            .flat_map(|step| self.writes_in(step))
            .collect()
    }

    /// The writes that this resource made, or may have made, while `step` created or updated it.
    fn writes_in(&self, step: &Step<'a>) -> Vec<&'a CallRecord> {
        let Some(work) = step.work_on(Some(self.address)) else {
            return Vec::new();
        };
        step.calls_during(work)
            .into_iter()
            .filter(|call| call.write)
            .collect()
    }

    /// Finds a `Put` of the update that still sends a value which the program has dropped. A `Put` replaces the whole
    /// object, so the cloud then keeps the value.
    pub fn resends(&self, difference: &Difference) -> Option<&'a CallRecord> {
        if !difference.after.is_null() {
            return None;
        }
        self.writes().into_iter().find(|write| {
            Verb::of_operation(write.operation()) == Verb::Put
                && wire::sighting(&difference.path, &difference.before, &write.params)
                    == Sighting::Named
        })
    }

    /// Whether the plan lacked this change, which the edit asked for.
    pub fn is_unplanned(&self, difference: &Difference) -> bool {
        self.unplanned
            .iter()
            .any(|other| other.path == difference.path)
    }

    /// Whether `difference` raises the version of a write-only argument, and the update sent none of the secrets that
    /// only the edited program has. A fresh apply shows which those are.
    pub fn withholds_new_secret(&self, difference: &Difference) -> bool {
        if !difference
            .path
            .last()
            .is_some_and(|name| name.ends_with(WRITE_ONLY_VERSION))
        {
            return false;
        }
        let secrets_in = |calls: &[&'a CallRecord]| {
            let texts = calls.iter().flat_map(|call| leaves(&call.params));
            texts
                .filter(|text| Secrets::is_stand_in(text))
                .collect_vec()
        };
        let earlier = self.timeline.steps[..self.step.id].iter();
        let old_secrets = secrets_in(&earlier.flat_map(|step| step.calls.clone()).collect_vec());
        let mut new_secrets = secrets_in(&self.fresh_writes());
        new_secrets.retain(|secret| !old_secrets.contains(secret));
        let sent = secrets_in(&self.writes());
        !new_secrets.is_empty() && new_secrets.iter().all(|secret| !sent.contains(secret))
    }

    /// The member for whose lack the provider's own SDK refused to send a request of this update.
    pub fn missing_in_request(&self) -> Option<&'a str> {
        let mut errors = self.step.errors_of(self.address);
        errors.find_map(|error| error.facts.missing_in_request.as_deref())
    }

    /// Whether the plan after the fresh apply also has a change to this attribute.
    pub fn is_unstable_afresh(&self, attribute: &String) -> bool {
        let plans = self.fresh.iter().filter(|step| step.is(Action::Plan));
        let mut changes = plans.filter_map(|plan| plan.change_of(self.address));
        changes.any(|change| change.attributes.contains(attribute))
    }
}
