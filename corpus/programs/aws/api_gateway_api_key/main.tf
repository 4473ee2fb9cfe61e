resource "aws_api_gateway_api_key" "it" {
  name        = var.prefix
  description = "Key for the courier partner"
  enabled     = false
  tags        = { partner = "courier" }
}
