//! Judges an out-of-band change that altered no attribute which the catalog maps.
//!
//! A plan with changes does not show that such a drift was noticed, since something else may account for them. So
//! the evidence is each object's digest, and the writes that came after the drift.

use itertools::Itertools;
use serde_json::Value;

use super::timeline::{Observed, StackEntry, Step, Timeline};
use super::update::sighting;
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
    /// What could have undone the change could as well have been for another.
    Entangled,
}

impl<'a> UnmappedDrift<'_, 'a> {
    pub fn fate(&self) -> Fate<'a> {
        let rivals = self.rivals();
        let since = &self.timeline.steps[self.step.id + 1..=self.judged_at.id];
        let calls = since.iter().flat_map(|step| step.calls.iter().copied());
        let writes = calls
            .filter(|call| call.changed_cloud() && call.may_share_objects(self.call))
            .collect_vec();
        let changed = self.changed_resource();
        let is_planned = |held: StackEntry<'_>| {
            self.judged_at
                .plan()
                .unwrap_or_default()
                .iter()
                .any(|change| change.address == held.entry.address)
        };
        // With nothing else to account for it, a change in the resource's own plan shows that the drift was noticed.
        if rivals.is_empty() && changed.or(self.named()).is_some_and(is_planned) {
            return Fate::Undone;
        }
        let altered = self.altered_objects();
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

    /// The other out-of-band calls that no apply had dealt with before the step that is judged.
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

    fn named(&self) -> Option<StackEntry<'a>> {
        self.step
            .before
            .entries()
            .find(|held| self.call.names_entry(held.entry))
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
            .flat_map(|held| &held.entry.claims);
        claims
            .map(|claim| &claim.object)
            .filter(|object| self.has_altered(object))
            .collect()
    }

    /// The resource that the call changed, if anything shows that it did.
    fn changed_resource(&self) -> Option<StackEntry<'a>> {
        let named = self.named()?;
        if is_read_back(self.timeline, self.call, self.judged_at) {
            return Some(named);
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
        if named.entry.claims.is_empty() {
            return Some(named);
        }
        // Resources often share a name, so the first one that the call names need not be the one that it changed.
        let mut all_named = self
            .step
            .before
            .entries()
            .filter(|held| self.call.names_entry(held.entry));
        all_named.find(|held| {
            held.entry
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

/// Whether a read of the provider's gave it a value that only the out-of-band call had set, or lacked one that it cleared.
fn is_read_back(timeline: &Timeline<'_>, change: &CallRecord, plan: &Step<'_>) -> bool {
    let earlier = timeline
        .steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| call.id < change.id);
    let is_in = |call: &CallRecord, path: &[String], value: &Value| {
        call.answer()
            .into_iter()
            .chain([&call.params])
            .any(|body| sighting(path, value, body) == Sighting::Named)
    };
    wire::scalars(&change.params).iter().any(|scalar| {
        let (path, value) = (&[scalar.name().to_owned()], scalar.value);
        let has_any = |call: &CallRecord| {
            call.answer().is_some_and(|answer| {
                wire::scalars(answer)
                    .iter()
                    .any(|held| held.name() == scalar.name() && held.value != "")
            })
        };
        if value == "" {
            earlier.clone().copied().any(has_any)
                && !plan.calls.is_empty()
                && !plan.calls.iter().copied().any(has_any)
        } else {
            !earlier.clone().any(|call| is_in(call, path, value))
                && plan.calls.iter().any(|call| is_in(call, path, value))
        }
    })
}
