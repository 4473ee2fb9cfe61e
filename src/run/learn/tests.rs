//! What is learnt from the calls for a type that the catalog lacks.

use serde_json::{Map, Value, json};

use super::entries;
use crate::catalog::Catalog;
use crate::model::Action::{Apply, Destroy};
use crate::testing::{TraceBuilder, catalog};

const ADDRESS: &str = "aws_thing.a";

/// An IAM user is created, read and deleted.
async fn user() -> TraceBuilder {
    let mut run = TraceBuilder::new("sq1");
    for (action, call) in [(Apply, "iam:CreateUser"), (Apply, "iam:GetUser"), (Destroy, "iam:DeleteUser")] {
        run.call(action, ADDRESS, call, json!({ "UserName": "sq1-a" })).await;
    }
    run.save(ADDRESS, json!({ "id": "sq1-a", "name": "sq1-a" }));
    run
}

async fn learnt(run: &TraceBuilder) -> Map<String, Value> {
    entries(&run.trace, &Catalog::default(), &run.traffic.account).await
}

#[tokio::test]
async fn a_create_a_read_and_a_delete_give_an_entry() {
    let params = json!({ "UserName": "{{ name }}" });
    let entry = json!({
        "named": true,
        "created": { "call": "iam:CreateUser", "key": { "name": "request.UserName" } },
        "read": { "at": "User", "call": "iam:GetUser", "params": params },
        "delete": { "call": "iam:DeleteUser", "params": params },
        "resources": { "aws_thing": { "key": { "name": "name" } } },
    });
    assert_eq!(learnt(&user().await).await["aws_thing"], entry);
}

#[tokio::test]
async fn nothing_is_learnt_if_any_of_the_three_is_missing() {
    for missing in 0..3 {
        let mut run = user().await;
        run.trace.calls.remove(missing);
        assert!(learnt(&run).await.is_empty(), "without call {missing}");
    }
}

#[tokio::test]
async fn nothing_is_learnt_if_state_lacks_the_key_or_the_catalog_has_the_create() {
    let mut run = user().await;
    assert!(entries(&run.trace, &catalog(), &run.traffic.account).await.is_empty());
    run.trace.resources[0].attributes = json!({ "id": "other" });
    assert!(learnt(&run).await.is_empty());
}

#[tokio::test]
async fn a_create_may_be_shared_with_the_same_type_but_not_with_another() {
    for (address, count) in [("aws_thing.b", 1), ("aws_other.b", 0)] {
        let mut run = user().await;
        run.call(Apply, address, "iam:CreateUser", json!({ "UserName": "sq1-b" })).await;
        run.save(address, json!({ "id": "sq1-b" }));
        assert_eq!(learnt(&run).await.len(), count, "{address}");
    }
}

#[tokio::test]
async fn a_read_that_still_finds_the_object_teaches_nothing() {
    let run = user().await;
    crate::testing::call(&run.traffic, "iam:CreateUser", json!({ "UserName": "sq1-a" })).await;
    assert!(learnt(&run).await.is_empty());
}
