# Fails with --provider aws=5.65.0, and passes with 5.66.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/38869
  terraform: { dir: programs/ingress-rule }

cases:
  - name: null-tag
    <<: *report
    about: A null tag is saved as an empty text, so every plan changes it.
    steps:
      - apply: { edit: { resource: aws_vpc_security_group_ingress_rule.inside, set: { tags: '{ team = "red", owner = null }' } } }

  - name: control
    <<: *report
    about: An empty tag is stable.
    steps:
      - apply: { edit: { resource: aws_vpc_security_group_ingress_rule.inside, set: { tags: '{ team = "red", owner = "" }' } } }
