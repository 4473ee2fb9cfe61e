//! Witnesses for a command that panics or fails.
//!
//! A witness has a *claim*, which is a sentence about the provider's mistake, and the calls that show the mistake.
//! `Witness::new(claim, None)` makes a witness with no calls. An `Inquiry` is the violation whose blame is being
//! decided, with its step and its trigger. Its *own calls* are those that the violation's resource made, or may have
//! made.
//!
//! A *breach* is a violation of the plugin protocol that an error reports, such as a result that differs from the plan.

use itertools::Itertools;

use super::claim::Witness;
use crate::check::blame::inquiry::Inquiry;
use crate::check::crash::is_in_upgrade;
use crate::check::refusals::wrong_refusal;
use crate::check::update::without_indexes;
use crate::history::{Breach, ChangeKind, Event, Expect, FindingKind, Grade, wire};
use crate::model::{Action, Address};
use crate::vocabulary::{ErrorClass, Role};

/// Finds a witness for a crash: the provider died with no panic, or panicked on the program, on a null or on a real
/// response. `None` if the step has no outcome, if the panic followed a fault or an out-of-band call, or if it may be
/// due to a response of the sandbox.
pub(super) fn crash<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let Some(site) = &inquiry.step.outcome?.panic_site else {
        return Some(Witness::standing_alone(
            "it went away in the middle of a call, and no fault had killed it",
        ));
    };
    if inquiry.trigger.is_some() {
        return None;
    }
    // If the engine went on to change resources, the refresh had ended well, so its calls cannot have caused the panic.
    let last = inquiry
        .last_call()
        .filter(|call| !inquiry.step.is_in_refresh(call) || inquiry.step.work().is_empty());
    // An SDK that panics before it has sent anything may lack something that a user's machine would have.
    let is_before_any_call = last.is_none() && !site.is_in_sdk;
    // An update starts from what earlier responses put in state, and the sandbox's may lack a value that AWS fills in.
    let work = inquiry.step.work_on(inquiry.address());
    let is_update = work.is_some_and(|work| work.kind == ChangeKind::Update);
    let is_state_sound = !is_update || inquiry.has_only_real_responses();
    if site.is_in_planning || is_before_any_call && is_state_sound {
        return Some(Witness::standing_alone(
            "it panicked on the program alone, before any answer of the cloud",
        ));
    }
    let is_edited = inquiry.timeline.latest_edit(inquiry.step).is_some();
    if site.is_on_own_value && (is_edited || is_in_upgrade(inquiry.timeline, inquiry.step)) {
        let claim =
            "it panicked on a null or on a value's type, which only a state or a program can cause";
        return Some(Witness::new(claim.into(), None));
    }
    let last = last.filter(|call| call.grade == Some(Grade::Real))?;
    Some(Witness::new(
        format!("it panicked on the cloud's own answer to {}", last.call),
        [last],
    ))
}

/// Finds a witness for a failed command or assertion that needs no fault to explain it: a breach of the plugin protocol,
/// a refusal of a valid program, a data source that misreads its object, or a state that the provider cannot plan from.
pub(super) fn error<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    breach_of_protocol(inquiry)
        .or_else(|| refusal_of_valid_program(inquiry))
        .or_else(|| data_source_differs(inquiry))
        .or_else(|| unreadable_old_state(inquiry))
        .or_else(|| spoilt_state(inquiry))
}

/// Whether the provider's failure cannot be due to the body of a sandbox's response.
///
/// The result is false only if the resource failed with no fault and no quoted refusal, just after a success that is
/// not real and has values in it. The provider may then have failed on a member that the audit does not check.
pub(super) fn stopped_at_known_response(inquiry: &Inquiry<'_, '_>) -> bool {
    let step = inquiry.step;
    let is_faulted_here = inquiry
        .own_calls_in(step)
        .iter()
        .any(|call| call.fault.is_some());
    if step.succeeded() || is_faulted_here || inquiry.quoted_call().is_some() {
        return true;
    }
    let Some(last) = inquiry.last_call() else {
        return true;
    };
    let is_empty_or_refused = last
        .given_body()
        .is_none_or(|body| wire::scalars(body).is_empty());
    is_empty_or_refused || last.grade == Some(Grade::Real)
}

/// Whether the provider made a deleted object anew, and then failed on the sandbox's refusal of a read. It had coped with
/// the delete by then, and the same reads of a new object succeed where nothing was deleted.
pub(super) fn failed_on_new_object(inquiry: &Inquiry<'_, '_>) -> bool {
    let (Some(trigger), Some(refused)) = (inquiry.trigger, inquiry.quoted_call()) else {
        return false;
    };
    let is_out_of_band_delete = trigger.step.is(Action::Cloud) && trigger.call.role == Role::Delete;
    let was_made_anew = inquiry.own_calls().iter().any(|call| {
        call.role == Role::Create
            && call.succeeded()
            && (trigger.call.id..refused.id).contains(&call.id)
    });
    is_out_of_band_delete && was_made_anew && !refused.write && refused.grade != Some(Grade::Real)
}

