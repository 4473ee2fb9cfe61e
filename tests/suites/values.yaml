# Wrong values that only ties can show, and the edits that make a value unknown or move a resource.
x-group: &group |
  resource "aws_security_group" "it" {
    name = var.prefix
    ingress {
      from_port   = 22
      to_port     = 22
      protocol    = "tcp"
      cidr_blocks = ["10.1.0.0/16"]
    }
  }

cases:
  - name: a-rule-that-state-has-lost
    about: The port is open in the cloud, and state has no rule.
    terraform: *group
    steps:
      - apply
      - refresh:
          faults: [{ call: "ec2:DescribeSecurityGroups", do: edit, remove: [SecurityGroups.0.IpPermissions], times: all }]
    known: [{ kind: mismatch, resource: aws_security_group.it }]

  - name: control-a-member-that-no-argument-follows
    terraform: *group
    steps:
      - apply
      - refresh:
          faults: [{ call: "ec2:DescribeSecurityGroups", do: edit, set: { SecurityGroups.0.OwnerId: "111111111111" }, times: all }]

  - name: an-unknown-value-keeps-its-meaning-and-a-move-keeps-the-object
    terraform: *group
    steps:
      - apply: { edit: { resource: aws_security_group.it, unknown: { ingress.0.cidr_blocks: list-items } } }
      - apply: { edit: { resource: aws_security_group.it, move_to: aws_security_group.moved } }
      - assert: { state: aws_security_group.moved, attribute: ingress.0.cidr_blocks.0, equals: 10.1.0.0/16 }
      - assert: { calls: "ec2:CreateSecurityGroup", equals: 1 }
