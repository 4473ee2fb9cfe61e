use serde_json::{Value, json};

use super::*;
use crate::api::Call;
use crate::api::aws::AwsOperation;
use crate::testing::models;

fn call(name: &str, params: Value) -> Call {
    AwsOperation::unchecked_call(models().operation(name).unwrap(), "us-east-1", params)
}

fn owned() -> Owned {
    let mut owned = Owned::default();
    for (service, kind, name) in [
        ("iam", "role", "x"),
        ("logs", "loggroup", "/a/b"),
        ("dynamodb", "table", "t"),
        ("lambda", "function", "f"),
        ("ecs", "cluster", "own"),
        ("ses", "receiptruleset", "r"),
        ("rds", "dbinstance", "db"),
    ] {
        owned.add_name(service, "us-east-1", kind, name);
    }
    let vpc = json!({"Vpc": {"VpcId": "vpc-00000001", "DhcpOptionsId": "dopt-00000001", "OwnerId": "111122223333"}});
    assert_eq!(
        owned.add_issued(&call("ec2:CreateVpc", json!({})), &vpc),
        ["vpc-00000001"]
    );
    owned.add_issued(
        &call("ec2:CreateSecurityGroup", json!({})),
        &json!({"GroupId": "sg-00000001"}),
    );
    let volume = json!({"VolumeId": "vol-00000001", "SnapshotId": "snap-00000002", "KmsKeyId": "arn:aws:kms:us-east-1:1:key/k"});
    assert_eq!(
        owned.add_issued(&call("ec2:CreateVolume", json!({})), &volume),
        ["vol-00000001"]
    );
    owned.add_id("apigateway", "a1b2c3d4e5");
    owned
}

