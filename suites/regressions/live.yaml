# Bugs that 6.46.0 still has, as seen on the emulator. A case fails once its bug looks fixed.
format: 1

x-programs:
  - &vpc |
    resource "aws_vpc" "main" {
      cidr_block = "10.0.0.0/16"
    }
  - &role |
    resource "aws_iam_role" "app" {
      name                = var.prefix
      managed_policy_arns = ["arn:aws:iam::aws:policy/${var.policy}"]
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }
  - &secret |
    resource "aws_ssm_parameter" "secret" {
      name             = var.prefix
      type             = "SecureString"
      value_wo         = "secret-number-${var.revision}"
      value_wo_version = var.revision
    }
  - &bucket |
    resource "aws_s3_bucket" "data" {
      bucket = var.prefix
    }

cases:
  - name: lost-vpc
    about: CreateVpc takes no token, so the retry after a lost answer makes a second VPC, and apply succeeds.
    terraform: *vpc
    steps:
      - apply: { faults: [{ call: "ec2:CreateVpc", do: drop-response }], expect: success }
    known: [{ kind: orphan, resource: aws_vpc.main }]

  - name: control-lost-request
    about: A retry of a call that never arrived is harmless.
    terraform: *vpc
    steps:
      - apply: { faults: [{ call: "ec2:CreateVpc", do: drop-request }], expect: success }

  - name: missing-managed-policy
    about: The apply must fail. The role that it made is lost.
    terraform: *role
    steps:
      - apply: { vars: { policy: NoSuchPolicy }, expect: { error: NoSuchEntity } }
    settle: false
    known: [{ kind: orphan, resource: aws_iam_role.app }]

  - name: control-managed-policy
    about: With a policy that exists, it applies.
    terraform: *role
    vars: { policy: AWSDenyAll }

  - name: refused-secret
    about: The new version is stored although its value was refused, so the cloud keeps the old secret for good.
    terraform: *secret
    vars: { revision: 1 }
    steps:
      - apply
      - apply: { vars: { revision: 2 }, faults: [{ call: "ssm:PutParameter", do: deny }], expect: failure }
      - assert: &value
          cloud: "ssm:GetParameter"
          params: { Name: "{{ prefix }}", WithDecryption: true }
          path: Parameter.Value
          equals: secret-number-1
    known: [{ kind: lost-update, resource: aws_ssm_parameter.secret }]

  - name: control-throttled-secret
    about: A refusal that passes loses nothing.
    terraform: *secret
    vars: { revision: 1 }
    steps:
      - apply
      - apply: { vars: { revision: 2 }, faults: [{ call: "ssm:PutParameter", do: throttle }], expect: success }
      - assert: { <<: *value, equals: secret-number-2 }

  - name: bucket-dropped
    about: Any error from HeadBucket is taken for "not found", so a refresh forgets a bucket that exists.
    terraform: *bucket
    steps:
      - apply
      - refresh: { faults: [{ call: "s3:HeadBucket", do: deny }], expect: success }
    settle: false
    known: [{ kind: orphan, resource: aws_s3_bucket.data }]

  - name: control-bucket-kept
    about: When another read is denied, the refresh fails, and the bucket stays in state.
    terraform: *bucket
    steps:
      - apply
      - refresh: { faults: [{ call: "s3:GetBucketVersioning", do: deny }], expect: failure }
