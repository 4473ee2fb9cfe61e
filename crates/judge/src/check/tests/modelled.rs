//! Which findings count on a service that was served from its API model.

use super::*;
use crate::history::Modelled;

/// The orphan of a lost answer, where every call was answered in this way.
fn blame(modelled: Option<Modelled>, failed_rehearsal: bool) -> String {
    let mut history = orphaned().history();
    history.case.failed_rehearsal = failed_rehearsal;
    for entry in &mut history.entries {
        if let Event::CallEnded(call) = &mut entry.event {
            call.modelled.clone_from(&modelled);
        }
    }
    crate::check::judge(&history).findings[0].blame.to_string()
}

#[test]
fn a_finding_counts_after_a_clean_rehearsal_if_it_rests_on_no_made_up_rule() {
    assert_eq!(blame(Some(Modelled::Served), false), "provider");
    assert_eq!(blame(Some(Modelled::Served), true), "sandbox");
    assert_eq!(
        blame(Some(Modelled::Assumed("names are unique".into())), false),
        "sandbox"
    );
}

#[test]
fn the_emulators_own_answers_are_held_to_none_of_that() {
    assert_eq!(blame(None, true), "provider");
    assert_eq!(blame(Some(Modelled::Completed), true), "provider");
}