#[test]
fn a_write_with_no_way_to_undo_it_may_only_change_what_the_case_made() {
    let (owned, managed) = (owned(), "arn:aws:iam::aws:policy/AWSDenyAll");
    let (contained, loose) = (Ok(true), Ok(false));
    let group = |region| format!("arn:aws:logs:{region}:1:log-group:/a/b");
    let elsewhere = group("eu-west-1");
    for (name, params, expected) in [
        ("iam:DeleteRole", json!({"RoleName": "x"}), contained),
        ("iam:DeleteRole", json!({"RoleName": "x2"}), Err("x2")),
        ("iam:DeleteRole", json!({"RoleName": "listed"}), contained),
        ("iam:DeleteUser", json!({"UserName": "x"}), Err("x")),
        (
            "iam:DeleteRolePolicy",
            json!({"RoleName": "x", "PolicyName": "p"}),
            contained,
        ),
        (
            "iam:PutRolePolicy",
            json!({"RoleName": "p", "PolicyName": "x", "PolicyDocument": "{}"}),
            Err("p"),
        ),
        (
            "iam:AttachRolePolicy",
            json!({"RoleName": "x", "PolicyArn": managed}),
            contained,
        ),
        (
            "iam:AttachRolePolicy",
            json!({"RoleName": "y", "PolicyArn": managed}),
            Err("y"),
        ),
        (
            "iam:AttachRolePolicy",
            json!({"RoleName": "x", "PolicyArn": "arn:aws:iam::1:policy/p"}),
            Err("arn:aws:iam::1:policy/p"),
        ),
        ("iam:CreateLoginProfile", json!({"UserName": "u"}), Err("u")),
        ("iam:CreateAccessKey", json!({}), loose),
        ("iam:CreateRole", json!({"RoleName": "new"}), loose),
        (
            "logs:CreateLogStream",
            json!({"logGroupName": "/a/b", "logStreamName": "s"}),
            contained,
        ),
        (
            "logs:TagResource",
            json!({"resourceArn": group("us-east-1")}),
            contained,
        ),
        (
            "logs:TagResource",
            json!({"resourceArn": elsewhere}),
            Err(elsewhere.as_str()),
        ),
        (
            "ec2:AuthorizeSecurityGroupIngress",
            json!({"GroupId": "sg-00000001"}),
            contained,
        ),
        (
            "ec2:AuthorizeSecurityGroupIngress",
            json!({"GroupId": "sg-00000002"}),
            Err("sg-00000002"),
        ),
        (
            "ec2:AssociateAddress",
            json!({"AllocationId": "eipalloc-00000002"}),
            Err("eipalloc-00000002"),
        ),
        (
            "ec2:DeleteDhcpOptions",
            json!({"DhcpOptionsId": "dopt-00000001"}),
            Err("dopt-00000001"),
        ),
        (
            "ec2:DeleteSnapshot",
            json!({"SnapshotId": "snap-00000002"}),
            Err("snap-00000002"),
        ),
        (
            "ec2:CreateTags",
            json!({"Resources": ["vpc-00000001"]}),
            contained,
        ),
        (
            "ec2:CreateTags",
            json!({"Resources": ["vpc-00000001", "vpc-00000002"]}),
            Err("vpc-00000002"),
        ),
        (
            "ec2:CreateRouteTable",
            json!({"VpcId": "vpc-00000002"}),
            Err("vpc-00000002"),
        ),
        (
            "ec2:CreateRouteTable",
            json!({"VpcId": "vpc-00000001"}),
            loose,
        ),
        (
            "ec2:CreateSnapshot",
            json!({"VolumeId": "vol-00000001"}),
            loose,
        ),
        (
            "acm:ImportCertificate",
            json!({"CertificateArn": "arn:aws:acm:us-east-1:1:certificate/c"}),
            Err("arn:aws:acm:us-east-1:1:certificate/c"),
        ),
        ("s3:PutObject", json!({"Bucket": "b", "Key": "k"}), Err("b")),
        ("dynamodb:PutItem", json!({"TableName": "t"}), contained),
        (
            "dynamodb:CreateBackup",
            json!({"TableName": "t", "BackupName": "b"}),
            loose,
        ),
        (
            "dynamodb:RestoreTableToPointInTime",
            json!({"SourceTableName": "t", "TargetTableName": "t"}),
            loose,
        ),
        (
            "lambda:AddPermission",
            json!({"FunctionName": "f", "StatementId": "s", "Action": "a", "Principal": "p"}),
            contained,
        ),
        (
            "lambda:AddPermission",
            json!({"FunctionName": "g", "StatementId": "s", "Action": "a", "Principal": "p"}),
            Err("g"),
        ),
        (
            "ecs:CreateService",
            json!({"cluster": "theirs", "serviceName": "s"}),
            Err("theirs"),
        ),
        (
            "ecs:CreateService",
            json!({"cluster": "own", "serviceName": "s"}),
            loose,
        ),
        (
            "apigateway:UpdateAuthorizer",
            json!({"restApiId": "a1b2c3d4e5", "authorizerId": "abc"}),
            contained,
        ),
        (
            "apigateway:UpdateAuthorizer",
            json!({"restApiId": "z1b2c3d4e5", "authorizerId": "abc"}),
            Err("z1b2c3d4e5"),
        ),
        (
            "iot:SetV2LoggingOptions",
            json!({"roleArn": "arn:aws:iam::1:role/x"}),
            loose,
        ),
        (
            "rds:ModifyDBInstance",
            json!({"DBInstanceIdentifier": "db"}),
            contained,
        ),
        (
            "rds:ModifyDBInstance",
            json!({"DBInstanceIdentifier": "db", "NewDBInstanceIdentifier": "other"}),
            loose,
        ),
        (
            "rds:DeleteDBInstance",
            json!({"DBInstanceIdentifier": "db", "FinalDBSnapshotIdentifier": "s"}),
            Err("s"),
        ),
    ] {
        let call = call(name, params);
        let reach = Reach::of(&call, None, &[], &owned, &|text| text == "listed");
        assert_eq!(
            reach.foreign.map_or(Ok(reach.is_contained), Err),
            expected,
            "{name} {}",
            call.params
        );
    }
}

