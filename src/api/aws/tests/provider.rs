//! The pinned API models, against the calls that the pinned AWS provider can make.

use std::collections::BTreeMap;
use std::process::Command;

use http::Request;
use serde_json::json;

use super::*;
use crate::api::ApiOperation;
use crate::testing::aws_provider;

/// The operations in the provider that no pinned model has, by their package and a part of their names.
const WITHOUT_A_MODEL: [(&str, &str); 1] = [("networkfirewall", "Prox")];

/// The operations that the provider's binary can serialize, by their SDK package and the SDK's name for their protocol.
fn serializers() -> BTreeMap<(String, String), Vec<String>> {
    let output = Command::new(&python().interpreter)
        .args(["-I", "-c", include_str!("serializers.py")])
        .arg(aws_provider())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let key = (words[0].clone(), words[1].clone());
        found.entry(key).or_default().push(words[2].clone());
    }
    found
}

fn find(package: &str, name: &str) -> Option<AwsOperation> {
    let operation = models().by_sdk_name(package, name)?;
    let call = AwsOperation::unchecked_call(operation, "us-east-1", json!({}));
    AwsOperation::of(&call).cloned()
}

fn protocol_called(sdk_name: &str) -> Protocol {
    match sdk_name {
        "awsAwsjson10" | "awsAwsjson11" => Protocol::Json,
        "awsAwsquery" => Protocol::Query,
        "awsEc2query" => Protocol::Ec2,
        "awsRestjson1" => Protocol::RestJson,
        "awsRestxml" => Protocol::RestXml,
        "smithyRpcv2cbor" => Protocol::Cbor,
        _ => Protocol::Unknown,
    }
}

/// Whether a request for the operation in this protocol is recognised. A REST request can be made only from a model
/// that has its route, so for REST the model must list the protocol.
fn is_understood(operation: &AwsOperation, protocol: Protocol) -> bool {
    if matches!(protocol, Protocol::RestJson | Protocol::RestXml) {
        return operation.api.metadata.speaks(protocol);
    }
    let spoken = AwsOperation {
        protocol,
        ..operation.clone()
    };
    let prefix = &operation.api.metadata.endpoint_prefix;
    let host = format!("{prefix}.us-east-1.amazonaws.com");
    let Ok(request) = spoken.encode_request(&json!({}), &host) else {
        return false;
    };
    let found = models().identify(&request);
    let found = found.as_ref().and_then(AwsOperation::of);
    found.is_some_and(|found| found.protocol == protocol && found.name() == operation.name())
}

#[test]
fn every_call_of_the_provider_has_a_model_and_a_protocol_that_is_decoded() {
    let serializers = serializers();
    assert!(serializers.len() > 200, "{}", serializers.len());
    let mut faults = Vec::new();
    for ((package, protocol), names) in serializers {
        let Some(any) = names.iter().find_map(|name| find(&package, name)) else {
            faults.push(format!("{package} has no model"));
            continue;
        };
        for name in &names {
            let mut excuses = WITHOUT_A_MODEL.iter();
            let is_excused = excuses.any(|(of, part)| *of == package && name.contains(part));
            if !is_excused && !any.api.operations.contains_key(name) {
                faults.push(format!("{package}:{name} is not in its model"));
            }
        }
        // An operation with a host prefix may need parameters for its request.
        let plain = any
            .siblings()
            .find(|other| other.model().endpoint.is_none());
        if !is_understood(&plain.unwrap_or(any), protocol_called(&protocol)) {
            faults.push(format!("{package} is not decoded in {protocol}"));
        }
    }
    assert_eq!(faults, [""; 0]);
}

/// A request to Athena that names `GetWorkGroup` in the header of the JSON protocol.
fn with_target(method: &str, path: &str) -> Request<bytes::Bytes> {
    Request::builder()
        .method(method)
        .uri(format!("https://athena.us-east-1.amazonaws.com{path}"))
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", "AmazonAthena.GetWorkGroup")
        .body(r#"{"WorkGroup":"w"}"#.into())
        .unwrap()
}

#[test]
fn a_json_request_is_decoded_though_its_model_lists_only_rest() {
    let call = models().identify(&with_target("POST", "/")).unwrap();
    assert_eq!(call.operation.call(), "athena:GetWorkGroup");
    assert_eq!(call.params, json!({ "WorkGroup": "w" }));
}

#[test]
fn a_target_header_does_not_rename_a_rest_request() {
    let delete = operation("athena:DeleteWorkGroup");
    let (rest, _) = delete
        .request("us-east-1", &json!({ "WorkGroup": "w" }))
        .unwrap();
    let request = with_target(rest.method().as_str(), rest.uri().path());
    let call = models().identify(&request).unwrap();
    assert_eq!(call.operation.call(), "athena:DeleteWorkGroup");
}
