resource "aws_cloudwatch_event_bus" "main" {
  name = var.prefix
}

resource "aws_cloudwatch_event_archive" "it" {
  name             = var.prefix
  event_source_arn = aws_cloudwatch_event_bus.main.arn
  description      = "Dock events kept for replay"
  retention_days   = 21
  event_pattern    = jsonencode({ source = ["rentals.docks"] })
}
