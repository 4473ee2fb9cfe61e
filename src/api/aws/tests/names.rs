//! What users write in suites: names, parameters, paths and error codes.

use serde_json::json;

use super::operation;
use crate::api::aws::models::AwsApi;
use crate::api::operation::{Direction, StandardError};
use crate::testing::models;

#[test]
fn a_folder_without_models_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        AwsApi::open(folder.path())
            .err()
            .unwrap()
            .to_string()
            .contains("no service's model")
    );
}

#[test]
fn a_wrong_name_is_met_with_the_right_one() {
    for (typed, meant) in [
        ("iam:create-role", "iam:CreateRole"),
        ("iam:CreateRoel", "iam:CreateRole"),
        ("lamda:Invoke", "lambda:Invoke"),
        (
            "states:CreateStateMachine",
            "stepfunctions:CreateStateMachine",
        ),
        ("CreateRole", "service:Operation"),
        ("iam:create-rol*", "iam:CreateRole"),
    ] {
        assert!(
            models()
                .matching(typed)
                .unwrap_err()
                .hint
                .unwrap()
                .contains(meant),
            "{typed}"
        );
    }
}

#[test]
fn patterns_match_operations() {
    assert_eq!(models().canonical("s3api:Put*"), "s3:Put*");
    assert_eq!(
        models().matching("s3api:PutBucketTag*").unwrap()[0].call(),
        "s3:PutBucketTagging"
    );
    assert!(models().matching("*:Create*").unwrap().is_empty());
    assert!(models().matching("zz*:Create*").is_err());
}

#[test]
fn reads_and_tokens_are_recognised() {
    for call in [
        "iam:GetRole",
        "ec2:DescribeVpcs",
        "sts:AssumeRole",
        "kms:Decrypt",
        "s3:HeadBucket",
    ] {
        assert!(operation(call).is_read(), "{call}");
    }
    for call in [
        "iam:CreateRole",
        "license-manager:CheckoutLicense",
        "elasticache:TestFailover",
    ] {
        assert!(!operation(call).is_read(), "{call}");
    }
    assert_eq!(operation("iam:CreateRole").token(), None);
    let (_, call) = operation("ec2:CreateRouteTable")
        .request("us-east-1", &json!({ "VpcId": "v" }))
        .unwrap();
    assert_eq!(
        call.params[call.operation.token().unwrap()]
            .as_str()
            .unwrap()
            .len(),
        36
    );
}

#[test]
fn parameters_are_checked_where_they_stand() {
    let check = |params| operation("iam:UpdateRole").check_params(&params);
    assert_eq!(
        check(json!({ "RoleName": 5, "MaxSessionDuration": "3600" })),
        Ok(())
    );
    assert_eq!(
        check(json!({ "RoleName": "a", "MaxSessionDuration": "{{ output.n }}" })),
        Ok(())
    );
    assert_eq!(
        check(json!({ "role_name": "a" }))
            .unwrap_err()
            .hint
            .unwrap(),
        "did you mean `RoleName`?"
    );
    assert_eq!(
        check(json!({})).unwrap_err().message,
        "the request of iam:UpdateRole needs `RoleName`"
    );
    let params = json!({ "RoleName": "a", "Tags": [{ "Key": "k", "Value": "v" }, "loose"] });
    assert_eq!(
        operation("iam:TagRole")
            .check_params(&params)
            .unwrap_err()
            .path,
        ["Tags", "1"]
    );
}

#[test]
fn parameters_cannot_redirect_a_call() {
    let refused = |call, region, params| operation(call).request(region, &params).is_err();
    assert!(refused(
        "s3:DeleteObject",
        "us-east-1",
        json!({ "Bucket": "b", "Key": "" })
    ));
    assert!(refused(
        "s3control:GetPublicAccessBlock",
        "us-east-1",
        json!({ "AccountId": "a.test/" })
    ));
    assert!(refused("sqs:ListQueues", "a.test/", json!({})));
}

#[test]
fn paths_pass_through_lists_maps_and_strings() {
    let check = |path: &str| {
        operation("iam:GetRole").check_path(Direction::Output, &Vec::from_iter(path.split('.')))
    };
    for path in [
        "Role.Tags.Key",
        "Role.Tags.0.Key",
        "Role.Tags.*",
        "Role.AssumeRolePolicyDocument.Statement",
    ] {
        assert_eq!(check(path), Ok(()));
    }
    assert_eq!(
        check("Role.Tags.Kye").unwrap_err().hint.unwrap(),
        "did you mean `Key`?"
    );
    assert!(check("Role.MaxSessionDuration.Hours").is_err());
    assert_eq!(
        operation("sqs:CreateQueue").check_path(Direction::Input, &["tags", "any"]),
        Ok(())
    );
}

