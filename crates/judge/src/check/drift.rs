//! `missed-drift`: an out-of-band change is noticed and undone.
//!
//! A drift's *deadline* is the first later step by which the drift must be gone. An `Effect` is what the out-of-band
//! call did to one object, as the readings before and after the call show. A `Finish` is the result for one drift:
//! sound, missed or in doubt.

use std::collections::HashSet;

use super::reason::Reason;
use super::signature::Detail;
use super::timeline::{CallInStep, Observed, StackEntry, Step, Timeline};
use super::unmapped_drift::{Fate, UnmappedDrift};
use super::violation::Violation;
use crate::history::{
    CallRecord, FindingKind, ObjectReading, Presence, TieKind, WHOLE_OBJECT, wire,
};
use crate::model::{Action, ObjectId};
use crate::support::plain_text;
use crate::vocabulary::Role;

/// What came of one out-of-band change.
enum Finish {
    /// The change was undone, or no later step was due to undo it.
    Sound,
    Missed(Box<Violation>),
    InDoubt(Reason),
}

/// Finds the out-of-band changes that remain after the step that should have undone them.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for drift in all(timeline) {
        if let Finish::Missed(violation) = judge(timeline, drift) {
            found.push(*violation);
        }
    }
    found
}

/// A reason for each change that no plan noticed, and that the checks cannot confirm was a change at all.
pub(super) fn unconfirmed(timeline: &Timeline<'_>) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for drift in all(timeline) {
        if let Finish::InDoubt(reason) = judge(timeline, drift) {
            reasons.push(reason);
        }
    }
    reasons
}

/// The out-of-band changes that the provider must undo. Kept changes, those inside a `parallel`, and those made while
/// no state has a resource are left out.
pub(super) fn all<'t, 'a>(timeline: &'t Timeline<'a>) -> Vec<CallInStep<'t, 'a>> {
    let mut drifts = Vec::new();
    for step in timeline.judged().filter(|step| step.is(Action::Cloud)) {
        // With nothing in state yet, a call is a prerequisite, since there is nothing to drift from.
        let is_prerequisite = step.before.entries().next().is_none();
        if step.info.keep || step.is_concurrent() || is_prerequisite {
            continue;
        }
        if let Some(call) = step.calls.iter().copied().find(|call| call.changed_cloud()) {
            drifts.push(CallInStep { step, call });
        }
    }
    drifts
}

/// Decides whether one out-of-band change was undone by its `deadline`. The readings of the cloud decide if they show
/// what the call changed. Otherwise `UnmappedDrift` decides.
fn judge(timeline: &Timeline<'_>, drift: CallInStep<'_, '_>) -> Finish {
    let CallInStep { step, call } = drift;
    let named = step
        .before
        .entries()
        .find(|resource| call.names_entry(resource.entry));
    let effects: Vec<Effect<'_>> = step
        .after
        .cloud
        .iter()
        .filter_map(|reading| Effect::on(reading, step, named))
        .collect();
    // Any changed resource will do here, since it only selects the stack whose commands must undo the drift.
    let changed = effects.first().map(|effect| effect.resource).or(named);
    let Some(judged_at) = deadline(timeline, step, changed.map(|resource| resource.stack)) else {
        return Finish::Sound;
    };
    let lead = if judged_at.has_empty_plan() {
        "the plan is empty"
    } else {
        "apply succeeds"
    };
    let lead = format!("{lead} after {}", call.call);
    let missed = |message: String, resource: StackEntry<'_>| {
        let mut violation = Violation::new(FindingKind::MissedDrift, judged_at, message);
        for name in changed_parameters(timeline, call) {
            violation = violation.with(Detail::Changed, name);
        }
        violation.caused_by(Some(call)).of_entry(Some(resource))
    };
    for effect in &effects {
        if let Some(remainder) = effect.remainder(step, &judged_at.after) {
            let violation = missed(format!("{lead}, though {remainder}"), effect.resource);
            return Finish::Missed(violation.about(effect.object).into());
        }
    }
    if !effects.is_empty() {
        return Finish::Sound;
    }
    match (UnmappedDrift {
        timeline,
        step,
        call,
        judged_at,
    })
    .fate()
    {
        Fate::Undone => Finish::Sound,
        Fate::Missed(resource) => Finish::Missed(missed(lead, resource).into()),
        Fate::Unconfirmed => Finish::InDoubt(Reason::UnconfirmedDrift(lead)),
        Fate::Entangled => Finish::InDoubt(Reason::EntangledDrift(call.call.clone())),
    }
}

