# The object types that the checks can see. docs/catalog.md describes the format.

x-run-tag:
  - &tags { Tags: &list [{ Key: stackquake-run, Value: "{{ run }}" }] }
  - &map { stackquake-run: "{{ run }}" }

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
  cloudformation:
    type: AWS::IAM::Role
    identifier: RoleName
    read: { call: iam:GetRole, params: &role { RoleName: "{{ name }}" }, at: Role }
    list: { call: iam:ListRoles, at: "Roles[].RoleName" }
    properties:
      RoleName: { param: RoleName, at: RoleName, generated: true }
      Path: { param: Path, at: Path }
      Arn: { at: Arn }
      RoleId: { at: RoleId }
      AssumeRolePolicyDocument:
        type: object
        required: true
        param: AssumeRolePolicyDocument
        at: AssumeRolePolicyDocument
        update: { call: iam:UpdateAssumeRolePolicy, params: { <<: *role, PolicyDocument: "{{ value }}" } }
      Description:
        param: Description
        at: Description
        update: { call: iam:UpdateRole, params: { <<: *role, Description: "{{ value }}" } }
        remove: { call: iam:UpdateRole, params: { <<: *role, Description: "" } }
      MaxSessionDuration:
        type: integer
        param: MaxSessionDuration
        at: MaxSessionDuration
        update: { call: iam:UpdateRole, params: { <<: *role, MaxSessionDuration: "{{ value }}" } }
        remove: { call: iam:UpdateRole, params: { <<: *role, MaxSessionDuration: 3600 } }
      ManagedPolicyArns:
        type: array
        read: { call: iam:ListAttachedRolePolicies, params: *role, at: "AttachedPolicies[].PolicyArn" }
        add: { call: iam:AttachRolePolicy, params: &attachment { <<: *role, PolicyArn: "{{ value }}" } }
        remove: { call: iam:DetachRolePolicy, params: *attachment }
      Tags:
        type: array
        param: Tags
        at: Tags
        add: { call: iam:TagRole, params: { <<: *role, Tags: ["{{ value }}"] } }
        remove: { call: iam:UntagRole, params: { <<: *role, TagKeys: ["{{ value.Key }}"] } }
  contents:
    - list: { call: iam:ListRolePolicies, params: *role, at: "PolicyNames" }
      delete: { call: iam:DeleteRolePolicy, params: { <<: *role, PolicyName: "{{ value }}" } }
    - list: { call: iam:ListAttachedRolePolicies, params: *role, at: "AttachedPolicies[].PolicyArn" }
      delete: { call: iam:DetachRolePolicy, params: { <<: *role, PolicyArn: "{{ value }}" } }
  tagging:
    add: *tags
    list: { call: iam:ListRoles, at: "Roles[].RoleName" }

