//! What caused a finding, and who could have prevented it.

use super::evidence::{has_name, weigh};
use super::finding::{Blame, Cause, Violation};
use super::lag;
use super::timeline::{Step, Timeline, Trigger};
use super::{lifecycle, modelled};
use crate::history::FindingKind::*;
use crate::history::is_named_in;
use crate::history::{CallRecord, CloudResponse, Diagnostic, Exit, Phase};
use crate::model::{Action, Signal};

/// The faulted or out-of-band call that led to the finding.
pub(super) fn trigger<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &Violation,
) -> Option<Trigger<'t, 'a>> {
    let own = violation.call.and_then(|id| timeline.call(id));
    if let Some(own) = own.filter(|(step, call)| call.fault.is_some() || step.is(Action::Cloud)) {
        return Some(own);
    }
    let showed_in = own.map_or(violation.step, |(step, _)| step.id);
    // These kinds are caused within their own step. The others can be the late result of an earlier one.
    let is_immediate = matches!(violation.kind, Orphan | Alias | CorruptState);
    let mut causes = Vec::new();
    for step in timeline.steps[..=showed_in].iter().rev() {
        let is_cause = |call: &&CallRecord| {
            call.fault.is_some() || step.is(Action::Cloud) && call.changed_cloud()
        };
        causes.extend(
            step.calls
                .iter()
                .copied()
                .rev()
                .filter(is_cause)
                .map(|call| (step, call)),
        );
        let is_whole =
            step.is(Action::Apply) && step.info.stack == violation.stack && !step.info.targeted;
        let was_put_right = step.id < showed_in && is_whole && step.succeeded();
        if was_put_right || is_immediate && own.is_some() {
            break;
        }
    }
    let concerns = |(step, call): &&Trigger<'_, '_>| {
        let address = violation.resource.as_deref();
        let entry = address.and_then(|address| step.before.entry(&violation.stack, address));
        violation
            .object
            .as_ref()
            .is_some_and(|object| call.names_object(object))
            || entry.is_some_and(|entry| call.names_entry(entry))
    };
    let could_reach =
        |(step, _): &&Trigger<'_, '_>| step.is(Action::Cloud) || step.info.stack == violation.stack;
    // A kill is the cause of whatever it cut short, whichever call it was aimed at.
    let mut in_step = causes.iter().filter(|(step, _)| step.id == violation.step);
    let step = &timeline.steps[violation.step];
    let is_cut = is_immediate && was_cut_short(step, violation, own);
    let kill = in_step
        .clone()
        .find(|(_, call)| is_cut && call.signal().is_some());
    let is_unsaved = step
        .outcome
        .is_some_and(|outcome| outcome.unsaved.is_some());
    let kill = kill.or_else(|| in_step.find(|(_, call)| is_unsaved && call.backend));
    kill.or_else(|| causes.iter().find(concerns))
        .or_else(|| causes.iter().find(could_reach))
        .copied()
}

pub(super) fn cause((step, call): Trigger<'_, '_>) -> Cause {
    let kind = step
        .rule_on(call)
        .map_or("cloud".into(), |rule| rule.kind.to_string());
    Cause {
        call: call.call.clone(),
        kind,
    }
}

/// Blames the sandbox, the program, the engine or the API, in that order, and otherwise goes by the evidence.
pub(super) fn assign<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &'t Violation,
    trigger: Option<Trigger<'t, 'a>>,
) -> (Blame, String) {
    let step = &timeline.steps[violation.step];
    let call = violation.call.and_then(|id| timeline.call(id));
    let verdicts = [
        (Blame::Sandbox, sandbox(timeline, violation)),
        (Blame::Program, program(timeline, step, violation)),
        (Blame::Engine, engine(timeline, violation, call)),
        (Blame::Api, api(step, violation, call)),
    ];
    let first = verdicts
        .into_iter()
        .find_map(|(blame, reason)| Some((blame, reason?)));
    first
        .or_else(|| violation.ruling.clone())
        .or_else(|| lifecycle::weigh(timeline, violation, trigger))
        .or_else(|| {
            Some((
                Blame::Sandbox,
                modelled::doubt(timeline, violation, trigger)?,
            ))
        })
        .unwrap_or_else(|| weigh(timeline, violation, trigger))
}

