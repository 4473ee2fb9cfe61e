resource "aws_ec2_managed_prefix_list" "it" {
  name           = var.prefix
  address_family = "IPv4"
  max_entries    = 4
  entry {
    cidr        = "10.30.0.0/16"
    description = "Office"
  }
}
