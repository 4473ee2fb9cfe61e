//! The ordinary errors that `expect: clean` does not allow, since the case itself shows that the program is valid.

use super::timeline::{Step, Timeline};
use super::update::without_indexes;
use crate::history::{CallRecord, Diagnostic};
use crate::model::Action;
use crate::support::has_word;

/// An error of a command, with the reason why the provider may not give it.
pub(super) struct WrongRefusal<'a> {
    pub error: &'a Diagnostic,
    /// The word for the finding's signature.
    pub label: &'static str,
    /// The arguments or members that the error is about.
    pub places: Vec<String>,
    pub claim: String,
    /// The calls that show the mistake. With none, no response of the cloud has a part in it.
    pub calls: Vec<&'a CallRecord>,
}

/// Finds the first error of a failed step that the provider is wrong to give.
pub(super) fn wrong_refusal<'a>(
    timeline: &Timeline<'a>,
    step: &Step<'a>,
) -> Option<WrongRefusal<'a>> {
    if step.was_faulted() || step.crashed() {
        return None;
    }
    let mut of_resources = step
        .errors()
        .iter()
        .filter(|error| error.address.is_some() && !error.facts.is_invalid_program);
    of_resources.find_map(|error| {
        of_unknown_value(timeline, step, error)
            .or_else(|| of_own_delete(step, error))
            .or_else(|| in_two_regions(step, error))
    })
}

/// A plan is refused, though the plan before it was accepted and the only change since makes values unknown.
fn of_unknown_value<'a>(
    timeline: &Timeline<'a>,
    step: &Step<'a>,
    error: &'a Diagnostic,
) -> Option<WrongRefusal<'a>> {
    let unknown = &step.info.made_unknown;
    if unknown.is_empty() || step.info.edited != *unknown || !step.work().is_empty() {
        return None;
    }
    let control = timeline.command_before(step)?;
    if !control.succeeded() || !(control.is(Action::Plan) || control.is(Action::Apply)) {
        return None;
    }
    let mut places: Vec<String> = unknown.iter().map(|path| without_indexes(path)).collect();
    // Of several unknown arguments, those that the error names make the same finding as they would alone.
    let is_named = |place: &String| {
        place
            .rsplit('.')
            .next()
            .is_some_and(|name| has_word(&error.message, name))
    };
    if places.iter().any(is_named) {
        places.retain(is_named);
    }
    let claim = format!(
        "it accepts {} as a literal, and refuses the same value while it is unknown until apply",
        places.join(", ")
    );
    Some(WrongRefusal {
        error,
        label: "(unknown-value)",
        places,
        claim,
        calls: Vec::new(),
    })
}

/// A destroy fails because the provider's own SDK refuses the request. A destroy takes nothing from the program.
fn of_own_delete<'a>(step: &Step<'a>, error: &'a Diagnostic) -> Option<WrongRefusal<'a>> {
    let member = error.facts.missing_in_request.clone()?;
    step.is(Action::Destroy).then(|| WrongRefusal {
        error,
        label: "(invalid-request)",
        claim: format!("its request lacks {member}, so its own SDK refuses to send it"),
        places: vec![member],
        calls: Vec::new(),
    })
}

/// A resource that is given a region of its own fails, after it has made its object in one region and has been refused
/// by the same service in another.
fn in_two_regions<'a>(step: &Step<'a>, error: &'a Diagnostic) -> Option<WrongRefusal<'a>> {
    let edited = &step.info.edited;
    if edited.is_empty() || edited.iter().any(|path| path != "region") {
        return None;
    }
    let calls = step.calls_during(step.work_on(error.address.as_deref())?);
    let create = *calls.iter().find(|call| call.changed_cloud())?;
    let refused = *calls.last()?;
    if refused.succeeded()
        || refused.service() != create.service()
        || refused.region == create.region
    {
        return None;
    }
    let claim = format!(
        "it sent {} to {}, and {} to {}",
        create.call, create.region, refused.call, refused.region
    );
    Some(WrongRefusal {
        error,
        label: "(two-regions)",
        places: Vec::new(),
        claim,
        calls: vec![create, refused],
    })
}
