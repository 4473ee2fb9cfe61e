resource "aws_config_configuration_recorder" "it" {
  role_arn = "arn:aws:iam::123456789012:role/config"
  recording_group {
    all_supported = false
    exclusion_by_resource_types {
      resource_types = ["AWS::S3::Bucket"]
    }
    recording_strategy {
      use_only = "EXCLUSION_BY_RESOURCE_TYPES"
    }
  }
}
