//! Learns from a waiter's error which status the provider wants an object of the sandbox to have.

use std::sync::LazyLock;

use regex::Regex;

use crate::backend::AwaitedStatus;
use crate::history::{CallRecord, Diagnostic, Event, History, Modelled};
use crate::model::Action;
use crate::support::{members, pattern};

/// The errors of the plugin SDK's waiter, when it meets a status that it does not expect and when it runs out of time.
static WAITER_ERRORS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"unexpected state '(?<given>[^']+)', wanted target '(?<wanted>[^']+)'",
        r"state to become '(?<wanted>[^']+)' \(last state: '(?<given>[^']+)'",
    ]
    .map(pattern)
});

/// The status that the case's first failed waiter wanted. `None` if no waiter failed before the first fault or
/// out-of-band call, since either may be meant to leave an object in another status.
pub fn awaited_status(history: &History) -> Option<AwaitedStatus> {
    let mut calls = Vec::new();
    for entry in &history.entries {
        match &entry.event {
            Event::CallEnded(call) if call.fault.is_some() => return None,
            Event::CallEnded(call) => calls.push(&**call),
            Event::StepStarted(step) if step.action == Action::Cloud => return None,
            Event::StepEnded(outcome) => {
                let mut errors = outcome.errors.iter();
                if let Some(awaited) = errors.find_map(|error| named_in(error, &calls)) {
                    return Some(awaited);
                }
            }
            _ => {}
        }
    }
    None
}

/// The status that a waiter's error asks for, with the read that the waiter polled and the write before it.
///
/// `None` unless the sandbox made the status up, or gave the wanted one in another case of letters. A status of the
/// emulator's own may well be right, and the waiter wrong.
fn named_in(error: &Diagnostic, calls: &[&CallRecord]) -> Option<AwaitedStatus> {
    let found = WAITER_ERRORS
        .iter()
        .find_map(|wording| wording.captures(&error.message))?;
    let given = &found["given"];
    // A waiter may list a failure among its targets, so as to report it itself.
    let mut targets = found["wanted"].split(", ");
    let wanted = targets.find(|target| !target.to_lowercase().contains("fail"))?;

    for (index, read) in calls.iter().enumerate().rev() {
        let Some(member) = member_holding(read, given) else {
            continue;
        };
        if read.modelled != Some(Modelled::Served) && !wanted.eq_ignore_ascii_case(given) {
            return None;
        }
        let service = read.call.split(':').next();
        let write = calls[..index].iter().rfind(|call| {
            call.write && call.succeeded() && call.call.split(':').next() == service
        })?;
        return Some(AwaitedStatus {
            write: write.call.clone(),
            read: read.call.clone(),
            member,
            given: given.into(),
            status: wanted.into(),
        });
    }
    None
}

/// The path to the least deeply nested member of a read's response that has this text.
fn member_holding(read: &CallRecord, text: &str) -> Option<Vec<String>> {
    if read.write {
        return None;
    }
    let holders = members(read.answer()?).into_iter();
    let (path, _) = holders
        .filter(|(_, value)| *value == text)
        .min_by_key(|(path, _)| path.len())?;
    Some(path.into_iter().map(str::to_owned).collect())
}
