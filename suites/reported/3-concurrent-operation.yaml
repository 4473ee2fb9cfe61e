# Report 3: two Cloud Control resources with one role name.
format: 1
providers: { aws: 6.46.0 }

x-report: &report
  tags: [iam, cloudcontrol]
  engines: [terraform, opentofu]

x-together: &together
  - { call: "cloudcontrol:CreateResource", do: barrier }

# The descriptions differ, so that the barrier lets the two go in the same order on every run.
x-programs:
  - &roles |
    locals {
      trust = {
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      }
    }

    resource "aws_cloudcontrolapi_resource" "first" {
      type_name     = "AWS::IAM::Role"
      desired_state = jsonencode({ RoleName = var.prefix, Description = "first", AssumeRolePolicyDocument = local.trust })
    }

    resource "aws_cloudcontrolapi_resource" "second" {
      type_name = "AWS::IAM::Role"
      desired_state = jsonencode({
        RoleName = "${var.prefix}${var.second}", Description = "second", AssumeRolePolicyDocument = local.trust
      })
    }
  - &awscc-roles |
    locals {
      trust = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }

    resource "awscc_iam_role" "first" {
      role_name                   = var.prefix
      description                 = "first"
      assume_role_policy_document = local.trust
    }

    resource "awscc_iam_role" "second" {
      role_name                   = "${var.prefix}${var.second}"
      description                 = "second"
      assume_role_policy_document = local.trust
    }

cases:
  - name: two-roles-one-name
    <<: *report
    about: >
      The second create is refused while the first is in progress. On the next apply it fails as "already
      exists", but is saved as tainted under the first's identifier. Replacing it then deletes the first's
      role and makes it anew, with exit 0: two entries, one role.
    terraform: *roles
    vars: { second: "" }
    steps:
      - apply:
          faults: *together
          expect: { error: ConcurrentOperationException }
      - apply: { expect: { error: already exists } }
      - apply: { target: aws_cloudcontrolapi_resource.second }
      - assert: { state: aws_cloudcontrolapi_resource.first.id, equals: "{{ prefix }}" }
      - assert: { state: aws_cloudcontrolapi_resource.second.id, equals: "{{ prefix }}" }
      # Destroyed together, the two deletes would race as the creates did.
      - destroy: { target: aws_cloudcontrolapi_resource.second }
    # Each entry would undo the other's description for ever.
    settle: false
    known: [alias]

  - name: control-two-names
    <<: *report
    about: With a name each, the same two creates overlap and both succeed.
    terraform: *roles
    vars: { second: "-second" }
    steps:
      - apply: { faults: *together, expect: success }

  - name: awscc-two-roles-one-name
    <<: *report
    about: >
      The second create is refused while the first is in progress. On the next apply it fails as "already
      exists", but is saved as tainted under the first's identifier. Replacing it then deletes the first's
      role and makes it anew, with exit 0: two entries, one role.
    requires: { providers: [awscc] }
    terraform: *awscc-roles
    vars: { second: "" }
    steps:
      - apply:
          faults: *together
          expect: { error: ConcurrentOperationException }
      - apply: { expect: { error: already exists } }
      - apply: { target: awscc_iam_role.second }
      - assert: { state: awscc_iam_role.first.id, equals: "{{ prefix }}" }
      - assert: { state: awscc_iam_role.second.id, equals: "{{ prefix }}" }
      # Destroyed together, the two deletes would race as the creates did.
      - destroy: { target: awscc_iam_role.second }
    # Each entry would undo the other's description for ever.
    settle: false
    known: [alias]

  - name: control-awscc-two-names
    <<: *report
    about: With a name each, the same two creates overlap and both succeed.
    requires: { providers: [awscc] }
    terraform: *awscc-roles
    vars: { second: "-second" }
    steps:
      - apply: { faults: *together, expect: success }
