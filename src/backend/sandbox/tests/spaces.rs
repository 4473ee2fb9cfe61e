//! Accounts with one seed respond alike, and share no object.

use std::time::SystemTime;

use serde_json::json;

use super::{role, roles};
use crate::backend::{Seed, random_account_id};
use crate::testing::{call, seeded, traffic};

fn new_seed() -> Seed {
    Seed {
        account: random_account_id(),
        start: SystemTime::now(),
    }
}

#[tokio::test]
async fn accounts_with_one_seed_give_the_same_ids_and_keep_their_objects_apart() {
    let seed = new_seed();
    let [one, twin, other] = [&seed, &seed, &new_seed()].map(seeded);
    let made = call(&one, "iam:CreateRole", role("app")).await;
    assert!(roles(&twin).await.is_empty());

    let made_by_twin = call(&twin, "iam:CreateRole", role("app")).await;
    let made_by_other = call(&other, "iam:CreateRole", role("app")).await;
    assert_eq!(made["Role"], made_by_twin["Role"]);
    assert_ne!(made["Role"]["RoleId"], made_by_other["Role"]["RoleId"]);
}

#[tokio::test]
async fn organizations_with_one_id_keep_their_hubs_settings_apart() {
    let seed = new_seed();
    let [one, twin] = [&seed, &seed].map(seeded);
    for account in [&one, &twin] {
        call(account, "organizations:CreateOrganization", json!({})).await;
    }
    let admin = json!({"AdminAccountId": seed.account});
    call(&one, "securityhub:EnableOrganizationAdminAccount", admin).await;
    call(
        &one,
        "securityhub:UpdateOrganizationConfiguration",
        json!({"AutoEnable": true}),
    )
    .await;
    let admin = json!({"AdminAccountId": seed.account});
    call(&twin, "securityhub:EnableOrganizationAdminAccount", admin).await;

    for (account, is_enabled) in [(&one, true), (&twin, false)] {
        let settings = call(
            account,
            "securityhub:DescribeOrganizationConfiguration",
            json!({}),
        )
        .await;
        assert_eq!(settings["AutoEnable"], is_enabled);
    }
}

#[tokio::test]
async fn an_import_that_the_emulator_runs_in_a_thread_finds_its_cases_bucket() {
    let account = traffic();
    call(&account, "s3:CreateBucket", json!({"Bucket": "items"})).await;
    let import = json!({
        "S3BucketSource": {"S3Bucket": "items"},
        "InputFormat": "DYNAMODB_JSON",
        "TableCreationParameters": {
            "TableName": "items",
            "BillingMode": "PAY_PER_REQUEST",
            "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
            "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        },
    });
    let started = call(&account, "dynamodb:ImportTable", import).await;
    let which = json!({"ImportArn": started["ImportTableDescription"]["ImportArn"]});
    let status = loop {
        let described = call(&account, "dynamodb:DescribeImport", which.clone()).await;
        let status = described["ImportTableDescription"]["ImportStatus"].clone();
        if status != "IN_PROGRESS" {
            break status;
        }
    };
    assert_eq!(status, "COMPLETED");
}
