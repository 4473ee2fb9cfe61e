//! Selects the responses that can have affected a finding, and the worst flaw among them.
//!
//! An `Inquiry` is the violation whose blame is being decided, with its step and its trigger. Its *own calls* are those
//! that the violation's resource made, or may have made. A finding's `Subject` is what the finding is about: whether an
//! object exists, the values of attributes, or how a command failed. A flaw with an empty `member` is in the response
//! as a whole. A *stem* is a name in a normalised spelling, by which an attribute is matched with an API's member.

use super::inquiry::Inquiry;
use super::witness::Witness;
use crate::check::signature::Detail;
use crate::history::FindingKind::{self, *};
use crate::history::{CallRecord, CloudResponse, Flaw, Grade, wire};
use crate::model::canonical;
use crate::vocabulary::stem;

/// The shortest name that may match as a substring of another. A shorter name would match too many by chance.
const SHORTEST_TELLING_NAME: usize = 4;

/// What a kind of finding is about, which says what part of a response can have led to it.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// Whether an object exists. Only a flaw in a response as a whole can affect that.
    Existence,
    /// The values of some attributes. A flaw in a member counts only if the member stands for one of those attributes.
    Values,
    /// How a command ended. A flaw in any member of the response that the provider stopped at counts.
    Failure,
}

impl Subject {
    fn of(kind: FindingKind) -> Self {
        match kind {
            Orphan | Leak | Alias | Ghost | WriteOnRead | LostUpdate => Self::Existence,
            Mismatch | MissedDrift | UnstablePlan | Residue => Self::Values,
            Stuck | Hang | Crash | CorruptState | Expectation | GaveUp | BreakingChange => {
                Self::Failure
            }
        }
    }
}

/// Returns the worst flaw among the responses that can have led to the finding. `None` if they have no flaw, or if the
/// witness needs no response.
///
/// A flaw that a passing control also met is left out, since the provider coped with that flaw there.
pub(super) fn worst_flaw<'a>(
    inquiry: &Inquiry<'_, 'a>,
    witness: Option<&Witness<'a>>,
) -> Option<Flaw> {
    if witness.is_some_and(|witness| witness.stands_alone) {
        return None;
    }
    let subject = Subject::of(inquiry.violation.kind);
    // A connection that was refused never became a call, so the step holds the only record of it.
    if subject == Subject::Failure
        && !inquiry.step.succeeded()
        && let Some(reason) = inquiry.step.refused_host()
    {
        return Some(Flaw::broken(reason));
    }
    let decisive = decisive_calls(inquiry, witness, subject);
    let mut flaws = Vec::new();
    for call in &decisive {
        flaws.extend(
            call.flaws
                .iter()
                .filter(|flaw| flaw.member.is_empty() || subject == Subject::Failure),
        );
    }
    for call in inquiry.own_calls() {
        for flaw in &call.flaws {
            if counts_on_own_call(inquiry, subject, call, flaw) {
                flaws.push(flaw);
            }
        }
    }
    for flaw in flaws_of_readings(inquiry) {
        if flaw.member.is_empty()
            || subject == Subject::Values && is_about_attributes(inquiry, flaw)
        {
            flaws.push(flaw);
        }
    }
    flaws.retain(|flaw| !is_in_control(inquiry, subject, flaw));
    flaws.extend(
        unserved_calls(inquiry)
            .into_iter()
            .flat_map(|call| &call.flaws),
    );
    // Of equally bad flaws the first is the one to show, and `max_by_key` gives the last.
    let worst = flaws
        .into_iter()
        .rev()
        .max_by_key(|flaw| flaw.grade)
        .cloned();
    if worst.is_none() && witness.is_none() {
        return guess_behind_panic(inquiry);
    }
    worst
}

/// The guess that a panic rests on, if it came just after a success of the sandbox. The audit does not demand the
/// members that a model marks as optional, and the real API may always give them.
fn guess_behind_panic(inquiry: &Inquiry<'_, '_>) -> Option<Flaw> {
    let last = inquiry.last_call()?;
    if inquiry.violation.kind != Crash || last.grade != Some(Grade::Consistent) || !last.succeeded()
    {
        return None;
    }
    Some(Flaw::guessed(format!(
        "{} can give as few members as the sandbox did",
        last.call
    )))
}

/// The calls that the finding directly depends on: its trigger, the call that its check named, and its witness's calls.
/// For a failure, they include the call that the error quotes and the resource's last call.
fn decisive_calls<'a>(
    inquiry: &Inquiry<'_, 'a>,
    witness: Option<&Witness<'a>>,
    subject: Subject,
) -> Vec<&'a CallRecord> {
    let mut calls = Vec::new();
    calls.extend(inquiry.trigger.map(|trigger| trigger.call));
    calls.extend(inquiry.violating_call().map(|violating| violating.call));
    if subject == Subject::Failure {
        calls.extend(inquiry.quoted_call());
        calls.extend(inquiry.last_call());
    }
    if let Some(witness) = witness {
        calls.extend(&witness.calls);
    }
    calls
}

/// Whether a flaw in a response to one of the resource's calls can have led to the finding, even if the call is not
/// among the `decisive_calls`.
fn counts_on_own_call(
    inquiry: &Inquiry<'_, '_>,
    subject: Subject,
    call: &CallRecord,
    flaw: &Flaw,
) -> bool {
    if !flaw.member.is_empty() {
        return subject != Subject::Existence && is_about_attributes(inquiry, flaw);
    }
    // A flaw in a whole write, or in a successful read, can affect anything later. A refused read is often a provider's
    // way to ask whether a setting exists, so it affects only the attribute that its operation is named for.
    if call.write || call.succeeded() {
        return true;
    }
    let operation = stem(call.operation());
    subject == Subject::Values
        && attribute_names(inquiry)
            .iter()
            .any(|name| are_alike(name, &operation))
}

