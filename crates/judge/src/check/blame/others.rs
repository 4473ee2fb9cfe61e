//! The findings that no provider could have prevented, since the program, the engine or the API caused them.
//!
//! An `Inquiry` is the violation whose blame is being decided, with its step and its trigger. Its *own calls* are those
//! that the violation's resource made, or may have made. The *violating call* is the call that the check named, such as
//! the create of an orphan. A *collision* is a call that the cloud refused because a name is in use.

use super::inquiry::Inquiry;
use super::trigger::was_cut_short;
use crate::check::finding::Blame;
use crate::check::lag;
use crate::check::timeline::Step;
use crate::history::FindingKind::{CorruptState, Crash, Expectation, Hang, Orphan, Stuck};
use crate::history::{
    CallRecord, ChangeKind, CloudResponse, Exit, ObjectReading, Phase, Work, is_named_in,
};
use crate::model::{Action, Signal};
use crate::vocabulary::ErrorClass;

/// The first of the program, the engine and the API that accounts for the finding, with the reason.
pub(super) fn blame(inquiry: &Inquiry<'_, '_>) -> Option<(Blame, String)> {
    if let Some(reason) = program(inquiry) {
        return Some((Blame::Program, reason));
    }
    if let Some(reason) = engine(inquiry) {
        return Some((Blame::Engine, reason));
    }
    Some((Blame::Api, api(inquiry)?))
}

/// Says why the program is to blame, or returns `None` if nothing shows that. Either the check itself gave a reason, or
/// a command failed on an invalid program, on a missing object, or on a name that is already taken.
fn program(inquiry: &Inquiry<'_, '_>) -> Option<String> {
    let Inquiry {
        timeline,
        violation,
        step,
        ..
    } = *inquiry;
    if violation.program_blame.is_some() || !matches!(violation.kind, Stuck | Expectation) {
        return violation.program_blame.clone();
    }
    if violation.error.is_invalid_program {
        return Some("the engine refuses the program".into());
    }
    // A missing object is the program's mistake only if the failure remained after a lag had passed, and the resource
    // was never saved.
    let outlasts_lag = lag::has_healed(timeline, violation) == Some(false);
    let was_ever_saved = timeline
        .steps
        .iter()
        .any(|step| step.saved(inquiry.address()));
    if outlasts_lag && violation.error.is_missing_object && !was_ever_saved {
        return Some("it names something that does not exist, with or without the lag".into());
    }
    let work = step.work_on(inquiry.address())?;
    let collisions = step.collisions(inquiry.address());
    for reading in step.after.cloud {
        // Cloud Control has the name inside a document, so there only the error shows it.
        let is_named_by = |call: &&CallRecord| {
            call.names_object(&reading.object)
                || call.service() == Some("cloudcontrol")
                    && is_named_in(&violation.message, &reading.object)
        };
        if collisions.iter().any(is_named_by)
            && let Some(reason) = name_clash(inquiry, work, reading)
        {
            return Some(reason);
        }
    }
    None
}

/// Says why the program is to blame for a create, `work`, that collided with the object `taken`: another resource of
/// the same type owns that object, or the suite made the object out of band or in its setup.
///
/// `None` if the owner is the same resource or has another type. For an object with no owner, `None` if the suite did
/// not make it, or if the resource's type cannot hold it.
fn name_clash(inquiry: &Inquiry<'_, '_>, work: &Work, taken: &ObjectReading) -> Option<String> {
    let step = inquiry.step;
    if let Some(owner) = step
        .after
        .owner(&taken.object)
        .or_else(|| step.before.owner(&taken.object))
    {
        let is_itself =
            owner.stack == inquiry.violation.stack && owner.entry.address == work.address;
        if is_itself || owner.entry.type_name != work.type_name {
            return None;
        }
        return Some(format!(
            "the program gives it the name of {}",
            owner.entry.address
        ));
    }
    let made_in = inquiry.timeline.origin(taken)?.step;
    let is_made_by_suite = made_in.is(Action::Cloud) || made_in.info.phase == Phase::Setup;
    if !is_made_by_suite
        || !taken
            .origin
            .as_ref()?
            .resource_types
            .contains(&work.type_name)
    {
        return None;
    }
    Some(format!(
        "the program gives it the name of {}, which the suite made",
        taken.object
    ))
}

