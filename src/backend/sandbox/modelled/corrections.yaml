# What the API models do not say. A key is `service:NAME` and may hold globs. The first row that matches counts.
# A kind is written in the singular.

# Operations that moto has and gets wrong, and why. They are served from the model.
not_emulated:
  "appmesh:*": gives its objects no sound ARN
  "datapipeline:*": keeps a deleted pipeline
  "dms:*ReplicationSubnetGroup*": gives every group the same made-up subnet
  "emr-serverless:*": refuses an engine that is written in lower case
  "directconnect:*": gives an ARN for an id
  "fsx:*": has few of the calls, and leaves most members out
  "glue:*DevEndpoint*": fills in settings that exclude each other
  "kafka:*": has no update, and gives the word "string" for values
  "kinesisanalyticsv2:*": has few of the calls, and leaves most members out
  "kinesisanalytics:*": takes the calls for those of the second version
  "redshift:DescribeClusterParameters": gives the defaults, whatever was set
  "s3:*IntelligentTieringConfiguration*": takes the calls for those on the bucket itself
  "s3:*AnalyticsConfiguration*": takes the calls for those on the bucket itself
  "s3:*MetricsConfiguration*": takes the calls for those on the bucket itself

# Operations whose names mislead, as a verb and a kind.
meanings:
  "elasticache:DescribeCacheParameters": read CacheParameterGroup
  "kafka:DescribeClusterV2": read Cluster
  "kafka:CreateClusterV2": create Cluster
  "lex-models:GetBotVersions": read Bot
  "lex-models:GetIntentVersions": read Intent
  "lex-models:GetSlotTypeVersions": read SlotType
  "redshift:DescribeClusterParameters": read ClusterParameterGroup
  "servicecatalog:DescribeProductAsAdmin": read Product

# How an operation says that its object does not exist, as `Code: message`.
not_found:
  "athena:GetDatabase": "MetadataException: The database was not found"
  "athena:GetWorkGroup": "InvalidRequestException: WorkGroup is not found"
  "emr:*SessionMapping": "InvalidRequestException: Studio session mapping does not exist"
  "emr:*Studio": "InvalidRequestException: Studio does not exist"
  "guardduty:*Detector": "BadRequestException: The request is rejected because the input detectorId is not owned by the current account."
  "imagebuilder:*": "ResourceNotFoundException: The resource does not exist"
  "kafka:*Configuration": "BadRequestException: Configuration ARN does not exist"
  "license-manager:*LicenseConfiguration": "InvalidParameterValueException: Invalid license configuration ARN"
  "lightsail:GetDistributions": "InvalidInputException: Requested resource not found"
  "redshift-serverless:GetUsageLimit": "ValidationException: The usage limit does not exist"
  "sagemaker:DescribeApp": "ValidationException: RecordNotFound"
  "sagemaker:DescribeDevice": "ValidationException: No device with name exists"
  "sagemaker:DescribeDeviceFleet": "ValidationException: No devicefleet with name exists"
  "sagemaker:DescribeSpace": "ValidationException: RecordNotFound"
  "sagemaker:DescribeWorkforce": "ValidationException: No workforce was found"
  "sagemaker:DescribeWorkteam": "ValidationException: The work team does not exist"
  "sagemaker:*ModelPackageGroup*": "ValidationException: Cannot find Model Package Group, which does not exist"
  "xray:GetGroup": "InvalidRequestException: Group not found"

# The last part of the ARNs of a kind. A placeholder may also be the name of a member, in lower case and singular.
arns:
  "codeartifact:repository": "repository/{parent}/{name}"
  "devicefarm:project": "project:{id}"
  "devicefarm:*": "{kind}:{parent}/{id}"
  "gamelift:gameservergroup": "gameservergroup/{name}"
  "imagebuilder:component": "component/{lower}/{semanticversion}/1"
  "imagebuilder:*recipe": "{kind}/{lower}/{semanticversion}"
  "imagebuilder:*": "{kind}/{lower}"
  "networkmanager:connection": "connection/{parent}/{id}"
  "resource-explorer-2:view": "view/{name}/{id}"

