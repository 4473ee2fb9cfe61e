# Fails with --provider aws=5.17.0, and passes with 5.18.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/33531
  terraform: { dir: programs/bucket-policy }

cases:
  - name: conflict-on-delete
    <<: *report
    about: One conflict that S3 says to try again after fails the destroy.
    steps:
      - apply
      - destroy:
          faults:
            - call: "s3:DeleteBucketPolicy"
              do: error
              status: 409
              code: OperationAborted
              message: A conflicting conditional operation is currently in progress against this resource. Please try again.
          expect: success

  - name: control
    <<: *report
    about: A throttled delete is tried again.
    steps:
      - apply
      - destroy: { faults: [{ call: "s3:DeleteBucketPolicy", do: throttle }], expect: success }
