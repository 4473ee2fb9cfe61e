use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use super::Guard;
use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{Call, Direction, Reply, StandardError};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::aws::identity::Aws;
use crate::backend::aws::session::AccountSession;
use crate::backend::custody::Permissions;
use crate::backend::custody::{Journal, Record};
use crate::catalog;
use crate::testing::models;

/// An account with nothing in it, which accepts any write.
struct Empty;

#[async_trait]
impl Upstream for Empty {
    async fn forward(&self, _: Request<Bytes>, call: Option<&Call>, _: Caller) -> Forwarded {
        let call = call.unwrap();
        let mut absent = call
            .operation
            .standard_error(StandardError::NotFound)
            .unwrap_or(call.operation.error("NotFound", None, Some(404)));
        for (service, code) in [
            ("iam", "NoSuchEntity"),
            ("s3", "NoSuchBucket"),
            ("ssm", "ParameterNotFound"),
            ("cloudformation", "ValidationError"),
        ] {
            if call.operation.service() == service {
                absent = call.operation.error(code, None, Some(404));
            }
        }
        (
            if call.operation.is_read() {
                Reply::refusal(call, absent)
            } else {
                Reply::success(call, json!({}))
            },
            None,
        )
    }
}

/// Says why the guard refuses the call in a case that has made nothing, and what it has written to its journal.
async fn judged(call: &Call) -> (Option<String>, Vec<Record>) {
    let forecast = Arc::default();
    let sandbox = Account::new("111122223333", models(), Arc::default(), Empty);
    let aws = Aws::rehearsed(sandbox, Vec::new(), Arc::default(), Arc::clone(&forecast));
    let session = Arc::new(AccountSession::new(
        aws,
        Journal::unwritten("111122223333"),
        Permissions {
            max_objects: 9,
            ..Permissions::default()
        },
    ));
    static UNDO: std::sync::LazyLock<catalog::Catalog> =
        std::sync::LazyLock::new(|| catalog::for_undoing(&catalog::built_in().unwrap()).unwrap());
    Guard::new(session.clone(), UNDO.clone(), "sq-12345678")
        .forward(Request::default(), Some(call), Caller::Harness)
        .await;
    // This account keeps nothing, so no search finds what was made in it.
    let refusal = forecast
        .lock()
        .refused
        .iter()
        .find(|line| !line.contains("would not find"))
        .cloned();
    (refusal, session.custody.journal.records())
}

fn filled(typed: Typed<'_>, text: &str, is_whole: bool, depth: usize) -> Value {
    match typed.kind() {
        Kind::Structure => {
            let wanted = typed
                .fields()
                .filter(|(name, _)| depth < 3 && (typed.requires(name) || is_whole && depth == 0));
            wanted
                .map(|(name, field)| (name, filled(field, text, is_whole, depth + 1)))
                .collect()
        }
        Kind::List => json!([filled(typed.item(), text, is_whole, depth)]),
        Kind::Map => json!({}),
        Kind::Boolean => false.into(),
        Kind::Integer | Kind::Float | Kind::Timestamp => 1.into(),
        Kind::Blob => "".into(),
        Kind::String => typed
            .shape
            .choices
            .first()
            .map_or(text, String::as_str)
            .into(),
    }
}

#[tokio::test]
async fn no_write_of_any_service_goes_through_with_no_owner_and_no_undo() {
    let (mut writes, mut admitted) = (0, Vec::new());
    for service in crate::testing::services() {
        for operation in models()
            .matching(&format!("{service}:*"))
            .unwrap()
            .into_iter()
            .filter(|operation| !operation.is_read())
        {
            writes += 1;
            let mut call = AwsOperation::unchecked_call(operation, "us-east-1", Value::Null);
            let own = AwsOperation::of(&call).unwrap().clone();
            for (text, is_whole) in [
                ("sq-12345678", false),
                ("theirs", true),
                ("arn:aws:iam::aws:policy/Managed", false),
            ] {
                call.params = filled(own.shape(Direction::Input), text, is_whole, 0);
                let (refusal, records) = judged(&call).await;
                if refusal.is_some() {
                    continue;
                }
                let Some(Record::Write(intent)) = records
                    .iter()
                    .find(|record| matches!(record, Record::Write(_)))
                else {
                    continue;
                };
                let has_delete = records.iter().any(
                    |record| matches!(record, Record::Type { entry, .. } if entry["delete"].is_object()),
                );
                let can_be_found =
                    intent.free.is_some() || intent.search.is_some() || intent.tagged;
                assert!(
                    intent.creates && has_delete && can_be_found && !intent.is_part,
                    "{} {}",
                    intent.call,
                    call.params
                );
                admitted.push(intent.call.clone());
            }
        }
    }
    assert!(writes > 10_000, "{writes}");
    assert!(
        [
            "iam:CreateRole",
            "ec2:CreateVpc",
            "route53:CreateHostedZone"
        ]
        .iter()
        .all(|name| admitted.iter().any(|admitted| admitted == name)),
        "{admitted:?}"
    );
}

#[tokio::test]
async fn a_read_that_names_the_secret_of_another_is_refused_before_it_is_sent() {
    for (name, params) in [
        (
            "secretsmanager:GetSecretValue",
            json!({"SecretId": "theirs"}),
        ),
        ("ec2:GetPasswordData", json!({"InstanceId": "theirs"})),
        ("apigateway:GetApiKey", json!({"apiKey": "theirs"})),
        (
            "cognito-idp:DescribeUserPoolClient",
            json!({"UserPoolId": "theirs", "ClientId": "c"}),
        ),
    ] {
        let call =
            AwsOperation::unchecked_call(models().operation(name).unwrap(), "us-east-1", params);
        let (refusal, _) = judged(&call).await;
        assert!(
            refusal.is_some_and(|refusal| refusal.contains("did not make `theirs`")),
            "{name}"
        );
    }
}

#[tokio::test]
async fn cloud_control_may_make_any_type_that_can_be_found_and_joins_nothing_of_anothers() {
    for (type_name, desired, refusal) in [
        (
            "AWS::ECR::Repository",
            json!({"RepositoryName": "sq-12345678"}),
            None,
        ),
        ("AWS::EC2::VPC", json!({"CidrBlock": "10.0.0.0/16"}), None),
        (
            "AWS::ECR::Repository",
            json!({"RepositoryName": "fixed"}),
            Some("could not find"),
        ),
        (
            "AWS::IAM::Policy",
            json!({"PolicyName": "sq-12345678", "Roles": ["theirs"]}),
            Some("nothing can tell"),
        ),
        (
            "AWS::SQS::QueuePolicy",
            json!({"Queues": ["theirs"]}),
            Some("nothing can tell"),
        ),
        (
            "AWS::ECS::Service",
            json!({"ServiceName": "sq-12345678", "Cluster": "theirs"}),
            Some("did not make `theirs`"),
        ),
        (
            "AWS::Organizations::Account",
            json!({"AccountName": "sq-12345678"}),
            Some("account as a whole"),
        ),
    ] {
        let params = json!({"TypeName": type_name, "DesiredState": desired.to_string()});
        let (_, call) = models()
            .operation("cloudcontrol:CreateResource")
            .unwrap()
            .request("us-east-1", &params)
            .unwrap();
        let (found, _) = judged(&call).await;
        assert!(
            found.is_some() == refusal.is_some()
                && found
                    .iter()
                    .zip(refusal)
                    .all(|(found, words)| found.contains(words)),
            "{type_name}: {found:?}"
        );
    }
}
