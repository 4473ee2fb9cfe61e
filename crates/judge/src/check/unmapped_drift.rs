//! Judges an out-of-band change that altered no attribute which the catalog maps.
//!
//! A plan with changes does not show that such a drift was noticed, since something else may account for them. So
//! the evidence is each object's digest, and the writes that came after the drift.
//!
//! A drift's `Fate` says whether it was undone by the step `judged_at`. Its *rivals* are the other out-of-band writes
//! that could explain the same planned change or the same later write.

use itertools::Itertools;

use super::timeline::{Observed, StackEntry, Step, Timeline};
use crate::history::CallRecord;
use crate::history::wire::{self, Sighting};
use crate::model::{Action, ObjectId};
use crate::support::leaves;
use crate::vocabulary::stem;
use crate::vocabulary::verb_and_noun;

pub(super) struct UnmappedDrift<'t, 'a> {
    pub timeline: &'t Timeline<'a>,
    pub step: &'t Step<'a>,
    pub call: &'t CallRecord,
    /// The step by which the change must be gone.
    pub judged_at: &'t Step<'t>,
}

pub(super) enum Fate<'a> {
    Undone,
    /// The change to this resource is real, and is still there.
    Missed(StackEntry<'a>),
    /// Nothing undid the call, and nothing shows that it changed anything.
    Unconfirmed,
    /// The later writes may have undone this change, or may have been for another out-of-band change.
    Entangled,
}

impl<'a> UnmappedDrift<'_, 'a> {
    /// Decides whether the drift was undone, from the plan, the later writes and the readings of the altered objects.
    pub fn fate(&self) -> Fate<'a> {
        let rivals = self.rivals();
        let since = &self.timeline.steps[self.step.id + 1..=self.judged_at.id];
        let calls = since.iter().flat_map(|step| step.calls.iter().copied());
        let writes = calls
            .filter(|call| call.changed_cloud() && call.may_share_objects(self.call))
            .collect_vec();
        let changed = self.changed_resource();
        let is_planned =
            |resource: StackEntry<'_>| self.judged_at.change_of(&resource.entry.address).is_some();
        // With nothing else to account for it, a change in the resource's own plan shows that the drift was noticed.
        if rivals.is_empty() && changed.or(self.named()).is_some_and(is_planned) {
            return Fate::Undone;
        }
        let altered = self.altered_objects();
        // Whether every altered object reads at `judged_at` just as it did in the earlier reading `then`.
        let reads_as_in = |then: &Observed<'_>| {
            let now = &self.judged_at.after;
            !altered.is_empty()
                && altered
                    .iter()
                    .all(|object| now.presence(object) == then.presence(object))
        };
        if writes.is_empty() || reads_as_in(&self.step.after) {
            return changed.map_or(Fate::Unconfirmed, Fate::Missed);
        }
        let is_for_this = |write: &&CallRecord| {
            rivals
                .iter()
                .all(|rival| closeness(rival, write) < closeness(self.call, write))
        };
        if reads_as_in(&self.step.before) || writes.iter().any(is_for_this) {
            Fate::Undone
        } else {
            Fate::Entangled
        }
    }

    /// The other out-of-band writes between the last successful apply and `judged_at`. Any of them could explain a
    /// planned change or a write.
    fn rivals(&self) -> Vec<&'a CallRecord> {
        let earlier = &self.timeline.steps[..self.step.id];
        let applied = earlier
            .iter()
            .rposition(|step| step.is(Action::Apply) && step.succeeded())
            .unwrap_or(0);
        let steps = self.timeline.steps[applied..self.judged_at.id].iter();
        let others = steps.filter(|step| step.is(Action::Cloud) && step.id != self.step.id);
        others
            .flat_map(|step| step.calls.iter().copied())
            .filter(|call| call.changed_cloud())
            .collect()
    }

    /// The first resource in state that the out-of-band call names.
    fn named(&self) -> Option<StackEntry<'a>> {
        self.all_named().next()
    }

    fn all_named(&self) -> impl Iterator<Item = StackEntry<'a>> {
        let resources = self.step.before.entries();
        resources.filter(|resource| self.call.names_entry(resource.entry))
    }

    fn has_altered(&self, object: &ObjectId) -> bool {
        self.step.before.presence(object) != self.step.after.presence(object)
    }

    /// The objects in state that read differently after the call.
    fn altered_objects(&self) -> Vec<&'a ObjectId> {
        let claims = self
            .step
            .before
            .entries()
            .flat_map(|resource| &resource.entry.claims);
        claims
            .map(|claim| &claim.object)
            .filter(|object| self.has_altered(object))
            .collect()
    }

    /// The resource that the out-of-band call changed. `None` if nothing shows that the call changed a resource.
    fn changed_resource(&self) -> Option<StackEntry<'a>> {
        let named = self.named()?;
        let calls = &self.judged_at.calls;
        if is_read_back(self.timeline, self.call, calls) {
            // A call may name a parent too, so the resource whose own reads show the change comes first.
            let reads_it = |resource: &StackEntry<'_>| {
                let mut own_calls = calls.clone();
                own_calls.retain(|call| call.owner() == Some(&resource.entry.address));
                is_read_back(self.timeline, self.call, &own_calls)
            };
            return self.all_named().find(reads_it).or(Some(named));
        }
        // A trial makes its own change up, and the emulator may have ignored it.
        if self
            .timeline
            .history
            .case
            .trial
            .as_ref()
            .is_some_and(|trial| trial.is_made_up)
        {
            return None;
        }
        // No check can read a resource that has no claims, so the call is taken to have changed the resource that it
        // names.
        if named.entry.claims.is_empty() {
            return Some(named);
        }
        // Resources often share a name, so the first one that the call names need not be the one that it changed.
        self.all_named().find(|resource| {
            resource
                .entry
                .claims
                .iter()
                .any(|claim| self.has_altered(&claim.object))
        })
    }
}

