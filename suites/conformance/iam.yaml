# IAM, held to the lifecycle contract.
format: 1
providers: { aws: 6.46.0 }

x-prerequisites:
  - &role |
    resource "aws_iam_role" "owner" {
      name = var.prefix
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }
  - &user 'resource "aws_iam_user" "owner" { name = var.prefix }'
  - &group 'resource "aws_iam_group" "owner" { name = var.prefix }'
  - &member |
    resource "aws_iam_user" "member" { name = var.prefix }
    resource "aws_iam_group" "owner" { name = var.prefix }

x-managed-policy: &managed arn:aws:iam::aws:policy/AWSDenyAll

cases:
  - name: role
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_role" "it" {
        name        = var.prefix
        description = "revision ${var.revision}"
        assume_role_policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
        })
      }
      output "id" { value = aws_iam_role.it.id }
    with:
      resource: aws_iam_role.it
      create: "iam:CreateRole"
      read: "iam:GetRole"
      delete: "iam:DeleteRole"
      delete_params: { RoleName: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: user
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_user" "it" {
        name = var.prefix
        tags = { revision = var.revision }
      }
      output "id" { value = aws_iam_user.it.id }
    with:
      resource: aws_iam_user.it
      create: "iam:CreateUser"
      read: "iam:GetUser"
      delete: "iam:DeleteUser"
      delete_params: { UserName: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: group
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_group" "it" {
        name = var.prefix
        path = "/revision-${var.revision}/"
      }
      output "id" { value = aws_iam_group.it.id }
    with:
      resource: aws_iam_group.it
      create: "iam:CreateGroup"
      read: "iam:GetGroup"
      delete: "iam:DeleteGroup"
      delete_params: { GroupName: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: policy
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_policy" "it" {
        name = var.prefix
        policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Deny", Action = "s3:GetObject", Resource = "arn:aws:s3:::none-${var.revision}/*" }]
        })
      }
      output "id" { value = aws_iam_policy.it.id }
    with:
      resource: aws_iam_policy.it
      create: "iam:CreatePolicy"
      read: "iam:GetPolicy"
      delete: "iam:DeletePolicy"
      delete_params: { PolicyArn: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: instance-profile
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_instance_profile" "it" {
        name = var.prefix
        tags = { revision = var.revision }
      }
      output "id" { value = aws_iam_instance_profile.it.id }
    with:
      resource: aws_iam_instance_profile.it
      create: "iam:CreateInstanceProfile"
      read: "iam:GetInstanceProfile"
      delete: "iam:DeleteInstanceProfile"
      delete_params: { InstanceProfileName: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: role-policy
    contract: lifecycle.contract.yaml
    setup: *role
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_role_policy" "it" {
        name = "inline"
        role = var.prefix
        policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Deny", Action = "s3:GetObject", Resource = "arn:aws:s3:::none-${var.revision}/*" }]
        })
      }
      output "id" { value = aws_iam_role_policy.it.id }
    with:
      resource: aws_iam_role_policy.it
      create: "iam:PutRolePolicy"
      read: "iam:GetRolePolicy"
      delete: "iam:DeleteRolePolicy"
      delete_params: { RoleName: "{{ prefix }}", PolicyName: inline }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: user-policy
    contract: lifecycle.contract.yaml
    setup: *user
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_user_policy" "it" {
        name = "inline"
        user = var.prefix
        policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Deny", Action = "s3:GetObject", Resource = "arn:aws:s3:::none-${var.revision}/*" }]
        })
      }
      output "id" { value = aws_iam_user_policy.it.id }
    with:
      resource: aws_iam_user_policy.it
      create: "iam:PutUserPolicy"
      read: "iam:GetUserPolicy"
      delete: "iam:DeleteUserPolicy"
      delete_params: { UserName: "{{ prefix }}", PolicyName: inline }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: group-policy
    contract: lifecycle.contract.yaml
    setup: *group
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_group_policy" "it" {
        name = "inline"
        group = var.prefix
        policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Deny", Action = "s3:GetObject", Resource = "arn:aws:s3:::none-${var.revision}/*" }]
        })
      }
      output "id" { value = aws_iam_group_policy.it.id }
    with:
      resource: aws_iam_group_policy.it
      create: "iam:PutGroupPolicy"
      read: "iam:GetGroupPolicy"
      delete: "iam:DeleteGroupPolicy"
      delete_params: { GroupName: "{{ prefix }}", PolicyName: inline }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: role-attachment
    contract: lifecycle.contract.yaml
    setup: *role
    terraform: |
      resource "aws_iam_role_policy_attachment" "it" {
        role       = var.prefix
        policy_arn = "arn:aws:iam::aws:policy/AWSDenyAll"
      }
      output "id" { value = "${var.prefix}/${aws_iam_role_policy_attachment.it.policy_arn}" }
    with:
      resource: aws_iam_role_policy_attachment.it
      create: "iam:AttachRolePolicy"
      read: "iam:ListAttachedRolePolicies"
      delete: "iam:DetachRolePolicy"
      delete_params: { RoleName: "{{ prefix }}", PolicyArn: *managed }
    except: { update: Every change replaces it. }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: user-attachment
    contract: lifecycle.contract.yaml
    setup: *user
    terraform: |
      resource "aws_iam_user_policy_attachment" "it" {
        user       = var.prefix
        policy_arn = "arn:aws:iam::aws:policy/AWSDenyAll"
      }
      output "id" { value = "${var.prefix}/${aws_iam_user_policy_attachment.it.policy_arn}" }
    with:
      resource: aws_iam_user_policy_attachment.it
      create: "iam:AttachUserPolicy"
      read: "iam:ListAttachedUserPolicies"
      delete: "iam:DetachUserPolicy"
      delete_params: { UserName: "{{ prefix }}", PolicyArn: *managed }
    except: { update: Every change replaces it. }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: group-attachment
    contract: lifecycle.contract.yaml
    setup: *group
    terraform: |
      resource "aws_iam_group_policy_attachment" "it" {
        group      = var.prefix
        policy_arn = "arn:aws:iam::aws:policy/AWSDenyAll"
      }
      output "id" { value = "${var.prefix}/${aws_iam_group_policy_attachment.it.policy_arn}" }
    with:
      resource: aws_iam_group_policy_attachment.it
      create: "iam:AttachGroupPolicy"
      read: "iam:ListAttachedGroupPolicies"
      delete: "iam:DetachGroupPolicy"
      delete_params: { GroupName: "{{ prefix }}", PolicyArn: *managed }
    except: { update: Every change replaces it. }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: group-member
    contract: lifecycle.contract.yaml
    setup: *member
    terraform: |
      resource "aws_iam_user_group_membership" "it" {
        user   = var.prefix
        groups = [var.prefix]
      }
      output "id" { value = "${var.prefix}/${var.prefix}" }
    with:
      resource: aws_iam_user_group_membership.it
      create: "iam:AddUserToGroup"
      read: "iam:ListGroupsForUser"
      delete: "iam:RemoveUserFromGroup"
      delete_params: { GroupName: "{{ prefix }}", UserName: "{{ prefix }}" }
    except: { update: Every change replaces it. }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: login-profile
    contract: lifecycle.contract.yaml
    setup: *user
    terraform: |
      resource "aws_iam_user_login_profile" "it" {
        user = var.prefix
      }
      output "id" { value = aws_iam_user_login_profile.it.id }
    with:
      resource: aws_iam_user_login_profile.it
      create: "iam:CreateLoginProfile"
      read: "iam:GetLoginProfile"
      delete: "iam:DeleteLoginProfile"
      delete_params: { UserName: "{{ output.id }}" }
    except: { update: Every change replaces it. }
    known:
      import: expectation # `password_length` cannot be read back, and its default forces a replacement.
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: access-key
    contract: lifecycle.contract.yaml
    setup: *user
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_iam_access_key" "it" {
        user   = var.prefix
        status = var.revision == 1 ? "Active" : "Inactive"
      }
      output "id" { value = aws_iam_access_key.it.id }
    with:
      resource: aws_iam_access_key.it
      create: "iam:CreateAccessKey"
      read: "iam:ListAccessKeys"
      delete: "iam:DeleteAccessKey"
      delete_params: { UserName: "{{ prefix }}", AccessKeyId: "{{ output.id }}" }
    except: { stale-read: The provider does not read a key after creating it. }
    known:
      lost-answer: orphan # The call takes no token, so the retry makes a second object.
