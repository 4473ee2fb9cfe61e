//! `lost-update`: a change that the cloud refused is planned again.

use serde_json::Value;

use super::finding::Violation;
use super::signature::Detail;
use super::timeline::{Step, Timeline};
use crate::history::ChangeKind::{Create, Update};
use crate::history::{CallRecord, CloudResponse, FindingKind, Work};
use crate::model::Action;
use crate::vocabulary::ErrorClass;

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut found = Vec::new();
    for apply in timeline.judged().filter(|step| step.is(Action::Apply)) {
        for work in apply
            .work()
            .iter()
            .filter(|it| matches!(it.kind, Create | Update))
        {
            let Some(refused) = refused_write(timeline, apply, work) else {
                continue;
            };
            let Some(omitting) = plan_that_omits(timeline, apply, work) else {
                continue;
            };
            let (call, address) = (&refused.call, &work.address);
            let message = format!(
                "the cloud never took {call} for {address}, yet the next plan has no change for it"
            );
            let mut violation =
                Violation::new(FindingKind::LostUpdate, omitting, message).on(Some(&work.address));
            // A signature already names a call that a fault hit.
            if refused.fault.is_none() {
                violation = violation.with(Detail::Call, refused.stable_name());
            }
            found.push(violation.caused_by(Some(refused)));
        }
    }
    found
}

/// The resource's last write, if the cloud did not do it and it would have changed something.
fn refused_write<'a>(
    timeline: &Timeline<'a>,
    apply: &Step<'a>,
    work: &Work,
) -> Option<&'a CallRecord> {
    // Tying calls to resources is slow in a large apply.
    if !apply
        .calls
        .iter()
        .any(|call| is_refused_write(call) && work.spans(call.started))
    {
        return None;
    }
    let is_own = |call: &CallRecord| {
        let mut attempts = apply
            .calls
            .iter()
            .filter(|it| is_same_call(it, call) && work.spans(it.started));
        attempts.any(|attempt| attempt.owner() == Some(&work.address))
    };
    // The refused write must be the resource's own. Any write that may be its own can make up for it.
    let may_be_own =
        |call: &CallRecord| work.spans(call.started) && (is_own(call) || call.owner().is_none());
    let writes: Vec<_> = apply
        .calls
        .iter()
        .copied()
        .filter(|call| call.write && may_be_own(call))
        .collect();
    let at = writes
        .iter()
        .rposition(|call| is_refused_write(call))
        .filter(|at| is_own(writes[*at]))?;
    let (refused, later) = (writes[at], &writes[at + 1..]);
    // Providers try calls that may fail, and make up for one call with another.
    let was_made_good = if work.completed {
        refused.fault.is_none()
            || !later.is_empty()
            || [
                ErrorClass::NotFound,
                ErrorClass::NameInUse,
                ErrorClass::NothingToDo,
            ]
            .iter()
            .any(|class| refused.was_given(*class))
    } else {
        later.iter().any(|call| call.call == refused.call)
    };
    let all = timeline.steps[..=apply.id]
        .iter()
        .flat_map(|step| &step.calls);
    let entry = apply.after.entry(&apply.info.stack, &work.address)?;
    let same_target = |call: &CallRecord| {
        call.call == refused.call && call.names_entry(entry) == refused.names_entry(entry)
    };
    let last_done = all.rev().find(|call| call.succeeded() && same_target(call));
    let was_already_so = last_done.is_some_and(|done| content(done) == content(refused));
    (!was_made_good && !was_already_so).then_some(refused)
}

fn is_refused_write(call: &CallRecord) -> bool {
    call.write
        && matches!(
            call.cloud,
            CloudResponse::NotSent | CloudResponse::Refused { .. }
        )
}

/// Whether two records are one attempt, or an SDK's attempts at one call.
fn is_same_call(one: &CallRecord, other: &CallRecord) -> bool {
    one.id == other.id || one.shares_invocation(other)
}

/// The parameters without the token, which differs between calls that ask for the same.
fn content(call: &CallRecord) -> Value {
    let mut params = call.params.clone();
    if let (Some(members), Some(token)) = (params.as_object_mut(), &call.token) {
        members.shift_remove(token);
    }
    params
}

/// The next plain plan of the same program, if it has no change for the resource.
fn plan_that_omits<'t>(
    timeline: &'t Timeline<'_>,
    apply: &Step<'_>,
    work: &Work,
) -> Option<&'t Step<'t>> {
    for step in &timeline.steps[apply.id + 1..] {
        let is_ours = step.runs_engine() && step.info.stack == apply.info.stack;
        if is_ours && (step.info.reconfigured || step.is(Action::Destroy) || step.is(Action::State))
        {
            return None;
        }
        if let Some(plan) = step.plain_plan().filter(|_| is_ours) {
            return plan
                .iter()
                .all(|change| change.address != work.address)
                .then_some(step);
        }
        if step.changed_cloud() {
            return None;
        }
    }
    None
}
