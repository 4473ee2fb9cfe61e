# The suite format and the engine driver, under both engines. Every case here must pass.
catalog:
  log group:
    created: { call: logs:CreateLogGroup, key: { name: request.logGroupName } }
    read: { call: logs:DescribeLogGroups, params: { logGroupNamePrefix: "{{ name }}" }, at: "logGroups[0]" }
    delete: { call: logs:DeleteLogGroup, params: { logGroupName: "{{ name }}" } }
    resources: { aws_cloudwatch_log_group: { key: { name: name } } }

x-both: &both { engines: [terraform, opentofu] }
x-user: &user |
  variable "team" { default = "a" }
  resource "aws_iam_user" "u" {
    name = "${var.prefix}-${var.stack}"
    tags = { team = var.team }
  }
  output "name" { value = aws_iam_user.u.name }

cases:
  - name: variables-and-programs-last
    <<: *both
    terraform: *user
    steps:
      - apply
      - plan: { vars: { team: b }, expect: { actions: { aws_iam_user.u: update } } }
      - apply
      - assert: { state: aws_iam_user.u.tags.team, equals: b }
      - apply: { terraform: 'resource "aws_iam_group" "g" { name = var.prefix }' }
      - assert: { cloud: iam:GetUser, params: { UserName: "{{ prefix }}-main" }, exists: false }
      - plan: { expect: empty }

  - name: import
    <<: *both
    terraform: *user
    steps:
      - cloud: { call: iam:CreateUser, params: { UserName: "{{ prefix }}-main" } }
      - import: { address: aws_iam_user.u, id: "{{ prefix }}-main" }
      - apply
      - assert: { calls: iam:CreateUser, equals: 0 }

  - name: upgrade
    <<: *both
    providers: { aws: 5.45.0 }
    terraform: 'resource "aws_cloudwatch_log_group" "g" { name = var.prefix }'
    steps:
      - apply
      - refresh: { providers: { aws: candidate } }
      # Only version 6 has this attribute.
      - assert: { state: aws_cloudwatch_log_group.g.region, equals: "{{ region }}" }

  - name: a-suite-extends-the-catalog
    terraform: 'resource "aws_cloudwatch_log_group" "g" { name = var.prefix }'
    steps:
      - apply: { faults: [{ call: logs:CreateLogGroup, do: kill }] }
      - recover
    known: [{ kind: orphan, resource: aws_cloudwatch_log_group.g }]

  - name: stacks-have-their-own-state
    terraform: *user
    steps:
      - apply: { stack: one }
      - apply: { stack: two }
      - destroy: { stack: one }
      - assert: { output: name, stack: two, matches: "-two$" }
      - assert: { cloud: iam:ListUsers, path: "length(Users)", equals: 1 }

  - name: setup-outputs-and-other-providers
    <<: *both
    setup: *user
    terraform: |
      resource "random_id" "suffix" { byte_length = 4 }
      resource "aws_iam_group" "g" { name = random_id.suffix.hex }
      resource "aws_iam_user_group_membership" "m" {
        user   = var.name
        groups = [aws_iam_group.g.name]
      }
    steps:
      - apply
      - assert: { calls: iam:AddUserToGroup, where: { UserName: "{{ output.name }}" }, equals: 1 }

  - name: a-pasted-program-stays-in-the-sandbox
    <<: *both
    providers: { aws: 6.46.0 }
    terraform: { dir: programs/pasted }
    steps:
      - apply
      - assert: { state: aws_vpc.main.arn, matches: "^arn:aws:ec2:eu-west-1:{{ account }}:" }

  - name: an-invalid-update-is-not-stuck
    terraform: *user
    steps:
      - apply
      - apply: { terraform: 'resource "aws_iam_user" "u" { nmae = "x" }', expect: { error: Unsupported argument } }

  - name: every-iam-type-agrees-with-the-cloud
    terraform: |
      locals {
        policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = ["s3:GetObject"], Resource = "*" }] })
      }
      resource "aws_iam_role" "r" {
        name        = var.prefix
        description = "100% checked"
        tags        = { a = "b" }
        assume_role_policy = jsonencode({
          Version   = "2012-10-17"
          Statement = { Effect = "Allow", Action = "sts:AssumeRole", Principal = { AWS = "111111111111" } }
        })
        inline_policy {
          name   = "own"
          policy = local.policy
        }
      }
      resource "aws_iam_user" "u" { name = var.prefix }
      resource "aws_iam_group" "g" { name = var.prefix }
      resource "aws_iam_access_key" "k" { user = aws_iam_user.u.name }
      resource "aws_iam_policy" "p" {
        name   = var.prefix
        policy = local.policy
      }
      resource "aws_iam_group_policy" "g" {
        group  = aws_iam_group.g.name
        policy = local.policy
      }
      resource "aws_iam_policy_attachment" "all" {
        name       = var.prefix
        policy_arn = aws_iam_policy.p.arn
        users      = [aws_iam_user.u.name]
        groups     = [aws_iam_group.g.name]
      }
      resource "aws_iam_role_policy_attachment" "aws_managed" {
        role       = aws_iam_role.r.name
        policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
      }

  - name: providers-share-the-programs-folder
    <<: *both
    terraform: |
      resource "local_file" "page" {
        filename = "page.txt"
        content  = "hello"
      }
      resource "aws_s3_bucket" "b" { bucket = var.prefix }
      resource "aws_s3_object" "page" {
        bucket = aws_s3_bucket.b.id
        key    = "a page"
        source = local_file.page.filename
      }
    steps:
      - apply
      - assert: { cloud: s3:GetObject, params: { Bucket: "{{ prefix }}", Key: a page }, path: ContentLength, equals: 5 }

  - name: only-a-resource-and-what-it-depends-on
    engines: [terraform]
    only: [aws_iam_user_policy.reader]
    terraform: |
      resource "aws_iam_user" "reader" { name = var.prefix }
      resource "aws_iam_user_policy" "reader" {
        user   = aws_iam_user.reader.name
        policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }] })
      }
      resource "aws_iam_group" "left_out" { name = var.prefix }
    steps:
      - apply
      - assert: { state: aws_iam_group.left_out, exists: false }
