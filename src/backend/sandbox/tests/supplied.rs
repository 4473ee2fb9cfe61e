//! What the sandbox supplies where the emulator ignores a write, or lacks something that AWS provides.

use super::*;
use crate::api::{Reply, is_not_found};
use crate::backend::AwaitedStatus;
use crate::backend::sandbox::statuses::Statuses;
use crate::history::Grade;
use crate::testing::models;

async fn create_warehouse(traffic: &Traffic) {
    let cluster = json!({
        "ClusterIdentifier": "books",
        "NodeType": "dc2.large",
        "MasterUsername": "reader",
        "MasterUserPassword": "Example-passw0rd",
        "AutomatedSnapshotRetentionPeriod": 0,
    });
    call(traffic, "redshift:CreateCluster", cluster).await;
}

async fn retention(traffic: &Traffic) -> Value {
    let named = json!({ "ClusterIdentifier": "books" });
    let mut read = call(traffic, "redshift:DescribeClusters", named).await;
    read["Clusters"][0]["AutomatedSnapshotRetentionPeriod"].take()
}

#[tokio::test]
async fn a_value_that_the_emulator_ignores_is_returned_as_it_was_written() {
    let traffic = traffic();
    create_warehouse(&traffic).await;
    assert_eq!(retention(&traffic).await, 0);
    assert_eq!(retention(&traffic).await, 0);
}

#[tokio::test]
async fn a_value_that_another_call_changed_before_any_read_is_not_put_back() {
    let traffic = traffic();
    let group = json!({
        "AutoScalingGroupName": "web",
        "LaunchConfigurationName": "web",
        "AvailabilityZones": ["us-east-1a"],
        "MinSize": 0,
        "MaxSize": 3,
        "DesiredCapacity": 0,
    });
    let launch = json!({ "LaunchConfigurationName": "web", "ImageId": "ami-12c6146b", "InstanceType": "t3.micro" });
    call(&traffic, "autoscaling:CreateLaunchConfiguration", launch).await;
    call(&traffic, "autoscaling:CreateAutoScalingGroup", group).await;
    let policy = json!({
        "AutoScalingGroupName": "web",
        "PolicyName": "grow",
        "AdjustmentType": "ExactCapacity",
        "ScalingAdjustment": 2,
    });
    call(&traffic, "autoscaling:PutScalingPolicy", policy).await;
    let run = json!({ "AutoScalingGroupName": "web", "PolicyName": "grow" });
    call(&traffic, "autoscaling:ExecutePolicy", run).await;

    let named = json!({ "AutoScalingGroupNames": ["web"] });
    let read = call(&traffic, "autoscaling:DescribeAutoScalingGroups", named).await;
    assert_eq!(read["AutoScalingGroups"][0]["DesiredCapacity"], 2);
}

#[tokio::test]
async fn an_item_that_is_completed_keeps_the_status_that_the_emulator_gave_it() {
    let traffic = traffic();
    let key = json!([{ "AttributeName": "k", "KeyType": "HASH" }]);
    let index = json!({
        "IndexName": "by-key",
        "KeySchema": key,
        "Projection": { "ProjectionType": "ALL" },
        "OnDemandThroughput": { "MaxReadRequestUnits": 5 },
    });
    let table = json!({
        "TableName": "orders",
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{ "AttributeName": "k", "AttributeType": "S" }],
        "KeySchema": key,
        "GlobalSecondaryIndexes": [index],
    });
    call(&traffic, "dynamodb:CreateTable", table).await;
    let read = call(
        &traffic,
        "dynamodb:DescribeTable",
        json!({ "TableName": "orders" }),
    )
    .await;
    let index = &read["Table"]["GlobalSecondaryIndexes"][0];
    assert_eq!(index["OnDemandThroughput"]["MaxReadRequestUnits"], 5);
    assert_eq!(index["IndexStatus"], "ACTIVE");
}

