//! `known`, skipped cases and unchecked resources.

use super::*;
use crate::history::SkipReason;

#[test]
fn a_known_finding_is_excused_with_its_consequences() {
    let mut case = orphaned();
    case.settle_apply().collides("role.a", "role a").last_look();
    assert_eq!(case.verdict(), Verdict::Fail);
    assert_eq!(
        case.known(FindingKind::Orphan, None, 1).verdict(),
        Verdict::Known
    );
}

#[test]
fn an_entry_excuses_exactly_its_count() {
    let verdict = |count| {
        orphaned()
            .loses("role.b", "role b")
            .known(FindingKind::Orphan, None, count)
            .verdict()
    };
    assert_eq!(
        [1, 2, 3].map(verdict),
        [Verdict::Fail, Verdict::Known, Verdict::Fail]
    );
}

#[test]
fn an_entry_excuses_no_other_kind_or_resource() {
    assert_eq!(
        orphaned().known(FindingKind::Leak, None, 1).verdict(),
        Verdict::Fail
    );
    assert_eq!(
        orphaned()
            .known(FindingKind::Orphan, Some("role.b"), 1)
            .verdict(),
        Verdict::Fail
    );
}

#[test]
fn a_general_entry_leaves_a_finding_to_the_entry_that_names_it() {
    let mut case = orphaned();
    case.loses("role.b", "role b")
        .known(FindingKind::Orphan, None, 1)
        .known(FindingKind::Orphan, Some("role.a"), 1);
    assert_eq!(case.verdict(), Verdict::Known);
}

#[test]
fn an_entry_that_no_longer_shows_fails_the_case() {
    let judgement = applied().known(FindingKind::Orphan, None, 1).judge();
    assert_eq!(judgement.verdict, Verdict::Fail);
    assert!(judgement.reason_text().contains("looks fixed"));
}

#[test]
fn an_entry_whose_fault_never_fired_does_not_look_fixed() {
    let mut case = applied();
    case.rule("drop-response")
        .known(FindingKind::Orphan, None, 1)
        .assert_inconclusive("never fired");
    assert_eq!(case.judge().reasons.len(), 1);
}

#[test]
fn a_skipped_case_is_inconclusive_only_when_strict() {
    let mut case = applied();
    case.event(Event::Skipped {
        reason: SkipReason::Requires("needs awscc".into()),
    });
    assert_eq!(case.verdict(), Verdict::Skipped);
    case.info.strict = true;
    case.assert_inconclusive("needs awscc");
}

#[test]
fn an_unchecked_resource_is_named_and_inconclusive_only_when_strict() {
    let mut case = applied();
    case.event(Event::ResourceUnchecked {
        address: "odd.a".into(),
    })
    .assert_passes();
    assert_eq!(case.judge().unchecked, ["odd.a"]);
    case.info.strict = true;
    case.assert_inconclusive("odd.a");
}
