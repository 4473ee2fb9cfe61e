# Programs whose provider sleeps. Each case is one apply, a plan and a destroy.
format: 1

cases:
  - name: queue
    terraform: |
      resource "aws_sqs_queue" "it" { name = var.prefix }

  - name: topic-subscription
    terraform: |
      resource "aws_sns_topic" "it" { name = var.prefix }
      resource "aws_sqs_queue" "it" { name = var.prefix }
      resource "aws_sns_topic_subscription" "it" {
        topic_arn = aws_sns_topic.it.arn
        protocol  = "sqs"
        endpoint  = aws_sqs_queue.it.arn
      }

  - name: instance-profile
    terraform: |
      resource "aws_iam_instance_profile" "it" { name = var.prefix }

  - name: stack
    terraform: |
      resource "aws_cloudformation_stack" "it" {
        name          = var.prefix
        template_body = jsonencode({ Resources = { Topic = { Type = "AWS::SNS::Topic" } } })
      }

  - name: key
    terraform: |
      resource "aws_kms_key" "it" { enable_key_rotation = true }
