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

  - name: tracker-renamed
    about: A tracker's name forces no replacement, and the update does not send it.
    terraform: &tracker |
      resource "aws_location_tracker" "app" {
        tracker_name = var.prefix
      }
    steps:
      - apply
      - apply: { edit: { resource: aws_location_tracker.app, set: { tracker_name: '"${var.prefix}-b"' } }, compare: true }
    settle: false
    known: [{ kind: residue, resource: aws_location_tracker.app }]

  - name: control-tracker-described
    about: Its description is sent.
    terraform: *tracker
    steps:
      - apply
      - apply: { edit: { resource: aws_location_tracker.app, set: { description: '"vans"' } }, compare: true }

  - name: registry-access-switched-on
    about: Only the create of a container service sends its access to the registry.
    terraform: &service |
      resource "aws_lightsail_container_service" "app" {
        name  = var.prefix
        power = "nano"
        scale = var.scale
        private_registry_access {
          ecr_image_puller_role { is_active = var.active }
        }
      }
    vars: { scale: 1, active: false }
    steps:
      - apply
      - apply: { vars: { active: true }, compare: true }
    settle: false
    known: [{ kind: residue, resource: aws_lightsail_container_service.app }]

  - name: control-service-scaled
    about: Its scale is sent by the update too.
    terraform: *service
    vars: { scale: 1, active: true }
    steps:
      - apply
      - apply: { vars: { scale: 2 }, compare: true }

  - name: refused-api-body
    about: A REST API's new body is stored although it was refused, and no read would show that.
    terraform: &api |
      resource "aws_api_gateway_rest_api" "app" {
        name = var.prefix
      }
    steps:
      - apply
      - apply:
          edit: &body
            resource: aws_api_gateway_rest_api.app
            set: { body: 'jsonencode({ openapi = "3.0.1", info = { title = var.prefix, version = "1" }, paths = {} })' }
          faults: [{ call: "apigateway:PutRestApi", do: deny }]
          expect: failure
    known: [{ kind: lost-update, resource: aws_api_gateway_rest_api.app }]

  - name: control-throttled-api-body
    about: A refusal that passes loses nothing.
    terraform: *api
    steps:
      - apply
      - apply: { edit: *body, faults: [{ call: "apigateway:PutRestApi", do: throttle }], expect: success }

  - name: capacity-with-no-workers
    about: The optional block `worker_configuration` is indexed without a check that it is there.
    terraform: &application |
      resource "aws_emrserverless_application" "app" {
        name          = var.prefix
        release_label = "emr-6.6.0"
        type          = "hive"
        initial_capacity {
          initial_capacity_type = "HiveDriver"
          initial_capacity_config { worker_count = 1 }
        }
      }
    steps: [apply: { expect: clean }]
    settle: false
    known: [{ kind: crash }]

  - name: control-capacity-with-workers
    about: With the block, it applies.
    terraform: *application
    steps:
      - apply:
          edit:
            resource: aws_emrserverless_application.app
            set:
              initial_capacity.0.initial_capacity_config.0.worker_configuration.0.cpu: '"2 vCPU"'
              initial_capacity.0.initial_capacity_config.0.worker_configuration.0.memory: '"10 GB"'

  - name: empty-element-dropped
    about: An empty element is neither refused nor sent, so every plan wants to add it. Many lists of many types do the same.
    terraform: &options |
      resource "aws_vpc_dhcp_options" "app" {
        ntp_servers = var.servers
      }
    steps:
      - apply: { edit: { resource: aws_vpc_dhcp_options.app, set: { ntp_servers: 'concat(var.servers, [""])' } }, expect: clean }
      - plan
    vars: { servers: [10.0.0.1] }
    settle: false
    known: [{ kind: unstable-plan, resource: aws_vpc_dhcp_options.app }]

  - name: control-no-empty-element
    about: Without it, the plan is empty.
    terraform: *options
    vars: { servers: [10.0.0.1] }

  - name: null-element
    about: A null among the elements is an error that the provider calls its own.
    terraform: &channel |
      resource "aws_sns_topic" "app" {
        name = var.prefix
      }
      resource "aws_devopsguru_notification_channel" "app" {
        sns { topic_arn = aws_sns_topic.app.arn }
        filters { severities = ["LOW"] }
      }
    steps:
      - apply: { edit: { resource: aws_devopsguru_notification_channel.app, set: { filters.0.severities: '["LOW", null]' } }, expect: clean }
    settle: false
    known: [{ kind: expectation }]

  - name: control-no-null-element
    about: Without it, it applies.
    terraform: *channel
