//! `orphan` and `leak`: every object has an owner, and none outlives destroy.
//!
//! An object's `origin` is the call that created it. An object is *retained* if the program asks that a delete leave it
//! in the cloud. A resource of a type that the catalog lacks has no claims, and only *mentions* the objects whose keys
//! are among its attributes.

use std::collections::HashSet;

use itertools::Itertools;

use super::timeline::{CallInStep, StackEntry, Step, Timeline};
use super::violation::Violation;
use crate::history::{
    ChangeKind, FindingKind, ObjectReading, Phase, StateEntry, Work, is_named_in, keep_fitting,
};
use crate::model::{Action, Address, ObjectId};

/// Finds orphans after each step, and leaks after each destroy and at the end of the case.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    // The sweep that ends a case has the last reading of the cloud. Any object of the case that is in that reading is a
    // leak.
    let last_step = timeline.judged().next_back();
    let final_reading = last_step
        .filter(|step| step.is(Action::Sweep))
        .map(|step| step.id);
    let mut orphans: HashSet<&ObjectId> = HashSet::new();
    let mut leaks: HashSet<&ObjectId> = HashSet::new();
    let mut found = Vec::new();
    for step in timeline.judged().filter(|step| step.observed) {
        // An object that is made again under the same name can be lost again.
        orphans.retain(|object| !step.after.is_absent(object));
        leaks.retain(|object| !step.after.is_absent(object));
        for reading in step
            .after
            .present()
            .filter(|reading| is_judged_at(timeline, step, reading))
        {
            let object = &reading.object;
            let is_unowned = step.after.holder(object).is_none()
                && !may_have_unchecked_owner(timeline, step, reading);
            let was_destroyed = step.is(Action::Destroy)
                && step.succeeded()
                && step.before.holder(object).is_some();
            if Some(step.id) == final_reading || is_unowned && was_destroyed {
                if leaks.insert(object) {
                    found.push(unowned(timeline, step, reading, FindingKind::Leak));
                }
            } else if is_unowned
                && step.runs_engine()
                && !leaks.contains(object)
                && orphans.insert(object)
            {
                found.push(unowned(timeline, step, reading, FindingKind::Orphan));
            }
        }
    }
    found
}

/// Whether an object must have an owner after this step. It need not if it is not the case's, if a later branch of a
/// `parallel` is judged for it, or if the program asked to leave it.
fn is_judged_at(timeline: &Timeline<'_>, step: &Step<'_>, reading: &ObjectReading) -> bool {
    belongs_to_case(timeline, step, reading)
        && !belongs_to_later_branch(timeline, step, reading)
        && !is_retained(timeline, step, reading)
}

/// Whether the provider made the object, or a stack has owned it since it was made.
fn belongs_to_case(timeline: &Timeline<'_>, now: &Step<'_>, reading: &ObjectReading) -> bool {
    let made_in = timeline.origin(reading).map(|origin| origin.step);
    if made_in.is_some_and(Step::runs_engine) {
        return true;
    }
    let since = made_in.map_or(0, |step| step.id + 1).min(now.id);
    timeline.steps[since..=now.id]
        .iter()
        .any(|step| step.runs_engine() && step.after.owner(&reading.object).is_some())
}

/// Whether a later step of the same `parallel` made the object, or ran on the stack that held it.
///
/// All steps of a `parallel` share one reading of the cloud, so an object is judged only at the last step that could
/// have changed it.
fn belongs_to_later_branch(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    reading: &ObjectReading,
) -> bool {
    if let Some(origin) = timeline.origin(reading)
        && step.group.contains(&origin.step.id)
    {
        return origin.step.id > step.id;
    }
    let Some(holder) = step.before.holder(&reading.object) else {
        return false;
    };
    timeline.steps[step.group.clone()]
        .iter()
        .any(|other| other.id > step.id && other.runs_on(holder.stack))
}

/// Whether the resource that last held the object asked that its delete leave the object, and has been deleted.
fn is_retained(timeline: &Timeline<'_>, now: &Step<'_>, reading: &ObjectReading) -> bool {
    let since = timeline
        .origin(reading)
        .map_or(0, |origin| origin.step.id)
        .min(now.id);
    for step in timeline.steps[since..=now.id].iter().rev() {
        if let Some(holder) = step.after.holder(&reading.object) {
            let later = &timeline.steps[step.id..=now.id];
            return holder.entry.retained
                && later
                    .iter()
                    .any(|other| deletes(other, &holder.entry.address));
        }
    }
    false
}

/// Whether a step is a destroy, or tried to delete the resource at this address.
fn deletes(step: &Step<'_>, address: &str) -> bool {
    step.is(Action::Destroy)
        || step
            .work()
            .iter()
            .any(|work| work.kind == ChangeKind::Delete && work.address == address)
}