/// The flaws in the harness's own reading of the finding's object. For a `residue`, also the flaws in single members of
/// the responses that the harness read after the update.
fn flaws_of_readings<'a>(inquiry: &Inquiry<'_, 'a>) -> Vec<&'a Flaw> {
    let object = inquiry.violation.object.as_ref();
    let reading = object.and_then(|object| inquiry.step.after.reading(object));
    let mut flaws: Vec<&Flaw> = reading
        .into_iter()
        .flat_map(|reading| &reading.flaws)
        .collect();
    if inquiry.violation.kind == Residue
        && let Some(reading) = inquiry.timeline.reading_after_update(inquiry.step)
    {
        let in_members = reading
            .calls
            .iter()
            .flat_map(|call| &call.flaws)
            .filter(|flaw| !flaw.member.is_empty());
        flaws.extend(in_members);
    }
    flaws
}

/// The calls that can explain the finding, and to which the cloud gave no response of its own. Their flaws count even
/// if a control met them too.
fn unserved_calls<'a>(inquiry: &Inquiry<'_, 'a>) -> Vec<&'a CallRecord> {
    let violation = inquiry.violation;
    let mut calls = Vec::new();
    for step in &inquiry.timeline.steps {
        for call in step
            .calls
            .iter()
            .copied()
            .filter(|call| call.was_not_served())
        {
            // An `expect` or an `assert` of the suite depends on every earlier call, whichever resource made the call.
            let is_relevant = inquiry.is_own(call) || violation.place.is_some();
            // A call that the guard refuses shows that the resource uses objects which others share, so the call
            // explains findings of earlier steps too. But a shared object cannot make a provider panic, lose an object
            // that it created, or corrupt the state.
            let explains_earlier = matches!(call.cloud, CloudResponse::Forbidden { .. })
                && !matches!(violation.kind, Crash | Orphan | CorruptState);
            if is_relevant && (step.id <= violation.step || explains_earlier && step.runs_engine())
            {
                calls.push(call);
            }
        }
    }
    calls
}

/// Whether the trial's fault-free run met the same flaw and passed. For a failure and a flaw in one member, the
/// successful commands of this case count as a control too.
fn is_in_control(inquiry: &Inquiry<'_, '_>, subject: Subject, flaw: &Flaw) -> bool {
    let trial = inquiry.timeline.history.case.trial.as_ref();
    if trial.is_some_and(|trial| trial.usual_flaws.contains(&flaw.reason)) {
        // The control sent other values, so its pass says nothing of the member that this finding is about.
        return flaw.member.is_empty() || !is_about_attributes(inquiry, flaw);
    }
    if subject != Subject::Failure || flaw.member.is_empty() {
        return false;
    }
    let mut good_steps = inquiry
        .timeline
        .steps
        .iter()
        .filter(|step| step.runs_engine() && step.succeeded());
    good_steps.any(|step| step.calls.iter().any(|call| call.flaws.contains(flaw)))
}

/// Whether a flaw's member stands for one of the finding's attributes. The two must have similar names, or else a write
/// must have sent the attribute's old or new value under that member.
fn is_about_attributes(inquiry: &Inquiry<'_, '_>, flaw: &Flaw) -> bool {
    let members = wire::stems(&flaw.member);
    let names = attribute_names(inquiry);
    if members
        .iter()
        .any(|member| names.iter().any(|name| are_alike(name, member)))
    {
        return true;
    }
    let mut values = Vec::new();
    for difference in inquiry.violation.differences() {
        // Booleans are left out, since a write could have the same boolean by chance.
        let sides = [&difference.before, &difference.after];
        values.extend(
            sides
                .into_iter()
                .filter(|value| !value.is_boolean())
                .map(canonical),
        );
    }
    values.retain(|value| !value.is_null());
    inquiry
        .own_calls()
        .iter()
        .filter(|call| call.write)
        .any(|write| {
            let mut sent = wire::scalars(&write.params).into_iter();
            sent.any(|scalar| {
                scalar.names.contains(&members[0]) && values.contains(&canonical(scalar.value))
            })
        })
}

/// The stems of the attributes, and of the keys within them, that the finding is about.
fn attribute_names(inquiry: &Inquiry<'_, '_>) -> Vec<String> {
    let violation = inquiry.violation;
    let mut names = Vec::new();
    for difference in violation.differences() {
        names.extend(wire::stems(&difference.path));
    }
    for key in &violation.asserted_keys {
        let parts = key
            .split('.')
            .filter(|part| part.contains(char::is_alphabetic));
        names.extend(parts.map(stem));
    }
    names.extend(violation.error.nulled.as_deref().map(stem));
    if Subject::of(violation.kind) == Subject::Values {
        let changed = Detail::Changed.word("");
        // A word in brackets, such as `(import)`, is a label and not the name of an attribute.
        let attributes = violation
            .particulars
            .iter()
            .filter(|word| !word.starts_with('('));
        for word in attributes.filter(|word| !word.starts_with(&Detail::At.word(""))) {
            names.extend(word.trim_start_matches(&changed).split('.').map(stem));
        }
    }
    names
}

/// Whether two names are equal, or one contains the other and the shorter is too long to match by chance.
fn are_alike(name: &str, other: &str) -> bool {
    let (shorter, longer) = if name.len() <= other.len() {
        (name, other)
    } else {
        (other, name)
    };
    shorter == longer || shorter.len() >= SHORTEST_TELLING_NAME && longer.contains(shorter)
}