#[test]
fn an_id_inside_an_object_belongs_to_whoever_made_that_object() {
    const UUID: &str = "0a1b2c3d-0000-4000-8000-000000000001";
    for (name, container, mut params) in [
        (
            "s3:DeleteObject",
            "Bucket",
            json!({"Key": "k", "VersionId": UUID}),
        ),
        ("s3:DeleteObject", "Bucket", json!({"Key": UUID})),
        ("s3:PutObject", "Bucket", json!({"Key": "log-20260102"})),
        (
            "s3:PutObjectTagging",
            "Bucket",
            json!({"Key": "k", "VersionId": UUID}),
        ),
        (
            "s3:AbortMultipartUpload",
            "Bucket",
            json!({"Key": "k", "UploadId": UUID}),
        ),
        (
            "s3:CompleteMultipartUpload",
            "Bucket",
            json!({"Key": "k", "UploadId": UUID}),
        ),
        (
            "secretsmanager:GetSecretValue",
            "SecretId",
            json!({"VersionId": UUID}),
        ),
        (
            "secretsmanager:UpdateSecretVersionStage",
            "SecretId",
            json!({"VersionStage": "s", "MoveToVersionId": UUID}),
        ),
        ("kms:RevokeGrant", "KeyId", json!({"GrantId": UUID})),
    ] {
        let mut owned = Owned::default();
        owned.add_id("any", "own-object");
        for (text, foreign) in [("own-object", None), ("theirs", Some("theirs"))] {
            params[container] = text.into();
            let call = call(name, params.clone());
            assert_eq!(
                Reach::of(&call, None, &[], &owned, &|_| false).foreign,
                foreign,
                "{name} {params}"
            );
        }
    }
}

#[test]
fn an_id_beside_an_own_object_is_not_inside_it() {
    const UUID: &str = "0a1b2c3d-0000-4000-8000-000000000001";
    for (name, params) in [
        (
            "logs:AssociateKmsKey",
            json!({"logGroupName": "/a/b", "kmsKeyId": UUID}),
        ),
        ("kms:UpdateAlias", json!({"TargetKeyId": UUID})),
        (
            "lambda:UpdateEventSourceMapping",
            json!({"UUID": UUID, "FunctionName": "f"}),
        ),
    ] {
        let call = call(name, params);
        assert_eq!(
            Reach::of(&call, None, &[], &owned(), &|_| false).foreign,
            Some(UUID),
            "{name}"
        );
    }
}

#[test]
fn some_calls_are_refused_whatever_they_touch() {
    for (name, params, is_refused) in [
        ("organizations:CreateOrganization", json!({}), true),
        ("organizations:DescribeOrganization", json!({}), false),
        ("shield:CreateSubscription", json!({}), true),
        ("sns:Subscribe", json!({}), false),
        ("rds:PurchaseReservedDBInstancesOffering", json!({}), true),
        (
            "ses:SetActiveReceiptRuleSet",
            json!({"RuleSetName": "r"}),
            true,
        ),
        ("iam:SetDefaultPolicyVersion", json!({}), false),
        ("stepfunctions:TestState", json!({}), true),
        ("events:TestEventPattern", json!({}), false),
        ("redshift:GetClusterCredentials", json!({}), true),
        ("ecr:GetAuthorizationToken", json!({}), true),
        ("iam:GetCredentialReport", json!({}), false),
        ("waf:GetChangeToken", json!({}), false),
        (
            "dynamodb:CreateTable",
            json!({"DeletionProtectionEnabled": true}),
            true,
        ),
        (
            "dynamodb:CreateTable",
            json!({"DeletionProtectionEnabled": false, "Tags": [{"Key": "DeletionProtection", "Value": "yes"}]}),
            false,
        ),
        (
            "elbv2:ModifyLoadBalancerAttributes",
            json!({"Attributes": [{"Key": "deletion_protection.enabled", "Value": "true"}]}),
            true,
        ),
        (
            "elbv2:ModifyLoadBalancerAttributes",
            json!({"Attributes": [{"Key": "deletion_protection.enabled", "Value": "false"}]}),
            false,
        ),
        (
            "ec2:RunInstances",
            json!({"BlockDeviceMappings": [{"Ebs": {"DeleteOnTermination": false}}]}),
            true,
        ),
        (
            "fsx:DeleteFileSystem",
            json!({"FileSystemId": "fs-1"}),
            true,
        ),
        (
            "fsx:DeleteFileSystem",
            json!({"WindowsConfiguration": {"SkipFinalBackup": true}}),
            false,
        ),
    ] {
        assert_eq!(
            refusals::reason(&call(name, params)).is_some(),
            is_refused,
            "{name}"
        );
    }
}
