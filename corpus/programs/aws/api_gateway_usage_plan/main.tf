resource "aws_api_gateway_usage_plan" "it" {
  name        = var.prefix
  description = "Free tier"
  quota_settings {
    limit  = 100
    period = "DAY"
  }
}
