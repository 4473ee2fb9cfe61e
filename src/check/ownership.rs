//! `orphan`, `leak` and `alias`: every object has exactly one owner, and none outlives destroy.

use super::attribution::attribute_call;
use std::collections::HashSet;

use super::finding::Suspect;
use super::naming::{is_named_in, names_object};
use super::timeline::{Held, Step, Timeline};
use crate::history::{CallRecord, ChangeKind, FindingKind, ObjectReading, Phase, Presence, Work};
use crate::model::{Action, ObjectId};

pub(super) fn aliases(timeline: &Timeline<'_>) -> Vec<Suspect> {
    let mut reported = HashSet::new();
    let mut found = Vec::new();
    for step in timeline.judged().filter(|step| step.observed && !step.is_concurrent()) {
        for reading in step.after.present() {
            let owners = step.after.claims(&reading.object).filter(|(_, claim)| claim.owns);
            let mut owners: Vec<_> = owners.map(|(held, _)| held).collect();
            // A deposed object shares its successor's address.
            owners.dedup_by_key(|held| (held.stack, &held.entry.address));
            if owners.len() < 2 || !reported.insert(&reading.object) {
                continue;
            }
            let several = step.after.states.len() > 1;
            let name = |held: &Held<'_>| match several {
                true => format!("{} of stack {}", held.entry.address, held.stack),
                false => held.entry.address.clone(),
            };
            let names: Vec<_> = owners.iter().map(name).collect();
            let message = format!("{} is owned by {}", reading.object, names.join(" and "));
            let asked = step.is(Action::Import) || reading.origin.as_ref().is_none_or(|origin| origin.named);
            let alias = Suspect::new(FindingKind::Alias, step, message).held_by(owners.last().copied());
            let asked_for = asked.then(|| "the program gives two resources one name".into());
            found.push(Suspect { asked_for, ..alias.about(&reading.object) });
        }
    }
    found
}

/// Orphans after each step, and leaks after each destroy and at the end.
pub(super) fn strays(timeline: &Timeline<'_>) -> Vec<Suspect> {
    let last_look = timeline.judged().next_back().filter(|step| step.is(Action::Sweep)).map(|step| step.id);
    let (mut orphans, mut leaks) = (HashSet::new(), HashSet::new());
    let mut found = Vec::new();
    for step in timeline.judged().filter(|step| step.observed) {
        // An object that is made again under the same name can be lost again.
        let still_exists = |object: &&ObjectId| step.after.presence(object) != Some(&Presence::Absent);
        orphans.retain(still_exists);
        leaks.retain(still_exists);
        for reading in step.after.present().filter(|reading| is_the_cases(timeline, step, reading)) {
            let object = &reading.object;
            if is_a_later_branchs(timeline, step, reading) {
                continue;
            }
            let is_stray =
                step.after.holder(object).is_none() && !may_be_held_unseen(timeline, step, reading);
            let was_destroyed =
                step.is(Action::Destroy) && step.succeeded() && step.before.holder(object).is_some();
            if Some(step.id) == last_look || is_stray && was_destroyed {
                found.extend(leaks.insert(object).then(|| stray(timeline, step, reading, FindingKind::Leak)));
            } else if is_stray && step.runs_engine() && !leaks.contains(object) && orphans.insert(object) {
                found.push(stray(timeline, step, reading, FindingKind::Orphan));
            }
        }
    }
    found
}

/// Every step of a `parallel` ends with the same cloud, so an object waits for the last that had to do with it.
fn is_a_later_branchs(timeline: &Timeline<'_>, step: &Step<'_>, reading: &ObjectReading) -> bool {
    let mut later = timeline.steps[step.group.clone()].iter().filter(|other| other.id > step.id);
    let holder = step.before.holder(&reading.object);
    match timeline.origin(reading).filter(|(made_in, _)| step.group.contains(&made_in.id)) {
        Some((made_in, _)) => made_in.id > step.id,
        None => {
            holder.is_some_and(|it| later.any(|other| other.runs_engine() && other.info.stack == it.stack))
        }
    }
}

/// The provider made it, or a stack has owned it since it was made.
fn is_the_cases(timeline: &Timeline<'_>, now: &Step<'_>, reading: &ObjectReading) -> bool {
    let made_in = timeline.origin(reading).map(|(step, _)| step);
    let since = made_in.map_or(0, |step| step.id + 1).min(now.id);
    let mut commands = timeline.steps[since..=now.id].iter().filter(|step| step.runs_engine());
    made_in.is_some_and(Step::runs_engine) || commands.any(|it| it.after.owner(&reading.object).is_some())
}

/// A resource of a type that the catalog lacks was at work when the object was made, is in state,
/// and either names the object or is the only one that could have made it.
fn may_be_held_unseen(timeline: &Timeline<'_>, now: &Step<'_>, reading: &ObjectReading) -> bool {
    let Some((made_in, call)) = timeline.origin(reading) else { return false };
    let has_known_maker = makers(made_in, call, reading).next().is_some();
    // The resource may have moved to another address since.
    if !has_known_maker && now.after.entries().any(|held| held.entry.mentions.contains(&reading.object)) {
        return true;
    }
    made_in.work().iter().filter(|work| work.spans(call.started)).any(|work| {
        let entry =
            now.after.entry(&made_in.info.stack, &work.address).filter(|entry| entry.claims.is_empty());
        entry.is_some_and(|entry| !has_known_maker || entry.mentions.contains(&reading.object))
    })
}

/// The resources at work during the call that are of a type to hold its object.
fn makers<'a>(step: &Step<'a>, call: &CallRecord, reading: &ObjectReading) -> impl Iterator<Item = &'a Work> {
    let types = reading.origin.as_ref().map_or(&[][..], |origin| &origin.resource_types);
    let fits = move |work: &&Work| work.kind != ChangeKind::Delete && types.contains(&work.type_name);
    step.work().iter().filter(move |work| work.spans(call.started)).filter(fits)
}

