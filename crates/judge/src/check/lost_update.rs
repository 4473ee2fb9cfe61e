//! `lost-update`: a change that the cloud refused is planned again.
//!
//! A refused write is *mended* if a later write made up for it, or if the provider could rightly do without it. An
//! *edit* is a step's change to some arguments of the program. A `wire::Scalar` is one text, number or boolean of a
//! request or a response, with the names that lead to it.

use super::signature::Detail;
use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::{CallRecord, ChangeKind, CloudResponse, FindingKind, Work, wire};
use crate::model::{Action, canonical};
use crate::vocabulary::{ErrorClass, Role};

/// An error of one of these classes tells a provider that its write was not needed.
const NOT_NEEDED: [ErrorClass; 3] = [
    ErrorClass::NotFound,
    ErrorClass::NameInUse,
    ErrorClass::NothingToDo,
];

/// Finds the creates and updates in which a write was refused, and that the next plan does not try again.
pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for apply in timeline.judged().filter(|step| step.is(Action::Apply)) {
        // Going through each resource's calls is slow in a large apply.
        if !apply.calls.iter().any(|call| is_refused_write(call)) {
            continue;
        }
        for work in apply.work() {
            if matches!(work.kind, ChangeKind::Create | ChangeKind::Update) {
                found.extend(lost_update(timeline, apply, work));
            }
        }
    }
    found
}

/// Reports one resource's create or update, if a write that would have changed the cloud was refused, no other write
/// made up for it, and the next plan has no change for the resource.
fn lost_update(timeline: &Timeline<'_>, apply: &Step<'_>, work: &Work) -> Option<Violation> {
    let refused = unmended_refusal(apply, work)?;
    if repeats_accepted_write(timeline, apply, work, refused)?
        || !carries_edit(timeline, apply, work, refused)
    {
        return None;
    }
    let plan = plan_that_omits(timeline, apply, work)?;
    let message = format!(
        "the cloud never took {} for {}, yet the next plan has no change for it",
        refused.call, work.address
    );
    let mut violation =
        Violation::new(FindingKind::LostUpdate, plan, message).on(Some(&work.address));
    // A signature already names a call that a fault hit.
    if refused.fault.is_none() {
        violation = violation.with(Detail::Call, refused.stable_name());
    }
    Some(violation.caused_by(Some(refused)))
}

/// Whether a call is a write that the cloud refused, or that never reached the cloud.
fn is_refused_write(call: &CallRecord) -> bool {
    call.write
        && matches!(
            call.cloud,
            CloudResponse::NotSent | CloudResponse::Refused { .. }
        )
}

/// The resource's last refused write during `work`. `None` if no write was refused, if that write may be another
/// resource's, or if it was mended.
///
/// In work that succeeded, the write is mended unless a fault refused it, no write followed, and the error does not say
/// that the write was needless. In work that failed, only a later call of the same operation mends it.
fn unmended_refusal<'a>(apply: &Step<'a>, work: &Work) -> Option<&'a CallRecord> {
    let mut writes = apply.calls_during(work);
    writes.retain(|call| call.write);
    let position = writes.iter().rposition(|write| is_refused_write(write))?;
    let refused = writes[position];
    // Go on only if the refused write certainly is this resource's. A write that makes up for it need not be certain.
    refused.owner()?;
    let later = &writes[position + 1..];
    let is_mended = if work.completed {
        // Providers try calls that may fail, and make up for one call with another.
        refused.fault.is_none()
            || !later.is_empty()
            || NOT_NEEDED.into_iter().any(|class| refused.was_given(class))
    } else {
        later.iter().any(|write| write.call == refused.call)
    };
    (!is_mended).then_some(refused)
}

/// Whether the last accepted call of the same operation had the same parameters as `refused`, so that the refusal lost
/// nothing. `None` if the resource is not in state.
fn repeats_accepted_write(
    timeline: &Timeline<'_>,
    apply: &Step<'_>,
    work: &Work,
    refused: &CallRecord,
) -> Option<bool> {
    let entry = apply.after.entry(&apply.info.stack, &work.address)?;
    let mut so_far = timeline.steps[..=apply.id]
        .iter()
        .flat_map(|step| &step.calls);
    let accepted = so_far.rfind(|call| {
        call.succeeded()
            && call.call == refused.call
            && call.names_entry(entry) == refused.names_entry(entry)
    });
    Some(
        accepted.is_some_and(|accepted| {
            accepted.params_without_token() == refused.params_without_token()
        }),
    )
}

