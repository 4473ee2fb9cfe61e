import pulumi
import pulumi_aws as aws

prefix: str = pulumi.Config().require("prefix")
aws.cloudwatch.EventBus("it", name=prefix)
