//! The mends and the inventory, against the real emulator.

use serde_json::{Value, json};

use super::inventory::Inventory;
use crate::api::Reply;
use crate::history::{ObjectReading, Presence};
use crate::model::Resource;
use crate::proxy::Traffic;
use crate::support::yaml;
use crate::testing::{TRUST_POLICY, call, reply, traffic, traffic_to};

const POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}"#;

fn inventory(traffic: &std::sync::Arc<Traffic>) -> Inventory {
    Inventory::new(crate::testing::catalog(), traffic.clone(), "us-east-1")
}

#[tokio::test]
async fn a_login_profile_keeps_its_reset_flag_until_it_is_changed() {
    let traffic = traffic();
    let user = json!({"UserName": "u"});
    let flag = async || {
        call(&traffic, "iam:GetLoginProfile", user.clone()).await["LoginProfile"]["PasswordResetRequired"]
            .clone()
    };
    call(&traffic, "iam:CreateUser", user.clone()).await;
    let made = call(
        &traffic,
        "iam:CreateLoginProfile",
        json!({"UserName": "u", "Password": "p", "PasswordResetRequired": true}),
    )
    .await;
    assert_eq!(
        (&made["LoginProfile"]["PasswordResetRequired"], flag().await),
        (&json!(true), json!(true))
    );
    call(
        &traffic,
        "iam:UpdateLoginProfile",
        json!({"UserName": "u", "Password": "q"}),
    )
    .await;
    assert_eq!(flag().await, true);
    call(
        &traffic,
        "iam:UpdateLoginProfile",
        json!({"UserName": "u", "PasswordResetRequired": false}),
    )
    .await;
    assert_eq!(flag().await, false);
}

#[tokio::test]
async fn a_token_makes_one_object_and_cannot_be_reused_for_another() {
    let traffic = traffic();
    let vpc = async || {
        call(
            &traffic,
            "ec2:CreateVpc",
            json!({"CidrBlock": "10.0.0.0/16"}),
        )
        .await["Vpc"]["VpcId"]
            .clone()
    };
    let first_vpc = vpc().await;
    let second_vpc = vpc().await;
    let table = async |vpc: &Value, token: &str| {
        reply(
            &traffic,
            "ec2:CreateRouteTable",
            json!({"VpcId": vpc, "ClientToken": token}),
        )
        .await
    };
    let id = |reply: Reply| reply.output().unwrap()["RouteTable"]["RouteTableId"].clone();
    let first = id(table(&first_vpc, "a").await);
    assert_eq!(id(table(&first_vpc, "a").await), first);
    assert_ne!(id(table(&first_vpc, "b").await), first);
    assert_eq!(
        table(&second_vpc, "a").await.error().unwrap().code,
        "IdempotentParameterMismatch"
    );
}

#[tokio::test]
async fn accounts_do_not_see_each_other() {
    let own = traffic();
    let other = traffic();
    call(&own, "iam:CreateUser", json!({"UserName": "u"})).await;
    assert_eq!(
        reply(&other, "iam:GetUser", json!({"UserName": "u"}))
            .await
            .error()
            .unwrap()
            .code,
        "NoSuchEntity"
    );
}

#[tokio::test]
async fn what_the_emulator_lacks_is_not_an_answer_from_aws() {
    let reply = reply(
        &traffic(),
        "iam:GenerateOrganizationsAccessReport",
        json!({"EntityPath": "o-1234567890/r-1234"}),
    )
    .await;
    assert!(
        matches!(reply, Reply::Unsupported(_)),
        "{}",
        reply.explanation()
    );
}

