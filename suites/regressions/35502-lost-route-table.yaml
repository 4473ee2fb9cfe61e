# Fails with --provider aws=5.34.0, and passes with 5.35.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/35502
  terraform: { dir: programs/route-table }

cases:
  - name: lost-route-table
    <<: *report
    about: With no client token, the retry after a lost answer makes a second table.
    steps:
      - apply: { faults: [{ call: "ec2:CreateRouteTable", do: drop-response }], expect: success }

  - name: control
    <<: *report
    about: A retry of a call that never happened is harmless.
    steps:
      - apply: { faults: [{ call: "ec2:CreateRouteTable", do: throttle }], expect: success }
