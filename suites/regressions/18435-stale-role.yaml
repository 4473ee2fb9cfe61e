# Fails with --provider aws=3.31.0, and passes with 3.35.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/18435
  terraform: { dir: programs/role }

cases:
  - name: stale-role
    <<: *report
    about: The first read after the create finds nothing, and the role is dropped.
    steps:
      - apply: { faults: [{ call: "iam:GetRole", do: stale }] }

  - name: control
    <<: *report
    about: With a fresh read, it applies.
