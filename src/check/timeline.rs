//! A history arranged by step, with state and cloud as they stood after each.

use std::collections::BTreeMap;

use crate::history::{
    Action, CallRecord, Claim, CloudAnswer, Event, Exit, Expect, History, ObjectId, Outcome, Phase, Presence,
    Seconds, Sighting, Snapshot, StateEntry, StepId, StepInfo, Work, leaves,
};

pub(super) struct Timeline<'a> {
    pub history: &'a History,
    /// Indexed by step id.
    pub steps: Vec<Step<'a>>,
}

pub(super) struct Step<'a> {
    pub id: StepId,
    pub info: &'a StepInfo,
    /// No earlier step has tried to apply this stack.
    pub is_first: bool,
    pub ended: Seconds,
    pub events: Vec<&'a Event>,
    pub calls: Vec<&'a CallRecord>,
    pub outcome: Option<&'a Outcome>,
    pub before: World<'a>,
    pub after: World<'a>,
    /// Whether the cloud was read in this step, rather than carried over.
    pub observed: bool,
    pub refreshed: Option<&'a Snapshot>,
}

#[derive(Clone, Default)]
pub(super) struct World<'a> {
    pub states: BTreeMap<&'a str, &'a Snapshot>,
    pub cloud: &'a [Sighting],
}

/// A resource in some stack's state.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub stack: &'a str,
    pub entry: &'a StateEntry,
}

impl<'a> Timeline<'a> {
    pub fn new(history: &'a History) -> Self {
        let mut steps: Vec<Step<'a>> = Vec::new();
        for entry in &history.entries {
            if let Event::StepStarted(info) = &entry.event {
                let world = steps.last().map(|step| step.after.clone()).unwrap_or_default();
                steps.push(Step {
                    id: steps.len(),
                    info,
                    is_first: !steps
                        .iter()
                        .any(|step| step.is(Action::Apply) && step.info.stack == info.stack),
                    ended: entry.at,
                    events: Vec::new(),
                    calls: Vec::new(),
                    outcome: None,
                    before: world.clone(),
                    after: world,
                    observed: false,
                    refreshed: None,
                });
            } else if let Some(step) = entry.step.and_then(|id| steps.get_mut(id)) {
                step.take(entry.at, &entry.event);
            }
        }
        steps.iter_mut().for_each(|step| step.calls.sort_by_key(|call| call.id));
        Self { history, steps }
    }

    /// All but the steps of the setup program.
    pub fn judged(&self) -> impl DoubleEndedIterator<Item = &Step<'a>> + Clone {
        self.steps.iter().filter(|step| step.info.phase != Phase::Setup)
    }

    pub fn call(&self, id: u64) -> Option<(&Step<'a>, &'a CallRecord)> {
        self.steps.iter().find_map(|step| Some((step, *step.calls.iter().find(|call| call.id == id)?)))
    }

    /// The step and the call that made an object.
    pub fn origin(&self, sighting: &Sighting) -> Option<(&Step<'a>, &'a CallRecord)> {
        self.call(sighting.origin.as_ref()?.call)
    }

    pub fn events(&self) -> impl Iterator<Item = &'a Event> {
        self.history.entries.iter().map(|entry| &entry.event)
    }
}

impl<'a> Step<'a> {
    fn take(&mut self, at: Seconds, event: &'a Event) {
        self.events.push(event);
        match event {
            Event::CallEnded(call) => self.calls.push(call),
            Event::StepEnded(outcome) => (self.outcome, self.ended) = (Some(outcome), at),
            Event::StateRead(snapshot) => drop(self.after.states.insert(&snapshot.stack, snapshot)),
            Event::StateRefreshed(snapshot) => self.refreshed = Some(snapshot),
            Event::StateUnreadable { stack, .. } => drop(self.after.states.remove(stack.as_str())),
            Event::CloudRead(sightings) => (self.after.cloud, self.observed) = (sightings, true),
            _ => {}
        }
    }

    pub fn is(&self, action: Action) -> bool {
        self.info.action == action && self.info.phase != Phase::Setup
    }

    pub fn runs_engine(&self) -> bool {
        [Action::Apply, Action::Plan, Action::Refresh, Action::Destroy, Action::Import]
            .into_iter()
            .any(|a| self.is(a))
    }

    /// "apply", or "apply with faults off" for one that settles.
    pub fn name(&self) -> String {
        match self.info.phase {
            Phase::Settle => format!("{} with faults off", self.info.action),
            _ => self.info.action.to_string(),
        }
    }

    pub fn succeeded(&self) -> bool {
        self.outcome.is_some_and(Outcome::succeeded)
    }

    pub fn exited(&self, exit: Exit) -> bool {
        self.outcome.is_some_and(|outcome| outcome.exit == exit)
    }