IAM user:
  global: true
  created:
    - { call: iam:CreateUser, key: { name: request.UserName } }
    - { call: iam:UpdateUser, key: { name: request.NewUserName } }
  read: iam-user
  delete: { call: iam:DeleteUser, params: { UserName: "{{ name }}" } }
  values: { path: Path, permissions_boundary: PermissionsBoundary, tags_all: Tags }
  resources: { aws_iam_user: { key: { name: id } } }
  cloudformation:
    type: AWS::IAM::User
    identifier: UserName
    read: { call: iam:GetUser, params: &user { UserName: "{{ name }}" }, at: User }
    list: { call: iam:ListUsers, at: "Users[].UserName" }
    properties:
      UserName: { param: UserName, at: UserName, generated: true }
      Path: { param: Path, at: Path, update: { call: iam:UpdateUser, params: { <<: *user, NewPath: "{{ value }}" } } }
      Arn: { at: Arn }
      Tags:
        type: array
        param: Tags
        at: Tags
        add: { call: iam:TagUser, params: { <<: *user, Tags: ["{{ value }}"] } }
        remove: { call: iam:UntagUser, params: { <<: *user, TagKeys: ["{{ value.Key }}"] } }
  contents:
    - list: { call: iam:ListUserPolicies, params: *user, at: "PolicyNames" }
      delete: { call: iam:DeleteUserPolicy, params: { <<: *user, PolicyName: "{{ value }}" } }
    - list: { call: iam:ListAttachedUserPolicies, params: *user, at: "AttachedPolicies[].PolicyArn" }
      delete: { call: iam:DetachUserPolicy, params: { <<: *user, PolicyArn: "{{ value }}" } }
    - list: { call: iam:ListAccessKeys, params: *user, at: "AccessKeyMetadata[].AccessKeyId" }
      delete: { call: iam:DeleteAccessKey, params: { <<: *user, AccessKeyId: "{{ value }}" } }
    - list: { call: iam:ListGroupsForUser, params: *user, at: "Groups[].GroupName" }
      delete: { call: iam:RemoveUserFromGroup, params: { <<: *user, GroupName: "{{ value }}" } }
    - list: { call: iam:GetLoginProfile, params: *user, at: "[LoginProfile]" }
      delete: { call: iam:DeleteLoginProfile, params: *user }
  tagging:
    add: *tags
    list: { call: iam:ListUsers, at: "Users[].UserName" }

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
  created:
    call: iam:CreatePolicy
    key: { arn: answer.Policy.Arn }
    foreseen: { arn: "join('', ['arn:', partition, ':iam::', account, ':policy', request.Path || '/', request.PolicyName])" }
  read: iam-policy
  delete: { call: iam:DeletePolicy, params: { PolicyArn: "{{ arn }}" } }
  values: { path: Path, description: Description, policy: Document, tags_all: Tags }
  resources: { aws_iam_policy: { key: { arn: id } } }
  contents:
    - list: { call: iam:ListPolicyVersions, params: &policy { PolicyArn: "{{ arn }}" }, at: "Versions[?!IsDefaultVersion].VersionId" }
      delete: { call: iam:DeletePolicyVersion, params: { <<: *policy, VersionId: "{{ value }}" } }
  tagging:
    add: *tags
    list: { call: iam:ListPolicies, params: { Scope: Local }, at: "Policies[].Arn" }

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
  cloudformation:
    type: AWS::IAM::InstanceProfile
    identifier: InstanceProfileName
    read: { call: iam:GetInstanceProfile, params: &profile { InstanceProfileName: "{{ name }}" }, at: InstanceProfile }
    list: { call: iam:ListInstanceProfiles, at: "InstanceProfiles[].InstanceProfileName" }
    properties:
      InstanceProfileName: { param: InstanceProfileName, at: InstanceProfileName, generated: true }
      Path: { param: Path, at: Path }
      Arn: { at: Arn }
      Roles:
        type: array
        required: true
        at: Roles[].RoleName
        add: { call: iam:AddRoleToInstanceProfile, params: &membership { <<: *profile, RoleName: "{{ value }}" } }
        remove: { call: iam:RemoveRoleFromInstanceProfile, params: *membership }
  contents:
    - list: { call: iam:GetInstanceProfile, params: *profile, at: "InstanceProfile.Roles[].RoleName" }
      delete: { call: iam:RemoveRoleFromInstanceProfile, params: { <<: *profile, RoleName: "{{ value }}" } }
  tagging:
    add: *tags
    list: { call: iam:ListInstanceProfiles, at: "InstanceProfiles[].InstanceProfileName" }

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
  companions:
    - call: ec2:DescribeSecurityGroups
      params: &in-vpc { Filters: [{ Name: vpc-id, Values: ["{{ id }}"] }] }
      at: "SecurityGroups[?GroupName == 'default'].GroupId"
    - call: ec2:DescribeRouteTables
      params: *in-vpc
      at: "RouteTables[?Associations[?Main]].[RouteTableId, Associations[?Main].RouteTableAssociationId]"
    - { call: ec2:DescribeNetworkAcls, params: *in-vpc, at: "NetworkAcls[?IsDefault].NetworkAclId" }
    - { call: ec2:DescribeVpcs, params: { VpcIds: ["{{ id }}"] }, at: "Vpcs[].Ipv6CidrBlockAssociationSet[].AssociationId" }
  cloudformation:
    type: AWS::EC2::VPC
    identifier: VpcId
    list: { call: ec2:DescribeVpcs, at: "Vpcs[].VpcId" }
    properties:
      VpcId: { at: VpcId }
      CidrBlock: { param: CidrBlock, at: CidrBlock }
      InstanceTenancy: { param: InstanceTenancy, at: InstanceTenancy }
      Tags:
        type: array
        at: Tags
        add: { call: ec2:CreateTags, params: &ec2-tag { Resources: ["{{ id }}"], Tags: ["{{ value }}"] } }
        remove: { call: ec2:DeleteTags, params: *ec2-tag }
  tagging:
    add: { TagSpecifications: [{ ResourceType: vpc, Tags: *list }] }
    list: { call: ec2:DescribeVpcs, at: "Vpcs[].VpcId" }

