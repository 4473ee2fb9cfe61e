//! Cloud Control, as AWS's own SDK sees it.

use std::sync::Arc;

use aws_sdk_cloudcontrol::types::{HandlerErrorCode, OperationStatus, ProgressEvent};
use aws_sdk_cloudcontrol::{Client, Error};

use super::*;
use crate::backend::control;

struct Cloud {
    traffic: Arc<Traffic>,
    client: Client,
}

impl Cloud {
    fn new() -> Self {
        let traffic = traffic();
        Self {
            client: aws_sdk_cloudcontrol::Client::new(&crate::backend::sdk::config(
                traffic.account.clone(),
                REGION,
            )),
            traffic,
        }
    }

    async fn start(
        &self,
        type_name: &str,
        model: Value,
        token: Option<&str>,
    ) -> Result<ProgressEvent, Error> {
        let request = self
            .client
            .create_resource()
            .type_name(type_name)
            .desired_state(model.to_string());
        Ok(request
            .set_client_token(token.map(Into::into))
            .send()
            .await?
            .progress_event
            .unwrap())
    }

    async fn end(&self, accepted: &ProgressEvent) -> ProgressEvent {
        control::outcome(&self.client, accepted.request_token().unwrap())
            .await
            .unwrap()
    }

    async fn create(&self, type_name: &str, model: Value) -> ProgressEvent {
        self.end(&self.start(type_name, model, None).await.unwrap())
            .await
    }

    async fn patch(&self, type_name: &str, id: &str, patch: Value) -> Result<ProgressEvent, Error> {
        let request = self
            .client
            .update_resource()
            .type_name(type_name)
            .identifier(id);
        Ok(self
            .end(
                &request
                    .patch_document(patch.to_string())
                    .send()
                    .await?
                    .progress_event
                    .unwrap(),
            )
            .await)
    }

    async fn read(&self, type_name: &str, id: &str) -> Option<Value> {
        control::read(&self.client, type_name, id).await.unwrap()
    }
}

#[tokio::test]
async fn a_role_is_in_progress_until_polled_and_is_then_the_one_that_iam_lists() {
    let cloud = Cloud::new();
    let accepted = cloud.start(ROLE, role("r"), None).await.unwrap();
    assert_eq!(accepted.operation_status, Some(OperationStatus::InProgress));
    assert_eq!(roles(&cloud.traffic).await, [""; 0]);
    let ended = cloud.end(&accepted).await;
    assert_eq!(
        (ended.operation_status(), ended.identifier()),
        (Some(&OperationStatus::Success), Some("r"))
    );
    assert_eq!(cloud.end(&accepted).await, ended);

    let own = call(&cloud.traffic, "iam:GetRole", json!({"RoleName": "r"})).await;
    let read = cloud.read(ROLE, "r").await.unwrap();
    assert_eq!(read["RoleId"], own["Role"]["RoleId"]);
    assert_eq!(
        read["AssumeRolePolicyDocument"],
        role("r")["AssumeRolePolicyDocument"]
    );

    control::delete(&cloud.client, ROLE, "r").await.unwrap();
    assert_eq!(
        (cloud.read(ROLE, "r").await, roles(&cloud.traffic).await),
        (None, vec![])
    );
    control::delete(&cloud.client, ROLE, "r").await.unwrap();
}

#[tokio::test]
async fn a_token_replays_its_request_and_cannot_be_reused_for_another() {
    let cloud = Cloud::new();
    let first = cloud.start(ROLE, role("r"), Some("t")).await.unwrap();
    assert_eq!(
        cloud
            .start(ROLE, role("r"), Some("t"))
            .await
            .unwrap()
            .request_token,
        first.request_token
    );
    let other = cloud.start(ROLE, role("other"), Some("t")).await;
    assert!(
        matches!(other, Err(Error::ClientTokenConflictException(_))),
        "{other:?}"
    );
}

#[tokio::test]
async fn a_name_is_busy_while_its_request_runs_and_taken_afterwards() {
    let cloud = Cloud::new();
    let first = cloud.start(ROLE, role("r"), None).await.unwrap();
    let busy = cloud.start(ROLE, role("r"), None).await;
    assert!(
        matches!(busy, Err(Error::ConcurrentOperationException(_))),
        "{busy:?}"
    );
    assert_eq!(
        control::made_by(&cloud.create(ROLE, role("other")).await),
        Some("other")
    );

    cloud.end(&first).await;
    let taken = cloud.create(ROLE, role("r")).await;
    assert_eq!(
        (taken.error_code(), control::made_by(&taken)),
        (Some(&HandlerErrorCode::AlreadyExists), None)
    );
}

#[tokio::test]
async fn a_read_between_two_creates_of_one_name_does_not_keep_them_from_overlapping() {
    let cloud = Cloud::new();
    cloud.start(ROLE, role("r"), None).await.unwrap();
    cloud.read(ROLE, "r").await;
    let busy = cloud.start(ROLE, role("r"), None).await;
    assert!(
        matches!(busy, Err(Error::ConcurrentOperationException(_))),
        "{busy:?}"
    );

    // A sweep can still delete the object, and the name is then free.
    control::delete(&cloud.client, ROLE, "r").await.unwrap();
    let again = cloud.create(ROLE, role("r")).await;
    assert_eq!(control::made_by(&again), Some("r"));
}

