//! What a provider's repository copies. `.ci/run` checks the workflows with actionlint.

use crate::support::Project;

#[test]
fn the_sandbox_role_applies_with_its_boundary() {
    let ran = Project::with(&format!(
        "cases:
          - name: role
            terraform: {{ dir: {}/ci/sandbox-role }}
            vars: {{ repository: acme/provider }}
            steps:
              - apply
              - assert: {{ cloud: iam:ListRoles, path: 'Roles[0].AssumeRolePolicyDocument', matches: acme.*provider }}
              - assert: {{ state: aws_iam_role.sandbox.permissions_boundary, matches: ':policy/' }}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .run(&[]);
    assert_eq!(ran.verdicts(), ["pass"]);
}