/// Says why the engine is to blame, or returns `None` if nothing shows that. The engine is blamed for its own panics,
/// for a state that it could not lock, store or keep readable, and for work that a signal kept from being saved.
fn engine(inquiry: &Inquiry<'_, '_>) -> Option<String> {
    let Inquiry {
        violation, step, ..
    } = *inquiry;
    if let Some(file) = step.outcome.and_then(|outcome| outcome.unsaved.as_ref())
        && is_for_want_of_state(inquiry)
    {
        return Some(format!(
            "the backend did not take the state, which the engine left in {file}"
        ));
    }
    let violating = inquiry.violating_call();
    let is_cut_short = was_cut_short(step, violation, violating);
    let got_no_response =
        violating.is_some_and(|own| own.call.given.is_none() || was_cancelled(step, own.call));
    let is_locked_out = step.outcome.is_some_and(|outcome| outcome.locked_out);
    let reason = match violation.kind {
        Expectation | Stuck if is_locked_out => "the engine could not get the state's lock",
        Orphan | CorruptState | Expectation if is_cut_short && was_killed(step) => {
            "the process was killed before it could save this"
        }
        Orphan if is_cut_short && got_no_response => {
            "the interrupted engine had the call cancelled before its answer came"
        }
        Stuck | Expectation if collides_since_signal(inquiry) => {
            "it collides with an object that a signal kept from being saved"
        }
        Stuck | Expectation if follows_unheard_create(inquiry) => {
            "the engine was killed before it could save what the provider had made"
        }
        CorruptState => "the engine writes the state, and no provider has a say in that",
        Crash if step.outcome?.panic_site.as_ref()?.is_in_engine => "the engine itself panicked",
        _ => return None,
    };
    Some(reason.into())
}

/// Whether the engine's failure to store the state explains the finding. It explains an orphan unless the resource's
/// create failed, and a failed expectation that names no resource.
fn is_for_want_of_state(inquiry: &Inquiry<'_, '_>) -> bool {
    match inquiry.violation.kind {
        Orphan => inquiry
            .step
            .work_on(inquiry.address())
            .is_none_or(|work| work.completed),
        Expectation => inquiry.address().is_none(),
        _ => false,
    }
}

/// Whether a signal was sent during the call, and an error of the step says that the call was cancelled.
///
/// The record of the call cannot show this. On a busy machine the proxy can release a held response before the provider
/// has acted on the signal, and the response is then recorded as given though it was never read.
fn was_cancelled(step: &Step<'_>, call: &CallRecord) -> bool {
    let mut all_facts = step.errors().iter().map(|error| &error.facts);
    call.signal().is_some()
        && all_facts.any(|facts| {
            facts.cancelled_unnamed || facts.cancelled.iter().any(|name| name == call.operation())
        })
}

fn was_killed(step: &Step<'_>) -> bool {
    let sent_kill = step
        .calls
        .iter()
        .any(|call| call.signal() == Some(Signal::Kill));
    step.exited(Exit::Killed) || step.provider_died() || sent_kill
}

/// Whether a signal kept the resource from being saved, and every create of it since has failed on a name in use. For a
/// type that the catalog lacks, those collisions are the only sign that the signal left an orphan.
fn collides_since_signal(inquiry: &Inquiry<'_, '_>) -> bool {
    let address = inquiry.address();
    if inquiry.step.collisions(address).is_empty() {
        return false;
    }
    // Go back to the latest step that worked on the resource with no collision. That step must be the one that the
    // signal cut short.
    for earlier in inquiry.timeline.steps[..inquiry.step.id].iter().rev() {
        let worked_on_it =
            earlier.info.stack == inquiry.step.info.stack && earlier.work_on(address).is_some();
        if worked_on_it && earlier.collisions(address).is_empty() {
            let was_signalled = earlier
                .signalled_calls()
                .any(|call| !earlier.was_done_with(address, call));
            return was_signalled && !earlier.saved(address);
        }
    }
    false
}

