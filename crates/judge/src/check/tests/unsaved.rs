//! What the engine itself loses: creates that it has as pending, and states that its backend did not take.

use super::*;

fn killed() -> Case {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .makes("role a")
        .signal(Signal::Kill);
    case
}

#[track_caller]
fn assert_pending(case: &Case, pending: Option<bool>, ending: &str) {
    let orphan = case.judge().findings.remove(0);
    assert_eq!(
        (orphan.kind, orphan.pending),
        (FindingKind::Orphan, pending)
    );
    assert!(orphan.message.ends_with(ending), "{}", orphan.message);
}

#[test]
fn a_pending_orphan_is_told_from_a_forgotten_one() {
    let noted = ["role.a"];
    assert_pending(
        killed().pending(&noted),
        Some(true),
        "still has its create as pending",
    );
    assert_pending(
        killed().pending(&noted).refresh().pending(&[]),
        Some(false),
        "has since forgotten it",
    );
    assert_pending(
        killed().pending(&noted).refresh().saves("role.a", "role a"),
        Some(false),
        "took it in",
    );
    assert_pending(
        killed().pending(&["role.b"]),
        Some(false),
        "has no record of it",
    );
}

#[test]
fn what_settling_clears_was_not_forgotten_by_the_case() {
    assert_pending(
        killed().pending(&["role.a"]).settle_plan().pending(&[]),
        Some(true),
        "as pending",
    );
}

#[test]
fn nothing_is_pending_under_an_engine_that_keeps_no_such_record() {
    assert_pending(&killed(), None, "is in no state");
}

fn fail_the_write(case: &mut Case) -> &mut Case {
    case.call("Put", "object state")
        .fault("deny")
        .with_call(|call| (call.backend, call.write) = (true, false));
    case.fails("", "failed to save state")
        .with(|step| step.outcome.unsaved = Some("errored.tfstate".into()))
}

#[test]
fn an_orphan_of_a_state_that_the_backend_refused_is_the_engines() {
    let mut case = Case::default();
    fail_the_write(
        case.apply()
            .begins(Create, "role.a")
            .makes("role a")
            .finishes("role.a"),
    );
    assert_eq!(case.findings(), ["orphan role.a engine <- deny Put"]);
    assert!(case.judge().findings[0].reason.contains("errored.tfstate"));
}

#[test]
fn a_refused_state_does_not_account_for_what_the_provider_had_already_lost() {
    assert_eq!(
        fail_the_write(&mut orphaned()).findings(),
        ["orphan role.a provider <- drop-response Create"]
    );
}
