# Pulumi's driver and the adapter, with what each must find.
x-user: &user |
  import pulumi
  import pulumi_aws as aws

  prefix = pulumi.Config().require("prefix")
  user = aws.iam.User("u", name=prefix, tags={"team": pulumi.Config().get("team") or "a"})
  aws.iam.Group("g", name=prefix)
  pulumi.export("id", user.id)

cases:
  - name: a-queue-is-made
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      aws.sqs.Queue("it", delay_seconds=1)
    steps:
      - apply
      - assert: { state: aws_sqs_queue.it.delay_seconds, equals: 1 }

  - name: every-other-type-is-made-updated-and-deleted
    pulumi: { dir: programs/every-type }
    steps:
      - apply: { vars: { revision: 1 } }
      - assert: { output: role, matches: "^it-[0-9a-f]{7}$" }
      - plan: { expect: empty }
      - apply: { vars: { revision: 2 } }
      - assert: { cloud: "iam:GetRole", params: { RoleName: "{{ output.role }}" }, path: "Role.Tags[0].Value", equals: 2 }
      - assert: { calls: "*:Delete*", scope: step, equals: 0 }

  - name: targets-saved-plans-and-imports
    pulumi: *user
    steps:
      - apply: { target: aws_iam_group.g }
      - assert: { state: aws_iam_user.u, exists: false }
      - plan: { save: rest, expect: { actions: { aws_iam_user.u: create, aws_iam_group.g: none } } }
      - apply: { plan: rest }
      - import: { address: aws_iam_user.u, id: "{{ output.id }}", afresh: true }
      - plan: { expect: empty }

  - name: drift-is-seen-only-by-a-refresh
    pulumi: *user
    steps:
      - apply
      - cloud: { call: "iam:DeleteGroup", params: { GroupName: "{{ prefix }}" } }
      - plan: { refresh: false, expect: empty }
      - plan: { expect: { actions: { aws_iam_group.g: create } } }

  - name: a-replacement-comes-first-unless-its-name-is-fixed
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      path = pulumi.Config().require("path")
      policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "*", "Resource": "*"}]}
      aws.iam.Policy("fixed", name=prefix, path=path, policy=policy)
      aws.iam.Policy("free", path=path, policy=policy)
    steps:
      - apply: { vars: { path: /a/ } }
      - plan: { vars: { path: /b/ }, expect: { actions: { aws_iam_policy.fixed: replace, aws_iam_policy.free: replace } } }
      - apply: { faults: [{ call: "iam:CreatePolicy", where: { PolicyName: "free-*" }, do: deny, times: all }] }
      - assert: { calls: "iam:DeletePolicy", where: { PolicyArn: "*/free-*" }, equals: 0 }
      - apply

  - name: a-create-that-fails-halfway-is-kept
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      aws.cloudwatch.LogGroup("it", name=prefix, retention_in_days=1)
    steps:
      - apply: { faults: [{ call: "logs:PutRetentionPolicy", do: deny }], expect: { error: AccessDenied } }
      - assert: { state: aws_cloudwatch_log_group.it.id, equals: "{{ prefix }}" }
      - apply
      - assert: { calls: "logs:CreateLogGroup", equals: 1 }

  - name: a-killed-provider-loses-its-object
    pulumi: *user
    steps:
      - apply: { target: aws_iam_user.u, faults: [{ call: "iam:CreateUser", do: kill, who: provider }], expect: failure }
    known: [{ kind: orphan, resource: aws_iam_user.u }]

  - name: a-setup-in-another-language-and-two-stacks
    setup: |
      resource "aws_iam_group" "g" { name = var.prefix }
      output "group" { value = aws_iam_group.g.name }
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      user = aws.iam.User("u", name=f"{prefix}-{pulumi.get_stack()}")
      aws.iam.UserGroupMembership("m", user=user.name, groups=[pulumi.Config().require("group")])
    steps:
      - parallel: { branches: [apply: { stack: a }, apply: { stack: b }] }
      - assert: { cloud: "iam:GetGroup", params: { GroupName: "{{ prefix }}" }, path: length(Users), equals: 2 }

  - name: another-type-is-refused
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      aws.iam.AccountAlias("it", account_alias=prefix)
    steps: [apply: { expect: { error: "adapter does not serve aws:iam/accountAlias" } }]

  - name: a-function-is-refused
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      aws.get_caller_identity()
    steps: [apply: { expect: { error: serves only resources } }]
