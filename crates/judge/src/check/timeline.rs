//! A history arranged by step, with state and cloud as they stood after each.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::history::{
    CallRecord, Change, ChangeKind, Claim, CloudResponse, Diagnostic, Event, Exit, Expect,
    FaultInfo, History, ObjectReading, Outcome, Phase, Presence, Seconds, Snapshot, StateEntry,
    StepId, StepInfo, TrialKind, Work,
};
use crate::model::{Action, ObjectId};
use crate::vocabulary::is_name_in_use;

pub(super) struct Timeline<'a> {
    pub history: &'a History,
    /// Indexed by step id.
    pub steps: Vec<Step<'a>>,
    /// The first step that a failure of the harness cut short or came before.
    pub broken_at: Option<StepId>,
}

pub(super) struct Step<'a> {
    pub id: StepId,
    pub info: &'a StepInfo,
    /// No earlier step has applied this stack. When settling, a step that was expected to fail counts too.
    pub is_first: bool,
    /// The cloud is an emulator, which may be wrong itself.
    pub is_emulated: bool,
    /// Whether the cloud is the emulator or a bare server. Neither has all that a user's own cloud has.
    pub is_local: bool,
    /// A provider that dies has crashed, even if it printed no panic.
    pub death_is_crash: bool,
    pub started: Seconds,
    pub ended: Seconds,
    pub events: Vec<&'a Event>,
    pub calls: Vec<&'a CallRecord>,
    pub outcome: Option<&'a Outcome>,
    pub before: Observed<'a>,
    pub after: Observed<'a>,
    /// Whether the cloud was read in this step, rather than carried over.
    pub observed: bool,
    pub refreshed: Option<&'a Snapshot>,
    /// For a `parallel` and the steps inside it, the ids of those steps. The `parallel`'s own is the next.
    pub group: Range<StepId>,
}

/// A faulted or out-of-band call that led to a finding, with its step.
pub(super) type Trigger<'t, 'a> = (&'t Step<'a>, &'a CallRecord);

/// Every stack's state and the cloud's objects, as they were last read.
#[derive(Clone, Default)]
pub(super) struct Observed<'a> {
    pub states: BTreeMap<&'a str, &'a Snapshot>,
    pub cloud: &'a [ObjectReading],
}

/// A resource in some stack's state.
#[derive(Clone, Copy)]
pub(super) struct StackEntry<'a> {
    pub stack: &'a str,
    pub entry: &'a StateEntry,
}

impl<'a> Timeline<'a> {
    pub fn new(history: &'a History) -> Self {
        let mut steps: Vec<Step<'a>> = Vec::new();
        let mut broken_at = None;
        let death_is_crash = tests_conduct(history);
        for entry in &history.entries {
            if matches!(entry.event, Event::HarnessFailed { .. }) {
                let open = steps.last().filter(|step| step.outcome.is_none());
                broken_at = broken_at.or(Some(open.map_or(steps.len(), |step| step.id)));
            }
            if let Event::StepStarted(info) = &entry.event {
                let observed = steps
                    .last()
                    .map(|step| step.after.clone())
                    .unwrap_or_default();
                let has_tried = |step: &Step<'_>| {
                    step.is(Action::Apply)
                        || info.phase == Phase::Settle && step.info.expect.is_failure()
                };
                steps.push(Step {
                    id: steps.len(),
                    info,
                    is_first: !steps
                        .iter()
                        .any(|step| step.info.stack == info.stack && has_tried(step)),
                    is_emulated: history.case.is_emulated(),
                    is_local: history.case.is_local(),
                    death_is_crash,
                    started: entry.at,
                    ended: entry.at,
                    events: Vec::new(),
                    calls: Vec::new(),
                    outcome: None,
                    before: observed.clone(),
                    after: observed,
                    observed: false,
                    refreshed: None,
                    group: 0..0,
                });
            } else if let Some(step) = entry.step.and_then(|id| steps.get_mut(id)) {
                step.take(entry.at, &entry.event);
            }
        }
        steps
            .iter_mut()
            .for_each(|step| step.calls.sort_by_key(|call| call.id));
        for join in 0..steps.len() {
            if steps[join].is(Action::Parallel) {
                let before = steps[..join]
                    .iter()
                    .rposition(|step| step.info.branch.is_none());
                let first = before.map_or(0, |at| at + 1);
                share_join(&mut steps[first..=join]);
            }
        }
        Self {
            history,
            steps,
            broken_at,
        }
    }

    /// The steps that are judged, which is all but those of the setup program.
    pub fn judged(&self) -> impl DoubleEndedIterator<Item = &Step<'a>> + Clone {
        self.steps
            .iter()
            .filter(|step| step.info.phase != Phase::Setup)
    }

    pub fn call(&self, id: u64) -> Option<(&Step<'a>, &'a CallRecord)> {
        self.steps
            .iter()
            .find_map(|step| Some((step, *step.calls.iter().find(|call| call.id == id)?)))
    }

    /// The step and the call that made an object.
    pub fn origin(&self, reading: &ObjectReading) -> Option<(&Step<'a>, &'a CallRecord)> {
        self.call(reading.origin.as_ref()?.call)
    }

    pub fn urn_of(&self, stack: &str, address: &str) -> Option<String> {
        self.steps
            .iter()
            .filter(|step| step.info.stack == stack)
            .find_map(|step| step.outcome?.urns.get(address).cloned())
    }

    pub fn events(&self) -> impl Iterator<Item = &'a Event> {
        self.history.entries.iter().map(|entry| &entry.event)
    }
}

