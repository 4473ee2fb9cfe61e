//! A provider that dies where it may only refuse, and which build it was.

use super::*;
use crate::check::{Outline, is_abandoned};
use crate::history::{Tool, Trial};

fn upgrade_trial() -> Case {
    let build = |version: &str| Tool {
        version: version.into(),
        ..Tool::default()
    };
    let mut case = Case::default();
    case.info.trial = Some(Trial {
        phase: "upgrade".into(),
        ..Trial::default()
    });
    case.info.providers.insert("aws".into(), build("1.0.0"));
    case.info.other_builds.push(("aws".into(), build("2.0.0")));
    case
}

fn dies(case: &mut Case) -> &mut Case {
    case.fails("", "Plugin did not respond")
        .with(|step| step.outcome.provider_died = true)
}

#[test]
fn a_death_of_the_new_build_is_its_bug() {
    let mut case = upgrade_trial();
    case.apply().creates("role.a", "role a");
    dies(
        case.plan()
            .with(|step| step.info.upgraded = true)
            .expect(Expect::Stable)
            .no_plan(),
    );
    assert_eq!(case.findings(), ["crash - provider +expectation"]);
    assert_eq!(case.verdict(), Verdict::Fail);
    assert!(
        case.judge().findings[0]
            .message
            .ends_with("the build was aws 2.0.0")
    );
}

#[test]
fn a_death_or_a_panic_of_the_old_build_is_reported_and_is_no_bug_of_the_new_one() {
    let mut died = upgrade_trial();
    dies(died.apply().expect(Expect::Clean));
    let mut panicked = upgrade_trial();
    panicked.apply().panics("panic: nil");
    for case in [died, panicked] {
        let finding = &case.judge().findings[0];
        assert_eq!(finding.kind, FindingKind::Crash);
        assert!(
            finding.message.contains("the old build, aws 1.0.0"),
            "{}",
            finding.message
        );
        assert!(!finding.is_providers_bug());
        assert_ne!(case.verdict(), Verdict::Fail);
        assert_eq!(Outline::of(&case.history()).refusal, None);
        assert!(is_abandoned(&case.history()));
    }
}

#[test]
fn a_death_is_a_crash_where_an_error_is_a_refusal() {
    let mut died = Case::default();
    dies(died.apply().expect(Expect::Clean));
    assert_eq!(died.findings(), ["crash - provider"]);
    assert_eq!(Outline::of(&died.history()).refusal, None);

    let mut refused = Case::default();
    refused.apply().expect(Expect::Clean).fails("", "too long");
    assert_eq!(refused.findings(), NONE);
    assert_eq!(
        Outline::of(&refused.history()).refusal.as_deref(),
        Some("too long")
    );
}

#[test]
fn a_provider_that_a_fault_killed_has_not_crashed() {
    let mut case = Case::default();
    dies(
        case.apply()
            .expect(Expect::Clean)
            .call("Get", "role a")
            .signal(Signal::Terminate),
    );
    assert_eq!(case.findings(), NONE);
}

#[test]
fn a_panic_after_an_upgrade_is_not_put_down_to_the_last_answer_of_the_emulator() {
    let findings = |stack| {
        let mut case = upgrade_trial();
        case.apply().creates("role.a", "role a");
        case.plan()
            .with(|step| step.info.upgraded = true)
            .expect(Expect::Clean)
            .call("Get", "role a");
        case.no_plan().panics(stack).findings()
    };
    assert_eq!(
        findings("panic: no\nschema.(*Server).UpgradeResourceState(0x1)"),
        ["crash - provider"]
    );
    assert_eq!(
        findings("panic: interface {} is nil, not string"),
        ["crash - provider"]
    );
    assert_eq!(
        findings("panic: nil pointer dereference"),
        ["crash - unknown"]
    );
}
