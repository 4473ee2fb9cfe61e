# Report 1: `EntityAlreadyExists` for a role or an instance profile that is in no state.
format: 1
providers: { aws: 6.46.0 }

x-report: &report
  issue: https://github.com/hashicorp/terraform/issues/24177
  tags: [iam]
  engines: [terraform, opentofu]

x-programs:
  - &role |
    resource "aws_iam_role" "app" {
      name = "${var.prefix}-app"
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }
  - &renamed |
    resource "aws_iam_role" "service" {
      name = "${var.prefix}-app"
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }
  - &python-role |
    import json
    import pulumi
    import pulumi_aws as aws

    prefix = pulumi.Config().require("prefix")
    trust = json.dumps({
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}],
    })
    aws.iam.Role("app", name=f"{prefix}-app", assume_role_policy=trust)
  - &python-profile |
    import pulumi
    import pulumi_aws as aws

    prefix = pulumi.Config().require("prefix")
    aws.iam.InstanceProfile("app", name=f"{prefix}-app")
  - &profile { dir: programs/instance-profile }

x-pulumi: &pulumi
  <<: *report
  engines: [pulumi]
  pulumi: *python-profile

# The role is applied on its own, so that the instance profile is all that a kill can lose.
x-role-first: &role-first
  apply: { target: aws_iam_role.app }

