# The IAM actions of calls that do not simply need the action of their own name. A test holds each action here to the
# list of actions that cfn-lint has.

# Services whose prefix in IAM is not the name that their calls are signed for.
prefixes:
  cloudcontrol: cloudformation
  cloudwatch: cloudwatch
  iot-data: iot
  iot-jobs-data: iotjobsdata
  iotsecuretunneling: iot
  mturk: mechanicalturk
  partnercentral-*: partnercentral
  resourcegroupstaggingapi: tag

# A key is a glob over `service:Operation`, and the first that matches counts. An action with no prefix has the service's,
# and `~` keeps the operation's own name.
calls:
  accessanalyzer:GetFindingV2: GetFinding
  accessanalyzer:ListFindingsV2: ListFindings
  apigatewaymanagementapi:*: ManageConnections
  apigatewayv2:PutRoutingRule: UpdateRoutingRule
  bedrock-runtime:Converse: InvokeModel
  bedrock-runtime:ConverseStream: InvokeModelWithResponseStream
  budgets:*BudgetAction*: ~
  budgets:Describe*: ViewBudget
  budgets:*Budget: ModifyBudget
  budgets:*Notification: ModifyBudget
  budgets:*Subscriber: ModifyBudget
  cloudfront:CreateDistributionWithTags: CreateDistribution
  cloudsearchdomain:UploadDocuments: document
  detective:ListOrganizationAdminAccounts: ListOrganizationAdminAccount
  dms:DescribeDataProviders: ListDataProviders
  dms:DescribeInstanceProfiles: ListInstanceProfiles
  dms:DescribeMigrationProjects: ListMigrationProjects
  dms:ModifyConversionConfiguration: UpdateConversionConfiguration
  dms:ModifyDataProvider: UpdateDataProvider
  dms:ModifyInstanceProfile: UpdateInstanceProfile
  dms:ModifyMigrationProject: UpdateMigrationProject
  dynamodb:*Execute*: [PartiQLSelect, PartiQLInsert, PartiQLUpdate, PartiQLDelete]
  dynamodb:TransactGetItems: GetItem
  dynamodb:TransactWriteItems: [ConditionCheckItem, PutItem, UpdateItem, DeleteItem]
  ecr:ListImageReferrers: BatchGetImage
  keyspaces:Create*: Create
  keyspaces:Delete*: Drop
  keyspaces:Get*: Select
  keyspaces:List*: Select
  keyspaces:RestoreTable: [Restore, Select]
  keyspaces:Update*: Alter
  kms:ReEncrypt: [ReEncryptFrom, ReEncryptTo]
  lambda:GetLayerVersionByArn: GetLayerVersion
  lambda:Invoke: InvokeFunction
  lambda:InvokeWithResponseStream: InvokeFunction
  mediaconnect:ListTagsForGlobalResource: ListTagsForResource
  mediaconnect:TagGlobalResource: TagResource
  mediaconnect:UntagGlobalResource: UntagResource
  quicksight:DescribeAnalysisDefinition: DescribeAnalysis
  quicksight:DescribeDashboardDefinition: DescribeDashboard
  quicksight:DescribeTemplateDefinition: DescribeTemplate
  redshift-data:GetStatementResultV2: GetStatementResult
  resource-explorer-2:ListResources: Search
  sns:PublishBatch: Publish
  sqs:ChangeMessageVisibilityBatch: ChangeMessageVisibility
  sqs:DeleteMessageBatch: DeleteMessage
  sqs:SendMessageBatch: SendMessage
  timestream-query:Query: Select
  verifiedpermissions:BatchGetPolicy: GetPolicy
  verifiedpermissions:BatchIsAuthorized: IsAuthorized
  verifiedpermissions:BatchIsAuthorizedWithToken: IsAuthorizedWithToken
  vpc-lattice:BatchUpdateRule: UpdateRule

  # S3's objects.
  s3:CompleteMultipartUpload: PutObject
  s3:CopyObject: [GetObject, PutObject]
  s3:CreateMultipartUpload: PutObject
  s3:DeleteObject: [DeleteObject, DeleteObjectVersion]
  s3:DeleteObjects: [DeleteObject, DeleteObjectVersion]
  s3:HeadObject: GetObject
  s3:ListMultipartUploads: ListBucketMultipartUploads
  s3:ListObjects: ListBucket
  s3:ListObjectsV2: ListBucket
  s3:ListObjectVersions: ListBucketVersions
  s3:ListParts: ListMultipartUploadParts
  s3:SelectObjectContent: GetObject
  s3:UploadPart: PutObject
  s3:UploadPartCopy: [GetObject, PutObject]
  s3:WriteGetObjectResponse: s3-object-lambda:WriteGetObjectResponse

  # S3's buckets. The action that gets a setting also lists it, and the one that puts it also deletes it.
  s3:CreateSession: s3express:CreateSession
  s3:HeadBucket: ListBucket
  s3:ListBuckets: ListAllMyBuckets
  s3:ListDirectoryBuckets: s3express:ListAllMyDirectoryBuckets
  s3:CreateBucketMetadataConfiguration: CreateBucketMetadataTableConfiguration
  s3:DeleteBucketMetadataConfiguration: DeleteBucketMetadataTableConfiguration
  s3:GetBucketMetadataConfiguration: GetBucketMetadataTableConfiguration
  s3:DeleteBucketCors: PutBucketCORS
  s3:DeleteBucketOwnershipControls: PutBucketOwnershipControls
  s3:DeleteBucketTagging: PutBucketTagging
  s3:GetBucketAccelerateConfiguration: GetAccelerateConfiguration
  s3:PutBucketAccelerateConfiguration: PutAccelerateConfiguration
  s3:*BucketAnalyticsConfigurations: GetAnalyticsConfiguration
  s3:GetBucketAnalyticsConfiguration: GetAnalyticsConfiguration
  s3:*BucketAnalyticsConfiguration: PutAnalyticsConfiguration
  s3:GetBucketEncryption: GetEncryptionConfiguration
  s3:*BucketEncryption: PutEncryptionConfiguration
  s3:*BucketIntelligentTieringConfigurations: GetIntelligentTieringConfiguration
  s3:GetBucketIntelligentTieringConfiguration: GetIntelligentTieringConfiguration
  s3:*BucketIntelligentTieringConfiguration: PutIntelligentTieringConfiguration
  s3:*BucketInventoryConfigurations: GetInventoryConfiguration
  s3:GetBucketInventoryConfiguration: GetInventoryConfiguration
  s3:*BucketInventoryConfiguration: PutInventoryConfiguration
  s3:GetBucketLifecycle*: GetLifecycleConfiguration
  s3:*BucketLifecycle*: PutLifecycleConfiguration
  s3:*BucketMetricsConfigurations: GetMetricsConfiguration
  s3:GetBucketMetricsConfiguration: GetMetricsConfiguration
  s3:*BucketMetricsConfiguration: PutMetricsConfiguration
  s3:GetBucketNotificationConfiguration: GetBucketNotification
  s3:PutBucketNotificationConfiguration: PutBucketNotification
  s3:GetBucketReplication: GetReplicationConfiguration
  s3:*BucketReplication: PutReplicationConfiguration
  s3:GetObjectLockConfiguration: GetBucketObjectLockConfiguration
  s3:PutObjectLockConfiguration: PutBucketObjectLockConfiguration
  s3:GetPublicAccessBlock: GetBucketPublicAccessBlock
  s3:*PublicAccessBlock: PutBucketPublicAccessBlock

  s3control:GetPublicAccessBlock: GetAccountPublicAccessBlock
  s3control:DeletePublicAccessBlock: PutAccountPublicAccessBlock
  s3control:PutPublicAccessBlock: PutAccountPublicAccessBlock
  s3control:DeleteAccessPointScope: s3express:DeleteAccessPointScope
  s3control:GetAccessPointScope: s3express:GetAccessPointScope
  s3control:PutAccessPointScope: s3express:PutAccessPointScope
  s3control:ListAccessPointsForDirectoryBuckets: s3express:ListAccessPointsForDirectoryBuckets

  # The buckets of S3 Control are on Outposts.
  s3control:CreateBucket: s3-outposts:CreateBucket
  s3control:DeleteBucket: s3-outposts:DeleteBucket
  s3control:GetBucket: s3-outposts:GetBucket
  s3control:GetBucketPolicy: s3-outposts:GetBucketPolicy
  s3control:PutBucketPolicy: s3-outposts:PutBucketPolicy
  s3control:DeleteBucketPolicy: s3-outposts:DeleteBucketPolicy
  s3control:GetBucketTagging: s3-outposts:GetBucketTagging
  s3control:*BucketTagging: s3-outposts:PutBucketTagging
  s3control:GetBucketLifecycleConfiguration: s3-outposts:GetLifecycleConfiguration
  s3control:*BucketLifecycleConfiguration: s3-outposts:PutLifecycleConfiguration
  s3control:GetBucketReplication: s3-outposts:GetReplicationConfiguration
  s3control:*BucketReplication: s3-outposts:PutReplicationConfiguration
  s3control:GetBucketVersioning: s3-outposts:GetBucketVersioning
  s3control:PutBucketVersioning: s3-outposts:PutBucketVersioning
  s3control:ListRegionalBuckets: s3-outposts:ListRegionalBuckets

# The further actions that a call needs if it has a parameter of this name, at any depth.
parameters:
  cloudformation:*Stack: { Tags: TagResource }
  s3:CreateBucket: { Tags: TagResource, ACL: PutBucketAcl, ObjectOwnership: PutBucketOwnershipControls }
  s3:CopyObject: &object { Tagging: PutObjectTagging, ACL: PutObjectAcl }
  s3:CreateMultipartUpload: *object
  s3:PutObject: *object
  s3:GetObject: { VersionId: GetObjectVersion }
  s3:HeadObject: { VersionId: GetObjectVersion }
  s3:GetObjectAcl: { VersionId: GetObjectVersionAcl }
  s3:PutObjectAcl: { VersionId: PutObjectVersionAcl }
  s3:GetObjectTagging: { VersionId: GetObjectVersionTagging }
  s3:PutObjectTagging: { VersionId: PutObjectVersionTagging }
  s3:DeleteObjectTagging: { VersionId: DeleteObjectVersionTagging }
  servicecatalog:Create*: { Tags: TagResource }
