//! Cloud Control's types that are served from their schemas, and the properties that the catalog's handlers lack.

use super::*;
use crate::api::Reply;
use crate::history::{Grade, Modelled};
use crate::testing::resource_schemas;

const REPOSITORY: &str = "AWS::ECR::Repository";
const QUEUE: &str = "AWS::SQS::Queue";
const STAGE: &str = "AWS::ApiGateway::Stage";

async fn start(traffic: &Traffic, type_name: &str, model: Value) -> Reply {
    let params = json!({"TypeName": type_name, "DesiredState": model.to_string()});
    reply(traffic, "cloudcontrol:CreateResource", params).await
}

/// The reply to the poll that ends an accepted request.
async fn poll(traffic: &Traffic, accepted: Reply) -> Reply {
    let accepted = accepted
        .output()
        .unwrap_or_else(|| panic!("{}", accepted.explanation()));
    let params = json!({"RequestToken": accepted["ProgressEvent"]["RequestToken"]});
    reply(traffic, "cloudcontrol:GetResourceRequestStatus", params).await
}

fn event(polled: &Reply) -> &Value {
    &polled.output().unwrap()["ProgressEvent"]
}

/// Makes an object, and returns its identifier.
async fn create(traffic: &Traffic, type_name: &str, model: Value) -> String {
    let polled = poll(traffic, start(traffic, type_name, model).await).await;
    assert_eq!(event(&polled)["OperationStatus"], "SUCCESS");
    event(&polled)["Identifier"].as_str().unwrap().into()
}

async fn get(traffic: &Traffic, type_name: &str, id: &str) -> Reply {
    let params = json!({"TypeName": type_name, "Identifier": id});
    reply(traffic, "cloudcontrol:GetResource", params).await
}

