# One `up`, one `preview` and one `destroy`.
cases:
  - name: user-and-group
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      aws.iam.User("u", name=prefix)
      aws.iam.Group("g", name=prefix)