/// Whether a resource of a type that the catalog lacks may own the object.
///
/// Such a resource must be in state. If no resource of a type that can hold the object made it, the resource must
/// either mention the object or have been at work when the object was made. Otherwise both must be true.
fn may_have_unchecked_owner(
    timeline: &Timeline<'_>,
    now: &Step<'_>,
    reading: &ObjectReading,
) -> bool {
    let Some(origin) = timeline.origin(reading) else {
        return false;
    };
    let has_known_creator = !creators(origin, reading).is_empty();
    let mentions_it = |entry: &StateEntry| entry.mentions.contains(&reading.object);
    // The resource may have moved to another address since.
    if !has_known_creator
        && now
            .after
            .entries()
            .any(|resource| mentions_it(resource.entry))
    {
        return true;
    }
    for work in origin
        .step
        .work()
        .iter()
        .filter(|work| work.spans(origin.call.started))
    {
        let Some(entry) = now.after.entry(&origin.step.info.stack, &work.address) else {
            continue;
        };
        // A type that was learnt from a rehearsal claims only its own object, and may make other objects as well.
        let has_only_own_object = entry
            .claims
            .iter()
            .all(|claim| claim.object.type_name == entry.type_name);
        let is_learnt = has_only_own_object && !reading.holder_types().contains(&entry.type_name);
        if (entry.claims.is_empty() || is_learnt) && (!has_known_creator || mentions_it(entry)) {
            return true;
        }
    }
    false
}

/// The work that may have made an object: that of each possible owner of the `origin` call whose type can hold the
/// object. Deletes are left out.
fn creators<'a>(origin: CallInStep<'_, 'a>, reading: &ObjectReading) -> Vec<&'a Work> {
    let mut creators = Vec::new();
    for work in origin.step.work() {
        let is_behind_call =
            origin.call.may_be_of(&work.address) && work.spans(origin.call.started);
        if is_behind_call
            && work.kind != ChangeKind::Delete
            && reading.holder_types().contains(&work.type_name)
        {
            creators.push(work);
        }
    }
    creators
}

/// Builds the `orphan` or `leak` violation for an object. The violation names the resource that last held the object.
/// If none did, or the object was made in this step, it names the call and the resource that created the object.
fn unowned(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    reading: &ObjectReading,
    kind: FindingKind,
) -> Violation {
    let object = &reading.object;
    let message = match kind {
        FindingKind::Leak => format!("destroy leaves {object}"),
        _ => format!("{object} exists, but is in no state"),
    };
    let mut violation = Violation::new(kind, step, message).about(object);
    let origin = timeline.origin(reading);
    let is_made_here = origin.is_some_and(|origin| origin.step.id == step.id);
    let last_holder = timeline.steps[..=step.id]
        .iter()
        .rev()
        .find_map(|earlier| earlier.after.holder(object));
    if let Some(holder) = last_holder
        && !is_made_here
    {
        violation.program_blame = why_forgotten(step, holder);
        return violation.of_entry(Some(holder));
    }
    let Some(origin) = origin else {
        return violation;
    };
    violation.stack.clone_from(&origin.step.info.stack);
    violation = violation
        .caused_by(Some(origin.call))
        .on(creator(timeline, origin, reading));
    if kind == FindingKind::Orphan
        && let Some(address) = &violation.resource
        && let Some(twin) = twin_of(timeline, step, origin, address, object)
    {
        violation.message += &format!(
            "; it is a duplicate of {}, which {address} owns",
            twin.key.join(" / ")
        );
    }
    violation
}

/// Says why `holder` left the state, if the program or the suite asked to drop that resource and leave its object.
/// `None` if the step's plan has no such `forget` for the resource.
fn why_forgotten(step: &Step<'_>, holder: StackEntry<'_>) -> Option<String> {
    let address = Address::parse(&holder.entry.address)?;
    // A `state` step may name a module, or a block with several instances.
    let mut forgotten = step
        .plan()?
        .iter()
        .filter(|change| change.kind == ChangeKind::Forget);
    if !forgotten
        .any(|change| Address::parse(&change.address).is_some_and(|outer| outer.contains(&address)))
    {
        return None;
    }
    let reason = if step.is(Action::State) {
        "the suite dropped it from state"
    } else {
        "the program asks that it be left"
    };
    Some(reason.into())
}

/// Finds the object of which an orphan is a duplicate: another new object of the same type, which the resource at
/// `address` owns after the step `since` or a later one.
fn twin_of<'a>(
    timeline: &Timeline<'a>,
    since: &Step<'_>,
    origin: CallInStep<'_, '_>,
    address: &str,
    orphan: &ObjectId,
) -> Option<&'a ObjectId> {
    timeline.steps[since.id..].iter().find_map(|later| {
        let entry = later.after.entry(&origin.step.info.stack, address)?;
        let owned = &entry
            .claims
            .iter()
            .find(|claim| claim.owns && claim.object.type_name == orphan.type_name)?
            .object;
        // What the resource owned before is the object that the orphan was to replace.
        (owned != orphan && origin.step.before.owner(owned).is_none()).then_some(owned)
    })
}

