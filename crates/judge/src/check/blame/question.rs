//! Words the question that a run on the real cloud would settle, for a finding that has no witness.
//!
//! An `Inquiry` is the violation whose blame is being decided, with its step and its trigger. Its *own calls* are those
//! that the violation's resource made, or may have made.

use itertools::Itertools;

use super::inquiry::Inquiry;
use crate::check::update::name_of;
use crate::history::FindingKind;

/// Returns the question that a run on the real cloud would settle. `None` if the resource's responses were real
/// already, since another run would show nothing new.
pub(super) fn for_lack_of_witness(inquiry: &Inquiry<'_, '_>) -> Option<String> {
    if inquiry.has_only_real_responses() {
        return None;
    }
    let violation = inquiry.violation;
    let attributes = violation
        .differences()
        .iter()
        .map(|difference| name_of(&difference.path))
        .unique()
        .join(", ");
    if let Some(refused) = inquiry.quoted_call().filter(|call| call.fault.is_none()) {
        return Some(format!(
            "Does the real cloud also refuse this {}?",
            refused.call
        ));
    }
    let last_write = inquiry
        .own_calls()
        .into_iter()
        .rfind(|call| call.changed_cloud());
    let question = match (violation.kind, last_write, inquiry.last_call()) {
        (FindingKind::Residue | FindingKind::UnstablePlan, Some(write), _)
            if !attributes.is_empty() =>
        {
            format!(
                "What does the real cloud return for {attributes} after this {}?",
                write.call
            )
        }
        (
            FindingKind::Crash | FindingKind::Stuck | FindingKind::Hang | FindingKind::Expectation,
            _,
            Some(last),
        ) => {
            format!("Can the real cloud give this response to {}?", last.call)
        }
        _ => "Does the same happen on the real cloud?".to_owned(),
    };
    Some(question)
}
