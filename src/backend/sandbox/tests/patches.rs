//! Answers of the emulator's that are put right.

use super::*;

#[tokio::test]
async fn a_group_changes_its_path_under_its_own_name_and_cannot_take_anothers() {
    let traffic = traffic();
    for name in ["g", "other"] {
        call(&traffic, "iam:CreateGroup", json!({"GroupName": name})).await;
    }
    call(&traffic, "iam:CreateUser", json!({"UserName": "u"})).await;
    call(
        &traffic,
        "iam:AddUserToGroup",
        json!({"GroupName": "g", "UserName": "u"}),
    )
    .await;
    for (name, path) in [(Some("g"), "/a/"), (None, "/b/")] {
        call(
            &traffic,
            "iam:UpdateGroup",
            json!({"GroupName": "g", "NewGroupName": name, "NewPath": path}),
        )
        .await;
        let read = call(&traffic, "iam:GetGroup", json!({"GroupName": "g"})).await;
        assert_eq!(
            [&read["Group"]["Path"], &read["Users"][0]["UserName"]],
            [path, "u"]
        );
    }
    for (name, new, status) in [("g", "other", 409), ("absent", "absent", 404)] {
        let refused = reply(
            &traffic,
            "iam:UpdateGroup",
            json!({"GroupName": name, "NewGroupName": new}),
        )
        .await;
        assert_eq!(refused.error().unwrap().status, status);
    }
}

#[tokio::test]
async fn a_bucket_has_the_tags_that_it_was_created_with_and_no_others() {
    let traffic = traffic();
    let [tagged, plain] = ["tagged", "plain"];
    let tags = json!([{"Key": "k", "Value": "v"}]);
    call(
        &traffic,
        "s3:CreateBucket",
        json!({"Bucket": tagged, "CreateBucketConfiguration": {"Tags": tags}}),
    )
    .await;
    call(&traffic, "s3:CreateBucket", json!({"Bucket": plain})).await;
    assert_eq!(
        call(&traffic, "s3:GetBucketTagging", json!({"Bucket": tagged})).await["TagSet"],
        tags
    );
    assert_eq!(
        reply(&traffic, "s3:GetBucketTagging", json!({"Bucket": plain}))
            .await
            .summary(),
        "404 NoSuchTagSet"
    );
}

#[tokio::test]
async fn a_queue_has_one_https_url_however_it_is_asked_for() {
    let traffic = traffic();
    let url = call(&traffic, "sqs:CreateQueue", json!({"QueueName": "q"})).await["QueueUrl"].take();
    assert!(url.as_str().unwrap().starts_with("https://sqs."), "{url}");
    assert_eq!(
        call(&traffic, "sqs:GetQueueUrl", json!({"QueueName": "q"})).await["QueueUrl"],
        url
    );
    assert_eq!(
        call(&traffic, "sqs:ListQueues", json!({})).await["QueueUrls"],
        json!([url])
    );
}

#[tokio::test]
async fn a_domain_name_is_available_at_once() {
    let traffic = traffic();
    let domain =
        json!({"DomainName": "a.test", "DomainNameConfigurations": [{"EndpointType": "REGIONAL"}]});
    let made = call(&traffic, "apigatewayv2:CreateDomainName", domain).await;
    let read = call(
        &traffic,
        "apigatewayv2:GetDomainName",
        json!({"DomainName": "a.test"}),
    )
    .await;
    for answer in [made, read] {
        assert_eq!(
            answer["DomainNameConfigurations"][0]["DomainNameStatus"],
            "AVAILABLE"
        );
    }
}

#[tokio::test]
async fn two_accounts_can_each_have_a_bucket_of_one_name() {
    let (one, other, bucket) = (traffic(), traffic(), json!({"Bucket": "fixed"}));
    call(&one, "s3:CreateBucket", bucket.clone()).await;
    assert_eq!(
        reply(&other, "s3:HeadBucket", bucket.clone())
            .await
            .error()
            .unwrap()
            .status,
        404
    );
    call(&other, "s3:CreateBucket", bucket.clone()).await;
    call(&other, "s3:DeleteBucket", bucket.clone()).await;
    call(&one, "s3:HeadBucket", bucket).await;
}

#[tokio::test]
async fn missing_dhcp_options_have_one_code_for_a_read_and_another_for_a_delete() {
    let (traffic, id) = (traffic(), "dopt-0123456789abcdef0");
    let read = reply(
        &traffic,
        "ec2:DescribeDhcpOptions",
        json!({"DhcpOptionsIds": [id]}),
    )
    .await;
    let deleted = reply(
        &traffic,
        "ec2:DeleteDhcpOptions",
        json!({"DhcpOptionsId": id}),
    )
    .await;
    assert_eq!(read.error().unwrap().code, "InvalidDhcpOptionID.NotFound");
    assert_eq!(
        deleted.error().unwrap().code,
        "InvalidDhcpOptionsID.NotFound"
    );
}

#[tokio::test]
async fn a_queue_keeps_its_policy_and_has_its_redrive_policies_as_sqs_writes_them() {
    let traffic = traffic();
    let url =
        call(&traffic, "sqs:CreateQueue", json!({ "QueueName": "a" })).await["QueueUrl"].clone();
    let set = async |attributes| {
        call(
            &traffic,
            "sqs:SetQueueAttributes",
            json!({ "QueueUrl": url, "Attributes": attributes }),
        )
        .await;
        let mut read = call(
            &traffic,
            "sqs:GetQueueAttributes",
            json!({ "QueueUrl": url, "AttributeNames": ["All"] }),
        )
        .await;
        read["Attributes"].take()
    };
    let arn =
        set(json!({ "Policy": r#"{"Statement":[{"Effect":"Allow"}]}"# })).await["QueueArn"].clone();
    let redrive = json!({ "deadLetterTargetArn": arn, "maxReceiveCount": 4 }).to_string();
    let both = set(json!({ "RedrivePolicy": redrive, "RedriveAllowPolicy": "{}" })).await;
    assert!(
        both["Policy"].is_string()
            && both["RedrivePolicy"] == redrive
            && both["RedriveAllowPolicy"] == "{}"
    );
    assert!(
        set(json!({ "RedriveAllowPolicy": "" }))
            .await
            .get("RedriveAllowPolicy")
            .is_none()
    );
}
