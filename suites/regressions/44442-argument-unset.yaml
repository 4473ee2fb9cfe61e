# Fails with --provider aws=6.14.1, and passes with 6.15.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/44442
  terraform: { dir: programs/bucket-lifecycle }

cases:
  - name: argument-unset
    <<: *report
    about: The schema marks the argument as computed, so its old value is sent again after it is unset.
    steps:
      - apply
      - apply:
          edit:
            resource: aws_s3_bucket_lifecycle_configuration.data
            remove: rule.0.noncurrent_version_expiration.0.newer_noncurrent_versions
            set: { rule.0.noncurrent_version_expiration.0.noncurrent_days: 60 }
      - assert: &resent
          calls: "s3:PutBucketLifecycleConfiguration"
          where: { LifecycleConfiguration.Rules.NoncurrentVersionExpiration.NewerNoncurrentVersions: 3 }
          scope: step
          equals: 0

  - name: control
    <<: *report
    about: A new value takes the place of the old one.
    steps:
      - apply
      - apply:
          edit:
            resource: aws_s3_bucket_lifecycle_configuration.data
            set: { rule.0.noncurrent_version_expiration.0.newer_noncurrent_versions: 4 }
      - assert: *resent