subnet:
  created: { call: ec2:CreateSubnet, key: { id: answer.Subnet.SubnetId } }
  read:
    call: ec2:DescribeSubnets
    params: { SubnetIds: ["{{ id }}"] }
    at: Subnets[0]
    missing: InvalidSubnetID.NotFound
  delete: { call: ec2:DeleteSubnet, params: { SubnetId: "{{ id }}" } }
  values:
    vpc_id: VpcId
    cidr_block: CidrBlock
    map_public_ip_on_launch: MapPublicIpOnLaunch
    tags_all: Tags
  resources: { aws_subnet: { key: { id: id } } }
  companions:
    - call: ec2:DescribeNetworkAcls
      params: { Filters: [{ Name: association.subnet-id, Values: ["{{ id }}"] }] }
      at: "NetworkAcls[].Associations[] | [?SubnetId == '{{ id }}'].NetworkAclAssociationId"
    - { call: ec2:DescribeSubnets, params: { SubnetIds: ["{{ id }}"] }, at: "Subnets[].Ipv6CidrBlockAssociationSet[].AssociationId" }
  tagging:
    add: { TagSpecifications: [{ ResourceType: subnet, Tags: *list }] }
    list: { call: ec2:DescribeSubnets, at: "Subnets[].SubnetId" }

security group:
  named: true
  created: { call: ec2:CreateSecurityGroup, key: { id: answer.GroupId } }
  read:
    call: ec2:DescribeSecurityGroups
    params: { GroupIds: ["{{ id }}"] }
    at: SecurityGroups[0]
    missing: InvalidGroup.NotFound
  delete: { call: ec2:DeleteSecurityGroup, params: { GroupId: "{{ id }}" } }
  values: { name: GroupName, description: Description, vpc_id: VpcId, tags_all: Tags }
  resources: { aws_security_group: { key: { id: id } } }
  companions:
    - call: ec2:DescribeSecurityGroupRules
      params: { Filters: [{ Name: group-id, Values: ["{{ id }}"] }] }
      at: "SecurityGroupRules[?GroupId == '{{ id }}'].SecurityGroupRuleId"
  tagging:
    add: { TagSpecifications: [{ ResourceType: security-group, Tags: *list }] }
    list: { call: ec2:DescribeSecurityGroups, at: "SecurityGroups[].GroupId" }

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
  tagging:
    add: { TagSpecifications: [{ ResourceType: route-table, Tags: *list }] }
    list: { call: ec2:DescribeRouteTables, at: "RouteTables[].RouteTableId" }

REST API:
  created:
    - { call: apigateway:CreateRestApi, key: { id: answer.id } }
    - { call: apigateway:ImportRestApi, key: { id: answer.id } }
  read: { call: apigateway:GetRestApi, params: { restApiId: "{{ id }}" }, missing: NotFoundException }
  delete: { call: apigateway:DeleteRestApi, params: { restApiId: "{{ id }}" } }
  values: { name: name, description: description, tags_all: tags }
  resources: { aws_api_gateway_rest_api: { key: { id: id } } }
  tagging:
    add: { tags: *map }
    list: { call: apigateway:GetRestApis, at: "items[].id" }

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
  tagging:
    add: { Tags: *map }
    list: { call: apigatewayv2:GetApis, at: "Items[].ApiId" }

