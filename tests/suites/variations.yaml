# The keys that explore's variations are written with. Each assertion shows that a key did what it says.
x-role: &role |
  resource "aws_iam_role" "it" {
    name = var.prefix
    tags = { a = "1", b = "2" }
    assume_role_policy = jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Action = ["sts:AssumeRole"], Principal = { Service = "ec2.amazonaws.com" } }]
    })
    inline_policy {
      name   = "own"
      policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Deny", Action = "*", Resource = "*" }] })
    }
  }

cases:
  - name: edits-last-and-add-up
    terraform: *role
    engines: [terraform, opentofu]
    steps:
      - apply: { edit: { resource: aws_iam_role.it, set: { description: '"${var.prefix}"' } } }
      - apply: { edit: { resource: aws_iam_role.it, remove: tags, set: { inline_policy.0.name: '"new"' } }, compare: true }
      - assert: { state: aws_iam_role.it.description, equals: "{{ prefix }}" }
      - assert: { cloud: "iam:ListRolePolicies", params: { RoleName: "{{ prefix }}" }, path: PolicyNames, equals: [new] }
      - assert: { calls: "iam:UntagRole", equals: 1 }

  - name: a-change-that-no-read-shows-is-applied-afresh
    terraform: *role
    steps:
      - apply
      - apply: { edit: { resource: aws_iam_role.it, set: { force_detach_policies: true } }, compare: true }
      - assert: { calls: "iam:CreateRole", equals: 2 }

  - name: a-clean-refusal-ends-the-steps
    terraform: *role
    steps:
      - apply: { edit: { resource: aws_iam_role.it, set: { max_session_duration: 1 } }, expect: clean }
      - assert: { state: aws_iam_role.it, exists: true }

  - name: answers-that-mean-the-same
    terraform: *role
    steps:
      - apply
      - plan:
          faults:
            - { call: "iam:GetRole", do: reorder, at: Role.Tags }
            - { call: "iam:GetRolePolicy", do: respell, at: PolicyDocument }
            - { call: "iam:ListRolePolicies", do: page }
          expect: stable
      - assert: { calls: "iam:GetRolePolicy", scope: step, equals: 1 }

  - name: import-by-identity
    terraform: *role
    steps:
      - apply
      - import: { address: aws_iam_role.it, identity: { name: "{{ prefix }}" }, afresh: true }
      - assert: { state: aws_iam_role.it.tags.b, equals: 2 }
      - plan: { expect: stable }

  - name: a-refused-import-leaves-the-state-as-it-was
    terraform: *role
    steps:
      - apply
      - import: { address: aws_iam_role.it, id: no-such-role, afresh: true, expect: clean }
