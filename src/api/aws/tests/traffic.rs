//! Messages that other SDKs and old providers send, and botocore's serialisers do not.

use std::io::Write;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::{Value, json};

use super::{keys, operation};
use crate::api::aws::sign::{scope, sign};
use crate::api::operation::StandardError;
use crate::testing::models;

fn request(
    line: &str,
    signing_name: &str,
    headers: &[(&str, &str)],
    body: impl Into<Bytes>,
) -> Request<Bytes> {
    let (method, place) = line.split_once(' ').unwrap();
    let mut request = Request::builder()
        .method(method)
        .uri(format!("https://{place}"));
    if !signing_name.is_empty() {
        let credential = format!("Credential=OLD/20300101/us-west-2/{signing_name}/aws4_request");
        request = request.header(
            "authorization",
            format!("AWS4-HMAC-SHA256 {credential}, Signature=0"),
        );
    }
    headers
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(*name, *value)
        })
        .body(body.into())
        .unwrap()
}

fn seen(request: &Request<Bytes>) -> Value {
    let call = models().identify(request).unwrap();
    json!([call.operation.call(), call.params])
}

#[test]
fn a_bucket_is_found_in_the_host_or_the_path() {
    for place in [
        "my.iam.s3.us-west-2.amazonaws.com/?tagging=",
        "my.iam.s3-us-west-2.amazonaws.com/?tagging",
        "my.iam.s3.dualstack.us-west-2.amazonaws.com/?tagging&x-id=GetBucketTagging",
        "s3.amazonaws.com/my.iam/?tagging",
    ] {
        let request = request(&format!("GET {place}"), "s3", &[], "");
        assert_eq!(
            seen(&request),
            json!(["s3:GetBucketTagging", { "Bucket": "my.iam" }]),
            "{place}"
        );
    }
}

#[test]
fn signed_chunks_are_read_and_signed_anew_as_one_body() {
    let headers = [
        ("content-encoding", "aws-chunked"),
        (
            "x-amz-content-sha256",
            "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER",
        ),
        ("x-amz-decoded-content-length", "5"),
    ];
    let body = "3;chunk-signature=a\r\nhel\r\n2;chunk-signature=b\r\nlo\r\n0\r\nx-amz-checksum-crc32:NhCmhg==\r\n\r\n";
    let mut request = request(
        "PUT b.s3.amazonaws.com/dir/?x-id=PutObject",
        "s3",
        &headers,
        body,
    );
    assert_eq!(seen(&request)[1]["Body"], "hello");
    sign(&mut request, &keys(), "s3", "us-west-2").unwrap();
    let params = json!({ "Bucket": "b", "Key": "dir/", "Body": "hello", "ContentLength": 5, "ChecksumCRC32": "NhCmhg==" });
    assert_eq!(seen(&request), json!(["s3:PutObject", params]));
    assert_eq!(request.body(), "hello");
}

#[test]
fn signing_replaces_a_presigned_query_and_keeps_an_unsigned_payload() {
    let query = "X-Amz-Credential=OLD%2F20300101%2Fus-west-2%2Fs3%2Faws4_request&versionId=1&X-Amz-Signature=0";
    let unsigned = [("x-amz-content-sha256", "UNSIGNED-PAYLOAD")];
    let mut request = request(
        &format!("GET b.s3.amazonaws.com/k?{query}"),
        "",
        &unsigned,
        "",
    );
    assert_eq!(scope(&request).unwrap().key_id, "OLD");
    sign(&mut request, &keys(), "s3", "us-west-2").unwrap();
    assert_eq!(scope(&request).unwrap().key_id, keys().id);
    assert_eq!(request.uri().query(), Some("versionId=1"));
    assert_eq!(
        request.headers()["x-amz-content-sha256"],
        "UNSIGNED-PAYLOAD"
    );
    assert!(!format!("{:?}", keys()).contains(&keys().secret));
}

#[test]
fn an_old_provider_is_answered_in_sqs_query() {
    let form = "Action=GetQueueAttributes&Version=2012-11-05&QueueUrl=q&AttributeName.1=All";
    let call = models()
        .identify(&request(
            "POST sqs.us-west-2.amazonaws.com/",
            "sqs",
            &[],
            form,
        ))
        .unwrap();
    assert_eq!(
        call.params,
        json!({ "QueueUrl": "q", "AttributeNames": ["All"] })
    );
    let text = |response: Response<Bytes>| String::from_utf8_lossy(response.body()).into_owned();
    let answer = text(
        call.operation
            .encode_response(&json!({ "Attributes": { "DelaySeconds": 5 } }))
            .unwrap(),
    );
    assert!(
        answer.contains("Result><Attribute><Name>DelaySeconds</Name><Value>5</Value></Attribute>"),
        "{answer}"
    );
    let error = text(
        call.operation.encode_error(
            &call
                .operation
                .standard_error(StandardError::NotFound)
                .unwrap(),
        ),
    );
    assert!(
        error.contains("<Code>AWS.SimpleQueueService.NonExistentQueue</Code>"),
        "{error}"
    );
}

#[test]
fn a_gzipped_form_is_read() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(b"Action=PutMetricData&Version=2010-08-01&Namespace=n")
        .unwrap();
    let (line, headers) = (
        "POST monitoring.us-west-2.amazonaws.com/",
        [("content-encoding", "gzip")],
    );
    let request = request(line, "monitoring", &headers, gzip.finish().unwrap());
    assert_eq!(
        seen(&request),
        json!(["cloudwatch:PutMetricData", { "Namespace": "n" }])
    );
}

#[test]
fn an_unsigned_call_is_known_by_its_host() {
    let line =
        "GET sts.eu-west-1.amazonaws.com/?Action=AssumeRoleWithWebIdentity&Version=2011-06-15";
    let call = models().identify(&request(line, "", &[], "")).unwrap();
    assert_eq!(
        [call.operation.name(), &call.region],
        ["AssumeRoleWithWebIdentity", "eu-west-1"]
    );
    assert!(
        models()
            .identify(&request("GET example.test/", "", &[], ""))
            .is_none()
    );
}

#[test]
fn failures_are_read_whatever_their_form() {
    let params = json!({ "Bucket": "b", "Key": "k", "CopySource": "b/j" });
    let (_, call) = operation("s3:CopyObject")
        .request("us-east-1", &params)
        .unwrap();
    let read = |status, body: &'static str| {
        call.operation.decode_response(
            &Response::builder()
                .status(status)
                .body(body.into())
                .unwrap(),
        )
    };
    assert_eq!(
        read(502, "<html><hr>Bad Gateway</html>")
            .unwrap()
            .unwrap_err()
            .code,
        "502"
    );
    assert_eq!(
        read(200, "  <Error><Code>SlowDown</Code></Error>")
            .unwrap()
            .unwrap_err()
            .code,
        "SlowDown"
    );
    assert!(read(200, "<CopyObjectResult><ETag>").is_err());
}
