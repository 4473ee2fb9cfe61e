//! `missed-drift`: an out-of-band change is noticed and undone.

use std::collections::HashSet;

use super::circumstances::role;
use super::finding::Violation;
use super::reason::Reason;
use super::signature::Detail;
use super::timeline::{Observed, StackEntry, Step, Timeline, Trigger};
use super::unmapped_drift::{Fate, UnmappedDrift};
use crate::history::wire;
use crate::history::{CallRecord, FindingKind, Presence, WHOLE_OBJECT};
use crate::model::{Action, ObjectId};
use crate::support::plain_text;
use crate::vocabulary::Role;

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    drifts(timeline).filter_map(Result::ok).collect()
}

/// Changes that no plan noticed, and that the checks cannot confirm were changes at all.
pub(super) fn unconfirmed(timeline: &Timeline<'_>) -> Vec<Reason> {
    drifts(timeline).filter_map(Result::err).collect()
}

fn drifts<'a>(timeline: &'a Timeline<'_>) -> impl Iterator<Item = Result<Violation, Reason>> + 'a {
    all(timeline).filter_map(|(step, call)| judge(timeline, step, call))
}

/// Each out-of-band change that a plan is to undo, with its step.
pub(super) fn all<'t, 'a>(timeline: &'t Timeline<'a>) -> impl Iterator<Item = Trigger<'t, 'a>> {
    // With nothing in state yet, a call is a prerequisite: there is nothing to drift from.
    let changes = timeline
        .judged()
        .filter(|it| it.is(Action::Cloud) && !it.info.keep && !it.is_concurrent());
    let drifts = changes.filter(|step| step.before.entries().next().is_some());
    drifts.filter_map(|step| Some((step, *step.calls.iter().find(|call| call.changed_cloud())?)))
}

fn judge(
    timeline: &Timeline<'_>,
    drift: &Step<'_>,
    call: &CallRecord,
) -> Option<Result<Violation, Reason>> {
    let named = drift
        .before
        .entries()
        .find(|held| call.names_entry(held.entry));
    let effects = effects(drift, named);
    let held = effects.first().map(|effect| effect.held).or(named);
    let judged_at = deadline(timeline, drift, held.map(|held| held.stack))?;
    let unnoticed = judged_at.plain_plan().is_some_and(<[_]>::is_empty);
    let lead = if unnoticed {
        "the plan is empty"
    } else {
        "apply succeeds"
    };
    let lead = format!("{lead} after {}", call.call);
    let violation = |message, held| {
        let mut violation = Violation::new(FindingKind::MissedDrift, judged_at, message);
        for name in changed_parameters(timeline, call) {
            violation = violation.with(Detail::Changed, name);
        }
        violation.caused_by(Some(call)).of_entry(Some(held))
    };
    if !effects.is_empty() {
        let (effect, what) = effects
            .iter()
            .find_map(|effect| Some((effect, effect.remains(drift, &judged_at.after)?)))?;
        return Some(Ok(
            violation(format!("{lead}, though {what}"), effect.held).about(effect.object)
        ));
    }
    match (UnmappedDrift {
        timeline,
        step: drift,
        call,
        judged_at,
    })
    .fate()
    {
        Fate::Undone => None,
        Fate::Missed(held) => Some(Ok(violation(lead, held))),
        Fate::Unconfirmed => Some(Err(Reason::UnconfirmedDrift(lead))),
        Fate::Entangled => Some(Err(Reason::EntangledDrift(call.call.clone()))),
    }
}

/// The parameters to which an out-of-band call gave a value that no earlier call had sent or been given.
fn changed_parameters<'a>(timeline: &Timeline<'_>, change: &'a CallRecord) -> Vec<&'a str> {
    // A delete only says which object it is about.
    if role(change) == Role::Delete {
        return Vec::new();
    }
    let earlier = timeline
        .steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| call.id < change.id);
    let messages = earlier.flat_map(|call| call.answer().into_iter().chain([&call.params]));
    let old: HashSet<String> = messages
        .flat_map(wire::scalars)
        .map(|scalar| plain_text(scalar.value))
        .collect();
    let mut changed = Vec::new();
    for (name, value) in change.plain_parameters() {
        let is_new = wire::scalars(value)
            .iter()
            .any(|scalar| !old.contains(&plain_text(scalar.value)));
        if is_new && change.token.as_deref() != Some(name) {
            changed.push(name);
        }
    }
    changed
}

