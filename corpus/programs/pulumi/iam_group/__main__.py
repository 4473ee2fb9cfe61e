import pulumi
import pulumi_aws as aws

prefix: str = pulumi.Config().require("prefix")
aws.iam.Group("it", name=prefix, path="/staff/")
