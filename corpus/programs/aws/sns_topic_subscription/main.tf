resource "aws_sns_topic" "main" {
  name = var.prefix
}

resource "aws_sqs_queue" "main" {
  name = var.prefix
}

resource "aws_sns_topic_subscription" "it" {
  topic_arn            = aws_sns_topic.main.arn
  protocol             = "sqs"
  endpoint             = aws_sqs_queue.main.arn
  raw_message_delivery = true
  filter_policy        = jsonencode({ stage = ["paid", "refunded"] })
}