/// Finds a witness in an error which says that the provider broke the plugin protocol. `None` if the error says no such
/// thing, or if the sandbox's responses may have caused the breach.
///
/// A breach counts only under `expect: clean` or `expect: stable`, unless it is about a resource's identity.
fn breach_of_protocol<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let violation = inquiry.violation;
    let breach = violation.error.breach?;
    let is_asked_for =
        violation.kind == FindingKind::Expectation && inquiry.step.is_held_to_protocol();
    if !is_asked_for && breach != Breach::Identity {
        return None;
    }
    if !matches!(breach, Breach::InconsistentResult | Breach::InvalidResult) {
        let claim = "the error says that it broke the plugin protocol, whatever the cloud answered";
        return Some(Witness::standing_alone(claim));
    }
    if violation.error.lost_null_element {
        let claim = "it plans a null element, which no response can hold, and its result lacks it";
        return Some(Witness::standing_alone(claim));
    }
    // A result that differs from the plan may be due to the cloud's response, unless the provider never sent the value.
    let calls = inquiry.own_calls_in(inquiry.step);
    if let Some(name) = &violation.error.nulled
        && violation.error.was_empty
        && !calls
            .iter()
            .any(|call| call.write && wire::has_member(name, &call.params))
    {
        let claim = format!("it never sent the empty {name}, so no cloud could have returned it");
        return Some(Witness::new(
            claim,
            calls.into_iter().find(|call| call.write),
        ));
    }
    let work = inquiry.step.work_on(inquiry.address());
    let is_update = work.is_some_and(|work| work.kind == ChangeKind::Update);
    if is_update
        && !inquiry.step.was_faulted()
        && calls.iter().all(|call| !call.write)
        && violation.error.nulled.is_none()
    {
        let claim = "its update made no write, and its result differs from its plan";
        return Some(Witness::new(claim.into(), inquiry.last_call()));
    }
    let claim = "its result differs from its plan on the cloud's own answers";
    inquiry
        .has_only_real_responses()
        .then(|| Witness::new(claim.into(), inquiry.last_call()))
}

/// Finds a witness that the step's error refuses a program which the case has shown to be valid.
fn refusal_of_valid_program<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let refusal = wrong_refusal(inquiry.timeline, inquiry.step)?;
    if refusal.error.address.as_deref() != inquiry.address() {
        return None;
    }
    if refusal.calls.is_empty() {
        return Some(Witness::standing_alone(&refusal.claim));
    }
    Some(Witness::new(refusal.claim, refusal.calls))
}

/// Finds a witness for a failed assertion that a data source has a resource's value of an attribute: the resource has
/// the cloud's value, and a read gave the data source that value too.
fn data_source_differs<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let data_source = inquiry.address()?;
    let address = Address::parse(data_source).filter(|address| address.is_data)?;
    let mut events = inquiry.step.events.iter();
    let key = events.find_map(|event| match event {
        Event::Asserted {
            held: false,
            keys,
            is_of_pair: true,
            ..
        } => keys.first(),
        _ => None,
    })?;
    let name = without_indexes(key);
    let now = &inquiry.step.after;
    let resources = now
        .entries()
        .filter(|resource| resource.entry.type_name == address.type_name);
    let resource = resources.exactly_one().ok()?;
    let in_state = resource.entry.claims.iter().find_map(|claim| {
        let in_cloud = now.presence(&claim.object)?.values()?.get(&name)?;
        claim
            .values
            .get(&name)
            .filter(|in_state| *in_state == in_cloud)
    })?;
    let value = serde_json::from_str(&in_state.shown).ok()?;
    let path: Vec<String> = name.split('.').map(str::to_owned).collect();
    let read = inquiry.own_calls().into_iter().rfind(|call| {
        let has_value = |body| wire::sighting(&path, &value, body) != wire::Sighting::None;
        call.may_be_of(data_source)
            && !call.owners.is_empty()
            && call.given_body().is_some_and(has_value)
    })?;
    let claim = format!(
        "{} gave the data source {name} as {}, which {} saves and the data source does not",
        read.call, in_state.shown, resource.entry.address
    );
    Some(Witness::new(claim, [read]))
}

/// Finds a witness for a plan that fails on the state which an older provider wrote.
///
/// `None` unless the violation is an unmet `expect: stable` in a step that upgrades the provider. Also `None` if a
/// fault or an out-of-band call led to the violation, or if a call failed other than a read of something that does not
/// exist.
fn unreadable_old_state<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let step = inquiry.step;
    let is_upgrade_plan = step.info.upgraded && step.info.expect == Expect::Stable;
    if inquiry.violation.kind != FindingKind::Expectation
        || !is_upgrade_plan
        || inquiry.trigger.is_some()
    {
        return None;
    }
    let went_well = step
        .calls
        .iter()
        .all(|call| call.succeeded() || !call.write && call.was_given(ErrorClass::NotFound));
    let claim = "no call failed, and it cannot plan the state that the old provider wrote";
    went_well.then(|| Witness::new(claim.into(), None))
}

/// Finds a witness for a command that fails before it changes any resource, though all its calls succeed.
///
/// Since the last successful apply, the cloud must be unchanged and a change to the resource must have failed. The
/// state that the failed change saved is then the only possible cause. `None` if any of that is not so, if the
/// violation names no resource, or if the violation has a trigger.
fn spoilt_state<'a>(inquiry: &Inquiry<'_, 'a>) -> Option<Witness<'a>> {
    let step = inquiry.step;
    let address = inquiry.address()?;
    if inquiry.trigger.is_some()
        || !step.work().is_empty()
        || step.calls.iter().any(|call| !call.succeeded())
    {
        return None;
    }
    let earlier = &inquiry.timeline.steps[..step.id];
    let good_apply = earlier
        .iter()
        .rposition(|other| other.is(Action::Apply) && other.succeeded())?;
    let since = &earlier[good_apply + 1..];
    if since.iter().any(|other| other.changed_cloud()) {
        return None;
    }
    // Return `None` unless one of those steps left its change to the resource unfinished.
    since.iter().find(|other| {
        other
            .work_on(Some(address))
            .is_some_and(|work| !work.completed)
    })?;
    let claim = format!(
        "the cloud is as the last good apply left it, and only the state that a failed update of {address} saved has changed"
    );
    Some(Witness::new(claim, None))
}
