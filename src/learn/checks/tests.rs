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
    for (action, call) in [
        (Apply, "iam:CreateUser"),
        (Apply, "iam:GetUser"),
        (Destroy, "iam:DeleteUser"),
    ] {
        run.call(action, ADDRESS, call, json!({ "UserName": "sq1-a" }))
            .await;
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
async fn nothing_is_learnt_without_a_read_or_without_a_delete() {
    for missing in 1..3 {
        let mut run = user().await;
        run.trace.calls.remove(missing);
        assert!(learnt(&run).await.is_empty(), "without call {missing}");
    }
}

#[tokio::test]
async fn nothing_is_learnt_if_state_lacks_the_key() {
    let mut run = user().await;
    run.trace.resources[0].attributes = json!({ "id": "other" });
    assert!(learnt(&run).await.is_empty());
}

#[tokio::test]
async fn a_create_that_another_type_makes_too_is_left_out_of_the_entry() {
    let mut run = user().await;
    let has_create = |entries: Map<String, Value>| entries["aws_thing"].get("created").is_some();
    assert!(!has_create(
        entries(&run.trace, &catalog(), &run.traffic.account).await
    ));
    run.call(
        Apply,
        "aws_other.b",
        "iam:CreateUser",
        json!({ "UserName": "sq1-b" }),
    )
    .await;
    run.save("aws_other.b", json!({ "id": "sq1-b" }));
    assert!(!has_create(learnt(&run).await));
}

#[tokio::test]
async fn an_entry_must_fit_every_resource_of_the_type() {
    for (name, is_learnt) in [("sq1-b", true), ("wrong", false)] {
        let mut run = TraceBuilder::new("sq1");
        for (address, user) in [(ADDRESS, "sq1-a"), ("aws_thing.b", "sq1-b")] {
            run.call(
                Apply,
                address,
                "iam:CreateUser",
                json!({ "UserName": user, "Path": "/one/" }),
            )
            .await;
            run.call(Apply, address, "iam:GetUser", json!({ "UserName": user }))
                .await;
            run.call(
                Destroy,
                address,
                "iam:DeleteUser",
                json!({ "UserName": user }),
            )
            .await;
        }
        run.save(ADDRESS, json!({ "id": "sq1-a", "path": "/one/" }));
        run.save("aws_thing.b", json!({ "id": name, "path": "/one/" }));
        assert_eq!(learnt(&run).await.contains_key("aws_thing"), is_learnt);
    }
}

#[tokio::test]
async fn a_read_that_still_finds_the_object_teaches_nothing() {
    let run = user().await;
    crate::testing::call(
        &run.traffic,
        "iam:CreateUser",
        json!({ "UserName": "sq1-a" }),
    )
    .await;
    assert!(learnt(&run).await.is_empty());
}
