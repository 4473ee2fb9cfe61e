# Fails with --provider aws=5.25.0, and passes with 5.26.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/34378
  terraform: { dir: programs/attachment }

cases:
  - name: attachment-conflict
    <<: *report
    about: One passing conflict fails the apply.
    steps:
      - apply:
          faults: [{ call: "iam:AttachRolePolicy", do: error, code: ConcurrentModification, status: 409 }]
          expect: success

  - name: control
    <<: *report
    about: With no conflict, it applies.
