# Fails with --provider aws=6.13.0, and passes with 6.14.1.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/44330
  terraform: { dir: programs/policy }

cases:
  - name: update-after-upgrade
    <<: *report
    about: An update with no refresh gives an older state a null identity, which no later command gets past.
    steps:
      - apply: { providers: { aws: 5.100.0 } }
      - apply:
          providers: { aws: candidate }
          edit: &changed
            resource: aws_iam_policy.app
            set: { policy: 'jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Deny", Action = "s3:*", Resource = "*" }] })' }
          refresh: false

  - name: control
    <<: *report
    about: A refresh before the update gives the state its identity.
    steps:
      - apply: { providers: { aws: 5.100.0 } }
      - apply: { providers: { aws: candidate }, edit: *changed }
