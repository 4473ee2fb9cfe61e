//! A case's lag. Each lasts an hour, so it ends only when a test says so.

use super::*;

const MISSING: &str = "404 NoSuchEntity";

impl Proxy {
    async fn create_role(&self) {
        let role = json!({"RoleName": "r", "AssumeRolePolicyDocument": TRUST_POLICY, "Description": "old"});
        self.call("iam:CreateRole", role).await.unwrap();
    }

    /// The role's description, or the error.
    async fn role(&self) -> String {
        let answer = self.call("iam:GetRole", json!({"RoleName": "r"})).await;
        answer.map_or_else(
            |error| error,
            |answer| answer["Role"]["Description"].as_str().unwrap().into(),
        )
    }

    async fn create_profile(&self) {
        self.call(
            "iam:CreateInstanceProfile",
            json!({"InstanceProfileName": "p"}),
        )
        .await
        .unwrap();
    }

    async fn use_profile(&self) -> Result<(), String> {
        let params = json!({"name": "image", "instanceProfileName": "p", "clientToken": "t"});
        self.call("imagebuilder:CreateInfrastructureConfiguration", params)
            .await
            .map(drop)
    }
}

#[tokio::test]
async fn reads_give_the_old_answer_until_the_lag_has_passed() {
    let proxy = Proxy::with_lag("iam: 1h").await;
    let lag = &proxy.traffic.account.lag;
    proxy.create_role().await;
    assert_eq!([proxy.role().await, proxy.role().await], [MISSING; 2]);
    lag.pass();
    assert_eq!(proxy.role().await, "old");
    proxy
        .call(
            "iam:UpdateRole",
            json!({"RoleName": "r", "Description": "new"}),
        )
        .await
        .unwrap();
    assert_eq!(proxy.role().await, "old");
    assert!(lag.end());
    assert_eq!(proxy.role().await, "new");
    assert_eq!(
        proxy.fired().await,
        [None, Some(0), Some(0), None, None, Some(0), None]
    );
}

#[tokio::test]
async fn a_deleted_object_is_still_read() {
    let proxy = Proxy::with_lag("iam: 1h").await;
    proxy.create_role().await;
    proxy.traffic.account.lag.pass();
    proxy.role().await;
    proxy
        .call("iam:DeleteRole", json!({"RoleName": "r"}))
        .await
        .unwrap();
    assert_eq!(proxy.role().await, "old");
    proxy.traffic.account.lag.pass();
    assert_eq!(proxy.role().await, MISSING);
}

#[tokio::test]
async fn a_flipping_lag_takes_turns_between_old_and_new() {
    let proxy = Proxy::with_lag("iam: { for: 1h, flip: true }").await;
    proxy.create_role().await;
    for expected in [MISSING, "old", MISSING, "old"] {
        assert_eq!(proxy.role().await, expected);
    }
}

#[tokio::test]
async fn a_lag_touches_neither_other_services_nor_the_harnesss_own_reads() {
    let proxy = Proxy::with_lag("sqs: 1h").await;
    proxy.create_role().await;
    proxy.create_profile().await;
    assert_eq!(
        (proxy.role().await, proxy.use_profile().await),
        ("old".into(), Ok(()))
    );
    assert!(!proxy.step_proxy.has_lagged());

    let proxy = Proxy::with_lag("iam: 1h").await;
    proxy.create_role().await;
    let read = proxy
        .traffic
        .account
        .call("iam:GetRole", "us-east-1", &json!({"RoleName": "r"}))
        .await;
    assert_eq!(read.unwrap().summary(), "200");
}

#[tokio::test]
async fn another_service_refuses_a_new_name_that_iam_already_shows() {
    let proxy = Proxy::with_lag("iam: { for: 1h, reads: 1ns }").await;
    proxy.create_profile().await;
    proxy
        .call(
            "iam:GetInstanceProfile",
            json!({"InstanceProfileName": "p"}),
        )
        .await
        .unwrap();
    assert_eq!(
        proxy.use_profile().await,
        Err("400 InvalidParameterValueException".into())
    );
    assert!(proxy.step_proxy.has_lagged());
    proxy.traffic.account.lag.pass();
    assert_eq!(proxy.use_profile().await, Ok(()));
    assert_eq!(proxy.fired().await, [None, None, Some(0), None]);
}

#[tokio::test]
async fn a_namesake_or_a_tag_is_no_reference_to_a_new_role() {
    let proxy = Proxy::with_lag("iam: 1h").await;
    proxy.create_role().await;
    let arn = format!("arn:aws:iam::{}:role/r", proxy.traffic.account.id.as_str());
    proxy
        .call(
            "sqs:CreateQueue",
            json!({"QueueName": "r", "tags": {"role": arn}}),
        )
        .await
        .unwrap();
    let policy = json!({"Statement": [{"Effect": "Allow", "Principal": {"AWS": arn}}]}).to_string();
    let guarded = proxy.call(
        "sqs:CreateQueue",
        json!({"QueueName": "q", "Attributes": {"Policy": policy}}),
    );
    assert_eq!(guarded.await, Err("400 InvalidAttributeValue".into()));
}