/// Whether a refused write would have changed the cloud: it has a value that no earlier call sent or returned, or it
/// leaves out an edited value. Always true for a create, a delete, or a step with no `edit`.
///
/// A provider may rightly ignore an edited argument for some kinds of object. Its write then only repeats what the
/// cloud already has, and the refusal loses nothing.
fn carries_edit(
    timeline: &Timeline<'_>,
    apply: &Step<'_>,
    work: &Work,
    refused: &CallRecord,
) -> bool {
    if apply.info.edited.is_empty()
        || work.kind == ChangeKind::Create
        || refused.role == Role::Delete
    {
        return true;
    }
    // The requests and responses of the resource's earlier successful calls stand for what the cloud already has.
    let mut earlier = Vec::new();
    for call in timeline.steps[..=apply.id]
        .iter()
        .flat_map(|step| &step.calls)
    {
        if call.id < refused.id
            && call.succeeded()
            && (call.owners.is_empty() || call.may_be_of(&work.address))
        {
            earlier.push(&call.params);
            earlier.extend(call.answer());
        }
    }
    let known: Vec<_> = earlier
        .iter()
        .flat_map(|message| wire::scalars(message))
        .collect();
    let sent = refused.params_without_token();
    let edited: Vec<Vec<String>> = apply
        .info
        .edited
        .iter()
        .map(|path| path.split('.').map(str::to_owned).collect())
        .collect();
    let edited_names: Vec<String> = edited.iter().flat_map(|path| wire::stems(path)).collect();
    for scalar in wire::scalars(&sent) {
        let value = canonical(scalar.value);
        let mut namesakes = known
            .iter()
            .filter(|other| other.name() == scalar.name())
            .peekable();
        // Older providers send a zero for each argument that is not set, so a zero is a change only if it replaces a
        // value.
        let is_zero = value.is_null() || value == "false" || value == "0";
        let is_of_edit = scalar.names.iter().any(|name| edited_names.contains(name));
        let has_namesake = namesakes.peek().is_some();
        let is_known = namesakes.any(|other| canonical(other.value) == value);
        // A namesake is an earlier value under the same name. The write changes the cloud if it sends a value that no
        // namesake has, other than a zero with no namesake.
        if !is_known && (!is_zero || has_namesake) || is_of_edit && !is_zero && !has_namesake {
            return true;
        }
    }
    // A write can also take a value away by leaving it out.
    edited.iter().any(|path| {
        let was_set = earlier.iter().any(|message| wire::mentions(path, message));
        was_set && is_removed(&edited_names, &known, &wire::scalars(&sent))
    })
}

/// Whether the cloud has a value under one of the edited names that the write does not have.
fn is_removed(
    edited_names: &[String],
    known: &[wire::Scalar<'_>],
    sent: &[wire::Scalar<'_>],
) -> bool {
    let mut of_edit = known
        .iter()
        .filter(|scalar| scalar.names.iter().any(|name| edited_names.contains(name)));
    of_edit.any(|old| {
        let value = canonical(old.value);
        !value.is_null() && !sent.iter().any(|new| canonical(new.value) == value)
    })
}

/// The next plain plan after `apply`, if that plan has no change for the resource. `None` too if the program, the state
/// or the cloud is changed before that plan.
fn plan_that_omits<'t, 'a>(
    timeline: &'t Timeline<'a>,
    apply: &Step<'_>,
    work: &Work,
) -> Option<&'t Step<'a>> {
    for step in &timeline.steps[apply.id + 1..] {
        if step.runs_on(&apply.info.stack) {
            if step.info.reconfigured || step.is(Action::Destroy) || step.is(Action::State) {
                return None;
            }
            if step.plain_plan().is_some() {
                return step.change_of(&work.address).is_none().then_some(step);
            }
        }
        if step.changed_cloud() {
            return None;
        }
    }
    None
}
