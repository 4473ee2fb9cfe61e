resource "aws_sqs_queue" "it" {
  name                       = var.prefix
  delay_seconds              = 5
  visibility_timeout_seconds = 45
  tags                       = { team = "billing" }
}
