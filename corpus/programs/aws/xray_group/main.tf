resource "aws_xray_group" "it" {
  group_name        = var.prefix
  filter_expression = "service(\"checkout\") AND duration > 2"
  insights_configuration {
    insights_enabled      = true
    notifications_enabled = false
  }
  tags = { team = "orders" }
}