#[tokio::test]
async fn a_filter_that_the_emulator_lacks_picks_only_the_objects_that_match() {
    let traffic = traffic();
    let matching = async |zone: &str| {
        let filters = json!({ "Filters": [{ "Name": "availability-zone-id", "Values": [zone] }] });
        call(&traffic, "ec2:DescribeSubnets", filters).await["Subnets"].take()
    };
    let found = matching("use1-az1").await;
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!(found[0]["AvailabilityZoneId"], "use1-az1");
    assert_eq!(matching("nowhere").await, json!([]));
}

#[tokio::test]
async fn an_offering_is_chosen_by_the_parameters_of_the_call() {
    let traffic = traffic();
    let count = async |params: Value| {
        let read = call(&traffic, "rds:DescribeDBEngineVersions", params).await;
        read["DBEngineVersions"].as_array().unwrap().len()
    };
    assert_eq!(
        count(json!({ "Engine": "mysql", "DefaultOnly": true })).await,
        1
    );
    assert_eq!(
        count(json!({ "Engine": "mysql", "EngineVersion": "8.0" })).await,
        3
    );
    assert_eq!(count(json!({ "Engine": "abacus" })).await, 0);
}

#[tokio::test]
async fn an_object_that_comes_with_another_goes_with_it_too() {
    let traffic = traffic();
    let group = json!({ "ReplicationGroupId": "cache", "ReplicationGroupDescription": "d", "Engine": "redis" });
    call(&traffic, "elasticache:CreateReplicationGroup", group).await;
    let member = json!({ "CacheClusterId": "cache-001" });
    let read = call(
        &traffic,
        "elasticache:DescribeCacheClusters",
        member.clone(),
    )
    .await;
    assert_eq!(read["CacheClusters"][0]["Engine"], "redis");

    let group = json!({ "ReplicationGroupId": "cache" });
    call(
        &traffic,
        "elasticache:DeleteReplicationGroup",
        group.clone(),
    )
    .await;
    for (name, params) in [
        ("elasticache:DescribeCacheClusters", member),
        ("elasticache:DescribeReplicationGroups", group),
    ] {
        let gone = reply(&traffic, name, params).await;
        assert!(gone.error().is_some_and(is_not_found), "{name}");
    }
}

#[tokio::test]
async fn a_function_that_does_not_exist_cannot_be_invoked() {
    let absent = json!({ "FunctionName": "absent" });
    let refused = reply(&traffic(), "lambda:Invoke", absent).await;
    assert!(refused.error().is_some_and(is_not_found));
}

fn awaited(status: &str) -> AwaitedStatus {
    AwaitedStatus {
        write: "amp:CreateWorkspace".into(),
        read: "amp:DescribeWorkspace".into(),
        member: ["workspace", "status", "statusCode"]
            .map(String::from)
            .into(),
        given: "ACTIVE".into(),
        status: status.into(),
    }
}

#[test]
fn a_status_is_learnt_only_if_the_model_allows_it_and_no_other_was_learnt_first() {
    let statuses = Statuses::default();
    assert!(!statuses.learn(&*models(), awaited("READY")));
    assert!(statuses.learn(&*models(), awaited("active")));
    assert!(!statuses.learn(&*models(), awaited("UPDATING")));
}

#[test]
fn a_learnt_status_is_given_as_a_guess_and_only_after_its_write_for_the_status_that_was_refused() {
    let statuses = Statuses::default();
    statuses.learn(&*models(), awaited("active"));
    let operation = models().operation("amp:DescribeWorkspace").unwrap();
    let named = json!({ "workspaceId": "ws-1" });
    let (_, read) = operation.request(REGION, &named).unwrap();
    let after = |write: &str, given: &str| {
        let output = json!({ "workspace": { "status": { "statusCode": given } } });
        statuses.apply(&[write.into()], &read, Reply::success(&read, output))
    };
    let status =
        |reply: &Reply| reply.output().unwrap()["workspace"]["status"]["statusCode"].clone();

    let taught = after("amp:CreateWorkspace", "ACTIVE");
    assert_eq!(status(&taught), "active");
    assert_eq!(taught.audit().unwrap()[0].grade, Grade::Guessed);
    assert_eq!(status(&after("amp:TagResource", "ACTIVE")), "ACTIVE");
    assert_eq!(
        status(&after("amp:CreateWorkspace", "DELETING")),
        "DELETING"
    );
}