/// Whether the resource is still in no state after the engine was killed during its create. A provider that checks for a
/// name in use by a read, or with no proxy, makes no call that shows the collision.
fn follows_unheard_create(inquiry: &Inquiry<'_, '_>) -> bool {
    let Some(trigger) = inquiry.trigger else {
        return false;
    };
    let work = trigger.step.work_on(inquiry.address());
    trigger.call.signal() == Some(Signal::Kill)
        && trigger.step.id < inquiry.step.id
        && trigger.step.exited(Exit::Killed)
        && trigger.step.changed_cloud()
        && work.is_some_and(|work| work.kind == ChangeKind::Create)
        && !trigger.step.saved(inquiry.address())
        && !inquiry.step.saved(inquiry.address())
}

/// Says why the API is to blame, or returns `None` if nothing shows that. The API is blamed for an orphan that no
/// provider could find again, and for a hang or a failure that server errors caused.
fn api(inquiry: &Inquiry<'_, '_>) -> Option<String> {
    match inquiry.violation.kind {
        Orphan => unfindable_object(inquiry),
        Hang => {
            let last = inquiry.violating_call()?.call;
            last.was_given(ErrorClass::ServerError).then(|| {
                format!(
                    "{} kept failing with a server error, which an SDK is right to retry",
                    last.call
                )
            })
        }
        Stuck | Expectation => broken_server(inquiry),
        _ => None,
    }
}

/// Says why no provider could have found an orphan whose create lost its response: the object has no name, or a retry
/// made a second object with the same name.
///
/// `None` if the response arrived, if the create takes an idempotency token, or if the cloud refused a
/// retry. Also `None` if the create or the object is not on record, or if the object has a name and no retry made a
/// second object.
fn unfindable_object(inquiry: &Inquiry<'_, '_>) -> Option<String> {
    let made = inquiry.violating_call()?;
    let create = made.call;
    if create.given.is_some() || create.token.is_some() {
        return None;
    }
    if made.step.refused_repeat_of(create) {
        return None;
    }
    let orphan = inquiry
        .step
        .after
        .reading(inquiry.violation.object.as_ref()?)?;
    if !orphan.origin.as_ref()?.named {
        return Some(format!(
            "{} takes no token, and its object has no name to find it by",
            create.call
        ));
    }
    // A retry that succeeds may only have overwritten the object, so a second object has to show.
    let made_second_object = |retry: &&CallRecord| {
        let mut others = inquiry
            .step
            .after
            .cloud
            .iter()
            .filter(|reading| reading.object != orphan.object);
        let has_object = others.any(|reading| {
            inquiry
                .timeline
                .origin(reading)
                .is_some_and(|made| made.call.id == retry.id)
        });
        has_object && retry.flaws.is_empty()
    };
    if made.step.repeats_of(create).iter().any(made_second_object) {
        return Some(format!(
            "{} takes no token, and lets two objects have one name",
            create.call
        ));
    }
    None
}

/// Says that the server itself failed with a 5xx status, if the command stopped at such a call. `None` if the command
/// stopped elsewhere, or if an out-of-band call led to the violation.
///
/// Only a real server gives such a refusal, since the sandbox records its own failures as other kinds of response.
fn broken_server(inquiry: &Inquiry<'_, '_>) -> Option<String> {
    // Some servers answer 500 for an object that is gone, and a provider has to know that.
    if inquiry
        .trigger
        .is_some_and(|trigger| trigger.step.is(Action::Cloud))
    {
        return None;
    }
    let call = inquiry.quoted_call().or_else(|| inquiry.last_call())?;
    match &call.cloud {
        CloudResponse::Refused { status, .. } if *status >= 500 => Some(format!(
            "the server itself failed on {}, with the status {status}",
            call.call
        )),
        _ => None,
    }
}
