resource "aws_wafv2_ip_set" "it" {
  name               = var.prefix
  description        = "Offices"
  scope              = "REGIONAL"
  ip_address_version = "IPV4"
  addresses          = ["192.0.2.0/24"]
}