fn stray(timeline: &Timeline<'_>, step: &Step<'_>, reading: &ObjectReading, kind: FindingKind) -> Suspect {
    let object = &reading.object;
    let message = match kind {
        FindingKind::Leak => format!("destroy leaves {object}"),
        _ => format!("{object} exists, but is in no state"),
    };
    let mut suspect = Suspect::new(kind, step, message).about(object);
    let origin = timeline.origin(reading);
    let made_here = origin.filter(|(made_in, _)| made_in.id == step.id);
    let last_holder = timeline.steps[..=step.id].iter().rev().find_map(|step| step.after.holder(object));
    if let (Some(held), None) = (last_holder, made_here) {
        let mut plan = step.plan().unwrap_or_default().iter();
        let forgotten = plan.any(|it| it.address == held.entry.address && it.kind == ChangeKind::Forget);
        suspect.asked_for =
            (forgotten || held.entry.retained).then(|| "the program asks that it be left".into());
        return suspect.held_by(Some(held));
    }
    let Some((made_in, call)) = origin else { return suspect };
    suspect.stack.clone_from(&made_in.info.stack);
    suspect.call = Some(call.id);
    suspect.resource = maker(timeline, reading).map(str::to_owned);
    let twin = timeline.steps[step.id..].iter().find_map(|later| {
        let entry = later.after.entry(&suspect.stack, suspect.resource.as_deref()?)?;
        let own =
            entry.claims.iter().find(|claim| claim.owns && claim.object.type_name == object.type_name)?;
        // What the resource owned before is the object that this one was to replace.
        let is_twin = own.object != *object && made_in.before.owner(&own.object).is_none();
        is_twin.then_some((&entry.address, &own.object))
    });
    if let (Some((address, twin)), FindingKind::Orphan) = (twin, kind) {
        suspect.message += &format!("; it is a duplicate of {}, which {address} owns", twin.key.join(" / "));
    }
    suspect
}

/// The resource that made the call. Calls carry no address, so among several this goes by evidence:
/// who owns the retry's object, who owns this one later, whose error names it, who alone did not finish.
fn maker<'a>(timeline: &Timeline<'a>, reading: &ObjectReading) -> Option<&'a str> {
    let (step, call) = timeline.origin(reading)?;
    let candidates = makers(step, call, reading).map(|work| work.address.as_str()).collect();
    let later = timeline.steps[step.id..].iter().filter(|later| later.info.stack == step.info.stack);
    let is_retry = |other| timeline.origin(other).is_some_and(|(_, retry)| retry.shares_invocation(call));
    let owns = |address: &str, step: &Step<'_>, object: &ObjectId| {
        step.after.owner(object).is_some_and(|it| it.stack == step.info.stack && it.entry.address == address)
    };
    let owns_retry =
        |it: &str| step.after.present().any(|other| is_retry(other) && owns(it, step, &other.object));
    let owns_later = |it: &str| later.clone().any(|step| owns(it, step, &reading.object));
    let names_it = |it: &str| {
        let mut errors = later.clone().flat_map(|step| step.errors_of(it));
        errors.any(|error| is_named_in(&error.message, &reading.object))
    };
    let is_unfinished =
        |it: &str| makers(step, call, reading).any(|work| work.address == it && !work.completed);
    attribute_call(candidates, &[&owns_retry, &owns_later, &names_it, &is_unfinished]).certain()
}

/// Whether the engine has an orphan's create as pending to the last, and that in words.
pub(super) fn pending(timeline: &Timeline<'_>, suspect: &Suspect) -> Option<(bool, &'static str)> {
    let is_pending = |step: &Step<'_>| {
        let mut pending = step.after.states.get(suspect.stack.as_str())?.pending.as_ref()?.iter();
        Some(pending.any(|it| {
            it.operation == "creating" && suspect.resource.as_ref().is_none_or(|own| *own == it.address)
        }))
    };
    let object = suspect.object.as_ref().filter(|_| suspect.kind == FindingKind::Orphan)?;
    let later = timeline.steps[suspect.step..].iter();
    let last = later.take_while(|step| step.id == suspect.step || step.info.phase == Phase::Suite).last()?;
    let is_adopted = last.after.holder(object).is_some();
    Some(match (is_pending(&timeline.steps[suspect.step])?, is_pending(last)?) {
        (true, _) if is_adopted => (false, "; its create was pending, and a later step took it in"),
        (false, _) if is_adopted => (false, "; a later step took it in"),
        (true, true) => (true, "; the engine still has its create as pending"),
        (true, false) => (false, "; the engine had its create as pending, and has since forgotten it"),
        (false, _) => (false, "; the engine has no record of it"),
    })
}

pub(super) fn obstacles(timeline: &Timeline<'_>) -> Vec<ObjectId> {
    let Some(now) = timeline.steps.last().map(|step| &step.after) else { return Vec::new() };
    let orphans: Vec<_> = strays(timeline).into_iter().filter_map(|suspect| suspect.object).collect();
    let is_obstacle = |reading: &&ObjectReading| {
        let Some((step, call)) = timeline.origin(reading) else { return false };
        let unowned = now.owner(&reading.object).is_none() && step.info.phase != Phase::Setup;
        let is_orphan = orphans.contains(&reading.object) && now.holder(&reading.object).is_none();
        let mut parents = now.present().filter(|parent| names_object(call, &parent.object));
        unowned && (step.is(Action::Cloud) || is_orphan) && parents.any(|it| now.owner(&it.object).is_some())
    };
    now.present().filter(is_obstacle).map(|reading| reading.object.clone()).collect()
}
