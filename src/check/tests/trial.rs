//! How `explore` judges.

use super::*;
use crate::history::Trial;

fn as_trial(case: &mut Case, trial: Trial) -> (Verdict, Vec<String>) {
    let mut history = case.history();
    history.case.trial = Some(Trial { resource: Some("role.a".into()), ..trial });
    let judgement = crate::check::judge(&history);
    (judgement.verdict, judgement.findings.iter().map(|finding| finding.kind.to_string()).collect())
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
        as_trial(&mut case, Trial { transient: true, ..Trial::default() }),
        (Verdict::Pass, vec!["gave-up".into()])
    );
    assert_eq!(as_trial(&mut case, Trial::default()), (Verdict::Pass, vec![]));
}

#[test]
fn no_fault_is_blamed_for_what_happens_without_one_or_for_believing_the_cloud() {
    assert_eq!(as_trial(&mut orphaned(), Trial::default()), (Verdict::Fail, vec!["orphan".into()]));
    let usual = vec![(FindingKind::Orphan, Some("role.a".into()))];
    for trial in [Trial { usual, ..Trial::default() }, Trial { misled: true, ..Trial::default() }] {
        assert_eq!(as_trial(&mut orphaned(), trial), (Verdict::Pass, vec![]));
    }
}

#[test]
fn a_wait_that_was_cut_short_is_no_hang() {
    let mut case = Case::default();
    case.apply().begins(Create, "role.a").call("Create", "role a").fault("deny").exit(Exit::TimedOut);
    assert_eq!(case.verdict(), Verdict::Fail);
    assert_eq!(as_trial(&mut case, Trial::default()), (Verdict::Inconclusive, vec![]));
}

#[test]
fn what_a_rightly_dropped_object_blocks_is_no_harm_but_another_resources_loss_is() {
    let findings = |dropped: &str| {
        let mut case = applied();
        case.creates("role.b", "role b").refresh().call("Get", "role a").fault("error").drops(dropped);
        case.destroy().fails("role.c", "in use");
        as_trial(&mut case, Trial { misled: true, ..Trial::default() }).1
    };
    assert_eq!(findings("role.a"), NONE);
    assert_eq!(findings("role.b"), ["orphan", "stuck"]);
}
