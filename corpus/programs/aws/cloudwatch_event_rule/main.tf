resource "aws_cloudwatch_event_rule" "it" {
  name                = var.prefix
  description         = "Every hour"
  schedule_expression = "rate(1 hour)"
}
