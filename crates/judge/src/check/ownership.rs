//! `orphan`, `leak` and `alias`: every object has exactly one owner, and none outlives destroy.

use std::collections::HashSet;

use super::finding::Violation;
use super::timeline::{StackEntry, Step, Timeline};
use crate::history::is_named_in;
use crate::history::keep_fitting;
use crate::history::{
    CallRecord, ChangeKind, FindingKind, ObjectReading, Phase, Presence, StateEntry, Work,
};
use crate::model::{Action, Address, ObjectId};

pub(super) fn aliases(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline
        .judged()
        .filter(|step| step.observed && !step.is_concurrent())
    {
        for reading in step.after.present() {
            let owners = step
                .after
                .claims(&reading.object)
                .filter(|(_, claim)| claim.owns);
            let mut owners: Vec<_> = owners.map(|(held, _)| held).collect();
            // A deposed object shares its successor's address.
            owners.dedup_by_key(|held| (held.stack, &held.entry.address));
            if owners.len() < 2 || !reported.insert(&reading.object) {
                continue;
            }
            let several = step.after.states.len() > 1;
            let name = |held: &StackEntry<'_>| match several {
                true => format!("{} of stack {}", held.entry.address, held.stack),
                false => held.entry.address.clone(),
            };
            let names: Vec<_> = owners.iter().map(name).collect();
            let message = format!("{} is owned by {}", reading.object, names.join(" and "));
            let asked = step.is(Action::Import)
                || reading.origin.as_ref().is_none_or(|origin| origin.named);
            let alias =
                Violation::new(FindingKind::Alias, step, message).of_entry(owners.last().copied());
            let program_blame = asked.then(|| "the program gives two resources one name".into());
            found.push(Violation {
                program_blame,
                ..alias.about(&reading.object)
            });
        }
    }
    found
}

