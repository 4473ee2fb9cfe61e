//! Witnesses for the findings in which state and cloud disagree about an object.
//!
//! A witness has a *claim*, which is a sentence about the provider's mistake, and the calls that show the mistake.
//! `Witness::new(claim, None)` makes a witness with no calls. An `Inquiry` is the violation whose blame is being
//! decided, with its step and its trigger. Its *own calls* are those that the violation's resource made, or may have
//! made. The *violating call* is the call that the check named: the create of an orphan, or the out-of-band call of a
//! missed drift.

use super::claim::Witness;
use crate::check::blame::inquiry::Inquiry;
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Grade};
use crate::support::{members, plain_text};
use crate::vocabulary::{ErrorClass, Role, is_request_id};

/// Finds a witness that the provider created an object and did not save it in state. The claim says how the provider
/// could have known of the object: from the response, by its name, or by an idempotency token.
///
/// `None` if the create or the object is not on record. Also `None` if there is no trigger, the create's step
/// succeeded, and the resource was saved or is not known.
pub(super) fn unsaved<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let made = inquiry.violating_call()?;
    let create = made.call;
    // A resource that was saved with no fault may well own the object, under a key that the harness has got wrong.
    let is_saved = inquiry.address().is_none() || made.step.saved(inquiry.address());
    if inquiry.trigger.is_none() && made.step.succeeded() && is_saved {
        return None;
    }
    let retries = made.step.repeats_of(create);
    let origin = inquiry
        .step
        .after
        .reading(inquiry.violation.object.as_ref()?)?
        .origin
        .as_ref()?;
    let claim = if create.given.is_some() {
        "it was told of the object, and did not save it"
    } else if origin.named {
        "it could have found the object by its name"
    } else if made.step.refused_repeat_of(create) {
        "the cloud allows only one such object, so it could have found the object by the values that it sent"
    } else {
        "the operation takes a token that makes a retry safe"
    };
    let mut witness = Witness::new(claim.into(), [create]);
    // The first retry is enough to show what the provider did after the create.
    witness.add(retries.first().copied());
    witness.add(inquiry.trigger.map(|trigger| trigger.call));
    if !made.step.succeeded() {
        witness.add(inquiry.quoted_call());
    }
    Some(witness)
}

/// Finds a witness that the provider dropped an object from state without deleting it.
///
/// `None` if the violation has no object, if no resource owned the object before the step, or if a resource still holds
/// it afterwards. Also `None` if the provider sent a successful delete, if the cloud said with no fault that the
/// object was gone, or if nothing but a read of the sandbox came before the drop.
pub(super) fn undeleted<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let step = inquiry.step;
    let object = inquiry.violation.object.as_ref()?;
    if step.before.owner(object).is_none() || step.after.holder(object).is_some() {
        return None;
    }
    let calls = inquiry.own_calls_in(step);
    let deletes: Vec<_> = calls
        .iter()
        .filter(|call| call.role == Role::Delete && call.succeeded())
        .collect();
    let fault = inquiry
        .trigger
        .filter(|trigger| trigger.step.id == step.id)
        .map(|trigger| trigger.call);
    // After a fault, the provider may have deleted a part of the object and then stopped.
    let has_deleted_it = match fault {
        Some(fault) => deletes
            .iter()
            .any(|delete| delete.id >= fault.id && delete.names_object(object)),
        // A write with another verb, such as `Disable`, may remove the object on AWS and not in the sandbox.
        None => !deletes.is_empty() || calls.iter().any(|call| may_delete_on_aws(call)),
    };
    let last = inquiry.last_call();
    // A provider is right to believe a cloud that says, with no fault, that the object is gone.
    let was_told_gone =
        fault.is_none() && last.is_some_and(|call| call.was_given(ErrorClass::NotFound));
    // The sandbox's success may lack a member by which the provider recognises its object.
    let may_be_misled = inquiry.trigger.is_none()
        && last
            .is_some_and(|call| !call.write && call.succeeded() && call.grade != Some(Grade::Real));
    if has_deleted_it || was_told_gone || may_be_misled {
        return None;
    }
    let after = match fault.and_then(|call| Some((&call.call, call.told.as_ref()?))) {
        Some((name, told)) => format!(" after {name} answered {told}"),
        None => String::new(),
    };
    let claim = format!("it dropped the object from state{after}, and no call deleted it");
    Some(Witness::new(claim, fault.or(last)))
}

fn may_delete_on_aws(call: &CallRecord) -> bool {
    call.changed_cloud() && call.role != Role::Create && call.grade != Some(Grade::Real)
}

/// Finds a witness that the provider kept an object in state though it knew that the object was gone. The witness is
/// the provider's own delete, or a read's "not found" that no later success contradicts. `None` if the step's unfaulted
/// calls about the object have neither, or if the violation has no object.
pub(super) fn kept_in_state<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let calls = unfaulted_calls_about_object(inquiry)?;
    if let Some(delete) = calls
        .iter()
        .rfind(|call| call.role == Role::Delete && call.succeeded())
    {
        let claim = format!("it sent {}, and kept the object in state", delete.call);
        return Some(Witness::new(claim, [*delete]));
    }
    let position = calls
        .iter()
        .position(|call| !call.write && call.was_given(ErrorClass::NotFound))?;
    if calls[position..].iter().any(|call| call.succeeded()) {
        return None;
    }
    let read = calls[position];
    let claim = format!(
        "{} answered {}, and it kept the object in state",
        read.call,
        read.told.as_ref()?
    );
    Some(Witness::new(claim, [read]))
}