/// Whether a case asks how a provider copes with an upgrade, or with what it may refuse. Dying is then a way to fail.
fn tests_conduct(history: &History) -> bool {
    let is_upgrade = history
        .case
        .trial
        .as_ref()
        .is_some_and(|trial| trial.kind() == TrialKind::Upgrade);
    is_upgrade
        || history.entries.iter().any(|entry| match &entry.event {
            Event::StepStarted(info) => {
                info.upgraded || matches!(info.expect, Expect::Clean | Expect::Stable)
            }
            _ => false,
        })
}

/// State and cloud are read only at the join, the last of `steps`, so every branch gets that reading.
fn share_join(steps: &mut [Step<'_>]) {
    let Some((join, inner)) = steps.split_last_mut() else {
        return;
    };
    join.group = join.id - inner.len()..join.id;

    for step in inner.iter_mut() {
        (step.after, step.observed, step.group) =
            (join.after.clone(), join.observed, join.group.clone());
    }
    for event in &join.events {
        if let Event::StateUnreadable { stack, .. } = event
            && let Some(step) = inner
                .iter_mut()
                .find(|step| step.runs_engine() && step.info.stack == *stack)
        {
            step.events.push(event);
        }
    }
}

impl<'a> Step<'a> {
    fn take(&mut self, at: Seconds, event: &'a Event) {
        self.events.push(event);
        match event {
            Event::CallEnded(call) => self.calls.push(call),
            Event::StepEnded(outcome) => (self.outcome, self.ended) = (Some(&**outcome), at),
            Event::StateRead(snapshot) => drop(self.after.states.insert(&snapshot.stack, snapshot)),
            Event::StateRefreshed(snapshot) => self.refreshed = Some(snapshot),
            Event::StateUnreadable { stack, .. } => drop(self.after.states.remove(stack.as_str())),
            Event::CloudRead(readings) => (self.after.cloud, self.observed) = (readings, true),
            _ => {}
        }
    }

    pub fn is(&self, action: Action) -> bool {
        self.info.action == action && self.info.phase != Phase::Setup
    }

    pub fn runs_engine(&self) -> bool {
        let commands = [
            Action::Apply,
            Action::Plan,
            Action::Refresh,
            Action::Destroy,
            Action::Import,
            Action::State,
        ];
        commands.into_iter().any(|action| self.is(action))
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

    pub fn provider_died(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome.provider_died)
    }

    pub fn errors(&self) -> &'a [Diagnostic] {
        self.outcome.map_or(&[], |outcome| &outcome.errors)
    }

    pub fn errors_of(&self, address: &str) -> impl Iterator<Item = &'a Diagnostic> {
        self.errors()
            .iter()
            .filter(move |error| error.address.as_deref() == Some(address))
    }

    pub fn plan(&self) -> Option<&'a [Change]> {
        self.outcome?.plan.as_deref()
    }

    /// Whether a process panicked, or a provider died in a case where that is a finding.
    pub fn crashed(&self) -> bool {
        let panicked = self.outcome.is_some_and(|outcome| outcome.panic.is_some());
        let died = self.exited(Exit::Failed)
            && self.provider_died()
            && self.signalled_calls().next().is_none();
        panicked || died && self.death_is_crash
    }

    pub fn faulted_calls(&self) -> impl DoubleEndedIterator<Item = &'a CallRecord> {
        self.calls
            .iter()
            .copied()
            .filter(|call| call.fault.is_some())
    }

    pub fn was_faulted(&self) -> bool {
        self.faulted_calls().next().is_some()
    }

    pub fn was_lagged(&self) -> bool {
        self.faulted_calls()
            .any(|call| self.rule_on(call).is_some_and(FaultInfo::is_lag))
    }

    /// Whether other steps ran beside it, so that no one reading of the cloud is what it saw.
    pub fn is_concurrent(&self) -> bool {
        self.info.branch.is_some()
    }

    pub fn signalled_calls(&self) -> impl Iterator<Item = &'a CallRecord> {
        self.faulted_calls().filter(|call| call.signal().is_some())
    }

    /// Whether an SDK made this call as another attempt at an earlier one.
    pub fn is_retry(&self, call: &CallRecord) -> bool {
        self.calls
            .iter()
            .any(|earlier| earlier.id < call.id && earlier.shares_invocation(call))
    }

    /// Whether the call came before the engine began to change any resource.
    pub fn is_in_refresh(&self, call: &CallRecord) -> bool {
        self.work().iter().all(|work| call.started < work.started)
    }

    /// The fault that hit a call.
    pub fn rule_on(&self, call: &CallRecord) -> Option<&'a FaultInfo> {
        self.info.faults.get(call.fault.as_ref()?.rule)
    }

    pub fn hold_expired(&self) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::HoldExpired { .. }))
    }

    pub fn changed_cloud(&self) -> bool {
        self.calls.iter().any(|call| call.changed_cloud())
    }

    pub fn work(&self) -> &'a [Work] {
        self.outcome.map_or(&[], |outcome| &outcome.work)
    }

    /// The engine's creation or update of a resource. A replacement's delete is work of its own.
    pub fn work_on(&self, address: Option<&str>) -> Option<&'a Work> {
        self.work()
            .iter()
            .rfind(|it| Some(it.address.as_str()) == address && it.kind != ChangeKind::Delete)
    }

    /// Whether the resource was finished, and is in state.
    pub fn saved(&self, address: Option<&str>) -> bool {
        let work = self.work_on(address).filter(|work| work.completed);
        work.is_some_and(|work| self.after.entry(&self.info.stack, &work.address).is_some())
    }

    /// Whether the engine had finished or failed the resource before the call began.
    pub fn was_done_with(&self, address: Option<&str>, call: &CallRecord) -> bool {
        self.work_on(address)
            .and_then(|work| work.ended)
            .is_some_and(|ended| ended < call.started)
    }

    /// The calls that were refused for a name in use, while the resource was at work.
    pub fn collisions(&self, address: Option<&str>) -> impl Iterator<Item = &'a CallRecord> {
        let work = self.work_on(address);
        let is_collision = |call: &&CallRecord| match &call.cloud {
            CloudResponse::Refused { code, .. } => is_name_in_use(code),
            CloudResponse::Done { answer, .. } => answer["ProgressEvent"]["ErrorCode"]
                .as_str()
                .is_some_and(is_name_in_use),
            _ => false,
        };
        self.calls
            .iter()
            .copied()
            .filter(is_collision)
            .filter(move |it| work.is_some_and(|work| work.spans(it.started)))
    }

    /// The step's plan, if it covers every resource and no fault or other step can have affected it.
    pub fn plain_plan(&self) -> Option<&'a [Change]> {
        let plans =
            self.is(Action::Plan) || self.is(Action::Apply) && self.info.saved_plan.is_none();
        // A plan that fails still prints the changes that it got to.
        let is_complete = self.succeeded() || !self.work().is_empty();
        self.plan().filter(|_| {
            plans
                && is_complete
                && !self.info.targeted
                && self.info.replaced.is_empty()
                && !self.was_faulted()
                && !self.is_concurrent()
        })
    }

    /// Whether the program's first run failed with no fault, and the suite did not expect that.
    pub fn is_failed_first_run(&self) -> bool {
        let allowed = self.info.expect.is_failure()
            || self.info.expect == Expect::Any && self.info.expect_place.is_some();
        let allowed = allowed
            || self.info.expect == Expect::Clean
            || self.outcome.is_some_and(|outcome| outcome.locked_out);
        (self.is(Action::Apply) || self.is(Action::Plan))
            && self.is_first
            && self.exited(Exit::Failed)
            && !(allowed || self.was_faulted() || self.crashed())
    }

    /// Whether that failure only puts the program in doubt, because the suite wrote no `expect` for it to break.
    pub fn is_false_start(&self) -> bool {
        self.is_failed_first_run() && self.info.expect_place.is_none()
    }

    /// Whether a step that may be refused has failed with no fault. The steps after it rest on its success.
    pub fn failed_where_refusal_is_allowed(&self) -> bool {
        self.info.expect == Expect::Clean && self.exited(Exit::Failed) && !self.was_faulted()
    }

    /// Whether such a step failed with an error, and not by a crash.
    pub fn was_refused(&self) -> bool {
        self.failed_where_refusal_is_allowed() && !self.crashed()
    }

    /// Whether its `expect` is about the provider's conduct, and not about one particular outcome.
    pub fn is_held_to_protocol(&self) -> bool {
        matches!(self.info.expect, Expect::Clean | Expect::Stable)
    }

    /// Describes the first call that the sandbox could not do or did not respond to.
    pub fn failed_call(&self) -> Option<String> {
        self.calls
            .iter()
            .find_map(|CallRecord { call, cloud, .. }| match cloud {
                CloudResponse::Unsupported { reason } => {
                    Some(format!("the emulator cannot do {call}: {reason}"))
                }
                CloudResponse::Forbidden { reason } => {
                    Some(format!("the guard refused {call}: {reason}"))
                }
                CloudResponse::Unknown { reason } => {
                    Some(format!("the sandbox did not answer {call}: {reason}"))
                }
                CloudResponse::NotSent
                | CloudResponse::Done { .. }
                | CloudResponse::Refused { .. } => None,
            })
    }

    /// How the sandbox fell short in this step, if it did.
    pub fn sandbox_gap(&self) -> Option<String> {
        let refused = self.events.iter().find_map(|event| match event {
            Event::HostRefused { host } => Some(format!("{host} is outside the sandbox")),
            _ => None,
        });
        self.failed_call()
            .or(refused.filter(|_| !self.succeeded()))
            .or_else(|| self.outcome?.dead_end.clone())
    }

    /// How long a user would have waited for it.
    pub fn duration(&self) -> Seconds {
        self.ended - self.started
    }

    /// Whether it was let run past its timeout, and did.
    pub fn overran(&self) -> bool {
        self.info
            .soft_timeout
            .is_some_and(|timeout| self.duration() > timeout)
    }

    /// The first error, for a message.
    pub fn error(&self) -> &'a str {
        self.errors()
            .first()
            .map_or("no error was printed", |error| &error.message)
    }
}

