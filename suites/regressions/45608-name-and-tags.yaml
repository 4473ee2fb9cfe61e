# Fails with --provider aws=6.26.0, and passes with 6.27.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/45608
  terraform: { dir: programs/tagged-user }

cases:
  - name: name-and-tags
    <<: *report
    about: The user is tagged under its new name before it has been renamed.
    steps:
      - apply
      - apply:
          edit: { resource: aws_iam_user.app, set: { name: '"${var.prefix}-new"', tags: '{ team = "blue" }' } }
          compare: true
          expect: clean

  - name: control
    <<: *report
    about: The same two changes work one after the other.
    steps:
      - apply
      - apply: { edit: { resource: aws_iam_user.app, set: { name: '"${var.prefix}-new"' } }, compare: true }
      - apply: { edit: { resource: aws_iam_user.app, set: { tags: '{ team = "blue" }' } }, compare: true }