cases:
  - name: lost-create-response
    <<: *report
    about: CreateRole succeeds, its answer is lost, and the SDK's retry collides with the role.
    engines: &all [terraform, opentofu, pulumi]
    terraform: *role
    pulumi: *python-role
    steps:
      - apply:
          faults:
            - { call: "iam:CreateRole", do: drop-response }
          expect: { error: EntityAlreadyExists }
      - assert: { state: aws_iam_role.app, exists: false }
      - assert: { cloud: "iam:GetRole", params: { RoleName: "{{ prefix }}-app" }, exists: true }
    known: [orphan]

  - name: control-lost-request
    <<: *report
    about: The request is lost instead of the answer, so the retry is the first that IAM sees.
    engines: *all
    terraform: *role
    pulumi: *python-role
    steps:
      - apply:
          faults:
            - { call: "iam:CreateRole", do: drop-request }
          expect: success

  - name: killed-during-create
    <<: *report
    about: The apply is killed after IAM has made the instance profile, and before its answer arrives.
    terraform: *profile
    steps:
      - *role-first
      - apply:
          faults:
            - { call: "iam:CreateInstanceProfile", do: kill }
          expect: failure
      - apply: { expect: { error: EntityAlreadyExists } }
    known: [{ kind: orphan, resource: aws_iam_instance_profile.app }]

  - name: interrupted-during-create
    <<: *report
    about: One Ctrl-C at the same moment does the same harm, because it cancels the call.
    terraform: *profile
    steps:
      - *role-first
      - apply:
          faults:
            - { call: "iam:CreateInstanceProfile", do: kill, signal: interrupt }
          expect: failure
      - apply: { expect: { error: EntityAlreadyExists } }
    known: [{ kind: orphan, resource: aws_iam_instance_profile.app }]

  - name: control-killed-before-create
    <<: *report
    about: The same kill, before IAM sees the call, leaves nothing behind.
    terraform: *profile
    steps:
      - *role-first
      - apply:
          faults:
            - { call: "iam:CreateInstanceProfile", do: kill, when: before }
          expect: failure
      - apply

  - name: control-interrupted-before-create
    <<: *report
    about: So does the same Ctrl-C.
    terraform: *profile
    steps:
      - *role-first
      - apply:
          faults:
            - { call: "iam:CreateInstanceProfile", do: kill, signal: interrupt, when: before }
          expect: failure
      - apply

  - name: pulumi-killed-during-create
    <<: *pulumi
    about: Pulumi notes a create before it begins, so it knows that something is pending. It still collides.
    steps:
      - apply: { faults: [{ call: "iam:CreateInstanceProfile", do: kill }], expect: failure }
      - recover: { pending: keep }
      - apply: { expect: { error: EntityAlreadyExists } }
    known: [{ kind: orphan, resource: aws_iam_instance_profile.app }]

  - name: pulumi-interrupted-twice
    <<: *pulumi
    about: A second Ctrl-C does the same harm as a kill.
    steps:
      - apply: { faults: [{ call: "iam:CreateInstanceProfile", do: kill, signal: interrupt, count: 2 }], expect: failure }
      - apply: { expect: { error: EntityAlreadyExists } }
    known: [{ kind: orphan, resource: aws_iam_instance_profile.app }]

  - name: control-pulumi-interrupted-once
    <<: *pulumi
    about: After one Ctrl-C, Pulumi lets the create finish and records it, where Terraform cancels it.
    steps:
      - apply: { faults: [{ call: "iam:CreateInstanceProfile", do: kill, signal: interrupt }] }
      - assert: { state: aws_iam_instance_profile.app, exists: true }

  - name: control-pulumi-killed-before-create
    <<: *pulumi
    about: A kill before IAM sees the call leaves a pending create, and no object.
    steps:
      - apply: { faults: [{ call: "iam:CreateInstanceProfile", do: kill, when: before }], expect: failure }
      - recover
      - apply

  - name: killed-after-complete
    <<: *report
    about: >
      The report's oddest detail: the role was announced as complete, and yet was in no state. Terraform
      writes local state after each resource; OpenTofu only now and then, so a kill loses finished ones.
    terraform: *profile
    steps:
      - apply:
          faults:
            - { call: "iam:CreateInstanceProfile", do: kill, when: before }
          expect: failure
      - apply: { expect: { terraform: success, opentofu: { error: EntityAlreadyExists } } }
    known: [{ kind: orphan, resource: aws_iam_role.app, engines: [opentofu] }]

  - name: vpc-limit
    <<: *report
    about: >
      The steps as reported: a saved plan is applied, CreateVpc hits the account's limit while the IAM
      resources are being made, and the apply is repeated. The engine finishes and saves the IAM
      resources before it exits, so the limit alone does not cause the collision.
    terraform: &network { dir: programs/network }
    steps:
      - plan: { save: first }
      - apply:
          plan: first
          faults:
            - call: "ec2:CreateVpc"
              do: error
              code: VpcLimitExceeded
              message: The maximum number of VPCs has been reached.
              until: "iam:CreateInstanceProfile"
              times: all
          expect: { error: VpcLimitExceeded }
      - assert: { state: module.identity.aws_iam_instance_profile.app, exists: true }
      - apply
      - assert: { calls: "iam:Create*", equals: 2 }

  - name: control-no-vpc-limit
    <<: *report
    about: With no limit, the same program applies at once.
    terraform: *network
    steps:
      - plan: { save: first }
      - apply: { plan: first }

  - name: vpc-limit-five-stacks
    <<: *report
    about: >
      The same, as five stacks at once in one account, where the limit lets only the first two VPCs be
      made. Each stack that fails has still saved its IAM resources, and its second apply succeeds.
    terraform: *network
    steps:
      - parallel:
          branches: &five
            - apply: { stack: a, vars: &own-names { prefix: "{{ prefix }}-{{ stack }}" } }
            - apply: { stack: b, vars: *own-names }
            - apply: { stack: c, vars: *own-names }
            - apply: { stack: d, vars: *own-names }
            - apply: { stack: e, vars: *own-names }
          faults:
            - call: "ec2:CreateVpc"
              do: error
              code: VpcLimitExceeded
              message: The maximum number of VPCs has been reached.
              until: "iam:CreateInstanceProfile"
              nth: 3
              times: all
          expect: { error: VpcLimitExceeded }
      - parallel:
          branches: [apply: { stack: a }, apply: { stack: b }, apply: { stack: c }, apply: { stack: d }, apply: { stack: e }]
          expect: success
      - assert: { calls: "iam:Create*", equals: 10 }

  - name: control-five-stacks
    <<: *report
    about: With no limit, all five apply at once.
    terraform: *network
    steps:
      - parallel: { branches: *five, expect: success }

  - name: renamed-create-first
    <<: *report
    about: >
      The role's address is changed with no `moved` block, so its delete and its create run side by side.
      If the create comes first it collides, and the delete then leaves no role at all. State stays true,
      and a second apply heals it: this gives the report's error, but not its orphan.
    # AWS takes a barrier's calls in either order.
    requires: { cloud: local }
    terraform: *role
    steps:
      - apply
      - apply:
          terraform: *renamed
          faults:
            - { call: "iam:??????Role", do: barrier } # CreateRole, then DeleteRole
          expect: { error: EntityAlreadyExists }
      - assert: { cloud: "iam:GetRole", params: { RoleName: "{{ prefix }}-app" }, exists: false }
      - apply

  - name: control-renamed-delete-first
    <<: *report
    about: In the other order, the same change applies at once.
    terraform: *role
    steps:
      - apply
      - apply:
          terraform: *renamed
          faults:
            - { call: "iam:CreateRole", do: hold, until: "iam:DeleteRole" }
          expect: success

  - name: killed-with-local-state
    <<: *report
    engines: [terraform]
    about: A kill during the last of three creates loses only that one, since each is written to disk as it ends.
    terraform: &chain |
      resource "aws_iam_group" "first" { name = var.prefix }
      resource "aws_iam_user" "second" { name = "${aws_iam_group.first.id}-second" }
      resource "aws_iam_user" "third" { name = "${aws_iam_user.second.id}-third" }
    steps: &killed-at-third
      - apply:
          faults:
            - { call: "iam:CreateUser", where: { UserName: "*-third" }, do: kill }
          expect: failure
    known: [{ kind: orphan, resource: aws_iam_user.third }]

  - name: killed-with-s3-state
    <<: *report
    about: The same kill with state in S3, which is written at most every 20 s, loses the finished ones too.
    backend: s3
    terraform: *chain
    steps: *killed-at-third
    known:
      - { kind: orphan, resource: aws_iam_group.first }
      - { kind: orphan, resource: aws_iam_user.second }
      - { kind: orphan, resource: aws_iam_user.third }

  - name: control-s3-state
    <<: *report
    about: With no kill, state in S3 loses nothing.
    backend: s3
    terraform: *chain
