resource "aws_cloudwatch_metric_alarm" "it" {
  alarm_name          = var.prefix
  alarm_description   = "The processors are busy"
  comparison_operator = "GreaterThanThreshold"
  evaluation_periods  = 2
  metric_name         = "CPUUtilization"
  namespace           = "AWS/EC2"
  period              = 120
  statistic           = "Average"
  threshold           = 80
}
