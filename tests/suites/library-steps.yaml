# The steps that a provider's acceptance tests need: flat keys, a verified import, and an object that disappears.
x-group: &group
  terraform: |
    resource "aws_vpc" "v" { cidr_block = "10.0.0.0/16" }
    resource "aws_security_group" "g" {
      name                   = var.prefix
      vpc_id                 = aws_vpc.v.id
      revoke_rules_on_delete = true
      tags                   = { "example.test/team" = "red" }
      dynamic "ingress" {
        for_each = { tcp = 80, udp = 53 }
        content {
          protocol    = ingress.key
          from_port   = ingress.value
          to_port     = ingress.value
          cidr_blocks = [aws_vpc.v.cidr_block]
        }
      }
    }
  settle: false

cases:
  - name: flat-keys-hold
    <<: *group
    steps:
      - apply
      - assert: { state: aws_security_group.g, attribute: "ingress.#", equals: 2 }
      - assert: { state: aws_security_group.g, attribute: tags.example.test/team, equals: red }
      - assert: { state: aws_security_group.g, attribute: "ingress.*.from_port", equals: 53 }
      - assert: { state: aws_security_group.g, attribute: "ingress.*", has: { protocol: { equals: udp }, to_port: { equals: 53 } } }
      - assert: { state: aws_security_group.g, attribute: vpc_id, same_as: { state: aws_vpc.v, attribute: id } }
      - assert: { state: aws_vpc.v, attribute: cidr_block, equals: "{{ state.aws_security_group.g.ingress.0.cidr_blocks.0 }}" }
      - import: { address: aws_security_group.g, id: "{{ state.aws_security_group.g.id }}", verify: { ignore: [revoke_] } }
      - assert: { state: aws_security_group.g.revoke_rules_on_delete, equals: true }

  - name: flat-keys-fail
    <<: *group
    steps:
      - apply
      - assert: { state: aws_security_group.g, attribute: "ingress.*.from_port", equals: 22 }
      - assert: { state: aws_security_group.g, attribute: "ingress.*", has: { protocol: { equals: udp }, to_port: { equals: 80 } } }
      - assert: { state: aws_security_group.g, attribute: id, same_as: { state: aws_vpc.v, attribute: id } }
      - assert: { state: "aws_vpc.v[1]", attribute: id, exists: false }
      - import: { address: aws_security_group.g, id: "{{ state.aws_security_group.g.id }}", verify: {} }
    known: { kind: expectation, count: 5 }

  - name: only-the-named-object-disappears
    terraform: |
      resource "aws_iam_group" "g" { name = var.prefix }
      resource "aws_iam_user" "u" { name = aws_iam_group.g.name }
    steps:
      - apply
      - disappear: aws_iam_group.g
      - assert: { state: aws_iam_group.g, exists: true }
      - assert: { cloud: "iam:GetGroup", params: { GroupName: "{{ prefix }}" }, exists: false }
      - plan: { expect: { actions: { aws_iam_group.g: create, aws_iam_user.u: none } } }

  - name: import-by-the-stored-identity
    terraform: resource "aws_iam_policy" "p" { policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }] }) }
    steps:
      - apply
      - import: { address: aws_iam_policy.p, identity: stored, verify: {} }
      - assert: { calls: "iam:GetPolicy", scope: step, at_least: 1 }
