//! The codec against botocore, on values sampled from the models.

use serde_json::{Value, json};

use super::peer::{Peer, request_from_json, request_to_json, response_to_json};
use super::{keys, operation, operation_in};
use crate::api::aws::sign::sign;
use crate::testing::models;

/// Every protocol, and every family that shares a signing name and that providers use.
const SERVICES: &str = "apigateway,apigatewayv2,autoscaling,bedrock-agent,cloudcontrol,cloudformation,cloudfront,\
    cloudtrail,cloudwatch,codebuild,dynamodb,dynamodbstreams,ec2,ecr,efs,eks,elb,elbv2,glacier,iam,imagebuilder,\
    kms,lambda,organizations,rds,route53,s3,s3control,sdb,ses,sesv2,sns,sqs,ssm,sts";

/// Operations that cannot be told from another on the wire, and the one that they are taken for.
const TWINS: &[(&str, &str)] = &[
    ("docdb:", "rds:"),
    ("greengrassv2:", "greengrass:"),
    ("lambda-microvms:", "lambda:"),
    ("neptune:", "rds:"),
    ("pinpoint-sms-voice:", "sms-voice:"),
    ("qconnect:", "wisdom:"),
    (
        "signer:GetRevocationStatus",
        "signer-data:GetRevocationStatus",
    ),
    (
        "s3:GetBucketLifecycle",
        "s3:GetBucketLifecycleConfiguration",
    ),
    (
        "s3:GetBucketNotification",
        "s3:GetBucketNotificationConfiguration",
    ),
    (
        "s3:PutBucketLifecycle",
        "s3:PutBucketLifecycleConfiguration",
    ),
    (
        "s3:PutBucketNotification",
        "s3:PutBucketNotificationConfiguration",
    ),
    ("s3:ListDirectoryBuckets", "s3:ListBuckets"),
];

/// Known differences: how the call begins, and what the problem mentions.
const DIFFERENCES: &[(&str, &str)] = &[
    // An agent on the caller's own machine, which has no AWS host.
    ("appconfigcloudextension:", "place"),
    // Event streams are passed on as bytes, and we never ask for one.
    ("", "botocore's application/vnd.amazon.eventstream"),
    // The parameter is the header that signing sets to the body's true hash.
    ("codeartifact:PublishPackageVersion", "x-amz-content-sha256"),
    // The member takes in every header, also those that any answer has.
    ("dataexchange:SendApiAsset", "ResponseHeaders"),
    // Botocore names PendingModifiedValues.LogDeliveryConfigurations after its shape, not its member.
    ("elasticache:", "LogDeliveryConfigurations"),
    // Two members are the same element.
    ("s3:GetBucketNotification", "Events"),
];

/// `STACKQUAKE_TEST_ALL_MODELS=1` widens the sample to every operation of every service, which takes a minute or two.
#[test]
fn botocore_and_the_codec_agree() {
    let everything = std::env::var_os("STACKQUAKE_TEST_ALL_MODELS").is_some();
    let mut oracle = Peer::start(
        "oracle.py",
        if everything {
            &["100000", "all"]
        } else {
            &["150", SERVICES]
        },
    );
    let (mut count, mut problems) = (0, Vec::new());
    while let case @ Value::Object(_) = oracle.receive() {
        let mut found = Vec::new();
        oracle.send(&exercise(&case, &mut found).unwrap_or_else(|error| {
            found.push(error.to_string());
            Value::Null
        }));
        found.extend(serde_json::from_value::<Vec<String>>(oracle.receive()).unwrap());
        let call = case["call"].as_str().unwrap();
        found.retain(|problem| {
            !DIFFERENCES
                .iter()
                .any(|(start, about)| call.starts_with(start) && problem.contains(about))
        });
        problems.extend(
            found
                .iter()
                .map(|problem| format!("{} {}: {problem:.600}", case["call"], case["protocol"])),
        );
        count += 1;
    }
    println!("{count} samples");
    assert!(count > 1000, "only {count} samples");
    assert!(
        problems.is_empty(),
        "{} problems:\n{}",
        problems.len(),
        problems.join("\n")
    );
}

/// Reads botocore's request, and gives ours, our answer and our error for botocore to judge.
fn exercise(case: &Value, problems: &mut Vec<String>) -> anyhow::Result<Value> {
    let name = case["call"].as_str().unwrap();
    let mut compare = |what: &str, ours: &Value, theirs: &Value| {
        problems.extend(difference(ours, theirs).map(|difference| format!("{what}{difference}")));
    };
    match models().identify(&request_from_json(&case["request"])) {
        Some(seen) if seen.operation.call() == name => {
            compare("params", &seen.params, &case["carried"])
        }
        Some(seen)
            if TWINS
                .iter()
                .any(|(a, b)| name.replace(a, b) == seen.operation.call()) => {}
        seen => compare(
            "call",
            &json!(seen.map(|seen| seen.operation.call())),
            &case["call"],
        ),
    }

    let operation = operation(name);
    operation.check_params(&case["params"])?;
    let protocol = serde_json::from_value(case["protocol"].clone())?;
    let (mut request, call) =
        operation_in(protocol, &operation.call()).request("eu-west-1", &case["params"])?;
    sign(&mut request, &keys(), &call.signing_name, &call.region)?;

    let answer = call.operation.encode_response(&case["output"])?;
    compare(
        "answer read back",
        &call.operation.decode_response(&answer)??,
        &case["output"],
    );

    let error = operation.error(case["error"].as_str().unwrap(), Some("a <b> & \"c\""), None);
    let refusal = call.operation.encode_error(&error);
    if request.method() != "HEAD" {
        let read = call
            .operation
            .decode_response(&refusal)?
            .err()
            .map(|error| error.to_string());
        compare("error read back", &json!(read), &json!(error.to_string()));
    }
    Ok(json!({
        "request": request_to_json(&request),
        "answer": response_to_json(&answer),
        "error": response_to_json(&refusal),
    }))
}

fn difference(ours: &Value, theirs: &Value) -> Option<String> {
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .find_map(|key| Some(format!(".{key}{}", difference(&ours[key], &theirs[key])?))),
        _ => Some(format!(": ours {ours}, expected {theirs}")),
    }
}
