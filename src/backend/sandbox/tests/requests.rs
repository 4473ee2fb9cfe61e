//! Which requests the sandbox refuses for their model's sake, and which it takes for repeats of earlier ones.

use super::*;
use crate::api::aws::{AwsOperation, Validity};
use crate::history::Grade;
use crate::testing::models;

async fn refusal(traffic: &Traffic, name: &str, params: Value) -> String {
    let reply = reply(traffic, name, params).await;
    reply.error().expect("a refusal").message.clone()
}

#[tokio::test]
async fn a_write_that_its_model_forbids_is_refused_with_the_member_and_the_rule() {
    let traffic = traffic();
    let forbidden = [
        (
            "ecr:CreateRepository",
            json!({"repositoryName": "app", "imageTagMutability": "SOMETIMES"}),
            "imageTagMutability is none of its choices",
        ),
        (
            "ecr:CreateRepository",
            json!({"repositoryName": "!!"}),
            "repositoryName does not match its pattern",
        ),
        (
            "ecr:CreateRepository",
            json!({"repositoryName": "a"}),
            "repositoryName is too short or too long",
        ),
        (
            "kinesis:CreateStream",
            json!({"StreamName": "events", "ShardCount": 0}),
            "ShardCount is out of its range",
        ),
    ];
    for (name, params, complaint) in forbidden {
        let message = refusal(&traffic, name, params).await;
        assert!(message.ends_with(complaint), "{message}");
    }
    call(
        &traffic,
        "ecr:CreateRepository",
        json!({"repositoryName": "app", "imageTagMutability": "MUTABLE"}),
    )
    .await;
}

#[tokio::test]
async fn a_forbidden_write_gets_the_code_that_was_recorded_for_its_service() {
    let traffic = traffic();
    let versioning = json!({"Bucket": "b", "VersioningConfiguration": {"Status": "Sometimes"}});
    let api = json!({"name": "a", "apiKeySource": "NOWHERE"});
    for (name, params, code) in [
        ("s3:PutBucketVersioning", versioning, "MalformedXML"),
        (
            "s3:CreateBucket",
            json!({"Bucket": "b", "ACL": "odd"}),
            "InvalidArgument",
        ),
        ("apigateway:CreateRestApi", api, "ValidationException"),
    ] {
        let refused = reply(&traffic, name, params).await;
        assert_eq!(refused.error().unwrap().code, code, "{name}");
    }
}

#[tokio::test]
async fn a_request_that_breaks_a_recorded_rule_does_not_reach_the_emulator() {
    let traffic = traffic();
    let refused = reply(&traffic, "s3:CreateBucket", json!({"Bucket": "Upper"})).await;
    assert_eq!(refused.error().unwrap().code, "InvalidBucketName");
    let listed = call(&traffic, "s3:ListBuckets", json!({})).await;
    assert_eq!(listed["Buckets"][0], Value::Null);
}

#[tokio::test]
async fn a_value_that_only_some_services_accept_makes_the_response_a_guess() {
    let traffic = traffic();
    for (name, mutability, is_guess) in [("exact", "MUTABLE", false), ("lower", "mutable", true)] {
        let params = json!({"repositoryName": name, "imageTagMutability": mutability});
        let reply = reply(&traffic, "ecr:CreateRepository", params).await;
        let mut flaws = reply.audit().unwrap().iter();
        let has_doubt = flaws
            .any(|flaw| flaw.grade == Grade::Guessed && flaw.reason.contains("is accepted though"));
        assert_eq!(has_doubt, is_guess, "{mutability}");
    }
}

#[tokio::test]
async fn a_token_gives_the_same_object_again_until_that_is_deleted() {
    let traffic = traffic();
    let create = async || {
        let made = call(
            &traffic,
            "efs:CreateFileSystem",
            json!({"CreationToken": "shared"}),
        )
        .await;
        made["FileSystemId"].clone()
    };
    let first = create().await;
    assert_eq!(create().await, first);
    call(
        &traffic,
        "efs:DeleteFileSystem",
        json!({"FileSystemId": first}),
    )
    .await;
    assert_ne!(create().await, first);
}

#[tokio::test]
async fn an_arn_is_taken_though_the_models_pattern_leaves_it_out() {
    let traffic = traffic();
    call(&traffic, "s3:CreateBucket", json!({"Bucket": "tagged"})).await;
    let tag = |arn: &str| json!({"AccountId": "123456789012", "ResourceArn": arn, "Tags": [{"Key": "team", "Value": "a"}]});
    call(
        &traffic,
        "s3control:TagResource",
        tag("arn:aws:s3:::tagged"),
    )
    .await;
    let message = refusal(&traffic, "s3control:TagResource", tag("tagged")).await;
    assert!(
        message.ends_with("ResourceArn does not match its pattern"),
        "{message}"
    );
}

#[test]
fn a_request_that_lacks_a_required_member_is_forbidden() {
    let operation = models().operation("ecr:CreateRepository").unwrap();
    let (_, call) = operation
        .request(REGION, &json!({"repositoryName": "app"}))
        .unwrap();
    let validity = AwsOperation::of(&call).unwrap().validity(
        &json!({"imageTagMutability": "MUTABLE"}),
        &Default::default(),
    );
    let Validity::Forbidden(misfit) = validity else {
        panic!("{validity:?}")
    };
    assert_eq!(misfit.to_string(), "repositoryName is required and missing");
}