HTTP API authorizer:
  created: { call: apigatewayv2:CreateAuthorizer, key: { api: request.ApiId, id: answer.AuthorizerId } }
  read:
    call: apigatewayv2:GetAuthorizer
    params: &v2-authorizer { ApiId: "{{ api }}", AuthorizerId: "{{ id }}" }
    missing: NotFoundException
  delete: { call: apigatewayv2:DeleteAuthorizer, params: *v2-authorizer }
  values: { name: Name, authorizer_type: AuthorizerType, authorizer_uri: AuthorizerUri }
  resources: { aws_apigatewayv2_authorizer: { key: { api: api_id, id: id } } }

API mapping:
  named: true
  created: { call: apigatewayv2:CreateApiMapping, key: { domain: request.DomainName, id: answer.ApiMappingId } }
  read:
    call: apigatewayv2:GetApiMapping
    params: &mapping { DomainName: "{{ domain }}", ApiMappingId: "{{ id }}" }
    missing: NotFoundException
  delete: { call: apigatewayv2:DeleteApiMapping, params: *mapping }
  values: { api_mapping_key: ApiMappingKey, stage: Stage }
  resources: { aws_apigatewayv2_api_mapping: { key: { domain: domain_name, id: id } } }

S3 bucket:
  global: true
  created: { call: s3:CreateBucket, key: { name: request.Bucket } }
  read: { call: s3:GetBucketLocation, params: &bucket { Bucket: "{{ name }}" }, missing: NoSuchBucket }
  delete: { call: s3:DeleteBucket, params: *bucket }
  resources: { aws_s3_bucket: { key: { name: id } } }
  contents:
    - list: { call: s3:ListObjectVersions, params: *bucket, at: "[Versions, DeleteMarkers][]" }
      delete: { call: s3:DeleteObject, params: { <<: *bucket, Key: "{{ value.Key }}", VersionId: "{{ value.VersionId }}" } }
  tagging:
    add: { CreateBucketConfiguration: *tags }
    list: { call: s3:ListBuckets, at: "Buckets[].Name" }
    read: { call: s3:GetBucketTagging, params: *bucket }
    set: { call: s3:PutBucketTagging, params: { <<: *bucket, Tagging: { TagSet: *list } } }

SQS queue:
  lag: 60s
  named: true
  created:
    call: sqs:CreateQueue
    key: { url: answer.QueueUrl }
    foreseen: { url: "join('', ['https://sqs.', region, '.amazonaws.com/', account, '/', request.QueueName])" }
  read:
    call: sqs:GetQueueAttributes
    params: { QueueUrl: "{{ url }}", AttributeNames: [All] }
    at: Attributes
  delete: { call: sqs:DeleteQueue, params: { QueueUrl: "{{ url }}" } }
  values:
    delay_seconds: DelaySeconds
    message_retention_seconds: MessageRetentionPeriod
    visibility_timeout_seconds: VisibilityTimeout
  resources: { aws_sqs_queue: { key: { url: id } } }
  tagging:
    add: { tags: *map }
    list: { call: sqs:ListQueues, at: "QueueUrls" }
    read: { call: sqs:ListQueueTags, params: { QueueUrl: "{{ url }}" } }

SNS topic:
  named: true
  created:
    call: sns:CreateTopic
    key: { arn: answer.TopicArn }
    foreseen: { arn: "join(':', ['arn', partition, 'sns', region, account, request.Name])" }
  read: { call: sns:GetTopicAttributes, params: &topic { TopicArn: "{{ arn }}" }, at: Attributes }
  delete: { call: sns:DeleteTopic, params: *topic }
  values: { display_name: DisplayName, kms_master_key_id: KmsMasterKeyId }
  resources: { aws_sns_topic: { key: { arn: id } } }
  tagging:
    add: *tags
    list: { call: sns:ListTopics, at: "Topics[].TopicArn" }
    read: { call: sns:ListTagsForResource, params: { ResourceArn: "{{ arn }}" } }

