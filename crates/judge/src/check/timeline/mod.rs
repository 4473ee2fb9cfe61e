//! A history arranged by step, with state and cloud as they stood after each.
//!
//! The branches of a `parallel` are recorded first, and then the `parallel` itself, which is called the *join*.

mod observed;
mod step;

pub(super) use self::observed::{Observed, StackEntry};
pub(super) use self::step::Step;
use crate::history::{
    CallRecord, Event, Expect, Grade, History, ObjectReading, Phase, StepId, StepInfo, TrialKind,
};
use crate::model::Action;

pub struct Timeline<'a> {
    pub history: &'a History,
    /// The steps, each at the index that is its id.
    pub steps: Vec<Step<'a>>,
    /// The first step that a failure of the harness cut short or came before.
    pub broken_at: Option<StepId>,
}

/// A call, with the step that it was made in.
#[derive(Clone, Copy)]
pub struct CallInStep<'t, 'a> {
    pub step: &'t Step<'a>,
    pub call: &'a CallRecord,
}

impl<'a> Timeline<'a> {
    /// Sorts a history's events into steps, and gives each step the state and cloud from before and after it.
    pub fn new(history: &'a History) -> Self {
        let mut steps: Vec<Step<'a>> = Vec::new();
        let mut broken_at = None;
        let death_is_crash = tests_conduct(history);
        for entry in &history.entries {
            if matches!(entry.event, Event::HarnessFailed { .. }) && broken_at.is_none() {
                let unfinished = steps.last().filter(|step| step.outcome.is_none());
                broken_at = Some(unfinished.map_or(steps.len(), |step| step.id));
            }
            if let Event::StepStarted(info) = &entry.event {
                let mut step = Step::after(&steps, info, entry.at);
                step.is_first = !steps.iter().any(|earlier| has_tried_stack(earlier, info));
                step.death_is_crash = death_is_crash;
                steps.push(step);
            } else if let Some(step) = entry.step.and_then(|id| steps.get_mut(id)) {
                step.add_event(entry.at, &entry.event);
            }
        }
        for step in &mut steps {
            step.calls.sort_by_key(|call| call.id);
        }
        // The branches of a join are the unbroken run of branch steps just before it.
        for join in 0..steps.len() {
            if steps[join].is(Action::Parallel) {
                let before = steps[..join]
                    .iter()
                    .rposition(|step| step.info.branch.is_none());
                let first = before.map_or(0, |index| index + 1);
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

    /// Finds the call with this id, and its step.
    pub fn call(&self, id: u64) -> Option<CallInStep<'_, 'a>> {
        for step in &self.steps {
            if let Ok(index) = step.calls.binary_search_by_key(&id, |call| call.id) {
                return Some(CallInStep {
                    step,
                    call: step.calls[index],
                });
            }
        }
        None
    }

    /// The call that made an object.
    pub fn origin(&self, reading: &ObjectReading) -> Option<CallInStep<'_, 'a>> {
        self.call(reading.origin.as_ref()?.call)
    }

    /// Whether the case has had at least one response of a real server or of AWS, and otherwise only faults that the
    /// real API can give.
    pub fn has_only_real_responses(&self) -> bool {
        are_all_real(
            self.steps
                .iter()
                .flat_map(|step| step.calls.iter().copied()),
        )
    }

    /// The Pulumi URN of a resource. `None` if no step of the stack recorded one.
    pub fn urn_of(&self, stack: &str, address: &str) -> Option<String> {
        let mut of_stack = self.steps.iter().filter(|step| step.info.stack == stack);
        of_stack.find_map(|step| step.outcome?.urns.get(address).cloned())
    }

    pub fn events(&self) -> impl Iterator<Item = &'a Event> {
        self.history.entries.iter().map(|entry| &entry.event)
    }

    /// The last step, up to this one, that edited this step's program.
    pub fn latest_edit(&self, step: &Step<'_>) -> Option<&Step<'a>> {
        let mut so_far = self.steps[..=step.id].iter();
        so_far.rfind(|other| other.info.stack == step.info.stack && !other.info.edited.is_empty())
    }

    /// The import whose result `plan` tests. `None` unless `plan` has `expect: stable`, and the stack's previous
    /// command is an import.
    pub fn import_before(&self, plan: &Step<'_>) -> Option<&Step<'a>> {
        let last = self.command_before(plan)?;
        (last.is(Action::Import) && plan.info.expect == Expect::Stable).then_some(last)
    }

    /// The last command of an engine that ran on a step's stack before that step.
    pub fn command_before(&self, step: &Step<'_>) -> Option<&Step<'a>> {
        let mut earlier = self.steps[..step.id].iter();
        earlier.rfind(|other| other.runs_engine() && other.info.stack == step.info.stack)
    }

    /// The steps that the harness added to an update with `compare`. They share the update's place in the suite.
    pub fn steps_added_to(&self, update: &Step<'_>) -> &[Step<'a>] {
        let later = &self.steps[update.id + 1..];
        let count = later
            .iter()
            .take_while(|other| other.info.place == update.info.place)
            .count();
        &later[..count]
    }

    /// The step in which the harness read the cloud after an update with `compare`.
    pub fn reading_after_update(&self, update: &Step<'_>) -> Option<&Step<'a>> {
        self.steps_added_to(update)
            .iter()
            .find(|step| step.is(Action::Compare) && !step.info.fresh)
    }
}

/// Whether `earlier` is an apply of the stack that the step `new` works on. If `new` is a step of settling, a step of
/// that stack which was expected to fail counts too.
fn has_tried_stack(earlier: &Step<'_>, new: &StepInfo) -> bool {
    let was_meant_to_fail = new.phase == Phase::Settle && earlier.info.expect.is_failure();
    earlier.info.stack == new.stack && (earlier.is(Action::Apply) || was_meant_to_fail)
}

/// Whether a case has an upgrade, or a step with `expect: clean` or `expect: stable`. In such a case, a provider that
/// dies without a panic counts as having crashed.
fn tests_conduct(history: &History) -> bool {
    if history
        .case
        .trial
        .as_ref()
        .is_some_and(|trial| trial.kind() == TrialKind::Upgrade)
    {
        return true;
    }
    history
        .step_infos()
        .any(|info| info.upgraded || matches!(info.expect, Expect::Clean | Expect::Stable))
}

/// Copies the reading of state and cloud from the end of a `parallel` to each step inside it, since they are read only
/// once. `steps` are the steps of the branches, and last the `parallel` itself, which is called the join.
fn share_join(steps: &mut [Step<'_>]) {
    let Some((join, branches)) = steps.split_last_mut() else {
        return;
    };
    join.group = join.id - branches.len()..join.id;
    for step in branches.iter_mut() {
        step.after = join.after.clone();
        step.observed = join.observed;
        step.group = join.group.clone();
    }
    for event in &join.events {
        if let Event::StateUnreadable { stack, .. } = event
            && let Some(step) = branches
                .iter_mut()
                .find(|step| step.runs_engine() && step.info.stack == *stack)
        {
            step.events.push(event);
        }
    }
}

/// Whether some of the calls got a response of a real server or of AWS, and every other call got a permitted fault.
pub(super) fn are_all_real<'a>(calls: impl IntoIterator<Item = &'a CallRecord>) -> bool {
    let grades: Vec<Option<Grade>> = calls.into_iter().map(|call| call.grade).collect();
    grades.contains(&Some(Grade::Real))
        && grades.iter().all(|grade| *grade <= Some(Grade::Permitted))
}
