resource "aws_customer_gateway" "it" {
  bgp_asn     = 64720
  type        = "ipsec.1"
  ip_address  = "203.0.113.47"
  device_name = "warehouse-router"
  tags        = { Name = var.prefix }
}