/// Orphans after each step, and leaks after each destroy and at the end.
pub(super) fn orphans_and_leaks(timeline: &Timeline<'_>) -> Vec<Violation> {
    let final_reading = timeline
        .judged()
        .next_back()
        .filter(|step| step.is(Action::Sweep))
        .map(|step| step.id);
    let (mut orphans, mut leaks) = (HashSet::new(), HashSet::new());
    let mut found = Vec::new();
    for step in timeline.judged().filter(|step| step.observed) {
        // An object that is made again under the same name can be lost again.
        let still_exists =
            |object: &&ObjectId| step.after.presence(object) != Some(&Presence::Absent);
        orphans.retain(still_exists);
        leaks.retain(still_exists);
        for reading in step
            .after
            .present()
            .filter(|reading| belongs_to_case(timeline, step, reading))
        {
            let object = &reading.object;
            if belongs_to_later_branch(timeline, step, reading)
                || is_retained(timeline, step, reading)
            {
                continue;
            }
            let is_unowned = step.after.holder(object).is_none()
                && !may_have_unchecked_owner(timeline, step, reading);
            let was_destroyed = step.is(Action::Destroy)
                && step.succeeded()
                && step.before.holder(object).is_some();
            if Some(step.id) == final_reading || is_unowned && was_destroyed {
                let is_new = leaks.insert(object);
                found.extend(is_new.then(|| unowned(timeline, step, reading, FindingKind::Leak)));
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

/// Whether the resource that last held the object asked that its delete leave it.
fn is_retained(timeline: &Timeline<'_>, now: &Step<'_>, reading: &ObjectReading) -> bool {
    let since = timeline
        .origin(reading)
        .map_or(0, |(made_in, _)| made_in.id)
        .min(now.id);
    let mut holders = timeline.steps[since..=now.id]
        .iter()
        .filter_map(|step| Some((step.id, step.after.holder(&reading.object)?)));
    holders.next_back().is_some_and(|(at, held)| {
        let deletes_it = |step: &Step<'_>| {
            step.is(Action::Destroy)
                || step
                    .work()
                    .iter()
                    .any(|it| it.kind == ChangeKind::Delete && it.address == held.entry.address)
        };
        held.entry.retained && timeline.steps[at..=now.id].iter().any(deletes_it)
    })
}

/// Every step of a `parallel` ends with the same cloud, so an object is judged at the last that touched it.
fn belongs_to_later_branch(
    timeline: &Timeline<'_>,
    step: &Step<'_>,
    reading: &ObjectReading,
) -> bool {
    let mut later = timeline.steps[step.group.clone()]
        .iter()
        .filter(|other| other.id > step.id);
    let holder = step.before.holder(&reading.object);
    match timeline
        .origin(reading)
        .filter(|(made_in, _)| step.group.contains(&made_in.id))
    {
        Some((made_in, _)) => made_in.id > step.id,
        None => holder.is_some_and(|it| {
            later.any(|other| other.runs_engine() && other.info.stack == it.stack)
        }),
    }
}

/// Whether the provider made the object, or a stack has owned it since it was made.
fn belongs_to_case(timeline: &Timeline<'_>, now: &Step<'_>, reading: &ObjectReading) -> bool {
    let made_in = timeline.origin(reading).map(|(step, _)| step);
    let since = made_in.map_or(0, |step| step.id + 1).min(now.id);
    let mut commands = timeline.steps[since..=now.id]
        .iter()
        .filter(|step| step.runs_engine());
    made_in.is_some_and(Step::runs_engine)
        || commands.any(|it| it.after.owner(&reading.object).is_some())
}

/// Whether a resource of a type that the catalog lacks may own the object. It must be in state, have been
/// at work when the object was made, and either name the object or be the only one that could have made it.
fn may_have_unchecked_owner(
    timeline: &Timeline<'_>,
    now: &Step<'_>,
    reading: &ObjectReading,
) -> bool {
    let Some((made_in, call)) = timeline.origin(reading) else {
        return false;
    };
    let has_known_creator = creators(made_in, call, reading).next().is_some();
    let holders = reading
        .origin
        .as_ref()
        .map_or(&[][..], |origin| &origin.resource_types);
    // The resource may have moved to another address since.
    if !has_known_creator
        && now
            .after
            .entries()
            .any(|held| held.entry.mentions.contains(&reading.object))
    {
        return true;
    }
    made_in
        .work()
        .iter()
        .filter(|work| work.spans(call.started))
        .any(|work| {
            // A learnt type has an object of its own, and may make others as well.
            let is_unseen = |entry: &&StateEntry| {
                entry
                    .claims
                    .iter()
                    .all(|claim| claim.object.type_name == entry.type_name)
                    && !holders.contains(&entry.type_name)
            };
            let entry = now
                .after
                .entry(&made_in.info.stack, &work.address)
                .filter(|entry| entry.claims.is_empty() || is_unseen(entry));
            entry
                .is_some_and(|entry| !has_known_creator || entry.mentions.contains(&reading.object))
        })
}

/// The resources at work during the call that are of a type to hold its object.
fn creators<'a>(
    step: &Step<'a>,
    call: &CallRecord,
    reading: &ObjectReading,
) -> impl Iterator<Item = &'a Work> {
    let types = reading
        .origin
        .as_ref()
        .map_or(&[][..], |origin| &origin.resource_types);
    let fits =
        move |work: &&Work| work.kind != ChangeKind::Delete && types.contains(&work.type_name);
    step.work()
        .iter()
        .filter(move |work| work.spans(call.started))
        .filter(fits)
}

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
    let made_here = origin.filter(|(made_in, _)| made_in.id == step.id);
    let last_holder = timeline.steps[..=step.id]
        .iter()
        .rev()
        .find_map(|step| step.after.holder(object));
    if let (Some(held), None) = (last_holder, made_here) {
        let mut plan = step.plan().unwrap_or_default().iter();
        // A `state` step may name a module, or a block with several instances.
        let is_within =
            |outer: &str| match (Address::parse(outer), Address::parse(&held.entry.address)) {
                (Some(outer), Some(inner)) => outer.contains(&inner),
                _ => false,
            };
        let forgotten = plan.any(|it| is_within(&it.address) && it.kind == ChangeKind::Forget);
        violation.program_blame = forgotten.then(|| match step.is(Action::State) {
            true => "the suite dropped it from state".into(),
            false => "the program asks that it be left".into(),
        });
        return violation.of_entry(Some(held));
    }
    let Some((made_in, call)) = origin else {
        return violation;
    };
    violation.stack.clone_from(&made_in.info.stack);
    violation.call = Some(call.id);
    violation.resource = creator(timeline, reading).map(str::to_owned);
    let twin = timeline.steps[step.id..].iter().find_map(|later| {
        let entry = later
            .after
            .entry(&violation.stack, violation.resource.as_deref()?)?;
        let own = entry
            .claims
            .iter()
            .find(|claim| claim.owns && claim.object.type_name == object.type_name)?;
        // What the resource owned before is the object that this one was to replace.
        let is_twin = own.object != *object && made_in.before.owner(&own.object).is_none();
        is_twin.then_some((&entry.address, &own.object))
    });
    if let (Some((address, twin)), FindingKind::Orphan) = (twin, kind) {
        violation.message += &format!(
            "; it is a duplicate of {}, which {address} owns",
            twin.key.join(" / ")
        );
    }
    violation
}

