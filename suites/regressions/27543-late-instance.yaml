# Fails with --provider aws=4.37.0, and passes with 4.38.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/27543
  requires: { cloud: local }
  terraform: { dir: programs/instance }

cases:
  - name: late-instance
    <<: *report
    about: The provider stops waiting for the launch and asks again with a new token, so two instances run.
    steps:
      - apply: { faults: [{ call: "ec2:RunInstances", do: delay, by: 3m }], expect: success }

  - name: control
    <<: *report
    about: An answer that comes while the provider still waits is harmless.
    steps:
      - apply: { faults: [{ call: "ec2:RunInstances", do: delay, by: 1m }], expect: success }
      - assert: { calls: "ec2:RunInstances", equals: 1 }
