resource "aws_cloudwatch_log_group" "app" {
  name              = var.prefix
  retention_in_days = 7
}

resource "aws_cloudwatch_log_metric_filter" "it" {
  name           = var.prefix
  pattern        = "ERROR"
  log_group_name = aws_cloudwatch_log_group.app.name
  metric_transformation {
    name      = "Errors"
    namespace = "Shop"
    value     = "1"
  }
}
