//! Refuses the requests that AWS refuses by a rule which its API's model does not state, and that moto accepts.
//!
//! The error code of each rule is one that AWS gave to LocalStack's tests, which keep such responses in their snapshot
//! files (Apache-2.0). `benches/recorded_errors.py` compares the sandbox with those recordings.

use itertools::Itertools;
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::api::{ApiError, Call};
use crate::backend::json::{items, members};

/// One of AWS's rules for the calls that match a pattern.
struct Rule {
    calls: &'static str,
    is_broken_by: fn(&Value) -> bool,
    code: &'static str,
    message: &'static str,
}

const RULES: &[Rule] = &[
    Rule {
        calls: "iam:??tach*Policy",
        is_broken_by: has_malformed_arn,
        code: "ValidationError",
        message: "The policy's ARN cannot be parsed.",
    },
    Rule {
        calls: "kms:*",
        is_broken_by: |params| has_reserved_key(&params["Tags"], "TagKey"),
        code: "TagException",
        message: "A tag's key may not start with aws:.",
    },
    Rule {
        calls: "logs:DescribeLogGroups",
        is_broken_by: |params| {
            count_given(params, &["logGroupNamePrefix", "logGroupNamePattern"]) > 1
        },
        code: "InvalidParameterException",
        message: "A prefix and a pattern cannot both be given.",
    },
    Rule {
        calls: "s3:CreateBucket",
        is_broken_by: |params| !is_bucket_name(params["Bucket"].as_str().unwrap_or_default()),
        code: "InvalidBucketName",
        message: "The bucket's name is not valid.",
    },
    Rule {
        calls: "s3:Put*Acl",
        is_broken_by: |params| count_given(params, &["ACL", "AccessControlPolicy"]) > 1,
        code: "UnexpectedContent",
        message: "A canned ACL and an access control policy cannot both be given.",
    },
    Rule {
        calls: "s3:PutBucketEncryption",
        is_broken_by: has_key_without_kms,
        code: "InvalidArgument",
        message: "KMSMasterKeyID can be given only with a KMS algorithm.",
    },
    Rule {
        calls: "s3:PutBucketLifecycleConfiguration",
        is_broken_by: has_filter_of_several_conditions,
        code: "MalformedXML",
        message: "A filter with several conditions must have them inside And.",
    },
    Rule {
        calls: "s3:PutObject",
        is_broken_by: |params| {
            count_given(params, &["ObjectLockMode", "ObjectLockRetainUntilDate"]) == 1
        },
        code: "InvalidArgument",
        message: "A lock's mode and its date must be given together.",
    },
    Rule {
        calls: "s3:PutObjectLockConfiguration",
        is_broken_by: has_lock_rule_without_one_period,
        code: "MalformedXML",
        message: "A default retention must have either Days or Years.",
    },
    Rule {
        calls: "s3:Put*Tagging",
        is_broken_by: |params| has_repeated_key(&params["Tagging"]["TagSet"]),
        code: "InvalidTag",
        message: "Two tags have the same key.",
    },
    Rule {
        calls: "s3control:TagResource",
        is_broken_by: |params| {
            has_repeated_key(&params["Tags"]) || has_reserved_key(&params["Tags"], "Key")
        },
        code: "InvalidTag",
        message: "A tag's key may not be repeated, or start with aws:.",
    },
    Rule {
        calls: "sns:*",
        is_broken_by: has_malformed_arn,
        code: "InvalidParameter",
        message: "Invalid parameter: an ARN has at least six parts.",
    },
];

/// The error that AWS gives to this call of this account, if the call breaks one of the rules.
pub(super) fn refusal(call: &Call, account: &str) -> Option<ApiError> {
    let params = &call.params;
    // The sandbox's accounts share no bucket, so the caller owns any bucket that it can reach.
    if is_given(&params["ExpectedBucketOwner"])
        && params["ExpectedBucketOwner"] != account
        && call.operation.service() == "s3"
    {
        return Some(
            call.operation
                .error("AccessDenied", Some("Access Denied"), Some(403)),
        );
    }
    let name = call.operation.call();
    let mut rules = RULES
        .iter()
        .filter(|rule| WildMatch::new(rule.calls).matches(&name));
    let broken = rules.find(|rule| (rule.is_broken_by)(params))?;
    Some(
        call.operation
            .error(broken.code, Some(broken.message), Some(400)),
    )
}

/// Whether a member has a value. An empty body is decoded as an empty structure, so that counts as none.
fn is_given(value: &Value) -> bool {
    !value.is_null() && value != "" && !value.as_object().is_some_and(Map::is_empty)
}

fn count_given(structure: &Value, names: &[&str]) -> usize {
    names
        .iter()
        .filter(|name| is_given(&structure[name]))
        .count()
}

/// Whether a top-level parameter that is named as an ARN has fewer than an ARN's six parts.
fn has_malformed_arn(params: &Value) -> bool {
    members(params).any(|(name, value)| {
        let is_short = value
            .as_str()
            .is_some_and(|text| text.split(':').count() < 6);
        name.ends_with("Arn") && is_given(value) && is_short
    })
}

fn has_reserved_key(tags: &Value, key_member: &str) -> bool {
    let mut keys = items(tags).filter_map(|tag| tag[key_member].as_str());
    keys.any(|key| key.starts_with("aws:"))
}