fn sandbox(timeline: &Timeline<'_>, violation: &Violation) -> Option<String> {
    // A call that the sandbox failed may be the cause of anything after it.
    let mut earlier = timeline.steps[..violation.step].iter();
    let gap = timeline.steps[violation.step]
        .sandbox_gap()
        .or_else(|| earlier.find_map(Step::failed_call));
    gap.or_else(|| later_refusal(timeline, violation))
}

/// A call that the guard refuses shows that its resource reaches beyond the case, into an account that others share.
/// Their objects may be what the resource read before, so a refusal also explains the resource's earlier findings.
fn later_refusal(timeline: &Timeline<'_>, violation: &Violation) -> Option<String> {
    // Nobody else's object can make a provider panic, or lose an object of the case's own.
    if matches!(violation.kind, Crash | Orphan | CorruptState) {
        return None;
    }
    for step in &timeline.steps[violation.step..] {
        for call in &step.calls {
            let CloudResponse::Forbidden { reason } = &call.cloud else {
                continue;
            };
            let callers = &call.owners;
            let may_be_same = match violation.resource.as_deref() {
                Some(address) => {
                    call.may_be_of(address) || callers.is_empty() && step.runs_engine()
                }
                None => true,
            };
            if may_be_same {
                return Some(format!("the guard refused {}: {reason}", call.call));
            }
        }
    }
    None
}

fn program(timeline: &Timeline<'_>, step: &Step<'_>, violation: &Violation) -> Option<String> {
    if violation.program_blame.is_some() || !matches!(violation.kind, Stuck | Expectation) {
        return violation.program_blame.clone();
    }
    if violation.error.is_invalid_program {
        return Some("the engine refuses the program".into());
    }
    let is_refused_for_good =
        lag::has_healed(timeline, violation) == Some(false) && violation.error.is_missing_object;
    if is_refused_for_good
        && timeline
            .steps
            .iter()
            .all(|step| !step.saved(violation.resource.as_deref()))
    {
        return Some("it names something that does not exist, with or without the lag".into());
    }
    // A create collided with an object that another resource owns, or that the suite itself made.
    let work = step.work_on(violation.resource.as_deref())?;
    let collisions: Vec<_> = step.collisions(Some(&work.address)).collect();
    let names = |call: &CallRecord, object| {
        call.names_object(object)
            || call.call.starts_with("cloudcontrol:") && is_named_in(&violation.message, object)
    };
    let is_taken = |object| collisions.iter().any(|call| names(call, object));
    let mut taken = step
        .after
        .cloud
        .iter()
        .filter(|seen| is_taken(&seen.object));
    taken.find_map(|seen| {
        if let Some(owner) = step
            .after
            .owner(&seen.object)
            .or_else(|| step.before.owner(&seen.object))
        {
            let is_another = owner.stack != violation.stack || owner.entry.address != work.address;
            return (is_another && owner.entry.type_name == work.type_name)
                .then(|| format!("the program gives it the name of {}", owner.entry.address));
        }
        let (made_in, _) = timeline.origin(seen)?;
        let is_made_by_suite = made_in.is(Action::Cloud) || made_in.info.phase == Phase::Setup;
        (is_made_by_suite
            && seen
                .origin
                .as_ref()?
                .resource_types
                .contains(&work.type_name))
        .then(|| {
            format!(
                "the program gives it the name of {}, which the suite made",
                seen.object
            )
        })
    })
}