# The value of `Shape.Member` where no call has set it.
values:
  "apigatewayv2:DomainNameConfiguration.DomainNameStatus": AVAILABLE
  "apprunner:AutoScalingConfiguration.Status": active
  "codebuild:Project.projectVisibility": PRIVATE
  "codestar-connections:*Host*.Status": AVAILABLE
  "ec2:TargetCapacitySpecification.OnDemandTargetCapacity": 0
  "ec2:TargetCapacitySpecification.SpotTargetCapacity": 0
  "elasticache:CacheCluster.EngineVersion": "7.1.0"
  "imagebuilder:InfrastructureConfiguration.terminateInstanceOnFailure": true
  "lex-models:*.checksum": "00000000-0000-4000-8000-000000000000"
  "lightsail:ContainerService.privateRegistryAccess": { ecrImagePullerRole: { isActive: false } }
  "lightsail:Instance.hardware": { cpuCount: 2, ramSizeInGb: 0.5 }
  "lightsail:Instance.networking": { ports: [] }
  "lightsail:*.location": { availabilityZone: all }
  "lightsail:LoadBalancer.healthCheckPath": /
  "lightsail:LoadBalancer.ipAddressType": dualstack
  "pinpoint:ApplicationSettingsResource.CampaignHook": {}
  "pinpoint:ApplicationSettingsResource.Limits": {}
  "pinpoint:ApplicationSettingsResource.QuietTime": {}
  "rds:DBInstance.BackupTarget": region
  "rds:DBInstance.DBSubnetGroup": { DBSubnetGroupName: default }
  "rds:Endpoint.HostedZoneId": Z1PVIF0B656C1W
  "rds:Parameter.Source": user
  "redshift:Cluster.AvailabilityZoneRelocationStatus": disabled
  "redshift:Cluster.ClusterAvailabilityStatus": Available
  "redshift:Cluster.MultiAZ": Disabled
  "s3:HeadObjectOutput.ServerSideEncryption": AES256
  "servicecatalog:TagOptionDetail.Active": true
  "ssm-incidents:RegionInfo.sseKmsKeyId": DefaultKey
  "ssm:GetPatchBaselineResult.ApprovalRules": { PatchRules: [] }
  "ssm:GetPatchBaselineResult.GlobalFilters": { PatchFilters: [] }
  "transfer:DescribedServer.HostKeyFingerprint": "SHA256:sandbox"
  "transfer:DescribedServer.ProtocolDetails": { PassiveIp: AUTO, SetStatOption: DEFAULT, TlsSessionResumptionMode: ENFORCED }
  "transfer:DescribedServer.Protocols": [SFTP]
  "transfer:DescribedServer.S3StorageOptions": { DirectoryListingOptimization: DISABLED }

# The right value of `Shape.Member` where no call has set it, and moto makes a wrong one up. A null is no value.
made_up:
  "athena:WorkGroupConfiguration.PublishCloudWatchMetricsEnabled": true
  "cloudfront:ViewerCertificate.SSLSupportMethod": null
  "ec2:FleetData.TerminateInstancesWithExpiration": false
  "ec2:FleetData.ValidFrom": null
  "rds:DBCluster.KmsKeyId": null
  "rds:DBCluster.LatestRestorableTime": null
  "rds:DBCluster.StorageType": null
  "rds:DBInstance.LatestRestorableTime": null
  "redshift:Cluster.PreferredMaintenanceWindow": "mon:03:00-mon:03:30"

# The request's name for `Kind.Member`, where an answer calls it something else.
names:
  "ec2:CapacityReservation.TotalInstanceCount": InstanceCount
  "elasticache:CacheParameterGroup.Parameter": ParameterNameValues
  "imagebuilder:*.Version": semanticVersion
  "ssm-incidents:ReplicationSet.RegionMap": regions
  "ram:ResourceShareAssociation.AssociatedEntity": principals

# The objects that AWS makes along with another, as the calls that would create them. Each call also takes the parameters
# of the same name from the other object's create, and `{id}` is that object's id.
comes_with:
  "connect:CreateInstance":
    CreateHoursOfOperation: [{ InstanceId: "{id}", Name: Basic Hours, TimeZone: America/New_York }]
    CreateQueue: [{ InstanceId: "{id}", Name: BasicQueue }]
    CreateRoutingProfile: [{ InstanceId: "{id}", Name: Basic Routing Profile }]
    CreateSecurityProfile:
      - { InstanceId: "{id}", SecurityProfileName: Admin }
      - { InstanceId: "{id}", SecurityProfileName: Agent }
      - { InstanceId: "{id}", SecurityProfileName: CallCenterManager }
      - { InstanceId: "{id}", SecurityProfileName: QualityAnalyst }
  "elasticache:CreateReplicationGroup":
    CreateCacheCluster: [{ CacheClusterId: "{id}-001" }]