#[test]
fn secrets_and_streams_are_masked() {
    let mask = |text: &str| format!("<{}>", text.len());
    let mut key = json!({ "AccessKey": { "UserName": "ann", "SecretAccessKey": "hush" } });
    operation("iam:CreateAccessKey").redact(Direction::Output, &mut key, &mask);
    assert_eq!(
        key,
        json!({ "AccessKey": { "UserName": "ann", "SecretAccessKey": "<4>" } })
    );
    let mut object = json!({ "Key": "k", "Body": "state" });
    operation("s3:PutObject").redact(Direction::Input, &mut object, &mask);
    assert_eq!(object, json!({ "Key": "k", "Body": "<5>" }));
    let mut function =
        json!({ "Code": { "Location": "https://a/?X-Amz-Signature=1", "RepositoryType": "S3" } });
    operation("lambda:GetFunction").redact(Direction::Output, &mut function, &mask);
    assert_eq!(
        function,
        json!({ "Code": { "Location": "<28>", "RepositoryType": "S3" } })
    );
    let mut keys = json!({ "items": [{ "id": "a", "value": "hush" }] });
    operation("apigateway:GetApiKeys").redact(Direction::Output, &mut keys, &mask);
    assert_eq!(keys, json!({ "items": [{ "id": "a", "value": "<4>" }] }));
}

#[test]
fn errors_are_the_services_own() {
    for (call, kind, expected) in [
        (
            "iam:CreateRole",
            StandardError::Throttle,
            Some((400, "Throttling")),
        ),
        (
            "iam:CreateRole",
            StandardError::Deny,
            Some((403, "AccessDenied")),
        ),
        (
            "iam:CreateRole",
            StandardError::Conflict,
            Some((409, "ConcurrentModification")),
        ),
        ("iam:CreateRole", StandardError::TokenMismatch, None),
        (
            "iam:GetRole",
            StandardError::NotFound,
            Some((404, "NoSuchEntity")),
        ),
        (
            "ec2:CreateVpc",
            StandardError::Throttle,
            Some((503, "RequestLimitExceeded")),
        ),
        (
            "ec2:CreateVpc",
            StandardError::Deny,
            Some((403, "UnauthorizedOperation")),
        ),
        (
            "ec2:DescribeRouteTables",
            StandardError::NotFound,
            Some((400, "InvalidRouteTableID.NotFound")),
        ),
        (
            "s3:PutObject",
            StandardError::Throttle,
            Some((503, "SlowDown")),
        ),
        (
            "s3:GetBucketPolicy",
            StandardError::NotFound,
            Some((404, "NoSuchBucket")),
        ),
        (
            "lambda:CreateFunction",
            StandardError::Throttle,
            Some((429, "TooManyRequestsException")),
        ),
        (
            "cloudcontrol:CreateResource",
            StandardError::Conflict,
            Some((400, "ConcurrentOperationException")),
        ),
        (
            "cloudcontrol:CreateResource",
            StandardError::TokenMismatch,
            Some((400, "ClientTokenConflictException")),
        ),
    ] {
        let error = operation(call).standard_error(kind);
        assert_eq!(
            error
                .as_ref()
                .map(|error| (error.status, error.code.as_str())),
            expected,
            "{call} {kind:?}"
        );
    }
    let error = |code| {
        operation("iam:GetRole")
            .error(code, Some("m"), None)
            .to_string()
    };
    assert_eq!(error("NoSuchEntityException"), "404 NoSuchEntity: m");
    assert_eq!(error("ServiceUnavailable"), "503 ServiceUnavailable: m");
    assert_eq!(error("Whatever"), "400 Whatever: m");
}

#[test]
fn a_conflict_is_known_only_in_the_clouds_own_words_and_never_borrowed_from_another_operation() {
    let known = |call| operation(call).known_conflict().map(|error| error.code);
    let own = |call| {
        operation(call)
            .own_error(StandardError::Conflict)
            .map(|error| error.code)
    };
    assert_eq!(
        (
            own("logs:CreateLogGroup").unwrap(),
            known("logs:CreateLogGroup")
        ),
        ("OperationAbortedException".into(), None)
    );
    assert_eq!(known("iam:CreateRole").unwrap(), "ConcurrentModification");
    assert_eq!(
        known("iam:AttachRolePolicy").unwrap(),
        "ConcurrentModification"
    );
    assert_eq!(
        (own("iam:PutRolePolicy"), known("iam:PutRolePolicy")),
        (None, None)
    );
}

#[test]
fn an_answer_is_held_to_its_types_its_choices_and_its_required_members() {
    let flaw = |metadata| {
        operation("kms:DescribeKey")
            .misfits(&serde_json::json!({ "KeyMetadata": metadata }))
            .first()
            .map(ToString::to_string)
    };
    assert_eq!(
        flaw(serde_json::json!({"KeyId": "a", "KeyState": "Enabled", "Enabled": true})),
        None
    );
    assert!(
        flaw(serde_json::json!({}))
            .unwrap()
            .contains("KeyId is required")
    );
    assert!(
        flaw(serde_json::json!({"KeyId": "a", "KeyState": "Fine"}))
            .unwrap()
            .contains("none of its choices")
    );
    assert!(
        flaw(serde_json::json!({"KeyId": "a", "Enabled": "perhaps"}))
            .unwrap()
            .contains("Enabled has the wrong type")
    );
}
