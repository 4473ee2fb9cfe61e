# Fails with --provider aws=5.38.0, and passes with 5.43.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/34099
  terraform: { dir: programs/instance-profile }

cases:
  - name: role-removed-from-profile
    <<: *report
    about: The role is taken out of the profile, and the plan does not notice.
    steps:
      - apply
      - cloud:
          call: "iam:RemoveRoleFromInstanceProfile"
          params: { InstanceProfileName: "{{ prefix }}", RoleName: "{{ prefix }}" }

  - name: control
    <<: *report
    about: With the role left in, an empty plan is right.
