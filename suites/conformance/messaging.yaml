# Queues and topics, held to the lifecycle contract.
format: 1
providers: { aws: 6.46.0 }

cases:
  - name: queue
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_sqs_queue" "it" {
        name          = var.prefix
        delay_seconds = var.revision
      }
      output "id" { value = aws_sqs_queue.it.id }
    with:
      resource: aws_sqs_queue.it
      create: "sqs:CreateQueue"
      read: "sqs:GetQueueAttributes"
      delete: "sqs:DeleteQueue"
      delete_params: { QueueUrl: "{{ output.id }}" }
    known:
      concurrent-create: alias # The call succeeds whether or not the object is there.

  - name: topic
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_sns_topic" "it" {
        name         = var.prefix
        display_name = "revision ${var.revision}"
      }
      output "id" { value = aws_sns_topic.it.id }
    with:
      resource: aws_sns_topic.it
      create: "sns:CreateTopic"
      read: "sns:GetTopicAttributes"
      delete: "sns:DeleteTopic"
      delete_params: { TopicArn: "{{ output.id }}" }
    known:
      stale-read: expectation # The read that follows the create is not tried again.
      concurrent-create: alias # The call succeeds whether or not the object is there.
