//! Finds a witness: the calls and values that show a provider's mistake.
//!
//! The sandbox's audit checks only the values that were written. So a witness may rely on the other parts of a
//! response, such as a default or a missing member, only if the response is real.
//!
//! A witness has a *claim*, which is a sentence about the provider's mistake, and the calls that show the mistake.
//! `Witness::new(claim, None)` makes a witness with no calls. An `Inquiry` is the violation whose blame is being
//! decided, with its step and its trigger. Its *own calls* are those that the violation's resource made, or may have
//! made.

mod claim;
mod failures;
mod objects;
mod plans;
mod updates;

pub(super) use self::claim::Witness;
pub use self::updates::of_update;
use super::inquiry::Inquiry;
use crate::check::circumstances::fault_in_words;
use crate::history::{FindingKind, Grade};
use crate::model::Action;
use crate::vocabulary::Role;

/// Finds a witness for a violation, by the rules for its kind. `None` if no calls show a mistake of the provider.
pub(super) fn find<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    if inquiry.has_unseen_calls() {
        return with_no_calls(inquiry);
    }
    match inquiry.violation.kind {
        FindingKind::Orphan => objects::unsaved(inquiry).or_else(|| objects::undeleted(inquiry)),
        FindingKind::Leak => objects::undeleted(inquiry),
        FindingKind::Ghost => objects::kept_in_state(inquiry).or_else(|| after_fault(inquiry)),
        FindingKind::Mismatch => objects::misread(inquiry).or_else(|| after_fault(inquiry)),
        FindingKind::MissedDrift => objects::unnoticed_change(inquiry),
        FindingKind::UnstablePlan => plans::unstable(inquiry).or_else(|| after_fault(inquiry)),
        FindingKind::Residue => updates::residue(inquiry),
        FindingKind::LostUpdate => {
            let write = inquiry.violating_call()?.call;
            let claim = format!(
                "{} was refused, and it saved the change all the same",
                write.call
            );
            Some(Witness::new(claim, [write]))
        }
        FindingKind::WriteOnRead => {
            let write = inquiry.violating_call()?.call;
            let claim = format!(
                "it sent {} while the engine only asked it to read",
                write.call
            );
            Some(Witness::new(claim, [write]))
        }
        FindingKind::GaveUp => {
            let faulted = inquiry.step.faulted_calls().next();
            Some(Witness::new(
                "another attempt would have succeeded".into(),
                faulted,
            ))
        }
        FindingKind::Crash => failures::crash(inquiry).or_else(|| failure_after_fault(inquiry)),
        FindingKind::Stuck | FindingKind::Expectation => failures::error(inquiry)
            .or_else(|| plans::default_unset_by_import(inquiry))
            .or_else(|| failure_after_fault(inquiry)),
        FindingKind::Hang => failure_after_fault(inquiry),
        FindingKind::Alias | FindingKind::CorruptState => after_fault(inquiry),
        // The two schemas show a breaking change, and no call does.
        FindingKind::BreakingChange => None,
    }
}

/// Finds a witness for a resource whose calls to its real server are not in the history. No response of a real server
/// excuses a panic or a breach of the plugin protocol. A plan that is not empty may be the server's doing.
fn with_no_calls<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    match inquiry.violation.kind {
        FindingKind::Crash => Some(Witness::standing_alone("it panicked against a real server")),
        FindingKind::Stuck | FindingKind::Expectation
            if inquiry.violation.error.breach.is_some() =>
        {
            Some(Witness::standing_alone(
                "the error says that it broke the plugin protocol, against a real server",
            ))
        }
        _ => after_fault(inquiry),
    }
}

/// Makes a witness of the fault or the out-of-band call that led to the violation. `None` if there is no such call, or
/// if the resource misbehaves without one too, since the call is then not shown to be the cause.
fn after_fault<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let trigger = inquiry.trigger?;
    if !inquiry.has_clean_control() {
        return None;
    }
    // A `disappear` that deletes nothing resets a setting, and the sandbox cannot vouch for what that leaves.
    let is_reset = trigger.step.info.disappeared.is_some() && trigger.call.role != Role::Delete;
    if is_reset && trigger.call.grade != Some(Grade::Real) {
        return None;
    }
    let name = &trigger.call.call;
    let claim = if trigger.step.is(Action::Cloud) {
        format!("it follows from {name}, which the cloud took out of band")
    } else {
        format!(
            "it follows from a fault on {name} ({})",
            fault_in_words(trigger)
        )
    };
    Some(Witness::new(claim, [trigger.call]))
}

/// Makes a witness for a command that fails after a fault: the faulted call, and the call that the provider stopped at.
/// `None` if `after_fault` finds no witness, or if a response of the sandbox may have caused the failure.
fn failure_after_fault<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let mut witness = after_fault(inquiry)?;
    if !failures::stopped_at_known_response(inquiry) || failures::failed_on_new_object(inquiry) {
        return None;
    }
    witness.add(inquiry.quoted_call().or_else(|| inquiry.last_call()));
    Some(witness)
}