DynamoDB table:
  created: { call: dynamodb:CreateTable, key: { name: request.TableName } }
  read:
    call: dynamodb:DescribeTable
    params: &table { TableName: "{{ name }}" }
    at: "[Table][?TableStatus != 'DELETING'] | [0]"
  delete: { call: dynamodb:DeleteTable, params: *table }
  values: { hash_key: "KeySchema[?KeyType == 'HASH'].AttributeName | [0]" }
  resources: { aws_dynamodb_table: { key: { name: id } } }

# A key or a secret that is waiting to be deleted counts as gone.
KMS key:
  created: { call: kms:CreateKey, key: { id: answer.KeyMetadata.KeyId } }
  read:
    call: kms:DescribeKey
    params: { KeyId: "{{ id }}" }
    at: "[KeyMetadata][?KeyState != 'PendingDeletion'] | [0]"
  delete: { call: kms:ScheduleKeyDeletion, params: { KeyId: "{{ id }}", PendingWindowInDays: 7 } }
  values: { description: Description, is_enabled: Enabled, key_usage: KeyUsage }
  resources: { aws_kms_key: { key: { id: id } } }
  tagging:
    add: { Tags: [{ TagKey: stackquake-run, TagValue: "{{ run }}" }] }
    list: { call: kms:ListKeys, at: "Keys[].KeyId" }
    read: { call: kms:ListResourceTags, params: { KeyId: "{{ id }}" } }

secret:
  named: true
  created:
    call: secretsmanager:CreateSecret
    key: { arn: answer.ARN }
    foreseen: { arn: request.Name }
  read:
    call: secretsmanager:DescribeSecret
    params: &secret { SecretId: "{{ arn }}" }
    at: "[@][?!DeletedDate] | [0]"
  delete: { call: secretsmanager:DeleteSecret, params: { <<: *secret, ForceDeleteWithoutRecovery: true } }
  values: { description: Description, tags_all: Tags }
  resources: { aws_secretsmanager_secret: { key: { arn: id } } }
  cloudformation:
    type: AWS::SecretsManager::Secret
    identifier: Id
    list: { call: secretsmanager:ListSecrets, at: "SecretList[].ARN" }
    properties:
      Id: { at: ARN }
      Name: { param: Name, at: Name, generated: true }
      Description:
        param: Description
        at: Description
        update: { call: secretsmanager:UpdateSecret, params: { <<: *secret, Description: "{{ value }}" } }
      SecretString:
        param: SecretString
        update: { call: secretsmanager:PutSecretValue, params: { <<: *secret, SecretString: "{{ value }}" } }
  tagging:
    add: *tags
    list: { call: secretsmanager:ListSecrets, at: "SecretList[].ARN" }

SSM parameter:
  created: { call: ssm:PutParameter, key: { name: request.Name } }
  read:
    call: ssm:GetParameter
    params: { Name: "{{ name }}", WithDecryption: false }
    at: Parameter
    missing: ParameterNotFound
  delete: { call: ssm:DeleteParameter, params: { Name: "{{ name }}" } }
  values: { type: Type, version: Version }
  resources: { aws_ssm_parameter: { key: { name: name } } }

log group:
  created: { call: logs:CreateLogGroup, key: { name: request.logGroupName } }
  read:
    call: logs:DescribeLogGroups
    params: { logGroupNamePrefix: "{{ name }}" }
    at: "logGroups[?logGroupName == '{{ name }}'] | [0]"
  delete: { call: logs:DeleteLogGroup, params: &group { logGroupName: "{{ name }}" } }
  values: { retention_in_days: "retentionInDays || `0`", kms_key_id: kmsKeyId }
  resources: { aws_cloudwatch_log_group: { key: { name: name } } }
  cloudformation:
    type: AWS::Logs::LogGroup
    identifier: LogGroupName
    list: { call: logs:DescribeLogGroups, at: "logGroups[].logGroupName" }
    properties:
      LogGroupName: { param: logGroupName, at: logGroupName, generated: true }
      Arn: { at: arn }
      RetentionInDays:
        type: integer
        at: retentionInDays
        update: { call: logs:PutRetentionPolicy, params: { <<: *group, retentionInDays: "{{ value }}" } }
        remove: { call: logs:DeleteRetentionPolicy, params: *group }
  tagging:
    add: { tags: *map }
    list: { call: logs:DescribeLogGroups, at: "logGroups[].logGroupName" }
    read: { call: logs:ListTagsLogGroup, params: *group }

