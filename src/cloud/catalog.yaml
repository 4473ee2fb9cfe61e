# The object types that the checks can see. docs/catalog.md describes the format.

IAM role:
  global: true
  created: { call: iam:CreateRole, key: { name: request.RoleName } }
  read: iam-role
  delete: { call: iam:DeleteRole, params: { RoleName: "{{ name }}" } }
  values:
    path: Path
    description: Description
    max_session_duration: MaxSessionDuration
    assume_role_policy: Document
    permissions_boundary: PermissionsBoundary
    tags_all: Tags
  resources: { aws_iam_role: { key: { name: name } } }

IAM user:
  global: true
  created:
    - { call: iam:CreateUser, key: { name: request.UserName } }
    - { call: iam:UpdateUser, key: { name: request.NewUserName } }
  read: iam-user
  delete: { call: iam:DeleteUser, params: { UserName: "{{ name }}" } }
  values: { path: Path, permissions_boundary: PermissionsBoundary, tags_all: Tags }
  resources: { aws_iam_user: { key: { name: id } } }

IAM group:
  global: true
  created:
    - { call: iam:CreateGroup, key: { name: request.GroupName } }
    - { call: iam:UpdateGroup, key: { name: request.NewGroupName } }
  read: iam-group
  delete: { call: iam:DeleteGroup, params: { GroupName: "{{ name }}" } }
  values: { path: Path }
  resources: { aws_iam_group: { key: { name: id } } }

IAM policy:
  global: true
  named: true
  created: { call: iam:CreatePolicy, key: { arn: answer.Policy.Arn } }
  read: iam-policy
  delete: { call: iam:DeletePolicy, params: { PolicyArn: "{{ arn }}" } }
  values: { path: Path, description: Description, policy: Document, tags_all: Tags }
  resources: { aws_iam_policy: { key: { arn: id } } }

IAM role policy:
  global: true
  created: { call: iam:PutRolePolicy, key: { role: request.RoleName, name: request.PolicyName } }
  read: iam-role-policy
  delete: { call: iam:DeleteRolePolicy, params: { RoleName: "{{ role }}", PolicyName: "{{ name }}" } }
  values: { policy: Document }
  resources:
    aws_iam_role_policy: { key: { role: role, name: name } }
    aws_iam_role: { key: { role: name, name: "inline_policy[].name" }, owns: false }

IAM user policy:
  global: true
  created: { call: iam:PutUserPolicy, key: { user: request.UserName, name: request.PolicyName } }
  read: iam-user-policy
  delete: { call: iam:DeleteUserPolicy, params: { UserName: "{{ user }}", PolicyName: "{{ name }}" } }
  values: { policy: Document }
  resources: { aws_iam_user_policy: { key: { user: user, name: name } } }

IAM group policy:
  global: true
  created: { call: iam:PutGroupPolicy, key: { group: request.GroupName, name: request.PolicyName } }
  read: iam-group-policy
  delete: { call: iam:DeleteGroupPolicy, params: { GroupName: "{{ group }}", PolicyName: "{{ name }}" } }
  values: { policy: Document }
  resources: { aws_iam_group_policy: { key: { group: group, name: name } } }

IAM role attachment:
  global: true
  created: { call: iam:AttachRolePolicy, key: { role: request.RoleName, arn: request.PolicyArn } }
  read: iam-role-attachment
  delete: { call: iam:DetachRolePolicy, params: { RoleName: "{{ role }}", PolicyArn: "{{ arn }}" } }
  resources:
    aws_iam_role_policy_attachment: { key: { role: role, arn: policy_arn } }
    aws_iam_role: { key: { role: name, arn: managed_policy_arns }, owns: false }
    aws_iam_policy_attachment: { key: { role: roles, arn: policy_arn }, owns: false }

IAM user attachment:
  global: true
  created: { call: iam:AttachUserPolicy, key: { user: request.UserName, arn: request.PolicyArn } }
  read: iam-user-attachment
  delete: { call: iam:DetachUserPolicy, params: { UserName: "{{ user }}", PolicyArn: "{{ arn }}" } }
  resources:
    aws_iam_user_policy_attachment: { key: { user: user, arn: policy_arn } }
    aws_iam_policy_attachment: { key: { user: users, arn: policy_arn }, owns: false }

IAM group attachment:
  global: true
  created: { call: iam:AttachGroupPolicy, key: { group: request.GroupName, arn: request.PolicyArn } }
  read: iam-group-attachment
  delete: { call: iam:DetachGroupPolicy, params: { GroupName: "{{ group }}", PolicyArn: "{{ arn }}" } }
  resources:
    aws_iam_group_policy_attachment: { key: { group: group, arn: policy_arn } }
    aws_iam_policy_attachment: { key: { group: groups, arn: policy_arn }, owns: false }

IAM group member:
  global: true
  created: { call: iam:AddUserToGroup, key: { group: request.GroupName, user: request.UserName } }
  read: iam-group-member
  delete: { call: iam:RemoveUserFromGroup, params: { GroupName: "{{ group }}", UserName: "{{ user }}" } }
  resources:
    aws_iam_user_group_membership: { key: { group: groups, user: user } }
    aws_iam_group_membership: { key: { group: group, user: users }, owns: false }

