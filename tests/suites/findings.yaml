# Each kind of finding from the real engine and provider, beside a control in which it must not show.
# `orphan` and `lost-update` show in suites/regressions/live.yaml.
x-programs:
  - &user |
    resource "aws_iam_user" "u" {
      name = var.prefix
      tags = { team = "a" }
    }
  - &policies |
    resource "aws_iam_user" "u" {
      name = var.prefix
    }
    resource "aws_iam_user_policy" "p" {
      count = 2
      user  = aws_iam_user.u.name
      name  = var.names[count.index]
      policy = jsonencode({
        Version   = "2012-10-17"
        Statement = { Effect = "Allow", Action = "s3:GetObject", Resource = "*" }
      })
    }
  - &request |
    data "http" "call" {
      url             = "https://iam.amazonaws.com/"
      method          = "POST"
      request_headers = { Content-Type = "application/x-www-form-urlencoded" }
      request_body    = "Version=2010-05-08&Action=${var.action}&UserName=${var.user}"
    }
x-steps:
  - &retag { cloud: { call: iam:TagUser, params: { UserName: "{{ prefix }}", Tags: [{ Key: team, Value: b }] } } }
  - &delete { cloud: { call: iam:DeleteUser, params: { UserName: "{{ prefix }}" } } }

cases:
  - name: no-orphan-with-a-token
    terraform: |
      resource "aws_vpc" "main" {
        cidr_block = "10.0.0.0/16"
      }
      resource "aws_route_table" "t" {
        vpc_id = aws_vpc.main.id
      }
    steps:
      - apply: { faults: [{ call: ec2:CreateRouteTable, do: drop-response }], expect: success }
      - assert: { calls: ec2:CreateRouteTable, equals: 2 }

  - name: alias
    terraform: *policies
    vars: { names: [same, same] }
    known: [alias]
  - name: no-alias
    terraform: *policies
    vars: { names: [one, other] }

  - name: ghost
    terraform: *user
    steps: [apply, *delete, refresh: { faults: [{ call: iam:GetUser, do: stale }] }]
    known: [ghost]
  - name: no-ghost
    terraform: *user
    steps: [apply, *delete, refresh]

  - name: mismatch
    terraform: *user
    steps: [apply, refresh: { faults: [{ call: iam:GetUser, do: edit, set: { User.Path: /other/ } }] }]
    known: [mismatch]
  - name: no-mismatch-and-no-missed-drift
    terraform: *user
    steps: [apply, *retag, refresh]
  - name: missed-drift
    terraform: |
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { team = "a" }
        lifecycle { ignore_changes = all }
      }
    steps: [apply, *retag]
    known: [missed-drift]

  - name: no-lost-update-when-planned-again
    terraform: |
      resource "aws_ssm_parameter" "plain" {
        name  = var.prefix
        type  = "String"
        value = var.revision
      }
    steps:
      - apply: { vars: { revision: 1 } }
      - apply: { vars: { revision: 2 }, faults: [{ call: ssm:PutParameter, do: deny }], expect: failure }

  - name: unstable-plan
    terraform: |
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { at = uuid() }
      }
    known: [unstable-plan]

  - name: stuck
    terraform: |
      resource "aws_dynamodb_table" "t" {
        name                        = var.prefix
        billing_mode                = "PAY_PER_REQUEST"
        hash_key                    = "id"
        deletion_protection_enabled = true
        attribute {
          name = "id"
          type = "S"
        }
      }
    known: [stuck]

  - name: leak
    terraform: *user
    steps: [apply, destroy: { faults: [{ call: iam:DeleteUser, do: error, code: NoSuchEntity }] }]
    known: [leak]
  - name: no-leak
    terraform: *user
    steps: [apply, destroy: { faults: [{ call: iam:DeleteUser, do: drop-response }] }]

  - name: no-hang
    terraform: *user
    steps:
      - apply: { faults: [{ call: iam:CreateUser, do: delay, by: 1s }], expect: success }

  - name: crash
    terraform: *user
    steps:
      - apply: { faults: [{ call: iam:CreateUser, do: edit, remove: User }], expect: { error: nil pointer } }
    known: [crash]
  - name: no-crash-when-killed
    terraform: *user
    steps:
      - apply: { faults: [{ call: iam:CreateUser, do: kill, who: provider, when: before }], expect: failure }

  - name: write-on-read
    terraform: *request
    steps: [plan: { vars: { action: CreateAccountAlias&AccountAlias=name, user: u } }]
    settle: false
    known: [write-on-read]
  - name: no-write-on-read
    terraform: *request
    steps: [plan: { vars: { action: GetUser, user: u } }, assert: { calls: iam:GetUser, equals: 1 }]
    settle: false

  - name: expectations
    terraform: *user
    steps:
      - apply: { expect: failure }
      - plan: { expect: changes }
      - assert: { state: aws_iam_user.u.tags.team, equals: b }
    known: [{ kind: expectation, count: 3 }]
