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

  - name: any-type-or-function-is-served-by-its-name
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      trust = aws.iam.get_policy_document(statements=[{
          "actions": ["sts:AssumeRole"],
          "principals": [{"type": "Service", "identifiers": ["lambda.amazonaws.com"]}],
      }])
      role = aws.iam.Role("it", assume_role_policy=trust.json)
      code = pulumi.AssetArchive({"a.py": pulumi.StringAsset(f"revision = {pulumi.Config().require('revision')}")})
      function = aws.lambda_.Function("it", role=role.arn, runtime="python3.12", handler="a.run", code=code)
      aws.lambda_.Permission("it", function=function.name, action="lambda:InvokeFunction", principal="s3.amazonaws.com")
      aws.ecr.Repository("UpperCase")
      aws.ec2.InternetGateway("it")
      aws.sfn.StateMachine("it", role_arn=role.arn, definition='{"StartAt": "a", "States": {"a": {"Type": "Succeed"}}}')
      pulumi.export("account", aws.get_caller_identity().account_id)
    steps:
      - apply: { vars: { revision: 1 } }
      - assert: { state: aws_internet_gateway.it.id, matches: "^igw-" }
      - assert: { state: aws_lambda_function.it.function_name, matches: "^it-[0-9a-f]{7}$" }
      - assert: { output: account, matches: "^[0-9]{12}$" }
      - plan: { vars: { revision: 2 }, expect: { actions: { aws_lambda_function.it: update } } }
    settle: false

  - name: a-state-machine-that-starts-nowhere-is-refused
    pulumi: |
      import pulumi_aws as aws

      role = "arn:aws:iam::123456789012:role/it"
      aws.sfn.StateMachine("it", role_arn=role, definition='{"StartAt": "b", "States": {"a": {"Type": "Succeed"}}}')
    steps: [apply: { expect: { error: names no state } }]
    settle: false

  - name: a-type-that-the-build-lacks-is-refused
    pulumi: |
      import pulumi
      import pulumi_aws

      pulumi.CustomResource("aws:iam/none:None", "it")
    steps: [apply: { expect: { error: "this build of the provider has no aws_iam_none" } }]
    settle: false

  - name: components-explicit-providers-and-an-import-with-dependents
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      west = aws.Provider("west", region="eu-west-1", profile="of-the-user")
      team = pulumi.ComponentResource("acme:index:Team", "team")
      topic = aws.sns.Topic("t", name=prefix, opts=pulumi.ResourceOptions(parent=team, provider=west))
      aws.iam.Group("g", name=topic.name, opts=pulumi.ResourceOptions(parent=topic))
      pulumi.export("arn", topic.arn)
    steps:
      - apply
      - assert: { state: "urn:pulumi:dev::theirs::acme:index:Team$aws:sns/topic:Topic::t", path: arn, matches: eu-west-1 }
      - import: { address: module.acme_team.aws_sns_topic.t, id: "{{ output.arn }}", afresh: true }
      - assert: { calls: "sns:GetTopicAttributes", scope: step, at_least: 1 }
      - plan: { expect: empty }
    settle: false

  - name: a-failure-stops-the-rest-unless-the-step-continues
    parallelism: 1
    pulumi: &chain |
      import pulumi
      import pulumi_aws as aws

      prefix = pulumi.Config().require("prefix")
      aws.iam.Group("other", name=prefix)
      user = aws.iam.User("u", name=prefix)
      aws.iam.AccessKey("k", user=user.name)
    steps:
      - apply: &denied { faults: [{ call: "iam:CreateGroup", do: deny }], expect: failure }
      - assert: { state: aws_iam_access_key.k, exists: false }
      - apply: { <<: *denied, continue_on_error: true }
      - assert: { state: aws_iam_access_key.k, exists: true }
      - destroy: { target: aws_iam_user.u, expect: failure }
      - destroy: { target: "aws:iam/user:User::u", target_dependents: true }
      - assert: { state: aws_iam_access_key.k, exists: false }
    settle: false

  - name: a-protected-resource-goes-once-it-is-unprotected
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      aws.iam.Group("g", opts=pulumi.ResourceOptions(protect=True))
    steps:
      - apply
      - state: { delete: aws_iam_group.g, expect: { error: protected } }
      - state: { unprotect: aws_iam_group.g }
      - destroy