async fn properties(traffic: &Traffic, type_name: &str, id: &str) -> Value {
    let read = get(traffic, type_name, id).await;
    let text = &read.output().unwrap()["ResourceDescription"]["Properties"];
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

async fn set(traffic: &Traffic, type_name: &str, id: &str, path: &str, value: Value) -> Reply {
    let patch = json!([{"op": "add", "path": path, "value": value}]);
    let params =
        json!({"TypeName": type_name, "Identifier": id, "PatchDocument": patch.to_string()});
    reply(traffic, "cloudcontrol:UpdateResource", params).await
}

fn worst_flaw(reply: &Reply) -> Option<Grade> {
    reply.audit().unwrap().iter().map(|flaw| flaw.grade).max()
}

#[tokio::test]
async fn an_object_is_created_read_updated_and_deleted() {
    let traffic = traffic();
    let id = create(&traffic, QUEUE, json!({"QueueName": "q"})).await;
    poll(
        &traffic,
        set(&traffic, QUEUE, &id, "/DelaySeconds", json!(5)).await,
    )
    .await;
    let read = properties(&traffic, QUEUE, &id).await;
    assert_eq!(read["QueueUrl"], id);
    assert_eq!(read["DelaySeconds"], 5);
    assert!(
        read["Arn"]
            .as_str()
            .unwrap()
            .starts_with("arn:aws:sqs:us-east-1:")
    );

    let params = json!({"TypeName": QUEUE, "Identifier": id});
    poll(
        &traffic,
        reply(&traffic, "cloudcontrol:DeleteResource", params).await,
    )
    .await;
    let gone = get(&traffic, QUEUE, &id).await;
    assert_eq!(gone.error().unwrap().code, "ResourceNotFoundException");
    assert_eq!(worst_flaw(&gone), None);
}

#[tokio::test]
async fn a_default_is_filled_and_a_write_only_property_is_not_returned() {
    let traffic = traffic();
    let id = create(&traffic, REPOSITORY, json!({"EmptyOnDelete": true})).await;
    assert_eq!(
        properties(&traffic, REPOSITORY, &id)
            .await
            .get("EmptyOnDelete"),
        None
    );

    let alarm = "AWS::CloudWatch::Alarm";
    let id = create(&traffic, alarm, json!({})).await;
    assert_eq!(
        properties(&traffic, alarm, &id).await["ActionsEnabled"],
        true
    );
}

#[tokio::test]
async fn a_desired_state_that_breaks_the_schema_is_refused_in_awss_words() {
    let traffic = traffic();
    for (type_name, model, complaint) in [
        (
            QUEUE,
            json!({"Nope": 1}),
            "#: extraneous key [Nope] is not permitted",
        ),
        (
            QUEUE,
            json!({"QueueName": true}),
            "#/QueueName: expected type: String, found: Boolean",
        ),
        (
            QUEUE,
            json!({"Tags": [{"Key": "k"}]}),
            "#/Tags/0: required key [Value] not found",
        ),
        (QUEUE, json!({"Arn": "a"}), "#/Arn: is read-only"),
        (
            "AWS::Logs::LogGroup",
            json!({"LogGroupName": "a b"}),
            "#/LogGroupName: failed validation constraint for keyword [pattern]",
        ),
        (
            REPOSITORY,
            json!({"ImageTagMutability": "x"}),
            "#/ImageTagMutability: failed validation constraint for keyword [enum]",
        ),
    ] {
        let refused = start(&traffic, type_name, model).await;
        assert_eq!(
            refused.explanation(),
            format!("400 ValidationException: Model validation failed ({complaint})")
        );
    }
}

#[tokio::test]
async fn a_patch_may_change_only_what_the_schema_allows() {
    let traffic = traffic();
    let id = create(&traffic, QUEUE, json!({"QueueName": "q"})).await;
    for (path, code) in [
        ("/QueueName", "NotUpdatableException"),
        ("/Arn", "ValidationException"),
        ("/DelaySeconds", "ValidationException"),
    ] {
        let refused = set(&traffic, QUEUE, &id, path, json!("x")).await;
        assert_eq!(refused.error().unwrap().code, code, "{path}");
    }
}

#[tokio::test]
async fn an_identifier_of_several_parts_is_unique_and_may_be_given_as_json() {
    let traffic = traffic();
    let model = json!({"RestApiId": "api", "StageName": "live"});
    assert_eq!(create(&traffic, STAGE, model.clone()).await, "api|live");
    assert!(
        get(&traffic, STAGE, &model.to_string())
            .await
            .output()
            .is_some()
    );
    let again = poll(&traffic, start(&traffic, STAGE, model).await).await;
    assert_eq!(event(&again)["ErrorCode"], "AlreadyExists");
}

#[tokio::test]
async fn a_listing_of_children_needs_their_parent_and_holds_only_its_own() {
    let traffic = traffic();
    for api in ["a", "b"] {
        create(
            &traffic,
            STAGE,
            json!({"RestApiId": api, "StageName": "live"}),
        )
        .await;
    }
    let list = |params| reply(&traffic, "cloudcontrol:ListResources", params);
    let refused = list(json!({"TypeName": STAGE})).await;
    assert_eq!(refused.error().unwrap().code, "InvalidRequestException");
    let listed = list(json!({"TypeName": STAGE, "ResourceModel": r#"{"RestApiId":"b"}"#})).await;
    let expected =
        json!([{"Identifier": "b|live", "Properties": r#"{"RestApiId":"b","StageName":"live"}"#}]);
    assert_eq!(listed.output().unwrap()["ResourceDescriptions"], expected);
}

#[tokio::test]
async fn a_type_with_no_handlers_is_described_and_cannot_be_created() {
    let schemas = resource_schemas();
    let mut names = schemas.type_names();
    let name = names
        .find(|name| !schemas.get(name).unwrap().has_handler("create"))
        .unwrap();
    let traffic = traffic();
    let params = json!({"Type": "RESOURCE", "TypeName": name});
    let described = call(&traffic, "cloudformation:DescribeType", params).await;
    assert_eq!(described["ProvisioningType"], "NON_PROVISIONABLE");
    let refused = start(&traffic, name, json!({})).await;
    assert_eq!(refused.error().unwrap().code, "UnsupportedActionException");
}

#[tokio::test]
async fn a_read_of_a_kept_object_is_modelled_and_has_no_flaw() {
    let traffic = traffic();
    let id = create(&traffic, QUEUE, json!({"QueueName": "q"})).await;
    let read = get(&traffic, QUEUE, &id).await;
    assert_eq!(read.modelled(), Some(&Modelled::Served));
    assert_eq!(worst_flaw(&read), None);
}

#[tokio::test]
async fn a_second_object_of_the_same_name_is_a_guess() {
    let traffic = traffic();
    create(&traffic, QUEUE, json!({"QueueName": "q"})).await;
    let second = poll(
        &traffic,
        start(&traffic, QUEUE, json!({"QueueName": "q"})).await,
    )
    .await;
    assert_eq!(worst_flaw(&second), Some(Grade::Guessed));
}

#[tokio::test]
async fn a_service_that_misses_an_object_of_cloud_controls_is_broken() {
    let traffic = traffic();
    create(&traffic, REPOSITORY, json!({"RepositoryName": "made"})).await;
    let describe = |name| {
        reply(
            &traffic,
            "ecr:DescribeRepositories",
            json!({"repositoryNames": [name]}),
        )
    };
    assert_eq!(worst_flaw(&describe("made").await), Some(Grade::Broken));
    assert_eq!(worst_flaw(&describe("other").await), None);
}

#[tokio::test]
async fn missing_an_object_that_its_service_has_is_a_guess() {
    let traffic = traffic();
    call(
        &traffic,
        "ecr:CreateRepository",
        json!({"repositoryName": "made"}),
    )
    .await;
    assert_eq!(
        worst_flaw(&get(&traffic, REPOSITORY, "made").await),
        Some(Grade::Guessed)
    );
    assert_eq!(worst_flaw(&get(&traffic, REPOSITORY, "other").await), None);
}

#[tokio::test]
async fn a_property_that_the_handlers_lack_is_read_back_in_a_broken_response() {
    let traffic = traffic();
    let logs = "AWS::Logs::LogGroup";
    let id = create(&traffic, logs, json!({})).await;
    assert_eq!(worst_flaw(&get(&traffic, logs, &id).await), None);

    let tags = json!([{"Key": "k", "Value": "v"}]);
    poll(
        &traffic,
        set(&traffic, logs, &id, "/Tags", tags.clone()).await,
    )
    .await;
    assert_eq!(properties(&traffic, logs, &id).await["Tags"], tags);
    assert_eq!(
        worst_flaw(&get(&traffic, logs, &id).await),
        Some(Grade::Broken)
    );
}
