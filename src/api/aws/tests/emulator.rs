//! Our requests against moto, whose answers are not always as the models have them.

use serde_json::{Value, json};

use super::peer::{Peer, request_to_json, response_from_json};
use super::{keys, operation};
use crate::api::aws::sign;
use crate::api::error::ApiError;
use crate::api::operation::StandardError;

/// Also checks that each answer survives being rewritten, as an `edit` fault does.
fn ask(moto: &mut Peer, name: &str, params: Value) -> Result<Value, ApiError> {
    let (mut request, call) = operation(name).request("eu-west-1", &params).unwrap();
    sign(&mut request, &keys(), &call.signing_name, &call.region).unwrap();
    moto.send(&request_to_json(&request));
    let value = call
        .operation
        .decode_response(&response_from_json(&moto.receive()))
        .unwrap()?;
    assert_eq!(
        call.operation
            .decode_response(&call.operation.encode_response(&value).unwrap())
            .unwrap()
            .as_ref(),
        Ok(&value),
        "{name}"
    );
    Ok(value)
}

#[test]
fn moto_takes_our_calls_and_we_read_its_answers() {
    let moto = &mut Peer::start("emulator.py", &[]);
    let mut ok = |name: &str, params| {
        ask(moto, name, params).unwrap_or_else(|error| panic!("{name}: {error}"))
    };

    let tags = json!([{ "Key": "team", "Value": "a&b" }]);
    ok(
        "iam:CreateRole",
        json!({ "RoleName": "app", "AssumeRolePolicyDocument": {}, "Tags": tags }),
    );
    assert_eq!(
        ok("iam:GetRole", json!({ "RoleName": "app" }))["Role"]["Tags"],
        tags
    );

    let vpc = ok("ec2:CreateVpc", json!({ "CidrBlock": "10.9.0.0/16" }))["Vpc"]["VpcId"].clone();
    assert_eq!(
        ok("ec2:DescribeVpcs", json!({ "VpcIds": [vpc] }))["Vpcs"][0]["CidrBlock"],
        "10.9.0.0/16"
    );

    let place = json!({ "LocationConstraint": "eu-west-1" });
    ok(
        "s3:CreateBucket",
        json!({ "Bucket": "pail", "CreateBucketConfiguration": place }),
    );
    assert_eq!(
        ok("s3:GetBucketLocation", json!({ "Bucket": "pail" })),
        place
    );
    ok(
        "s3:PutBucketTagging",
        json!({ "Bucket": "pail", "Tagging": { "TagSet": tags } }),
    );
    assert_eq!(
        ok("s3:GetBucketTagging", json!({ "Bucket": "pail" }))["TagSet"],
        tags
    );
    ok(
        "s3:PutObject",
        json!({ "Bucket": "pail", "Key": "a/b c", "Body": "test" }),
    );
    assert_eq!(
        ok("s3:GetObject", json!({ "Bucket": "pail", "Key": "a/b c" }))["Body"],
        "test"
    );

    let api = ok("apigateway:CreateRestApi", json!({ "name": "shop" }))["id"].clone();
    assert_eq!(
        ok("apigateway:GetRestApis", json!({}))["items"][0]["id"],
        api
    );

    let zone = ok(
        "route53:CreateHostedZone",
        json!({ "Name": "example.test", "CallerReference": 1 }),
    );
    let zone = ok(
        "route53:GetHostedZone",
        json!({ "Id": zone["HostedZone"]["Id"] }),
    );
    assert_eq!(zone["HostedZone"]["Name"], "example.test.");

    ok(
        "ssm:PutParameter",
        json!({ "Name": "size", "Value": 5, "Type": "String" }),
    );
    assert_eq!(
        ok("ssm:GetParameter", json!({ "Name": "size" }))["Parameter"]["Value"],
        "5"
    );
    assert_eq!(
        ok("cloudwatch:DescribeAlarms", json!({}))["MetricAlarms"],
        json!([])
    );

    for (name, params) in [
        ("iam:GetRole", json!({ "RoleName": "absent" })),
        ("ec2:DescribeVpcs", json!({ "VpcIds": ["vpc-0"] })),
        ("s3:GetBucketTagging", json!({ "Bucket": "absent" })),
        ("apigateway:GetRestApi", json!({ "restApiId": "absent" })),
        ("route53:GetHostedZone", json!({ "Id": "absent" })),
        ("ssm:GetParameter", json!({ "Name": "absent" })),
        ("sqs:GetQueueUrl", json!({ "QueueName": "absent" })),
    ] {
        let stock = operation(name)
            .standard_error(StandardError::NotFound)
            .unwrap();
        assert_eq!(
            ask(moto, name, params).unwrap_err().code,
            stock.code,
            "{name}"
        );
    }
    assert_eq!(
        ask(
            moto,
            "s3:HeadObject",
            json!({ "Bucket": "pail", "Key": "absent" })
        )
        .unwrap_err()
        .status,
        404
    );
}