CloudFormation stack:
  named: true
  created:
    call: cloudformation:CreateStack
    key: { id: answer.StackId }
    foreseen: { id: request.StackName }
  read:
    call: cloudformation:DescribeStacks
    params: &stack { StackName: "{{ id }}" }
    at: "Stacks[?StackStatus != 'DELETE_COMPLETE'] | [0]"
    missing: ValidationError
  delete: { call: cloudformation:DeleteStack, params: *stack }
  resources: { aws_cloudformation_stack: { key: { id: id } } }
  tagging:
    add: *tags
    list: { call: cloudformation:DescribeStacks, at: "Stacks[].StackId" }

infrastructure configuration:
  named: true
  created:
    call: imagebuilder:CreateInfrastructureConfiguration
    key: { arn: answer.infrastructureConfigurationArn }
  read:
    call: imagebuilder:GetInfrastructureConfiguration
    params: &infrastructure { infrastructureConfigurationArn: "{{ arn }}" }
    at: infrastructureConfiguration
  delete: { call: imagebuilder:DeleteInfrastructureConfiguration, params: *infrastructure }
  values: { description: description, instance_profile_name: instanceProfileName, tags_all: tags }
  resources: { aws_imagebuilder_infrastructure_configuration: { key: { arn: id } } }
  cloudformation:
    type: AWS::ImageBuilder::InfrastructureConfiguration
    identifier: Arn
    list: { call: imagebuilder:ListInfrastructureConfigurations, at: "infrastructureConfigurationSummaryList[].arn" }
    properties:
      Arn: { at: arn }
      Name: { param: name, at: name, required: true }
      InstanceProfileName: { param: instanceProfileName, at: instanceProfileName, required: true }
      Description: { param: description, at: description }
      InstanceTypes: { type: array, param: instanceTypes, at: instanceTypes }
      KeyPair: { param: keyPair, at: keyPair }
      SecurityGroupIds: { type: array, param: securityGroupIds, at: securityGroupIds }
      SnsTopicArn: { param: snsTopicArn, at: snsTopicArn }
      SubnetId: { param: subnetId, at: subnetId }
      TerminateInstanceOnFailure: { type: boolean, param: terminateInstanceOnFailure, at: terminateInstanceOnFailure }
      Tags: { type: object, param: tags, at: tags }
  tagging:
    add: { tags: *map }
    list: { call: imagebuilder:ListInfrastructureConfigurations, at: "infrastructureConfigurationSummaryList[].arn" }

# A record goes with its zone, and has no delete of its own. Route 53 writes the `*` of a name as `\052`.
DNS record:
  global: true
  created:
    call: route53:ChangeResourceRecordSets
    key:
      zone: "split(request.HostedZoneId, '/')[-1]"
      name: >-
        request.ChangeBatch.Changes[?Action != 'DELETE'] | [0].ResourceRecordSet
        | join('*', split(join('.', split(Name, '.')[?@]), `"\\052"`))
      set: "request.ChangeBatch.Changes[?Action != 'DELETE'] | [0].join(' ', [ResourceRecordSet.Type, ResourceRecordSet.SetIdentifier][?@])"
  read:
    call: route53:ListResourceRecordSets
    params: { HostedZoneId: "{{ zone }}", StartRecordName: "{{ name }}" }
    at: >-
      ResourceRecordSets[?join('*', split(Name, `"\\052"`)) == '{{ name }}.'
      && join(' ', [Type, SetIdentifier][?@]) == '{{ set }}'] | [0]
  # An alias has no TTL, which state holds as 0.
  values: { ttl: "TTL || `0`" }
  resources:
    aws_route53_record:
      key: { zone: "split(zone_id, '/')[-1]", name: fqdn, set: "join(' ', [type, set_identifier][?@])" }
