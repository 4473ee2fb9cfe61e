# Parallel steps, remote state, lag and Cloud Control, with what each must find.
x-both: &both { engines: [terraform, opentofu] }
x-user: &user 'resource "aws_iam_user" "u" { name = var.prefix }'
x-topic: &topic 'resource "aws_sns_topic" "t" { name = "${var.prefix}${var.suffix}" }'
x-two-users: &two-users |
  resource "aws_iam_group" "g" { name = var.prefix }
  resource "aws_iam_user" "u" { name = aws_iam_group.g.id }
x-state-write: &state-write { call: "s3:PutObject", where: { Key: "*.tfstate" } }
x-controlled: &controlled |
  resource "aws_cloudcontrolapi_resource" "logs" {
    type_name     = "AWS::Logs::LogGroup"
    desired_state = jsonencode({ LogGroupName = var.prefix, RetentionInDays = var.days })
  }
x-retention: &retention
  cloud: "logs:DescribeLogGroups"
  params: { logGroupNamePrefix: "{{ prefix }}" }
  path: logGroups[0].retentionInDays

cases:
  - name: two-stacks-take-one-topic
    terraform: *topic
    vars: { suffix: "" }
    steps:
      - parallel:
          branches: [apply: { stack: a }, apply: { stack: b }]
          faults: &barrier [{ call: "sns:CreateTopic", do: barrier }]
          expect: success
    known: [alias]

  - name: two-stacks-take-a-topic-each
    terraform: *topic
    vars: { suffix: "-{{ stack }}" }
    steps:
      - parallel:
          branches: [[apply: { stack: a }, plan: { stack: a, expect: empty }], [apply: { stack: b }]]
          faults: *barrier
          expect: success

  - name: a-kill-reaches-only-its-own-branch
    terraform: 'resource "aws_iam_user" "u" { name = "${var.prefix}-${var.stack}" }'
    steps:
      - parallel:
          branches:
            - apply: { stack: a, faults: [{ call: "iam:GetUser", do: hold, until: "sts:GetSessionToken" }], expect: success }
            - - wait: { call: "iam:CreateUser" }
              - apply: { stack: b, faults: [{ call: "iam:CreateUser", do: kill }], expect: failure }
              - cloud: { call: "sts:GetSessionToken" }
    known: [{ kind: orphan, resource: aws_iam_user.u }]

  - name: two-applies-contend-for-a-local-lock
    <<: *both
    terraform: *two-users
    steps: &contend
      - parallel:
          branches:
            - apply: { faults: [{ call: "iam:CreateUser", do: hold, until: "sts:GetSessionToken" }], expect: success }
            - - wait: { call: "iam:CreateGroup" }
              - apply: { expect: { error: Error acquiring the state lock } }
              - cloud: { call: "sts:GetSessionToken" }

  - name: two-applies-contend-for-an-s3-lock
    <<: *both
    backend: s3
    terraform: *two-users
    steps: *contend

  - name: two-applies-race-for-an-s3-lock
    <<: *both
    backend: s3
    terraform: *user
    steps:
      - parallel:
          branches: [apply, apply]
          faults: [{ call: "s3:PutObject", where: { Key: "*.tflock" }, do: barrier }]
          expect: { error: Error acquiring the state lock }
      - assert: { calls: "iam:CreateUser", equals: 1 }

  - name: a-kill-leaves-the-s3-lock-until-recover
    <<: *both
    backend: s3
    terraform: *user
    steps:
      - apply: { faults: [{ call: "iam:CreateUser", do: kill, when: before }] }
      - apply: { expect: { error: Error acquiring the state lock } }
      - recover
      - apply

  - name: a-failed-state-write-is-recovered-from-the-errored-file
    <<: *both
    backend: s3
    terraform: *user
    steps:
      - apply: { faults: [{ <<: *state-write, do: deny, times: all }], expect: { error: Failed to (save|persist) state } }
      - assert: { state: aws_iam_user.u, exists: false }
      - recover
      - plan: { expect: empty }
    known: [orphan]

  - name: a-lost-answer-to-a-state-write-loses-nothing
    <<: *both
    backend: s3
    region: eu-west-1
    terraform: *user
    steps:
      - apply: { faults: [{ <<: *state-write, do: drop-response }], expect: success }
      - apply: { terraform: 'resource "aws_iam_group" "g" { name = var.prefix }' }

  - name: a-conflict-needs-no-barrier
    terraform: |
      resource "aws_iam_user" "u" {
        count = 2
        name  = "${var.prefix}-${count.index}"
      }
    steps:
      - apply: { faults: [{ call: "iam:CreateUser", do: conflict }], expect: success }
      - assert: { calls: "iam:CreateUser", equals: 3 }

  - name: a-provider-that-waits-out-a-lag
    lag: { iam: { for: 2s, flip: true } }
    terraform: *user

  - name: a-provider-that-does-not-loses-its-role-for-good
    lag: { iam: 1h }
    providers: { aws: 3.31.0 }
    terraform: |
      resource "aws_iam_role" "r" {
        name = var.prefix
        assume_role_policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
        })
      }
    known: [orphan]

  - name: cloud-control-acts-on-real-objects
    <<: *both
    terraform: *controlled
    steps:
      - apply: { vars: { days: 1 } }
      - assert: { <<: *retention, equals: 1 }
      - apply: { vars: { days: 3 } }
      - assert: { <<: *retention, equals: 3 }
      - cloud: { call: "logs:DeleteLogGroup", params: { logGroupName: "{{ prefix }}" } }

  - name: a-request-that-fails-after-its-work-is-saved-as-tainted
    terraform: *controlled
    vars: { days: 1 }
    steps:
      - apply:
          faults: [{ call: "cloudcontrol:CreateResource", do: fail, code: NotStabilized, message: planted }]
          expect: { error: planted }
      - assert: { <<: *retention, equals: 1 }
      - plan: { expect: { actions: { aws_cloudcontrolapi_resource.logs: replace } } }

  - name: a-request-that-fails-before-its-work-makes-nothing
    terraform: *controlled
    vars: { days: 1 }
    steps:
      - apply: { faults: [{ call: "cloudcontrol:CreateResource", do: fail, when: before }], expect: failure }
      - assert: { <<: *retention, exists: false }

  - name: a-stalled-request-is-waited-for
    terraform: *controlled
    vars: { days: 1 }
    steps:
      - apply: { faults: [{ call: "cloudcontrol:CreateResource", do: stall, by: 3s }], expect: success }
      - assert: { calls: "cloudcontrol:GetResourceRequestStatus", at_least: 2 }

  - name: a-request-goes-on-after-a-kill
    terraform: *controlled
    vars: { days: 1 }
    steps:
      - apply: { faults: [{ call: "cloudcontrol:CreateResource", do: kill }] }
    known: [{ kind: orphan, resource: aws_cloudcontrolapi_resource.logs }]
