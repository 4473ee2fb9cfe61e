# Fails with --provider aws=5.72.1, and passes with 5.73.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/39833
  terraform: |
    resource "aws_iam_policy" "app" {
      name = var.prefix
      policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Deny", Action = "s3:GetObject", Resource = "*", Condition = { StringLike = var.test } }]
      })
    }

cases:
  - name: refused-condition
    <<: *report
    about: The refused text is stored, and no later plan can read it, even with the program put right.
    steps:
      - apply: { vars: { test: &sound { "s3:prefix": a } } }
      - apply: { vars: { test: [a] }, expect: failure }
      - plan: { vars: { test: *sound } }

  - name: control
    <<: *report
    about: A change that IAM accepts can be undone.
    steps:
      - apply: { vars: { test: *sound } }
      - apply: { vars: { test: { "s3:prefix": b } } }
      - apply: { vars: { test: *sound } }
