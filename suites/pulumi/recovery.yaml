# What a kill leaves under Pulumi, and what each documented way of recovering makes of it.
format: 1
providers: { aws: 6.46.0 }

x-programs:
  - &named |
    import pulumi
    import pulumi_aws as aws

    prefix = pulumi.Config().require("prefix")
    aws.iam.User("app", name=prefix)
  - &auto-named |
    import json
    import pulumi_aws as aws

    trust = json.dumps({
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}],
    })
    aws.iam.Role("app", assume_role_policy=trust)
  - &chain |
    import pulumi
    import pulumi_aws as aws

    prefix = pulumi.Config().require("prefix")
    group = aws.iam.Group("first", name=prefix)
    aws.iam.User("second", name=group.name)

x-steps:
  - &killed { apply: { faults: [{ call: "iam:CreateUser", do: kill }], expect: failure } }
  - &collides { apply: { expect: { error: EntityAlreadyExists } } }
  - &untracked { assert: { state: aws_iam_user.app, exists: false } }

cases:
  - name: auto-named-duplicate
    about: After a kill the next update makes up another name, so it exits 0 with two roles.
    pulumi: *auto-named
    steps:
      - apply: { faults: [{ call: "iam:CreateRole", do: kill }], expect: failure }
      - recover: { pending: keep }
      - apply
      - assert: { calls: "iam:CreateRole", equals: 2 }
    known: [{ kind: orphan, resource: aws_iam_role.app }]

  - name: control-auto-named
    about: With no kill, a second update keeps the name that the first made up.
    pulumi: *auto-named
    steps: [apply, apply, assert: { calls: "iam:CreateRole", equals: 1 }]

  - name: two-updates-contend
    about: The second update of one stack is refused while the first holds its lock.
    pulumi: *chain
    steps:
      - parallel:
          branches:
            - apply: { faults: [{ call: "iam:CreateUser", do: hold, until: "iam:ListUsers" }], expect: success }
            - - wait: { call: "iam:CreateGroup" }
              - apply: { expect: { error: currently locked } }
              - cloud: { call: "iam:ListUsers" }

  - name: cancel
    about: The lock outlives the kill. `pulumi cancel` removes it, and nothing else.
    pulumi: *named
    steps: [*killed, apply: { expect: { error: currently locked } }, recover: { pending: keep }, *collides]
    known: [orphan]

  - name: clear-pending-creates
    about: The refresh forgets the create, and the user stays untracked.
    pulumi: *named
    steps: [*killed, recover, *untracked, *collides]
    known: [orphan]

  - name: export-and-import
    about: So does taking the state out and putting it back.
    pulumi: *named
    steps: [*killed, recover: { pending: edit }, *untracked, *collides]
    known: [orphan]

  - name: import-pending-creates
    about: Told the id, this release's refresh drops the pending create all the same, and imports nothing.
    pulumi: *named
    steps: [*killed, recover: { import: { aws_iam_user.app: "{{ prefix }}" } }, *untracked, *collides]
    known: [orphan]

  - name: import
    about: Only `pulumi import` takes the user in.
    pulumi: *named
    steps: [*killed, recover, import: { address: aws_iam_user.app, id: "{{ prefix }}" }, plan: { expect: empty }]
    known: [orphan]
