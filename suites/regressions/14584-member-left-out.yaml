# Fails with --provider aws=3.1.0, and passes with 3.2.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/14584
  terraform: { dir: programs/repository }

cases:
  - name: member-left-out
    <<: *report
    about: A repository with no encryption settings is a panic.
    steps:
      - apply
      - plan:
          faults: [{ call: "ecr:DescribeRepositories", do: edit, remove: repositories.encryptionConfiguration, times: all }]
          expect: clean

  - name: control
    <<: *report
    about: Another optional member can be left out.
    steps:
      - apply
      - plan:
          faults: [{ call: "ecr:DescribeRepositories", do: edit, remove: repositories.imageScanningConfiguration, times: all }]
          expect: clean
