# Programs that the guard must let through, and of which nothing may be left.
cases:
  - name: zone
    terraform: |
      resource "aws_route53_zone" "z" { name = "${var.prefix}.example.test" }
  - name: database
    terraform: |
      resource "aws_glue_catalog_database" "d" { name = var.prefix }
  - name: subscription
    terraform: |
      resource "aws_sns_topic" "t" { name = var.prefix }
      resource "aws_sns_topic_subscription" "s" {
        topic_arn = aws_sns_topic.t.arn
        protocol  = "sms"
        endpoint  = "+15555550100"
      }
  - name: alarm-and-rule
    terraform: |
      resource "aws_cloudwatch_metric_alarm" "a" {
        alarm_name          = var.prefix
        namespace           = "App"
        metric_name         = "Errors"
        statistic           = "Sum"
        period              = 60
        evaluation_periods  = 1
        threshold           = 1
        comparison_operator = "GreaterThanThreshold"
      }
      resource "aws_cloudwatch_event_rule" "r" {
        name                = var.prefix
        schedule_expression = "rate(1 day)"
      }
  - name: defaults-of-a-vpc
    terraform: |
      resource "aws_vpc" "v" { cidr_block = "10.0.0.0/16" }
      resource "aws_default_security_group" "g" { vpc_id = aws_vpc.v.id }
      resource "aws_default_network_acl" "a" { default_network_acl_id = aws_vpc.v.default_network_acl_id }
      resource "aws_default_route_table" "t" {
        default_route_table_id = aws_vpc.v.default_route_table_id
        tags                   = { team = "red" }
      }
  - name: key-and-certificate
    terraform: |
      resource "aws_key_pair" "k" {
        key_name   = var.prefix
        public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
      }
      resource "aws_acm_certificate" "c" {
        domain_name       = "${var.prefix}.example.test"
        validation_method = "DNS"
      }
  - name: permission
    terraform: |
      resource "aws_iam_role" "r" {
        name = var.prefix
        assume_role_policy = jsonencode({
          Version   = "2012-10-17"
          Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
        })
      }
      resource "aws_lambda_function" "f" {
        function_name = var.prefix
        role          = aws_iam_role.r.arn
        package_type  = "Image"
        image_uri     = "123456789012.dkr.ecr.us-east-1.amazonaws.com/app:latest"
        image_config { command = ["handler"] }
      }
      resource "aws_lambda_permission" "p" {
        function_name = aws_lambda_function.f.function_name
        statement_id  = "events"
        action        = "lambda:InvokeFunction"
        principal     = "events.amazonaws.com"
      }
