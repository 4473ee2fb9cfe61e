//! Works out where a finding came about and under what, and from that its signature.

use itertools::Itertools;

use super::finding::Violation;
use super::signature::{NOTHING, Setting, Signature};
use super::timeline::{Step, Timeline, Trigger};
use crate::history::{CallRecord, FindingKind};
use crate::model::address::type_at;
use crate::model::{Action, FaultKind, Signal};
use crate::vocabulary::Role;

impl Signature {
    pub(super) fn of(
        step: &Step<'_>,
        violation: &Violation,
        setting: &Setting,
        trigger: Option<Trigger<'_, '_>>,
    ) -> Self {
        let Setting {
            type_name,
            phase,
            fault,
            ..
        } = setting;
        // Which other resources a crash cuts short is a matter of timing.
        let is_certain =
            violation.kind != FindingKind::Crash || step.plan().is_none_or(|plan| plan.len() < 2);
        let parts = [
            type_name.as_deref().filter(|_| is_certain),
            Some(violation.kind.into()),
            Some(*phase),
            *fault,
            trigger.map(|(_, call)| &*call.call),
        ];
        let word = |text: &str| text.split_whitespace().join("-");
        let head = parts.map(|part| word(part.unwrap_or(NOTHING))).join("/");
        Self(
            [head]
                .into_iter()
                .chain(
                    violation
                        .particulars
                        .iter()
                        .map(|it| word(it))
                        .sorted()
                        .dedup(),
                )
                .join(" "),
        )
    }
}

impl Setting {
    pub(super) fn of(
        timeline: &Timeline<'_>,
        violation: &Violation,
        trigger: Option<Trigger<'_, '_>>,
    ) -> Self {
        let step = &timeline.steps[violation.step];
        let origin = violation
            .object
            .as_ref()
            .and_then(|object| step.after.reading(object)?.origin.as_ref());
        let type_name = violation
            .resource
            .as_deref()
            .map(type_at)
            .or_else(|| origin?.resource_types.first().cloned());
        Self {
            type_name,
            phase: phase(trigger.map_or(step, |(step, _)| step)),
            fault: trigger.map(|(step, call)| fault_in_words(step, call)),
            role: trigger.map(|(_, call)| role(call)),
        }
    }
}

pub(super) fn role(call: &CallRecord) -> Role {
    if call.write {
        Role::of_write(call.operation())
    } else {
        Role::Read
    }
}

fn phase(step: &Step<'_>) -> &'static str {
    match step.info.action {
        _ if !step.group.is_empty() => "race",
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

/// These words are part of signatures, and so must never change.
pub(super) fn fault_in_words(step: &Step<'_>, call: &CallRecord) -> &'static str {
    let Some(rule) = step.rule_on(call) else {
        return "out of band";
    };
    match rule.kind {
        FaultKind::DropRequest => "request lost",
        FaultKind::DropResponse => "answer lost",
        FaultKind::Error if call.was_given(crate::vocabulary::ErrorClass::ServerError) => {
            "server error"
        }
        FaultKind::Error if call.was_given(crate::vocabulary::ErrorClass::NotFound) => "not found",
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
