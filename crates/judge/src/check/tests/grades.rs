//! The worst grade among the responses that bear on a finding decides its blame.

use super::*;
use crate::check::Blame;
use crate::history::{Flaw, Trial};

/// The orphan of a lost response, where the retry's refusal has these flaws.
fn orphan_with(flaws: Vec<Flaw>) -> Case {
    let mut case = orphaned();
    case.with_call(|call| call.flaws = flaws);
    case
}

fn blame(case: &Case) -> Blame {
    case.judge().findings[0].blame
}

#[test]
fn a_guess_leaves_the_blame_unknown_and_a_broken_response_blames_the_sandbox() {
    let guess = || Flaw::guessed("names are unique");
    assert_eq!(blame(&orphan_with(vec![])), Blame::Provider);
    assert_eq!(blame(&orphan_with(vec![guess()])), Blame::Unknown);
    assert_eq!(
        blame(&orphan_with(vec![
            guess(),
            Flaw::broken("it lost the role")
        ])),
        Blame::Sandbox
    );
}

#[test]
fn a_guess_becomes_the_question_for_the_real_cloud() {
    let finding = orphan_with(vec![Flaw::guessed("names are unique")])
        .judge()
        .findings
        .remove(0);
    assert_eq!(
        finding.question.unwrap(),
        "Is it true on the real cloud that names are unique?"
    );
}

#[test]
fn a_flaw_that_the_clean_control_also_met_does_not_count() {
    let blame_with_control = |usual_flaw: &str| {
        let mut case = orphan_with(vec![Flaw::guessed("names are unique")]);
        case.info.trial = Some(Trial {
            phase: "create".into(),
            usual_flaws: vec![usual_flaw.into()],
            ..Trial::default()
        });
        blame(&case)
    };
    assert_eq!(blame_with_control("names are unique"), Blame::Provider);
    assert_eq!(blame_with_control("tags are kept"), Blame::Unknown);
}

#[test]
fn a_flaw_in_one_member_does_not_bear_on_whether_an_object_exists() {
    let flaw = Flaw::broken("it lacks Arn").in_member(vec!["Arn".into()]);
    assert_eq!(blame(&orphan_with(vec![flaw])), Blame::Provider);
}

#[test]
fn a_flaw_in_the_response_to_another_resource_does_not_count() {
    let mut case = orphaned();
    case.creates("user.b", "user b")
        .flawed(Flaw::broken("it lost the user"));
    assert_eq!(blame(&case), Blame::Provider);
}

#[test]
fn a_call_that_the_emulator_lacks_does_not_count_against_another_resource() {
    let mut case = orphaned();
    case.begins(Create, "user.b").call("Tag", "user b");
    case.with_call(|call| {
        call.cloud = CloudResponse::Unsupported {
            reason: "no".into(),
        }
    });
    case.finishes("user.b");
    assert_eq!(blame(&case), Blame::Provider);
}

#[test]
fn a_panic_after_a_success_of_the_sandbox_makes_the_case_inconclusive() {
    let mut case = Case::default();
    case.apply().begins(Create, "role.a").call("Get", "role a");
    case.panics("panic: nil\nx/iam.read(0x1)\n\t/src/iam/role.go:1 +0x1");
    case.assert_inconclusive("Get can give as few members as the sandbox did");
    case.info.cloud = "aws".into();
    assert_eq!(case.verdict(), Verdict::Fail);
}
