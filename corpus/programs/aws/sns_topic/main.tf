resource "aws_sns_topic" "it" {
  name         = var.prefix
  display_name = "Billing alerts"
}
