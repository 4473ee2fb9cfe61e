//! Works out where a finding came about and under which fault, and from those its signature.
//!
//! A `Setting` is a finding's resource type, phase and fault, with the role of the faulted call. A violation's
//! `particulars` are the words that end its signature, such as the names of attributes.

use itertools::Itertools;

use super::finding::Cause;
use super::signature::{NOTHING, Setting, Signature};
use super::timeline::{CallInStep, Step};
use super::violation::Violation;
use crate::history::FindingKind;
use crate::model::address::type_at;
use crate::model::{Action, FaultKind, Signal};
use crate::vocabulary::ErrorClass;

impl Signature {
    /// Builds a violation's signature: `TYPE/KIND/PHASE/FAULT/CALL`, and then its `particulars` in sorted order.
    pub(super) fn of(
        step: &Step<'_>,
        violation: &Violation,
        setting: &Setting,
        trigger: Option<CallInStep<'_, '_>>,
    ) -> Self {
        // Which of several resources a crash cuts short is a matter of timing, so the type is then left out.
        let has_several_changes = step.plan().is_some_and(|plan| plan.len() > 1);
        let type_name = if violation.kind == FindingKind::Crash && has_several_changes {
            None
        } else {
            setting.type_name.as_deref()
        };
        let parts = [
            type_name,
            Some(violation.kind.into()),
            Some(setting.phase),
            setting.fault,
            trigger.map(|trigger| trigger.call.call.as_str()),
        ];
        let mut words = vec![
            parts
                .map(|part| one_word(part.unwrap_or(NOTHING)))
                .join("/"),
        ];
        words.extend(
            violation
                .particulars
                .iter()
                .map(|particular| one_word(particular))
                .sorted()
                .dedup(),
        );
        Self(words.join(" "))
    }
}

/// Replaces each run of white space with `-`, since spaces separate the words of a signature.
fn one_word(text: &str) -> String {
    text.split_whitespace().join("-")
}

impl Setting {
    /// Works out a violation's type, phase and fault. The phase is that of the trigger's step, if there is a trigger.
    pub(super) fn of(
        step: &Step<'_>,
        violation: &Violation,
        trigger: Option<CallInStep<'_, '_>>,
    ) -> Self {
        Self {
            type_name: type_of(step, violation),
            phase: phase(trigger.map_or(step, |trigger| trigger.step)),
            fault: trigger.map(fault_in_words),
            role: trigger.map(|trigger| trigger.call.role),
        }
    }
}

impl Cause {
    /// Names the trigger's call and the kind of its fault, which is "cloud" for an out-of-band call.
    pub(super) fn of(trigger: CallInStep<'_, '_>) -> Self {
        let rule = trigger.step.rule_on(trigger.call);
        Self {
            call: trigger.call.call.clone(),
            kind: rule.map_or("cloud".into(), |rule| rule.kind.to_string()),
        }
    }
}

/// The type of the violation's resource, or else the first type that can hold its object.
fn type_of(step: &Step<'_>, violation: &Violation) -> Option<String> {
    if let Some(address) = &violation.resource {
        return Some(type_at(address));
    }
    let origin = step
        .after
        .reading(violation.object.as_ref()?)?
        .origin
        .as_ref()?;
    origin.resource_types.first().cloned()
}

/// The word for a step in the `PHASE` part of a signature, such as "create" or "drift".
fn phase(step: &Step<'_>) -> &'static str {
    if !step.group.is_empty() {
        return "race";
    }
    match step.info.action {
        Action::Apply if step.is_first => "create",
        Action::Apply => "update",
        Action::Plan | Action::Refresh => "refresh",
        Action::Destroy | Action::Sweep => "destroy",
        Action::Import => "import",
        Action::State => "state",
        Action::Cloud => "drift",
        Action::Compare | Action::Assert | Action::Recover | Action::Wait | Action::Parallel => {
            "check"
        }
    }
}

/// Names the fault on a call, as in "answer lost", or returns "out of band" for a call with no fault.
///
/// These words are part of signatures, and so must never change.
pub(super) fn fault_in_words(trigger: CallInStep<'_, '_>) -> &'static str {
    let CallInStep { step, call } = trigger;
    let Some(rule) = step.rule_on(call) else {
        return "out of band";
    };
    match rule.kind {
        FaultKind::DropRequest => "request lost",
        FaultKind::DropResponse => "answer lost",
        FaultKind::Error if call.given.as_ref().is_some_and(|given| given.status >= 500) => {
            "server error"
        }
        FaultKind::Error if call.was_given(ErrorClass::NotFound) => "not found",
        FaultKind::Error => "refused",
        FaultKind::Throttle => "throttled",
        FaultKind::Deny => "denied",
        FaultKind::Hold => "held",
        FaultKind::Delay => "answer late",
        FaultKind::Stale => "stale",
        FaultKind::Edit => "answer edited",
        FaultKind::Reorder => "list reordered",
        FaultKind::Respell => "JSON respelt",
        FaultKind::Page => "empty page",
        FaultKind::Kill if call.signal() == Some(Signal::Kill) => "killed",
        FaultKind::Kill => "interrupted",
        FaultKind::Barrier => "raced",
        FaultKind::Conflict => "conflict",
        FaultKind::Fail => "failed later",
        FaultKind::Stall => "stalled",
        FaultKind::Lag => "lag",
    }
}
