# Programs that run on AWS, and that the emulator alone cannot run. Each case names what the sandbox has to supply.
cases:
  - name: state-of-an-ipv6-block-and-a-filter-that-the-emulator-lacks
    terraform: |
      resource "aws_vpc" "main" {
        cidr_block                       = "10.8.0.0/16"
        assign_generated_ipv6_cidr_block = true
      }
      resource "aws_subnet" "both" {
        count           = 2
        vpc_id          = aws_vpc.main.id
        cidr_block      = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
        ipv6_cidr_block = cidrsubnet(aws_vpc.main.ipv6_cidr_block, 8, count.index)
      }

  - name: no-setting-that-nobody-sent
    terraform: |
      resource "aws_cloudfront_distribution" "site" {
        enabled = true
        origin {
          origin_id   = "site"
          domain_name = "site.example.test"
          custom_origin_config {
            http_port              = 80
            https_port             = 443
            origin_protocol_policy = "match-viewer"
            origin_ssl_protocols   = ["TLSv1.2"]
          }
        }
        default_cache_behavior {
          target_origin_id       = "site"
          allowed_methods        = ["GET", "HEAD"]
          cached_methods         = ["GET", "HEAD"]
          viewer_protocol_policy = "https-only"
          forwarded_values {
            query_string = true
            cookies { forward = "all" }
          }
        }
        restrictions {
          geo_restriction { restriction_type = "none" }
        }
        viewer_certificate { cloudfront_default_certificate = true }
      }

  - name: a-deployment-that-follows-its-service
    terraform: |
      resource "aws_ecs_cluster" "main" { name = var.prefix }
      resource "aws_ecs_task_definition" "web" {
        family                = var.prefix
        container_definitions = jsonencode([{ name = "web", image = "web:2", memory = 128, essential = true }])
      }
      resource "aws_ecs_service" "web" {
        name            = "web"
        cluster         = aws_ecs_cluster.main.id
        task_definition = aws_ecs_task_definition.web.arn
        desired_count   = 1
      }
    steps:
      - apply
      - apply: { edit: { resource: aws_ecs_service.web, set: { desired_count: "3" } }, compare: true }

  - name: a-call-in-another-protocol-than-its-models
    terraform: |
      resource "aws_athena_workgroup" "queries" { name = var.prefix }
    steps:
      - apply: { faults: [{ call: "athena:CreateWorkGroup", do: deny }], expect: failure }

  - name: an-invocation
    terraform: |
      resource "aws_iam_role" "run" {
        name = var.prefix
        assume_role_policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
        })
      }
      resource "aws_lambda_function" "job" {
        function_name = var.prefix
        role          = aws_iam_role.run.arn
        package_type  = "Image"
        image_uri     = "123456789012.dkr.ecr.us-east-1.amazonaws.com/job:1"
        image_config { command = ["run"] }
      }
      resource "aws_lambda_invocation" "once" {
        function_name = aws_lambda_function.job.function_name
        input         = jsonencode({ day = 1 })
      }
    steps:
      - apply
      - assert: { state: aws_lambda_invocation.once, path: result, matches: "^null$" }

  - name: a-status-that-a-waiter-wants
    terraform: |
      resource "aws_backup_framework" "rules" {
        name = "rules"
        control { name = "BACKUP_RECOVERY_POINT_ENCRYPTED" }
      }

  - name: dns-records-that-the-checks-can-read
    terraform: |
      resource "aws_route53_zone" "main" { name = "example.test" }
      resource "aws_route53_record" "any" {
        zone_id = aws_route53_zone.main.zone_id
        name    = "*.Shop"
        type    = "A"
        ttl     = 60
        records = ["192.0.2.1"]
      }
      resource "aws_route53_record" "weighted" {
        zone_id        = aws_route53_zone.main.zone_id
        name           = "www.example.test."
        type           = "TXT"
        ttl            = 30
        records        = ["blue"]
        set_identifier = "blue"
        weighted_routing_policy { weight = 1 }
      }
      resource "aws_route53_record" "alias" {
        zone_id = aws_route53_zone.main.zone_id
        name    = "example.test"
        type    = "A"
        alias {
          name                   = "site.example.org"
          zone_id                = "Z2FDTNDATAQYW2"
          evaluate_target_health = false
        }
      }
    steps:
      - apply
      - disappear: aws_route53_record.any

  - name: a-dns-record-that-is-in-no-state
    terraform: |
      resource "aws_route53_zone" "main" {
        name          = "example.test"
        force_destroy = true
      }
      resource "aws_route53_record" "any" {
        zone_id = aws_route53_zone.main.zone_id
        name    = "*.shop"
        type    = "A"
        ttl     = 60
        records = ["192.0.2.1"]
      }
    steps:
      - apply:
          faults: [{ call: "route53:ChangeResourceRecordSets", do: drop-response }]
    known: [{ kind: orphan }]
