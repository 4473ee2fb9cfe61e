//! What a provider's repository copies. `.ci/run` checks the workflows with actionlint.

use serde_json::{Value, json};
use wildmatch::WildMatch;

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

/// The trust policy that the module sends for a repository, from the history of its apply.
fn trust_policy(repository: &str) -> Value {
    let project = Project::with(&format!(
        "cases:
          - name: role
            terraform: {{ dir: {}/ci/sandbox-role }}
            vars: {{ repository: '{repository}' }}",
        env!("CARGO_MANIFEST_DIR")
    ));
    assert_eq!(project.run(&[]).verdicts(), ["pass"]);
    let stored = project.stored();
    let document = regex::Regex::new(r#""AssumeRolePolicyDocument":("\{(\\.|[^"\\])*")"#).unwrap();
    let text: String = serde_json::from_str(&document.captures(&stored).unwrap()[1]).unwrap();
    serde_json::from_str(&text).unwrap()
}

/// Whether a statement of the policy has only conditions that the token's claims meet.
fn admits(policy: &Value, claims: &Value) -> bool {
    let holds = |operator: &str, key: &str, wanted: &Value| {
        let claim = key
            .strip_prefix("token.actions.githubusercontent.com:")
            .unwrap();
        match operator {
            "StringEquals" => claims[claim] == *wanted,
            "StringLike" => {
                WildMatch::new(wanted.as_str().unwrap()).matches(claims[claim].as_str().unwrap())
            }
            other => panic!("{other}"),
        }
    };
    policy["Statement"]
        .as_array()
        .unwrap()
        .iter()
        .any(|statement| {
            statement["Condition"]
                .as_object()
                .unwrap()
                .iter()
                .all(|(operator, keys)| {
                    keys.as_object()
                        .unwrap()
                        .iter()
                        .all(|(key, wanted)| holds(operator, key, wanted))
                })
        })
}

#[test]
fn the_sandbox_role_admits_its_repository_with_and_without_ids_and_no_other() {
    let token = |subject: &str, repository: &str, id: &str, branch: &str| {
        json!({
            "aud": "sts.amazonaws.com",
            "sub": format!("repo:{subject}:ref:refs/heads/{branch}"),
            "repository": repository,
            "repository_id": id,
            "ref": format!("refs/heads/{branch}"),
        })
    };
    let by_names = trust_policy("acme/provider");
    let by_ids = trust_policy("acme@1/provider@2");
    for policy in [&by_names, &by_ids] {
        for subject in ["acme/provider", "acme@1/provider@2"] {
            assert!(
                admits(policy, &token(subject, "acme/provider", "2", "main")),
                "{subject}"
            );
            assert!(
                !admits(policy, &token(subject, "acme/provider", "2", "other")),
                "{subject}"
            );
        }
        for (subject, repository) in [
            ("acme/provider-fork", "acme/provider-fork"),
            ("acme@1/provider-fork@3", "acme/provider-fork"),
            ("acme-evil@4/provider@3", "acme-evil/provider"),
            ("acme@1/other@3:environment:x/provider@2", "acme/other"),
        ] {
            assert!(
                !admits(policy, &token(subject, repository, "3", "main")),
                "{subject}"
            );
        }
    }
    // A later repository has taken the names.
    for subject in ["acme/provider", "acme@1/provider@3"] {
        assert!(
            !admits(&by_ids, &token(subject, "acme/provider", "3", "main")),
            "{subject}"
        );
    }
}