fn engine(
    timeline: &Timeline<'_>,
    violation: &Violation,
    call: Option<Trigger<'_, '_>>,
) -> Option<String> {
    let step = &timeline.steps[violation.step];
    let address = violation.resource.as_deref();
    let is_unanswered =
        call.is_some_and(|(_, call)| call.told.is_none() || was_cancelled(step, call));
    let is_cut = was_cut_short(step, violation, call);
    let unsaved = step.outcome.and_then(|outcome| outcome.unsaved.as_ref());
    let is_lost_write = match violation.kind {
        Orphan => step.work_on(address).is_none_or(|work| work.completed),
        kind => kind == Expectation && address.is_none(),
    };
    if let Some(file) = unsaved.filter(|_| is_lost_write) {
        return Some(format!(
            "the backend did not take the state, which the engine left in {file}"
        ));
    }
    let is_locked_out = step.outcome.is_some_and(|outcome| outcome.locked_out);
    let reason = match violation.kind {
        Expectation | Stuck if is_locked_out => "the engine could not get the state's lock",
        Orphan | CorruptState | Expectation if is_cut && was_killed(step) => {
            "the process was killed before it could save this"
        }
        Orphan if is_cut && is_unanswered => {
            "the interrupted engine had the call cancelled before its answer came"
        }
        Stuck | Expectation if collides_after_signal(timeline, step, address) => {
            "it collides with an object that a signal kept from being saved"
        }
        CorruptState => "the engine writes the state, and no provider has a say in that",
        Crash if step.outcome?.panic_site.as_ref()?.is_in_engine => "the engine itself panicked",
        _ => return None,
    };
    Some(reason.into())
}

/// On a busy machine a held response can be released before its caller has acted on the signal, and go unread.
fn was_cancelled(step: &Step<'_>, call: &CallRecord) -> bool {
    let cancels_it = |Diagnostic { facts, .. }: &Diagnostic| {
        facts.cancelled_unnamed || facts.cancelled.iter().any(|name| name == call.operation())
    };
    call.signal().is_some() && step.errors().iter().any(cancels_it)
}

fn was_killed(step: &Step<'_>) -> bool {
    let sent_kill = step
        .calls
        .iter()
        .any(|call| call.signal() == Some(Signal::Kill));
    step.exited(Exit::Killed) || step.provider_died() || sent_kill
}

/// Whether every create since a signal has collided. For a type that the catalog lacks, that is the only
/// sign that the signal left an orphan.
fn collides_after_signal(timeline: &Timeline<'_>, now: &Step<'_>, address: Option<&str>) -> bool {
    let collides = |step: &Step<'_>| step.collisions(address).next().is_some();
    let is_signalled = |step: &Step<'_>| {
        step.signalled_calls()
            .any(|call| !step.was_done_with(address, call))
    };
    let earlier = timeline.steps[..now.id]
        .iter()
        .filter(|step| step.info.stack == now.info.stack);
    let last = earlier
        .filter(|step| step.work_on(address).is_some())
        .rfind(|step| !collides(step));
    collides(now) && last.is_some_and(|step| is_signalled(step) && !step.saved(address))
}

/// Whether a signal came while the resource could still have been saved. A resource that lost
/// its response, and then finished or failed before the signal, had already lost its object.
fn was_cut_short(step: &Step<'_>, violation: &Violation, own: Option<Trigger<'_, '_>>) -> bool {
    let address = violation.resource.as_deref();
    let is_unanswered = own.is_some_and(|(_, call)| call.told.is_none());
    let was_lost_before = |signalled| is_unanswered && step.was_done_with(address, signalled);
    !step.saved(address)
        && step
            .signalled_calls()
            .next()
            .is_some_and(|signalled| !was_lost_before(signalled))
}

fn api(step: &Step<'_>, violation: &Violation, call: Option<Trigger<'_, '_>>) -> Option<String> {
    if let Some((_, last)) = call.filter(|(_, last)| {
        violation.kind == Hang && last.was_given(crate::vocabulary::ErrorClass::ServerError)
    }) {
        return Some(format!(
            "{} kept failing with a server error, which an SDK is right to retry",
            last.call
        ));
    }
    let (_, call) = call.filter(|(_, call)| call.told.is_none() && call.token.is_none())?;
    (violation.kind == Orphan && !has_name(step, violation)?).then(|| {
        format!(
            "{} takes no token, and its object has no name to find it by",
            call.call
        )
    })
}
