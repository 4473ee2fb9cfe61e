resource "aws_cloudwatch_event_rule" "main" {
  name                = var.prefix
  schedule_expression = "rate(6 hours)"
}

resource "aws_sqs_queue" "main" {
  name = var.prefix
}

resource "aws_cloudwatch_event_target" "it" {
  rule      = aws_cloudwatch_event_rule.main.name
  arn       = aws_sqs_queue.main.arn
  target_id = "stock-check"
  input     = jsonencode({ task = "count-stock" })
  retry_policy {
    maximum_event_age_in_seconds = 900
    maximum_retry_attempts       = 4
  }
}