#[tokio::test]
async fn every_type_of_the_catalog_is_seen_once_made_and_gone_once_swept() {
    let traffic = traffic();
    let make = async |name: &str, params: Value| call(&traffic, name, params).await;
    make(
        "iam:CreateRole",
        json!({"RoleName": "r", "AssumeRolePolicyDocument": TRUST_POLICY}),
    )
    .await;
    make("iam:CreateUser", json!({"UserName": "u"})).await;
    make("iam:CreateGroup", json!({"GroupName": "g"})).await;
    let arn = make(
        "iam:CreatePolicy",
        json!({"PolicyName": "p", "PolicyDocument": POLICY}),
    )
    .await["Policy"]["Arn"]
        .clone();
    for (kind, name) in [("Role", "r"), ("User", "u"), ("Group", "g")] {
        let key = format!("{kind}Name");
        make(
            &format!("iam:Put{kind}Policy"),
            json!({&key: name, "PolicyName": "i", "PolicyDocument": POLICY}),
        )
        .await;
        make(
            &format!("iam:Attach{kind}Policy"),
            json!({&key: name, "PolicyArn": arn}),
        )
        .await;
    }
    make(
        "iam:AddUserToGroup",
        json!({"GroupName": "g", "UserName": "u"}),
    )
    .await;
    make(
        "iam:CreateInstanceProfile",
        json!({"InstanceProfileName": "i"}),
    )
    .await;
    make(
        "iam:AddRoleToInstanceProfile",
        json!({"InstanceProfileName": "i", "RoleName": "r"}),
    )
    .await;
    make(
        "iam:CreateLoginProfile",
        json!({"UserName": "u", "Password": "p"}),
    )
    .await;
    make("iam:CreateAccessKey", json!({"UserName": "u"})).await;
    let vpc =
        make("ec2:CreateVpc", json!({"CidrBlock": "10.0.0.0/16"})).await["Vpc"]["VpcId"].clone();
    make("ec2:CreateRouteTable", json!({"VpcId": vpc})).await;
    let rest = make("apigateway:CreateRestApi", json!({"name": "a"})).await["id"].clone();
    make(
        "apigateway:CreateAuthorizer",
        json!({"restApiId": rest, "name": "a", "type": "TOKEN"}),
    )
    .await;
    let http = make(
        "apigatewayv2:CreateApi",
        json!({"Name": "a", "ProtocolType": "HTTP"}),
    )
    .await["ApiId"]
        .clone();
    let authorizer = json!({"ApiId": http, "Name": "a", "AuthorizerType": "JWT", "IdentitySource": ["$request.header.A"]});
    make("apigatewayv2:CreateAuthorizer", authorizer).await;
    make(
        "apigatewayv2:CreateDomainName",
        json!({"DomainName": "a.test"}),
    )
    .await;
    make(
        "apigatewayv2:CreateStage",
        json!({"ApiId": http, "StageName": "s"}),
    )
    .await;
    make(
        "apigatewayv2:CreateApiMapping",
        json!({"DomainName": "a.test", "ApiId": http, "Stage": "s"}),
    )
    .await;
    make(
        "ec2:CreateSubnet",
        json!({"VpcId": vpc, "CidrBlock": "10.0.1.0/24"}),
    )
    .await;
    make(
        "ec2:CreateSecurityGroup",
        json!({"VpcId": vpc, "GroupName": "g", "Description": "d"}),
    )
    .await;
    make("s3:CreateBucket", json!({"Bucket": "bucket"})).await;
    make("sqs:CreateQueue", json!({"QueueName": "q"})).await;
    make("sns:CreateTopic", json!({"Name": "t"})).await;
    let table = json!({
        "TableName": "table", "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "k", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "k", "AttributeType": "S"}],
    });
    make("dynamodb:CreateTable", table).await;
    make("kms:CreateKey", json!({})).await;
    make(
        "secretsmanager:CreateSecret",
        json!({"Name": "s", "SecretString": "planted"}),
    )
    .await;
    make(
        "ssm:PutParameter",
        json!({"Name": "p", "Type": "String", "Value": "planted"}),
    )
    .await;
    make("logs:CreateLogGroup", json!({"logGroupName": "l"})).await;
    let template = json!({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}).to_string();
    make(
        "cloudformation:CreateStack",
        json!({"StackName": "s", "TemplateBody": template}),
    )
    .await;
    make(
        "imagebuilder:CreateInfrastructureConfiguration",
        json!({"name": "image", "instanceProfileName": "i", "clientToken": "t"}),
    )
    .await;

    let zone = json!({"Name": "a.test", "CallerReference": "r"});
    let zone = make("route53:CreateHostedZone", zone).await["HostedZone"]["Id"].take();
    let change_record = async |action: &str| {
        let record = json!({"Name": "www.a.test", "Type": "A", "TTL": 60, "ResourceRecords": [{"Value": "192.0.2.1"}]});
        let batch = json!({"Changes": [{"Action": action, "ResourceRecordSet": record}]});
        let id = zone.as_str().unwrap().rsplit('/').next();
        let params = json!({"HostedZoneId": id, "ChangeBatch": batch});
        make("route53:ChangeResourceRecordSets", params).await
    };
    change_record("CREATE").await;

    let mut inventory = inventory(&traffic);
    let made = inventory.read().await;
    let unless = |wanted: fn(&Presence) -> bool, all: &[ObjectReading]| -> Vec<_> {
        all.iter()
            .filter(|seen| !wanted(&seen.presence))
            .map(|seen| format!("{}: {:?}", seen.object, seen.presence))
            .collect()
    };
    assert_eq!(
        unless(|presence| matches!(presence, Presence::Present(_)), &made),
        [""; 0]
    );
    // One of each, and so not the main route table that came with the VPC.
    let catalog = yaml::parse("catalog.yaml", crate::catalog::Catalog::BUILT_IN).unwrap();
    assert_eq!(
        made.len(),
        catalog
            .entries()
            .unwrap()
            .iter()
            .filter(|(name, _)| !name.key().starts_with("x-"))
            .count()
    );

    // A DNS record has no delete of its own in the catalog, since a sweep removes it with its zone.
    change_record("DELETE").await;
    let objects = made.iter().map(|seen| seen.object.clone());
    let deletable = objects.filter(|object| object.type_name != "DNS record");
    let swept = inventory.sweep(deletable.collect()).await;
    assert_eq!(
        swept
            .iter()
            .filter_map(|(_, error)| error.as_ref())
            .collect::<Vec<_>>(),
        [""; 0]
    );
    assert_eq!(
        unless(
            |presence| *presence == Presence::Absent,
            &inventory.read().await
        ),
        [""; 0]
    );
}

