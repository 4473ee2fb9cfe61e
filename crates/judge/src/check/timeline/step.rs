//! One step of a history, with all of its events.

use std::ops::Range;

use super::observed::Observed;
use crate::history::{
    CallRecord, Change, ChangeKind, CloudResponse, Diagnostic, Event, Exit, Expect, FaultInfo,
    Outcome, Phase, Seconds, Snapshot, StepId, StepInfo, Work,
};
use crate::model::Action;
use crate::vocabulary::ErrorClass;

const COMMANDS: [Action; 6] = [
    Action::Apply,
    Action::Plan,
    Action::Refresh,
    Action::Destroy,
    Action::Import,
    Action::State,
];

pub struct Step<'a> {
    pub id: StepId,
    pub info: &'a StepInfo,
    /// Whether no earlier step has applied this step's stack.
    pub is_first: bool,
    /// Whether a provider that dies has crashed, even if it printed no panic.
    pub death_is_crash: bool,
    pub started: Seconds,
    pub ended: Seconds,
    pub events: Vec<&'a Event>,
    /// The step's calls, in the order in which they began.
    pub calls: Vec<&'a CallRecord>,
    pub outcome: Option<&'a Outcome>,
    pub before: Observed<'a>,
    pub after: Observed<'a>,
    /// Whether the cloud was read in this step. If not, `after` has the reading of an earlier step.
    pub observed: bool,
    /// The state that a plan refreshed in memory and did not store.
    pub refreshed: Option<&'a Snapshot>,
    /// For a `parallel` and the steps inside it, the ids of those steps. The `parallel`'s own id is the next.
    pub group: Range<StepId>,
}

impl<'a> Step<'a> {
    /// A step that has just started, after the `earlier` ones.
    pub(super) fn after(earlier: &[Self], info: &'a StepInfo, started: Seconds) -> Self {
        let observed = earlier
            .last()
            .map(|step| step.after.clone())
            .unwrap_or_default();
        Self {
            id: earlier.len(),
            info,
            is_first: false,
            death_is_crash: false,
            started,
            ended: started,
            events: Vec::new(),
            calls: Vec::new(),
            outcome: None,
            before: observed.clone(),
            after: observed,
            observed: false,
            refreshed: None,
            group: 0..0,
        }
    }

    /// Adds an event to the step, and updates the step's calls, outcome, state or cloud from it.
    pub(super) fn add_event(&mut self, time: Seconds, event: &'a Event) {
        self.events.push(event);
        match event {
            Event::CallEnded(call) => self.calls.push(call),
            Event::StepEnded(outcome) => {
                self.outcome = Some(outcome);
                self.ended = time;
            }
            Event::StateRead(snapshot) => {
                self.after.states.insert(&snapshot.stack, snapshot);
            }
            Event::StateRefreshed(snapshot) => self.refreshed = Some(snapshot),
            Event::StateUnreadable { stack, .. } => {
                self.after.states.remove(stack.as_str());
            }
            Event::CloudRead(readings) => {
                self.after.cloud = readings;
                self.observed = true;
            }
            _ => {}
        }
    }

    /// Whether the step takes this action. A step of the setup program counts as taking none.
    pub fn is(&self, action: Action) -> bool {
        self.info.action == action && self.info.phase != Phase::Setup
    }

    pub fn runs_engine(&self) -> bool {
        COMMANDS.into_iter().any(|action| self.is(action))
    }

    /// Whether the step runs a command on this stack.
    pub fn runs_on(&self, stack: &str) -> bool {
        self.runs_engine() && self.info.stack == stack
    }