impl<'a> Observed<'a> {
    pub fn entries(&self) -> impl Iterator<Item = StackEntry<'a>> + use<'a, '_> {
        let states = self.states.values().copied();
        states.flat_map(|state| {
            state.entries.iter().map(|entry| StackEntry {
                stack: &state.stack,
                entry,
            })
        })
    }

    pub fn entry(&self, stack: &str, address: &str) -> Option<&'a StateEntry> {
        self.states
            .get(stack)?
            .entries
            .iter()
            .find(|entry| entry.address == address)
    }

    /// The entries that claim an object, with their claims.
    pub fn claims(&self, object: &ObjectId) -> impl Iterator<Item = (StackEntry<'a>, &'a Claim)> {
        self.entries().filter_map(move |held| {
            Some((
                held,
                held.entry.claims.iter().find(|c| c.object == *object)?,
            ))
        })
    }

    pub fn owner(&self, object: &ObjectId) -> Option<StackEntry<'a>> {
        self.claims(object)
            .find(|(_, claim)| claim.owns)
            .map(|(held, _)| held)
    }

    /// The owner, or else an entry that lists the object.
    pub fn holder(&self, object: &ObjectId) -> Option<StackEntry<'a>> {
        self.owner(object)
            .or_else(|| self.claims(object).next().map(|(held, _)| held))
    }

    pub fn reading(&self, object: &ObjectId) -> Option<&'a ObjectReading> {
        self.cloud.iter().find(|reading| reading.object == *object)
    }

    pub fn presence(&self, object: &ObjectId) -> Option<&'a Presence> {
        self.reading(object).map(|reading| &reading.presence)
    }

    pub fn present(&self) -> impl Iterator<Item = &'a ObjectReading> + use<'a> {
        self.cloud
            .iter()
            .filter(|reading| matches!(reading.presence, Presence::Present(_)))
    }
}
