# VPCs and what lies in them, held to the lifecycle contract.
format: 1
providers: { aws: 6.46.0 }

x-vpc: &vpc |
  resource "aws_vpc" "owner" { cidr_block = "10.0.0.0/16" }
  output "vpc" { value = aws_vpc.owner.id }

cases:
  - name: vpc
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_vpc" "it" {
        cidr_block = "10.0.0.0/16"
        tags       = { revision = var.revision }
      }
      output "id" { value = aws_vpc.it.id }
    with:
      resource: aws_vpc.it
      create: "ec2:CreateVpc"
      read: "ec2:DescribeVpcs"
      delete: "ec2:DeleteVpc"
      delete_params: { VpcId: "{{ output.id }}" }
    known:
      lost-answer: orphan # The call takes no token, so the retry makes a second object.

  - name: subnet
    contract: lifecycle.contract.yaml
    setup: *vpc
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_subnet" "it" {
        vpc_id     = var.vpc
        cidr_block = "10.0.1.0/24"
        tags       = { revision = var.revision }
      }
      output "id" { value = aws_subnet.it.id }
    with:
      resource: aws_subnet.it
      create: "ec2:CreateSubnet"
      read: "ec2:DescribeSubnets"
      delete: "ec2:DeleteSubnet"
      delete_params: { SubnetId: "{{ output.id }}" }
    known:
      lost-answer: orphan # The call takes no token, and the retry conflicts with the first subnet.

  - name: security-group
    contract: lifecycle.contract.yaml
    setup: *vpc
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_security_group" "it" {
        name   = var.prefix
        vpc_id = var.vpc
        tags   = { revision = var.revision }
      }
      output "id" { value = aws_security_group.it.id }
    with:
      resource: aws_security_group.it
      create: "ec2:CreateSecurityGroup"
      read: "ec2:DescribeSecurityGroups"
      delete: "ec2:DeleteSecurityGroup"
      delete_params: { GroupId: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.