IAM instance profile:
  global: true
  created: { call: iam:CreateInstanceProfile, key: { name: request.InstanceProfileName } }
  read: iam-instance-profile
  delete: { call: iam:DeleteInstanceProfile, params: { InstanceProfileName: "{{ name }}" } }
  values: { path: Path, tags_all: Tags }
  resources: { aws_iam_instance_profile: { key: { name: id } } }

IAM instance profile role:
  global: true
  created:
    call: iam:AddRoleToInstanceProfile
    key: { profile: request.InstanceProfileName, role: request.RoleName }
  read: iam-instance-profile-role
  delete:
    call: iam:RemoveRoleFromInstanceProfile
    params: { InstanceProfileName: "{{ profile }}", RoleName: "{{ role }}" }
  resources: { aws_iam_instance_profile: { key: { profile: id, role: role } } }

IAM login profile:
  global: true
  created: { call: iam:CreateLoginProfile, key: { user: request.UserName } }
  read: iam-login-profile
  delete: { call: iam:DeleteLoginProfile, params: { UserName: "{{ user }}" } }
  values: { password_reset_required: PasswordResetRequired }
  resources: { aws_iam_user_login_profile: { key: { user: user } } }

IAM access key:
  global: true
  created:
    call: iam:CreateAccessKey
    key: { user: answer.AccessKey.UserName, id: answer.AccessKey.AccessKeyId }
  read: iam-access-key
  delete: { call: iam:DeleteAccessKey, params: { UserName: "{{ user }}", AccessKeyId: "{{ id }}" } }
  values: { status: Status }
  resources: { aws_iam_access_key: { key: { user: user, id: id } } }

VPC:
  created: { call: ec2:CreateVpc, key: { id: answer.Vpc.VpcId } }
  read:
    call: ec2:DescribeVpcs
    params: { VpcIds: ["{{ id }}"] }
    at: Vpcs[0]
    missing: InvalidVpcID.NotFound
  delete: { call: ec2:DeleteVpc, params: { VpcId: "{{ id }}" } }
  values: { cidr_block: CidrBlock, instance_tenancy: InstanceTenancy, tags_all: Tags }
  resources: { aws_vpc: { key: { id: id } } }

route table:
  created: { call: ec2:CreateRouteTable, key: { id: answer.RouteTable.RouteTableId } }
  read:
    call: ec2:DescribeRouteTables
    params: { RouteTableIds: ["{{ id }}"] }
    at: RouteTables[0]
    missing: InvalidRouteTableID.NotFound
  delete: { call: ec2:DeleteRouteTable, params: { RouteTableId: "{{ id }}" } }
  values: { vpc_id: VpcId, tags_all: Tags }
  resources: { aws_route_table: { key: { id: id } } }

REST API:
  created:
    - { call: apigateway:CreateRestApi, key: { id: answer.id } }
    - { call: apigateway:ImportRestApi, key: { id: answer.id } }
  read: { call: apigateway:GetRestApi, params: { restApiId: "{{ id }}" }, missing: NotFoundException }
  delete: { call: apigateway:DeleteRestApi, params: { restApiId: "{{ id }}" } }
  values: { name: name, description: description, tags_all: tags }
  resources: { aws_api_gateway_rest_api: { key: { id: id } } }

REST API authorizer:
  created: { call: apigateway:CreateAuthorizer, key: { api: request.restApiId, id: answer.id } }
  read:
    call: apigateway:GetAuthorizer
    params: &authorizer { restApiId: "{{ api }}", authorizerId: "{{ id }}" }
    missing: NotFoundException
  delete: { call: apigateway:DeleteAuthorizer, params: *authorizer }
  values: { name: name, type: type, authorizer_uri: authorizerUri }
  resources: { aws_api_gateway_authorizer: { key: { api: rest_api_id, id: id } } }

HTTP API:
  created: { call: apigatewayv2:CreateApi, key: { id: answer.ApiId } }
  read: { call: apigatewayv2:GetApi, params: { ApiId: "{{ id }}" }, missing: NotFoundException }
  delete: { call: apigatewayv2:DeleteApi, params: { ApiId: "{{ id }}" } }
  values: { name: Name, description: Description, protocol_type: ProtocolType, tags_all: Tags }
  resources: { aws_apigatewayv2_api: { key: { id: id } } }

HTTP API authorizer:
  created: { call: apigatewayv2:CreateAuthorizer, key: { api: request.ApiId, id: answer.AuthorizerId } }
  read:
    call: apigatewayv2:GetAuthorizer
    params: &v2-authorizer { ApiId: "{{ api }}", AuthorizerId: "{{ id }}" }
    missing: NotFoundException
  delete: { call: apigatewayv2:DeleteAuthorizer, params: *v2-authorizer }
  values: { name: Name, authorizer_type: AuthorizerType, authorizer_uri: AuthorizerUri }
  resources: { aws_apigatewayv2_authorizer: { key: { api: api_id, id: id } } }
