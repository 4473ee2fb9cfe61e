//! How `explore` judges.

use super::*;
use crate::history::Trial;

fn as_trial(case: &mut Case, trial: Trial) -> (Verdict, Vec<String>) {
    let mut history = case.history();
    history.case.trial = Some(Trial {
        resource: Some("role.a".into()),
        ..trial
    });
    let judgement = crate::check::judge(&history);
    (
        judgement.verdict,
        judgement
            .findings
            .iter()
            .map(|finding| finding.kind.to_string())
            .collect(),
    )
}

#[test]
fn failing_on_a_fault_is_giving_up_only_if_the_fault_would_have_passed() {
    let mut case = Case::default();
    case.apply()
        .expect(Expect::Any)
        .begins(Create, "role.a")
        .call("Create", "role a")
        .fault("deny")
        .fails("role.a", "no");
    assert_eq!(
        as_trial(
            &mut case,
            Trial {
                transient: true,
                ..Trial::default()
            }
        ),
        (Verdict::Pass, vec!["gave-up".into()])
    );
    assert_eq!(
        as_trial(&mut case, Trial::default()),
        (Verdict::Pass, vec![])
    );
}

#[test]
fn no_fault_is_blamed_for_what_happens_without_one_or_for_believing_the_cloud() {
    assert_eq!(
        as_trial(&mut orphaned(), Trial::default()),
        (Verdict::Fail, vec!["orphan".into()])
    );
    let usual = vec![(FindingKind::Orphan, Some("role.a".into()))];
    for trial in [
        Trial {
            usual,
            ..Trial::default()
        },
        Trial {
            misled: true,
            ..Trial::default()
        },
    ] {
        assert_eq!(as_trial(&mut orphaned(), trial), (Verdict::Pass, vec![]));
    }
}

#[test]
fn a_wait_that_was_cut_short_is_no_hang() {
    let mut case = Case::default();
    case.apply()
        .begins(Create, "role.a")
        .call("Create", "role a")
        .fault("deny")
        .exit(Exit::TimedOut);
    assert_eq!(case.verdict(), Verdict::Fail);
    assert_eq!(
        as_trial(&mut case, Trial::default()),
        (Verdict::Inconclusive, vec![])
    );
}

#[test]
fn what_a_rightly_dropped_object_blocks_is_no_harm_but_another_resources_loss_is() {
    let findings = |dropped: &str| {
        let mut case = applied();
        case.creates("role.b", "role b")
            .refresh()
            .call("Get", "role a")
            .fault("error")
            .drops(dropped);
        case.destroy().fails("role.c", "in use");
        as_trial(
            &mut case,
            Trial {
                misled: true,
                ..Trial::default()
            },
        )
        .1
    };
    assert_eq!(findings("role.a"), NONE);
    assert_eq!(findings("role.b"), ["orphan", "stuck"]);
}

/// A refresh that is told `told` for as long as it tries, and ends after `seconds` of a timeout of 600.
fn retried(told: &str, exit: Exit, seconds: f64) -> Case {
    let mut case = applied();
    case.refresh()
        .call("Get", "role a")
        .fault("error")
        .with_call(|call| call.told = Some(told.into()));
    case.exit(exit)
        .lasts(seconds)
        .with(|step| step.info.soft_timeout = Some(600.0));
    case
}

#[test]
fn a_command_that_is_let_run_hangs_only_if_it_passes_its_timeout() {
    let judged = |exit, seconds| {
        as_trial(
            &mut retried("409 Conflict", exit, seconds),
            Trial::default(),
        )
    };
    assert_eq!(judged(Exit::Failed, 599.0), (Verdict::Pass, vec![]));
    assert_eq!(
        judged(Exit::Failed, 3000.0),
        (Verdict::Fail, vec!["hang".into()])
    );
    assert_eq!(
        judged(Exit::TimedOut, 7800.0),
        (Verdict::Fail, vec!["hang".into()])
    );
    assert_eq!(
        judged(Exit::TimedOut, 150.0),
        (Verdict::Inconclusive, vec![])
    );
}

#[test]
fn retrying_a_server_error_is_not_the_providers_fault() {
    assert_eq!(
        retried("500 InternalFailure", Exit::Failed, 3000.0).findings(),
        ["hang role.a api <- error Get"]
    );
    let mut went_on = retried("500 InternalFailure", Exit::Succeeded, 3000.0);
    assert_eq!(
        went_on.call("GetOther", "other b").findings(),
        ["hang role.a api <- error Get"]
    );
    assert_eq!(
        retried("409 Conflict", Exit::Failed, 3000.0).findings(),
        ["hang role.a provider <- error Get"]
    );
}
