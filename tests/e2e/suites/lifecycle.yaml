# What programs and engines do to their own objects.
cases:
  - name: renamed-with-no-refresh
    pulumi: |
      import pulumi_aws as aws
      aws.sns.Topic("old", name="topic")
    steps:
      - apply
      - apply:
          refresh: false
          pulumi: |
            import pulumi_aws as aws
            aws.sns.Topic("new", name="topic")
    settle: false

  - name: replaced-with-no-refresh
    terraform: &topic |
      resource "terraform_data" "version" { input = var.release }
      resource "aws_sns_topic" "it" {
        name         = var.prefix
        display_name = var.title
        lifecycle {
          create_before_destroy = true
          replace_triggered_by  = [terraform_data.version]
        }
      }
    vars: { release: one, title: one }
    steps: [apply, apply: { refresh: false, vars: { release: two } }]

  - name: control-updated-with-no-refresh
    terraform: *topic
    vars: { release: one, title: one }
    steps: [apply, apply: { refresh: false, vars: { title: two } }]

  - name: protected-or-retained
    terraform: |
      resource "aws_iam_user" "protected" {
        name = var.prefix
        lifecycle { prevent_destroy = true }
      }
      resource "aws_cloudwatch_log_group" "retained" {
        name         = var.prefix
        skip_destroy = true
      }
    pulumi: |
      import pulumi, pulumi_aws as aws
      aws.iam.User("protected", opts=pulumi.ResourceOptions(protect=True))
      aws.iam.Group("retained", opts=pulumi.ResourceOptions(retain_on_delete=True))

  - name: replacement-that-fails
    pulumi: |
      import pulumi, pulumi_aws as aws
      name = pulumi.Config().require("name")
      user = aws.iam.User("user", name=name, opts=pulumi.ResourceOptions(delete_before_replace=True, replace_on_changes=["name"]))
      aws.iam.UserPolicyAttachment("attached", user=user.name, policy_arn="arn:aws:iam::aws:policy/ReadOnlyAccess")
    vars: { name: one }
    steps:
      - apply
      - apply: { vars: { name: two }, faults: [{ call: "iam:CreateUser", do: deny, times: all }] }