/// The parameters to which an out-of-band call gave a value that no earlier call had sent or been given. The
/// idempotency token is left out, and a delete has no such parameters.
fn changed_parameters<'a>(timeline: &Timeline<'_>, change: &'a CallRecord) -> Vec<&'a str> {
    // A delete only says which object it is about.
    if change.role == Role::Delete {
        return Vec::new();
    }
    let mut old_values = HashSet::new();
    for call in timeline
        .steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| call.id < change.id)
    {
        for message in call.answer().into_iter().chain([&call.params]) {
            old_values.extend(
                wire::scalars(message)
                    .iter()
                    .map(|scalar| plain_text(scalar.value)),
            );
        }
    }
    let mut changed = Vec::new();
    for (name, value) in change.plain_parameters() {
        let is_new = wire::scalars(value)
            .iter()
            .any(|scalar| !old_values.contains(&plain_text(scalar.value)));
        if is_new && change.token.as_deref() != Some(name) {
            changed.push(name);
        }
    }
    changed
}

/// The first step by which a drift must be gone: a successful plain apply, or a plain plan with nothing to do.
///
/// `None` if no such step comes before a destroy, an import, an edit of the state or a change of the program. A new
/// program may ask for just what the out-of-band call did.
pub(super) fn deadline<'t, 'a>(
    timeline: &'t Timeline<'a>,
    drift: &Step<'_>,
    stack: Option<&str>,
) -> Option<&'t Step<'a>> {
    for step in &timeline.steps[drift.id..] {
        if !step.runs_engine() || stack.is_some_and(|stack| step.info.stack != stack) {
            continue;
        }
        if step.info.reconfigured
            || matches!(
                step.info.action,
                Action::Destroy | Action::Import | Action::State
            )
        {
            return None;
        }
        let is_plain_apply = step.is(Action::Apply) && step.plain_plan().is_some();
        if step.succeeded() && (is_plain_apply || step.has_empty_plan()) {
            return Some(step);
        }
    }
    None
}

/// Whether the program leaves a tied argument of this object unset, so that a plan may accept any value for it.
fn is_default(drift: &Step<'_>, object: &ObjectId, name: &str) -> bool {
    let mut claims = drift.before.claims(object);
    claims.any(|(_, claim)| claim.ties.get(name) == Some(&TieKind::Default))
}

/// What an out-of-band call did to one object that a state refers to.
struct Effect<'a> {
    object: &'a ObjectId,
    resource: StackEntry<'a>,
    kind: EffectKind<'a>,
}

enum EffectKind<'a> {
    Removed,
    Added,
    /// These attributes have other values.
    Altered(Vec<&'a str>),
}

impl<'a> Effect<'a> {
    /// Works out what the step `drift` did to the object of `reading`. `None` if the step did not change the object, or
    /// if the object belongs to no resource.
    ///
    /// `named` is the resource that the out-of-band call names. An added object is taken to belong to that resource.
    fn on(
        reading: &'a ObjectReading,
        drift: &Step<'a>,
        named: Option<StackEntry<'a>>,
    ) -> Option<Self> {
        let object = &reading.object;
        let holder = drift.before.holder(object);
        match (drift.before.presence(object), &reading.presence) {
            (Some(Presence::Present(_)), Presence::Absent) => Some(Self {
                object,
                resource: holder?,
                kind: EffectKind::Removed,
            }),
            (None | Some(Presence::Absent), Presence::Present(_)) if holder.is_none() => {
                Some(Self {
                    object,
                    resource: named?,
                    kind: EffectKind::Added,
                })
            }
            (Some(Presence::Present(before)), Presence::Present(after)) => {
                let mut names: Vec<&str> = after.keys().map(String::as_str).collect();
                // `WHOLE_OBJECT` is the digest of all that was read, and not an attribute.
                names.retain(|name| *name != WHOLE_OBJECT && !is_default(drift, object, name));
                // A tied argument whose read failed is missing from a reading.
                names.retain(|name| before.get(*name).is_some_and(|old| *old != after[*name]));
                if names.is_empty() {
                    return None;
                }
                Some(Self {
                    object,
                    resource: holder?,
                    kind: EffectKind::Altered(names),
                })
            }
            _ => None,
        }
    }

    /// Says how the effect still shows in the later reading `now`. `None` if that reading does not show the effect.
    fn remainder(&self, drift: &Step<'_>, now: &Observed<'_>) -> Option<String> {
        let object = self.object;
        match (&self.kind, now.presence(object)?) {
            (EffectKind::Removed, Presence::Absent) if !self.is_replaced(drift, now) => {
                Some(format!("{object} is gone"))
            }
            (EffectKind::Added, Presence::Present(_)) if now.owner(object).is_none() => {
                Some(format!("{object} has been added"))
            }
            (EffectKind::Altered(names), Presence::Present(values)) => {
                let drifted = drift.after.presence(object)?.values()?;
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
        let Some(entry) = now.entry(self.resource.stack, &self.resource.entry.address) else {
            return false;
        };
        let mut objects = entry.claims.iter().map(|claim| &claim.object);
        objects.any(|object| {
            object.type_name == self.object.type_name && drift.before.holder(object).is_none()
        })
    }
}