    /// The step's name in a message: "apply", or "apply with faults off" for one that settles.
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
        self.outcome
            .into_iter()
            .flat_map(move |outcome| outcome.errors_of(address))
    }

    /// The first error, for a message.
    pub fn error(&self) -> &'a str {
        self.errors()
            .first()
            .map_or("no error was printed", |error| &error.message)
    }

    pub fn plan(&self) -> Option<&'a [Change]> {
        self.outcome?.plan.as_deref()
    }

    /// The change that the step's plan has for a resource.
    pub fn change_of(&self, address: &str) -> Option<&'a Change> {
        self.plan()?.iter().find(|change| change.address == address)
    }

    /// The step's plan, if it covers every resource and no fault or other step can have affected it.
    ///
    /// `None` if the step made no complete plan of its own, had a target, skipped the refresh, forced a replacement,
    /// had a fault, or ran inside a `parallel`.
    pub fn plain_plan(&self) -> Option<&'a [Change]> {
        let makes_plan =
            self.is(Action::Plan) || self.is(Action::Apply) && self.info.saved_plan.is_none();
        // A plan that fails still prints the changes that it got to.
        let is_complete = self.succeeded() || !self.work().is_empty();
        let is_narrowed = self.info.targeted || !self.info.replaced.is_empty();
        if !makes_plan || !is_complete || is_narrowed || self.was_faulted() || self.is_concurrent()
        {
            return None;
        }
        self.plan()
    }

    /// Whether the step has a plain plan with nothing to do.
    pub fn has_empty_plan(&self) -> bool {
        self.plain_plan().is_some_and(<[_]>::is_empty)
    }

    /// Whether a process panicked, or a provider died in a case where that is a finding.
    pub fn crashed(&self) -> bool {
        let panicked = self.outcome.is_some_and(|outcome| outcome.panic.is_some());
        let died = self.exited(Exit::Failed) && self.provider_died() && !self.was_signalled();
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

    pub fn is_lagged(&self, call: &CallRecord) -> bool {
        self.rule_on(call).is_some_and(FaultInfo::is_lag)
    }

    pub fn was_lagged(&self) -> bool {
        self.faulted_calls().any(|call| self.is_lagged(call))
    }

    /// Whether the step is inside a `parallel`. No single reading of the cloud then shows what the step saw.
    pub fn is_concurrent(&self) -> bool {
        self.info.branch.is_some()
    }

    pub fn signalled_calls(&self) -> impl Iterator<Item = &'a CallRecord> {
        self.faulted_calls().filter(|call| call.signal().is_some())
    }

    pub fn was_signalled(&self) -> bool {
        self.signalled_calls().next().is_some()
    }

    /// Whether an SDK made this call as another attempt at an earlier one.
    pub fn is_retry(&self, call: &CallRecord) -> bool {
        self.calls
            .iter()
            .any(|earlier| earlier.id < call.id && earlier.shares_invocation(call))
    }

    /// The later calls of the step with the same name and parameters as `call`, apart from the idempotency token.
    pub fn repeats_of(&self, call: &CallRecord) -> Vec<&'a CallRecord> {
        let later = self
            .calls
            .iter()
            .copied()
            .filter(|other| other.id > call.id && other.call == call.call);
        later
            .filter(|other| other.params_without_token() == call.params_without_token())
            .collect()
    }

    /// Whether the cloud, having taken this call, refused the same request when it came again. The request then says
    /// which object it means, whether by a name or by some other value that must be unique, such as an address range.
    /// A throttle, a denial and a server error are no such refusal.
    pub fn refused_repeat_of(&self, call: &CallRecord) -> bool {
        let is_refused_for_good = |repeat: &&CallRecord| {
            let is_passing = [
                ErrorClass::Throttled,
                ErrorClass::Denied,
                ErrorClass::ServerError,
            ]
            .into_iter()
            .any(|class| repeat.was_given(class));
            let is_refused = matches!(repeat.cloud, CloudResponse::Refused { .. });
            is_refused && repeat.given.is_some() && !is_passing
        };
        self.repeats_of(call).iter().any(is_refused_for_good)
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

    /// The engine's last work on a resource in this step, other than a delete. `None` if there is no such work or no
    /// `address`.
    pub fn work_on(&self, address: Option<&str>) -> Option<&'a Work> {
        let address = address?;
        self.work()
            .iter()
            .rfind(|work| work.address == address && work.kind != ChangeKind::Delete)
    }

    /// The calls that a resource made, or may have made, during one piece of the engine's work on it.
    pub fn calls_during(&self, work: &Work) -> Vec<&'a CallRecord> {
        let during = self
            .calls
            .iter()
            .copied()
            .filter(|call| work.spans(call.started));
        during
            .filter(|call| call.may_be_of(&work.address))
            .collect()
    }

    /// Whether the resource was finished, and is in state.
    pub fn saved(&self, address: Option<&str>) -> bool {
        let Some(work) = self.work_on(address) else {
            return false;
        };
        work.completed && self.after.entry(&self.info.stack, &work.address).is_some()
    }

    /// Whether the engine had finished or failed the resource before the call began.
    pub fn was_done_with(&self, address: Option<&str>, call: &CallRecord) -> bool {
        let ended = self.work_on(address).and_then(|work| work.ended);
        ended.is_some_and(|ended| ended < call.started)
    }

    /// The resource's calls that the cloud itself refused for a name in use.
    pub fn collisions(&self, address: Option<&str>) -> Vec<&'a CallRecord> {
        let mut calls = self
            .work_on(address)
            .map(|work| self.calls_during(work))
            .unwrap_or_default();
        calls.retain(|call| {
            call.was_given(ErrorClass::NameInUse) && call.cloud != CloudResponse::NotSent
        });
        calls
    }

    /// Whether the program's first apply or plan failed, and the suite did not allow for that. A failure with a fault,
    /// a crash or a locked state does not count.
    pub fn is_failed_first_run(&self) -> bool {
        let is_first_run = self.is_first && (self.is(Action::Apply) || self.is(Action::Plan));
        let may_fail = match self.info.expect {
            Expect::Failure | Expect::Error(_) | Expect::Clean => true,
            Expect::Any => self.info.expect_place.is_some(),
            _ => false,
        };
        let has_other_cause = self.outcome.is_some_and(|outcome| outcome.locked_out)
            || self.was_faulted()
            || self.crashed();
        is_first_run && self.exited(Exit::Failed) && !may_fail && !has_other_cause
    }

    /// Whether the program's first run failed and the suite wrote no `expect` for that step. Such a failure makes the
    /// case inconclusive, and is no finding.
    pub fn is_false_start(&self) -> bool {
        self.is_failed_first_run() && self.info.expect_place.is_none()
    }

    /// Whether a step with `expect: clean` has failed with no fault. The later steps assume that this step succeeded.
    pub fn failed_where_refusal_is_allowed(&self) -> bool {
        self.info.expect == Expect::Clean && self.exited(Exit::Failed) && !self.was_faulted()
    }

    /// Whether a step with `expect: clean` has failed with an ordinary error, and with no fault or crash.
    pub fn was_refused(&self) -> bool {
        self.failed_where_refusal_is_allowed() && !self.crashed()
    }

    /// Whether the step has `expect: clean` or `expect: stable`. Those ask what every provider must do, and not for an
    /// outcome that is particular to the suite.
    pub fn is_held_to_protocol(&self) -> bool {
        matches!(self.info.expect, Expect::Clean | Expect::Stable)
    }

    /// Describes the first call that the cloud gave no response of its own to.
    pub fn unserved_call(&self) -> Option<String> {
        self.calls
            .iter()
            .find_map(|call| call.cloud.failure(&call.call))
    }

    /// Describes a limit of the sandbox that this step met: a call that was not served or, if the step failed, a
    /// refused host or a dead end. `None` if the step met no such limit.
    pub fn sandbox_gap(&self) -> Option<String> {
        if let Some(gap) = self.unserved_call() {
            return Some(gap);
        }
        if self.succeeded() {
            return None;
        }
        self.refused_host()
            .or_else(|| self.outcome?.dead_end.clone())
    }

    /// Names a host that the step's command tried to reach, and that the sandbox does not stand in for.
    pub fn refused_host(&self) -> Option<String> {
        self.events.iter().find_map(|event| match event {
            Event::HostRefused { host } => Some(format!("{host} is outside the sandbox")),
            _ => None,
        })
    }

    /// How long a user would have waited for the step.
    pub fn duration(&self) -> Seconds {
        self.ended - self.started
    }

    /// Whether the step took longer than its soft timeout, which is a timeout that does not stop the command.
    pub fn overran(&self) -> bool {
        self.info
            .soft_timeout
            .is_some_and(|timeout| self.duration() > timeout)
    }
}
