//! The ordinary errors that `expect: clean` does not allow.

use super::*;

const SDK_REFUSAL: &str = "operation error IAM: DeleteRole, 1 validation error(s) found. - missing required field, DeleteRoleInput.RoleName.";

/// Adds a plan that is refused after an edit of these paths, which makes `name` unknown.
fn refused_plan<'c>(case: &'c mut Case, edited: &[&str]) -> &'c mut Case {
    case.plan()
        .new_program()
        .expect(Expect::Clean)
        .with(|step| {
            step.info.edited = edited.iter().map(|path| path.to_string()).collect();
            step.info.made_unknown = vec!["name".into()];
        });
    case.no_plan().fails("role.a", "the name must not be empty")
}

#[test]
fn a_value_that_was_accepted_as_a_literal_must_be_accepted_while_it_is_unknown() {
    let mut case = applied();
    refused_plan(&mut case, &["name"]);
    assert_eq!(case.findings(), ["expectation role.a provider"]);
    assert!(
        case.judge().findings[0]
            .signature
            .0
            .ends_with("(unknown-value) at=name")
    );
}

#[test]
fn of_several_unknown_arguments_the_signature_has_the_one_that_the_error_names() {
    let mut case = applied();
    refused_plan(&mut case, &["path", "name"])
        .with(|step| step.info.made_unknown = step.info.edited.clone());
    assert!(
        case.judge().findings[0]
            .signature
            .0
            .ends_with("(unknown-value) at=name")
    );
}

#[test]
fn a_refusal_is_clean_if_the_edit_changed_more_or_no_command_accepted_the_literal() {
    assert_eq!(
        refused_plan(&mut applied(), &["path", "name"]).findings(),
        NONE
    );
    assert_eq!(
        refused_plan(&mut Case::default(), &["name"]).findings(),
        NONE
    );
}

#[test]
fn the_sdks_refusal_of_a_delete_is_the_providers_and_that_of_a_create_may_be_the_programs() {
    let mut destroyed = applied();
    destroyed
        .destroy()
        .with(|step| step.info.phase = crate::history::Phase::Suite);
    destroyed
        .expect(Expect::Clean)
        .begins(Delete, "role.a")
        .fails("role.a", SDK_REFUSAL);
    assert_eq!(destroyed.findings(), ["expectation role.a provider"]);

    let mut created = applied();
    created
        .apply()
        .new_program()
        .expect(Expect::Clean)
        .begins(Create, "role.b")
        .fails("role.b", SDK_REFUSAL);
    assert_eq!(created.findings(), NONE);
}

#[test]
fn a_resource_with_its_own_region_may_not_fail_on_a_call_to_another() {
    let findings = |region_of_read: &str| {
        let mut case = applied();
        case.apply()
            .new_program()
            .expect(Expect::Clean)
            .with(|step| step.info.edited = vec!["region".into()]);
        case.begins(Create, "role.b")
            .call("iam:CreateRole", "role b")
            .with_call(|call| call.region = "eu-west-1".into());
        case.call("iam:GetRole", "role b")
            .refused("NoSuchEntity")
            .with_call(|call| call.region = region_of_read.into());
        case.fails("role.b", "reading the role").findings()
    };
    assert_eq!(findings("us-east-1"), ["expectation role.b provider"]);
    assert_eq!(findings("eu-west-1"), NONE);
}
