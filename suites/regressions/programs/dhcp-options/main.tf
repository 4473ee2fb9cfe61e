resource "aws_vpc_dhcp_options" "main" {
  domain_name = "example.test"
}
