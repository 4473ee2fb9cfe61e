# Fails with --provider aws=5.58.0, and passes with 5.62.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/23124
  terraform: |
    resource "aws_iam_role" "app" {
      name = var.prefix
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
      inline_policy {
        name   = "inline"
        policy = jsonencode({ Version = "2012-10-17", Statement = [merge({ Effect = "Deny", Resource = "*" }, var.action)] })
      }
    }

cases:
  - name: refused-inline-policy
    <<: *report
    about: The apply must fail, since the policy has no action. The role that it made must not be lost.
    steps:
      - apply: { vars: { action: {} }, expect: { error: MalformedPolicyDocument } }

  - name: control
    <<: *report
    about: With an action, it applies.
    vars: { action: { Action: "s3:GetObject" } }
