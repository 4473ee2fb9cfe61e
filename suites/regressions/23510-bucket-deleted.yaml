# Fails with --provider aws=4.11.0, and passes with 4.14.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/23510
  terraform: { dir: programs/versioned-bucket }

cases:
  - name: bucket-deleted
    <<: *report
    about: Once the bucket is gone, its versioning cannot be read, and no plan can be made.
    steps:
      - apply
      - cloud: { call: "s3:DeleteBucket", params: { Bucket: "{{ prefix }}" } }

  - name: control
    <<: *report
    about: With the bucket left alone, it settles.