#[tokio::test]
async fn a_cancelled_request_makes_nothing() {
    let cloud = Cloud::new();
    let accepted = cloud.start(ROLE, role("r"), None).await.unwrap();
    cloud
        .client
        .cancel_resource_request()
        .request_token(accepted.request_token().unwrap())
        .send()
        .await
        .unwrap();
    assert_eq!(
        cloud.end(&accepted).await.operation_status,
        Some(OperationStatus::CancelComplete)
    );
    assert_eq!(cloud.read(ROLE, "r").await, None);
}

#[tokio::test]
async fn a_patch_changes_the_real_object_and_only_what_can_be_updated() {
    let cloud = Cloud::new();
    let mut model = role("r");
    model["Tags"] = json!([{"Key": "old", "Value": "1"}]);
    cloud.create(ROLE, model).await;
    let patch = json!([
        {"op": "add", "path": "/Description", "value": "new"},
        {"op": "replace", "path": "/Tags/0/Key", "value": "new"},
    ]);
    assert_eq!(
        cloud
            .patch(ROLE, "r", patch)
            .await
            .unwrap()
            .operation_status,
        Some(OperationStatus::Success)
    );
    let own = &call(&cloud.traffic, "iam:GetRole", json!({"RoleName": "r"})).await["Role"];
    assert_eq!(
        (&own["Description"], &own["Tags"]),
        (&json!("new"), &json!([{"Key": "new", "Value": "1"}]))
    );

    let replace = |id, path| {
        cloud.patch(
            ROLE,
            id,
            json!([{"op": "replace", "path": path, "value": "/x/"}]),
        )
    };
    for (path, code, why) in [
        ("/Path", "NotUpdatableException", "createOnlyProperties"),
        ("/Arn", "ValidationException", "readOnlyProperties"),
    ] {
        let refused = format!("{:?}", replace("r", path).await.unwrap_err());
        assert!(refused.contains(code) && refused.contains(why), "{refused}");
    }
    assert!(
        format!("{:?}", replace("r", "/Tags/7").await.unwrap_err()).contains("ValidationException")
    );
    assert!(matches!(
        replace("absent", "/Description").await,
        Err(Error::ResourceNotFoundException(_))
    ));
}

#[tokio::test]
async fn a_listing_comes_in_pages_and_holds_what_iam_made() {
    let cloud = Cloud::new();
    for name in ["d", "b", "a", "c"] {
        call(&cloud.traffic, "iam:CreateUser", json!({"UserName": name})).await;
    }
    for (size, expected) in [(3, &["abc", "d"][..]), (2, &["ab", "cd"]), (9, &["abcd"])] {
        let listing = cloud
            .client
            .list_resources()
            .type_name("AWS::IAM::User")
            .max_results(size);
        let pages = listing.into_paginator().send().try_collect().await.unwrap();
        let pages = pages.iter().map(|page| {
            page.resource_descriptions()
                .iter()
                .flat_map(|description| description.identifier())
        });
        assert_eq!(pages.map(String::from_iter).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_write_only_property_is_stored_and_never_read_back() {
    let cloud = Cloud::new();
    let made = cloud
        .create(SECRET, json!({"Name": "s", "SecretString": "planted"}))
        .await;
    let id = made.identifier().unwrap();
    cloud
        .patch(
            SECRET,
            id,
            json!([{"op": "add", "path": "/Description", "value": "d"}]),
        )
        .await
        .unwrap();
    assert_eq!(
        cloud.read(SECRET, id).await,
        Some(json!({"Id": id, "Name": "s", "Description": "d"}))
    );
    let own = call(
        &cloud.traffic,
        "secretsmanager:GetSecretValue",
        json!({"SecretId": id}),
    )
    .await;
    assert_eq!(own["SecretString"], "planted");
}

#[tokio::test]
async fn an_unknown_type_or_an_invalid_model_is_refused_at_once() {
    let cloud = Cloud::new();
    let unknown = cloud.start("AWS::Made::Up", json!({}), None).await;
    assert!(
        matches!(unknown, Err(Error::TypeNotFoundException(_))),
        "{unknown:?}"
    );
    assert!(
        control::read(&cloud.client, "AWS::Made::Up", "a")
            .await
            .is_err()
    );
    let invalid = cloud
        .start(ROLE, json!({"RoleName": "r"}), None)
        .await
        .unwrap_err();
    assert!(
        format!("{invalid:?}").contains("required key [AssumeRolePolicyDocument] not found"),
        "{invalid:?}"
    );
}

#[tokio::test]
async fn a_types_schema_says_how_each_property_can_be_used() {
    let traffic = traffic();
    let describe = |name| {
        reply(
            &traffic,
            "cloudformation:DescribeType",
            json!({"Type": "RESOURCE", "TypeName": name}),
        )
    };
    let described = describe(SECRET).await;
    let schema: Value =
        serde_json::from_str(described.output().unwrap()["Schema"].as_str().unwrap()).unwrap();
    for (list, name) in [
        ("primaryIdentifier", "Id"),
        ("readOnlyProperties", "Id"),
        ("createOnlyProperties", "Name"),
        ("writeOnlyProperties", "SecretString"),
    ] {
        let pointer = json!(format!("/properties/{name}"));
        assert!(
            schema[list].as_array().unwrap().contains(&pointer),
            "{list}"
        );
    }
    assert_eq!(
        describe("AWS::Made::Up").await.error().unwrap().code,
        "TypeNotFoundException"
    );
}