fn has_repeated_key(tags: &Value) -> bool {
    !items(tags).map(|tag| &tag["Key"]).all_unique()
}

fn is_bucket_name(name: &str) -> bool {
    let is_allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '.' | '-');
    name.chars().all(is_allowed) && name.trim_matches(['.', '-']) == name && !name.contains("..")
}

fn has_key_without_kms(params: &Value) -> bool {
    items(&params["ServerSideEncryptionConfiguration"]["Rules"]).any(|rule| {
        let default = &rule["ApplyServerSideEncryptionByDefault"];
        default["SSEAlgorithm"] == "AES256" && is_given(&default["KMSMasterKeyID"])
    })
}

fn has_filter_of_several_conditions(params: &Value) -> bool {
    let conditions = [
        "Prefix",
        "Tag",
        "And",
        "ObjectSizeGreaterThan",
        "ObjectSizeLessThan",
    ];
    items(&params["LifecycleConfiguration"]["Rules"])
        .any(|rule| count_given(&rule["Filter"], &conditions) > 1)
}

fn has_lock_rule_without_one_period(params: &Value) -> bool {
    let rule = &params["ObjectLockConfiguration"]["Rule"];
    let periods =
        ["Days", "Years"].map(|unit| rule["DefaultRetention"][unit].as_i64().unwrap_or_default());
    rule.is_object() && periods.iter().filter(|&&period| period != 0).count() != 1
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::aws::AwsOperation;
    use crate::testing::models;

    const ACCOUNT: &str = "123456789012";

    fn code_for(name: &str, params: Value) -> Option<String> {
        let call =
            AwsOperation::unchecked_call(models().operation(name).unwrap(), "us-east-1", params);
        refusal(&call, ACCOUNT).map(|error| error.code)
    }

    #[test]
    fn each_rule_refuses_what_breaks_it_and_lets_the_nearest_valid_request_through() {
        let arn = "arn:aws:sns:us-east-1:123456789012:a";
        let encryption = |algorithm| {
            let default = json!({"SSEAlgorithm": algorithm, "KMSMasterKeyID": "k"});
            json!({"ServerSideEncryptionConfiguration": {"Rules": [{"ApplyServerSideEncryptionByDefault": default}]}})
        };
        let filter = |filter| json!({"LifecycleConfiguration": {"Rules": [{"Filter": filter}]}});
        let retention =
            |period| json!({"ObjectLockConfiguration": {"Rule": {"DefaultRetention": period}}});
        let tags = |second| json!([{"Key": "a"}, {"Key": second}]);
        for (name, invalid, valid, code) in [
            (
                "iam:AttachRolePolicy",
                json!({"PolicyArn": "p"}),
                json!({"PolicyArn": arn}),
                "ValidationError",
            ),
            (
                "kms:CreateKey",
                json!({"Tags": [{"TagKey": "aws:a"}]}),
                json!({"Tags": [{"TagKey": "aws"}]}),
                "TagException",
            ),
            (
                "logs:DescribeLogGroups",
                json!({"logGroupNamePrefix": "a", "logGroupNamePattern": "a"}),
                json!({"logGroupNamePrefix": "a"}),
                "InvalidParameterException",
            ),
            (
                "s3:CreateBucket",
                json!({"Bucket": "Logs"}),
                json!({"Bucket": "logs.a-1"}),
                "InvalidBucketName",
            ),
            (
                "s3:GetBucketPolicy",
                json!({"ExpectedBucketOwner": "000000000002"}),
                json!({"ExpectedBucketOwner": ACCOUNT}),
                "AccessDenied",
            ),
            (
                "s3:PutBucketAcl",
                json!({"ACL": "private", "AccessControlPolicy": {"Grants": []}}),
                json!({"ACL": "private", "AccessControlPolicy": {}}),
                "UnexpectedContent",
            ),
            (
                "s3:PutBucketEncryption",
                encryption("AES256"),
                encryption("aws:kms"),
                "InvalidArgument",
            ),
            (
                "s3:PutBucketLifecycleConfiguration",
                filter(json!({"Prefix": "a", "ObjectSizeLessThan": 1})),
                filter(json!({"Prefix": "a"})),
                "MalformedXML",
            ),
            (
                "s3:PutObject",
                json!({"ObjectLockMode": "GOVERNANCE"}),
                json!({}),
                "InvalidArgument",
            ),
            (
                "s3:PutObjectLockConfiguration",
                retention(json!({"Days": 1, "Years": 1})),
                retention(json!({"Days": 1, "Years": 0})),
                "MalformedXML",
            ),
            (
                "s3:PutBucketTagging",
                json!({"Tagging": {"TagSet": tags("a")}}),
                json!({"Tagging": {"TagSet": tags("b")}}),
                "InvalidTag",
            ),
            (
                "s3control:TagResource",
                json!({"Tags": tags("aws:b")}),
                json!({"Tags": tags("b")}),
                "InvalidTag",
            ),
            (
                "sns:GetTopicAttributes",
                json!({"TopicArn": "a"}),
                json!({"TopicArn": arn}),
                "InvalidParameter",
            ),
        ] {
            assert_eq!(code_for(name, invalid).as_deref(), Some(code), "{name}");
            assert_eq!(code_for(name, valid), None, "{name}");
        }
    }
}