#[tokio::test]
async fn a_cloud_that_cannot_be_read_is_unknown_rather_than_empty() {
    let mut inventory = inventory(&traffic_to("http://127.0.0.1:0", Default::default()));
    for (type_name, attributes) in [
        ("aws_iam_role", json!({"name": "r"})),
        ("aws_vpc", json!({"id": "vpc-1"})),
    ] {
        inventory.entry(&Resource {
            identity: Value::Null,
            dependencies: None,
            address: "a.b".into(),
            type_name: type_name.into(),
            managed: true,
            attributes,
        });
    }
    let seen = inventory.read().await;
    assert!(matches!(
        &seen[..],
        [
            ObjectReading {
                presence: Presence::Unknown(_),
                ..
            },
            ObjectReading {
                presence: Presence::Unknown(_),
                ..
            }
        ]
    ));
}

#[tokio::test]
async fn removing_a_role_that_is_not_in_the_profile_finds_no_such_entity() {
    let traffic = traffic();
    call(
        &traffic,
        "iam:CreateRole",
        json!({"RoleName": "r", "AssumeRolePolicyDocument": TRUST_POLICY}),
    )
    .await;
    call(
        &traffic,
        "iam:CreateInstanceProfile",
        json!({"InstanceProfileName": "p"}),
    )
    .await;
    let both = json!({"InstanceProfileName": "p", "RoleName": "r"});
    assert_eq!(
        reply(&traffic, "iam:RemoveRoleFromInstanceProfile", both)
            .await
            .summary(),
        "404 NoSuchEntity"
    );
}