    pub fn panicked(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome.panic.is_some())
    }

    pub fn faulted_calls(&self) -> impl DoubleEndedIterator<Item = &'a CallRecord> {
        self.calls.iter().copied().filter(|call| call.fault.is_some())
    }

    pub fn was_faulted(&self) -> bool {
        self.faulted_calls().next().is_some()
    }

    pub fn was_signalled(&self) -> bool {
        self.faulted_calls().any(|call| call.fault.as_ref().is_some_and(|fired| fired.signal.is_some()))
    }

    pub fn changed_cloud(&self) -> bool {
        self.calls.iter().any(|call| call.changed_cloud())
    }

    pub fn work(&self) -> &'a [Work] {
        self.outcome.map_or(&[], |outcome| &outcome.work)
    }

    /// A whole plan, made with no fault in the way: one that can be held to the rules.
    pub fn plain_plan(&self) -> Option<&'a [crate::history::Change]> {
        let plans = self.is(Action::Plan) || self.is(Action::Apply) && self.info.saved_plan.is_none();
        self.outcome?.plan.as_deref().filter(|_| plans && !self.info.targeted && !self.was_faulted())
    }

    /// The program failed the first time that it was tried, with no fault, and the suite did not say so.
    pub fn is_false_start(&self) -> bool {
        let allowed = self.info.expect.is_failure()
            || self.info.expect == Expect::Any && self.info.expect_place.is_some();
        (self.is(Action::Apply) || self.is(Action::Plan))
            && self.is_first
            && self.exited(Exit::Failed)
            && !(allowed || self.was_faulted() || self.panicked())
    }

    /// How the sandbox fell short in this step, if it did.
    pub fn sandbox_gap(&self) -> Option<String> {
        let unsupported = self.calls.iter().find_map(|call| match &call.cloud {
            CloudAnswer::Unsupported { reason } => {
                Some(format!("the emulator cannot do {}: {reason}", call.call))
            }
            _ => None,
        });
        let refused = self.events.iter().find_map(|event| match event {
            Event::HostRefused { host } if !self.succeeded() => {
                Some(format!("{host} is outside the sandbox"))
            }
            _ => None,
        });
        unsupported.or(refused)
    }

    /// The first error, for a message.
    pub fn error(&self) -> &'a str {
        self.outcome
            .and_then(|outcome| outcome.errors.first())
            .map_or("no error was printed", |error| &error.message)
    }
}

impl<'a> World<'a> {
    pub fn entries(&self) -> impl Iterator<Item = Held<'a>> + use<'a, '_> {
        let states = self.states.values().copied();
        states.flat_map(|state| state.entries.iter().map(|entry| Held { stack: &state.stack, entry }))
    }

    pub fn entry(&self, stack: &str, address: &str) -> Option<&'a StateEntry> {
        self.states.get(stack)?.entries.iter().find(|entry| entry.address == address)
    }

    /// The entries that claim an object, with their claims.
    pub fn claims(&self, object: &ObjectId) -> impl Iterator<Item = (Held<'a>, &'a Claim)> {
        self.entries()
            .filter_map(move |held| Some((held, held.entry.claims.iter().find(|c| c.object == *object)?)))
    }

    pub fn owner(&self, object: &ObjectId) -> Option<Held<'a>> {
        self.claims(object).find(|(_, claim)| claim.owns).map(|(held, _)| held)
    }

    /// The owner, or else an entry that lists the object.
    pub fn holder(&self, object: &ObjectId) -> Option<Held<'a>> {
        self.owner(object).or_else(|| self.claims(object).next().map(|(held, _)| held))
    }

    pub fn sighting(&self, object: &ObjectId) -> Option<&'a Sighting> {
        self.cloud.iter().find(|sighting| sighting.object == *object)
    }

    pub fn presence(&self, object: &ObjectId) -> Option<&'a Presence> {
        self.sighting(object).map(|sighting| &sighting.presence)
    }

    pub fn present(&self) -> impl Iterator<Item = &'a Sighting> + use<'a> {
        self.cloud.iter().filter(|sighting| matches!(sighting.presence, Presence::Present(_)))
    }
}

/// Whether every part of the object's key is among the call's parameters.
pub(super) fn names_object(call: &CallRecord, object: &ObjectId) -> bool {
    let params = leaves(&call.params);
    object.key.iter().all(|part| params.contains(&part.as_str()))
}

/// Whether a call names a resource: by an object that it owns, by its id, or by an ARN that ends in its id.
pub(super) fn names_entry(call: &CallRecord, entry: &StateEntry) -> bool {
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']))
    };
    let by_id = |id: &str| {
        !id.is_empty() && leaves(&call.params).iter().any(|text| ends_with(text, id) || ends_with(id, text))
    };
    if entry.claims.is_empty() {
        return entry.id.as_deref().is_some_and(by_id);
    }
    entry.claims.iter().any(|claim| claim.owns && names_object(call, &claim.object))
}

/// Whether `text` holds `word` with no more of a name on either side.
pub(super) fn has_word(text: &str, word: &str) -> bool {
    let inside = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    !word.is_empty()
        && text
            .match_indices(word)
            .any(|(at, _)| !text[..at].ends_with(inside) && !text[at + word.len()..].starts_with(inside))
}