/// The resource that created an object. `None` if the evidence does not leave exactly one.
///
/// Of several possible owners of the call, prefers a resource that owns the object later, then one with an error that
/// names the object, and then one that did not finish.
fn creator<'a>(
    timeline: &Timeline<'a>,
    origin: CallInStep<'_, 'a>,
    reading: &ObjectReading,
) -> Option<&'a str> {
    let creators = creators(origin, reading);
    let stack = &origin.step.info.stack;
    let later = timeline.steps[origin.step.id..]
        .iter()
        .filter(|step| step.info.stack == *stack)
        .collect_vec();
    let mut candidates = creators
        .iter()
        .map(|work| work.address.as_str())
        .unique()
        .collect_vec();
    keep_fitting(&mut candidates, |address| {
        let mut owners = later
            .iter()
            .filter_map(|step| step.after.owner(&reading.object));
        owners.any(|owner| owner.stack == stack && owner.entry.address == address)
    });
    keep_fitting(&mut candidates, |address| {
        let mut errors = later.iter().flat_map(|step| step.errors_of(address));
        errors.any(|error| is_named_in(&error.message, &reading.object))
    });
    keep_fitting(&mut candidates, |address| {
        creators
            .iter()
            .any(|work| work.address == address && !work.completed)
    });
    candidates.into_iter().exactly_one().ok()
}

/// What became of an orphan's create in an engine that records pending operations.
pub(super) struct PendingCreate {
    /// Whether the create is still pending when the suite's steps end.
    pub is_pending: bool,
    /// The end of the finding's message.
    pub remark: &'static str,
}

/// Says whether the engine has an orphan's create as a pending operation, and whether a later step adopted the object.
/// `None` for any other kind of violation, and for an engine that records no pending operations.
pub(super) fn pending_create(
    timeline: &Timeline<'_>,
    violation: &Violation,
) -> Option<PendingCreate> {
    if violation.kind != FindingKind::Orphan {
        return None;
    }
    let step = &timeline.steps[violation.step];
    let later = timeline.steps[step.id + 1..]
        .iter()
        .take_while(|other| other.info.phase == Phase::Suite);
    let last = later.last().unwrap_or(step);
    let was_pending = has_pending_create(step, violation)?;
    let is_pending = has_pending_create(last, violation)?;
    let is_adopted = last.after.holder(violation.object.as_ref()?).is_some();
    let remark = if is_adopted && was_pending {
        "; its create was pending, and a later step took it in"
    } else if is_adopted {
        "; a later step took it in"
    } else if was_pending && is_pending {
        "; the engine still has its create as pending"
    } else if was_pending {
        "; the engine had its create as pending, and has since forgotten it"
    } else {
        "; the engine has no record of it"
    };
    Some(PendingCreate {
        is_pending: was_pending && is_pending && !is_adopted,
        remark,
    })
}

/// Whether the state after `step` has a pending create of the violation's resource, or of any resource if that is not
/// known. `None` for an engine that keeps no record of pending operations.
fn has_pending_create(step: &Step<'_>, violation: &Violation) -> Option<bool> {
    let pending = step
        .after
        .states
        .get(violation.stack.as_str())?
        .pending
        .as_ref()?;
    let mut creates = pending
        .iter()
        .filter(|operation| operation.operation == "creating");
    Some(creates.any(|create| {
        violation
            .resource
            .as_ref()
            .is_none_or(|address| *address == create.address)
    }))
}

/// The orphans and out-of-band objects that were made inside an object which is in state.
pub(super) fn obstacles(timeline: &Timeline<'_>) -> Vec<ObjectId> {
    let Some(now) = timeline.steps.last().map(|step| &step.after) else {
        return Vec::new();
    };
    let orphans = check(timeline)
        .into_iter()
        .filter_map(|violation| violation.object)
        .collect_vec();
    let mut obstacles = Vec::new();
    for reading in now.present() {
        let object = &reading.object;
        let Some(origin) = timeline.origin(reading) else {
            continue;
        };
        if now.owner(object).is_some() || origin.step.info.phase == Phase::Setup {
            continue;
        }
        let is_orphan = orphans.contains(object) && now.holder(object).is_none();
        let mut parents = now
            .present()
            .filter(|parent| origin.call.names_object(&parent.object));
        if (is_orphan || origin.step.is(Action::Cloud))
            && parents.any(|parent| now.owner(&parent.object).is_some())
        {
            obstacles.push(object.clone());
        }
    }
    obstacles
}
