//! What caused a finding, and who could have prevented it.

use super::finding::{Blame, Cause, Suspect};
use super::timeline::{Step, Timeline, names_entry, names_object};
use crate::history::{Action, CallRecord, CloudAnswer, Event, Exit, FindingKind, Signal};

/// The engine's own complaints about a program, which involve no provider.
const PROGRAM_ERRORS: [&str; 7] = [
    "Unsupported argument",
    "Unsupported block type",
    "Missing required argument",
    "Reference to undeclared",
    "Invalid reference",
    "No value for required variable",
    "Instance cannot be destroyed",
];

pub(super) type Trigger<'t, 'a> = (&'t Step<'a>, &'a CallRecord);

/// The faulted or out-of-band call that led to the finding.
pub(super) fn trigger<'t, 'a>(timeline: &'t Timeline<'a>, suspect: &Suspect) -> Option<Trigger<'t, 'a>> {
    let own = suspect.call.and_then(|id| timeline.call(id));
    if let Some(own) = own.filter(|(step, call)| call.fault.is_some() || step.is(Action::Cloud)) {
        return Some(own);
    }
    let showed_in = own.map_or(suspect.step, |(step, _)| step.id);
    // These happen within a step; the rest can be the late result of an earlier one.
    let is_immediate =
        matches!(suspect.kind, FindingKind::Orphan | FindingKind::Alias | FindingKind::CorruptState);
    for step in timeline.steps[..=showed_in].iter().rev() {
        let out_of_band =
            step.calls.iter().copied().filter(|call| step.is(Action::Cloud) && call.changed_cloud());
        let causes: Vec<_> = step.faulted_calls().chain(out_of_band).collect();
        let concerns = |call: &&&CallRecord| {
            let entry =
                suspect.resource.as_ref().and_then(|address| step.before.entry(&suspect.stack, address));
            suspect.object.as_ref().is_some_and(|object| names_object(call, object))
                || entry.is_some_and(|entry| names_entry(call, entry))
        };
        if let Some(call) = causes.iter().rev().find(concerns).or(causes.last()) {
            return Some((step, call));
        }
        let was_put_right = step.id < showed_in && step.is(Action::Apply) && step.succeeded();
        if was_put_right || is_immediate && own.is_some() {
            break;
        }
    }
    None
}

pub(super) fn cause((step, call): Trigger<'_, '_>) -> Cause {
    let rule = call.fault.as_ref().and_then(|fired| step.info.faults.get(fired.rule));
    Cause { call: call.call.clone(), kind: rule.map_or("cloud", |rule| &rule.kind).to_owned() }
}

/// The first that fits decides.
pub(super) fn assign(timeline: &Timeline<'_>, suspect: &Suspect) -> (Blame, String) {
    let step = &timeline.steps[suspect.step];
    let call = suspect.call.and_then(|id| timeline.call(id));
    let verdicts = [
        (Blame::Sandbox, sandbox(timeline, suspect)),
        (Blame::Program, program(step, suspect)),
        (Blame::Engine, engine(step, suspect, call)),
        (Blame::Api, api(step, suspect, call)),
    ];
    let first = verdicts.into_iter().find_map(|(blame, reason)| Some((blame, reason?)));
    first.unwrap_or_else(|| (Blame::Provider, provider(step, suspect, call).to_owned()))
}

fn sandbox(timeline: &Timeline<'_>, suspect: &Suspect) -> Option<String> {
    let step = &timeline.steps[suspect.step];
    let lost = step.calls.iter().find_map(|call| match &call.cloud {
        CloudAnswer::Unknown { reason } => {
            Some(format!("the sandbox did not answer {}: {reason}", call.call))
        }
        _ => None,
    });
    // A call that the emulator could not do leaves its mark on all that follows.
    let earlier = timeline.steps[..suspect.step]
        .iter()
        .filter(|step| step.calls.iter().any(|call| matches!(call.cloud, CloudAnswer::Unsupported { .. })));
    lost.or_else(|| [step].into_iter().chain(earlier).find_map(Step::sandbox_gap))
}

fn program(step: &Step<'_>, suspect: &Suspect) -> Option<String> {
    if suspect.asked_for.is_some() || !matches!(suspect.kind, FindingKind::Stuck | FindingKind::Expectation) {
        return suspect.asked_for.clone();
    }
    if PROGRAM_ERRORS.iter().any(|error| suspect.message.contains(error)) {
        return Some("the engine refuses the program".into());
    }
    // A create collided with an object that another resource owns, or that the suite itself made.
    let work = step.work().iter().rfind(|work| Some(&work.address) == suspect.resource.as_ref())?;
    let collisions = step.calls.iter().filter(|call| {
        let is_taken =
            matches!(&call.cloud, CloudAnswer::Refused { code, .. } if code.contains("AlreadyExists"));
        is_taken && work.spans(call.started)
    });
    collisions.into_iter().find_map(|call| {
        let mut taken = step.after.present().filter(|sighting| names_object(call, &sighting.object));
        taken.find_map(|sighting| {
            let owner =
                step.after.owner(&sighting.object).filter(|held| held.entry.type_name == work.type_name)?;
            let is_another = owner.stack != suspect.stack || owner.entry.address != work.address;
            is_another.then(|| format!("the program gives it the name of {}", owner.entry.address))
        })
    })
}

fn engine(step: &Step<'_>, suspect: &Suspect, call: Option<Trigger<'_, '_>>) -> Option<String> {
    let signals: Vec<_> = step.faulted_calls().filter_map(|call| call.fault.as_ref()?.signal).collect();
    let is_loss =
        matches!(suspect.kind, FindingKind::Orphan | FindingKind::CorruptState | FindingKind::Expectation);
    let has_died = step.exited(Exit::Killed) || !signals.is_empty() && super::doubt::provider_died(step);
    // An orphan whose answer was lost before the kill, and whose resource then finished, is not the kill's.
    let was_finished =
        step.work().iter().any(|work| work.completed && Some(&work.address) == suspect.resource.as_ref())
            && suspect
                .resource
                .as_ref()
                .is_some_and(|address| step.after.entry(&suspect.stack, address).is_some());
    if is_loss && !was_finished && (has_died || signals.contains(&Signal::Kill)) {
        return Some("the process was killed before it could save this".into());
    }
    let unanswered = call.is_some_and(|(_, call)| call.told.is_none());
    if suspect.kind == FindingKind::Orphan && !was_finished && unanswered && !signals.is_empty() {
        return Some("the interrupted engine had the call cancelled before its answer came".into());
    }
    let engine_crashed = suspect.detail.as_ref().is_some_and(|stack| stack.starts_with('!'));
    let unreadable = step.events.iter().any(|event| matches!(event, Event::StateUnreadable { .. }));
    (engine_crashed || suspect.kind == FindingKind::CorruptState && unreadable)
        .then(|| "this is in the engine, where no provider has a say".into())
}

fn api(step: &Step<'_>, suspect: &Suspect, call: Option<Trigger<'_, '_>>) -> Option<String> {
    let (_, call) = call.filter(|(_, call)| call.told.is_none() && call.token.is_none())?;
    let origin = step.after.sighting(suspect.object.as_ref()?)?.origin.as_ref()?;
    (suspect.kind == FindingKind::Orphan && !origin.named)
        .then(|| format!("{} takes no token, and its object has no name to find it by", call.call))
}

fn provider(step: &Step<'_>, suspect: &Suspect, call: Option<Trigger<'_, '_>>) -> &'static str {
    let origin = suspect.object.as_ref().and_then(|object| step.after.sighting(object)?.origin.as_ref());
    match (suspect.kind, call, origin) {
        (FindingKind::Orphan, Some((_, call)), _) if call.told.is_some() => {
            "it was told of the object, and did not save it"
        }
        (FindingKind::Orphan, Some(_), Some(origin)) if origin.named => {
            "it could have found the object by its name"
        }
        (FindingKind::Orphan, Some(_), _) => "the operation takes a token that makes a retry safe",
        _ => "the sandbox, the program, the engine and the API do not account for it",
    }
}
