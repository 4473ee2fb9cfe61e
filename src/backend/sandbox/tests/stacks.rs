//! Image Builder, and the stacks that hold it.

use super::*;
use crate::support::uuid;

const TEMPLATE: &str = "
Resources:
  Image:
    Type: AWS::ImageBuilder::InfrastructureConfiguration
    DependsOn: Profile
    Properties: { Name: image, InstanceProfileName: !Ref Wanted }
  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties: { InstanceProfileName: p, Roles: [!Ref Role] }
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: r
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement: [{ Effect: Allow, Action: 'sts:AssumeRole', Principal: { Service: ec2.amazonaws.com } }]
Parameters:
  Wanted: { Type: String }
Outputs:
  Arn: { Value: !GetAtt Image.Arn }
";

/// The description of a new stack whose configuration asks for the profile `wanted`.
async fn stack(traffic: &Traffic, wanted: &str, keeps: bool) -> Value {
    let params = json!({
        "StackName": "s", "TemplateBody": TEMPLATE, "DisableRollback": keeps,
        "Parameters": [{"ParameterKey": "Wanted", "ParameterValue": wanted}],
    });
    call(traffic, "cloudformation:CreateStack", params).await;
    call(
        traffic,
        "cloudformation:DescribeStacks",
        json!({"StackName": "s"}),
    )
    .await["Stacks"][0]
        .take()
}

#[tokio::test]
async fn image_builder_takes_only_a_profile_that_iam_has() {
    let traffic = traffic();
    let create = |profile: &str| {
        let params =
            json!({"name": "image", "instanceProfileName": profile, "clientToken": uuid()});
        reply(
            &traffic,
            "imagebuilder:CreateInfrastructureConfiguration",
            params,
        )
    };
    assert!(
        create("p")
            .await
            .explanation()
            .contains("instance profile does not exist")
    );
    call(
        &traffic,
        "iam:CreateInstanceProfile",
        json!({"InstanceProfileName": "p"}),
    )
    .await;
    let arn = create("p").await.output().unwrap()["infrastructureConfigurationArn"].clone();
    assert_eq!(
        create("p").await.error().unwrap().code,
        "ResourceAlreadyExistsException"
    );

    let update = json!({"infrastructureConfigurationArn": arn, "instanceProfileName": "q", "clientToken": "t"});
    let updated = reply(
        &traffic,
        "imagebuilder:UpdateInfrastructureConfiguration",
        update,
    )
    .await;
    assert_eq!(updated.summary(), "400 InvalidParameterValueException");
}

#[tokio::test]
async fn a_stack_makes_real_objects_in_order_and_deletes_them() {
    let traffic = traffic();
    let stack = stack(&traffic, "p", false).await;
    assert_eq!(stack["StackStatus"], "CREATE_COMPLETE");
    let arn = json!({"infrastructureConfigurationArn": stack["Outputs"][0]["OutputValue"]});
    let read = || {
        reply(
            &traffic,
            "imagebuilder:GetInfrastructureConfiguration",
            arn.clone(),
        )
    };
    assert_eq!(
        (read().await.summary(), roles(&traffic).await),
        ("200".into(), vec!["r".into()])
    );

    call(
        &traffic,
        "cloudformation:DeleteStack",
        json!({"StackName": "s"}),
    )
    .await;
    assert_eq!(
        read().await.error().unwrap().code,
        "ResourceNotFoundException"
    );
    assert_eq!(roles(&traffic).await, [""; 0]);
}

#[tokio::test]
async fn a_stack_that_fails_says_why_and_deletes_what_it_had_made() {
    let traffic = traffic();
    assert_eq!(
        stack(&traffic, "wrong", false).await["StackStatus"],
        "ROLLBACK_COMPLETE"
    );
    assert_eq!(roles(&traffic).await, [""; 0]);
    assert_eq!(
        call(&traffic, "iam:ListInstanceProfiles", json!({})).await["InstanceProfiles"],
        json!([])
    );
    let events = call(
        &traffic,
        "cloudformation:DescribeStackEvents",
        json!({"StackName": "s"}),
    )
    .await;
    let mut events = events["StackEvents"].as_array().unwrap().iter();
    let failed = events
        .find(|event| event["ResourceStatus"] == "CREATE_FAILED")
        .unwrap();
    assert_eq!(failed["LogicalResourceId"], "Image");
    assert!(
        failed["ResourceStatusReason"]
            .as_str()
            .unwrap()
            .contains("instance profile does not exist")
    );
}

#[tokio::test]
async fn a_stack_that_may_not_roll_back_keeps_what_it_had_made() {
    let traffic = traffic();
    assert_eq!(
        stack(&traffic, "wrong", true).await["StackStatus"],
        "CREATE_FAILED"
    );
    assert_eq!(roles(&traffic).await, ["r"]);
}
