# Steps that mean the same under every engine: `replace`, edits of state, and what `expect: empty` sees.
x-group: &group
  engines: [terraform, pulumi]
  terraform: |
    resource "aws_iam_group" "g" { name = var.prefix }
  pulumi: |
    import pulumi
    import pulumi_aws as aws

    aws.iam.Group("g", name=pulumi.Config().require("prefix"))
  settle: false

cases:
  - name: a-replacement-is-forced-and-a-refresh-sees-drift
    <<: *group
    # Pulumi makes a forced replacement before its delete, so the two need different names.
    pulumi: |
      import pulumi
      import pulumi_aws as aws

      pulumi.export("name", aws.iam.Group("g").name)
    terraform: |
      resource "aws_iam_group" "g" { name = var.prefix }
      output "name" { value = aws_iam_group.g.name }
    steps:
      - apply
      - plan: { replace: aws_iam_group.g, save: again, expect: { actions: { aws_iam_group.g: replace } } }
      - apply: { plan: again }
      - assert: { calls: "iam:CreateGroup", equals: 2 }
      - refresh: { expect: empty }
      - cloud: { call: "iam:DeleteGroup", params: { GroupName: "{{ output.name }}" } }
      - refresh: { expect: changes }

  - name: a-resource-is-renamed-and-then-dropped
    <<: *group
    steps:
      - apply
      - state: { rename: aws_iam_group.g, to: h }
      - assert: { state: aws_iam_group.h.name, equals: "{{ prefix }}" }
      - state: { delete: aws_iam_group.h }
      - assert: { state: aws_iam_group.g, exists: false }
    known: orphan

  - name: a-move-and-a-changed-output-are-changes
    <<: *group
    steps:
      - apply
      - plan: { expect: empty }
      - plan:
          expect: changes
          terraform: |
            resource "aws_iam_group" "g" { name = var.prefix }
            output "new" { value = 1 }
          pulumi: |
            import pulumi
            import pulumi_aws as aws

            aws.iam.Group("g", name=pulumi.Config().require("prefix"))
            pulumi.export("new", 1)
      - plan:
          expect: changes
          terraform: |
            resource "aws_iam_group" "h" { name = var.prefix }
            moved {
              from = aws_iam_group.g
              to   = aws_iam_group.h
            }
          pulumi: |
            import pulumi
            import pulumi_aws as aws

            moved = pulumi.ResourceOptions(aliases=[pulumi.Alias(name="g")])
            aws.iam.Group("h", name=pulumi.Config().require("prefix"), opts=moved)
