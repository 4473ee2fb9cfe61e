# Bugs of the AWS provider that need no fault, as seen on the emulator. A case fails once its bug looks fixed.
# docs/live-bugs.md gives the causes.
format: 1
providers: { aws: 6.46.0 }

x-case: &case { engines: [terraform] }

cases:
  - <<: *case
    name: unknown-hash-key
    about: A table's `hash_key` is refused if it is unknown until apply.
    terraform: &table |
      resource "aws_dynamodb_table" "app" {
        name         = var.prefix
        billing_mode = "PAY_PER_REQUEST"
        hash_key     = "id"
        attribute {
          name = "id"
          type = "S"
        }
      }
    steps:
      - plan
      - plan: { edit: { resource: aws_dynamodb_table.app, unknown: { hash_key: whole } }, expect: clean }
    settle: false
    known: [{ kind: expectation }]

  - <<: *case
    name: control-unknown-table-name
    about: Its name may be unknown.
    terraform: *table
    steps:
      - plan
      - plan: { edit: { resource: aws_dynamodb_table.app, unknown: { name: whole } } }
    settle: false

  - <<: *case
    name: identity-center-added
    about: A workgroup's `identity_center_configuration` forces no replacement, and the update does not send it.
    terraform: &workgroup |
      resource "aws_athena_workgroup" "app" {
        name = var.prefix
        configuration {
          execution_role = "arn:aws:iam::123456789012:role/athena"
        }
      }
    steps:
      - apply
      - apply:
          edit: &identity
            resource: aws_athena_workgroup.app
            set:
              configuration.0.identity_center_configuration.0.enable_identity_center: "true"
              configuration.0.identity_center_configuration.0.identity_center_instance_arn: '"arn:aws:sso:::instance/ssoins-1234567890abcdef"'
      - plan: { expect: stable }
    settle: false
    known: [{ kind: unstable-plan, resource: aws_athena_workgroup.app }]

  - <<: *case
    name: control-identity-center-created
    about: The create sends it.
    terraform: *workgroup
    steps:
      - apply: { edit: *identity }

  - <<: *case
    name: database-renamed
    about: A Redshift cluster's `database_name` forces no replacement, and the update does not send it.
    terraform: &cluster |
      resource "aws_redshift_cluster" "app" {
        cluster_identifier  = var.prefix
        node_type           = "ra3.large"
        database_name       = var.database
        master_username     = "app"
        master_password     = "Not-a-secret-1"
        skip_final_snapshot = true
      }
    vars: { database: red }
    steps:
      - apply
      - apply: { vars: { database: blue } }
      - plan: { expect: stable }
    settle: false
    known: [{ kind: unstable-plan, resource: aws_redshift_cluster.app }]

  - <<: *case
    name: control-database-named
    about: The create sends it.
    terraform: *cluster
    vars: { database: blue }

  - <<: *case
    name: docdb-parameter-removed
    about: A parameter that is removed from a DocumentDB group is never reset.
    terraform: &docdb |
      resource "aws_docdb_cluster_parameter_group" "app" {
        name   = var.prefix
        family = "docdb5.0"
        parameter {
          name  = "profiler_threshold_ms"
          value = "200"
        }
      }
    steps:
      - apply
      - apply: { edit: { resource: aws_docdb_cluster_parameter_group.app, remove: parameter }, compare: true }
    settle: false
    known: [{ kind: residue, resource: aws_docdb_cluster_parameter_group.app }]

  - <<: *case
    name: control-docdb-parameter-changed
    about: A new value is sent.
    terraform: *docdb
    steps:
      - apply
      - apply: { edit: { resource: aws_docdb_cluster_parameter_group.app, set: { parameter.0.value: '"300"' } }, compare: true }

  - <<: *case
    name: redshift-parameter-removed
    about: A parameter that is removed from a Redshift group is never reset.
    terraform: &redshift |
      resource "aws_redshift_parameter_group" "app" {
        name   = var.prefix
        family = "redshift-1.0"
        parameter {
          name  = "statement_timeout"
          value = "20000"
        }
      }
    steps:
      - apply
      - apply: { edit: { resource: aws_redshift_parameter_group.app, remove: parameter }, compare: true }
    settle: false
    known: [{ kind: residue, resource: aws_redshift_parameter_group.app }]

  - <<: *case
    name: control-redshift-parameter-changed
    about: A new value is sent.
    terraform: *redshift
    steps:
      - apply
      - apply: { edit: { resource: aws_redshift_parameter_group.app, set: { parameter.0.value: '"30000"' } }, compare: true }

  - <<: *case
    name: stack-imported
    about: An import discards a stack's parameters, so the next plan is an update.
    terraform: &stack |
      resource "aws_cloudformation_stack" "app" {
        name       = var.prefix
        parameters = { Delay = "5" }
        template_body = jsonencode({
          Parameters = { Delay = { Type = "Number", Default = "0" } }
          Resources  = { Queue = { Type = "AWS::SQS::Queue", Properties = { DelaySeconds = { Ref = "Delay" } } } }
        })
      }
    steps:
      - apply
      - &import-stack { import: { address: aws_cloudformation_stack.app, id: "{{ state.aws_cloudformation_stack.app.id }}", afresh: true } }
      - plan: { expect: stable }
    settle: false
    known: [{ kind: unstable-plan, resource: aws_cloudformation_stack.app }]

  - <<: *case
    name: control-stack-with-no-parameters-imported
    about: With no parameters, the plan is empty.
    terraform: *stack
    steps:
      - apply: { edit: { resource: aws_cloudformation_stack.app, remove: parameters } }
      - *import-stack
      - plan: { expect: stable }

  - <<: *case
    name: private-ip-ignored
    about: A network interface's `private_ip` can be set, but is never sent.
    terraform: &interface |
      resource "aws_vpc" "app" {
        cidr_block = "10.0.0.0/16"
      }
      resource "aws_subnet" "app" {
        vpc_id     = aws_vpc.app.id
        cidr_block = "10.0.0.0/16"
      }
      resource "aws_network_interface" "app" {
        subnet_id = aws_subnet.app.id
      }
    steps:
      - apply: { edit: { resource: aws_network_interface.app, set: { private_ip: '"10.0.77.77"' } } }
    known: [{ kind: unstable-plan, resource: aws_network_interface.app }]

  - <<: *case
    name: control-private-ips-sent
    about: The same address in `private_ips` is sent.
    terraform: *interface
    steps:
      - apply: { edit: { resource: aws_network_interface.app, set: { private_ips: '["10.0.77.77"]' } } }

  - <<: *case
    name: empty-delete-step
    about: An empty `delete_step_details` block panics, although all its arguments are optional.
    terraform: &workflow |
      resource "aws_transfer_workflow" "app" {
        steps {
          type = "DELETE"
          delete_step_details {}
        }
      }
    steps: [apply: { expect: clean }]
    settle: false
    known: [{ kind: crash }]

  - <<: *case
    name: control-named-delete-step
    about: With a name in the block, it applies.
    terraform: *workflow
    steps:
      - apply: { edit: { resource: aws_transfer_workflow.app, set: { steps.0.delete_step_details.0.name: '"tidy"' } } }

  - <<: *case
    name: lifecycle-with-no-rule
    about: The read drops an `appversion_lifecycle` block that has no limit, so every plan adds it.
    terraform: &application |
      resource "aws_elastic_beanstalk_application" "app" {
        name = var.prefix
        appversion_lifecycle {
          service_role = "arn:aws:iam::123456789012:role/beanstalk"
        }
      }
    known: [{ kind: unstable-plan, resource: aws_elastic_beanstalk_application.app }]

  - <<: *case
    name: control-lifecycle-with-a-rule
    about: With a limit, the plan is empty.
    terraform: *application
    steps:
      - apply: { edit: { resource: aws_elastic_beanstalk_application.app, set: { appversion_lifecycle.0.max_count: "10" } } }

  - <<: *case
    name: empty-runtime-platform
    about: An empty `runtime_platform` block is neither refused nor sent, so every plan replaces the task definition.
    terraform: &task |
      resource "aws_ecs_task_definition" "app" {
        family                = var.prefix
        container_definitions = jsonencode([{ name = "app", image = "app", memory = 128, essential = true }])
        runtime_platform {}
      }
    known: [{ kind: unstable-plan, resource: aws_ecs_task_definition.app }]

  - <<: *case
    name: control-no-runtime-platform
    about: Without the block, the plan is empty.
    terraform: *task
    steps:
      - apply: { edit: { resource: aws_ecs_task_definition.app, remove: runtime_platform } }

  - <<: *case
    name: tracker-renamed
    about: A tracker's name forces no replacement, and the update does not send it.
    terraform: &tracker |
      resource "aws_location_tracker" "app" {
        tracker_name = "${var.prefix}-${var.team}"
      }
    vars: { team: red }
    steps:
      - apply
      - apply: { vars: { team: blue }, compare: true }
    settle: false
    known: [{ kind: residue, resource: aws_location_tracker.app }]

  - <<: *case
    name: control-tracker-replaced
    about: The same change takes effect as a replacement.
    terraform: *tracker
    vars: { team: red }
    steps:
      - apply
      - apply: { vars: { team: blue }, replace: [aws_location_tracker.app] }

  - <<: *case
    name: registry-access-switched-on
    about: The update of a container service does not send `private_registry_access`.
    terraform: &service |
      resource "aws_lightsail_container_service" "app" {
        name  = var.prefix
        power = "nano"
        scale = 1
        private_registry_access {
          ecr_image_puller_role { is_active = var.active }
        }
      }
    vars: { active: false }
    steps:
      - apply
      - apply: { vars: { active: true }, compare: true }
    settle: false
    known: [{ kind: residue, resource: aws_lightsail_container_service.app }]

  - <<: *case
    name: control-registry-access-created
    about: The create sends it.
    terraform: *service
    vars: { active: true }

  - <<: *case
    name: capacity-with-no-workers
    about: An initial capacity without the optional block `worker_configuration` panics.
    terraform: &serverless |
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

  - <<: *case
    name: control-capacity-with-workers
    about: With the block, it applies.
    terraform: *serverless
    steps:
      - apply:
          edit:
            resource: aws_emrserverless_application.app
            set:
              initial_capacity.0.initial_capacity_config.0.worker_configuration.0.cpu: '"2 vCPU"'
              initial_capacity.0.initial_capacity_config.0.worker_configuration.0.memory: '"10 GB"'

  - <<: *case
    name: missing-managed-policy
    about: The apply must fail, since the policy does not exist. The role that it made is in no state.
    terraform: &role |
      resource "aws_iam_role" "app" {
        name                = var.prefix
        managed_policy_arns = ["arn:aws:iam::aws:policy/${var.policy}"]
        assume_role_policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
        })
      }
    vars: { policy: NoSuchPolicy }
    steps: [apply: { expect: { error: NoSuchEntity } }]
    settle: false
    known: [{ kind: orphan, resource: aws_iam_role.app }]

  - <<: *case
    name: control-managed-policy
    about: With a policy that exists, it applies.
    terraform: *role
    vars: { policy: AWSDenyAll }