/// Finds a witness that a response gave the provider the cloud's value of an attribute, and that the provider saved
/// another value. Only the first attribute that mismatches is tried.
///
/// `None` if the cloud's value is not on record in full, or if no unfaulted call about the object returned that value.
pub(super) fn misread<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    // The `particulars` of a mismatch are the names of the attributes that differ.
    let name = inquiry.violation.particulars.first()?;
    let in_cloud = inquiry
        .step
        .after
        .presence(inquiry.violation.object.as_ref()?)?
        .values()?;
    // `shown` is the value as JSON text. A long value is cut short, and may then not parse.
    let value = serde_json::from_str(&in_cloud.get(name)?.shown).ok()?;
    let path: Vec<String> = name.split('.').map(str::to_owned).collect();
    let read = unfaulted_calls_about_object(inquiry)?
        .into_iter()
        .find(|call| {
            call.given_body()
                .is_some_and(|body| wire::look_for(&path, &value, body) != Sighting::None)
        })?;
    let claim = format!(
        "{} gave it that value of {name}, and it saved another",
        read.call
    );
    Some(Witness::new(claim, [read]))
}

/// Finds a witness that the provider did not undo an out-of-band change. The witness is that change, with any write
/// that failed to undo it or any read that showed it.
///
/// `None` if the change is not on record, or if the sandbox could explain the finding: the write that failed to undo
/// the change got no real response, or the change is a delete in the sandbox whose effect no read shows.
pub(super) fn unnoticed_change<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let change = inquiry.violating_call()?.call;
    let calls = inquiry.own_calls_in(inquiry.step);
    if let Some(undoing) = calls.iter().find(|call| call.changed_cloud()) {
        // Whether a write undoes the change is up to the cloud, so only a real one can show that it does not.
        let claim = format!(
            "it answered {} with {}, which did not undo that",
            change.call, undoing.call
        );
        return (undoing.grade == Some(Grade::Real))
            .then(|| Witness::new(claim, [change, *undoing]));
    }
    let earlier = inquiry.own_calls();
    // A read shows the change if the same request did not get the same response before the change.
    let reads_as_before = |read: &&CallRecord| {
        let mut before_change = earlier.iter().filter(|other| other.id < change.id);
        before_change.any(|other| {
            other.call == read.call && other.params == read.params && says_the_same(other, read)
        })
    };
    if let Some(read) = calls
        .iter()
        .filter(|call| !call.owners.is_empty())
        .rfind(|read| !reads_as_before(read))
    {
        // After a delete, the sandbox may go on returning the object where the real cloud would not find it.
        if change.role == Role::Delete
            && read.grade != Some(Grade::Real)
            && returns_object_of(read, change)
        {
            return None;
        }
        let claim = format!(
            "{} showed it what {} had done out of band, and it planned nothing",
            read.call, change.call
        );
        return Some(Witness::new(claim, [change, *read]));
    }
    // No read of the provider's shows the change. A delete in the sandbox then counts only if the harness's own reading
    // shows which object it changed.
    if inquiry.violation.object.is_none()
        && change.role == Role::Delete
        && change.grade != Some(Grade::Real)
    {
        return None;
    }
    let claim = format!(
        "the cloud took {} out of band, and none of its reads shows that",
        change.call
    );
    Some(Witness::new(claim, [change]))
}

/// Whether two reads got the same response, but for the members that differ whether or not the object has changed.
fn says_the_same(one: &CallRecord, other: &CallRecord) -> bool {
    let (Some(one), Some(other)) = (one.answer(), other.answer()) else {
        return one.cloud == other.cloud;
    };
    let steady = |response| {
        let mut members = members(response);
        members.retain(|(path, value)| {
            // A listing's own version moves with every write to the server.
            let is_volatile =
                is_request_id(&path.concat()) || path[..] == ["metadata", "resourceVersion"];
            // An object's members are listed too, so the object itself need not be compared.
            !is_volatile && !value.is_object() && !value[0].is_object()
        });
        members
    };
    steady(one) == steady(other)
}

/// Whether the response to `read` has every value by which `delete` named its object.
fn returns_object_of(read: &CallRecord, delete: &CallRecord) -> bool {
    let keys: Vec<_> = delete
        .plain_parameters()
        .map(|(_, key)| plain_text(key))
        .collect();
    read.given_body()
        .is_some_and(|body| !keys.is_empty() && keys.iter().all(|key| wire::holds(key, body)))
}

/// The step's calls that name the violation's object and had no fault. `None` if the violation has no object.
fn unfaulted_calls_about_object<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Vec<&'a CallRecord>> {
    let object = inquiry.violation.object.as_ref()?;
    let calls = inquiry.step.calls.iter().copied();
    Some(
        calls
            .filter(|call| call.fault.is_none() && call.names_object(object))
            .collect(),
    )
}