/// How well a write fits as the undoing of an out-of-band call. Each field counts for more than those after it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    same_service: bool,
    shared_values: usize,
    same_noun: bool,
    same_operation: bool,
}

/// Scores how likely `write` is to be the undoing of the out-of-band call `drift`.
fn closeness(drift: &CallRecord, write: &CallRecord) -> Closeness {
    let noun = |call: &CallRecord| stem(verb_and_noun(call.operation()).1);
    let written = leaves(&write.params);
    Closeness {
        same_service: drift.may_share_objects(write),
        shared_values: leaves(&drift.params)
            .iter()
            .unique()
            .filter(|value| written.contains(value))
            .count(),
        same_noun: noun(drift) == noun(write),
        same_operation: drift.call == write.call,
    }
}

/// Whether a plan's `calls` show the out-of-band `change`: they have a value that only `change` had set, or they no
/// longer return a value that `change` cleared.
fn is_read_back(timeline: &Timeline<'_>, change: &CallRecord, calls: &[&CallRecord]) -> bool {
    let all_calls = timeline
        .steps
        .iter()
        .flat_map(|step| step.calls.iter().copied());
    let earlier = all_calls.filter(|call| call.id < change.id).collect_vec();
    wire::scalars(&change.params).iter().any(|sent| {
        if sent.value == "" {
            let was_set = earlier.iter().any(|call| returns_some(call, sent.name()));
            let is_still_set = calls.iter().any(|call| returns_some(call, sent.name()));
            return was_set && !calls.is_empty() && !is_still_set;
        }
        !earlier.iter().any(|call| has_value(call, sent))
            && calls.iter().any(|call| has_value(call, sent))
    })
}

/// Whether a call's response has a value that is not empty under this name.
fn returns_some(call: &CallRecord, name: &str) -> bool {
    let returned = call.answer().map(wire::scalars).unwrap_or_default();
    returned
        .iter()
        .any(|scalar| scalar.name() == name && scalar.value != "")
}

/// Whether a call's request or response has the same value under the same name.
fn has_value(call: &CallRecord, wanted: &wire::Scalar<'_>) -> bool {
    let path = [wanted.name().to_owned()];
    let mut messages = call.answer().into_iter().chain([&call.params]);
    messages.any(|message| wire::sighting(&path, wanted.value, message) == Sighting::Named)
}
