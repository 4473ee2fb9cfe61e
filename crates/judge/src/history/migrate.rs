//! Gives a loaded history the typed facts that its file holds only as text, or that its release did not record.

use super::call::{CallRecord, Given, Modelled};
use super::case::flags_among;
use super::diagnostic::{Diagnostic, PanicSite};
use super::event::{Event, History};
use super::grade::{Flaw, Grade};
use crate::vocabulary::Role;

/// Works out again the facts of each error and panic, of which only the text is stored. Also reads the case's flags
/// from its `rerun` command, if the history has none.
pub(super) fn classify_stored_text(mut history: History) -> History {
    if history.case.flags.is_empty() {
        let words: Vec<&str> = history.case.rerun.split(' ').collect();
        history.case.flags = flags_among(&words);
    }
    for entry in &mut history.entries {
        let Event::StepEnded(outcome) = &mut entry.event else {
            continue;
        };
        outcome.panic_site = outcome.panic.as_deref().map(PanicSite::classify);
        for error in &mut outcome.errors {
            *error = Diagnostic::classify(error.address.take(), std::mem::take(&mut error.message));
        }
    }
    history
}

impl History {
    /// Works out the role, owners, response and grade of calls that were recorded without them, as releases up to
    /// 29776aa did. Those releases had no audit, so a response of their sandbox is graded `consistent` unless it has a
    /// recorded flaw.
    pub fn add_missing_facts(&mut self) {
        let own_grade = if self.case.is_emulated() {
            Grade::Consistent
        } else {
            Grade::Real
        };
        let mut is_older = false;
        for entry in &mut self.entries {
            if let Event::CallEnded(call) = &mut entry.event
                && call.grade.is_none()
            {
                add_facts_to_call(call, own_grade);
                is_older = true;
            }
        }
        if is_older {
            for step in 0..self.step_infos().count() {
                self.complete_step(step);
            }
        }
    }
}

/// Fills in the role, response, grade and flaws of a call that an older release recorded. `own_grade` is the grade of a
/// response that has no fault and no flaw.
fn add_facts_to_call(call: &mut CallRecord, own_grade: Grade) {
    if call.write {
        call.role = Role::of_write(call.operation());
    }
    call.given = given_from_text(call);
    call.grade = Some(if call.fault.is_some() {
        Grade::Permitted
    } else {
        own_grade
    });

    let mut flaws = std::mem::take(&mut call.flaws);
    flaws.extend(call.cloud.failure(&call.call).map(Flaw::broken));
    if let Some(breach) = call.flaw.take() {
        // The text starts with the member's name, or says that something "lacks NAME, which is required".
        let about = breach
            .split_once(" lacks ")
            .map_or(breach.as_str(), |(_, rest)| rest);
        let member = about
            .split([' ', ','])
            .next()
            .unwrap_or_default()
            .to_owned();
        let reason = format!(
            "the response to {} breaks the API's model: {breach}",
            call.call
        );
        flaws.push(Flaw::broken(reason).in_member(vec![member]));
    }
    if let Some(Modelled::Assumed(rule)) = &call.modelled {
        flaws.push(Flaw::guessed(rule));
    }
    for flaw in flaws {
        call.add_flaw(flaw);
    }
}

/// Rebuilds the response that a caller got from the call's `told`. That text is a status, a status and an error code,
/// or a sentence about a failure of the sandbox. `None` if the caller got no response.
fn given_from_text(call: &CallRecord) -> Option<Given> {
    let told = call.told.as_deref()?;
    let (status, code) = told.split_once(' ').unwrap_or((told, ""));
    let Ok(status) = status.parse() else {
        return Some(Given::sandbox_failure());
    };
    if code.is_empty() && status < 400 {
        return Some(Given::success(
            status,
            call.answer().unwrap_or(&serde_json::Value::Null),
        ));
    }
    Some(Given::error(status, code))
}
