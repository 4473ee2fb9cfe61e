resource "aws_iot_billing_group" "it" {
  name = var.prefix
  tags = { team = "sensors" }
}
