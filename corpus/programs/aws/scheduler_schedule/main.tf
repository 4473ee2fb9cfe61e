resource "aws_iam_role" "main" {
  name = var.prefix
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "scheduler.amazonaws.com" }
    }]
  })
}

resource "aws_sqs_queue" "main" {
  name = var.prefix
}

resource "aws_scheduler_schedule" "it" {
  name                         = var.prefix
  description                  = "Starts the morning stock count"
  schedule_expression          = "cron(15 6 * * ? *)"
  schedule_expression_timezone = "Europe/Lisbon"
  state                        = "DISABLED"
  flexible_time_window {
    mode                      = "FLEXIBLE"
    maximum_window_in_minutes = 20
  }
  target {
    arn      = aws_sqs_queue.main.arn
    role_arn = aws_iam_role.main.arn
    input    = jsonencode({ task = "count-stock" })
  }
}
