//! No bytes make the codec panic or overflow the stack.

use bytes::Bytes;
use http::{Request, Response};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{keys, operation, operation_in};
use crate::api::aws::model::Protocol;
use crate::api::aws::sign::sign;
use crate::api::operation::{Call, Direction};
use crate::testing::models;

fn calls() -> Vec<(Protocol, (Request<Bytes>, Call))> {
    [
        ("iam:GetRole", Protocol::Query, json!({ "RoleName": "r" })),
        ("ec2:DescribeVpcs", Protocol::Ec2, json!({})),
        ("dynamodb:Scan", Protocol::Json, json!({ "TableName": "t" })),
        ("cloudwatch:DescribeAlarmHistory", Protocol::Cbor, json!({})),
        ("lambda:ListFunctions", Protocol::RestJson, json!({})),
        (
            "s3:PutObject",
            Protocol::RestXml,
            json!({ "Bucket": "b", "Key": "k" }),
        ),
        (
            "s3:ListObjects",
            Protocol::RestXml,
            json!({ "Bucket": "b" }),
        ),
    ]
    .map(|(call, protocol, params)| {
        (
            protocol,
            operation_in(protocol, call)
                .request("us-east-1", &params)
                .unwrap(),
        )
    })
    .into()
}

/// Passes a body through every decoder, and what they make of it through the encoders.
fn survive(body: Bytes, coding: &str, status: u16) {
    for (protocol, (mut request, call)) in calls() {
        sign(&mut request, &keys(), &call.signing_name, &call.region).unwrap();
        let kept = if matches!(protocol, Protocol::Query | Protocol::Ec2) {
            request.body()
        } else {
            &Bytes::new()
        };
        *request.body_mut() = [&kept[..], b"&", &body]
            .concat()
            .split_off(usize::from(kept.is_empty()))
            .into();
        request
            .headers_mut()
            .insert("content-encoding", coding.parse().unwrap());
        request
            .headers_mut()
            .insert("x-amz-decoded-content-length", 1.into());
        assert!(
            models()
                .identify(&request)
                .is_none_or(|seen| seen.params.is_object())
        );

        let response = Response::builder()
            .status(status)
            .header("content-encoding", coding);
        match call
            .operation
            .decode_response(&response.body(body.clone()).unwrap())
        {
            Ok(Ok(mut value)) => {
                assert!(status == 200 && value.is_object());
                let _ = call.operation.encode_response(&value);
                call.operation
                    .redact(Direction::Output, &mut value, &str::to_owned);
            }
            Ok(Err(error)) => assert_eq!(call.operation.encode_error(&error).status(), status),
            Err(_) => assert_eq!(status, 200),
        }
    }
}

/// Pieces of each syntax, so that junk gets past the first byte.
const PIECES: &str = r#"(<Role>|</Role>|<CreateDate>|</CreateDate>|<Error>|</Error>|<Code>|</Code>|\{"Items":|\{"__type":|[\[\]{}",:.&=]|null|1e999|-9|Filter\.1|\r\n|ffffffffffffffff|é|\x00){0,12}"#;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn junk_bodies_are_survived(
        body in prop_oneof![any::<Vec<u8>>(), PIECES.prop_map(String::into_bytes)],
        coding in "identity|identity|gzip|aws-chunked",
        status in prop_oneof![Just(200u16), Just(400)],
    ) {
        survive(body.into(), &coding, status);
    }

    #[test]
    fn junk_times_are_refused_or_sent(text in "[-+]?[0-9]{1,20}(e[0-9]{1,3})?|[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.Z+é-]{0,20}|[A-Za-z0-9é, :]{25,33} GMT|\\PC*") {
        let operation = operation("cloudwatch:DescribeAlarmHistory");
        let sent = operation.request("us-east-1", &json!({ "StartDate": text }));
        let checked = operation.check_params(&json!({ "StartDate": text }));
        prop_assert!(text.contains("{{") || sent.is_ok() == checked.is_ok());
    }

    #[test]
    fn junk_addresses_are_survived(host in "(s3|b|s3-control|lambda)(\\.(s3|s3-|iam|)){0,3}", path in "(/|%|%ff|\\?|&|=|a|\\.\\.|tagging){0,9}") {
        let mut request = Request::get(format!("https://{host}/{path}")).body(Bytes::new()).unwrap();
        prop_assert!(models().identify(&request).is_none_or(|seen| seen.params.is_object()));
        prop_assert!(sign(&mut request, &keys(), "lambda", "us-east-1").is_ok());
    }
}

#[test]
fn deep_nesting_is_survived() {
    let xml = "<a>".repeat(20_000) + &"</a>".repeat(20_000);
    for body in [
        xml.into_bytes(),
        b"[".repeat(20_000),
        b"a.".repeat(20_000),
        vec![0x81; 20_000],
        vec![0xc1; 20_000],
    ] {
        survive(body.into(), "identity", 200);
    }
    let deep = (0..200).fold(json!({ "S": "end" }), |inner: Value, _| {
        Value::from_iter([("L", vec![inner])])
    });
    let error = operation("dynamodb:PutItem")
        .check_params(&json!({ "TableName": "t", "Item": { "a": deep } }));
    assert!(error.unwrap_err().message.ends_with("is nested too deeply"));
}
