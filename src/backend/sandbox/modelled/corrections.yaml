# What the API models do not say. A key is `service:NAME` and may hold globs. The first row that matches counts.
# A kind is written in the singular.

# Operations that moto has and gets wrong, and why. They are served from the model.
not_emulated:
  "appmesh:*": gives its objects no sound ARN
  "datapipeline:*": keeps a deleted pipeline
  "emr-serverless:*": refuses an engine that is written in lower case
  "kinesisanalytics:*": takes the calls for those of the second version
  "redshift:DescribeClusterParameters": gives the defaults, whatever was set
  "s3:*IntelligentTieringConfiguration*": takes the calls for those on the bucket itself
  "s3:*AnalyticsConfiguration*": takes the calls for those on the bucket itself
  "s3:*MetricsConfiguration*": takes the calls for those on the bucket itself

# Operations whose names mislead, as a verb and a kind.
meanings:
  "redshift:DescribeClusterParameters": read ClusterParameterGroup

# How an operation says that its object does not exist, as `Code: message`.
not_found:
  "imagebuilder:*": "ResourceNotFoundException: The resource does not exist"
  "kafka:*Configuration": "BadRequestException: Configuration ARN does not exist"
  "sagemaker:*ModelPackageGroup*": "ValidationException: Cannot find Model Package Group, which does not exist"

# The last part of the ARNs of a kind.
arns:
  "codeartifact:repository": "repository/{parent}/{name}"
  "devicefarm:project": "project:{id}"
  "devicefarm:*": "{kind}:{parent}/{id}"
  "imagebuilder:*": "{kind}/{lower}"
  "resource-explorer-2:view": "view/{name}/{id}"

# The value of `Shape.Member` where no call has set it.
values:
  "apigatewayv2:DomainNameConfiguration.DomainNameStatus": AVAILABLE
  "apprunner:AutoScalingConfiguration.Status": active
  "codestar-connections:*Host*.Status": AVAILABLE
  "imagebuilder:InfrastructureConfiguration.terminateInstanceOnFailure": true
  "lightsail:ContainerService.privateRegistryAccess": { ecrImagePullerRole: { isActive: false } }
  "lightsail:*.location": { availabilityZone: all }
  "lightsail:LoadBalancer.healthCheckPath": /
  "lightsail:LoadBalancer.ipAddressType": dualstack
  "pinpoint:ApplicationSettingsResource.CampaignHook": {}
  "pinpoint:ApplicationSettingsResource.Limits": {}
  "pinpoint:ApplicationSettingsResource.QuietTime": {}
  "rds:Parameter.Source": user
  "redshift:Cluster.AvailabilityZoneRelocationStatus": disabled
  "redshift:Cluster.ClusterAvailabilityStatus": Available
  "redshift:Cluster.MultiAZ": Disabled
  "ssm:GetPatchBaselineResult.ApprovalRules": { PatchRules: [] }
  "ssm:GetPatchBaselineResult.GlobalFilters": { PatchFilters: [] }

# The request's name for `Kind.Member`, where an answer calls it something else.
names:
  "ram:ResourceShareAssociation.AssociatedEntity": principals

# The answers to reads of what AWS itself provides.
answers:
  "directconnect:DescribeLocations": { locations: [{ locationCode: EqDC2 }, { locationCode: EqSe2 }, { locationCode: EqSV5 }] }