/// The first step by which the change must be gone: a plain apply, or a plain plan with nothing to do.
/// There is none if the program changes first, since it may then ask for what the call did.
pub(super) fn deadline<'t>(
    timeline: &'t Timeline<'_>,
    drift: &Step<'_>,
    stack: Option<&str>,
) -> Option<&'t Step<'t>> {
    let later = timeline.steps[drift.id..]
        .iter()
        .filter(|step| step.runs_engine());
    later
        .filter(|step| stack.is_none_or(|stack| step.info.stack == stack))
        .take_while(|step| {
            !step.info.reconfigured
                && ![Action::Destroy, Action::Import, Action::State]
                    .iter()
                    .any(|it| step.is(*it))
        })
        .filter(|step| step.succeeded())
        .find(|step| {
            step.plain_plan()
                .is_some_and(|plan| plan.is_empty() || step.is(Action::Apply))
        })
}

/// What an out-of-band call did to one object that a state refers to.
struct Effect<'a> {
    object: &'a ObjectId,
    held: StackEntry<'a>,
    change: Change<'a>,
}

enum Change<'a> {
    Removed,
    Added,
    Altered(Vec<&'a str>),
}

fn effects<'a>(drift: &Step<'a>, named: Option<StackEntry<'a>>) -> Vec<Effect<'a>> {
    let effect = |object: &'a ObjectId, after: &'a Presence| {
        let holder = drift.before.holder(object);
        let (held, change) = match (drift.before.presence(object), after) {
            (Some(Presence::Present(_)), Presence::Absent) => (holder?, Change::Removed),
            (None | Some(Presence::Absent), Presence::Present(_)) if holder.is_none() => {
                (named?, Change::Added)
            }
            (Some(Presence::Present(before)), Presence::Present(after)) => {
                let altered = after
                    .keys()
                    .filter(|name| before.get(*name) != after.get(*name));
                let names: Vec<_> = altered
                    .map(String::as_str)
                    .filter(|name| *name != WHOLE_OBJECT)
                    .collect();
                (
                    holder.filter(|_| !names.is_empty())?,
                    Change::Altered(names),
                )
            }
            _ => return None,
        };
        Some(Effect {
            object,
            held,
            change,
        })
    };
    drift
        .after
        .cloud
        .iter()
        .filter_map(|reading| effect(&reading.object, &reading.presence))
        .collect()
}

impl Effect<'_> {
    /// How the change still shows, if it does.
    fn remains(&self, drift: &Step<'_>, now: &Observed<'_>) -> Option<String> {
        let object = self.object;
        match (
            &self.change,
            now.presence(object)?,
            drift.after.presence(object)?,
        ) {
            (Change::Removed, Presence::Absent, _) if !self.is_replaced(drift, now) => {
                Some(format!("{object} is gone"))
            }
            (Change::Added, Presence::Present(_), _) if now.owner(object).is_none() => {
                Some(format!("{object} has been added"))
            }
            (Change::Altered(names), Presence::Present(values), Presence::Present(drifted)) => {
                let name = names
                    .iter()
                    .find(|name| values.get(**name) == drifted.get(**name))?;
                Some(format!(
                    "{name} of {object} is still {}",
                    values.get(*name)?.shown
                ))
            }
            _ => None,
        }
    }

    /// Whether the object was made again under a new key, as happens where the cloud chooses keys.
    fn is_replaced(&self, drift: &Step<'_>, now: &Observed<'_>) -> bool {
        let entry = now.entry(self.held.stack, &self.held.entry.address);
        let mut objects = entry
            .into_iter()
            .flat_map(|entry| &entry.claims)
            .map(|claim| &claim.object);
        objects.any(|it| it.type_name == self.object.type_name && drift.before.holder(it).is_none())
    }
}
