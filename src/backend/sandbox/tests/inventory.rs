//! An inventory that knows no type, and so sees objects only through Cloud Control.

use std::sync::Arc;

use super::*;
use crate::catalog::Catalog;
use crate::history::Presence;
use crate::model::Resource;
use crate::observe::Inventory;

fn inventory(traffic: &Arc<Traffic>) -> Inventory {
    Inventory::new(Catalog::default(), traffic.clone(), REGION)
}

/// Starts a request, and leaves it to the inventory to wait for.
async fn start(traffic: &Traffic, type_name: &str, model: Value) {
    let params = json!({"TypeName": type_name, "DesiredState": model.to_string()});
    call(traffic, "cloudcontrol:CreateResource", params).await;
}

fn resource(type_name: &str, attributes: Value) -> Resource {
    Resource {
        address: format!("{type_name}.it"),
        type_name: type_name.into(),
        managed: true,
        attributes,
        identity: Value::Null,
        dependencies: None,
    }
}

#[tokio::test]
async fn an_object_is_seen_and_swept_by_its_cloudformation_type() {
    let traffic = traffic();
    let mut inventory = inventory(&traffic);
    start(&traffic, ROLE, role("r")).await;
    let [seen] = &inventory.read().await[..] else {
        panic!("not one object")
    };
    assert_eq!(seen.object.to_string(), "AWS::IAM::Role r");
    assert!(matches!(seen.presence, Presence::Present(_)) && seen.origin.as_ref().unwrap().named);

    assert_eq!(
        inventory.sweep(vec![seen.object.clone()]).await,
        [(seen.object.clone(), None)]
    );
    assert_eq!(inventory.read().await[0].presence, Presence::Absent);
    assert_eq!(roles(&traffic).await, [""; 0]);
}

#[tokio::test]
async fn a_create_that_collides_does_not_make_anothers_object_the_cases() {
    let traffic = traffic();
    call(
        &traffic,
        "iam:CreateRole",
        json!({"RoleName": "r", "AssumeRolePolicyDocument": TRUST_POLICY}),
    )
    .await;
    start(&traffic, ROLE, role("r")).await;
    assert_eq!(inventory(&traffic).read().await.len(), 0);
}

#[tokio::test]
async fn both_kinds_of_resource_claim_the_object_and_differ_only_in_what_can_be_read() {
    let traffic = traffic();
    let mut inventory = inventory(&traffic);
    start(
        &traffic,
        SECRET,
        json!({"Name": "s", "Description": "d", "SecretString": "planted"}),
    )
    .await;
    let seen = inventory.read().await.remove(0);
    let (id, Presence::Present(cloud)) = (&seen.object.key[0], &seen.presence) else {
        panic!("{seen:?}")
    };
    assert!(inventory.covers("awscc_secretsmanager_secret") && !inventory.covers("awscc_iam_role"));

    for (description, expected) in [("d", &[][..]), ("other", &["description"])] {
        let properties = json!({"Id": id, "Name": "s", "Description": description}).to_string();
        let generic = json!({"id": id, "type_name": SECRET, "properties": properties});
        let awscc = json!({"id": id, "name": "s", "description": description, "secret_string": "planted", "tags": null});
        for held in [
            resource("aws_cloudcontrolapi_resource", generic),
            resource("awscc_secretsmanager_secret", awscc),
        ] {
            let [claim] = &inventory.entry(&held).claims[..] else {
                panic!("not one claim")
            };
            assert!(claim.owns && claim.object == seen.object);
            let differing = claim
                .values
                .iter()
                .filter(|(name, value)| cloud.get(*name).is_some_and(|own| own != *value));
            assert_eq!(
                differing.map(|(name, _)| name.as_str()).collect::<Vec<_>>(),
                expected
            );
        }
    }
}

#[tokio::test]
async fn a_type_that_cloud_control_lacks_is_unknown_rather_than_absent() {
    let mut inventory = inventory(&traffic());
    inventory.entry(&resource(
        "aws_cloudcontrolapi_resource",
        json!({"id": "a", "type_name": "AWS::Made::Up"}),
    ));
    assert!(matches!(
        inventory.read().await[0].presence,
        Presence::Unknown(_)
    ));
}
