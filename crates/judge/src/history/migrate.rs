//! Gives a loaded history the typed facts that its file holds only as text.

use super::case::flags_among;
use super::diagnostic::{Diagnostic, PanicSite};
use super::event::{Event, History};

pub(super) fn classify_stored_text(mut history: History) -> History {
    if history.case.flags.is_empty() {
        history.case.flags = flags_among(&Vec::from_iter(history.case.rerun.split(' ')));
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
