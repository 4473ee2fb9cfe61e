# Fails with --provider aws=5.68.0, and passes with 5.69.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/39427
  terraform: { dir: programs/dhcp-options }

cases:
  - name: empty-element
    <<: *report
    about: An empty text among the name servers is a panic.
    steps:
      - apply: { edit: { resource: aws_vpc_dhcp_options.main, set: { domain_name_servers: '[""]' } }, expect: clean }
    # The fix drops the element, which leaves a plan that never settles. live.yaml has that.
    settle: false

  - name: control
    <<: *report
    about: An address is taken.
    steps:
      - apply: { edit: { resource: aws_vpc_dhcp_options.main, set: { domain_name_servers: '["10.0.0.2"]' } } }