/// The resource that created an object. Among several, it is the one that owns the retry's object, that owns
/// this one later, whose error names it, or that alone did not finish.
fn creator<'a>(timeline: &Timeline<'a>, reading: &ObjectReading) -> Option<&'a str> {
    let (step, call) = timeline.origin(reading)?;
    let mut candidates: Vec<&str> = creators(step, call, reading)
        .map(|work| work.address.as_str())
        .collect();
    let later = timeline.steps[step.id..]
        .iter()
        .filter(|later| later.info.stack == step.info.stack);
    let is_retry = |other| {
        timeline
            .origin(other)
            .is_some_and(|(_, retry)| retry.shares_invocation(call))
    };
    let owns = |address: &str, step: &Step<'_>, object: &ObjectId| {
        step.after
            .owner(object)
            .is_some_and(|it| it.stack == step.info.stack && it.entry.address == address)
    };
    let owns_retry = |it: &str| {
        step.after
            .present()
            .any(|other| is_retry(other) && owns(it, step, &other.object))
    };
    let owns_later = |it: &str| later.clone().any(|step| owns(it, step, &reading.object));
    let names_it = |it: &str| {
        let mut errors = later.clone().flat_map(|step| step.errors_of(it));
        errors.any(|error| is_named_in(&error.message, &reading.object))
    };
    let is_unfinished =
        |it: &str| creators(step, call, reading).any(|work| work.address == it && !work.completed);
    keep_fitting(&mut candidates, owns_retry);
    keep_fitting(&mut candidates, owns_later);
    keep_fitting(&mut candidates, names_it);
    keep_fitting(&mut candidates, is_unfinished);
    (candidates.len() == 1).then(|| candidates[0])
}

/// Whether an orphan's create is still pending when the suite's steps end, and a remark for its message.
pub(super) fn pending(
    timeline: &Timeline<'_>,
    violation: &Violation,
) -> Option<(bool, &'static str)> {
    let is_pending = |step: &Step<'_>| {
        let mut pending = step
            .after
            .states
            .get(violation.stack.as_str())?
            .pending
            .as_ref()?
            .iter();
        Some(pending.any(|it| {
            it.operation == "creating"
                && violation
                    .resource
                    .as_ref()
                    .is_none_or(|own| *own == it.address)
        }))
    };
    let object = violation
        .object
        .as_ref()
        .filter(|_| violation.kind == FindingKind::Orphan)?;
    let later = timeline.steps[violation.step..].iter();
    let last = later
        .take_while(|step| step.id == violation.step || step.info.phase == Phase::Suite)
        .last()?;
    let is_adopted = last.after.holder(object).is_some();
    Some(
        match (
            is_pending(&timeline.steps[violation.step])?,
            is_pending(last)?,
        ) {
            (true, _) if is_adopted => (
                false,
                "; its create was pending, and a later step took it in",
            ),
            (false, _) if is_adopted => (false, "; a later step took it in"),
            (true, true) => (true, "; the engine still has its create as pending"),
            (true, false) => (
                false,
                "; the engine had its create as pending, and has since forgotten it",
            ),
            (false, _) => (false, "; the engine has no record of it"),
        },
    )
}

pub(super) fn obstacles(timeline: &Timeline<'_>) -> Vec<ObjectId> {
    let Some(now) = timeline.steps.last().map(|step| &step.after) else {
        return Vec::new();
    };
    let orphans: Vec<_> = orphans_and_leaks(timeline)
        .into_iter()
        .filter_map(|violation| violation.object)
        .collect();
    let is_obstacle = |reading: &&ObjectReading| {
        let Some((step, call)) = timeline.origin(reading) else {
            return false;
        };
        let unowned = now.owner(&reading.object).is_none() && step.info.phase != Phase::Setup;
        let is_orphan = orphans.contains(&reading.object) && now.holder(&reading.object).is_none();
        let mut parents = now
            .present()
            .filter(|parent| call.names_object(&parent.object));
        unowned
            && (step.is(Action::Cloud) || is_orphan)
            && parents.any(|it| now.owner(&it.object).is_some())
    };
    now.present()
        .filter(is_obstacle)
        .map(|reading| reading.object.clone())
        .collect()
}
