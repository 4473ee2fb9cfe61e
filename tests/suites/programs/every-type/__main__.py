"""One resource of each type of the catalog, but the queue, which is slow to delete."""

import json

import pulumi
import pulumi_aws as aws

config = pulumi.Config()
prefix, revision = config.require("prefix"), config.require("revision")
tags = {"camelKey": revision}


def document(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


trust = document(Action="sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"})
allow = document(Action="s3:GetObject", Resource=f"arn:aws:s3:::none-{revision}/*")

role = aws.iam.Role("it", assume_role_policy=trust, tags=tags)
user = aws.iam.User("it", tags=tags)
group, team = aws.iam.Group("it"), aws.iam.Group("team")
policy, other = aws.iam.Policy("it", policy=allow), aws.iam.Policy("other", policy=allow)
profile = aws.iam.InstanceProfile("it", role=role.name)
aws.iam.AccessKey("it", user=user.name)
aws.iam.UserLoginProfile("it", user=user.name)
aws.iam.RolePolicy("it", role=role.name, policy=allow)
aws.iam.UserPolicy("it", user=user.name, policy=allow)
aws.iam.GroupPolicy("it", group=group.name, policy=json.loads(allow))
aws.iam.RolePolicyAttachment("it", role=role.name, policy_arn=policy.arn)
aws.iam.UserPolicyAttachment("it", user=user.name, policy_arn=policy.arn)
aws.iam.GroupPolicyAttachment("it", group=group.name, policy_arn=policy.arn)
aws.iam.PolicyAttachment("it", groups=[team.name], policy_arn=other.arn)
aws.iam.GroupMembership("it", group=team.name, users=[user.name])
aws.iam.UserGroupMembership("it", user=user.name, groups=[group.name])

vpc = aws.ec2.Vpc("it", cidr_block="10.0.0.0/16", tags=tags)
aws.ec2.Subnet("it", vpc_id=vpc.id, cidr_block="10.0.1.0/24")
aws.ec2.RouteTable("it", vpc_id=vpc.id)
rule = {"protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": [f"10.{revision}.0.0/16"]}
aws.ec2.SecurityGroup("it", vpc_id=vpc.id, ingress=[aws.ec2.SecurityGroupIngressArgs(**rule)])

function = "arn:aws:lambda:us-east-1:123456789012:function:gate"
uri = f"arn:aws:apigateway:us-east-1:lambda:path/2015-03-31/functions/{function}/invocations"
rest = aws.apigateway.RestApi("it")
aws.apigateway.Authorizer("it", rest_api=rest.id, authorizer_uri=uri)
api = aws.apigatewayv2.Api("it", protocol_type="HTTP")
aws.apigatewayv2.Authorizer(
    "it",
    api_id=api.id,
    authorizer_type="REQUEST",
    authorizer_uri=uri,
    authorizer_payload_format_version="2.0",
    identity_sources=["$request.header.Authorization"],
)
stage = aws.apigatewayv2.Stage("it", api_id=api.id)
domain = aws.apigatewayv2.DomainName(
    "it",
    domain_name=f"{prefix}.example.com",
    domain_name_configuration=aws.apigatewayv2.DomainNameDomainNameConfigurationArgs(
        certificate_arn="arn:aws:acm:us-east-1:123456789012:certificate/none",
        endpoint_type="REGIONAL",
        security_policy="TLS_1_2",
    ),
)
aws.apigatewayv2.ApiMapping("it", api_id=api.id, domain_name=domain.id, stage=stage.id, api_mapping_key="a")

aws.cloudcontrol.Resource(
    "it", type_name="AWS::Logs::LogGroup", desired_state=json.dumps({"LogGroupName": prefix})
)
aws.cloudformation.Stack(
    "it", template_body=json.dumps({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}})
)
aws.cloudwatch.LogGroup("it", tags=tags)
aws.dynamodb.Table(
    "it",
    billing_mode="PAY_PER_REQUEST",
    hash_key="id",
    attributes=[aws.dynamodb.TableAttributeArgs(name="id", type="S")],
)
aws.imagebuilder.InfrastructureConfiguration("it", instance_profile_name=profile.name, description=revision)
aws.kms.Key("it")
aws.s3.BucketV2("it", tags=tags)
aws.s3.Bucket("plain")
aws.secretsmanager.Secret("it", recovery_window_in_days=0)
aws.sns.Topic("it", display_name=revision)
aws.ssm.Parameter("it", type="SecureString", value=pulumi.Output.secret(f"planted-secret-{revision}"))

pulumi.export("role", role.name)
