# Cases in which the sandbox, a made-up value or a harmless call could be taken for a provider's bug.
providers: { aws: 5.46.0 }
cases:
  - name: value-that-the-model-forbids
    terraform: |
      resource "aws_kinesis_stream" "events" {
        name        = var.prefix
        shard_count = 1
      }
    settle: false
    steps:
      - apply:
          edit: { resource: aws_kinesis_stream.events, set: { shard_level_metrics: '["NoSuchMetric", ""]' } }
          expect: clean
      - plan

  - name: create-that-aws-repeats
    terraform: |
      resource "aws_vpc" "main" { cidr_block = "10.8.0.0/16" }
      resource "aws_subnet" "zone" {
        count             = 2
        vpc_id            = aws_vpc.main.id
        availability_zone = ["us-east-1a", "us-east-1b"][count.index]
        cidr_block        = "10.8.${count.index}.0/24"
      }
      resource "aws_lb" "front" {
        name     = var.prefix
        internal = true
        subnets  = aws_subnet.zone[*].id
      }
    steps:
      - apply: { faults: [{ call: "elbv2:CreateLoadBalancer", do: drop-response }] }

  - name: token-that-the-sandbox-gave-out
    about: The emulator's lock tokens do not match the model's pattern, and the provider sends them back.
    terraform: |
      resource "aws_wafv2_ip_set" "office" {
        name               = var.prefix
        scope              = "REGIONAL"
        ip_address_version = "IPV4"
        addresses          = ["192.0.2.0/24"]
      }

  - name: stale-read-with-the-operations-own-error
    providers: { aws: 6.46.0 }
    terraform: |
      resource "aws_s3_bucket" "data" { bucket = var.prefix }
      resource "aws_s3_access_point" "data" {
        name   = var.prefix
        bucket = aws_s3_bucket.data.id
      }
    steps:
      - apply: { faults: [{ call: "s3control:GetAccessPoint", do: stale }] }

  - name: post-that-only-reads
    terraform: resource "vault_token" "app" { policies = ["reader"] }

  - name: argument-that-is-never-sent
    about: A real bug. The sandbox's response has flaws in other members, and those must not hide it.
    terraform: |
      resource "aws_vpc" "main" { cidr_block = "10.8.0.0/16" }
      resource "aws_lb_target_group" "web" {
        name            = var.prefix
        vpc_id          = aws_vpc.main.id
        protocol        = "HTTP"
        port            = 8080
        ip_address_type = "ipv6"
      }
