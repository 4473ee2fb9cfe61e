resource "aws_ram_resource_share" "it" {
  name                      = var.prefix
  allow_external_principals = true
  tags                      = { team = "network", purpose = "depots" }
}
